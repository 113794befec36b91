"""The live console in Chromium, against a paused `twin serve` that is stepped from here."""

import re
import signal

import pytest
from playwright.sync_api import expect

from plant.base import units
from tests.twin.served import serve, wait_for
from tests.viz.browser import browser, visit  # noqa: F401

HOSTILE = '</script><img src=x onerror="document.title=1">{{ 7*7 }}'
NO_WEBGL = """
const usual = HTMLCanvasElement.prototype.getContext;
HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
  return kind.includes("webgl") ? null : usual.call(this, kind, ...rest);
};
"""


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    site = tmp_path_factory.mktemp("site") / "site.yaml"
    site.write_text(f"extends: row\ndescription: '{HOSTILE}'\nnames: {{A017: '<img src=x> C-7'}}")
    with serve(site) as server:
        yield server


@pytest.fixture
def console(plant, visit):  # noqa: F811
    """Opens the console of a plant that has no drill in force and no alarm listed."""
    for event in plant.get("/api/events"):
        plant.http.delete(f"/api/events/{event['id']}")
    plant.inject(do="reset", target="A01*")

    def settled():
        plant.ask("POST", "/api/alarms/acknowledge", {"match": "*"})
        return not plant.get("/api/alarms") or not plant.step(120)

    wait_for(settled)

    def open_console(path="/", **options):
        page = visit(plant.url + path, **options)
        expect(page.locator(".banner")).to_contain_text("No active alarms")
        return page

    return open_console


def figure(page, label):
    return page.locator(".figure", has_text=label).locator(".value b")


def point(page, name):
    return page.locator(f'[data-point="{name}"] output')


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).click()


def sign(page, note=""):
    """Fill in the dialog that an acknowledgement, a reset or a shelf opens."""
    dialog = page.locator("dialog.signing")
    dialog.locator("[name=name]").fill("Ann")
    dialog.locator("[name=note]").fill(note)
    page.keyboard.press("Enter")
    expect(dialog).to_have_count(0)


@pytest.fixture
def fresh_plant():
    with serve("row") as server:
        yield server


def test_an_outage_drains_the_tanks(fresh_plant, visit):  # noqa: F811
    plant, page = fresh_plant, visit(fresh_plant.url)
    expect(figure(page, "Tank charge")).to_have_text("100")
    expect(page.locator(".power")).to_contain_text("On utility")
    assert page.locator("main [data-severity]").count() == 0

    press(page, "Utility outage")
    expect(page.locator(".banner")).to_contain_text("The utility has failed")
    expect(page.locator(".power")).to_contain_text("Bus dead")
    seen = []
    for _ in range(2):
        plant.step(150)
        charge = plant.read("A.tank01.charge")
        expect(figure(page, "Tank charge")).to_have_text(f"{charge:.0f}")
        seen.append(charge)
        # The thermocline stands about as high as the tank is charged.
        tank, line = (page.locator(each).bounding_box() for each in (".tank", ".thermocline"))
        assert 100 * (1 - (line["y"] - tank["y"]) / tank["height"]) == pytest.approx(charge, abs=5)
    assert 100 > seen[0] > seen[1] + 10
    expect(page.locator(".power")).to_contain_text("On generators")
    expect(page.locator(".cooling")).to_contain_text("3 waiting to start")
    stopped = page.locator("#panel-log li", has_text="3 chillers: stopped")
    expect(stopped).to_contain_text("Its feed is dead")
    drawn = page.locator(".trend", has_text="Reserves").locator("path.series-0")
    wait_for(lambda: drawn.get_attribute("d").count("L") > 20)

    press(page, "Acknowledge: The utility has failed")
    sign(page, note := "<i>Grid</i> says 30 degC")
    press(page, "US")
    expect(page.locator(".alarms")).to_contain_text(f"acknowledged by Ann: “{note}”")
    expect(page.locator("#panel-log")).to_contain_text(f"“{note}”")
    press(page, "Shelve: The utility has failed")
    sign(page, "Planned")
    expect(page.locator(".alarms > ul")).not_to_contain_text("The utility has failed")
    press(page, "1 shelved")
    expect(page.locator(".shelves")).to_contain_text("for 1 h more, by Ann: “Planned”")
    press(page.locator(".shelves"), re.compile("^End"))
    sign(page)
    press(page, "Acknowledge: The utility has failed")
    sign(page)
    press(page, "Restore utility")
    expect(page.get_by_role("button", name="Utility outage")).to_be_visible()
    expect(page.locator(".alarms")).not_to_contain_text("The utility has failed")


def test_a_leak_is_followed_to_its_rack_and_reset(plant, console):
    page = console(width=1100, height=700)
    page.get_by_label("At", exact=True).fill("A015")
    press(page, "Inject")
    expect(page.locator(".planned")).to_contain_text("Rack A015: leak of 2 L/min")
    plant.step(120)
    expect(page.locator('.cell[data-equipment="A015.rack"] b')).to_have_text("L")
    expect(page.locator(".banner")).to_contain_text("Leak in the rack")

    page.locator(".alarms .alarm", has_text="Leak in the rack").click()
    expect(page).to_have_url(re.compile(r"/walk\?.*at=A015"))
    expect(page.locator(".walkthrough")).to_have_attribute("data-mode", "walk")
    inspector = page.locator(".inspector")
    expect(inspector.locator("h2")).to_have_text("Rack A015")
    expect(inspector.locator(".chips span")).to_have_text(["Powered off", "Valve shut"])
    expect(point(page, "A015.valve.position")).to_have_text("0%")
    expect(inspector.locator("li", has_text="shutting its valve")).to_contain_text(
        "off long before that is shut · by the leak controller"
    )

    page.go_back()
    expect(page.locator(".overview")).to_be_visible()
    press(inspector, "Repair and reset")
    sign(page)
    expect(page.locator(".toast")).to_have_text("Rack A015 is repaired and reset.")
    plant.step(300)
    expect(inspector.locator(".chips")).to_contain_text("Powered on")
    assert plant.read("A015.valve.flow") > 0.1
    expect(page.locator(".banner")).to_contain_text("No active alarms")
    press(page, "Acknowledge all")
    sign(page)
    expect(page.locator(".alarms li")).to_have_text(["None"])


def test_a_repair_mends_all_that_the_inspector_lists(fresh_plant, visit):  # noqa: F811
    plant, page = fresh_plant, visit(f"{fresh_plant.url}/?inspect=A013.rack")
    for target in ("A013.cdu", "A.pump01", "A01.network"):
        plant.inject(do="fail", target=target)
    plant.step(120)
    expect(page.locator(".inspector .own")).to_contain_text("CDU has failed")
    expect(page.locator('.unit[data-equipment="A.pump01"] .symbol path')).to_be_visible()
    # The network rack's alarm is its row's, and not the cold aisle's.
    expect(page.locator(".floor .axis[data-severity=critical]")).to_have_text("Row 01")
    expect(page.locator(".floor .aisle[data-severity]")).to_have_count(0)

    press(page, "Repair and reset")
    sign(page)
    expect(page.locator(".toast")).to_have_text("Rack A013 is repaired and reset.")
    plant.step(120)
    assert plant.read("A013.cdu.available") == 1
    assert plant.read("A.pump01.running") == 0


def test_drills_reach_the_plant_and_a_refusal_says_why(plant, console):
    page = console(allow="status of 422")
    page.get_by_label("Rate").fill("2 kW")
    press(page, "Inject")
    expect(page.get_by_role("alert")).to_contain_text('"2 kW" is a power, and a flow is needed')
    assert plant.get("/api/events") == []

    press(page, "Request")
    expect(page.locator(".planned")).to_contain_text("asked to cut by 20%")
    plant.step(240)
    expect(page.locator(".figure", has_text="IT power")).to_contain_text("Lowest cap")
    capping = page.locator(".controllers li", has_text="Power cap")
    expect(capping.locator("small")).to_have_text(re.compile(r"cap.*\(.+\)"))
    press(page.locator(".planned"), "End")
    expect(page.locator(".planned")).to_be_hidden()

    def is_on():
        return {each["name"]: each["enabled"] for each in plant.get("/api/controllers")}["throttle"]

    switch = page.get_by_role("switch", name="Throttle")
    switch.click()
    expect(page.locator(".controllers em")).to_have_text("off")
    assert not is_on()
    switch.click()
    wait_for(is_on)

    page.get_by_role("combobox", name="Scenario").select_option("pump-failure")
    press(page, "Play")
    expect(page.locator(".planned")).to_contain_text("Pump 01")

    before = plant.get("/api/clock")["time"]
    page.get_by_label("Speed").select_option("10")
    wait_for(lambda: plant.get("/api/clock")["time"] > before + 2)
    press(page, "Pause")
    expect(page.locator(".clock")).to_contain_text("paused")
    assert plant.get("/api/clock")["speed"] == 0


@pytest.mark.long
def test_us_units_are_shown_written_and_remembered(plant, console):
    page = console("/?inspect=A012.valve", color_scheme="dark")
    press(page, "US")
    supply = plant.read("A.primary.supply_temp")
    expect(figure(page, "Supply water")).to_have_text(f"{supply * 1.8 + 32:.1f}")
    expect(page.locator("body")).not_to_contain_text(re.compile("°C|L/s|kPa"), use_inner_text=True)

    press(page, "Command A012.valve.flow_setpoint")
    page.get_by_role("spinbutton").fill("30")
    press(page, "Write")
    expect(page.locator(".command")).to_contain_text("Held at 30.0 gpm by an operator")
    assert plant.read("A012.valve.flow_setpoint") == pytest.approx(30 * 3.785411784 / 60, 1e-5)
    press(page, "Release")
    expect(page.locator(".command")).not_to_contain_text("operator")

    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    press(page, "Light or dark")
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "light")
    expect(page.locator(".figure", has_text="Supply water")).to_contain_text("°F")

    restate = (
        """async (text) => new (await import("./static/units.js")).Units("us").restate(text)"""
    )
    assert page.evaluate(restate, "2 L/min, 2.8 L, 1 L/s") == "0.53 gpm, 0.74 gal, 15.9 gpm"

    convert = """async ([unit, us]) => {
      const { Units } = await import("./static/units.js");
      return new Units("us").convert(37, unit, us);
    }"""
    for name in ("TEMPERATURE", "DIFFERENCE", "COOLING", "VOLUME", "FLOW", "AIRFLOW", "PRESSURE"):
        each = getattr(units, name)
        by_pint = units.convert(37, each, each.si, each.us)
        assert page.evaluate(convert, [each.si, each.us]) == pytest.approx(by_pint, 1e-6)


def test_a_keyboard_alone_and_no_webgl(console):
    page = console(before=NO_WEBGL, allow="WebGL")
    title, keys = page.locator(".inspector h2"), page.keyboard
    for typed, found in (
        ("a014", "Rack A014"),
        ("chiller 2", "Chiller 02"),
        ("c-7", "<img src=x> C-7"),
        ("row 1", "Aisle A01"),
    ):
        keys.press("/")
        keys.type(typed)
        keys.press("Enter")
        expect(title).to_have_text(found)
    expect(page.locator(".overview")).to_be_visible()
    keys.press("/")
    keys.type(HOSTILE)
    expect(page.get_by_role("listbox")).to_contain_text(HOSTILE)
    keys.press("Escape")
    assert page.locator(".brand").get_attribute("title") == HOSTILE
    assert page.locator("img").count() == 0

    page.get_by_label("Colour the floor by").focus()
    for key in ("Tab", "ArrowRight", "ArrowRight", "Enter"):
        keys.press(key)
    expect(title).to_have_text("Rack A013")
    keys.press("Tab")
    expect(page.get_by_label("Length of the trends")).to_be_focused()
    page.locator('.unit[data-equipment="A.pump01"]').focus()
    for key in ("ArrowRight", "Enter", "v"):
        keys.press(key)
    expect(title).to_have_text("Pump 02")
    expect(page.get_by_role("alert")).to_contain_text("It needs WebGL 2")
    press(page, "Go to the overview")
    expect(figure(page, "Max rack inlet")).to_have_text(re.compile(r"3\d\.\d"))


def test_a_dead_sensor_is_shown_as_no_value(plant, console):
    page = console()
    plant.inject(do="sensor_fault", target="A.primary.supply_temp", kind="dead")
    plant.inject(do="sensor_fault", target="A012.rack.inlet_temp", kind="dead")
    expect(figure(page, "Supply water")).to_have_text("—")
    expect(page.locator('.cell[data-equipment="A012.rack"]')).to_have_accessible_name(
        re.compile("no reading")
    )
    expect(page.locator(".banner")).to_contain_text("A sensor has failed")


def test_a_lost_connection_is_shown_and_recovers(visit):  # noqa: F811
    with serve("row") as first:
        first.step(90)
        page = visit(first.url, allow="WebSocket|Failed to load resource")
        banner, clock = page.locator(".banner"), page.locator(".clock time")
        expect(clock).to_have_text("0:01:30")
        # A peer that falls silent, and does not close.
        first.process.send_signal(signal.SIGSTOP)
        try:
            expect(banner).to_contain_text("Connection lost")
        finally:
            first.process.send_signal(signal.SIGCONT)
        expect(banner).to_contain_text("No active alarms")
    expect(banner).to_contain_text("stale: they are those of 0:01:30")
    expect(figure(page, "Tank charge")).to_have_css("text-decoration-line", "line-through")
    expect(page.get_by_role("button", name="Utility outage")).to_be_disabled()

    with serve("row", http=first.ports["http"]) as second:
        second.inject(do="fail", target="A.pump01")
        second.step(10)
        expect(banner).to_contain_text("Pump has stopped")
        expect(clock).to_have_text("0:00:10")
        expect(figure(page, "Tank charge")).to_have_css("text-decoration-line", "none")
        expect(page.locator("#panel-log")).to_contain_text("Pump 01 failed")


def test_only_the_pages_own_files_are_served(plant):
    page = plant.http.get("/walk")
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert (
        plant.http.get("/walk", headers={"if-none-match": page.headers["etag"]}).status_code == 304
    )
    plain = plant.http.get("/static/main.js", headers={"accept-encoding": "identity"})
    assert "content-encoding" not in plain.headers
    assert plain.text == plant.http.get("/static/main.js").text
    for path in ("/static/%2e%2e/page.py", "/static/nothing.js", "/console/replay"):
        assert plant.http.get(path).status_code == 404
