"""`twin check`."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from plant.base.errors import InputError
from scenarios.readers.options import TrendOptions
from twin.cli import options
from twin.cli.log_flags import reads_logs

if TYPE_CHECKING:
    from plant.base.wording import System
    from scenarios.files.document import Node
    from scenarios.files.site import Site


@reads_logs
def check(
    file: Annotated[str, Argument(metavar="FILE", help="A site, scenario or point map.")],
    more_logs: Annotated[list[Path] | None, Argument(hidden=True, metavar="LOG")] = None,
    settings: options.Settings = None,
    units: options.Units = "si",
    allow_code: options.AllowCode = False,
    site: Annotated[
        str | None, Option("--site", metavar="SITE", help="The site of a point map.")
    ] = None,
    logs: Annotated[
        list[Path] | None,
        Option("--trends", metavar="FILE...", help="Logs to try a point map on."),
    ] = None,
    *,
    reading: TrendOptions,
) -> None:
    """Check a site or scenario and print its design point and drawings, or check a point map.

    For example: twin check site.yaml, or twin check map.csv --site hall --trends exports/
    """
    from twin.api.result import unit_system
    from twin.api.running import load_site

    system, layers = unit_system(units), options.layers(settings)
    if more_logs and not logs:
        raise InputError("one file is checked at a time.", "Put --trends before a map's logs.")
    if Path(file).suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx"):
        plant = load_site(site).changed(layers) if site else None
        _check_map(Path(file), plant, [*(logs or ()), *(more_logs or ())], reading, system)
    elif site or logs or reading != TrendOptions():
        fix = "Leave them out, or name the map: a CSV file or a workbook."
        raise InputError("--site, --trends and the flags for logs are for a point map.", fix, file)
    else:
        _check_model(file, layers, system, allow_code)


def _check_model(file: str, layers: list[Node], system: System, allow_code: bool) -> None:
    from plant.base.wording import count, span
    from scenarios.case import quiet_scenario, read_scenario, settings_of
    from scenarios.engine.ensemble import Ensemble
    from scenarios.files.faults import gathering
    from scenarios.files.library import kind_of
    from scenarios.results.assumptions import premises
    from scenarios.results.design_point import WORST_LOAD, design_point, diagrams, undisturbed
    from scenarios.results.preflight import preflight_warnings
    from twin.api.running import load_site
    from viz.scene import describe

    with gathering():
        kind = kind_of(file)
        scenario = read_scenario(file) if kind == "scenario" else quiet_scenario(load_site(file))
    unread = () if allow_code else scenario.changed_site(layers).own_controllers
    off = settings_of({f"controllers.{own.name}.enabled": False for own in unread}, "")
    case = scenario.case(layers + off, allow_code)
    ensemble = Ensemble([case])
    if case.site.positions:  # only laying them out shows whether they overlap
        describe(case.site)
    quiet = undisturbed(case) if len(case.actions) > 1 or case.controllers else ensemble
    events = count(len(case.actions) - 1, "event")
    about = f": {events} in {span(case.run.duration)} on {case.site.name}"
    lines = [f"{file} is a valid {kind}{about * (kind == 'scenario')}.", "At 100% load:"]
    parts = design_point(quiet, system)
    for title, figures in parts.items():
        lines += [title] * bool(title)
        for figure in figures:
            auto = ", ".join(dict.fromkeys(key.rpartition(".")[2] for key in figure.auto))
            marks = f" (auto: {auto})" * bool(auto) + " (inherited)" * bool(figure.inherited)
            lines.append(f"  {figure.label:<14} {figure.text}{marks}")
    if any(figure.auto for figures in parts.values() for figure in figures):
        lines.append("Keys marked auto are sized to fit the load, since the site omits them.")
    lines += [WORST_LOAD] * any("at worst" in figure.text for figure in parts.get("Power", ()))
    for title, drawn in diagrams(quiet).items():
        lines += [
            "",
            title if title == "One-line" else f"{title}: piping",
            *(f"  {line}" for line in drawn),
        ]
    lines.append("")
    lines += [f"{label}: {text}" for label, text in premises(case.site)]
    lines += dict.fromkeys(note for action in case.actions for note in action.notes)
    lines += [
        f"{own.path} was not run, and so not checked. --allow-code runs it." for own in unread
    ]
    lines += [f"Warning: {each}" for each in preflight_warnings(ensemble, quiet, system)]
    print("\n".join(lines).rstrip())


def _check_map(
    path: Path, site: Site | None, logs: list[Path], reading: TrendOptions, system: System
) -> None:
    """Check a map, and its values if there are logs. Exit 1 if they are not plausible."""
    import numpy as np

    from plant.base.units import convert
    from plant.base.wording import count
    from scenarios.readers.tidy import remarks
    from scenarios.readers.trends import read_trends
    from twin.mapping.check import design_values, implausible, unconfirmed
    from twin.mapping.mapped import check_overlap, mapped
    from twin.mapping.point_map import read_point_map

    point_map = read_point_map(path, site)
    rows, notes = point_map.rows, list(point_map.notes)
    series, design = {}, {}
    if site is None:
        notes.append("Without --site, equipment's numbers and sizes are not checked.")
    if not any(row.is_logged for row in rows):
        if logs:
            raise InputError('no row has a "trend:" source.', "Leave out --trends.", str(path))
    elif not logs:
        notes.append("Without --trends, the logs' columns, units and values are not checked.")
    else:
        trends = read_trends(logs, reading)
        series = mapped(point_map, trends)
        check_overlap(series, trends)
        notes += remarks(trends, series.values())
        if site:
            design = design_values(site, series)

    found = [*implausible(point_map, series, design), *unconfirmed(point_map)]
    if failures := {finding.row for finding in found if finding.fails}:
        print(f"{path}: the range of {count(len(failures), 'point')} is implausible.")
    else:
        roles = Counter(row.role for row in rows)
        shares = ", ".join(f"{number} to {role}" for role, number in roles.items())
        print(f"{path} is a valid point map: {count(len(rows), 'point')} ({shares}).")
    dimensions = {row.point: row.declared.dimension for row in rows}
    for name, each in series.items():
        if (known := each.values[~np.isnan(each.values)]).size:
            ends, of = np.array([known.min(), known.max()]), dimensions[name]
            low, high = np.round(convert(ends, of, of.si, unit := getattr(of, system)), 6) + 0.0
            print(f"  {name:<28} {low:.5g} to {high:.5g} {unit}".rstrip())
    for row, message, fails in sorted(found, key=lambda finding: not finding.fails):
        line = row.place.rpartition(", ")[2]
        print(f"{'Implausible' if fails else 'Warning'}: {row.point} ({line}): {message}")
    for note in notes:
        print(note)
    if failures:
        raise Exit(1)
