"""Takes control back from an outside controller whose heartbeat has stopped.

It wakes at the first write to `site.clock.heartbeat`, and counts by the wall clock, as that
controller does. It undoes nothing but that controller's power caps, which it finds in the audit
trail. So an operator's caps stay, and so does whatever is shut or off for a leak.
"""

from __future__ import annotations

import asyncio
from collections.abc import Hashable
from time import monotonic

import numpy as np

from plant.base.arrays import INSTANT, some
from plant.base.log import Entry
from plant.base.wording import count
from plant.points.table import Priority
from twin.live.access import WATCHDOG, WITH_HEARTBEAT, Origin
from twin.live.events import OUTSIDE
from twin.live.plant import LivePlant

# In the order of their bits in the clock's `switched_on`.
_CONTROLLERS = ("leak", "throttle")
_ORIGIN = Origin(WATCHDOG, "site.clock.heartbeat")
_LOOK = 0.2  # [s]
# Beats in a row after which a heartbeat is back.
_STEADY = 3
# By slot and priority, as the audit trail writes them.
_Caps = dict[tuple[int, int], str]


class Watchdog:
    """`patience` is the time [s] for which the heartbeat may stand still."""

    def __init__(self, live: LivePlant, patience: float) -> None:
        self._live, self._patience = live, patience
        self._clock, self._runners = live.engine.ensemble.plant.clock, live.engine.controllers
        self._slot = live.directory.blocks["clock.heartbeat"].start
        self._last, self._beats, self._still = self._beat(), 0, 0.0
        self._watching = self._last is not None
        self._caps_from: float | None = None
        self._awaited = np.array(False)  # the buildings whose caps it has yet to see to

    def _beat(self) -> float | None:
        held = self._live.sources(self._slot)
        return held[0][2] if len(held) > 1 else None

    async def run(self) -> None:
        """Watch until cancelled."""
        while True:
            began = monotonic()
            await asyncio.sleep(_LOOK)
            # While this process stalls, it can hear no beat.
            self.look(min(monotonic() - began, 5 * _LOOK))

    def look(self, seconds: float) -> None:
        """This long has passed since the last look."""
        beat, self._still = self._beat(), self._still + seconds
        if beat is not None and beat != self._last:
            self._watching, self._beats, self._still = True, self._beats + 1, 0.0
        self._last, lost = beat, some(self._clock.heartbeat_lost > 0)
        if self._still > self._patience:
            self._beats = 0
            if self._watching and not lost:
                self._take_over()
            elif lost and beat is None:  # a person has released it: no controller is expected
                self._watching = False
                self._clock.show_watchdog(lost=False, switched_on=0)
        elif self._beats >= _STEADY:
            self._hand_over(lost)
        if self._caps_from is not None:
            self._release_caps(self._caps_from)

    def _say(self, action: str, reason: str) -> None:
        live = self._live
        live.journal.add_log([Entry(0, live.time, "watchdog", "site.clock", action, reason)])
        live.publish()

    def _take_over(self) -> None:
        off = [name for name in _CONTROLLERS if not self._runners[name].is_on]
        bits = sum(1 << _CONTROLLERS.index(name) for name in off)
        self._clock.show_watchdog(True, int(self._clock.switched_on.item(0)) | bits)
        self._say("ALARM: took control back", f"no heartbeat for {self._patience:g} s")
        for name in off:
            self._live.switch_controller(name, True, _ORIGIN)
        self._caps_from = self._live.time + self._runners["throttle"].period
        self._awaited = np.array(True)

    def _release_caps(self, not_before: float) -> None:
        """Only once the throttle has had a scan, and where it can see: so the load never jumps."""
        live, throttle = self._live, self._runners["throttle"]
        if live.time < not_before - INSTANT or not throttle.is_on:
            return
        blind = throttle.recall("blind")
        ready, self._awaited = self._awaited & ~blind, self._awaited & blind
        self._caps_from = not_before if some(self._awaited) else None
        block = live.directory.blocks["rack.power_cap"]
        slots = block.start + np.flatnonzero(np.broadcast_to(ready, block.units.shape))
        caps = {
            (slot, priority): f"{value:.7g}"
            for slot in slots.tolist()
            for priority, source, value in live.sources(slot)
            if source == OUTSIDE
        }
        others = self._without_controller(caps)
        undone = {at: others.get(at) for at in caps if others.get(at) != caps[at]}
        for level in {priority for _, priority in undone}:
            values = {s: float(v) if v else None for (s, p), v in undone.items() if p == level}
            live.write(values, level, _ORIGIN)
        if others:
            self._say(f"left {count(len(others), 'power cap')}", "they are someone else's")

    def _without_controller(self, caps: _Caps) -> _Caps:
        """What is left of these caps once each of the controller's writes is undone."""
        journal, slot_of = self._live.journal, self._live.directory.slot
        beats = journal.latest("write", _ORIGIN.source) if caps else []
        beating = {_sender(*beat) for beat in beats if not beat[3].startswith("release")}
        left, unsettled = dict(caps), set(caps)
        for write in journal.writes("*.rack.power_cap"):
            if not unsettled:
                break
            _, source, point, detail = write
            change, _, priority = detail.partition(" at priority ")
            value, _, before = change.partition(" in place of ")
            if (at := (slot_of(point) or 0, int(priority))) not in unsettled:
                continue
            # An event's write is not among these, and shows only as a value that differs.
            its = value == left[at] and (_sender(*write) in beating or WITH_HEARTBEAT in source)
            left[at] = before if its else left[at]
            if not (its and before):
                unsettled.remove(at)
        return {at: value for at, value in left.items() if value}

    def _hand_over(self, lost: bool) -> None:
        """Each controller that it switched on goes off again, once that holds nothing."""
        bits, self._caps_from = int(self._clock.switched_on.item(0)), None
        if lost:
            self._clock.show_watchdog(False, bits)
            self._say("heard the heartbeat again", "")
        for bit, name in enumerate(_CONTROLLERS):
            if bits >> bit & 1 and not self._is_busy(name):
                bits &= ~(1 << bit)
                self._clock.show_watchdog(False, bits)
                self._live.switch_controller(name, False, _ORIGIN)

    def _is_busy(self, name: str) -> bool:
        runner = self._runners[name]
        if name == "throttle":
            return runner.is_on and some(runner.controller.cap < 100)
        return runner.holds_safe()


def _sender(protocol: str, source: str, _: str, detail: str) -> Hashable:
    """Who made a write: a BACnet station, or a connection.

    An HTTP client may connect for each request, so a priority of its own stands in for that.
    """
    priority = int(detail.rpartition(" ")[2])
    if protocol == "http" and priority != Priority.OPERATOR:
        return source.rpartition(":")[0], priority
    return protocol, source
