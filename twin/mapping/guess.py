"""Guess which of a site's points a building system's name stands for."""

from __future__ import annotations

import re
from typing import NamedTuple

from plant.base import units
from plant.base.errors import InputError
from plant.equipment import Point
from twin.mapping.row import check_unit

# What integrators write, and the plain words that it stands for.
_SHORTHAND = {
    "evaporator": "evap evaporator",
    "chiller": "ch chlr chl chiller chillers chh km kältemaschine",
    "pump": "p pmp pump pumpe chwp pchwp schwp chp",
    "tank": "tank tes tk storage speicher",
    "tower": "ct tower",
    "cdu": "cdu",
    "rack": "rack",
    "generator": "gen genset generator",
    "ups": "ups usv",
    "it": "it",
    "primary": "pri prim primary chw schw pchw chilled loop fws htw header",
    "condenser": "cond condenser cw cdw ctw",
    "utility": "utility mains grid",
    "switch": "ats",
    "normal": "normal",
    "available": "avail available ok present healthy",
    "top": "top upper",
    "middle": "mid middle",
    "bottom": "bottom bot btm lower",
    "weather": "oa outdoor outside ambient amb weather außen",
    "supply": "supply sup sply leaving lvg outlet out",
    "return": "return ret rtn entering ent inlet in",
    "temp": "t temp tmp temperature temperatur",
    "wet": "wet wb wetbulb wbt",
    "flow": "flow flw gpm durchfluss volumenstrom",
    "dp": "dp differential diff",
    "power": "power pwr kw leistung",
    "cooling": "cooling load tons tonnage rt",
    "speed": "speed spd vfd drehzahl",
    "running": "status sts run running betrieb",
    "enable": "enable ena start ss",
    "setpoint": "sp stpt setpt setpoint sollwert",
    "charge": "charge soc",
    "leak": "leak",
    "gpu": "gpu",
    "primary supply temp": "chws chwst schws schwst htws fwst vorlauftemperatur",
    "primary return temp": "chwr chwrt schwr schwrt htwr fwrt rücklauftemperatur",
    "supply temp": "lwt lchwt swt",
    "return temp": "ewt echwt rwt",
    "condenser return temp": "ecwt",
    "weather temp": "oat drybulb außentemperatur",
    "weather wet": "oawb",
    "other": "alarm alm fault min max delta fan amps current hours runtime energy limit valve vlv "
    "bypass sec secondary hw hot boiler ahu vav zone room air dew percent ratio "
    "not fail failed loss",
}
_WORDS = {short: words.split() for words, shorts in _SHORTHAND.items() for short in shorts.split()}
_EQUIPMENT = (
    "cdu",
    "rack",
    "pump",
    "chiller",
    "tank",
    "tower",
    "generator",
    "ups",
    "weather",
    "it",
)
# The points of each kind, each with all the words that it needs. The first that fits is taken.
_POINTS = {
    "primary": {
        "dp_setpoint": "dp setpoint",
        "supply_temp": "supply temp",
        "return_temp": "return temp",
        "flow": "flow",
        "dp": "dp",
        "heat": "cooling",
    },
    "chiller": {
        "setpoint": "setpoint",
        "condenser_temp": "condenser return temp",
        "leaving_temp": "supply temp",
        "entering_temp": "return temp",
        "flow": "flow",
        "cooling": "cooling",
        "power": "power",
        "enable": "enable",
        "running": "running",
    },
    "pump": {
        "speed_setpoint": "speed setpoint",
        **{name: name for name in ("speed", "flow", "power", "enable", "running")},
    },
    "cdu": {
        "supply_setpoint": "setpoint",
        "supply_temp": "supply temp",
        "return_temp": "return temp",
        **{name: name for name in ("flow", "cooling", "power", "running")},
    },
    "rack": {
        "gpu_temp": "gpu temp",
        "inlet_temp": "return temp",
        "outlet_temp": "supply temp",
        **{name: name for name in ("flow", "power", "leak")},
    },
    "tank": {
        "temp_10": "top temp",
        "temp_05": "middle temp",
        "temp_01": "bottom temp",
        "charge": "charge",
        "flow": "flow",
    },
    "power": {"utility_ok": "utility available"},
    "tower": {"leaving_temp": "supply temp", "power": "power", "running": "running"},
    "generator": {"output": "power", "running": "running"},
    "ups": {"charge": "charge", "load": "power"},
    "weather": {"wet_bulb": "wet", "dry_bulb": "temp"},
    "it": {"power": "power"},
}
_ALONE_MEAN_NOTHING = {"top", "middle", "bottom", "normal", "available", "utility"}
_ALL_THE_IT = {"ups", "usv", "output", "total", "kw", "power", "load"}
_MEASURES = {"temp": units.TEMPERATURE, "flow": units.FLOW, "power": units.POWER}
_LABEL = re.compile(r"(?<![A-Za-z\d])[A-Z]\d{3,4}(?!\d)")


class Guess(NamedTuple):
    point: str
    doubt: int  # words that were not understood, to choose among names for the same point


def guess_point(name: str, unit: str, points: dict[str, Point]) -> Guess | None:
    """The point that a name suggests, if the site has it and the unit suits it."""
    label = _LABEL.search(name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _LABEL.sub(" ", name).replace("kW", "kw"))
    tokens = re.findall(r"[^\W\d_]+|\d{1,6}", spaced.lower().replace("set point", "setpoint"))
    meanings = [_WORDS.get(token, []) for token in tokens]
    words = {word for meaning in meanings for word in meaning}
    if not (label or {"utility", "available"} <= words or words - _ALONE_MEAN_NOTHING):
        return None
    words |= {word for word, kind in _MEASURES.items() if _measures(unit, kind)}
    kind = next((kind for kind in _EQUIPMENT if kind in words), "rack" if label else "primary")
    if "wet" in words and kind == "primary":
        kind = "weather"
    if {"switch", "normal"} <= words:  # a transfer switch's normal source
        words.add("utility")
    if {"utility", "available"} <= words:
        kind = "power"
    if kind == "it" and "cooling" in words:  # "IT load"
        words.add("power")
    if kind == "rack" and re.search("supply|return", name, re.IGNORECASE):  # supply is its inlet
        words ^= {"supply", "return"}
    if kind == "ups" and "output" in tokens and set(tokens) <= _ALL_THE_IT:
        kind = "it"
    if "other" in words and not (kind == "weather" and set(tokens) & {"air"}):
        return None
    if words == {"running"} or (set(tokens) - {"avg"}) <= {"ch", *filter(str.isdecimal, tokens)}:
        words.add("running")
    fits = (p for p, needs in _POINTS[kind].items() if set(needs.split()) <= words)
    if not (point := next(fits, "")):
        return None
    if ("setpoint" in words) != ("setpoint" in point):
        return None
    if "condenser" in words and kind != "tower" and point != "condenser_temp":
        return None
    after = (
        int(following)
        for meaning, following in zip(meanings, tokens[1:], strict=False)
        if kind in meaning and following.isdecimal()
    )
    full = _named(kind, point, next(after, None), label[0] if label else "", points)
    try:
        if full:
            check_unit(unit, full, points[full])
    except InputError:
        return None
    return Guess(full, meanings.count([])) if full else None


def _named(kind: str, point: str, number: int | None, label: str, points: dict[str, Point]) -> str:
    building = next(name[0] for name in points if name.endswith(".primary.flow"))
    places = [f"{label}.{kind}", f"site.{kind}", f"{building}.{kind}"]
    places += [f"{building}{row}.{kind}{1 if number is None else number:02}" for row in ("", "01")]
    return next((name for place in places if (name := f"{place}.{point}") in points), "")


def _measures(unit: str, dimension: units.Dimension) -> bool:
    try:
        units.parse(f"1 {unit}", dimension)
    except InputError:
        return False
    return True
