"""Poll one Modbus unit, over TCP, over RTU through a gateway, or on a serial line."""

from __future__ import annotations

import asyncio
import logging
import struct
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pymodbus import FramerType
from pymodbus.client import AsyncModbusSerialClient, AsyncModbusTcpClient
from pymodbus.exceptions import ModbusException

from twin.field import poller
from twin.field.poller import NoAnswer, Poller, TooMuch
from twin.mapping.sources import ModbusSource

RATE = 20.0  # requests a second
_LAYOUTS = {"int16": "h", "uint16": "H", "int32": "i", "uint32": "I", "int64": "q", "uint64": "Q"}
_LAYOUTS |= {"float32": "f", "float64": "d", "bit": "H"}
# What devices put in a register when they have no value, or one that is off their scale.
NO_VALUE = {
    "int16": (0x7FFF,),
    "uint16": (0x7FFF, 0x8000, 0xFFFF),
    "int32": (0x7FFF_FFFF,),
    "uint32": (0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF),
}
# A float outside these sizes is made of the wrong bytes. No instrument resolves one so small.
_TINY, _HUGE = 1e-7, 1e15
# Unless it has come down from below this, as a filtered reading does on its way to zero.
_DYING_AWAY = 1e-2
_ORDERS = {"high_first": "ABCD", "low_first": "CDAB", "BADC": "BADC", "DCBA": "DCBA"}
_READS = {
    "coil": "read_coils",
    "discrete": "read_discrete_inputs",
    "holding": "read_holding_registers",
    "input": "read_input_registers",
}
_LONGEST_READ = 125
# Between frames on a serial line: three and a half characters, and never under this [s].
_SILENT_BITS, _LEAST_SILENCE = 3.5 * 11, 0.00175
_REFUSALS = {
    1: "it does not have that Modbus table",
    2: "it has no such address",
    3: "it refuses the request",
}
_REFUSALS |= {4: "it reports a failure"}
_ABSENCES = {5: "it is busy", 6: "it is busy", 10: "its gateway has no path to it"}
_ABSENCES |= {11: "it does not answer its gateway"}

logging.getLogger("pymodbus").setLevel(logging.CRITICAL + 1)  # each failure becomes a quality


class Register(NamedTuple):
    """A source, with how its words make a number."""

    source: ModbusSource
    type: str
    word_order: str

    @property
    def end(self) -> int:
        """The address after its last."""
        return self.source.address + struct.calcsize(">" + _LAYOUTS[self.type]) // 2

    def in_order(self, words: Sequence[int]) -> list[int]:
        """The device's words made big-endian, or big-endian words as the device wants them."""
        if self.word_order in ("BADC", "DCBA"):
            words = [word >> 8 | (word & 0xFF) << 8 for word in words]
        return list(words[::-1] if self.word_order in ("low_first", "DCBA") else words)

    def number(self, words: Sequence[int]) -> float:
        """Decode the register's value from its 16-bit words."""
        packed = struct.pack(f">{len(words)}H", *self.in_order(words))
        (value,) = struct.unpack(">" + _LAYOUTS[self.type], packed)
        return value if self.source.bit is None else value >> self.source.bit & 1

    def why_implausible(self, words: Sequence[int], last: float) -> str:
        """Why its words hold no reading, given the `last` that they held. Empty if they may."""
        value = self.number(words)
        if self.type == "int16" and value == -32768:
            return "it is −32768, which means no value"
        dying_away = 0 < abs(value) <= abs(last) < _DYING_AWAY
        if not self.type.startswith("float") or not _is_implausible(value) or dying_away:
            return ""
        others = {o: self._replace(word_order=key).number(words) for key, o in _ORDERS.items()}
        fits = [f"{o} gives {v:.6g}" for o, v in others.items() if _TINY < abs(v) < _HUGE]
        fix = "its address may be off by one, or its word_order wrong"
        return f"it is {value:.3g}: {fix}" + f" ({'; '.join(fits)})" * bool(fits)


def _is_implausible(value: float) -> bool:
    return 0 < abs(value) < _TINY or abs(value) > _HUGE


def client_of(source: ModbusSource) -> AsyncModbusTcpClient | AsyncModbusSerialClient:
    """A Modbus client that is not yet connected, and that tries each request once."""
    options: dict[str, Any] = {"timeout": poller.TIMEOUT, "retries": 0, "reconnect_delay": 0}
    client: AsyncModbusTcpClient | AsyncModbusSerialClient
    if line := source.serial:
        options |= {"baudrate": line.baud, "parity": line.parity, "stopbits": line.stop_bits}
        client = AsyncModbusSerialClient(line.port, **options)
    else:
        framer = FramerType.RTU if source.rtu else FramerType.SOCKET
        client = AsyncModbusTcpClient(source.host, port=source.port, framer=framer, **options)
    take = client.ctx.callback_data

    def take_or_drop(data: bytes, addr: Any = None) -> int:
        """pymodbus lets what it cannot decode escape to asyncio, which prints a traceback."""
        try:
            return take(data, addr)
        except (ModbusException, ValueError, LookupError, struct.error):
            return len(data)

    client.ctx.callback_data = take_or_drop  # type: ignore[method-assign]
    return client


class Line:
    """A connection that can only read. The units on a serial line share one, and take turns."""

    def __init__(self, source: ModbusSource) -> None:
        self._source, self._turn = source, asyncio.Lock()
        self._close: Callable[[], None] = lambda: None
        self._reads: dict[str, Any] = {}

    async def _open(self) -> None:
        client = client_of(self._source)
        self._close = client.close
        if not await client.connect():
            raise NoAnswer("it does not accept a connection")
        self._reads = {table: getattr(client, name) for table, name in _READS.items()}

    async def read(self, first: ModbusSource, count: int) -> Sequence[int]:
        """That many registers or bits, from this one on."""
        async with self._turn:
            try:
                if not self._reads:
                    await self._open()
                if first.serial:  # or the next unit takes the last answer and this for one frame
                    await asyncio.sleep(max(_SILENT_BITS / first.serial.baud, _LEAST_SILENCE))
                answer = await self._reads[first.table](
                    first.address, count=count, device_id=first.unit
                )
            except (ModbusException, OSError, UnicodeError, NoAnswer) as error:
                self.close()  # an answer that comes late must not be taken for the next
                raise NoAnswer(
                    str(error) if isinstance(error, NoAnswer) else "it does not answer"
                ) from None
            finally:
                # pymodbus loses a cancellation that comes with an answer, or makes an error of it.
                if (task := asyncio.current_task()) and task.cancelling():
                    raise asyncio.CancelledError
        if answer.isError():
            if (code := answer.exception_code) in _ABSENCES:
                raise NoAnswer(_ABSENCES[code])
            raise TooMuch(_REFUSALS.get(code, f"it gives exception {code}"))
        is_bits = first.table in ("coil", "discrete")
        found = answer.bits[:count] if is_bits else answer.registers
        if len(found) != count:
            raise TooMuch("its answer is of the wrong length")
        return found

    def close(self) -> None:
        """Close the connection. It is opened again when it is next needed."""
        self._close()
        self._reads = {}


class ModbusPoller(Poller[Register]):
    """A read never spans a gap, at which some devices fail and others shift what follows."""

    def __init__(
        self,
        periods: Mapping[Register, float],
        rate: float,
        tell: Callable[[Register], None],
        line: Line,
    ) -> None:
        super().__init__(periods, rate, tell)
        self._line = line

    def batches(self, sources: list[Register]) -> list[list[Register]]:
        found: list[list[Register]] = []
        for each in sorted(sources, key=lambda r: (r.source.table, r.source.address, r.end)):
            last = found[-1] if found else []
            joins = last and last[0].source.table == each.source.table
            joins = joins and each.source.address <= last[-1].end
            if joins and each.end - last[0].source.address <= _LONGEST_READ:
                last.append(each)
            else:
                found.append([each])
        return found

    async def read(self, sources: Sequence[Register]) -> None:
        first = sources[0].source
        await self.pace.turn()
        words = await self._line.read(first, max(each.end for each in sources) - first.address)
        self.pace.answers += 1
        for each in sources:
            own = words[each.source.address - first.address : each.end - first.address]
            if why := each.why_implausible(own, self.samples[each].value):
                self.mark(each, "fault", why)
            else:
                self.put(each, each.number(own))
