"""WriteProperty and WritePropertyMultiple. Only an output's present value can be written."""

from __future__ import annotations

import struct
from typing import NamedTuple

from plant.base.errors import InputError
from twin.live.access import Origin, OutOfRange
from twin.wire.bacnet.objects import PRESENT_VALUE, Objects
from twin.wire.bacnet.reading import value_of
from twin.wire.bacnet.tags import (
    ENUMERATED,
    MISSING_PARAMETER,
    NULL,
    OUT_OF_RANGE,
    REAL,
    Failure,
    Reader,
    Reject,
    context,
    context_object,
    enclosed,
)
from twin.wire.bacnet.transactions import Request

_LOWEST = 16


class _Write(NamedTuple):
    identifier: int
    number: int
    element: int | None
    value: tuple[int | None, bytes]
    priority: int


def _parse(reader: Reader, identifier: int, first: int) -> _Write:
    """The two services number the same four tags from a different `first`."""
    number, index = reader.number(first), reader.optional_number(first + 1)
    value, priority = reader.value(first + 2), reader.optional_number(first + 3)
    if priority is not None and not 1 <= priority <= _LOWEST:
        raise Reject(OUT_OF_RANGE)
    return _Write(identifier, number, index, value, priority or _LOWEST)


def write_property(objects: Objects, request: Request) -> None:
    """Do it, or raise."""
    reader = Reader(request.body)
    write = _parse(reader, reader.number(0), 1)
    reader.finish()
    _carry_out(objects, request, write)


def write_multiple(objects: Objects, request: Request) -> None:
    """Do each in turn. As the standard has it, those before one that fails stay done."""
    reader, writes = Reader(request.body), []
    while not reader.done:
        identifier = reader.number(0)
        reader.opens(1)
        while not reader.closes(1):
            writes.append(_parse(reader, identifier, 0))
    if not writes:
        raise Reject(MISSING_PARAMETER)
    for write in writes:
        try:
            _carry_out(objects, request, write)
        except Failure as failure:
            which = context_object(0, write.identifier) + context(1, write.number)
            which += b"" if write.element is None else context(2, write.element)
            failure.encoded = enclosed(0, failure.encoded) + enclosed(1, which)
            raise


def _carry_out(objects: Objects, request: Request, write: _Write) -> None:
    live, origin = objects.live, Origin("bacnet", str(request.station))
    try:
        slot, value = _command(objects, request, write)
        live.write({slot: value}, write.priority, origin, request.permitted)
    except Failure as failure:
        kind, instance = divmod(write.identifier, 2**22)
        target = f"{request.device.label}: object {kind},{instance}, property {write.number}"
        live.note_refusal(origin, "write", target, failure.code)
        raise
    except OutOfRange:
        raise Failure("property", "valueOutOfRange") from None
    except InputError:
        raise Failure("property", "writeAccessDenied") from None


def _command(objects: Objects, request: Request, write: _Write) -> tuple[int, float | None]:
    slot = objects.slot(request.device, write.identifier)
    value_of(objects.find(request.device, write.identifier), write.number, write.element)
    if slot is None or write.number != PRESENT_VALUE:
        raise Failure("property", "writeAccessDenied")
    kind, contents = write.value
    if kind == NULL and not contents:
        return slot, None
    if kind == ENUMERATED and objects.is_binary(slot) and 1 <= len(contents) <= 4:
        return slot, int.from_bytes(contents)
    if kind == REAL and not objects.is_binary(slot) and len(contents) == 4:
        return slot, struct.unpack(">f", contents)[0]
    writable = objects.live.directory.block(slot).point.kind == "command"
    raise Failure("property", "invalidDataType" if writable else "writeAccessDenied")
