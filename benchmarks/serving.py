"""Time `twin serve` under load, and its BACnet beside a stock bacpypes3 server, in one run.

    python benchmarks/serving.py [--seconds 30]

It needs the `test` extra. The BACnet client is rusty-bacnet. It exits 1 if a target is missed.
"""

from __future__ import annotations

import argparse
import asyncio
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import psutil
import rusty_bacnet as rb

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.twin.served import free_port, running, serve, wait_for
from tests.twin.wire.peers import P, bacnet, modbus_frame, point_list
from twin import load_site
from twin.live.directory import Directory

# With noise no value stands still, which is the most work for the history.
NOISY = [f"--set=sensors.{key}" for key in ("temperature_noise=0.1 K", "flow_noise=1%")]
BACNET_RATE, IN_A_REQUEST, STOCK_OBJECTS = 2000, 20, 480
UPGRADE = (
    b"GET /api/stream?match=* HTTP/1.1\r\nHost: 127.0.0.1\r\nUpgrade: websocket\r\n"
    b"Connection: Upgrade\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n"
    b"Sec-WebSocket-Version: 13\r\n\r\n"
)
STOCK = """
import asyncio, sys
from bacpypes3.app import Application
from bacpypes3.local.analog import AnalogInputObject
from bacpypes3.local.device import DeviceObject
from bacpypes3.local.networkport import NetworkPortObject

async def main():
    device = DeviceObject(objectIdentifier=("device", 1), objectName="stock")
    port = NetworkPortObject(sys.argv[1], objectIdentifier=("network-port", 1), objectName="port")
    app = Application.from_object_list([device, port])
    for n in range(int(sys.argv[2])):
        app.add_object(AnalogInputObject(
            objectIdentifier=("analog-input", n), objectName=str(n), presentValue=1.0 * n,
            statusFlags=[0, 0, 0, 0], units="degreesCelsius"))
    await asyncio.sleep(0.5)
    print("ready", flush=True)
    await asyncio.Future()

asyncio.run(main())
"""


def modbus_polls(site: str) -> list[bytes]:
    """Block reads that cover every point."""
    tables = {"discrete": (2, 1, 2000), "holding": (3, 2, 124), "input": (4, 2, 124)}
    addresses = defaultdict(list)
    for row in point_list(site).values():
        addresses[int(row["modbus_unit"]), row["modbus_table"]].append(int(row["modbus_address"]))
    polls = []
    for (unit, table), waiting in addresses.items():
        function, width, most = tables[table]
        while waiting:
            first = min(waiting)
            count = max(a for a in waiting if a + width <= first + most) + width - first
            polls.append(modbus_frame(unit, struct.pack(">BHH", function, first, count)))
            waiting = [a for a in waiting if a >= first + count]
    return polls


def analog_inputs(site: str) -> dict[int, list[Any]]:
    """Each row's and plant's, by device."""
    found = defaultdict(list)
    for row in point_list(site).values():
        kind, instance = row["bacnet_object"].split(",")
        if kind == "analog-input" and row["bacnet_mac"]:
            identifier = rb.ObjectIdentifier(rb.ObjectType.ANALOG_INPUT, int(instance))
            found[int(row["bacnet_device"])].append(identifier)
    return found


def batches(objects: list[Any]) -> list[list[Any]]:
    asked = [(each, [(P.PRESENT_VALUE, None)]) for each in objects]
    starts = range(0, len(asked) - IN_A_REQUEST + 1, IN_A_REQUEST)
    return [asked[start : start + IN_A_REQUEST] for start in starts]


@contextmanager
def share_of_a_core(pid: int) -> Iterator[list[float]]:
    """Afterwards the list holds the process's CPU seconds, and the seconds that passed."""
    process, began, spent = psutil.Process(pid), time.monotonic(), []
    before = sum(process.cpu_times()[:2])
    yield spent
    spent += [sum(process.cpu_times()[:2]) - before, time.monotonic() - began]


async def modbus_client(port: int) -> Callable[[bytes], Awaitable[None]]:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)

    async def ask(request: bytes) -> None:
        writer.write(request)
        answer = await reader.readexactly(struct.unpack(">4xH", await reader.readexactly(6))[0])
        assert answer[1] < 0x80

    return ask


async def under_load(server: Any, seconds: int) -> dict[str, list[float]]:
    """Poll everything. Returns the times [s] of each sweep, and of single reads in between."""
    polls, inputs = modbus_polls("hall"), analog_inputs("hall")
    requests = [(device, batch) for device, own in inputs.items() for batch in batches(own)]
    times: dict[str, list[float]] = defaultdict(list)

    async def every(period: float, name: str, job: Callable[[int], Awaitable[Any]]) -> None:
        start = time.monotonic()
        for turn in range(round(seconds / period)):
            await asyncio.sleep(start + turn * period - time.monotonic())
            began = time.monotonic()
            await job(turn)
            times[name].append(time.monotonic() - began)

    async def sweep(_: int) -> None:
        for request in polls:
            await poller(request)

    async def read_batch(turn: int) -> None:
        read = await bulk.client.read_property_multiple_from_device(*requests[turn % len(requests)])
        assert len(read) == IN_A_REQUEST and read[-1]["results"][0]["error"] is None

    poller, single = [await modbus_client(server.ports["modbus"]) for _ in range(2)]
    one_float = modbus_frame(8, bytes.fromhex("04 0000 0002"))
    async with bacnet(server, 42) as bulk, bacnet(server, 42) as peer:
        await asyncio.gather(
            every(1.0, "sweep", sweep),
            every(IN_A_REQUEST / BACNET_RATE, "batch", read_batch),
            every(0.037, "Modbus", lambda _: single(one_float)),
            every(0.041, "BACnet", lambda _: peer.read("A.it.power")),
            every(0.103, "HTTP", lambda _: asyncio.to_thread(server.read, "A.it.power")),
        )
    return times


async def throughput(
    pid: int, read: Callable[[Any], Awaitable[Any]], asked: list[Any]
) -> list[float]:
    """Points in each second, and in each second of the server's CPU, one request at a time."""
    count = 0
    with share_of_a_core(pid) as spent:
        until = time.monotonic() + 2
        while time.monotonic() < until:
            count += len(await read(asked[count // IN_A_REQUEST % len(asked)]))
    return [count / spent[1], count / spent[0]]


async def beside_stock(server: Any) -> list[list[float]]:
    address = f"127.0.0.1:{free_port(socket.SOCK_DGRAM)}"
    theirs = [rb.ObjectIdentifier(rb.ObjectType.ANALOG_INPUT, n) for n in range(STOCK_OBJECTS)]
    with running(
        sys.executable, "-c", STOCK, address, STOCK_OBJECTS, stdout=subprocess.PIPE
    ) as stock:
        assert stock.stdout.readline()
        async with bacnet(server, 42) as peer:
            ours = partial(peer.client.read_property_multiple_from_device, 100101)
            rivals = (
                (server.process.pid, ours, batches(analog_inputs("hall")[100101])),
                (stock.pid, partial(peer.client.read_property_multiple, address), batches(theirs)),
            )
            rounds = [[await throughput(*rival) for rival in rivals] for _ in range(3)]
    return [[statistics.median(r[who][what] for r in rounds) for what in (0, 1)] for who in (0, 1)]


def hall(folder: str, seconds: int) -> Iterator[tuple[str, bool]]:
    began = time.monotonic()
    with serve("hall", "--data", folder, *NOISY, speed=1, bacnet=0, modbus=0) as server:
        server.get("/health")
        ready = time.monotonic() - began
        yield f"hall is ready in {ready:.1f} s", ready < 5
        modbus_polls("hall")
        server.inject(do="utility_outage")
        with share_of_a_core(server.process.pid) as spent:
            times = asyncio.run(under_load(server, seconds))
        share, missed = spent[0] / spent[1], server.get("/api/clock")["missed_ticks"]
        rate = IN_A_REQUEST * len(times["batch"]) / spent[1]
        load = f"{len(point_list('hall')):,} points a second on Modbus and {rate:,.0f} on BACnet"
        yield (
            f"through an outage, with {load}",
            max(times["sweep"]) < 1 and rate > 0.95 * BACNET_RATE,
        )
        yield (
            f"  it uses {share:.0%} of a core, and misses {missed} ticks",
            share < 0.5 and not missed,
        )
        for name in ("Modbus", "BACnet", "HTTP"):
            slowest = statistics.quantiles(times[name], n=100)[-1]
            yield f"  99% of single reads on {name} take {1e3 * slowest:.0f} ms", slowest < 0.05
        server.ask("POST", "/api/clock", {"speed": 0})  # the stock server has no plant to step
        ours, stock = asyncio.run(beside_stock(server))
        for index, what in enumerate(("a second", "a second of the server's CPU")):
            figures = f"{ours[index]:,.0f} against {stock[index]:,.0f} for stock bacpypes3"
            ratio = ours[index] / stock[index]
            yield f"BACnet points {what}: {figures}, {ratio:.1f} times", ratio >= 5


def greedy_clients(folder: str, seconds: int) -> Iterator[tuple[str, bool]]:
    globs = [f"*{a}*{b}*" for a in "aeilmnoprst0123456789" for b in "aeiloprst_"][:200]
    with serve("hall", "--data", folder, *NOISY, speed=10) as server, ExitStack() as stack:

        def missed() -> int:
            return server.get("/api/clock")["missed_ticks"]

        directory = Directory(load_site("hall").points)
        globs = [each for each in globs if directory.select([each], required=False).size]
        before, began = missed(), time.monotonic()
        server.get("/api/points", match=globs)
        took, count = time.monotonic() - began, missed() - before
        yield f"{len(globs)} globs take {took:.1f} s at speed 10, and cost {count} ticks", not count
        before = missed()
        for _ in range(60):
            stream = stack.enter_context(
                socket.create_connection(("127.0.0.1", server.ports["http"]))
            )
            stream.sendall(UPGRADE)
        time.sleep(seconds)
        count = missed() - before
        yield f"60 stalled streams of every point cost {count} ticks", not count


def campus(folder: str, seconds: int) -> Iterator[tuple[str, bool]]:
    with serve("campus", "--data", folder, *NOISY, speed=1, bacnet=0, modbus=0) as server:
        server.inject(do="utility_outage")
        with share_of_a_core(server.process.pid) as spent:
            wait_for(lambda: time.sleep(1) or server.read("site.clock.time") > 70 + seconds, 900)
        memory = psutil.Process(server.process.pid).memory_info().rss
        clock = server.get("/api/clock")
        stored = (Path(folder) / "history.sqlite").stat().st_size / clock["time"]
    yield (
        f"campus uses {spent[0] / spent[1]:.0%} of a core and {memory / 1e6:.0f} MB, misses "
        f"{clock['missed_ticks']} ticks, and stores {stored / 1e3:.0f} kB a second",
        memory < 2e9 and not clock["missed_ticks"],
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=int, default=30)
    seconds, all_met = parser.parse_args().seconds, True
    for case in (hall, greedy_clients, campus):
        with tempfile.TemporaryDirectory() as folder:
            for line, met in case(folder, seconds):
                print(line + "  MISSED" * (not met), flush=True)
                all_met &= met
    return int(not all_met)


if __name__ == "__main__":
    sys.exit(main())
