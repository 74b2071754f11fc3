import { groups } from "d3-array";

const AROUND = 8;

/**
 * A label of about `length` letters for each name, no two the same. A dotted path says most at
 * its end, so that is the part that stays.
 */
export function shortNames(names: readonly string[], length: number): Map<string, string> {
  const ending = (name: string, most: number) =>
    name.length > most ? `…${[...name].slice(1 - most).join("")}` : name;
  const labels = new Map<string, string>();
  for (const [label, alike] of groups(names, (name) => ending(name, length))) {
    let shared = 0;
    const agree = (back: number) => alike.every((name) => name.at(back) === alike[0].at(back));
    while (alike.length > 1 && agree(-shared - 1)) shared++;
    const apart = alike.map(
      (name) => ending(name.slice(0, 3 - shared), AROUND + 3) + ending(name, length - AROUND - 3),
    );
    const chosen =
      alike.length === 1 ? [label] : new Set(apart).size < alike.length ? alike : apart;
    for (const [i, name] of alike.entries()) labels.set(name, chosen[i]);
  }
  return labels;
}
