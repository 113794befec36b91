"""End to end: a shadow watches an outage, is killed in the middle of it, and learns from it."""

import csv
import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import twin
from tests.twin.paging.webhook import webhook
from tests.twin.served import serve, started, wait_for
from tests.twin.shadow.shadowed import USUAL, forecast, run, shadow, write_map
from tests.viz.browser import browser, visit  # noqa: F401

MAPPED = (*USUAL, "?.it.lowest_cap", "?.tank*.charge", "?.chiller*.cooling")
CUT, LASTS, STEP = 600, 1200, 10


def up_to_a_switching(building, follower, seconds):
    """The last is in single steps, since a switching is dated midway between two samples."""
    run(building, follower, seconds - STEP, STEP)
    run(building, follower, STEP, 5)


@pytest.mark.long
def test_from_the_outage_to_its_report_and_its_replay(tmp_path, cli, visit):  # noqa: F811
    site, folder = tmp_path / "site.yaml", tmp_path / "data"
    site.write_text("format: 1\nextends: row\ntanks: {volume: 8 m3}\n")
    with serve(site, "--step", "5s", modbus=0) as building, webhook() as pager:
        point_map = write_map(tmp_path / "map.csv", building, site, MAPPED, "modbus", "0.1 s")
        building.inject(do="utility_outage", at=f"{CUT} s", **{"for": f"{LASTS} s"})
        with shadow(
            site, point_map, "--data", folder, "--notify", pager.url, rate=1000
        ) as follower:
            run(building, follower, CUT - 30, 30)
            before = forecast(building, follower)["what_ifs"]["power_fails"]["first_throttle_s"]
            up_to_a_switching(building, follower, 30)
            run(building, follower, 200, STEP)
            forecast(building, follower)
            wait_for(lambda: [p for p in pager.pages if "The utility has failed" in p["message"]])
            follower.process.kill()
        with shadow(site, point_map, "--data", folder, rate=1000) as follower:
            up_to_a_switching(building, follower, 1000)
            (event,) = follower.get("/api/reports")
            assert (event["title"], event["report"]) == ("Outage", None)
            while not follower.get("/api/reports")[0]["closed"]:
                run(building, follower, 300, 60)
                assert building.get("/api/clock")["time"] < 4 * 3600
            link = wait_for(lambda: follower.get("/api/reports")[0]["report"])
            assert len(follower.get("/api/reports")) == 1

            console = visit(follower.url)
            console.get_by_role("tab", name="Events").click()
            with console.context.expect_page() as opened:
                console.get_by_role("link", name="Outage").click()
            report = opened.value
            expect(report.locator("h1")).to_have_text("site: Outage")
            assert report.url.endswith(link)
            expect(report.locator("#verdict")).to_contain_text("for 20 min")
            cells = report.locator("#forecasts tr").nth(1).locator("td").all_inner_texts()
            assert cells[1] == "If power fails now"
            assert cells[2].startswith(f"in {round(before['mid']) // 60} min")
            assert int(re.search(r"(\d+)% off\), inside the band", cells[3])[1]) <= 10
            expect(report.locator("#checks")).to_contain_text("ok    first throttle")
            console.screenshot(path=tmp_path / "console.png")
            report.screenshot(path=tmp_path / "report.png", full_page=True)
            console.close()

            # All of these read the folder while the shadow is still writing it.
            done = cli("validate", site, "--trends", folder, "--out", "validation.json")
            assert done.code == 0 and "PASS" in done.out, done
            assert json.loads(Path("validation.json").read_text())["outage_s"] == LASTS
            # The bundled site has 12.5 m3.
            done = cli("calibrate", "row", "--trends", folder, "--out", "fitted")
            assert done.code == 0, done
            assert twin.load_site("fitted/site.yaml").spec.tanks.volume == pytest.approx(8, 0.05)
            assert cli("trends", folder / "events" / event["name"], "--out", "tidy.csv").code == 0
        truth = building.get("/api/history", match="A.tank01.charge", start=CUT, end=CUT + LASTS)

    with Path("tidy.csv").open() as file:
        rows = {float(row["time [s]"]): row for row in csv.DictReader(file)}
    assert {*range(30, CUT, 30), *range(CUT, CUT + LASTS, STEP)} <= rows.keys()
    assert len(rows[CUT]) == len(point_map.read_text().splitlines()) - 1, "the mapped, and no more"
    charges = dict(zip(truth["time"], truth["points"]["A.tank01.charge"], strict=True))
    for time in range(CUT, CUT + LASTS, STEP):
        assert float(rows[time]["A.tank01.charge [%]"]) == pytest.approx(charges[time], abs=1e-3)

    with started("view", folder, "--http", 0) as viewer:
        page = visit(f"{viewer.url}/?t={CUT + 200}&inspect=A.tank01")
        charge = page.locator('[data-point="A.tank01.charge"] output')
        expect(charge).to_have_text(f"{charges[CUT + 200]:.0f}%")
        page.screenshot(path=tmp_path / "replay.png")
        page.get_by_role("button", name="Play").click()
        expect(charge).not_to_have_text(f"{charges[CUT + 200]:.0f}%")
        page.close()
    assert cli("export", folder, "--out", "replay.html").code == 0
    expect(visit(Path("replay.html").absolute().as_uri()).locator(".verdict")).to_contain_text(
        "Outage"
    )
