"""A real building's mapped points, each with its value, its quality and its age."""

from __future__ import annotations

import asyncio
import contextlib
import math
import socket
from collections import defaultdict
from collections.abc import Hashable, Sequence
from time import monotonic
from typing import Any, NamedTuple

from plant.errors import InputError
from scenarios.files.map_row import MapRow
from scenarios.files.point_sources import BacnetSource, ModbusSource, PrometheusSource, Source
from twin.field import bacnet_poller, modbus_poller, prometheus_poller
from twin.field.bacnet_client import BacnetClient
from twin.field.bacnet_poller import BacnetPoller
from twin.field.modbus_poller import Line, ModbusPoller, Register
from twin.field.poller import TIMEOUT, Poller, Quality
from twin.field.prometheus_poller import PrometheusPoller
from twin.live.access import is_loopback

# Seconds between reads, unless the map says: usually, and of a leak sensor or a reported point.
USUAL_PERIOD, QUICK_PERIOD = 5.0, 1.0
# A value is stale after this many of its periods, and one timeout more.
_STALE_AFTER = 3


class Reading(NamedTuple):
    """`value` is in the unit of the point list, and NaN unless it is good. `age` is in seconds."""

    value: float
    quality: Quality
    age: float
    why: str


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
                fix = "Give a bacnet://, modbus:// or prometheus:// source."
                raise InputError("a log cannot be read live.", fix, row.place)
        self.changed = asyncio.Event()
        """Set at each piece of news. Whoever waits on it clears it."""
        self._pollers: dict[Hashable, Poller[Any]] = {}
        self._worked_out: dict[str, tuple[list[float], float]] = {}

    async def run(self) -> None:
        """Poll until cancelled."""
        with contextlib.ExitStack() as stack:
            pollers = await self._make_pollers(stack)
            self._pollers = {key: each for each in pollers for key in each.periods}
            async with asyncio.TaskGroup() as group:
                for each in pollers:
                    group.create_task(each.run())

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

    async def _make_pollers(self, stack: contextlib.ExitStack) -> list[Poller[Any]]:
        devices: dict[Hashable, dict[Any, float]] = defaultdict(dict)
        reported: set[Any] = set()
        for row in self.rows.values():
            for source in row.source.sources:
                periods, key = devices[_device(source)], _key(row, source)
                periods[key] = min(period_of(row), periods.get(key, math.inf))
                reported |= {key} if row.poll == "cov" else set()
        hosts = [
            s.host for periods in devices.values() for s in periods if isinstance(s, BacnetSource)
        ]
        client = await open_client(hosts, stack)
        lines: dict[Hashable, Line] = {}

        def tell(_: object) -> None:
            self.changed.set()

        def make(periods: dict[Any, float]) -> Poller[Any]:
            first = next(iter(periods))
            if isinstance(first, BacnetSource):
                rate = self._rate or bacnet_poller.RATE
                return BacnetPoller(periods, rate, tell, client, reported)
            if isinstance(first, PrometheusSource):
                return PrometheusPoller(periods, self._rate or prometheus_poller.RATE, tell)
            # Behind a Modbus TCP gateway, a unit that is dead holds up only its own connection.
            source = first.source
            shared = source.serial or (
                source.host,
                source.port,
                None if source.rtu else source.unit,
            )
            if shared not in lines:
                lines[shared] = stack.enter_context(contextlib.closing(Line(source)))
            return ModbusPoller(periods, self._rate or modbus_poller.RATE, tell, lines[shared])

        return list(map(make, devices.values()))

    def read(self, point: str) -> Reading:
        """What is known of a point now."""
        row, now = self.rows[point], monotonic()
        keys = [_key(row, source) for source in row.source.sources]
        if not self._pollers:
            return Reading(math.nan, "unread", math.inf, "it has not been read yet")
        samples = [self._pollers[key].samples[key] for key in keys]
        age = now - min(sample.at for sample in samples)
        if bad := next((sample for sample in samples if sample.quality != "good"), None):
            return Reading(math.nan, bad.quality, age, bad.why)
        if age > _STALE_AFTER * period_of(row) + TIMEOUT:
            return Reading(math.nan, "stale", age, "its device cannot be read often enough")
        raw = [sample.value for sample in samples]
        if self._worked_out.get(point, ([], 0))[0] != raw:
            value = float(row.value(dict(zip(row.source.sources, raw, strict=True))))
            self._worked_out[point] = raw, value
        if math.isnan(value := self._worked_out[point][1]):
            shown = ", ".join(f"{each:g}" for each in raw)
            return Reading(value, "fault", age, f"the map rules out what it gives: {shown}")
        return Reading(value, "good", age, "")


async def open_client(hosts: Sequence[str], stack: contextlib.ExitStack) -> BacnetClient:
    """A BACnet client on a port of its own, and on loopback if that is where all the hosts are."""
    bound = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
    bound.bind(("127.0.0.1" if all(map(is_loopback, hosts)) else "0.0.0.0", 0))
    client = BacnetClient(bound)
    await client.link.open(stack)
    return client


def _device(source: Source) -> Hashable:
    if isinstance(source, BacnetSource):
        return "bacnet", source.host, source.port, source.network, source.mac, source.device
    if isinstance(source, ModbusSource):
        return "modbus", source.host, source.port, source.serial, source.rtu, source.unit
    assert isinstance(source, PrometheusSource)
    return "prometheus", source.host, source.port


def _key(row: MapRow, source: Source) -> Hashable:
    if not isinstance(source, ModbusSource):
        return source
    is_bit = source.table in ("coil", "discrete") or source.bit is not None
    return Register(source, "bit" if is_bit else row.type, row.word_order)
