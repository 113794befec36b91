"""Every kind of event, by the word after `do`."""

from __future__ import annotations

from plant.base.errors import InputError, quoted, suggest
from scenarios.events.base import Action, Event
from scenarios.events.degrade import Degrade
from scenarios.events.failure import Fail, Repair
from scenarios.events.grid import DemandResponse, VoltageSag
from scenarios.events.leak import Leak, Reset
from scenarios.events.load import Load
from scenarios.events.outage import UtilityOutage
from scenarios.events.sensor_fault import SensorFault
from scenarios.events.take_out import TakeOut
from scenarios.events.weather import Weather
from scenarios.events.write import Write
from scenarios.files.document import Node, validate
from scenarios.files.site import Site

EVENTS: dict[str, type[Event]] = {
    kind.word: kind
    for kind in (
        *(UtilityOutage, VoltageSag, DemandResponse, Fail, Degrade, Leak, SensorFault),
        *(Repair, Reset, Load, Weather, Write, TakeOut),
    )
}


def read_event(given: Node, name: str, site: Site, duration: float) -> Action:
    """Check one event against a site. `name` is what messages call it."""
    word = given.section(name).get("do")
    if word is None or not isinstance(word.value, str) or word.value not in EVENTS:
        text = str(word.plain()) if word else ""
        cause = f"{quoted(text)} is not a kind of event." if word else 'there is no "do".'
        raise (word or given).error(name, cause, suggest(text, EVENTS, "kinds"))
    event = validate(EVENTS[word.value], given, name)
    try:
        return event.bind(site, given, duration)
    except InputError as error:
        raise given.locate(error, f"{name}: ") from None
