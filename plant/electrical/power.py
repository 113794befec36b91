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

import math
from typing import Literal

from plant.base.arrays import INSTANT
from plant.base.kernels import Stage, kernel
from plant.base.spec import Source, Spec, key, section
from plant.base.units import NUMBER, POWER, SHARE, TIME
from plant.electrical.generator import GeneratorSpec, Switchgear
from plant.electrical.ups import CoolingUpsSpec, Ups, UpsSpec
from plant.equipment import Equipment, measurement, status
from plant.site_points import ItTotals
from plant.solver.network import (
    DEAD,
    Buses,
    Steps,
    message,
    note,
    stop_at,
)
from plant.solver.records import gauge, state

_TO_GENERATORS = message("moved to the generators", "the utility is out")
_CLOSED_RETURN = message("moved to the utility", "closed transition: no break")
_OPEN_RETURN = message("moved to the utility", "open transition: the bus goes dead")


class PowerSpec(Spec):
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

    derived = ("retransfer_delay", "transition", "open_break")
    on_generator, utility_from, closes_at = state(False), state(-math.inf), state(-math.inf)


class Power(Equipment):
    kind = "power"
    section = "power"
    one_per = "plant"
    points = (
        measurement("power", POWER, "What the building draws"),
        status("utility_ok", "The utility is present"),
        measurement("voltage", SHARE, "The utility's voltage"),
        measurement("pue", NUMBER, "Its power over that of the IT, or 0 without IT", high=1e9),
        status("bus_live", "The bus after the transfer switch is live"),
        status("on_generator", "The transfer switch is on the generators"),
        measurement("generators_running", NUMBER, "Generators on line", high=99),
        status("on_battery", "A UPS is discharging"),
        measurement("ups_charge", SHARE, "Energy in the emptier UPS"),
    )

    spec = PowerSpec
    voltage, pue = gauge(), gauge()
    utility_ok, sag, bus_live, ups_charge = state(True), state(1.0), state(True), state(1.0)
    on_generator, on_battery, generators_running = state(False), state(False), state()

    def meter(self) -> None:
        """Add up the consumers' present loads."""
        self.data.run(Stage.LOADS, Stage.UPSTREAM)


@kernel(Stage.CALL)
def supply_utility(power: Power, output: Buses) -> None:
    """The utility's bus has its voltage, sag and all."""
    output.voltage = power.sag if power.utility_ok else DEAD


@kernel(Stage.CALL)
def call_generators(switch: TransferSwitch, supply: Buses, output: Buses, gear: Switchgear) -> None:
    """Call the generators while the usual supply is dead, or they carry the load."""
    gear.called = supply.voltage == DEAD or switch.on_generator
    gear.direct_load = output.direct_load * switch.on_generator


@kernel(Stage.DOWNSTREAM)
def transfer(
    switch: TransferSwitch,
    supply: Buses,
    standby: Buses,
    output: Buses,
    gear: Switchgear,
    step: Steps,
) -> None:
    """Pick a source, and pass on its voltage and what it has to spare [W]."""
    p, now = switch.p, step.now
    usual, generating = supply.voltage != DEAD, standby.voltage != DEAD
    switch.utility_from = min(switch.utility_from, now + p.retransfer_delay) if usual else math.inf
    proven = switch.utility_from <= now + INSTANT or (usual and not generating)
    moves = proven if switch.on_generator else generating and not usual
    if moves and not switch.failed:
        switch.on_generator = not switch.on_generator
        breaks = p.transition == 1 and not switch.on_generator
        if breaks:
            switch.closes_at = now + p.open_break
        back = _OPEN_RETURN if breaks else _CLOSED_RETURN
        note(step, switch, _TO_GENERATORS if switch.on_generator else back)
    source = standby if switch.on_generator else supply
    live = source.voltage != DEAD and (switch.on_generator or switch.closes_at <= now + INSTANT)
    output.voltage, output.rating = (source.voltage, source.rating) if live else (DEAD, math.inf)
    output.spare = max(source.spare - output.direct_load, 0.0) if live else 0.0
    output.drawn, gear.called = output.direct_load, switch.on_generator or not usual
    stop_at(step, switch.closes_at)
    if switch.on_generator:
        stop_at(step, switch.utility_from)


@kernel(Stage.FEED)
def summarise(
    power: Power,
    switch: TransferSwitch,
    main_bus: Buses,
    gear: Switchgear,
    ups: Ups,
    cooling_ups: Ups,
) -> None:
    """Show the state of the building's sources."""
    power.bus_live, power.on_generator = main_bus.voltage != DEAD, switch.on_generator
    power.generators_running = gear.running * gear.called
    power.on_battery = ups.on_battery or cooling_ups.on_battery


@kernel(Stage.UPSTREAM)
def meter_switch(switch: TransferSwitch, supply: Buses, output: Buses) -> None:
    """The load [W] counts in the building's, whichever source carries it."""
    supply.load += output.load


@kernel(Stage.UPSTREAM)
def meter(power: Power, output: Buses, ups: Ups, cooling_ups: Ups) -> None:
    """Take the building's load [W], and the charge of the emptier UPS."""
    power.power, power.ups_charge = output.load, min(ups.charge, cooling_ups.charge)


@kernel(Stage.STATUS)
def show_status(power: Power, it: ItTotals) -> None:
    """The utility's voltage, and the PUE."""
    power.voltage = power.sag * power.utility_ok
    power.pue = power.power / it.power if it.power > 0 else 0.0
