/** Small pieces that several parts of the page use. */

import { useSignal } from "@preact/signals";
import type { LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import * as format from "../format";

const PAGE = 40;
const TAIL = 9;

export function IconButton(props: {
  icon: LucideIcon;
  label: string;
  pressed?: boolean;
  onClick(): void;
}) {
  return (
    <button
      type="button"
      class="quiet icon"
      aria-label={props.label}
      title={props.label}
      aria-pressed={props.pressed}
      onClick={props.onClick}
    >
      <props.icon />
    </button>
  );
}

/** A user's text. If it does not fit, its middle goes: paths and ids differ most at the end. */
export function Name({ text }: { text: string }) {
  const whole = format.clip(text, 1000);
  const letters = [...whole];
  const cut = letters.length > 2 * TAIL ? letters.length - TAIL : letters.length;
  return (
    <bdi class="name" title={whole}>
      <span>{letters.slice(0, cut).join("")}</span>
      {letters.slice(cut).join("")}
    </bdi>
  );
}

export function Meter({ share, tone = "accent" }: { share: number; tone?: string }) {
  return (
    <span class={`meter ${tone}`}>
      <span style={{ width: `${Math.max(0, Math.min(1, share)) * 100}%` }} />
    </span>
  );
}

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** A list that stays quick with a thousand fields: it has a search box and shows a page at a time. */
export function FieldList<T>(props: {
  items: readonly T[];
  what?: string;
  /** The name of an item that is listed even if it is not on the page. */
  pinned?: string | null;
  nameOf(item: T): string;
  row(item: T): ComponentChildren;
}) {
  const query = useSignal("");
  const limit = useSignal(PAGE);
  const wanted = query.value.toLowerCase();
  const found = props.items.filter((item) => props.nameOf(item).toLowerCase().includes(wanted));
  return (
    <>
      {(props.items.length > 16 || wanted) && (
        <input
          type="search"
          placeholder={`Search ${format.counted(props.items.length, props.what ?? "field")}`}
          aria-label={`Search ${props.what ?? "field"}s`}
          value={query}
          onInput={(event) => (query.value = event.currentTarget.value)}
        />
      )}
      <ul class="rows">
        {found
          .filter((item, i) => i < limit.value || props.nameOf(item) === props.pinned)
          .map((item) => (
            <li key={props.nameOf(item)}>{props.row(item)}</li>
          ))}
      </ul>
      {found.length > limit.value && (
        <button type="button" class="link" onClick={() => (limit.value += PAGE)}>
          Show more ({format.count(found.length - limit.value)} left)
        </button>
      )}
    </>
  );
}
