"""Set `PowerLimitWatts.SetPoint` of an EnvironmentMetrics resource (DMTF's schema, from v1.1)."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import http.client
import json
import math
import os
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from time import monotonic
from typing import Any, TypeVar, cast

from plant.base.errors import InputError
from twin.control.port import Changed, Port, Reading, Refusal, Restore
from twin.field.poller import NoAnswer
from twin.mapping.row import MapRow
from twin.mapping.sources import RedfishSource

T = TypeVar("T")
# Seconds for an answer, and before a login that failed is tried again, lest the account be locked.
_TIMEOUT, _AFTER_BAD_LOGIN = 10.0, 300.0
_LONGEST_ANSWER, _TAGGED_TRIES = 1_000_000, 3
_BAD_LOGIN = "it does not accept TWIN_REDFISH_USER and TWIN_REDFISH_PASSWORD"


@cache
def _tls(verify: bool, authorities: str) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=authorities or None)
    except OSError:
        fix = "Name a PEM file of the certificates to trust."
        raise InputError("it cannot be read as certificates.", fix, "TWIN_REDFISH_CA") from None
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


class RedfishPort(Port):
    """One controller, with a thread of its own. It follows no redirect, and uses no proxy."""

    checks_a_second = 1.0

    def __init__(self, source: RedfishSource) -> None:
        self.name = f"redfish://{source.host}:{source.port}"
        self._headers = {"Accept": "application/json", "OData-Version": "4.0"}
        if user := os.environ.get("TWIN_REDFISH_USER"):
            login = os.fsencode(f"{user}:{os.environ.get('TWIN_REDFISH_PASSWORD', '')}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._connection = http.client.HTTPConnection(source.host, source.port, _TIMEOUT)
        if source.secure:
            context = _tls(source.verify, os.environ.get("TWIN_REDFISH_CA", ""))
            self._connection = http.client.HTTPSConnection(
                source.host, source.port, timeout=_TIMEOUT, context=context
            )
        self._thread, self._locked_out_until = ThreadPoolExecutor(1, "redfish"), 0.0
        self._read: dict[str, tuple[Reading, str]] = {}

    async def read(self, row: MapRow, priority: int) -> Reading:
        self._read[row.point] = await self._do(lambda: self._get(row))
        return self._read[row.point][0]

    async def write(self, row: MapRow, raw: Restore, priority: int) -> None:
        reading, tag = self._read[row.point]
        if isinstance(raw, dict):
            limit = raw
        elif raw is None:
            raise Refusal("it has no priorities to relinquish")
        else:  # a set point does nothing while its control is disabled
            off = isinstance(reading.restore, dict) and "ControlMode" in reading.restore
            limit = {"SetPoint": int(raw)} | ({"ControlMode": "Automatic"} if off else {})
        try:
            await self._do(lambda: self._patch(row, limit, reading, tag))
        except Refusal:
            if limit.get("ControlMode") != "Disabled" or len(limit) == 1:
                raise
            # It may show a set point, such as null, that it does not accept.
            await self._do(lambda: self._patch(row, {"ControlMode": "Disabled"}, reading, tag))

    def _patch(self, row: MapRow, limit: dict[str, Any], reading: Reading, tag: str) -> None:
        """A tag that is refused means that the resource must be read again.

        A tag that covers its live readings is always old. Only then is none sent.
        """
        for _ in range(_TAGGED_TRIES):
            with contextlib.suppress(Changed):
                self._request("PATCH", row, limit, tag)
                return
            fresh, tag = self._get(row)
            if fresh != reading:
                raise Changed
        self._request("PATCH", row, limit)

    async def _do(self, work: Callable[[], T]) -> T:
        if monotonic() < self._locked_out_until:
            raise NoAnswer(_BAD_LOGIN)
        try:
            async with asyncio.timeout(3 * _TIMEOUT):  # for one that answers a byte at a time
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._thread, self._tidy, work)
        except ssl.SSLCertVerificationError as error:
            why = f"its certificate is not trusted ({error.verify_message}): see TWIN_REDFISH_CA"
            raise NoAnswer(why) from None
        except (OSError, http.client.HTTPException):
            raise NoAnswer("it does not answer") from None
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ):
            raise Refusal("it has no PowerLimitWatts.SetPoint") from None

    def _tidy(self, work: Callable[[], T]) -> T:
        """Do the work, and close the connection, since a BMC drops an idle one."""
        try:
            return work()
        finally:
            self._connection.close()

    def _get(self, row: MapRow) -> tuple[Reading, str]:
        body, tag = self._request("GET", row)
        resource = json.loads(body)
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

    def _request(
        self, method: str, row: MapRow, limit: dict[str, Any] | None = None, tag: str = ""
    ) -> tuple[bytes, str]:
        path = cast(RedfishSource, row.source.sources[0]).path
        body = json.dumps({"PowerLimitWatts": limit}) if limit else None
        more = {"Content-Type": "application/json" * bool(body), "If-Match": tag}
        headers = self._headers | {name: value for name, value in more.items() if value}
        self._connection.request(method, path, body, headers)
        answer = self._connection.getresponse()
        content = answer.read(_LONGEST_ANSWER)
        if answer.status == http.HTTPStatus.UNAUTHORIZED:
            self._locked_out_until = monotonic() + _AFTER_BAD_LOGIN
            raise NoAnswer(_BAD_LOGIN)
        if answer.status == http.HTTPStatus.PRECONDITION_FAILED and tag:
            raise Changed
        if answer.status in (429, 503):
            raise NoAnswer("it is busy")
        if not 200 <= answer.status < 300:
            raise Refusal(f"it gives HTTP status {answer.status}")
        return content, answer.headers.get("ETag", "")  # the first, as some send it twice


def _watts(value: Any, if_null: float) -> float:
    if value is not None and not (type(value) in (int, float) and 0 <= value < math.inf):
        raise Refusal("its value is not a number")
    return if_null if value is None else float(value)
