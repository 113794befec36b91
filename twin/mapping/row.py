"""One row of a point map: a point of the twin, its source, and how to get from one to the other."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from plant.base import units
from plant.base.errors import InputError, quoted, suggest, within
from plant.equipment import Point
from scenarios.files.possible import Bounds, on_any_site
from scenarios.readers.records import column_key
from scenarios.readers.unit_names import unit_name
from twin.mapping.formula import Formula, parse_formula
from twin.mapping.sources import (
    ModbusSource,
    PrometheusSource,
    RedfishSource,
    Source,
    TrendSource,
)

Role = Literal["drive", "compare", "command"]
_ROLES: dict[str, Role] = {"drive": "drive", "compare": "compare", "command": "command"}
_TYPES = {f"{kind}{bits}": f"{kind}{bits}" for kind in ("int", "uint") for bits in (16, 32, 64)}
_TYPES |= {"float32": "float32", "float64": "float64", "bit": "bit", "bool": "bit"}
_WORD_ORDERS = {"high_first": "high_first", "low_first": "low_first"}
_WORD_ORDERS |= {"big": "high_first", "little": "low_first"}
_WORD_ORDERS |= {"abcd": "high_first", "cdab": "low_first", "badc": "BADC", "dcba": "DCBA"}
_FLAGS = dict.fromkeys(("yes", "y", "true", "1", "x", "wahr", "vrai"), True)
_FLAGS |= dict.fromkeys(("no", "n", "false", "0", "falsch", "faux"), False)


@dataclass(frozen=True, eq=False)
class MapRow:
    """A checked row. `low` and `high` are in the unit of the point list."""

    point: str
    declared: Point
    role: Role
    source: Formula
    unit: str  # of the source after `scale` and `offset`; empty if the row states none
    type: str  # of Modbus registers
    word_order: str
    scale: float
    offset: float
    invalid: tuple[float, ...]  # raw values that mean "no reading"
    states: dict[str | float, float]  # from a raw number, or a word in lower case
    invert: bool
    poll: float | Literal["cov"] | None  # [s]
    low: float
    high: float
    guess: str  # why a drafted row may be wrong; empty once the user has confirmed it
    place: str
    possible: Bounds  # what the point can be, even in a failure, in the unit of the point list
    rate: float = math.inf  # the most that a command may change in a second
    release: float | Literal["coil"] | None = None  # how a command is given up
    note: str = ""

    @property
    def is_logged(self) -> bool:
        """Whether its sources are columns of logs, rather than live."""
        return isinstance(self.source.sources[0], TrendSource)

    def value(self, raw: Mapping[Source, Any], unit: str = "") -> Any:
        """The point's value in the unit of the point list, and NaN where it is not known.

        `raw` has a number or an array for each source. `unit` stands in if the row has none.
        """
        readings = {source: self._reading(raw[source]) for source in self.source.sources}
        value = self.source.evaluate(readings) * self.scale + self.offset
        if unit := self.unit or unit:
            value = units.convert(value, self.declared.dimension, unit, self.declared.unit)
        if self.invert:
            value = self.declared.high - value
        return np.where((value >= self.low) & (value <= self.high), value, np.nan)

    def believed(self, values: Any) -> Any:
        """The point's values, in the unit of the point list, with NaN for what cannot be true."""
        low, high = self.possible
        return np.where((values >= low) & (values <= high), values, np.nan)

    def raw(self, value: float) -> float:
        """What its one source must hold for the point to have this value. NaN if no state does."""
        if self.invert:
            value = self.declared.high - value
        if self.unit:
            value = units.convert(value, self.declared.dimension, self.declared.unit, self.unit)
        raw = (value - self.offset) / self.scale
        if not self.states:
            return raw
        alike = (key for key, to in self.states.items() if math.isclose(to, raw, abs_tol=1e-9))
        return next((float(key) for key in alike if key not in self.invalid), math.nan)

    def _reading(self, raw: Any) -> Any:
        raw = np.where(np.isin(raw, self.invalid), np.nan, raw)
        if not self.states:
            return raw
        numbered = [(key, to) for key, to in self.states.items() if isinstance(key, float)]
        state = np.full(raw.shape, np.nan)
        for key, to in numbered:
            state[raw == key] = to
        return state


def usual_role(name: str, point: Point) -> Role:
    """The load, the weather, run states and set points steer a model. The rest is compared."""
    load = f".{name}".endswith((".it.power", ".rack.power"))
    return "drive" if load or name.startswith("site.") or point.kind != "measurement" else "compare"


def check_unit(unit: str, name: str, point: Point) -> None:
    """Refuse a unit that is not known, or that measures something else than the point does."""
    if point.dimension is units.NUMBER:
        if unit and not (name.endswith(".noise") and unit.lower().startswith("db")):
            cause = f"{name} is a state or a plain number, so it cannot be in {quoted(unit)}."
            raise InputError(cause, "Remove the unit, or correct the point.")
        return
    try:
        units.parse(f"1 {unit or point.unit}", point.dimension)
    except InputError as error:
        dimension = point.dimension
        examples = " or ".join(dict.fromkeys((dimension.si, dimension.us.removeprefix("delta_"))))
        fix = f"Write a unit such as {examples} in the map's unit column, with a scale if need be."
        cause = error.cause.replace(quoted(f"1 {unit}"), quoted(unit))
        raise InputError(f"{name}: {cause}", fix) from None


def parse_row(cells: dict[str, str], point: Point, place: str) -> MapRow:
    """Check the cells of a row, by column. An absent column is an empty cell."""
    name = cells["point"]
    with within("source"):
        source = parse_formula(cells.get("source", ""))
    unit = unit_name(cells.get("unit", "").strip("[]."))
    with within("unit"):
        check_unit(unit, name, point)
    unit = "" if point.dimension is units.NUMBER else unit
    role = _choice(cells, "role", _ROLES) or usual_role(name, point)
    low, high = (_limit(cells, column, unit, point) for column in ("min", "max"))
    if role == "command":
        for column, limit in (("min", low), ("max", high)):
            if math.isfinite(limit) and not point.low <= limit <= point.high:
                cause = f"{limit:.4g} {point.unit} is outside what {name} can be set to."
                fix = f"Check the unit: its range is {point.low:g} to {point.high:g} {point.unit}."
                raise InputError(cause, fix, column)
        low, high = max(low, point.low), min(high, point.high)
    registers = [s for s in source.sources if isinstance(s, ModbusSource)]
    one_bit = all(s.table in ("coil", "discrete") or s.bit is not None for s in registers)
    row = MapRow(
        point=name,
        note=cells.get("note", ""),
        declared=point,
        role=role,
        source=source,
        unit=unit,
        type=_choice(cells, "type", _TYPES) or ("bit" if one_bit else "uint16") * bool(registers),
        word_order=_choice(cells, "word_order", _WORD_ORDERS) or "high_first",
        scale=_number(cells.get("scale") or "1", "scale"),
        offset=_number(cells.get("offset") or "0", "offset"),
        invalid=tuple(_number(each, "invalid") for each in _invalid(cells.get("invalid", ""))),
        states=_states(cells.get("states", ""), point),
        invert=bool(_choice(cells, "invert", _FLAGS)),
        poll=_poll(cells.get("poll", "")),
        low=low,
        high=high,
        guess=cells.get("guess", "") if _FLAGS.get(cells.get("guess", "").lower(), True) else "",
        place=place,
        possible=on_any_site(point),
    )
    _check_together(row)
    if role == "command":
        row = replace(row, rate=_rate(cells.get("rate", ""), row), release=_release(cells, row))
    if "int" in row.type and not all(value.is_integer() for value in row.invalid):
        fix = "Write the register's own value, before any scale and with no separators."
        raise InputError(f"a register of type {row.type} holds only whole numbers.", fix, "invalid")
    if registers and one_bit != (row.type == "bit"):
        fix = 'Coils, discrete inputs and registers with "?bit=N" are of type bit; others are not.'
        raise InputError(f"the source cannot be of type {row.type}.", fix, "type")
    return row


def _check_together(row: MapRow) -> None:
    point, sources = row.declared, row.source.sources
    if not row.scale:
        raise InputError("a scale of 0 would hide every value.", "Empty the cell for 1.", "scale")
    if row.low >= row.high:
        fix = "Put the lower value in min, in the row's unit and within the point's range."
        raise InputError("no value lies between min and max.", fix, "min")
    if row.invert and not (point.high == 1 or point.dimension is units.SHARE):
        fix = "Empty the cell. To change a sign, write -1 as the scale."
        raise InputError("only an on/off state or a percentage can be inverted.", fix, "invert")
    logged = [isinstance(source, TrendSource) for source in sources]
    if any(logged) != all(logged):
        raise InputError("a log cannot be mixed with a live source.", "Use one kind.", "source")
    if not any(logged) and any(isinstance(key, str) for key in row.states):
        fix = 'Write the numbers that the device sends, as in "1=0; 2=1".'
        raise InputError("only a log has states in words.", fix, "states")
    only_polled = ModbusSource | PrometheusSource | RedfishSource
    if row.poll == "cov" and any(isinstance(source, only_polled) for source in sources):
        raise InputError("this source has no change-of-value reports.", 'Write "1 s", say.', "poll")
    if any(isinstance(source, RedfishSource) and source.writable for source in sources):
        if row.role != "command" or point.name != "power_cap":
            fix = "To read it, name a property, as in .../EnvironmentMetrics#/PowerWatts/Reading."
            raise InputError("a chassis alone is only for setting a power cap.", fix, "source")
        if not 0 < row.scale < 1:
            fix = "Give 100 over the GPUs' rated watts: 0.0011574 for 86,400 W."
            raise InputError("a scale is needed, from watts to per cent.", fix, "scale")
    if row.role != "command":
        return
    if point.kind != "command":
        cause = f"{row.point} is a {point.kind}, and only a command can be written."
        raise InputError(cause, "Write drive or compare.", "role")
    first = sources[0]
    if len(row.source.steps) > 1 or isinstance(first, TrendSource) or not first.writable:
        fix = "Name one BACnet output or value, or one Modbus holding register or coil."
        raise InputError("this cannot be written, and the role is command.", fix, "source")


def _choice(cells: dict[str, str], column: str, choices: Mapping[str, Any]) -> Any:
    if not (text := cells.get(column, "")):
        return None
    if (key := column_key(text)) not in choices:
        fix = "Write yes or no." if choices is _FLAGS else suggest(key, choices)
        raise InputError(f"{quoted(text)} is not one of the choices.", fix, column)
    return choices[key]


def _number(text: str, column: str) -> float:
    if re.fullmatch(r"0x[0-9a-f]{1,16}", text, re.IGNORECASE):
        return float(int(text, 16))
    with within(column):
        return units.parse(text, units.NUMBER)


def _invalid(text: str) -> list[str]:
    return [part for part in re.split(r"[;|]|,?\s+(?!\d{3}\b)|,(?=-)", text) if part.strip()]


def _limit(cells: dict[str, str], column: str, unit: str, point: Point) -> float:
    """`min` or `max`, which is in the row's unit unless it has its own."""
    if not (text := cells.get(column, "")):
        return -math.inf if column == "min" else math.inf
    if text[-1].isdigit():
        text = f"{text} {unit or point.unit}"
    with within(column):
        return float(f"{units.to_shown(units.parse(text, point.dimension), point.dimension):.12g}")


def _rate(text: str, row: MapRow) -> float:
    """`rate`, in the unit of the point list each second."""
    if not text:
        return math.inf
    point = row.declared
    if point.dimension is units.NUMBER:
        raise InputError("a state has no rate of change.", "Empty the cell.", "rate")
    fix = f'Write the most that it may change and in what time, as in "10 {point.unit}/min".'
    amount, _, time = text.rpartition("/")
    is_temperature = point.dimension is units.TEMPERATURE
    dimension = units.DIFFERENCE if is_temperature else point.dimension
    try:
        change = units.to_shown(units.parse(amount, dimension), dimension)
        rate = change / units.parse(f"1 {time}", units.TIME)
    except (InputError, ZeroDivisionError):
        rate = 0.0
    if not rate > 0 or amount.strip()[-1].isdigit():
        raise InputError(f"{quoted(text)} is not a rate.", fix, "rate")
    return rate


def _release(cells: dict[str, str], row: MapRow) -> float | Literal["coil"] | None:
    if not (text := cells.get("release", "")):
        return None
    source = row.source.sources[0]
    if text.lower() != "coil":
        value = _limit(cells, "release", row.unit, row.declared)
        if not row.low <= value <= row.high:
            raise InputError("it is not between min and max.", "Give a value that is.", "release")
        return value
    if not isinstance(source, ModbusSource) or source.table != "holding":
        raise InputError("only a holding register has a coil.", "Empty the cell.", "release")
    return "coil"


def _states(text: str, point: Point) -> dict[str | float, float]:
    states: dict[str | float, float] = {}
    for pair in filter(str.strip, re.split(r"[;|,]|(?<=[=:]\d)\s+", text)):
        found = re.fullmatch(r"\s*(.+?)\s*[=:]\s*(-?\d+(?:\.\d+)?)\s*", pair[:200])
        if not found:
            fix = (
                'Give each state of the source its value here, as in "1=0; 2=1" or "Off=0; Run=1".'
            )
            raise InputError(f"{quoted(pair.strip())} is not STATE=VALUE.", fix, "states")
        key = float(found[1]) if re.fullmatch(r"-?\d+(\.\d+)?", found[1]) else found[1].lower()
        if key in states:
            raise InputError(f"{quoted(found[1])} is given twice.", "Keep one.", "states")
        states[key] = float(found[2])
        if point.dimension is units.NUMBER and not point.low <= states[key] <= point.high:
            fix = f"The point's states run from {point.low:g} to {point.high:g}."
            raise InputError(f"{found[2]} is not a state of this point.", fix, "states")
    return states


def _poll(text: str) -> float | Literal["cov"] | None:
    if not text:
        return None
    if text.lower() == "cov":
        return "cov"
    with within("poll"):
        seconds = units.parse(f"{text} s" if text[-1].isdigit() else text, units.TIME)
        if not 0.1 <= seconds <= 86400:
            raise InputError(
                f"{quoted(text)} is out of range.", "Write from 0.1 s to 24 h, or cov."
            )
    return seconds
