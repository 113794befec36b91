"""Get resources from a Redfish service (DMTF's DSP0266). It has no way to change one."""

from __future__ import annotations

import asyncio
import base64
import contextlib
import http.client
import json
import os
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from time import monotonic
from typing import Any, TypeVar

from plant.base.errors import InputError
from twin.field.device_names import device_of
from twin.field.poller import NoAnswer
from twin.mapping.sources import RedfishSource

T = TypeVar("T")
# Seconds for an answer, and before a login that failed is tried again, lest the account be locked.
TIMEOUT, _AFTER_BAD_LOGIN = 10.0, 300.0
_LONGEST_ANSWER, _LONGEST_QUOTE = 1_000_000, 300
_BAD_LOGIN = "it does not accept TWIN_REDFISH_USER and TWIN_REDFISH_PASSWORD"
# What JSON of the wrong shape can raise.
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError)


class Rejected(Exception):
    """The service answers with an error, which the message quotes."""

    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"it gives HTTP status {status}{said}")
        self.status = status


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


class RedfishClient:
    """One controller, with a thread of its own. It follows no redirect, and uses no proxy."""

    def __init__(self, source: RedfishSource) -> None:
        self.name = device_of(source)
        self._headers = {"Accept": "application/json", "OData-Version": "4.0"}
        if user := os.environ.get("TWIN_REDFISH_USER"):
            login = os.fsencode(f"{user}:{os.environ.get('TWIN_REDFISH_PASSWORD', '')}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(login).decode()}"
        self._connection = http.client.HTTPConnection(source.host, source.port, TIMEOUT)
        if source.secure:
            context = _tls(source.verify, os.environ.get("TWIN_REDFISH_CA", ""))
            self._connection = http.client.HTTPSConnection(
                source.host, source.port, timeout=TIMEOUT, context=context
            )
        self._thread, self._locked_out_until = ThreadPoolExecutor(1, "redfish"), 0.0

    async def get(self, path: str) -> dict[str, Any]:
        """A resource. Raises NoAnswer or Rejected."""
        try:
            return {**(await self._do(lambda: self._get(path)))[0]}
        except MALFORMED:
            raise NoAnswer("its answer cannot be read") from None

    def close(self) -> None:
        """Close the connection once it is idle. It is opened again when it is next needed."""
        self._thread.submit(self._connection.close)

    async def _do(self, work: Callable[[], T], longer: float = 0.0) -> T:
        """Do some work on the thread. It may take `longer` [s] than a read."""
        if monotonic() < self._locked_out_until:
            raise NoAnswer(_BAD_LOGIN)
        try:
            # This is for one that answers a byte at a time.
            async with asyncio.timeout(3 * TIMEOUT + longer):
                loop = asyncio.get_running_loop()
                return await loop.run_in_executor(self._thread, self._tidy, work)
        except ssl.SSLCertVerificationError as error:
            why = f"its certificate is not trusted ({error.verify_message}): see TWIN_REDFISH_CA"
            raise NoAnswer(why) from None
        except (OSError, http.client.HTTPException):
            raise NoAnswer("it does not answer") from None

    def _tidy(self, work: Callable[[], T]) -> T:
        """Keep the connection only if all goes well. A TLS handshake is slow on a BMC."""
        try:
            return work()
        except Exception:
            self._connection.close()
            raise

    def _get(self, path: str) -> tuple[Any, str]:
        """A resource and its ETag. A BMC drops an idle connection, so a new one is tried next."""
        while True:
            was_open = self._connection.sock is not None
            try:
                self._connection.request("GET", path, headers=self._headers)
                content, tag = self._answer()
            except (ConnectionError, ssl.SSLEOFError):
                self._connection.close()
                if not was_open:
                    raise
            else:
                return json.loads(content), tag

    def _answer(self) -> tuple[bytes, str]:
        """The body and the ETag of the answer to a request that has been sent."""
        with self._connection.getresponse() as answer:
            content = answer.read(_LONGEST_ANSWER)
            if not answer.isclosed():
                self._connection.close()  # the rest would be taken for the next answer
        if 200 <= answer.status < 300:
            return content, answer.headers.get("ETag", "")  # the first, as some send it twice
        if answer.status == http.HTTPStatus.UNAUTHORIZED:
            self._locked_out_until = monotonic() + _AFTER_BAD_LOGIN
            raise NoAnswer(_BAD_LOGIN)
        # NVIDIA's BMC gives status 500 and this message when a GPU is busy, or late to reply.
        if answer.status in (429, 503) or (answer.status == 500 and b".AsyncError" in content):
            raise NoAnswer(f"it is busy{_said(content)}")
        raise Rejected(answer.status, _said(content))


def printable(text: Any) -> str:
    """A device's text, fit for a terminal. Empty if it is not text."""
    text = text if isinstance(text, str) else ""
    return "".join(c if c.isprintable() else " " for c in text[:_LONGEST_QUOTE]).strip()


def _said(content: bytes) -> str:
    """The messages in an error's body, to follow a sentence. They may be at any depth."""
    found: list[str] = []

    def collect(part: dict[str, Any]) -> None:
        found.extend(printable(part.get(key)) for key in ("Message", "Resolution", "message"))

    with contextlib.suppress(*MALFORMED):
        json.loads(content, object_hook=collect)
    said = "; ".join(dict.fromkeys(filter(None, (each.rstrip(".") for each in found))))
    return f': "{said[:_LONGEST_QUOTE]}"' * bool(said)
