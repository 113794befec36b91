"""Read an EnergyPlus weather (EPW) file: a header, then one record for each hour of a year."""

from __future__ import annotations

import csv
import datetime
import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from plant.base import moist_air
from plant.base.errors import InputError, quoted, within
from scenarios.readers.dates import MONTHS
from scenarios.readers.series import Floats
from scenarios.readers.text import read_text
from scenarios.readers.weather import PERCENTILES, RETURN_PERIODS, WeatherYear, dew_point_of

MAX_BYTES = 30_000_000  # a year of 5-minute records is about 20 MB
MAX_RECORDS_PER_HOUR = 12

_MONTH, _DAY, _HOUR, _MINUTE, _DRY_BULB, _DEW_POINT, _HUMIDITY, _PRESSURE = 1, 2, 3, 4, 6, 7, 8, 9
_FIELDS_USED = _PRESSURE + 1
_FETCH_AGAIN = "Download the file again, or restore the missing part."


def is_epw(path: Path) -> bool:
    """Whether a file is meant as one: by its name, or by its header if it was saved as CSV."""
    if path.suffix.lower() == ".epw":
        return True
    try:
        return "DATA PERIODS" in read_text(path, MAX_BYTES)[:20_000].upper()
    except InputError:
        return False


def read_epw(path: Path) -> WeatherYear:
    """Read and check a whole year of weather."""
    text = read_text(path, MAX_BYTES)
    with within(str(path)):
        return _parse(text, path)


def _parse(text: str, path: Path) -> WeatherYear:
    opening = re.search(r'^ *"?LOCATION"? *([,;\t])', text[:2000], re.IGNORECASE | re.MULTILINE)
    if not opening:
        raise InputError(
            "this is not an EPW weather file, which starts with a LOCATION line.",
            "Name the file that ends in .epw; climate.onebuilding.org has them for most places.",
        )
    if text.count("\n") > 2 * 366 * 24 * MAX_RECORDS_PER_HOUR:
        raise InputError("the file has far more lines than a year needs.", "Keep one year.")
    rows = (
        (number, fields)
        for number, line in enumerate(text.split("\n"), start=1)
        if (fields := _split(line, opening[1], number))
    )
    header: dict[str, list[str]] = {}
    for number, fields in rows:
        header[fields[0].strip().upper()] = [field.strip() for field in fields[1:]]
        if "DATA PERIODS" in header:
            per_hour = _records_per_hour(header["DATA PERIODS"], number)
            break
    else:
        raise InputError("the header is incomplete: it has no DATA PERIODS line.", _FETCH_AGAIN)

    records = _Records(list(rows))
    records.check_complete()
    first = records.check_calendar(per_hour)
    dry_bulb = records.column(_DRY_BULB)
    records.check_temperature(dry_bulb, _DRY_BULB, "dry bulb", -90, 60)
    dew_point, humidity = records.column(_DEW_POINT), records.column(_HUMIDITY)
    # Converters that have no dew point write its mark for missing, nothing, or zero all year.
    absent = (dew_point == 99.9) | np.isnan(dew_point) | (not dew_point.any())
    absent &= (humidity > 0) & (humidity <= 110)
    dew_point[absent] = dew_point_of(dry_bulb[absent], humidity[absent])
    records.check_temperature(dew_point, _DEW_POINT, "dew point", -100, 40)
    # Published files do put the dew point a little above the dry bulb, which is read as saturated.
    records.require(
        dew_point <= dry_bulb + 5,
        _DEW_POINT,
        "the dew point, {}, is well above the dry bulb.",
        "Correct the dry bulb (field 7) or the dew point (field 8).",
    )
    location = header.get("LOCATION", [])
    elevation = _numbers(location, 9)[8]
    pressure = records.pressure(elevation)
    if not -500 <= elevation <= 9000:
        elevation = moist_air.standard_elevation(float(np.median(pressure)))
    return WeatherYear(
        path=path,
        location=location[0] if location and location[0] else path.stem,
        design=_design(header.get("DESIGN CONDITIONS", [])),
        step=3600 / per_hour,
        dry_bulb=np.roll(dry_bulb, first),
        dew_point=np.roll(dew_point, first),
        pressure=np.roll(pressure, first),
        elevation=elevation,
    )


def _split(line: str, separator: str, number: int) -> list[str]:
    """The fields of a line, without a spreadsheet's padding."""
    if '"' not in line:
        line = line.rstrip(separator + " \t")
        return line.split(separator) if line else []
    # One line at a time, so that a stray quote in a comment cannot swallow the records.
    try:
        fields = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError("the line is far too long.", _FETCH_AGAIN, f"line {number}") from None
    while fields and not fields[-1].strip():
        fields.pop()
    return fields


def _number(text: str) -> float:
    """NaN if `text` is no number. A comma that is left inside a field is a decimal comma."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return math.nan


def _numbers(fields: list[str], count: int) -> list[float]:
    return [_number(field) for field in (fields + [""] * count)[:count]]


def _records_per_hour(periods: list[str], line: int) -> int:
    count = _numbers(periods, 2)[1]
    if count not in range(1, MAX_RECORDS_PER_HOUR + 1):
        raise InputError(
            f"DATA PERIODS must give from 1 to {MAX_RECORDS_PER_HOUR} records an hour.",
            'For an hourly file, write "DATA PERIODS,1,1,Data,Sunday,1/1,12/31".',
            f"line {line}",
        )
    return int(count)


def _design(fields: list[str]) -> dict[str, float]:
    """The design dry bulbs [degC] that the header gives and that pass a check."""
    labels = [field.lower() for field in fields]

    def section(label: str) -> list[float]:
        return _numbers(fields[labels.index(label) + 1 :] if label in labels else [], 16)

    design: dict[str, float] = {}
    # The hottest month, its daily range, then a dry bulb and its wet bulb for each percentile.
    cooling = section("cooling")
    dry, wet = cooling[2:8:2], cooling[3:8:2]
    if 60 > dry[0] >= dry[1] >= dry[2] > -40 and all(w <= d for w, d in zip(wet, dry, strict=True)):
        design.update(zip(PERCENTILES, dry, strict=True))
    # After three wind speeds, the 2009 and 2013 editions have an extreme wet bulb, and those of
    # 2021 and 2025 do not. Titles are unreliable, so the numbers decide which layout this is.
    extremes = section("extremes")
    layouts = [found for start in (3, 4) if (found := _extremes(extremes[start : start + 12]))]
    if len(layouts) == 1:
        design.update(layouts[0])
    return design


def _extremes(values: list[float]) -> dict[str, float]:
    """The n-year maxima among (minimum, maximum) pairs, or nothing if they are not such pairs.

    The pairs are the mean annual extremes, their standard deviations, then each return period.
    ASHRAE derives the last from the first two by a Gumbel distribution, so they must agree.
    """
    mean, deviation = values[1], values[3]
    maxima = dict(zip(RETURN_PERIODS, values[5::2], strict=True))
    for key, years in RETURN_PERIODS.items():
        factor = -(np.euler_gamma + math.log(math.log(years / (years - 1)))) * 6**0.5 / math.pi
        # Rounding each number to 0.1 K explains a difference of up to 0.23 K.
        if not (abs(mean + factor * deviation - maxima[key]) < 0.3 and maxima[key] < 65):
            return {}
    return maxima if values[0] < mean and deviation > 0 else {}


class _Records:
    """The lines below the header, each with its line number."""

    def __init__(self, rows: list[tuple[int, list[str]]]) -> None:
        self.lines = [number for number, _ in rows]
        self.rows = [fields for _, fields in rows]

    def error(self, index: int, cause: str, fix: str) -> InputError:
        return InputError(cause, fix, f"line {self.lines[index]}")

    def column(self, field: int) -> Floats:
        return np.array([_number(row[field]) for row in self.rows])

    def require(self, valid: NDArray[np.bool_], field: int, cause: str, fix: str) -> None:
        """Stop at the first record that is not valid, with its `field` put into `cause`."""
        if not valid.all():
            index = int(np.argmin(valid))
            raise self.error(index, cause.format(quoted(self.rows[index][field])), fix)

    def check_complete(self) -> None:
        if not self.rows:
            raise InputError("the file is cut short: it has no records.", _FETCH_AGAIN)
        widths = [len(row) for row in self.rows]
        for index, width in enumerate(widths[:-1]):
            if width < _FIELDS_USED:
                cause = f"the record is cut short: it ends at field {width}."
                raise self.error(index, cause, _FETCH_AGAIN)
        usual = min(widths[:-1], default=_FIELDS_USED)
        if widths[-1] < usual or not self.rows[-1][-1].strip()[-1:].isdigit():
            raise self.error(-1, "the file is cut short, in the middle of this line.", _FETCH_AGAIN)

    def check_calendar(self, per_hour: int) -> int:
        """Every hour of a year must be there, in order from any day. The year field is ignored.

        It gives the number of records from 1 January to the first in the file.
        """
        found = np.column_stack([self.column(field) for field in (_MONTH, _DAY, _HOUR)])
        leap = bool(((found[:, 0] == 2) & (found[:, 1] == 29)).any())
        expected = np.repeat(_calendar(leap), per_hour, axis=0)
        first = int((expected[:, :2] == found[0, :2]).all(axis=1).argmax())
        expected = np.roll(expected, -first, axis=0)
        shared = min(len(found), len(expected))
        wrong = np.flatnonzero((found[:shared] != expected[:shared]).any(axis=1))
        if wrong.size:
            index = int(wrong[0])
            wanted = _hour_name(expected[index])
            if index and (found[index] == found[index - 1]).all():
                cause = f"{_hour_name(expected[index - 1])} is repeated."
                fix = "Delete the extra line, or correct the records an hour in DATA PERIODS."
            else:
                month, day, hour = (quoted(f, 10) for f in self.rows[index][_MONTH:_MINUTE])
                comes_later = (found[index:] == expected[index]).all(axis=1).any()
                cause = (
                    f"{wanted} is {'out of order' if comes_later else 'missing'}: "
                    f"this line has month {month}, day {day}, hour {hour}."
                )
                fix = "Give every hour of the year in order, numbered from 1 to 24 in each day."
            raise self.error(index, cause, fix)
        if len(found) < len(expected):
            last = _hour_name(expected[shared - 1])
            cause = f"the file is cut short: it ends at {last}, and a whole year is needed."
            raise self.error(-1, cause, _FETCH_AGAIN)
        if len(found) > len(expected):
            raise self.error(shared, "the records go on past a year.", "Keep one year.")
        if per_hour > 1:
            # Writers number the minutes from the start or the end of a step; both must rise.
            minutes = self.column(_MINUTE).reshape(-1, per_hour)
            self.require(
                (np.diff(minutes, prepend=-1) > 0).ravel(),
                _MINUTE,
                "minute {} is repeated or out of order.",
                "Put the records of each hour in order.",
            )
        return first

    def check_temperature(
        self, values: Floats, field: int, name: str, low: float, high: float
    ) -> None:
        fix = f"Write the {name} in °C in field {field + 1}, or use another weather file."
        self.require(values != 99.9, field, f"the {name} is {{}}, which means missing.", fix)
        cause = f"the {name}, {{}}, is not a number from {low} to {high} °C."
        self.require((values >= low) & (values <= high), field, cause, fix)

    def pressure(self, elevation: float) -> Floats:
        values = self.column(_PRESSURE)
        missing = ~((values > 0) & (values < 999999))
        if -500 <= elevation <= 9000:
            values[missing] = moist_air.standard_pressure(elevation)
        else:
            cause = "the pressure, {}, is missing, and the LOCATION line has no usable elevation."
            self.require(~missing, _PRESSURE, cause, "End that line with the elevation in metres.")
        self.require(
            (values >= 30000) & (values <= 120000),
            _PRESSURE,
            "the pressure, {}, is not from 30000 to 120000 Pa.",
            "Write it in Pa in field 10, or write 999999 to have it found from the elevation.",
        )
        return values


def _calendar(leap: bool) -> NDArray[np.int64]:
    """The month, day and hour of each hour in a year."""
    first = datetime.date(2000 if leap else 2001, 1, 1)
    dates = (first + datetime.timedelta(days) for days in range(365 + leap))
    days = np.repeat([(date.month, date.day) for date in dates], 24, axis=0)
    return np.column_stack([days, np.arange(len(days)) % 24 + 1])


def _hour_name(hour: NDArray[np.int64]) -> str:
    return f"hour {hour[2]} of {hour[1]} {MONTHS[hour[0] - 1]}"
