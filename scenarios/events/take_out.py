"""Equipment is taken out of service, as for maintenance."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.spec import REQUIRED, key
from plant.equipment import Equipment, Fans
from plant.points.point_list import PointList
from scenarios.events.base import Action, Event, Stage
from scenarios.events.failure import Failure
from scenarios.files.document import Node

if TYPE_CHECKING:
    from scenarios.files.site import Site

# Kinds whose units of one number are piped in series, between one pair of isolation valves.
_LINES = (("chiller", "evap_pump", "dry_cooler"), ("cdu", "water_valve"))


def line_of(kind: str) -> tuple[str, ...]:
    """The kinds that are isolated together with this one, itself among them."""
    return next((line for line in _LINES if kind in line), (kind,))


def can_shut(kind: type[Equipment]) -> bool:
    """Whether it is a valve."""
    return any(point.name == "shutoff" for point in kind.points)


def only_shuts(kind: type[Equipment]) -> bool:
    """Whether it is a valve with nothing in its line that could be stopped in its place."""
    return can_shut(kind) and len(line_of(kind.kind)) == 1


def _line(points: PointList, kind: str, mask: Array) -> dict[str, Array]:
    """The marked units, with all that is isolated together with them."""
    head, *others = line_of(kind)
    if kind in others:
        relation = (
            points.relation(head, "valve", kind)
            if head == "cdu"
            else points.relation(kind, head, head)
        )
        heads = relation.spread(mask, False) if head == "cdu" else relation.total(mask) > 0
    else:
        heads = mask
    line = {other: points.relation(other, head, head).spread(heads, False) for other in others}
    return line | {head: heads, kind: mask}


class TakeOut(Event):
    """Equipment is out of service, with its whole line. At 0 s the run starts steady without it."""

    word = "take_out"
    target: str = key(REQUIRED, 'A glob of equipment, such as "A.chiller03", or a rack\'s label.')

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        return OutOfService(self, site)


class OutOfService(Failure):
    shapes_start = True

    def __init__(self, event: TakeOut, site: Site) -> None:
        super().__init__(event, site, event.target, failed=True)
        self.words, points = ("taken out of service", "back in service"), site.points
        named, self.targets = self.targets, {}
        for kind, mask in named.items():
            if only_shuts(points.kinds[kind]):
                name = points.units[kind][mask][0]
                fix = f'Shut it: "do: write, target: {name}.shutoff, value: on".'
                raise InputError(f"{name} is a valve, which is shut, not stopped.", fix, "target")
            for other, marked in _line(points, kind, mask).items():
                # A failed valve would stick open. A stopped CDU's is shut by its controller.
                if marked.any() and not can_shut(points.kinds[other]):
                    self.targets[other] = marked | self.targets.get(other, False)
        self.marks = list(self.targets.items())

    def hold(self, stage: Stage, now: float) -> None:
        super().hold(stage, now)
        # Fans otherwise learn of it only after the steady state has been solved.
        for kind, mask in self.targets.items():
            if isinstance(fans := stage.plant.equipment[kind], Fans):
                fans.running = fans.running & ~stage.where(mask)
                fans.turning_from = np.where(stage.where(mask), np.inf, fans.turning_from)
