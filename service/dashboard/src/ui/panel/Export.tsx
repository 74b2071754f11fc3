import { Download } from "lucide-preact";
import { toCsv, toJsonLines } from "../../model/export";
import type { Slots } from "../../model/table";
import { table } from "../../state/cloud";
import { sourceOf } from "../../state/origin";

export function Export({ name, slots }: { name: string; slots(): Slots }) {
  // The byte-order mark tells Excel that the text is UTF-8.
  const csv = () =>
    save(`kref-${name}.csv`, `\ufeff${toCsv(table, slots(), sourceOf)}`, "text/csv");
  const lines = () => save(`kref-${name}.jsonl`, toJsonLines(table, slots()), "application/jsonl");
  return (
    <div class="buttons">
      <button type="button" title="The records as they were sent" onClick={lines}>
        <Download /> JSON Lines
      </button>
      <button type="button" title="With their scores and coordinates" onClick={csv}>
        <Download /> CSV
      </button>
    </div>
  );
}

function save(download: string, text: string, type: string): void {
  const href = URL.createObjectURL(new Blob([text, "\n"], { type }));
  Object.assign(document.createElement("a"), { href, download }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
