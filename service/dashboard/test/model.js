import assert from "node:assert/strict";
import { test } from "node:test";
import { Vector3 } from "three";
import { bucketsOf } from "../src/model/buckets";
import { contrast } from "../src/model/contrast";
import { toCsv } from "../src/model/csv";
import { fitHome, homeMatrix, MARGIN, pullIn, ROOM } from "../src/model/home";
import { MAX_POINTS, PointTable, SELECTED } from "../src/model/table";
import { Arrival } from "../src/scene/arrival";

function tableOf(kinds) {
  const table = new PointTable();
  table.setFields(new Map(Object.entries(kinds)));
  return table;
}

/** Adds points whose ids count up from 0, with `values(id)` in the table's first columns. */
function fill(table, count, { anomaly = false, values = (id) => [id], keep = () => ({}) } = {}) {
  const ids = Array.from({ length: count }, (_, i) => table.arrived + i);
  return table.add({
    time: 0,
    fields: [...table.columns.keys()].slice(0, values(0).length),
    points: ids.map((id) => ({
      id: `${id}`,
      kref: [0, 0, 0],
      hov3: [0, 0],
      score: 0,
      anomaly,
      keep: keep(id),
    })),
    values: ids.map(values),
  });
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

test("a field of unique values sets no group apart", () => {
  const table = tableOf({ token: "nominal", zone: "nominal" });
  const slots = fill(table, 400, { values: (id) => [`t${id}`, id < 40 ? "a" : "b"] });
  const found = contrast(table, slots.slice(0, 40), slots.slice(40));
  assert.deepEqual(
    found.map(({ field, separation }) => [field, separation]),
    [
      ["zone", 1],
      ["token", 0],
    ],
  );
});

test("a kept number is exported as a number, and a kept formula as text", () => {
  const table = tableOf({ n: "numeric" });
  const slots = fill(table, 1, { keep: () => ({ west: -118.5, sum: "-1+1" }) });
  const csv = toCsv(table, slots, () => ["1", null]);
  assert.match(csv, /,-118\.5,'-1\+1$/);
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
  const tick = (time) => ({ time, records: 100, anomalies: 0, rejects: 0, quality: null });
  const buckets = bucketsOf([tick(0), tick(1000), tick(118_000)], 120_000, 60);
  assert.deepEqual(
    buckets.map(({ records }) => records),
    [100, ...new Array(58).fill(0), 50],
  );
});
