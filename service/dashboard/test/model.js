import assert from "node:assert/strict";
import { test } from "node:test";
import { Vector3 } from "three";
import { apart } from "../src/format";
import { bucketsOf } from "../src/model/buckets";
import { toCsv, toJsonLines } from "../src/model/export";
import { fitHome, homeMatrix, MARGIN, pullIn, ROOM } from "../src/model/home";
import { shortNames } from "../src/model/names";
import { parseExact } from "../src/model/record";
import { MAX_POINTS, PointTable, SELECTED } from "../src/model/table";
import { Arrival } from "../src/scene/arrival";

function tableOf(kinds) {
  const table = new PointTable();
  table.setFields(new Map(Object.entries(kinds)));
  return table;
}

/** Points with these ids, and `values(id)` in the table's first columns. */
function chunkOf(table, ids, { anomaly = false, values = (id) => [id], keep, record } = {}) {
  return {
    time: 0,
    seen: ids.length,
    fields: [...table.columns.keys()].slice(0, values(0).length),
    points: ids.map((id) => ({
      id: `${id}`,
      kref: [],
      hov3: [],
      score: 0,
      anomaly,
      keep: keep?.(id),
    })),
    values: ids.map(values),
    records: ids.map((id) => record?.(id)),
  };
}

/** Adds points whose ids count up from 0. */
function fill(table, count, options) {
  return table.add(
    chunkOf(
      table,
      Array.from({ length: count }, (_, i) => table.arrived + i),
      options,
    ),
  );
}

const wide = (count) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, "numeric"]));

test("a full table overwrites its oldest points, but not anomalies or chosen ones", () => {
  const table = tableOf({ n: "numeric" });
  fill(table, 2, { anomaly: true });
  table.mark(SELECTED, fill(table, 1));
  fill(table, 2 * MAX_POINTS);
  const held = new Set(table.ids);
  assert.equal(table.size, MAX_POINTS);
  assert.deepEqual(
    ["0", "1", "2", "3", `${table.arrived - 1}`].map((id) => held.has(id)),
    [true, true, true, false, true],
  );
  assert.ok(table.ids.every((id, slot) => table.value("n", slot) === Number(id)));
});

test("a table of nothing but chosen anomalies still takes new points", () => {
  const table = tableOf({ n: "numeric" });
  table.mark(SELECTED, fill(table, MAX_POINTS, { anomaly: true }));
  const slots = fill(table, 1000, { anomaly: true });
  assert.equal(new Set(slots).size, 1000);
});

test("a frame with many more fields holds fewer points, with their values", () => {
  const table = tableOf(wide(2));
  fill(table, 20_000);
  table.setFields(new Map(Object.entries(wide(1000))));
  assert.equal(table.size, 12_000);
  assert.deepEqual([table.value("f0", 7), table.value("f999", 7)], [7, null]);
});

test("points that share no field with a new frame are dropped", () => {
  const table = tableOf({ old: "numeric" });
  fill(table, 10);
  table.setFields(new Map([["renamed", "numeric"]]));
  assert.equal(table.size, 0);
});

test("a record's values are exported as they were spelt, and a formula as text", () => {
  const table = tableOf({ n: "numeric" });
  const record = '{"n":"n/a","id":9007199254740993,"at":{"west":-118.50},"zone":"+01:00"}';
  const slots = fill(table, 1, { record: () => record });
  const [header, row] = toCsv(table, slots, () => ["1", null]).split("\n");
  assert.match(header, /,n,id,at\.west,zone$/);
  assert.match(row, /,n\/a,9007199254740993,-118\.50,'\+01:00$/);
  assert.equal(toJsonLines(table, slots), record);
});

test("only integers that a number would round are read as text", () => {
  const json =
    '{"id":9007199254740993,"n":9007199254740991,"x":0.12345678901234567,"s":"\\",9007199254740993]"}';
  assert.deepEqual(parseExact(json), { ...JSON.parse(json), id: "9007199254740993" });
});

test("old ordinary records give up their text before anomalies do", () => {
  const table = tableOf({ n: "numeric" });
  const record = "x".repeat(60_000);
  fill(table, 1, { anomaly: true, record: () => record });
  fill(table, 1500, { record: () => record });
  assert.deepEqual(
    [0, 1, 1500].map((slot) => !!table.records[slot]),
    [true, false, true],
  );
});

test("an incident's points are never doubled, and go when it is closed", () => {
  const table = tableOf({ n: "numeric" });
  fill(table, 3);
  assert.equal(table.recall(chunkOf(table, [2, 7, 8])).length, 3);
  assert.deepEqual([...table.weight.subarray(3, 5)], [1, 1]);
  table.add(chunkOf(table, [8, 9]));
  assert.deepEqual(table.ids, ["0", "1", "2", "7", "8", "9"]);
  table.forgetRecalled();
  const held = table
    .inOrder(table.where())
    .map((slot) => [table.ids[slot], table.value("n", slot)]);
  assert.deepEqual(
    held,
    [0, 1, 2, 8, 9].map((id) => [`${id}`, id]),
  );
});

test("long names with one ending get labels that differ", () => {
  const names = ["east", "west"].map(
    (side) => `cluster.${side}.node.network.interface.bytes_received`,
  );
  const labels = [...shortNames([...names, "short"], 26).values()];
  assert.deepEqual(
    labels.map((label) => label.match(/east|west|short/)[0]),
    ["east", "west", "short"],
  );
  assert.ok(labels.every((label) => label.length <= 26));
});

test("numbers get the digits that it takes to tell them apart", () => {
  const spelt = (values) => values.map(apart(values));
  assert.deepEqual(spelt([51.5099, 51.5071, 51.5077]), ["51.5099", "51.5071", "51.5077"]);
  assert.deepEqual(spelt([1000.2, 1000.4]), ["1,000.2", "1,000.4"]);
  assert.deepEqual(spelt([123456.7, 1.23456]), ["123,457", "1.235"]);
});

test("only the start of a long kept text stays in memory", () => {
  const table = tableOf({ n: "numeric" });
  const heap = () => {
    gc();
    return process.memoryUsage().heapUsed;
  };
  const before = heap();
  for (const _ of Array(500)) fill(table, 1, { keep: (id) => ({ body: `${id}`.repeat(50_000) }) });
  assert.ok(heap() - before < 10e6);
  assert.equal(table.value("body", 7), `${"7".repeat(1000)}…`);
});

test("a thin diagonal cloud far from the origin fills the room, whatever its outliers", () => {
  const line = Array.from({ length: 500 }, (_, i) => [
    90 + i / 500,
    70 + i / 500,
    50 + (i % 7) / 1e3,
  ]);
  const positions = Float32Array.from([...line, [9e4, 0, 0]].flat());
  const matrix = homeMatrix(fitHome(positions, [...line.keys(), 500], true));
  const world = (slot) => pullIn(new Vector3().fromArray(positions, slot * 3).applyMatrix4(matrix));
  assert.ok(world(0).distanceTo(new Vector3(-ROOM.x, 0, 0)) < 0.1);
  assert.ok(world(499).distanceTo(new Vector3(ROOM.x, 0, 0)) < 0.1);
  const reach = world(500).divide(ROOM).length();
  assert.ok(reach > 1.2 && reach < 1 + MARGIN);
});

test("identical points sit in the middle", () => {
  const positions = Float32Array.from([5, 6, 7, 5, 6, 7]);
  const matrix = homeMatrix(fitHome(positions, [0, 1], true));
  assert.ok(new Vector3(5, 6, 7).applyMatrix4(matrix).length() < 1e-6);
});

test("a burst of points is revealed bit by bit, and then the view rests", () => {
  const arrival = new Arrival(0);
  arrival.advance(300, 0);
  arrival.advance(300, 0.1);
  assert.equal(Math.round(arrival.unrevealed), 200);
  arrival.advance(300, 1);
  assert.equal(arrival.active, false);
});

test("the timeline fills silences and gives rates a second", () => {
  const tick = (time) => ({ time, seconds: 1, records: 100, anomalies: 0, rejects: 0 });
  const buckets = bucketsOf([tick(0), tick(1000), tick(118_000)], 120_000, 900_000, 60);
  assert.deepEqual(
    buckets.map(({ records }) => records),
    [100, ...new Array(58).fill(0), 50],
  );
});

test("a timeline of days has no bucket shorter than its oldest ticks", () => {
  const hour = (at) => ({
    time: at * 3_600_000,
    seconds: 3_600,
    records: 7_200,
    anomalies: 0,
    rejects: 0,
  });
  const buckets = bucketsOf(
    Array.from({ length: 72 }, (_, at) => hour(at)),
    72 * 3_600_000,
    30 * 86_400_000,
    240,
  );
  assert.deepEqual(
    buckets.map(({ records }) => records),
    new Array(72).fill(2),
  );
});
