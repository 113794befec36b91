"""Makes the README's pictures. It needs the `test` extra and Chromium. From the checkout:

python -m docs.pictures.make
"""

from __future__ import annotations

import io
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser, Page, expect, sync_playwright

from tests.twin.served import serve
from tests.viz.browser import launch

HERE = Path(__file__).parent
DENSITY = 1.25


def open_page(browser: Browser, url: str, width: int, height: int) -> Page:
    window = {"width": width, "height": height}
    page = browser.new_page(viewport=window, device_scale_factor=DENSITY, reduced_motion="reduce")
    page.set_default_timeout(120_000)
    page.goto(url)
    return page


def save(page: Page, name: str) -> None:
    path = HERE / f"{name}.webp"
    Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(path, quality=82, method=6)
    print(f"{path.name}: {path.stat().st_size / 1e3:.0f} kB")
    page.close()


def walkthrough(browser: Browser) -> None:
    """Row 07 of `hall`, a few minutes after a hose has begun to leak."""
    with serve("hall") as server:
        server.step(240)
        server.inject(do="leak", target="A075", rate="2 L/min")
        server.step(180)
        view = "at=A075&inspect=A075.rack.power&quality=high"
        page = open_page(browser, f"{server.url}/walk?{view}", 1360, 800)
        expect(page.locator(".walk-tag.is-critical")).to_contain_text("valve shut")
        page.wait_for_selector(".walk[data-settled=true]")
        page.wait_for_load_state("networkidle")
        save(page, "walkthrough")


def report(browser: Browser) -> None:
    """The top of the report that the README's first command writes."""
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "outage")
        subprocess.run([sys.executable, "-m", "twin", "run", "outage", "--out", out], check=True)
        page = open_page(browser, (out / "report.html").as_uri(), 1100, 1100)
        row = page.locator(".tornado tr").nth(3).bounding_box()
        page.set_viewport_size({"width": 1100, "height": round(row["y"] + row["height"])})
        save(page, "report")


if __name__ == "__main__":
    with sync_playwright() as playwright, launch(playwright) as chromium:
        walkthrough(chromium)
        report(chromium)
