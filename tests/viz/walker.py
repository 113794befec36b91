"""Drives the walkthrough's page. It waits on the view's own counters, never on time."""

import io
import re

from PIL import Image
from playwright.sync_api import expect

from tests.twin.served import wait_for


class Walker:
    def __init__(self, page):
        self.page, self.view = page, page.locator(".walk")
        self.canvas = page.locator(".walk-view")
        self.rest()

    def rest(self):
        """Until the camera is still, and the plant's values have come."""
        expect(self.view).to_have_attribute("data-settled", "true")
        expect(self.page.locator(".walk-here")).to_contain_text(re.compile(r"\d °[CF]"))

    def state(self, name):
        return self.view.get_attribute(f"data-{name}")

    @property
    def position(self):
        return [float(value) for value in self.state("position").split(",")]

    def frames_pass(self, count):
        start = int(self.state("frames"))
        wait_for(lambda: int(self.state("frames")) >= start + count)

    def pixel(self, across=0.5, down=0.5):
        """The page's pixel at these shares of the view."""
        box = self.canvas.bounding_box()
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def colour(self, across=0.5, down=0.5):
        x, y = self.pixel(across, down)
        shot = self.page.screenshot(clip={"x": x, "y": y, "width": 1, "height": 1})
        return Image.open(io.BytesIO(shot)).convert("RGB").getpixel((0, 0))

    def drag(self, across):
        x, y = self.pixel()
        self.page.mouse.move(x, y)
        self.page.mouse.down()
        self.page.mouse.move(x + across, y, steps=2)
        self.page.mouse.up()

    def search(self, text):
        self.page.get_by_role("combobox", name="Find").fill(text)
        self.page.keyboard.press("Enter")

    def tag(self, text):
        return self.page.locator(".walk-tag", has_text=text)

    @property
    def inspected(self):
        return self.page.locator(".inspector header code")
