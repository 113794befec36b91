"""Ask a Prometheus server for values such as the IT load."""

from __future__ import annotations

import asyncio
import http.client
import json
from collections.abc import Sequence
from contextlib import closing
from typing import Any
from urllib.parse import urlencode

from scenarios.files.point_sources import PrometheusSource
from twin.field import poller
from twin.field.poller import NoAnswer, Poller, TooMuch

RATE = 10.0  # requests a second
_LONGEST_ANSWER = 1_000_000


class PrometheusPoller(Poller[PrometheusSource]):
    """Each query must give one series. Its age counts from the answer, not from the scrape."""

    async def read(self, sources: Sequence[PrometheusSource]) -> None:
        await self.pace.turn()
        try:
            answer = await asyncio.to_thread(_query, sources[0])
            self.pace.answers += 1
            if answer["status"] != "success":
                raise TooMuch(f"Prometheus says {str(answer['error'])[:200]}")
            data = answer["data"]
            found = [data] if data["resultType"] == "scalar" else data["result"]
            if len(found) != 1:
                raise TooMuch(f"the query gives {len(found)} series, and one is needed")
            self.put(sources[0], float((found[0].get("value") or found[0]["result"])[1]))
        except (OSError, http.client.HTTPException):
            raise NoAnswer("it does not answer") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise NoAnswer("its answer cannot be read") from None


def _query(source: PrometheusSource) -> Any:
    kind = http.client.HTTPSConnection if source.secure else http.client.HTTPConnection
    with closing(kind(source.host, source.port, timeout=poller.TIMEOUT)) as connection:
        connection.request(
            "GET", f"{source.path}/api/v1/query?{urlencode({'query': source.query})}"
        )
        return json.loads(connection.getresponse().read(_LONGEST_ANSWER))
