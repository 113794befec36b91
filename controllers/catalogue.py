"""The built-in controllers, and their part of a site file."""

from __future__ import annotations

from controllers.built_in import BuiltIn
from controllers.bypass import Bypass, BypassControlSpec
from controllers.cdu_failover import CduFailover, CduFailoverSpec
from controllers.cdu_temperature import CduTemperature, CduTemperatureSpec
from controllers.economizer import Economizer, EconomizerSpec
from controllers.lead_lag import LeadLag, LeadLagSpec
from controllers.leak import Leak, LeakSpec
from controllers.loss_watch import LossWatch, LossWatchSpec
from controllers.power_cap import PowerCapSpec
from controllers.pump_pressure import PumpPressure, PumpPressureSpec
from controllers.recharge import Recharge, RechargeSpec
from controllers.staging import Staging, StagingSpec
from controllers.throttle import Throttle, ThrottleSpec
from plant.base.spec import Spec, section

BUILT_IN: tuple[type[BuiltIn], ...] = (
    *(Leak, LossWatch, Throttle),
    *(PumpPressure, Staging, Recharge, CduTemperature, CduFailover),
    *(Bypass, Economizer, LeadLag),
)
"""Those that are kernels, in the order in which they scan. `power_cap.py` comes after them."""


class ControllersSpec(Spec):
    """The controllers that each building has."""

    throttle: ThrottleSpec = section("Caps GPU power when cooling runs short.")
    pump_pressure: PumpPressureSpec = section("Holds the pressure at the last row.")
    staging: StagingSpec = section("Starts and stops chillers.")
    recharge: RechargeSpec = section("Sets the chillers' flow, and recharges the tanks.")
    cdu_temperature: CduTemperatureSpec = section("Holds each rack's coolant temperature.")
    cdu_failover: CduFailoverSpec = section("Runs row CDUs, and fails over between them.")
    leak: LeakSpec = section("Isolates what leaks.")
    loss_watch: LossWatchSpec = section("Finds leaks that no sensor sees.")
    power_cap: PowerCapSpec = section("Holds the site and its zones under power limits.")


class PlantControllersSpec(ControllersSpec):
    """Those of a site with `plant`, which any of its loops can amend."""

    bypass: BypassControlSpec = section("Keeps the chillers above their lowest flow.")
    economizer: EconomizerSpec = section("Changes waterside economizers over.")
    lead_lag: LeadLagSpec = section("Stages pumps, and starts a standby.")
