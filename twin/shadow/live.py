"""A live building with its shadow: the models follow it in one worker, and forecast in another."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import math
from collections import deque
from collections.abc import Callable, Collection, Coroutine, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from plant.base.arrays import Array
from plant.base.log import Entry
from plant.base.wording import span
from scenarios.files.document import Node
from scenarios.files.site import Site, build_site
from scenarios.readers.black_box import REPORT
from twin.calibration.drive import LOADS, places
from twin.field.building import Building
from twin.field.mirror import Mirror, Standstill
from twin.live.monitored import Gauge
from twin.mapping.point_map import site_points
from twin.mapping.row import MapRow
from twin.shadow import event_report, points
from twin.shadow.black_box import RECORDER, BlackBox
from twin.shadow.diagnosis.history import BLOCK, WINDOW
from twin.shadow.diagnosis.standing import CONFIRM
from twin.shadow.forecast import Event, Forecaster, Snapshot
from twin.shadow.models import Models, Outcome
from twin.shadow.news import News, identity, last_seen, of_cover, outlook, when
from twin.shadow.rounds import Frame, Rounds
from twin.shadow.worker import Stopped, worker

# All in seconds of the wall clock. Forecasts start this far apart at most, unless one takes longer.
FORECAST_EVERY = 20.0
# A forecast or an estimate is withdrawn once the building has moved on for this long without it.
TOO_OLD = 90.0
# The models are behind when a frame has waited this long. A worker that has died rests this long.
_BEHIND, _REST, _LOOK_FOR_REPORTS = 30.0, 5.0, 1.0
_MOST_WAITING, _ADVICE_KEPT = 32, 1000
# After a restart, the models have found again what still stands once they have judged for this long
# [s] on the building's clock.
_SETTLED = {
    "site.findings.alarm_finding": WINDOW + CONFIRM,
    **{f"site.forecast.alarm_{n}": BLOCK for n in ("cooling_loss", "limit_near", "tanks_low")},
}
_NOT_YET = "the first has not been made yet"


class Shadow(Mirror):
    """`tell` is given each entry of the log as it is made."""

    def __init__(
        self,
        site: Site,
        building: Building,
        folder: Path | None,
        validation: Path | None,
        tell: Callable[[Entry], None],
    ) -> None:
        self._tell, self._validation = tell, validation
        for own in site.own_controllers:
            own.load(allowed=False)  # raises, unless the user has allowed it
        self._forecaster = Forecaster(site, validation)  # a bad file is refused before all else
        kinds = points.FINDINGS, points.FORECAST, RECORDER
        super().__init__(site, building, "shadow", folder, kinds)
        self._rounds, self._news = Rounds(building, self.clock), News()
        self.advice: deque[Entry] = deque(maxlen=_ADVICE_KEPT)
        self.modelled: Array = np.full(self.directory.size, np.nan)
        self._values = self.readings.values.copy()
        loads = [place.block.key in LOADS for place in places(site.points, building.rows).values()]
        self._loads = np.flatnonzero(loads if any(loads) else np.ones(len(loads)))
        self._waiting: deque[Frame] = deque(maxlen=_MOST_WAITING)
        self._framed, self._followed = asyncio.Event(), asyncio.Event()
        self._outcome: Outcome | None = None
        self._forecast: dict[str, Any] | None = None
        self._failures: dict[str, str] = {}
        # When, on the monotonic clock, each frame was made that the forecast has yet to reach.
        self._made: deque[tuple[float, float]] = deque()
        self._era, self._last_seen_event = 0, ""
        self._withheld: tuple[str, Event | None] = _NOT_YET, None
        self.reports = {"findings": [], "forecast": self._unknown(_NOT_YET)}
        self.box = BlackBox(self, folder)
        self._frame: Frame | None = None

    @property
    def values(self) -> Array:
        """The measurement where a point is mapped, good or bad, and elsewhere the estimate."""
        return self._values

    def work(self) -> list[Coroutine[Any, Any, None]]:
        """All that must run side by side."""
        workers = {"models": self._follow, "forecast": self._look_ahead}
        kept = map(self._keep, workers, workers.values())
        return [self.building.run(), self.run(), self._write_reports(), *kept]

    def log(self, entries: Iterable[Entry]) -> None:
        """Keep and tell what happened."""
        super().log(entries := list(entries))
        for entry in entries:
            self._tell(entry)

    def clock_went_back(self) -> None:
        """The models are made anew."""
        super().clock_went_back()
        self._rounds.begin_again()
        self._frame = None
        self._waiting.clear()
        self._made.clear()
        self._era, self._last_seen_event = self._era + 1, ""
        self._outcome = self._forecast = self.clock.followed = self.standstill = None

    def look(self) -> None:
        """Hand on a frame if there is one, and show what is known and still fresh."""
        if frame := self._rounds.take(self.survey):
            self._frame = frame
            self.clock.missed_ticks += len(self._waiting) == _MOST_WAITING
            self._waiting.append(frame)
            self._framed.set()
            # Of those that are long overdue, only the first and the last matter.
            if len(self._made) > 2 and monotonic() - self._made[2][1] > TOO_OLD:
                del self._made[1]
            self._made.append((frame.time, monotonic()))
        lag = self._lag(self._outcome and self._outcome.time)
        behind = "the models cannot keep up with the building"
        self.clock.behind = behind * (lag > _BEHIND and "models" not in self._failures)
        self._show_models(None if lag > TOO_OLD else self._outcome)
        self._show_forecast()
        self.box.was_away |= bool(self.clock.unknown)
        trouble = self.box.trouble or self.storage_fault
        self.put("site.recorder.recording", self.box.is_recording)
        self.put("site.recorder.trouble", bool(trouble))

    def record(self) -> None:
        """The building's own clock may be read before the rest, so then only frames are kept."""
        frame, self._frame = self._frame, None
        if self.clock.zero is not None:
            self.box.record(self.time, self.values)
        elif frame:
            values = self.values.copy()
            values[np.delete(self.slots, [self.clock_row or 0])[np.isnan(frame.values)]] = np.nan
            self.box.record(frame.time, values)
        event = self._outcome and self._outcome.snapshot.event
        self.box.follow(event or None)

    def _begin_another_history(self) -> None:
        self.box.end_history()
        super()._begin_another_history()
        self.box.begin_history()

    def close(self) -> None:
        """An event that is open goes on at the next start."""
        self.box.save()
        super().close()

    def _lag(self, reached: float | None) -> float:
        """For how long, on the wall clock, there has been a frame that is newer than this."""
        newer = (made for time, made in self._made if reached is None or time > reached)
        return monotonic() - next(newer, monotonic())

    def _show_models(self, outcome: Outcome | None) -> None:
        size = self.directory.points.size
        blind = self.clock.unknown or self.survey.quality[self._loads].all()
        self._values[:], self.modelled[:] = self.readings.values, np.nan
        if outcome and not blind:
            self.modelled[:size] = outcome.modelled
            np.copyto(self._values[:size], outcome.estimated, where=~self.mapped[:size])
            self._bound_by_readings()
        # Those that stand are still listed, but that there are none is more than it knows.
        found = self._outcome.findings if self._outcome else []
        standing = self.alarms.unsuppressed(found)
        unseen = self.clock.unknown or self.blind or self.survey.quality.all()
        if standing or (outcome and not unseen):
            self.put("site.findings.standing", len(standing))
        else:
            self.put("site.findings.standing", math.nan, "the building is not being followed")
        if standing != self.reports["findings"]:
            self.reports["findings"] = standing
        self.log(self._news.of_findings(self.time, found))

    def _bound_by_readings(self) -> None:
        """An estimate of a building's warmest is never below one of its own readings."""
        for kind, point in (("rack", "inlet_temp"), ("rack", "gpu_temp"), ("aisle", "cold_temp")):
            blocks = self.directory.points.blocks
            each, most = blocks[f"{kind}.{point}"], blocks[f"it.max_{point}"]
            read = self.readings.values[each.start :][: each.units.size].reshape(each.units.shape)
            warmest = np.fmax.reduce(read, axis=1, initial=-np.inf)
            at = slice(most.start, most.start + most.units.size)
            np.maximum(self._values[at], warmest, out=self._values[at], where=~self.mapped[at])

    def _show_forecast(self) -> None:
        forecast, why, event = self._forecast, "", None
        if self.blind:
            why = self.blind
        elif self._lag(forecast["time"] if forecast else None) > TOO_OLD:
            why = f"none has been made for over {span(TOO_OLD)}"
        elif self.clock.unknown and self.clock.problem():
            why = self.clock.problem()
        elif self._outcome and self._outcome.snapshot.why:
            why, event = self._outcome.snapshot.why, self._outcome.snapshot.event
        elif forecast is None:
            why = _NOT_YET
        why += self._last_seen_event * bool(why and not event)
        if (why, event) == self._withheld and (why or forecast is self.reports["forecast"]):
            return
        self._withheld = why, event
        shown = self._unknown(why, event) if why or not forecast else forecast
        self.reports["forecast"] = shown
        self.history.note(self.time, "forecast", shown)
        if event or "unknown" not in shown["what_ifs"]["power_fails"]:
            self._last_seen_event = last_seen(shown, partial(when, self.clock.zero))
        for point, value, words in points.of_forecast(shown):
            self.put(point, value, words)
        self.log(self._news.of_forecast(self.time, shown))

    def _unknown(self, why: str, event: Event | None = None) -> dict[str, Any]:
        return self._forecaster.unknown(self.time, why, event).as_json()

    async def _keep(self, name: str, job: Callable[[], Coroutine[Any, Any, None]]) -> None:
        while True:
            with contextlib.suppress(Stopped):
                await job()
                continue
            self._failures[name] = "its process has died, and is being started again"
            await asyncio.sleep(_REST)

    async def _follow(self) -> None:
        """Feed the models, until the clock goes back."""
        rows = [replace(row, declared=None) for row in self._rounds.rows]  # type: ignore[arg-type]
        era = self._era
        async with worker(
            _models, self.site.name, self.site.given, rows, self.clock.zero, self.standstill
        ) as models:
            while era == self._era:
                if not self._waiting:
                    self._framed.clear()
                    await self._framed.wait()
                    continue
                frames = [self._waiting.popleft() for _ in range(len(self._waiting))]
                try:
                    outcome: Outcome = await models.call(Models.follow, frames)
                except Stopped:
                    if era == self._era and not self._waiting:  # a paused building sends no more
                        self._waiting.append(frames[-1])
                    raise
                if era == self._era:
                    if self._outcome is None:
                        self.log(of_cover(outcome.time, outcome.watched))
                    elif outcome.judged_for < self._outcome.judged_for:  # they were started again
                        self.alarms.hold()
                    self._outcome, self.standstill = outcome, outcome.standstill
                    self._failures.pop("models", None)
                    self.advice += outcome.advice
                    self.log(outcome.advice)
                    self._show_models(outcome)
                    self.clock.followed = outcome.time
                    self._followed.set()

    async def _look_ahead(self) -> None:
        arguments = self.site.name, self.site.given, self._validation
        async with worker(_forecaster, *arguments) as forecaster:
            while True:
                await self._followed.wait()
                self._followed.clear()
                if (outcome := self._outcome) is None:
                    continue
                era, began = self._era, monotonic()
                try:
                    forecast = await forecaster.call(_forecast, outcome.snapshot)
                except Stopped:
                    self._followed.set()
                    raise
                self._failures.pop("forecast", None)
                if era == self._era:
                    self._forecast = forecast | {"time": outcome.time}
                    while self._made and self._made[0][0] <= outcome.time:
                        self._made.popleft()
                await self._rest(outcome, began)

    async def _write_reports(self) -> None:
        """Each in a process of its own, but none is begun in an event. The next start retries."""
        while True:
            is_urgent = self.box.is_recording and self._outcome and self._outcome.snapshot.event
            if is_urgent or not self.box.due:
                await asyncio.sleep(_LOOK_FOR_REPORTS)
                continue
            path, failure = self.box.due.popleft(), "its process has died"
            with contextlib.suppress(Stopped):
                async with worker(_site, self.site.name, self.site.given) as writer:
                    failure = await writer.call(_report, path)
            action = f"{'no ' * bool(failure)}report of event {path.name}"
            reason = failure or str(path / REPORT)
            self.log([Entry(0, self.time, "recorder", "site.recorder", action, reason)])

    async def _rest(self, last: Outcome, began: float) -> None:
        """Until the next is due: sooner in an event or at speed, but never to fill a core."""
        soonest = began + min(2 * (monotonic() - began), FORECAST_EVERY)
        while (now := monotonic()) < began + FORECAST_EVERY:
            stepped = self.clock.zero is None and not self.clock.state()["speed"]
            moved_on = stepped or abs(self.time - last.time) > FORECAST_EVERY
            begun = self._outcome and self._outcome.snapshot.event and not last.snapshot.event
            if begun or (now > soonest and (moved_on or last.snapshot.why)):
                return
            await asyncio.sleep(0.1)

    def unsettled(self) -> list[str]:
        """The models take minutes, and the black box looks at the disk once the time is known."""
        judged_for = self._outcome.judged_for if self._outcome else 0.0
        found = [point for point, needs in _SETTLED.items() if judged_for < needs]
        return (
            super().unsettled() + found + ["site.recorder.alarm_trouble"] * (not self.box.has_tried)
        )

    def causes(self) -> dict[str, list[str]]:
        """The equipment that has findings, too."""
        named = [each["equipment"] for each in self.reports["findings"]]
        return super().causes() | {
            "site.findings.alarm_finding": named,
            "site.recorder.alarm_trouble": [
                *filter(None, [self.box.trouble or self.storage_fault])
            ],
        }

    def context(self, alarms: Collection[str]) -> list[str]:
        """The time left, and the first findings."""
        findings = self.reports["findings"][:5] * ("site.findings.alarm_finding" in alarms)
        return [outlook(self.reports["forecast"]), *(each["message"] for each in findings)]

    def problems(self) -> dict[str, str]:
        """A worker that has died is one, too."""
        return super().problems() | self._failures | {"recorder": self.box.trouble}

    def coverage(self) -> dict[str, Any]:
        """What the findings and the advice can see, too."""
        return super().coverage() | (
            self._outcome.watched if self._outcome and not self.blind else {}
        )

    def gauges(self) -> list[Gauge]:
        """Each finding, too."""
        standing = dict.fromkeys(map(identity, self.reports["findings"]))
        labels = "equipment", "kind", "point"
        series = [(dict(zip(labels, each, strict=True)), 1.0) for each in standing]
        return [*super().gauges(), Gauge("finding", "1 for each finding that stands.", series)]


# A site and a map's rows hold functions, which cannot be pickled. So a worker builds its own.
# Any code that the site names has been allowed, or the shadow would not have started.
def _site(name: str, given: Node) -> Site:
    return build_site(name, [given]).with_code_allowed()


def _models(
    name: str, given: Node, rows: Sequence[MapRow], zero: float | None, earlier: Standstill | None
) -> Models:
    declared = site_points(site := _site(name, given))
    rows = [replace(row, declared=declared[row.point]) for row in rows]
    return Models(site, rows, partial(when, zero), zero is not None, earlier)


def _forecaster(name: str, given: Node, validation: Path | None) -> Forecaster:
    return Forecaster(_site(name, given), validation)


def _report(site: Site, folder: Path) -> str:
    """Why the report could not be written, or "". No event's files may stop the shadow."""
    try:
        event_report.write(site, folder)
    except Exception as error:
        return " ".join(str(error).split()) or type(error).__name__
    return ""


def _forecast(forecaster: Forecaster, snapshot: Snapshot) -> dict[str, Any]:
    forecast = forecaster.forecast(snapshot).as_json()
    gc.collect()  # its models hold cycles: few objects, so they are seldom collected, but large
    return forecast
