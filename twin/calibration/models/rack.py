"""A rack alone, and a CDU alone."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from plant.base.arrays import Array
from plant.rig.cut import flow_in, temp_in
from twin.calibration.boundaries import Building
from twin.calibration.drive import rack_loads
from twin.calibration.models.base import STANDING, Part, SteadyModel
from twin.calibration.parameters import KNOBS, SPLIT, parameters_of
from twin.calibration.signals import ONE, Sampler, Signal, above

_POWER = "its power or the building's it.power"
# What it did is in the logs, so it must not act on a temperature that a trial has made too high.
_UNLIMITED = {"p.slow_down_temp": Signal.constant(1e3)}


class _Rack(SteadyModel):
    def racks(self, at: Building, *points: str) -> list[str]:
        """Those with coolant, of which a point or that of their own CDU is wanted."""
        return [
            rack
            for rack in at.of_kind("rack")
            if at.role(rack, "valve")
            and any(
                at.name(unit, point) in self.wanted
                for unit in filter(None, (rack, at.role(rack, "cdu")))
                for point in points
            )
        ]

    def share(self, at: Building, rack: str) -> Signal:
        """Its load, by its own meter or else, if all racks are alike, by the building's."""
        rated, (building, unit) = at.key(rack, "power"), at.place(rack)
        own = Signal.of(lambda power: power / rated, at.point(rack, "power"))
        if own or self._are_unlike:
            return own
        it = at.point(at.of_kind("it")[0], "power")
        return Signal(it.sources, lambda sample: sample(self._shares)[:, building, unit])

    @cached_property
    def _are_unlike(self) -> bool:
        return bool(parameters_of(self.site, self.nameplate, KNOBS[SPLIT[0]]))

    @cached_property
    def _shares(self) -> Signal:
        plant, names = self.nameplate, self.logs.named("it.power")

        def find(at: Sampler) -> Array:
            it = np.full((len(at.time), len(plant.racks.p.power), 1), np.nan)
            for name in names:
                it[:, at.logs.places[name].building, 0] = at.logs.series[name].at(at.time)
            return rack_loads(plant, it, np.full(plant.racks.p.shape, np.nan))

        return Signal(frozenset(names), find)


def _coolant(at: Building, rack: str) -> tuple[Signal, Signal, Signal]:
    """Its flow, inlet and outlet. A CDU in the rack has points that measure the same stream."""
    cdu, link = at.role(rack, "cdu"), at.role(rack, "link")
    return (
        at.flow(link) if link else at.point(rack, "flow") or at.point(cdu, "flow"),
        at.entering(link) if link else at.point(rack, "inlet_temp") or at.point(cdu, "supply_temp"),
        at.point(rack, "outlet_temp") or at.point(cdu, "return_temp"),
    )


class RackCoolant(_Rack):
    title = "the rack's coolant"
    needs = {"rack.outlet_temp": f"its inlet_temp, and {_POWER}"}

    def wire(self, at: Building, part: Part) -> None:
        for rack in self.racks(at, "outlet_temp", "return_temp"):
            (flow, inlet, _), cdu = _coolant(at, rack), at.role(rack, "cdu")
            given = {"load": self.share(at, rack), temp_in("link"): inlet, **_UNLIMITED}
            if flow:
                given[flow_in("link")] = above(flow, STANDING * at.key(rack, "flow"))
            names = [at.name(rack, "outlet_temp"), *([at.name(cdu, "return_temp")] if cdu else ())]
            keys = ["racks.liquid_fraction", *["racks.flow"] * (not flow)]
            self.alone(at, part, rack, given, dict.fromkeys(names, "outlet_temp"), *keys)


class Gpus(_Rack):
    title = "the rack's GPUs"
    needs = {"rack.gpu_temp": f"its outlet_temp or inlet_temp, and {_POWER}"}

    def wire(self, at: Building, part: Part) -> None:
        for rack in self.racks(at, "gpu_temp", "gpu_rise"):
            (flow, inlet, outlet), fraction = _coolant(at, rack), at.key(rack, "gpu_fraction")
            cap = at.point(rack, "applied_cap") or at.point(rack, "power_cap") or ONE
            load = Signal.of(_uncapped, self.share(at, rack), cap, Signal.constant(fraction))
            given, key = {"load": load, "applied_cap": cap, **_UNLIMITED}, "racks.gpu_resistance"
            flows = {"flow": flow, flow_in("link"): flow}
            self.alone(at, part, rack, given, ["gpu_rise"], key, optional=flows)
            if outlet:  # so the coolant is to gain nothing on its way
                given |= {temp_in("link"): outlet, "p.liquid_fraction": Signal.constant(0.0)}
            else:
                given[temp_in("link")] = inlet
                flows[flow_in("link")] = above(flow, STANDING * at.key(rack, "flow"))
                given |= {flow_in("link"): flows[flow_in("link")]} if flow else {}
            keys = [key, *["racks.liquid_fraction"] * (not outlet)]
            self.alone(at, part, rack, given, ["gpu_temp"], *keys, optional=flows)


def _uncapped(load: Array, cap: Array, gpu_fraction: Array) -> Array:
    """The load that draws this share of the rated power under a cap on the GPUs."""
    more = (load - cap * gpu_fraction) / np.maximum(1 - gpu_fraction, 1e-3)
    return np.where(cap < 1, np.maximum(load, more), load)


class Cdu(SteadyModel):
    title = "the CDU's exchanger"
    needs = dict.fromkeys(
        (
            "cdu.supply_temp",
            "cdu.cooling",
            "rack.inlet_temp",
            "valve.delta_t",
            "water_valve.delta_t",
        ),
        "the CDU's return_temp, the flow of its primary valve, and its loop's supply_temp",
    )

    def wire(self, at: Building, part: Part) -> None:
        for cdu in at.of_kind("cdu"):
            rack, link, coolant = (at.role(cdu, role) for role in ("rack", "link", "coolant"))
            shows = {at.name(cdu, point): point for point in ("supply_temp", "cooling")}
            shows[at.name(at.role(cdu, "valve"), "delta_t")] = "valve.delta_t"
            shows |= {at.name(rack, "inlet_temp"): "supply_temp"} if rack else {}
            if self.wanted.isdisjoint(shows):
                continue
            if rack:
                flow = at.point(cdu, "flow") or at.point(rack, "flow")
                flow = flow or Signal.constant(at.key(rack, "flow"))
                back = at.point(cdu, "return_temp") or at.point(rack, "outlet_temp")
            else:
                flow, back = at.flow(coolant), at.entering(coolant)
            least = STANDING * at.key(cdu, "rated_flow")
            given = {
                **{flow_in("coolant"): above(flow, least), temp_in("coolant"): back},
                **{
                    flow_in("link"): above(at.flow(link), least),
                    temp_in("link"): at.entering(link),
                },
            }
            self.alone(at, part, cdu, given, shows, "cdus.approach")
