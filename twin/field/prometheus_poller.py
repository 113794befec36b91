"""Ask a Prometheus server for values such as the IT load.

Prometheus repeats a series' last sample for five minutes, and dates every answer now. So each
series that a query names is asked for its own time as well.
"""

from __future__ import annotations

import asyncio
import http.client
import json
import math
import re
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple
from urllib.parse import urlencode

from twin.field import poller
from twin.field.poller import NoAnswer, Poller, TooMuch
from twin.mapping.sources import PrometheusSource

RATE = 10.0  # queries a second, each with the requests for its age
_LONGEST_ANSWER = 1_000_000
# A sample is stale after this many of its series' intervals, and one timeout more. The interval of
# a series that has only one sample is taken to be Prometheus's default [s].
_STALE_AFTER, _USUAL_INTERVAL = 3, 60.0

_STRING = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|`[^`]*`"""
_MATCHERS = rf"""\{{(?:{_STRING}|[^}}"'`])*\}}"""
_KEYWORDS = "and|or|unless|atan2|bool|offset|group_left|group_right|inf|nan"
# The group is a series selector. All that comes before it is PromQL that only looks like one.
_TOKENS = re.compile(
    rf"""{_STRING} | \#.* | \[[^\]]*\] | [\d.][\w.]*
    | (?:by|without|on|ignoring|group_left|group_right) \s* \([^)]*\)
    | (?:{_KEYWORDS}) (?![\w:])
    | \w+ (?= \s*\( | \s+ (?:by|without) \b )
    | ( [a-z_:][\w:]* (?:\s*{_MATCHERS})? | {_MATCHERS} )""",
    re.VERBOSE | re.IGNORECASE,
)


class _Answer(NamedTuple):
    """A series' value, and the time [s] on Prometheus's clock for which it was worked out."""

    time: float
    value: float


def selectors(query: str) -> list[str]:
    """The series that a PromQL query reads."""
    return list(dict.fromkeys(filter(None, _TOKENS.findall(query))))


class PrometheusPoller(Poller[PrometheusSource]):
    """Each query must give one series. Its age is that of the oldest sample behind it."""

    async def read(self, sources: Sequence[PrometheusSource]) -> None:
        await self.pace.turn()
        try:
            value, age, is_stale = await asyncio.to_thread(_read, sources[0])
        except (OSError, http.client.HTTPException):
            raise NoAnswer("it does not answer") from None
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise NoAnswer("its answer cannot be read") from None
        self.pace.answers += 1
        if is_stale:
            self.mark(sources[0], "stale", "Prometheus has stopped getting its samples")
        else:
            self.put(sources[0], value, age)


def _read(source: PrometheusSource) -> tuple[float, float, bool]:
    """Its value, its age [s], and whether that is too old."""
    found = _ask(source, source.query)
    if len(found) != 1:
        raise TooMuch(f"the query gives {len(found)} series, and one is needed")
    (now, value), named = found[0], selectors(source.query)
    ages, is_stale = [], False
    for selector in named:
        oldest = f"min(timestamp({selector}))"
        for _, sampled in _ask(source, oldest, now):
            ages.append(age := max(now - sampled, 0.0))
            if age > poller.TIMEOUT:
                before = _ask(source, oldest, sampled - 0.002)
                interval = sampled - before[0].value if before else _USUAL_INTERVAL
                is_stale |= age > _STALE_AFTER * interval + poller.TIMEOUT
    return value, max(ages, default=0.0), is_stale or (bool(named) and not ages)


def _ask(source: PrometheusSource, query: str, time: float = math.nan) -> list[_Answer]:
    asked = {"query": query} | ({} if math.isnan(time) else {"time": f"{time:.3f}"})
    kind = http.client.HTTPSConnection if source.secure else http.client.HTTPConnection
    with closing(kind(source.host, source.port, timeout=poller.TIMEOUT)) as connection:
        connection.request("GET", f"{source.path}/api/v1/query?{urlencode(asked)}")
        answer = json.loads(connection.getresponse().read(_LONGEST_ANSWER))
    if answer["status"] != "success":
        about = "" if query == source.query else f" of {query}, which gives its age:"
        raise TooMuch(f"Prometheus says{about} {str(answer['error'])[:200]}")
    # It may have left out part of a sum. Some releases put mere hints here too.
    for warning in answer.get("warnings") or ():
        if not warning.startswith("PromQL info"):
            raise TooMuch(f"Prometheus warns: {warning[:200]}")
    shape, found = answer["data"]["resultType"], answer["data"]["result"]
    if shape not in ("scalar", "vector"):
        raise TooMuch("the query gives a range or a text, and a number is needed")
    found = [{"value": found}] if shape == "scalar" else found
    if any("histogram" in each for each in found):
        raise TooMuch("the query gives a histogram, and a number is needed")
    return [_Answer(*(float(str(part)) for part in each["value"])) for each in found]
