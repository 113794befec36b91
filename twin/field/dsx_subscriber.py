"""Follow a building system's values on DSX Exchange. It subscribes, and publishes nothing.

A value is sent when it changes, and otherwise only every 100 s. So the last one stands for as long
as the connection holds, its sender's heartbeat goes on, and no more than one repeat is missed.
"""

from __future__ import annotations

import asyncio
import contextlib
import json
import math
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from time import monotonic
from typing import Any

import aiomqtt

from plant.base.errors import InputError
from scenarios.readers.unit_names import unit_name
from twin.field.poller import NoAnswer, Poller
from twin.field.redfish_client import printable
from twin.mapping.sources import Broker, MqttSource
from twin.wire import broker as bus

METADATA = "BMS/v1/PUB/Metadata/"
# Seconds between pings of the broker, and between tries to connect.
_KEEPALIVE, _RETRY = 5, 2.0
# Topics in one subscription, and messages that may wait to be read.
_AT_ONCE, _BACKLOG = 100, 100_000


@contextlib.asynccontextmanager
async def subscription(
    broker: Broker, topics: Iterable[str], take: Callable[[aiomqtt.Message], None]
) -> AsyncIterator[list[str]]:
    """Pass each message to `take`. Gives the topics that are refused, and raises NoAnswer."""

    async def listen() -> None:
        async for message in client.messages:
            take(message)
            if len(client.messages) > _BACKLOG:
                raise aiomqtt.MqttError("it sends more than can be read")

    wanted, refused, why = list(dict.fromkeys(topics)), [], None
    try:
        async with bus.client_of(broker, _KEEPALIVE) as client, asyncio.TaskGroup() as group:
            listening = group.create_task(listen())
            for first in range(0, len(wanted), _AT_ONCE):
                some = wanted[first : first + _AT_ONCE]
                codes = await client.subscribe([(topic, 0) for topic in some])
                answers: Any = zip(some, codes, strict=False)
                refused += [topic for topic, code in answers if code >= bus.REFUSED]
                bus.raise_if_cancelled()
            yield refused
            listening.cancel()
    except* (aiomqtt.MqttError, InputError) as errors:
        why = bus.explain(broker, errors.exceptions[0])
    if why is not None:
        raise NoAnswer(f"there is no connection to the broker: {why}")


def read_metadata(payload: Any) -> dict[str, Any]:
    """A point's description. Empty if it cannot be read."""
    try:
        return {**json.loads(payload)}
    except (ValueError, TypeError, RecursionError):
        return {}


def _parts(topic: str) -> tuple[str, str]:
    """Who publishes a topic, and its path from the object type on."""
    _, _, publisher, _, path = topic.split("/", 4)
    return publisher, path


class DsxSubscriber(Poller[MqttSource]):
    """One broker. A value is taken as it comes, and is confirmed or doubted once each period."""

    def __init__(
        self, periods: Mapping[MqttSource, float], tell: Callable[[MqttSource], None]
    ) -> None:
        super().__init__(periods, math.inf, tell)
        self._sources: dict[str, list[MqttSource]] = {}
        for source in periods:
            self._sources.setdefault(source.topic, []).append(source)
        self._broker = max((source.broker for source in periods), key=lambda each: each.secure)
        self._units: dict[str, str] = {}
        self._scopes: dict[str, str] = {}
        """By path, the part of a topic that shows it to be covered by that heartbeat."""
        self._last: dict[str, tuple[float | str, float]] = {}
        """By topic, its value or why it has none, and when that came."""
        self._heard: dict[str, float] = {}
        """When each publisher, and each heartbeat that has a scope, was last heard."""
        self._since, self._refused = math.inf, set[str]()

    async def run(self) -> None:
        parts = list(map(_parts, self._sources))
        topics = [METADATA + path for path in ("System/#", *(path for _, path in parts))]
        topics += [f"BMS/v1/{publisher}/Value/System/#" for publisher, _ in parts]
        topics += list(self._sources)
        while True:
            self._last, self._heard = {}, {}
            try:
                async with subscription(self._broker, topics, self._take) as refused:
                    self._since, self._refused, self.silence = monotonic(), set(refused), ""
                    await self._review()
            except NoAnswer as failure:
                self.lose(str(failure))
            await asyncio.sleep(_RETRY)

    def _take(self, message: aiomqtt.Message) -> None:
        topic, now = message.topic.value, monotonic()
        if topic.count("/") < 4:
            return
        publisher, path = _parts(topic)
        if topic.startswith(METADATA):
            about = read_metadata(message.payload)
            self._units[path] = unit_name(printable(about.get("engUnit")))
            scope = printable(about.get("scope")).strip("/#*")
            if scope and path.startswith("System/HeartbeatTimestampBms/"):
                self._scopes[path] = f"/{scope}/"
            return
        if message.retain:  # the broker may have kept it for any time
            return
        self._heard[publisher] = self._heard[path if path in self._scopes else publisher] = now
        for source in self._sources.get(topic, ()):
            try:
                self._last[topic] = bus.read_value(message.payload)[0], now
            except InputError as error:
                self._last[topic] = error.cause.rstrip("."), now
            self._judge(source, now)

    async def _review(self) -> None:
        """Judge each source once a period, until cancelled."""
        groups: dict[float, list[MqttSource]] = {}
        for source, period in self.periods.items():
            groups.setdefault(min(period, bus.HEARTBEAT), []).append(source)
        due = dict.fromkeys(groups, monotonic())
        while True:
            period = min(due, key=due.__getitem__)
            await asyncio.sleep(due[period] - monotonic())
            now = monotonic()
            due[period] = max(due[period] + period, now)
            for source in groups[period]:
                self._judge(source, now)

    def _judge(self, source: MqttSource, now: float) -> None:
        publisher, path = _parts(source.topic)
        beats = [beat for beat, scope in self._scopes.items() if scope in f"/{source.topic}/"]
        senders = beats if beats and publisher == "PUB" else [publisher]
        heard = max(self._heard.get(each, self._since) for each in senders)
        value, came = self._last.get(source.topic, (None, self._since))
        if source.topic in self._refused and value is None:
            self.mark(source, "fault", "the broker refuses a subscription to it")
        elif now - heard > bus.MISSED_BEATS * bus.HEARTBEAT:
            self._last[source.topic] = "", -math.inf  # it may change while its sender is away
            self.mark(source, "offline", "its sender's heartbeat has stopped")
        elif value is None:
            if now - came > bus.REPEAT + bus.HEARTBEAT:
                self.mark(source, "fault", "nothing is published on its topic")
            elif self.samples[source].quality == "offline":
                self.mark(source, "offline", "it has not been sent since the broker came back")
        elif now - came > 2 * bus.REPEAT + bus.HEARTBEAT:
            self.mark(source, "stale", "its sender has not repeated it")
        elif isinstance(value, str):
            self.mark(source, "fault", value)
        else:
            self.put(source, value, unit=self._units.get(path, ""))
