"""A risk study in words. Temperatures follow `plant.base.wording.speaking`."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import compress

from plant.base import units
from plant.base.wording import count, figure, show, span
from scenarios.results.assumptions import premises
from scenarios.studies.risk.answer import Odds, Risk, Side
from scenarios.studies.risk.estimates import Estimate
from scenarios.studies.risk.outages import LENGTH, LOAD, WEATHER
from scenarios.studies.risk.runs import longest_run

# An input that accounts for less than this is not worth a reader's time.
LEAST_SHARE = 0.02
_FAILURES = {
    "failures.generators": "generators failing singly",
    "failures.transfer_switch": "a transfer switch failing",
    "failures.ups": "a UPS failing",
    "failures.cooling_ups": "a cooling UPS failing",
    "failures.chillers": "chillers failing singly",
    "failures.pumps": "pumps failing singly",
    "failures.power_cap": "the power cap failing",
}


def rounded(number: float) -> str:
    """Two significant figures, which is all that these estimates have."""
    return figure(float(f"{number:.2g}"))


def percent(share: float) -> str:
    """A share that rounding does not turn into none or all."""
    if 0 < share < 1e-7:
        return "under 0.00001%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{rounded(100 * share)}%"


def chance(estimate: Estimate) -> str:
    """A probability in words: with its interval, or as a bound if it was never observed."""
    if not estimate.value:
        return f"at most {percent(estimate.high)}"
    return f"{percent(estimate.value)} ({percent(estimate.low)} to {percent(estimate.high)})"


def years(estimate: Estimate) -> str:
    """A mean time between occurrences in words, with its interval."""
    if math.isinf(estimate.value):
        return f"at least {rounded(estimate.low)} years"
    high = "any number" if math.isinf(estimate.high) else rounded(estimate.high)
    return f"{rounded(estimate.value)} years ({rounded(estimate.low)} to {high})"


def answer(risk: Risk) -> str:
    """The first sentence."""
    stop, throttle = risk.odds["interruption"], risk.odds["throttle"]
    where = f"On {risk.outages.case.site.name}"
    if not risk.outages.climate and not risk.outages.own_weather:
        where += f" at {_only_temperature(risk)}"
    if stop.undecided > max(0.1 * stop.chance.value, 0.01):
        between = f"anywhere from {percent(stop.chance.low)} to {percent(stop.chance.high)}"
        undecided = f"{percent(stop.undecided)} of outages are undecided"
        return f"{where}, {undecided}, so racks stop in {between} of them all."
    slowed = f"GPUs are throttled in {chance(throttle.chance)}"
    if stop.runs:
        every = f"once in {rounded(stop.years_between.value)} years"
        if stop.rate.value > 1:
            every = f"{rounded(stop.rate.value)} times a year"
        text = f"racks stop in {chance(stop.chance)} of outages, or {every}, and {slowed}"
    else:
        text = f"no run stopped a rack, so racks stop in {chance(stop.chance)} of outages"
        text += f", and {slowed}"
    if (failure := risk.odds["failure"]).runs > stop.runs:
        text += f"; it fails, for any cause, in {chance(failure.chance)}"
    return f"{where}, {text}."


def _only_temperature(risk: Risk) -> str:
    return show(risk.outages.case.site.spec.weather.constant, units.TEMPERATURE)


def details(risk: Risk) -> Iterator[tuple[str, str]]:
    """The labelled lines under it."""
    odds = risk.odds
    yield "Fails, for any cause", _odds(odds["failure"])
    yield "Past a limit", _odds(odds["limit"])
    yield "Tripped on heat", _odds(odds["trip"])
    yield "Lost to power", _odds(odds["power_loss"])
    between = years(odds["interruption"].years_between)
    yield "Between stops", f"{between} on average, with outages at {risk.per_year:g} a year."
    yield "Lost compute", _lost(risk)
    for name, outcome in (("stops", "interruption"), ("throttling", "throttle")):
        if odds[outcome].runs:
            yield f"Behind the {name}", _matters(risk, outcome)
    yield "Weather", _weather(risk)
    if risk.unsteady:
        yield (
            "Short of cooling",
            f"In {percent(risk.unsteady)} of hours the plant cannot hold its set points even on "
            "the utility. Those hours count here only if an outage comes in one.",
        )
    if unsettled := int(risk.unsettled.sum()):
        share = percent(float(risk.sample.weights @ risk.unsettled))
        yield (
            "Undecided",
            f"{count(unsettled, 'run')}, standing for {share} of outages, ended unsettled or "
            "without power. Whatever had not yet happened in them counts in the upper ends.",
        )
    yield from premises(risk.outages.case.site)
    yield "Intervals", _intervals(risk)


def _odds(odds: Odds) -> str:
    seen = "" if odds.runs else "Not seen in any run: "
    return f"{seen}{chance(odds.chance)} of outages, and {chance(odds.in_a_year)} of years."


def _lost(risk: Risk) -> str:
    lost = risk.lost_a_year
    if not lost.value:
        return f"None in any run: at most {rounded(lost.high)} GPU-hours a year."
    text = f"{rounded(lost.value)} GPU-hours a year ({rounded(lost.low)} to {rounded(lost.high)})."
    if (after := 1 - risk.lost_in_runs_a_year / lost.value) > 0.005:
        recovery = span(risk.outages.assumptions.spec.recovery)
        text += (
            f" Of that, {percent(after)} is not simulated: it is the rest of the outage, and "
            f"{recovery} to recover."
        )
    return text


def side_words(side: Side, risk: Risk) -> str:
    """An input on its worse side."""
    if side.median is None:
        return _FAILURES.get(side.input) or f"a common cause in the {side.input.partition('.')[2]}"
    climate = risk.outages.climate
    names = {LENGTH: "outage length", LOAD: "load"}
    names[WEATHER] = "wet bulb" if climate and climate.by_wet_bulb else "dry bulb"
    way = "above" if side.above else "up to"
    return f"{names.get(side.input, side.input)} {way} {show(side.median, side.dimension)}"


def _matters(risk: Risk, outcome: str) -> str:
    found = [(side, each) for side, each in risk.influences[outcome] if each.share >= LEAST_SHARE]
    clear = [(side, each) for side, each in found if each.clear][:4]
    if not clear:
        return "No input stands out from the noise."
    text = ", ".join(f"{side_words(side, risk)} ({percent(each.share)})" for side, each in clear)
    hidden = any(each.share > clear[0][1].share for _, each in found)
    noisy = " Others may matter more, but cannot be told from noise." * hidden
    return f"The share that would go without each: {text}.{noisy}"


def _weather(risk: Risk) -> str:
    outages, climate = risk.outages, risk.outages.climate
    if outages.own_weather:
        return "Every outage has the scenario's own weather events, so this is not a year's risk."
    if climate is None:
        return (
            f"Every outage is at the design temperature, {_only_temperature(risk)}, as the site "
            "has no weather file. Set weather.file for a real year."
        )
    hottest = show(float(climate.dry_bulb.max()), units.TEMPERATURE)
    text = f"Any hour of {figure(climate.days)} days at {climate.name}, up to {hottest}."
    if climate.days < 330:
        text += " That is not a whole year, and the yearly figures take it for one."
    if climate.extreme and climate.extreme > climate.dry_bulb.max():
        text += f" Its 50-year extreme, {show(climate.extreme, units.TEMPERATURE)}, is never drawn."
    return text


def _intervals(risk: Risk) -> str:
    unseen = risk.sample.unseen(risk.happened("interruption"))
    text = "95%, for sampling alone: the assumed failure rates may be out by more."
    if unseen > risk.odds["interruption"].chance.value:
        text += (
            f" {count(len(risk.runs), 'run')} cannot rule out a way to stop, in {percent(unseen)} "
            "of outages, that none of them met. More runs lower that."
        )
    return text


def limits(risk: Risk) -> list[str]:
    """What the answer leaves out, and how the scenario was understood."""
    outages, case = risk.outages, risk.outages.case
    found = [
        "Only utility outages are counted: not failures, leaks or heat waves between them, nor "
        "voltage sags, which stop chillers too.",
        f"Each outage is run for {span(case.run.duration)}, and up to {span(longest_run(outages))} "
        "until it has settled. A plant that has settled on its generators is taken to "
        "carry the rest: fuel is delivered, no generator fails while running, and the weather "
        "and the load stay as they were.",
        "The inputs are independent, although real outages come more often in storms and heat.",
        "Nobody intervenes, and nothing that fails is repaired within a run.",
        "Each transfer switch and UPS of the site fails as a whole. Where one stands for several "
        "that are redundant, give the chance that the whole arrangement fails.",
        "An uncertain key is drawn afresh for each outage, although a real plant has one value.",
    ]
    if not case.jobs:
        found.append("The scenario has no jobs, so work undone since a checkpoint is not counted.")
    if outages.own_load:
        found.append("The load is the scenario's own, and is not drawn.")
    if len(case.site.spec.buildings) > 1:
        found.append("An outcome in any one building counts for the site.")
    if held := [name for name in outages.held if not name.startswith("overrides")]:
        found.append(f"Left at auto, and held at the size that was built: {', '.join(held)}.")
    overridden = {
        f"{unit.section}.{name}"
        for each in case.site.overrides
        for unit in compress(case.site.points.in_graph(each.kind), each.where.max(axis=0))
        for name in each.values
    }
    if fixed := sorted(overridden & outages.drawn):
        found.append(f"Not varied in the units that overrides set: {', '.join(fixed)}.")
    return found
