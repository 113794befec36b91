"""How the IT load is shared among unlike racks, by the heat that each pair of mains carries.

An AI hall and a storage hall are seldom equally busy, and only the GPUs' part can be capped. Racks
that look alike to every meter form a group. Each group's load is the least-squares estimate from
those meters, at the metered total. With no meter to tell them apart, all share it by their rating.
"""

from __future__ import annotations

import numpy as np

from plant.base.arrays import TINY, Array, total
from twin.calibration.drive import LOADS, rack_loads
from twin.shadow.forecast.readings import otherwise
from twin.shadow.forecast.trims import Trims

# Standard deviations: of a group's load about the mean, as a share of that; and of a heat meter.
_UNLIKE, _METER = 0.3, 0.03
# Coolant is held while it is no more than this above its set point [K].
_HOLDS = 1.0


class Loads:
    """Arrays are shaped (building, rack)."""

    def __init__(self, trims: Trims) -> None:
        self.trims, self.plant, self.read = trims, trims.plant, trims.read
        self._held = [self.read[key] for key in LOADS]
        self.uncertainty = self.plant.racks.zeros()
        """The shares by which one standard deviation would move load onto the GPUs."""
        self._reach = self._reaches()
        self._shares = np.nan * self._heats()[0]
        """Of the racks' power, what each meter has shown while it was steady, or NaN."""
        self.load = self.plant.racks.full(1.0)

    def _reaches(self) -> Array:
        """The share of each rack's power that each mains, and then each coolant loop, carries."""
        relation, p = self.read.points.relation, self.plant.racks.p
        mains = np.eye(len(self.plant.primary.names))
        hot, cold = (relation("exchanger", role, "primary") for role in ("loop", "mains"))
        for _ in range(len(mains)):
            parents = relation("primary", "parent", "primary").spread(mains)
            mains = np.minimum(mains + parents + hot.mean(cold.spread(mains)), 1.0)

        def of(kind: str) -> Array:
            return relation(kind, "mains", "primary").spread(mains)

        wet = relation("rack", "mains", "primary").spread(mains)
        wet = wet + np.nan_to_num(self.trims.of_racks(of("cdu")))
        rooms = relation("crah", "room", "room").mean(of("crah"))
        air = of("aisle") + relation("aisle", "room", "room").spread(rooms)
        own = relation("rack", "secondary", "secondary")
        liquid = p.liquid_fraction[:, None]
        both = liquid * np.minimum(wet, 1.0) + (1 - liquid) * self.plant.layout.per_rack(air)
        return np.hstack((both, liquid * own.spread(np.eye(own.count))))

    def _heats(self) -> tuple[Array, Array]:
        """What those meters show [W], and what of that is no rack's."""
        plant, read, p = self.plant, self.read, self.plant.primary.p
        water, coolant = (
            read[f"{kind}.flow"] * (read[f"{kind}.return_temp"] - read[f"{kind}.supply_temp"])
            for kind in ("primary", "secondary")
        )
        rho_cp = read.points.relation("cdu", "secondary", "secondary").mean(plant.cdus.p.coolant)
        shown = otherwise(water * p.rho_cp, read["primary.heat"]), coolant * rho_cp
        rated = (self._reach[:, : water.shape[1]] * plant.racks.p.power[:, None]).sum(axis=2)
        others = np.maximum(plant.design.heat - rated, 0.0) * (rated > 0)
        return np.hstack(shown), np.hstack((others, 0 * rho_cp))

    def drive(self) -> None:
        """Give the model's racks their loads, from the latest readings."""
        plant = self.plant
        self._held = [
            otherwise(self.read[k], was) for k, was in zip(LOADS, self._held, strict=True)
        ]
        even, power = rack_loads(plant, self._held[0], self._held[1]), plant.racks.p.power
        free = np.isnan(self._held[1]) & ~plant.layout.is_spare()
        heats, others = self._heats()
        shares, gain = (heats - others) / (total(even * power) + TINY), self._gains()
        self._shares = np.where(
            gain > 0, otherwise(self._shares + gain * (shares - self._shares), shares), self._shares
        )
        weights = plant.racks.full(1.0)
        for at in np.flatnonzero(~np.isnan(even).any(axis=1) & free.any(axis=1)).tolist():
            weights[at] = self._share_out(at, even[at] * power[at], free[at])
        drawn = even * power * free
        scale = total(drawn) / (total(drawn * weights) + TINY)
        self.load = otherwise(even * np.where(free, weights * scale, 1.0), self.load)
        plant.racks.set_load(self.load)

    def _gains(self) -> Array:
        """For each meter. Coolant that holds its set point is steady, whatever the mains do."""
        loops, read, trims = self.plant.secondary, self.read, self.trims
        holds = read["secondary.supply_temp"] < loops.wanted_temp() + _HOLDS
        holds &= read["secondary.flow"] > 0.5 * loops.flow + TINY
        quick = trims.quick_gain * holds
        mains = np.where(trims.loops.followed, trims.gain, 1.0).min(axis=1, keepdims=True)
        return np.hstack((mains + 0 * trims.gain, np.where(mains > 0, mains, quick)))

    def _share_out(self, at: int, drawn: Array, free: Array) -> Array:
        """One building's weights, given what each rack would draw [W] if they were all 1."""
        p, shares = self.plant.racks.p, self._shares[at][metered := ~np.isnan(self._shares[at])]
        reach = self._reach[at][metered]
        marks = np.vstack((p.gpus[at] > 0, p.liquid_fraction[at] > 0, reach > 0))[:, free]
        group = np.unique(marks, axis=1, return_inverse=True)[1].ravel()
        weights, self.uncertainty[at] = np.ones(len(free)), 0.0
        if not group.any() or drawn[free].sum() <= 0:
            return weights
        belongs = np.eye(group.max() + 1)[group] * drawn[free, None] / drawn.sum()
        seen = np.vstack((reach[:, free] @ belongs, belongs.sum(axis=0)))
        gaps = np.append(shares - reach @ drawn / drawn.sum(), 0.0)
        errors = np.append(_METER * np.abs(shares), 0.0) + 1e-3
        seen, gaps = seen / errors[:, None], gaps / errors
        covariance = np.linalg.inv(seen.T @ seen + np.eye(seen.shape[1]) / _UNLIKE**2)
        weights[free] = np.maximum(1 + covariance @ seen.T @ gaps, 0.0)[group]
        cappable = (p.gpus[at] > 0)[free] @ belongs
        along = covariance @ cappable
        self.uncertainty[at, free] = (along / np.sqrt(cappable @ along + TINY))[group]
        return weights
