"""From the points' values at one time to the colour of every part."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array
from viz.pictures.scales import Groups, Scale, water_scale
from viz.pictures.solids import Batch, on_floor
from viz.pictures.subject import Subject

# As in the console, what works is the darker grey (ISA-101).
RUNNING, STOPPED, SHUT = (158, 161, 165), (240, 241, 242), (24, 28, 34)
_PLAIN = (176, 182, 189)
# A valve is shut below this position [%].
_CLOSED = 0.5


class Painter:
    """The scale colours its own kind of equipment.

    With a scale of the racks, pipes and tanks show their water's temperature, and machines whether
    they run. With any other, the rest is plain: that kind may own pipes, or be such a machine.
    """

    def __init__(self, subject: Subject, scale: Scale) -> None:
        self.subject, self.scale = subject, scale
        self.water = water_scale(subject) if scale.kind == "rack" else None
        waters = subject.description["waters"]
        streams = [[*stream, None][:3] for water in waters for stream in water]
        self._starts = np.cumsum([0, *map(len, waters[:-1])])
        self._streams = [subject.reader(names) for names in zip(*streams, strict=True)]
        self._moves, self._rises = (np.array([s[k] is not None for s in streams]) for k in (0, 2))
        self.batches = subject.batches + [_aisles(subject, scale)] * (scale.kind == "aisle")
        self._units, self._states = {}, {}
        for batch in self.batches:
            places = [subject.places.get(name, ("", 0)) for name in batch.equipment.tolist()]
            units = [unit if kind == scale.kind else -1 for kind, unit in places]
            self._units[batch.name] = np.where(batch.text == "", units, -1)
            if point := "position" if batch.name == "valve" else batch.running:
                self._states[batch.name] = subject.reader([f"{n}.{point}" for n in batch.equipment])

    def values(self, time: float) -> Array:
        """What the scale shows, as (building, unit)."""
        scale = self.scale
        return scale.numbers if isinstance(scale, Groups) else self.subject.at(scale.key, time)

    def waters(self, time: float) -> tuple[Array, Array]:
        """Each water's flow and its temperature once mixed, as (building, water)."""
        flow, temp, rise = (read(time) for read in self._streams)
        flow, temp = np.where(self._moves, flow, 0), temp + np.where(self._rises, rise, 0)
        # Still water, or water of unknown flow, counts only when nothing flows.
        share = np.maximum(np.nan_to_num(abs(flow)), 1e-9)
        flow, heat, weight = (
            np.add.reduceat(each, self._starts, axis=1) for each in (flow, share * temp, share)
        )
        return flow, heat / weight

    def paint(self, time: float) -> dict[str, Array]:
        """For each batch, colours as (building, copy, 3)."""
        shown = self.scale.colours(self.values(time))
        water = self.water.colours(self.waters(time)[1]) if self.water else None
        painted = {}
        for batch in self.batches:
            colours = np.full((len(shown), len(batch), 3), batch.colour, np.uint8)
            wet, units = batch.water >= 0, self._units[batch.name]
            if water is None:
                colours[:, (batch.equipment != "") & (batch.text == "")] = _PLAIN
            else:
                colours[:, wet] = water[:, batch.water[wet]]
                if batch.name == "valve":
                    colours[:] = _PLAIN
                    colours[self._states[batch.name](time) < _CLOSED] = SHUT
                elif batch.running:
                    state = self._states[batch.name](time)
                    colours[state > 0], colours[state == 0] = RUNNING, STOPPED
            colours[:, units >= 0] = shown[:, units[units >= 0]]
            painted[batch.name] = colours
        return painted


def _aisles(subject: Subject, scale: Scale) -> Batch:
    """Air has no shape of its own, so its aisle's floor is painted."""
    rows, side = subject.description["rows"], "hot" if scale.key == "aisle.hot_temp" else "cold"
    spans = np.array([[row[side], row["z"]] for row in rows])
    names = [f"{row['label']}.aisle" for row in rows]
    return on_floor("aisle", "box", names, spans.mean(axis=2), np.ptp(spans, axis=2), 0.01)
