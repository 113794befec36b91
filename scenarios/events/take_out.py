"""Equipment is taken out of service, as for maintenance."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from plant.base.errors import InputError
from plant.base.spec import REQUIRED, key
from plant.cooling.outdoor_cooler import OutdoorCoolers
from plant.cooling.pump import Pumps
from plant.cooling.valve import CduValves
from plant.equipment import Equipment, Fans
from plant.hall.cdu import Cdus
from plant.points.point_list import PointList
from plant.solver.graph import Graph
from scenarios.events.base import Action, Event, Stage
from scenarios.events.failure import Failure
from scenarios.files.document import Node

if TYPE_CHECKING:
    from scenarios.files.site import Site


def heads_of_lines(graph: Graph) -> dict[str, str]:
    """The chiller, exchanger or CDU in whose line each of some units is piped."""
    heads = {
        name: head
        for name, unit in graph.units.items()
        if (head := unit.roles.get("chiller") or unit.roles.get("leader"))
    }
    valves = graph.by_role(Cdus, "valve")
    return heads | {name: valves[name] for name in graph.of_kind(CduValves)}


def can_shut(kind: type[Equipment]) -> bool:
    """Whether it is a valve."""
    return any(point.name == "shutoff" for point in kind.points)


def only_shuts(kind: type[Equipment]) -> bool:
    """Whether it is a valve with nothing in its line that could be stopped in its place."""
    return can_shut(kind) and kind is not CduValves


def _with_lines(graph: Graph, names: set[str]) -> set[str]:
    """Those units, and all that is isolated with them. A line runs while it has a pump to spare."""
    heads, units = heads_of_lines(graph), graph.units

    def duty(name: str) -> tuple[str, str]:
        return heads[name], units[name].roles["fluid"] if units[name].kind is Pumps else name

    left = Counter(duty(name) for name in heads.keys() - names)
    out = names | {heads[name] for name in names & heads.keys() if not left[duty(name)]}
    return out | {name for name, head in heads.items() if head in out}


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
        for kind, mask in self.targets.items():
            if only_shuts(points.kinds[kind]):
                name = points.units[kind][mask][0]
                fix = f'Shut it: "do: write, target: {name}.shutoff, value: on".'
                raise InputError(f"{name} is a valve, which is shut, not stopped.", fix, "target")
        named, self.targets = self.targets, {}
        for building, letter in enumerate(points.buildings):
            own = (n for kind, mask in named.items() for n in points.units[kind][0, mask[building]])
            names = {name.removeprefix(points.buildings[0]) for name in own}
            for name in sorted(_with_lines(points.graph, names)):
                self._mark(points, letter + name)
        self.marks = list(self.targets.items())
        self.isolates = {
            kind: mask & ~points.relation(kind, "chiller", "chiller").has
            for kind, mask in self.targets.items()
            if issubclass(points.kinds[kind], OutdoorCoolers)
        }
        """The coolers with valves of their own. Water stops in the others with their chiller's."""

    def _mark(self, points: PointList, name: str) -> None:
        kind, building, unit = points.places[name]
        # A failed valve would stick open. A stopped CDU's is shut by its controller.
        if not can_shut(points.kinds[kind]):
            mask = self.targets.setdefault(kind, np.zeros(points.units[kind].shape, bool))
            mask[building, unit] = True

    def clear(self, stage: Stage) -> None:
        super().clear(stage)
        for kind, mask in self.isolates.items():
            stage.own(stage.plant.equipment[kind])["isolated"][mask] = False

    def hold(self, stage: Stage, now: float) -> None:
        super().hold(stage, now)
        for kind, mask in self.isolates.items():
            stage.own(stage.plant.equipment[kind])["isolated"][mask] = True
        # Fans otherwise learn of it only after the steady state has been solved.
        for kind, mask in self.targets.items():
            if isinstance(fans := stage.plant.equipment[kind], Fans):
                fans.running = fans.running & ~stage.where(mask)
                fans.turning_from = np.where(stage.where(mask), np.inf, fans.turning_from)
