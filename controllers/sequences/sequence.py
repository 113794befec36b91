"""A sequence that has been read and checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from controllers.sequences.terms import Term

WHEN, UNTIL, MEASURE, SETPOINT = "when", "until", "pi.measure", "pi.setpoint"
LOOP = "pi.output"
"""The name of the loop's output. The others are "write.1" and so on, like their terms."""


@dataclass(frozen=True)
class Loop:
    """A PI loop's settings, in SI. `sign` is 1 for direct action, and -1 for reverse."""

    sign: float
    gain: float
    integral_gain: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Sequence:
    """Its `inputs` and `outputs` name globs, as a `Controller`'s do."""

    name: str
    terms: Mapping[str, Term]
    inputs: Mapping[str, str]
    outputs: Mapping[str, str]
    loop: Loop | None
    delay: float
    release_delay: float
    release_rate: float
    """In SI for each second, and infinite if it lets go at once."""
    latch: bool
    period: float
    priority: str

    per_building = False

    def __deepcopy__(self, memo: object) -> Sequence:
        return self

    def layout(self) -> tuple[object, ...]:
        """What the members of an ensemble must agree on: all but the numbers."""
        forms = tuple((name, term.form()) for name, term in self.terms.items())
        return self.name, forms, tuple(self.outputs.items()), self.latch, self.period, self.priority
