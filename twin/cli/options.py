"""Arguments that several subcommands share, and the progress bar."""

from __future__ import annotations

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from plant.base.errors import InputError, quoted, within
from plant.base.wording import printable
from twin.cli.terminal import progress_display

# Without a terminal, the least time between lines of progress [s].
LINE_EVERY = 5.0

if TYPE_CHECKING:
    from scenarios.files.document import Node


ScenarioName = Annotated[str, Argument(metavar="SCENARIO", help="A bundled name or a path.")]
SiteArgument = Annotated[str, Argument(metavar="SITE", help="A bundled name or a path.")]
SiteName = Annotated[
    str | None, Option("--site", metavar="SITE", help="Run on this site, not the scenario's own.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help='Change a key, as in "tanks.volume=300 m3".'),
]
Step = Annotated[str | None, Option("--step", metavar="TIME", help="The time step; 1s by default.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Seed of the sensors' noise.")]
Units = Annotated[str, Option("--units", metavar="si|us", help="Units to show results in.")]
AllowCode = Annotated[
    bool, Option("--allow-code", help="Run the Python controllers that the files name.")
]
Map = Annotated[
    Path, Option("--map", metavar="MAP", help="Ties the site's points to the building's.")
]
Command = Callable[..., None]


def _checked_rate(rate: float | None) -> float | None:
    if rate is not None and not 0.01 <= rate <= 1000:
        raise InputError(f"{rate:g} is out of range.", "Give 0.01 to 1000.", "--rate")
    return rate


Rate = Annotated[
    float | None,
    Option(
        "--rate",
        metavar="N",
        callback=_checked_rate,
        help="The most requests a second to one device. Reads go at 2 on BACnet and 20 on Modbus "
        "by default.",
    ),
]


def wall_seconds(text: str, flag: str, least: str, most: str) -> float:
    """A wait in real time, as in "30 s". A bare number is seconds."""
    from plant.base.spec import bounded
    from plant.base.units import TIME

    with suppress(ValueError):
        text = f"{float(text):g} s"
    with within(flag):
        return bounded(text, TIME, least, most)


def split_setting(text: str, flag: str, example: str) -> tuple[str, str]:
    """The two sides of KEY=VALUE."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals and value):
        fix = f'Write, for example, {flag} "{example}", in quotes if it has spaces.'
        raise InputError(f"{quoted(text)} is not KEY=VALUE.", fix, flag)
    return key, value


def layers(settings: list[str] | None, **flags: object) -> list[Node]:
    """`--set` and the flags that stand for a key, as layers of keys."""
    from scenarios.files.document import Node

    found = []
    for text in settings or ():
        key, value = split_setting(text, "--set", "tanks.volume=300 m3")
        found.append(Node.of({key: _read_value(value)}, "--set"))
    return found + [Node.of({k: v}, f"--{k}") for k, v in flags.items() if v not in (None, [])]


def _read_value(text: str) -> object:
    """Text as it is, unless it is a YAML list or section, or is in quotes."""
    from scenarios.files.yaml_text import parse_yaml

    if text[0] + text[-1] in ("[]", "{}"):
        return parse_yaml(text, "--set", Path()).plain()
    return text[1:-1] if len(text) > 1 and text[0] + text[-1] in ('""', "''") else text


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[[float], object]]:
    """A function to tell the amount done: as a bar on a terminal, or else a line now and then."""
    most = 0.0

    def furthest(done: float) -> float:
        """Work that is begun again does not move it back."""
        nonlocal most
        return (most := max(most, done))

    if not sys.stderr.isatty():
        due = monotonic() + LINE_EVERY

        def tell(done: float) -> None:
            nonlocal due
            done = furthest(done)
            if monotonic() > due:
                print(
                    f"{printable(title)}: {int(100 * done / total)}%", file=sys.stderr, flush=True
                )
                due = monotonic() + LINE_EVERY

        yield tell
        return
    from rich.markup import escape

    with progress_display() as bar:
        task = bar.add_task(escape(printable(title)), total=total)
        yield lambda done: bar.update(task, completed=furthest(done))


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

        both = [each.replace(kind=each.KEYWORD_ONLY) for each in (*own.values(), *flags.values())]
        with_flags.__signature__ = inspect.Signature(both)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {each.name: each.annotation for each in both}
        return with_flags

    return decorate
