"""The building system's side of DSX Exchange: values, metadata, heartbeats and requests."""

from __future__ import annotations

import asyncio
import json
import math
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import aiomqtt
import numpy as np

from controllers.alarms import Alarm
from plant.base.errors import InputError, quoted, within
from plant.equipment import status
from twin.live.access import Origin, OutOfRange
from twin.live.directory import OwnKind, least_change
from twin.live.plant import LivePlant
from twin.mapping.sources import Broker, parse_broker
from twin.wire import broker as bus
from twin.wire.dsx import TRAY_LEAK, Channel, channels

# In real seconds: between looks for values that have changed, and between tries to connect.
_SOONEST, _RETRY = 0.5, 2.0
# Just above an operator's, so that a request neither displaces a person's command nor yields to it.
_PRIORITY = 7
_BMS = "BMS"
# The journal keeps the name of the integration whose heartbeat is expected.
_BEATING = "mqtt.beating"

DSX = OwnKind(
    "dsx",
    (status("integration_lost", "The integration's heartbeat was heard, and has stopped"),),
    (
        Alarm(
            *("dsx", "integration", "critical", "The IT side's heartbeat has stopped"),
            lambda s: s["dsx.integration_lost"],
        ),
    ),
)


@dataclass(frozen=True)
class Exchange:
    """Where to connect, whose requests are honoured, and the IT side's name for each rack."""

    broker: Broker
    integration: str
    rack_ids: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, text: str, integration: str, rack_ids: Mapping[str, str] | None = None) -> Exchange:
        """From "HOST[:PORT]" or "mqtt[s]://[USER@]HOST[:PORT]"."""
        if not re.fullmatch(r"[\w.-]{1,64}", integration, re.ASCII) or integration == "PUB":
            fix = 'Use letters, digits and dashes, other than "PUB".'
            raise InputError(f"{quoted(integration)} is not a name.", fix, "--mqtt-integration")
        with within("--mqtt"):
            broker = parse_broker(text)
        bus.tls_context(broker)  # refuse a bad certificate now
        return cls(broker, integration, rack_ids or {})


class _Published:
    """One channel's topics, and what was last said on each."""

    def __init__(self, channel: Channel, live: LivePlant, site: str) -> None:
        self.channel, self.block = channel, live.directory.blocks[channel.key]
        self.places = channel.published(live.directory)
        self.equipment = self.block.units.ravel()[self.places].tolist()
        self.paths = [channel.path(live.directory, site, name) for name in self.equipment]
        self.devices = [w.row or w.building for w in map(live.site.points.where, self.equipment)]
        self.step = least_change(self.block.point) * channel.unit(live.directory)[1]
        self.step = 0.5 if channel.states else self.step
        self.said, self.said_at = np.zeros((2, len(self.paths)))


class MqttLink:
    """It connects again whenever the broker goes, and then says everything afresh."""

    def __init__(self, live: LivePlant, exchange: Exchange) -> None:
        self._live, self._exchange = live, exchange
        self._silent_for = 0.0 if live.journal.setting(_BEATING) == exchange.integration else None
        """Seconds since the integration's last heartbeat, if there has ever been one."""
        self._site = re.sub(r"[^\w.-]", "_", live.site.name, flags=re.ASCII)
        self._all = [_Published(channel, live, self._site) for channel in channels(live.directory)]
        self._requests = {
            path: (each.channel, each.block.start + index)
            for each in self._all
            if each.channel.asks and each.channel is not TRAY_LEAK
            for index, path in zip(each.places.tolist(), each.paths, strict=True)
        }
        self._obeyed = {path: stamp for *_, path, stamp in live.journal.latest("request", "*")}
        """By path, the timestamp of the last request for isolation, until that is withdrawn."""
        writers = {
            point: protocol == "mqtt" and not detail.startswith("release")
            for protocol, _, point, detail in live.journal.latest("write", "*.rack.[ie]*")
            if detail.endswith(f" at priority {_PRIORITY}")
        }
        self._holding = {point for point, is_ours in writers.items() if is_ours}

    async def watch(self) -> None:
        """Raise an alarm whenever the integration's heartbeat has stopped, until cancelled.

        What it has isolated stays so. The plant must have the points of `DSX`.
        """
        while True:
            began = time.monotonic()
            await asyncio.sleep(_SOONEST)
            if self._silent_for is not None:  # while this process stalls, it can hear no beat
                self._silent_for += min(time.monotonic() - began, 2 * _SOONEST)
                is_lost = self._silent_for > bus.MISSED_BEATS * bus.HEARTBEAT
                self._live.show("dsx.integration_lost", is_lost)

    async def serve(self, links: dict[str, str]) -> None:
        """Serve until cancelled. Trouble is reported in `links`."""
        broker = self._exchange.broker
        while True:
            try:
                client = bus.client_of(broker, 15, max(1000, len(self._requests)))
                async with client, asyncio.TaskGroup() as group:
                    links["MQTT"] = await self._subscribe(client)
                    for job in (self._listen, self._beat, self._publish_values):
                        group.create_task(job(client))
            except* (aiomqtt.MqttError, InputError) as errors:
                why = f"{broker.host}:{broker.port}: {bus.explain(broker, errors.exceptions[0])}"
                links["MQTT"] = f"{why}. It keeps trying"
            await asyncio.sleep(_RETRY)

    async def _subscribe(self, client: aiomqtt.Client) -> str:
        """Returns the trouble, if any. A refusal is only a code, for which nothing is raised."""
        topic = f"BMS/v1/{self._exchange.integration}/Value/#"
        if all(code < bus.REFUSED for code in await client.subscribe(topic, qos=1)):
            return ""
        return f"the broker refuses a subscription to {topic}, so no request will be received"

    def _heartbeat(self, point_type: str, system: str) -> str:
        return f"System/Heartbeat{point_type}/{self._site}/{system}"

    async def _beat(self, client: aiomqtt.Client) -> None:
        while True:
            await _value(client, self._heartbeat("TimestampBms", _BMS), _milliseconds())
            await asyncio.sleep(bus.HEARTBEAT)

    async def _describe(self, client: aiomqtt.Client) -> None:
        name, ids = self._exchange.integration, self._exchange.rack_ids
        for point_type, system in (
            *(("TimestampBms", _BMS), ("EchoBms", name)),
            *(("TimestampIntegration", name), ("EchoIntegration", _BMS)),
        ):
            about = {"objectType": "System", "pointType": f"Heartbeat{point_type}"}
            about |= {"objectName": system, "objectId": system}
            about |= {"integration": name} if point_type.endswith("Integration") else {}
            await _metadata(client, self._heartbeat(point_type, system), about)
        for each in self._all:
            for path, equipment in zip(each.paths, each.equipment, strict=True):
                about = each.channel.metadata(self._live.directory, equipment, name, ids)
                await _metadata(client, path, about)

    async def _publish_values(self, client: aiomqtt.Client) -> None:
        for each in self._all:
            each.said_at[:] = -np.inf
        await self._describe(client)  # a value means nothing without it

        async def describe_again() -> None:
            while True:
                await asyncio.sleep(bus.REPEAT)
                await self._describe(client)

        async with asyncio.TaskGroup() as group:
            group.create_task(describe_again())
            while True:
                for each in self._all:
                    if not each.channel.asks:
                        await self._say(client, each)
                await asyncio.sleep(_SOONEST)

    async def _say(self, client: aiomqtt.Client, each: _Published) -> None:
        readings, stamp, now = self._live.readings, _milliseconds(), time.monotonic()
        values = each.channel.values(readings, self._live.directory)[each.places]
        if readings.silent:
            values[[device in readings.silent for device in each.devices]] = np.nan
        due = (np.abs(values - each.said) >= each.step) | (np.isnan(values) != np.isnan(each.said))
        for index in np.flatnonzero(due | (now - each.said_at >= bus.REPEAT - _SOONEST)).tolist():
            value = each.said[index] = values.item(index)
            each.said_at[index] = now
            shown = (
                None
                if math.isnan(value)
                else int(value)
                if each.channel.states
                else round(value, 3)
            )
            await _value(client, each.paths[index], shown, stamp)

    async def _listen(self, client: aiomqtt.Client) -> None:
        broker, name = self._exchange.broker, self._exchange.integration
        origin = Origin("mqtt", f"{name} at {broker.host}:{broker.port}")
        async for message in client.messages:
            path = message.topic.value.split("/", 4)[-1]
            try:
                if path == self._heartbeat("TimestampIntegration", name):
                    beat = bus.read_value(message.payload)[0]
                    if not message.retain:
                        self._hear_heartbeat()
                    await _value(client, self._heartbeat("EchoBms", name), beat)
                elif path in self._requests:
                    value, stamp = bus.read_value(message.payload)
                    self._apply_request(path, value, stamp, message.retain, origin)
                elif re.match(r"\w+/\w+Request/", path):
                    raise OutOfRange("no metadata offers this request.")
            except InputError as error:
                self._live.note_refusal(origin, "request", path[:200], error.cause)
            await asyncio.sleep(0)

    def _hear_heartbeat(self) -> None:
        if self._silent_for is None:
            self._live.journal.put_setting(_BEATING, self._exchange.integration)
            self._live.publish()
        self._silent_for = 0.0

    def _apply_request(
        self, path: str, value: float, stamp: str, retained: bool, origin: Origin
    ) -> None:
        if value not in (0, 1):
            raise OutOfRange(f"{value} is neither 0 nor 1.")
        (channel, slot), live, last = self._requests[path], self._live, self._obeyed.get(path, "")
        # A retained one comes at each connection.
        if not channel.asks or (value and retained and stamp == last):
            return
        point = live.directory.name(slot)
        # One that is repeated is already done, and a 0 must not release another's command.
        if live.is_held(slot, _PRIORITY) != value and (value or point in self._holding):
            live.write({slot: channel.asks(value)}, _PRIORITY, origin)
            self._holding.add(point)
        if not value:
            self._holding.discard(point)
        if (stamp := stamp if value else "") != last:
            with live.audited(origin, ("request", path, stamp)):
                self._obeyed[path] = stamp


def _milliseconds() -> int:
    return round(1e3 * time.time())


async def _value(client: aiomqtt.Client, path: str, value: float | None, stamp: int = 0) -> None:
    message = {
        "value": value,
        "timestamp": stamp or _milliseconds(),
        "quality": int(value is not None),
    }
    await _publish(client, f"Value/{path}", message)


async def _metadata(client: aiomqtt.Client, path: str, about: dict[str, Any]) -> None:
    await _publish(client, f"Metadata/{path}", about, retain=True)


async def _publish(client: aiomqtt.Client, path: str, body: object, retain: bool = False) -> None:
    await client.publish(f"BMS/v1/PUB/{path}", json.dumps(body), retain=retain)
    bus.raise_if_cancelled()
