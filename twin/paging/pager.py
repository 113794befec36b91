"""Watches a building's alarms, and pages. Each notifier goes at its own pace."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from time import monotonic

from plant.base.log import Entry
from plant.base.wording import System, count, first_few, printable, restate, span
from twin.field.mirror import Mirror
from twin.paging.notifier import Notifier, Page
from twin.paging.schedule import Listed, Schedule, is_critical

_LOOK, _MOST_LINES = 0.5, 8


@dataclass(frozen=True)
class Paging:
    """Whom to page, how often to repeat [s], the console's address if given, and the units."""

    notifiers: Sequence[Notifier] = ()
    repeat: float = 600.0
    link: str = ""
    system: System = "si"


async def page(
    live: Mirror, notifier: Notifier, repeat: float, link: str, system: System = "si"
) -> None:
    """Page through one notifier until cancelled."""
    schedule, version, listed = Schedule(repeat), -1, []
    if notifier.name in live.alarms.causes("site.field.alarm_notifier"):
        live.undelivered[notifier.name] = "it has delivered nothing since before the restart"
        schedule.tried([], monotonic() - repeat, delivered=False)  # so it is tried at once
    while True:
        await asyncio.sleep(_LOOK)
        if version != live.alarms.version:
            version, listed = live.alarms.version, live.alarms.listed()
        if (alarms := schedule.due(listed, monotonic())) is None:
            continue
        context = live.context({each["point"] for each in alarms if each["active"]})
        if alarms:
            age = max(round(live.time - alarms[0]["since"]), 0)
            context.append(f"The first of these was raised {span(age)} ago.")
        message = compose(live.site.name, alarms, [restate(each, system) for each in context], link)
        why = await notifier.send(message)
        schedule.tried(alarms, monotonic(), delivered=not why)
        if not why or why != live.undelivered.get(notifier.name):
            action, reason = ("not paged", why) if why else ("paged", message.title)
            words = f"{notifier.name}: {reason}"
            live.log([Entry(0, live.time, "paging", "site.field", action, words)])
        live.undelivered[notifier.name] = why


def compose(site: str, alarms: Sequence[Listed], context: Sequence[str], link: str) -> Page:
    """A page with a line for each kind of alarm, in their order.

    The time left and the link follow the first, since some services cut a message short.
    """
    kinds: dict[tuple[str, str], list[str]] = {}
    for each in alarms:
        state = each["severity"].capitalize() if each["active"] else "Cleared"
        kinds.setdefault((state, each["message"]), []).append(each["equipment"])
    lines = [f"{state}: {_about(names)}{words}." for (state, words), names in kinds.items()]
    active = [each for each in alarms if each["active"]]
    if not alarms:
        lines = ["This tests a notifier that failed. The console has the alarms."]
    first, rest = lines[0], lines[1:_MOST_LINES]
    if more := lines[_MOST_LINES:]:
        rest.append(f"And {count(len(more), 'other kind')} of alarm.")
    others = f" (+{len(alarms) - 1:,} more)" * (len(alarms) > 1)
    sent = f"{datetime.now().astimezone():%F %T %Z}."
    sent += " This is repeated until it is acknowledged." * bool(active)
    body = [first, *context[:1], *filter(None, [link]), *rest, *context[1:], sent]
    calm = "success" if alarms else "info"
    kind = "failure" if is_critical(active) else "warning" if active else calm
    title = f"{site}: {first.removesuffix('.')[:150]}{others}"
    return Page(_line(title), "\n".join(map(_line, body)), kind)


def _line(text: str) -> str:
    return printable(" ".join(text.split()))


def _about(names: Sequence[str]) -> str:
    return "" if names[0].startswith("site.") else f"{first_few(names, 4)}: "
