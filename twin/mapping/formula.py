"""Arithmetic over a map's sources. It is parsed here, and never run as code."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from plant.base.errors import InputError, quoted
from twin.mapping.sources import Source, parse_source

MAX_DEPTH = 20

_OPERATIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_SCHEME = r"(?:trend ?:|(?:bacnet|modbus|prometheus(?:\+https)?|redfish(?:\+http)?|mqtts?)://)"
_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?"
_TOKEN = re.compile(rf"\s*(?:(?P<source>{_SCHEME})|(?P<number>{_NUMBER})|([-+*/()]))", re.I)
_QUOTED = re.compile(r"""\s*("(?:[^"]|"")*"|'(?:[^']|'')*')""")
# Names hold spaces, dashes and slashes, so a sign ends one only if an operand follows it.
_END = re.compile(
    rf"[-+*/][\s(-]{{0,50}}(?:{_NUMBER}\s*[-+*/][\s(]*)?{_SCHEME}"
    rf"|(?<=\s)[-+*/]\s[\s(-]{{0,50}}{_NUMBER}\s*(?:$|[-+*/)])",
    re.IGNORECASE,
)
_FIX = (
    'Write it like "trend:kW_1 + trend:kW_2", with spaces round each sign. '
    "Put a name that looks like arithmetic in quotes: trend:'AHU - 1'."
)


@dataclass(frozen=True)
class Formula:
    """Sources, numbers and signs, in postfix order."""

    text: str
    steps: tuple[Source | float | str, ...]

    @property
    def sources(self) -> tuple[Source, ...]:
        """Each source once, in the order written."""
        return tuple(dict.fromkeys(step for step in self.steps if isinstance(step, Source)))

    @property
    def keeps_unit(self) -> bool:
        """Whether it is only one source, or sums and differences of several."""
        return all(isinstance(step, Source) or step in ("+", "-") for step in self.steps)

    def evaluate(self, values: Mapping[Source, Any]) -> Any:
        """Its value, from a number or an array for each source. NaN where it divides by zero."""
        stack: list[Any] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, str):
                    stack[-2:] = [_OPERATIONS[step](*stack[-2:])]
                else:
                    stack.append(step if isinstance(step, float) else values[step])
        return np.where(np.isfinite(stack[0]), stack[0], np.nan)


def parse_formula(text: str) -> Formula:
    """Read one source, or sources and numbers joined by + - * / and brackets."""
    if not re.search(_SCHEME, text, re.IGNORECASE):
        parse_source(text)  # which says what a source is
    tokens = _tokens(text)[::-1]
    steps: list[Source | float | str] = []
    wrong = InputError(f"{quoted(text, 200)} is not arithmetic that can be read.", _FIX)

    def chain(signs: tuple[str, str], depth: int) -> None:
        def operand() -> None:
            chain(("*", "/"), depth) if "+" in signs else factor(depth)

        operand()
        while tokens and tokens[-1] in signs:
            sign = tokens.pop()
            operand()
            steps.append(sign)

    def factor(depth: int) -> None:
        if not tokens or depth > MAX_DEPTH:
            raise wrong
        token = tokens.pop()
        if token == "-":
            factor(depth + 1)
            steps.extend((-1.0, "*"))
        elif token == "(":
            chain(("+", "-"), depth + 1)
            if not tokens or tokens.pop() != ")":
                raise wrong
        elif isinstance(token, str):
            raise wrong
        else:
            steps.append(token)

    chain(("+", "-"), 0)
    if tokens:
        raise wrong
    return Formula(text, tuple(steps))


def trend_source(column: str) -> str:
    """The text of the source that is this column, in quotes if it needs them."""
    plain = f"trend:{column}"
    if column[:1] not in "\"'" and _source_end(plain, len("trend:")) == len(plain):
        return plain
    return "trend:'{}'".format(column.replace("'", "''"))


def _tokens(text: str) -> list[Source | float | str]:
    tokens: list[Source | float | str] = []
    at = 0
    while at < len(text.rstrip()):
        if not (found := _TOKEN.match(text, at)):
            raise InputError(f"{quoted(text[at:].strip())} is not a source or a number.", _FIX)
        at = found.end()
        if found["source"]:
            at = _source_end(text, at)
            tokens.append(parse_source(text[found.start("source") : at].strip()))
        else:
            tokens.append(float(found["number"]) if found["number"] else found[3])
    return tokens


def _source_end(text: str, start: int) -> int:
    if in_quotes := _QUOTED.match(text, start):
        return in_quotes.end()
    depth = 0
    for at in range(start, len(text)):
        depth += {"(": 1, ")": -1}.get(text[at], 0)
        if depth < 0 or (not depth and _END.match(text, at)):
            return at
    return len(text)
