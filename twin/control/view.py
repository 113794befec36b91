"""The building as the controller sees it, with the controller's own alarms. It is read-only."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from controllers.alarms import Alarm
from plant.base.log import Entry
from plant.base.wording import span
from plant.equipment import status
from twin.advice.cover import describe
from twin.control.loop import Loop
from twin.field.mirror import Mirror
from twin.live.access import Origin
from twin.live.directory import OwnKind

CONTROL = OwnKind(
    "control",
    (
        status("armed", "It writes to the building"),
        status("latched", "Racks and sections that are isolated until they are reset", 10**6),
        status("troubles", "Inputs that it lacks, and commands that have failed", 10**6),
    ),
    (
        Alarm(
            *("control", "latched", "warning", "It has isolated something"),
            lambda s: s["control.latched"],
        ),
        Alarm(
            *("control", "trouble", "critical", "It cannot do all of its job"),
            lambda s: s["control.troubles"],
        ),
    ),
)


class View(Mirror):
    """It gives each line of the loop's log to `say`, which must not wait."""

    def __init__(self, loop: Loop, say: Callable[[str], None]) -> None:
        journal, self._not_kept = loop.folder.journal()
        super().__init__(loop.controls.site, loop.building, "control", None, (CONTROL,), journal)
        self._loop, self._say = loop, say
        self._causes: dict[str, list[str]] = {}
        self.about["armed"] = loop.controls.acting
        self.mapped[self.directory.select(["site.control.*"])] = True
        loop.log, loop.audit = self._tell, self._audit

    def _audit(self, by: Origin, action: str, target: str) -> None:
        self.journal.add_audit(self.time, by, (action, target, ""), refused=False)

    def _tell(self, entries: Iterable[Entry]) -> None:
        self.log(entries := [entry._replace(time=self.time) for entry in entries])
        when = f"{datetime.now():%F %T}" if self.clock.zero else span(self.time)
        for entry in entries:
            more = f" and {entry.units - 1} more" * (entry.units > 1)
            words = filter(None, (entry.equipment + more, entry.action, entry.reason))
            self._say(f"{when}  {': '.join(words)}")

    def look(self) -> None:
        controls = self._loop.controls
        latched = list(controls.saved()["latches"]) if controls.acting else []
        troubled = [name for names in self._loop.troubles.values() for name in names]
        troubled += controls.not_isolated()
        self.put("site.control.armed", controls.acting)
        self.put("site.control.latched", len(latched))
        self.put("site.control.troubles", len(troubled))
        self._causes = {
            "site.control.alarm_latched": latched,
            "site.control.alarm_trouble": troubled,
        }

    def unsettled(self) -> list[str]:
        return super().unsettled() + ["site.control.alarm_trouble"] * (not self._loop.is_settled)

    def causes(self) -> dict[str, list[str]]:
        return super().causes() | self._causes

    def problems(self) -> dict[str, str]:
        """The server's problems, with each kind of control fault."""
        standing = {words: names for words, names in self._loop.troubles.items() if names}
        return super().problems() | {"control": "; ".join(standing), "journal": self._not_kept}

    def coverage(self) -> dict[str, Any]:
        return super().coverage() | {"control": describe(self._loop.controls)}
