"""Set `PowerLimitWatts.SetPoint` of an EnvironmentMetrics resource (DMTF's schema, from v1.1)."""

from __future__ import annotations

import contextlib
import http
import json
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

from twin.control.port import Changed, Port, Reading, Refusal, Restore
from twin.field.redfish_client import MALFORMED, RedfishClient, Rejected
from twin.mapping.row import MapRow
from twin.mapping.sources import RedfishSource

T = TypeVar("T")
# Seconds for the answer to a write. NVIDIA's BMC itself waits up to 60 for its GPU.
_WRITE_TIMEOUT = 70.0
_TAGGED_TRIES = 3


class RedfishPort(RedfishClient, Port):
    """A Redfish client that can also set a power limit."""

    checks_a_second = 1.0

    def __init__(self, source: RedfishSource) -> None:
        super().__init__(source)
        self._read: dict[str, tuple[Reading, str]] = {}

    async def read(self, row: MapRow, priority: int) -> Reading:
        self._read[row.point] = await self._ask(lambda: self._limit(row))
        return self._read[row.point][0]

    async def write(self, row: MapRow, raw: Restore, priority: int) -> None:
        reading, tag = self._read[row.point]
        is_off = isinstance(reading.restore, dict) and "ControlMode" in reading.restore
        if isinstance(raw, dict):
            limit = raw
        elif raw is None:
            raise Refusal("it has no priorities to relinquish")
        else:  # a set point does nothing while its control is disabled
            limit = {"SetPoint": int(raw)} | ({"ControlMode": "Automatic"} if is_off else {})
        disables = limit.get("ControlMode") == "Disabled"
        try:
            await self._ask(lambda: self._patch(row, limit, reading, tag), _WRITE_TIMEOUT)
        except Refusal as refusal:
            if len(limit) > 1 and "ControlMode" in str(refusal):
                # NVIDIA's BMC shows a mode, and takes none. What cannot be disabled is opened wide.
                opens = disables and not is_off and reading.allows[1] < math.inf
                part = {"SetPoint": reading.allows[1] if opens else limit["SetPoint"]}
            elif len(limit) > 1 and disables:
                # It may show a set point, such as null, that it does not accept.
                part = {"ControlMode": "Disabled"}
            else:
                raise
            await self._ask(lambda: self._patch(row, part, reading, tag), _WRITE_TIMEOUT)

    async def _ask(self, work: Callable[[], T], longer: float = 0.0) -> T:
        try:
            return await self._do(work, longer)
        except Rejected as error:
            raise Refusal(str(error)) from None
        except MALFORMED:
            raise Refusal("it has no PowerLimitWatts.SetPoint") from None
        finally:
            self.close()  # a write must not meet a connection that the BMC has dropped

    def _patch(self, row: MapRow, limit: dict[str, Any], reading: Reading, tag: str) -> None:
        """A tag that is refused means that the resource must be read again.

        A tag that covers its live readings is always old. Only then is none sent.
        """
        for _ in range(_TAGGED_TRIES):
            with contextlib.suppress(Changed):
                self._send(row, limit, tag)
                return
            fresh, tag = self._limit(row)
            if fresh != reading:
                raise Changed
        self._send(row, limit)

    def _send(self, row: MapRow, limit: dict[str, Any], tag: str = "") -> None:
        headers = self._headers | {"Content-Type": "application/json"}
        headers |= {"If-Match": tag} if tag else {}
        try:
            body = json.dumps({"PowerLimitWatts": limit})
            self._connection.request("PATCH", _path(row), body, headers)
            self._connection.sock.settimeout(_WRITE_TIMEOUT)
            self._answer()
        except Rejected as error:
            if error.status == http.HTTPStatus.PRECONDITION_FAILED and tag:
                raise Changed from None
            raise
        finally:
            self._connection.close()

    def _limit(self, row: MapRow) -> tuple[Reading, str]:
        resource, tag = self._get(_path(row))
        tag = tag or resource.get("@odata.etag")
        # http.client keeps half of a request whose header it rejects, and sends it with the next.
        is_usable = isinstance(tag, str) and tag.isascii() and tag.isprintable()
        limit = resource["PowerLimitWatts"]
        watts, restore = _watts(limit["SetPoint"], math.inf), {"SetPoint": limit["SetPoint"]}
        if limit.get("ControlMode") == "Disabled":
            watts, restore = math.inf, restore | {"ControlMode": "Disabled"}
        least, most = (_watts(limit.get(end), 0) for end in ("AllowableMin", "AllowableMax"))
        allows = math.ceil(least), math.floor(most) or math.inf
        return Reading(watts, watts, restore, allows=allows), tag if is_usable else ""


def _path(row: MapRow) -> str:
    return cast(RedfishSource, row.source.sources[0]).path


def _watts(value: Any, if_null: float) -> float:
    if value is not None and not (type(value) in (int, float) and 0 <= value < math.inf):
        raise Refusal("its value is not a number")
    return if_null if value is None else float(value)
