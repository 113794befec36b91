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

from typing import Annotated, Any, NamedTuple

import numpy as np

from plant.arrays import TINY, Array, some, sum_last, summed, total
from plant.compiled import Flag, One, Rows, Units, each_plant, formula
from plant.pump import PumpCurve

# Of the pumps' shutoff head.
_TOLERANCE = 1e-7
_Far = Annotated[Flag, "row"]
_Cut = Annotated[Flag, "one"]


class Ring(NamedTuple):
    """The way back to the plant. Where a ring is `cut`, the `far` rows are fed only by it."""

    closing: Array
    cut: Array
    far: Array


class Losses(NamedTuple):
    """The flow in all, the other way round, and in each stretch; the loss to each tee and valve."""

    total: Array
    round: Array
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
        pipes = (row_flow, self.plant, self.mains, self.headers)
        return Losses(*(_ring_losses(*pipes, *self.ring) if self.ring else _losses(*pipes)))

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


@formula
def _along_mains(
    row_flow: Array, mains: Array, other_way: float, through: Array, lost: Array
) -> None:
    """Fill in each stretch's flow, and the loss along the mains to its end."""
    beyond, so_far = 0.0, 0.0
    for row in range(len(mains) - 1, -1, -1):
        beyond += row_flow[row]
        through[row] = beyond - other_way
    for row in range(len(mains)):
        so_far += mains[row] * through[row] * abs(through[row])
        lost[row] = so_far


@each_plant
def _losses(
    row_flow: Rows, plant: One, mains: Rows, header: One,
    /,
    flow: One, other_way: One, through: Rows, to_tee: Rows, to_valves: Rows,
) -> None:  # fmt: skip
    _along_mains(row_flow, mains, 0.0, through, to_tee)
    flow[0], other_way[0] = through[0], 0.0
    for row in range(len(mains)):
        to_tee[row] += plant[0] * flow[0] ** 2
        to_valves[row] = to_tee[row] + header[0] * row_flow[row] ** 2


@each_plant
def _ring_losses(
    row_flow: Rows, plant: One, mains: Rows, header: One, closing: One, cut: _Cut, far: _Far,
    /,
    flow: One, other_way: One, through: Rows, to_tee: Rows, to_valves: Rows,
) -> None:  # fmt: skip
    rows, flow[0] = range(len(mains)), summed(row_flow)
    back = 0.0 if cut[0] else 0.5 * flow[0]
    for row in rows:
        back += row_flow[row] if cut[0] and far[row] else 0.0
    for _ in range(0 if cut[0] else 10):  # Newton's method, until both routes lose the same
        _along_mains(row_flow, mains, back, through, to_tee)
        drag = closing[0] * abs(back)
        excess = to_tee[-1] - drag * back
        for row in rows:
            drag += mains[row] * abs(through[row])
        back += excess / (2 * drag + TINY)
    _along_mains(row_flow, mains, back, through, to_tee)
    other_way[0], from_far_end = back, closing[0] * back**2 - to_tee[-1]
    for row in rows:
        to_tee[row] += far[row] * from_far_end + plant[0] * flow[0] ** 2
        to_valves[row] = to_tee[row] + header[0] * row_flow[row] ** 2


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
    flows, outside = _pressures(ladder, pumps, set_flow)
    if not some(outside):
        return flows
    hard = np.logical_or.reduce(outside, axis=1)
    ladder, pumps = ladder.only(hard), PumpCurve(pumps.shutoff[hard], pumps.conductance[hard])
    solved, _ = _pressures(ladder, pumps, _newton(ladder, pumps, set_flow[hard], guess[hard]))
    flows = flows._replace(branch=set_flow.copy(), iterated=True)
    for whole, part in zip(flows[:-1], solved[:-1], strict=True):
        whole[hard] = part
    return flows


def _pressures(ladder: Ladder, pumps: PumpCurve, branch: Array) -> tuple[Flows, Array]:
    """The pressures at these flows, and the rows in which a valve is outside its range."""
    row = sum_last(branch)
    losses = ladder.losses(row)
    head, _ = pumps.head(losses.total)
    row_dp = head - losses.to_valves
    valve_dp, outside = _valves(row_dp, branch, ladder.branches, ladder.min_dp, ladder.max_dp)
    farthest = losses.to_tee.max(axis=1, keepdims=True) if ladder.ring else losses.to_tee[:, -1:]
    return Flows(branch, valve_dp, row, row_dp, losses.total, head, head - farthest), outside


@each_plant
def _valves(
    row_dp: float, flow: Units, resistance: Units, min_dp: Units, max_dp: Units,
    /,
    dp: Units, outside: Flag,
) -> None:  # fmt: skip
    outside[0] = False
    for branch in range(len(flow)):
        dp[branch] = row_dp - resistance[branch] * flow[branch] ** 2
        outside[0] |= (dp[branch] < min_dp[branch]) | (dp[branch] > max_dp[branch])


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
        row = sum_last(branch)
        losses = ladder.losses(row)
        head, fall = pumps.head(losses.total)
        residual = root**2 + losses.to_valves - head
        error = np.sqrt(total((residual / scale) ** 2))
        unsolved = (error > _TOLERANCE) & ~dead
        if not some(unsolved):
            return branch

        gain = sum_last(starved * (low < set_flow) + forced * (high > set_flow))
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
