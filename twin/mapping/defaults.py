"""What a name leaves to its unit, to the rest of the list and to the trade's usual meaning.

A rule is a pattern, as in `patterns.py`, and the tags that it adds or (with `-`) removes. They
apply from top to bottom. `'out` is that very word. Capitals are a group of tags, or a fact of the
source (`Candidate.facts`), of the list (`Habits.facts`) or of the name (`_Matcher._completed`).
"""

from __future__ import annotations

import re

from twin.mapping.patterns import Pattern
from twin.mapping.phrase import EQUIPMENT, Phrase
from twin.mapping.vocabulary import FEEDBACK, FLUIDS, QUANTITIES, SIDES

_STATES = {"status", "running", "enable", "available", "closed", "tripped"}
_GROUPS = {
    "QUANTITY": "/".join(QUANTITIES),
    "MEASURE": "/".join(QUANTITIES - _STATES),
    "SIDE": "/".join(SIDES),
    "FLUID": "/".join(FLUIDS),
    "EQUIPMENT": "/".join(EQUIPMENT),
    "WHOLE": "total/header/'plant/'chillerplant/'coolingplant/'chillersystem/'system/'sys/'master"
    "/'coolingsystem/'cup/'chillers/'group/'all/'冷站/'系统/'系統",
    "ELECTRIC": "'elec/'electric/'electrical/'electricity/'consumption/'usage/'hvac/'pv/'meter"
    "/'electricload/'electricalload",
    "FEEDBACK": "/".join(f"'{word}" for word in FEEDBACK),
    "WATER": "'water/'wtr/'w/'fluid/'liquid/'水",
}

_CERTAIN = (
    # The unit or the type gives the quantity.
    "TONS: cooling",
    "q flow cooling/evaporator/POWER !FLOW: -flow",  # Modelica's "Q_flow"
    "q FLOW: -q flow",
    "q UNIT/chiller/cooling/load: -q cooling",
    "energy POWER FLUID !EQUIPMENT: cooling",
    "energy POWER: -energy power",
    "difference pressure/PRESSURE: -difference dp",
    "maybe_flow !QUANTITY !valve: flow",
    "flow temp/TEMP !SIDE: supply",  # the British "flow temperature"
    "flow temp/TEMP: -flow temp",
    "UNIT MEASURE: -status -running",
    "POWER capacity 'actual !QUANTITY: cooling",
    "TEMP !QUANTITY: temp",
    "FLOW !QUANTITY: flow",
    "POWER !QUANTITY: power",
    "POWER load generator: power",
    "PERCENT/HERTZ pump/fan !QUANTITY !valve: speed",
    "PERCENT battery/ups/tank capacity !QUANTITY: -capacity charge",
    "PERCENT battery !QUANTITY: charge",
    "PERCENT bypass !QUANTITY !ups: position",
    "SOURCES transfer_switch position/status: emergency position",
    "MIXED tank temp: buffer",
    "OUTPUT !setpoint !enable: command",
    # Words that mean something else beside others.
    "cooling cooling_power: -cooling_power",
    "cdu rack/it: -rack -it secondary",
    "cdu facility: -facility primary",
    "crah evaporator fan: -evaporator -chiller",
    "crah cold air !SIDE: -cold supply",
    "ups/generator leaving power/load: -leaving output",
    "load FLUID POWER !EQUIPMENT: cooling",
    "fuel tank: -tank",
    "utility facility power/load: -utility",
    "process cdu: -process secondary",
    "process chiller !condenser: -process chilled",
    "generator emergency !transfer_switch: -emergency",
    "bypass dp position/command: -dp",
    "cold SIDE !air !aisle !crah !rack !tank !tower !exchanger !economizer: -cold chilled",
    "cooling FLUID flow/temp !TONS !load: -cooling",
    "tower setpoint UNNUMBERED 'water/'loop: -tower condenser",
    "load flow/temp !EQUIPMENT !cooling: -load",
    "running setpoint !MEASURE: -setpoint command",
)
_USUAL = (
    # No quantity is named.
    "drive !QUANTITY !STATE UNIT/crah/output/command/setpoint/FEEDBACK: speed",
    "fan output !QUANTITY: speed",
    "!QUANTITY !command !setpoint !valve !UNIT ON_OFF: status",
    "!QUANTITY !command !setpoint !valve !UNIT SIDE FLUID/EQUIPMENT/header/air/primary/secondary"
    "/coolant: temp",
    "!QUANTITY !command !setpoint !UNIT !SIDE weather air/'ambient/'outdoorair/'outsideair: temp",
    "!QUANTITY !UNIT !FLUID 'w chiller/pump/fan/compressor: power",
    "!QUANTITY it total: power",
    "temp SIDE status !STATE: -status",
    # "Cooling water" is the condenser's wherever there is chilled water too.
    "cooling SIDE/flow/pump !FLUID !air !crah !cdu !tower !load !valve !setpoint !TONS HAS_CHILLED:"
    " -cooling cw",
    "cooling SIDE temp !FLUID !EQUIPMENT !air !HAS_CHILLERS: -cooling chilled",
    "chiller condenser/cw return temp !entering !leaving HAS_CONDENSER_OUT !HAS_CONDENSER_IN:"
    " -return entering",
    # The load's side, in a list that has no other word for it.
    "process pump !condenser !cw: -process secondary",
    "process temp/flow/dp !condenser !cw !cooling !EQUIPMENT !HAS_CHILLED_METER: -process chilled",
    "secondary !FLUID !EQUIPMENT CDUS !HAS_CHILLERS: coolant",
    # With no number, these words stand for the whole plant.
    "chiller UNNUMBERED temp SIDE !evaporator !UNKNOWN OF_SEVERAL: -chiller plant",
    "chiller UNNUMBERED flow FLUID !evaporator !UNKNOWN OF_SEVERAL: -chiller plant",
    "chiller UNNUMBERED SIDE/dp/flow/cooling WHOLE SEVERAL: -chiller -evaporator plant",
    "pump/bypass/chiller UNNUMBERED dp setpoint: -pump -bypass -valve -chiller",
    "entering/leaving temp WHOLE !EQUIPMENT !air !coolant !UNKNOWN: plant",
    "plant !FLUID: chilled",
    # What is not said is what the list is about.
    "load WHOLE/SEVERAL/POWER !EQUIPMENT !FLUID !it !facility !power !PERCENT !UNKNOWN HAS_PLANT:"
    " cooling chilled",
    "load chiller POWER HAS_CHILLER_POWER: cooling",
    "cooling_power !ELECTRIC !WHOLE !UNKNOWN HAS_PLANT !HAS_IT: -cooling_power cooling",
    "power !EQUIPMENT !FLUID !it !facility !cooling !WHOLE !ELECTRIC !UNKNOWN !SEVERAL"
    " HAS_CHILLERS !HAS_CHILLER_POWER !HAS_INDOORS: chiller",
    "power total !EQUIPMENT !FLUID !it !cooling HAS_IT: facility",
    "temp air !SIDE !EQUIPMENT !FLUID !cold !hot !UNKNOWN HAS_PLANT !HAS_INDOORS: weather",
    "temp 'out !EQUIPMENT !FLUID !WHOLE !WATER !UNKNOWN !HAS_BARE_INLET: -leaving weather",
    "temp entering/leaving WATER !EQUIPMENT !FLUID !coolant !UNKNOWN HAS_CHILLERS: chilled",
    "setpoint supply/leaving !EQUIPMENT !FLUID !air !coolant !UNKNOWN HAS_CHILLERS !HAS_INDOORS:"
    " chilled",
    # Coolant enters and leaves the servers.
    "coolant entering temp !EQUIPMENT !primary !secondary: -entering supply",
    "coolant leaving temp !EQUIPMENT !primary !secondary: -leaving return",
    "energy/difference/cooling_power/process: other",
)
# These have no use once the rules have seen them.
_HINTS = frozenset(("drive", "plant", "maybe_flow"))


def _parse(rule: str) -> tuple[Pattern, frozenset[str], frozenset[str]]:
    when, _, then = rule.partition(":")
    when = re.sub(r"[A-Z_]{2,}", lambda word: _GROUPS.get(word[0], word[0]), when)
    removed = frozenset(tag[1:] for tag in then.split() if tag[0] == "-")
    return Pattern.of(when), removed, frozenset(tag for tag in then.split() if tag[0] != "-")


_RULES = [(*_parse(rule), rule in _USUAL) for rule in (*_CERTAIN, *_USUAL)]


def complete(phrase: Phrase, facts: frozenset[str]) -> Phrase:
    """The phrase with what it leaves unsaid."""
    tags, subject, assumed = phrase.tags, phrase.subject, False
    facts |= {f"'{text}" for text in phrase.texts}
    known = tags | facts
    for pattern, removed, added, is_usual in _RULES:
        if pattern.holds(known):
            tags, assumed = tags - removed | added, assumed or is_usual
            known = tags | facts
    if subject in phrase.tags - tags or not (subject or phrase.own):
        subject = next((tag for tag in EQUIPMENT if tag in tags - phrase.tags), "")
    if facts & {"TONS", "HERTZ"} or ("POWER" in facts and subject in ("pump", "tower")):
        # The unit can mean only one thing, whatever an unknown word says.
        leading = (text for text in phrase.qualifiers if text not in phrase.unknown)
        phrase = phrase._replace(qualifiers=tuple(leading))
    return phrase._replace(subject=subject, tags=tags - _HINTS, assumed=assumed)
