"""Read properties of Redfish resources: a CDU's sensors, a leak detector, a chassis's power."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from plant.base.errors import InputError
from scenarios.readers.unit_names import unit_name
from twin.field.poller import Poller
from twin.field.redfish_client import MALFORMED, RedfishClient, Rejected, printable
from twin.mapping.sources import RedfishSource

RATE = 5.0  # requests a second

_OUT_OF_SERVICE = (
    *("Absent", "Disabled", "UnavailableOffline", "StandbyOffline", "StandbySpare"),
    *("Starting", "InTest", "Updating", "Quiesced"),
)
# The standard's words as numbers, by property. Any other word is no value.
_NUMBERS: dict[str, dict[str, float]] = {
    "DetectorState": {"OK": 0, "Warning": 1, "Critical": 1},
    "PowerState": {"Off": 0, "PoweringOn": 0, "On": 1, "PoweringOff": 1, "Paused": 1},
    "State": dict.fromkeys(_OUT_OF_SERVICE, 0) | {"Enabled": 1, "Degraded": 1, "Deferring": 1},
    **{name: {"OK": 0, "Warning": 1, "Critical": 2} for name in ("Health", "HealthRollup")},
}
# The standard ends a property's name with its unit. A longer ending comes before a shorter.
_ENDINGS = {"Celsius": "degC", "LitersPerMinute": "L/min", "LitersPerSecond": "L/s", "kPa": "kPa"}
_ENDINGS |= {"kWh": "kWh", "kW": "kW", "Watts": "W", "Percent": "%"}


def unit_of(resource: Mapping[str, Any], steps: Sequence[str]) -> str:
    """The unit of the property that these steps lead to, or nothing if it states none."""
    if list(steps) == ["Reading"]:
        stated = printable(resource.get("ReadingUnits"))
        return "degC" if stated == "Cel" else unit_name(stated)
    name = steps[-2] if len(steps) > 1 and steps[-1] in ("Reading", "SetPoint") else steps[-1]
    return next((unit for ending, unit in _ENDINGS.items() if name.endswith(ending)), "")


def _value(resource: Mapping[str, Any], steps: Sequence[str]) -> float | str:
    """A property as a number, or the reason why it is none."""
    found: Any = resource
    try:
        for step in steps:
            found = found[int(step) if isinstance(found, list) else step]
        status = resource.get("Status") or {}
        state = "Disabled" if resource.get("Enabled") is False else status.get("State")
        # A pump that is out of service still has a speed. An instrument that is has no reading.
        if steps[0] in ("Reading", "DetectorState") and state in _OUT_OF_SERVICE:
            return f"its state is {state}"
        if isinstance(found, str):
            return _NUMBERS.get(steps[-1], {}).get(found, f'it reads "{printable(found)}"')
        if isinstance(found, dict) and "Reading" in found:
            return "it has several parts: end the source with /Reading"
        return "it has no reading" if found is None else float(found)
    except MALFORMED:
        return f"the resource has no number at /{'/'.join(steps)}"


class RedfishPoller(Poller[RedfishSource]):
    """All the properties of one resource come in one request."""

    def __init__(
        self,
        periods: Mapping[RedfishSource, float],
        rate: float,
        tell: Callable[[RedfishSource], None],
    ) -> None:
        super().__init__(periods, rate, tell)
        # If one row wants TLS, or the certificate checked, then the login is sent no other way.
        self._strictest = max(periods, key=lambda source: (source.secure, source.verify))

    async def run(self) -> None:
        try:
            self._client = RedfishClient(self._strictest)
        except InputError as error:
            self.lose(str(error))
            return
        try:
            await super().run()
        finally:
            self._client.close()

    def batches(self, sources: list[RedfishSource]) -> list[list[RedfishSource]]:
        by_path = defaultdict(list)
        for source in sources:
            by_path[source.path].append(source)
        return list(by_path.values())

    async def read(self, sources: Sequence[RedfishSource]) -> None:
        await self.pace.turn()
        try:
            resource, refusal = await self._client.get(sources[0].path), ""
        except Rejected as error:
            resource, refusal = {}, str(error)
        self.pace.answers += 1
        for source in sources:
            if isinstance(value := refusal or _value(resource, source.steps), str):
                self.mark(source, "fault", value)
            else:
                self.put(source, value, unit=unit_of(resource, source.steps))
