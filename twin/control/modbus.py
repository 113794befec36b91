"""Write holding registers and coils, over Modbus TCP or RTU through a gateway."""

from __future__ import annotations

import asyncio
import math
import struct
from typing import Any, cast

from pymodbus.client import ModbusBaseClient
from pymodbus.exceptions import ModbusException

from twin.control.port import Port, Reading, Refusal, Restore
from twin.field import modbus_poller
from twin.field.modbus_poller import _ABSENCES, _LAYOUTS, _REFUSALS, Register, client_of
from twin.field.poller import NoAnswer
from twin.mapping.row import MapRow
from twin.mapping.sources import ModbusSource

_NO_SUCH_FUNCTION = "it does not allow that function"


class ModbusPort(Port):
    """One unit, on a connection of its own."""

    checks_a_second = modbus_poller.RATE

    def __init__(self, source: ModbusSource) -> None:
        self.name = f"modbus://{source.host}:{source.port}/{source.unit}"
        self._source = source
        self._client: ModbusBaseClient | None = None
        self._introduced = False

    async def _ask(self, function: str, row: MapRow, *values: Any, **options: Any) -> Any:
        if function.startswith("write") and not self._source.unit:
            # Behind a gateway, 0 is a broadcast: every unit obeys a write, and none answers a read.
            await self._number(row)
        try:
            client = self._client or await self._open()
            ask = getattr(client, function)
            answer = await ask(_of(row).address, *values, device_id=self._source.unit, **options)
        except (ModbusException, OSError, UnicodeError, asyncio.CancelledError):
            self.close()  # an answer that comes late must not be taken for the next
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError from None
            raise NoAnswer("it does not answer") from None
        if answer.isError():
            if (code := answer.exception_code) in _ABSENCES:
                raise NoAnswer(_ABSENCES[code])
            words = _REFUSALS | {1: _NO_SUCH_FUNCTION}
            raise Refusal(words.get(code, f"it gives exception {code}"))
        return answer

    async def _open(self) -> ModbusBaseClient:
        client = self._client = client_of(self._source)
        if not await client.connect():
            raise ConnectionError
        return client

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
        if row.release == "coil" and row.declared.lowest_wins and not self._introduced:
            # This has the watchdog of `twin serve` take the connection's caps for ours.
            await self._ask("write_coil", row, True)
            self._introduced = True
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
        if self._client:
            self._client.close()
        self._client, self._introduced = None, False


def _of(row: MapRow) -> ModbusSource:
    return cast(ModbusSource, row.source.sources[0])
