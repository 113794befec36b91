"""The keys that describe the outdoor air, in a site or in an event."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import model_validator

from plant.base import moist_air, units
from plant.base.errors import InputError, within
from plant.base.spec import AUTO, Source, Spec, key
from scenarios.files.document import Node
from scenarios.files.named_files import reading_named_log
from scenarios.readers.dates import find_zone
from scenarios.readers.epw import is_epw, read_epw
from scenarios.readers.logged_weather import LoggedWeather, read_logged_weather
from scenarios.readers.text import file_version
from scenarios.readers.weather import USUAL_DEW_POINT, WeatherWindow, WeatherYear

_FROM_LOG = ("column", "moisture_column", "unit", "timezone")
_CONSTANT, _FROM_FILE = ("dry_bulb", "wet_bulb"), ("file", "start", *_FROM_LOG)


class WeatherSpec(Spec):
    """The outdoor air: a constant temperature, an EPW file or a trend log."""

    dry_bulb: float | None = key(
        None,
        "Constant outdoor air. Without a file: 35 °C.",
        units.TEMPERATURE,
        "-60 degC",
        "65 degC",
    )
    wet_bulb: float | None = key(
        AUTO,
        "With dry_bulb. Auto: a 15 °C dew point or, in an event, the site's moisture.",
        units.TEMPERATURE,
        "-60 degC",
        "45 degC",
    )
    file: str | None = key(None, "An EPW weather file or a trend log, in place of dry_bulb.")
    start: str | None = key(
        None,
        'Where in the file the run begins: "hottest" (the default), a date such as "7 Aug 16:00", '
        'or a design value from its header: "0.4%", "1%", "2%", "5-year" up to "50-year". '
        'In a trend log: "hottest", "first", a date with its year, or a time such as "2 h".',
    )
    column: str | None = key(None, "A trend log's dry bulb, if its name does not show which.")
    moisture_column: str | None = key(
        None, 'Its wet bulb, dew point or relative humidity, likewise; or "none".'
    )
    unit: str | None = key(None, "The unit of a trend log's temperatures, if it states none.")
    timezone: str | None = key(None, "The time zone of a trend log, such as America/Chicago.")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> WeatherSpec:
        if self.file and (self.dry_bulb is not None or self.wet_bulb is not None):
            raise InputError("there is both a file and a temperature.", "Keep one of them.", "file")
        if self.start and not self.file:
            raise InputError(
                "there is no file to start in.", "Add a file, or remove this.", "start"
            )
        for name in () if self.file else _FROM_LOG:
            if getattr(self, name):
                raise InputError("this is only for a trend log.", "Add a file, or remove it.", name)
        with within("timezone"):
            if self.timezone:
                find_zone(self.timezone)
        if self.wet_bulb is not None and self.wet_bulb > self.constant:
            raise InputError("this is above the dry bulb.", "Lower it.", "wet_bulb")
        return self

    @property
    def constant(self) -> float:
        """The dry bulb [°C] when there is no file."""
        return 35.0 if self.dry_bulb is None else self.dry_bulb

    def records(self, given: Node) -> WeatherYear | LoggedWeather | None:
        """Its file, read. `given` is the section that these keys came from."""
        file = given.get("file")
        if not (self.file and file):
            return None
        with within("file"), reading_named_log(file):
            keys = (self.column, self.moisture_column, self.unit, self.timezone)
            return _read(file.path(), file_version(file.path()), keys)

    def window(
        self, given: Node, pressure: float, duration: float, ahead: float = 0.0
    ) -> WeatherWindow:
        """The weather for `duration` [s], and `ahead` of it. These keys came from `given`.

        An EPW file has its own air pressure, in place of the site's `pressure` [Pa].
        """
        if year := self.records(given):
            year = replace(year, pressure=pressure) if isinstance(year, LoggedWeather) else year
            with within("start"):
                return year.window(self.start or "hottest", duration, ahead)
        wet_bulb: float | np.ndarray | None = self.wet_bulb
        if wet_bulb is None:
            humidity = moist_air.humidity_ratio(USUAL_DEW_POINT, pressure)
            wet_bulb = moist_air.wet_bulb(self.constant, humidity, pressure)
        return WeatherWindow(np.zeros(1), np.full(1, self.constant), np.full(1, wet_bulb), "")


@lru_cache(maxsize=4)
def _read(
    path: Path, _version: object, keys: tuple[str | None, ...]
) -> WeatherYear | LoggedWeather:
    """Every case of a sweep names the same file."""
    if not is_epw(path):
        return read_logged_weather(path, *keys)
    if given := [name for name, value in zip(_FROM_LOG, keys, strict=True) if value]:
        raise InputError(f"{path} is an EPW file, not a trend log.", f"Remove {given[0]}.")
    return read_epw(path)


def with_altitude(site: Node) -> Node:
    """The site, at the elevation of its EPW file unless it gives its own altitude."""
    own, file = site.get("altitude"), site.get("weather", "file")
    if own and not own.source and str(own.value).strip().lower() != AUTO:
        return site
    if not (file and isinstance(file.value, str) and file.value):
        return site
    with file.blamed("weather: file"):
        path = file.path()
        if not (path.is_file() and is_epw(path)):  # whoever reads the weather says what is wrong
            return site
        year = _read(path, file_version(path), (None,) * len(_FROM_LOG))
    assert isinstance(year, WeatherYear)
    source = Source("B", f"the elevation in {path.name}")
    altitude = replace(file, value=f"{year.elevation:.0f} m", source=source)
    return site.holding(site.section("") | {"altitude": altitude})


def supersede(base: Node, top: Node) -> Node:
    """A site's earlier layers, less the way of giving the weather that `top` replaces."""
    weather = base.get("weather")
    for given, replaced in (("dry_bulb", _FROM_FILE), ("file", _CONSTANT)):
        if weather and isinstance(weather.value, dict) and top.get("weather", given):
            weather = weather.without(*replaced)
            base = base.holding(base.section("") | {"weather": weather})
    return base
