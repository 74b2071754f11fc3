/** Records as they were sent. A JavaScript number would round a long id, so those stay text. */

/** The inside of a string, or a numeral. */
const TOKEN = /"([^"\\]*(?:\\.[^"\\]*)*)"|(-?\d[\d.eE+-]*)/g;
const LONG_INTEGER = /[:,[]-?\d{16,}[,\]}]/;

/** `JSON.parse`, but an integer that it would round becomes a string. */
export function parseExact<T>(json: string): T {
  const exact = (token: string) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(+token) ? `"${token}"` : token;
  return JSON.parse(LONG_INTEGER.test(json) ? json.replace(TOKEN, exact) : json);
}

/** Each value by its dotted path, spelt as it came. */
export function leavesOf(record: string): Map<string, string | null> {
  const leaves = new Map<string, string | null>();
  const visit = (value: unknown, path: string) => {
    if (typeof value === "string" || value === null)
      return void leaves.set(path || "record", value);
    const keys = Object.keys(value as object);
    if (!keys.length) leaves.set(path || "record", JSON.stringify(value));
    for (const key of keys) visit((value as never)[key], path ? `${path}.${key}` : key);
  };
  visit(JSON.parse(record.replace(TOKEN, '"$1$2"')), "");
  return leaves;
}
