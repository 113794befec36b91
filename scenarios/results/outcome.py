"""What became of one member: its metrics, and its checks judged."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import INSTANT, Array
from plant.base.log import Entry
from scenarios.case import Case
from scenarios.engine.ensemble import Ensemble
from scenarios.engine.monitor import MODEL
from scenarios.engine.power_figures import GeneratorFigures, PanelFigures, UpsFigures
from scenarios.engine.watch import Watch
from scenarios.events.base import HORIZON
from scenarios.files.checks import Check
from scenarios.metrics import METRICS, MUST_BE_ZERO
from scenarios.results.unsteady import unsteady

DEW_POINT, MODEL_RANGE = "dew_point", "model_range"
"""The two limits that cannot be waived."""

Result = Literal["failed", "not reached", "undecided", "waived", "held"]


@dataclass(frozen=True)
class Judged:
    """A bound and the worst value that met it, in the `si` unit of its dimension.

    Where units have limits of their own, these are of the unit with the least margin. A rise or a
    fall is judged by its size, so its `sign` is 1.
    """

    name: str
    dimension: units.Dimension
    sign: int
    limit: float
    value: float | None
    passed: bool
    worst_at: str = ""
    """The point that was worst."""
    crossed_by: str = ""
    crossed_s: float | None = None
    waived: bool = False
    crossed_unit: str = ""
    crossed_limit: float | None = None
    """The equipment that has the point `crossed_by`, and its own limit."""
    last_beyond_s: float = np.inf
    """When a point was last beyond its limit. What else has been broken stays so."""
    check: Check | None = None
    """The scenario's, if it is one of those."""
    longest_s: float | None = None
    """The longest excursion, if any is allowed."""
    pending: Literal["", "not reached", "undecided"] = ""
    """It has not failed, but its window has yet to begin, or it or an excursion has yet to end."""

    @property
    def result(self) -> Result:
        """What became of it."""
        return "waived" if self.waived else self.pending or ("held" if self.passed else "failed")

    @property
    def margin(self) -> float:
        """How far the worst value stayed inside the bound. Negative if it did not."""
        return self.sign * (self.limit - (np.inf if self.value is None else self.value))


class Step(NamedTuple):
    """One step of a test: the checks that have a window, and share a name."""

    name: str
    start: float
    until: float
    checks: tuple[Judged, ...]
    breaches: tuple[Judged, ...] = ()
    """The site's limits that were broken in its window."""
    in_doubt: tuple[Judged, ...] = ()
    """Those that were broken before it, and were not put right by its end."""

    @property
    def result(self) -> Result:
        """It has held only if all its checks have, and the site's limits too."""
        results = {check.result for check in (*self.checks, *self.breaches)}
        if self.in_doubt and results == {"held"}:
            return "undecided"
        if len(results) == 1:
            return results.pop()
        return "failed" if "failed" in results else "undecided"


class JobAccount(NamedTuple):
    """What one job lost, in GPU-hours."""

    name: str
    gpus: int
    undone: float
    stopped: float
    slowed: float


@dataclass(frozen=True)
class Outcome:
    """One member's result up to `end` [s]. Its verdict is that of `final`."""

    case: Case
    end: float
    metrics: dict[str, float | None]
    site_limits: tuple[Judged, ...]
    """The `limits`, and then all else that any run must keep to."""
    own_checks: tuple[Judged, ...]
    aisle_rise: Judged | None
    """The cold aisles against ASHRAE's rate of change, which fails no run."""
    unsteady: tuple[str, ...]
    """Why it could not start from a steady state."""
    unsettled: tuple[str, ...]
    """Why worse may come after `end`."""
    waits_until: float
    """None of that can change before this time [s]."""
    outside: Entry | None
    """How it left the models' range, at which it ended."""
    first_unpowered_s: float | None
    first_network_lost_s: float | None
    throttled: bool
    """A controller's cap held a rack below its load."""
    racks_slowed: int
    racks_off: int
    """Turned off or failed on purpose, rather than tripped or without a feed."""
    generator_gap: float
    """How far [W] the generators that came on line were under the load at the start."""
    overloaded: dict[str, Array]
    """For each kind of UPS, those that are at `end`, shaped (building, unit)."""
    stores: bool
    """Whether any tank holds cooled water."""
    buffers: bool
    """Whether all such tanks are mixed."""
    losing: float
    """The GPUs' worth of work that is still being lost."""
    jobs: tuple[JobAccount, ...]
    peaks: dict[str, Array]
    """For each of the `limits`, every unit's worst value, shaped (building, unit)."""
    tripped: Array
    off: Array
    cut_off: Array
    """The racks that lost their network."""
    log: tuple[Entry, ...]
    ahead: Outcome | None = None
    """The same run, gone on with because it was undecided at `end`."""

    @property
    def final(self) -> Outcome:
        """The outcome at the end of the look-ahead, or this one if there was none."""
        return self.ahead or self

    @property
    def limits(self) -> tuple[Judged, ...]:
        """Those of the site's three temperature limits that apply to any unit."""
        return self.site_limits[: len(self.peaks)]

    @property
    def checks(self) -> tuple[Judged, ...]:
        """The site's limits and the scenario's checks."""
        return (*self.own_checks, *self.site_limits)

    @property
    def steps(self) -> list[Step]:
        """The steps of a test, in the order in which they were written."""
        steps: dict[str, list[tuple[Check, Judged]]] = {}
        for judged in self.own_checks:
            if (check := judged.check) and check.step:
                steps.setdefault(check.step, []).append((check, judged))
        broken = [
            (limit, limit.crossed_s, limit.last_beyond_s)
            for limit in self.site_limits
            if limit.result == "failed" and limit.crossed_s is not None
        ]
        found = []
        for name, pairs in steps.items():
            start, until = min(c.start for c, _ in pairs), max(c.until for c, _ in pairs)
            within = (x for x, *times in broken if any(start <= t < until for t in times))
            around = (x for x, first, last in broken if first < start and last >= until)
            found.append(
                Step(name, start, until, tuple(j for _, j in pairs), (*within,), (*around,))
            )
        return found

    @property
    def broken(self) -> list[Judged]:
        """The limits and checks that did not hold up to `end`, but for those that are waived."""
        return [check for check in self.checks if check.result == "failed"]

    @property
    def held(self) -> bool:
        """Whether nothing was broken up to `end`. That alone is not a pass."""
        return not self.broken

    @property
    def passed(self) -> bool:
        """The one meaning: the run is decided, and every limit and check held."""
        return self.final.held and not self.final.unsettled

    @property
    def conclusive(self) -> bool:
        """Whether it passed or failed. If not, it is undecided."""
        return self.passed or not self.final.held

    @property
    def gave_out(self) -> bool:
        """Whether a limit was crossed, racks were lost, or it left the models' range."""
        times = (
            self.metrics[name] for name in ("first_limit_s", "first_trip_s", "outside_model_s")
        )
        return any(
            t is not None for t in (*times, self.first_unpowered_s, self.first_network_lost_s)
        )

    @property
    def first_limit(self) -> Judged | None:
        """The first of the site's limits to be crossed."""
        crossed = [limit for limit in self.limits if limit.crossed_s is not None]
        return min(crossed, key=lambda limit: limit.crossed_s or 0.0, default=None)


def outcomes(
    ensemble: Ensemble, horizon: float | None = None, members: Sequence[int] = ()
) -> list[Outcome]:
    """The result so far of `members`, or of all. An event past `horizon` [s] lasts for good."""
    plant, monitor, found, now = ensemble.plant, ensemble.monitor, [], ensemble.now
    stored = ensemble.plant.stored_heat() - monitor.first_stored
    unsettled = ensemble.settling.unsettled(now, horizon or now + HORIZON, ensemble.cases)
    logs: list[list[Entry]] = [[] for _ in ensemble.cases]
    for entry in sorted(ensemble.log.entries, key=lambda entry: entry.time):
        logs[entry.plant // ensemble.buildings].append(entry)
    for member in members or range(len(ensemble.cases)):
        case, rows = ensemble.cases[member], ensemble.rows(member)
        end = min(now, float(monitor.outside_from[rows].min()))
        log = tuple(entry for entry in logs[member] if entry.time <= end + INSTANT)
        limits = tuple(
            _watched(name, [watch], rows)
            for name, watch in monitor.limits.items()
            if np.isfinite(watch.of("limit", rows)).any()
        )
        metrics = _metrics(ensemble, member, limits, stored[rows], log)
        reasons, waits_until = unsettled[member]
        own = [
            _checked(check, watches, rows, end, settled=not reasons and end == now)
            if watches
            else replace(
                _measured(check.name, check.subject, metrics, check.sign, check.limit), check=check
            )
            for check, watches in zip(case.checks, monitor.checks, strict=True)
        ]
        site = [
            replace(check, waived=check.name in case.waived)
            for check in (*limits, *_other_limits(ensemble, rows, metrics))
        ]
        losing = _losing(ensemble, member)
        if any(
            check.subject == "lost_gpu_hours" and 0 <= judged.margin < losing * HORIZON / 3600
            for check, judged in zip(case.checks, own, strict=True)
            if check.sign > 0
        ):
            reasons, waits_until = (*reasons, "compute is still being lost"), now
        found.append(
            Outcome(
                case=case,
                end=end,
                metrics=metrics,
                site_limits=tuple(site),
                own_checks=tuple(own),
                aisle_rise=None
                if metrics["peak_cold_aisle_rise_k"] is None
                else _watched("cold_aisle_rise", [monitor.aisle_rise], rows),
                unsteady=unsteady(ensemble, rows),
                unsettled=reasons,
                waits_until=waits_until,
                outside=next((entry for entry in log if entry.source == MODEL), None),
                first_unpowered_s=_time(monitor.first_unpowered[rows]),
                first_network_lost_s=_time(monitor.first_network_lost[rows]),
                throttled=bool(monitor.throttled[rows].any()),
                racks_off=int(
                    (monitor.racks.off & ~monitor.racks.tripped & ~monitor.racks.unpowered)[
                        rows
                    ].sum()
                ),
                racks_slowed=int(monitor.racks.slowed[rows].sum()),
                generator_gap=float(monitor.one_line.generator_gap[rows].max()),
                overloaded={
                    each.kind: each.overloaded[rows] for each in (plant.ups, plant.cooling_ups)
                },
                stores=bool(plant.primary.stores[rows].any()),
                buffers=not (plant.tanks.p.stratified * plant.tanks.p.weights)[rows].any(),
                losing=losing,
                jobs=_accounts(ensemble, member),
                peaks={each.name: monitor.limits[each.name].of("worst", rows) for each in limits},
                off=monitor.racks.off[rows].copy(),
                tripped=monitor.racks.tripped[rows].copy(),
                cut_off=monitor.racks.cut_off[rows].copy(),
                log=log,
            )
        )
    return found


def _other_limits(
    ensemble: Ensemble, rows: slice, metrics: dict[str, float | None]
) -> Iterator[Judged]:
    """The site's limits, other than its three temperatures."""
    monitor = ensemble.monitor
    firsts = {
        "racks_tripped": monitor.first_trip,
        "racks_unpowered": monitor.first_unpowered,
        "networks_lost": monitor.first_network_lost,
        "generator_shortfall_kw": monitor.one_line.first_shortfall,
        "ups_overloads": monitor.one_line.first_overload,
        "breakers_tripped": monitor.one_line.first_breaker_trip,
        "generators_out_of_fuel": monitor.one_line.first_out_of_fuel,
        "buildings_stopped": monitor.first_stopped,
        "load_banks_unpowered": monitor.first_dark_bank,
    }
    for name in MUST_BE_ZERO:
        first = _time(firsts[name][rows]) if name in firsts else None
        yield replace(_measured(name, name, metrics, 1, 0.0), crossed_s=first)
    if (margin := metrics["min_dew_margin_k"]) is not None:
        dew = _watched(DEW_POINT, [monitor.dew], rows)
        yield replace(dew, dimension=units.DIFFERENCE, value=margin)
    left = metrics["outside_model_s"]
    yield Judged(
        MODEL_RANGE, units.NUMBER, 1, 0, int(left is not None), left is None, crossed_s=left
    )


def _time(times: Array | Sequence[float]) -> float | None:
    first = float(np.min(times))
    return round(first, 3) if first < np.inf else None


def _metrics(
    ensemble: Ensemble, member: int, limits: Sequence[Judged], stored: Array, log: Sequence[Entry]
) -> dict[str, float | None]:
    monitor, plant, rows = ensemble.monitor, ensemble.plant, ensemble.rows(member)
    heat_in, heat_out = monitor.heat_in[rows], monitor.heat_out[rows]
    # The worst building's, so that one's error cannot cancel another's. A kilojoule is nothing.
    error = np.abs(heat_in - heat_out - stored) / np.maximum(np.maximum(heat_in, heat_out), 1e3)
    crossings = [np.inf if limit.crossed_s is None else limit.crossed_s for limit in limits]
    supply = float(monitor.peak_supply[rows].max())
    values = {
        "first_throttle_s": _time(monitor.first_throttle[rows]),
        "first_limit_s": _time([np.inf, *crossings]),
        "first_trip_s": _time(monitor.first_trip[rows]),
        "peak_primary_supply_c": supply if supply > -np.inf else None,
        **{f"peak_{name}_c": _peak(watch, rows) for name, watch in monitor.limits.items()},
        "peak_it_power_kw": float(monitor.peak_it_power[rows].max()) / 1e3,
        "min_tank_charge_pct": 100 * float(monitor.least_charge[rows].min()),
        "min_ups_charge_pct": 100 * float(monitor.least_ups_charge[rows].min()),
        "min_power_cap_pct": float(monitor.least_cap[rows].min()),
        "racks_tripped": int(monitor.racks.tripped[rows].sum()),
        "racks_unpowered": int(monitor.racks.unpowered[rows].sum()),
        "networks_lost": int(monitor.networks.network_lost[rows].sum()),
        "racks_isolated": int(monitor.racks.isolated[rows].sum()),
        **_compute(ensemble, member),
        "spilled_l": 1e3 * float(plant.leaks.spilled()[rows].sum()),
        "made_up_l": 1e3
        * float(plant.fill.made_up[rows].sum() + plant.coolant_fill.made_up[rows].sum()),
        "relieved_l": 1e3
        * float(plant.fill.relieved[rows].sum() + plant.coolant_fill.relieved[rows].sum()),
        "alarms": sum(entry.is_alarm for entry in log),
        "power_limits_missed": int(monitor.power_limits.missed[rows].any(axis=0).sum()),
        "over_target_kw": float(monitor.over_promise[rows].max()) / 1e3,
        "start_shortfall_kw": float(ensemble.start.shortfall[rows].sum()) / 1e3,
        "energy_balance_error_pct": 100 * float(error.max()),
        "generator_shortfall_kw": float(monitor.one_line.generator_shortfall[rows].max()) / 1e3,
        "ups_overloads": int(plant.data[UpsFigures].overloaded[rows].sum()),
        "min_dew_margin_k": round(-float(monitor.dew.worst[rows].max()), 4)
        if (plant.racks.p.liquid_fraction[rows] > 0).any()
        else None,
        "outside_model_s": _time(monitor.outside_from[rows]),
        "buildings_stopped": int((monitor.first_stopped[rows] < np.inf).sum()),
        "peak_cold_aisle_rise_k": _peak(monitor.aisle_rise, rows),
        "load_banks_unpowered": int(monitor.most_dark_banks[rows].sum()),
        "breakers_tripped": int(plant.data[PanelFigures].breaker_tripped[rows].sum()),
        "generators_out_of_fuel": int(plant.data[GeneratorFigures].ran_dry[rows].sum()),
        "fuel_endurance_s": _time(monitor.one_line.fuel_endurance[rows]),
    }
    return {name: values[name] for name in METRICS}


def _peak(watch: Watch, rows: slice) -> float | None:
    """The highest value of the units that have such a limit, whatever its size."""
    worst = watch.of("worst", rows)[watch.of("limit", rows) < np.inf]
    return float(worst.max()) if worst.size else None


def _compute(ensemble: Ensemble, member: int) -> dict[str, float]:
    """A rack that is in no job is one by itself, with nothing to lose but time."""
    monitor, rows, ledger = ensemble.monitor, ensemble.rows(member), ensemble.ledgers.get(member)
    gpus = ensemble.plant.racks.p.gpus[rows] * ~ensemble.plant.layout.is_spare()
    lost, stopped = (
        monitor.racks.lost_seconds[rows] * gpus,
        (monitor.racks.off | monitor.racks.cut_off)[rows],
    )
    if ledger:
        lost = np.append(lost[~ledger.racks()], ledger.lost)
        stopped = stopped | ledger.racks(only_stopped=True)
    return {
        "lost_gpu_hours": float(lost.sum()) / 3600,
        "blast_radius_gpus": int((gpus * stopped).sum()),
        "jobs_stopped": int(ledger.ever_stopped.sum()) if ledger else 0,
    }


def _losing(ensemble: Ensemble, member: int) -> float:
    plant, racks, ledger = ensemble.plant, ensemble.plant.racks, ensemble.ledgers.get(member)
    short = np.where(plant.network.reaches(), np.maximum(racks.shortfall, 0), racks.load)
    gpus = (short * racks.p.gpus * ~plant.layout.is_spare())[ensemble.rows(member)]
    return float(gpus[~ledger.racks()].sum() + ledger.losing.sum() if ledger else gpus.sum())


def _accounts(ensemble: Ensemble, member: int) -> tuple[JobAccount, ...]:
    if not (ledger := ensemble.ledgers.get(member)):
        return ()
    gpus = ensemble.plant.racks.p.gpus[ensemble.rows(member)]
    slowed = np.maximum(ledger.lost - ledger.undone - ledger.waited, 0.0)
    hours = (np.column_stack((ledger.undone, ledger.waited, slowed)) / 3600).round(6).tolist()
    return tuple(
        JobAccount(job.spec.name, int(gpus[job.racks].sum()), *parts)
        for job, parts in zip(ledger.jobs, hours, strict=True)
    )


def _checked(
    check: Check, watches: Sequence[Watch], rows: slice, end: float, settled: bool
) -> Judged:
    """A check of points, in a run that has reached `end` [s]."""
    judged = replace(_watched(check.name, watches, rows), limit=check.limit, check=check)
    if (watches[0].of("seen_at", rows) == -np.inf).all():
        return replace(judged, value=None, passed=False, worst_at="", pending="not reached")
    if check.allowed:
        longest = max(float(watch.of("longest", rows).max()) for watch in watches)
        judged = replace(judged, longest_s=round(longest, 3))
    cut_short = end + INSTANT < check.until < np.inf and not settled
    if judged.passed and (cut_short or any(w.in_excursion(end)[rows].any() for w in watches)):
        return replace(judged, passed=False, pending="undecided")
    return judged


def _watched(name: str, watches: Sequence[Watch], rows: slice) -> Judged:
    """The unit with the least margin, and the first to break its bound."""
    bound = watches[0].bound
    sign, dimension = bound.sign, bound.block.point.dimension
    sign, dimension = (1, dimension.difference) if bound.within else (sign, dimension)

    def about(watch: Watch, building: int, unit: int) -> tuple[str, str, float]:
        """A unit's name, its point's, and its limit."""
        block, plants = watch.bound.block, len(watch.table.plant.data.buffer)
        equipment = block.units[min(building, len(block.units) - 1), unit]
        limits = np.broadcast_to(watch.bound.limit, (plants, block.units.shape[1]))
        limit = float(units.to_shown(limits[rows][building, unit], dimension))
        return equipment, f"{equipment}.{block.point.name}", limit

    def tightest(watch: Watch) -> tuple[float, float, Watch, int]:
        worst = watch.of("worst", rows)
        excess = worst - watch.of("limit", rows)
        # Values that differ only by rounding may have one margin.
        place = int(np.where(excess == excess.max(), worst, -np.inf).argmax())
        return excess.item(place), worst.item(place), watch, place

    _, worst, watch, place = max(map(tightest, watches), key=lambda each: each[:2])
    _, worst_at, limit = about(watch, *divmod(place, watch.bound.block.units.shape[1]))
    value = float(units.to_shown(sign * worst, dimension))
    judged = Judged(name, dimension, sign, limit, value, bool(np.isfinite(value)), worst_at)
    first = min(watches, key=lambda watch: float(watch.of("crossed_at", rows).min()))
    times = first.of("crossed_at", rows)
    if (when := _time(times)) is None:
        return judged
    building = int(times.argmin())
    unit, by, limit = about(first, building, first.of("crossed_by", rows)[building, 0])
    last = max(float(watch.of("beyond_at", rows).max()) for watch in watches)
    judged = replace(judged, passed=False, crossed_s=when, last_beyond_s=max(last, when))
    return replace(judged, crossed_by=by, crossed_unit=unit, crossed_limit=limit)


def _measured(
    name: str, metric: str, metrics: dict[str, float | None], sign: int, limit: float
) -> Judged:
    value = metrics[metric]
    passed = sign * (np.inf if value is None else value) <= sign * limit + 1e-9 * abs(limit)
    return Judged(name, METRICS[metric].dimension, sign, limit, value, bool(passed))
