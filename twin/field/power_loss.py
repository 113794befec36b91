"""Tells equipment that has lost power, and its instruments with it, from a sensor's failure."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from plant.base.arrays import Array, some
from plant.cooling.chiller import STATES
from plant.electrical.panel import PANELS
from plant.equipment import FEEDS
from plant.graph.plan import parameters
from scenarios.files.site import Site
from twin.live.directory import Directory
from twin.live.readings import ONBOARD, Quality, Readings

LOST_POWER = "its equipment has lost power"
SILENT = "all of its equipment's instruments are silent, as if that had lost power"
# What shows that a feed is live. The first that has a good reading decides.
_WITNESSES = {
    "utility": ("power.utility_ok",),
    "generator": ("power.bus_live", "power.utility_ok"),
    "ups": ("ups.live",),
    "cooling_ups": ("cooling_ups.live",),
}


def explained(site: Site, directory: Directory, readings: Readings) -> Iterator[tuple[Array, str]]:
    """The slots whose fault is their equipment's and no sensor's, each lot with the reason."""
    for kind, names in ONBOARD.items():
        blocks = [block for block in directory.blocks.values() if block.kind == kind]
        blocks = [block for block in blocks if block not in directory.alarms]
        if not blocks:
            continue
        shape = blocks[0].units.shape
        slots = np.add.outer([b.start for b in blocks], np.arange(np.prod(shape)).reshape(shape))
        quality = readings.quality[slots]
        if not some(faulty := quality == Quality.FAULT):
            continue
        onboard = quality[[block.point.name in names for block in blocks]]
        dark, failed = ~(onboard == Quality.GOOD).any(axis=0), (onboard == Quality.FAULT).sum(0)
        unfed = dark & _is_unpowered(site, kind, readings, shape)
        everywhere = dark.all(axis=1, keepdims=True) & ((failed > 0).sum(1, keepdims=True) > 1)
        silent = dark & ~unfed & (failed > 1 - everywhere)
        yield slots[faulty & unfed], LOST_POWER
        yield slots[faulty & silent], SILENT


@lru_cache(maxsize=32)
def _feeds(site: Site, kind: str) -> Array:
    """Each unit's feed, as an index into FEEDS."""
    return parameters(site.points.kinds[kind], [site.spec], [site.overrides]).feed


def _is_unpowered(site: Site, kind: str, readings: Readings, shape: tuple[int, ...]) -> Array:
    live = np.full(shape, np.nan)
    for index, feed in enumerate(FEEDS):
        for key in _WITNESSES[feed]:
            live = np.where(np.isnan(live) & (_feeds(site, kind) == index), readings[key], live)
    unfed = live == 0
    for panel in PANELS:
        if kind in panel.feeds:
            closed = readings[f"{panel.kind}.closed"]
            unfed |= (closed == 0).repeat(shape[1] // closed.shape[1], axis=1)
    if kind == "chiller":
        unfed |= readings["chiller.state"] == STATES.index("no power")
    return unfed
