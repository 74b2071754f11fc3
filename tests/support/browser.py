"""A real Chromium, and the dashboard as a viewer uses it."""

import contextlib
import csv
import io

import numpy as np
from matplotlib.image import imread
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program

PATIENCE_MS = 60_000
FLAGS = (
    "--enable-unsafe-swiftshader",
    "--disable-background-networking",
    "--disable-component-update",
)

PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}

expect.set_options(timeout=PATIENCE_MS)


@contextlib.contextmanager
def chromium(*flags):
    path = program("chromium", "Install Chromium, for example with `apt-get install chromium`.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*FLAGS, *flags])
        with contextlib.closing(browser):
            yield browser


class Viewer:
    """One open page. `faults` collects script errors, refusals by the CSP and outside requests."""

    def __init__(self, browser, url, address="", **options):
        defaults = {
            "viewport": {"width": 1200, "height": 700},
            "color_scheme": "dark",
            "reduced_motion": "reduce",
        }
        self.page = browser.new_context(**defaults | options).new_page()
        self.page.set_default_timeout(PATIENCE_MS)
        self.faults = []
        self.page.on("pageerror", self.faults.append)
        self.page.on("console", self._on_console)
        self.page.on("request", lambda r: r.url.startswith(url) or self.faults.append(r.url))
        self.page.goto(url + address)

    def _on_console(self, message):
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)

    def close(self):
        self.page.context.close()

    def shows(self, text):
        """Wait until the footer counts these points, and the view has been drawn."""
        expect(self.page.locator(".shown")).to_have_text(text)
        self.drawn()

    def drawn(self):
        self.page.evaluate(
            "async () => { for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame) }"
        )

    def press(self, key):
        self.page.keyboard.press(key)
        self.drawn()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def centre(self, selector):
        box = self.page.locator(selector).bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def drag(self, start, *path):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        for corner in path:
            self.page.mouse.move(*corner)
        self.page.mouse.up()
        self.drawn()

    def lasso(self, view="kref", left=0.0, right=1.0):
        """Draw round a part of a view, from top to bottom. The ends are shares of its width."""
        box = self.page.locator(f".{view} .surface").bounding_box()
        west, east = (box["x"] + 1 + (box["width"] - 2) * share for share in (left, right))
        top, bottom = box["y"] + 1, box["y"] + box["height"] - 1
        self.page.keyboard.down("Shift")
        self.drag((west, top), (east, top), (east, bottom), (west, bottom))
        self.page.keyboard.up("Shift")

    def touch_drag(self, start, end, steps=8):
        """With a finger, which the browser may take for a scroll."""
        session = self.page.context.new_cdp_session(self.page)
        places = [[{"x": x, "y": y}] for x, y in np.linspace(start, end, steps + 1).tolist()]
        kinds = ["touchStart", *["touchMove"] * steps, "touchEnd"]
        for kind, fingers in zip(kinds, [*places, []], strict=True):
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        self.drawn()

    def saved(self, button):
        """The text of the file that a button saves."""
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.path().read_bytes().decode("utf-8-sig")

    def export(self):
        """The selection's rows, from the CSV file that the page saves."""
        return list(csv.DictReader(io.StringIO(self.saved("CSV"), newline="")))

    def filter(self, field, least, most=""):
        self.button("Filter").click()
        self.page.locator("#filter select").select_option(label=field)
        self.page.get_by_label("From", exact=True).fill(str(least))
        self.page.get_by_label("To", exact=True).fill(str(most))
        self.button("Apply").click()

    def fits(self):
        """Whether nothing sticks out at the side."""
        parts = self.page.locator("html, [role=tabpanel]")
        return parts.evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")

    def pixels(self, selector=".kref canvas"):
        """Rows of red, green and blue, from 0 to 255."""
        self.drawn()
        picture = self.page.screenshot(clip=self.page.locator(selector).bounding_box())
        return imread(io.BytesIO(picture))[..., :3] * 255
