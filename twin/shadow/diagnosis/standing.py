"""Which causes stand as findings, since when, and in what words."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import show
from twin.shadow.diagnosis.causes import DRIFTING, STUCK, UNEXPLAINED, Finding, percent
from twin.shadow.diagnosis.evidence import Evidence
from twin.shadow.diagnosis.explain import MOST_CAUSES, Explanation, Table, explain
from twin.shadow.diagnosis.history import BLOCK, WINDOW
from twin.shadow.diagnosis.naming import plain, sensor, spoken

# A cause must be the best explanation for this long [s] to stand, and be ruled out as long to go.
CONFIRM = 120.0
# This many alike on one loop have one cause between them.
_FLOOD = 8
_MOST_RIVALS, _MOST_NAMED = 4, 40


@dataclass
class _Case:
    explanation: Explanation
    finding: Finding
    first: float
    supported: float
    """When it was last the best explanation, or at least not ruled out."""
    stands: bool = False


class Standing:
    """A finding stands until the checks rule it out. While they cannot see it, it stays."""

    def __init__(self, seen: Evidence) -> None:
        self._seen, self._cases = seen, dict[int, _Case]()
        self._where, self._off_since = seen.site.points.where, np.zeros(0)
        self._overflows = False

    def judge(self, time: float, table: Table) -> None:
        """Take the checks of one more window."""
        if len(self._off_since) != len(table.error):
            self._off_since = np.full(len(table.error), self._seen.history.times[0])
        agrees = np.abs(table.latest) < 1.5 * np.where(table.sigma < np.inf, table.steady_sigma, 0)
        self._off_since[agrees] = time
        # What could not be checked is dated from the first window in which it could.
        blind = np.isinf(table.sigma)
        self._off_since[blind] = np.maximum(self._off_since[blind], time - WINDOW)

        cases = self._cases
        found, left = explain(self._seen, table, {c for c in cases if cases[c].stands})
        self._overflows = len(found) == MOST_CAUSES
        chosen = {each.cause: each for each in reversed(found)}
        for number in [n for n, case in cases.items() if not case.stands and n not in chosen]:
            del cases[number]
        for number, each in chosen.items():
            case = cases.get(number)
            since = case.finding.since if case else float(self._off_since[each.row])
            finding = self._word(each, table, since, time)
            cases[number] = case = case or _Case(each, finding, time, time)
            case.explanation, case.finding, case.supported = each, finding, time
            case.stands |= time - case.first >= CONFIRM
        if idle := cases.keys() - chosen.keys():
            self._review(time, table, left, idle, [cases[n] for n in chosen if cases[n].stands])

    def _review(
        self, time: float, table: Table, left: Array, idle: set[int], active: list[_Case]
    ) -> None:
        """Drop what a better cause has replaced, or the checks rule out."""
        sizes, sigmas = table.fit(left, table.sigma)
        for number in idle:
            case = self._cases[number]
            was, row = case.explanation.size, case.explanation.row
            now, sigma = (
                (left[row], table.sigma[row]) if number < 0 else (sizes[number], sigmas[number])
            )
            if not (now / was < 0.5 and abs(was - now) > 2 * sigma):
                case.supported = time
            heirs = [
                each
                for each in active
                if row == each.explanation.row
                or number in each.explanation.rivals
                or self._place(each.finding.equipment) == self._place(case.finding.equipment)
            ]
            for heir in heirs:
                heir.finding = replace(
                    heir.finding, since=min(heir.finding.since, case.finding.since)
                )
            if heirs or time - case.supported >= CONFIRM:
                del self._cases[number]

    def _word(self, found: Explanation, table: Table, since: float, time: float) -> Finding:
        """The message lacks its "since" as yet."""
        seen = self._seen
        if found.cause < 0:
            check, equipment = table.place(seen, found.row)
            message = f"{spoken(equipment)} fails a check, and no one cause fits: {check.name}"
            return Finding(equipment, UNEXPLAINED, since, message)
        rivals = list(dict.fromkeys(map(self._name, found.rivals)))
        if len(rivals) > _MOST_RIVALS + 1:
            rivals[_MOST_RIVALS:] = [f"{len(rivals) - _MOST_RIVALS} more causes"]
        cause = seen.causes[found.cause]
        if cause.fault:
            who, kind = spoken(cause.equipment), cause.fault.kind
            if cause.shared:
                letter, kind = self._where(cause.equipment).building, UNEXPLAINED
                who = f"each {plain(cause.shared)} of {f'plant {letter}' if letter else who}"
            (size,) = seen.true_sizes(np.array([found.cause]), np.array([found.size]))
            message = f"{who} {cause.fault.words(size)}"
            if cause.shared and cause.fault.one_way and found.size < 0:
                message = f"{who} does better than the site says"
            return Finding(cause.equipment, kind, since, message, tuple(rivals))

        dimension = seen.dimensions[found.cause]
        reading, changed = table.readings[found.cause], seen.history.changed_at[found.cause]
        if seen.in_kelvin[found.cause]:
            amount = show(abs(found.size), units.DIFFERENCE)
        elif dimension is units.SHARE or not reading or abs(found.size) > 0.5 * abs(reading):
            amount = show(abs(found.size), dimension)
        else:
            amount = percent(found.size / (reading - found.size))
        off = f"{amount} {'high' if found.size > 0 else 'low'}"
        who = sensor(cause.point)
        # One that has not moved while others have is stuck. In a still plant, either would fit.
        frozen = changed < time - WINDOW
        others = (seen.history.changed_at[table.sensors_of(found.row)] > time - 2 * BLOCK).any()
        kind, message = DRIFTING, f"{who} reads {off}"
        if frozen and others:
            kind, message = STUCK, f"{who} is stuck at {show(reading, dimension)}, {off}"
            # It last moved as it went wrong, and may report only changes.
            if changed > since - 2 * BLOCK:
                rivals.insert(0, "a drift of that sensor")
        elif frozen:
            rivals.insert(0, "that sensor being stuck")
        return Finding(cause.equipment, kind, since, message, tuple(rivals), cause.point)

    def _loop_of(self, equipment: str) -> str:
        """A fitting that is no unit stands for itself."""
        kind, *at = self._seen.site.points.places.get(equipment, ("", 0, 0))
        return str(self._seen.loops_of(kind)[tuple(at)]) if kind else equipment

    def _place(self, equipment: str) -> str:
        """A rack with its valve and CDU is one place. Any other equipment is its own."""
        return self._where(equipment).rack or equipment

    def _name(self, number: int) -> str:
        cause = self._seen.causes[number]
        if not cause.fault:
            return f"a wrong reading of {sensor(cause.point)}"
        where = f"every {plain(cause.shared)}" if cause.shared else spoken(cause.equipment)
        return f"{cause.fault.name} at {where}"

    def findings(self, besides: Collection[str]) -> list[Finding]:
        """Those that stand, but for the equipment `besides`, whose trouble is known."""
        taken = {self._where(each).rack for each in besides}
        alike: dict[tuple[str, str, str], list[Finding]] = defaultdict(list)
        for case in self._cases.values():
            finding, place = case.finding, self._place(case.finding.equipment)
            if case.stands and place not in taken:
                taken |= {place} - {finding.equipment}
                form = re.sub(r"\d+", "", finding.point or finding.equipment)
                alike[self._loop_of(finding.equipment), form, finding.kind].append(finding)
        findings = []
        for (loop, *_), group in alike.items():
            if len(group) >= _FLOOD:
                group.sort(key=lambda each: each.equipment)
                names = ", ".join(each.equipment for each in group[1 : _MOST_NAMED + 1])
                names += ", and so on" * (len(group) - 1 > _MOST_NAMED)
                more = f"{'at least ' * self._overflows}{len(group) - 1} more are much the same"
                message = f"{group[0].message}, and {more} ({names}): check the map and the site"
                since = min(each.since for each in group)
                group = [Finding(loop, UNEXPLAINED, since, message)]
            findings += group
        return findings
