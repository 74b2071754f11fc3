/** Records as they were sent. A JavaScript number would round a long id, so those stay text. */

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LONG_INTEGER = /[:,[]-?\d{16,}[,\]}]/;

function quoting(json: string, test: (numeral: string) => boolean): string {
  return json.replace(TOKEN, (token) => (token[0] !== '"' && test(token) ? `"${token}"` : token));
}

/** `JSON.parse`, but an integer that it would round becomes a string. */
export function parseExact<T>(json: string): T {
  const rounds = (numeral: string) => /^-?\d+$/.test(numeral) && !Number.isSafeInteger(+numeral);
  return JSON.parse(LONG_INTEGER.test(json) ? quoting(json, rounds) : json);
}

/** Each value by its dotted path, spelt as it came. */
export function leavesOf(record: string): Map<string, string | null> {
  const leaves = new Map<string, string | null>();
  const visit = (value: unknown, path: string) => {
    const inner = typeof value === "object" && value ? Object.entries(value) : [];
    for (const [key, item] of inner) visit(item, path ? `${path}.${key}` : key);
    if (inner.length) return;
    const text = typeof value === "string" || value === null ? value : JSON.stringify(value);
    leaves.set(path || "record", text);
  };
  visit(JSON.parse(quoting(record, () => true)), "");
  return leaves;
}
