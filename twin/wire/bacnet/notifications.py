"""Sends each transition of an alarm to its recipients, none of which waits for another.

A confirmed notification is sent again until it is answered, and the later ones wait their turn. So
do those of a device that has no power, or has been told to keep quiet.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from bacpypes3.apdu import (
    ConfirmedEventNotificationRequest,
    SimpleAckPDU,
    UnconfirmedEventNotificationRequest,
    WhoIsRequest,
)
from bacpypes3.basetypes import (
    NotificationParameters,
    NotificationParametersChangeOfState,
    PropertyStates,
)

from twin.wire.addresses import Device
from twin.wire.bacnet.encoding import encode
from twin.wire.bacnet.events import Transition, stamp
from twin.wire.bacnet.link import peer_of
from twin.wire.bacnet.network import Network, Station
from twin.wire.bacnet.objects import Objects
from twin.wire.bacnet.recipients import Target
from twin.wire.bacnet.transactions import TIMEOUT, Transactions

# A device keeps this many of its latest for each recipient. The rest can still be listed.
_MOST_WAITING = 1000
# Seconds between unconfirmed notifications, and before another try.
_PAUSE, _RETRY = 0.002, 1.0
# With this many octets of text a notification fits the 206 that small devices take.
_LONGEST_TEXT = 130
_STATES = ("normal", "offnormal")


class Notifications:
    """`is_quiet` says whether a device may not send now."""

    def __init__(
        self,
        objects: Objects,
        network: Network,
        transactions: Mapping[Device, Transactions],
        is_quiet: Callable[[Device], bool],
    ) -> None:
        self._objects, self._network, self._transactions = objects, network, transactions
        self._is_quiet, self._own = is_quiet, transactions[objects.addresses.controllers[0]]
        self._waiting: dict[Target, dict[Device, deque[Transition]]] = {}
        self._bindings: dict[int | None, Station] = {}
        self._problems: dict[Target, str] = {}
        self._bound, self._group = asyncio.Event(), asyncio.TaskGroup()
        self._undelivered: dict[str, str] = {}

    async def run(self, undelivered: dict[str, str]) -> None:
        """Notify until cancelled. Trouble with a recipient is reported in `undelivered`."""
        self._undelivered = undelivered
        failed = self._objects.live.alarms.causes("site.field.alarm_notifier")
        if "BACnet alarms" in failed and self._objects.recipients.targets():
            undelivered["BACnet alarms"] = "none has been delivered since before the restart"
        async with self._group:
            while True:
                changed = self._objects.live.changed()
                self._objects.events.look()
                if self._problems:
                    self._report()
                await changed.wait()

    def take(self, transition: Transition) -> None:
        """Queue a transition for each of its recipients."""
        objects, slot = self._objects, transition.slot
        for target in objects.recipients.of(transition, objects.events.class_of(slot)):
            if target not in self._waiting:
                self._waiting[target] = defaultdict(partial(deque, maxlen=_MOST_WAITING))
                self._group.create_task(self._deliver(target))
            self._waiting[target][objects.addresses.holder(slot)].append(transition)

    def hear(self, identifier: int, station: Station) -> None:
        """Take an I-Am, in case that device is a recipient."""
        if any(target.device == identifier for target in self._objects.recipients.targets()):
            self._bindings[identifier] = station
            self._bound.set()

    def _report(self) -> None:
        listed = self._objects.recipients.targets()
        self._problems = {t: why for t, why in self._problems.items() if why and t in listed}
        self._undelivered["BACnet alarms"] = "; ".join(
            f"{t} {why}" for t, why in self._problems.items()
        )

    async def _deliver(self, target: Target) -> None:
        waiting = self._waiting[target]
        while any(waiting.values()) and target in self._objects.recipients.targets():
            ready = [d for d, queue in waiting.items() if queue and not self._is_quiet(d)]
            device = min(ready, key=lambda each: waiting[each][0].at, default=None)
            if device and await self._send(target, device, first := waiting[device][0]):
                if waiting[device][0] is first:  # unless later ones have pushed it out
                    waiting[device].popleft()
                await asyncio.sleep(0 if target.confirmed else _PAUSE)
            else:
                await asyncio.sleep(_RETRY)
        del self._waiting[target]

    async def _send(self, target: Target, device: Device, transition: Transition) -> bool:
        """Returns whether it is done with."""
        urgency = 3 - self._objects.events.class_of(transition.slot).priority // 64
        request, station = self._notification(target, device, transition), await self._find(target)
        transactions, problem, is_done = self._transactions[device], "", True
        if not station and (target.mac or target.device):
            problem, is_done = "cannot be found", False
        elif not (station and target.confirmed):
            request.pduNetworkPriority = urgency
            await transactions.tell(request, station and station.address)
        else:
            service, body = request.apduService, encode(request)
            answer = await transactions.ask(station, service, body, priority=urgency)
            if answer is None:
                problem, is_done = "does not answer", False
                self._bindings.pop(target.device, None)  # it may have moved
            elif not isinstance(answer, SimpleAckPDU):
                problem = "refuses them"
        self._problems[target] = problem
        self._report()
        return is_done

    async def _find(self, target: Target) -> Station | None:
        if target.device is None:
            if not (target.mac and target.network):
                return Station(peer_of(target.mac)) if target.mac else None
            router = await self._network.router_to(target.network)
            return router and Station(router, target.network, target.mac)
        if target.device not in self._bindings:
            number = target.device % 2**22
            # Whoever wrote the list is asked too, since a broadcast may not reach it.
            for station in {None, self._objects.recipients.last_writer}:
                who = WhoIsRequest()
                who.deviceInstanceRangeLowLimit = who.deviceInstanceRangeHighLimit = number
                await self._own.tell(who, station and station.address)
            self._bound.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(TIMEOUT):
                    await self._bound.wait()
        return self._bindings.get(target.device)

    def _notification(self, target: Target, device: Device, transition: Transition) -> Any:
        objects, is_active = self._objects, transition.is_active
        of = objects.events.class_of(transition.slot)
        request = (UnconfirmedEventNotificationRequest, ConfirmedEventNotificationRequest)[
            target.confirmed
        ](
            processIdentifier=target.process,
            initiatingDeviceIdentifier=objects.device_id(device),
            eventObjectIdentifier=objects.identifiers.item(transition.slot),
            timeStamp=stamp(transition.at),
            notificationClass=of.instance,
            priority=of.priority,
            eventType="changeOfState",
            messageText=transition.message.encode(errors="replace")[:_LONGEST_TEXT].decode(
                errors="ignore"
            ),
            notifyType="ackNotification" if transition.is_acknowledgement else "alarm",
            toState=_STATES[is_active],
        )
        if not transition.is_acknowledgement:
            request.ackRequired, request.fromState = is_active, _STATES[transition.was_active]
            change = NotificationParametersChangeOfState(
                newState=PropertyStates(binaryValue=int(is_active)),
                statusFlags=[int(is_active), 0, 0, 0],
            )
            request.eventValues = NotificationParameters(changeOfState=change)
        return request
