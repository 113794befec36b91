"""Draft a point map from trend logs or a list of BACnet objects, for the user to correct."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.errors import InputError
from plant.equipment import Point
from scenarios.files.site import Site
from scenarios.readers.flags import ON_OFF
from scenarios.readers.records import BacnetObject
from scenarios.readers.series import Series
from scenarios.readers.trends import Trends
from twin.mapping.formula import trend_source
from twin.mapping.guess import Guess, guess_point
from twin.mapping.point_map import FORMAT, site_points
from twin.mapping.row import check_unit, usual_role
from twin.mapping.sources import bacnet_type

_SOUND = dict.fromkeys(("normal", "ok", "available", "present"), 1.0) | {"alarm": 0.0}


class Candidate(NamedTuple):
    """Something in the building that a point might be mapped to."""

    source: str
    name: str
    unit: str
    description: str = ""
    log: Series | None = None


def from_trends(trends: Trends) -> list[Candidate]:
    """A candidate for each column of the logs."""
    return [Candidate(trend_source(s.name), s.name, s.unit, log=s) for s in trends.columns.values()]


def from_objects(objects: Iterable[BacnetObject], address: str) -> list[Candidate]:
    """A candidate for each BACnet object that has a value."""
    return [
        Candidate(
            f"bacnet://{address}/{each.device}/{kind},{each.instance}",
            each.name,
            each.unit,
            each.description,
        )
        for each in objects
        if (kind := bacnet_type(each.type))
    ]


def draft(candidates: list[Candidate], site: Site) -> list[dict[str, str]]:
    """A row for each candidate, by column. No point is given twice, and none is a command."""
    points = site_points(site)
    guesses = [_guess(candidate, points) for candidate in candidates]
    best: dict[str, int] = {}
    for index in sorted(range(len(guesses)), key=lambda i: (guesses[i] or Guess("", 0)).doubt):
        if guess := guesses[index]:
            best.setdefault(guess.point, index)
    rows = []
    for index, (candidate, guess) in enumerate(zip(candidates, guesses, strict=True)):
        notes = [] if candidate.log else [candidate.name, candidate.description]
        row = {"source": candidate.source, "unit": candidate.unit, "format": str(FORMAT)}
        if guess and best[guess.point] == index:
            row |= _mapped(candidate, guess.point, points[guess.point])
        elif guess:
            notes.append(f"This too may be {guess.point}")
        rows.append(row | {"note": ". ".join(filter(None, notes))})
    return rows


def _guess(candidate: Candidate, points: dict[str, Point]) -> Guess | None:
    name, unit, log = candidate.name, candidate.unit, candidate.log
    if name in points:
        return Guess(name, -1)
    both = filter(None, (guess_point(text, unit, points) for text in (candidate.description, name)))
    # The primary loop is what is taken when no equipment is named.
    guess = min(both, key=lambda each: ".primary." in each.point, default=None)
    if guess is None:
        return None
    point = points[guess.point]
    is_state = point.dimension is units.NUMBER
    if log is None:
        return guess if is_state != ("analog" in candidate.source) else None
    known = log.values[~np.isnan(log.values)]
    looks_like_state = bool(log.states) or np.isin(known, (0, 1, 2)).all()
    return guess if (looks_like_state if is_state else not log.states) else None


def _mapped(candidate: Candidate, name: str, point: Point) -> dict[str, str]:
    row = {"point": name, "role": usual_role(name, point)}
    doubts = ["point guessed from its name"] * (candidate.name != name)
    log, said = candidate.log, candidate.name.lower()
    try:
        check_unit(candidate.unit, name, point)
    except InputError:
        doubts.append("the unit does not suit the point")
    if not candidate.unit and point.dimension is not units.NUMBER:
        known = log.values[~np.isnan(log.values)] if log else np.zeros(0)
        if point.dimension is units.TEMPERATURE and known.size and "gpu" not in name:
            row["unit"] = "degF" if np.median(known) > 40 else "degC"
            doubts.append("unit guessed from its values")
        elif point.unit == "kW" and re.search(r"(?<![a-z])(rt|tr|tonnage)(?![a-z])", said):
            row["unit"] = "ton"
            doubts.append("unit guessed from its name")
        else:
            doubts.append(f"no unit is stated: fill it in, or {point.unit} is taken")
    if log and log.coded:
        pairs = _states([word.lower() for word in log.states], point)
        row["states"] = "; ".join(f"{word}={value:g}" for word, value in pairs.items())
        doubts.append("states guessed")
    elif "multi-state" in candidate.source and not log and candidate.name != name:
        doubts.append("fill in the states, which BACnet counts from 1")
    return row | {"guess": "; ".join(doubts)}


def _states(words: list[str], point: Point) -> dict[str, float]:
    """Draft a row's states. "Normal" is off for an alarm, and on for the utility."""
    known = ON_OFF | (_SOUND if point.name == "utility_ok" else {})
    others = [known[word] for word in words if word in known]
    unknown = 1 - others[0] if len(words) == 2 and len(others) == 1 else 0
    return {word: known.get(word, unknown) for word in words}
