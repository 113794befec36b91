"""Flags that several commands take together, and get as one value."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

Command = Callable[..., None]


def group(keyword: str, make: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that gives a command the parameters of `make`, and its result as `keyword`."""

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own[keyword]
        flags = inspect.signature(make, eval_str=True).parameters

        @functools.wraps(command)
        def with_flags(**given: Any) -> None:
            made = make(**{name: given.pop(name) for name in flags})
            command(**given, **{keyword: made})

        both = [*own.values(), *flags.values()]
        with_flags.__signature__ = inspect.Signature(both)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in both}
        return with_flags

    return decorate
