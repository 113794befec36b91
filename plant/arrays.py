"""Parameters and state as arrays shaped (plant, unit).

The first axis runs over independent plants: every building of the first ensemble member, then
every building of the second, and so on. Nothing ever reduces across it, so one plant cannot alter
another's result. The second axis runs over the units of one kind, such as the chillers.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from plant.compiled import Out, Real, Units, each_plant, each_unit, formula
from plant.spec import Section, choices_of

Array = NDArray[Any]
T = TypeVar("T")
# Some objects' attributes, each beside a shallow copy of them.
Memory = list[tuple[dict[str, Any], dict[str, Any]]]

# Times closer than this [s] are the same instant.
INSTANT = 1e-6
# A step that is long enough to leave anything steady [s].
FOREVER = 1e12
# Keeps a division finite where its numerator vanishes too.
TINY = 1e-12


class Parameters:
    """The keys of one section as arrays, with the constants that equipment derives from them.

    A choice is stored as its index, and a size that is still to be worked out as NaN.
    """

    def __init__(self, sections: Sequence[Section], buildings: int, units: int) -> None:
        self.shape: tuple[int, int] = (len(sections) * buildings, units)
        for name in type(sections[0]).model_fields:
            values = [as_number(section, name) for section in sections]
            if isinstance(values[0], bool | int | float):
                column = np.repeat(np.array(values), buildings)[:, None]
                setattr(self, name, np.repeat(column, units, axis=1))

    if TYPE_CHECKING:  # at run time these would slow every look-up

        def __getattr__(self, name: str) -> Array: ...

        def __setattr__(self, name: str, value: Any) -> None: ...

    def __deepcopy__(self, memo: object) -> Parameters:
        return self  # constant, so a fork shares them

    def fill(self, name: str, size: Array | float) -> None:
        """Give a key that was left at `auto` its size."""
        given = getattr(self, name)
        setattr(self, name, np.where(np.isnan(given), size, given))


@cache
def _choices(kind: type[Section], name: str) -> tuple[str, ...]:
    return choices_of(kind.model_fields[name])


def as_number(section: Section, name: str) -> Any:
    """A key's value as `Parameters` stores it."""
    value = getattr(section, name)
    if choices := _choices(type(section), name):
        return choices.index(value)
    return np.nan if value is None else value


class Stateful:
    """Something whose memory is exactly its array attributes, and those of its stateful parts.

    Nothing has to be listed, so nothing can be forgotten when a run is forked or saved.
    Constants belong in `Parameters`.
    """

    def parts_with_state(self) -> dict[str, Stateful]:
        """Its stateful parts, by name."""
        return {name: value for name, value in vars(self).items() if isinstance(value, Stateful)}

    def get_state(self) -> dict[str, Array]:
        """A copy of every array, by dotted name."""
        state = {
            n: value.copy() for n, value in vars(self).items() if isinstance(value, np.ndarray)
        }
        for name, part in self.parts_with_state().items():
            state.update(prefixed(name, part.get_state()))
        return state

    def set_state(
        self, state: Mapping[str, Array], where: Array | None = None, prefix: str = ""
    ) -> None:
        """Take on a state: for all plants, or only for those marked in `where`."""
        for name, value in list(vars(self).items()):
            if isinstance(value, np.ndarray):
                setattr(self, name, blend(where, state[prefix + name], value))
        for name, part in self.parts_with_state().items():
            part.set_state(state, where, f"{prefix}{name}.")

    def remember(self) -> Memory:
        """What `undo` needs. It copies no array, since a step replaces those that it changes."""
        memory = [(vars(self), dict(vars(self)))]
        for part in self.parts_with_state().values():
            memory += part.remember()
        return memory


def undo(memory: Memory, where: Array) -> None:
    """Take the plants marked in `where` back to when `memory` was taken."""
    for now, before in memory:
        for name, old in before.items():
            if now[name] is not old and isinstance(old, np.ndarray):
                now[name] = np.where(where.reshape(-1, *[1] * (old.ndim - 1)), old, now[name])


def blend(where: Array | None, new: Array, old: Array) -> Array:
    """`new` for the plants marked in `where`, or for all, and `old` for the rest."""
    if where is None:
        return new.copy()
    if new.tobytes() == old.tobytes():
        return old
    return np.where(where.reshape(-1, *[1] * (new.ndim - 1)), new, old)


def prefixed(prefix: str, state: Mapping[str, Array]) -> dict[str, Array]:
    """A part's state under the part's name."""
    return {f"{prefix}.{name}": value for name, value in state.items()}


def unprefixed(prefix: str, state: Mapping[str, Array]) -> dict[str, Array]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name[len(start) :]: value for name, value in state.items() if name.startswith(start)}


def total(values: Array) -> Array:
    """The sum over units, shaped (plant, 1)."""
    return np.add.reduce(values, 1, keepdims=True)


def some(mask: Array) -> bool:
    """Whether a boolean array has any element set, in a tenth of the time of `mask.any()`."""
    return 1 in mask.tobytes()


def choose(where: Array, chosen: Array, other: Array) -> Array:
    """`np.where` for arrays of one shape, which costs nothing when `where` is all of a kind."""
    marks = where.tobytes()
    return other if 1 not in marks else chosen if 0 not in marks else np.where(where, chosen, other)


def soonest(now: Array, *times: Array) -> Array:
    """Each plant's earliest time that is still to come, shaped (plant, 1)."""
    joined = np.concatenate(times, axis=1)
    return np.minimum.reduce(np.where(joined > now + INSTANT, joined, np.inf), 1)[:, None]


class Memo(Generic[T]):
    """A pure function of arrays that is worked out again only when they change.

    The step, the weather and many flows hardly ever do. Results are shared: never change one.
    """

    def __init__(self, function: Callable[..., T]) -> None:
        self.function = function
        self.key: list[bytes] = []

    def __call__(self, *arrays: Array) -> T:
        key = [array.tobytes() for array in arrays]
        if key != self.key:
            self.key, self.value = key, self.function(*arrays)
        return self.value

    def forget(self) -> None:
        """Work it out again next time, whatever the arrays."""
        self.key = []


def closing(lag: Array) -> Memo[Array]:
    """For a step, the share of its gap that a first-order lag [s] closes."""
    return Memo(lambda dt: -np.expm1(-dt / lag))


@formula
def limit(values: Real, low: Real, high: Real) -> Real:
    """`np.clip` without its overhead, which on small arrays is most of its cost."""
    return np.minimum(np.maximum(values, low), high)


@formula
def slew(value: float, target: float, stroke_time: float, dt: float) -> tuple[float, float]:
    """Move towards `target` at one full stroke per `stroke_time` [s].

    Returns the value at the end of the step and its exact mean over the step.
    """
    if target == value:
        return value, value
    reach = dt / stroke_time
    end = limit(target, value - reach, value + reach)
    move = end - value
    return end, end - 0.5 * move * abs(move) / reach


@formula
def flush(turnover: float) -> tuple[float, float]:
    """Of a mixed volume's gap to its inlet: the share that a step closes, and the mean share left.

    `turnover` is what passes through in the step, against what it holds.
    """
    replaced = -math.expm1(-(turnover + TINY))
    return replaced, replaced / (turnover + TINY)


@formula
def merged(temps: Array, flows: Array, total_flow: float) -> float:
    """The temperature of many streams together; with no flow at all, that of the first."""
    excess = 0.0
    for stream in range(len(temps)):
        excess += flows[stream] * (temps[stream] - temps[0])
    return temps[0] + excess / (total_flow + TINY)


@each_unit
def mix(temp: float, flow: float, other_temp: float, other_flow: float) -> float:
    """The temperature of two streams together; with no flow at all, that of the other.

    The other stream has a check valve, so its flow counts only if it is positive.
    """
    return other_temp + (temp - other_temp) * flow / (flow + np.maximum(other_flow, 0.0) + TINY)


@formula
def summed(values: Array) -> float:
    """One plant's sum over its units."""
    so_far = 0.0
    for unit in range(len(values)):
        so_far += values[unit]
    return so_far


@each_plant
def sum_last(values: Units, /, sums: Out) -> None:
    """The sum over the last axis, at which numpy is slow if that is short."""
    sums[0] = summed(values)
