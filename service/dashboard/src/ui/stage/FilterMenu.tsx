import { useSignal } from "@preact/signals";
import { extent } from "d3-array";
import { Funnel } from "lucide-preact";
import { useRef } from "preact/hooks";
import * as format from "../../format";
import { categoryShares } from "../../model/table";
import { labelOf, table } from "../../state/cloud";
import { addFilter, anomaliesOnly, type Filter, showAnomaliesOnly } from "../../state/filter";
import { narrow } from "../../state/view";
import { FieldList, Name } from "../parts";

export function FilterMenu({ fields }: { fields: string[] }) {
  const menu = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  const open = useSignal(false);
  const chosen = useSignal("");
  const field = fields.includes(chosen.value) ? chosen.value : fields[0];
  const onToggle = ({ newState }: ToggleEvent) => {
    open.value = newState === "open";
    const { bottom = 0, right = 0 } = button.current?.getBoundingClientRect() ?? {};
    menu.current?.style.setProperty(
      "inset",
      `${bottom}px ${narrow.value ? 8 : innerWidth - right}px auto auto`,
    );
  };
  const add = (filter: Filter) => {
    addFilter(filter);
    menu.current?.hidePopover();
  };
  const column = open.value ? table.columns.get(field) : undefined;
  return (
    <>
      <button type="button" class="quiet" ref={button} popovertarget="filter">
        <Funnel /> <span>Filter</span>
      </button>
      <div id="filter" class="menu" popover="auto" ref={menu} onBeforeToggle={onToggle}>
        <label class="check">
          <input
            type="checkbox"
            checked={anomaliesOnly.value}
            onChange={(event) => showAnomaliesOnly(event.currentTarget.checked)}
          />
          Anomalies only
        </label>
        <label>
          Field
          <select
            value={fields.indexOf(field)}
            onChange={(event) => (chosen.value = fields[+event.currentTarget.value])}
          >
            {fields.map((name, position) => (
              <option key={name} value={position}>
                {labelOf(name)}
              </option>
            ))}
          </select>
        </label>
        {column instanceof Float64Array && <Range key={field} {...{ field, column, add }} />}
        {Array.isArray(column) && <Categories key={field} {...{ field, column, add }} />}
      </div>
    </>
  );
}

interface Choice<Column> {
  field: string;
  column: Column;
  add(filter: Filter): void;
}

function Range({ field, column, add }: Choice<Float64Array>) {
  const [least = 0, most = 0] = extent(column.subarray(0, table.size));
  const from = useSignal("");
  const spelt = format.apart([least, most]);
  const submit = (event: SubmitEvent) => {
    event.preventDefault();
    const [low, high] = [from.value, new FormData(event.target as HTMLFormElement).get("to")];
    if (low || high) add({ field, low: low ? +low : -Infinity, high: high ? +high : Infinity });
  };
  return (
    <form class="range" onSubmit={submit}>
      <label>
        From{" "}
        <input
          type="number"
          step="any"
          placeholder={spelt(least)}
          onInput={(event) => (from.value = event.currentTarget.value)}
        />
      </label>
      <label>
        To <input name="to" type="number" step="any" min={from.value} placeholder={spelt(most)} />
      </label>
      <button type="submit" class="primary">
        Apply
      </button>
    </form>
  );
}

function Categories({ field, column, add }: Choice<(string | null)[]>) {
  return (
    <FieldList
      what="value"
      items={categoryShares(column, table.where())}
      nameOf={([category]) => category ?? ""}
      row={([category, share]) => (
        <button type="button" class="row spread" onClick={() => add({ field, category })}>
          <Name text={format.value(category)} />
          <span class="muted">{format.percent(share)}</span>
        </button>
      )}
    />
  );
}
