"""Why a plant cannot hold its set points even before any event, with the key to change."""

from __future__ import annotations

import numpy as np

from plant.base.wording import count
from scenarios.engine.ensemble import Ensemble
from scenarios.files.site import Site


def unsteady(ensemble: Ensemble, rows: slice) -> tuple[str, ...]:
    """Why a member could not start from a steady state."""
    start = ensemble.start
    short, racks = start.shortfall[rows].sum(), int(start.hot_racks[rows].sum())
    warm, aisles = int(start.warm_racks[rows].sum()) - racks, int(start.hot_rows[rows].sum())
    letters = np.compress(start.shortfall[rows, 0] > 0, ensemble.log.buildings)
    whose = f" of {', '.join(letters)}" * (ensemble.buildings > 1)
    hunting = int(start.hunting_cdus[rows].sum())
    starved = {key: int(short[rows].sum()) for key, short in start.starved_racks.items()}
    site = ensemble.cases[rows.start // ensemble.buildings].site
    plants = range(rows.start, rows.stop)
    causes = "; ".join(dict.fromkeys(c for plant in plants for c in start.short_because[plant]))
    restless = [
        start.restless[p] and ensemble.log.buildings[p - rows.start] + start.restless[p]
        for p in plants
    ]
    reasons = {
        **{
            f"the water at {name} keeps changing (two controllers may be working against each other)": 1
            for name in filter(None, restless)
        },
        f"the temperature control of {count(hunting, 'CDU')} hunts ({_hunting_fix(site)})": hunting,
        **{
            f"the coolant flow to {count(number, 'rack')} is too low (raise {key})": number
            for key, number in starved.items()
        },
        f"the chillers{whose} are {short / 1e3:,.0f} kW short of the load ({causes})": short,
        f"{count(racks, 'rack')} would overheat (raise cdus.capacity or racks.flow)": racks,
        f"the CDUs of {count(warm, 'rack')} cannot reach cdus.supply_temp": max(warm, 0),
        f"{count(aisles, 'aisle')} would overheat (raise air.capacity or air.airflow)": aisles,
    }
    return tuple(words for words, amount in reasons.items() if amount)


def _hunting_fix(site: Site) -> str:
    """What to change so that the CDUs stop hunting."""
    name, loop = "controllers.cdu_temperature", site.spec.controllers.cdu_temperature
    if not site.points.units["secondary"].size:
        sizes = "check valves.max_flow and cdus.volume"
        return f"lower {name}.gain or raise its integral_time, and {sizes}"
    given = [key for key in ("gain", "integral_time") if getattr(loop, key) is not None]
    if given:
        return f"set {name}.{' and '.join(given)} to auto"
    return f"raise {name}.integral_time to sensors.temperature_lag or more"
