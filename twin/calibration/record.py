"""A study as plain values: fit.json, or backtest.json."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, tzinfo
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import first_few, show
from plant.plant import Plant
from scenarios.files.site import Site
from scenarios.results.files import header
from twin.calibration.boundaries import Building
from twin.calibration.evidence import Z95
from twin.calibration.fit import Estimate
from twin.calibration.holdout import beaten
from twin.calibration.logs import Logs
from twin.calibration.parameters import KNOBS, Parameter, build, parameters_of, typed_unit, written
from twin.calibration.study import Study

MOST_WARNINGS = 8
_LEFT = ("undetermined", "rejected")
# Points that show a setting, with how far they may be from it unremarked [K].
_SETTINGS = {
    "primary.supply_temp": 1.0,
    "chiller.leaving_temp": 1.0,
    "cdu.supply_temp": 2.0,
    "rack.inlet_temp": 2.0,
}


def instant(time: float, clock: str, zone: tzinfo | None = None) -> str | float:
    """ISO 8601, in UTC or the `zone`, or seconds where the logs have no dates."""
    if clock == "elapsed":
        return round(time, 1)
    moment = datetime.fromtimestamp(round(time), zone or UTC)
    return (moment if clock == "utc" else moment.replace(tzinfo=None)).isoformat()


def record(
    study: Study,
    clock: str,
    notes: list[str],
    guesses: list[str],
    problems: Sequence[str] = (),
    zone: tzinfo | None = None,
) -> dict[str, Any]:
    """`notes`, `problems` and `zone` are the logs', and `guesses` are the map's guessed points."""

    def scores(start: float, end: float) -> dict[str, Any]:
        found = {each.name: each.score(start, end) for each in study.comparisons}
        return {name: score for name, score in found.items() if score}

    period = {
        name: instant(getattr(study, name), clock, zone) for name in ("start", "split", "end")
    }
    plant = build([study.site])
    found = header() | {"site": study.site.name, "period": period}
    if study.fitted:
        parameters = {each.name: _parameter(each, e, study) for each, e in study.estimates.items()}
        found |= {
            "parameters": {n: p for n, p in parameters.items() if p["status"] not in _LEFT},
            **{s: {n: p for n, p in parameters.items() if p["status"] == s} for s in _LEFT},
            "not_seen": _not_seen(study, plant),
            "holdout": scores(study.split, study.end),
            "fit": scores(study.start, study.split),
        }
    else:
        del period["split"]
        found["compared"] = scores(study.start, study.end)
    guessed = [f"The map still marks as guesses: {first_few(guesses, 4)}."] * bool(guesses)
    rest = len(problems) - MOST_WARNINGS
    more = [f"twin check shows {rest} more."] * (rest > 0)
    return found | {
        "not_compared": study.not_compared,
        "warnings": [*problems[:MOST_WARNINGS], *more, *guessed, *_warnings(study, plant, found)],
        "notes": [*study.notes, *notes],
    }


def _not_seen(study: Study, plant: Plant) -> list[str]:
    """The site's keys that no model had a way to try."""
    tried = {each.name for each in study.estimates}
    every = (p for knob in KNOBS.values() for p in parameters_of(study.site, plant, knob))
    return [each.name for each in every if not (each.own or each.name in tried)]


def _parameter(parameter: Parameter, estimate: Estimate, study: Study) -> dict[str, Any]:
    knob, dimension = parameter.knob, parameter.knob.dimension
    unit = written(1.0, dimension).lstrip("0123456789. ")

    def shown(value: float, figures: int = 4) -> float:
        return float(f"{units.convert(value, dimension, dimension.base, unit):.{figures}g}")

    # These two read, in any unit, as the site files have them.
    text = written(estimate.value, dimension, typed_unit(study.site, parameter, knob.name))
    found: dict[str, Any] = {
        "status": estimate.status,
        "value": shown(units.parse(text, dimension), 7),
        "unit": unit,
        "original": shown(parameter.original, 7),
        "model": estimate.model,
        "note": _note(parameter, estimate, study),
    }
    if belief := estimate.belief:
        # The value was fitted with other keys left alone, so it need not be at the centre.
        at, reach = knob.scaled(belief.value), Z95 * belief.sigma
        ends = np.clip(
            [knob.unscaled(at - reach), knob.unscaled(at + reach)], *knob.bounds(belief.value)
        )
        found |= {
            "uncertainty": shown(belief.sigma * (1 if knob.linear else estimate.value)),
            "interval_95": [
                min(shown(ends[0]), found["value"]),
                max(shown(ends[1]), found["value"]),
            ],
            "at_limit": estimate.at_limit,
        }
    if estimate.status == "rejected":
        found["lost"] = study.losses[estimate.model]._asdict()
    if len(parameter.sections) > 1 and not parameter.own:
        found["sections"] = list(parameter.sections)
    return found | ({"equipment": list(parameter.own)} if parameter.own else {})


def _note(parameter: Parameter, estimate: Estimate, study: Study) -> str:
    key, others = parameter.knob.key, " and ".join(estimate.tangled_with)
    if estimate.status == "at_least":
        return (
            "Raised to what the logs show it carrying. It may be more: set it from the nameplate."
        )
    if estimate.model in study.losses:
        return f"The fit of {estimate.model} was rejected."
    if estimate.status == "undetermined":
        tangled = f"These logs cannot tell it from {others}. " * bool(others)
        why = tangled or "These logs do not pin it down. "
        return f"{why}It shows in logs of {parameter.knob.needs}."
    parts = [f"It takes {others} as given, and its range allows for that."]
    parts *= bool(others) and estimate.status == "fitted"
    if estimate.at_limit:
        parts.append("It stopped at the end of its range, so the model or the map may be wrong.")
    if not parameter.own and (others := first_few(parameter.sections[1:], 2)):
        parts.append(f"It is also that of {others}.")
    units = study.site.points.in_graph(parameter.knob.kind)
    built = len(study.site.spec.buildings) * sum(u.section in parameter.sections for u in units)
    if not parameter.own and 0 < estimate.units < built:
        parts.append(
            f"From {estimate.units:,} of {built:,}, and applied to all that have no override."
        )
    if key == "cdus.approach" and not parameter.own:
        ua = (
            study.site.spec.section(parameter.sections[0]).lookup("capacity") / estimate.value / 1e3
        )
        parts.append(f"UA is {ua:,.4g} kW/K at the rated flow.")
    return " ".join(parts)


def _warnings(study: Study, plant: Plant, found: dict[str, Any]) -> list[str]:
    """What should be looked into before the site is trusted."""
    warnings = []
    scores = found.get("holdout", {})
    period = (study.split, study.end) if scores else (study.start, study.split)
    if study.fitted and (lost := beaten(study.comparisons, study.logs, *period)):
        warnings.append(
            f"{'On the hold-out' if scores else 'In the fit'} a constant does better for "
            f"{first_few([one.point for one in lost], 4)}. Is the site of the building's size and "
            "arrangement, and the map right?"
        )
    if study.fitted and not scores:
        warnings.append("Nothing was held out, so the errors shown flatter the model.")
    for model in dict.fromkeys(e.model for e in study.estimates.values() if e.suspect):
        keys = [
            p.name for p, e in study.estimates.items() if e.model == model and e.status != "fitted"
        ]
        warnings.append(
            f"The logs of {model} disagree with the site, but cannot say which key is wrong. "
            f"Check {', '.join(keys)}."
        )
    for each, estimate in study.estimates.items():
        if estimate.at_limit and not each.knob.linear:
            warnings.append(f"{each.name} is at the end of its range: the map may be wrong.")
        if each.knob.key == "primary.meter_correction" and abs(estimate.value - 1) > 0.03:
            warnings.append(
                f"The water carries {estimate.value:.0%} of the heat that the logged IT power "
                "explains. "
                "Either a meter is wrong or the load is not what is metered. Scenarios take their "
                "load from racks.power, so check that."
            )
    return [*warnings, *_setpoints(study, plant)]


def _setpoints(study: Study, plant: Plant) -> Iterator[str]:
    """A warning for each set point that the logs are far from."""
    site, logs, found = study.site, study.logs, dict[tuple[str, str], dict[str, list[Array]]]()
    at = Building(site.points, plant, logs, 0)
    for kind in _SETTINGS:
        for point in logs.named(kind):
            unit = at.of_kind(logs.places[point].block.kind)[logs.places[point].unit]
            if (setting := _setting(site, at, unit)) and (own := _while_running(logs, point)).size:
                found.setdefault(setting, {}).setdefault(kind, []).append(own)
    for (section, name), kinds in found.items():
        (kind, values), key = next(iter(kinds.items())), f"{section}.{name}"
        usual, given = np.median(np.concatenate(values)), site.spec.section(section).lookup(name)
        if abs(usual - given) > _SETTINGS[kind]:
            usual_text, given_text = (show(x, units.TEMPERATURE) for x in (usual, given))
            yield (
                f"{kind} is usually {usual_text} in the logs, and the site's {key} is "
                f"{given_text}. Set points are not fitted: correct it, and run this again."
            )


def _setting(site: Site, at: Building, unit: str) -> tuple[str, str] | None:
    """The section and the key of the temperature that a unit's water is held at, if it is held."""
    if at.kind(unit) == "rack":
        cdus = (
            n for n in at.of_kind("cdu") if at.role(n, "secondary") == at.role(unit, "secondary")
        )
        unit = at.role(unit, "cdu") or next(cdus, "") * bool(at.role(unit, "secondary"))
    if unit and at.kind(unit) == "cdu":
        holder = unit if at.units[unit].location.row else at.role(unit, "secondary")
        return at.units[holder].section, "supply_temp"
    if unit and getattr(site.spec.section(at.units[unit].section), "setpoint", None) is not None:
        return at.units[unit].section, "setpoint"
    loop = at.role(unit, "loop")  # with no chiller, it follows the weather
    chilled = loop and any(at.role(each, "loop") == loop for each in at.of_kind("chiller"))
    return (at.units[loop].section, "supply_temp") if chilled else None


def _while_running(logs: Logs, name: str) -> Array:
    """A point's good values, less those from when its equipment is seen to be stopped."""
    time, values = logs.series[name].good
    for point in ("running", "power", "cooling", "flow"):
        if sign := logs.series.get(f"{name.rpartition('.')[0]}.{point}"):
            return values[sign.at(time) > 0.05 * sign.good[1].max(initial=0)]
    return values
