"""List the points on a DSX Exchange broker, from the metadata that it retains."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote, urlsplit

import aiomqtt

from plant.points.point_list import PointList
from scenarios.readers.unit_names import unit_name
from twin.field.dsx_subscriber import METADATA, read_metadata, subscription
from twin.field.poller import NoAnswer
from twin.field.redfish_client import printable
from twin.live.directory import Directory
from twin.mapping.evidence import Candidate, Meaning
from twin.mapping.sources import DSX_VALUE, parse_broker
from twin.wire.dsx import Channel, channels

_MOST_POINTS = 500_000
_NAMES = ("rackLocationName", "rackLocationId", "objectName", "objectId")


async def discover(address: str, site: PointList, wait: float) -> tuple[list[Candidate], str]:
    """A broker's values, and why those may not be all. It ends after `wait` [s] with none new."""
    heard: dict[str, Any] = {}

    def take(message: aiomqtt.Message) -> None:
        if len(heard) < _MOST_POINTS:
            heard[message.topic.value.removeprefix(METADATA)] = message.payload

    try:
        async with subscription(parse_broker(address), [f"{METADATA}#"], take) as refused:
            problem, count = f"it refuses a subscription to {METADATA}#" * bool(refused), -1
            while count < (count := len(heard)):
                await asyncio.sleep(wait)
    except NoAnswer as failure:
        problem = str(failure)
    if len(heard) >= _MOST_POINTS:
        problem = f"it has over {_MOST_POINTS:,} points"
    ours, found = defaultdict(list), []
    for each in channels(Directory(site)):
        if not (each.derive or each.asks):
            ours[each.object_type, each.point_type, _area(each.area)].append(each)
    broker = urlsplit(address)._replace(path="", query="", fragment="").geturl()
    for path, payload in sorted(heard.items()):
        about = read_metadata(payload)
        topic = f"BMS/v1/{printable(about.get('integration')) or 'PUB'}/Value/{path}"
        if about and DSX_VALUE.fullmatch(topic) and not path.startswith("System/"):
            area = list(map(printable, _listed(about, "processArea")))
            object_type, point_type, _ = path.split("/", 2)
            # A rack's point types say all, so any area that they are given adds nothing.
            alike = ours[object_type, point_type, _area(area * (object_type != "Rack"))]
            what = " ".join((object_type, *area, point_type))
            found.append(_candidate(f"{broker}/{quote(topic)}", about, printable(what), alike))
    return found, problem


def _listed(about: dict[str, Any], key: str) -> list[Any]:
    return found if isinstance(found := about.get(key), list) else []


def _area(words: Sequence[str]) -> frozenset[str]:
    return frozenset(word.lower() for word in words)


def _candidate(source: str, about: dict[str, Any], what: str, alike: list[Channel]) -> Candidate:
    """The contract leaves the numbering of states to each building."""
    names = tuple(filter(None, (printable(about.get(key)) for key in _NAMES)))
    listed = (each for each in _listed(about, "stateText") if isinstance(each, dict))
    states = sorted(printable(f"{each.get('value')} {each.get('text')}") for each in listed)
    usual = [[f"{n} {text}" for n, text in enumerate(each.states)] for each in alike]
    doubt = "fill in the states, which the note lists" * bool(states and states not in usual)
    return Candidate(
        source,
        " ".join((*names[:1], what)),
        unit_name(printable(about.get("engUnit"))),
        ", ".join(states),
        meaning=Meaning(tuple(each.key for each in alike), names, doubt),
    )
