"""Keeps each event for good: a copy of the history at full rate, in a folder of its own.

The history holds the last hour at full rate, so a copy can begin before the event, and one that a
kill cut short is made up at the next start. `twin/field/folder.py` lists the files.
"""

from __future__ import annotations

import json
import math
import re
import shutil
import sqlite3
import uuid
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from controllers.alarms import Alarm
from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.log import Entry
from plant.base.wording import first_few, span
from plant.equipment import status
from scenarios.files.disk import replace_file
from scenarios.readers import black_box as files
from twin.field import folder as data
from twin.field.clock import POINT
from twin.field.mirror import Mirror
from twin.live.directory import OwnKind
from twin.shadow.forecast import Event

# All on the building's clock [s]. An event is kept from BEFORE its first cause to AFTER its last.
BEFORE, AFTER = 900.0, 600.0
# A cause counts for this long. A warning that returns within QUIET is the same cause.
LONGEST_CAUSE, QUIET = 4 * 3600.0, 3600.0
# An event that fresh causes keep open for this long goes on as another.
LONGEST_EVENT = 8 * 3600.0
# With less free space than these [bytes], it raises its alarm, and then keeps no more events.
LOW_SPACE, NO_SPACE = 2e9, 0.5e9
# A longer break than this in its readings [s] could hide something.
LONGEST_BREAK = 20.0
_SAVE_EVERY, _MOST_CAUSES, _MOST_UNSAVED = 60.0, 50, 20
_WORDS = {"outage": "Outage", "cooling_loss": "Cooling loss", "recovery": "Recovery"}

RECORDER = OwnKind(
    "recorder",
    (
        status("recording", "An event is being kept at full rate"),
        status("trouble", "The disk is nearly full or may fill, or cannot be written"),
    ),
    (
        Alarm(
            *("recorder", "trouble", "warning", "The history and the events are at risk"),
            lambda s: s["recorder.trouble"],
        ),
    ),
)
_ENDLESS = f"disturbances have not stopped for over {span(LONGEST_EVENT)}"

Json = dict[str, Any]


class Cause(NamedTuple):
    since: float
    words: str


class BlackBox:
    """`due` gathers the folders of the events that lack a report."""

    def __init__(self, mirror: Mirror, folder: Path | None) -> None:
        self._mirror, self.folder = mirror, folder
        self._fault = self.start_fault = self._space = self._endless = ""
        self.has_tried = folder is None
        """Whether it has tried to save since the start, and so knows of any `trouble`."""
        copied, last = mirror.history.last_note("log"), mirror.journal.last["log"]
        self._logged, self._saved_at = min(copied[-1]["id"], last) if copied else last, -math.inf
        self.was_away = bool(mirror.history.last_note("began"))
        """It has been down, or without a clock, since the last sample."""
        self._frozen: Array | None = None
        # When each warning began to come and go, and when it was last raised.
        self._raised: dict[int, tuple[float, float]] = {}
        self._told: dict[str, Cause] = {}
        self._judged: object = None
        self._keys = {mirror.directory.block(slot).key for slot in mirror.slots.tolist()}
        self._keys |= {*(mirror.history.last_note("measured") or {}).get("blocks", ())}
        self._open: Json | None = None
        self._unsaved: deque[Json] = deque(maxlen=_MOST_UNSAVED)
        self._saving: Future[object] | None = None
        self.due: deque[Path] = deque()
        self._begin()
        if folder is None:
            return
        try:
            data.keep_site(folder, mirror.site)
        except InputError as error:
            self.start_fault = f"the site cannot be stored: {error.place}: {error.cause}"
        numbers = (re.match(r"[0-9]+", path.name) for path in folder.glob(f"{files.EVENTS}/*"))
        self._number = max((int(each[0]) for each in numbers if each), default=0)
        for path, about in files.events_in(folder).items():
            if not about["closed"] and about["history"] == self._era:
                self._close()
                self._open = about | {"name": path.name}
            elif not (path / files.REPORT).exists():
                self.due.append(path)
        if self._open and _ENDLESS in mirror.alarms.causes("site.recorder.alarm_trouble"):
            self._endless = _ENDLESS

    @property
    def trouble(self) -> str:
        """What puts the records at risk, or ""."""
        return self._space or self._fault or self.start_fault or self._endless

    def _begin(self) -> None:
        """Name the history, if it is new, and say what is measured from now on."""
        history = self._mirror.history
        self._era = history.last_note("began") or uuid.uuid4().hex
        history.note(-math.inf, "began", self._era)
        self._note_measured(history.end, np.zeros(0, int))

    def _note_measured(self, after: float, but_for: Array) -> None:
        mirror, building, blocks = self._mirror, self._mirror.building, dict[str, Json]()
        left_out = set(but_for.tolist())
        for at, (name, row) in enumerate(building.rows.items()):
            if name != POINT and (slot := mirror.slots.item(at)) not in left_out:
                block = mirror.directory.block(slot)
                new = {"size": block.units.size, "in": block.point.unit, "points": {}}
                blocks.setdefault(block.key, new)["points"][name] = {
                    "unit": slot - block.start,
                    "role": row.role,
                    # On the building's own clock, every sample is of readings made since the last.
                    "period": building.periods.item(at) * (mirror.clock.zero is not None),
                    "shelf_life": building.shelf_life.item(at),
                }
        mirror.history.note(after, "measured", {"zero": mirror.clock.zero, "blocks": blocks})

    def record(self, time: float, values: Array) -> None:
        """Add a sample. Readings that prove frozen are disowned from when they froze."""
        history, still = self._mirror.history, self._mirror.standstill
        if still and not (self._frozen is not None and np.array_equal(still.slots, self._frozen)):
            self._note_measured(still.since, still.slots)
            self._note_measured(history.end, np.zeros(0, int))
        self._frozen = still.slots if still else None
        if self.was_away and LONGEST_BREAK < (away := time - history.end) < math.inf:
            self._log("recording again", f"it saw nothing for {span(round(away))}")
            history.add(history.end + 1, np.full_like(values, np.nan))  # so that no reading holds
        self.was_away = False
        history.add(time, values)

    def follow(self, event: Event | None) -> None:
        """Open, extend or close an event. `event` is what the models see, if anything."""
        mirror, now = self._mirror, self._mirror.time
        if self.folder is None:
            return
        while rows := mirror.journal.log(self._logged, 1000):
            self._logged = rows[-1]["id"]
            mirror.history.note(now, "log", rows)
        if (state := (now, mirror.alarms.version, event and event.kind)) != self._judged:
            self._judged = state
            self._judge(self._counted(self._causes(event)), now)
        if abs(now - self._saved_at) >= _SAVE_EVERY and (not self._saving or self._saving.done()):
            self.save()

    def _judge(self, causes: Mapping[str, Cause], now: float) -> None:
        if about := self._open:
            if any(each.words in about["causes"] for each in causes.values()):
                about["last"] = now
            # A frame is stored some time after the moment that it shows.
            stored = now if self._mirror.blind else self._mirror.history.end
            if stored > about["last"] + AFTER:
                self._close()
                self._endless = ""
            elif now > about["began"] + LONGEST_EVENT:
                self._close()
                self._endless = _ENDLESS
        if not causes:
            self._endless *= self.is_recording
            return
        about = self._open = self._open or self._new(min(causes.values()), now)
        named = dict.fromkeys((*about["causes"], *(each.words for each in causes.values())))
        worst = _WORDS["outage"], _WORDS["cooling_loss"]
        title = next((words for words in worst if words in named), about["title"])
        worst_first = sorted(named, key=lambda words: words != title)
        about.update(last=now, title=title, causes=worst_first[:_MOST_CAUSES])

    def _causes(self, event: Event | None) -> dict[str, Cause]:
        """The models' event, the building's critical alarms, and its warnings when raised.

        A shelf changes only what is announced.
        """
        mirror, directory = self._mirror, self._mirror.directory
        found = {event.kind: Cause(event.since, _WORDS[event.kind])} if event else {}
        for slot, standing in (mirror.alarms.standing | mirror.alarms.suppressed).items():
            alarm, since = directory.alarms[directory.block(slot)], standing.since
            is_own = alarm.kind not in mirror.site.points.kinds
            if not standing.active or is_own or alarm.name == "sensor":
                continue
            if alarm.severity != "critical":
                first, last = self._raised.get(slot, (since, -math.inf))
                if since == last or mirror.time - since > AFTER:
                    continue
                since = first if since - last < QUIET else since
                self._raised[slot] = since, standing.since
            found[directory.name(slot)] = Cause(
                since, f"{directory.equipment(slot)}: {alarm.message}"
            )
        return found

    def _counted(self, causes: Mapping[str, Cause]) -> dict[str, Cause]:
        """Without those that have gone on for too long. It says so once."""
        now = self._mirror.time
        spent = {name: each for name, each in causes.items() if now - each.since >= LONGEST_CAUSE}
        if news := [each.words for name, each in spent.items() if self._told.get(name) != each]:
            self._told |= spent
            why = f"{first_few(news, 3)}, for over {span(LONGEST_CAUSE)}"
            self._log("no longer kept at full rate", why)
            if self._open:
                self._open["cut_short"] = why
        return {name: each for name, each in causes.items() if name not in spent}

    def _new(self, cause: Cause, now: float) -> Json:
        self._number += 1
        since, words = cause
        self._saved_at, name = -math.inf, f"{self._number:04d}-{datetime.now():%Y-%m-%d}"
        self._log(f"keeping event {name}", words)
        return {
            "format": files.FORMAT,
            "name": name,
            "number": self._number,
            "site": self._mirror.site.name,
            "history": self._era,
            "time_zero": self._mirror.clock.zero,
            "title": words,
            "began": since if now - since < BEFORE else now,
            "last": now,
            "closed": False,
            "causes": [],
            "cut_short": "",
        }

    def _log(self, action: str, reason: str) -> None:
        self._mirror.log([Entry(0, self._mirror.time, "recorder", "site.recorder", action, reason)])

    def _close(self) -> None:
        if self._open:
            self._unsaved.append(self._open | {"closed": True})
            self._open, self._saved_at = None, -math.inf

    def end_history(self) -> None:
        """The history is to be set aside, so its event ends here. Call `begin_history` after."""
        self._close()
        self.save()

    def begin_history(self) -> None:
        """Go on in a new history."""
        self._raised, self._frozen = {}, None
        self._unsaved.clear()
        self._begin()

    def save(self) -> None:
        """Bring the events' folders up to date, on the history's thread."""
        if self.folder:
            self._saved_at, now_open = self._mirror.time, self._open and dict(self._open)
            self._saving = self._mirror.history.after_writing(lambda: self._save(now_open))

    def _save(self, now_open: Json | None) -> None:
        assert self.folder
        try:
            free = shutil.disk_usage(self.folder).free
            self._space = (
                f"under {NO_SPACE / 1e9:g} GB is free for {self.folder}, so events are not kept"
                if free < NO_SPACE
                else f"under {LOW_SPACE / 1e9:g} GB is free for {self.folder}" * (free < LOW_SPACE)
            )
            while free >= NO_SPACE and self._unsaved:
                self.due.append(self._write(self._unsaved[0]))
                self._unsaved.popleft()
            if free >= NO_SPACE and now_open:
                self._write(now_open)
        except (OSError, sqlite3.Error, InputError) as error:
            self._fault = f"an event cannot be stored: {str(error).splitlines()[0]}"
        else:
            self._fault = ""
        self.has_tried = True

    def _write(self, about: Json) -> Path:
        """event.json comes last, so that it never claims what the folder does not hold."""
        assert self.folder
        mirror, path = self._mirror, self.folder / files.EVENTS / about["name"]
        path.mkdir(parents=True, exist_ok=True)
        if not (path / files.EVENT).exists() and (self.folder / files.SITE).is_dir():
            shutil.copytree(self.folder / files.SITE, path / files.SITE, dirs_exist_ok=True)
        mirror.history.copy(path / files.HISTORY, about["began"] - BEFORE, self._keys)
        replace_file(path / files.EVENT, [json.dumps(about, indent=2).encode()])
        return path

    @property
    def is_recording(self) -> bool:
        """Whether an event is open."""
        return self._open is not None
