"""Each device's objects and their properties. They hold no values: each is read when asked for.

A bad reading keeps its last good value, with the fault flag set and a reliability that says why.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np
from bacpypes3.basetypes import (
    EngineeringUnits,
    PropertyIdentifier,
    Reliability,
    Segmentation,
    ServicesSupported,
    StatusFlags,
)
from bacpypes3.primitivedata import BitString, Boolean, ObjectType

from plant.base.arrays import Array
from plant.equipment import Point
from twin.live.directory import least_change
from twin.live.monitored import Monitored
from twin.wire.addresses import OBJECT_TYPES, Addresses, Device, bacnet_units
from twin.wire.bacnet import transactions
from twin.wire.bacnet.tags import (
    ENUMERATED,
    OBJECT,
    UNSIGNED,
    Failure,
    application,
    encode,
    real,
    text,
)

# ASHRAE keeps this vendor number for examples, so it is no maker's.
VENDOR = 999
DEVICE = int(ObjectType("device"))
ANY_DEVICE = DEVICE << 22 | 2**22 - 1
SEGMENTATION = application(ENUMERATED, Segmentation("segmentedBoth"))

_TYPES = np.array([int(ObjectType(name)) for name in OBJECT_TYPES], np.int64)
_SERVICES = (
    *("readProperty", "readPropertyMultiple", "writeProperty", "writePropertyMultiple"),
    *("subscribeCOV", "subscribeCOVProperty", "whoIs", "whoHas"),
)
# Revision 14 of the standard, and the lengths of its two lists of bits.
_REVISION, _SERVICE_BITS, _TYPE_BITS = 14, 41, 55
# By quality.
_FLAGS = [encode(StatusFlags(flags)) for flags in ([], *[["fault"]] * 5)]
_RELIABILITY = [
    encode(Reliability(name))
    for name in ("noFaultDetected", "noSensor", *["communicationFailure"] * 3, "unreliableOther")
]
_ZERO, _FALSE, _NULL = application(ENUMERATED, 0), encode(Boolean(False)), b"\0"

# An array is a sequence of its elements. Each getter is given a slot, or a device's number.
Value = bytes | Sequence[bytes]
Getter = Callable[[int], Value]
Properties = dict[int, Getter]


@cache
def property_id(name: str) -> int:
    """The number of a property such as "presentValue"."""
    return int(PropertyIdentifier(name))


PRESENT_VALUE, STATUS_FLAGS = property_id("presentValue"), property_id("statusFlags")
PROPERTY_LIST = property_id("propertyList")
OPTIONAL = {
    *map(property_id, ("description", "reliability", "covIncrement", "location", "activeText")),
    *map(property_id, ("inactiveText", "minPresValue", "maxPresValue", "activeCovSubscriptions")),
}


class Objects:
    """`subscriptions` gives a device's active COV subscriptions, encoded."""

    def __init__(
        self, live: Monitored, addresses: Addresses, subscriptions: Callable[[Device], bytes]
    ) -> None:
        self.live, self.addresses, self._subscriptions = live, addresses, subscriptions
        self.devices = addresses.devices()
        self.identifiers: Array = _TYPES[addresses.object_type] << 22 | addresses.instance
        self._slots: dict[Device, dict[int, int]] = {}
        self._of_type = [self._point_properties(name) for name in OBJECT_TYPES]
        self._of_device = self._device_properties()

    def device_id(self, device: Device) -> int:
        """A device's object identifier."""
        return DEVICE << 22 | self.addresses.numbering.base + device.number

    def slot(self, device: Device, identifier: int) -> int | None:
        """The point that an object is, or None if it is the device. Any other is a failure."""
        if (slots := self._slots.get(device)) is None:
            own = self.devices[device]
            slots = dict(zip(self.identifiers[own].tolist(), own.tolist(), strict=True))
            self._slots[device] = slots
        slot = slots.get(identifier)
        if slot is None and identifier not in (self.device_id(device), ANY_DEVICE):
            raise Failure("object", "unknownObject")
        return slot

    def find(self, device: Device, identifier: int) -> tuple[Properties, int]:
        """An object's properties, and what to give their getters."""
        if (slot := self.slot(device, identifier)) is None:
            return self._of_device, device.number
        return self._of_type[self.addresses.object_type.item(slot)], slot

    def is_binary(self, slot: int) -> bool:
        """Whether a point's object has two states."""
        return OBJECT_TYPES[self.addresses.object_type.item(slot)].startswith("binary")

    def _point_properties(self, kind: str) -> Properties:
        directory, readings = self.live.directory, self.live.readings
        values, quality, analog = readings.last_good, readings.quality, kind.startswith("analog")
        shown = real if analog else lambda value: application(ENUMERATED, int(value > 0.5))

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
            "objectIdentifier": lambda slot: application(OBJECT, self.identifiers.item(slot)),
            "objectName": lambda slot: text(directory.name(slot)),
            "objectType": encode(ObjectType(kind)),
            "presentValue": lambda slot: shown(values.item(slot)),
            "description": lambda slot: text(point(slot).description),
            "statusFlags": lambda slot: _FLAGS[quality.item(slot)],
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
        return _properties(named)

    def _object_list(self, number: int) -> Value:
        device = self.addresses.controllers[number]
        return _Identifiers(self.device_id(device), self.identifiers[self.devices[device]])

    def _device_properties(self) -> Properties:
        release, devices = text(version("ridethrough")), self.addresses.controllers
        services = [getattr(ServicesSupported, name) for name in _SERVICES]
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
            "databaseRevision": self.live.directory.size,
        }
        named: dict[str, bytes | Getter] = {
            "objectIdentifier": lambda n: application(OBJECT, self.device_id(devices[n])),
            "objectName": lambda n: text(devices[n].name),
            "objectType": application(ENUMERATED, DEVICE),
            "systemStatus": _ZERO,
            "description": lambda n: text(devices[n].description(self.live.mode)),
            "location": text(self.live.site.name[:200].encode(errors="replace").decode()),
            "vendorName": text("ridethrough"),
            "modelName": text("twin"),
            "firmwareRevision": release,
            "applicationSoftwareVersion": release,
            "protocolServicesSupported": _bits(services, _SERVICE_BITS),
            "protocolObjectTypesSupported": _bits([*_TYPES.tolist(), DEVICE], _TYPE_BITS),
            "objectList": self._object_list,
            "segmentationSupported": SEGMENTATION,
            "deviceAddressBinding": b"",
            "activeCovSubscriptions": lambda n: self._subscriptions(devices[n]),
        }
        return _properties(named | {name: application(UNSIGNED, n) for name, n in numbers.items()})


class _Identifiers(Sequence[bytes]):
    """An object list, encoded as it is used, since many clients read it an element at a time."""

    def __init__(self, device: int, points: Array) -> None:
        self._all = np.concatenate(([device], points))

    def __len__(self) -> int:
        return len(self._all)

    def __getitem__(self, index: Any) -> Any:
        return application(OBJECT, self._all.item(index))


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
    listed = [application(ENUMERATED, number) for number in list(found)[3:]]
    return found | {PROPERTY_LIST: constant(listed)}
