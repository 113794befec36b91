"""The diagnosis, the estimate and the advice, fed together: by a live building or by its logs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from controllers.staging import Staging
from plant.base import units
from plant.base.arrays import Array
from plant.base.log import Entry
from plant.cooling.chiller import STATES
from plant.electrical.panel import Busways, Panelboards
from plant.electrical.ups import CoolingUps
from plant.graph.kinds import ON_ONE_LINE
from plant.points.table import Priority
from scenarios.engine.ensemble import Ensemble
from scenarios.files.site import Site
from twin.advice import Advisor
from twin.field.mirror import Standstill
from twin.live.directory import Directory
from twin.mapping.row import MapRow
from twin.shadow.diagnosis import Diagnosis, Finding
from twin.shadow.diagnosis.causes import FAULTS
from twin.shadow.forecast import Estimator, Snapshot
from twin.shadow.frozen import Frozen
from twin.shadow.rounds import Frame

_DECIMALS, _WAITING = 6, STATES.index("waiting to start")
# What comes from outside, or tells of a fault or of someone's act. The model merely assumes that
# there is none, and "dry" or "closed" would pass that off as knowledge.
_KINDS = ("weather", "clock", "grid", "leaks", "fill", "coolant_fill", "section")
_POINTS = (
    *("leak", "tray_leaks", "resets", "available", "tripped", "closed", "priority"),
    *("shutoff", "isolate", "trays_off", "enable", "power_cap", "applied_cap"),
    *("present", "breaker", "position_setpoint"),
    *("utility_ok", "humidity", "dew_margin", "voltage", "select", "fuel", "endurance"),
)
# These follow from the utility, if that is known.
_POWER_PATH = ("power", *(kind.kind for kind in (*ON_ONE_LINE, CoolingUps, Panelboards, Busways)))


class Outcome(NamedTuple):
    """What the models make of the frames so far. The arrays are by slot, in the shown units."""

    time: float
    findings: list[dict[str, Any]]
    advice: list[Entry]
    snapshot: Snapshot
    estimated: Array
    modelled: Array
    watched: dict[str, Any]
    standstill: Standstill | None
    judged_for: float


def _is_left_out(finding: Finding, mains: Collection[str]) -> bool:
    """A suspect sensor is, unless it may be the one witness of heat that the IT meter misses."""
    more_heat = " low" if finding.point.endswith(".supply_temp") else " high"
    rivals = " ".join(finding.cannot_tell)
    ambiguous = FAULTS["unmetered"].name in rivals or "more causes" in rivals
    witness = ambiguous and finding.equipment in mains and more_heat in finding.message
    return "sensor" in finding.kind and not witness


class Models:
    """`rows` are the map's that are read, less the clock's. `when` words a time.

    A building `is_real` if it is read live on the wall clock. `earlier` is from before a restart.
    """

    def __init__(
        self,
        site: Site,
        rows: Sequence[MapRow],
        when: Callable[[float], str],
        is_real: bool = False,
        earlier: Standstill | None = None,
    ) -> None:
        self._diagnosis, self._estimator = Diagnosis(site, rows, when), Estimator(site, rows)
        self._distrusted: set[str] = set()
        self._mains = set(site.points.units["primary"].ravel())
        self._advisor, self._directory = Advisor(site, rows), Directory(site.points)
        self._slots = np.array([self._directory.slot(row.point) for row in rows], int)
        self._frozen = Frozen(site.points, rows, self._slots, when, is_real)
        self._frozen.go_on_from(earlier)
        self._scale = np.array([units.to_shown(1.0, row.declared.dimension) for row in rows])
        self._knowable = _knowable(self._directory, {row.point for row in rows})

    def update(self, frame: Frame) -> list[Entry]:
        """Take a frame. Returns what our controllers would have done."""
        frame = Frame(frame.time, self._frozen.sift(*frame))
        self._diagnosis.update(*frame)
        self._estimator.update(*frame)
        lying = {
            f.point or f.equipment for f in self._diagnosis.findings if _is_left_out(f, self._mains)
        }
        if lying != self._distrusted:
            self._distrusted = lying
            self.snapshot()  # which is how the estimator is told
        return self._advisor.update(*frame)

    def findings(self) -> list[dict[str, Any]]:
        """Those that stand, as JSON."""
        keys = ("equipment", "kind", "since", "message", "cannot_tell", "point")
        return [{key: getattr(each, key) for key in keys} for each in self._diagnosis.findings]

    def snapshot(self) -> Snapshot:
        """The state to forecast from, without the sensors that findings have ruled out."""
        snapshot, still = self._estimator.snapshot(self._distrusted), self._frozen.standstill
        return Snapshot(snapshot.time, still.why) if still else snapshot

    def watched(self) -> dict[str, Any]:
        """What the findings and the advice cover, and what they cannot."""
        return {"findings": self._diagnosis.coverage, "advice": self._advisor.cover}

    def follow(self, frames: Sequence[Frame]) -> Outcome:
        """Take these frames, and tell all that is known after the last."""
        advice = [entry for frame in frames for entry in self.update(frame)]
        modelled = self._points(self._diagnosis.ensemble)
        modelled[self._slots] = np.round(self._diagnosis.modelled * self._scale, _DECIMALS)
        estimated = self._points(self._estimator.ensemble, self._estimator.correction)
        if self._frozen.standstill:
            estimated[:] = modelled[:] = np.nan
        found = self.findings(), advice, self.snapshot(), estimated, modelled, self.watched()
        return Outcome(frames[-1].time, *found, self._frozen.standstill, self._diagnosis.judged_for)

    def _points(
        self, ensemble: Ensemble | None, correction: Callable[[str], Array | float] = lambda _: 0.0
    ) -> Array:
        directory = self._directory
        values = np.full(directory.points.size, np.nan)
        for block in directory.points.blocks.values() if ensemble else ():
            if ensemble and self._knowable[span := directory.span(block)].any():
                shown = ensemble.table.true(block) + correction(block.key)
                if block.key == "chiller.state":  # it is off, but only a sensor can tell a trip
                    shown = np.where(shown < STATES.index("tripped"), shown, np.nan)
                    shown = np.where((shown == 0) & _waiting(ensemble), _WAITING, shown)
                values[span] = shown[: len(block.units)].ravel()
        return np.where(self._knowable, values.round(_DECIMALS), np.nan)


def _waiting(ensemble: Ensemble) -> Array:
    """The chillers that are called for but cannot restart yet.

    A model disables those that are seen to be off, so its own state for them is standby.
    """
    table = ensemble.table
    called = (
        table.held(table.points.blocks["chiller.enable"], Priority.AUTOMATIC, Staging.kind) != 0
    )
    return called & (ensemble.plant.chillers.ready_time() > ensemble.now)


def _knowable(directory: Directory, mapped: Collection[str]) -> Array:
    """By slot, the site's points that a model can estimate, where only `mapped` are read."""
    points = directory.points
    found = np.zeros(points.size, bool)
    utility = np.isin(points.units["power"] + ".utility_ok", list(mapped))
    if (services := points.units["utility"]).size:
        utility |= np.isin(services + ".present", list(mapped)).all(axis=1, keepdims=True)
    capped = np.array([[all(f"{r}.power_cap" in mapped for r in b)] for b in points.units["rack"]])
    for block in points.blocks.values():
        if block.kind not in _KINDS and block.point.name not in _POINTS:
            usual = capped if block.point.name == "lowest_cap" else True
            known = utility if block.kind in _POWER_PATH else usual
            found[directory.span(block)] = np.broadcast_to(known, block.units.shape).ravel()
    return found
