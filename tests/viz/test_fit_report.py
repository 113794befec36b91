"""The report of a calibration, in a real browser with no network."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from twin.cli import options

HOSTILE = "<img src=x onerror=document.title=1>{{7*7}}"


def test_it_shows_the_fit_and_plots_what_was_measured_in_the_units_asked_for(cli, monkeypatch):
    monkeypatch.setattr(options, "LINE_EVERY", 0)
    power = 100 + 30 * np.sin(np.arange(200) / 9)
    gpu = 45 + power * 655 / 72 * 1.08 * 0.025
    times = pd.date_range("2025-03-01", periods=200, freq="10min")
    pd.DataFrame({"time": times, "kw": power, "out": 45.0, "gpu": gpu}).to_csv("a.csv", index=False)
    Path("map.csv").write_text(
        "point,source,unit,role\nA011.rack.power,trend:kw,kW\n"
        "A011.rack.outlet_temp,trend:out,degC,drive\nA011.rack.gpu_temp,trend:gpu,degC\n"
    )
    site = Path(f"{HOSTILE}.yaml")
    site.write_text("extends: row")
    flags = ("--map", "map.csv", "--trends", "a.csv", "--timezone", "America/Chicago")
    done = cli("calibrate", site, *flags, "--units", "us")
    assert done.code == 0
    assert re.search(r"^calibration of .*: \d+%$", done.err, re.MULTILINE)

    program = shutil.which(os.environ.get("CHROMIUM", "chromium")) or shutil.which("google-chrome")
    assert program, "This test needs Chromium or Chrome on PATH, or its path in CHROMIUM."
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page, problems = browser.new_page(offline=True), []
        page.on("pageerror", problems.append)
        page.goto(Path("runs/calibration/report.html").resolve().as_uri())
        page.wait_for_selector("body[data-drawn]")
        assert not problems
        assert page.inner_text("h1") == f"Calibration of {site.stem}"
        assert "0.025 K/W" in page.inner_text("#parameters")
        held_out = "2025-03-01 16:35 UTC-06:00 to 2025-03-02 09:10 UTC-06:00"
        assert held_out in page.inner_text("#verdict")
        axis = page.evaluate("document.querySelector('.plot').layout.xaxis")
        assert axis["title"]["text"] == "UTC-06:00"
        assert pd.Timestamp(axis["range"][1], unit="ms") == times[-1]
        lines = page.evaluate("document.querySelector('.plot').data.map(d => [d.name, d.y])")
        browser.close()
    assert dict(lines)["measured"] == pytest.approx(gpu * 1.8 + 32, abs=0.01)
    assert dict(lines)["modelled"] == pytest.approx(gpu * 1.8 + 32, abs=0.05)
    assert dict(lines)["before the fit"][0] < gpu[0] * 1.8 + 32 - 5
