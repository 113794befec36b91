"""`twin points`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

from typer import Option

from plant.base.errors import InputError
from twin.cli import options, outlets


def points(
    site: options.SiteArgument,
    out: Annotated[
        Path | None, Option("--out", metavar="FILE.csv", help="Write it here, not to the screen.")
    ] = None,
    ede: Annotated[
        bool, Option("--ede", help="As a BACnet EDE file, which building systems import.")
    ] = False,
    bacnet_base: outlets.DeviceBase = 100_000,
    bacnet_network: outlets.Network = 1000,
    settings: options.Settings = None,
    server: Annotated[
        str | None,
        Option(
            "--as-map",
            metavar="SERVER",
            help="As a point map that reads it from there, such as bacnet://127.0.0.1:47808.",
        ),
    ] = None,
    match: Annotated[
        list[str] | None,
        Option("--match", metavar="GLOB", help="With --as-map, only these points."),
    ] = None,
    poll: Annotated[
        str | None, Option("--poll", metavar="TIME", help="With --as-map, how often to read them.")
    ] = None,
) -> None:
    """List every point with its BACnet and Modbus addresses.

    For example: twin points hall --out points.csv
    """
    from twin.api.running import load_site
    from twin.wire import point_list
    from twin.wire.addresses import Numbering, addresses_of

    if server and ede:
        raise InputError("a point map is not an EDE file.", "Give --as-map or --ede.", "--as-map")
    if (match or poll) and not server:
        flag = "--match" if match else "--poll"
        raise InputError("this is for a point map.", "Give --as-map too, or drop it.", flag)
    loaded = load_site(site).changed(options.layers(settings))
    addresses = addresses_of(loaded, Numbering(bacnet_base, bacnet_network))
    if server:
        point_list.write_map(addresses, server, out, match or (), poll or "")
    else:
        point_list.write(addresses, loaded.name, out, ede)
