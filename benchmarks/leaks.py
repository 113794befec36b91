"""Print the leak table of docs/accuracy.md: python benchmarks/leaks.py"""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.cases import run, series

LEAK = {"at": "60 s", "do": "leak", "target": "A013", "rate": "2 L/min"}


def leaking(site: str, stroke: str, waits: bool) -> Any:
    changes = {"valves.stroke_time": stroke, "controllers.leak.valve_waits": waits}
    return run(LEAK, site=site, set=changes, duration="4 min", step="1 s", record=["A013.rack.*"])


if __name__ == "__main__":
    for site, stroke in (("row", "90 s"), ("pod", "90 s"), ("pod", "30 s")):
        early, late = (leaking(site, stroke, waits) for waits in (False, True))
        flow, gpu, on = (series(early, f"A013.rack.{p}") for p in ("flow", "gpu_temp", "powered"))
        spilled = ", ".join(f"{each.outcome.metrics['spilled_l']:.2f} L" for each in (early, late))
        least, rise = flow[: int(on.argmin()) + 1].min() / flow[0], gpu.max() - gpu[0]
        print(f"| `{site}`, {stroke} | {least:.0%} | {rise:.2f} K | {spilled} |")
