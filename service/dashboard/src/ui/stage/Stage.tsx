import { computed } from "@preact/signals";
import { axes, isOn } from "../../state/axes";
import { census } from "../../state/cloud";
import { layout } from "../../state/view";
import { AxesBar } from "./AxesBar";
import { CloudView } from "./CloudView";
import { FieldSpace } from "./FieldSpace";
import { Footer } from "./Footer";
import { Messages } from "./Messages";
import { Card, Placeholder } from "./Placeholder";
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
      {(layout.value === "axes" || layout.value === "both") && <AxesBar />}
    </section>
  );
}

const hasPoints = computed(() => census.value.held > 0);
const hasAxes = computed(() => axes.value.some(isOn));

function Views() {
  const shown = layout.value;
  if (!hasPoints.value) return <Placeholder />;
  return (
    <>
      {(shown === "map" || shown === "both") && <CloudView view="kref" />}
      {(shown === "axes" || shown === "both") &&
        (hasAxes.value ? (
          <CloudView view="hov3" />
        ) : (
          <Card title="Every axis is off">
            Switch one on in the Axes tab, or discard your changes.
          </Card>
        ))}
      {shown === "fields" && <FieldSpace />}
    </>
  );
}
