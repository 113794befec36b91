"""What every kind of equipment has in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np

from plant.arrays import INSTANT, Array, Parameters, Stateful, some, soonest
from plant.log import Log
from plant.spec import AUTO, key
from plant.units import NUMBER, Dimension

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec

Feed = Literal["utility", "generator", "ups", "cooling_ups"]
FEEDS: tuple[str, ...] = get_args(Feed)

Kind = Literal["measurement", "status", "command"]


def feed_key(default: Feed, what: str) -> Any:
    """Declare the key that names an electrical feed."""
    return key(AUTO, f"What powers {what}. Auto: {default}.", auto=default)


@dataclass(frozen=True)
class Point:
    """One value that each unit of a kind shows to the outside.

    It is the equipment's attribute of the same name, unless `read` says how to get it. The range
    is in the unit of the point list. Of two sources at one priority the one whose name sorts last
    wins, or with `lowest_wins` the one with the lower value.
    """

    name: str
    kind: Kind
    dimension: Dimension
    description: str
    low: float
    high: float
    read: Callable[[Any], Array] | None = None
    lowest_wins: bool = False

    @cached_property
    def reader(self) -> Callable[[Any], Array]:
        """Takes the equipment, and gives the point's true values in the unit inside."""
        return self.read or attrgetter(self.name)

    @property
    def unit(self) -> str:
        """The unit of the point list."""
        return self.dimension.si


_SPANS = {"degC": (-60.0, 150.0), "K": (-100.0, 100.0), "%": (0.0, 100.0), "kPa": (0.0, 5e3)}


def measurement(
    name: str,
    dimension: Dimension,
    description: str,
    read: Callable[[Any], Array] | None = None,
    high: float | None = None,
) -> Point:
    """Declare a point that a sensor measures."""
    low, usual_high = _SPANS.get(dimension.si, (0.0, 1e9))
    return Point(name, "measurement", dimension, description, low, high or usual_high, read)


def status(name: str, description: str, states: int = 2) -> Point:
    """Declare a point that holds a state, counted from 0."""
    return Point(name, "status", NUMBER, description, 0, states - 1)


RESETS = status("resets", "Resets that it has been given", 10**6)
"""The counter of any equipment that an operator can reset."""


def command(
    name: str,
    description: str,
    dimension: Dimension = NUMBER,
    high: float = 1,
    lowest_wins: bool = False,
) -> Point:
    """Declare a point that can be written. Without a dimension it is on (1) or off (0)."""
    return Point(name, "command", dimension, description, 0, high, lowest_wins=lowest_wins)


class Equipment(Stateful):
    """All the units of one kind, in every plant, as arrays shaped (plant, unit)."""

    kind: ClassVar[str]
    """The word in its points' names."""
    section: ClassVar[str] = ""
    """The dotted name of its section of the site file."""
    one_per: ClassVar[str] = "count"
    """One of "site", "plant", "row", "rack", or the "count" of its section."""
    points: ClassVar[tuple[Point, ...]] = ()
    failure: ClassVar[str] = ""
    """What a `fail` event does to it, or nothing if it cannot be failed."""
    wear: ClassVar[str] = ""
    """What a `degrade` event does to it, by way of `health`, or nothing if it cannot degrade."""
    outdoors: ClassVar[bool] = False
    """The power that it draws ends in the outdoor air, and not in the water."""

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        self.p = p
        self.names = names
        self.log = log
        self.failed = np.zeros(p.shape, bool)
        self.health = np.ones(p.shape)
        self.resets = np.zeros(p.shape)
        self.fed = np.ones(p.shape, bool)
        self.powered = np.ones(p.shape, bool)
        self.power = self.zeros()
        # Until this time, or an event, its switching logic need only watch its inputs.
        self.asleep_until: Array = np.full((p.shape[0], 1), -np.inf)

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        """Each unit's name, less the building's letter."""
        match cls.one_per:
            case "site":
                return [f"site.{cls.kind}"]
            case "plant":
                return [f".{cls.kind}"]
            case "row":
                return [f"{row}.{cls.kind}" for row in spec.layout.row_labels()]
            case "rack":
                return [f"{rack}.{cls.kind}" for rack in spec.layout.rack_labels()]
        return cls.numbered(spec.lookup(cls.section).count)

    @classmethod
    def numbered(cls, count: int) -> list[str]:
        """The names of that many units of the plant."""
        return [f".{cls.kind}{number:02d}" for number in range(1, count + 1)]

    def zeros(self) -> Array:
        """A new array with a zero for each unit."""
        return np.zeros(self.p.shape)

    def full(self, value: Array | float) -> Array:
        """A new array with `value` for each unit."""
        return np.zeros(self.p.shape, np.asarray(value).dtype) + value

    def wakes(self, now: Array) -> bool:
        """Whether a timer has run out, or an event has happened, in any plant."""
        return some(self.asleep_until <= now)

    def sleep(self, now: Array, *timers: Array) -> None:
        """Sleep until the first of these times that is still to come."""
        self.asleep_until = soonest(now, *timers) - INSTANT

    def repair(self, where: Array) -> None:
        """Clear whatever has latched in the marked units."""

    def rated_power(self) -> Array:
        """The power [W] that each unit's feed is sized for, unless the hall's design fixes it."""
        return self.zeros()

    def stored_heat(self) -> Array:
        """The heat [J] in each unit, counted from 0 °C."""
        return self.zeros()

    def note(self, now: Array, where: Array, action: str, reason: str, **values: Array) -> None:
        """Log something that the marked units did by themselves."""
        if some(where):
            self.log.add(now, where, "plant", self.names, action, reason, values)


class Fans(Equipment):
    """Equipment that stops with its feed, and turns again `fan_restart` after that is back."""

    stops: ClassVar[str] = "fans stopped"

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.running = self.full(True)
        self.turning_from = self.full(-np.inf)

    def switch(self, now: Array) -> None:
        """Stop, or begin to restart."""
        if self.wakes(now):
            running = self.fed & ~self.failed
            self.note(now, self.running & ~self.fed, self.stops, "the feed is dead")
            turning_from = np.where(self.running, self.turning_from, now + self.p.fan_restart)
            self.turning_from = np.where(running, turning_from, np.inf)
            self.running, self.asleep_until = running, np.full(now.shape, np.inf)
