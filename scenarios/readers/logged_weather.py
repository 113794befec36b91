"""The outdoor air from a trend log, in place of a typical year."""

from __future__ import annotations

import datetime
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from plant.base import moist_air, units
from plant.base.errors import InputError, quoted, suggest, within
from plant.base.wording import span
from scenarios.readers.dates import (
    as_datetime,
    find_zone,
    format_time,
    offset_of,
    read_moment,
    utc_offset,
)
from scenarios.readers.layout import Channel
from scenarios.readers.options import TrendOptions
from scenarios.readers.samples import read_samples
from scenarios.readers.series import Floats, Series
from scenarios.readers.trace import select
from scenarios.readers.trends import open_log
from scenarios.readers.unit_names import unit_name
from scenarios.readers.weather import USUAL_DEW_POINT, WeatherWindow, dew_point_of

MAX_GAP = 3 * 3600.0  # [s] that a straight line may bridge

_WET_BULB = re.compile(r"wet.?bulb|(?<![a-z])(oa|t)?wbt?(?![a-z])|feuchtkugel", re.IGNORECASE)
_DEW_POINT = re.compile(r"dew|(?<![a-z])dpt(?![a-z])|taupunkt", re.IGNORECASE)
_HUMIDITY = re.compile(r"humid|(?<![a-z])(oa)?rh(?![a-z])|feuchte", re.IGNORECASE)
_OUTDOOR = re.compile(r"dry.?bulb|out(door|side)|amb|(?<![a-z])(oat?|t?dbt?)(?![a-z])|außen", re.I)
_INDOOR = re.compile(r"room|zone|space|hall|aisle|supply|return|indoor", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class LoggedWeather:
    """Dry bulbs [degC] with no missing values, and what the log says of the air's moisture."""

    path: Path
    dry_bulb: Series
    moisture: Series | None  # a wet bulb or a dew point [degC], or a relative humidity [%]
    dated: bool
    zone: datetime.tzinfo | None
    pressure: float = moist_air.SEA_LEVEL  # [Pa]

    def window(self, start: str, duration: float, ahead: float = 0.0) -> WeatherWindow:
        """The weather for `duration` [s] from "hottest", "first", a date or a time into the log.

        In the time `ahead` of that, a gap is bridged by a straight line.
        """
        time = self.dry_bulb.time
        instant = self._instant(start.strip())
        if not time[0] <= instant <= time[-1]:
            fix = f"It runs from {self._name(time[0])} to {self._name(time[-1])}."
            raise InputError(f"{quoted(start)} is not within {self.path}.", fix)
        for series in filter(None, (self.dry_bulb, self.moisture)):
            self._refuse_gaps(series, instant, min(instant + duration, time[-1]))
        last = min(instant + duration + ahead, time[-1])
        times = np.unique([instant, *time[(time > instant) & (time < last)], last])
        dry_bulb = np.interp(times, time, self.dry_bulb.values)
        remarks = [self._name(instant)]
        remarks += ["its hottest sample"] * (start.strip().lower() == "hottest")
        remarks += [f"with a {USUAL_DEW_POINT:g} °C dew point assumed"] * (self.moisture is None)
        if instant + duration > time[-1]:
            remarks.append(f"held after the log ends at {span(time[-1] - instant)}")
        description = ", ".join([f"{quoted(self.dry_bulb.name)} in {self.path.name}", *remarks])
        return WeatherWindow(
            times - instant, dry_bulb, self._wet_bulb(times, dry_bulb), description
        )

    def _refuse_gaps(self, series: Series, begins: float, ends: float) -> None:
        time = series.time
        first = max(int(time.searchsorted(begins, "right")) - 1, 0)
        near = time[first : int(time.searchsorted(ends)) + 1]
        near = np.array([min(begins, near[0]), *near, max(ends, near[-1])])
        steps = np.diff(near)
        if not series.on_change and steps.max() > max(MAX_GAP, 1.5 * series.step):
            gap = near[steps.argmax() :][:2]
            raise InputError(
                f"{quoted(series.name)} in {self.path} has no value from {self._name(gap[0])} "
                f"to {self._name(gap[1])}, which the run would cover.",
                "Start at another time.",
            )

    def _wet_bulb(self, times: Floats, dry_bulb: Floats) -> Floats:
        pressure, moisture = self.pressure, self.moisture
        values = np.full(len(times), USUAL_DEW_POINT)
        if moisture:
            values = np.interp(times, moisture.time, moisture.values)
        if moisture and moisture.unit == "%":
            values = dew_point_of(dry_bulb, values)
        elif moisture and not _DEW_POINT.search(moisture.name):
            return np.minimum(values, dry_bulb)
        return moist_air.wet_bulb(dry_bulb, moist_air.humidity_ratio(values, pressure), pressure)

    def _name(self, instant: float) -> str:
        if self.dated:
            return format_time(instant, self.zone) + " UTC" * (self.zone is datetime.UTC)
        return f"{span(instant - self.dry_bulb.time[0])} into it"

    def _instant(self, start: str) -> float:
        time = self.dry_bulb.time
        if start.lower() in ("hottest", "first"):
            return float(time[self.dry_bulb.values.argmax() if start.lower() == "hottest" else 0])
        if re.fullmatch(r"[\d.]+ ?(s|min|h|d)", start):
            return float(time[0] + units.parse(start, units.TIME))
        local, zone = read_moment(start)
        offset = offset_of(zone) if self.zone else None
        if local is None or not self.dated or (zone and offset is None):
            example = f', a date such as "{format_time(time[0], self.zone)}"' * self.dated
            raise InputError(
                f"{quoted(start)} is not a place to start in {self.path}, which is a trend log.",
                f'Write "hottest", "first"{example}, or a time into the log such as "2 h".',
            )
        if offset is None and self.zone:
            offset = utc_offset(self.zone, as_datetime(local))
        return local - (offset or 0.0)


def read_logged_weather(
    path: Path, column: str | None, moisture: str | None, unit: str | None, timezone: str | None
) -> LoggedWeather:
    """Read the columns that are named, or else those whose own names leave no doubt."""
    channels, _ = open_log(path, TrendOptions(timezone, in_scenario=True))
    names = [channel.heading.name for channel in channels]
    damp = [
        [c for c in channels if kind.search(c.heading.text) and not _INDOOR.search(c.heading.text)]
        for kind in (_WET_BULB, _DEW_POINT, _HUMIDITY)
    ]
    others = [c for c in channels if not any(c in kind for kind in damp)]
    outdoor = [c for c in others if _OUTDOOR.search(c.heading.text)]
    outdoor = outdoor or [c for c in others if re.fullmatch("(air)?temp(erature)?", c.heading.key)]
    outdoor = outdoor or others
    with within(str(path)):
        air = select(channels, column) if column else outdoor
        if len(air) != 1:
            fix = f'{suggest("", names, "columns")} Name one, as in "column: {names[0]}".'
            raise InputError("it is not clear which column is the outdoor dry bulb.", fix)
        found = next(filter(None, damp), []) if moisture is None else []
        water = select(channels, moisture) if moisture and moisture != "none" else found
        if len(water) > 1:
            choices = ", ".join(quoted(channel.heading.name) for channel in water[:10])
            fix = f'Give one of {choices} as "moisture_column", or write none.'
            raise InputError("it is not clear which column is the outdoor air's moisture.", fix)
    dry_bulb = _read(air[0], unit_name(unit or ""), False)
    kind = air[0].clock.times.kind
    zone = (find_zone(timezone) if timezone else datetime.UTC) if kind == "utc" else None
    moist = _read(water[0], unit_name(unit or ""), True) if water else None
    return LoggedWeather(path, dry_bulb, moist, kind != "elapsed", zone)


def _read(channel: Channel, unit: str, may_be_humidity: bool) -> Series:
    with within(channel.table.sheet.place):
        samples = read_samples(channel)
        series = samples.series
        name, values = quoted(series.name), series.values
        relative = may_be_humidity and (series.unit == "%" or _HUMIDITY.search(series.name))
        unit = "%" if relative else series.unit or unit
        if series.states or np.isnan(values).all():
            raise InputError(f"{name} has no numbers.", "Choose another column.")
        if not relative and unit not in ("degC", "degF", "K"):
            cause = f"{name} is in {quoted(unit)}." if unit else f"{name} states no unit."
            raise InputError(cause, 'Choose a temperature; if it has no unit, add "unit: degF".')
        if not relative:
            values = units.convert(values, units.TEMPERATURE, unit, "degC")
        low, high = (0, 105) if relative else (-60, 45 if may_be_humidity else 65)
        fix = f"It was read in {unit}. Correct the unit, or empty the cell."
        samples.refuse((values < low) | (values > high), "is not possible outdoors.", fix)
    known = ~np.isnan(values)
    unit = "%" if relative else "degC"
    return replace(series, unit=unit, time=series.time[known], values=values[known])
