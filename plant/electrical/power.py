"""Utilities, and the sum of a plant's electrical system. A short site makes this one-line:

utility ──┬──────────────────────────────────── feed `utility`
          └─ transfer switch ── bus ─┬───────── feed `generator`
generators ───────┘                  ├─ UPS ─── feed `ups`
                                     └─ UPS ─── feed `cooling_ups`
"""

from __future__ import annotations

from typing import Any, Literal

from plant.base.kernels import Stage, kernel
from plant.base.spec import Source, Spec, key, section
from plant.base.units import NUMBER, POWER, SHARE, TIME
from plant.electrical.generator import GeneratorSpec, Switchgear
from plant.electrical.switch import TransferSpec, TransferSwitch
from plant.electrical.ups import CoolingUpsSpec, Ups, UpsSpec, input_factor
from plant.equipment import Equipment, measurement, status
from plant.site_points import ItTotals
from plant.solver.network import DEAD, Buses
from plant.solver.records import constant, gauge, state, subtotal

_OF_SWITCH: dict[str, Any] = TransferSpec.model_fields


class PowerSpec(Spec):
    """The utility, generators, transfer switch and UPSs."""

    generator_start: float = key(
        "30 s",
        "From the loss of the utility until the generators feed the bus.",
        *(TIME, "0 s", "48 h"),
        Source("B", "10 s (NFPA 110) to 60 s"),
    )
    retransfer_delay: float = _OF_SWITCH["retransfer_delay"]
    transition: Literal["closed", "open"] = _OF_SWITCH["transition"]
    dropout_voltage: float = key(
        "70%",
        "A sag below this stops what has no UPS. Chillers have their own.",
        SHARE,
        "0%",
        "100%",
    )
    open_break: float = _OF_SWITCH["open_break"]
    generators: GeneratorSpec = section("The standby generators.")
    ups: UpsSpec = section("The UPS of the IT load.")
    cooling_ups: CoolingUpsSpec = section("The UPS of the pumps, CDUs, valves and fans.")


class Power(Equipment):
    """The feed called `utility`. It sums up the equipment whose `power` it is."""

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
    power_loss = subtotal(Stage.LOADS)
    """The part of its power that no consumer has [W]."""
    switches, only_named = subtotal(Stage.FEED, saved=False), constant(False)
    """`only_named` is true if nothing is on its own feed."""

    def meter(self) -> None:
        """Add up the consumers' present loads."""
        self.data.run(Stage.LOADS, Stage.UPSTREAM)


class UtilitySpec(Spec):
    """A utility service that can be lost on its own."""


class Utilities(Equipment):
    kind = "utility"
    failure = "is out"
    points = (
        status("present", "The utility is present"),
        measurement("load", POWER, "Power that it supplies"),
    )

    spec = UtilitySpec
    present, out, load = state(True), state(False), state()


@kernel(Stage.CALL)
def supply_utility(power: Power, output: Buses) -> None:
    """The utility's bus has its voltage [share of nominal], sag and all."""
    output.voltage, output.drawn = power.sag if power.utility_ok else DEAD, output.direct_load


@kernel(Stage.CALL)
def supply_named(utility: Utilities, output: Buses, power: Power) -> None:
    """The same."""
    utility.present = not (utility.failed or utility.out)
    output.voltage, output.drawn = power.sag if utility.present else DEAD, output.direct_load


@kernel(Stage.FEED)
def clear_summary(power: Power) -> None:
    """The next kernels fill it in."""
    power.bus_live, power.on_generator, power.on_battery = True, False, False
    power.generators_running = 0.0
    power.utility_ok |= power.only_named


@kernel(Stage.FEED)
def count_utility(utility: Utilities, power: Power) -> None:
    """Where all have names, the utility is present if every one is."""
    power.utility_ok &= utility.present or not power.only_named


@kernel(Stage.FEED)
def count_switch(switch: TransferSwitch, output: Buses, power: Power) -> None:
    """Whether the bus of every switch ahead of the UPSs is live, and any is on generators."""
    if not switch.static:
        power.switches += 1
        power.bus_live &= output.voltage != DEAD
        power.on_generator |= switch.on_generator and switch.to_generators


@kernel(Stage.FEED)
def count_no_switch(power: Power) -> None:
    """Without one, the bus is the utility's."""
    power.bus_live &= power.switches > 0 or power.utility_ok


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
    """Each consumer is the direct load of one source. The next kernels add those up."""
    power.power, power.ups_charge = 0.0, 1.0


@kernel(Stage.UPSTREAM)
def meter_utility(power: Power, output: Buses) -> None:
    """Count its own direct load [W]."""
    power.power += output.direct_load


@kernel(Stage.UPSTREAM)
def meter_named(utility: Utilities, output: Buses, power: Power) -> None:
    """The same."""
    power.power += output.direct_load
    utility.load = (output.direct_load + output.ups_input) * utility.present


@kernel(Stage.UPSTREAM)
def meter_generators(gear: Switchgear, output: Buses, power: Power) -> None:
    """Count their direct load [W]."""
    power.power += output.direct_load


@kernel(Stage.UPSTREAM)
def meter_ups(ups: Ups, output: Buses, power: Power) -> None:
    """Count its direct load and its loss [W], and its charge [share] if it is the emptiest."""
    loss = (output.load + output.charging) * (input_factor(ups, ups.bypassed) - 1) * ups.live
    power.power += output.direct_load + loss
    power.power_loss += loss
    power.ups_charge = min(power.ups_charge, ups.charge)


@kernel(Stage.STATUS)
def show_status(power: Power, it: ItTotals) -> None:
    """The utility's voltage, and the PUE."""
    power.voltage = power.sag * power.utility_ok
    power.pue = power.power / it.power if it.power >= 1 else 0.0  # under 1 W is no IT
