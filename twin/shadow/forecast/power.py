"""Make the model's one-line stand as the building's is seen to."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import TINY, Array, total
from plant.electrical.power import Power, Utilities
from plant.electrical.ups import Ups
from plant.plant import Plant
from scenarios.files.site import Site
from twin.field.power_loss import one_lines
from twin.shadow.forecast.readings import Readings, otherwise

SERVICE_KEYS = ("power.utility_ok", "power.voltage", "utility.present")
BUS_KEYS = ("power.on_generator", "power.bus_live", "transfer_switch.on_generator")
POWER_KEYS = (*SERVICE_KEYS, *BUS_KEYS)
# What is off, and by the model should be on, has failed after this long [s].
PATIENCE = 30.0
_LONG_AGO = 1e4
BOARDS, _UPSS = ("switchboard", "panel", "busway"), ("ups", "cooling_ups")
# A battery is discharging once it has lost this share, with no pause of this long [s].
_FALLS, _PAUSE = 0.03, 90.0
# A UPS may shut down with this share left. Racks that draw less than this share are off.
_EMPTY, IDLE = 0.05, 0.05


def is_out(plant: Plant) -> Array:
    """The plants that have lost any utility."""
    return ~plant.power.utility_ok | (total(~plant.utilities.present) > 0)


def unsupplied(plant: Plant) -> dict[str, Array]:
    """The boards that have failed where a UPS has lost its supply, and UPSs whose input is open."""
    both = plant.ups, plant.cooling_ups
    drains = sum(total(ups.on_battery | ~ups.live) for ups in both) > 0
    boards = {kind: plant.equipment[kind].condition().failed & drains for kind in BOARDS}
    return boards | {ups.kind: ups.is_cut_off() for ups in both}


def _any(values: Array) -> Array:
    """Over the last axis: 1 if any is, 0 if any is known and none is, and otherwise NaN."""
    return np.fmax.reduce(values, axis=-1, initial=np.nan)


class OneLine:
    """What the readings show of it: 1, 0, or NaN where nothing does.

    The services are the feed called `utility`, and then those that have names.
    """

    def __init__(self, site: Site) -> None:
        graph = one_lines(site)[0][0]
        feeders, kinds = graph.feeders(), site.points.kinds
        services = [*graph.of_kind(Power), *graph.of_kind(Utilities)]
        switches = [graph.units[name].roles for name in graph.of_kind(kinds["transfer_switch"])]
        gears = [graph.units[name].roles["gear"] for name in graph.of_kind(kinds["generator"])]

        def source(roles: dict[str, str]) -> str:
            name = feeders.get(roles.get("supply", ""), "")
            return source(graph.units[name].roles) if name and name not in services else name

        backs = [[source(s) == name and "gear" in s for s in switches] for name in services]
        calls = [[s.get("gear") == gear for s in switches] for gear in gears]
        # Which switches stand in for each service, and which call each generator.
        self._backs = np.array(backs, bool).reshape(len(services), len(switches))
        self._calls = np.array(calls, bool).reshape(len(gears), len(switches))
        self.parallel = np.equal.outer(np.array(gears, object), np.array(gears, object))
        """Which generators share a bus."""
        self.banks = np.array([gears.index(gear) for gear in gears], int)
        """For each, the first of those."""
        fed_by = [
            feeders.get(roles.get("supply", roles.get("bus", "")), "").rpartition(".")[0]
            for kind in (*_UPSS, "chiller")
            for roles in (graph.units[name].roles for name in graph.of_kind(kinds[kind]))
        ]
        self.on_board = {
            kind: np.equal.outer(np.array(names, object), np.array(fed_by, object))
            for kind in BOARDS
            if (names := graph.of_kind(kinds[kind]))
        }
        """For each board, the UPSs and then the chillers that it feeds."""

    def services(self, read: Readings) -> Array:
        """Whether each is present, shaped (building, service)."""
        volts, named = read["power.voltage"], read["utility.present"]
        whole = otherwise(read["power.utility_ok"], np.where(np.isnan(volts), np.nan, volts > 0.5))
        switched = read["transfer_switch.on_generator"][:, None]
        by_switch = 1 - _any(np.where(self._backs, switched, np.nan))
        by_sums = np.fmin(1 - read["power.on_generator"], read["power.bus_live"])
        own = otherwise(np.hstack((whole, named)), np.where(whole == 1, 1.0, np.nan))
        if self._backs.sum() == 1:
            by_switch = np.fmin(by_switch, np.where(np.isnan(by_switch), np.nan, by_sums))
        own = otherwise(own, by_switch)
        # A sum says only that some service is out, and one that is seen to be explains it.
        explained = (own[:, 1:] == 0).any(axis=1, keepdims=True)
        return otherwise(own, np.where(explained, np.nan, otherwise(whole, by_sums)))

    def utility(self, read: Readings) -> Array:
        """Whether each building has all its services, shaped (building, 1)."""
        return np.fmin.reduce(self.services(read), axis=1, keepdims=True)

    def can_be_cut(self, plant: Plant) -> Array:
        """The plants that have a service left to lose."""
        named = total(plant.utilities.present) > 0
        return plant.power.utility_ok | named

    def needed(self, plant: Plant) -> Array:
        """The generators whose service is out in the model."""
        out = ~np.hstack((plant.power.utility_ok, plant.utilities.present))
        return out @ self._backs @ self._calls.T

    def buses(self, read: Readings) -> Array:
        """For each generator, whether its switchgear has taken the load."""
        switched = _any(
            np.where(self._calls, read["transfer_switch.on_generator"][:, None], np.nan)
        )
        counted = np.minimum(read["power.generators_running"], 1.0)
        any_on = otherwise(read["power.on_generator"], counted)
        # Of several buses, one that is on its generators says nothing of the rest.
        any_on = any_on if self.parallel.all() else np.where(any_on == 0, 0.0, np.nan)
        live = read["power.bus_live"]
        own = otherwise(live, switched) if self.parallel.all() else otherwise(switched, live)
        return otherwise(own, any_on)


class PowerStates:
    """The timers that tell a generator that has failed from one that is only slow."""

    def __init__(self, plant: Plant, read: Readings, one_line: OneLine) -> None:
        self.plant, self.read, self.one_line = plant, read, one_line
        self._bus_failed = plant.generators.full(False)
        self._dark_from, self._off_from = (plant.generators.full(np.inf) for _ in range(2))
        self._upss = plant.ups, plant.cooling_ups
        self._charge = self._fell_from = self._of_upss("charge", "ups_charge")
        self._fell_at = np.full(self._charge.shape, -np.inf)
        self._unfed_from = np.full(self._charge[:, :-1].shape, -np.inf)
        self._at, self._was_fed = np.nan, np.isnan(self._unfed_from)

    def _of_upss(self, name: str, of_all: str) -> Array:
        """A column for each, and a last for the point that sums them up."""
        own = [self.read[f"{kind}.{name}"] for kind in _UPSS]
        return np.hstack([*own, self.read[f"power.{of_all}"]])

    def _in_model(self, name: str) -> Array:
        return np.hstack([getattr(ups, name) for ups in self._upss])

    def _cut_off(self) -> Array:
        return np.hstack([ups.is_cut_off() for ups in self._upss])

    def _per_kind(self, values: Array) -> Iterator[tuple[Ups, Array]]:
        return zip(self._upss, np.split(values, [len(self.plant.ups.names)], axis=1), strict=True)

    def upss_fed(self, now: float) -> tuple[Array, Array]:
        """Whether each has its supply, and where the latest reading alone shows that it has not."""
        charge = self._of_upss("charge", "ups_charge")
        self._fell_at = np.where(fell := charge < self._charge, now, self._fell_at)
        falls = (now - self._fell_at < _PAUSE) & ~(rises := charge > self._charge)
        self._fell_from = np.where(falls, self._fell_from, otherwise(charge, self._charge))
        self._charge = otherwise(charge, self._charge)
        fed = np.where(rises, 1.0, np.where(self._fell_from - charge > _FALLS, 0.0, np.nan))
        said = 1 - self._of_upss("on_battery", "on_battery")
        # One that is empty is no longer on its battery.
        is_spent = (charge <= _EMPTY) | (self._of_upss("live", "bus_live") == 0)
        is_spent |= self.read["it.power"] < IDLE * self.plant.design.it_power
        fed, drains = otherwise(np.where(is_spent & (said == 1), np.nan, said), fed), said == 0
        drains |= fell
        # The sum speaks for those with no point of their own, unless another explains it.
        known = (fed[:, :-1] == 0) | (self._in_model("on_battery") & ~self._cut_off())
        of_all = np.where((fed[:, -1:] == 0) & (total(known) > 0), np.nan, fed[:, -1:])
        is_unseen = np.isnan(fed) & np.isnan(charge) & ~is_spent
        drains = np.where(is_unseen, drains[:, -1:], drains)
        return np.where(is_unseen, of_all, fed)[:, :-1], drains[:, :-1]

    def boards(self, fed: Array, chillers: Array) -> dict[str, Array]:
        """Whether each is live, by its own point or by the `fed` UPSs and `chillers` on it."""
        shown = np.hstack((fed, np.where(chillers == 1, 1.0, np.nan)))[:, None]
        return {
            kind: otherwise(self.read[f"{kind}.live"], _any(np.where(on, shown, np.nan)))
            for kind, on in self.one_line.on_board.items()
        }

    def follow_inputs(self, now: float, fed: Array, drains: Array) -> bool:
        """Open the input of each UPS that discharges while the model supplies it.

        It closes when the UPS is seen to be fed, or its charge holds. Returns whether any moved.
        """
        unexplained = (fed == 0) & ~self._in_model("on_battery") & self._in_model("live")
        # Until then the model's battery is not drawn on, and perhaps no point shows its charge.
        was = np.isfinite(self._unfed_from) & ~self._cut_off()
        seconds = 0.5 * (now - self._at) * (1 * was + ((was | unexplained) & (fed == 0)))
        for ups, own in self._per_kind(np.nan_to_num(seconds)):
            used = own * ups.load / (ups.p.rating * ups.p.runtime + TINY)
            ups.set_measured(charge=np.maximum(ups.charge - used, 0.0))
        self._at = now
        self._unfed_from = np.where(unexplained, np.minimum(self._unfed_from, now), np.inf)
        is_open = self._cut_off() | (drains & (now - self._unfed_from >= PATIENCE))
        charge = self._of_upss("charge", "ups_charge")
        holds = np.isnan(fed) & (otherwise(charge, charge[:, -1:]) > _EMPTY)[:, :-1]
        holds &= self._of_upss("live", "bus_live")[:, :-1] != 0
        # One reading is not enough: a UPS that has just run out may be read before its racks.
        is_open &= ~(holds | ((fed == 1) & self._was_fed))
        self._was_fed = fed == 1
        moved = [ups.open_input(own) for ups, own in self._per_kind(is_open)]
        return any(moved)

    def follow_services(self) -> bool:
        """Take out the named services that are seen to be. Returns whether that is a change."""
        each, seen = self.plant.utilities, self.one_line.services(self.read)[:, 1:]
        return each.set_condition(failed=otherwise(1 - seen, each.condition().failed) > 0)

    def follow_generators(self, now: float, chilling: Array, first: bool) -> bool:
        """`chilling` marks where a chiller runs. Returns whether the model has changed."""
        each, line, seen = self.plant.generators, self.one_line, self.read["generator.running"]
        out, bus = line.needed(self.plant), line.buses(self.read)
        shown = (
            (bus == 1) | (chilling & first & line.parallel.all()) | ((seen == 1) @ line.parallel)
        )
        starts = out & shown & ~(each.running @ line.parallel) & (seen != 0)
        changed = each.force_online(starts, now - _LONG_AGO * first)

        # A generator that did not start stays failed until it is seen to run.
        off = (seen == 0) & each.running
        self._off_from = np.where(off, np.minimum(self._off_from, now), np.inf)
        dark = out & (bus == 0)
        self._dark_from = np.where(dark, np.minimum(self._dark_from, now), np.inf)
        dead = now - self._dark_from >= each.p.start_time + PATIENCE
        # Until then they are always about to, and the batteries go on draining.
        changed |= each.delay_start(dark, now + 0.5 * PATIENCE)
        mended = self._bus_failed & ((bus == 1) | ~out)
        self._bus_failed = (self._bus_failed | dead) & ~mended
        late = off & (first | (now - self._off_from >= PATIENCE))
        failed = (each.condition().failed & ~(mended & np.isnan(seen))) | late | dead
        changed |= each.set_condition(failed=failed & (seen != 1))
        each.set_measured(fuel=np.clip(self.read["generator.fuel"], 0.0, 1.0))
        return changed

    def follow_batteries(self) -> None:
        """A point of the emptiest is that of the model's emptiest, and bounds the others."""
        lower, charges = self.read["power.ups_charge"], self._in_model("charge")
        emptiest = charges <= charges.min(axis=1, keepdims=True, initial=1.0)
        seen = np.where(emptiest, lower, np.maximum(lower, charges))
        for ups, own in self._per_kind(seen):
            ups.set_measured(charge=np.clip(otherwise(self.read[f"{ups.kind}.charge"], own), 0, 1))
        self.plant.power.meter()
