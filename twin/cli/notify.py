"""`twin notify`, and the flags of the commands that page."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from plant.base.errors import InputError, within

if TYPE_CHECKING:
    from twin.paging.notifier import Notifier
    from twin.paging.pager import Paging

_VARIABLE = "TWIN_NOTIFY"

Urls = Annotated[
    list[str] | None,
    Option(
        "--notify",
        metavar="URL",
        help=f"Page through this Apprise URL. Give those that hold secrets in {_VARIABLE}.",
    ),
]
Repeat = Annotated[
    str,
    Option("--notify-every", metavar="TIME", help="Repeat a page that nobody has acknowledged."),
]
Link = Annotated[
    str | None,
    Option("--link", metavar="URL", help="The console's address, as a page is to give it."),
]


def _notifiers(urls: list[str] | None, flag: str = "--notify") -> list[Notifier]:
    from twin.paging.notifier import Notifier

    given = urls or os.environ.get(_VARIABLE, "").split()
    with within(flag if urls else _VARIABLE):
        return [Notifier(url, number) for number, url in enumerate(given, 1)]


def paging(urls: list[str] | None, repeat: str, link: str | None) -> Paging:
    """What the three flags ask for."""
    from plant.base.spec import bounded
    from plant.base.units import TIME
    from twin.paging.pager import Paging

    if link and not re.fullmatch(r"https?://[^\s?@]+", link):
        fix = "Write it as https://twin.example.com/, with no token or password."
        raise InputError("this is not a plain address.", fix, "--link")
    with within("--notify-every"):
        seconds = bounded(repeat, TIME, "5 s", "24 h")
    return Paging(_notifiers(urls), seconds, link or "")


def notify(
    urls: Annotated[
        list[str] | None,
        Argument(
            metavar="[URL]...",
            help=f"Apprise URLs; by default, those in {_VARIABLE}.",
        ),
    ] = None,
) -> None:
    """Send a test page.

    For example: twin notify json://127.0.0.1:9000/
    """
    import asyncio

    from twin.paging.notifier import Page

    if not (notifiers := _notifiers(urls, "twin notify")):
        raise InputError("there is nobody to page.", f"Give a URL, or set {_VARIABLE}.", "URL")
    test = Page("ridethrough: a test page", "Alarms will reach you this way.", "info")
    failed = False
    for each in notifiers:
        why = asyncio.run(each.send(test))
        print(f"{each.name}: {f'not sent: {why}' if why else 'sent'}.")
        failed |= bool(why)
    raise typer.Exit(failed)
