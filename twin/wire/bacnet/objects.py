"""Each device's objects and their properties. They hold no values: each is read when asked for.

A bad reading keeps its last good value, with the fault flag set and a reliability that says why.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Any

import numpy as np
from bacpypes3.basetypes import (
    EngineeringUnits,
    EventState,
    EventTransitionBits,
    Reliability,
    Segmentation,
    ServicesSupported,
    StatusFlags,
)
from bacpypes3.primitivedata import (
    BitString,
    Boolean,
    CharacterString,
    Date,
    Enumerated,
    Null,
    ObjectType,
    Time,
    Unsigned,
)

from plant.base.arrays import Array
from plant.equipment import Point
from twin.live.access import Origin, Writers
from twin.live.directory import least_change
from twin.live.monitored import Monitored
from twin.wire.addresses import OBJECT_TYPES, Addresses, Device, bacnet_units
from twin.wire.bacnet import transactions
from twin.wire.bacnet.encoding import Failure, encode, property_id
from twin.wire.bacnet.events import Events
from twin.wire.bacnet.recipients import CLASS_OBJECTS, Recipients

# ASHRAE keeps this vendor number for examples, so it is no maker's.
VENDOR = 999
DEVICE = int(ObjectType("device"))
ANY_DEVICE = DEVICE << 22 | 2**22 - 1
# To offnormal and to normal. An alarm that lacks a reading shows that by its fault flag alone.
EVENT_ENABLE = EventTransitionBits([1, 0, 1])

_TYPES = np.array([int(ObjectType(name)) for name in OBJECT_TYPES], np.int64)
_SERVICES = (
    *("readProperty", "readPropertyMultiple", "writeProperty", "writePropertyMultiple"),
    *("subscribeCOV", "subscribeCOVProperty", "whoIs", "whoHas", "iAm"),
    *("getEventInformation", "acknowledgeAlarm", "addListElement", "removeListElement"),
    "deviceCommunicationControl",
)
# Revision 14 of the standard, and the lengths of its two lists of bits.
_REVISION, _SERVICE_BITS, _TYPE_BITS = 14, 41, 55
# By whether it is in alarm, and then by quality.
_FLAGS = [[encode(StatusFlags([on, int(bad > 0), 0, 0])) for bad in range(6)] for on in (0, 1)]
_RELIABILITY = [
    encode(Reliability(name))
    for name in ("noFaultDetected", "noSensor", *["communicationFailure"] * 3, "unreliableOther")
]
_ZERO, _ONE = _STATES = encode(Enumerated(0)), encode(Enumerated(1))
_FALSE, _NULL, _OFFNORMAL = map(encode, (Boolean(False), Null(()), EventState("offnormal")))

# An array is a sequence of its elements. Each getter is given what `Objects.find` says.
Value = bytes | Sequence[bytes]
Getter = Callable[[int], Value]
Properties = dict[int, Getter]


PRESENT_VALUE, STATUS_FLAGS = property_id("presentValue"), property_id("statusFlags")
PROPERTY_LIST = property_id("propertyList")
OPTIONAL = {
    *map(property_id, ("description", "reliability", "covIncrement", "location", "activeText")),
    *map(property_id, ("inactiveText", "minPresValue", "maxPresValue", "activeCovSubscriptions")),
    *map(property_id, ("localDate", "localTime")),
}


class Objects:
    """`subscriptions` gives a device's active COV subscriptions, encoded."""

    def __init__(
        self,
        live: Monitored,
        addresses: Addresses,
        writers: Writers,
        events: Events,
        recipients: Recipients,
        subscriptions: Callable[[Device], bytes],
    ) -> None:
        self.live, self.addresses, self.writers = live, addresses, writers
        self.events, self.recipients, self._subscriptions = events, recipients, subscriptions
        self.devices = addresses.devices()
        self.identifiers: Array = _TYPES[addresses.object_type] << 22 | addresses.instance
        self._slots: dict[int, dict[int, int]] = {}
        self._of_kind = [_properties(self._point_properties(name)) for name in OBJECT_TYPES]
        self._of_kind.append(_properties(self._alarm_properties()))
        self._kinds = addresses.object_type.copy()
        for block in live.directory.alarms:
            self._kinds[live.directory.span(block)] = len(OBJECT_TYPES)
        self._of_device, self._of_class = self._device_properties(), self._class_properties()

    def name(self, device: Device) -> str:
        """A device's object name."""
        return device.name(self.addresses.numbering.base)

    def device_id(self, device: Device) -> int:
        """A device's object identifier."""
        return DEVICE << 22 | self.addresses.numbering.base + device.number

    def slot(self, device: Device, identifier: int) -> int | None:
        """The point that an object is, or None if it is some other. A missing one is a failure."""
        if (slots := self._slots.get(device.number)) is None:
            own = self.devices[device]
            slots = dict(zip(self.identifiers[own].tolist(), own.tolist(), strict=True))
            self._slots[device.number] = slots
        slot = slots.get(identifier)
        if slot is None and identifier not in (self.device_id(device), ANY_DEVICE, *CLASS_OBJECTS):
            raise Failure("object", "unknownObject")
        return slot

    def find(self, device: Device, identifier: int) -> tuple[Properties, int]:
        """An object's properties, and what to give their getters."""
        if (slot := self.slot(device, identifier)) is not None:
            return self._of_kind[self._kinds.item(slot)], slot
        if identifier in CLASS_OBJECTS:
            return self._of_class, identifier
        return self._of_device, device.number

    def having(self, sought: str | int, asked: list[Device]) -> Iterator[tuple[Device, int, str]]:
        """Each device that has an object of this name or identifier, with both of those."""
        directory = self.live.directory
        if isinstance(sought, int):
            slots = np.flatnonzero(self.identifiers == sought).tolist()
        else:
            slots = [slot for slot in [directory.slot(sought)] if slot is not None]
        held = {self.addresses.holder(slot): slot for slot in slots}
        classes = [(identifier, each.name) for identifier, each in CLASS_OBJECTS.items()]
        for device in asked:
            if (slot := held.get(device)) is not None:
                yield device, self.identifiers.item(slot), directory.name(slot)
            others = (self.device_id(device), self.name(device)), *classes
            yield from ((device, *both) for both in others if sought in both)

    def note_refusal(
        self,
        device: Device,
        request: transactions.Request,
        identifier: int,
        number: int,
        why: Failure,
    ) -> None:
        """Put a write that failed in the audit trail."""
        kind, instance = divmod(identifier, 2**22)
        target = f"{device.label}: object {kind},{instance}, property {number}"
        self.live.note_refusal(Origin("bacnet", str(request.station)), "write", target, why.code)

    def is_binary(self, slot: int) -> bool:
        """Whether a point's object has two states."""
        return OBJECT_TYPES[self.addresses.object_type.item(slot)].startswith("binary")

    def _point_properties(self, kind: str) -> dict[str, bytes | Getter]:
        directory, readings = self.live.directory, self.live.readings
        values, quality, analog = readings.last_good, readings.quality, kind.startswith("analog")
        shown = real if analog else lambda value: _STATES[value > 0.5]

        def point(slot: int) -> Point:
            return directory.block(slot).point

        def priority_array(slot: int) -> Value:
            held = {priority: value for priority, _, value in reversed(self.live.sources(slot))}
            return [shown(held[p]) if p in held else _NULL for p in range(1, 17)]

        def default(slot: int) -> Value:
            sources = self.live.sources(slot)
            return shown(sources[-1][2] if sources else values.item(slot))

        def state_text(state: int) -> Getter:
            words = (("No", "Off", "Normal"), ("Yes", "On", "Alarm"))[state]
            return lambda slot: text(
                words[2 if directory.block(slot) in directory.alarms else "output" in kind]
            )

        named: dict[str, bytes | Getter] = {
            "objectIdentifier": lambda slot: _identifier(self.identifiers.item(slot)),
            "objectName": lambda slot: text(directory.name(slot)),
            "objectType": encode(ObjectType(kind)),
            "presentValue": lambda slot: shown(values.item(slot)),
            "description": lambda slot: text(point(slot).description),
            "statusFlags": lambda slot: _FLAGS[0][quality.item(slot)],
            "eventState": _ZERO,
            "reliability": lambda slot: _RELIABILITY[quality.item(slot)],
            "outOfService": _FALSE,
        }
        if analog:
            named["units"] = lambda slot: _units(bacnet_units(point(slot)))
            named["covIncrement"] = lambda slot: real(least_change(point(slot)))
        else:
            named |= {"polarity": _ZERO, "inactiveText": state_text(0), "activeText": state_text(1)}
        if kind == "analog-output":
            named["minPresValue"] = lambda slot: real(point(slot).low)
            named["maxPresValue"] = lambda slot: real(point(slot).high)
        if "output" in kind:
            named["priorityArray"] = priority_array
            named["relinquishDefault"] = default
        return named

    def _alarm_properties(self) -> dict[str, bytes | Getter]:
        """A binary input with intrinsic reporting. Its present value has already been delayed."""
        events, quality, shelves = self.events, self.live.readings.quality, self.live.alarms.shelves
        return self._point_properties("binary-input") | {
            "statusFlags": lambda slot: _FLAGS[events.is_active(slot)][quality.item(slot)],
            "eventState": lambda slot: _OFFNORMAL if events.is_active(slot) else _ZERO,
            "timeDelay": unsigned(0),
            "notificationClass": lambda slot: unsigned(events.class_of(slot).instance),
            "alarmValue": _ONE,
            "eventEnable": encode(EVENT_ENABLE),
            "ackedTransitions": lambda slot: encode(events.acknowledged(slot)),
            "notifyType": _ZERO,
            "eventTimeStamps": lambda slot: [*map(encode, events.stamps(slot))],
            "eventDetectionEnable": lambda slot: encode(Boolean(not quality.item(slot))),
            "eventAlgorithmInhibit": lambda slot: encode(Boolean(slot in shelves.slots)),
        }

    def _class_properties(self) -> Properties:
        named: dict[str, bytes | Getter] = {
            "objectIdentifier": _identifier,
            "objectName": lambda n: text(CLASS_OBJECTS[n].name),
            "objectType": encode(ObjectType("notification-class")),
            "notificationClass": lambda n: unsigned(CLASS_OBJECTS[n].instance),
            "priority": lambda n: [unsigned(CLASS_OBJECTS[n].priority)] * 3,
            "ackRequired": encode(EventTransitionBits([1, 0, 0])),
            "recipientList": lambda n: b"".join(self.recipients.listed(CLASS_OBJECTS[n])),
        }
        return _properties(named)

    def _object_list(self, number: int) -> Value:
        device = self.addresses.controllers[number]
        return _Identifiers(self.device_id(device), self.identifiers[self.devices[device]])

    def _device_properties(self) -> Properties:
        release, devices = text(version("ridethrough")), self.addresses.controllers
        services = [getattr(ServicesSupported, name) for name in _SERVICES]
        kinds = [*_TYPES.tolist(), DEVICE, ObjectType.notificationClass]
        numbers = {
            "vendorIdentifier": VENDOR,
            "protocolVersion": 1,
            "protocolRevision": _REVISION,
            "maxApduLengthAccepted": transactions.LONGEST_APDU,
            "maxSegmentsAccepted": transactions.MOST_SEGMENTS,
            "apduTimeout": round(1e3 * transactions.TIMEOUT),
            "apduSegmentTimeout": round(1e3 * transactions.SEGMENT_TIMEOUT),
            "numberOfApduRetries": transactions.RETRIES,
            # It must change when the objects do.
            "databaseRevision": self.live.directory.size + len(CLASS_OBJECTS),
        }
        named: dict[str, bytes | Getter] = {
            "objectIdentifier": lambda n: _identifier(self.device_id(devices[n])),
            "objectName": lambda n: text(self.name(devices[n])),
            "objectType": encode(ObjectType("device")),
            "systemStatus": _ZERO,
            "description": lambda n: text(devices[n].description(self.live.mode)),
            "location": text(self.live.site.name[:200].encode(errors="replace").decode()),
            "vendorName": text("ridethrough"),
            "modelName": text("twin"),
            "firmwareRevision": release,
            "applicationSoftwareVersion": release,
            "protocolServicesSupported": _bits(services, _SERVICE_BITS),
            "protocolObjectTypesSupported": _bits(kinds, _TYPE_BITS),
            "objectList": self._object_list,
            "segmentationSupported": encode(Segmentation("segmentedBoth")),
            "localDate": lambda n: encode(Date.now()),
            "localTime": lambda n: encode(Time.now()),
            "deviceAddressBinding": b"",
            "activeCovSubscriptions": lambda n: self._subscriptions(devices[n]),
        }
        return _properties(named | {name: unsigned(n) for name, n in numbers.items()})


class _Identifiers(Sequence[bytes]):
    """An object list, encoded as it is used, since many clients read it an element at a time."""

    def __init__(self, device: int, points: Array) -> None:
        self._all = np.concatenate(([device], points, list(CLASS_OBJECTS)))

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return _identifier(self._all.item(index))


def real(value: float) -> bytes:
    """A single-precision number, encoded. It is part of the fast path of reading.py."""
    return struct.pack(">Bf", 0x44, value)


def _identifier(identifier: int) -> bytes:
    return b"\xc4" + identifier.to_bytes(4)


def unsigned(value: int) -> bytes:
    """An unsigned number, encoded."""
    return encode(Unsigned(value))


@lru_cache(maxsize=4096)
def text(value: str) -> bytes:
    """A string, encoded."""
    return encode(CharacterString(value))


@cache
def _units(name: str) -> bytes:
    return encode(EngineeringUnits(name))


def _bits(on: Sequence[int], length: int) -> bytes:
    return encode(BitString([int(bit in on) for bit in range(length)]))


def _properties(named: dict[str, bytes | Getter]) -> Properties:
    def constant(value: Value) -> Getter:
        return lambda _: value

    found = {property_id(n): constant(v) if isinstance(v, bytes) else v for n, v in named.items()}
    # The list leaves out itself, and the three that every object has.
    listed = [encode(Enumerated(number)) for number in list(found)[3:]]
    return found | {PROPERTY_LIST: constant(listed)}
