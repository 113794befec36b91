"""The answer in plain words. All of it is of the run with its look-ahead."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from plant.base import units
from plant.base.errors import quoted
from plant.base.wording import (
    System,
    count,
    figure,
    first_few,
    listed,
    restate,
    show,
    span,
    speaking,
)
from scenarios.case import Kind
from scenarios.engine.settling import CHECK_TO_COME, OPEN_TRANSITION
from scenarios.events.failure import Failure
from scenarios.events.outage import Outage
from scenarios.events.weather import Outdoors
from scenarios.files.checks import window_words
from scenarios.metrics import ASHRAE_PERIOD, METRICS
from scenarios.results.assumptions import premises
from scenarios.results.chiller_data import chiller_data
from scenarios.results.naming import key_words, keys_for
from scenarios.results.outcome import DEW_POINT, MODEL_RANGE, Judged, Outcome, Step
from scenarios.results.run import NO_CHILLERS, UNCAPPED, Run

NOUNS = {"cold_aisle": "cold aisle", "rack_inlet": "rack inlet", "gpu": "GPU"}
# What it means to break each of the site's other limits. Of two at one time, the earlier is told.
_BREACHES = {
    "ups_overloads": "a UPS is overloaded",
    "breakers_tripped": "a breaker trips on overload",
    "generators_out_of_fuel": "a generator runs out of fuel",
    "generator_shortfall_kw": "the generators cannot carry the load",
    "racks_unpowered": "racks lose power",
    "load_banks_unpowered": "load banks lose power",
    "networks_lost": "network racks go down",
    "racks_tripped": "racks shut down on temperature",
    "buildings_stopped": "every rack in a building is off",
    DEW_POINT: "water condenses in {where}, whose coolant is under air.dew_point,",
    MODEL_RANGE: "{left}",
    "over_target_kw": "it is {value} over the demand response's target",
    "power_limits_missed": "a power limit is not met",
    "start_shortfall_kw": "the chillers cannot carry the load",
}
_STEP_RESULTS = {"held": "PASS", "failed": "FAIL"}
# What equipment does to protect itself, and which is then the likely cause of a failure.
_PROTECTIONS = (
    *("tripped", "cannot start", "locked out", "went to bypass", "dropped its load"),
    *("ran out of fuel", "overloaded its power shelves"),
)
# Below this share of the design IT load, a result carries a caution.
_PART_LOAD = 0.95
# So it does if the design flow takes longer than this [s] to go round the pipes.
_LONG_TURNOVER = 1200.0


@dataclass(frozen=True)
class Verdict:
    """A run has passed unless its `kind` is "fails" or "undecided"."""

    kind: Kind
    headline: str
    details: tuple[tuple[str, str], ...]
    """Labelled lines."""
    preface: str
    """What must be read before the headline, if anything."""

    def lines(self) -> list[str]:
        """The lines of the verdict, as a terminal shows them."""
        details = (f"{label}: {text}" for label, text in self.details)
        return [*filter(None, [self.preface]), self.headline, *details]


def verdict_of(run: Run, system: System = "si") -> Verdict:
    """Put a run into words."""
    with speaking(system):
        outcome, clock = run.outcome.final, _Clock(run.outcome.final)
        uncapped = run.what_ifs[UNCAPPED][0].final if UNCAPPED in run.what_ifs else None
        kind, headline = _headline(run.outcome, uncapped)
        details = {
            **{f"Step {n}": step_words(step) for n, step in enumerate(outcome.steps, 1)},
            "Failed equipment": _failed_equipment(outcome),
            "Likely cause": restate(likely_cause(outcome), system),
            "Outside the model": restate(_outside(outcome, clock), system),
            "Looked ahead": _looked_ahead(run.outcome),
            "Waived": listed(outcome.case.waived) + "." * bool(outcome.case.waived),
            "Without throttling": _uncapped(uncapped) if uncapped else "",
            clock.moment: _conditions(run, clock),
            "Margin": _margin(outcome),
            "First limit": _first_limit(run, clock),
            "Rate of rise": _rate_of_rise(outcome),
            "Fuel": _fuel(outcome),
            "Compute lost": _compute(run.outcome),
            "Fluid and alarms": _fluid(outcome),
            "Failed checks": _failed_checks(outcome),
            "Chiller data": restate(chiller_data(outcome), system),
            **dict(premises(outcome.case.site)),
            "Caution": _cautions(run, clock),
        }
    # If nothing was run, or there are no racks, there are no such figures.
    if (outcome.outside and not outcome.end) or not _has_racks(outcome):
        details |= dict.fromkeys(("Margin", "First limit", "Compute lost"), "")
    preface = ""
    if outcome.unsteady:
        reasons = restate(", and ".join(outcome.unsteady), system)
        preface = f"The plant cannot hold its set point, even before any event: {reasons}."
        preface += " That alone may be why it fails." * (kind == "fails")
    said = tuple((label, text) for label, text in details.items() if text)
    return Verdict(kind, headline, said, preface)


def kind_of(outcome: Outcome) -> Kind:
    """The kind of a verdict, which needs no what-if."""
    return _headline(outcome, None)[0]


def brief(outcome: Outcome) -> str:
    """One line for one case of a study."""
    kind, headline = _headline(outcome, None)
    if kind in ("fails", "undecided", "waived"):
        return headline
    if not _has_racks(outcome):
        return "passes."
    lost, later = (each.metrics["lost_gpu_hours"] for each in (outcome, outcome.final))
    compute = "losing compute after the run's end" if later else "at full power"
    compute = f"losing {figure(lost)} GPU-hours" if lost else compute
    return f"passes {_tightest(outcome.final)}, {compute}."


def _has_racks(outcome: Outcome) -> bool:
    return outcome.case.site.points.floor.racks > 0


def _tightest(outcome: Outcome) -> str:
    if not outcome.limits:
        return "with no temperature limit to keep"
    limit = min(outcome.limits, key=lambda limit: limit.margin)
    return f"with {show(limit.margin, units.DIFFERENCE)} to spare on the {NOUNS[limit.name]}"


class _Clock:
    """Tells times from the start of the run, and from the outage that is then in force."""

    def __init__(self, outcome: Outcome) -> None:
        self.starts: list[float] = []
        outages, back = (a for a in outcome.case.actions if isinstance(a, Outage)), -1.0
        for outage in sorted(outages, key=lambda outage: outage.start):
            if back < outage.start <= outcome.end:
                self.starts.append(outage.start)
            back = max(back, outage.end)
        self.outage = self.starts[0] if self.starts else None
        self.moment = "At the start" if self.outage is None else "At the outage"

    def at(self, time: float) -> str:
        before = [start for start in self.starts if start <= time]
        if not any(before):
            return f"at {span(time)}" if time else "from the start"
        again = " again" * (len(before) > 1)
        return f"at {span(time)} ({span(time - before[-1])} after the utility failed{again})"


def first_failure(outcome: Outcome) -> str:
    """The first of the site's limits to be broken, or else what the scenario's checks found."""
    failed = [quoted(check.name) for check in outcome.own_checks if check.result == "failed"]
    breach = _earliest(outcome, [check for check in outcome.site_limits if not check.waived])
    if breach or not failed:
        return breach
    return f"the check {first_few(list(dict.fromkeys(failed)), 1)} did not hold"


def _earliest(outcome: Outcome, limits: Sequence[Judged]) -> str:
    """The first of these to be broken, with its time, or nothing."""
    if not (broken := [limit for limit in limits if not limit.passed]):
        return ""
    order = [*NOUNS, *_BREACHES]
    first = min(broken, key=lambda c: (_never_last(c.crossed_s), order.index(c.name)))
    where = _place(outcome, first.crossed_unit)
    if first.name in NOUNS:
        words = f"the {NOUNS[first.name]} of {where} passes {value_of(first, first.crossed_limit)}"
    else:
        left, froze = outcome.outside, outcome.outside and "freeze" in outcome.outside.reason
        words = _BREACHES[first.name].format(
            where=where,
            value=value_of(first, first.value),
            left=left and f"{left.equipment} {'can freeze' if froze else 'is about to boil'}",
        )
    return words if first.crossed_s is None else f"{words} {_Clock(outcome).at(first.crossed_s)}"


def _place(outcome: Outcome, equipment: str) -> str:
    """The label of a unit's rack or row, or its name if it stands in none."""
    where = outcome.case.site.points.where(equipment)
    row = where.row and "row " * (not where.building) + where.row
    return where.rack or row or equipment


def _never_last(time: float | None) -> float:
    return np.inf if time is None else time


def _headline(recorded: Outcome, uncapped: Outcome | None) -> tuple[Kind, str]:
    outcome = recorded.final
    if not recorded.conclusive:
        why = f"no limit is reached in {span(outcome.end)}, but {outcome.unsettled[0]}"
        if CHECK_TO_COME in outcome.unsettled:
            late = next(each for each in outcome.own_checks if each.result == "not reached")
            why = (
                f"the run ends at {span(outcome.end)}, before the check {quoted(late.name)} begins"
            )
        advice = " End the outage within the run." * (OPEN_TRANSITION in outcome.unsettled)
        advice = " Run it for longer." if outcome.waits_until < np.inf else advice
        return "undecided", f"UNDECIDED: {why}.{advice}"
    if not recorded.passed:
        return "fails", f"FAILS: {first_failure(outcome)}."
    if breach := _earliest(outcome, outcome.site_limits):
        return "waived", f"PASSES ONLY WITH A LIMIT WAIVED: {breach}."
    if not _has_racks(outcome):
        checks = len(outcome.own_checks)
        held = f"{count(checks, 'check')} held" if checks else "nothing was checked"
        if not checks and outcome.case.site.points.units["load_bank"].size:
            held = "no temperature was checked"
        return "full_power", f"PASSES: there are no racks, and {held}."
    if outcome.racks_off:
        return "reduced", f"RIDES THROUGH, but with {count(outcome.racks_off, 'rack')} off."
    if outcome.throttled:
        if uncapped is None:
            return "throttled", "RIDES THROUGH, with throttling."
        if not uncapped.passed:
            return "throttled", "RIDES THROUGH ONLY BY THROTTLING."
        return "throttled", "RIDES THROUGH, but throttles."
    if outcome.metrics["lost_gpu_hours"]:
        return "reduced", "RIDES THROUGH, but loses compute."
    return "full_power", "RIDES THROUGH AT FULL POWER, with no throttling."


def _failed_equipment(outcome: Outcome) -> str:
    """What the scenario's failures do, since a failed UPS, for one, still passes power."""
    failures = (a for a in outcome.case.actions if isinstance(a, Failure) and a.failed)
    said = [each.effect for each in failures if each.start <= outcome.end]
    return first_few(list(dict.fromkeys(said)), 3) + "." if said else ""


def likely_cause(outcome: Outcome) -> str:
    """What equipment had done to protect itself by the first failure."""
    first = min((_never_last(check.crossed_s) for check in outcome.broken), default=-1.0)
    found = []
    for each in outcome.log:
        if each.source == "plant" and each.action in _PROTECTIONS and each.time <= first + 1e-3:
            # Of the kinds that did the same at once, the last is the nearest to the racks.
            same = attrgetter("plant", "time", "action", "reason")
            *_, entry = (other for other in outcome.log if same(other) == same(each))
            others = f" and {entry.units - 1} more" * (entry.units > 1)
            when = f"at {span(entry.time)}"
            found = [f"{entry.equipment}{others} {entry.action} {when}, as {entry.reason}"]
            break
    if any(check.name == "generator_shortfall_kw" for check in outcome.broken) and not found:
        short = show(1e3 * (outcome.metrics["generator_shortfall_kw"] or 0), units.POWER)
        keys = key_words(outcome.case.site, "generator", "rating")
        found.append(f"the generators on line are up to {short} short{f' ({keys})' * bool(keys)}")
    if any(check.name == "ups_overloads" and not check.crossed_s for check in outcome.broken):
        found.insert(0, f"{' or '.join(_ups_ratings(outcome))} is below the load on it")
    return "; ".join(found) + "." * bool(found)


def _ups_ratings(outcome: Outcome) -> list[str]:
    """The keys of the UPSs' ratings. Of more than two, only those that are still overloaded."""
    site, kinds = outcome.case.site, outcome.overloaded
    every = [key for kind in kinds for key in keys_for(site, kind, "rating")]
    marked = [key for kind in kinds for key in keys_for(site, kind, "rating", kinds[kind])]
    return marked if marked and len(every) > 2 else every


def _outside(outcome: Outcome, clock: _Clock) -> str:
    if not (left := outcome.outside):
        return ""
    return f"{left.equipment} {clock.at(left.time)}: {left.reason}. The run stops there."


def _looked_ahead(outcome: Outcome) -> str:
    if not (ahead := outcome.ahead):
        return ""
    why = f"at the run's end, {span(outcome.end)}, {outcome.unsettled[0]}"
    found = "had settled" if outcome.passed else "had failed"
    found = found if outcome.conclusive else "was still undecided"
    longer = " For a record of that, lengthen the duration." * (not ahead.held)
    return f"{why}. By {span(ahead.end)} it {found}.{longer}"


def _uncapped(outcome: Outcome) -> str:
    if not outcome.held:
        tripped = int(outcome.metrics["racks_tripped"] or 0)
        trips = f"; {count(tripped, 'rack')} tripped" * (tripped > 0)
        return f"it fails, as {first_failure(outcome)}{trips}."
    if outcome.unsettled:
        return f"no limit is reached in {span(outcome.end)}, but {outcome.unsettled[0]}."
    if breach := _earliest(outcome, outcome.site_limits):
        return f"it would still pass, but {breach}."
    return f"it would still pass, {_tightest(outcome)}."


def _moment(run: Run, clock: _Clock) -> tuple[float, float, Outdoors]:
    """The IT load [W], the outdoor air and where that comes from, as the outage begins."""
    time = clock.outage or 0.0
    weather = [a for a in run.outcome.case.actions if isinstance(a, Outdoors)]
    source = max(reversed([a for a in weather if a.start <= time < a.end]), key=lambda a: a.start)
    air = float(np.interp(time - source.start, source.window.time, source.window.dry_bulb))
    return run.asked_power(time), air, source


def _conditions(run: Run, clock: _Clock) -> str:
    load, air, source = _moment(run, clock)
    where = f" ({source.window.description})" * bool(source.window.description)
    if run.outcome.case.site.points.units["tower"].size:
        time = (clock.outage or 0.0) - source.start
        wet = float(np.interp(time, source.window.time, source.window.wet_bulb))
        where = f", with a wet bulb of {show(wet, units.TEMPERATURE)}{where}"
    outdoors = f"outdoor air {show(air, units.TEMPERATURE)}{where}."
    if not run.design_it_power:
        return outdoors
    share = f"{load / run.design_it_power:.0%} of design"
    return f"IT load {show(load, units.POWER)} ({share}); {outdoors}"


def _margin(outcome: Outcome) -> str:
    parts = []
    for limit in sorted(outcome.limits, key=lambda limit: limit.margin):
        amount = show(abs(limit.margin), units.DIFFERENCE)
        parts.append(f"{NOUNS[limit.name]} {amount}{'' if limit.passed else ' OVER'}")
    charge = outcome.metrics["min_tank_charge_pct"] or 0.0
    left = "the tanks stay full" if charge > 99.5 else f"the tanks fall to {charge:.0f}%"
    if charge < 0.5 and outcome.buffers:  # it still slows the supply's rise
        left = "the buffer tanks warm to the design return temperature"
    left = left if outcome.stores else "there are no tanks"
    battery = outcome.metrics["min_ups_charge_pct"] or 0.0
    has_ups = any(each.size for each in outcome.overloaded.values())
    ups = f"; a UPS falls to {battery:.0f}%" * (has_ups and battery < 99.5)
    return f"{', '.join(parts) or 'no temperature limit applies'}; {left}{ups}."


def _fuel(outcome: Outcome) -> str:
    if (lasts := outcome.metrics["fuel_endurance_s"]) is None:
        return ""
    lasts = lasts // 60 * 60 if lasts > 3600 else lasts
    return f"the shortest endurance of any generator, at its peak load, is {span(lasts)}."


def _rate_of_rise(outcome: Outcome) -> str:
    if not (rise := outcome.aisle_rise) or rise.crossed_s is None:
        return ""
    return (
        f"a cold aisle rises by {value_of(rise, rise.value)} within {span(ASHRAE_PERIOD)}. "
        f"{_place(outcome, rise.crossed_unit).replace('row ', 'Row ')} is the first past ASHRAE's "
        f"{value_of(rise, rise.limit)}, at {span(rise.crossed_s)}. That alone is no failure."
    )


def _first_limit(run: Run, clock: _Clock) -> str:
    outcome = run.outcome.final
    crossed = sorted(
        (x.crossed_s, NOUNS[x.name]) for x in outcome.limits if x.crossed_s is not None
    )
    if outcome.first_unpowered_s is not None:
        crossed = sorted([*crossed, (outcome.first_unpowered_s, "the racks' power")])
    if crossed:
        later = "".join(f"; {noun} at {span(time)}" for time, noun in crossed[1:])
        return f"{crossed[0][1]} {clock.at(crossed[0][0])}{later}."
    if NO_CHILLERS not in run.what_ifs:
        return "no temperature limit is reached." * bool(outcome.limits)
    without = run.what_ifs[NO_CHILLERS][0]
    lasts = f"none within {span(outcome.end)}"
    if without.throttled and (first := without.metrics["first_throttle_s"]) is not None:
        lasts += f", but the racks are capped from {span(first)}"
    return f"none. If the chillers never return, {_gives_out(without) or lasts}."


def _gives_out(outcome: Outcome) -> str:
    """The first limit to be crossed or loss of racks, whether or not the scenario waives it."""
    lost = (*NOUNS, "racks_unpowered", "networks_lost", "racks_tripped", MODEL_RANGE)
    return _earliest(outcome, [check for check in outcome.site_limits if check.name in lost])


def _compute(recorded: Outcome) -> str:
    outcome, metrics = recorded.final, recorded.final.metrics
    hours, in_all = recorded.metrics["lost_gpu_hours"] or 0.0, metrics["lost_gpu_hours"] or 0.0
    parts = [f"{figure(hours)} GPU-hours" if hours else "none"]
    if in_all > hours * (1 + 1e-6):
        parts[0] += f" in the run, and {figure(in_all - hours)} GPU-hours more in the look-ahead"
    if (first := metrics["first_throttle_s"]) is not None:
        lowest = metrics["min_power_cap_pct"] or 0.0
        depth = f"down to {lowest:.0f}%" if lowest < 99 else "by 1% or less"
        cap = f"capped from {span(first)}, {depth}"
        parts.append(cap if outcome.throttled else f"{cap}, which held no rack back")
    for number, what in (
        (outcome.racks_slowed, "slowed down"),
        (outcome.racks_off, "off"),
        (metrics["racks_tripped"], "tripped"),
        (metrics["racks_unpowered"], "lost power"),
    ):
        parts += [f"{count(int(number), 'rack')} {what}"] if number else []
    if jobs := metrics["jobs_stopped"]:
        parts.append(f"{count(int(jobs), 'job')} of {metrics['blast_radius_gpus']:,} GPUs stopped")
    if networks := metrics["networks_lost"]:
        parts.append(f"{count(int(networks), 'network rack')} went down")
    return "; ".join(parts) + "."


def _fluid(outcome: Outcome) -> str:
    metrics, alarms = outcome.metrics, [e for e in outcome.log if e.is_alarm]
    parts = [
        f"{show(litres / 1e3, METRICS[name].dimension)} {what}"
        for name, what in (("spilled_l", "spilled"), ("relieved_l", "relieved"))
        if (litres := metrics[name])
    ]
    if isolated := metrics["racks_isolated"]:
        parts.append(f"{count(int(isolated), 'rack')} isolated")
    if alarms:
        what = alarms[0].action.removeprefix("ALARM: ")
        first = f"{what}, {alarms[0].equipment}, at {span(alarms[0].time)}"
        parts.append(f"{count(len(alarms), 'alarm')} (first: {first})")
    elif metrics["spilled_l"]:
        parts.append("NO ALARM was raised")
    return "; ".join(parts) + "." * bool(parts)


def _failed_checks(outcome: Outcome) -> str:
    """But for those of a test's steps, which have lines of their own."""
    failed = [
        c for c in outcome.own_checks if c.result == "failed" and not (c.check and c.check.step)
    ]
    named = [f"{check.name} (it {_finding(check)})" for check in failed[:2]]
    return (
        "; ".join(named) + f"; and {len(failed) - 2} more" * (len(failed) > 2) + "." * bool(failed)
    )


def step_words(step: Step) -> str:
    """A step's result, name and window, with the first of its checks to fail."""
    result = _STEP_RESULTS.get(step.result, step.result.upper())
    words = f"{result}: {step.name}, {window_words(step.start, step.until) or 'throughout'}."
    if failed := [check for check in step.checks if check.result == "failed"]:
        first = min(failed, key=lambda check: _never_last(check.crossed_s))
        point = first.check.subject if first.check and first.longest_s else first.worst_at
        words += f" {point} {_finding(first)} ({limit_words(first)})."
    if limits := step.breaches or step.in_doubt:
        names = listed([limit.name for limit in limits])
        words += (
            f" Of the site's limits, {'it' if step.breaches else 'the run already'} broke {names}."
        )
    return words


def _finding(judged: Judged) -> str:
    """What a check's subject did, to follow its name."""
    check, value = judged.check, value_of(judged, judged.value)
    if check and check.within:
        return f"{'rose' if check.sign > 0 else 'fell'} by {value}"
    if judged.longest_s:
        return f"was {'over' if judged.sign > 0 else 'under'} for {span(judged.longest_s)}"
    return f"was {value}"


def worst_words(judged: Judged, system: System | None = None) -> str:
    """A check's worst value, with its longest excursion."""
    if judged.result == "not reached":
        return ""
    side = "over" if judged.sign > 0 else "under"
    beyond = f", {side} for {span(judged.longest_s)}" if judged.longest_s else ""
    return value_of(judged, judged.value, system) + beyond


def limit_words(judged: Judged, system: System | None = None) -> str:
    """What a check asks for, without its window."""
    check, limit = judged.check, value_of(judged, judged.limit, system)
    if check and check.within:
        change = "rise" if check.sign > 0 else "fall"
        return f"a {change} of at most {limit} in {span(check.within)}"
    but = f", but for {span(check.allowed)} at a stretch" if check and check.allowed else ""
    return f"{'at most' if judged.sign > 0 else 'at least'} {limit}{but}"


def value_of(check: Judged, value: float | None, system: System | None = None) -> str:
    """A check's value or its limit, with its unit."""
    if value is None:
        return "never"
    return show(units.from_shown(value, check.dimension), check.dimension, system)


def _cautions(run: Run, clock: _Clock) -> str:
    outcome, (_, air, source) = run.outcome.final, _moment(run, clock)
    found = []
    if outcome.held and _has_racks(outcome):
        # The first half hour is what decides an outage.
        start = clock.outage or 0.0
        times = np.linspace(start, min(start + 1800, outcome.end), 30, endpoint=False)
        flattering = ["part load"] * (
            float(np.mean(list(map(run.asked_power, times)))) < _PART_LOAD * run.design_it_power
        )
        if (extreme := source.window.extreme) is not None and air < extreme - 0.05:
            flattering.append(f"weather below the 50-year {show(extreme, units.TEMPERATURE)}")
        if flattering:
            found.append(f"{' and '.join(flattering)} can make a design look better than it is")
        if outcome.generator_gap > 0 and not outcome.metrics["generator_shortfall_kw"]:
            gap = show(outcome.generator_gap, units.POWER)
            found.append(
                f"the generators were {gap} under the full load, but never had to carry it"
            )
        if (turnover := run.turnover.max(initial=0)) > _LONG_TURNOVER:
            key = key_words(outcome.case.site, "primary", "volume", run.turnover == turnover)
            pipes = f"{key} is {span(turnover)} of the design flow"
            found.append(f"{pipes}, which is unusually large, and counts as storage")
    return "; ".join(found) + "." * bool(found)
