"""The one exception for bad input, in every layer."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

_MOST_SHOWN = 40


class InputError(ValueError):
    """Something that the user gave cannot be used.

    The message names the file, the place in it, the cause and the fix::

        hall.yaml, line 12: tanks.volume: "250 kW" is a power, and a volume is needed.
        Write, for example, "250 m3" or "66000 gal".

    Parameters
    ----------
    cause : str
        What is wrong.
    fix : str, optional
        What to do about it.
    place : str, optional
        The file, line and key. Code that does not know them leaves this for its caller to add.
    """

    def __init__(self, cause: str, fix: str = "", place: str = "") -> None:
        super().__init__(cause, fix, place)
        self.cause = cause
        self.fix = fix
        self.place = place

    def at(self, place: str) -> InputError:
        """Return the same error, inside a wider place.

        Parameters
        ----------
        place : str
            What goes in front of its own place, such as the name of a file.
        """
        joint = ", " if self.place.startswith("line ") else ": "
        return InputError(self.cause, self.fix, joint.join(filter(None, (place, self.place))))

    def __str__(self) -> str:
        first = f"{self.place}: {self.cause}" if self.place else self.cause
        return f"{first}\n{self.fix}" if self.fix else first


class Faults(InputError):
    """Several errors that were found together. It reads as the first, followed by the others."""

    def __init__(self, errors: Sequence[InputError]) -> None:
        self.errors = [e for each in errors for e in getattr(each, "errors", [each])]
        first, *others = self.errors
        more = [f"There are {len(others) - _MOST_SHOWN} more."] * (len(others) > _MOST_SHOWN)
        fix = "\n".join([first.fix, *map(str, others[:_MOST_SHOWN]), *more])
        super().__init__(first.cause, fix, first.place)
        self.args = (self.errors,)

    def at(self, place: str) -> InputError:
        """Each of them, inside a wider place."""
        return Faults([each.at(place) for each in self.errors])


@contextmanager
def within(*places: str) -> Iterator[None]:
    """Put any InputError in the block inside these places, the outermost first."""
    try:
        yield
    except InputError as error:
        raise error.at(": ".join(filter(None, places))) from None


def quoted(value: object, limit: int = 60) -> str:
    """A user's text as a message shows it: in quotes, on one line, and cut short if long."""
    text = "".join(c if c.isprintable() else " " for c in str(value)[: limit + 1])
    return f'"{text[:limit]}..."' if len(text) > limit else f'"{text}"'


def suggest(word: str, known: Iterable[str], what: str = "choices") -> str:
    """The fix for an unknown name: the nearest known one, or else a short list of them."""
    by_lower = {name.lower(): name for name in known}
    word = word.lower()[:100]
    nearest = difflib.get_close_matches(word, by_lower, n=1, cutoff=0.6)
    nearest = nearest or [name for name in by_lower if len(word) > 2 and word in name][:1]
    if nearest:
        return f"Did you mean {quoted(by_lower[nearest[0]])}?"
    names = list(by_lower.values())
    shown = names if len(names) <= 40 else names[:20]
    more = f" and {len(names) - len(shown)} more" * (shown != names)
    return f"The {what} are: {', '.join(shown)}{more}."
