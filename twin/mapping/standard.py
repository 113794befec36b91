"""Place the sources whose meaning a standard gives, so that only their equipment is in doubt."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from plant.points.point_list import PointList
from twin.mapping.evidence import Meaning
from twin.mapping.guess import Guess, Outcome


def place(meanings: Sequence[Meaning], site: PointList, taken: Collection[str]) -> list[Outcome]:
    """Each is of the unit that has its owner's name, or else of the only one. None is `taken`."""
    keys = {key for each in meanings for key in each.keys if key in site.blocks}
    points = {key: list(site.blocks[key].names()) for key in keys}
    named = defaultdict(set)
    for key in keys:
        for point in points[key]:
            equipment = point.rpartition(".")[0]
            for name in (equipment, *equipment.split(".", 1)):
                named[key, _plain(name)].add(point)

    def offer(meaning: Meaning) -> tuple[list[str], bool]:
        """Points that it may be, and whether that rests on its owner's name."""
        names = [(key, _plain(name)) for key in meaning.keys for name in meaning.owner]
        own = sorted({point for name in names for point in named[name]})
        return own or [p for key in meaning.keys for p in points.get(key, ())[:2]], bool(own)

    offers = list(map(offer, meanings))
    claims = Counter((own[0], by_name) for own, by_name in offers if len(own) == 1)

    def outcome(meaning: Meaning, own: list[str], by_name: bool) -> Outcome:
        if len(own) != 1:
            return Outcome(None, f"Name its point, such as {own[0]}" if own else "")
        rivals = claims[own[0], True] + (0 if by_name else claims[own[0], False])
        if rivals > 1 or own[0] in taken:
            return Outcome(None, f"This is one of several that may be {own[0]}")
        return Outcome(Guess((own[0],), doubt=meaning.doubt))

    return [outcome(meaning, *each) for meaning, each in zip(meanings, offers, strict=True)]


def _plain(name: str) -> str:
    """Without case, punctuation or leading zeros: "Chiller-1" is "chiller01"."""
    return " ".join(part.lstrip("0") for part in re.findall(r"[^\W\d_]+|\d+", name.lower()))
