"""What several checks need to know about the water and the coolant."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array
from twin.shadow.diagnosis.evidence import Evidence
from twin.shadow.diagnosis.history import known_mean
from twin.shadow.diagnosis.traced import Traced, trace

# Below this share of its rated flow a stream is standing, and its sensors show nothing of it.
STANDING = 0.05
# Pipes may hold this many times what the site says.
_MORE_WATER = 1.3


def in_rack(seen: Evidence) -> bool:
    """Whether each rack has a CDU of its own."""
    return seen.site.short.cdus.kind == "in_rack"


def either(seen: Evidence, key: str, same: str) -> Traced:
    """With a CDU in each rack, the two have points that measure the same stream."""
    return seen[key] | seen[same] if in_rack(seen) else seen[key]


def coolant_flow(seen: Evidence, kind: str) -> Traced:
    """Through each "rack" or "cdu". An in-rack pump with no meter is taken to give its set flow."""
    if not in_rack(seen):
        return seen["rack.flow"] | seen["valve.flow"] if kind == "rack" else seen["cdu.flow"]
    metered = seen.mapped("rack.flow") | seen.mapped("cdu.flow")
    running = ~(seen["cdu.running"].low < 1) & ~(seen["rack.powered"].low < 1)
    running &= ~(seen["rack.power"].low < 0.01 * seen.plant.racks.p.power)
    speed = np.nan_to_num(seen["cdu.speed_setpoint"].mean, nan=1.0)
    assumed = seen.constant(seen.plant.racks.p.flow * speed * running)
    other = "cdu" if kind == "rack" else "rack"
    return either(seen, f"{kind}.flow", f"{other}.flow").where(metered, assumed)


def mixed(flow: Traced, temp: Traced, groups: int = 1) -> Traced:
    """The flow-weighted mean temperature of each of that many equal groups of streams."""
    carried = trace(lambda q, t: np.where(q > 1e-6, q * t, 0.0), flow, temp)
    return trace(np.divide, carried.total(groups), flow.total(groups))


def flow_uncertainty(seen: Evidence) -> Array | float:
    """The share by which `coolant_flow` may be wrong for want of a meter."""
    return 0.05 * ~(seen.mapped("rack.flow") | seen.mapped("cdu.flow")) if in_rack(seen) else 0.0


def transit(seen: Evidence) -> Array:
    """The longest that water may take from the plant to each row [s]."""
    plant, primary = seen.plant, seen.plant.primary
    hall, rows = plant.distribution, plant.layout.rows
    flows = seen[f"{hall.valves.kind}.flow"].mean.reshape(seen.buildings, rows, -1)
    by_row = known_mean(flows, 2) * flows.shape[2]
    by_row = np.where(np.isnan(by_row), hall.by_row(hall.valves.flow), by_row) + hall.coil_flow()
    total = np.fmin(seen["primary.flow"].mean, by_row.sum(axis=1, keepdims=True))
    volumes = primary.p.volumes
    times = volumes[:, :1] / (total + 1e-9) + volumes[:, primary.to_rows] / (by_row + 1e-9)
    return _MORE_WATER * np.abs(times)
