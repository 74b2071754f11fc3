import { incidentId, narrow, tab } from "../state/view";
import { Header } from "./Header";
import { Help } from "./Help";
import { Panel } from "./panel/Panel";
import { Stage } from "./stage/Stage";
import { Timeline } from "./Timeline";

export function App() {
  // On a phone an incident has the whole screen, and draws the map among its other parts.
  const reading = narrow.value && tab.value === "incidents" && incidentId.value !== null;
  return (
    <>
      <Header />
      {!reading && (
        <main>
          <Stage />
          {(!narrow.value || tab.value === "map") && <Timeline />}
        </main>
      )}
      <Panel />
      <Help />
    </>
  );
}
