"""Modbus TCP. Every point is a float32, high word first, and every alarm a discrete input.

A bad value reads as NaN. A read may span gaps, which read as NaN or off, but must begin and end on
a point. A bit cannot be NaN, so a read of an alarm that is unknown is refused; or, if that would
hide one that is active, it reads as on.

Modbus has no priorities and names no sender, so a command's address has two more uses. Its coil is
on while an operator holds it; writing that off is the release, and writing it on tells the watchdog
that this connection is the controller's. Its four input registers are what an operator holds, and
what that hides.

pymodbus decodes, checks and encodes the requests. The connections are ours, because its server
neither tells who is writing nor stops answering a client that does not read.
"""

from __future__ import annotations

import asyncio
import contextlib
import socket
import struct
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, cast

import numpy as np
from pymodbus.constants import ExcCodes
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import DecodePDU, ExceptionResponse, ModbusPDU
from pymodbus.pdu.device import ModbusControlBlock
from pymodbus.pdu.register_message import ReadWriteMultipleRegistersRequest

from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.points.table import Priority
from twin.live.access import WITH_HEARTBEAT, Denied, NotWritable, Origin, OutOfRange, Writers
from twin.live.monitored import Monitored
from twin.wire.addresses import TABLES, Addresses
from twin.wire.connection_limit import ConnectionLimit

_HEADER = struct.Struct(">HHHB")  # transaction, protocol, length, unit
_LONGEST_PDU = 253
# Once a frame has begun, the rest must come within this long [s].
_PATIENCE = 5.0
_READ_COILS, _READ_DISCRETES, _READ_INPUTS = 1, 2, 4
_WRITE_COIL, _WRITE_COILS, _IDENTIFY = 5, 15, 43
_TABLE_OF = {
    **dict.fromkeys((_READ_COILS, 3, _WRITE_COIL, 6, _WRITE_COILS, 16, 23), "holding"),
    _READ_DISCRETES: "discrete",
    _READ_INPUTS: "input",
}
_CODES = {
    NotWritable: ExcCodes.ILLEGAL_ADDRESS,
    OutOfRange: ExcCodes.ILLEGAL_VALUE,
    Denied: ExcCodes.ILLEGAL_FUNCTION,
}
# pymodbus has no name for it.
_NO_SUCH_UNIT = 0x0A


class Registers:
    """Which point each register of each unit belongs to."""

    def __init__(self, addresses: Addresses) -> None:
        self.addresses = addresses
        self.units = set(np.unique(addresses.unit).tolist())
        keys = self._key(addresses.unit, addresses.table, addresses.register)
        self._slots = np.argsort(keys)
        self._keys = keys[self._slots]

    @staticmethod
    def _key(unit: Any, table: Any, address: Any) -> Any:
        return (unit * len(TABLES) + table) * 2**17 + address

    def within(self, unit: int, table: str, address: int, count: int) -> tuple[Array, Array]:
        """The points that begin in a range of addresses: their slots, and their offsets in it."""
        first = self._key(unit, TABLES.index(table), address)
        found = slice(*self._keys.searchsorted(np.array((first, first + count), self._keys.dtype)))
        return self._slots[found], self._keys[found] - first


class _Client:
    """One connection's view of the plant, in the form that pymodbus's requests ask of a store."""

    def __init__(self, server: ModbusServer, peer: tuple[str, int]) -> None:
        self.live, self.registers = server.live, server.registers
        self.origin = Origin("modbus", f"{peer[0]}:{peer[1]}")
        self.permitted = peer[0] in server.writers
        self._coil = False  # as it was last written, which the answer echoes

    def is_silent(self, slots: Array) -> bool:
        silent = self.live.readings.silent
        holders = map(self.registers.addresses.holder, slots.tolist() if silent else ())
        return any(device.label in silent for device in holders)

    async def async_getValues(
        self, unit: int, function: int, address: int, count: int = 1
    ) -> list[Any] | ExcCodes:
        if function == _WRITE_COIL:
            return [self._coil]
        if function == _READ_INPUTS and count == 4:
            command, _ = self.registers.within(unit, "holding", address, 1)
            if command.size:
                return self._priorities(command)
        bits = function in (_READ_COILS, _READ_DISCRETES)
        # A float begins at an even address, and either half of it may be read.
        skipped = 0 if bits else address % 2
        table, reach = _TABLE_OF[function], count + skipped
        slots, offsets = self.registers.within(unit, table, address - skipped, reach)
        if not slots.size or offsets[0] > 0 or offsets[-1] < reach - (1 if bits else 2):
            return ExcCodes.ILLEGAL_ADDRESS
        if self.is_silent(slots):
            return ExcCodes.GATEWAY_NO_RESPONSE
        values = self.live.readings.values[slots]
        if table == "discrete" and np.isnan(values).any() and not (values > 0).any():
            return ExcCodes.DEVICE_FAILURE
        if bits:
            states = np.zeros(count, bool)
            states[offsets] = self._bits(slots, table)
            return states.tolist()
        floats = np.full((reach + 1) // 2, np.nan, ">f4")
        floats[offsets // 2] = values
        return floats.view(">u2")[skipped:reach].tolist()

    def _bits(self, slots: Array, table: str) -> Array | list[bool]:
        if table == "discrete":
            return self.live.readings.values[slots] != 0
        return [self.live.is_held(slot, Priority.OPERATOR) for slot in slots.tolist()]

    def _priorities(self, command: Array) -> list[int] | ExcCodes:
        if self.is_silent(command):
            return ExcCodes.GATEWAY_NO_RESPONSE
        slot = command.item()
        lower = (value for p, _, value in self.live.sources(slot) if p > Priority.OPERATOR)
        both = self.live.held(slot, Priority.OPERATOR), next(lower, None)
        return np.array(both, ">f4").view(">u2").tolist()

    async def async_setValues(
        self, unit: int, function: int, address: int, values: Sequence[int]
    ) -> ExcCodes | None:
        slots, offsets = self.registers.within(unit, "holding", address, len(values))
        if self.is_silent(slots):
            return ExcCodes.GATEWAY_NO_RESPONSE
        self._coil = function == _WRITE_COIL and bool(values[0])
        if self._coil and slots.size and self.permitted:
            source = self.origin.source.removesuffix(WITH_HEARTBEAT) + WITH_HEARTBEAT
            self.origin = self.origin._replace(source=source)
            return None
        try:
            with self.live.refusals(self.origin, "write", f"unit {unit}, address {address}"):
                parse = _releases if function in (_WRITE_COIL, _WRITE_COILS) else _floats
                commands = dict(zip(slots.tolist(), parse(offsets, values), strict=True))
            self.live.write(commands, Priority.OPERATOR, self.origin, self.permitted)
        except InputError as error:
            return _CODES[type(error)]
        return None


def _floats(offsets: Array, words: Sequence[int]) -> Sequence[float | None]:
    if len(words) % 2 or offsets.tolist() != list(range(0, len(words), 2)):
        raise NotWritable("these registers are not whole commands.")
    return np.array(words, ">u2").view(">f4").tolist()


def _releases(offsets: Array, coils: Sequence[int]) -> Sequence[float | None]:
    if not offsets.size or (offsets[0], offsets[-1]) != (0, len(coils) - 1):
        raise NotWritable("there is no command at this coil.")
    if any(coils):
        raise OutOfRange("these coils can only be written off, which releases their commands.")
    return [None] * len(offsets)


class ModbusServer:
    """Answers each connection's requests in turn."""

    def __init__(self, live: Monitored, addresses: Addresses, writers: Writers) -> None:
        self.live, self.registers, self.writers = live, Registers(addresses), writers
        self._limit, self._decoder = ConnectionLimit(), DecodePDU(is_server=True)
        identity = ModbusControlBlock().Identity  # type: ignore[no-untyped-call]
        identity.VendorName, identity.ProductCode = "ridethrough", "twin"
        identity.MajorMinorRevision = version("ridethrough")

    async def serve(self, listener: socket.socket) -> None:
        """Serve on a bound socket until cancelled."""
        server = await asyncio.start_server(
            self._serve_connection, sock=listener, limit=4096, backlog=512
        )
        try:
            await asyncio.Future()
        finally:
            server.close()
            self._limit.drop_all()

    async def _serve_connection(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> None:
        transport = cast(asyncio.Transport, writer.transport)
        self._limit.admit(transport)
        ended = (OSError, asyncio.IncompleteReadError, asyncio.CancelledError)
        with contextlib.suppress(*ended):
            client = _Client(self, writer.get_extra_info("peername") or ("0.0.0.0", 0))
            while frame := await _read_frame(reader):
                self._limit.mark_active(transport)
                transaction, unit, request = frame
                response = await self._answer(request, unit, client)
                pdu = bytes([response.function_code]) + self._decoder.encode(response)
                writer.write(_HEADER.pack(transaction, 0, len(pdu) + 1, unit) + pdu)
                await writer.drain()
                await asyncio.sleep(0)  # or one that sends without waiting would hold the loop
        self._limit.release(transport)
        transport.abort()

    async def _answer(self, request: bytes, unit: int, client: _Client) -> ModbusPDU:
        function = request[0]
        if function not in _TABLE_OF and request[:2] != bytes((_IDENTIFY, 0x0E)):
            return ExceptionResponse(function, ExcCodes.ILLEGAL_FUNCTION)
        if unit not in self.registers.units and function != _IDENTIFY:
            return ExceptionResponse(function, _NO_SUCH_UNIT)
        try:
            decoded = self._decoder.decode(request)
        except ModbusException:
            return ExceptionResponse(function, ExcCodes.ILLEGAL_VALUE)
        if isinstance(decoded, ReadWriteMultipleRegistersRequest) and 0 < decoded.read_count < 126:
            # pymodbus would write first, and only then find that it cannot read.
            read = await client.async_getValues(
                unit, function, decoded.read_address, decoded.read_count
            )
            if isinstance(read, ExcCodes):
                return ExceptionResponse(function, read)
        return await decoded.datastore_update(cast(Any, client), unit)


async def _read_frame(reader: asyncio.StreamReader) -> tuple[int, int, bytes] | None:
    """The transaction, the unit and the request. After anything else, the stream is out of step."""
    transaction, protocol, length, unit = _HEADER.unpack(await reader.readexactly(_HEADER.size))
    if protocol != 0 or not 1 <= length - 1 <= _LONGEST_PDU:
        return None
    async with asyncio.timeout(_PATIENCE):
        return transaction, unit, await reader.readexactly(length - 1)
