"""A site's own names for its equipment, such as "CH-1". They are shown, and never addressed."""

from __future__ import annotations

import re

from plant.base.errors import quoted, suggest
from plant.points.point_list import PointList
from scenarios.files.document import Node

_LONGEST = 40


def read_names(given: Node | None, points: PointList) -> dict[str, str]:
    """By equipment. A unit beyond the site's count is passed over, so that a study may vary it."""
    if given is None or given.value is None:
        return {}
    known = {str(name) for units in points.units.values() for name in units.ravel()}
    forms, found = set(map(_form, known)), {}
    for label, node in given.section("names").items():
        equipment = label if "." in label else f"{label}.rack"
        if _form(equipment) not in forms:
            fix = suggest(label, sorted(known), "names of equipment")
            raise node.error("names", f"{quoted(label)} is not a rack's label or equipment.", fix)
        text = " ".join(node.text(f"names: {label}").split())
        if len(text) > _LONGEST or not text.isprintable():
            fix = f"Give up to {_LONGEST} characters that can be printed."
            raise node.error(f"names: {label}", f"{quoted(text)} cannot be shown.", fix)
        if equipment in known:
            found[equipment] = text
    return found


def _form(equipment: str) -> str:
    """What "A.chiller01" has in common with "B.chiller12", and "A073.rack" with "A0712.rack"."""
    return re.sub(r"\d", "0", re.sub(r"^[A-Z](\d{3})?(?(1)\d?)", r"A\1", equipment))
