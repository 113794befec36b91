"""A real building as it is served: what is measured, the alarms on that, and their history."""

from __future__ import annotations

import asyncio
import json
from collections import Counter
from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

import numpy as np

from controllers.alarms import Alarm
from plant.base.arrays import Array
from plant.base.log import Entry
from plant.base.units import TIME
from plant.equipment import measurement, status
from scenarios.files.site import Site
from twin.field import folder as data
from twin.field import power_loss
from twin.field.building import Building, DeviceState
from twin.field.clock import POINT, BuildingClock
from twin.live.annunciator import Annunciator, Timing, can_be_judged
from twin.live.directory import Directory, OwnKind
from twin.live.history import History
from twin.live.journal import Journal
from twin.live.monitored import Gauge, Monitored
from twin.live.readings import NOT_READ, ONBOARD, Quality, Readings

FIELD = OwnKind(
    "field",
    (
        status(
            "devices_lost", "Devices that are offline, give invalid answers or are too slow", 10**6
        ),
        status("points_bad", "Mapped points that have no good value", 10**6),
        measurement("blind_for", TIME, "How long it has been blind, or 0"),
        status("units_silent", "Equipment whose instruments are all silent, unexplained", 10**6),
        status("notifiers_dead", "Notifiers, or BACnet recipients, that take no alarms", 10**6),
    ),
    (
        Alarm(
            *("field", "device", "warning", "A device is lost, or is not read in time"),
            lambda s: s["field.devices_lost"],
        ),
        Alarm("field", "blind", "critical", "It is blind", lambda s: s["field.blind_for"]),
        Alarm(
            *("field", "silent", "warning", "Its instruments are silent, as if it had lost power"),
            lambda s: s["field.units_silent"],
            delay=10,
        ),
        Alarm(
            *("field", "notifier", "warning", "Alarms are not being delivered"),
            lambda s: s["field.notifiers_dead"],
        ),
    ),
)
# The mirror is blind after this long [s] with no good point. Points are marked at once.
_GRACE = 10.0
# A device is lost after this many of those in one of these states: when it has been tried again, or
# has had the time to catch up after a pause.
_LOST = {"offline": 1, "slow": 3}
# The readings are taken over this many times in the shortest period, but within these gaps [s].
_LOOKS, _SOONEST, _LATEST = 4, 0.05, 0.25


class Standstill(NamedTuple):
    """Measurements that are served as good, but have all stood `since` this time on its clock."""

    why: str
    since: float
    slots: Array


class Mirror(Monitored):
    """`own` are further points, which `put` sets. Run `building.run()` and `run()` side by side."""

    def __init__(
        self,
        site: Site,
        building: Building,
        mode: str,
        folder: Path | None = None,
        own: Sequence[OwnKind] = (),
        journal: Journal | None = None,
    ) -> None:
        """Without a folder, all that lasts is a `journal`, if it is given one."""
        super().__init__(site)
        self.building, self.mode, self._folder = building, mode, folder
        directory = self.directory = Directory(site.points, (FIELD, *own))
        self.slots = np.array([directory.slot(name) for name in building.rows], int)
        """Of the building's rows."""
        self.clock_row = list(building.rows).index(POINT) if POINT in building.rows else None
        zero = data.prepare(folder, site)
        if journal:
            zero = int(journal.setting("time_zero") or zero)
            journal.put_setting("time_zero", str(zero))
        self.clock = BuildingClock(zero if self.clock_row is None else None)
        self.about = {"time_zero": self.clock.zero}
        self.survey = building.survey()
        self.devices: list[DeviceState] = []
        self.standstill: Standstill | None = None
        """While this is set, it is blind."""
        self._failing_for: dict[str, float] = {}
        self._lost: dict[str, str] = {}
        self._elapsed, self._looked_at = 0.0, monotonic()
        # For how long [s] it has looked, and whether it has had a good reading, since the start.
        self._looked_for, self._has_read = 0.0, False
        # When it last had a good reading, on the monotonic clock, and for how long it has looked.
        self._last_seen, self._blind_seconds, self._unread = monotonic(), 0.0, ""

        self.mapped: Array = np.zeros(directory.size, bool)
        self.mapped[self.slots] = True
        self.mapped[directory.select(["site.field.*"])] = True
        self.mapped |= can_be_judged(site, directory, self.mapped)
        readings = self.readings = Readings(directory)
        readings.values[~self.mapped] = readings.last_good[~self.mapped] = np.nan
        readings.last_good[self.slots] = np.nan
        readings.quality[~self.mapped] = Quality.UNKNOWN
        self._why = np.where(self.mapped, "", "it is not mapped").astype(object)
        for span in map(directory.span, directory.alarms):
            self._why[span][self.mapped[span]] = "it lacks a reading"
        self._at = np.full(directory.size, np.nan)

        self.journal = journal or Journal(folder and folder / "journal.sqlite")
        self.history = self._open_history()
        self.alarms = Annunciator(site, directory, readings, {})
        self.restore_alarms()
        self.alarms.hold()
        self._silent = list(self.alarms.causes("site.field.alarm_silent"))
        self._restore_blindness()
        self._take_readings()

    @property
    def time(self) -> float:
        """Seconds on the building's clock."""
        return self.clock.time

    async def run(self) -> None:
        """Keep up with the building until cancelled."""
        gap = np.clip(self.building.periods.min(initial=np.inf) / _LOOKS, _SOONEST, _LATEST)
        while True:
            self._take_readings()
            awaited = self._looked_for < self.building.shelf_life + _GRACE
            if self.alarms.held and not (awaited & (self.survey.quality == Quality.UNREAD)).any():
                self.alarms.release(but_for=self.unsettled())
            self.look()
            timing = Timing(self._elapsed, self._looked_at, self.building.read_since(self.survey))
            self.journal.add_log(self.alarms.judge(self.time, timing))
            for point, causes in self.causes().items():
                self.alarms.set_causes(point, causes, self.time)
            if not self.clock.unknown:
                if self.time < self.history.end:
                    self._begin_another_history()
                self.record()
            self.publish()
            await asyncio.sleep(gap)

    def look(self) -> None:
        """Whatever else is to be done with each new `survey`, before the alarms are judged."""

    def unsettled(self) -> list[str]:
        """The alarms whose causes it may not have found again yet, since the start."""
        doubts = {
            "site.field.alarm_blind": not self._has_read,
            "site.field.alarm_device": self._failing_for.keys() - self._lost.keys(),
            "site.field.alarm_notifier": self._looked_for < _GRACE,
        }
        return [point for point, doubt in doubts.items() if doubt]

    def record(self) -> None:
        """Add the present to the history."""
        self.history.add(self.time, self.values)

    def clock_went_back(self) -> None:
        """Forget what rests on the time before."""
        self.log([Entry(0, self.time, "field", "site.clock", "went back", "")])

    def causes(self) -> dict[str, list[str]]:
        """What lies behind each alarm that stands for many."""
        return {
            "site.field.alarm_device": list(self._lost),
            "site.field.alarm_blind": [self.blind] * bool(self.blind),
            "site.field.alarm_silent": self._silent,
            "site.field.alarm_notifier": [name for name, why in self.undelivered.items() if why],
        }

    def context(self, alarms: Collection[str]) -> list[str]:
        """What to add to a page about these alarms, the most urgent first."""
        return []

    def put(self, point: str, value: float, why: str = "") -> None:
        """Set one of its own points. NaN is unknown, and leaves no last value standing."""
        slot, readings = self.directory.slot(point), self.readings
        readings.values[slot] = readings.last_good[slot] = value
        readings.quality[slot] = Quality.UNKNOWN if np.isnan(value) else Quality.GOOD
        self._why[slot] = why

    def _take_readings(self) -> None:
        before, survey = self.survey, self.building.survey()
        self.survey, now, shown_before = survey, monotonic(), self.time
        was_timed = not self.clock.unknown
        # While this process stalls, it can read nothing.
        passed, self._looked_at = min(now - self._looked_at, 4 * _LATEST), now
        self._looked_for += passed
        if (row := self.clock_row) is None:
            went_back = self.clock.follow_wall()
        else:
            shown = round(survey.value.item(row), 3)
            others_changing = bool((np.abs(survey.value - before.value) > 0).any())
            went_back = self.clock.follow(
                shown, survey.at.item(row), survey.why[row], others_changing
            )
        if went_back:
            self.clock_went_back()
        is_timed = was_timed and not self.clock.unknown
        self._elapsed += max(self.time - shown_before, 0.0) if is_timed else passed
        readings, slots, good = self.readings, self.slots, survey.quality == Quality.GOOD
        readings.values[slots], readings.quality[slots] = survey.value, survey.quality
        readings.last_good[slots[good]] = survey.value[good]
        self._why[slots], self._at[slots] = survey.why, survey.at - self.building.lag
        if still := self.standstill:
            readings.values[still.slots], readings.quality[still.slots] = np.nan, Quality.STALE
            self._why[still.slots] = still.why
        self._follow_power()
        self._follow_devices(passed)
        self._update_blindness(good, passed)
        self.put("site.field.devices_lost", len(self._lost))
        self.put("site.field.notifiers_dead", sum(map(bool, self.undelivered.values())))
        self.put("site.field.points_bad", int((readings.quality[slots] != Quality.GOOD).sum()))

    def _follow_power(self) -> None:
        silent = set(filter(self._is_not_read, self._silent))
        for slots, why in power_loss.explained(self.site, self.directory, self.readings):
            self.readings.quality[slots], self._why[slots] = Quality.OFFLINE, why
            if why == power_loss.SILENT:
                silent.update(map(self.directory.equipment, slots.tolist()))
        self._silent = [name for name in sorted(silent) if not self.alarms.shelves.covering(name)]
        self.put("site.field.units_silent", len(self._silent))

    def _is_not_read(self, equipment: str) -> bool:
        """Whether nothing can be told of some of its instruments."""
        names = {f"{equipment}.{point}" for points in ONBOARD.values() for point in points}
        slots = [slot for slot in map(self.directory.slot, names) if slot is not None]
        return bool(np.isin(self.readings.quality[slots], NOT_READ).any())

    def _restore_blindness(self) -> None:
        """It is as blind as it was, and since the same time, until it sees otherwise."""
        stored = json.loads(self.journal.setting("blind") or "{}")
        if unread := stored.get("unread"):
            self._unread = unread
            self._last_seen -= max(datetime.now().timestamp() - stored["last_seen"], 0.0)
        if still := stored.get("standstill"):
            why, since, names = still
            slots = [self.directory.slot(name) for name in names if name in self.building.rows]
            self.standstill = Standstill(why, since, np.array(slots)) if slots else None
        self.blind = self._unread or (self.standstill.why if self.standstill else "")
        self._stored = self._unread, self.standstill and self.standstill.why

    def _store_blindness(self) -> None:
        still = self.standstill
        if self._stored != (state := (self._unread, still and still.why)):
            self._stored = state
            stored = {
                "unread": self._unread,
                "last_seen": datetime.now().timestamp() - (monotonic() - self._last_seen),
                "standstill": still
                and (*still[:2], [*map(self.directory.name, still.slots.tolist())]),
            }
            self.journal.put_setting("blind", json.dumps(stored))

    def _update_blindness(self, good: Array, passed: float) -> None:
        """Track whether any point can be read. The building's clock does not count."""
        sensed = good if self.clock_row is None else np.delete(good, self.clock_row)
        was, now, still = self.blind, monotonic(), self.standstill
        if sensed.any() or not sensed.size:
            self._last_seen, self._blind_seconds, self._unread = now, 0.0, ""
            self._has_read = True
        else:
            self._blind_seconds += passed
        if self._blind_seconds > _GRACE and not self._unread:
            since = datetime.now() - timedelta(seconds=now - self._last_seen)
            self._unread = f"nothing has been read from the building since {since:%F %T}"
        self.blind = self._unread or (still.why if still else "")
        lasted = self.time - still.since if still else now - self._last_seen
        self.put("site.field.blind_for", max(round(lasted), 1) * bool(self.blind))
        self._store_blindness()
        if self.blind != was:
            action = "blind" if self.blind else "reads the building again"
            self.log([Entry(0, self.time, "field", "site.field", action, self.blind)])

    def _follow_devices(self, passed: float) -> None:
        was, before = self._lost, self._failing_for
        self.devices = self.building.devices(self.survey, was)
        failing = {each.device: each for each in self.devices if each.state in _LOST}
        lasted = self._failing_for = {name: before.get(name, -passed) + passed for name in failing}
        lost = self._lost = {
            name: each.why
            for name, each in failing.items()
            if name in was or lasted[name] > _GRACE * _LOST[each.state]
        }
        news = [(name, "lost", lost[name]) for name in lost if name not in was]
        news += [(name, "back", "") for name in was if name not in lost]
        self.log([Entry(0, self.time, "field", *words) for words in news])

    def _begin_another_history(self) -> None:
        self.history.close()
        if self._folder:
            data.set_history_aside(self._folder)
        self.history = self._open_history()

    def _open_history(self) -> History:
        """The journal's lock keeps a second server out, so this can be open to readers."""
        path = self._folder and self._folder / "history.sqlite"
        return History(path, self.directory, shared=path is not None)

    def problems(self) -> dict[str, str]:
        """The server's problems, with each lost device, and the loss of all readings."""
        unseen = self.blind or "nothing has been read from it yet" * (not self._has_read)
        return super().problems() | {"building": unseen} | self._lost

    def provenance(self, slots: Array) -> dict[str, Array]:
        """Where each value comes from, what the model says, its age [s], and why there is none."""
        estimated = ~self.mapped[slots] & ~np.isnan(self.values[slots])
        origins = np.array(["unknown", "estimated", "measured"], object)
        qualities = np.array([quality.name.lower() for quality in Quality], object)
        modelled = np.full(len(slots), np.nan) if self.modelled is None else self.modelled[slots]
        plain = estimated & (slots < self.directory.points.size)
        return {
            "quality": qualities[self.readings.quality[slots] * ~estimated],
            "origin": origins[2 * self.mapped[slots] + estimated],
            "modelled": modelled,
            "age": np.round(monotonic() - self._at[slots], 1),
            "why": np.where(plain | np.isfinite(self.readings.values[slots]), "", self._why[slots]),
        }

    def coverage(self) -> dict[str, Any]:
        """How many of the site's points there are of each origin, and how each device is doing."""
        size = self.directory.points.size
        measured, known = self.mapped[:size], ~np.isnan(self.values[:size])
        good = self.readings.quality[:size] == Quality.GOOD
        return {
            "blind": self.blind,
            "measured": int((measured & good).sum()),
            "bad": int((measured & ~good).sum()),
            "estimated": int((known & ~measured).sum()),
            "unknown": int((~known & ~measured).sum()),
            "quality": dict(Counter(Quality(q).name.lower() for q in self.survey.quality.tolist())),
            "devices": [each._asdict() for each in self.devices],
        }

    def gauges(self) -> list[Gauge]:
        """Each device's state."""
        series = [({"device": d.device}, float(d.device not in self._lost)) for d in self.devices]
        return [Gauge("device_up", "1 unless the device is lost.", series)]

    def close(self) -> None:
        """Store everything."""
        self.history.close()
        self.journal.close(self.time)
