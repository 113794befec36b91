"""The points that the controllers read: which, how often, and whether they can be relied on."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from time import monotonic

import numpy as np

from plant.base.arrays import Array
from scenarios.files.site import Site
from twin.advice.controls import INPUTS, SIGNALS, coldest
from twin.control.arming import is_one_way
from twin.field.building import QUALITIES, Building, Survey, period_of
from twin.field.clock import POINT
from twin.mapping.row import MapRow

_GOOD, _FAULT = QUALITIES.index("good"), QUALITIES.index("fault")
# A leak sensor is late if it has not been read for this long [s], and stays so for the second.
_LATE, _REMEMBERED = 3.0, 60.0
# Seconds between reads of a leak sensor. Four then span its 2 s of confirmation with room for
# jitter, and the last comes at most 3.2 s after it turned wet.
_QUICK = 0.8
SOONER = "raise --rate, use cov, or have Prometheus scrape it each second"


def _names(site: Site, keys: Sequence[str]) -> set[str]:
    return {name for key in keys for name in site.points.blocks[key].names()}


def rows_to_read(site: Site, rows: Sequence[MapRow]) -> list[MapRow]:
    """The rows that the controllers use. No other is polled, lest it delay a leak sensor."""
    quick = _names(site, SIGNALS) | {POINT}
    used = quick | _names(site, INPUTS)
    chosen = [row for row in rows if row.role != "command" and row.point in used]
    return [
        replace(row, poll=_QUICK)
        if row.point in quick and row.poll != "cov" and period_of(row) > _QUICK
        else row
        for row in chosen
    ]


class Inputs:
    """`time` runs with the building's clock while that can be read, and else with the wall's."""

    def __init__(self, site: Site, building: Building) -> None:
        self._building, self.names = building, np.array(list(building.rows), object)
        settings, throttle = site.spec.controllers, site.spec.controllers.throttle
        triggers = ["primary.supply_temp"] + ["tank.charge"] * (throttle.charge_start > 0)
        triggers += ["chiller.available"] * (throttle.chiller_loss_cap < 1)
        self._signals = self._among(_names(site, SIGNALS)) & settings.leak.enabled
        self._triggers = self._among(_names(site, triggers)) & throttle.enabled
        self._polled = np.array([row.poll != "cov" for row in building.rows.values()], bool)
        self._clock = np.flatnonzero(self.names == POINT)
        self._late_at = np.full(len(self.names), -np.inf)
        self._one_way = np.array([is_one_way(row) for row in building.rows.values()], bool)
        self._coldest = np.array([coldest(site, row) for row in building.rows.values()])
        self.never_good = np.ones(len(self.names), bool)
        self.survey: Survey = building.survey()
        self.time, self._shown, self._looked_at = 0.0, np.nan, monotonic()

    def _among(self, names: set[str]) -> Array:
        return np.array([name in names for name in self.names], bool)

    def look(self) -> None:
        """Take the latest readings."""
        survey, now = self._building.survey(), monotonic()
        dead = survey.value < self._coldest
        survey.value[dead], survey.quality[dead] = np.nan, _FAULT
        survey.why[dead] = "it reads implausibly cold, as a failed transmitter does"
        shown = survey.value[self._clock[0]] if self._clock.size else np.nan
        passed = float(shown - self._shown)
        self.time += now - self._looked_at if np.isnan(passed) else max(passed, 0.0)
        # One that is awaited may be a device that has fallen silent, which is another matter.
        renewed = (survey.quality == _GOOD) & (survey.at != self.survey.at)
        self._late_at[renewed & self.overdue(self.survey, self._building.lag)] = now
        self.survey, self._shown, self._looked_at = survey, shown, now
        self.never_good = self.never_good & (survey.quality != _GOOD)

    def overdue(self, survey: Survey, lag: Array) -> Array:
        """The leak sensors that answer, and whose last sample is too old."""
        late = (survey.quality == _GOOD) & (monotonic() - survey.at + lag > _LATE)
        return late & self._signals & self._polled

    @property
    def values(self) -> Array:
        """The latest, with NaN for a state whose row could only ever show it one way."""
        return np.where(self._one_way, np.nan, self.survey.value)

    def signals_changed(self) -> bool:
        """Whether, since the last look, a leak signal has changed or has been read as on again."""
        then, now, signals = self.survey, self._building.survey(), self._signals
        again = (signals & (now.value > 0) & (now.at != then.at)).any()
        return bool(again) or not np.array_equal(then.value[signals], now.value[signals], True)

    @property
    def all_polled(self) -> bool:
        """Whether each leak sensor has been read, or has been found to be out of reach."""
        return QUALITIES.index("unread") not in self.survey.quality[self._signals]

    def missing(self) -> Array:
        """Mark the essential inputs that have no good value.

        A leak sensor that says it has failed is not among them, as the building is no better off.
        """
        bad = self.survey.quality != _GOOD
        return bad & (self._triggers | (self._signals & (self.survey.quality != _FAULT)))

    def lost(self) -> Array:
        """Mark what is `missing`, failed leak sensors, and inputs that have never been read."""
        return self.missing() | self.never_good | (self._signals & (self.survey.quality != _GOOD))

    def late(self) -> Array:
        """The leak sensors that are not being read each second."""
        return monotonic() - self._late_at < _REMEMBERED
