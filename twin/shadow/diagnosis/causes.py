"""What can be wrong: any sensor, and the faults below. Also how far a sound one may be off.

Every tolerance is one standard deviation, taken as half of the limit that a data sheet would give.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from plant.base import units
from plant.base.wording import show
from plant.points.point_list import Block

DRIFTING, STUCK = "drifting_sensor", "stuck_sensor"
FOULED, WEAK, VALVE = "fouled_cdu", "weak_chiller", "stuck_valve"
PLATES, FINS, SCALE, WORN = "fouled_exchanger", "fouled_coil", "fouled_cooler", "worn_pump"
LEAK, UNEXPLAINED = "leak", "unexplained"
# A check fails at this many of its standard deviations.
THRESHOLD = 3.0
KELVIN = (units.TEMPERATURE, units.DIFFERENCE)
_IN_AIR = ("chiller.condenser_temp", "crah.supply_temp", "crah.return_temp")


@dataclass(frozen=True)
class Finding:
    """One cause. `since` is on the feed's clock [s], and `cannot_tell` has the others that fit."""

    equipment: str
    kind: str
    since: float
    message: str
    cannot_tell: tuple[str, ...] = ()
    point: str = ""
    """The sensor, if one is blamed."""


def sensor_tolerance(block: Block) -> tuple[float, float]:
    """A sound sensor's error: in the unit inside, and as a share of its reading."""
    dimension = block.point.dimension
    if dimension in KELVIN:
        in_air = block.kind in ("aisle", "room", "weather") or block.key in _IN_AIR
        return 0.25 if in_air else 0.1, 0.0
    if dimension is units.SHARE:
        return 0.005, 0.0
    return 1e3 if dimension is units.PRESSURE else 0.0, 0.01


def percent(share: float) -> str:
    """A share's size, without its sign."""
    return f"{min(abs(share), 9.99):.0%}"


def _way(text: str, up: str, down: str, kelvin: bool = False) -> Callable[[float], str]:
    def words(size: float) -> str:
        amount = show(abs(size), units.DIFFERENCE) if kelvin else percent(size)
        return text.format(f"{amount} {up if size > 0 else down}")

    return words


class Fault(NamedTuple):
    """A way in which equipment departs from the site file. Its size is 0 when it does not."""

    kind: str
    tolerance: float
    usual: float
    """The size of a typical fault. One many times this is a poor explanation."""
    name: str
    words: Callable[[float], str]
    one_way: bool = False


def misreading(name: str, block: Block) -> Fault:
    """An error that all sensors of one kind share: in kelvin, or else as a share of the reading."""
    kelvin = block.point.dimension in KELVIN
    reads = _way(f"reads its {name} {{}}", "high", "low", kelvin)
    return Fault(
        *(UNEXPLAINED, 0.0, 1.5 if kelvin else 0.15, f"a wrong reading of {name}"),
        lambda size: reads(size if kelvin else size / max(1 - size, 0.1)),
    )


def _fouling(kind: str, tolerance: float, name: str) -> Fault:
    return Fault(
        *(kind, tolerance, 1 / 3, name),
        lambda size: f"has lost {percent(min(size, 0.99))} of its rated UA",
        one_way=True,
    )


FAULTS = {
    # Calibration leaves units that are within 5% of each other alike: hence most of the 2.5%.
    "fouling": _fouling(FOULED, 0.025, "fouled plates"),
    "plates": _fouling(PLATES, 0.05, "fouled plates"),
    "fins": _fouling(FINS, 0.075, "a fouled coil"),
    "scale": _fouling(SCALE, 0.075, "scale or dirt"),
    "wear": Fault(
        *(WORN, 0.025, 0.2, "a worn impeller"),
        lambda size: f"has lost at least {percent(min(size, 1.0))} of its head",
        one_way=True,
    ),
    "weakness": Fault(
        *(WEAK, 0.025, 0.25, "lost capacity"),
        lambda size: f"has lost {percent(min(size, 1.0))} of its capacity",
        one_way=True,
    ),
    "passing": Fault(
        *(VALVE, 0.025, 0.25, "a stuck regulator"),
        _way("passes {} than its position implies", "more", "less"),
    ),
    "travel": Fault(
        *(VALVE, 0.015, 0.25, "a stuck actuator"),
        _way("does not follow its command, and stands {}", "further open", "further shut"),
    ),
    "holding": Fault(
        *(VALVE, 0.25, 3.0, "a stuck actuator"),
        _way("does not move, with its temperature {} the set point", "above", "below", kelvin=True),
    ),
    "override": Fault(
        *(UNEXPLAINED, 0.0, 3.0, "an override or another set point"),
        _way("holds a temperature {} the site's set point", "above", "below", kelvin=True),
    ),
    "starving": Fault(
        *(UNEXPLAINED, 0.0, 0.25, "a shut section or too little pressure"),
        lambda size: f"has valves that pass {percent(size)} less than their positions imply",
        one_way=True,
    ),
    "overdrawn": Fault(
        *(UNEXPLAINED, 0.025, 0.5, "more demand for water than the pumps can meet"),
        lambda size: (
            f"is {percent(size)} short of its pressure with its pumps flat out, which stops the "
            "checks of its valves and coils"
        ),
        one_way=True,
    ),
    "liquid": Fault(
        *(UNEXPLAINED, 0.02, 0.1, "another split of heat between coolant and air"),
        _way("gives {} of its heat to the coolant than the site says", "more", "less"),
    ),
    "efficiency": Fault(
        *(UNEXPLAINED, 0.025, 0.1, "lost efficiency"),
        _way("draws {} power than its work should take", "more", "less"),
    ),
    "sharing": Fault(
        *(UNEXPLAINED, 0.01, 0.1, "another share of the water"),
        _way("takes {} water than its share", "more", "less"),
    ),
    "yard": Fault(
        *(UNEXPLAINED, 1.0, 3.0, "recirculated air"),
        _way("takes in air {} than the site says", "warmer", "cooler", kelvin=True),
    ),
    "unmetered": Fault(
        *(UNEXPLAINED, 0.05, 0.2, "a load that no meter shows"),
        _way("carries {} heat than the metered load gives", "more", "less"),
    ),
    "bypass": Fault(
        *(UNEXPLAINED, 0.025, 0.2, "a bypass or a branch that the site lacks"),
        _way("carries {} water than its branches take", "more", "less"),
    ),
    "coil": Fault(
        *(UNEXPLAINED, 0.075, 0.3, "a fouled or starved coil"),
        _way("has a cold aisle {} the coil's water than it should", "further from", "nearer"),
    ),
    "airflow": Fault(
        *(UNEXPLAINED, 0.04, 0.2, "another airflow or load"),
        _way("warms its air {} than it should", "more", "less"),
    ),
}
