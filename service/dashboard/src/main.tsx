import { render } from "preact";
import { followReports } from "./state/reports";
import { followStream } from "./state/stream";
import { followView } from "./state/view";
import { App } from "./ui/App";
import { onShortcut } from "./ui/shortcuts";

followView();
render(<App />, document.getElementById("app") as HTMLElement);
addEventListener("keydown", onShortcut);
followStream();
followReports();
