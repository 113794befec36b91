"""When to page, and about which alarms. Times are seconds of the wall clock."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

Listed = Mapping[str, Any]
"""An alarm, as `Annunciator.listed` gives it."""

# A page waits this long for the alarms that come with the first.
GATHER = 3.0
# Pages are this far apart, unless there is a critical alarm of a kind that is not already waiting.
QUIET, URGENT = 60.0, 10.0
# The wait after a failure. It doubles, since some of a notifier's recipients may have had the page.
RETRY = 15.0


class Schedule:
    """What one notifier has been told. A page that it fails to deliver is still owed."""

    def __init__(self, repeat: float) -> None:
        self._repeat = repeat
        self._told: dict[str, Listed] = {}
        self._new_since = math.inf
        self._tried_at = -1e9
        self._failed: set[str] = set()
        self._retry = 0.0

    def due(self, listed: Sequence[Listed], now: float) -> list[Listed] | None:
        """The alarms to page about now, or None. With none, it is to try a failed notifier again.

        Each page names all that are active and unacknowledged. One that has cleared is named once
        more, but only when a page is due, so that an alarm that comes and goes is no flood.
        """
        waiting = [each for each in listed if not each["acknowledged"]]
        told = self._told = {
            each["point"]: was for each in waiting if (was := self._told.get(each["point"]))
        }
        new = [each for each in waiting if _is_new(each, told.get(each["point"]))]
        self._new_since = min(self._new_since, now) if new else math.inf
        ended = {point for point, was in told.items() if not was["active"]}
        ended -= {each["point"] for each in new}
        owed = [each for each in waiting if each["active"] or each["point"] not in ended]

        known = {_kind(each) for each in told.values() if each["active"]}
        untried = [each for each in new if each["point"] not in self._failed]
        wait = self._retry or (self._repeat if owed else math.inf)
        if self._retry and not owed:
            wait = self._repeat
        if untried:
            is_urgent = is_critical([each for each in untried if _kind(each) not in known])
            wait = min(wait, URGENT if is_urgent else QUIET)
        at = max(self._tried_at + wait, self._new_since + GATHER if new else -math.inf)
        return owed if now >= at else None

    def tried(self, alarms: Sequence[Listed], now: float, delivered: bool) -> None:
        """Take note of a page."""
        self._tried_at = now
        self._failed = {each["point"] for each in alarms if not delivered}
        self._retry = 0.0 if delivered else min(2 * self._retry or RETRY, self._repeat)
        if delivered:
            self._told |= {each["point"]: each for each in alarms}
            self._new_since = math.inf


def _is_new(alarm: Listed, told: Listed | None) -> bool:
    """Whether it was never told, has come back since it was told as cleared, or has a new cause."""
    if told is None:
        return True
    raised_again = alarm["since"] != told["since"]
    return raised_again and (not told["active"] or alarm["message"] != told["message"])


def _kind(alarm: Listed) -> tuple[str, str]:
    return alarm["point"].rpartition(".")[2], alarm["message"]


def is_critical(alarms: Sequence[Listed]) -> bool:
    """Whether any is."""
    return any(each["severity"] == "critical" for each in alarms)
