"""An event's report: what was measured, what the shadow forecast, and how far off that was."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.wording import figure, first_few, span, symbol
from scenarios.engine.monitor import LIMITS
from scenarios.files.disk import replace_file
from scenarios.files.site import Site
from scenarios.readers import black_box as box
from scenarios.readers.options import TrendOptions
from scenarios.readers.series import Series, Stretch, all_times
from scenarios.readers.trends import read_trends
from scenarios.results.watched import held, log_of
from twin.calibration.drive import places
from twin.calibration.logs import Logs
from twin.mapping.point_map import map_for_logs
from twin.shadow import news, outage_check
from twin.shadow.black_box import LONGEST_BREAK
from twin.shadow.forecast import outage_test
from twin.shadow.forecast.logged_outage import (
    WHY_OFF,
    Outage,
    crossing,
    find_outage,
    unless_switched_off,
)
from twin.shadow.forecast.power import SERVICE_KEYS
from twin.shadow.forecast.result import UNPOWERED
from twin.shadow.forecast.trims import WORST
from viz.reports.event import Chart, Line, render_event_report

# What is drawn: a title, the kinds of point, and how the worst or the total of them is found.
_DRAWN: tuple[tuple[str, tuple[str, ...], Callable[..., Array]], ...] = (
    ("Warmest cold aisle", (LIMITS["cold_aisle"], WORST[LIMITS["cold_aisle"]]), np.fmax.reduce),
    ("Warmest rack inlet", (LIMITS["rack_inlet"], WORST[LIMITS["rack_inlet"]]), np.fmax.reduce),
    ("Hottest GPU", (LIMITS["gpu"], WORST[LIMITS["gpu"]]), np.fmax.reduce),
    ("Warmest supply", ("primary.supply_temp",), np.fmax.reduce),
    ("Emptiest tank", ("tank.charge",), np.fmin.reduce),
    ("Emptiest UPS", ("power.ups_charge",), np.fmin.reduce),
    ("Lowest power cap", outage_test.CAPS, np.fmin.reduce),
    ("IT power", ("it.power",), np.sum),
    ("Chillers' power", ("chiller.power",), np.sum),
    ("Chillers running", ("chiller.running",), np.sum),
    ("Racks that sense a leak", ("rack.leak",), np.sum),
)
_MOMENTS = {"first_throttle": "First throttle", "first_limit": "First limit"}
_MOST_FORECASTS = 12
# The log, the readings and the models may date an event's start this far apart [s].
_EARLY = 120.0

Json = Mapping[str, Any]


def write(site: Site, folder: Path) -> None:
    """Write report.html in an event's folder."""
    page = _Event(site, folder).page()
    replace_file(folder / box.REPORT, [page.encode()])


class _Event:
    """Times are on the shadow's clock [s]."""

    def __init__(self, site: Site, folder: Path) -> None:
        self.site, self.folder, self.about = site, folder, box.about_event(folder)
        keys = {*(key for _, keys, _ in _DRAWN for key in keys), *SERVICE_KEYS, UNPOWERED, *WHY_OFF}
        recorded = box.read_black_box(folder, keys)
        self.zero, self.columns = recorded.zero, recorded.columns
        self.places, self.when = places(site.points, self.columns), partial(news.when, self.zero)
        self.began = self.about["began"]
        self.time = all_times([*self.columns.values()]) if self.columns else np.array([self.began])
        self.outage: Outage | None = None
        self.before = self.began - _EARLY
        """A time that is known to be before it began."""
        self.checks = self._replayed()
        self.excesses = {moment: self._excesses(moment) for moment in _MOMENTS}

    def _replayed(self) -> list[str]:
        """What `twin validate` would say of it, if it is an outage."""
        if not any(each.values.min() != each.values.max() for each in self._of(*SERVICE_KEYS)):
            return []
        trends = read_trends([self.folder], TrendOptions())
        point_map = map_for_logs(None, self.site, trends)
        logs = Logs.of(self.site, point_map, trends)
        try:
            outage = find_outage(self.site, logs)
        except InputError:
            return []
        self.outage = outage._replace(cut=outage.cut - (self.zero or 0))
        if abs(self.outage.cut - self.began) < _EARLY:
            self.began, self.before = self.outage.cut, outage.seen_on - (self.zero or 0)
        try:
            found = outage_test.replay(self.site, point_map.rows, logs, outage, False)
        except InputError as error:
            return [f"It cannot be judged: {error.cause}"]
        return outage_check.lines(found)

    def _of(self, *keys: str) -> list[Series]:
        return [self.columns[n] for n, place in self.places.items() if place.block.key in keys]

    def _held(self, name: str) -> Array:
        return held(self.columns[name], self.time)

    def _share(self, name: str) -> Array:
        """A cap or a `powered` [%], which is whole for a rack that has been switched off."""
        whole = 1.0 if self.places[name].block.key == UNPOWERED else 100.0

        def at(other: str) -> Array:
            return self._held(other) / (whole if other == name else 1.0)

        return 100 * unless_switched_off(name, self.time, self.before, self.columns, at)

    def _excesses(self, moment: str) -> list[Array]:
        """For each kind of reading that shows a moment, how far the worst is past it."""
        if moment == "first_throttle":
            kinds = [[99.9 - self._share(each.name) for each in self._of(*outage_test.CAPS)]]
        else:
            kinds = [[50 - self._share(each.name) for each in self._of(UNPOWERED)]]
            for name, key in LIMITS.items():
                limit = partial(outage_test.own_limit, self.site, name)
                own = [each.name for each in self._of(key, WORST[key])]
                kinds.append([self._held(each) - limit(self.places[each]) for each in own])
        worst = (np.fmax.reduce(each) for each in kinds if each)
        return [each for each in worst if not np.isnan(each).all()]

    def _happened(self, moment: str) -> float | None:
        """When it was first seen in the event. Infinity if never, and None if nothing shows it."""
        if not (kinds := self.excesses[moment]):
            return None
        within = self.time >= self.began
        return crossing(self.time[within], np.fmax.reduce(kinds)[within], 0.0)

    def _unseen(self, kinds: list[Array]) -> list[Stretch]:
        """The breaks in any of these, each from the reading before it to the one after."""
        lacking = np.isnan(kinds).any(axis=0)
        edges = np.flatnonzero(np.diff(lacking, prepend=False, append=False)).reshape(-1, 2)
        breaks = self.time[(edges - (1, 0)).clip(0, len(self.time) - 1)].tolist()
        return [(a, b) for a, b in breaks if b - a > LONGEST_BREAK and b >= self.began]

    def _hidden(self, moment: str, start: float, end: float) -> list[Stretch]:
        """The breaks between these times in which a moment could have come unseen."""
        return [(a, b) for a, b in self._unseen(self.excesses[moment]) if a < end and b > start]

    def _stretches(self, stretches: list[Stretch]) -> str:
        return first_few([f"from {self.when(a)} to {self.when(b)}" for a, b in stretches], 5)

    def _came(self, moment: str, time: float | None) -> str:
        if time is None:
            return "Not known: no mapped point shows it"
        if not (hidden := self._hidden(moment, self.began, time)):
            if math.isinf(time):
                return "None was measured"
            return f"At {self.when(time)}, after {span(round(time - self.began))}"
        seen = "none was measured"
        if math.isfinite(time):
            seen = f"it had come by {self.when(max(time, hidden[-1][1]))}"
        return f"Not known: {seen}, but it was not watched {self._stretches(hidden)}"

    def _forecasts(self) -> list[tuple[float, str, Json]]:
        """When each was made, what it was of, and its times. The first is from before the event."""
        before, during = [], []
        for shown, each in box.read_notes(self.folder, "forecast"):
            made, event = shown if each["time"] is None else each["time"], each["event"]
            if event and "first_limit_s" in event:
                during.append((made, f"{event['message']}", each | event))
            elif not event and made < self.began:
                before.append((made, "If power fails now", each | each["what_ifs"]["power_fails"]))
        return before[-1:] + [each for each in during if each[0] >= self.began - _EARLY]

    def _judged(self, moment: str, came: float | None, made: float, case: Json) -> tuple[str, str]:
        """A forecast's time for a moment, and how far off that was."""
        if "unknown" in case:
            return f"not known: {case['unknown']}", ""
        low, mid, high = (math.inf if t is None else t for t in case[f"{moment}_s"].values())
        horizon = case["horizon_s"]
        ends = (f"over {span(horizon)}" if math.isinf(t) else span(round(t)) for t in (low, high))
        told = f"in {span(round(mid))}" if mid < math.inf else f"none within {span(horizon)}"
        told = told if mid else "already"
        told += " ({} to {})".format(*ends) * (low < high)
        if not case["event"]:
            if not self.outage or self.outage.cut != self.began:
                return told, "not tested: this did not begin with an outage"
            made = self.began  # it counts from the cut
        if came is None:
            return told, "not measured"
        hidden = self._hidden(moment, self.began, min(came, made + horizon))
        if max([came, *(end for _, end in hidden)]) <= made:
            return told, "it had already come"
        if hidden:
            return told, "not known: it could have come unseen"
        took, watched = came - made, self.time[-1] - made
        if math.isinf(mid):
            missed = f"missed: it came after {span(round(min(took, horizon)))}"
            none = f"none came in the {span(round(min(watched, horizon)))} that followed"
            return told, missed if took <= horizon else f"right: {none}"
        if math.isinf(took):
            return told, "it did not come" if watched > mid else "the record ends before then"
        side = "later" if took > mid else "sooner"
        band = "inside" if low <= took <= high else "outside"
        off = f"{span(round(abs(took - mid)))} {side} ({abs(mid / took - 1):.0%} off)"
        return told, f"it came {off}, {band} the band"

    def _charts(self) -> Iterator[tuple[Chart, str]]:
        """Each with its worst value in words, if it has one."""
        limits = dict(zip(LIMITS.values(), LIMITS, strict=True))
        for title, keys, combine in _DRAWN:
            if not (own := self._of(*keys)):
                continue
            read = self._share if keys == outage_test.CAPS else self._held
            values = combine([read(each.name) for each in own], axis=0)
            if np.isnan(values).all() or (keys == ("rack.leak",) and not np.nansum(values)):
                continue
            dimension, words = self.places[own[0].name].block.point.dimension, ""
            unit = symbol(dimension) if dimension is not units.NUMBER else ""
            limit = self.site.limit(limits[keys[0]]).min() if keys[0] in limits else math.inf
            if combine is not np.sum:
                at = np.nanargmax(values if combine == np.fmax.reduce else -values)
                words = f"{values[at]:.1f} {unit}, at {self.when(self.time[at])}"
                words += f"; the limit is {figure(limit)} {unit}" if limit < math.inf else ""
            blocks = {self.places[each.name].block for each in own}
            whole = sum(each.units.size for each in blocks)
            some = f"{len(own):,} of {whole:,} points" * (whole > 1)
            line = Line("measured", self.time - self.began, values)
            yield Chart(title, some, unit, [line], limit), words

    def _countdown(
        self, moment: str, came: float | None, made: list[tuple[float, str, Json]]
    ) -> Iterator[Chart]:
        known = [(max(at, self.began), case) for at, _, case in made if "unknown" not in case]
        known = [(at, case) for at, case in known if case["event"] or self.outage]
        time = np.array([at for at, _ in known]) - self.began
        bands = np.array([list(case[f"{moment}_s"].values()) for _, case in known], float) / 60
        if len(known) > 1 and np.isfinite(bands).any():
            lines = [
                Line(n, time, bands[:, i]) for n, i in (("forecast", 1), ("band", 0), ("band", 2))
            ]
            if came is not None and came < math.inf and not self._hidden(moment, self.began, came):
                left = came - self.began
                lines.append(Line("measured", np.array([0, left]), np.array([left / 60, 0])))
            title = f"Time left to the {_MOMENTS[moment].lower()}"
            yield Chart(title, "forecast in orange, actual in blue", "min", lines, math.inf)

    def page(self) -> str:
        about, came = self.about, {moment: self._happened(moment) for moment in _MOMENTS}
        facts = [("Began", self.when(self.began))]
        if (lasted := round(about["last"] - self.began)) > 1:
            facts.append(("Last cause seen", f"{self.when(about['last'])}, after {span(lasted)}"))
        if outage := self.outage:
            lasts = (
                span(round(outage.lasts))
                if math.isfinite(outage.lasts)
                else "the rest of this record"
            )
            facts.append(("The utility", f"Out from {self.when(outage.cut)}, for {lasts}"))
        anything = reduce(np.fmax, map(self._held, self.columns), self.time * np.nan)
        if unseen := self._unseen([anything]):
            facts.append(("Not seen", f"It was blind or down {self._stretches(unseen)}"))
        facts += [(_MOMENTS[moment], self._came(moment, time)) for moment, time in came.items()]
        charts = list(self._charts())
        facts += [(chart.title, words) for chart, words in charts if words]
        made = self._forecasts()
        some = np.unique(np.linspace(0, len(made) - 1, min(len(made), _MOST_FORECASTS)).round())
        rows = [
            (self.when(at), of, *(w for m in came for w in self._judged(m, came[m], at, case)))
            for at, of, case in (
                made[i] for i in sorted({*some.astype(int), *range(len(made))[:2]})
            )
        ]
        log = log_of(self.folder, self.began - _EARLY)
        return render_event_report(
            about=about,
            clock="on the building's own clock"
            if self.zero is None
            else f"in {datetime.fromtimestamp(self.zero + self.began).astimezone():%Z}",
            span=(self.time[0] - self.began, self.time[-1] - self.began),
            facts=facts,
            passed_limit=came["first_limit"] is not None and came["first_limit"] < math.inf,
            forecasts=rows,
            forecasts_made=len(made),
            validation=made[0][2]["validation"] if made else "",
            checks=self.checks,
            charts=[
                *(chart for m in came for chart in self._countdown(m, came[m], made)),
                *(chart for chart, _ in charts),
            ],
            log=[(self.when(each.time), each) for each in log if each.action != "cover"],
        )
