"""The electrical system: the utility, the transfer switch, and what is live on each feed.

    utility ──┬──────────────────────────────────── feed `utility`
              └─ transfer switch ── bus ─┬───────── feed `generator`
    generators ───────┘                  ├─ UPS ─── feed `ups`
                                         └─ UPS ─── feed `cooling_ups`

The bus is dead from the loss of the utility until a generator is on line. `retransfer_delay` after
the utility returns, the switch goes back to it: without a break, or with one that stops whatever
is not on a UPS. Limits: this is a balance of power, with no voltage, frequency or fault current.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np

from plant.arrays import INSTANT, TINY, Array, Parameters, some, soonest, total
from plant.compiled import Out, Units, each_plant
from plant.equipment import FEEDS, Equipment, measurement, status
from plant.generator import Generators, GeneratorSpec
from plant.log import Log
from plant.panel import Panel
from plant.spec import Section, Source, key, section
from plant.units import NUMBER, POWER, SHARE, TIME
from plant.ups import CoolingUps, CoolingUpsSpec, Ups, UpsSpec

_Feeds = Annotated[Out, "feed"]


class PowerSpec(Section):
    """The utility, generators, transfer switch and UPSs."""

    generator_start: float = key(
        "30 s",
        "From the loss of the utility until the generators feed the bus.",
        *(TIME, "0 s", "48 h"),
        Source("B", "10 s (NFPA 110) to 60 s"),
    )
    retransfer_delay: float = key(
        "5 min", "How long the utility must be back before it is used.", TIME, "0 s", "48 h"
    )
    transition: Literal["closed", "open"] = key(
        "closed", "The return to the utility. An open one breaks the supply, and stops chillers."
    )
    dropout_voltage: float = key(
        "70%",
        "A sag below this stops what has no UPS. Chillers have their own.",
        SHARE,
        "0%",
        "100%",
    )
    open_break: float = key("2 s", "The break in an open transition.", TIME, "0.01 s", "1 h")
    generators: GeneratorSpec = section("The standby generators.")
    ups: UpsSpec = section("The UPS of the IT load.")
    cooling_ups: CoolingUpsSpec = section("The UPS of the pumps, CDUs, valves and fans.")


class TransferSwitch(Equipment):
    kind = "transfer_switch"
    one_per = "plant"
    failure = "sticks where it is"
    points = (status("on_generator", "The bus is connected to the generators"),)

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.on_generator = self.full(False)
        self.utility_from = self.full(-np.inf)
        self.closes_at = self.full(-np.inf)

    def switch(self, now: Array, utility_ok: Array, generating: Array, power: Parameters) -> Array:
        """Pick a source. Returns whether the bus is live."""
        proven_at = np.minimum(self.utility_from, now + power.retransfer_delay)
        self.utility_from = np.where(utility_ok, proven_at, np.inf)
        leaves = ~self.on_generator & ~utility_ok & generating & ~self.failed
        proven = (self.utility_from <= now + INSTANT) | (utility_ok & ~generating)
        returns = self.on_generator & proven & ~self.failed
        breaks = returns & (power.transition == 1)
        self.note(now, leaves, "moved to the generators", "the utility is out")
        self.note(now, returns & ~breaks, "moved to the utility", "closed transition: no break")
        self.note(now, breaks, "moved to the utility", "open transition: the bus goes dead")
        self.on_generator = (self.on_generator | leaves) & ~returns
        self.closes_at = np.where(breaks, now + power.open_break, self.closes_at)
        closed = self.closes_at <= now + INSTANT
        return np.where(self.on_generator, generating, utility_ok & closed)


class Power(Equipment):
    kind = "power"
    section = "power"
    one_per = "plant"
    points = (
        measurement("power", POWER, "What the building draws"),
        status("utility_ok", "The utility is present"),
        measurement("voltage", SHARE, "The utility's voltage", lambda e: e.sag * e.utility_ok),
        measurement("pue", NUMBER, "Its power over that of the IT, or 0 without IT", high=1e9),
        status("bus_live", "The bus after the transfer switch is live"),
        status("on_generator", "The transfer switch is on the generators"),
        measurement("generators_running", NUMBER, "Generators on line", high=99),
        status("on_battery", "A UPS is discharging"),
        measurement("ups_charge", SHARE, "Energy in the emptier UPS"),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        self.utility_ok = self.full(True)
        self.sag = self.full(1.0)
        self.bus_live = self.full(True)
        self.on_generator = self.full(False)
        self.on_battery = self.full(False)
        self.generators_running = self.zeros()
        self.ups_charge = self.full(1.0)
        self.changed_at, self.next_change = self.full(-np.inf), self.full(np.inf)
        # What the bus's source can give [W]: now, and once the generators have taken every step.
        self.supply, self.source_rating = self.full(np.inf), self.full(np.inf)
        # A battery is charging or discharging, or a UPS is off or has been overloaded.
        self.unsettled = self.full(False)
        self.live = np.ones((p.shape[0], len(FEEDS)), bool)
        self.loads = np.zeros(self.live.shape)

    def connect(
        self,
        consumers: Sequence[Equipment],
        sources: tuple[Generators, TransferSwitch, Ups, CoolingUps],
        panels: Sequence[Panel],
        it: Equipment,
    ) -> None:
        """Wire each consumer to the feed that it names."""
        self.consumers, self.sources, self.panels = tuple(consumers), sources, tuple(panels)
        self.parts = (it,)
        self.p.circuits = 1.0 * np.concatenate([consumer.p.feed for consumer in consumers], axis=1)

    @property
    def pue(self) -> Array:
        it = self.parts[0].power
        return self.power / (it + TINY) * (it > 0)

    def shortfall(self) -> Array:
        """The load [W] beyond the generators' rating: now, or when that tripped them."""
        return np.maximum(total(self.loads[:, 1:]) - self.source_rating, self.sources[0].tripped_by)

    def by_feed(self, powers: Sequence[Array]) -> Array:
        """Sum one power [W] for each consumer into the load on each feed."""
        return _by_feed(np.concatenate(powers, axis=1), self.p.circuits, self.loads)

    def meter(self) -> None:
        """Take the consumers' loads."""
        _, _, ups, cooling_ups = self.sources
        self.loads = self.by_feed([consumer.power for consumer in self.consumers])
        self.power = total(self.loads)
        ups.load, cooling_ups.load = self.loads[:, 2:3], self.loads[:, 3:4]
        self.ups_charge = np.minimum(ups.charge, cooling_ups.charge)

    def switch(self, now: Array) -> None:
        """Decide what is live from now on, and when that may next change by itself."""
        generators, _, ups, cooling_ups = self.sources
        fixed, drawn = self.loads[:, 1:2], ups.load + cooling_ups.load
        woken = self.wakes(now) or some(fixed > self.source_rating)
        if woken:
            self._pick_source(now, fixed)
        stretched = (fixed + drawn >= self.supply) | ups.overloaded | cooling_ups.overloaded
        if woken or some(stretched | (self.ups_charge < 1) | self.unsettled):
            drawn = self._run_upss(now, np.maximum(self.supply - fixed, 0.0), woken)
        if woken or some(self.on_generator):
            generators.carry(fixed + drawn)

    def _pick_source(self, now: Array, fixed: Array) -> None:
        """Start the generators and move the switch. `fixed` is the load that has no UPS."""
        generators, transfer, _, _ = self.sources
        # However quick a generator is, the bus goes dead first.
        called = ~self.utility_ok | self.on_generator
        generators.switch(
            now, called, np.maximum(self.p.generator_start, 0.01), fixed * self.on_generator
        )
        self.bus_live = transfer.switch(now, self.utility_ok, total(generators.running) > 0, self.p)
        self.on_generator = transfer.on_generator
        generators.stop(self.utility_ok & ~self.on_generator)
        self.generators_running = total(generators.running * 1.0)
        generating = self.on_generator & self.bus_live
        self.rate_source()
        self.supply = np.where(
            generating, generators.available(now), np.where(self.bus_live, np.inf, 0)
        )
        returns_at = np.where(self.on_generator, transfer.utility_from, np.inf)
        self.sleep(now, generators.next_step(now), returns_at, transfer.closes_at)

    def rate_source(self) -> None:
        """Work out what feeds the bus from the generators' sizes, which a saved state lacks."""
        rating = self.sources[0].rating()
        self.source_rating = np.where(self.on_generator & self.bus_live, rating, np.inf)
        self.supply = np.minimum(self.supply, self.source_rating)

    def _run_upss(self, now: Array, supply: Array, woken: bool) -> Array:
        """Give the UPSs what the bus has to spare, the cooling's first. Returns what they draw."""
        _, _, ups, cooling_ups = self.sources
        drawn = cooling_ups.switch(now, supply)
        drawn = drawn + ups.switch(now, np.maximum(supply - drawn, 0.0))
        self.on_battery = ups.on_battery | cooling_ups.on_battery
        self.unsettled = np.logical_or(
            *(
                (each.drain != 0) | ~each.live | each.overloaded | (each.overload_used > 0)
                for each in (ups, cooling_ups)
            )
        )
        live = np.concatenate((self.utility_ok, self.bus_live, ups.live, cooling_ups.live), axis=1)
        if woken or some(live != self.live):
            self.live = live
            self._feed(now)
        self.next_change = self.asleep_until + INSTANT
        if some(self.on_battery):
            self.next_change = soonest(
                now, self.next_change, ups.empty_at(now), cooling_ups.empty_at(now)
            )
        return drawn

    def _feed(self, now: Array) -> None:
        """Tell each consumer whether it has power: its feed, its panel and the voltage."""
        on_bus = np.where(self.on_generator, 1.0, self.sag)
        volts = np.concatenate((self.sag, on_bus, self.full(1.0), self.full(1.0)), axis=1)
        volts = np.where(self.live, volts, -1.0)
        for consumer in self.consumers:
            least = getattr(consumer.p, "dropout_voltage", self.p.dropout_voltage)
            fed = np.take_along_axis(volts, consumer.p.feed, axis=1) >= least
            for panel in self.panels:
                if consumer.kind in panel.feeds:
                    fed &= ~panel.failed.repeat(fed.shape[1] // panel.p.shape[1], axis=1)
            changed = total(fed != consumer.fed) > 0
            consumer.fed = fed
            consumer.asleep_until = np.where(changed, -np.inf, consumer.asleep_until)
            self.changed_at = np.where(changed, now, self.changed_at)

    def step(self, dt: Array) -> None:
        """Run the batteries, and take the loads of the step."""
        _, _, ups, cooling_ups = self.sources
        if some(self.unsettled):
            ups.step(dt)
            cooling_ups.step(dt)
        self.meter()


@each_plant
def _by_feed(drawn: Units, feed: Units, _like: _Feeds, /, loads: _Feeds) -> None:
    """Neighbours mostly share a feed, so each run of them is added up first."""
    loads[:], run = 0.0, 0.0
    for unit in range(len(drawn)):
        run += drawn[unit]
        if unit == len(drawn) - 1 or feed[unit + 1] != feed[unit]:
            loads[int(feed[unit])] += run
            run = 0.0
