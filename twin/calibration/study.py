"""Calibrate a site against logs, or only compare it with them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import TINY, Array
from plant.base.errors import InputError
from plant.base.wording import span
from plant.points.point_list import PointList
from scenarios.files.document import Node
from scenarios.files.site import Site, build_site
from scenarios.files.site_spec import GraphSiteSpec
from scenarios.readers.series import Stretch
from twin.calibration.fit import Estimate, Estimates, changed, fit
from twin.calibration.holdout import MOST_REGRESSORS, Comparison, Loss, losers, regression
from twin.calibration.logs import Logs
from twin.calibration.models.base import Model, SteadyModel, Tell
from twin.calibration.models.catalogue import choose_models, why_not
from twin.calibration.parameters import Parameter, site_keys
from twin.calibration.restart import restart_delay
from twin.calibration.sensor_errors import denoised

# A steady model is fitted on at most this many values, in runs of this many samples.
_MOST_VALUES, _RUN = 2_000_000, 30
# For the progress bar: the runs in a typical fit.
_RUNS = 10
# These set the design flow, and so every size that is `auto`.
_SET_THE_FLOW = ("cdus.approach", "racks.liquid_fraction")


@dataclass
class Study:
    """What came of it. Times are the logs' own, and the hold-out runs from `split` to `end`."""

    site: Site
    logs: Logs
    start: float
    split: float
    end: float
    estimates: Estimates = field(default_factory=dict)
    keys: dict[str, Any] = field(default_factory=dict)
    """The layer that makes the calibrated site of the given one."""
    losses: dict[str, Loss] = field(default_factory=dict)
    """For each model whose fit was rejected, a point that shows why."""
    comparisons: list[Comparison] = field(default_factory=list)
    not_compared: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def fitted(self) -> bool:
        """Whether any of the period was used to fit."""
        return self.split > self.start


def study(
    site: Site, logs: Logs, holdout: float, progress: Callable[[float], object] | None = None
) -> Study:
    """Fit on all but the last share `holdout` of the period, and compare. At 1 nothing is fitted.

    `progress` is told the share that is done.
    """
    logged = _logged_buildings(site, logs)
    logs = Logs(logged.points, logs.series)
    compared = [name for name, each in logs.series.items() if each.role == "compare"]
    models = choose_models(logged, logs, compared)
    predicted = {name for model in models for name in model.inputs}
    left = {
        name: why_not(logs.places[name].block.key) for name in compared if name not in predicted
    }
    if not models:
        raise _nothing_to_predict(left)
    start, end = _period(models, logs)
    found = Study(site, logs, start, end - holdout * (end - start), end, not_compared=left)
    _fit_and_compare(models, found, _Meter(models, found, progress))
    # What the other models found may rest on a rejected fit, so it is found again without it.
    while losses := losers(found.comparisons, found.estimates, logs, found.split):
        found.losses |= losses
        found.estimates = {
            each: _withdrawn(each, estimate)
            for each, estimate in found.estimates.items()
            if estimate.model in found.losses
        }
        _fit_and_compare(models, found, _Meter(models, found, None))
    if not found.comparisons:
        cause = "at no time are a compared point and all that it is predicted from logged together."
        raise InputError(cause, _OVERLAP)
    return found


def _fit_and_compare(models: list[Model], found: Study, meter: _Meter) -> None:
    site, logged = found.site, models[0].site
    variants = [logged]
    if found.fitted:
        # The fit is given logs that end at the split, so it cannot see the hold-out.
        early = found.logs.before(found.split)
        _fit_all([model.on(early) for model in models], found, meter)
        found.keys = site_keys(logged, changed(found.estimates), found.estimates)
        # What is judged is the site as it is written, rounding and all.
        calibrated = build_site(site.name, [site.given, Node.of(found.keys, "fit")], site)
        variants.insert(0, _logged_buildings(calibrated, found.logs))
    found.comparisons, found.notes = [], []
    for model in models:
        _compare(model, variants, found, meter.job(model, "compare"))


def _withdrawn(parameter: Parameter, estimate: Estimate) -> Estimate:
    """A model whose fit was rejected has no say, even where it agreed with the site."""
    status = "undetermined" if estimate.status in ("kept", "undetermined") else "rejected"
    return Estimate(parameter.original, status, estimate.model)


_OVERLAP = (
    "Check that the logs cover the same period. If some are in local time, give --timezone; "
    "if their dates could be read either way, --day-first or --month-first."
)


def _nothing_to_predict(left: dict[str, str]) -> InputError:
    if not left:
        fix = 'Give the role "compare" to a measured result, such as a chiller\'s power.'
        return InputError("the map compares no point with a trend log.", fix)
    reasons = [f"{name}: {why}" for name, why in list(left.items())[:5]]
    return InputError("no compared point can be predicted from those mapped.", "\n".join(reasons))


def _logged_buildings(site: Site, logs: Logs) -> Site:
    """The site without the buildings that the logs say nothing of."""
    letters = {site.points.where(name.rpartition(".")[0]).building for name in logs.series}
    kept = [index for index, letter in enumerate(site.spec.buildings) if letter in letters]
    if len(kept) in (0, len(site.spec.buildings)):
        return site
    spec = site.spec.model_copy(update={"buildings": tuple(site.spec.buildings[i] for i in kept)})
    if site.plant and isinstance(spec, GraphSiteSpec):
        spec.with_plant(replace(spec.describe(), buildings=spec.buildings), site.plant.sections)
    overrides = tuple(replace(each, where=each.where[kept]) for each in site.overrides)
    return replace(site, spec=spec, overrides=overrides, points=PointList(spec))


def _period(models: list[Model], logs: Logs) -> tuple[float, float]:
    """From when the first point can be compared until just after the last can."""
    spans, clash = [], ""
    for name, inputs in (each for model in models for each in model.inputs.items()):
        own = logs.series[name].good[0]
        if not len(own):
            continue
        start, end = own[0], own[-1]
        for other in sorted(inputs):
            series = logs.series[other]
            if len(times := series.good[0]):
                start, end = (
                    max(start, times[0]),
                    min(end, times[-1] + (series.reach if series.holds else 0)),
                )
            if start >= end and not clash:
                apart = max(times[0] - own[-1], own[0] - times[-1], 0) if len(times) else 0
                clash = f" {name} and {other} are {span(apart)} apart." * bool(apart)
        if start < end:
            spans.append((start, end))
    if not spans:
        raise InputError(f"the logs of the mapped points do not overlap in time.{clash}", _OVERLAP)
    return min(start for start, _ in spans), max(end for _, end in spans) + 1e-3


def _fit_all(models: list[Model], found: Study, meter: _Meter) -> None:
    def fit_one(model: Model, tell: Tell, again: bool = False) -> Estimates:
        time, measured = model.logs.samples(model.names, found.start, found.split)
        rows = _rows_to_fit(model, time, measured)
        if len(rows) < 2 or model.title in found.losses:
            return {}
        return fit(denoised(model), time[rows], measured[rows], found.estimates, tell, again)

    timed = restart_delay(models[0].site, models[0].logs)
    found.estimates |= {p: e for p, e in timed.items() if e.model not in found.losses}
    for index, model in enumerate(models):
        news = fit_one(model, meter.job(model, "fit"))
        found.estimates |= news
        # Equipment that was fitted around a key that has now moved is fitted again.
        moved = {each.knob.key for each in changed(news)}
        for earlier in models[:index]:
            shares = moved & {*earlier.knobs, *_SET_THE_FLOW}
            if isinstance(earlier, SteadyModel) and shares and earlier.title not in found.losses:
                own = {p: e for p, e in found.estimates.items() if e.model == earlier.title}
                found.estimates = {p: e for p, e in found.estimates.items() if p not in own}
                found.estimates |= fit_one(earlier, lambda _: None, again=True)


def _rows_to_fit(model: Model, time: Array, measured: Array) -> Array:
    """All, or an even spread for a steady model, or else the stretch in which most happens."""
    rows = np.arange(len(time))
    if len(time) < 2:
        return rows
    if time[-1] - time[0] <= model.longest_fit:
        width = max(
            place.block.units.size for place in map(model.logs.places.get, model.names) if place
        )
        return rows[rows // _RUN % math.ceil(len(time) * width / _MOST_VALUES) == 0]
    seen = measured[:, ~np.isnan(measured).all(axis=0)]
    unusual = np.nan_to_num((seen - np.nanmedian(seen, 0)) / (np.nanstd(seen, 0) + TINY)) ** 2
    sums = np.concatenate(([0.0], unusual.sum(axis=1).cumsum()))
    # What happens early in a stretch counts against it, so that it starts in a quiet state.
    lead, ends = (time.searchsorted(time + x * model.longest_fit) for x in (0.2, 1.0))
    first = int(np.argmax((sums[ends] - sums[lead]) - (sums[lead] - sums[rows])))
    return rows[first : ends[first]]


def _compare(model: Model, sites: list[Site], found: Study, tell: Tell) -> None:
    start, end = _checked(model, found)
    if end < found.end:
        found.notes.append(
            f"Points predicted by {model.title} are compared over the first "
            f"{span(model.longest_check)} of the hold-out. twin backtest runs through it all."
        )
    runs = []
    for stretch in _with_the_fitted(model, found, start, end):
        time, measured = found.logs.samples(model.names, *stretch)
        none = np.empty((len(sites), 0, len(model.names)))
        told = tell if stretch[1] == end else lambda _: None
        runs.append((time, measured, model.run(sites, time, told) if len(time) else none))
    times, readings, predictions = zip(*runs, strict=True)
    time, measured, modelled = np.hstack(times), np.vstack(readings), np.hstack(predictions)
    for column, name in enumerate(model.names):
        rows = ~np.isnan(measured[:, column])
        if np.isnan(modelled[0, rows, column]).all():
            found.not_compared[name] = "It has no good sample at a time when its inputs have."
            continue
        dimension = found.logs.places[name].block.point.dimension
        seen, after, before = (
            units.to_shown(values[rows, column], dimension)
            for values in (measured, modelled[0], modelled[-1])
        )
        inputs, when = tuple(sorted(model.inputs[name])), time[rows]
        plane = regression(
            [found.logs.series[each].at(when) for each in inputs[: MOST_REGRESSORS + 1]],
            seen,
            (when < found.split) & ~np.isnan(after),
        )
        before = before if found.fitted else before * np.nan
        found.comparisons.append(
            Comparison(name, dimension, model.title, inputs, when, seen, after, before, plane)
        )


def _checked(model: Model, found: Study) -> tuple[float, float]:
    """The part of the period that a model is compared over. A slow one has a limit on each side."""
    if not found.fitted:
        return found.start, found.end
    start = found.split - model.longest_fit
    return max(found.start, start), min(found.end, found.split + model.longest_check)


def _with_the_fitted(model: Model, found: Study, start: float, end: float) -> list[Stretch]:
    """These times and the model's busiest, without which a quiet spell would judge the fit."""
    if start == found.start:
        return [(start, end)]
    time, measured = found.logs.samples(model.names, found.start, found.split)
    if not (busiest := time[_rows_to_fit(model, time, measured)]).size:
        return [(start, end)]
    if busiest[-1] >= start:
        return [(min(busiest[0], start), end)]
    return [(busiest[0], np.nextafter(busiest[-1], np.inf)), (start, end)]


class _Meter:
    """Turns the progress of each job into that of the whole."""

    def __init__(
        self, models: list[Model], found: Study, progress: Callable[[float], object] | None
    ) -> None:
        self.progress, self.done, self.costs = progress, 0.0, {}
        for model in models:
            pace, (start, end) = model.pace, _checked(model, found)
            fitted = min(found.split - found.start, model.longest_fit)
            self.costs[model.title, "fit"] = _RUNS * fitted / pace
            self.costs[model.title, "compare"] = (end - start) / pace

    def job(self, model: Model, kind: str) -> Tell:
        """Start one. A fit takes an unknown number of runs, so it only nears its end."""
        cost = self.costs[model.title, kind] / sum(self.costs.values())
        start, runs, self.done = self.done, 0, self.done + cost

        def tell(share: float) -> None:
            nonlocal runs
            done = -math.expm1(-1.5 * (runs + share) / _RUNS) if kind == "fit" else share
            runs += share == 1.0
            if self.progress:
                self.progress(start + cost * done)

        return tell
