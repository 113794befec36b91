"""Hands each request to its service, answers discovery, and keeps dead devices silent."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from bacpypes3.apdu import ConfirmedServiceChoice as Service
from bacpypes3.apdu import (
    DeviceCommunicationControlRequest,
    IAmRequest,
    IHaveRequest,
    WhoHasRequest,
    WhoIsRequest,
)
from bacpypes3.errors import MissingRequiredParameter, UndefinedEnumeration, UnrecognizedService

from twin.live.access import Origin, Writers
from twin.live.monitored import Monitored
from twin.wire.addresses import Addresses, Device
from twin.wire.bacnet import alarms, reading, writing
from twin.wire.bacnet.cov import Subscriptions
from twin.wire.bacnet.encoding import Failure, decode
from twin.wire.bacnet.events import Events
from twin.wire.bacnet.link import Link, Peer
from twin.wire.bacnet.network import Network, Station
from twin.wire.bacnet.notifications import Notifications
from twin.wire.bacnet.objects import VENDOR, Objects
from twin.wire.bacnet.recipients import Recipients
from twin.wire.bacnet.transactions import LONGEST_APDU, Request, Transactions

# A campus's thousand answers at once would overflow the asker's buffer.
_BURST, _PAUSE, _MOST_ROLL_CALLS = 20, 0.01, 200
_COMMUNICATION = _ENABLE, _DISABLE, _DISABLE_INITIATION = "enable", "disable", "disable-initiation"


class BacnetServer:
    """Answers to Who-Is and Who-Has go to whoever asked, so they work where broadcasts do not.

    `recipients` are sent every alarm, and may acknowledge them.
    """

    def __init__(
        self,
        live: Monitored,
        addresses: Addresses,
        writers: Writers,
        bound: socket.socket,
        bbmd: Peer | None,
        recipients: Sequence[Peer] = (),
    ) -> None:
        self._live, self._base, self._link = live, addresses.numbering.base, Link(bound, bbmd)
        objects = self._objects = Objects(
            live,
            addresses,
            writers,
            Events(live, lambda transition: self._notifications.take(transition)),
            Recipients(live, writers, recipients),
            lambda device: self._cov.listed(device),
        )
        self._network, transfers = Network(self._link, addresses.numbering.network), set[Any]()
        self._transactions = {
            device: Transactions(
                self._network.node(device.mac),
                partial(self._serve, device),
                partial(self._hear, device),
                partial(self._listens, device),
                transfers,
            )
            for device in objects.devices
        }
        self._cov: Subscriptions = Subscriptions(objects, self._transactions, self._is_quiet)
        self._notifications: Notifications = Notifications(
            objects, self._network, self._transactions, self._is_quiet
        )
        self._services: dict[int, Callable[[Device, Request], bytes | None]] = {
            Service.readProperty: partial(reading.read_property, objects),
            Service.readPropertyMultiple: partial(reading.read_multiple, objects),
            Service.writeProperty: partial(writing.write_property, objects),
            Service.writePropertyMultiple: partial(writing.write_multiple, objects),
            Service.subscribeCOV: partial(self._cov.subscribe, to_property=False),
            Service.subscribeCOVProperty: partial(self._cov.subscribe, to_property=True),
            Service.getEventInformation: partial(alarms.list_events, objects),
            Service.acknowledgeAlarm: partial(alarms.acknowledge, objects),
            Service.addListElement: partial(alarms.change_list, objects, how="add"),
            Service.removeListElement: partial(alarms.change_list, objects, how="remove"),
            Service.deviceCommunicationControl: self._control_communication,
        }
        # For each station that has asked, or None for everyone: the devices still to answer.
        self._roll_calls: dict[Station | None, dict[Device, Callable[[], Any]]] = {}
        self._called = asyncio.Event()
        # What each device that is not enabled has been told, and the timer that ends that.
        self._disabled: dict[Device, tuple[str, asyncio.TimerHandle | None]] = {}
        self._links: dict[str, str] = {}

    async def serve(self, links: dict[str, str]) -> None:
        """Serve until cancelled. Trouble is reported in `links`."""

        def tell(problem: str) -> None:
            if not problem and links.get("BBMD") != "":
                group.create_task(self._announce())
            links["BBMD"] = problem

        self._links = links
        with contextlib.ExitStack() as stack:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._notifications.run(self._live.undelivered))
                await self._link.port.open(stack)
                group.create_task(self._link.stay_registered(tell))
                group.create_task(self._cov.run())
                group.create_task(self._call_roll())
                await self._announce()
                await self._follow_power()

    async def _announce(self) -> None:
        await self._network.announce()
        await self._i_am(self._objects.devices, None)

    def _is_dark(self, device: Device) -> bool:
        return device.label in self._live.readings.silent

    def _is_quiet(self, device: Device) -> bool:
        return device in self._disabled or self._is_dark(device)

    def _listens(self, device: Device, service: int | None = None) -> bool:
        is_disabled = device in self._disabled and self._disabled[device][0] == _DISABLE
        is_wanted = not is_disabled or service == Service.deviceCommunicationControl
        return is_wanted and not self._is_dark(device)

    async def _follow_power(self) -> None:
        dark: set[Device] = set()
        seen: frozenset[str] = frozenset()
        while True:
            await self._live.changed().wait()
            if seen != (seen := self._live.readings.silent):
                before, dark = dark, set(filter(self._is_dark, self._objects.devices))
                self._cov.forget(dark)
                for device in dark & self._disabled.keys():
                    self._set_communication(device, _ENABLE)
                await self._i_am(before - dark, None)

    def _serve(self, device: Device, request: Request) -> bytes | None:
        if request.service not in self._services:
            raise UnrecognizedService()
        return self._services[request.service](device, request)

    def _control_communication(self, device: Device, request: Request) -> None:
        """It can hide alarms, so it is only for those who may write. There is no password."""
        asked = decode(DeviceCommunicationControlRequest, request.body)
        if asked.enableDisable is None:
            raise MissingRequiredParameter()
        if (state := str(asked.enableDisable)) not in _COMMUNICATION:
            raise UndefinedEnumeration()
        origin, minutes = Origin("bacnet", str(request.station)), asked.timeDuration or 0
        words = ("control communication", self._objects.name(device))
        if not request.is_from(self._objects.writers):
            self._live.note_refusal(origin, *words, "this source may not write")
            raise Failure("services", "serviceRequestDenied")
        with self._live.audited(origin, (*words, state + f" for {minutes} min" * bool(minutes))):
            self._set_communication(device, state, minutes)

    def _set_communication(self, device: Device, state: str, minutes: int = 0) -> None:
        if timer := self._disabled.pop(device, ("", None))[1]:
            timer.cancel()
        if state != _ENABLE:
            later, ends = asyncio.get_running_loop().call_later, (device, _ENABLE)
            timer = later(60 * minutes, self._set_communication, *ends) if minutes else None
            self._disabled[device] = state, timer
        names = ", ".join(map(self._objects.name, self._disabled))
        self._links["BACnet"] = names and f"DeviceCommunicationControl has silenced {names}"

    async def _hear(self, device: Device, request: Any) -> None:
        """One that is sent to the router alone is answered for those behind it too.

        On loopback there is no other way to ask.
        """
        by, asked = Station.of(request), [device] if device.mac else list(self._objects.devices)
        if isinstance(request, IAmRequest):
            self._notifications.hear(int(request.iAmDeviceIdentifier), by)
        elif isinstance(request, WhoIsRequest):
            await self._i_am(self._within(request, asked), by)
        elif isinstance(request, WhoHasRequest):
            asked = [
                each for each in self._within(request.limits, asked) if not self._is_quiet(each)
            ]
            await self._i_have(request.object, asked, by)

    def _within(self, limits: Any, asked: list[Device]) -> list[Device]:
        if limits is None or (low := limits.deviceInstanceRangeLowLimit) is None:
            return asked
        high = limits.deviceInstanceRangeHighLimit or 0
        return [device for device in asked if low <= self._base + device.number <= high]

    async def _i_have(self, sought: Any, asked: list[Device], station: Station) -> None:
        objects, identifier = self._objects, sought.objectIdentifier
        found = objects.having(sought.objectName if identifier is None else int(identifier), asked)
        answers = {
            device: partial(
                IHaveRequest,
                deviceIdentifier=objects.device_id(device),
                objectIdentifier=identifier,
                objectName=name,
            )
            for device, identifier, name in found
        }
        await self._queue(answers, station)

    async def _i_am(self, devices: Iterable[Device], station: Station | None) -> None:
        i_am = partial(
            IAmRequest,
            maxAPDULengthAccepted=LONGEST_APDU,
            segmentationSupported="segmentedBoth",
            vendorID=VENDOR,
        )
        identify = self._objects.device_id
        await self._queue(
            {d: partial(i_am, iAmDeviceIdentifier=identify(d)) for d in devices}, station
        )

    async def _queue(self, answers: dict[Device, Any], station: Station | None) -> None:
        """Each answer is made only when its turn comes, so a flood of questions costs little."""
        if len(answers) == 1:
            await self._say(*answers.popitem(), station)
        elif answers and (station in self._roll_calls or len(self._roll_calls) < _MOST_ROLL_CALLS):
            self._roll_calls.setdefault(station, {}).update(answers)
            self._called.set()

    async def _say(self, device: Device, answer: Callable[[], Any], to: Station | None) -> None:
        if self._listens(device) if to else not self._is_quiet(device):
            await self._transactions[device].tell(answer(), to and to.address)

    async def _call_roll(self) -> None:
        while await self._called.wait():
            station = next(iter(self._roll_calls))
            waiting = self._roll_calls.pop(station)
            due = [(device, waiting.pop(device)) for device in list(waiting)[:_BURST]]
            if waiting:
                self._roll_calls[station] = waiting
            if not self._roll_calls:
                self._called.clear()
            for device, answer in due:
                await self._say(device, answer, station)
            await asyncio.sleep(_PAUSE)
