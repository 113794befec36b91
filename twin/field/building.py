"""A real building's mapped points, each with its value, its quality and its age."""

from __future__ import annotations

import asyncio
import contextlib
import math
import socket
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence
from time import monotonic
from typing import Any, NamedTuple, get_args

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError
from scenarios.readers.unit_names import is_known
from twin.field import bacnet_poller, modbus_poller, prometheus_poller, redfish_poller
from twin.field.bacnet_client import BacnetClient
from twin.field.bacnet_poller import BacnetPoller
from twin.field.device_names import device_of
from twin.field.dsx_subscriber import DsxSubscriber
from twin.field.modbus_poller import Line, ModbusPoller, Register
from twin.field.poller import TIMEOUT, Poller, Quality, Sample
from twin.field.prometheus_poller import PrometheusPoller
from twin.field.redfish_poller import RedfishPoller
from twin.live.access import is_loopback
from twin.mapping.row import MapRow
from twin.mapping.sources import (
    BacnetSource,
    ModbusSource,
    MqttSource,
    PrometheusSource,
    RedfishSource,
    Source,
)

# Seconds between reads, unless the map says: usually, and of a leak sensor or a reported point.
USUAL_PERIOD, QUICK_PERIOD = 5.0, 1.0
# A value is stale after this many of its periods, and one timeout more.
_STALE_AFTER = 3
QUALITIES: tuple[Quality, ...] = get_args(Quality)
# A device that answers is in the first of these states for which it has a point of that quality.
_STATES = {"stale": "slow", "unread": "unread", "offline": "faults", "fault": "faults"}


class Reading(NamedTuple):
    """`value` is in the unit of the point list, and NaN unless it is good. `age` is in seconds."""

    value: float
    quality: Quality
    age: float
    why: str


class Survey(NamedTuple):
    """Every row's reading. `quality` indexes `QUALITIES`, and `at` is on the monotonic clock."""

    value: Array
    quality: Array
    at: Array
    why: Array


class DeviceState(NamedTuple):
    """`state` is good, faults, unread, slow or offline. `bad` of its `points` have no value."""

    device: str
    state: str
    why: str
    points: int
    bad: int


def period_of(row: MapRow) -> float:
    """How often a row is read."""
    if isinstance(row.poll, float):
        return row.poll
    return QUICK_PERIOD if row.poll or "leak" in row.declared.name else USUAL_PERIOD


class Building:
    """`rate` replaces each protocol's own limit on the requests a second to one device."""

    def __init__(self, rows: Sequence[MapRow], rate: float | None = None) -> None:
        self.rows, self._rate = {row.point: row for row in rows}, rate
        for row in rows:
            if row.is_logged:
                fix = "Give a live source, such as bacnet:// or modbus://, or shadow --trends."
                raise InputError("a log cannot be read live.", fix, row.place)
        self.changed = asyncio.Event()
        """Set at each piece of news. Whoever waits on it clears it."""
        self._in_order, size = list(self.rows.values()), len(self.rows)
        self._indices = {name: index for index, name in enumerate(self.rows)}
        self.periods = np.array([period_of(row) for row in self._in_order])
        self.shelf_life = _STALE_AFTER * self.periods + TIMEOUT
        """For how long [s] each row's value is good."""
        self.lag = np.zeros(size)
        """How old [s] each row's value was when it was read."""
        self.known = np.full(size, -math.inf)
        """For a value that has just changed, when it came; after that, when it was last asked for.

        Both are less its `lag`. So it has stood for at least the time between two of these,
        however late an answer is, and however often one sample is served.
        """
        unread = Sample()
        self._news = Survey(
            np.full(size, np.nan),
            np.full(size, QUALITIES.index(unread.quality), np.uint8),
            np.full(size, unread.at),
            np.full(size, unread.why, object),
        )
        self._worked_out: list[tuple[list[float], float]] = [([], math.nan)] * size
        self._feeds: list[list[tuple[Poller[Any], Hashable]]] = []
        self._rows_of: dict[Hashable, list[int]] = {}
        self._devices: dict[str, tuple[Poller[Any], Array]] = {}
        self._has_one_device = np.ones(size, bool)

    async def run(self) -> None:
        """Poll until cancelled."""
        with contextlib.ExitStack() as stack:
            pollers = await self._make_pollers(stack)
            self._connect(pollers)
            async with asyncio.TaskGroup() as group:
                for each in pollers.values():
                    group.create_task(each.run())

    def _connect(self, pollers: dict[str, Poller[Any]]) -> None:
        """Note which rows each source, and each device, has a part in."""
        self._feeds, self._rows_of = [], defaultdict(list)
        of_device: dict[str, list[int]] = defaultdict(list)
        for index, row in enumerate(self._in_order):
            feeds = [(device_of(source), _key(row, source)) for source in row.source.sources]
            self._feeds.append([(pollers[name], key) for name, key in feeds])
            self._has_one_device[index] = len(dict(feeds)) == 1
            for name in dict(feeds):
                of_device[name].append(index)
            for _, key in feeds:
                self._rows_of[key].append(index)
        self._devices = {name: (pollers[name], np.array(rows)) for name, rows in of_device.items()}

    async def read_once(self) -> dict[str, Reading]:
        """Poll until there has been news of every point, and give the first of each."""
        first: dict[str, Reading] = {}
        async with asyncio.TaskGroup() as group:
            polling = group.create_task(self.run())
            while len(first) < len(self.rows):
                await asyncio.sleep(0.2)
                read = {name: self.read(name) for name in self.rows.keys() - first.keys()}
                first |= {name: each for name, each in read.items() if each.quality != "unread"}
            polling.cancel()
        return {name: first[name] for name in self.rows}

    async def _make_pollers(self, stack: contextlib.ExitStack) -> dict[str, Poller[Any]]:
        devices: dict[str, dict[Any, float]] = defaultdict(dict)
        reported: set[Any] = set()
        for row in self.rows.values():
            for source in row.source.sources:
                periods, key = devices[device_of(source)], _key(row, source)
                periods[key] = min(period_of(row), periods.get(key, math.inf))
                reported |= {key} if row.poll == "cov" else set()
        hosts = [
            s.host for periods in devices.values() for s in periods if isinstance(s, BacnetSource)
        ]
        client = await open_client(hosts, stack)
        tell = self._take

        def make(periods: dict[Any, float]) -> Poller[Any]:
            first = next(iter(periods))
            if isinstance(first, BacnetSource):
                rate = self._rate or bacnet_poller.RATE
                return BacnetPoller(periods, rate, tell, client, reported)
            if isinstance(first, PrometheusSource):
                return PrometheusPoller(periods, self._rate or prometheus_poller.RATE, tell)
            if isinstance(first, RedfishSource):
                return RedfishPoller(periods, self._rate or redfish_poller.RATE, tell)
            if isinstance(first, MqttSource):
                return DsxSubscriber(periods, tell)
            line = stack.enter_context(contextlib.closing(Line()))
            return ModbusPoller(periods, self._rate or modbus_poller.RATE, tell, line)

        return {name: make(periods) for name, periods in devices.items()}

    def _take(self, key: Hashable) -> None:
        """Work out each row that has this source, now that there is news of it."""
        for index in self._rows_of[key]:
            row, samples = self._in_order[index], [p.samples[k] for p, k in self._feeds[index]]
            bad = next((sample for sample in samples if sample.quality != "good"), None)
            value, quality, why = math.nan, *((bad.quality, bad.why) if bad else ("good", ""))
            if not bad:
                raw = [sample.value for sample in samples]
                if self._worked_out[index][0] != raw:
                    given = dict(zip(row.source.sources, raw, strict=True))
                    self._worked_out[index] = raw, float(row.value(given))
                if math.isnan(value := self._worked_out[index][1]):
                    shown = ", ".join(f"{each:g}" for each in raw)
                    quality, why = "fault", f"the map rules out what it gives: {shown}"
                elif why := _why_wrong_unit(row, samples) or _why_impossible(row, value, raw):
                    value, quality = math.nan, "fault"
            news, asked = self._news, min(sample.asked for sample in samples)
            is_same = value == news.value[index]
            news.value[index], news.quality[index] = value, QUALITIES.index(quality)
            news.at[index], news.why[index] = min(sample.at for sample in samples), why
            lag = self.lag[index] = max(sample.lag for sample in samples)
            known = max(self.known[index], asked - lag) if is_same else monotonic() - lag
            self.known[index] = known
        self.changed.set()

    def survey(self, which: slice = slice(None)) -> Survey:
        """What is known of every point now, in the order of `rows`."""
        found = Survey(*(each[which].copy() for each in self._news))
        stale = (found.quality == 0) & (monotonic() - found.at > self.shelf_life[which])
        found.value[stale], found.quality[stale] = np.nan, QUALITIES.index("stale")
        found.why[stale] = "its device cannot be read often enough"
        return found

    def read(self, point: str) -> Reading:
        """What is known of a point now."""
        index = self._indices[point]
        value, quality, at, why = (each.item() for each in self.survey(slice(index, index + 1)))
        return Reading(value, QUALITIES[quality], monotonic() - at + self.lag.item(index), why)

    def read_since(self, survey: Survey) -> float:
        """Since when every good point has been read, but for those that are read only seldom."""
        awaited = (survey.quality == 0) & (self.periods <= USUAL_PERIOD)
        return float(survey.at[awaited].min(initial=monotonic()))

    def devices(self, survey: Survey, lost: Collection[str] = ()) -> list[DeviceState]:
        """How each device is doing. One that was `lost` is back once all its points are."""
        found = []
        for name, (poller, rows) in self._devices.items():
            silence = poller.silence
            bad = rows[survey.quality[rows] != 0]
            # A sum of several devices' values is bad whichever of them is at fault.
            bad = bad if silence else bad[self._has_one_device[bad]]
            seen = {QUALITIES[each] for each in np.unique(survey.quality[bad]).tolist()}
            if silence or ("offline" in seen and (len(bad) == len(rows) or name in lost)):
                state = "offline"
            else:
                state = next((_STATES[each] for each in _STATES if each in seen), "good")
            why = silence or (survey.why[bad[survey.quality[bad].argmax()]] if len(bad) else "")
            found.append(DeviceState(name, state, why, len(rows), len(bad)))
        return found


async def open_client(hosts: Sequence[str], stack: contextlib.ExitStack) -> BacnetClient:
    """A BACnet client on a port of its own, and on loopback if that is where all the hosts are."""
    bound = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    bound.bind(("127.0.0.1" if all(map(is_loopback, hosts)) else "0.0.0.0", 0))
    client = BacnetClient(bound)
    await client.link.port.open(stack)
    return client


def _why_wrong_unit(row: MapRow, samples: Sequence[Sample]) -> str:
    """Why a row contradicts the unit that its source states. One that scales it is believed."""
    taken = row.unit or row.declared.unit
    for stated in (sample.unit for sample in samples if sample.unit not in ("", taken)):
        as_it_is = row.source.keeps_unit and row.scale == 1 and not row.offset
        # A difference is the same in both.
        if taken and as_it_is and is_known(stated) and (stated, taken) != ("degC", "K"):
            return f"its source is in {stated}, and the map takes it as {taken}: correct the unit"
    return ""


def _why_impossible(row: MapRow, value: float, raw: Sequence[float]) -> str:
    """Why a value, which was worked out from these raw ones, cannot be true. Empty if it can."""
    point, (low, high) = row.declared, row.possible
    # A percentage may span a register's whole range, and a clock or a counter passes through it.
    if point.kind == "measurement" and point.unit not in ("%", "s") and not row.states:
        for marker in modbus_poller.NO_VALUE.get(row.type, ()):
            if marker in raw:
                return f"its register holds 0x{marker:X}, which means no value"
    source = row.source.sources[0]
    if isinstance(source, BacnetSource) and source.object_type.startswith("multi-state"):
        as_it_is = len(row.source.steps) == 1 and not (row.states or row.offset)
        if as_it_is and (point.low, point.high) == (0, 1):
            return 'its states count from 1, so it could never be off: give states, as "1=0; 2=1"'
    if low <= value <= high:
        return ""
    shown, limit, unit = f"{value:.6g}", f"{low if value < low else high:.4g}", point.unit
    side = "least" if value < low else "most"
    return f"it cannot be {shown} {unit}".strip() + f": the {side} is {limit} {unit}".rstrip()


def _key(row: MapRow, source: Source) -> Hashable:
    if not isinstance(source, ModbusSource):
        return source
    is_bit = source.table in ("coil", "discrete") or source.bit is not None
    return Register(source, "bit" if is_bit else row.type, row.word_order)
