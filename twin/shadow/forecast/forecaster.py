"""Run the what-ifs from an estimated state."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from plant.arrays import Array
from scenarios.files.site import Site
from twin.shadow.forecast import validation as records
from twin.shadow.forecast.futures import Futures
from twin.shadow.forecast.result import WHAT_IFS, Band, Forecast, WhatIf
from twin.shadow.forecast.snapshot import Snapshot, in_steady_weather


class Forecaster:
    """The same snapshot and seed give the same forecast.

    `validation` is a record from `twin validate`. A file that is not one raises `InputError`.
    """

    def __init__(self, site: Site, validation: Path | None = None, seed: int = 0) -> None:
        self.site, self.seed = in_steady_weather(site), seed
        self.validated, self.validation = records.label(site, validation)
        spec, given = site.spec, site.spec.forecast.target
        cools = spec.power.generator_start + spec.chillers.restart_delay + spec.chillers.ramp_time
        self.target = min(cools, spec.forecast.horizon) if given is None else given

    def unknown(self, time: float | None, why: str) -> Forecast:
        """A forecast that does not know, with this site's target and label."""
        settings = self.site.spec.forecast
        return replace(
            Forecast.unknown(time, why),
            validated=self.validated,
            validation=self.validation,
            target=self.target,
            horizon=settings.horizon,
        )

    def forecast(self, snapshot: Snapshot) -> Forecast:
        """Every what-if, from the state in the snapshot."""
        if snapshot.why:
            return self.unknown(snapshot.time, snapshot.why)
        settings = self.site.spec.forecast
        futures = Futures(self.site, snapshot, WHAT_IFS, self.seed)
        futures.run(settings.horizon)
        answers = {name: answer(futures, name) for name in WHAT_IFS}
        judged = answers["power_fails"]
        bands = [judged.first_limit, *[judged.first_throttle] * (settings.until == "throttle")]
        target = self.target
        # Warm water that is still in the pipes when the cooling is back goes on to the racks.
        if settings.target is None and any(target <= band.mid < np.inf for band in bands):
            target = settings.horizon
        return replace(
            self.unknown(snapshot.time, ""),
            what_ifs=answers,
            target=target,
            below_target=min(band.low for band in bands) < target,
            assumes=snapshot.assumes,
        )


def answer(futures: Futures, what_if: str) -> WhatIf:
    """One what-if's bands, each for the building that comes first in each member."""
    throttle, limit, points = futures.times(what_if)

    def band(times: Array) -> Band:
        first = times.min(axis=1)
        return Band.of(first[0], first[1:])

    def first_place(times: Array) -> tuple[int, int] | None:
        """In the best estimate, or if that has none, in the member that has it soonest."""
        member = 0 if np.isfinite(times[0]).any() else int(times.min(axis=1).argmin())
        return (member, int(times[member].argmin())) if np.isfinite(band(times).low) else None

    at_limit = first_place(limit)
    place = at_limit or first_place(throttle)
    return WhatIf(
        band(throttle),
        band(limit),
        str(points[at_limit]) if at_limit else None,
        futures.site.spec.buildings[place[1]] if place else None,
    )
