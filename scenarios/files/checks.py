"""What a scenario adds to the site's limits, under `checks`, and takes from them, under `waive`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from plant.base import units
from plant.base.errors import InputError, quoted, suggest, within
from plant.base.spec import Spec, key
from plant.points.point_list import Selection
from scenarios.files.document import Node, validate
from scenarios.files.point_values import read_value
from scenarios.files.site import Limits, Site
from scenarios.metrics import METRICS, MUST_BE_ZERO

WAIVABLE = (*Limits.model_fields, *MUST_BE_ZERO)


class CheckSpec(Spec):
    """One item under `checks`."""

    name: str | None = key(None, "Its name in reports.")
    point: str | None = key(None, "A glob of points, whose true values are checked at every step.")
    metric: str | None = key(None, "A metric of summary.json, in place of point.")
    min: str | None = key(None, "The lowest value that passes.")
    max: str | None = key(None, "The highest value that passes.")


@dataclass(frozen=True, eq=False)
class Check:
    """One bound, in the unit of the point list or of the metric."""

    name: str
    subject: str
    """A metric's name, or a glob of points."""
    selection: Selection
    """Empty for a metric."""
    dimension: units.Dimension
    sign: int
    """1 for an upper bound and −1 for a lower one."""
    limit: float
    within: float = 0.0


def read_checks(given: Node, name: str, site: Site) -> list[Check]:
    """The bounds in one item: two, if it has both `min` and `max`."""
    spec = validate(CheckSpec, given, name)
    try:
        subject, selection, dimension = _subject(spec, site)
        bounds = {word: text for word in ("min", "max") if (text := getattr(spec, word))}
        if not bounds:
            raise InputError("there is nothing to check against.", 'Add a "max" or a "min".')
        limits = {
            word: _limit(word, text, dimension, bool(selection)) for word, text in bounds.items()
        }
        if limits.get("min", -1e300) > limits.get("max", 1e300):
            raise InputError("this is above max, so nothing could pass.", "Lower it.", "min")
    except InputError as error:
        raise given.locate(error, f"{name}: ") from None
    checks = []
    for word, limit in limits.items():
        label = f"{subject} {word} {bounds[word]}"
        label = f"{spec.name} ({word})" if spec.name and len(limits) > 1 else spec.name or label
        checks.append(
            Check(label, subject, selection, dimension, 1 if word == "max" else -1, limit)
        )
    return checks


def read_waivers(items: Sequence[Node]) -> tuple[str, ...]:
    """Read the limits that a scenario waives. Each is named in full: there is no glob."""
    names = [item.text("waive").removeprefix("limits.") for item in items]
    for name, item in zip(names, items, strict=True):
        if name not in WAIVABLE:
            cause = f"{quoted(name)} is not a limit that can be waived."
            raise item.error("waive", cause, f"Name any of: {', '.join(WAIVABLE)}.")
    return tuple(dict.fromkeys(names))


def _subject(spec: CheckSpec, site: Site) -> tuple[str, Selection, units.Dimension]:
    if spec.metric and not spec.point:
        if spec.metric not in METRICS:
            cause = f"{quoted(spec.metric)} is not a metric."
            raise InputError(cause, suggest(spec.metric, METRICS, "metrics"), "metric")
        return spec.metric, {}, METRICS[spec.metric].dimension
    if spec.metric or not spec.point:
        raise InputError("a check needs a point or a metric, and not both.", "Give one of them.")
    with within("point"):
        selection = site.points.select(spec.point)
    first, *others = selection
    for other in others:
        if other.point.unit != first.point.unit:
            cause = f"{quoted(spec.point)} matches {first.key} and {other.key}, whose units differ."
            raise InputError(cause, "Narrow it, or write one check for each.", "point")
    return spec.point, selection, first.point.dimension


def _limit(word: str, text: str, dimension: units.Dimension, of_point: bool) -> float:
    """Parse a check's bound. A metric's may be a bare number, since its name gives its unit."""
    with within(word):
        if not of_point and text.strip().lstrip("+-").replace(".", "", 1).isdecimal():
            return units.parse(text, units.NUMBER)
        value = read_value(text, dimension)
        if dimension is units.SHARE and "%" not in text and value > 100:
            raise InputError(f"{quoted(text)} has no unit.", f"Write {quoted(f'{text}%')}.")
        return value
