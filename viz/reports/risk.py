"""The report of a risk study."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from plant.base import units
from plant.base.wording import System, count, in_system, show, span, speaking, symbol
from scenarios.studies.risk.answer import Risk
from scenarios.studies.risk.files import ASSUMPTIONS, MOST_WORST, TABLE, folder_of
from scenarios.studies.risk.outages import LENGTH, LOAD
from scenarios.studies.risk.runs import OUTCOMES, Run
from viz.reports import risk_wording as words
from viz.reports.page import label, layout
from viz.reports.plots import BLUE, GREY, ORANGE, RED, SKY
from viz.reports.study import Figure, Link, Part, StudyReport, Table

_MOST_DOTS, _MOST_BARS = 2000, 8
# The worst that became of a run, from the mildest.
_OUTCOME_STYLES = {"": ("Full power", SKY), "throttle": ("Throttled", ORANGE)}
_OUTCOME_STYLES |= {
    "failure": ("Fails", "#111111"),
    "limit": ("Past a limit", "#7b3294"),
    "interruption": ("Racks stop", RED),
}


def risk_report(risk: Risk, system: System) -> StudyReport:
    """The page, and the lines for a terminal."""
    case = risk.outages.case
    with speaking(system):
        parts = [_odds(risk), _strata(risk), *_influences(risk), *_ordinary(risk, system)]
        parts += [_worst(risk, system), _assumptions(risk, system)]
        return StudyReport(
            title=f"The risk of {case.name} on {case.site.name}",
            answer=words.answer(risk),
            tone=_tone(risk),
            details=list(words.details(risk)),
            parts=[*parts, Part("What this leaves out", words.limits(risk))],
            method=(
                f"{count(len(risk.runs), 'run')} in steps of {span(case.run.step)}, "
                f"seed {case.run.seed}."
            ),
        )


def _tone(risk: Risk) -> Literal["caution", "plain"]:
    """What risk is acceptable is the reader's to say, so it is never good or bad."""
    return "caution" if any(odds.runs for odds in risk.odds.values()) else "plain"


def _odds(risk: Risk) -> Part:
    rows = [
        [
            OUTCOMES[name],
            words.chance(odds.chance),
            words.chance(odds.in_a_year),
            words.years(odds.years_between),
            f"{odds.runs:,}",
        ]
        for name, odds in risk.odds.items()
    ]
    text = (
        f"With {risk.per_year:g} outages a year. Racks stop if any trips on heat, loses power, or "
        "loses its network. One outage may count in several rows."
    )
    columns = ["", "In an outage", "In a year", "Mean time between", "Runs"]
    return Part("How likely", [text], table=Table(columns, rows))


def _strata(risk: Risk) -> Part:
    sample = risk.sample
    lost = sample.totals(risk.losses * sample.weights) * risk.per_year
    seen = [sample.totals(risk.happened(name)) for name in OUTCOMES]
    order = np.argsort(-lost, kind="stable")
    rows = [
        [
            risk.outages.strata[place].label,
            words.percent(sample.chances[place]),
            f"{sample.runs[place]:,}",
            *(f"{counts[place]:,.0f}" for counts in seen),
            words.rounded(lost[place]) if lost[place] else "none seen",
        ]
        for place in order
    ]
    columns = ["Rarest event", "Of outages", "Runs", "Throttled", "Past a limit", "Tripped"]
    columns += ["Lost power", "Stopped", "Failed", "GPU-hours a year"]
    text = (
        "Rare outages get far more than their share of the runs, and each run is weighted by how "
        "likely its kind is. What is likelier than 5%, such as one generator of many failing, "
        "turns up in every row."
    )
    marked = [bool(seen[-2][place]) for place in order]
    return Part("Where it comes from", [text], table=Table(columns, rows, marked))


def _influences(risk: Risk) -> Iterator[Part]:
    figures = [
        _bars(risk, name) for name in ("interruption", "throttle", "limit", "trip")
        if risk.odds[name].runs
    ]  # fmt: skip
    text = (
        "The share of each chance that would go if that failure never happened, or if that input "
        "were always on the other side of its median. Shares overlap, so they need not add up to "
        "100%. A grey bar cannot be told from noise with this many runs."
    )
    if figures:
        yield Part("What matters most", [text], figures)


def _bars(risk: Risk, outcome: str) -> Figure:
    found = [pair for pair in risk.influences[outcome] if pair[1].share >= words.LEAST_SHARE]
    found = found[:_MOST_BARS][::-1]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [round(100 * each.share, 1) for _, each in found],
        "y": [label(words.side_words(side, risk)) for side, _ in found],
        "text": ["" if each.clear else "may be noise" for _, each in found],
        "textposition": "auto",
        "marker": {"color": [BLUE if each.clear else "#d1d5db" for _, each in found]},
        "customdata": [[words.percent(e.worse), words.percent(e.better)] for _, e in found],
        "hovertemplate": "%{customdata[0]} of outages with it, %{customdata[1]} without"
        "<extra></extra>",
    }
    frame = layout("Share of its chance [%]", "")
    frame["xaxis"]["range"] = [0, 100]
    frame["yaxis"]["type"] = "category"
    return Figure(OUTCOMES[outcome], [bars], frame, height=90 + 26 * max(len(found), 2))


def _outcome_style(run: Run) -> tuple[str, str]:
    worst = next((name for name in reversed(_OUTCOME_STYLES) if name in run.happened), "")
    return _OUTCOME_STYLES[worst] if run.settled or worst == "interruption" else ("Undecided", GREY)


def _ordinary(risk: Risk, system: System) -> Iterator[Part]:
    """How near the plant comes to its limits when its equipment works."""
    outages, climate = risk.outages, risk.outages.climate
    groups = {group.name for group in outages.groups}
    runs = [
        run
        for run in risk.runs
        if not (
            (rare_event := outages.strata[run.outage.stratum].rare_event)
            and rare_event.input in groups
        )
    ][:_MOST_DOTS]
    axes: dict[str, Any] = {}
    if LOAD in outages.spreads and outages.spreads[LOAD].varies:
        axes["Load [%]"] = np.array([100 * run.outage.values[LOAD] for run in runs])
    if climate and runs:
        ranking_temp = climate.ranking_temp[np.array([run.outage.hour for run in runs], int)]
        name = f"{'Wet' if climate.by_wet_bulb else 'Dry'} bulb"
        axes[f"{name} [{symbol(units.TEMPERATURE, system)}]"] = in_system(
            ranking_temp, units.TEMPERATURE, system
        )
    margins = in_system(np.array([run.result.margin for run in runs]), units.DIFFERENCE, system)
    figures = []
    for title, values in axes.items() if np.isfinite(margins).any() else ():
        traces = [
            {
                "type": "scatter",
                "mode": "markers",
                "name": name,
                "x": values[chosen].round(2).tolist(),
                "y": margins[chosen].round(2).tolist(),
                "text": [
                    f"run {run.outage.index + 1}" for run in runs if _outcome_style(run)[0] == name
                ],
                "marker": {"color": colour, "size": 5, "opacity": 0.75},
            }
            for name, colour in (*_OUTCOME_STYLES.values(), ("Undecided", GREY))
            if (chosen := np.array([_outcome_style(run)[0] == name for run in runs])).any()
        ]
        frame = layout(title, f"Least margin [{symbol(units.DIFFERENCE, system)}]")
        frame["yaxis"] |= {"zeroline": True, "zerolinecolor": RED, "rangemode": "tozero"}
        figures.append(Figure("", traces, frame | {"showlegend": True}))
    text = "The margin to the nearest limit, in each run without a rare failure."
    text += " The hottest hours have more than their share of the dots." * bool(climate)
    if figures:
        yield Part("When the equipment works", [text], figures)


def _worst(risk: Risk, system: System) -> Part:
    outages, rows = risk.outages, []
    for run in (worst := risk.worst(MOST_WORST)):
        outage = run.outage
        facts = [f"out for {span(outage.values[LENGTH])}"]
        if LOAD in outage.values:
            facts.append(f"{show(outage.values[LOAD], units.SHARE)} load")
        if outages.climate and outage.hour is not None:
            facts.append(show(float(outages.climate.dry_bulb[outage.hour]), units.TEMPERATURE))
        row: list[str | Link] = [
            Link(folder_of(run), f"{folder_of(run)}/scenario.yaml"),
            outages.strata[outage.stratum].label,
            ", ".join(facts),
            run.result.brief[system],
            words.rounded(run.lost),
        ]
        rows.append(row)
    text = (
        f'The worst of each costly kind. To see one: "twin run {folder_of(worst[0])}", in this '
        f"folder. Every run is in {TABLE}. An outage that outlasts its run is costed at the mean "
        "length of such outages."
    )
    columns = ["Scenario", "Kind", "Conditions", "What happened", "GPU-hours"]
    return Part("The worst runs", [text], table=Table(columns, rows))


def _assumptions(risk: Risk, system: System) -> Part:
    rows = [
        [each.key, each.value, each.grade, each.source, each.description]
        for each in risk.outages.assumptions.listed(system)
        if not (each.key == LOAD and risk.outages.own_load)
    ]
    text = (
        f"Grade B is second-hand, and U is assumed. None of the defaults was measured at this "
        f"site: edit {ASSUMPTIONS}, and give it to --assume."
    )
    columns = ["Key", "Value", "Grade", "Source", "Meaning"]
    return Part("Assumptions", [text], table=Table(columns, rows))
