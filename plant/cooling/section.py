"""Sections of the primary loop, each a run of rows that a pair of valves can isolate.

Shutting one stops the water to its rows. On a ring main it also takes that stretch of the ring out
of use, and the rows beyond it are fed from the other direction. Limits: while the valves travel,
the rows' flows fall in proportion to their position.
"""

from __future__ import annotations

from plant.base.arrays import Parameters
from plant.solver.records import constant
import numpy as np

from plant.base.arrays import Array, slew
from plant.base.kernels import Stage, kernel
from plant.base.spec import Spec, key
from plant.base.units import SHARE, TIME
from plant.equipment import RESETS, Equipment, command, measurement
from plant.solver.network import Steps
from plant.solver.records import state


class SectionSpec(Spec):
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

    spec = SectionSpec
    position, shutoff, isolate = state(1.0), state(), state()
    ring = constant(False)

    def derive(self, p: Parameters) -> None:
        p.ring = self.ring


@kernel(Stage.ACTUATE)
def move_valves(section: Sections, step: Steps) -> None:
    """Move towards open or shut at one stroke in `stroke_time` [s], unless they are stuck."""
    target = section.position if section.failed else 1 - section.shutoff
    section.position = slew(section.position, target, section.p.stroke_time, step.dt)[0]


def section_of_rows(rows: int, sections: int) -> Array:
    """Each row's section, counted from 0."""
    return np.arange(rows) * sections // rows
