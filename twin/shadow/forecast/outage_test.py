"""Replay a recorded outage test: forecast from the logs before the cut, and judge by the rest."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from controllers.throttle import Throttle
from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.wording import span
from plant.cooling.tank import LAYERS
from scenarios.engine.monitor import LIMITS
from scenarios.files.site import Site
from twin.calibration.drive import Place, Reader
from twin.calibration.logs import Logs
from twin.mapping.row import MapRow
from twin.shadow.forecast import tank_profile, uncertainty
from twin.shadow.forecast.estimator import Estimator
from twin.shadow.forecast.failures import Upset
from twin.shadow.forecast.futures import Futures
from twin.shadow.forecast.logged_outage import Outage, crossing, unless_switched_off
from twin.shadow.forecast.loops import Loops
from twin.shadow.forecast.members import Members
from twin.shadow.forecast.result import Band
from twin.shadow.forecast.snapshot import STEP, Snapshot, built_in, in_steady_weather
from twin.shadow.forecast.trims import WORST
from twin.shadow.forecast.validation import RECOVERY, SHOWS, TANKS

TOLERANCE = 0.1
# The estimate starts this long before the cut [s], and the logs must go on this long after it.
_BEFORE, _AFTER = 3 * 3600.0, 300.0
# Logs coarser than this [s] cannot time an outage to within the tolerance.
# That is judged on so many samples.
_COARSEST, _NEAR = 60.0, 60
# What sensors alone can be off by, and the least change that tests anything: in K, and in charge.
_SLACK, _CHANGE = {"K": 0.5, "%": 2.0}, {"K": 2.0, "%": 20.0}
# A fifth of a size, in the standard deviations that a pass earns.
_FIFTH = 0.2 / uncertainty.TESTED
# A log shows nothing unless it has this share of the test. A cap below this share is in force.
_SEEN, _CAPPED = 0.8, 0.999
CAPS = ("it.lowest_cap", "rack.applied_cap", "rack.power_cap")
_CHILLING, _RESTART = ("chiller.running",), "the chillers' restart"

Json = dict[str, Any]


class Course(NamedTuple):
    """One quantity against time since the cut: as logged, and for each member as forecast."""

    name: str
    unit: str
    logged: Array
    forecast: Array


class Replayed(NamedTuple):
    what_if: str
    basis: str
    untested: list[str]
    checks: list[Json]
    assumes: tuple[str, ...]


def replay(
    site: Site, rows: Sequence[MapRow], logs: Logs, outage: Outage, chillers_held: bool
) -> Replayed:
    """`chillers_held` says that the test kept the chillers off. Raises if it can show nothing."""
    rows = [
        row
        for row in rows
        if row.point in logs.series
        and logs.series[row.point].good[0].size
        and (row.point.startswith("site.") or logs.places[row.point].building in outage.buildings)
        and logs.places[row.point].block.kind != "clock"
    ]
    snapshot = _estimate(site, rows, logs, outage)
    kept = {row.point for row in rows}

    def named(*keys: str) -> list[str]:
        return [name for name in logs.named(*keys) if name in kept]

    water = named("primary.supply_temp", *tank_profile.KEYS)
    interval = _interval(logs, water, outage.cut)
    end = min(
        max(logs.series[name].good[0][-1] for name in water) - outage.cut,
        site.spec.forecast.horizon,
    )
    times = np.arange(0.0, end + 1e-6, STEP)

    def logged(names: Sequence[str]) -> Array:
        return np.column_stack([logs.series[name].at(outage.cut + times) for name in names])

    def cap(name: str) -> Array:
        return unless_switched_off(name, times, 0.0, logs.series, lambda n: logged([n])[:, 0])

    restart = np.inf
    if chilling := named(*_CHILLING):
        restart = _restart(times, np.fmax.reduce(logged(chilling), axis=1))
    times = times[times <= restart] if chillers_held else times
    if not times.size or times[-1] < min(_AFTER, site.spec.forecast.horizon - STEP):
        fix = f"Give logs of at least {span(_AFTER)} of the test."
        raise InputError("the test, or these logs, end too soon after the cut.", fix)

    what_if = "chillers_never_return" if chillers_held else "power_fails"
    # It is held to the band that a pass would earn, however loosely its sizes are known now.
    known = dict.fromkeys(uncertainty.SIZES, uncertainty.TESTED)
    lasts = min(outage.lasts, 1e6)
    groups, caps = _groups(site, logs, kept), [*map(cap, named(*CAPS))]
    caps = [each for each in caps if (each < _CAPPED).any() or (each >= 0).mean() >= _SEEN]

    def judge(shifts: Mapping[str, float]) -> tuple[list[Json], list[Json]]:
        """The checks of the times and of the courses, with these sizes moved."""
        draws = {name: z + shifts.get(name, 0.0) for name, z in uncertainty.draws(0).items()}
        members = Members(in_steady_weather(site), draws, known, STEP)
        futures = Futures(members, snapshot, [Upset(what_if)] * members.count, lasts)
        # The forecast goes on past the logs, so that a little late is not taken for never.
        ahead = np.arange(0.0, times[-1] * (1 + 2 * TOLERANCE), STEP)
        traces = _trace(futures, sorted({*chilling, *itertools.chain(*groups.values())}), ahead)
        courses = {}
        for title, names in groups.items():
            seen = logged(names)
            modelled = np.stack([traces[name] for name in names], axis=2)
            scale = 100.0 if names[0].endswith(".charge") else 1.0
            if title in LIMITS:
                # A row with a limit of its own counts as being as far from the site's.
                own = np.array([own_limit(site, title, logs.places[name]) for name in names])
                by = getattr(site.spec.limits, title) - own
                both = np.fmax.reduce(seen + by, axis=1), (modelled + by).max(axis=2)
            else:
                both = seen.mean(axis=1) * scale, modelled.mean(axis=2) * scale
            courses[title] = Course(title, "%" if scale > 1 else "K", *both)

        checks = []
        if caps:
            first = futures.times()[0].min(axis=1)
            capped = 1.0 * (np.fmin.reduce(caps) < _CAPPED)
            checks += _timing(
                "first throttle", crossing(times, capped, 0.5), first, times, interval
            )
        elif (throttle := built_in(members.ensemble, Throttle)) and throttle.is_on:
            mains = site.points.blocks["primary.supply_temp"].names()
            starts = zip(mains, throttle.controller.starts_at().ravel(), strict=False)
            levels = [(courses[name], start) for name, start in starts if name in courses]
            checks += _crossings("supply at the throttle's start", levels, futures, times, interval)
        levels = [(courses[n], getattr(site.spec.limits, n)) for n in LIMITS if n in courses]
        checks += _crossings("first limit", levels, futures, times, interval)
        if chilling and not chillers_held:
            runs = np.max([traces[name] for name in chilling], axis=0).T
            first = np.array([_restart(ahead, each) for each in runs])
            checks += _timing(_RESTART, restart, first, times, interval)
        return checks, [_course(each, times, interval) for each in courses.values()]

    def rules_out_others(what: str) -> bool:
        """Whether the same logs would fail a site with this size a fifth larger, and smaller."""
        others = (itertools.chain(*judge({SHOWS[what]: by})) for by in (_FIFTH, -_FIFTH))
        return not any(all(check["passed"] for check in each) for each in others)

    checks, followed = judge({})
    timed = [each["name"] for each in checks]
    reached = bool({*timed} - {_RESTART})
    if not (reached or any(each["telling"] or not each["passed"] for each in followed)):
        cause = (
            "this outage is too mild to test a forecast: the tanks and the supply hardly changed."
        )
        raise InputError(cause, "Give logs of a test that draws a fifth of the tanks or more.")

    basis = f"the time to {', to '.join(timed)}, and " * bool(timed)
    basis += f"the course of the temperatures for {span(times[-1])}"
    passed = all(each["passed"] for each in checks + followed)
    recovered = not chillers_held and any(each["recovered"] for each in followed)
    shown = {
        TANKS: not (passed and site.points.units["tank"].size) or rules_out_others(TANKS),
        "the throttle": any("throttle" in name for name in timed),
        "the limits": "first limit" in timed,
        RECOVERY: recovered and (not passed or _RESTART in timed or rules_out_others(RECOVERY)),
    }
    untested = [words for words, is_shown in shown.items() if not is_shown]
    return Replayed(what_if, basis, untested, checks + followed, snapshot.assumes)


def own_limit(site: Site, name: str, place: Place) -> float:
    """The limit of this name that holds for a point [°C]."""
    limits = site.spec.limit(name)[place.building]
    return float(limits[place.unit] if place.block.key == LIMITS[name] else limits.max())


def _restart(times: Array, running: Array) -> float:
    """When any chiller first runs again after they have all stopped, or infinity."""
    stopped = np.cumsum(running == 0) > 0
    return crossing(times[stopped], running[stopped], 0.5)


def _interval(logs: Logs, names: Sequence[str], cut: float) -> float:
    """The usual time between samples after the cut. Long logs may be coarser elsewhere."""
    series = [logs.series[name] for name in names if not logs.series[name].on_change]
    near = [each.time[max(each.time.searchsorted(cut) - 1, 0) :][:_NEAR] for each in series]
    sampled = [float(np.median(np.diff(time))) for time in near if len(time) > 1]
    if (interval := max(min(sampled, default=STEP), STEP)) > _COARSEST:
        cause = f"these logs have a sample every {span(interval)}, which cannot time an outage."
        raise InputError(cause, f"Log the test every {span(_COARSEST)} or more often.")
    return interval


def _estimate(site: Site, rows: Sequence[MapRow], logs: Logs, outage: Outage) -> Snapshot:
    """From nothing that was logged after the cut."""
    series = [logs.series[row.point].before(outage.seen_on + 1e-4) for row in rows]
    first = min(each.time[0] for each in series if each.time.size)
    times = np.arange(outage.seen_on, max(first, outage.cut - _BEFORE) - 1e-6, -3 * STEP)[::-1]
    values = np.column_stack([each.at(times) for each in series])
    estimator = Estimator(site, rows, starts_full=True)
    for time, row in zip(times.tolist(), values, strict=True):
        estimator.update(time, row)
    estimator.update(outage.cut, np.array([each.at(times[-1:])[0] for each in series]))
    if (snapshot := estimator.snapshot()).why:
        cause = f"there could be no forecast just before the cut: {snapshot.why}."
        raise InputError(cause, "Correct the map, or give logs that have these points.")
    return snapshot


def _groups(site: Site, logs: Logs, kept: set[str]) -> dict[str, list[str]]:
    """The points of each course: the worst of those with a limit, and means of the rest."""
    groups = {name: logs.named(key, WORST[key]) for name, key in LIMITS.items()}
    loops, mains = Loops(site.points), site.points.units["primary"]
    of_tanks = loops.of("tank", np.arange(mains.shape[1])[None])[0]
    for at in map(tuple, np.argwhere(np.broadcast_to(loops.followed, mains.shape))):
        groups[f"{mains[at]}.supply_temp"] = [f"{mains[at]}.supply_temp"]
        for title, keys in (("mean temperature", LAYERS), ("charge", ("tank.charge",))):
            places = ((name, logs.places[name]) for name in logs.named(*keys))
            own = [name for name, p in places if (p.building, of_tanks[p.unit]) == at]
            groups[f"{loops.name(*at)} tanks' {title}"] = own
    groups = {title: [n for n in names if n in kept] for title, names in groups.items()}
    return {title: names for title, names in groups.items() if names}


def _trace(futures: Futures, names: Sequence[str], times: Array) -> dict[str, Array]:
    """Each point as forecast, shaped (time, member)."""
    reader, at, found = Reader(futures.site.points, names), [], []
    sources = {key: key for key in WORST} | {worst: key for key, worst in WORST.items()}

    def note(_: Futures) -> None:
        values = reader.read(futures.ensemble.plant)
        for block, (columns, buildings, units) in reader.blocks.items():
            if block.key in sources:
                shown = futures.values(sources[block.key])
                shown = shown if block.key in WORST else shown.max(axis=1, keepdims=True)
                values[:, columns] = shown.reshape(len(values), reader.buildings, -1)[
                    :, buildings, units
                ]
        at.append(futures.ensemble.now - futures.began)
        found.append(values)

    note(futures)
    futures.run(times[-1], note)
    nearest = np.rint(np.interp(times, at, np.arange(len(at)))).astype(int)
    return dict(zip(names, np.array(found)[nearest].transpose(2, 0, 1), strict=True))


def _crossings(
    name: str, levels: Sequence[tuple[Course, float]], futures: Futures, times: Array, slack: float
) -> list[Json]:
    if not levels:
        return []
    actual = min(crossing(times, each.logged, level) for each, level in levels)
    first = np.min(
        [
            [crossing(STEP * np.arange(len(m)), m, level) for m in each.forecast.T]
            for each, level in levels
        ],
        0,
    )
    return _timing(name, actual, first * futures.stretch[:: futures.buildings, 0], times, slack)


def _timing(name: str, actual: float, members: Array, times: Array, slack: float) -> list[Json]:
    """A check, unless neither the logs nor the forecast clearly have it happen."""
    band = Band.of(members[0], members[1:])
    if actual == 0:
        fix = "Give logs of a test that starts from normal running."
        raise InputError(f"the building was past its {name} when the power was cut.", fix)
    if np.isinf(actual) and band.mid * (1 + TOLERANCE) + slack > times[-1]:
        return []
    error = band.mid / actual - 1 if np.isfinite(actual) and np.isfinite(band.mid) else None
    return [
        {
            "name": name,
            "passed": bool(error is not None and abs(error) <= TOLERANCE + 0.5 * slack / actual),
            "logged_s": round(actual, 1) if np.isfinite(actual) else None,
            "forecast_s": band.as_json(),
            "error_pct": None if error is None else round(100 * error, 1),
            "in_band": bool(band.low <= actual <= band.high),
        }
    ]


def _course(course: Course, times: Array, interval: float) -> Json:
    """The logs must stay in the band, or within a tenth of the time or the change of its middle."""
    ahead, unit = course.forecast[:, 0], course.unit
    best = ahead[: len(times)]
    shares = np.linspace(-1, 1, 9)[:, None]
    moved = times + (TOLERANCE * times + 0.5 * interval) * shares
    shifted = np.interp(moved, STEP * np.arange(len(ahead)), ahead)
    band = np.quantile(course.forecast[: len(times), 1:], [0.05, 0.95], axis=1)
    near = np.concatenate((shifted, best + (best - best[0]) * TOLERANCE * shares, band))
    seen = ~np.isnan(course.logged)
    outside = np.maximum(course.logged - near.max(axis=0), near.min(axis=0) - course.logged)[seen]
    # The odd spike in a log is not the forecast's fault.
    worst = max(float(np.quantile(outside, 0.98)), 0.0) if seen.any() else 0.0
    change = float(np.ptp(course.logged[seen])) if seen.any() else 0.0
    telling = bool(change >= _CHANGE[unit] and seen.mean() >= _SEEN)
    away = np.abs(course.logged[seen] - course.logged[seen][:1])
    return {
        "name": course.name,
        "passed": worst <= _SLACK[unit],
        "telling": telling,
        "recovered": telling and bool(away.max() - away[-1] >= 0.5 * _CHANGE[unit] + _SLACK[unit]),
        "unit": unit,
        "logged_change": round(change, 2),
        "forecast_change": round(float(np.ptp(best)), 2),
        "outside_by": round(worst, 2),
        "allowed": _SLACK[unit],
    }
