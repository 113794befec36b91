"""Flows and pressures on the load side of the tanks.

The pumps feed a direct-return ladder: plant piping, then a supply and a return main past the
rows, then each row's header, then its racks and its coil in parallel. Every pipe loses pressure
as flow squared. Supply and return carry the same flow, so one resistance stands for both.

While every valve is within its range the flows are the set flows, and the pressures follow by
summing losses. Otherwise each row reduces exactly to a flow as a function of its header pressure,
and Newton's method finds those pressures. The flow through the pumps is always the sum of the
branch flows, so mass is conserved however closely that converges.

Limits: water is incompressible and has no inertia, so there is no water hammer.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from plant.arrays import TINY, Array, some, total
from plant.pump import PumpCurve

# Of the pumps' shutoff head.
_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Ladder:
    """Resistances [Pa/(m³/s)²] of the pipes, and of what is in series with each valve.

    A branch is a rack or a row's coil; their arrays are shaped (plant, row, branch).
    """

    plant: Array
    mains: Array
    headers: Array
    branches: Array
    min_dp: Array
    max_dp: Array

    def losses(self, row_flow: Array) -> tuple[Array, Array, Array]:
        """The flow in each stretch of main, and the loss up to each row's tee and its valves."""
        through = np.add.accumulate(row_flow[:, ::-1], axis=1)[:, ::-1]
        to_tee = np.add.accumulate(self.mains * through**2, axis=1)
        to_tee += self.plant * through[:, :1] ** 2
        return through, to_tee, to_tee + self.headers * row_flow**2

    def only(self, plants: Array) -> Ladder:
        """The same, for some of the plants."""
        return Ladder(*(array[plants] for array in vars(self).values()))


class Flows(NamedTuple):
    """A solved ladder, in m³/s and Pa. `far_dp` is across the mains at the last row."""

    branch: Array
    valve_dp: Array
    row: Array
    row_dp: Array
    total: Array
    head: Array
    far_dp: Array


def solve(ladder: Ladder, pumps: PumpCurve, set_flow: Array, guess: Array) -> Flows:
    """The flows when the valves are set to `set_flow`. `guess` is the last `row_dp`."""
    flows = _pressures(ladder, pumps, set_flow)
    outside = (flows.valve_dp < ladder.min_dp) | (flows.valve_dp > ladder.max_dp)
    if not some(outside):
        return flows
    hard = np.logical_or.reduce(outside, axis=(1, 2))
    branch = set_flow.copy()
    curve = PumpCurve(pumps.shutoff[hard], pumps.conductance[hard])
    branch[hard] = _newton(ladder.only(hard), curve, set_flow[hard], guess[hard])
    return _pressures(ladder, pumps, branch)


def _pressures(ladder: Ladder, pumps: PumpCurve, branch: Array) -> Flows:
    row = np.add.reduce(branch, axis=2)
    through, to_tee, to_valves = ladder.losses(row)
    head, _ = pumps.head(through[:, :1])
    row_dp = head - to_valves
    valve_dp = row_dp[..., None] - ladder.branches * branch**2
    return Flows(branch, valve_dp, row, row_dp, through[:, :1], head, head - to_tee[:, -1:])


def _newton(ladder: Ladder, pumps: PumpCurve, set_flow: Array, guess: Array) -> Array:
    """Solve for the square root of each row's pressure, in which its flow is piecewise linear."""
    highest = pumps.shutoff.max(axis=1, keepdims=True)
    dead = highest < 1e-3
    scale = np.where(dead, 1.0, highest)
    series = ladder.branches * set_flow**2
    starved = set_flow / np.sqrt(ladder.min_dp + series) * ~dead[..., None]
    forced = set_flow / np.sqrt(ladder.max_dp + series)
    rows = np.arange(set_flow.shape[1])
    shared = np.minimum.outer(rows, rows)

    root = np.sqrt(np.clip(guess, 1e-4 * scale, scale))
    best, move = np.full(highest.shape, np.inf), np.zeros(root.shape)
    for _ in range(200):
        low, high = starved * root[..., None], forced * root[..., None]
        branch = np.minimum(np.maximum(set_flow, high), low)
        row = np.add.reduce(branch, axis=2)
        through, _, to_valves = ladder.losses(row)
        head, fall = pumps.head(through[:, :1])
        residual = root**2 + to_valves - head
        error = np.sqrt(total((residual / scale) ** 2))
        unsolved = (error > _TOLERANCE) & ~dead
        if not some(unsolved):
            return branch

        gain = np.add.reduce(starved * (low < set_flow) + forced * (high > set_flow), axis=2)
        common = 2 * np.add.accumulate(ladder.mains * through, axis=1)
        common += fall + 2 * ladder.plant * through[:, :1]
        jacobian = common[:, shared] * gain[:, None, :]
        jacobian[:, rows, rows] += 2 * root + 2 * ladder.headers * row * gain + TINY
        newton = -np.linalg.solve(jacobian, residual[..., None])[..., 0]
        newton = np.maximum(newton, -0.9 * root)

        # A move that made things worse is halved, unless it is already so short that it has
        # only stepped over the corner of a valve's curve.
        worse = (error > best) & (total(np.abs(move)) > 1e-3 * total(root))
        change = np.where(worse, -0.5 * move, newton) * unsolved
        move, best = np.where(worse, 0.5 * move, newton), np.where(worse, best, error)
        root = root + change
    raise ArithmeticError(
        f"The pressure network is still out of balance by {error[unsolved].max():.1e} of the "
        "pumps' head. This is a fault in ridethrough: please report it with the site and scenario."
    )
