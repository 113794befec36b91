"""The keys that describe the outdoor air, in a site or in an event."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

import numpy as np
from pydantic import model_validator

from plant import moist_air, units
from plant.errors import InputError, within
from plant.spec import AUTO, Section, key
from scenarios.files.document import Node
from scenarios.readers.epw import read_epw
from scenarios.readers.text import stamp
from scenarios.readers.weather import WeatherWindow, WeatherYear

_DEW_POINT = 15.0
_CONSTANT, _FROM_FILE = ("dry_bulb", "wet_bulb"), ("file", "start")


class WeatherSpec(Section):
    """The outdoor air: a constant temperature, or an EPW file."""

    dry_bulb: float | None = key(
        None,
        "Constant outdoor air. Without a file: 35 °C.",
        units.TEMPERATURE,
        "-60 degC",
        "65 degC",
    )
    wet_bulb: float | None = key(
        AUTO, "With dry_bulb. Auto: a 15 °C dew point.", units.TEMPERATURE, "-60 degC", "45 degC"
    )
    file: str | None = key(None, "An EPW weather file, in place of dry_bulb.")
    start: str | None = key(
        None,
        'Where in the file the run begins: "hottest" (the default), a date such as "7 Aug 16:00", '
        'or a design value from its header: "0.4%", "1%", "2%", "5-year" up to "50-year".',
    )

    @model_validator(mode="after")
    def _one_or_the_other(self) -> WeatherSpec:
        if self.file and (self.dry_bulb is not None or self.wet_bulb is not None):
            raise InputError("there is both a file and a temperature.", "Keep one of them.", "file")
        if self.start and not self.file:
            raise InputError(
                "there is no file to start in.", "Add a file, or remove this.", "start"
            )
        if self.wet_bulb is not None and self.wet_bulb > self.constant:
            raise InputError("this is above the dry bulb.", "Lower it.", "wet_bulb")
        return self

    @property
    def constant(self) -> float:
        """The dry bulb [°C] when there is no file."""
        return 35.0 if self.dry_bulb is None else self.dry_bulb

    def window(self, given: Node, duration: float) -> WeatherWindow:
        """The weather for `duration` [s]. `given` is the section that these keys came from."""
        file = given.get("file")
        if self.file and file:
            with within("file"):
                year = _year(file.path(), stamp(file.path()))
            with within("start"):
                return year.window(self.start or "hottest", duration)
        pressure = moist_air.standard_pressure(0.0)
        wet_bulb: float | np.ndarray | None = self.wet_bulb
        if wet_bulb is None:
            humidity = moist_air.humidity_ratio(_DEW_POINT, pressure)
            wet_bulb = moist_air.wet_bulb(self.constant, humidity, pressure)
        return WeatherWindow(np.zeros(1), np.full(1, self.constant), np.full(1, wet_bulb), "")


@lru_cache(maxsize=4)
def _year(path: Path, _stamp: object) -> WeatherYear:
    """Every case of a sweep names the same file."""
    return read_epw(path)


def supersede(base: Node, top: Node) -> Node:
    """A site's earlier layers, less the way of giving the weather that `top` replaces."""
    weather = base.get("weather")
    for given, replaced in (("dry_bulb", _FROM_FILE), ("file", _CONSTANT)):
        if weather and isinstance(weather.value, dict) and top.get("weather", given):
            weather = weather.without(*replaced)
            base = base.holding(base.section("") | {"weather": weather})
    return base
