"""Whether a run has gone on for long enough that nothing worse can follow from what has happened.

Three things must hold:

1. No event or check is still to come, and no load trace or weather file is soon to ask more of the
   plant.
2. Nothing is under way: no battery or overload is being used up, no warm water is on its way to
   the racks, and no equipment or controller is waiting to act. See `Settling.under_way`.
3. Since the last event, and since anything was under way, nothing has been heading for a bound.

For the last, that time is divided into stretches, each half as long as all those before it. A
trend is how far a value's peak in one stretch is above its peak in the one before. A load's cycles
do not move the peaks, and as the stretches grow, noise fades while a drift does not.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from controllers.runner import Runner
from plant.base.arrays import INSTANT, TINY, Array, Stateful, limit, some, total
from plant.cooling.control_valve import ControlValves
from plant.cooling.fill import CoolantFill
from plant.cooling.piping import Piping
from plant.cooling.primary import Primary, PrimaryPipes
from plant.plant import Plant
from plant.points.sensors import Sensors
from plant.solver.network import Links
from scenarios.case import Case
from scenarios.engine.ledger import Ledger
from scenarios.engine.monitor import Monitor
from scenarios.engine.power_figures import power_under_way, will_break
from scenarios.engine.start import Start
from scenarios.engine.timeline import Timeline
from scenarios.events.base import HORIZON

SAMPLE_PERIOD = 30.0
EVENT_TO_COME = "an event is still to come"
CHECK_TO_COME = "a check has yet to begin"
OPEN_TRANSITION = "the open transition back to the utility is still to come"

_FIRST_STRETCH = 120.0
# A gain of this share of the design heat would empty tanks of a quarter of an hour in five days.
_DEFICIT = 0.002
# Water on its way counts if it is warmer by this much [K], or by this share of the least margin.
_WARMER, _OF_MARGIN = 0.25, 0.25
# Where a limit is waived, a temperature that would rise by this much [K] is still rising.
_STILL_RISING = 3.0
# Less than these is rounding: a change in any value, and a row's share of the design flow.
_DUST, _NO_FLOW = 1e-6, 1e-4


class Unsettled(NamedTuple):
    """Why worse may still come to one member."""

    reasons: tuple[str, ...]
    waits_until: float
    """Nothing will change before this time [s], which is infinite if nothing ever will."""


class Settling(Stateful):
    """Its columns are the water's heat, the tanks' charge, the supply, and each watch's units."""

    def __init__(
        self,
        monitor: Monitor,
        sensors: Sensors,
        runners: Sequence[Runner],
        timelines: Sequence[Timeline],
        ledgers: Mapping[int, Ledger],
        start: Start,
    ) -> None:
        self.parts = (monitor, sensors, monitor.table.plant)
        self.runners, self.timelines, self.ledgers, self.start = runners, timelines, ledgers, start
        zeros = monitor.zeros
        self.peak = self.last_peak = self._values()
        self.trend = np.zeros(self.peak.shape)
        # A run starts steady, unless its start could not be solved.
        steady = start.shortfall + start.hot_racks + start.hot_rows == 0
        steady &= np.array([[not each] for each in start.restless])
        self.calm_from, self.stretch_from, self.stretches = zeros() - 1, zeros(), 2.0 * steady
        self.pending_from = zeros() + np.inf
        """Since when a controller has been about to act."""
        self.written_at = zeros() - np.inf
        """When a caller last gave a command."""

    def _values(self) -> Array:
        """Higher is worse in each."""
        monitor, _, plant = self.parts
        water = (
            plant.primary,
            plant.tanks,
            plant.chillers,
            plant.air_loop,
            plant.towers,
            plant.data[Piping],
        )
        heat = total(np.concatenate([each.stored_heat() for each in water], axis=1))
        heat = heat + total(plant.towers.basin.mass * plant.towers.basin.temp)
        stores = heat / plant.design.scale, -100 * plant.tanks.usable_charge()
        watched = (watch.values() for watch in monitor.watches)
        return np.concatenate((*stores, np.maximum(monitor.supply_temp(), 0.0), *watched), axis=1)

    def _per_plant(self, per_member: Sequence[float]) -> Array:
        return np.repeat(per_member, len(self.peak) // len(self.timelines))[:, None]

    def _disturbed(self, now: float) -> Array:
        """The plants to which something has happened since their calm began."""
        events = self._per_plant([timeline.last_upset(now) for timeline in self.timelines])
        for watch in (w for check in self.parts[0].checks for w in check if np.any(w.bound.start)):
            # What was steady before a check began has yet to be seen by it.
            began = watch.is_open(now) & (watch.bound.start > 0)
            events = np.maximum(events, np.where(began, watch.bound.start, -np.inf))
        last = np.maximum(
            np.maximum(events, self.written_at), self.parts[2].data.step.fed_changed_at
        )
        return last > self.calm_from

    def _cycle(self, now: float) -> Array:
        """The load's [s], or 0."""
        cycles = self._per_plant([timeline.period(now) for timeline in self.timelines])
        return np.minimum(cycles, HORIZON / 4)

    def _pending(self, now: float) -> dict[str, Array]:
        """What the built-in controllers are about to do."""
        found = {}
        for runner in self.runners:
            for words, where in runner.pending(now).items():
                found[words] = (total(where & runner.enabled) > 0).repeat(
                    len(self.peak) // len(where), 0
                )
        return found

    def observe(self, now: float) -> None:
        """Call this every SAMPLE_PERIOD."""
        values, length = self._values(), now - self.stretch_from
        cycle, pending = self._cycle(now), _any(self._pending(now))
        self.pending_from = np.where(pending, np.minimum(self.pending_from, now), np.inf)
        # What a controller gives up within each of the load's cycles is part of that cycle.
        pending = self.pending_from + cycle <= now
        upset = self._disturbed(now) | pending
        for _, where in self.under_way(now):
            if some(where) and (upset := upset | where.any(axis=1, keepdims=True)).all():
                break
        due = np.maximum(0.5 * (self.stretch_from - self.calm_from), cycle.clip(_FIRST_STRETCH))
        ends, peak = (length >= due) | upset, np.maximum(self.peak, values)
        self.trend = np.where(ends, (peak - self.last_peak) / (length + TINY), self.trend)
        self.last_peak = np.where(ends, peak, self.last_peak)
        self.peak = np.where(ends, values, peak)
        self.stretch_from = np.where(ends, now, self.stretch_from)
        self.stretches = (self.stretches + ends) * ~upset
        self.calm_from = np.where(upset, now, self.calm_from)

    def under_way(self, now: float) -> Iterator[tuple[str, Array]]:
        """What will have an effect that the temperatures do not yet show, shaped (plant, any)."""
        monitor, sensors, plant = self.parts

        def soon(times: Array) -> Array:
            return (now < times) & (times < now + HORIZON)

        yield from power_under_way(plant)
        starting = [each.start_at + each.p.ramp_time for each in (plant.chillers, plant.air_loop)]
        starting += [fans.turning_from for fans in plant.fans]
        yield "the cooling is still restarting", soon(np.concatenate(starting, axis=1))

        margins = [watch.of("excess") for watch in monitor.limits.values()]
        warmer = limit(_OF_MARGIN * np.abs(margins).min(axis=0), 0.01, _WARMER)
        yield "warm water is still on its way to the racks", _warm_on_its_way(plant, warmer)
        yield "water that would trip the chillers is on its way to them", _would_trip(plant)

        yield "a leak is still running", plant.leaks.fed_at > now - SAMPLE_PERIOD
        emptying = plant.coolant_fill.will_empty()
        own_loops = plant.racks.by("coolant_fill", CoolantFill)
        emptying = emptying & (
            own_loops.mean(monitor.racks.tripped & plant.racks.by("cdu").has) < 1
        )
        emptying = np.concatenate((plant.fill.will_empty(), emptying), axis=1)
        yield "a loop that has lost fluid has yet to cool and shrink", emptying
        shutting = plant.sections.position * plant.sections.shutoff * ~plant.sections.failed
        yield "a section's valves are still closing", shutting > 0
        valves, tanks = plant.data[ControlValves], plant.tanks
        moving = np.minimum(valves.position_setpoint, 1 - valves.shutoff) - valves.position
        yield "a valve is still moving", (np.abs(moving) > 0.01) & valves.fed & ~valves.failed
        yield "a tank's valves are still moving", tanks.valve_position != tanks.enable
        yield "racks are still booting", soon(plant.racks.working_from)
        if self.ledgers:
            jobs = [
                member in self.ledgers and bool((self.ledgers[member].resume_at < np.inf).any())
                for member in range(len(self.timelines))
            ]
            yield "a job is about to resume", self._per_plant(jobs) > 0
        if (limits := monitor.power_limits).in_force:
            due = plant.grid.deadline
            yield "a demand response is not yet due", (now < due) & (due < np.inf)
            yield "a power limit is not yet met", limits.over() & ~limits.missed
        yield "a sensor is still drifting", sensors.drifting()
        yield OPEN_TRANSITION, will_break(plant) & (plant.transfer_switch.utility_from < np.inf)

    def _heading(self, now: float, cases: Sequence[Case]) -> dict[str, Array]:
        """Each trend that would end badly within the HORIZON."""
        monitor = self.parts[0]
        peak = np.maximum(self.peak, self._values())
        length = np.maximum(now - self.stretch_from, self._cycle(now).clip(_FIRST_STRETCH))
        trend = np.maximum(self.trend, (peak - self.last_peak) / length)
        gain, rises = trend[:, :1], trend[:, 1:] * HORIZON - _DUST

        def checked(metric: str) -> Array:
            """The scenario's tightest bound on a peak or a minimum, with higher as worse."""
            sign = -1 if metric.startswith("min_") else 1
            bounds = (
                [sign * c.limit for c in case.checks if (c.subject, c.sign) == (metric, sign)]
                for case in cases
            )
            return self._per_plant([min(each, default=np.inf) for each in bounds])

        charge, supply, place = peak[:, 1:2], peak[:, 2:3], 3
        rooms = [np.minimum(checked("min_tank_charge_pct"), 0) - charge]
        rooms += [checked("peak_primary_supply_c") - supply]
        # A rack that has tripped has failed the run, whatever else becomes of it.
        lost = monitor.racks.tripped & self._per_plant(
            ["racks_tripped" not in c.waived for c in cases]
        )
        for watch, name in zip_longest(monitor.watches, monitor.limits):  # the limits come first
            peaks = peak[:, place : (place := place + watch.worst.shape[1])]
            room = watch.room(peaks, now, HORIZON)
            if name:
                waived = self._per_plant([name in case.waived for case in cases])
                room = np.where(waived, _STILL_RISING, room)
                room = np.minimum(room, checked(f"peak_{name}_c") - peaks)
                room = np.where(watch.bound.limit < np.inf, room, np.inf)
            elif watch is monitor.dew:
                room = np.minimum(room, checked("min_dew_margin_k") - peaks)
            if watch.bound.block.kind == "rack":
                room = np.where(lost, np.inf, room)
            room = np.where(room < 0, np.inf, room)  # what has crossed is decided
            if name == "cold_aisle":
                left = checked("peak_cold_aisle_rise_k") - monitor.aisle_rise.of("rise")
                left *= HORIZON / monitor.aisle_rise.bound.within
                room = np.minimum(room, np.where(left < 0, np.inf, left))
            rooms.append(room)
        reaches = rises > np.concatenate(rooms, axis=1)

        # A cap may be given up once the plant has recovered.
        capped = np.zeros(gain.shape, bool)
        for runner in self.runners:
            capped |= total(runner.held("rack.power_cap") < 100) > 0
        # An excursion does not end the calm, since a load's cycles may bring one every time.
        beyond = np.zeros(gain.shape, bool)
        for watch in (watch for check in monitor.checks for watch in check):
            beyond |= watch.in_excursion(now)
        return {
            "an allowed excursion is still under way": beyond,
            "the chillers are not carrying the load": gain > _DEFICIT,
            "the tanks are still draining": reaches[:, :1],
            "temperatures are still heading for a limit": reaches[:, 1:],
            "a controller's cap is in force while the plant recovers": capped & (gain < -_DEFICIT),
        }

    def unsettled(self, now: float, horizon: float, cases: Sequence[Case]) -> list[Unsettled]:
        """For each member. An event that ends after `horizon` [s] is taken to last for good."""
        members = len(self.timelines)

        def of_members(found: Mapping[str, Array]) -> list[list[str]]:
            marks = {words: total(at.reshape(members, -1)) for words, at in found.items()}
            return [[words for words in marks if marks[words][m, 0]] for m in range(members)]

        heading = self._heading(now, cases)
        # Half the time is kept for the plant to settle in afterwards.
        worse = [timeline.gets_worse(now, horizon - HORIZON / 2) for timeline in self.timelines]
        heading["the load or the weather has yet to reach its worst"] = self._per_plant(worse)
        early = {"the plant has not settled": self._disturbed(now) | (self.stretches < 2)}
        lasting = {
            OPEN_TRANSITION: will_break(self.parts[2]),
            "the CDUs' temperature control hunts": self.start.hunting_cdus > 0,
        }
        lasted = np.minimum(self.pending_from, now) + self._cycle(now) <= now
        pending = {words: where & lasted for words, where in self._pending(now).items()}
        found, moving = [], of_members(dict(self.under_way(now)) | heading | pending | early)
        for case, timeline, changes, stays in zip(
            cases, self.timelines, moving, of_members(lasting), strict=True
        ):
            event = timeline.next_upset(now, horizon)
            check = min((c.start for c in case.checks if c.start > now + INSTANT), default=math.inf)
            to_come = [EVENT_TO_COME] * (event < math.inf) + [CHECK_TO_COME] * (check < math.inf)
            reasons = tuple(dict.fromkeys([*changes, *stays, *to_come]))
            found.append(Unsettled(reasons, now if changes else min(event, check)))
        return found


def _warm_on_its_way(plant: Plant, warmer: Array) -> Array:
    """The pipes whose water is to be followed by some that is `warmer` [K] from further back."""
    mains, pipes, tanks, named = plant.primary, plant.primary.pipes, plant.tanks, plant.data[Piping]
    warmest, own, parent = mains.warmest(), pipes.by("mains", Primary), mains.by("parent", Primary)
    in_series = np.where(tanks.after_chillers, tanks.warmest(), -np.inf)
    in_trunks = mains.by("supply_trunk", PrimaryPipes).spread(warmest)
    upstream = np.maximum(tanks.by("loop", Primary).highest(in_series), mains.supply_temp)
    upstream = np.maximum(upstream, in_trunks)
    for _ in range(int(parent.has.sum())):
        upstream = np.maximum(upstream, parent.spread(upstream, -np.inf))
    flows = pipes.related("link", Links).flow > _NO_FLOW * own.spread(plant.design.flow)
    lost = own.spread(own.highest(pipes.standing_drop())) * (2 + parent.has.sum())
    warm = np.maximum(own.spread(upstream), warmest) > pipes.temps[..., -1] + warmer + lost
    in_named = (named.flow != 0) & (
        named.temps.max(axis=2) > named.leaving_temp + warmer + named.standing_drop()
    )
    return np.hstack((flows & warm & (pipes.loss > 0), in_named & named.by("column", Links).has))


def _would_trip(plant: Plant) -> Array:
    """The running chillers whose loop's return may become too hot for them.

    One row's return may always be that hot, so long as the others' dilute it.
    """
    mains, pipes, chillers = plant.primary, plant.primary.pipes, plant.chillers
    own, loop, warmest = pipes.by("mains", Primary), mains.by("loop", Primary), mains.warmest()
    flows = pipes.related("link", Links).flow > _NO_FLOW * own.spread(plant.design.flow)
    returns = (pipes.loss == 0) & flows
    back = loop.highest(own.highest(np.where(returns, warmest, -np.inf)))
    to_come = loop.total(own.total((warmest - pipes.temps[..., -1]) * returns))
    back = np.minimum(back, mains.return_temp + to_come)
    back = chillers.by("loop", Primary).spread(back, -np.inf)
    # What is cooled on the way, by a dry cooler or an economizer, is still counted.
    return chillers.running & (back > chillers.p.max_entering_temp)


def _any(found: Mapping[str, Array]) -> Array:
    return total(np.concatenate(list(found.values()), axis=1)) > 0
