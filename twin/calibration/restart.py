"""The chillers' restart delay, which an outage in the logs shows directly."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from scenarios.files.site import Site
from twin.calibration.drive import UTILITY
from twin.calibration.evidence import RULED_OUT, Z95
from twin.calibration.fit import Estimate, Estimates
from twin.calibration.logs import Logged, Logs
from twin.calibration.parameters import KNOBS, build, parameters_of
from twin.calibration.problem import Belief

# A chiller that has not started this long [s] after an outage began was not waiting on a timer.
_LONGEST = 2 * 3600.0
_TITLE = "the timing of outages"


def restart_delay(site: Site, logs: Logs) -> Estimates:
    """Time each outage to its first restart. The samples bracket both, which sets the error."""
    knob = KNOBS["chillers.restart_delay"]
    shared = [each for each in parameters_of(site, build([site]), knob) if not each.own]
    timed = np.array(list(_restarts(site, logs))).reshape(-1, 2)
    if not (shared and len(timed)):
        return {}
    delay = float(timed[:, 0].mean())
    scatter = max(np.mean(timed[:, 1]), timed[:, 0].var())
    sigma = max(float(np.sqrt(scatter / len(timed))), 1.0) / max(delay, 1.0)
    given, belief = shared[0].original, Belief(max(delay, 1.0), sigma)
    away, determined = abs(np.log(belief.value / given)) / sigma, sigma <= knob.tolerance
    # A coarse timing is still better than a delay that it rules out.
    if delay > 0 and away > (Z95 if determined else RULED_OUT):
        return {shared[0]: Estimate(delay, "fitted", _TITLE, belief)}
    if delay > 0 and determined:
        return {shared[0]: Estimate(given, "kept", _TITLE, belief)}
    return {shared[0]: Estimate(given, "undetermined", _TITLE)}


def _restarts(site: Site, logs: Logs) -> Iterator[tuple[float, float]]:
    """For each outage that stopped the chillers: the delay, and its variance from the sampling."""
    chillers = site.short.chillers
    for name in logs.named(UTILITY) if chillers.feed in ("generator", "utility") else ():
        building = logs.places[name].building
        statuses = [n for n in logs.named("chiller.running") if logs.places[n].building == building]
        returns = _changes(logs.series[name], 1)[0]
        for lost, blur in zip(*_changes(logs.series[name], -1), strict=True):
            back = returns[returns > lost].min(initial=np.inf)
            if chillers.feed == "generator":
                back = min(back, lost + site.short.power.generator_start)
            starts = []
            for each in statuses:
                stops, widths = _changes(logs.series[each], -1)
                stopped = stops[np.abs(stops - lost) <= widths + blur + 5]
                times, widths = _changes(logs.series[each], 1)
                later = np.flatnonzero(
                    (times > stopped.min(initial=np.inf)) & (times < lost + _LONGEST)
                )
                if len(later):
                    starts.append((times[later[0]], logs.places[each].unit, widths[later[0]]))
            if starts and min(starts)[0] > back:
                time, unit, width = min(starts)
                yield time - back - unit * chillers.start_stagger, (blur**2 + width**2) / 12


def _changes(state: Logged, sign: int) -> tuple[Array, Array]:
    """When a state went on (1) or off (-1), and the width [s] of the bracket round each time."""
    time, values = state.good
    at = np.flatnonzero(np.diff(1 * (values > 0.5)) == sign)
    widths = (time[at + 1] - time[at]) * (not state.on_change)
    return time[at + 1] - 0.5 * widths, widths
