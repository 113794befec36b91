"""A chiller's safeties and its restart sequence.

A loss of power stops it. `restart_delay` after power returns the first chiller starts, and the
others follow `start_stagger` apart, each ramping from nothing to full capacity. Its pump and valve
are called `prestart` earlier. It trips, and cannot start, on condenser air or entering water that
is too hot, or outdoor air that is too cold, and it trips on low flow. No start comes within
`anti_recycle` of the last, nor within `reset_delay` of a trip clearing, and after `lockout_trips`
trips it stays off until it is repaired. Stops for cold air do not count towards that.
"""

from __future__ import annotations

import math
from typing import Any

from plant.base.arrays import INSTANT
from plant.base.kernels import Real, formula
from plant.solver.network import message, note

# A flow switch trips it after this long [s].
_SWITCH_DELAY = 30.0
# A temperature [K] or a share of a flow that is beyond its data by less than this is not.
_ROUNDING = 0.02

_STOPPED = message("stopped", "its feed is dead")
_DISABLED = message("stopped", "it is no longer enabled")
_BY_HAND = message("locked out", "it must be restarted by hand")
_REBOOTING = message("rebooting", "power is back")
_STARTED = message("started", "entering water at {:.1f} °C")
_LOCKED_OUT = message("locked out", "it has tripped {:.0f} times")
_SAFETIES = (
    "its water flow is too low",
    "its condenser at {0:.1f} °C is above its limit",
    "entering water at {1:.1f} °C is above max_entering_temp",
    "outdoor air at {2:.1f} °C is below min_air_temp",
)
_TRIPPED, _CANNOT_START = (
    tuple(message(action, reason) for reason in _SAFETIES) for action in ("tripped", "cannot start")
)
BEYOND_MAP, OVER_MAX_FLOW, STALLED = "ran beyond its map", "ran above max_flow", "had no capacity"
_WARM_WATER, _COLD_WATER, _HOT_CONDENSER, _COLD_CONDENSER = (
    message(BEYOND_MAP, f"its {what} is at {{0:.1f}} °C, and the map {side} at {{1:.1f}} °C")
    for what in ("set point", "condenser")
    for side in ("ends", "begins")
)
_OVER_MAX_FLOW = message(OVER_MAX_FLOW, "its flow is {0:.1f} L/s, and its limit is {1:.1f} L/s")
_STALLED = message(STALLED, "its condenser at {0:.1f} °C is too warm for water at {1:.1f} °C")


@formula
def too_cold(chiller: Any) -> Real:
    """Of the outdoor air itself, as a chiller that is stopped has no warm air to recirculate."""
    p = chiller.p
    return (p.kind == 0) & (chiller.condenser_temp - p.recirculation < p.min_air_temp - 1e-9)


@formula
def log_range(chiller: Any, step: Any) -> None:
    """Log its first time beyond each end of its map or its flow, or with nothing to give."""
    p, setpoint, condenser = chiller.p, chiller.setpoint, chiller.condenser_temp
    if chiller.table_size:
        _log_once(chiller, step, 0, _WARM_WATER, setpoint, p.highest_leaving, 1.0)
        _log_once(chiller, step, 1, _COLD_WATER, setpoint, p.lowest_leaving, -1.0)
        _log_once(chiller, step, 2, _HOT_CONDENSER, condenser, p.full_load_limit, 1.0)
        _log_once(chiller, step, 3, _COLD_CONDENSER, condenser, p.lowest_condenser, -1.0)
    _log_once(chiller, step, 4, _OVER_MAX_FLOW, 1e3 * chiller.flow, 1e3 * p.max_flow, 1.0)
    if chiller.full_capacity == 0 and chiller.health > 0:
        _log_once(chiller, step, 5, _STALLED, condenser, setpoint, 1.0)


@formula
def _log_once(
    chiller: Any, step: Any, which: int, words: int, value: float, end: float, side: float
) -> None:
    if side * (value - end) > _ROUNDING and not chiller.logged_beyond >> which & 1:
        chiller.logged_beyond |= 1 << which
        note(step, chiller, words, value, end)


@formula
def _follow_feed(chiller: Any, step: Any) -> None:
    """Stop on a loss of power, or reboot on its return."""
    p, chiller.powered = chiller.p, chiller.fed
    if chiller.fed:
        chiller.ready_at = step.now + p.restart_wait
        if not chiller.failed:
            note(step, chiller, _REBOOTING)
        return
    if chiller.running:
        note(step, chiller, _STOPPED)
    if p.restarts == 1:
        chiller.trips = p.lockout_trips
        note(step, chiller, _BY_HAND)


@formula
def _protect(chiller: Any, step: Any) -> bool:
    """Trip on the safeties. Returns whether they keep it from running."""
    p, now = chiller.p, step.now
    starved = chiller.running and chiller.flow < p.switch_flow
    chiller.starved_from = min(chiller.starved_from, now) if starved else math.inf
    causes = (
        now - chiller.starved_from >= _SWITCH_DELAY - INSTANT,
        chiller.condenser_temp > p.trip_temp,
        chiller.entering_temp > p.max_entering_temp,
        too_cold(chiller),
    )
    unsafe = causes[0] or causes[1] or causes[2] or causes[3]
    blocked = unsafe and chiller.powered and not chiller.failed
    if blocked and not chiller.blocked:
        for cause in range(len(causes)):
            if causes[cause]:
                words = _TRIPPED[cause] if chiller.running else _CANNOT_START[cause]
                temp = chiller.condenser_temp
                note(step, chiller, words, temp, chiller.entering_temp, temp - p.recirculation)
        chiller.trips += chiller.running and (causes[0] or causes[1] or causes[2])
        if chiller.running and chiller.trips >= p.lockout_trips:
            note(step, chiller, _LOCKED_OUT, chiller.trips)
    if chiller.blocked and not unsafe:
        chiller.ready_at = max(chiller.ready_at, now + p.reset_delay)
    chiller.blocked = blocked
    return unsafe


@formula
def run_sequence(chiller: Any, step: Any) -> None:
    """Stop, trip, wait, call for the pump, and start."""
    p, now = chiller.p, step.now
    restarts = chiller.fed and not chiller.powered
    if chiller.fed != chiller.powered:
        _follow_feed(chiller, step)
    unsafe = _protect(chiller, step)
    locked_out = chiller.trips >= p.lockout_trips
    fit = chiller.powered and not (chiller.failed or unsafe or locked_out)
    allowed = fit and chiller.enable > 0
    earliest = max(chiller.ready_at, chiller.last_start + p.anti_recycle)
    if chiller.running and fit and not allowed:
        note(step, chiller, _DISABLED)
    if not allowed:
        chiller.start_at = math.inf
    elif not chiller.allowed:
        chiller.start_at = max(earliest, now if restarts else now + p.prestart)
    running = chiller.start_at <= now + INSTANT
    if running and not chiller.running:
        chiller.last_start = chiller.start_at
        note(step, chiller, _STARTED, chiller.entering_temp)
    chiller.allowed, chiller.running = allowed, running
    chiller.calling = chiller.start_at - p.prestart <= now + INSTANT
    chiller.available = running or (fit and earliest <= now + INSTANT)
    if not fit:
        chiller.state = 5.0 + locked_out if chiller.powered else 1.0
    elif running:
        chiller.state = 3.0 if now < chiller.start_at + p.ramp_time else 4.0
    else:
        chiller.state = 2.0 * allowed
