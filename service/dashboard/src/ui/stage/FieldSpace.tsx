import { useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { Vector3 } from "three";
import { get } from "../../api/client";
import { fitHome, homeMatrix, pullIn } from "../../model/home";
import { Rig } from "../../scene/rig";
import { frame, labelOf } from "../../state/cloud";
import { quality } from "../../state/reports";
import { openField, tab } from "../../state/view";
import { Backdrop } from "./Backdrop";
import { labeller } from "./labels";
import { Card } from "./Placeholder";
import { Surface } from "./Surface";

const MAX_LABELS = 80;
const rig = new Rig(false);

interface Placed {
  name: string;
  world: Vector3;
}

async function load(): Promise<Placed[]> {
  const fields = Object.entries(await get<Record<string, number[]>>("feature-space"));
  if (!fields.length) throw new Error("No field varies yet.");
  const positions = Float32Array.from(fields.flatMap(([, point]) => point.slice(0, 3)));
  const matrix = homeMatrix(fitHome(positions, [...fields.keys()], true));
  return fields.map(([name, point]) => ({
    name,
    world: pullIn(new Vector3().fromArray(point).applyMatrix4(matrix)),
  }));
}

/** The fields themselves as points, near each other if their values are correlated. */
export function FieldSpace() {
  const fields = useSignal<Placed[] | Error>([]);
  useEffect(() => {
    load()
      .catch((error: Error) => error)
      .then((loaded) => (fields.value = loaded));
  }, [frame.value?.id]);
  if (fields.value instanceof Error) {
    return <Card title="The fields cannot be placed">{fields.value.message}</Card>;
  }
  return (
    <div class="view">
      <Backdrop rig={rig} />
      <Surface rig={rig} label="Field space" />
      <Fields fields={fields.value} />
      <div class="caption">
        <h2>Here every dot is a field</h2>
        <p>Fields whose values are correlated sit together; one of them may stand for the rest.</p>
      </div>
    </div>
  );
}

function Fields({ fields }: { fields: Placed[] }) {
  rig.watch();
  const place = labeller(
    rig,
    fields.map(({ world }) => rig.toScreen(world)).filter((pixel) => !!pixel),
  );
  const openFirst = fields.toSorted(
    (a, b) => Number(b.name === openField.value) - Number(a.name === openField.value),
  );
  let labels = 0;
  const open = (name: string) => {
    openField.value = name;
    tab.value = "fields";
  };
  return (
    <svg class="layer field-space" aria-hidden="true">
      {openFirst.map(({ name, world }) => {
        const pixel = rig.toScreen(world);
        if (!pixel) return null;
        const label = labels < MAX_LABELS ? place(labelOf(name), pixel, 1) : null;
        if (label) labels++;
        const [footX, footY] = rig.toScreen(world.clone().setY(0)) ?? pixel;
        const drifting = quality.value?.fields[name]?.drifting;
        return (
          <g key={name} class={name === openField.value ? "open" : drifting ? "drifting" : ""}>
            {label && <line x1={pixel[0]} y1={pixel[1]} x2={footX} y2={footY} />}
            <circle cx={pixel[0]} cy={pixel[1]} r="5" onPointerUp={() => open(name)}>
              <title>{name}</title>
            </circle>
            {label && (
              <text x={label.x} y={label.y}>
                {label.text}
              </text>
            )}
          </g>
        );
      })}
    </svg>
  );
}
