"""The building system's side of DSX Exchange: values, metadata, heartbeats and requests."""

from __future__ import annotations

import asyncio
import json
import math
import re
import ssl
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

import aiomqtt
import numpy as np

from plant.base.errors import InputError, quoted
from twin.live.access import Origin, OutOfRange
from twin.live.directory import least_change
from twin.live.plant import LivePlant
from twin.wire.dsx import TRAY_LEAK, Channel, channels

# In real seconds. The first two are the contract's.
_REPEAT, _HEARTBEAT, _SOONEST, _RETRY = 100.0, 10.0, 0.5, 2.0
# Just above an operator's, so that a request neither displaces a person's command nor yields to it.
_PRIORITY = 7
_BMS, _REFUSED = "BMS", 0x80


@dataclass(frozen=True)
class Broker:
    """Where to connect, and the name of the integration whose requests are honoured."""

    host: str
    port: int
    secure: bool
    user: str | None
    password: str | None = field(repr=False)
    integration: str

    @classmethod
    def of(cls, text: str, password: str | None, integration: str) -> Broker:
        """From "HOST[:PORT]" or "mqtt[s]://[USER@]HOST[:PORT]"."""
        if not re.fullmatch(r"[\w.-]{1,64}", integration, re.ASCII) or integration == "PUB":
            fix = 'Use letters, digits and dashes, other than "PUB".'
            raise InputError(f"{quoted(integration)} is not a name.", fix, "--mqtt-integration")
        try:
            url = urlsplit(text if "//" in text else f"mqtt://{text}")
            if url.scheme not in ("mqtt", "mqtts") or not url.hostname or url.password:
                raise ValueError
            url.hostname.encode("idna")
            secure, user = url.scheme == "mqtts", url.username and unquote(url.username)
            port = url.port or (8883 if secure else 1883)
        except ValueError:
            fix = "Write HOST:PORT or mqtts://USER@HOST, with any password in TWIN_MQTT_PASSWORD."
            raise InputError("this is not a broker's address.", fix, "--mqtt") from None
        return cls(url.hostname, port, secure, user, password, integration)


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

    def __init__(self, live: LivePlant, broker: Broker) -> None:
        self._live, self._broker = live, broker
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

    async def serve(self, links: dict[str, str]) -> None:
        """Serve until cancelled. Trouble is reported in `links`."""
        broker = self._broker
        while True:
            client = aiomqtt.Client(
                *(broker.host, broker.port),
                username=broker.user,
                password=broker.password,
                tls_context=ssl.create_default_context() if broker.secure else None,
                keepalive=15,
                max_queued_incoming_messages=max(1000, len(self._requests)),
            )
            try:
                async with client, asyncio.TaskGroup() as group:
                    links["MQTT"] = await self._subscribe(client)
                    for job in (self._listen, self._beat, self._publish_values):
                        group.create_task(job(client))
            except* aiomqtt.MqttError as errors:
                why = f"{broker.host}:{broker.port}: {errors.exceptions[0]}"
                links["MQTT"] = f"{why}. It keeps trying"
            await asyncio.sleep(_RETRY)

    async def _subscribe(self, client: aiomqtt.Client) -> str:
        """Returns the trouble, if any. A refusal is only a code, for which nothing is raised."""
        topic = f"BMS/v1/{self._broker.integration}/Value/#"
        if all(code < _REFUSED for code in await client.subscribe(topic, qos=1)):
            return ""
        return f"the broker refuses a subscription to {topic}, so no request will be received"

    def _heartbeat(self, point_type: str, system: str) -> str:
        return f"System/Heartbeat{point_type}/{self._site}/{system}"

    async def _beat(self, client: aiomqtt.Client) -> None:
        while True:
            await _value(client, self._heartbeat("TimestampBms", _BMS), _milliseconds())
            await asyncio.sleep(_HEARTBEAT)

    async def _describe(self, client: aiomqtt.Client) -> None:
        name = self._broker.integration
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
                about = each.channel.metadata(self._live.directory, equipment, name)
                await _metadata(client, path, about)

    async def _publish_values(self, client: aiomqtt.Client) -> None:
        for each in self._all:
            each.said_at[:] = -np.inf
        await self._describe(client)  # a value means nothing without it

        async def describe_again() -> None:
            while True:
                await asyncio.sleep(_REPEAT)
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
        for index in np.flatnonzero(due | (now - each.said_at >= _REPEAT - _SOONEST)).tolist():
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
        broker = self._broker
        origin = Origin("mqtt", f"{broker.integration} at {broker.host}:{broker.port}")
        async for message in client.messages:
            path = message.topic.value.split("/", 4)[-1]
            try:
                if path == self._heartbeat("TimestampIntegration", broker.integration):
                    echo = self._heartbeat("EchoBms", broker.integration)
                    await _value(client, echo, _read(message.payload)[0])
                elif path in self._requests:
                    self._apply_request(path, *_read(message.payload), message.retain, origin)
            except InputError as error:
                self._live.note_refusal(origin, "request", path, error.cause)
            await asyncio.sleep(0)

    def _apply_request(
        self, path: str, value: float | None, stamp: str, retained: bool, origin: Origin
    ) -> None:
        if value not in (None, -1, 0, 1):
            raise OutOfRange(f"{value} is not a state.")
        (channel, slot), live, last = self._requests[path], self._live, self._obeyed.get(path, "")
        # One that is unknown leaves things as they are. A retained one comes at each connection.
        if value not in (0, 1) or not channel.asks or (value and retained and stamp == last):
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


def _read(payload: Any) -> tuple[float | None, str]:
    """A message's value, or None if its quality is not good; and its timestamp, as text."""
    try:
        message = json.loads(payload[:1000])
        value, quality = message["value"], message["quality"]
        if value is not None and not math.isfinite(value):
            raise ValueError
    except (ValueError, TypeError, KeyError, RecursionError, OverflowError):
        raise OutOfRange("it is not {value, timestamp, quality}.") from None
    return value if quality == 1 else None, f"timestamp {message.get('timestamp')!a:.40}"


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
    # Python 3.11's wait_for drops a cancellation that comes together with the result.
    if (task := asyncio.current_task()) and task.cancelling():
        raise asyncio.CancelledError
