"""Each pair of mains carries the heat of its loads, and the halls' air follows the model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from twin.shadow.diagnosis.causes import FAULTS
from twin.shadow.diagnosis.checks.chillers import rejected
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import Traced
from twin.shadow.diagnosis.water import Water
from twin.shadow.diagnosis.water.meters import EXCHANGERS

# The hall's air and steel take about this long to forget a change [s].
_SETTLES = 900.0
# Racks with no meters may be off their share of the load by this much of their rating.
_UNMETERED = 0.3
# Water takes about this long through a plant's condensers and back [s].
_ROUND = 120.0


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """For each IT meter, pair of mains, aisle and room."""
    yield from _meters(seen)
    yield from _plant_loads(seen, water)
    hall = _Hall(seen, water)
    yield from hall.heat()
    yield from hall.air()


def _meters(seen: Evidence) -> Iterator[Check]:
    """The IT meter has the racks behind it, with the network and some losses."""
    if seen.has("it.power", "rack.power"):
        network = seen.plant.network.p.power.sum(axis=1, keepdims=True)
        racks = seen["rack.power"].total(seen.by("rack", "it"))
        error = seen["it.power"] - racks - seen.constant(network)
        sigma = np.hypot(network, FAULTS["unmetered"].tolerance * racks.mean)
        yield Check("it", "its power against its racks'", error, True, sigma)


def _serves(seen: Evidence, *kinds: str) -> Array:
    """The mains that have a load of one of those kinds on them, or on a branch of theirs."""
    loads = (seen.fed_by(kind, "primary").total(np.ones((1, 1))) for kind in kinds)
    return seen.plant.primary.with_branches(sum(loads, seen.plant.primary.zeros())) > 0


def _plant_loads(seen: Evidence, water: Water) -> Iterator[Check]:
    """Condensers and exchangers have the heat that their other side shows."""
    primary = seen.plant.primary
    holds = _serves(seen, "chiller", *EXCHANGERS) & ~_serves(
        seen, "cdu", "crah", "aisle", "load_bank"
    )
    if not holds.any():
        return
    own = rejected(seen, water).total(seen.fed_by("chiller", "primary"))
    for kind in EXCHANGERS:
        given = seen[f"{kind}.cooling"] | water.through(kind, "hot").heat * -1.0
        given = seen.constant(np.zeros(given.mean.shape)).where(seen.is_stopped(kind), given)
        own += given.total(seen.fed_by(kind, "primary"))
    loads = own
    for _ in range(primary.shape[1] - 1):
        loads += (own := own.total(seen.by("primary", "parent", "primary")))
    flow = water.through("primary", "supply_pipe").flow
    carried = flow * (seen["primary.return_temp"] - seen["primary.supply_temp"]) * primary.p.rho_cp
    way = 2 * water.transit("primary") + _ROUND
    moved = sum(seen.movement(f"primary.{end}_temp", way) for end in ("supply", "return"))
    sigma = np.hypot(moved * flow.mean * primary.p.rho_cp, way * seen.rate(loads).mean)
    error = carried - loads * seen.factor("unmetered", "primary")
    yield Check("primary", "its heat against its loads'", error, holds, sigma)


class _Hall:
    """These rest on the model, and so wait until it and the building have both settled."""

    def __init__(self, seen: Evidence, water: Water) -> None:
        self._seen, self._water = seen, water
        self._ready = seen.load_known() & (seen.model_age() > _SETTLES)
        meter, one = seen["it.power"], seen.constant(np.ones((seen.buildings, 1)))
        # One hall may idle while another is busy, so a light load is shared the less surely.
        racks = seen.plant.racks
        busy = racks.power.sum(axis=1, keepdims=True) / racks.p.power.sum(axis=1, keepdims=True)
        self._unmetered = ~seen.followed("rack.power") / busy.clip(0.01, 1.0)
        drives = seen.followed("it.power") & self._unmetered.any(axis=1, keepdims=True)
        # 1, resting on the IT meter wherever the model's load does.
        load = Traced(one.values, meter.terms.scaled(1 / meter.mean))
        self._load = load.where(drives & (meter.mean > 0), one)
        way = water.transit("primary")
        for kind in ("cdu", "crah", "aisle"):
            way = np.fmax(way, seen.fed_by(kind, "primary").highest(water.transit(kind)))
        self._stale = self._unrest("primary.supply_temp", np.minimum(way + _SETTLES, 2000.0))

    def _unrest(self, key: str, seconds: Array | float) -> Array:
        return self._seen.movement(key, seconds) + self._seen.movement(key, seconds, modelled=True)

    def _scaled(self, modelled: Traced, fault: str, kind: str) -> Traced:
        load = self._load.of(np.zeros(modelled.units, int))
        return modelled * load * self._seen.factor(fault, kind)

    def heat(self) -> Iterator[Check]:
        """For mains that serve only halls."""
        seen, flow = self._seen, self._seen["primary.flow"]
        if not seen.has("primary.flow", "primary.supply_temp", "primary.return_temp"):
            return
        rise = seen.modelled("primary.return_temp") - seen.modelled("primary.supply_temp")
        expected = self._scaled(seen.modelled("primary.flow") * rise, "unmetered", "primary")
        error = flow * (seen["primary.return_temp"] - seen["primary.supply_temp"]) - expected
        sigma = flow.mean * (self._stale + 0.5 * self._unrest("primary.return_temp", 300.0))
        # Mains with only a part of the IT load may have more or less of it.
        whole = seen.plant.it.power / seen.plant.primary.p.rho_cp
        rest = np.clip(1 - expected.mean / whole, 0.0, 1.0)
        unmetered = (
            _UNMETERED * self._unmetered.mean(axis=1, keepdims=True)
            if self._unmetered.size
            else 0.0
        )
        split = rest * np.hypot(FAULTS["liquid"].tolerance * whole, unmetered * expected.mean)
        holds = self._ready & ~_serves(seen, "chiller", "load_bank", *EXCHANGERS)
        yield Check("primary", "its heat against the load", error, holds, np.hypot(sigma, split))

    def air(self) -> Iterator[Check]:
        """A row's own coil against its water, and the rise of any row's or room's air."""
        seen, aisles = self._seen, self._seen.plant.aisles
        row, room, mains = (
            seen.by("rack", "aisle"),
            seen.by("aisle", "room"),
            seen.fed_by("aisle", "primary"),
        )
        unmetered = _UNMETERED * row.mean(self._unmetered)
        ready = self._ready & seen.has_run("aisle")
        loop = seen.by("aisle", "loop", "primary")
        stale = np.fmax(
            mains.spread(self._stale, np.nan),
            np.where(
                seen["primary.supply_temp"].of(mains).known,
                np.nan,
                loop.spread(self._stale, np.nan),
            ),
        )
        # The model's CRAHs do not stop with the building's.
        whole = seen.by("crah", "room").total(1.0 * ~seen.has_run("crah")) == 0
        if seen.has("aisle.cold_temp"):
            supply, model = (
                each.of(mains) | each.of(loop).only(mains.has)
                for each in (seen["primary.supply_temp"], seen.modelled("primary.supply_temp"))
            )
            approach = self._scaled(seen.modelled("aisle.cold_temp") - model, "coil", "aisle")
            settling = seen.movement("aisle.cold_temp", 300.0, modelled=True)
            # A valve with travel left makes up for the water.
            held = np.abs(supply.mean - model.mean) * (
                aisles.coil_flow < 0.999 * aisles.p.water_flow
            )
            sigma = np.hypot(stale + 0.3 * settling + held, unmetered * approach.mean)
            error = seen["aisle.cold_temp"] - supply - approach
            yield Check("aisle", "its cold air against the water", error, ready, sigma)
        yield from self._rise("aisle", ready & room.spread(whole, True), stale, unmetered)
        yield from self._rise(
            "room", self._ready & whole, room.highest(stale), room.mean(unmetered)
        )

    def _rise(self, kind: str, ready: Array, stale: Array, unmetered: Array) -> Iterator[Check]:
        seen, hot, cold = self._seen, f"{kind}.hot_temp", f"{kind}.cold_temp"
        if seen.has(hot, cold):
            rise = self._scaled(seen.modelled(hot) - seen.modelled(cold), "airflow", kind)
            settling = seen.movement(cold, 300.0, modelled=True)
            sigma = np.hypot(0.3 * (stale + settling), unmetered * rise.mean)
            error = seen[hot] - seen[cold] - rise
            yield Check(kind, "its air's rise against the load", error, ready, sigma)
