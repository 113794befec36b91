"""Standby generators, paralleled on one bus.

Each is on line `power.generator_start` after it is called. The bus takes load in `load_steps`
equal steps: the chillers and pumps come first, and the UPSs get what is left, drawing the rest
from their batteries. A standby rating allows no overload, so any load beyond the rating of those
running is a shortfall. If the load without the UPSs exceeds it, they all trip, and stay off until
they are repaired. Limits: fuel never runs out, and the rating does not fall in hot weather.
"""

from __future__ import annotations

import numpy as np

from plant.arrays import INSTANT, TINY, Array, Memo, Parameters, some, total
from plant.equipment import Equipment, measurement, status
from plant.log import Log
from plant.spec import AUTO, Section, Source, key, power_factor_key
from plant.units import POWER, TIME


class GeneratorSpec(Section):
    """The standby generators."""

    count: int = key(2, "Generators, spares included.", None, 0, 99, per_unit=False)
    power_factor: float = power_factor_key("0.8", Source("B", "how generator sets are rated"))
    rating: float | None = key(
        AUTO,
        "Each one's output, in kW or kVA. Auto: all but one of them carry the design load, "
        "with the chillers at 125% of their rated power and the UPSs recharging.",
        *(POWER, "1 kW", "1000 MW"),
    )
    load_steps: int = key(4, "Steps in which they take full load.", None, 1, 100)
    step_time: float = key("5 s", "Between those steps.", TIME, "0.1 s", "30 min")


class Generators(Equipment):
    kind = "generator"
    section = "power.generators"
    failure = "does not start, or stops"
    points = (
        status("running", "It is on line"),
        measurement("output", POWER, "Electrical output"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self._shares = Memo(lambda on: p.rating * on / (total(p.rating * on) + TINY))
        self.tripped = self.full(False)
        self.running = self.full(False)
        self.online_at = self.full(np.inf)
        self.output = self.zeros()
        # The load [W] beyond their rating at which they last tripped.
        self.tripped_by = np.zeros((p.shape[0], 1))

    def size(self, load: Array) -> None:
        """Size what is left at auto for `load` [W]."""
        self.p.fill("rating", load / max(self.p.shape[1] - 1, 1))

    def switch(self, now: Array, called: Array, start_time: Array, fixed_load: Array) -> None:
        """Start, stop, or trip on a `fixed_load` [W] that they cannot carry."""
        fit = called & ~self.failed & ~self.tripped
        self.online_at = np.where(fit, np.minimum(self.online_at, now + start_time), np.inf)
        running = self.online_at <= now + INSTANT
        self.note(now, running & ~self.running, "on line", "the utility is out")
        rating = total(self.p.rating * running)
        trips = running & (fixed_load > rating)
        if some(trips):
            reason = "{load:,.0f} kW of load on {rating:,.0f} kW of generators"
            self.note(now, trips, "tripped", reason, load=fixed_load / 1e3, rating=rating / 1e3)
            self.tripped = self.tripped | trips
            self.tripped_by = np.where(total(trips) > 0, fixed_load - rating, self.tripped_by)
            self.online_at = np.where(trips, np.inf, self.online_at)
        self.running = running & ~trips

    def stop(self, where: Array) -> None:
        """Stop at once, in the marked plants."""
        self.running = self.running & ~where
        self.online_at = np.where(where, np.inf, self.online_at)

    def rating(self) -> Array:
        """The rating [W] of those on line, shaped (plant, 1)."""
        return total(self.p.rating * self.running)

    def _steps_taken(self, now: Array) -> Array:
        return np.maximum(1 + np.floor((now + INSTANT - self.online_at) / self.p.step_time), 0.0)

    def available(self, now: Array) -> Array:
        """The power [W] that they can give at `now`, shaped (plant, 1)."""
        share = np.minimum(self._steps_taken(now) / self.p.load_steps, 1.0)
        return total(self.p.rating * self.running * share)

    def next_step(self, now: Array) -> Array:
        """When each comes on line, or next takes more load."""
        steps = self._steps_taken(now)
        return np.where(
            steps < self.p.load_steps, self.online_at + steps * self.p.step_time, np.inf
        )

    def carry(self, load: Array) -> None:
        """Share `load` [W] by rating."""
        self.output = load * self._shares(self.running)

    def repair(self, where: Array) -> None:
        self.tripped = self.tripped & ~where
