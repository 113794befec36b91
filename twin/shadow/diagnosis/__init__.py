"""What is not behaving as it should, from a building's mapped points."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from plant.base.arrays import Array
from plant.base.wording import span
from plant.graph.streams import Network
from scenarios.engine.ensemble import Ensemble
from scenarios.files.site import Site
from twin.calibration.drive import Reader
from twin.mapping.row import MapRow
from twin.shadow.diagnosis.causes import Finding
from twin.shadow.diagnosis.checks import all_checks
from twin.shadow.diagnosis.coverage import Coverage, hold
from twin.shadow.diagnosis.evidence import Evidence
from twin.shadow.diagnosis.explain import Table
from twin.shadow.diagnosis.follower import Follower
from twin.shadow.diagnosis.history import BLOCK, History
from twin.shadow.diagnosis.leaks import Leaks
from twin.shadow.diagnosis.naming import dated
from twin.shadow.diagnosis.standing import Standing
from twin.shadow.diagnosis.water import Water

__all__ = ["Diagnosis", "Finding"]


class Diagnosis:
    """Follows a feed, and keeps its `findings`. Nothing is learnt as normal: the site is the norm.

    `word_time` words a time on the feed's clock, for the messages.
    """

    def __init__(
        self, site: Site, rows: Sequence[MapRow], word_time: Callable[[float], str] = span
    ) -> None:
        self._site, self._rows, self._word_time = site, rows, word_time
        self._model, self._history = Follower(site, rows), History(len(rows))
        self._seen = Evidence(site, rows, self._history)
        self._standing, self._leaks = Standing(self._seen), Leaks(self._seen)
        self._time, self._network = -np.inf, Network(site.points.graph)
        self._judged: tuple[Water, Table] | None = None
        self._values: Array | None = None
        self._coverage: dict[str, Any] | None = None
        self.findings: list[Finding] = []
        """Those that stand, oldest first."""
        self.judged_for = 0.0
        """For how long [s] at least the checks have had readings to judge."""

    @property
    def ensemble(self) -> Ensemble | None:
        """The model, which is made anew after a long gap. None until a load is known."""
        return self._model.driven.ensemble if self._model.driven else None

    @property
    def modelled(self) -> Array:
        """The model's value for each row, in the units inside."""
        return self._model.modelled

    @property
    def coverage(self) -> dict[str, Any]:
        """Which faults the checks can now show on which equipment, as plain JSON.

        Until they have begun, it is what they will show if the last values stand.
        """
        if self._coverage is None:
            with np.errstate(all="ignore"):
                self._coverage = self._cover.now(*self._judged) if self._judged else self._foresee()
        return self._coverage

    def _foresee(self) -> dict[str, Any]:
        (seen, cover), plant = self._held, (self.ensemble or self._unstarted).plant
        if (values := self._values) is None:
            values = Reader(self._site.points, [row.point for row in self._rows]).read(plant)[0]
        return cover.now(*self._check(hold(seen, plant, values)))

    @cached_property
    def _cover(self) -> Coverage:
        return Coverage(self._seen)

    @cached_property
    def _held(self) -> tuple[Evidence, Coverage]:
        seen = Evidence(self._site, self._rows, History(len(self._rows)))
        return seen, Coverage(seen)

    def _check(self, seen: Evidence) -> tuple[Water, Table]:
        water = Water(seen, self._network)
        return water, Table(seen, list(all_checks(seen, water)))

    @cached_property
    def _unstarted(self) -> Ensemble:
        """A model that serves only for its nameplates, as most checks need no load."""
        return Follower.steady(self._site).ensemble

    def update(self, time: float, values: Array) -> None:
        """Take a value for each row. A time that is no later than the last is passed over."""
        if not self._time < time < np.inf:
            return
        self._time, values = time, np.where(np.isfinite(values), values, np.nan)
        self._model.update(time, values)
        self._leaks.sense(time, values)
        if is_block := self._history.add(time, values, self.modelled):
            self._values, self._coverage, self._judged = values, None, None
        if is_block and (window := self._history.window):
            plant = (self.ensemble or self._unstarted).plant
            # A stopped or silent unit gives NaN, which is how a check is known not to hold.
            with np.errstate(all="ignore"):
                self._seen.open(plant, self._model.started, window)
                water, table = self._judged = self._check(self._seen)
                self._standing.judge(time, table)
                self._leaks.take_stock(time, water)
            self.judged_for += BLOCK * bool(np.isfinite(values).any())
        found = self._leaks.findings()
        found += self._standing.findings(besides=[each.equipment for each in found])
        found.sort(key=lambda each: (each.since, each.equipment))
        self.findings = [dated(each, self._word_time) for each in found]
