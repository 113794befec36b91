"""The hours in which an outage may come: each with its own dry and wet bulb."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.base import moist_air
from plant.base.arrays import Array
from plant.base.errors import InputError
from scenarios.files.site import Site
from scenarios.readers.logged_weather import LoggedWeather
from scenarios.readers.weather import DAY, WeatherYear

_HOUR = 3600.0


@dataclass(frozen=True, eq=False)
class Climate:
    """Equally likely hours [°C], the hardest on the plant first."""

    name: str
    dry_bulb: Array
    wet_bulb: Array
    by_wet_bulb: bool
    """Towers feel the wet bulb, and everything else the dry."""
    days: float
    """That the records cover."""
    extreme: float | None = None
    """The place's 50-year dry bulb, if that is known."""

    @property
    def felt(self) -> Array:
        """The temperatures by which the hours are ranked."""
        return self.wet_bulb if self.by_wet_bulb else self.dry_bulb

    def hour(self, rank: float) -> int:
        """The hour at a rank from 0 to 1."""
        return min(int(rank * len(self.dry_bulb)), len(self.dry_bulb) - 1)


def climate_of(site: Site) -> Climate | None:
    """That of a site's weather file, if it has one."""
    given = site.given.get("weather") or site.given.holding({})
    try:
        records = site.spec.weather.records(given)
        if records is None:
            return None
        if isinstance(records, WeatherYear):
            humidity = moist_air.humidity_ratio(records.dew_point, records.pressure)
            dry = records.dry_bulb
            wet = moist_air.wet_bulb(dry, humidity, records.pressure)
            name, step, extreme = records.location, records.step, records.design.get("50-year")
        else:
            (dry, wet), name, step, extreme = _hourly(records), records.path.name, _HOUR, None
    except InputError as error:
        raise given.locate(error, "weather.") from None
    by_wet_bulb = bool(site.points.units["tower"].size)
    order = np.argsort(-(wet if by_wet_bulb else dry), kind="stable")
    wet = np.minimum(wet, dry)
    return Climate(name, dry[order], wet[order], by_wet_bulb, len(dry) * step / DAY, extreme)


def _hourly(log: LoggedWeather) -> tuple[Array, Array]:
    """By the clock, since a log may have more rows when the air changes. Gaps are left out."""
    first = log.dry_bulb.time[0]
    times = np.arange(first, log.dry_bulb.time[-1] + 1, _HOUR)
    for series in filter(None, (log.dry_bulb, log.moisture)):
        inside = (times >= series.time[0]) & (times <= series.time[-1])
        times = times[inside & ~np.isnan(series.at(times))]
    if not len(times):
        fix = 'Give a log that has both, or "moisture_column: none".'
        raise InputError("no hour in it has both a dry bulb and a moisture.", fix, "file")
    dry, wet = [], []
    for stretch in np.split(times, np.flatnonzero(np.diff(times) > 1.5 * _HOUR) + 1):
        window = log.window(f"{stretch[0] - first:.0f} s", stretch[-1] - stretch[0])
        dry.append(np.interp(stretch - stretch[0], window.time, window.dry_bulb))
        wet.append(np.interp(stretch - stretch[0], window.time, window.wet_bulb))
    return np.concatenate(dry), np.concatenate(wet)
