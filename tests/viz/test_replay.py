"""`twin view` and `twin export`, in Chromium."""

import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pandas as pd
import pytest
from playwright.sync_api import expect

import twin
from tests.cases import OUTAGE
from tests.viz.browser import browser, visit  # noqa: F401
from tests.viz.test_console import HOSTILE, figure, point, press

NAME = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A run with an outage and a leak, in which every name that a user can choose is hostile."""
    home = tmp_path_factory.mktemp("replay")
    (home / f"{NAME}.yaml").write_text(
        "extends: row\nbuildings: [A, B]\noverrides: {B018.rack: {power: 32 kW}}\n"
    )
    (home / "drill.yaml").write_text("duration: 12 min\n")
    changes = {
        "description": HOSTILE,
        "events": [OUTAGE, {"at": "200 s", "do": "leak", "target": "B013", "rate": "2 L/min"}],
        "jobs": [{"name": HOSTILE, "racks": "B01[1-4]"}],
        "checks": [{"name": HOSTILE, "point": "*.charge", "min": "90%"}],
    }
    site = home / f"{NAME}.yaml"
    twin.run(home / "drill.yaml", site, set=changes, record="B013.valve.*", out=home / "run")
    return home / "run"


@pytest.fixture(scope="module")
def viewed(folder):
    command = [sys.executable, "-m", "twin", "view", folder, "--http", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = "".join(process.stdout.readline() for _ in range(3))
            yield re.search(r"http://127\.0\.0\.1:\d+/", printed)[0]
        finally:
            process.terminate()


@pytest.mark.long
def test_scrubbing_shows_the_values_of_points_csv(folder, viewed, visit):  # noqa: F811
    table = pd.read_csv(folder / "points.csv", index_col=0)
    page = visit(f"{viewed}?building=B&inspect=B013.rack")
    slider = page.get_by_role("slider", name="Time")
    for time in (0, 433, 231, 720, 61):
        slider.fill(str(time))
        row = table.loc[time]
        charge = row["B.tank01.charge [%]"]
        expect(slider).to_have_attribute("aria-valuetext", f"0:{time // 60:02d}:{time % 60:02d}")
        digits = 1 if 99 < charge < 99.95 else 0
        expect(figure(page, "Tank charge")).to_have_text(f"{charge:.{digits}f}")
        expect(figure(page, "IT power")).to_have_text(f"{row['B.it.power [kW]']:,.0f}")
        expect(page.locator(".cooling")).to_contain_text(
            f"Return{row['B.primary.return_temp [degC]']:.1f} °C"
        )
        expect(point(page, "B013.valve.position")).to_have_text(
            f"{row['B013.valve.position [%]']:.0f}%"
        )
        assert ("The utility has failed" in page.inner_text(".alarms")) == (time >= 60)
        assert ("Leak in the rack" in page.inner_text(".alarms")) == (time > 210)

    # Racks are sampled less often, and the page says when.
    expect(page.locator(".timeline .face")).to_contain_text("racks as of 0:01:00")
    slider.press("ArrowLeft")
    expect(page).to_have_url(re.compile(r"[?&]t=60\b"))
    press(page, "Next event")
    expect(page.locator(".timeline time")).to_have_text("0:01:30")
    page.locator(".marks .event").last.click()
    expect(page.locator(".timeline time")).to_have_text("0:03:20")
    page.get_by_label("Speed").select_option("10")
    press(page, "Play")
    expect(page).to_have_url(re.compile(r"[?&]t=2[1-9]\d\b"))  # a link copied while it plays
    page.get_by_label("Speed").select_option("600")
    expect(page.locator(".timeline time")).to_have_text("0:12:00")
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_a_page_from_elsewhere_cannot_read_it(viewed):
    with httpx.Client(base_url=viewed, trust_env=False) as client:
        assert client.get("api/site").json()["name"] == NAME
        assert client.get("api/site", headers={"host": "other.example"}).status_code == 403


def test_an_export_plays_from_a_disk_and_names_stay_text(folder, cli, visit):  # noqa: F811
    assert cli("export", folder).out.startswith("Wrote run.html")
    url = Path("run.html").resolve().as_uri()
    page = visit(f"{url}#t=400&building=B&colour=job", 1100, 700, offline=True)
    expect(page.locator("h1")).to_have_text(f"drill on {NAME}")
    for part in (".verdict", ".legend", "#panel-log"):
        expect(page.locator(part)).to_contain_text(HOSTILE)
    expect(page.locator('.cell[data-equipment="B013.rack"] b')).to_have_text("L")
    expect(page.locator("#panel-log")).to_contain_text("4 generators in A, B: on line")
    expect(page.locator(".alarms")).to_contain_text("2 buildings · first at 0:01:00")
    expect(page.locator(".figures")).to_contain_text("Design 986 kW")
    press(page, "Building A: The utility has failed")
    expect(page.locator(".figures")).to_contain_text("Design 1,086 kW")
    expect(page.locator('.cell[data-equipment="A013.rack"] b')).to_have_text("")

    page.locator(".alarms .alarm", has_text="Leak in the rack").click()
    expect(page.locator(".walkthrough")).to_have_attribute("data-building", "B")
    expect(page.locator(".walkthrough")).to_have_attribute("data-time", "400")
    expect(page.locator(".inspector .chips span")).to_have_text(
        ["Powered off", "Valve shut", f"Job: {HOSTILE}"]
    )
    expect(page).to_have_url(re.compile(r"\.html#.*at=B013"))
    assert page.locator("img").count() == 0
    assert page.get_by_role("button", name=re.compile("Acknowledge|Reset|Command")).count() == 0


def test_a_blackout_does_not_look_calm(cli, visit):  # noqa: F811
    twin.run("generator-fails", "row", out="dark")
    cli("export", "dark", "--units", "us")
    page = visit(Path("dark.html").resolve().as_uri() + "#t=900")
    power = page.locator(".figure", has_text="IT power")
    expect(figure(page, "IT power")).to_have_text("0")
    expect(power).to_have_attribute("data-severity", "critical")
    expect(page.locator(".figure", has_text="Supply water")).to_contain_text("°F")
    expect(page.locator(".power .unit[data-severity]", has_text="generators:")).to_have_count(1)
    expect(page.locator(".power .symbol").first).to_have_attribute("data-state", "dead")
    page.get_by_role("button", name="Go to the first limit").click()
    expect(page.locator("#panel-log")).to_contain_text("First limit")
    expect(page.locator(".marks .limit")).to_have_count(1)
    page.get_by_role("slider", name="Time").fill("2000")
    expect(page.locator(".power .unit", has_text="A UPS is below 30%")).to_have_count(2)
    expect(power).not_to_have_attribute("data-severity", "critical")


def test_a_folder_without_the_record_plays_and_says_so(folder, cli, visit):  # noqa: F811
    shutil.copytree(folder, "old", ignore=shutil.ignore_patterns("replay.npz"))
    assert "replay.npz is missing" in cli("export", "old").err
    page = visit(Path("old.html").resolve().as_uri() + "#t=400&building=B&inspect=B013.rack")
    expect(page.locator(".note")).to_contain_text("Racks and rows were not recorded")
    expect(point(page, "B013.valve.position")).to_have_text("0%")
    expect(point(page, "B013.rack.inlet_temp")).to_have_text("not recorded")
    expect(page.locator(".cell span")).to_have_text(["—"] * 9)
    expect(page.locator(".cooling")).to_contain_text("Racks—")
    expect(figure(page, "Max rack inlet")).to_have_text(re.compile(r"3\d\.\d"))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("view", "nowhere"), "there is no such folder"),
        (("view", "{}/.."), "Name one of the runs in it"),
        (("view", "{}/report.html"), "this is a file"),
        (("export", "hall", "--out", "x.html"), "twin run outage --site hall"),
        (("export", "{}", "--out", "x.pdf"), "End its name with .html"),
        (("export", "{}", "--out", "{}/report.html"), "report.html: it exists"),
        (("export", "{}", "--out", "{}/points.csv/x.html"), "it cannot be written"),
    ],
)
def test_bad_input_gets_a_message(arguments, words, folder, cli):
    done = cli(*(each.format(folder) for each in arguments))
    assert (done.code, done.out) == (2, "")
    assert words in done.err
    assert not list(Path().iterdir())


def test_a_port_that_is_taken(folder, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = cli("view", folder, "--http", taken.getsockname()[1])
    assert done.code == 2
    assert "is in use" in done.err


def test_a_scene_is_exported_from_a_site_or_a_run(folder, cli):
    assert cli("export", "row").code == cli("export", folder, "--out", "two.glb").code == 0
    assert Path("row.glb").read_bytes()[:4] == Path("two.glb").read_bytes()[:4] == b"glTF"
