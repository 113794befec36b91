"""What a log's interval leaves unknown of a volume.

A volume is a flow times a time, and a jump in a log may have come at any moment between two
samples. The errors of a fit cannot show that, since a volume that is wrong by as much hides it.
"""

from __future__ import annotations

import math

import numpy as np

from twin.calibration.logs import Logs

# For each volume, the points whose jumps start and stop its clock.
_TIMED_BY = {
    "tanks.volume": ("tank.flow", "primary.flow", "chiller.flow", "power.utility_ok"),
    "primary.volume": ("it.power", "rack.power", "primary.supply_temp"),
}


def doubt(key: str, value: float, logs: Logs) -> float:
    """A standard deviation, as a share of the value. Each end of the time is uniform in its gap."""
    timers = [logs.series[name].blur for name in logs.named(*_TIMED_BY.get(key, ()))]
    tanks = logs.points.units["tank"].shape[1]
    flows = [
        units * np.quantile(np.abs(values), 0.99)
        for kind, units in (("primary.flow", 1), ("tank.flow", tanks))
        for name in logs.named(kind)
        if (values := logs.series[name].good[1]).size
    ]
    if not (timers and flows):
        return 0.0
    return (
        max(timers) / math.sqrt(6) * max(flows) / (value * (tanks if key == "tanks.volume" else 1))
    )
