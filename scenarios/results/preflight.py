"""What can be seen to be wrong with a case before it is stepped."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from plant.base import units
from plant.base.wording import System, count, restate, show, speaking
from plant.electrical.bus import AT_RATING
from plant.hall.room import Crahs
from scenarios.engine.ensemble import Ensemble
from scenarios.results.naming import key_words, loops_of, ranged, throttle_start
from scenarios.results.outcome import outcomes
from scenarios.results.verdict import first_failure, likely_cause

# A temperature this far [K] above its set point, or a pressure under this share of its, is off it.
_OFF, _ENOUGH = 0.5, 0.98
_RATED = (
    *("generator", "switchboard", "ups", "cooling_ups", "panel", "busway"),
    *("panel_racks", "panel_cooling"),
)


def preflight_warnings(ensemble: Ensemble, quiet: Ensemble, system: System) -> list[str]:
    """Of an ensemble's one case. `quiet` is the same case, `undisturbed`."""
    with speaking(system):
        case, outcome = ensemble.cases[0], outcomes(ensemble)[0]
        found = [
            f"the plant cannot hold its set point: {restate(why, system)}."
            for why in outcome.unsteady
        ]
        if not outcome.held and (failure := first_failure(outcome)):
            found.append(f"{failure}{': ' + cause if (cause := likely_cause(outcome)) else '.'}")
        found += [*_loops(quiet), *_air(quiet), *_ratings(quiet)]
    if late := sum(action.start >= case.run.duration for action in case.actions):
        found.append(f"the run ends before {count(late, 'event')}.")
    if late := sum(check.start > case.run.duration for check in case.checks):
        found.append(f"the run ends before the window of {count(late, 'check')}.")
    return found


def _loops(ensemble: Ensemble) -> Iterator[str]:
    site, mains = ensemble.cases[0].site, ensemble.plant.primary
    names, holds = site.points.units["primary"], site.points.relation("pump", "holds", "primary")
    for place in np.unique(holds.places[holds.has]).tolist():
        row = int((mains.dp / mains.dp_setpoint)[:, place].argmin())
        dp, wanted = mains.dp[row, place], mains.dp_setpoint[row, place]
        if dp < _ENOUGH * wanted:
            keys = (key_words(site, "pump", key, holds.places == place) for key in ("head", "flow"))
            yield (
                f"the pumps of {names[row, place]} hold only {show(dp, units.PRESSURE)} of "
                f"{show(wanted, units.PRESSURE)}. Raise {' or '.join(keys)}."
            )
    for loop in (loop for loop in loops_of(site) if loop.kind == "primary"):
        key = key_words(site, "primary", "supply_temp", loop.mains(site))
        row = int((mains.supply_temp - mains.p.supply_temp)[:, loop.place].argmax())
        supply, wanted = mains.supply_temp[row, loop.place], mains.p.supply_temp[row, loop.place]
        if supply > wanted + _OFF:
            yield (
                f"the supply of {names[row, loop.place]} starts at "
                f"{show(supply, units.TEMPERATURE)}, above {key}: "
                "what cools it is too small for this load and weather."
            )
        if (start := throttle_start(site, loop)) is not None and start <= wanted:
            yield f"controllers.throttle.start is not above {key}. Set it to auto."


def _air(ensemble: Ensemble) -> Iterator[str]:
    site, crahs = ensemble.cases[0].site, ensemble.plant.data[Crahs]
    if (warm := crahs.running & (crahs.supply_temp > crahs.supply_setpoint + _OFF)).any():
        capacity, setpoint = (key_words(site, "crah", k, warm) for k in ("capacity", "supply_temp"))
        yield (
            f"the air from {ranged(site.points.units['crah'][warm])} starts at up to "
            f"{show(crahs.supply_temp[warm].max(), units.TEMPERATURE)}, above {setpoint}. "
            f"Raise {capacity}, or give them colder water."
        )


def _ratings(ensemble: Ensemble) -> Iterator[str]:
    """Each rating that is under its load at the start, or under the worst that sizing finds."""
    site, plant = ensemble.cases[0].site, ensemble.plant
    for kind in _RATED:
        table, names = plant.equipment[kind], site.points.units[kind]
        now, rating = getattr(table, "load", table.zeros()), table.p.rating
        found = defaultdict[tuple[str, bool], list[tuple[float, int, int, str]]](list)
        for place, unit in enumerate(site.points.in_graph(kind)):
            duty = plant.design.duties[table.names[place]]
            for row, most in enumerate(AT_RATING * rating[:, place]):
                if now[row, place] > most:
                    found[unit.section, True].append((now[row, place], row, place, "at the start"))
                elif duty.load[row] > most:
                    found[unit.section, False].append((duty.load[row], row, place, duty.case[row]))
        for (_, is_now), over in found.items():
            load, row, place, case = max(over, key=lambda each: each[0])
            key = key_words(site, kind, "rating", np.arange(names.shape[1]) == place)
            others = ranged(names[at[1:3]] for at in over if at[1:3] != (row, place))
            yield (
                f"{names[row, place]} is rated {show(rating[row, place], units.POWER)}, and "
                f"{'carries' if is_now else 'its worst load is'} {show(load, units.POWER)} {case}"
                f"{f'; so too {others}' * bool(others)}. Raise {key}."
            )
