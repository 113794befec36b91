"""A contingency study in plain words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Literal

import numpy as np

from plant.base import units
from plant.base.wording import System, count, figure, show, span
from plant.equipment import Equipment
from plant.graph.kinds import ON_ONE_LINE
from plant.graph.one_line import CONSUMERS
from plant.graph.plan import parameters
from plant.hall.rack import Racks
from plant.points.point_list import PointList
from scenarios.results.assumptions import premises
from scenarios.studies.contingency.effect import takes_a_building
from scenarios.studies.contingency.places import Place
from scenarios.studies.contingency.study import MARGIN_TOLERANCE, Row, Study

Extent = Literal["none", "rack", "row", "rows", "building"]

_MOST_NAMED = 8


def items(study: Study, rows: Sequence[Row]) -> list[str]:
    """The equipment and sensors that some rows of singles stand for, each once."""
    found: dict[str, None] = {}
    for row in rows:
        mode = row.family.modes[0]
        found |= dict.fromkeys(map(mode.item, study.plan.symmetry.members(mode.kind, row.covers)))
    return list(found)


def from_to(names: Sequence[str]) -> str:
    """A few names for many."""
    ordered = sorted(names, key=lambda name: (len(name), name))
    if len(ordered) < 3:
        return " and ".join(ordered)
    return f"{ordered[0]} to {ordered[-1]} ({len(ordered):,})"


def case_words(study: Study, row: Row) -> str:
    """What fails in a row's run, and how."""
    parts = zip(row.family.modes, study.plan.units(row.family, row.orbit), strict=True)
    return " and ".join(f"{mode.item(unit)} ({mode.words})" for mode, unit in parts)


def extent(study: Study, row: Row) -> Extent:
    """How far the harm reached: one NVLink domain, one row, more, or a whole building."""
    harm, floor = row.found.harm, study.plan.case.site.points.floor
    if not harm:
        return "none"
    if takes_a_building(harm, floor.racks):
        return "building"
    first, last = (harm & -harm).bit_length() - 1, harm.bit_length() - 1
    (building, first), (other, last) = divmod(first, floor.racks), divmod(last, floor.racks)
    if building != other or floor.row.places[first] != floor.row.places[last]:
        return "rows"
    return "rack" if floor.domain[first] == floor.domain[last] else "row"


def harm_words(study: Study, row: Row) -> str:
    """What a row's run came to, as in "stops 7 racks"."""
    verdict, effect, base = row.found
    stopped = effect.down & ~base.down
    size = study.plan.case.site.points.units["rack"].size

    def racks(which: int) -> str:
        return f"{'all ' * (which.bit_count() == size > 1)}{count(which.bit_count(), 'rack')}"

    done = [f"stops {racks(stopped)}"] if stopped else []
    if hot := row.found.harm & ~stopped:
        done.append(f"takes {racks(hot)}{' more' * bool(stopped)} past a limit")
    if done and not row.found.harmed_in_run:
        done[-1] += f" within {span(effect.ran)}"
    if verdict == "undecided":
        done.append(f"has not settled after {span(effect.ran)}")
    elif not done and not effect.passed:
        done.append(f"fails on {', '.join(effect.failed_checks)}")
    return " and ".join(done) or ("throttles" if verdict == "throttles" else "passes")


def grouped(study: Study, rows: Sequence[Row]) -> list[list[Row]]:
    """Rows of the same faults of the same entries with one verdict, in the order of their worst."""
    groups, entries = defaultdict(list), _entries(study.plan.case.site.points)
    for row in rows:
        family, of = row.family, map(entries.get, study.plan.units(row.family, row.orbit))
        key = (family.question, row.condition.name, family.modes, family.shares, row.found.verdict)
        groups[(*key, *of)].append(row)
    return list(groups.values())


@lru_cache(maxsize=1)
def _entries(points: PointList) -> dict[str, str]:
    """For each unit, the entry of the site that describes it, or its hall if it is in a row."""
    rows = points.graph.rows
    return {
        name: rows[unit.location.row - 1].hall if unit.location.row else unit.section
        for kind, names in points.units.items()
        for unit, in_each_building in zip(points.in_graph(kind), names.T, strict=True)
        for name in in_each_building
    }


def _by_entry(study: Study, names: Sequence[str]) -> str:
    """Items of one kind. A range of names never spans two entries, or two halls."""
    groups, entries = defaultdict(list), _entries(study.plan.case.site.points)
    for name in names:
        groups[entries[name if name in entries else name.rpartition(".")[0]]].append(name)
    return ", ".join(map(from_to, groups.values()))


def _listing(study: Study, rows: Sequence[Row], but: Sequence[Row] = ()) -> str:
    """Their items by kind, the worst first, less those of `but`."""
    known, kinds = set(items(study, but)), defaultdict(list)
    for row in rows:
        kinds[row.family.modes[0].kind, row.family.modes[0].sensor].append(row)
    names = ([name for name in items(study, each) if name not in known] for each in kinds.values())
    said = [_by_entry(study, each) for each in names if each]
    more = f"; and {len(said) - _MOST_NAMED} more kinds" if len(said) > _MOST_NAMED + 1 else ""
    return "; ".join(said[:_MOST_NAMED] if more else said) + more


def answer(study: Study, system: System = "si") -> str:
    """One sentence."""
    site = study.plan.case.site.name
    for condition, effect, holds in study.baselines:
        if not holds:
            state = "already fails" if effect.failed_checks else "has not settled"
            why = effect.brief[system == "us"] if effect.failed_checks else effect.unsettled[0]
            why = why.partition(": ")[2].rstrip(".") or why
            return (
                f"With nothing failed, {site} {state} {condition.words}, so no failure can be "
                f"blamed there: {why}."
            )
    known: set[str] = set()
    counts: list[str] = []
    for condition, _, _ in study.baselines:
        fresh = set(items(study, study.where("single", condition, "fails"))) - known
        if not counts:
            counts.append(f"{count(len(fresh), 'single point')} of failure {condition.words}")
        else:
            counts.append(f"{len(fresh):,}{' more' * bool(known)} {condition.words}")
        known |= fresh
    options = study.plan.options
    among = " among the items tried" if options.only or not options.sensors else ""
    for condition, _, _ in study.baselines:
        for row in study.where("single", condition, "fails")[:1]:
            among = f",{among}," if among else ""
            return (
                f"{site} has{among} {' and '.join(counts)}; the worst is "
                f"{case_words(study, row)}, which {harm_words(study, row)}."
            )
    when = " or ".join(condition.words for condition, _, _ in study.baselines)
    if undecided := study.where("single", None, "undecided"):
        open_still = count(len(items(study, undecided)), "item")
        return (
            f"{site} shows no single point of failure{among} {when}, with {open_still} undecided."
        )
    return f"{site} has no single point of failure{among}, {when}."


def details(study: Study, system: System = "si") -> list[tuple[str, str]]:
    """Labelled lines to go under the answer. Call it `speaking` that system."""
    load, air = show(study.plan.load, units.POWER), show(study.plan.dry_bulb, units.TEMPERATURE)
    lines = [("At the start", f"the racks draw {load}; outdoor air {air}")]
    lines += [
        (f"Baseline {condition.words}", effect.brief[system == "us"])
        for condition, effect, _ in study.baselines
    ]
    lines += [
        *_singles(study),
        *_maintenance(study),
        *_pairs(study),
        *premises(study.plan.case.site),
    ]
    if study.plan.case.controllers and not study.plan.options.exhaustive:
        caution = "a controller of your own may treat alike units differently: use --exhaustive"
        lines.append(("Caution", caution))
    return [(label, text.rstrip(".") + ".") for label, text in lines if text]


def _singles(study: Study) -> Iterator[tuple[str, str]]:
    earlier: list[Row] = []
    for condition, _, _ in study.baselines:
        rows = study.where("single", condition, "fails")
        for label, sensors in (("Single points", False), ("Single-point sensors", True)):
            own = [row for row in rows if bool(row.family.modes[0].sensor) == sensors]
            yield (
                f"{label} {'also ' * bool(earlier)}{condition.words}",
                _listing(study, own, earlier),
            )
        earlier += rows
    yield "On one cord", _single_corded(study, earlier)
    if local := set(items(study, study.where("single", None, "local"))) - {*items(study, earlier)}:
        yield "By design", f"{count(len(local), 'item')} can take out only their own rack or row"
    yield "Throttles", _listing(study, study.where("single", None, "throttles"), earlier)
    yield "Undecided", _listing(study, study.where("single", None, "undecided"))
    passing = [r for v in ("passes", "throttles") for r in study.where("single", None, v)]
    row = min(passing, key=lambda row: row.found.effect.margin, default=None)
    # If it has only the baseline's margin, to name it would blame it for nothing.
    if row and row.found.effect.margin < row.found.base.margin - MARGIN_TOLERANCE:
        margin = show(row.found.effect.margin, units.DIFFERENCE)
        yield (
            "Closest call",
            f"{case_words(study, row)} {row.condition.words}, with {margin} to spare",
        )


def _single_corded(study: Study, rows: Sequence[Row]) -> str:
    """What has one cord, at dual-corded racks that are lost with one part of the one-line."""
    site, harm, found = study.plan.case.site, 0, defaultdict(list)
    points, symmetry = site.points, study.plan.symmetry
    for row in rows:
        mode = row.family.modes[0]
        if issubclass(points.kinds[mode.kind], ON_ONE_LINE) and not mode.sensor:
            harm |= row.found.harm if extent(study, row) != "building" else 0
    cords = np.array([*map(len, points.graph.feeds), 0])

    def with_cords(kind: type[Equipment]) -> Iterator[tuple[Place, int]]:
        feeds = parameters(kind, [site.spec], [site.overrides]).feed.ravel()
        return zip(symmetry.places[kind.kind], cords[feeds.astype(int)], strict=True)

    lost = harm & sum(1 << bit for bit, (_, number) in enumerate(with_cords(Racks)) if number > 1)
    for kind in CONSUMERS:
        for place, number in with_cords(kind):
            if number == 1 and symmetry.racks_in(place) & lost:
                found[kind].append(symmetry.names[kind.kind, place])
    return "; ".join(map(from_to, found.values()))


def _maintenance(study: Study) -> Iterator[tuple[str, str]]:
    earlier: list[Row] = []
    for condition, _, _ in study.baselines:
        if not (rows := study.where("maintenance", condition)):
            continue
        fails = study.where("maintenance", condition, "fails")
        if condition.name == "normal":
            local = study.where("maintenance", condition, "local")
            live = [row for row in rows if row.found.verdict == "passes"]
            total, able = len(items(study, rows)), len(items(study, live))
            text = f"{able:,} of {count(total, 'item')} can be taken out with no loss of compute"
            if local:
                text += f", and {len(items(study, local)):,} with their own rack or row off"
            yield "Maintenance", text
            yield "Cannot be taken out", _listing(study, fails)
            throttles = study.where("maintenance", condition, "throttles")
            yield "Only at reduced load", _listing(study, throttles)
        else:
            yield "No ride-through while out", _listing(study, fails, earlier)
        earlier += fails
    yield "Undecided while out", _listing(study, study.where("maintenance", None, "undecided"))


def _pairs(study: Study) -> Iterator[tuple[str, str]]:
    for condition, _, holds in study.baselines if study.plan.options.pairs else ():
        if not holds:
            continue
        rows = study.where("pair", condition)
        if not rows:
            yield f"Pairs {condition.words}", "none does anything that neither does alone"
            continue
        fails = sum(row.count for row in rows if row.found.verdict == "fails")
        lost = rows[0].found.effect.lost_gpu_hours
        yield (
            f"Pairs {condition.words}",
            f"{sum(row.count for row in rows):,} do what neither does alone, and {fails:,} of them "
            f"reach beyond their own racks or rows. The worst is {case_words(study, rows[0])}, "
            f"which {harm_words(study, rows[0])}"
            + f" and loses {figure(lost)} GPU-hours"
            * (lost > 0),
        )
