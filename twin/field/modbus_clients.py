"""The two ways of putting a Modbus request on a connection. pymodbus codes the requests for both.

Its own TCP client allows one request at a time, and drops an answer from unit 0 or with its
transaction number's bytes swapped, which working devices give. So that framing is done here.
"""

from __future__ import annotations

import asyncio
import contextlib
import logging
import struct
from collections.abc import Awaitable
from itertools import cycle
from typing import Any

from pymodbus import FramerType
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient
from pymodbus.client.mixin import ModbusClientMixin
from pymodbus.exceptions import ModbusException
from pymodbus.pdu import DecodePDU, ModbusPDU

from twin.field import poller
from twin.field.poller import NoAnswer
from twin.mapping.sources import ModbusSource

_HEADER, _LONGEST_FRAME, _MOST_FRAMES = struct.Struct(">HHHB"), 254, 500
_DECODER = DecodePDU(is_server=False)

logging.getLogger("pymodbus").setLevel(logging.CRITICAL + 1)  # each failure becomes a quality


class TcpClient(ModbusClientMixin[Awaitable[ModbusPDU]], asyncio.Protocol):
    """Several requests may be under way. Each gives a future, and is cancelled by its asker."""

    def __init__(self, source: ModbusSource) -> None:
        self._address, self._received = (source.host, source.port), b""
        self._transport: asyncio.Transport | None = None
        self._asked: dict[int, tuple[ModbusPDU, asyncio.Future[ModbusPDU]]] = {}
        # No number is another's with its bytes swapped.
        self._numbers = cycle(high << 8 | low for high in range(128) for low in range(128, 256))

    @property
    def connected(self) -> bool:
        """Whether a request can be sent."""
        return bool(self._transport and not self._transport.is_closing())

    async def connect(self) -> bool:
        """Whether the device accepts a connection."""
        loop = asyncio.get_running_loop()
        with contextlib.suppress(OSError, UnicodeError):
            async with asyncio.timeout(poller.TIMEOUT):
                self._transport, _ = await loop.create_connection(lambda: self, *self._address)
        return self.connected

    def execute(self, no_response_expected: bool, request: ModbusPDU) -> Awaitable[ModbusPDU]:
        if not (self._transport and self.connected):
            raise ConnectionError
        number, body = (
            next(self._numbers),
            bytes([request.function_code]) + _DECODER.encode(request),
        )
        self._transport.write(_HEADER.pack(number, 0, len(body) + 1, request.dev_id) + body)
        answer: asyncio.Future[ModbusPDU] = asyncio.get_running_loop().create_future()
        self._asked[number] = request, answer
        answer.add_done_callback(lambda _: self._asked.pop(number, None))
        return answer

    def data_received(self, data: bytes) -> None:
        """Nothing is believed until all is whole frames, or a short one would take on the next."""
        self._received += data
        frames: list[tuple[int, int, bytes]] = []
        start = 0
        while len(self._received) >= start + _HEADER.size:
            number, protocol, length, unit = _HEADER.unpack_from(self._received, start)
            if protocol or not 2 <= length <= _LONGEST_FRAME or len(frames) > _MOST_FRAMES:
                self._fail(NoAnswer("its answer is not Modbus TCP: it may need framing=rtu"))
                self.close()
                return
            body = self._received[start + _HEADER.size :][: length - 1]
            frames.append((number, unit, body))
            start += _HEADER.size + length - 1
        if start != len(self._received):
            return
        self._received = b""
        for number, unit, body in frames:
            asked = self._asked.get(number) or self._asked.get(number >> 8 | (number & 0xFF) << 8)
            if asked and not asked[1].done():
                try:
                    asked[1].set_result(_answer_to(asked[0], unit, body))
                except NoAnswer as error:
                    asked[1].set_exception(error)

    def connection_lost(self, exc: Exception | None) -> None:
        self._fail(ConnectionError())

    def _fail(self, error: Exception) -> None:
        for _, answer in self._asked.values():
            if not answer.done():
                answer.set_exception(error)

    def close(self) -> None:
        """Whatever is under way fails."""
        if self._transport:
            self._transport.abort()


def _answer_to(request: ModbusPDU, unit: int, body: bytes) -> ModbusPDU:
    if unit not in (request.dev_id, 0) and request.dev_id not in (0, 255):
        raise NoAnswer(f"it answers as unit {unit}")
    if body[0] & 0x7F == request.function_code:
        with contextlib.suppress(ModbusException):
            return _DECODER.decode(body)
    raise NoAnswer("its answer makes no sense")


def rtu_client(source: ModbusSource) -> AsyncModbusTcpClient | AsyncModbusSerialClient:
    """One request may be under way, since an answer does not say what was asked."""
    options: dict[str, Any] = {"timeout": poller.TIMEOUT, "retries": 0, "reconnect_delay": 0}
    client: AsyncModbusTcpClient | AsyncModbusSerialClient
    if line := source.serial:
        options |= {"baudrate": line.baud, "parity": line.parity, "stopbits": line.stop_bits}
        client = AsyncModbusSerialClient(line.port, **options)
    else:
        options["framer"] = FramerType.RTU
        client = AsyncModbusTcpClient(source.host, port=source.port, **options)
    take = client.ctx.callback_data

    def take_or_drop(data: bytes, addr: Any = None) -> int:
        """pymodbus lets what it cannot decode escape to asyncio, which prints a traceback."""
        try:
            return take(data, addr)
        except (ModbusException, ValueError, LookupError, struct.error):
            return len(data)

    client.ctx.callback_data = take_or_drop  # type: ignore[method-assign]
    return client
