"""The console of a shadow, in Chromium, with a building that has one lying sensor."""

import re

import pytest
from playwright.sync_api import expect

from tests.twin.shadow.shadowed import USUAL, forecast, run, shadowed
from tests.viz.browser import browser, visit  # noqa: F401

SOME_RACKS = [f"A01[1-4].{point}" for point in ("rack.*let_temp", "rack.flow", "cdu.supply_temp")]
MAPPED = [*(each for each in USUAL if "inlet" not in each), *SOME_RACKS]

# Whether a person can scroll to it, and then nothing covers it.
IN_REACH = """(part) => {
  part.scrollIntoView({ block: "center" });
  const { x, y, width, height } = part.getBoundingClientRect();
  const isForced = getComputedStyle(document.body).overflowY === "hidden" && scrollY > 0;
  return !isForced && part.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}"""


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shadowed")
    with shadowed(folder, "row", "--step", "5s", match=MAPPED, protocol="modbus") as pair:
        pair[0].inject(do="sensor_fault", target="A013.rack.inlet_temp", kind="offset", value="3 K")
        run(*pair, 900, 30)
        yield pair


def cell(page, rack):
    return page.locator(f'.cell[data-equipment="{rack}.rack"]')


@pytest.mark.long
def test_it_tells_measured_from_modelled_estimated_and_unknown(both, visit):  # noqa: F811
    page = visit(both[1].url + "/?inspect=A013.rack")
    expect(cell(page, "A013")).to_have_attribute("aria-label", "Rack A013: 35.0 °C")
    expect(cell(page, "A017")).to_have_attribute("aria-label", "Rack A017: 32.0 °C · estimated")
    expect(page.locator(".figure", has_text="Max rack inlet")).to_contain_text("35.0")
    expect(page.locator(".forecast table")).to_contain_text("Aisle A01, cold temp")
    inlet = page.locator('[data-point="A013.rack.inlet_temp"]')
    expect(inlet).to_contain_text("Model 32.0 °C · Δ +3.0 K")
    expect(page.locator('[data-point="A013.rack.tray_leaks"] output')).to_have_text("unknown")
    assert not page.get_by_role("button", name="Utility outage").count()
    assert not page.locator(".inspector .link", has_text="Set").count()

    page.get_by_role("button", name="Modelled", exact=True).click()
    expect(cell(page, "A013")).to_have_attribute("aria-label", "Rack A013: 32.0 °C")
    page.get_by_role("button", name="Difference", exact=True).click()
    expect(cell(page, "A013")).to_have_attribute("aria-label", "Rack A013: +3.0 K")
    expect(cell(page, "A017")).to_have_attribute("aria-label", "Rack A017: not measured")
    page.get_by_role("button", name="US", exact=True).click()
    expect(cell(page, "A013")).to_have_attribute("aria-label", "Rack A013: +5.4 °F")


@pytest.mark.long
def test_both_answers_stay_in_sight_in_the_walkthrough(both, visit):  # noqa: F811
    seconds = forecast(*both)["what_ifs"]["chillers_never_return"]["first_limit_s"]["mid"]
    page = visit(both[1].url + "/walk?at=A012&mode=plan&show=difference&quality=low", 1100, 700)
    shown = page.locator('[data-what-if="chillers_never_return"] td b').last
    expect(shown).to_have_text(f"{seconds // 6 / 10:.1f} min")
    expect(page.locator(".forecast")).to_contain_text("Not validated")
    expect(page.locator(".findings li")).to_contain_text("A013")
    expect(page.locator(".walk-legend")).to_contain_text("Measured less modelled")
    expect(page.locator(".walk")).to_contain_text("Drifting sensor")


@pytest.mark.long
def test_an_open_target_is_a_warning_and_an_outage_keeps_every_what_if(both, visit):  # noqa: F811
    """The page is given forecasts that this building cannot produce: it has but one service."""
    given, page = forecast(*both), visit(both[1].url)
    draw = """async (forecast) => {
      const { forecastPanel } = await import("./static/shadow/forecast.js");
      const { Units } = await import("./static/units.js");
      const watch = (_, update) => update({ time: forecast.time, shadow: { forecast } });
      const feed = { watch, history: () => new Promise(() => {}) };
      const [site, names] = [{ buildings: ["A"] }, { title: (name) => name }];
      const panel = forecastPanel({ feed, site, names, units: new Units("si") });
      return [panel.dataset.severity, panel.textContent];
    }"""
    severity, words = page.evaluate(draw, given | {"below_target": None})
    assert severity == "warning" and "Not known whether it meets the target of 13 min" in words
    outage = {"kind": "outage", "message": "UTIL-A is out", "action": ""}
    assert "Power fails now" in page.evaluate(draw, given | {"event": outage})[1]


@pytest.mark.long
def test_an_event_leads_the_page_with_a_countdown(both, visit):  # noqa: F811
    both[0].inject(do="fail", target="A.chiller*")
    run(*both, 300, 100)
    seconds = int(forecast(*both)["event"]["first_limit_s"]["mid"])
    left = f"{seconds // 60}:{seconds % 60:02d}"
    page = visit(both[1].url)
    banner = page.locator(".banner")
    expect(banner).to_contain_text("The chillers are not carrying the load.Throttle in ")
    expect(banner).to_contain_text(f"first limit in {left}")
    expect(banner).to_have_attribute("data-tone", "critical")
    expect(page.locator('[data-timer="First limit"] b')).to_have_text(left)
    # No point shows that they have tripped, so they may yet restart in time.
    expect(page.locator(".event")).to_contain_text("Be ready to shed load. Check and restart")
    # On a phone, whichever way up, and on a short window, nothing is out of reach.
    for width, height in ((390, 844), (844, 390), (1280, 600)):
        page.set_viewport_size({"width": width, "height": height})
        for part in (".event", ".forecast table", ".alarms header", ".findings ul"):
            assert page.locator(part).evaluate(IN_REACH), (width, part)


@pytest.mark.long
def test_the_chart_shows_the_margin_shrink(both, visit):  # noqa: F811
    """The tank has been draining since the last test."""
    now = forecast(*both)
    point = "site.forecast.chillers_never_return_first_limit_mid"
    past = both[1].get("/api/history", match=point, start=-86400)["points"][point]
    line = visit(both[1].url).locator('.margin path[data-line="chillers_never_return"]')
    heights = [float(y) for y in re.findall(r" ([\d.]+)H", line.get_attribute("d"))]
    drawn = [now["horizon_s"] * (1 - y / 56) for y in heights]
    left = now["what_ifs"]["chillers_never_return"]["first_limit_s"]["mid"]
    assert drawn[-1] == pytest.approx(left, abs=5) and left < max(drawn) - 200
    assert max(drawn) == pytest.approx(max(filter(None, past)), abs=15)


@pytest.mark.long
def test_a_blind_shadow_says_so_and_since_when(both, visit):  # noqa: F811
    both[0].process.kill()
    page = visit(both[1].url)
    for part in (".banner", ".forecast", ".findings ul"):
        expect(page.locator(part)).to_contain_text("othing has been read from the building since")
    expect(page.locator(".coverage")).to_contain_text("0 measured")
