"""Leaks: from sensors that are wet, and from loops that lose fluid. One leak is one finding."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array
from plant.base.wording import figure
from twin.shadow.diagnosis.causes import LEAK, Finding
from twin.shadow.diagnosis.checks.streams import in_rack
from twin.shadow.diagnosis.evidence import Evidence
from twin.shadow.diagnosis.losses import Losses
from twin.shadow.diagnosis.naming import spoken

WET = {"rack": ("rack.leak", "rack.tray_leaks"), "aisle": ("aisle.leak",)}


class Leaks:
    """A wet sensor says where, and a loss says how fast."""

    def __init__(self, seen: Evidence) -> None:
        self._seen, self._units = seen, seen.site.points.units
        self.water, self.coolant = Losses(seen, "fill"), Losses(seen, "coolant_fill")
        self._wet_since = {kind: np.full(self._units[kind].shape, np.inf) for kind in WET}

    def sense(self, time: float, values: Array) -> None:
        """Take one sample. A sensor that has gone silent stays as it was."""
        padded = np.append(values, np.nan)
        for kind, keys in WET.items():
            read = np.array([padded[self._seen.columns(key)] for key in keys])
            mapped = np.array([self._seen.mapped(key) for key in keys])
            since, dry = self._wet_since[kind], ((read < 0.5) | ~mapped).all(axis=0)
            since = np.where((read > 0.5).any(axis=0), np.minimum(since, time), since)
            self._wet_since[kind] = np.where(dry, np.inf, since)

    def take_stock(self, time: float) -> None:
        """Look for losses, once a block."""
        for losses in (self.water, self.coolant):
            if losses.mapped.any():
                losses.update(time)

    def findings(self) -> list[Finding]:
        """Each leak at the narrowest place that the points give."""
        racks, floors = (self._wet_since[kind] < np.inf for kind in ("rack", "aisle"))
        per_row, own_loops = racks.shape[1] // floors.shape[1], in_rack(self._seen)

        def by_row(marked: Array) -> Array:
            return marked.reshape(*floors.shape, -1).max(axis=2)

        findings = [
            self._wet("rack", (building, rack), rack if own_loops else rack // per_row)
            for building, rack in np.argwhere(racks).tolist()
        ]
        # A floor is wet from a rack's leak, too.
        dripping = racks | self.coolant.leaks if own_loops else racks
        findings += [
            self._wet("aisle", (building, row), None if own_loops else row)
            for building, row in np.argwhere(floors & ~by_row(dripping)).tolist()
        ]
        rows = by_row(racks) | floors
        placed = (rows.any(axis=1, keepdims=True), racks if own_loops else rows)
        kinds = ("primary", "cdu" if own_loops else "secondary")
        for losses, kind, known in zip((self.water, self.coolant), kinds, placed, strict=True):
            for at in map(tuple, np.argwhere(losses.leaks & ~known).tolist()):
                name = str(self._units[kind][at])
                message = f"{spoken(name)} {_loses(losses, at)} that temperature does not explain"
                rivals = () if losses.made_up[at] else ("a drifting gauge on its expansion tank",)
                findings.append(Finding(name, LEAK, float(losses.since[at]), message, rivals))
        return findings

    def _wet(self, kind: str, at: tuple[int, int], loop: int | None) -> Finding:
        """`loop` is the coolant loop that passes it, if one does."""
        name, since = str(self._units[kind][at]), float(self._wet_since[kind][at])
        message = f"{spoken(name)} has a wet {'leak sensor' if kind == 'rack' else 'floor'}"
        for losses, index in ((self.coolant, loop), (self.water, 0)):
            if index is not None and losses.leaks[at[0], index]:
                message += f", and its loop {_loses(losses, (at[0], index))}"
                return Finding(name, LEAK, since, message)
        return Finding(name, LEAK, since, message, ("a leak sensor that is stuck",))


def _loses(losses: Losses, at: tuple[int, ...]) -> str:
    return f"loses about {figure(float(f'{losses.rate[at] * 6e4:.2g}'))} L/min"
