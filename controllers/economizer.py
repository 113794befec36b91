"""Change a waterside economizer over with the weather.

It is enabled once the outdoor air has been `advantage` below the water that reaches it for `delay`,
and is disabled once that has fallen by `hysteresis` for as long. The air is the wet bulb if towers
cool it, and otherwise the dry bulb. While it is enabled, those towers make water that is cold
enough for it to carry the whole load. With no good reading it stays as it is.
"""

from __future__ import annotations

import math

from controllers.base import ControllerSpec
from controllers.built_in import (
    BuiltIn,
    Part,
    blind_messages,
    is_shaping,
    nameplate,
    output,
    reading,
    watch_input,
)
from plant.base.arrays import INSTANT, Array
from plant.base.kernels import Stage, kernel
from plant.base.spec import key
from plant.base.units import DIFFERENCE, TEMPERATURE, TIME
from plant.cooling.exchanger import Economizers
from plant.cooling.tower import Towers
from plant.points.point_list import PointList
from plant.site_points import Outdoors
from plant.solver.network import Steps, message, note
from plant.solver.records import state, subtotal

# Towers are never asked for water that is colder than this [°C], lest they ice up.
_COLDEST = 5.0
# They are asked for this much [K] less than its rating needs, which leaves its valve in control.
_MARGIN = 1.0


class EconomizerSpec(ControllerSpec):
    """Enables an `economizer` when the weather is cool enough."""

    scan: float = key("30 s", "Time between its scans.", TIME, "0.1 s", "10 min")
    advantage: float = key(
        "8 K", "How far the air must be below the water entering it.", DIFFERENCE, "1 K", "40 K"
    )
    hysteresis: float = key(
        "1.5 K", "How much of that it may then lose.", DIFFERENCE, "0 K", "20 K"
    )
    delay: float = key("5 min", "Before each change.", TIME, "0 s", "24 h")


_BLIND = blind_messages("economizer", "the air or the water", "holding its state")
_WHY = "the air is at {0:.1f} °C and its water at {1:.1f} °C"
_ON, _OFF = message("enabled", _WHY, "economizer"), message("disabled", _WHY, "economizer")


class _Tower(Part):
    of = Towers
    setpoint, usual = output(), nameplate("min_temp", TEMPERATURE)


class _Weather(Part):
    of = Outdoors
    dry_bulb, wet_bulb = reading(), reading()


class Economizer(BuiltIn):
    kind = "economizer"
    spec = EconomizerSpec
    parts = (_Tower, _Weather)
    of, single, via = Economizers, False, "economizer"
    shapes_start = True

    entering_temp, setpoint, enable = reading(), reading(), output()
    approach = nameplate("approach", DIFFERENCE)
    on, blind, due_since = state(False), state(False), state(math.inf)
    towers = subtotal(Stage.SCAN, saved=False)

    def set_advantage(self, kelvin: Array) -> None:
        """Change the threshold, as a water sensor's error would."""
        self.p.advantage = kelvin

    @classmethod
    def suits(cls, points: PointList) -> bool:
        return bool(points.units["economizer"].size)

    def pending(self, now: float) -> dict[str, Array]:
        return {"an economizer is about to change over": self.due_since < math.inf}


@kernel(Stage.SCAN)
def count_tower(tower: _Tower, own: Economizer) -> None:
    """With any, it goes by the wet bulb."""
    own.towers += 1


@kernel(Stage.SCAN)
def change_over(own: Economizer, weather: _Weather, step: Steps) -> None:
    """Enable or disable it, once that has been due for long enough."""
    p, air = own.p, weather.wet_bulb if own.towers else weather.dry_bulb
    advantage = own.entering_temp - air
    watch_input(step, own, math.isnan(advantage), _BLIND)
    due = advantage < p.advantage - p.hysteresis if own.on else advantage > p.advantage
    own.due_since = min(own.due_since, step.now) if due else math.inf
    if due and (is_shaping(own) or step.now - own.due_since >= p.delay - INSTANT):
        own.on, own.due_since = not own.on, math.inf
        note(step, own, _ON if own.on else _OFF, air, own.entering_temp)
    own.enable = 1.0 * own.on if p.enabled else math.nan


@kernel(Stage.SCAN)
def reset_tower(tower: _Tower, own: Economizer) -> None:
    """Ask for colder water while it is enabled."""
    tower.setpoint = max(own.setpoint - own.approach - _MARGIN, _COLDEST) if own.on else tower.usual
