"""List what a Redfish service measures, by following its own links from the root."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlsplit

from twin.field.poller import NoAnswer, Pace
from twin.field.redfish_client import MALFORMED, RedfishClient, Rejected, printable
from twin.field.redfish_poller import unit_of
from twin.mapping.evidence import Candidate, Meaning
from twin.mapping.sources import REDFISH_PATH, REDFISH_ROOT, redfish_service

_MOST_RESOURCES = 5000
# The links that lead to cooling, leaks and power. Logs, accounts and the like are left alone.
_FOLLOWED = (
    *("Chassis", "ThermalEquipment", "CDUs", "HeatExchangers", "ImmersionUnits", "Pumps"),
    *("PrimaryCoolantConnectors", "SecondaryCoolantConnectors", "CoolantConnectors"),
    *("ThermalSubsystem", "LeakDetection", "LeakDetectors", "EnvironmentMetrics", "Sensors"),
    *("PowerEquipment", "RackPDUs", "FloorPDUs", "PowerShelves", "Metrics"),
)
# Our points, by the type of equipment, the link from it to the resource, and the property.
_MEANINGS = {
    ("CDU", "SecondaryCoolantConnectors", "SupplyTemperatureCelsius"): "cdu.supply_temp",
    ("CDU", "SecondaryCoolantConnectors", "ReturnTemperatureCelsius"): "cdu.return_temp",
    ("CDU", "SecondaryCoolantConnectors", "FlowLitersPerMinute"): "cdu.flow",
    ("CDU", "SecondaryCoolantConnectors", "HeatRemovedkW"): "cdu.cooling",
    ("CDU", "EnvironmentMetrics", "PowerWatts"): "cdu.power",
    ("Rack", "EnvironmentMetrics", "PowerWatts"): "rack.power",
    ("Rack", "LeakDetectors", "DetectorState"): "rack.leak",
    ("Rack", "CoolantConnectors", "SupplyTemperatureCelsius"): "rack.inlet_temp",
    ("Rack", "CoolantConnectors", "ReturnTemperatureCelsius"): "rack.outlet_temp",
    ("Rack", "CoolantConnectors", "FlowLitersPerMinute"): "rack.flow",
    ("Rack", "", "PowerState"): "rack.powered",
}
Resource = dict[str, Any]


async def discover(address: str, rate: float) -> tuple[list[Candidate], str]:
    """A service's values, and why those may not be all."""
    found: list[Candidate] = []
    repeated, problem, pace, seen = set[str](), "", Pace(rate), {REDFISH_ROOT}
    # Each path, with the equipment that it is a part of, and the link that led to it.
    waiting = deque[tuple[str, Resource, str]]([(REDFISH_ROOT, {}, "")])
    with closing(RedfishClient(redfish_service(address))) as client:
        while waiting:
            path, owner, link = waiting.popleft()
            await pace.turn()
            try:
                resource = await client.get(path)
            except Rejected as error:
                problem = problem or f"{path}: {error}"
                continue
            except NoAnswer as failure:
                problem = str(failure)
                break
            if _type_of(resource):
                owner, link = resource, ""
            for name, target in _links(resource):
                if len(seen) >= _MOST_RESOURCES:
                    problem = f"it has over {_MOST_RESOURCES:,} resources"
                elif target not in seen:
                    seen.add(target)
                    waiting.append((target, owner, name or link))
            for steps in _values(resource):
                source = _source(address, path, steps)
                found.append(_candidate(source, resource, steps, owner, link))
                if isinstance(part := resource[steps[0]], dict):
                    sensor = printable(part.get("DataSourceUri"))
                    repeated.add(_source(address, sensor, ("Reading",)))
    # A sensor that its equipment repeats is read there, where one request gets several.
    return [each for each in found if each.source not in repeated], problem


def _type_of(resource: Resource) -> str:
    """Empty unless it is a chassis, or cooling or power equipment."""
    return printable(resource.get("EquipmentType") or resource.get("ChassisType"))


def _links(resource: Resource) -> Iterator[tuple[str, str]]:
    """The name and path of each to follow, all on this service. A member's has no name."""
    members = resource.get("Members")
    links: list[tuple[str, Any]] = [("", m) for m in (members if isinstance(members, list) else ())]
    links += [("", {"@odata.id": resource.get("Members@odata.nextLink")})]
    links += [(name, resource.get(name)) for name in _FOLLOWED]
    for name, link in links:
        with suppress(*MALFORMED):
            path, mark, page = link["@odata.id"].rstrip("/").partition("?")
            if REDFISH_PATH.fullmatch(path) and all("!" <= c <= "~" for c in page):
                yield name, path + mark + page


def _values(resource: Resource) -> Iterator[tuple[str, ...]]:
    """The steps to each property that is worth mapping."""
    for name, part in resource.items():
        if name in ("Reading", "DetectorState", "PowerState"):
            yield (name,)
        elif isinstance(part, dict) and "Reading" in part and name.isalnum():
            yield name, "Reading"
        elif name == "Status" and resource.keys() & {"EquipmentType", "PumpType"}:
            yield from ((name, "State"), (name, "Health"))


def _source(address: str, path: str, steps: tuple[str, ...]) -> str:
    given, path = urlsplit(address), path.removeprefix(REDFISH_ROOT)
    return given._replace(path=path, fragment="/" + "/".join(steps)).geturl()


def _candidate(
    source: str, resource: Resource, steps: tuple[str, ...], owner: Resource, link: str
) -> Candidate:
    names = [owner.get(key) for key in ("Name", "Id", "UserLabel", "AssetTag")]
    with suppress(*MALFORMED):
        names.append(owner["Location"]["Placement"]["Rack"])
    key = _MEANINGS.get((_type_of(owner), link, steps[0]))
    words = (owner.get("Name"), resource.get("Name"), *(s for s in steps if s != "Reading"))
    return Candidate(
        source,
        " / ".join(dict.fromkeys(filter(None, map(printable, words)))),
        unit_of(resource, steps),
        meaning=Meaning((key,) if key else (), tuple(filter(None, map(printable, names)))),
    )
