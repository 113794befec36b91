"""`twin control`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from plant.base.errors import InputError
from twin.cli import notify, options, outlets


@outlets.serves_http
def control(
    context: Context,
    site: options.SiteArgument,
    point_map: options.Map,
    arm: Annotated[
        bool, Option("--arm", help="Write to the building: the map's command rows, and no others.")
    ] = False,
    priority: Annotated[
        int | None,
        Option(
            "--priority",
            metavar="N",
            help="The BACnet write priority; 9 for caps and 7 for the rest by default.",
        ),
    ] = None,
    data: Annotated[
        Path | None,
        Option(
            "--data",
            metavar="DIR",
            help="Keep the log and the latches here; MAP.control by default.",
        ),
    ] = None,
    reset: Annotated[
        list[str] | None,
        Option(
            "--reset",
            metavar="NAME",
            help="Only clear the latch of this rack or section, such as A073.",
        ),
    ] = None,
    isolate: Annotated[
        list[str] | None,
        Option(
            "--isolate",
            metavar="NAME",
            help="Only isolate this rack or section, which waits for a second signal.",
        ),
    ] = None,
    name: Annotated[
        str | None,
        Option("--name", metavar="NAME", help="Who resets or isolates; your login by default."),
    ] = None,
    note: Annotated[
        str | None, Option("--note", metavar="TEXT", help="Why, for the log and the audit trail.")
    ] = None,
    wet: Annotated[
        list[str] | None,
        Option(
            "--wet",
            metavar="NAME",
            help="Arm although it reads as wet, or as isolated. A leak is acted on.",
        ),
    ] = None,
    no_watchdog: Annotated[
        bool, Option("--no-watchdog", help="Arm although the map has no heartbeat.")
    ] = False,
    forget: Annotated[
        list[str] | None,
        Option(
            "--forget",
            metavar="POINT",
            help="Stop keeping track of this held command, which has been released by hand.",
        ),
    ] = None,
    http: outlets.Http = "off",
    bacnet: outlets.ReadOnlyBacnet = None,
    modbus: outlets.ReadOnlyModbus = None,
    host: outlets.Host = outlets.LOOPBACK,
    rate: options.Rate = None,
    allow_host: outlets.AllowHost = None,
    bacnet_base: outlets.DeviceBase = 300_000,
    bacnet_network: outlets.Network = 3000,
    bacnet_recipient: outlets.Recipients = None,
    urls: notify.Urls = None,
    repeat: notify.Repeat = "10 min",
    link: notify.Link = None,
    settings: options.Settings = None,
    *,
    web: outlets.Web,
) -> None:
    """Run the leak and throttle controllers on a real building. Without --arm, a dry run.

    For example: twin control hall --map map.csv --arm

    What it serves is read-only. --rate paces writes too, except a leak's. It is no substitute for
    hard-wired safety interlocks.
    """
    if priority is not None and (priority == 6 or not 1 <= priority <= 16):
        fix = "Give 1 to 16, but not 6, which BACnet reserves."
        raise InputError(f"{priority} is not a priority to write at.", fix, "--priority")
    folder = data or point_map.parent / f"{point_map.name}.control"
    if reset or isolate:
        if arm or (reset and isolate):
            cause, fix = "this is a command of its own.", "Leave out --arm, and give one at a time."
            raise InputError(cause, fix, "--reset" if reset else "--isolate")
        from twin.control.folder import ask_isolation, ask_reset

        ask = ask_reset if reset else ask_isolation
        names = ask(folder, reset or isolate or [], name or "", note or "")
        what = f"{'reset' if reset else 'isolate'} {', '.join(names)}"
        return print(f"The armed controller will {what}: now, or when it next starts.")
    if name or note:
        fix = "Give it with --reset or --isolate."
        raise InputError("there is nothing to sign.", fix, "--name" if name else "--note")

    import asyncio

    from twin.api.running import load_site
    from twin.control import process
    from twin.control.arming import Confirmations
    from twin.mapping.point_map import read_point_map
    from twin.wire.addresses import Numbering

    plant = load_site(site).changed(options.layers(settings))
    mapped = read_point_map(point_map, plant)
    paging = notify.paging(urls, repeat, link)
    source = context.get_parameter_source("http")
    if paging.notifiers and source and source.name == "DEFAULT":
        http = "8082"  # a page must lead to where it can be acknowledged
    ports = {"http": http, "bacnet": bacnet or "off", "modbus": modbus or "off"}
    numbering = Numbering(bacnet_base, bacnet_network)
    with outlets.read_only(
        host, ports, numbering, allow_host or [], bacnet_recipient, web
    ) as where:
        confirmed = Confirmations(wet or (), forget or (), no_watchdog) if arm else None
        where = replace(where, paging=paging)
        return asyncio.run(process.run(plant, mapped, folder, confirmed, priority, rate, where))
