"""A year of weather, and the stretch of it that one run sees."""

from __future__ import annotations

import datetime
import math
import re
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from plant.base import moist_air
from plant.base.errors import InputError, quoted
from scenarios.readers.dates import DAY, MONTHS, date_readings, split_stamp
from scenarios.readers.series import Floats

PERCENTILES = ("0.4%", "1%", "2%")
RETURN_PERIODS = {"5-year": 5, "10-year": 10, "20-year": 20, "50-year": 50}
USUAL_DEW_POINT = 15.0  # [degC], where only a dry bulb is given


def dew_point_of(dry_bulb: Floats, humidity: Floats) -> Floats:
    """The dew point [degC] of air at `dry_bulb` [degC] and a relative `humidity` [%]."""
    vapour = humidity / 100 * moist_air.saturation_pressure(dry_bulb)
    table = np.linspace(-100, 70, 3401)
    return np.interp(vapour, moist_air.saturation_pressure(table), table)


@dataclass(frozen=True, eq=False)
class WeatherWindow:
    """Samples to interpolate linearly. The first may be before the start of the run."""

    time: Floats  # [s] from the start
    dry_bulb: Floats  # [degC]
    wet_bulb: Floats  # [degC]
    description: str
    extreme: float | None = None  # [degC], the place's 50-year dry bulb if that is known


@dataclass(frozen=True, eq=False)
class WeatherYear:
    """Evenly spaced records, from one step after midnight on 1 January to the year's end."""

    path: Path
    location: str
    design: dict[str, float]  # dry bulbs [degC]
    step: float  # [s]
    dry_bulb: Floats = field(repr=False)  # [degC]
    dew_point: Floats = field(repr=False)  # [degC]
    pressure: Floats = field(repr=False)  # [Pa]
    elevation: float = 0.0  # [m]

    def window(self, start: str, duration: float, ahead: float = 0.0) -> WeatherWindow:
        """The weather for `duration` [s] and `ahead`, from "hottest", a date or a design key."""
        key = re.sub(r"[\s_-]*years?$", "-year", start.strip().lower()).replace(" ", "")
        if key in PERCENTILES or key in RETURN_PERIODS:
            return self._design_window(key, duration)
        if key == "hottest":
            instant = (self._hottest() + 1) * self.step
            remark = ", the hottest hour in the file"
        else:
            instant, remark = self._instant(start), ""
        first = math.floor(instant / self.step)
        last = max(first + 1, math.ceil((instant + duration + ahead) / self.step))
        steps = np.arange(first, last + 1)
        records = (steps - 1) % len(self.dry_bulb)
        dry_bulb, pressure = self.dry_bulb[records], self.pressure[records]
        humidity = moist_air.humidity_ratio(self.dew_point[records], pressure)
        return WeatherWindow(
            time=steps * self.step - instant,
            dry_bulb=dry_bulb,
            wet_bulb=moist_air.wet_bulb(dry_bulb, humidity, pressure),
            description=f"{self.location}, {self._name(instant)}{remark}",
            extreme=self.design.get("50-year"),
        )

    def _design_window(self, key: str, duration: float) -> WeatherWindow:
        if key not in self.design:
            others = f", or start at one of: {', '.join(self.design)}" if self.design else ""
            raise InputError(
                f"the header of {self.path} gives no usable {key} design temperature.",
                f"Give the temperature as weather.dry_bulb instead of the file{others}.",
            )
        hottest = self._hottest()
        humidity = moist_air.humidity_ratio(self.dew_point[hottest], self.pressure[hottest])
        dry_bulb = np.full(2, self.design[key])
        kind = "design" if key in PERCENTILES else "extreme"
        return WeatherWindow(
            time=np.array([0.0, max(duration, self.step)]),
            dry_bulb=dry_bulb,
            wet_bulb=moist_air.wet_bulb(dry_bulb, humidity, self.pressure[hottest]),
            description=f"{self.location}, held at the {key} {kind} dry bulb",
            extreme=self.design.get("50-year"),
        )

    def _hottest(self) -> int:
        """The record with the highest dry bulb; of equals, the one with the hottest next 3 h."""
        peaks = np.flatnonzero(self.dry_bulb == self.dry_bulb.max())
        ahead = range(1, round(3 * 3600 / self.step) + 1)
        heat = sum(self.dry_bulb.take(peaks + i, mode="wrap") for i in ahead)
        return int(peaks[np.argmax(heat)])

    @property
    def _new_year(self) -> datetime.datetime:
        """The start of some year that has as many days as this one."""
        leap = len(self.dry_bulb) * self.step > 365.5 * DAY
        return datetime.datetime(2000 if leap else 2001, 1, 1)

    def _name(self, instant: float) -> str:
        when = self._new_year + datetime.timedelta(seconds=instant)
        return f"{when.day} {MONTHS[when.month - 1]} {when:%H:%M}"

    def _instant(self, start: str) -> float:
        """Seconds from the start of the year to a written date and time."""
        stamp = split_stamp(start)
        readings = date_readings(stamp.date)
        if re.fullmatch(r"\d+-\d+", stamp.date):  # ISO's order, with the year left off
            readings.pop("dmy", None)
        elif re.fullmatch(r"\w+ \w+,? \d\d", stamp.date):  # in "7 Aug 16", an hour or a year?
            readings.clear()
        days = sorted({(date.month, date.day) for date in readings.values()})
        if not days:
            choices = ", ".join(f'"{key}"' for key in ("hottest", *self.design))
            raise InputError(
                f"{quoted(start)} is not a date or a named start in {self.path}.",
                f'Write a date such as "7 Aug 16:00", or one of: {choices}.',
            )
        if len(days) > 1:
            names = " or ".join(f'"{day} {MONTHS[month - 1]}"' for month, day in days)
            raise InputError(
                f"{quoted(start)} could be more than one day in {self.path}.",
                f"Write the month by name: {names}.",
            )
        if stamp.zone:
            raise InputError(
                f"{quoted(start)} has a time zone, and {self.path} is in local standard time.",
                "Write the local standard time, with no zone.",
            )
        try:
            midnight = self._new_year.replace(month=days[0][0], day=days[0][1])
        except ValueError:
            raise InputError(f"{self.path} has no 29 February.", "Choose another day.") from None
        return (midnight - self._new_year).total_seconds() + stamp.seconds
