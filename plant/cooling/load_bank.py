"""Load banks on a water loop: heaters that stand in for racks, or for any other load.

A pressure-independent valve holds its flow, and all its power goes into that. It cuts back once
the flow is under a fifth of its rating, as a flow switch would have it do. Limits: it holds no
heat, and is no part of the IT power.
"""

from __future__ import annotations

import math

from plant.base.arrays import Array
from plant.base.kernels import Stage, kernel
from plant.base.spec import AUTO, REQUIRED, Spec, key
from plant.base.units import FLOW, POWER, PRESSURE, SHARE, TEMPERATURE
from plant.cooling.valve import LEAST_DP
from plant.equipment import Equipment, Feed, command, feed_key, measurement
from plant.solver.network import Links, warm
from plant.solver.records import Port, state

_RISE, _LEAST_FLOW = 10.0, 0.2


class LoadBankSpec(Spec):
    """A heater in the water."""

    power: float = key(REQUIRED, "At 100%.", POWER, "0.1 kW", "200 MW")
    load: float = key("100%", "Unless it is commanded.", SHARE, "0%", "100%")
    flow: float | None = key(AUTO, "Auto: a rise of 10 K at 100%.", FLOW, "0.001 L/s", "20 m3/s")
    pressure_drop: float = key("50 kPa", "At that flow.", PRESSURE, "0 kPa", "1000 kPa")
    feed: Feed = feed_key("generator", "its heaters")


class LoadBanks(Equipment):
    kind = "load_bank"
    failure = "stops heating"
    is_load = True
    points = (
        measurement("power", POWER, "Electrical power"),
        command("load", "Share of its rating to draw", SHARE, 100),
        measurement("flow", FLOW, "Water flow"),
        measurement("entering_temp", TEMPERATURE, "Water entering"),
        measurement("leaving_temp", TEMPERATURE, "Water leaving"),
    )

    spec = LoadBankSpec
    ports = {"link": Port(one_way=True, regulates=True)}

    load, flow, entering_temp, leaving_temp = (state() for _ in range(4))

    def size(self) -> None:
        p, link = self.p, self.related("link")
        p.fill("flow", p.power / (_RISE * link.rho_cp))
        self.load, link.resistance = p.load, p.pressure_drop / p.flow**2

    def design_load(self) -> tuple[Array, Array]:
        return self.p.flow, self.p.power

    def least_flow(self) -> Array:
        """Below this [m³/s] each cuts back."""
        return _LEAST_FLOW * self.p.flow

    def rated_power(self) -> Array:
        return self.p.power


@kernel(Stage.ACTUATE)
def hold_flow(bank: LoadBanks, link: Links) -> None:
    """Its valve holds `flow` [m³/s]."""
    link.set_flow, link.min_dp, link.max_dp = bank.p.flow, LEAST_DP, math.inf


@kernel(Stage.PASS)
def heat_water(bank: LoadBanks, link: Links) -> None:
    """Draw power [W], and give it all to the water."""
    p, on = bank.p, bank.fed and not bank.failed
    bank.power = p.power * bank.load * on * min(link.flow / (_LEAST_FLOW * p.flow), 1.0)
    warm(link, bank.power)
    bank.flow, bank.entering_temp = link.flow, link.entering_temp
    bank.leaving_temp = link.leaving_temp
