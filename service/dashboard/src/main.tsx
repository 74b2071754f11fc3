import { render } from "preact";
import { followIncident } from "./state/incident";
import { followReports } from "./state/reports";
import { followFilters } from "./state/selection";
import { followStream } from "./state/stream";
import { followView } from "./state/view";
import { App } from "./ui/App";
import { onShortcut } from "./ui/shortcuts";

followView();
followIncident();
followFilters();
render(<App />, document.getElementById("app") as HTMLElement);
addEventListener("keydown", onShortcut);
followStream();
followReports();
