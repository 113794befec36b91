"""What a study's runs come to: chances, losses, and what matters most."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from scenarios.studies.risk.estimates import Estimate, Influence, Sample
from scenarios.studies.risk.outages import LENGTH, LOAD, WEATHER, Outages
from scenarios.studies.risk.runs import OUTCOMES, Run


class Side(NamedTuple):
    """Where an input is split in two: a failure or none, or either side of its median."""

    input: str
    above: bool = True
    median: float | None = None
    dimension: units.Dimension = units.NUMBER


class Odds(NamedTuple):
    """The probability and frequency of one outcome. The first three fields are per outage."""

    chance: Estimate
    undecided: float
    """The share of outages whose runs ended unsettled without it. `chance.high` has them."""
    standard_error: float
    rate: Estimate
    """A year."""
    runs: int
    """In which it happened."""

    @property
    def in_a_year(self) -> Estimate:
        """The chance of at least one, if outages come at random."""
        return Estimate(*(-math.expm1(-rate) for rate in self.rate))

    @property
    def years_between(self) -> Estimate:
        """The mean time between occurrences [years], which is infinite if the rate is zero."""
        value, most, least = (1 / rate if rate else math.inf for rate in self.rate)
        return Estimate(value, least, most)


@dataclass(frozen=True, eq=False)
class Risk:
    """A finished study."""

    outages: Outages
    runs: list[Run]

    @cached_property
    def sample(self) -> Sample:
        """The runs' strata and weights."""
        chances = np.array([stratum.chance for stratum in self.outages.strata])
        return Sample(np.array([run.outage.stratum for run in self.runs]), chances)

    @property
    def per_year(self) -> float:
        """The number of outages in a year."""
        return self.outages.assumptions.spec.outages.per_year

    def happened(self, outcome: str) -> Array:
        """Mark the runs that had this outcome."""
        return np.array([outcome in run.happened for run in self.runs])

    @cached_property
    def unsettled(self) -> Array:
        """Which runs ended before the plant had settled."""
        return np.array([not run.settled for run in self.runs])

    @cached_property
    def odds(self) -> dict[str, Odds]:
        """The `Odds` of each outcome."""
        found, sample = {}, self.sample
        for outcome in OUTCOMES:
            happened = self.happened(outcome)
            chance = sample.chance(happened, self.unsettled)
            found[outcome] = Odds(
                chance,
                float(sample.weights @ (self.unsettled & ~happened)),
                sample.standard_error(happened * 1.0),
                chance.times(self.per_year),
                int(happened.sum()),
            )
        return found

    @cached_property
    def losses(self) -> Array:
        """The compute that each run lost [GPU-hours]."""
        return np.array([run.lost for run in self.runs])

    @cached_property
    def lost_a_year(self) -> Estimate:
        """The mean loss [GPU-hours a year]. In its upper end, undecided runs stop the site."""
        outages = self.outages
        seconds = outages.spreads[LENGTH].mean_above(0.0) + outages.assumptions.spec.recovery
        load = outages.spreads[LOAD].mean_above(0.0) if LOAD in outages.spreads else 1.0
        whole_stop = outages.gpus * load * seconds / 3600
        undecided = self.unsettled & ~self.happened("interruption")
        at_most = np.maximum(self.losses, whole_stop * undecided)
        return self.sample.mean(self.losses, whole_stop, at_most).times(self.per_year)

    @property
    def lost_in_runs_a_year(self) -> float:
        """The part of those GPU-hours that was simulated."""
        return self.per_year * float(self.sample.weights @ [run.lost_in_run for run in self.runs])

    @property
    def unsteady(self) -> float:
        """The share of hours in which the plant cannot hold its set points on the utility."""
        return float(self.sample.weights @ [bool(run.result.unsteady) for run in self.runs])

    @cached_property
    def influences(self) -> dict[str, list[tuple[Side, Influence]]]:
        """For each outcome, every input that varies: the clear ones first, and then by share."""
        found = {}
        for outcome in OUTCOMES:
            happened = self.happened(outcome)
            sides = list(self._sides(happened))
            measured = self.sample.influences(happened, [each[1:] for each in sides])
            pairs = zip((each[0] for each in sides), measured, strict=True)
            found[outcome] = sorted(pairs, key=lambda pair: (not pair[1].clear, -pair[1].share))
        return found

    def _sides(self, happened: Array) -> Iterator[tuple[Side, Array, Array]]:
        outages, drawn = self.outages, [run.outage for run in self.runs]
        for group in outages.groups:
            common = np.array([group.name in outage.common for outage in drawn])
            singly = np.array([len(outage.failed[group.name]) for outage in drawn]) * ~common
            yield Side(f"failures.{group.name}"), singly > 0, singly
            if group.has_common_cause:
                yield Side(f"common_cause.{group.name}"), common, common
        spreads = [
            (
                name,
                np.array([each.values[name] for each in drawn]),
                spread.at(0.5),
                spread.dimension,
            )
            for name, spread in outages.spreads.items()
        ]
        if climate := outages.climate:
            ranking_temp = climate.ranking_temp[np.array([outage.hour for outage in drawn])]
            spreads.append(
                (WEATHER, ranking_temp, float(np.median(climate.ranking_temp)), units.TEMPERATURE)
            )
        weights = self.sample.weights
        for name, values, median, dimension in spreads:
            if np.ptp(values) == 0:
                continue
            if not (values > median).any():  # as in a list that is mostly its highest value
                median = float(values[values < median].max())
            high = values > median
            if not high.all():
                upper, lower = (np.average(happened[s], weights=weights[s]) for s in (high, ~high))
                above = bool(upper >= lower)
                yield Side(name, above, median, dimension), high == above, values * (2 * above - 1)

    def worst(self, most: int) -> list[Run]:
        """The worst run of each kind of outage, with the kinds that cost most in a year first."""
        costs = self.sample.totals(self.losses * self.sample.weights)
        chosen = []
        for place in np.argsort(-costs, kind="stable"):
            of_kind = (run for run in self.runs if run.outage.stratum == place)
            run = max(of_kind, key=lambda run: (run.lost, -run.result.margin))
            chosen += [run] * bool(run.happened or not run.settled)
        return chosen[:most] or [min(self.runs, key=lambda run: run.result.margin)]
