"""`twin shadow`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Option

from plant.base.errors import InputError, within
from scenarios.readers.options import TrendOptions
from twin.cli import notify, options, outlets
from twin.cli.log_flags import LogMap, MoreLogs, reads_logs


@outlets.serves_http
@reads_logs
def shadow(
    site: options.SiteArgument,
    more_logs: MoreLogs = None,
    point_map: LogMap = None,
    http: Annotated[
        str | None,
        Option(
            "--http",
            metavar="PORT",
            help='Serve the console, API and metrics, or "off"; 8081 by default.',
        ),
    ] = None,
    bacnet: outlets.ReadOnlyBacnet = None,
    modbus: outlets.ReadOnlyModbus = None,
    host: outlets.Host = outlets.LOOPBACK,
    data: Annotated[
        str | None,
        Option(
            "--data",
            metavar="DIR",
            help='Keep the history, the events, the log and the alarms here, or "off". By default, '
            "in a folder for this site and map among your user's data.",
        ),
    ] = None,
    validation: Annotated[
        Path | None,
        Option("--validation", metavar="FILE", help="What twin validate wrote for this site."),
    ] = None,
    logs: Annotated[
        list[Path] | None,
        Option("--trends", metavar="FILE...", help="Run from trend logs instead, at full speed."),
    ] = None,
    out: Annotated[
        Path | None,
        Option("--out", metavar="DIR", help="With --trends, the folder; runs/shadow by default."),
    ] = None,
    every: Annotated[
        str | None,
        Option(
            "--forecast-every", metavar="TIME", help="With --trends, how often; 15 min by default."
        ),
    ] = None,
    rate: options.Rate = None,
    allow_host: outlets.AllowHost = None,
    bacnet_base: outlets.DeviceBase = 200_000,
    bacnet_network: outlets.Network = 2000,
    bacnet_recipient: outlets.Recipients = None,
    urls: notify.Urls = None,
    repeat: notify.Repeat = "10 min",
    link: notify.Link = None,
    units: Annotated[
        str | None,
        Option("--units", metavar="si|us", help="Of pages and the terminal; si by default."),
    ] = None,
    settings: options.Settings = None,
    allow_code: options.AllowCode = False,
    *,
    reading: TrendOptions,
    web: outlets.Web,
) -> None:
    """Run beside a real building: find what misbehaves, and forecast its ride-through.

    For example: twin shadow hall --map map.csv

    It only reads. Its clients have no way to write.
    """
    from plant.base.spec import bounded
    from plant.base.units import TIME
    from twin.api.result import unit_system
    from twin.api.running import load_site
    from twin.mapping.point_map import read_point_map
    from twin.shadow.forecast.uncertainty import as_calibrated

    if logs:
        live: dict[str, object] = {
            "--http": http,
            "--bacnet": bacnet,
            "--modbus": modbus,
            "--data": data,
        }
        live |= {"--rate": rate, "--notify": urls, "--units": units}
        _refuse(live, "this is for a live building.", "Drop it, or --trends.")
    else:
        logged = {"--out": out, "--forecast-every": every, "FILE": more_logs or None}
        _refuse(logged, "this is for a run from logs.", "Name the logs with --trends, or drop it.")
    plant = as_calibrated(load_site(site).changed(options.layers(settings)), site)
    plant = plant.with_code_allowed(allow_code)
    if logs:
        from twin.shadow import from_logs

        with within("--forecast-every"):
            period = bounded(every or "15 min", TIME, "1 s", "8760 h")
        files, out = [*logs, *(more_logs or ())], out or Path("runs/shadow")
        with options.progress_bar(f"shadow of {plant.name}", 1.0) as tell:
            summary = from_logs.run(plant, point_map, files, reading, validation, period, out, tell)
        return print(*summary, sep="\n")

    if point_map is None:
        raise InputError("a live building needs a point map.", "Name one: see twin map.", "--map")
    mapped = read_point_map(point_map, plant)

    import asyncio

    from twin.shadow import process
    from twin.wire.addresses import Numbering

    ports = {"http": http or "8081", "bacnet": bacnet or "off", "modbus": modbus or "off"}
    numbering = Numbering(bacnet_base, bacnet_network)
    paging = replace(notify.paging(urls, repeat, link), system=unit_system(units or "si"))
    with outlets.read_only(
        host, ports, numbering, allow_host or [], bacnet_recipient, web
    ) as where:
        where = replace(where, paging=paging)
        return asyncio.run(process.run(plant, mapped, rate, data, validation, where))


def _refuse(given: Mapping[str, object], cause: str, fix: str) -> None:
    for flag, value in given.items():
        if value is not None:
            raise InputError(cause, fix, flag)
