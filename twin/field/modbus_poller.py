"""Poll one Modbus unit, over TCP, over RTU through a gateway, or on a serial line."""

from __future__ import annotations

import struct
from collections.abc import Callable, Mapping, Sequence
from operator import methodcaller
from typing import NamedTuple

from twin.field.modbus_link import Link, link_to
from twin.field.poller import Poller, TooMuch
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
_REFUSALS = {
    1: "it does not have that Modbus table",
    2: "it has no such address",
    3: "it refuses the request",
}
_REFUSALS |= {4: "it reports a failure"}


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


class Line:
    """What can only read, over a link that others may share."""

    def __init__(self) -> None:
        self._link: Link | None = None

    async def read(self, first: ModbusSource, count: int) -> Sequence[int]:
        """That many registers or bits, from this one on."""
        request = methodcaller(
            _READS[first.table], first.address, count=count, device_id=first.unit
        )
        self._link = link_to(first)
        answer = await self._link.ask(self, request)
        if answer.isError():
            code = answer.exception_code
            raise TooMuch(_REFUSALS.get(code, f"it gives exception {code}"))
        is_bits = first.table in ("coil", "discrete")
        found = answer.bits[:count] if is_bits else answer.registers
        if len(found) != count:
            raise TooMuch("its answer is of the wrong length")
        return found

    def close(self) -> None:
        """Give up its share of the connection."""
        if self._link:
            self._link.leave(self)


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
