import { computed } from "@preact/signals";
import { census } from "../../state/cloud";
import { layout } from "../../state/view";
import { CloudView } from "./CloudView";
import { FieldSpace } from "./FieldSpace";
import { Footer } from "./Footer";
import { Messages } from "./Messages";
import { Placeholder } from "./Placeholder";
import { Toolbar } from "./Toolbar";

export function Stage() {
  return (
    <section class="stage" aria-label="Map">
      <Toolbar />
      <div class={`views ${layout.value}`}>
        <Views />
        <Messages />
      </div>
      <Footer />
    </section>
  );
}

const hasPoints = computed(() => census.value.held > 0);

function Views() {
  const shown = layout.value;
  if (!hasPoints.value) return <Placeholder />;
  return (
    <>
      {(shown === "map" || shown === "both") && <CloudView view="kref" />}
      {(shown === "axes" || shown === "both") && <CloudView view="hov3" />}
      {shown === "fields" && <FieldSpace />}
    </>
  );
}
