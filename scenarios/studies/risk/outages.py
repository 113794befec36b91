"""The outages that a study runs. Each depends on the seed and its index alone.

What a site leaves at `auto` keeps the size that it was built with. Otherwise an outage that draws
hotter racks would draw larger pumps and generators with them.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plant.base import moist_air, units
from plant.base.arrays import Array
from plant.base.errors import InputError
from plant.base.spec import key_of
from plant.base.wording import show
from plant.graph.plan import parameters
from plant.hall.rack import Racks
from scenarios.case import Case
from scenarios.events.outage import Outage as OutageAction
from scenarios.files.document import Node
from scenarios.files.site import Site
from scenarios.readers.dates import DAY
from scenarios.readers.logged_weather import LoggedWeather
from scenarios.readers.weather import WeatherYear
from scenarios.studies.keys import sizes_of, values_set_by
from scenarios.studies.risk.assumptions import Assumptions, CommonCause
from scenarios.studies.risk.distributions import Distribution, written
from scenarios.studies.risk.failures import Group
from scenarios.studies.risk.strata import LEAST_RUNS, RareEvent, Stratum, allocate, stratify, stream

_HOUR = 3600.0
CAP, WEATHER, LOAD, LENGTH = "power_cap", "weather", "load", "outage_length"
# Each key under `failures` that names equipment, with its kind and its noun.
_EQUIPMENT = {
    "generators": ("generator", "generator"),
    "transfer_switch": ("transfer_switch", "transfer switch"),
    "ups": ("ups", "UPS"),
    "cooling_ups": ("cooling_ups", "cooling UPS"),
    "chillers": ("chiller", "chiller"),
    "pumps": ("pump", "pump"),
}
_HOTTEST = 0.02


@dataclass(frozen=True, eq=False)
class Climate:
    """Equally likely hours [°C], the hardest on the plant first."""

    name: str
    dry_bulb: Array
    wet_bulb: Array
    by_wet_bulb: bool
    """Towers feel the wet bulb, and everything else the dry."""
    days: float
    """That the records cover."""
    extreme: float | None = None
    """The place's 50-year dry bulb, if that is known."""

    @property
    def ranking_temp(self) -> Array:
        """The temperatures by which the hours are ranked."""
        return self.wet_bulb if self.by_wet_bulb else self.dry_bulb

    def hour(self, rank: float) -> int:
        """The hour at a rank from 0 to 1."""
        return min(int(rank * len(self.dry_bulb)), len(self.dry_bulb) - 1)


def climate_of(site: Site) -> Climate | None:
    """The climate of a site's weather file, if it has one."""
    given = site.given.get("weather") or site.given.holding({})
    try:
        records = site.spec.weather.records(given)
        if records is None:
            return None
        if isinstance(records, WeatherYear):
            humidity = moist_air.humidity_ratio(records.dew_point, records.pressure)
            dry = records.dry_bulb
            wet = moist_air.wet_bulb(dry, humidity, records.pressure)
            name, step, extreme = records.location, records.step, records.design.get("50-year")
        else:
            records = replace(records, pressure=site.spec.air_pressure)
            (dry, wet), name, step, extreme = _hourly(records), records.path.name, _HOUR, None
    except InputError as error:
        raise given.locate(error, "weather.") from None
    by_wet_bulb = bool(site.points.units["tower"].size)
    order = np.argsort(-(wet if by_wet_bulb else dry), kind="stable")
    wet = np.minimum(wet, dry)
    return Climate(name, dry[order], wet[order], by_wet_bulb, len(dry) * step / DAY, extreme)


def _hourly(log: LoggedWeather) -> tuple[Array, Array]:
    """Resample a log hourly, since it may have more rows when the air changes. Gaps are dropped."""
    first = log.dry_bulb.time[0]
    times = np.arange(first, log.dry_bulb.time[-1] + 1, _HOUR)
    for series in filter(None, (log.dry_bulb, log.moisture)):
        inside = (times >= series.time[0]) & (times <= series.time[-1])
        times = times[inside & ~np.isnan(series.at(times))]
    if not len(times):
        fix = 'Give a log that has both, or "moisture_column: none".'
        raise InputError("no hour in it has both a dry bulb and a moisture.", fix, "file")
    dry, wet = [], []
    for stretch in np.split(times, np.flatnonzero(np.diff(times) > 1.5 * _HOUR) + 1):
        window = log.window(f"{stretch[0] - first:.0f} s", stretch[-1] - stretch[0])
        dry.append(np.interp(stretch - stretch[0], window.time, window.dry_bulb))
        wet.append(np.interp(stretch - stretch[0], window.time, window.wet_bulb))
    return np.concatenate(dry), np.concatenate(wet)


def as_built(site: Site, variants: Iterable[Site], drawn: Container[str]) -> dict[str, str]:
    """Settings that hold every size which would differ in any of the variants, unless `drawn`."""
    built, settings = sizes_of(site), {}
    moved = {
        key
        for variant in variants
        for key, sizes in sizes_of(variant).items()
        # A UPS that was held at just its design load would be overloaded by any hotter draw.
        if key in built
        and not sizes.kind.endswith("ups")
        and not np.allclose(sizes.values, built[key].values, 1e-9, 0, equal_nan=True)
    }
    for key in sorted(moved, key=lambda key: (*built[key][:2], key)):
        (kind, name, where, size), declared = built[key], key_of(values_set_by(site, key)[0].field)
        dimension = (declared and declared.dimension) or units.NUMBER
        free = np.isfinite(size) & (key not in drawn)
        for override in site.overrides:
            if override.kind == kind and np.isfinite(override.values.get(name, np.nan)):
                free &= ~override.where[:, where]
        if not free.any():
            continue
        values, counts = np.unique(size[free], return_counts=True)
        usual = values[counts.argmax()]
        settings[key] = written(usual, dimension)
        odd = free & ~np.isclose(size, usual, 1e-9, 0)
        for unit, value in zip(site.points.units[kind][:, where][odd], size[odd], strict=True):
            settings[f"overrides.{unit}.{name}"] = written(value, dimension)
    return settings


@dataclass(frozen=True)
class Outage:
    """One draw of every input."""

    index: int
    stratum: int
    values: dict[str, float]
    """Its length, its load if that is drawn, and the uncertain keys, in the units inside."""
    hour: int | None
    """Of the climate."""
    failed: dict[str, list[str]]
    """The units of each group."""
    common: frozenset[str]
    """The groups that a common cause has struck."""


class Outages:
    """A scenario and assumptions, from which outages are drawn."""

    def __init__(self, case: Case, assumptions: Assumptions) -> None:
        self.case, self.assumptions = case, assumptions
        if not case.site.points.floor.racks:
            cause = "the risk is that of racks stopping, and this site has none."
            raise InputError(cause, 'Add a hall, or use "twin sweep".', case.site.name)
        self.event, self.start = _first_outage(case)
        channels = {action.channel for action in case.actions[1:]}
        self.own_weather, self.own_load = "weather" in channels, "load" in channels
        self.climate: Climate | None = None if self.own_weather else climate_of(case.site)
        self.spreads: dict[str, Distribution] = {LENGTH: assumptions.length}
        self.spreads |= {} if self.own_load else {LOAD: assumptions.load}
        self.spreads |= {name: each.spread for name, each in assumptions.uncertain.items()}
        self.groups = list(_groups(case.site, assumptions))
        self.strata: list[Stratum] = stratify(list(self._rare_events()))
        self.drawn = {key for each in assumptions.uncertain.values() for key in each.covers}
        """The keys of the site that are uncertain."""
        self.held = as_built(case.site, self._extremes(), self.drawn)
        """Settings that keep the sizes at `auto` from following the uncertain keys."""

    def _rare_events(self) -> Iterator[RareEvent]:
        for group in self.groups:
            yield from group.rare_events()
        if self.climate and np.ptp(self.climate.ranking_temp):
            yield RareEvent(
                WEATHER, f"the hottest {show(_HOTTEST, units.SHARE)} of hours", 0, _HOTTEST
            )

    def _extremes(self) -> Iterator[Site]:
        """The site at each end of each uncertain key, which also checks them before any run."""
        for name, each in self.assumptions.uncertain.items():
            place = self.assumptions.given.nearest(["uncertain", name]).place
            for below in (1e-4, 1 - 1e-4):
                setting = each.settings(each.spread.at(below))
                yield self.case.site.changed([Node.of(setting, place)])

    @cached_property
    def gpus(self) -> float:
        """The number of GPUs at work in the whole site."""
        site = self.case.site
        gpus = parameters(Racks, [site.spec], [site.overrides]).gpus
        return float((gpus * ~site.points.floor.is_spare()).sum())

    def draw(self, runs: int, seed: int) -> list[Outage]:
        """The first `runs` outages of a seed."""
        if runs < (least := LEAST_RUNS * len(self.strata)):
            cause = f"{runs} cannot cover the {len(self.strata)} kinds of outage."
            raise InputError(cause, f"Give at least {least}.", "--runs")
        return [self._one(i, place, seed) for i, place in enumerate(allocate(self.strata, runs))]

    def _one(self, index: int, place: int, seed: int) -> Outage:
        def rank(name: str) -> float:
            return self.strata[place].rank(name, seed, index)

        drawn = {
            group.name: group.draw(rank(group.name), stream(f"{group.name} units", seed, index))
            for group in self.groups
        }
        return Outage(
            index,
            place,
            {name: spread.at(1 - rank(name)) for name, spread in self.spreads.items()},
            self.climate.hour(rank(WEATHER)) if self.climate else None,
            {name: failed for name, (failed, _) in drawn.items()},
            frozenset(name for name, (_, common) in drawn.items() if common),
        )

    def settings(self, outage: Outage) -> dict[str, str]:
        """What it changes in the scenario and the site."""
        settings = dict(self.held)
        for name, each in self.assumptions.uncertain.items():
            settings |= each.settings(outage.values[name])
        settings[self.length_key] = written(outage.values[LENGTH], units.TIME)
        if self.climate and outage.hour is not None:
            settings["weather.dry_bulb"] = f"{self.climate.dry_bulb[outage.hour]:.2f} degC"
            settings["weather.wet_bulb"] = f"{self.climate.wet_bulb[outage.hour]:.2f} degC"
        if outage.failed.get(CAP):
            # By an override, since the site's own overrides may set this too.
            settings["overrides.*.rack.accepts_cap"] = "false"
        return settings

    @property
    def length_key(self) -> str:
        """The setting that says how long the outage lasts."""
        return f"events.{self.event}.for"

    def events(self, outage: Outage) -> list[dict[str, str]]:
        """What it adds to the scenario."""
        events = []
        if LOAD in outage.values:
            load = written(outage.values[LOAD], units.SHARE)
            events.append({"at": "0 s", "do": "load", "value": load})
        at = written(self.start, units.TIME)
        for group in self.groups:
            for target in self.targets(outage, group) if group.name != CAP else ():
                events.append({"at": at, "do": "fail", "target": target})
        return events

    def targets(self, outage: Outage, group: Group) -> list[str]:
        """A group's failed units, with a glob, if one fits, where a building has lost them all."""
        targets: list[str] = []
        for units_of_one in group.units:
            failed = [unit for unit in units_of_one if unit in outage.failed[group.name]]
            if len(failed) == len(units_of_one) > 1:
                glob, points = re.sub(r"\d", "[0-9]", failed[0]), self.case.site.points
                matched = points.select_equipment(glob).items()
                if [name for kind, at in matched for name in points.units[kind][at]] == failed:
                    failed = [glob]
            targets += failed
        return targets


def _first_outage(case: Case) -> tuple[int, float]:
    """Its number among the events, and when it begins."""
    found = [
        (action.start, number)
        for number, action in enumerate(case.actions)
        if isinstance(action, OutageAction) and action.start < case.run.duration
    ]
    if not found:
        fix = 'Use the bundled "outage", or add "{at: 60 s, do: utility_outage}" to the events.'
        cause = "the risk is that of a utility outage, and this scenario has none."
        raise InputError(cause, fix, case.name)
    start, number = min(found)
    return number, start


def _groups(site: Site, assumptions: Assumptions) -> Iterator[Group]:
    failures, common = assumptions.spec.failures, assumptions.spec.common_cause
    for name, (kind, noun) in _EQUIPMENT.items():
        share = common.lookup(name) if name in CommonCause.model_fields else 0.0
        if failures.lookup(name) and site.points.units[kind].size:
            yield Group(name, noun, site.points.units[kind], failures.lookup(name), share)
    if failures.power_cap:
        yield Group(CAP, "power cap", np.array([["power caps"]], object), failures.power_cap, 0.0)
