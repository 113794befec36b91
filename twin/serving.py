"""One process that serves a live plant, or a real building, on every protocol."""

from __future__ import annotations

import asyncio
import contextlib
import errno
import os
import signal
import socket
import sys
from collections.abc import Coroutine, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from fastapi import APIRouter

from plant.base.errors import InputError, quoted
from plant.base.wording import span
from scenarios.case import Case
from twin.field.mirror import Mirror
from twin.http import listener
from twin.http.app import build_app
from twin.http.drills import Simulated
from twin.http.guard import Access, Guard
from twin.http.request import Served
from twin.live.access import Writers, is_loopback
from twin.live.clock import Clock
from twin.live.plant import LivePlant
from twin.live.terminal import printer
from twin.live.watchdog import Watchdog
from twin.paging.pager import Paging, page
from twin.wire.addresses import Addresses, Numbering
from twin.wire.bacnet.server import BacnetServer
from twin.wire.modbus import ModbusServer
from twin.wire.mqtt import DSX, Exchange, MqttLink

Job = Coroutine[Any, Any, None]


@dataclass(frozen=True)
class Outlets:
    """Where a plant is served, and to whom. `sockets` are by protocol, and are already bound."""

    host: str
    sockets: dict[str, socket.socket]
    writers: Writers
    numbering: Numbering
    token: str = ""
    names: list[str] = field(default_factory=list)
    bbmd: tuple[str, int] | None = None
    exchange: Exchange | None = None
    access: Access = field(default_factory=Access)
    token_is_generated: bool = False
    recipients: Sequence[tuple[str, int]] = ()
    paging: Paging = field(default_factory=Paging)


def bind(host: str, port: int, protocol: str) -> socket.socket:
    """A socket for "http", "modbus" or "bacnet". Port 0 is any that is free."""
    datagrams = protocol == "bacnet"
    bound = socket.socket(type=socket.SOCK_DGRAM if datagrams else socket.SOCK_STREAM)
    try:
        # On a datagram socket, and on Windows, this would let two servers share the port.
        if not datagrams and os.name == "posix":
            bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        bound.bind((host, port))
        if not datagrams:
            bound.listen(512)
    except (OSError, UnicodeError) as error:
        bound.close()
        if getattr(error, "errno", None) in (errno.EADDRINUSE, errno.EACCES):
            why = "is in use" if getattr(error, "errno", 0) == errno.EADDRINUSE else "needs root"
            fix = f'Give another, as in --{protocol} {port % 60000 + 1024}, or "off".'
            raise InputError(f"port {port} on {host} {why}.", fix, f"--{protocol}") from None
        fix = "Give one of its IPv4 addresses, or 0.0.0.0 for all of them."
        raise InputError(f"{quoted(host)} is not this machine.", fix, "--host") from None
    return bound


async def serve(
    case: Case, folder: Path | None, speed: float, outlets: Outlets, watchdog: float = 10.0
) -> None:
    """Serve a simulated plant until interrupted, and then store everything."""
    live = LivePlant(case, folder, (DSX,) if outlets.exchange else ())
    served = Simulated(live, Clock(live, speed), Addresses(live.directory, outlets.numbering), {})
    jobs = [served.clock.run(), live.keep_saved(), Watchdog(live, watchdog).run()]
    if outlets.exchange:
        link = MqttLink(live, outlets.exchange)
        jobs += [link.serve(served.links), link.watch()]
    pace = "paused" if not speed else "in real time" if speed == 1 else f"at speed {speed:g}"
    resumed = f", resumed at {span(live.time)}" * live.resumed
    headline = f"Serving {live.site.name} {pace}{resumed}: {live.directory.size:,} points."
    failure = await run(served, outlets, headline, jobs)
    # A failure may have come in the middle of a step, which is no state to go on from.
    await live.close(save=failure is None)
    if failure:
        raise failure


async def run(
    served: Served,
    outlets: Outlets,
    headline: str,
    jobs: Sequence[Job],
    routers: Sequence[APIRouter] = (),
) -> BaseException | None:
    """Serve beside the jobs until interrupted, or until one ends. Returns its failure, if any."""
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this instead
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    jobs = [*_protocols(served, outlets, routers), *jobs, _report(served)]
    if isinstance(live := served.live, Mirror):
        paging = outlets.paging
        jobs += [
            page(live, each, paging.repeat, _link(outlets), paging.system)
            for each in paging.notifiers
        ]
    tasks = [asyncio.create_task(job) for job in (*jobs, stop.wait())]
    print(headline, *_banner(served, outlets), sep="\n", flush=True)
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    return next(filter(None, (task.exception() for task in done)), None)


def _protocols(served: Served, outlets: Outlets, routers: Sequence[APIRouter]) -> list[Job]:
    live, sockets, jobs = served.live, outlets.sockets, []
    if "bacnet" in sockets:
        bacnet = BacnetServer(
            live,
            served.addresses,
            outlets.writers,
            sockets["bacnet"],
            outlets.bbmd,
            outlets.recipients,
        )
        jobs.append(bacnet.serve(served.links))
    if "modbus" in sockets:
        jobs.append(ModbusServer(live, served.addresses, outlets.writers).serve(sockets["modbus"]))
    if "http" in sockets:
        app = build_app(served, routers)
        access = outlets.access
        guard = Guard(app, outlets.host, outlets.token, outlets.names, served.note_refusal, access)
        jobs.append(listener.serve(guard, sockets["http"], access.tls))
    return jobs


def _banner(served: Served, outlets: Outlets) -> list[str]:
    lines: list[str] = []
    where = {name: "{}:{}".format(*each.getsockname()) for name, each in outlets.sockets.items()}
    access = "" if outlets.writers.networks else "  (read-only: see --allow-write)"
    access = access if isinstance(served, Simulated) else "  (read-only)"
    if "http" in where:
        url = f"{outlets.access.scheme}://{where['http'].replace('0.0.0.0', '127.0.0.1')}/"
        lines += [f"Console:     {url}{_token_hint(outlets)}"]
        lines += [f"API:         {url}docs"]
    if "bacnet" in where:
        lines += [f"BACnet/IP:   {where['bacnet']}{access}"]
    if "modbus" in where:
        lines += [f"Modbus TCP:  {where['modbus']}{access}"]
    if exchange := outlets.exchange:
        broker = exchange.broker
        lines += [
            f"MQTT:        to {broker.host}:{broker.port}, requests from {exchange.integration}"
        ]
    if not isinstance(served, Simulated):
        names = ", ".join(each.name for each in outlets.paging.notifiers)
        lines += [f"Paging:      {names or 'nobody: see --notify'}"]
    return [*lines, "Ctrl-C stops it."]


def _link(outlets: Outlets) -> str:
    """The console's address, for someone who is elsewhere. It never holds the token."""
    if outlets.paging.link or "http" not in outlets.sockets:
        return outlets.paging.link
    host, port = outlets.sockets["http"].getsockname()
    if not is_loopback(host):
        host = next(iter(outlets.names), socket.gethostname() if host == "0.0.0.0" else host)
    return f"{outlets.access.scheme}://{host}:{port}/"


def _token_hint(outlets: Outlets) -> str:
    """Only a token that we generated is shown, and only on a terminal, never in a log."""
    if not outlets.token_is_generated:
        return "  (add ?token= and the value of TWIN_TOKEN)" * bool(outlets.token)
    if sys.stdout and sys.stdout.isatty():
        return f"?token={outlets.token}"
    return "  (locked: set TWIN_TOKEN, or start it on a terminal to be shown a token)"


async def _report(served: Served) -> None:
    """Say on stderr when something goes wrong, and when it has recovered."""
    before: dict[str, str] = {}
    with printer(sys.stderr) as say:
        while True:
            await asyncio.sleep(1.0)
            problems = served.problems()
            for name in before | problems:
                if problems.get(name) != before.get(name):
                    say(f"{name}: {problems.get(name, 'recovered')}")
            before = problems
