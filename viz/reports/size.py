"""The report of `twin size`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from plant.base import units
from plant.base.wording import System, figure, listed, span, symbol
from scenarios.results.assumptions import premises
from scenarios.results.stored import StoredRun
from scenarios.studies.keys import field_of
from scenarios.studies.size import Sizing, Tried
from viz.reports.categories import (
    CATEGORIES,
    THROTTLED,
    category_of,
    legend_name,
    margin_in,
    method,
    resized_line,
    verdict_lines,
)
from viz.reports.overlay import overlay
from viz.reports.page import label, layout
from viz.reports.plots import GREY
from viz.reports.study import Figure, Link, Part, StudyReport, Table

SIDES = ("passing", "failing")
"""The folders of the two runs on either side of the answer."""


def size_report(sizing: Sizing, runs: Sequence[StoredRun], system: System) -> StudyReport:
    """`runs` are the passing and the failing one, if there is an answer."""
    case, text = sizing.case, sizing.range.text
    shown = sizing.answer or (sizing.tried[0], sizing.tried[-1])
    details = [(f"At {text(each.value)}", _verdict(sizing, each, system)) for each in shown]
    if (field := field_of(case, sizing.range.key)) and field.description:
        details.append(("The key", field.description))
    if runs:
        lines = verdict_lines(runs[0], system).items()
        details += [(name, t) for name, t in lines if name.startswith(("At the", "Caution"))]
    cautions = [*_cautions(sizing), *premises(case.site)]
    parts = [Part("Across the range", figures=_figures(sizing, system))]
    if runs:
        names = [f"{text(t.value)}, {side}" for t, side in zip(shown, SIDES, strict=True)]
        rows: list[list[str | Link]] = [
            [Link(name, f"{side}/report.html"), _verdict(sizing, each, system)]
            for name, side, each in zip(names, SIDES, shown, strict=True)
        ]
        table = Table(["Run, and its own report", "Verdict"], rows)
        parts.append(Part("On either side", figures=overlay(names, runs, system), table=table))
    every = [
        [
            text(t.value),
            "yes" if t.meets else "no",
            span(t.result.duration),
            _verdict(sizing, t, system),
        ]
        for t in sizing.tried
    ]
    columns = [sizing.range.key, "Passes", "Run for", "Verdict"]
    table = Table(columns, every, [not each.meets for each in sizing.tried], "size.csv")
    return StudyReport(
        f"Sizing {sizing.range.key} for {case.name} on {case.site.name}",
        _answer(sizing),
        "bad"
        if sizing.status == "none_pass"
        else "good"
        if sizing.answer and len(sizing.edges) == 1
        else "caution",
        details + cautions,
        [*parts, Part("Every value that was tried", table=table)],
        method(case, len(sizing.tried), ["duration"]),
    )


def _answer(sizing: Sizing) -> str:
    case, values = sizing.case, sizing.range
    how = "with throttling allowed" if sizing.allow_throttling else "without throttling"
    test = f"{case.name} on {case.site.name} {how}"
    if sizing.answer:
        found = f"{values.key} that passes {test} is {values.text(sizing.answer[0].value)}"
        if len(sizing.edges) > 1:
            beyond = "above" if sizing.direction == "smallest" else "below"
            edge = values.text(sizing.answer[0].value)
            return (
                f"Every {values.key} tried at or {beyond} {edge} passes {test}, "
                "but the response is not monotonic."
            )
        return f"The {sizing.direction} {found}."
    if sizing.status == "no_single_edge":
        return (
            f"There is no single answer, as the response is not monotonic: {values.key} passes "
            f"{test} {_stretches(sizing)}."
        )
    which = "every" if sizing.status == "all_pass" else "no"
    tried = f"{values.key} tried from {values.text(values.low)} to {values.text(values.high)}"
    return f"There is no answer in this range: {which} {tried} passes {test}."


def _stretches(sizing: Sizing) -> str:
    text = sizing.range.text
    return " and ".join(
        f"at {text(low)}" if low == high else f"from {text(low)} to {text(high)}"
        for low, high in sizing.stretches
    )


def _verdict(sizing: Sizing, tried: Tried, system: System) -> str:
    result = tried.result
    if result.passed and result.held_back and not sizing.allow_throttling:
        first, lost = (
            result.final_metrics[name] for name in ("first_throttle_s", "lost_gpu_hours")
        )
        what = "GPUs slow themselves down"
        if result.throttled and first is not None:
            what = f"it is capped from {span(first)}"
        return f"THROTTLES: {what}, losing {figure(lost or 0)} GPU-hours, though it passes."
    return result.brief[system]


def _cautions(sizing: Sizing) -> Iterator[tuple[str, str]]:
    tried, text, usual = sizing.tried, sizing.range.text, sizing.case.run.duration
    if sizing.answer:
        passing, failing = sizing.answer
        if len(sizing.edges) > 1:
            yield "Not monotonic", f"it passes {_stretches(sizing)}."
        if (longest := max(each.result.duration for each in sizing.answer)) > usual:
            yield "Looked ahead", f"{span(usual)} was too short to tell. It took {span(longest)}."
        if not failing.result.conclusive and (
            sizing.allow_throttling or not failing.result.held_back
        ):
            yield "Caution", f"{text(failing.value)} is undecided, not failed: it may yet pass."
        if sizing.case.waived:
            yield "Waived", f"{listed(sizing.case.waived)}."
        if passing.result.unsteady:
            yield "Caution", f"even before any event, {' and '.join(passing.result.unsteady)}."
        yield "Allowance", "none. This is the edge in this scenario, so add your own margin."
    elif sizing.status == "no_single_edge":
        yield "Next", "give a range with one end that passes and one that does not."
    else:
        yield "Next", _where_to_look(sizing)
    if sizing.status == "none_pass" and any(each.result.passed for each in tried):
        yield "With throttling", "some values pass. Add --allow-throttling to find the edge."
    if sizing.resized:
        yield "Caution", f"{resized_line(sizing.resized)} For a plant that is built, set them."


def _where_to_look(sizing: Sizing) -> str:
    low, high = sizing.tried[0].result, sizing.tried[-1].result
    if all(each.result.metrics == low.metrics for each in sizing.tried):
        return "this key changes nothing in this scenario. Try another."
    if sizing.status == "none_pass" and not any(each.result.conclusive for each in sizing.tried):
        return "no run came to an end that can be judged. See that the scenario lets it recover."
    if not low.margins:
        return "both ends give the same verdict. Widen the range."
    if abs(high.margin - low.margin) < 0.05:
        return "the margin is much the same at both ends. Widen the range."
    higher = (high.margin > low.margin) == (sizing.status == "none_pass")
    trend = "grows" if high.margin > low.margin else "shrinks"
    return f"the margin {trend} with the value, so try {'higher' if higher else 'lower'} ones."


def _figures(sizing: Sizing, system: System) -> list[Figure]:
    def metric(name: str) -> Callable[[Tried], float | None]:
        return lambda tried: tried.result.metrics[name]

    unit = symbol(units.DIFFERENCE, system)
    margin = _figure(sizing, "Least margin to a limit", unit, lambda t: margin_in(t.result, system))
    lost = _figure(sizing, "Compute lost", "GPU-hours", metric("lost_gpu_hours"))
    return [margin, lost] if all(each.result.margins for each in sizing.tried) else [lost]


def _figure(sizing: Sizing, title: str, unit: str, y: Callable[[Tried], float | None]) -> Figure:
    def points(tried: Sequence[Tried]) -> dict[str, Any]:
        return {"x": [float(each.value) for each in tried], "y": list(map(y, tried))}

    values = sizing.range
    frame = layout(values.key + f" [{values.unit}]" * bool(values.unit), unit)
    frame["yaxis"] |= {"zeroline": True, "zerolinecolor": GREY, "rangemode": "tozero"}
    line = {"mode": "lines", "line": {"color": GREY, "width": 1}, "showlegend": False}
    data = [points(sizing.tried) | line | {"hoverinfo": "skip"}]
    for category in CATEGORIES:
        if some := [each for each in sizing.tried if category_of(each.result) == category]:
            marker = {"color": category.colour, "symbol": category.marker, "size": 8}
            style = {"mode": "markers", "marker": marker | {"line": {"width": 0.5, "color": GREY}}}
            name = "throttles" if category == THROTTLED else legend_name(category)
            data.append(points(some) | style | {"name": name})
    if sizing.answer:
        x = float(sizing.answer[0].value)
        upright = {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1}
        frame["shapes"].append(upright | {"line": {"color": GREY, "width": 1, "dash": "dot"}})
        place = {"x": x, "xanchor": "left", "yref": "paper", "y": 0.5, "showarrow": False}
        frame["annotations"].append(place | {"text": label(values.text(sizing.answer[0].value))})
    return Figure(title, data, frame | {"showlegend": True})
