"""The built-in controllers, and their part of a site file."""

from __future__ import annotations

from controllers.base import BuiltIn
from controllers.cdu_temperature import CduTemperature, CduTemperatureSpec
from controllers.pump_pressure import PumpPressure, PumpPressureSpec
from controllers.recharge import Recharge, RechargeSpec
from controllers.staging import Staging, StagingSpec
from controllers.throttle import Throttle, ThrottleSpec
from plant.spec import Section, key, section

BUILT_IN: tuple[type[BuiltIn], ...] = (Throttle, PumpPressure, Staging, Recharge, CduTemperature)


class LeakSpec(Section):
    """Accepted so that a site can state it. No leak is modelled, so it has no effect."""

    enabled: bool = key(True, "Whether the site has leak protection.")


class ControllersSpec(Section):
    """The controllers that each building has."""

    throttle: ThrottleSpec = section("Caps GPU power when cooling runs short.")
    pump_pressure: PumpPressureSpec = section("Holds the pressure at the last row.")
    staging: StagingSpec = section("Starts and stops chillers.")
    recharge: RechargeSpec = section("Sets the chillers' flow, and recharges the tanks.")
    cdu_temperature: CduTemperatureSpec = section("Holds each rack's coolant temperature.")
    leak: LeakSpec = section("Leak protection.")
