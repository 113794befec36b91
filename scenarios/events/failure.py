"""Equipment fails, and is repaired."""

from __future__ import annotations

from typing import TYPE_CHECKING

from plant.arrays import Array
from plant.errors import InputError, quoted, within
from plant.spec import REQUIRED, key
from scenarios.events.base import Action, Event, Stage, first_and_count
from scenarios.files.document import Node

if TYPE_CHECKING:
    from scenarios.files.site import Site


class Fail(Event):
    """Equipment fails, until it is repaired or `for` has passed."""

    word = "fail"
    target: str = key(REQUIRED, 'A glob of equipment, such as "A.chiller*", or a rack\'s label.')

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        return Failure(self, site, self.target, failed=True)


class Repair(Event):
    """Equipment is mended, and its trips and lock-outs are cleared."""

    word = "repair"
    target: str = key(REQUIRED, "A glob of equipment, or a rack's label.")

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        if self.lasts is not None:
            raise InputError("a repair does not end.", 'Remove this, and add a "fail".', "for")
        return Failure(self, site, self.target, failed=False)


class Failure(Action):
    channel = "failure"

    def __init__(self, event: Event, site: Site, target: str, failed: bool) -> None:
        points = site.points
        with within("target"):
            matched = points.select_equipment(target)
        self.failed = failed
        self.targets: dict[str, Array] = {
            kind: mask for kind, mask in matched.items() if points.kinds[kind].failure
        }
        if not self.targets:
            kinds = ", ".join(name for name, kind in points.kinds.items() if kind.failure)
            fix = f"These can: {kinds}. For the utility, use utility_outage."
            raise InputError(f"{quoted(target)} matches nothing that can fail.", fix, "target")
        names = [name for kind, mask in self.targets.items() for name in points.units[kind][mask]]
        effect = points.kinds[next(iter(self.targets))].failure
        begins = (
            "repaired" if not failed else f"failed: {effect}" if len(matched) == 1 else "failed"
        )
        super().__init__(event, *first_and_count(names), begins, "failure ended")

    def begin(self, stage: Stage) -> None:
        for kind, mask in self.targets.items() if not self.failed else ():
            stage.plant.equipment[kind].repair(stage.where(mask))

    def clear(self, stage: Stage) -> None:
        for kind, mask in self.targets.items():
            stage.plant.equipment[kind].failed[stage.rows][mask] = False

    def hold(self, stage: Stage, now: float) -> None:
        for kind, mask in self.targets.items():
            stage.plant.equipment[kind].failed[stage.rows][mask] = self.failed
