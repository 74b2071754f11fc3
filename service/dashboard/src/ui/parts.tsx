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

/**
 * A button that asks the service for something: once, however often it is clicked meanwhile. It
 * says why if that fails. With nothing to `run` it is disabled, but keeps the focus.
 */
export function Action(props: {
  run: (() => unknown) | null;
  primary?: boolean;
  children: ComponentChildren;
}) {
  const busy = useSignal(false);
  const problem = useSignal("");
  const click = async ({ detail: clicks }: MouseEvent) => {
    // By the second click of two, the button may already do the opposite.
    if (busy.value || clicks > 1 || !props.run) return;
    [busy.value, problem.value] = [true, ""];
    try {
      await props.run();
    } catch (error) {
      problem.value = (error as Error).message;
    }
    busy.value = false;
  };
  return (
    <>
      <button
        type="button"
        class={props.primary ? "primary" : ""}
        aria-disabled={busy.value || !props.run}
        onClick={click}
        onBlur={() => (problem.value = "")}
      >
        {props.children}
      </button>
      {problem.value && (
        <p class="problem" role="alert">
          {problem.value}
        </p>
      )}
    </>
  );
}

/** How far across its element the pointer is, from 0 to 1. */
export function shareAcross(event: PointerEvent): number {
  const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
  return Math.max(0, Math.min(1, (event.clientX - left) / width));
}

/** A user's text. It wraps in the panel; elsewhere its middle goes, as ends differ most. */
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

export function Empty({ title, children }: { title: string; children?: ComponentChildren }) {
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
