"""Write holding registers and coils, over Modbus TCP or RTU through a gateway."""

from __future__ import annotations

import math
import struct
from typing import Any, cast

from twin.control.port import Port, Reading, Refusal, Restore
from twin.field import modbus_poller
from twin.field.modbus_link import Link, link_to
from twin.field.modbus_poller import _LAYOUTS, _REFUSALS, Register
from twin.mapping.row import MapRow
from twin.mapping.sources import ModbusSource

_NO_SUCH_FUNCTION = "it does not allow that function"


class ModbusPort(Port):
    """One unit. Its requests go ahead of any polling on the same connection."""

    checks_a_second = modbus_poller.RATE

    def __init__(self, source: ModbusSource) -> None:
        self.name = f"modbus://{source.host}:{source.port}/{source.unit}"
        self._source = source
        self._link: Link | None = None
        self._introduced_on: object = None

    async def _ask(self, function: str, row: MapRow, *values: Any, **options: Any) -> Any:
        writes, unit = function.startswith("write"), self._source.unit
        if writes and not unit:
            # Behind a gateway, 0 is a broadcast: every unit obeys a write, and none answers a read.
            await self._number(row)
        link, known = link_to(self._source), writes and self._is_known()

        def request(client: Any) -> Any:
            if known and client is not self._introduced_on:
                raise ConnectionError  # its watchdog would not release this
            return getattr(client, function)(_of(row).address, *values, device_id=unit, **options)

        self._link = link
        answer = await link.ask(self, request, first=True, writes=writes)
        if answer.isError():
            code, words = answer.exception_code, _REFUSALS | {1: _NO_SUCH_FUNCTION}
            raise Refusal(words.get(code, f"it gives exception {code}"))
        return answer

    def _is_known(self) -> bool:
        """Whether `twin serve` takes the caps that come on this connection for ours."""
        connection = self._link and self._link.connection
        return connection is not None and connection is self._introduced_on

    async def read(self, row: MapRow, priority: int) -> Reading:
        value = await self._number(row)
        if row.release != "coil":
            return Reading(value, value, value)
        # `twin serve` shows what is held at Modbus's priority, and what that hides.
        words = (await self._ask("read_input_registers", row, count=4)).registers
        if len(words) != 4:
            raise Refusal("its value is not a number")
        both = struct.unpack(">2f", struct.pack(">4H", *words))
        own, beneath = (each if math.isfinite(each) else None for each in both)
        return Reading(value, own, own, has_priorities=True, beneath=beneath)

    async def _number(self, row: MapRow) -> float:
        register = Register(_of(row), row.type, row.word_order)
        count = register.end - register.source.address
        if register.source.table == "coil":
            words = (await self._ask("read_coils", row, count=1)).bits[:1]
        else:
            words = (await self._ask("read_holding_registers", row, count=count)).registers
        if len(words) != count or not math.isfinite(value := register.number(words)):
            raise Refusal("its value is not a number")
        return value

    async def write(self, row: MapRow, raw: Restore, priority: int) -> None:
        if raw is None and row.release == "coil":
            await self._ask("write_coil", row, False)
            return
        if not isinstance(raw, int | float):
            raise Refusal("what it had cannot be put back by Modbus")
        if _of(row).table == "coil":
            await self._ask("write_coil", row, bool(raw))
            return
        if row.release == "coil" and row.declared.lowest_wins and not self._is_known():
            # This has the watchdog of `twin serve` take the connection's caps for ours.
            await self._ask("write_coil", row, True)
            self._introduced_on = self._link and self._link.connection
        packed = struct.pack(">" + _LAYOUTS[row.type], raw if "float" in row.type else int(raw))
        words = list(struct.unpack(f">{len(packed) // 2}H", packed))
        words = Register(_of(row), row.type, row.word_order).in_order(words)
        try:
            await self._ask("write_registers", row, words)
        except Refusal as refusal:
            if len(words) > 1 or str(refusal) != _NO_SUCH_FUNCTION:
                raise
            await self._ask("write_register", row, words[0])

    def close(self) -> None:
        if self._link:
            self._link.leave(self)


def _of(row: MapRow) -> ModbusSource:
    return cast(ModbusSource, row.source.sources[0])
