"""Prometheus metrics: each kind of point is a gauge in base units, labelled by where it is.

The points are written out here, a block at a time, since prometheus-client would hold the clock up
for a third of a second on a hall. A value that is bad is left out, so its series goes stale.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
from fastapi import APIRouter
from fastapi.responses import Response, StreamingResponse
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from plant.base import units
from plant.base.arrays import Array
from plant.points.point_list import Block, PointList
from twin.http.request import Globs, Plant, Served
from twin.live.directory import Directory

router = APIRouter(tags=["monitoring"])

_SUFFIXES = {
    "degC": "_celsius",
    "K": "_kelvin",
    "kW": "_watts",
    "L/s": "_cubic_meters_per_second",
    "kPa": "_pascals",
    "%": "_ratio",
    "s": "_seconds",
    "": "",
}
_AT_ONCE = 2000


def _place(points: PointList, equipment: str) -> dict[str, str]:
    labels = points.where(equipment)._asdict() | {"equipment": equipment}
    return {name: value for name, value in labels.items() if value}


@lru_cache(maxsize=2**17)
def _labels(points: PointList, equipment: str) -> str:
    """The Prometheus labels of a piece of equipment. Our own names need no escaping."""
    return ",".join(f'{name}="{value}"' for name, value in _place(points, equipment).items())


def _gauge(points: PointList, block: Block, indices: Array, values: Array) -> Iterator[str]:
    point = block.point
    name = f"ridethrough_{block.kind}_{point.name}{_SUFFIXES[point.unit]}"
    yield f"# HELP {name} {point.description}.\n# TYPE {name} gauge\n"
    good = ~np.isnan(values)
    names, values = (
        block.units.ravel()[indices[good]],
        units.from_shown(values[good], point.dimension),
    )
    for first in range(0, len(names), _AT_ONCE):
        some = slice(first, first + _AT_ONCE)
        samples = zip(names[some], values[some].tolist(), strict=True)
        yield "".join(f"{name}{{{_labels(points, u)}}} {value:.9g}\n" for u, value in samples)


def _points(directory: Directory, slots: Array, values: Array) -> Iterator[str]:
    for block in directory.blocks.values():
        span = directory.span(block)
        part = slice(*slots.searchsorted((span.start, span.stop)))
        if block not in directory.alarms and part.stop > part.start:
            yield from _gauge(directory.points, block, slots[part] - block.start, values[part])


class _Server:
    """The alarms, and how the server itself is doing."""

    def __init__(self, plant: Served) -> None:
        self.plant = plant

    def collect(self) -> Iterator[Metric]:
        live, clock = self.plant.live, self.plant.clock.state()
        alarms = GaugeMetricFamily("ridethrough_alarm", "1 for each alarm that is active.")
        for alarm in live.alarms.listed():
            if alarm["active"]:
                name = alarm["point"].rpartition(".alarm_")[2]
                labels = {"alarm": name, "severity": alarm["severity"], "message": alarm["message"]}
                alarms.add_sample(
                    alarms.name, labels | _place(live.site.points, alarm["equipment"]), 1
                )
        yield alarms
        for gauge in live.gauges():
            family = GaugeMetricFamily(f"ridethrough_{gauge.name}", gauge.words)
            for labels, value in gauge.series:
                family.add_sample(family.name, labels, value)
            yield family
        for name, words, value in (
            ("clock_speed_ratio", "Simulated time over real time, as asked for.", clock["speed"]),
            ("clock_keeping_up", "1 unless a step was missed lately.", clock["keeping_up"]),
            ("suppressed_alarms", "Active alarms that shelves hide.", len(live.alarms.suppressed)),
            ("storage_ok", "1 unless something cannot be stored.", not live.storage_fault),
        ):
            yield GaugeMetricFamily(f"ridethrough_{name}", words, float(value))
        for name, words, count in (
            ("clock_missed_ticks", "Steps that were taken late.", clock["missed_ticks"]),
            ("history_dropped_samples", "Samples that could not be stored.", live.history.dropped),
            ("writes", "Changes from outside.", live.journal.last["audit"]),
            ("refused_writes", "Changes that were refused.", live.journal.last["refused"]),
        ):
            yield CounterMetricFamily(f"ridethrough_{name}", words, count)


@router.get("/metrics")
async def metrics(plant: Plant, match: Globs = ["*"]) -> Response:  # noqa: B006
    """The points that match, the active alarms and the server's own health, for Prometheus."""
    live, registry = plant.live, CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Server(plant))
    own, slots = generate_latest(registry).decode(), await plant.select(match)
    values = live.readings.values[slots]

    def parts() -> Iterator[str]:
        yield own
        yield from _points(live.directory, slots, values)

    return StreamingResponse(plant.turns.each(parts()), media_type="text/plain; version=0.0.4")
