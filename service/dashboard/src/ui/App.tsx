import { Header } from "./Header";
import { Help } from "./Help";
import { Panel } from "./panel/Panel";
import { Stage } from "./stage/Stage";
import { Timeline } from "./Timeline";

export function App() {
  return (
    <>
      <Header />
      <main>
        <Stage />
        <Timeline />
      </main>
      <Panel />
      <Help />
    </>
  );
}
