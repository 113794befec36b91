"""Sections of the primary loop, each a run of rows that a pair of valves can isolate.

Shutting one stops the water to its rows. On a ring main it also takes that stretch of the ring out
of use, and the rows beyond it are fed from the other direction. Limits: while the valves travel,
the rows' flows fall in proportion to their position.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant.arrays import Array, Parameters, slew
from plant.compiled import Common, each_unit
from plant.equipment import RESETS, Equipment, command, measurement
from plant.log import Log
from plant.spec import Section, key
from plant.units import SHARE, TIME

if TYPE_CHECKING:
    from plant.plant_spec import PlantSpec


class SectionSpec(Section):
    """The parts of the mains that can be isolated."""

    count: int = key(
        4,
        "Sections, but no more than there are rows. Rows are shared evenly.",
        None,
        1,
        99,
        per_unit=False,
    )
    stroke_time: float = key("60 s", "For a section's valves to shut.", TIME, "0.1 s", "30 min")


class Sections(Equipment):
    kind = "section"
    section = "sections"
    failure = "its valves stick"
    points = (
        measurement("position", SHARE, "Its valves' position"),
        command("shutoff", "Shut it at once, whatever is running in it"),
        command("isolate", "Ask the leak controller to power its racks off and then shut it"),
        RESETS,
    )

    @classmethod
    def unit_names(cls, spec: PlantSpec) -> list[str]:
        return super().unit_names(spec)[: spec.layout.rows]

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.position = self.full(1.0)
        self.shutoff = self.zeros()
        self.isolate = self.zeros()

    def step(self, dt: Array) -> None:
        """Move the valves."""
        self.position = _travel(self.position, self.shutoff, self.failed, self.p.stroke_time, dt)


@each_unit
def _travel(position: float, shutoff: float, stuck: bool, stroke_time: float, dt: Common) -> float:
    return slew(position, position if stuck else 1 - shutoff, stroke_time, dt)[0]


def section_of_rows(rows: int, sections: int) -> Array:
    """Each row's section, counted from 0."""
    return np.arange(rows) * sections // rows


def around_shut(shut: Array) -> tuple[Array, Array]:
    """Along a header: the places at or after a shut one, and those at or before a shut one.

    On a ring, a place that is both gets water from neither end.
    """
    return np.cumsum(shut, 1) > 0, np.cumsum(shut[:, ::-1], 1)[:, ::-1] > 0
