"""Time a step of each bundled plant against `hall`, and one plant against ten times as much."""

from __future__ import annotations

import sys
import tempfile
import time
from pathlib import Path

from scenarios.case import read_scenario
from scenarios.engine.ensemble import Ensemble

EACH_RACK, TENFOLD = 2, 12
RUN = 2700


def timed(site: str) -> tuple[float, float, int]:
    """The least of three tries: seconds to read and start, and to run an outage; and its racks."""
    tries = []
    for _ in range(3):
        began = time.process_time()
        ensemble = Ensemble([read_scenario("outage", site).case()])
        started = time.process_time()
        ensemble.advance(RUN)
        tries.append((started - began, time.process_time() - started))
    return *min(tries, key=sum), ensemble.table.points.units["rack"].size


def plant(n: int) -> str:
    """One loop and one board, with n times as much of everything else."""
    return f"""
format: 1
plant:
  loops:
    chw: {{supply_temp: 18 degC, volume: {30 * n} m3}}
  equipment:
    CP-#: {{kind: chiller_pump, count: {4 * n}, with: CH-#, feed: MSB,
            from: chw.return, to: chw.c#}}
    CH-#: {{kind: chiller, count: {4 * n}, capacity: 1800 kW, feed: MSB,
            from: chw.c#, to: chw.supply}}
    TES-#: {{kind: tank, count: {n}, volume: 100 m3, from: chw.return, to: chw.supply}}
    SP-#: {{kind: pump, count: {3 * n}, from: chw.supply, to: chw.halls, feed: UPS}}
    GEN-#: {{kind: generator, count: {3 * n}, rating: 3000 kW}}
    ATS: {{kind: transfer_switch, feed: utility, standby: GEN-*}}
    MSB: {{kind: switchboard, feed: ATS}}
    UPS: {{kind: ups, feed: MSB}}
  halls:
    H:
      {{water: [chw.halls, chw.return], feed: UPS, cooling_feed: UPS,
       rows: {{R##: {{count: {4 * n}, racks: {{count: 8, model: gb200}}}}}}}}
"""


def main() -> int:
    each = {}
    for site in ("hall", "colo", "two-loops", "central"):
        _, seconds, racks = timed(site)
        each[site] = seconds / racks
        print(f"{site}: {each[site] / each['hall']:.2f} times hall's step for each rack")
    whole = []
    with tempfile.TemporaryDirectory() as folder:
        for n in (1, 10):
            (path := Path(folder, f"{n}.yaml")).write_text(plant(n), encoding="utf-8")
            whole.append(sum(timed(str(path))[:2]))
    print(f"Ten times the equipment takes {whole[1] / whole[0]:.1f} times as long, with loading")
    print(f"Targets: {EACH_RACK} and {TENFOLD}")
    return int(max(each.values()) > EACH_RACK * each["hall"] or whole[1] > TENFOLD * whole[0])


if __name__ == "__main__":
    sys.exit(main())
