"""`twin serve`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from plant.base.errors import InputError
from twin.cli import options, outlets

if TYPE_CHECKING:
    from scenarios.case import Case
    from scenarios.files.document import Node


@outlets.serves_http
def serve(
    site: options.SiteArgument,
    scenario: Annotated[
        str | None, Option("--scenario", metavar="SCENARIO", help="Play this scenario's events.")
    ] = None,
    speed: Annotated[
        float, Option("--speed", metavar="X", help="A multiple of real time. 0 starts it paused.")
    ] = 1.0,
    http: outlets.Http = "8080",
    bacnet: Annotated[
        str, Option("--bacnet", metavar="PORT", help='Serve BACnet/IP, or "off".')
    ] = "47808",
    modbus: Annotated[
        str, Option("--modbus", metavar="PORT", help='Serve Modbus TCP, or "off".')
    ] = "5020",
    host: outlets.Host = outlets.LOOPBACK,
    data: Annotated[
        Path | None,
        Option("--data", metavar="DIR", help="Keep the plant and its history here, and resume."),
    ] = None,
    allow_write: Annotated[
        list[str] | None,
        Option(
            "--allow-write",
            metavar="ADDR",
            help="An address or network that may write over BACnet and Modbus. Off loopback, "
            "nobody may without it.",
        ),
    ] = None,
    allow_host: outlets.AllowHost = None,
    bacnet_base: outlets.DeviceBase = 100_000,
    bacnet_network: outlets.Network = 1000,
    bacnet_recipient: outlets.Recipients = None,
    bbmd: Annotated[
        str | None,
        Option(
            "--bbmd", metavar="HOST[:PORT]", help="Register with this BBMD as a foreign device."
        ),
    ] = None,
    mqtt: Annotated[
        str | None,
        Option(
            "--mqtt",
            metavar="BROKER",
            help="Publish DSX Exchange topics to HOST:PORT or mqtts://USER@HOST. A password goes "
            "in TWIN_MQTT_PASSWORD, and a client certificate in TWIN_MQTT_CERT and TWIN_MQTT_KEY.",
        ),
    ] = None,
    mqtt_integration: Annotated[
        str,
        Option(
            "--mqtt-integration",
            metavar="NAME",
            help="The integration whose isolation requests are obeyed.",
        ),
    ] = "cluster",
    mqtt_racks: Annotated[
        Path | None,
        Option(
            "--mqtt-racks",
            metavar="FILE.csv",
            help="The IT side's identifiers for the racks, in the columns rack and id.",
        ),
    ] = None,
    watchdog: Annotated[
        str,
        Option(
            "--watchdog",
            metavar="TIME",
            help="Take control back once an outside controller's heartbeat stops for this long.",
        ),
    ] = "10s",
    settings: options.Settings = None,
    step: options.Step = None,
    seed: options.Seed = None,
    allow_code: options.AllowCode = False,
    *,
    web: outlets.Web,
) -> None:
    """Run a plant live, on BACnet/IP, Modbus TCP and HTTP, with its console.

    For example: twin serve hall --scenario outage --speed 10

    SITE may also be a folder that --data wrote, to go on with the plant in it.
    """
    import asyncio

    from twin import serving
    from twin.live import folder
    from twin.live.access import Writers
    from twin.live.clock import FASTEST
    from twin.wire.addresses import Numbering, addresses_of
    from twin.wire.mqtt import Exchange
    from twin.wire.rack_ids import read_rack_ids

    if not 0 <= speed <= FASTEST:
        raise InputError(f"{speed:g} is not a speed.", f"Give 0 to {FASTEST:,.0f}.", "--speed")
    patience = options.wall_seconds(watchdog, "--watchdog", "1 s", "1 h")
    if folder.holds_plant(Path(site)):
        data, scenario = data or Path(site), scenario or site
    case = _case(site, scenario, options.layers(settings, step=step, seed=seed), allow_code)
    ports = {"http": http, "bacnet": bacnet, "modbus": modbus}
    numbering = Numbering(bacnet_base, bacnet_network)
    addresses_of(case.site, numbering)  # refuse a clash before anything is opened or written
    with outlets.read_only(
        host, ports, numbering, allow_host or [], bacnet_recipient, web
    ) as bound:
        racks = case.site.points.labels("rack").ravel().tolist()
        rack_ids = read_rack_ids(mqtt_racks, racks) if mqtt_racks else {}
        where = replace(
            bound,
            writers=Writers(host, allow_write or ()),
            bbmd=outlets.reachable(bbmd, "--bbmd", host, "bacnet" in bound.sockets)
            if bbmd
            else None,
            exchange=Exchange.of(mqtt, mqtt_integration, rack_ids) if mqtt else None,
        )
        if data:
            folder.check(data, case, allow_code)
        asyncio.run(serving.serve(case, data, speed, where, patience))


def _case(site: str, scenario: str | None, layers: list[Node], allow_code: bool) -> Case:
    from scenarios.case import quiet_scenario, read_scenario
    from twin.api.running import load_site
    from twin.live import folder

    loaded = load_site(site)
    if folder.holds_plant(Path(site)):
        loaded = replace(loaded, name=folder.site_name(Path(site)))
    source = read_scenario(scenario, loaded) if scenario else quiet_scenario(loaded, "1 min")
    return source.case(layers, allow_code)
