"""The walkthrough, in Chromium, against `twin serve`. The plant is paused and stepped from here."""

import io
import math
import re

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.cases import case
from tests.twin.served import serve, wait_for
from tests.viz.browser import browser, visit  # noqa: F401
from tests.viz.test_scene import SITES, boxes
from tests.viz.walker import Walker
from viz.scene import describe

# A small campus. The tests that upset it each have a rack of their own to do it in.
CHANGES = {"buildings": "A,B,C,D", "layout.rows": 2, "layout.racks_per_row": 4}
SCENE = describe(case(set=CHANGES).site)
SHOULDER = 0.25


def settings(changes):
    return [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]


def body(name, scene=SCENE):
    """The centre and the size of some equipment."""
    letter, origin = next(b.values() for b in scene["buildings"] if name.startswith(b["letter"]))
    batch = next(b for b in scene["parts"] if name.removeprefix(letter) in b["equipment"])
    index = batch["equipment"].index(name.removeprefix(letter))
    return [a + b for a, b in zip(batch["centre"][index], origin, strict=True)], batch["size"][
        index
    ]


def on_foot(x, z, heading):
    return f"mode=walk&camera={x},1.65,{z},{heading},0,0"


def from_above(x, z):
    return f"mode=plan&camera={x},0,{z},0,-90,9"


@pytest.fixture(scope="module")
def plant():
    with serve("row", *settings(CHANGES)) as server:
        yield server


@pytest.fixture
def walk(plant, visit):  # noqa: F811
    def open_walk(query="", url=plant.url, **options):
        options = {"width": 1040, "height": 580, "reduced_motion": "reduce", **options}
        return Walker(visit(f"{url}/walk?quality=low&{query}", **options))

    return open_walk


def test_walking_is_stopped_by_a_rack_and_slides_along_it_to_the_end_of_the_row(walk):
    (x, _, z), (depth, _, _) = body("A012.rack")
    front = x - depth / 2
    walker = walk(on_foot(front - 1.5, z, 90))
    walker.page.keyboard.down("w")
    wait_for(lambda: walker.position[0] > front - SHOULDER - 0.06)
    walker.page.keyboard.down("Shift")
    walker.frames_pass(6)
    assert front - SHOULDER - 0.06 < walker.position[0] <= front - SHOULDER
    assert walker.position[2] == pytest.approx(z)

    walker.page.keyboard.down("d")
    wait_for(lambda: walker.position[0] > front + 0.3)
    assert walker.position[2] > SCENE["rows"][0]["z"][0]


@pytest.mark.long
def test_a_search_leads_to_the_rack_and_the_keys_to_the_next(walk):
    walker = walk(reduced_motion="no-preference")
    expect(walker.tag("B")).to_be_visible()
    walker.search("b023")
    expect(walker.view).to_have_attribute("data-mode", "walk")
    expect(walker.inspected).to_have_text("B023.rack")
    expect(walker.page.locator(".walk-here")).to_contain_text("B02")
    rack, _ = body("B023.rack")
    assert math.dist(walker.position, rack) < 4
    expect(walker.page).to_have_url(re.compile(r"[?&]at=B023\b"))

    walker.rest()
    walker.page.keyboard.press("Escape")
    expect(walker.inspected).to_have_count(0)
    walker.page.keyboard.press("Enter")
    expect(walker.inspected).to_have_text("B023.rack")
    walker.page.keyboard.press(".")
    expect(walker.inspected).to_have_text("B024.rack")


def test_a_click_opens_what_is_under_it_with_its_points_and_its_trend(plant, walk):
    (x, _, z), _ = body("A013.rack")
    walker = walk(from_above(x - 0.4, z))
    walker.page.mouse.click(*walker.pixel())
    expect(walker.inspected).to_have_text("A013.rack")
    inlet = walker.page.locator('[data-point="A013.rack.inlet_temp"] output')
    expect(inlet).to_contain_text(f"{plant.read('A013.rack.inlet_temp'):.1f}")
    expect(walker.page.locator(".inspector .trend")).to_be_visible()

    walker.search("A.tank01")
    (x, _, z), _ = body("A.tank01")
    wait_for(lambda: math.dist(walker.position[::2], (x, z)) < 0.1)
    walker.page.mouse.click(*walker.pixel(0.5, 0.85))
    expect(walker.inspected).to_have_count(0)
    walker.page.mouse.click(*walker.pixel(0.5, 0.53))
    expect(walker.inspected).to_have_text("A.tank01")


@pytest.mark.long
def test_the_url_holds_the_view(walk):
    walker = walk("at=A021")
    assert walker.state("mode") == "walk"
    walker.page.get_by_role("button", name="Orbit").click()
    walker.page.get_by_label("Colour by").select_option("power")
    walker.drag(120)
    walker.page.mouse.wheel(0, -200)
    walker.page.get_by_label("Colour by").select_option("flow")
    expect(walker.page).to_have_url(re.compile("colour=flow"))
    walker.rest()

    again = walk(walker.page.url.partition("?")[2])
    assert again.state("mode") == "orbit"
    assert again.position == pytest.approx(walker.position, abs=0.01)
    expect(again.page.get_by_label("Colour by")).to_have_value("flow")
    here, there = (each.tag("Rack A021").bounding_box() for each in (walker, again))
    assert there == pytest.approx(here, abs=2)


@pytest.mark.long
def test_a_url_that_makes_no_sense_still_shows_the_site(walk):
    walker = walk("at=%3Cb%3EZ999&mode=fly&colour=constructor&camera=1,2,NaN")
    assert walker.state("mode") == "orbit"
    expect(walker.page.get_by_label("Colour by")).to_have_value("inlet")
    # The minimap must not cut a clear hole in the top right. A clipped screenshot would hide it.
    whole = Image.open(io.BytesIO(walker.page.screenshot())).convert("RGBA")
    assert whole.getpixel(tuple(map(int, walker.pixel(0.85, 0.15))))[3] == 255
    expect(walker.page.locator(".walk-notice")).to_have_text("Nothing here is called “<b>Z999”.")
    rack, (depth, _, _) = body("A012.rack")
    arrive = "url => { history.pushState(null, '', url); dispatchEvent(new Event('popstate')) }"
    walker.page.evaluate(arrive, f"?{on_foot(rack[0], rack[2], 0)}")
    expect(walker.view).to_have_attribute("data-mode", "walk")
    assert depth / 2 + SHOULDER <= abs(walker.position[0] - rack[0]) < 1.5


def test_where_you_stand_gives_that_aisles_air_and_noise(plant, walk):
    row = SCENE["rows"][0]
    walker = walk(on_foot(sum(row["hot"]) / 2, sum(row["z"]) / 2, 0))
    here, noise = walker.page.locator(".walk-here"), round(plant.read("A01.aisle.noise"))
    hot, cold = (plant.read(f"A01.aisle.{side}_temp") for side in ("hot", "cold"))
    assert hot > cold + 5
    expect(here).to_contain_text(f"Hot aisle A01{hot:.1f} °C{noise} dBA")
    walker.search("A01.network")
    walker.page.get_by_role("button", name="US", exact=True).click()
    expect(here).to_contain_text(f"Cold aisle A01{cold * 1.8 + 32:.1f} °F")

    minimap = walker.page.get_by_role("img", name="Minimap")
    box = minimap.bounding_box()
    minimap.click(position={"x": box["width"] / 2, "y": 0.9 * box["height"]})
    expect(here).to_contain_text("Walkway")


def test_a_leak_is_tagged_from_the_campus_down_to_its_puddle(plant, walk):
    (x, _, z), _ = body("B012.rack")
    floor = walk(from_above(x - 1.0, z + 0.3))
    red, _, blue = floor.colour()
    assert blue - red < 25

    plant.inject(do="leak", target="B012", rate="2 L/min")
    plant.step(150)
    wait_for(lambda: (colour := floor.colour())[2] - colour[0] > 80)
    floor.page.get_by_role("button", name="Campus").click()
    floor.tag("Building B").click()
    expect(floor.inspected).to_have_text("B012.rack")
    tag = floor.tag("Leak in the rack")
    expect(tag).to_contain_text(re.compile("Rack B012.*off · valve shut"))
    expect(tag.get_by_role("img", name="critical")).to_be_visible()

    # Nobody can turn their back on it.
    floor.page.get_by_role("button", name="Plant").click()
    floor.page.get_by_role("button", name="Walk", exact=True).click()
    floor.drag(500)
    expect(floor.page.locator(".walk-stem.is-away.is-critical")).to_be_visible()
    expect(tag).to_be_in_viewport(ratio=1)

    for event in ("repair", "reset"):
        plant.inject(do=event, target="B012")
    plant.step(300)
    expect(tag).to_have_count(0)


def test_a_racks_top_has_the_colour_that_the_legend_gives_its_value(plant, walk):
    (x, _, z), _ = body("A024.rack")
    walker = walk(f"{from_above(x + 0.4, z)}&colour=throttle")
    bar = walker.page.locator(".walk-ramp i").first.get_attribute("style")
    stops = [tuple(map(int, rgb)) for rgb in re.findall(r"rgb\((\d+), (\d+), (\d+)\)", bar)]
    expect(walker.page.locator(".walk-ramp").first).to_have_text("25%100%")
    assert math.dist(walker.colour(), stops[-1]) < 4
    plant.ask("PUT", "/api/points/A024.rack.power_cap", {"value": 25})
    plant.step(6)
    wait_for(lambda: math.dist(walker.colour(), stops[0]) < 4)
    plant.ask("DELETE", "/api/points/A024.rack.power_cap")


@pytest.mark.long
def test_a_thumb_walks_and_a_tap_inspects(walk):
    (x, _, z), _ = body("A012.rack")
    walker = walk(on_foot(x - 3, z, 90), width=820, height=700, has_touch=True, is_mobile=True)
    stick = walker.page.locator(".walk-stick").bounding_box()
    thumb = {"x": stick["x"] + stick["width"] / 2, "y": stick["y"] + 8}
    device = walker.page.context.new_cdp_session(walker.page)
    device.send("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [thumb]})
    wait_for(lambda: walker.position[0] > x - 2)
    device.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    walker.rest()
    walker.page.touchscreen.tap(*walker.pixel())
    expect(walker.inspected).to_have_text("A012.rack")


def test_a_draining_tank_is_warm_above_cold_and_loses_its_colours_when_the_server_goes(walk):
    (x, y, z), _ = body("A.tank01")
    with serve("row") as server:
        server.inject(do="fail", target="A.chiller*")
        server.step(420)
        assert 25 < server.read("A.tank01.charge") < 75
        camera = f"camera={x},{y},{z},0,-6,14"
        walker = walk(camera, url=server.url, allow="WebSocket|Failed to load")
        top, bottom = walker.colour(0.51, 0.3), walker.colour(0.51, 0.72)
        assert top[0] - top[2] > 40
        assert bottom[2] - bottom[0] > 40
    expect(walker.page.locator(".walk-legend")).to_contain_text("Stale")
    wait_for(lambda: max(colour := walker.colour(0.51, 0.3)) - min(colour) < 5)


@pytest.mark.long
def test_a_search_stays_in_the_building_that_is_in_view_and_an_aisle_is_its_own(walk):
    walker = walk("colour=aisle")
    expect(walker.page.locator(".walk-ramp").first).to_contain_text("32")
    walker.search("C02.aisle")
    expect(walker.page.locator(".walk-here")).to_contain_text("C02")
    walker.search("chiller 2")
    expect(walker.inspected).to_have_text("C.chiller02")
    walker.search("building D")
    expect(walker.page.locator('.cooling [data-equipment="D.chiller02"]')).to_be_visible()


@pytest.mark.long
def test_on_a_plant_of_ones_own_pipes_and_feeders_say_what_the_api_does(walk):
    scene = describe(case(site="central").site)
    names, low, high = boxes(scene, lambda batch: batch["name"] == "return_pipe")
    branch = ((high - low)[:, 2] * (names == "CRAH-1")).argmax()
    x, z = (low + high)[branch, 0] / 2, low[branch, 2] + 1.2
    with serve("central") as server:
        walker = walk(from_above(x, z), url=server.url)
        walker.page.mouse.move(*walker.pixel())
        temp, flow = (server.read(f"CRAH-1.{point}") for point in ("leaving_temp", "coil_flow"))
        tip = walker.page.locator(".walk-tip")
        expect(tip).to_contain_text(f"CRAH-1 · chw return · {temp:.1f} °C · {flow:.2f} L/s")

        walker.page.get_by_role("button", name="Orbit").click()
        walker.search("ACH-1")
        expect(walker.inspected).to_have_text("ACH-1")
        tag = walker.page.locator('.walk-tag[data-name="ATS-B"]')
        expect(tag).to_have_text("ATS-B")
        expect(walker.page.locator('.walk-tag[data-name="UPS-B"]')).to_have_count(0)
        server.inject(do="utility_outage")
        server.step(5)
        expect(tag).to_have_text("ATS-Bdead")
        server.step(60)
        expect(tag).to_have_text("ATS-Bon standby")

        treads = next(batch for batch in scene["parts"] if batch["name"] == "walkway")["centre"]
        (_, deck, z), foot = treads[0], max(x for x, _, _ in treads)
        walker = walk(on_foot(foot + 0.8, z, -90), url=server.url)
        walker.page.keyboard.down("w")
        wait_for(lambda: walker.position[1] > deck + 1.6)
        for page in (walker.page, tag.page):
            page.close()


@pytest.mark.long
def test_with_a_gpu_the_chevrons_move_until_the_water_stops(walk):
    with serve("row") as server:
        walker = walk("quality=high&mode=walk", url=server.url, reduced_motion="no-preference")
        first = walker.canvas.screenshot()
        wait_for(lambda: walker.canvas.screenshot() != first)
        server.inject(do="fail", target="A.*pump*")
        server.step(120)
        expect(walker.view).to_have_attribute("data-time", "120")
        wait_for(lambda: walker.canvas.screenshot() == walker.canvas.screenshot())
        walker.page.close()


@pytest.mark.long
@pytest.mark.parametrize("name", SITES)
def test_on_any_site_each_kind_of_equipment_can_be_walked_to_and_is_then_in_view(walk, name):
    base, changes = SITES[name]
    scene = describe(case(site=base, set=changes).site)
    letter = scene["buildings"][0]["letter"]
    with serve(base, *settings(changes)) as server:
        walker = walk("mode=walk", url=server.url)
        for kind, names in server.get("/api/site")["equipment"].items():
            if kind == "primary" or not any(
                names[-1].removeprefix(letter) in batch["equipment"] for batch in scene["parts"]
            ):
                continue
            walker.search(names[-1])
            expect(walker.inspected).to_have_text(names[-1])
            centre, _ = body(names[-1], scene)
            wait_for(lambda centre=centre: math.dist(walker.position, centre) < 45)
            tag = walker.page.locator(f'.walk-tag[data-name="{names[-1]}"]')
            expect(tag).to_be_visible(timeout=20_000)
        assert int(walker.state("draw-calls")) < 50
        walker.page.close()
