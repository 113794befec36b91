"""The report, in a real browser with no network."""

import re

import numpy as np
import pytest

import twin
from tests.viz.browser import browser, visit  # noqa: F401
from viz.reports.plots import extremes

HOSTILE = '</script><img src=x onerror="document.title=1">{{ 7*7 }}'


@pytest.fixture(scope="module")
def result():
    changes = {"layout.rows": 2, "layout.racks_per_row": 4, "description": HOSTILE}
    changes |= {"checks": [{"name": HOSTILE, "point": "*.cold_temp", "max": "32 degC"}]}
    return twin.run("chillers-never-return", "row", step=5, set=changes)


@pytest.fixture
def open_report(result, visit, tmp_path):  # noqa: F811
    def open_in(units, width=1200):
        page = visit(result.save(tmp_path, units).as_uri(), width, offline=True)
        page.wait_for_selector("body[data-drawn]")
        return page

    return open_in


def test_it_ranks_the_assumed_values_and_draws_each_trials_margin(result, open_report):
    page, trials = open_report("si"), result.sensitivity
    first = page.locator(".tornado tr").nth(1)
    assert first.locator("td").first.inner_text() == trials["key"][0]
    zero, own = (page.locator(".bars b").nth(n).bounding_box()["x"] for n in (1, 0))
    margin = min(check["limit"] - check["value"] for check in result.summary["checks"][:4])
    for bar, expected in zip(first.locator(".bars i").all(), trials["margin [K]"], strict=False):
        box = bar.bounding_box()
        end = box["x"] + box["width"] * (expected > margin)
        assert (end - zero) / (own - zero) * margin == pytest.approx(expected, abs=0.3)


def test_it_has_the_verdict_the_timeline_the_plots_the_plan_and_the_assumptions(
    result, open_report
):
    page = open_report("si")
    assert page.inner_text(".headline") == result.verdict.splitlines()[0]
    timeline = page.inner_text("#timeline")
    assert "utility failed" in timeline
    assert "°C is above the throttle's start" in timeline
    assert "cold aisle passed 32.0 °C" in timeline

    assert page.locator(".plot:has(.scatterlayer path)").count() == 8
    plotted = page.evaluate("document.querySelector('.plot').data[0].y")
    assert max(plotted) == pytest.approx(result.metrics["peak_cold_aisle_c"], abs=0.01)
    assert page.locator(".plot").first.locator(".annotation").text_content() == "limit 32.0 °C"

    inlets = page.locator(".plan").nth(1).locator("rect title").all_text_contents()
    assert len(inlets) == 8
    assert max(float(text.split()[1]) for text in inlets) == round(
        result.metrics["peak_rack_inlet_c"], 1
    )
    assert "chillers.restart_delay" in page.text_content("#assumptions details")


def test_users_text_stays_text(open_report):
    page = open_report("si")
    assert HOSTILE in page.inner_text("header")
    assert HOSTILE in page.inner_text("#checks")
    assert page.locator("img").count() == 0


def test_us_units_throughout_and_on_a_phone(result, open_report):
    page = open_report("us", width=390)
    assert "passes 89.6 °F" in page.inner_text(".headline")
    for part in ("#verdict", "#plots", "#timeline", "#floor"):
        assert not re.search(r"°C|\d K\b", page.text_content(part))
    plotted = page.evaluate("document.querySelector('.plot').data[0].y")
    assert max(plotted) == pytest.approx(result.metrics["peak_cold_aisle_c"] * 1.8 + 32, abs=0.01)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_on_paper_nothing_is_folded_away_or_cut_off(open_report):
    page = open_report("si", width=940)  # where the plots are widest
    lines = "[...document.querySelectorAll('.plot')].slice(0, 3).map(p => [p.data, p.layout])"
    for data, layout in page.evaluate(lines):
        end, top = layout["xaxis"]["range"][1], layout["yaxis"]["range"][1]
        shown = [y for line in data for x, y in zip(line["x"], line["y"], strict=True) if x <= end]
        assert len(data) > 1 and max(shown) < top, "a what-if's line leaves its plot"
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.wait_for_function("document.querySelector('.main-svg').clientWidth < 700")
    assert page.locator("#assumptions details td").last.evaluate("e => e.checkVisibility()")
    assert not re.search("Drag to|Point at", page.inner_text("body"))
    assert not page.locator("table:has(> tbody > tr:first-child > th + th)").count(), "no thead"


def test_a_long_record_is_drawn_without_losing_a_spike():
    values = np.zeros(100_000)
    values[54_321] = 1
    assert 54_321 in extremes(values)
    assert len(extremes(values)) < 3010


def test_it_speaks_only_of_what_the_site_has(tmp_path):
    changes = {"chillers.kind": "water_cooled", "overrides": {"A018": {"model": "storage"}}}
    result = twin.run("outage", "row", step=5, set=changes | {"duration": "10 s", "events": []})
    page = result.save(tmp_path, "us").read_text(encoding="utf-8")
    assert page.count("A018: no GPUs") == 1 and "A017: no GPUs" not in page
    assert re.search(r"give [\d,]+ tons at a wet bulb of .*4 of [\d.]+ tons", page, re.DOTALL)
    assert (page.count("towers.approach"), page.count("chillers.recirculation")) == (2, 1)


def test_a_site_with_plant_has_its_halls_and_its_drawings_and_no_link(visit, tmp_path):  # noqa: F811
    result = twin.run("outage", "colo", step=10, set={"duration": "10 min"})
    page = visit(result.save(tmp_path).as_uri(), 400, offline=True)
    page.wait_for_selector("body[data-drawn]")
    assert page.locator(".plot:has(.scatterlayer path)").count() == page.locator(".plot").count()
    assert {"Loop chw", "Loop cw", "Loop tcs"} <= set(page.locator("#plots h3").all_inner_texts())
    assert page.locator(".plan").nth(1).locator("rect").count() == 164
    assert "BUFFER ─► supply" in page.locator(".diagram").first.inner_text()
    assert "no 3D replay" not in page.inner_text("body")
    assert not page.locator("a[href]").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
