"""Draft a point map from trend logs or a list of points, for the user to correct."""

from __future__ import annotations

from collections.abc import Iterable

from plant.base import units
from plant.base.errors import InputError
from plant.cooling.tank import Tanks
from plant.equipment import Point
from plant.graph.plan import parameters
from scenarios.files.site import Site
from scenarios.readers.flags import ON_OFF
from scenarios.readers.point_lists import ListedPoint
from scenarios.readers.trends import Trends
from twin.mapping.evidence import SOURCES, Candidate
from twin.mapping.formula import trend_source
from twin.mapping.guess import Guess, guess_points
from twin.mapping.point_map import FORMAT, site_points
from twin.mapping.row import check_unit, usual_role
from twin.mapping.sources import NO_DEVICE, bacnet_type
from twin.mapping.standard import place

_SCALES = {
    "Hz": "make the unit %, with a scale of 2 if full speed is 50 Hz, or 1.667 if it is 60 Hz",
    "rpm": "make the unit %, with a scale of 100 divided by the full speed",
    "kg/s": "make the unit L/s, with a scale of 1 for water",
    "t/h": "make the unit m3/h, with a scale of 1 for water",
}
_SOUND = dict.fromkeys(("normal", "ok", "available", "present"), 1.0) | {"alarm": 0.0}


def from_trends(trends: Trends) -> list[Candidate]:
    """A candidate for each column of the logs."""
    return [Candidate(trend_source(s.name), s.name, s.unit, log=s) for s in trends.columns.values()]


def from_list(listed: Iterable[ListedPoint], address: str) -> list[Candidate]:
    """A candidate for each point that has a value. One with no BACnet object is a log's column."""
    found = []
    for each in listed:
        kind = bacnet_type(each.type) or ""
        if each.instance is None or (each.device is None and not kind):
            source = trend_source(each.name)
        elif kind:
            device = NO_DEVICE if each.device is None else each.device
            source = f"bacnet://{address}/{device}/{kind},{each.instance}"
        else:
            continue
        found.append(Candidate(source, each.name, each.unit, each.description, type=kind))
    return found


def draft(candidates: list[Candidate], site: Site) -> list[dict[str, str]]:
    """A row for each candidate, by column, or several if it is several points.

    No point is given twice, and none has the role of a command.
    """
    points, rows = site_points(site), []
    mixed = site.points.units["tank"][
        parameters(Tanks, [site.spec], [site.overrides]).stratified == 0
    ]
    named = [each for each in candidates if not each.meaning]
    guessed = guess_points(named, site.points, points, {*mixed})
    taken = {name for guess, _ in guessed if guess for name in guess.points}
    placed = place([each.meaning for each in candidates if each.meaning], site.points, taken)
    by_name, by_standard = iter(guessed), iter(placed)
    for candidate in candidates:
        guess, note = next(by_standard if candidate.meaning else by_name)
        notes = [note] if candidate.log else [candidate.name, candidate.description, note]
        row = {"source": candidate.source, "unit": candidate.unit, "format": str(FORMAT)}
        row["note"] = ". ".join(filter(None, notes))
        if guess:
            rows += [row | _mapped(candidate, guess, name, points[name]) for name in guess.points]
        else:
            rows.append(row)
    return rows


def _mapped(candidate: Candidate, guess: Guess, name: str, point: Point) -> dict[str, str]:
    row = {"point": name, "role": usual_role(name, point)}
    doubts = ["point guessed from its name"] * (candidate.name != name)
    doubts += [guess.doubt] * bool(guess.doubt)
    log = candidate.log
    try:
        check_unit(unit := candidate.unit or guess.unit, name, point)
    except InputError:
        doubts.append(_SCALES.get(unit, "the unit does not suit the point"))
    if not candidate.unit and point.dimension is not units.NUMBER:
        if guess.unit:
            row["unit"] = guess.unit
            doubts.append("unit guessed from its name")
        elif (
            point.dimension is units.TEMPERATURE
            and candidate.temperatures.size
            and "gpu" not in name
        ):
            row["unit"] = candidate.temperature_unit("")
            doubts.append("unit guessed from its values")
        else:
            doubts.append(f"no unit is stated: fill it in, or {point.unit} is taken")
    if log and log.coded:
        pairs = _states([word.lower() for word in log.states], point)
        row["states"] = "; ".join(f"{word}={value:g}" for word, value in pairs.items())
        doubts.append("states guessed")
    elif candidate.type.startswith("multi-state") and candidate.name != name:
        doubts.append("fill in the states, which BACnet counts from 1")
    return row | {"guess": "; ".join(doubts)}


def _states(words: list[str], point: Point) -> dict[str, float]:
    """Draft a row's states. "Normal" is off for an alarm, and on for the utility."""
    known = ON_OFF | (_SOUND if point.name in ("utility_ok", "present", "available") else {})
    known |= SOURCES if point.name == "on_generator" else {}
    others = [known[word] for word in words if word in known]
    unknown = 1 - others[0] if len(words) == 2 and len(others) == 1 else 0
    return {word: known.get(word, unknown) for word in words}
