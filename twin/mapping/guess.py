"""Guess which of a site's points each of a building's sources is. In doubt, guess none."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from plant.equipment import Point
from plant.points.point_list import PointList
from twin.mapping.defaults import complete
from twin.mapping.evidence import RESCALED, Candidate
from twin.mapping.habits import Habits
from twin.mapping.patterns import Pattern
from twin.mapping.phrase import Phrase
from twin.mapping.tank_sensors import Sensor, place_sensors
from twin.mapping.targets import Member, Target, Targets, numbered
from twin.mapping.vocabulary import FEEDBACK, FLUIDS, SIDES
from twin.mapping.words import chunks

# Any one of several sensors will do for these. Several flows or powers are parts of a whole.
_SAMPLED = ("degC", "kPa")
# Tags that are often said in passing, as in "CH-1 Main Breaker".
_WEAK = frozenset(("header", "facility", "mechanical"))
# What a tank's thermometers are called, besides their numbers.
_HEIGHTS = {"level", "lvl", "layer", "zone", "node", "probe", "rtd", "height", "elev", "strat"}

# What shows that a name with no equipment is from a machine of each kind.
_SIGNS = {"chiller": "chilled/condenser/warm !status !running !enable !power", "ups": "battery"}
_SIGNS |= {"cdu": "primary/secondary/coolant", "crah": "air/fan", "generator": "fuel"}


class Guess(NamedTuple):
    """One source may be several points, such as the set point of every chiller."""

    points: tuple[str, ...]
    rank: tuple[int, ...] = ()
    """The lowest is the best, both among a source's guesses and among a point's."""
    unit: str = ""
    """One that the name states."""
    place: tuple[str, ...] = ()
    """Sources of one rank that differ in this cannot both be the point, so neither is taken."""
    doubt: str = ""


class Outcome(NamedTuple):
    guess: Guess | None
    note: str = ""


def guess_points(
    candidates: list[Candidate], site: PointList, points: Mapping[str, Point], mixed: set[str]
) -> list[Outcome]:
    """What each source is. No point is given twice. The `mixed` tanks have one temperature."""
    matcher = _Matcher(candidates, site, points, mixed)
    guesses, notes = list[list[Guess]](), list[str]()
    for candidate, phrases in zip(candidates, matcher.habits.phrases, strict=True):
        sure, note = matcher.guesses(candidate, phrases)
        guesses.append(sure)
        notes.append(note)
    for index, name, doubt in place_sensors(list(matcher.tank_sensors(candidates, guesses))):
        guesses[index] = [Guess((name,), (1,), matcher.habits.phrases[index][0].unit, doubt=doubt)]

    rivals = defaultdict[tuple[str, tuple[int, ...]], set[tuple[str, ...]]](set)
    for each in (each for own in guesses for each in own):
        rivals[each.points[0], each.rank].add(each.place)
    chosen, taken, settled = dict[int, Guess](), set[str](), set[int]()
    offers = [(each.rank, index, each) for index, own in enumerate(guesses) for each in own]
    for _, index, each in sorted(offers, key=lambda offer: offer[:2]):
        first, free = each.points[0], tuple(name for name in each.points if name not in taken)
        if index in settled:
            continue
        if not free:
            notes[index] = notes[index] or f"This too may be {first}"
        elif len(rivals[first, each.rank]) > 1:
            notes[index] = f"This is one of several that may be {first}: choose one, or add them up"
            settled.add(index)
        else:
            chosen[index], notes[index] = each._replace(points=free), ""
            taken.update(free)
            settled.add(index)
    return [Outcome(chosen.get(index), note) for index, note in enumerate(notes)]


class _Matcher:
    """Finds the points that fit a name, its unit and its values."""

    def __init__(
        self,
        candidates: list[Candidate],
        site: PointList,
        points: Mapping[str, Point],
        mixed: set[str],
    ):
        self.mixed = mixed
        self.targets, self.points, self.buildings = Targets(site), points, site.buildings
        self.halls = {"".join(chunks(each.name)): f"{each.name}.room" for each in site.shape.halls}
        letters = site.buildings if len(site.buildings) > 1 else ()
        counts = {kind: site.units[kind].shape[1] for kind in ("chiller", "crah", "cdu")}
        self.habits = habits = Habits(candidates, self.targets.own, letters, counts)
        self.cw = "condenser" if habits.tags & {"chilled", "evaporator"} else ""
        has_towers = site.units["tower"].size or self.targets.condensers
        if not self.cw and (habits.cw_is_not_condenser or not has_towers):
            self.cw = "chilled"
        # Waters that are numbered as the site's chillers are, in a list that names no chiller.
        waters = habits.numbers["", frozenset()]
        self.waters_are_chillers = len(waters) == counts["chiller"] > 1 and not habits.chillers

    def guesses(self, candidate: Candidate, phrases: list[Phrase]) -> tuple[list[Guess], str]:
        """Those that can be drafted, and a note on one that cannot."""
        if candidate.name in self.points:
            return [Guess((candidate.name,), (0,))], ""
        # What either text says of an alarm, a set point or other equipment goes for both.
        said = frozenset().union(*(each.tags for each in phrases))
        if any("other" in self._completed(candidate, each).tags for each in phrases):
            return [], ""
        # The text that says more is read: one with equipment, or else one with a fluid.
        phrases = (
            [each for each in phrases if each.subject]
            or [each for each in phrases if each.tags & FLUIDS]
            or [each for each in phrases if each.tags]
        )
        found, note = list[list[Guess]](), ""
        for phrase in phrases:
            phrase = phrase._replace(tags=phrase.tags | said & {"setpoint", "command"})
            if self.waters_are_chillers and phrase.extra_ids and not phrase.subject:
                phrase = phrase._replace(subject="chiller", ids=phrase.extra_ids, extra_ids=())
            if "weather" in phrase.tags and phrase.subject in ("chiller", "tower", "dry_cooler"):
                tags = phrase.tags - {phrase.subject, "named"}  # its own thermometer for the air
                phrase = phrase._replace(subject="weather", own="", tags=tags, extra_ids=("1",))
            names = (text + "".join(phrase.ids) for text in phrase.texts if phrase.ids)
            if phrase.subject == "aisle" and (hall := self.halls.keys() & set(names)):
                phrase = phrase._replace(own=self.halls[min(hall)], ids=())  # "DH2" is not row 2
            phrase = self._completed(candidate, phrase)
            matches = sorted(self._matches(candidate, phrase), key=lambda each: each.rank)
            if not matches:
                continue
            best = [each.points[0] for each in matches if each.rank == matches[0].rank]
            if len(set(best)) > 1:
                note = f"This may be {best[0]}, or {best[1]}" + ", or another" * (len(best) > 2)
            elif unknown := self._unknown(phrase):
                note = f'This may be {best[0]}, but "{unknown[0]}" is not understood'
                if not phrase.subject:
                    return [], note
            else:
                ranks = Counter(rank for _, rank in {each[:2] for each in matches})
                found.append([each for each in matches if ranks[each.rank] == 1])
        if len({each[0].points for each in found}) > 1:
            one, other = (each[0].points[0] for each in found)
            return [], f"Its name suggests {one}, and its description {other}"
        return (found[0], "") if found else ([], note)

    def _elsewhere(self, phrase: Phrase) -> list[str]:
        """The words of its path that may name other equipment, if it names none itself."""
        strange = [text for text in phrase.path if text not in self.habits.plant_words]
        is_plant = phrase.tags & FLUIDS and "".join(strange).isdigit()  # as in "Plant 2 CHWS"
        return [] if phrase.subject or phrase.own or is_plant else strange

    def _unknown(self, phrase: Phrase) -> list[str]:
        """The words that rule a guess out."""
        qualifiers = [text for text in phrase.qualifiers if text not in self.habits.plant_words]
        return [*qualifiers, *self._elsewhere(phrase)]

    def _completed(self, candidate: Candidate, phrase: Phrase) -> Phrase:
        unit = candidate.unit or phrase.unit
        facts = self.habits.facts | candidate.facts(unit)
        if not (phrase.own or phrase.ids):
            facts |= {"UNNUMBERED"}
        if phrase.own in self.mixed:
            facts |= {"MIXED"}
        strange = {*phrase.unknown, *(() if phrase.subject else phrase.path)}
        if not all(map(str.isdigit, strange - self.habits.plant_words)):
            facts |= {"UNKNOWN"}
        phrase = complete(phrase, facts)
        water = {candidate.water(phrase.tags, unit, self.cw)} if "cw" in phrase.tags else set()
        return phrase._replace(tags=phrase.tags - {"cw"} | water)

    def _matches(self, candidate: Candidate, phrase: Phrase) -> Iterator[Guess]:
        unit, tags = candidate.unit or phrase.unit, phrase.tags
        elsewhere = bool(self._elsewhere(phrase))
        strange = [text for text in phrase.unknown if text not in self.habits.plant_words]
        doubt = f'"{strange[0]}" is not understood' if strange else ""
        # A bare "Run" or "Speed" may be the command, so one that says it is the feedback is first.
        is_read = "status" in tags or phrase.texts & FEEDBACK or ("output" in tags and unit == "Hz")
        is_bare = bool(tags & {"running", "speed", "valve"}) and not is_read
        if strange and "temp" in tags and tags & FLUIDS and not tags & SIDES:
            return  # that word may be the side
        for target, members, distance in self._units(phrase, tags):
            for point, place, pattern in target.points:
                spare = tags - pattern.allows
                if not (spare <= _WEAK and pattern.fits(tags - spare)):
                    continue
                names = [f"{member.unit}.{point}" for member in members]
                declared = self.points[names[0]]
                # A further letter may be a phase, and a further number one fan or server of many.
                if phrase.extra_ids and (declared.unit == "kW" or target.kind == "tank"):
                    continue
                if not candidate.suits(names[0], declared, unit):
                    continue
                where = (*phrase.path, *phrase.extra_ids)
                if declared.unit in _SAMPLED:
                    # "AB-1 CHWS" and "AB-2 CHWS" are of two units, whatever AB may be.
                    apart = elsewhere or phrase.ids or any(map(str.isdigit, phrase.path))
                    where = phrase.path if apart and target.kind != "weather" else ()
                # A name that is wholly understood comes before any that is not.
                loose = (bool(spare), len(strange), is_bare, unit in RESCALED, phrase.assumed)
                fit = (distance, place, len(phrase.extra_ids), -("header" in tags))
                rank = (1, elsewhere, *loose, *fit, len(phrase.unknown))
                for each in [names] if target.shared else [[name] for name in names[:3]]:
                    yield Guess(tuple(each), rank, phrase.unit, (*where, *strange), doubt)

    def _units(
        self, phrase: Phrase, tags: frozenset[str]
    ) -> Iterator[tuple[Target, list[Member], int]]:
        """The units that a phrase can be about, and how far each is from the obvious."""
        for target in self.targets.by_subject.get(phrase.subject, ()):
            distance = self._distance(target, phrase, tags)
            if distance is not None and (members := self._members(target, phrase)):
                # A unit that has the very number is nearer than one that is matched in order.
                yield target, members, distance + (phrase.ids not in ((), members[0].ids))
        if phrase.subject or phrase.own or "total" in tags or self._elsewhere(phrase):
            return
        # An export from one machine need not name it.
        for subject, signs in _SIGNS.items():
            if Pattern.of(signs).holds(tags) or subject == self.habits.machine:
                for target in self.targets.by_subject.get(subject, ()):
                    if len(members := self._members(target, phrase)) == 1:
                        yield target, members, 4

    def _distance(self, target: Target, phrase: Phrase, tags: frozenset[str]) -> int | None:
        """How far a target is from the obvious reading of a phrase, or None if it is no reading."""
        kind, secondary = target.kind, self.habits.secondary
        is_towers = kind == "primary" and phrase.subject == "tower"  # whose own point is nearer
        if phrase.own:
            return int(is_towers)
        if kind in ("primary", "secondary"):
            # A loop's meters are those on the side of its loads.
            is_inner = kind == "primary" and "primary" in tags and "" in secondary
            if is_inner or (phrase.ids and not target.members[0].ids):
                return None
            is_vague = len(tags - {"total"}) < 2 or bool(tags & {"entering", "leaving"})
            return 5 * (is_vague and not phrase.subject) + is_towers
        if phrase.subject == "pump":
            # "Pump 1" may be a condenser's, unless the list calls those so, or the site has a P-1.
            is_bare = not tags & {*FLUIDS, "primary", "secondary", "evaporator", "tower"}
            is_bare &= chunks(target.members[0].unit)[0] not in ("p", "pump")
            if is_bare and self.targets.condensers and not self.habits.pumps & {"condenser", "cw"}:
                return None
            if "primary" in tags and "pump" in secondary and not target.is_primary:
                return None
            # Of two banks, a plain "CHWP" is the one that the list has no other word for.
            return int(("primary" if target.is_primary else "secondary") in self.habits.pumps)
        if kind == "room" and (phrase.ids or phrase.label):
            return None
        if kind in ("ups", "utility", "aisle", "tower") and not (phrase.ids or target.shared):
            return 3 * (len(target.members) > 1 or kind in ("ups", "aisle"))
        return 2 * (target.shared or (kind == "it" and bool(phrase.subject)))

    def _members(self, target: Target, phrase: Phrase) -> list[Member]:
        members = target.at[phrase.label or phrase.building or self.buildings[0]]
        members = members if members or phrase.label else target.at[""]
        own, ids = phrase.own, phrase.ids
        unsaid = not (own or ids or target.shared or "total" in phrase.tags)
        if target.kind == "chiller" and unsaid and len(self.habits.chillers) == 1 < len(members):
            own, ids = next(iter(self.habits.chillers))  # the only one that the list names
        if target.shared:
            return [] if own or ids else members
        if own:
            return [each for each in members if own in (each.called, each.unit)] or (
                members if target.kind == "power" else []
            )
        if not ids or target.kind == "weather":
            return members
        if target.kind == "it":
            return []
        if target.kind == "aisle" and not ids[0].isdigit():
            return [each for each in members if each.label.lower() == "".join(ids)]
        # Its number may be in parts, as "Z1 CRAH 2" and "CT-1 Cell 2" are.
        longer = [(*phrase.path[at:], *ids) for at in range(len(phrase.path))]
        for whole in (*longer, (*ids, *phrase.extra_ids)):
            if whole != ids and (found := [each for each in members if each.ids == whole]):
                return found
        return numbered(members, ids, self.habits.numbers[phrase.family])

    def tank_sensors(self, sources: list[Candidate], made: list[list[Guess]]) -> Iterator[Sensor]:
        """The sources that are numbered thermometers in a tank."""
        for index, candidate in enumerate(sources):
            for phrase in self.habits.phrases[index] if not made[index] else ():
                if phrase.subject != "tank" or set(phrase.unknown) - _HEIGHTS:
                    continue
                *ids, number = (*phrase.ids, *phrase.extra_ids) or ("",)
                if not number.isdigit() or (phrase.own and ids not in ([], ["1"])):
                    continue
                middle = phrase._replace(
                    ids=tuple(ids), extra_ids=(), tags=phrase.tags - {"buffer"} | {"middle"}
                )
                middle = self._completed(candidate, middle)
                found = {each.points[0] for each in self._matches(candidate, middle)}
                if len(found) == 1:
                    tank = found.pop().rpartition(".")[0]
                    warmth = candidate.celsius(candidate.unit or phrase.unit, np.mean)
                    yield Sensor(index, tank, int(number), warmth)
                    break
