"""ReadProperty and ReadPropertyMultiple."""

from __future__ import annotations

from twin.wire.addresses import Device
from twin.wire.bacnet.objects import (
    ANY_DEVICE,
    OPTIONAL,
    PROPERTY_LIST,
    Objects,
    Properties,
    property_id,
)
from twin.wire.bacnet.tags import (
    MISSING_PARAMETER,
    UNSIGNED,
    Abort,
    Failure,
    Reader,
    Reject,
    application,
    context,
    context_object,
    enclosed,
)
from twin.wire.bacnet.transactions import BUFFER_OVERFLOW, Request

_ALL, _REQUIRED, _OPTIONAL = map(property_id, ("all", "required", "optional"))


def value_of(found: tuple[Properties, int], number: int, index: int | None) -> bytes:
    """A property of an object that `Objects.find` gave, or one element of it."""
    if (getter := found[0].get(number)) is None:
        raise Failure("property", "unknownProperty")
    value = getter(found[1])
    if index is None:
        return value if isinstance(value, bytes) else b"".join(value)
    if isinstance(value, bytes):
        raise Failure("property", "propertyIsNotAnArray")
    if index > len(value):
        raise Failure("property", "invalidArrayIndex")
    return value[index - 1] if index else application(UNSIGNED, len(value))


def _named(objects: Objects, device: Device, identifier: int) -> bytes:
    """The answer names a device by its own number, even if it was asked for as any device."""
    if identifier == ANY_DEVICE:
        identifier = objects.device_id(device)
    return context_object(0, identifier)


def read_property(objects: Objects, request: Request) -> bytes:
    """The answer's body."""
    reader = Reader(request.body)
    identifier, number, index = reader.number(0), reader.number(1), reader.optional_number(2)
    reader.finish()
    value = value_of(objects.find(request.device, identifier), number, index)
    reference = context(1, number) + (b"" if index is None else context(2, index))
    return _named(objects, request.device, identifier) + reference + enclosed(3, value)


def read_multiple(objects: Objects, request: Request) -> bytes:
    """The answer's body. What cannot be read gets an error of its own within it."""
    reader, answer = Reader(request.body), bytearray()
    if reader.done:
        raise Reject(MISSING_PARAMETER)
    while not reader.done:
        identifier = reader.number(0)
        reader.opens(1)
        results = bytearray()
        while not (results and reader.closes(1)):
            number, index = reader.number(0), reader.optional_number(1)
            results += _results(objects, request.device, identifier, number, index)
            if len(answer) + len(results) > request.room:
                raise Abort(BUFFER_OVERFLOW)
        answer += _named(objects, request.device, identifier) + enclosed(1, bytes(results))
    return bytes(answer)


def _results(
    objects: Objects, device: Device, identifier: int, number: int, index: int | None
) -> bytes:
    reference = context(2, number) + (b"" if index is None else context(3, index))
    try:
        found = objects.find(device, identifier)
        if number not in (_ALL, _REQUIRED, _OPTIONAL) or index is not None:
            return reference + enclosed(4, value_of(found, number, index))
    except Failure as failure:
        return reference + enclosed(5, failure.encoded)
    chosen = (n for n in found[0] if number == _ALL or (n in OPTIONAL) == (number == _OPTIONAL))
    return b"".join(
        context(2, n) + enclosed(4, value_of(found, n, None)) for n in chosen if n != PROPERTY_LIST
    )
