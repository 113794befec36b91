"""Cap a building's GPUs as its tanks run down, over Modbus alone, as a PLC would.

    twin points row --out points.csv
    twin serve row --scenario examples/outside-throttle/small-tanks.yaml --speed 20
    python examples/outside-throttle/throttle.py points.csv

With --step and a server that is paused, it steps the clock itself, and every run is the same.
"""

import argparse
import csv
import fnmatch
import json
import math
import time
import urllib.request
from pathlib import Path

from pymodbus.client import ModbusTcpClient

# The cap falls from 100% to FLOOR as the charge falls from START to FULL, and rises by RELEASE %/s.
START, FULL, FLOOR, RELEASE = 90.0, 50.0, 30.0, 10 / 60
SCAN = 10.0  # simulated seconds


class Plant:
    """Reads and writes points by name."""

    def __init__(self, point_list, host, port):
        with point_list.open(encoding="utf-8") as file:
            self.points = {row["point"]: row for row in csv.DictReader(file)}
        self.client = ModbusTcpClient(host, port=port, timeout=30)

    def _ask(self, function, name, *values, **more):
        row = self.points[name]
        answer = function(
            int(row["modbus_address"]), *values, device_id=int(row["modbus_unit"]), **more
        )
        if answer.isError():
            raise SystemExit(f"{name}: Modbus exception {answer.exception_code}")
        return answer

    def read(self, name):
        words = self._ask(self.client.read_input_registers, name, count=2).registers
        return self.client.convert_from_registers(words, self.client.DATATYPE.FLOAT32)

    def write(self, name, value):
        words = self.client.convert_to_registers(value, self.client.DATATYPE.FLOAT32)
        self._ask(self.client.write_registers, name, words)

    def release(self, name):
        self._ask(self.client.write_coil, name, False)


def next_cap(cap, charge, cooling, elapsed):
    """It falls while the chillers take less than the racks give, and rises once they are back."""
    if math.isnan(charge):  # a failed sensor never raises the cap
        return cap
    if cooling:
        return min(100.0, cap + RELEASE * elapsed)
    spent = min(max((START - charge) / (START - FULL), 0.0), 1.0)
    return min(cap, 100 - spent * (100 - FLOOR))


def wait(plant, until, url):
    if url:
        body = json.dumps({"step": SCAN}).encode()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{url}/api/clock", body).close()
    while (now := plant.read("site.clock.time")) < until:
        time.sleep(0.05)
    return now


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("points", type=Path, help="from: twin points SITE --out points.csv")
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, default=5020)
    parser.add_argument("--until", type=float, default=math.inf, help="simulated seconds")
    parser.add_argument("--step", metavar="URL", help="step the clock, as at http://127.0.0.1:8080")
    arguments = parser.parse_args()

    plant = Plant(arguments.points, arguments.host, arguments.port)
    tanks, chillers, caps = (
        fnmatch.filter(plant.points, pattern)
        for pattern in ("A.tank*.charge", "A.chiller*.cooling", "A*.rack.power_cap")
    )
    now, cap = plant.read("site.clock.time"), 100.0
    while now < arguments.until:
        before, now = now, wait(plant, now + SCAN, arguments.step)
        charge = sum(map(plant.read, tanks)) / len(tanks)
        cooling = sum(map(plant.read, chillers)) >= plant.read("A.it.power")
        if cap != (cap := next_cap(cap, charge, cooling, now - before)):
            print(f"{now:6.0f} s: tanks at {charge:3.0f}%, so the cap is {cap:3.0f}%")
            for name in caps:
                plant.write(name, cap) if cap < 100 else plant.release(name)


if __name__ == "__main__":
    main()
