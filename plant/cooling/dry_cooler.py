"""Dry coolers, one ahead of each chiller, which then only trims what they leave.

Each is a counterflow coil in the yard's air. At its rating it takes `capacity` from the chiller's
design flow and leaves the water `approach` above the air. Its fans slow so as not to cool below the
chiller's set point, and their power goes as the cube of the share of its ability that is used.

Limits: it holds no water and does not freeze, and it is bypassed when the air is the warmer.
"""

from __future__ import annotations

from typing import Any

from plant.base import heat
from plant.base.arrays import Array, Parameters
from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import Spec, key
from plant.base.units import COOLING, DIFFERENCE, POWER, SHARE, TEMPERATURE, TIME
from plant.cooling.chiller import Chillers
from plant.equipment import Fans, Feed, feed_key, measurement, status
from plant.site_points import Outdoors
from plant.solver.network import Links, Steps, warm
from plant.solver.records import Port, state


class DryCoolerSpec(Spec):
    """A dry cooler ahead of each chiller. With no capacity there are none."""

    capacity: float = key("0 kW", "Each one's, at its approach.", COOLING, "0 kW", "200 MW")
    approach: float = key("5 K", "Leaving water above the air.", DIFFERENCE, "1 K", "30 K")
    fan_power: float = key("2%", "At full speed, against its capacity.", SHARE, "0%", "20%")
    fan_restart: float = key("15 s", "From power on until the fans turn.", TIME, "0 s", "2 h")
    feed: Feed = feed_key("generator", "the dry coolers")


class DryCoolers(Fans):
    kind = "dry_cooler"
    section = "dry_coolers"
    outdoors = removes_heat = True
    failure = "its fans stop"
    wear = "its coil fouls"
    points = (
        status("running", "The fans are on"),
        measurement("cooling", COOLING, "Heat taken from the water"),
        measurement("capacity", COOLING, "The most that it could take now, at its design flow"),
        measurement("entering_temp", TEMPERATURE, "Water entering"),
        measurement("power", POWER, "Fan power"),
    )

    spec = DryCoolerSpec
    derived = ("flow", "capacity_rate", "ua")
    ports = {"link": Port()}
    capacity, entering_temp = state(), state()

    def derive(self, p: Parameters) -> None:
        self.restart_time = p.fan_restart

    def size(self, flow: Array, rho_cp: Array) -> None:
        """Rate it at the design `flow` [m³/s], where the air rises as much as the water falls."""
        p = self.p
        p.flow, p.capacity_rate, p.ua = flow, flow * rho_cp, p.capacity / p.approach

    def rated_power(self) -> Array:
        return self.p.capacity * self.p.fan_power


@formula
def _coil(cooler: Any, flow: float, rho_cp: float) -> float:
    """Its heat at full fan speed, for each kelvin of water above the air [W/K]."""
    p = cooler.p
    ua = p.ua * cooler.health / (0.5 + heat.film(flow / p.flow))
    return heat.transfer(ua, flow * rho_cp, p.capacity_rate)


@kernel(Stage.PASS)
def cool(
    cooler: DryCoolers, link: Links, chiller: Chillers, weather: Outdoors, step: Steps
) -> None:
    """Cool the water towards its chiller's set point, and draw the fans' power [W]."""
    p, temp = cooler.p, link.entering_temp
    air = weather.dry_bulb + chiller.p.yard_rise
    drive = max(temp - air, 0.0) if cooler.turning_from <= step.now else 0.0
    able = _coil(cooler, link.flow, link.rho_cp) * drive
    cooler.entering_temp, cooler.capacity = temp, _coil(cooler, p.flow, link.rho_cp) * drive
    cooler.cooling = min(max(link.flow * link.rho_cp * (temp - chiller.setpoint), 0.0), able)
    cooler.power = p.fan_power * p.capacity * (cooler.cooling / (able + 1.0)) ** 3
    warm(link, -cooler.cooling)
