"""Read an expression, and check its points and its units. It is never run as code.

Some text can mean two things: "9 degF" is a temperature or a difference, and a point with two
states is a condition or a number. So each piece is read as all its `Meanings`, and an operation
keeps those that it can use.
"""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from controllers.sequences import quantities
from controllers.sequences.quantities import CONDITION, DIFFERENCE, NUMBER, TEMPERATURE, Unit
from controllers.sequences.terms import Term
from controllers.wiring import Wire
from plant.base import units
from plant.base.errors import InputError, quoted, suggest
from plant.points.point_list import PointList

MAX_LENGTH, MAX_TERMS, MAX_DEPTH = 1000, 200, 20

Meanings = dict[Unit, Term]

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|[<>=!]=?|[(),-]|(?:\[!|[^\s(),<>=!])+""")
_NUMBER = re.compile(r"(\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]{1,2})?)(.*)")
_POINT = re.compile(r"""^["']|\.[A-Za-z_*?\[]""")
_COMPARISONS = ("<", "<=", "==", "=", "!=", ">=", ">")
# From the loosest. "not" comes between "and" and a comparison.
_LEVELS = (("or",), ("and",), _COMPARISONS, ("+", "-"), ("*", "/"))
_SIGNS = {*itertools.chain(*_LEVELS), "not", "(", ")", ","}
_STATES = {"on": 1.0, "true": 1.0, "yes": 1.0, "off": 0.0, "false": 0.0, "no": 0.0}
_OVER_A_GLOB = ("any", "all", "min", "max", "mean", "sum", "count")
_FUNCTIONS = dict.fromkeys((*_OVER_A_GLOB, "abs", "bad", "initial", "active"), 1)
_FUNCTIONS |= {"clamp": 3, "if": 3}
RESERVED = {*_SIGNS, *_STATES, *_FUNCTIONS, "elapsed"}
_EXAMPLE = 'Write it like "A.tank01.charge < 40% and not A.power.utility_ok".'
_SPACES = "Put spaces round + - * and /."


@dataclass
class Scope:
    """The names that an expression may use."""

    points: PointList
    sequences: Collection[str] = ()
    values: dict[str, Meanings] = field(default_factory=dict)
    wires: dict[str, Wire] = field(default_factory=dict)

    def wire(self, glob: str) -> Wire:
        """The points that a glob matches, which must be of one kind."""
        if glob not in self.wires:
            selection = self.points.select(glob)
            if len(selection) > 1:
                first, second, *_ = (block.names(mask)[0] for block, mask in selection.items())
                cause = f"{quoted(glob)} matches points of different kinds: {first} and {second}."
                raise InputError(cause, "Narrow it to one kind.")
            self.wires[glob] = Wire(as_glob(glob, self.points), self.points, per_building=False)
        return self.wires[glob]


def as_glob(name: str, points: PointList) -> str:
    """Keep a `Wire` from taking "pump.speed" for that of every pump, where one is called "pump"."""
    return f"[{name[0]}]{name[1:]}" if name in points.blocks else name


def parse(text: str, scope: Scope) -> Meanings:
    """All that an expression may mean."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"this is over {MAX_LENGTH:,} characters long.", "Split the sequence.")
    if comma := re.search(r"(?<![\w.])[0-9]+,[0-9]+", text):
        fix = "Write numbers like 1234.5, and put a space after a comma between values."
        raise InputError(f"the comma in {quoted(comma[0])} could mean several things.", fix)
    parser = _Parser(" ".join(units.plain_text(text).split()), scope)
    found = parser.chain(0, 0)
    if parser.next:
        raise parser.unexpected("a sign, or the end,")
    return found


def choose(meanings: Meanings, *wanted: Unit, equipment: Sequence[str] = ()) -> Term:
    """The meaning in a `wanted` unit. It must be one value, or one for each of `equipment`."""
    term = next((meanings[unit] for unit in wanted if unit in meanings), None)
    if term is None:
        unit, term = next(iter(meanings.items()))
        cause = f"{quoted(term.text)} is {unit.noun}, and {wanted[0].noun} is needed."
        fix = "Check the unit of each number in it."
        raise InputError(cause, _EXAMPLE if wanted[0] == CONDITION else fix)
    if term.equipment and term.equipment != tuple(equipment):
        cause = f"{quoted(term.text)} has a value for each of {len(term.equipment)} units."
        inside = "any(...) or all(...)" if wanted[0] == CONDITION else "min, max, mean or sum(...)"
        raise InputError(cause, f"Put it in {inside}, or name one unit.")
    return term


class _Parser:
    def __init__(self, text: str, scope: Scope) -> None:
        self.text, self.scope, self.tokens, self.at = text, scope, list(_TOKEN.finditer(text)), 0

    @property
    def next(self) -> str:
        word = self.tokens[self.at][0] if self.at < len(self.tokens) else ""
        return word.lower() if word.lower() in RESERVED else word

    def take(self) -> str:
        word, self.at = self.next, self.at + 1
        return word

    def expect(self, word: str) -> None:
        if self.next != word:
            raise self.unexpected(quoted(word))
        self.at += 1

    def since(self, start: int) -> str:
        return self.text[self.tokens[start].start() : self.tokens[self.at - 1].end()]

    def unexpected(self, wanted: str) -> InputError:
        rest = self.text[self.tokens[self.at].start() :] if self.next else ""
        cause = f"{wanted} is needed at {quoted(rest) if rest else 'the end'}."
        return InputError(cause, f"{_EXAMPLE} {_SPACES}")

    def chain(self, level: int, depth: int) -> Meanings:
        """Operands joined by the signs of one level."""
        start = self.at
        if depth > MAX_DEPTH:
            raise InputError(f"this is nested over {MAX_DEPTH} deep.", "Write it more simply.")
        if level == len(_LEVELS):
            return self.operand(depth)
        if _LEVELS[level] is _COMPARISONS and self.next == "not":
            return self.apply(self.take(), [self.chain(level, depth + 1)], start)
        left = self.chain(level + 1, depth)
        while self.next in _LEVELS[level]:
            sign = self.take()
            left = self.apply(
                sign + "=" * (sign == "="), [left, self.chain(level + 1, depth)], start
            )
            if sign in _COMPARISONS and self.next in _COMPARISONS:
                raise InputError("comparisons cannot be chained.", 'Join them with "and".')
        return left

    def operand(self, depth: int) -> Meanings:
        start = self.at
        if not self.next or self.next in _SIGNS - {"(", "-"}:
            raise self.unexpected("a point or a number")
        word = self.take()
        if word == "(":
            inner = self.chain(0, depth + 1)
            self.expect(")")
            return inner
        if word == "-" and _is_number(self.next):  # so that -4 degF is not minus what 4 degF is
            return self.number(self.take(), -1.0, start)
        if word == "-":
            return self.apply("negative", [self.chain(len(_LEVELS), depth + 1)], start)
        if _is_number(word):
            return self.number(word, 1.0, start)
        if _POINT.search(word):
            return self.point(word.strip("\"'"))
        if word in _FUNCTIONS:
            return self.call(word, start, depth)
        if word in _STATES:
            return {CONDITION: Term("number", (), _STATES[word], word)}
        if word == "elapsed":
            return {quantities.TIME: Term(word, text=word, dimension=units.TIME)}
        if word not in self.scope.values:
            fix = suggest(word, [*self.scope.values, "elapsed", *_FUNCTIONS], "names")
            fix = _SPACES if re.search(r"[-+*/]", word) else fix
            cause = f'{quoted(word)} is not a point, a function or an earlier name under "let".'
            raise InputError(cause, fix)
        return self.scope.values[word]

    def number(self, word: str, sign: float, start: int) -> Meanings:
        digits, symbol = _NUMBER.findall(word)[0]
        follows = self.next and self.next not in _SIGNS and not _POINT.search(self.next)
        if not symbol and follows and not _is_number(self.next):
            symbol = self.take()
        found = quantities.read_quantity(sign * float(digits), symbol)
        if not all(abs(value) < 1e30 for value in found.values()):
            raise InputError(f"{quoted(self.since(start))} is too large.", "Check its digits.")
        known = {NUMBER: units.SHARE, quantities.TIME: units.TIME} if symbol else {}
        if TEMPERATURE in found:
            known = {TEMPERATURE: units.TEMPERATURE, DIFFERENCE: units.DIFFERENCE}
        return {
            unit: Term("number", (), value, self.since(start), dimension=known.get(unit))
            for unit, value in found.items()
        }

    def point(self, glob: str) -> Meanings:
        try:
            wire = self.scope.wire(glob)
        except InputError as error:
            joined = re.search(r"\.[a-z_]+[-+*/][\w(]", glob)
            raise InputError(error.cause, f"{error.fix} {_SPACES * bool(joined)}".strip()) from None
        point, several = wire.block.point, tuple(wire.names) if len(wire.names) > 1 else ()
        term = Term("point", (), glob, glob, several, point.dimension)
        is_flag = (
            point.dimension is units.NUMBER and point.kind != "measurement" and point.high == 1
        )
        return dict.fromkeys([CONDITION] * is_flag + [quantities.unit_of(point.dimension)], term)

    def call(self, name: str, start: int, depth: int) -> Meanings:
        self.expect("(")
        if name == "active":
            if (other := self.take()) not in self.scope.sequences:
                fix = suggest(other, self.scope.sequences, "sequences")
                raise InputError(f"there is no sequence {quoted(other)}.", fix)
            self.expect(")")
            return {CONDITION: Term(name, (), other, self.since(start))}
        parts = [self.chain(0, depth + 1)]
        while self.next == ",":
            self.take()
            parts.append(self.chain(0, depth + 1))
        self.expect(")")
        if len(parts) != _FUNCTIONS[name] and name not in ("min", "max"):
            cause = f"{name} takes {_FUNCTIONS[name]}, and is given {len(parts)} values."
            raise InputError(cause, "Write clamp(x, low, high), if(test, a, b), or NAME(x).")
        return self.apply(name + " of" * (name in _OVER_A_GLOB and len(parts) == 1), parts, start)

    def apply(self, operation: str, operands: Sequence[Meanings], start: int) -> Meanings:
        """Every meaning of an operation on these."""
        text, firsts = self.since(start), [next(iter(each.values())) for each in operands]
        if sum(term.size for term in firsts) >= MAX_TERMS:
            raise InputError(f"this has over {MAX_TERMS} terms.", "Use globs, or split it.")
        groups = {term.equipment for term in firsts} - {()}
        if len(groups) > 1:
            cause = f"{quoted(text)} joins globs that do not match the same equipment."
            raise InputError(cause, "Put each in any, all, min, max, mean or sum(...).")
        equipment = groups.pop() if groups and not operation.endswith(" of") else ()
        alike = [] if operation in ("*", "/") else firsts[operation == "if" :]
        dimension = next((term.dimension for term in alike if term.dimension), None)
        if operation in ("*", "/") and sum(t.dimension is units.SHARE for t in firsts) == 1:
            dimension = units.SHARE
        found: Meanings = {}
        for chosen in _combinations(operation, operands):
            if (unit := _result(operation, chosen)) is not None:
                parts = tuple(each[u] for each, u in zip(operands, chosen, strict=True))
                shown = _shown_as(unit, units.NUMBER if operation == "count of" else dimension)
                term = Term(operation, parts, None, text, equipment, shown)
                if found.setdefault(unit, term) is not term:
                    _refuse_two_scales(term)
        if not found:
            raise _mismatch(operation, text, operands)
        for term in alike if dimension is units.SHARE else ():
            refuse_bare_percentage(term)
        if any(t.is_constant and not math.isfinite(t.constant()) for t in found.values()):
            raise InputError(f"{quoted(text)} has no finite value.", "Do not divide by zero.")
        return found


def refuse_bare_percentage(term: Term) -> None:
    """Where a share is meant, "40" is forty times the whole, and surely a slip."""
    if term.operation == "number" and term.dimension is None and abs(term.value) > 1:
        fix = f"Write {quoted(term.text + '%')}."
        raise InputError(f"{quoted(term.text)} has no unit, and a percentage is needed.", fix)


def _refuse_two_scales(term: Term) -> None:
    """On one scale it is all the same which degrees are differences. On two it is not."""
    degrees = (units.TEMPERATURE, units.DIFFERENCE)
    numbers = (t for t in term.walk() if t.operation == "number" and t.dimension in degrees)
    if len({"f" in number.text.lower() for number in numbers}) > 1:
        cause = f"in {quoted(term.text)} it is not clear which degrees are a difference."
        raise InputError(cause, "Write differences in K, or keep to one of degC and degF.")


def _is_number(word: str) -> bool:
    return bool(_NUMBER.match(word)) and not _POINT.search(word)


def _shown_as(unit: Unit, dimension: units.Dimension | None) -> units.Dimension | None:
    fits = (dimension, dimension.difference) if dimension else ()
    return next((each for each in fits if quantities.unit_of(each) == unit), None)


def _combinations(operation: str, operands: Sequence[Meanings]) -> list[tuple[Unit, ...]]:
    if operation in ("min", "max"):  # of any number of operands, which must be alike
        return [(u,) * len(operands) for u in operands[0] if all(u in each for each in operands)]
    return list(itertools.product(*operands))


_OF_TEMPERATURES: Mapping[tuple[object, ...], Unit] = {
    ("+", TEMPERATURE, DIFFERENCE): TEMPERATURE,
    ("+", DIFFERENCE, TEMPERATURE): TEMPERATURE,
    ("-", TEMPERATURE, DIFFERENCE): TEMPERATURE,
    ("-", TEMPERATURE, TEMPERATURE): DIFFERENCE,
}


def _result(operation: str, given: Sequence[Unit]) -> Unit | None:
    """The unit of an operation on values in these, if it has a meaning."""
    first, alike, scale = given[0], len(set(given)) == 1, not any(unit.mark for unit in given)
    match operation:
        case "and" | "or" | "not" | "any of" | "all of":
            return first if alike and first == CONDITION else None
        case "count of":
            return NUMBER if first == CONDITION else None
        case "==" | "!=":
            return CONDITION if alike else None
        case "<" | "<=" | ">=" | ">":
            return CONDITION if alike and first != CONDITION else None
        case "*" | "/":
            return first.times(given[1], 1 if operation == "*" else -1) if scale else None
        case "+" | "-" | "negative" | "abs" | "sum of":
            return first if alike and scale else _OF_TEMPERATURES.get((operation, *given))
        case "if":
            return given[1] if first == CONDITION and given[1] == given[2] else None
        case "bad":
            return CONDITION
        case "initial":
            return first
    return first if alike and first != CONDITION else None


def _mismatch(operation: str, text: str, operands: Sequence[Meanings]) -> InputError:
    firsts = [next(iter(each.items())) for each in operands[:4]]
    what = ", and ".join(f"{quoted(term.text, 40)} is {unit.noun}" for unit, term in firsts)
    fix = "Give each number its unit. What is compared or added must be of one kind."
    if operation in ("and", "or", "not", "any of", "all of", "count of"):
        fix = f"{quoted(operation.split()[0])} takes conditions. {_EXAMPLE}"
    elif operation in ("*", "/", "negative", "abs", "sum of"):
        fix = "A temperature cannot be scaled: subtract another first. For a condition use if(...)."
    return InputError(f"the units of {quoted(text)} do not agree: {what}.", fix)
