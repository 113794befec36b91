"""Hold the forecast against the logs of an outage test, and record and word what came of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from plant.base.errors import InputError, within
from plant.base.wording import span
from scenarios.files.site import Site
from scenarios.readers.options import TrendOptions
from scenarios.readers.trends import read_trends
from twin.calibration.folder import fitted_to
from twin.calibration.logs import Logs
from twin.calibration.record import instant
from twin.mapping.point_map import map_for_logs
from twin.shadow.forecast import outage_test, validation
from twin.shadow.forecast.logged_outage import find_outage


def run(
    site: Site,
    named: str,
    map_file: Path | None,
    files: Sequence[Path],
    reading: TrendOptions,
    chillers_held: bool,
    out: Path,
) -> tuple[bool, list[str]]:
    """Write the record to `out`. Returns whether they agree, and a summary.

    `named` is the name or the path by which the user gave the site.
    """
    validation.record_file(out).check()
    trends = read_trends(files, reading)
    point_map = map_for_logs(map_file, site, trends)
    logs = Logs.of(site, point_map, trends)
    rows = [row for row in point_map.rows if row.role != "command"]
    with within(str(files[0])):
        outage = find_outage(site, logs)
    cut = instant(outage.cut, trends.clock, trends.zone)
    if isinstance(cut, str) and (fit := fitted_to(named, datetime.fromisoformat(cut))):
        cause = f"the site was fitted to this outage ({fit}), so its agreeing would show nothing."
        raise InputError(cause, "Give the logs of another outage test.", str(files[0]))
    with within(str(files[0])):
        found = outage_test.replay(site, rows, logs, outage, chillers_held)
    passed = all(check["passed"] for check in found.checks)
    record = {
        "passed": passed,
        "cut": cut if isinstance(cut, str) else f"{span(cut)} into its logs",
        "outage_s": float(outage.lasts) if math.isfinite(outage.lasts) else None,
        "buildings": [site.spec.buildings[each] for each in outage.buildings],
        "what_if": found.what_if,
        "basis": found.basis,
        "untested": found.untested,
        "checks": found.checks,
        "assumes": found.assumes,
        "logs": [file.name for file in files],
    }
    validation.write(out, site, record)
    verdict = "PASS: the forecast agrees" if passed else "FAIL: the forecast disagrees"
    refit = 'Fit the site to logs of another event with "twin calibrate", and validate again.'
    return passed, [
        f"{verdict} with the outage test of {site.name}, cut at {record['cut']}.",
        *lines(found),
        *(f"Warning: {warning}" for warning in logs.warnings),
        *[refit] * (not passed),
        f"Record: {out}",
    ]


def lines(found: outage_test.Replayed) -> list[str]:
    """Each check in words, and what the outage did not test."""
    untested = f"Not tested: {'; '.join(found.untested)}."
    return [*map(_line, found.checks), *[untested] * bool(found.untested)]


def _line(check: dict[str, Any]) -> str:
    def when(seconds: float | None) -> str:
        return "not reached" if seconds is None else span(round(seconds))

    head = f"  {'ok  ' if check['passed'] else 'FAIL'}  {check['name']}: "
    if "forecast_s" not in check:
        moved = "changed by {logged_change:.1f} {unit}, forecast {forecast_change:.1f} {unit}; "
        off = "off its course by {outside_by:.1f} {unit}, where {allowed:g} {unit} is allowed"
        return head + (moved + off).format(**check)
    low, mid, high = map(when, check["forecast_s"].values())
    band = f" (from {low} to {high})" * (low != high)
    return head + f"logged {when(check['logged_s'])}; forecast {mid}{band}"
