"""Script time as the page takes 50,000 points and then 500,000, and for what a viewer does next.

The points are copies of a demo's own, made inside the page, so that the service need not keep up.
"""

import json

from playwright.sync_api import expect

from benchmarks.dashboard.frames import ALL_SCRIPT, script_ms
from tests.support.browser import Viewer, chromium

SIZES = (50_000, 500_000)

COPIER = """
const original = fetch, chunks = [];
let feed;
window.fetch = async (url, init) => {
  const response = await original(url, init);
  if (!url.startsWith("v1/live")) return response;
  let rest = "";
  const tap = new TransformStream({
    start: (controller) => { feed = controller },
    transform(text) {
      const events = (rest + text).split("\\n\\n");
      rest = events.pop();
      for (const event of events) {
        if (event.includes("event: points")) chunks.push(event);
        feed.enqueue(`${event}\\n\\n`);
      }
    },
  });
  const text = response.body.pipeThrough(new TextDecoderStream()).pipeThrough(tap);
  return new Response(text.pipeThrough(new TextEncoderStream()));
};
window.copy = async (wanted) => {
  const event = chunks.reduce((a, b) => (b.length > a.length ? b : a));
  const size = event.split('"kref":').length - 1;
  for (let sent = 0; sent < wanted; sent += size) {
    feed.enqueue(`${event}\\n\\n`);
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
};
"""


def measure_scale(url):
    with chromium() as browser:
        viewer = Viewer(browser, url)
        page = viewer.page
        page.add_init_script(COPIER)
        page.reload()
        expect(page.locator(".incidents a").first).to_be_visible()

        def cpu_ms(action):
            browser.start_tracing(page=page, categories=["devtools.timeline", "v8.execute"])
            action()
            viewer.drawn()
            return script_ms(json.loads(browser.stop_tracing())["traceEvents"], ALL_SCRIPT)

        def take(count):
            page.evaluate("copy", count)
            page.wait_for_timeout(1000)

        def click():
            page.mouse.click(*viewer.centre(".kref .surface"))

        def open_incident():
            page.locator(".incidents a").first.click()
            page.get_by_label("Records").wait_for()

        def lasso():
            viewer.lasso(right=0.5)
            page.get_by_label("What sets them apart").wait_for()

        actions = {
            "Five seconds live": lambda: page.wait_for_timeout(5000),
            "Open an incident": open_incident,
            "Inspect an anomaly": lambda: viewer.press("j"),
            "Click the map": click,
            "Lasso half of it": lasso,
            "Export that as CSV": lambda: viewer.saved("CSV"),
            "Filter": lambda: viewer.filter("cpu_ms", 10),
        }
        rows, sent = {name: [] for name in ("Take in 1,000 points", *actions)}, 0
        for size in SIZES:
            more, sent = size - sent, size
            rows["Take in 1,000 points"].append(cpu_ms(lambda n=more: take(n)) / more * 1000)
            for name, action in actions.items():
                rows[name].append(cpu_ms(action))
            page.get_by_role("button", name="Remove").click()
            for _ in range(2):
                viewer.press("Escape")
        print(f"{'Script ms, after so many points':<32}", *(f"{size:>9,}" for size in SIZES))
        for name, times in rows.items():
            print(f"{name:<32}", *(f"{ms:>9.0f}" for ms in times))
        yield from (f"The page failed: {fault}" for fault in viewer.faults)
