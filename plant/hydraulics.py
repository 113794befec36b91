"""Flows and pressures on the load side of the tanks, and in each row's coolant loop.

The pumps feed a direct-return ladder: plant piping, then a supply and a return main past the
rows, then each row's header, then its branches in parallel. Every pipe loses pressure as flow
squared. Supply and return carry the same flow, so one resistance stands for both. A ring main goes
on from the last row back to the plant, and the flow that comes that way round is whatever makes the
two routes lose the same.

While every valve is within its range the flows are the set flows, and the pressures follow by
summing losses. Otherwise each row reduces exactly to a flow as a function of its header pressure,
and Newton's method finds those pressures. The flow through the pumps is always the sum of the
branch flows, so mass is conserved however closely that converges.

Limits: water is incompressible and has no inertia, so there is no water hammer.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from plant.arrays import TINY, Array, some, total
from plant.pump import PumpCurve

# Of the pumps' shutoff head.
_TOLERANCE = 1e-7


class Ring(NamedTuple):
    """The way back to the plant. Where a ring is `cut`, the `far` rows are fed only by it."""

    closing: Array
    cut: Array
    far: Array


class Losses(NamedTuple):
    """The flow in all, the other way round, and in each stretch; the loss to each tee and valve."""

    total: Array
    round: Array | float
    through: Array
    to_tee: Array
    to_valves: Array


class Ladder(NamedTuple):
    """Resistances [Pa/(m³/s)²] of the pipes, and of what is in series with each valve.

    A branch is a CDU, a coil or a rack; their arrays are shaped (plant, row, branch).
    """

    plant: Array
    mains: Array
    headers: Array
    branches: Array
    min_dp: Array
    max_dp: Array
    ring: Ring | None = None

    def losses(self, row_flow: Array) -> Losses:
        """What the pipes lose when the rows take these flows."""
        through = np.add.accumulate(row_flow[:, ::-1], 1)[:, ::-1]
        flow, other_way = through[:, :1], 0.0
        if self.ring:
            return self._ring_losses(self.ring, row_flow, through)
        to_tee = np.add.accumulate(self.mains * through**2, 1) + self.plant * flow**2
        return Losses(flow, other_way, through, to_tee, to_tee + self.headers * row_flow**2)

    def _ring_losses(self, ring: Ring, row_flow: Array, beyond: Array) -> Losses:
        flow = beyond[:, :1]
        other_way = 0.5 * flow
        for _ in range(10):  # a fixed number, so that no plant's answer depends on another's
            through = beyond - other_way
            drag, closing = self.mains * np.abs(through), ring.closing * np.abs(other_way)
            excess = total(drag * through) - closing * other_way
            other_way = other_way + excess / (2 * (total(drag) + closing) + TINY)
        other_way = np.where(ring.cut, total(row_flow * ring.far), other_way)
        through = beyond - other_way
        along = np.add.accumulate(self.mains * through * np.abs(through), 1)
        to_tee = (
            along + ring.far * (ring.closing * other_way**2 - along[:, -1:]) + self.plant * flow**2
        )
        return Losses(flow, other_way, through, to_tee, to_tee + self.headers * row_flow**2)

    def coupling(self, losses: Losses) -> Array:
        """How much more each row's tee loses for more flow in each other row: (plant, row, row)."""
        rows = np.arange(self.mains.shape[1])
        along = 2 * np.add.accumulate(self.mains * np.abs(losses.through), 1)
        shared = along[:, np.minimum.outer(rows, rows)]
        if ring := self.ring:
            whole = (along[:, -1:] + 2 * ring.closing * np.abs(losses.round) + TINY)[..., None]
            looped = shared - along[:, :, None] * along[:, None, :] / whole
            one, other = ring.far[:, :, None], ring.far[:, None, :]
            cut = np.where(one, whole - along[:, np.maximum.outer(rows, rows)], shared) * (
                one == other
            )
            shared = np.where(ring.cut[..., None], cut, looped)
        return shared + (2 * self.plant * losses.total)[..., None]

    def only(self, plants: Array) -> Ladder:
        """The same, for some of the plants."""
        ring = self.ring and Ring(*(array[plants] for array in self.ring))
        parts: list[Any] = [array[plants] for array in self[:-1]]
        return Ladder(*parts)._replace(ring=ring)


class Flows(NamedTuple):
    """A solved ladder, in m³/s and Pa. `far_dp` is the least across the mains."""

    branch: Array
    valve_dp: Array
    row: Array
    row_dp: Array
    total: Array
    head: Array
    far_dp: Array
    iterated: bool = False
    """Some valve is outside its range, so the last digits depend on the guess."""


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
    return _pressures(ladder, pumps, branch)._replace(iterated=True)


def _pressures(ladder: Ladder, pumps: PumpCurve, branch: Array) -> Flows:
    row = np.add.reduce(branch, 2)
    losses = ladder.losses(row)
    head, _ = pumps.head(losses.total)
    row_dp = head - losses.to_valves
    valve_dp = row_dp[..., None] - ladder.branches * branch**2
    farthest = losses.to_tee.max(axis=1, keepdims=True) if ladder.ring else losses.to_tee[:, -1:]
    return Flows(branch, valve_dp, row, row_dp, losses.total, head, head - farthest)


def _newton(ladder: Ladder, pumps: PumpCurve, set_flow: Array, guess: Array) -> Array:
    """Solve for the square root of each row's pressure, in which its flow is piecewise linear."""
    highest = pumps.shutoff.max(axis=1, keepdims=True)
    dead = highest < 1e-3
    scale = np.where(dead, 1.0, highest)
    series = ladder.branches * set_flow**2
    starved = set_flow / np.sqrt(ladder.min_dp + series) * ~dead[..., None]
    forced = set_flow / np.sqrt(ladder.max_dp + series)
    rows = np.arange(set_flow.shape[1])

    root = np.sqrt(np.clip(guess, 1e-4 * scale, scale))
    best, move = np.full(highest.shape, np.inf), np.zeros(root.shape)
    for _ in range(200):
        low, high = starved * root[..., None], forced * root[..., None]
        branch = np.minimum(np.maximum(set_flow, high), low)
        row = np.add.reduce(branch, axis=2)
        losses = ladder.losses(row)
        head, fall = pumps.head(losses.total)
        residual = root**2 + losses.to_valves - head
        error = np.sqrt(total((residual / scale) ** 2))
        unsolved = (error > _TOLERANCE) & ~dead
        if not some(unsolved):
            return branch

        gain = np.add.reduce(starved * (low < set_flow) + forced * (high > set_flow), axis=2)
        jacobian = (ladder.coupling(losses) + fall[..., None]) * gain[:, None, :]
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
