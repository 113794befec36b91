"""Go on reading after a fault, so that all of a file's faults are told at once."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from plant.base.errors import Faults, InputError

_FOUND: ContextVar[list[InputError] | None] = ContextVar("faults", default=None)


@contextmanager
def gathering() -> Iterator[None]:
    """At the end of the block, raise the faults that were deferred in it and any that ended it."""
    found: list[InputError] = []
    token = _FOUND.set(found)
    try:
        with deferring():
            yield
    finally:
        _FOUND.reset(token)
    if found:
        raise found[0] if len(found) == 1 else Faults(distinct(found))


def defer(error: InputError) -> None:
    """Keep a fault for the end of `gathering`. Outside that, raise it now."""
    if (found := _FOUND.get()) is None:
        raise error
    found.append(error)


@contextmanager
def deferring() -> Iterator[None]:
    """Defer a fault in the block, and go on after it."""
    try:
        yield
    except InputError as error:
        defer(error)


def distinct(errors: Iterable[InputError]) -> list[InputError]:
    """A key of a file that several parts inherit is faulted once."""
    found: dict[object, InputError] = {}
    for each in (each for error in errors for each in getattr(error, "errors", [error])):
        where = re.fullmatch(r"(.*?, line \d+): .*?(\w+)", each.place)
        found.setdefault((where.groups() if where else each.place, each.cause), each)
    return list(found.values())
