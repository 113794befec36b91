"""List what is to be tried, in classes, before anything is run."""

from __future__ import annotations

import fnmatch
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from plant.base.errors import InputError, quoted
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble
from scenarios.studies.contingency.conditions import Condition, conditions_of
from scenarios.studies.contingency.modes import (
    Event,
    Mode,
    equipment_modes,
    maintenance_modes,
    sensor_modes,
)
from scenarios.studies.contingency.places import Place
from scenarios.studies.contingency.symmetry import EquivalenceClass, Orbit, Symmetry, mask_of

Question = Literal["single", "pair", "maintenance"]


@dataclass(frozen=True)
class Options:
    """What to try."""

    pairs: bool = False
    sensors: bool = True
    only: Sequence[str] = ()
    """Globs of equipment and of sensors. Without any, all."""
    exhaustive: bool = False
    at: float | None = None
    """When things fail during the scenario [s]. Without this, as the outage begins."""


@dataclass(frozen=True, eq=False, slots=True)
class Family:
    """Cases that differ at most by the order of their places."""

    question: Question
    modes: tuple[Mode, ...]
    orbits: tuple[Orbit, ...]
    shares: str = ""
    """For a pair, the smallest place that holds both."""

    @property
    def count(self) -> int:
        """Its cases."""
        return sum(orbit.count for orbit in self.orbits)

    @property
    def ends(self) -> tuple[Orbit, ...]:
        """The first and the last. For a pair, also the first of each with the last of the other."""
        return _sample(self.orbits)[0]

    @property
    def sample(self) -> tuple[Orbit, ...]:
        """The ends, and one from the middle to check that they bound the rest."""
        ends, middle = _sample(self.orbits)
        return ends + middle


@lru_cache(maxsize=4096)  # most families share their orbits with others
def _sample(orbits: tuple[Orbit, ...]) -> tuple[tuple[Orbit, ...], tuple[Orbit, ...]]:
    ways = (lambda o: sum(o.ranks), lambda o: o.ranks[0] - o.ranks[-1])
    ends = {end(orbits, key=way): None for way in ways for end in (min, max)}
    between = [orbit for orbit in orbits if orbit not in ends]
    return tuple(ends), tuple(between[len(between) // 2 :][:1])


class Plan:
    """Every family of cases that a study of one scenario has."""

    def __init__(self, case: Case, options: Options) -> None:
        self.case, self.options = case, options
        self.conditions: list[Condition] = conditions_of(case, options.at)
        start, points = Ensemble([case]), case.site.points

        self.load = float(start.plant.racks.power.sum())
        self.dry_bulb = start.start.dry_bulb.item(0)
        """The racks' power [W] and the outdoor air at the start, which the answer is for."""

        def every(modes: Iterable[Mode]) -> dict[Mode, set[str]]:
            return {m: {*points.units[m.kind][:, points.can_fail(m.kind)].flat} for m in modes}

        failures = every(equipment_modes(points)) | (sensor_modes(start) if options.sensors else {})
        failures = _narrowed(failures, options.only)
        removals = _narrowed(every(maintenance_modes(points)), options.only, strict=False)
        chosen = [(m.kind, mask_of(points.units[m.kind], names)) for m, names in failures.items()]
        self.symmetry = Symmetry(start, chosen, options.exhaustive)
        self._failures = list(self._by_class(failures))
        self.singles = [Family("single", (mode,), each.orbits) for mode, each in self._failures]
        self.maintenance = [
            Family("maintenance", (mode,), each.orbits) for mode, each in self._by_class(removals)
        ]
        self.pairs = list(self._pairs()) if options.pairs else []

    def _by_class(self, modes: dict[Mode, set[str]]) -> Iterator[tuple[Mode, EquivalenceClass]]:
        kinds = {mode.kind: None for mode in modes}
        classes = {kind: self.symmetry.equivalence_classes(kind) for kind in kinds}
        for mode, names in modes.items():
            for each in classes[mode.kind]:
                if self.symmetry.names[mode.kind, each.places[0]] in names:
                    yield mode, each

    def _pairs(self) -> Iterator[Family]:
        twos = itertools.combinations_with_replacement(self._failures, 2)
        for (mode, first), (other, second) in twos:
            for depth, orbits in self.symmetry.pairs(first, second, mode == other).items():
                one, two = orbits[0].places
                # One thing cannot fail in two ways at once.
                if one != two or (mode.kind, mode.sensor) != (other.kind, other.sensor):
                    yield Family("pair", (mode, other), orbits, _level(one, depth))

    def units(self, family: Family, orbit: Orbit) -> list[str]:
        """The equipment that an orbit's run is made on."""
        places = zip(family.modes, orbit.places, strict=True)
        return [self.symmetry.names[mode.kind, place] for mode, place in places]

    def events(self, family: Family, orbit: Orbit, condition: Condition) -> list[Event]:
        """What that run adds to the condition's own events."""
        units, at = self.units(family, orbit), self.time(family, condition)
        return [mode.event(unit, at) for mode, unit in zip(family.modes, units, strict=True)]

    def time(self, family: Family, condition: Condition) -> float:
        """What is out for maintenance is out from the start."""
        return 0.0 if family.question == "maintenance" else condition.at

    def first_cases(self, family: Family) -> tuple[Orbit, ...]:
        """Those that are run before anything is known."""
        return family.orbits if self.options.exhaustive else family.sample

    def first_runs(self, families: Sequence[Family]) -> int:
        """How many runs that is for some families, under each condition."""
        return sum(len(self.first_cases(family)) for family in families)


def _level(place: Place, depth: int) -> str:
    level = place[depth - 1][0] if depth else "site"
    return level if level in ("site", "building", "section", "row", "domain", "rack") else "line"


def _narrowed(
    modes: dict[Mode, set[str]], only: Sequence[str], strict: bool = True
) -> dict[Mode, set[str]]:
    """Those that a glob matches. With `strict`, each glob must match something."""
    if not only:
        return modes
    found: dict[Mode, set[str]] = {mode: set() for mode in modes}
    for pattern in only:
        matched = False
        for mode, names in modes.items():
            hits = {name for name in names if fnmatch.fnmatchcase(mode.item(name), pattern)}
            found[mode] |= hits
            matched |= bool(hits)
        if strict and not matched:
            fix = 'Give a glob of equipment or of sensors, such as "A.chiller??" or "A07*".'
            raise InputError(f"{quoted(pattern)} matches nothing that can fail.", fix, "--only")
    return found
