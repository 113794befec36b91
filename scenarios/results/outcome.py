"""What became of one member: its metrics, and its checks judged."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plant import units
from plant.arrays import Array
from plant.log import Entry
from scenarios.engine.ensemble import Ensemble
from scenarios.engine.watch import Watch
from scenarios.files.case import Case
from scenarios.metrics import METRICS
from scenarios.results.recovery import unsettled_signs, unsteady

# What a scenario without checks must keep at zero, besides keeping within the site's limits.
_MUST_BE_ZERO = (
    "racks_tripped",
    "racks_unpowered",
    "networks_lost",
    "start_shortfall_kw",
    "over_target_kw",
    "power_limits_missed",
)


@dataclass(frozen=True)
class Judged:
    """A bound and the worst value that met it, in the `si` unit of its dimension."""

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

    @property
    def margin(self) -> float:
        """How far the worst value stayed inside the bound. Negative if it did not."""
        return self.sign * (self.limit - (np.inf if self.value is None else self.value))


@dataclass(frozen=True)
class Outcome:
    """One member's result."""

    case: Case
    end: float
    metrics: dict[str, float | None]
    limits: tuple[Judged, ...]
    checks: tuple[Judged, ...]
    unsteady: tuple[str, ...]
    """Why it could not start from a steady state."""
    unsettled: tuple[str, ...]
    """Why worse may have come after the end of the run."""
    first_unpowered_s: float | None
    first_network_lost_s: float | None
    throttled: bool
    """A controller's cap held a rack below its load."""
    racks_slowed: int
    racks_off: int
    """Turned off or failed on purpose, rather than tripped or without a feed."""
    peak_return: float
    peaks: dict[str, Array]
    """For each limit, every unit's worst value, shaped (building, unit)."""
    has_gpus: Array
    tripped: Array
    off: Array
    log: tuple[Entry, ...]

    @property
    def passed(self) -> bool:
        """Whether every check held."""
        return all(check.passed for check in self.checks)

    @property
    def conclusive(self) -> bool:
        """False for a pass that running on could still turn into a failure."""
        return not (self.passed and self.unsettled)

    @property
    def gave_out(self) -> bool:
        """Whether a limit was crossed, or racks tripped or lost their power or network."""
        times = (self.metrics["first_limit_s"], self.metrics["first_trip_s"])
        return any(
            t is not None for t in (*times, self.first_unpowered_s, self.first_network_lost_s)
        )

    @property
    def first_limit(self) -> Judged | None:
        """The first of the site's limits to be crossed."""
        crossed = [limit for limit in self.limits if limit.crossed_s is not None]
        return min(crossed, key=lambda limit: limit.crossed_s or 0.0, default=None)


def outcomes(ensemble: Ensemble) -> list[Outcome]:
    """Every member's result so far."""
    monitor, found = ensemble.monitor, []
    stored = ensemble.plant.stored_heat() - monitor.first_stored
    signs = unsettled_signs(ensemble)
    logs: list[list[Entry]] = [[] for _ in ensemble.cases]
    for entry in sorted(ensemble.log.entries, key=lambda entry: entry.time):
        logs[entry.plant // ensemble.buildings].append(entry)
    for member, case in enumerate(ensemble.cases):
        rows = ensemble.rows(member)
        limits = tuple(
            _watched(name, [watch], rows, getattr(case.site.spec.limits, name))
            for name, watch in monitor.limits.items()
        )
        metrics = _metrics(ensemble, member, limits, stored[rows], logs[member])
        checks = tuple(
            _watched(check.name, watches, rows, check.limit)
            if watches
            else _measured(check.name, check.subject, metrics, check.sign, check.limit)
            for check, watches in zip(case.checks, monitor.checks, strict=True)
        )
        usual = (*limits, *(_measured(name, name, metrics, 1, 0.0) for name in _MUST_BE_ZERO))
        found.append(
            Outcome(
                case=case,
                end=ensemble.now,
                metrics=metrics,
                limits=limits,
                checks=checks or usual,
                unsteady=unsteady(ensemble, rows),
                unsettled=tuple(words for words, where in signs.items() if where[rows].any()),
                first_unpowered_s=_time(monitor.first_unpowered[rows]),
                first_network_lost_s=_time(monitor.first_network_lost[rows]),
                throttled=bool(monitor.throttled[rows].any()),
                racks_off=int((monitor.off & ~monitor.tripped & ~monitor.unpowered)[rows].sum()),
                racks_slowed=int(monitor.slowed[rows].sum()),
                peak_return=float(monitor.peak_return[rows].max()),
                peaks={name: watch.worst[rows].copy() for name, watch in monitor.limits.items()},
                has_gpus=ensemble.plant.racks.p.gpus[rows] > 0,
                off=monitor.off[rows].copy(),
                tripped=monitor.tripped[rows].copy(),
                log=tuple(logs[member]),
            )
        )
    return found


def _time(times: Array | Sequence[float]) -> float | None:
    first = float(np.min(times))
    return round(first, 3) if first < np.inf else None


def _metrics(
    ensemble: Ensemble, member: int, limits: Sequence[Judged], stored: Array, log: Sequence[Entry]
) -> dict[str, float | None]:
    monitor, plant, rows = ensemble.monitor, ensemble.plant, ensemble.rows(member)
    capper = next(runner for runner in ensemble.runners if runner.name == "power_cap")
    heat_in, heat_out = monitor.heat_in[rows], monitor.heat_out[rows]
    # The worst building's, so that one's error cannot cancel another's. A kilojoule is nothing.
    error = np.abs(heat_in - heat_out - stored) / np.maximum(np.maximum(heat_in, heat_out), 1e3)
    crossings = [np.inf if limit.crossed_s is None else limit.crossed_s for limit in limits]
    values = {
        "first_throttle_s": _time(monitor.first_throttle[rows]),
        "first_limit_s": _time(crossings),
        "first_trip_s": _time(monitor.first_trip[rows]),
        "peak_primary_supply_c": float(monitor.peak_supply[rows].max()),
        **{f"peak_{limit.name}_c": limit.value for limit in limits},
        "peak_it_power_kw": float(monitor.peak_it_power[rows].max()) / 1e3,
        "min_tank_charge_pct": 100 * float(monitor.least_charge[rows].min()),
        "min_ups_charge_pct": 100 * float(monitor.least_ups_charge[rows].min()),
        "min_power_cap_pct": float(monitor.least_cap[rows].min()),
        "racks_tripped": int(monitor.tripped[rows].sum()),
        "racks_unpowered": int(monitor.unpowered[rows].sum()),
        "networks_lost": int(monitor.network_lost[rows].sum()),
        "racks_isolated": int(monitor.isolated[rows].sum()),
        **_compute(ensemble, member),
        "spilled_l": 1e3 * float(plant.leaks.spilled()[rows].sum()),
        "made_up_l": 1e3
        * float(plant.fill.made_up[rows].sum() + plant.coolant_fill.made_up[rows].sum()),
        "relieved_l": 1e3
        * float(plant.fill.relieved[rows].sum() + plant.coolant_fill.relieved[rows].sum()),
        "alarms": sum(entry.is_alarm for entry in log),
        "power_limits_missed": int((capper.controller.spent & capper.enabled)[member].sum()),
        "over_target_kw": float(monitor.over_promise[rows].max()) / 1e3,
        "start_shortfall_kw": float(ensemble.start.shortfall[rows].sum()) / 1e3,
        "energy_balance_error_pct": 100 * float(error.max()),
    }
    return {name: values[name] for name in METRICS}


def _compute(ensemble: Ensemble, member: int) -> dict[str, float]:
    """A rack that is in no job is one by itself, with nothing to lose but time."""
    monitor, rows, ledger = ensemble.monitor, ensemble.rows(member), ensemble.ledgers.get(member)
    gpus = ensemble.plant.racks.p.gpus[rows] * ~ensemble.plant.layout.is_spare()
    lost, stopped = monitor.lost_seconds[rows] * gpus, (monitor.off | monitor.cut_off)[rows]
    if ledger:
        lost = np.append(lost[~ledger.racks()], ledger.lost)
        stopped = stopped | ledger.racks(only_stopped=True)
    return {
        "lost_gpu_hours": float(lost.sum()) / 3600,
        "blast_radius_gpus": int((gpus * stopped).sum()),
        "jobs_stopped": int(ledger.ever_stopped.sum()) if ledger else 0,
    }


def _watched(name: str, watches: Sequence[Watch], rows: slice, limit: float) -> Judged:
    def point(watch: Watch, building: int, unit: int) -> str:
        block = watch.bound.block
        return f"{block.units[min(building, len(block.units) - 1), unit]}.{block.point.name}"

    worst = max(watches, key=lambda watch: float(watch.worst[rows].max()))
    building, unit = divmod(int(worst.worst[rows].argmax()), worst.worst.shape[1])
    sign, dimension = worst.bound.sign, worst.bound.block.point.dimension
    value = float(units.to_shown(sign * worst.worst[rows].max(), dimension))
    first = min(watches, key=lambda watch: float(watch.crossed_at[rows].min()))
    when, where = _time(first.crossed_at[rows]), int(first.crossed_at[rows].argmin())
    by = "" if when is None else point(first, where, first.crossed_by[rows][where, 0])
    passed = when is None and bool(np.isfinite(value))
    return Judged(
        name, dimension, sign, limit, value, passed, point(worst, building, unit), by, when
    )


def _measured(
    name: str, metric: str, metrics: dict[str, float | None], sign: int, limit: float
) -> Judged:
    value = metrics[metric]
    passed = sign * (np.inf if value is None else value) <= sign * limit + 1e-9 * abs(limit)
    return Judged(name, METRICS[metric].dimension, sign, limit, value, bool(passed))
