"""Bring a plant and its controllers to the steady state from which a run starts."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from controllers.built_in import BuiltInRunner
from plant.base.arrays import Array, total
from plant.plant import Plant
from plant.points.table import PointTable
from plant.steady import settle_chillers, settle_fills, settle_hall
from scenarios.engine.hunting import hunting

# Staging picks the chillers, the flow is shared among them, and their entering water follows.
_ROUNDS = 8
# Less than this share of the design heat is the rounding of those rounds.
_HOLDS = 1e-3


@dataclass(frozen=True)
class Start:
    """Each plant at the start. The first seven are nothing in one that holds its set points."""

    shortfall: Array
    """Heat [W] that the chillers cannot take."""
    short_because: list[list[str]]
    """For each plant, the causes of that, each with its key."""
    hot_racks: Array
    hot_rows: Array
    warm_racks: Array
    """Racks whose CDU cannot bring the coolant down to its set point."""
    hunting_cdus: Array
    starved_racks: dict[str, Array]
    """Racks that a row's loop leaves short of coolant, by the key to raise."""
    dry_bulb: Array
    wet_bulb: Array
    pue: Array
    dry_capacity: Array
    chiller_capacity: Array
    """Of each chiller that can run in that air."""


def settle(table: PointTable, runners: Sequence[BuiltInRunner]) -> Start:
    """Solve the hall, and let the controllers that run the chillers settle on it."""
    plant = table.plant
    _scan(runners, "hall")
    hall = settle_hall(plant)
    shortfall = settle_chillers(plant)
    for _ in range(_ROUNDS):
        for runner in runners:
            if _scan([runner], "chillers"):
                shortfall = settle_chillers(plant)
    table.adopt_defaults()
    settle_fills(plant)
    for runner in runners:
        runner.begin()
    shortfall, air = (x * (x > _HOLDS * plant.design.heat) for x in (shortfall, hall.air_shortfall))
    because = [
        (_why_short(plant, row) if shortfall[row, 0] else [])
        + ["raise air_loop.capacity"] * bool(air[row, 0])
        for row in range(len(air))
    ]
    setpoints = plant.cdus.supply_setpoint.reshape(*plant.coolant_fill.p.shape, -1).max(axis=2)
    setpoints = setpoints.repeat(plant.layout.racks // setpoints.shape[1], axis=1)
    warm = hall.hot_racks | (plant.racks.inlet_temp > setpoints + 0.5)
    starved = plant.secondary.starved() if plant.secondary.names else {}
    return Start(
        shortfall + air,
        because,
        hot_racks=total(hall.hot_racks),
        hot_rows=total(hall.hot_rows),
        warm_racks=total(warm),
        hunting_cdus=total(hunting(plant, runners)),
        starved_racks={key: total(racks) for key, racks in starved.items()},
        pue=plant.power.pue,
        dry_capacity=total(plant.dry_coolers.capacity),
        dry_bulb=plant.outdoors.dry_bulb.copy(),
        wet_bulb=plant.outdoors.wet_bulb.copy(),
        chiller_capacity=plant.chillers.full_capacity * plant.chillers.available,
    )


def _why_short(plant: Plant, row: int) -> list[str]:
    """What keeps one plant's chillers from running or, if they all run, from taking the heat."""
    chillers, pumps = plant.chillers, plant.chiller_pumps
    hot_air, hot_water = (each[row] & ~chillers.failed[row] for each in chillers.too_hot())
    air_key = "towers.max_temp" if plant.towers.names else "chillers.max_air_temp"
    found = [
        f"{which.sum()} cannot run, as {what} at {temps[row][which].max():.1f} °C is above {key}"
        for which, what, temps, key in (
            (hot_water, "entering water", chillers.entering_temp, "chillers.max_entering_temp"),
            (hot_air, "the condenser", chillers.condenser_temp, air_key),
        )
        if which.any()
    ]
    found += [f"{chillers.failed[row].sum()} out of service"] * bool(chillers.failed[row].any())
    running = chillers.running[row]
    if running.any() and (pumps.speed[row][running] > 0.999).all():
        found.append("their pumps are at full speed: raise chiller_pumps.flow")
    condenser = f"with their condensers at {chillers.condenser_temp[row].max():.1f} °C"
    return found or [f"{condenser}: raise chillers.count or chillers.capacity"]


def _scan(runners: Sequence[BuiltInRunner], part: str) -> bool:
    """Scan those that shape a part of the steady state. Returns whether there were any."""
    chosen = [r for r in runners if r.controller.shapes_start == part]
    for runner in chosen:
        runner.shape_start()
    return bool(chosen)
