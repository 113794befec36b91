"""The `sequences` of a site or a scenario: their keys, and how they are read and written out."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any, Literal

from pydantic import Field
from pydantic.fields import FieldInfo

from controllers.catalogue import ControllersSpec
from controllers.sequences import quantities
from controllers.sequences.parser import (
    RESERVED,
    Meanings,
    Scope,
    as_glob,
    choose,
    parse,
    refuse_bare_percentage,
)
from controllers.sequences.quantities import CONDITION, Unit, unit_of
from controllers.sequences.sequence import LOOP, MEASURE, SETPOINT, UNTIL, WHEN, Loop, Sequence
from controllers.sequences.terms import Term
from controllers.wiring import Wire
from plant.base import units
from plant.base.errors import InputError, quoted
from plant.base.spec import REQUIRED, Spec, key
from plant.equipment import Point
from plant.points.point_list import PointList
from scenarios.files.document import Node, keys_of, validate

MAX_SEQUENCES, MAX_ENTRIES = 100, 50
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,39}")
# Those who also write to the log or to the points.
_TAKEN = {*ControllersSpec.model_fields, "scenario", "grid", "user", "plant", "model", "field"}


class LoopSpec(Spec):
    """A PI loop, which runs while its sequence is active."""

    measure: str = key(REQUIRED, "What it holds at the set point: a point, or an expression.")
    setpoint: str = key(REQUIRED, "A value, or an expression.")
    output: str = key(REQUIRED, "A glob of the commands that it moves, all to one value.")
    action: Literal["direct", "reverse"] = key(
        REQUIRED, "Direct raises the output when the measurement is high, and reverse lowers it."
    )
    gain: str = key("", 'Output for each unit of error: "5 %/K", or "10% / 50 kPa".')
    integral_time: float | None = key(
        None, "Time in which the integral repeats the gain.", units.TIME, "0.1 s", "24 h"
    )
    integral_gain: str = key("", 'In place of integral_time, as "0.1 %/K/s". It needs no gain.')
    min: str = key("", "The lowest output. Without this, the lowest that the point takes.")
    max: str = key("", "The highest output. Without this, the highest that the point takes.")


class SequenceSpec(Spec):
    """One step of a sequence of operations."""

    description: str = key("", "What it is for.")
    enabled: bool = key(True, "Whether it runs.")
    let: dict[str, Any] = Field({}, description="Names for values or expressions: {low: 40%}.")
    when: str = key("true", "The condition that makes it active.")
    delay: float = key("0 s", "How long that must hold.", units.TIME, "0 s", "48 h", alias="for")
    write: dict[str, Any] = Field({}, description='Values by glob: {"A*.rack.power_cap": 60%}.')
    pi: dict[str, Any] = Field({}, description="A PI loop.")
    until: str = key("", 'The condition that releases it. Without this, that "when" is false.')
    until_for: float = key("0 s", "How long that must hold.", units.TIME, "0 s", "48 h")
    latch: bool = key(False, 'Only "until" releases it, and not while "when" holds.')
    release_rate: str = key(
        "", 'How fast its values go back, as "10 %/min". Without this, at once.'
    )
    priority: Literal["automatic", "safety"] = key("automatic", "A safety beats an operator.")
    scan: float = key("1 s", "Time between its scans.", units.TIME, "0.1 s", "1 min")


def read_sequences(
    given: Node | None, points: PointList, controllers: Collection[str] = ()
) -> tuple[Sequence, ...]:
    """Those that are enabled. `controllers` are the names of the site's own."""
    entries = given.section("sequences") if given else {}
    if given and len(entries) > MAX_SEQUENCES:
        raise given.error("sequences", f"there are over {MAX_SEQUENCES}.", "Use globs for fewer.")
    found, wires = [], dict[str, Wire]()
    watched = re.findall(r"(?i)active *\( *([\w-]+)", str(given.plain() if given else ""))
    for name, node in entries.items():
        if not _NAME.fullmatch(name) or name in (*_TAKEN, *controllers) or name.lower() in RESERVED:
            fix = "Give it a short name of letters, digits, _ and -, which no controller has."
            raise node.error("sequences", f"{quoted(name)} cannot name a sequence.", fix)
        spec = validate(SequenceSpec, _without_empty(node, name), f"sequences.{name}")
        if not (spec.write or spec.pi or spec.description or name in watched):
            fix = 'Check its name, or give it "write" or "pi". To log only, give a "description".'
            raise node.error(f"sequences.{name}", "this sequence does nothing.", fix)
        if spec.enabled:
            found.append(_Reader(name, node, Scope(points, entries, {}, wires)).read(spec))
    return tuple(found)


def sequences_document(given: Node) -> dict[str, Any]:
    """Every key of each sequence, defaults included."""
    defaults = {name: f.default for name, f in keys_of(SequenceSpec).items() if f.default != ""}
    document = {}
    for name, node in given.section("sequences").items():
        keys = defaults | _without_empty(node, name).plain()
        keys["write"] = {glob: value.value for glob, value in _writes(node.get("write"))}
        document[name] = {word: value for word, value in keys.items() if value != {}}
    return document


def sequence_field(dotted: str) -> FieldInfo | None:
    """The field behind a key of a sequence. An expression has none, as it may hold any quantity."""
    field = keys_of(LoopSpec if dotted.startswith("pi.") else SequenceSpec).get(
        dotted.removeprefix("pi.")
    )
    return field if field and field.annotation is not str else None


def _without_empty(node: Node, name: str) -> Node:
    """A key with no value takes back what an earlier layer gave it."""
    keys = node.section(f"sequences.{name}")
    return node.without(*(word for word, value in keys.items() if value.value is None))


def _writes(node: Node | None, glob: str = "") -> Iterator[tuple[str, Node]]:
    """A glob's dots have made sections of it, as those of any key do."""
    if node and isinstance(node.value, dict):
        for part, child in node.value.items():
            yield from _writes(child, f"{glob}.{part}" if glob else part)
    elif node and node.value is not None:
        yield glob, node


class _Reader:
    def __init__(self, name: str, node: Node, scope: Scope) -> None:
        self.name, self.node, self.scope = name, node, scope
        self.terms: dict[str, Term] = {}
        self.outputs: dict[str, Wire] = {}
        self.globs: dict[str, str] = {}

    def at(self, dotted: str) -> Any:
        """Give any error in the block the place of a key."""
        return self.node.nearest(dotted.split(".")).blamed(f"sequences.{self.name}.{dotted[:120]}")

    def parse(self, value: object) -> Meanings:
        if not isinstance(value, str):
            raise InputError("one value or expression is needed here.", "Write it on one line.")
        return parse(value, self.scope)

    def constant(self, text: str, *wanted: Unit) -> Term:
        term = choose(self.parse(text), *wanted)
        if not term.is_constant:
            raise InputError(f"{quoted(text)} may change.", "Give a fixed value.")
        return term

    def positive(self, text: str, unit: Unit, example: str) -> float:
        if unit not in self.parse(text):
            raise InputError(f"{quoted(text)} has the wrong unit.", f"Write it like {example}.")
        if (value := self.constant(text, unit).constant()) <= 0:
            raise InputError(f"{quoted(text)} is not above zero.", "Give a positive value.")
        return value

    def read(self, spec: SequenceSpec) -> Sequence:
        writes = list(_writes(self.node.get("write")))
        for section, size in (("let", len(spec.let)), ("write", len(writes))):
            with self.at(section):
                if size > MAX_ENTRIES:
                    raise InputError(f"there are over {MAX_ENTRIES} entries.", "Give fewer.")
        for name, text in spec.let.items():
            with self.at(f"let.{name}"):
                if not re.fullmatch(r"[A-Za-z]\w{0,39}", name) or name.lower() in RESERVED:
                    fix = "Use letters, digits and _, and no function's name."
                    raise InputError("this cannot name a value.", fix)
                self.scope.values[name] = self.parse(text)
        for name, text in ((WHEN, spec.when), (UNTIL, spec.until)):
            with self.at(name):
                if text or name == WHEN:
                    term = choose(self.parse(text), CONDITION)
                    self.terms[name] = replace(term, text="always") if text == "true" else term
        with self.at(WHEN):
            if any(term.operation == "elapsed" for term in self.terms[WHEN].walk()):
                fix = 'Use "for" or "until", or site.clock.time for the time of the run.'
                raise InputError("no time has elapsed until the sequence is active.", fix)
        for number, (glob, _) in enumerate(writes, 1):
            with self.at(f"write.{glob}"):
                self.add_output(f"write.{number}", glob)
        loop = self.loop() if spec.pi else None
        for number, (glob, node) in enumerate(writes, 1):
            with self.at(f"write.{glob}"):
                self.add_value(f"write.{number}", node.value)
        with self.at("release_rate"):
            rate = self.release_rate(spec.release_rate) if spec.release_rate else math.inf
        leaves = (leaf for term in self.terms.values() for leaf in term.walk())
        read = {
            t.value: as_glob(t.value, self.scope.points) for t in leaves if t.operation == "point"
        }
        return Sequence(
            name=self.name,
            terms=self.terms,
            inputs=read,
            outputs=self.globs,
            loop=loop,
            delay=spec.delay,
            release_delay=spec.until_for,
            release_rate=rate,
            latch=spec.latch,
            period=spec.scan,
            priority=spec.priority,
        )

    def add_output(self, name: str, glob: str) -> Point:
        wire = self.scope.wire(glob)
        wire.block.require_command()
        if shared := self.commanded(wire):
            fix = 'Narrow one of the globs, or take an inherited one back with "GLOB: null".'
            raise InputError(f"the sequence commands {shared} twice.", fix)
        self.outputs[name], self.globs[name] = wire, as_glob(glob, self.scope.points)
        return wire.block.point

    def commanded(self, wire: Wire) -> str:
        """One of these points that is among its outputs, if any is."""
        ours = {n for own in self.outputs.values() if own.block is wire.block for n in own.names}
        return next((f"{name}.{wire.block.point.name}" for name in wire.names if name in ours), "")

    def add_value(self, name: str, text: object) -> None:
        wire = self.outputs[name]
        point = wire.block.point
        wanted = [unit_of(point.dimension), *[CONDITION] * (point.dimension is units.NUMBER)]
        term = self.terms[name] = choose(self.parse(text), *wanted, equipment=wire.names)
        if term.is_constant:
            _in_range(term, point)
        for leaf in term.walk(without="initial"):
            if leaf.operation == "point" and (own := self.commanded(self.scope.wire(leaf.value))):
                cause = f"it reads {own}, which it commands, and so would add up at every scan."
                raise InputError(
                    cause, f"For the value that it found, write initial({leaf.value})."
                )

    def release_rate(self, text: str) -> float:
        points = [wire.block.point for wire in self.outputs.values()]
        ramped = {p.dimension.difference for p in points if p.dimension is not units.NUMBER}
        if len({unit_of(each) for each in ramped}) != 1:
            cause = "one rate needs values of one kind, other than states, to ramp."
            raise InputError(cause, "Give each kind a sequence of its own, or remove the rate.")
        dimension = ramped.pop()
        rate = unit_of(dimension).times(quantities.TIME, -1)
        return self.positive(text, rate, f'"1 {dimension.si}/min"')

    def loop(self) -> Loop:
        node = _without_empty(self.node.nearest(["pi"]), f"{self.name}.pi")
        spec = validate(LoopSpec, node, f"sequences.{self.name}.pi")
        with self.at(LOOP):
            point = self.add_output(LOOP, spec.output.strip())
            if point.dimension is units.NUMBER:
                raise InputError(f"{point.name} is a state.", 'Switch it with "when" and "write".')
        with self.at(MEASURE):
            meanings = self.parse(spec.measure)
            unit = next((each for each in meanings if each != CONDITION), quantities.NUMBER)
            measure = self.terms[MEASURE] = choose(meanings, unit)
        with self.at(SETPOINT):
            self.terms[SETPOINT] = choose(self.parse(spec.setpoint), unit)
            if measure.dimension is units.SHARE:
                refuse_bare_percentage(self.terms[SETPOINT])
        per_error = unit_of(point.dimension).times(unit, -1)
        symbol = measure.dimension.difference.si if measure.dimension else "(the error's unit)"
        example = f"5 {point.dimension.difference.si} / 1 {symbol}"
        with self.at("pi.gain"):
            gain = self.positive(spec.gain, per_error, f'"{example}"') if spec.gain else 0.0
        with self.at("pi.integral_gain" if spec.integral_gain else "pi"):
            if spec.integral_gain and not spec.integral_time:
                per_second = per_error.times(quantities.TIME, -1)
                integral_gain = self.positive(
                    spec.integral_gain, per_second, f'"{example} / 1 min"'
                )
            elif gain and spec.integral_time and not spec.integral_gain:
                integral_gain = gain / spec.integral_time
            else:
                fix = 'Give "gain" with "integral_time", or else "integral_gain".'
                raise InputError("the loop needs one setting of its integral action.", fix)
        limits = []
        for name, text, end in (("min", spec.min, point.low), ("max", spec.max, point.high)):
            with self.at(f"pi.{name}"):
                term = self.constant(text, unit_of(point.dimension)) if text else None
                limits.append(_in_range(term, point) if term else end / point.dimension.scale)
                if name == "max" and limits[0] >= limits[1]:
                    raise InputError(
                        "this is not above the lowest output.", "Raise it, or lower min."
                    )
        return Loop(1.0 if spec.action == "direct" else -1.0, gain, integral_gain, *limits)


def _in_range(term: Term, point: Point) -> float:
    """A constant that a command can take, in SI."""
    if point.dimension is units.SHARE:
        refuse_bare_percentage(term)
    value = round(units.to_shown(term.constant(), point.dimension), 9)
    is_state = point.dimension is units.NUMBER
    if not point.low <= value <= point.high or (is_state and not value.is_integer()):
        what = "a whole number" if is_state else "a value"
        fix = f"Give {what} from {point.low:g} to {point.high:g} {point.unit}".strip()
        raise InputError(f"{quoted(term.text)} is out of range for {point.name}.", f"{fix}.")
    return term.constant()
