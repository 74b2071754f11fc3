/** Does the page's share of the service's arithmetic on a case from tests/dashboard/test_model.py. */

import { readFileSync } from "node:fs";
import { columnsOf, featuresOf } from "../src/model/features";
import { evenAxes, MEASURES, qualityGauge, weigh } from "../src/model/measures";
import { PointTable } from "../src/model/table";

const { frame, fields, values, powers } = JSON.parse(readFileSync(process.argv[2], "utf8"));
const table = new PointTable();
table.setFields(columnsOf(frame));
const slots = table.add({ fields, values, points: values.map(() => ({ kref: [], hov3: [] })) });
const features = featuresOf(frame);
const columns = features.map((feature) => feature.read(table, slots));
const weighed = Object.keys(MEASURES).map((measure) => [
  measure,
  powers.map((power) => weigh(evenAxes(features.length), columns, measure, power)),
]);
const gauge = qualityGauge(table, slots, features);
console.log(
  JSON.stringify({
    features: columns.map((column) => [...column]),
    axes: Object.fromEntries(weighed),
    quality: gauge(frame.axes),
    qualityOfNoAxes: gauge(frame.axes.map(() => [0, 0])),
  }),
);
