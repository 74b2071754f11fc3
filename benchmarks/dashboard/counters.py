"""Counts, inside the page, what it takes from the feed and how often it draws."""

FULL = "200,000 points"

COUNTERS = """
window.counted = { draws: 0, points: 0, anomalies: 0 };
const draw = WebGL2RenderingContext.prototype.drawArrays;
WebGL2RenderingContext.prototype.drawArrays = function (...all) {
  counted.draws++;
  return draw.apply(this, all);
};
const parse = JSON.parse;
JSON.parse = (text) => {
  const event = parse(text);
  for (const point of event?.values ? event.points : []) {
    counted.points++;
    counted.anomalies += point.anomaly;
  }
  return event;
};
"""
