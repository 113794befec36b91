"""Utilities and transfer switches.

With its switches' positions known, any one-line is a forest. Voltage is passed down it from the
sources, and the last step's loads are added up the other way. A site file makes this one:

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
from typing import Any, Literal

from plant.base.arrays import INSTANT
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import Source, Spec, key, section
from plant.base.units import NUMBER, POWER, SHARE, TIME
from plant.electrical.generator import GeneratorSpec, Switchgear
from plant.electrical.panel import pass_load, pass_power, source_of
from plant.electrical.ups import CoolingUpsSpec, Ups, UpsSpec
from plant.equipment import Equipment, measurement, status
from plant.site_points import ItTotals
from plant.solver.network import DEAD, Buses, Steps, message, note, stop_at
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
    """Connects its `output` bus to its `supply` or its `standby`, and may call a `gear`."""

    kind = "transfer_switch"
    one_per = "plant"
    failure = "sticks where it is"
    points = (status("on_generator", "The bus is connected to the generators"),)

    derived = ("retransfer_delay", "transition", "open_break")
    on_generator, utility_from, closes_at = state(False), state(-math.inf), state(-math.inf)


class Power(Equipment):
    """A utility's service. It sums up the UPSs, switches and switchgear whose `power` it is."""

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
    """The utility's bus has its voltage [share of nominal], sag and all."""
    output.voltage, output.drawn = power.sag if power.utility_ok else DEAD, output.direct_load


@kernel(Stage.CALL)
def expect_call(switch: TransferSwitch, supply: Buses, gear: Switchgear) -> None:
    """Only the utilities' buses are live so far, so this errs towards a call."""
    gear.possible_calls += supply.voltage == DEAD or switch.on_generator


@formula
def _add_load(source: Any, power: float) -> None:
    source.direct_load, source.drawn = source.direct_load + power, source.drawn + power


@formula
def _is_closed(switch: Any, now: float) -> bool:
    return bool(switch.on_generator or switch.closes_at <= now + INSTANT)


@kernel(Stage.DOWNSTREAM)
def transfer(
    switch: TransferSwitch,
    supply: Buses,
    standby: Buses,
    output: Buses,
    first_bus: Buses,
    step: Steps,
) -> None:
    """Pick a side, and pass its voltage on. A move takes the direct load [W] across at once."""
    p, now = switch.p, step.now
    usual, generating = supply.voltage != DEAD, standby.voltage != DEAD
    switch.utility_from = min(switch.utility_from, now + p.retransfer_delay) if usual else math.inf
    proven = switch.utility_from <= now + INSTANT or (usual and not generating)
    moves = proven if switch.on_generator else generating and not usual
    if moves and not switch.failed:
        switch.on_generator = not switch.on_generator
        moved = output.direct_load if switch.on_generator else -output.direct_load
        _add_load(source_of(supply, first_bus), -moved)
        _add_load(source_of(standby, first_bus), moved)
        breaks = p.transition == 1 and not switch.on_generator
        if breaks:
            switch.closes_at = now + p.open_break
        back = _OPEN_RETURN if breaks else _CLOSED_RETURN
        note(step, switch, _TO_GENERATORS if switch.on_generator else back)
    pass_power(standby if switch.on_generator else supply, output, _is_closed(switch, now))
    stop_at(step, switch.closes_at)
    if switch.on_generator:
        stop_at(step, switch.utility_from)


@kernel(Stage.DOWNSTREAM)
def call_generators(switch: TransferSwitch, supply: Buses, gear: Switchgear) -> None:
    """Call them while the usual supply is dead, or they carry the load."""
    gear.calls += supply.voltage == DEAD or switch.on_generator


@kernel(Stage.UPSTREAM)
def meter_switch(
    switch: TransferSwitch, supply: Buses, standby: Buses, output: Buses, step: Steps
) -> None:
    """Pass the loads [W] back, to the side that it is on."""
    pass_load(standby if switch.on_generator else supply, output, _is_closed(switch, step.now))


@kernel(Stage.FEED)
def clear_summary(power: Power) -> None:
    """The next three kernels fill it in."""
    power.bus_live, power.on_generator, power.on_battery = True, False, False
    power.generators_running = 0.0


@kernel(Stage.FEED)
def count_switch(switch: TransferSwitch, output: Buses, power: Power) -> None:
    """Whether every switch's bus is live, and whether any is on standby."""
    power.bus_live &= output.voltage != DEAD
    power.on_generator |= switch.on_generator


@kernel(Stage.FEED)
def count_generators(gear: Switchgear, power: Power) -> None:
    """Those that stay on line."""
    power.generators_running += gear.running * (gear.calls > 0)


@kernel(Stage.FEED)
def count_ups(ups: Ups, power: Power) -> None:
    """Whether any is on battery."""
    power.on_battery |= ups.on_battery


@kernel(Stage.LOADS)
def clear_meter(power: Power) -> None:
    """Each consumer is the direct load of one source. The next three kernels add those up."""
    power.power, power.ups_charge = 0.0, 1.0


@kernel(Stage.UPSTREAM)
def meter_utility(power: Power, output: Buses) -> None:
    """Count its own direct load [W]."""
    power.power += output.direct_load


@kernel(Stage.UPSTREAM)
def meter_generators(gear: Switchgear, output: Buses, power: Power) -> None:
    """Count their direct load [W]."""
    power.power += output.direct_load


@kernel(Stage.UPSTREAM)
def meter_ups(ups: Ups, output: Buses, power: Power) -> None:
    """Count its direct load [W], and its charge [share] if it is the emptiest."""
    power.power += output.direct_load
    power.ups_charge = min(power.ups_charge, ups.charge)


@kernel(Stage.STATUS)
def show_status(power: Power, it: ItTotals) -> None:
    """The utility's voltage, and the PUE."""
    power.voltage = power.sag * power.utility_ok
    power.pue = power.power / it.power if it.power > 0 else 0.0
