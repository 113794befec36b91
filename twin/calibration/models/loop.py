"""A pair of mains and all that they cool, from the IT load and their supply."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np

from plant.base.arrays import Array
from plant.plant import Plant
from plant.rig.cut import flow_in, in_use, temp_in
from plant.rig.rig import Rig
from twin.calibration.boundaries import Building
from twin.calibration.drive import LOADS, rack_loads
from twin.calibration.models.base import Output, Part, SteppedModel, steady
from twin.calibration.parameters import SPLIT
from twin.calibration.signals import ONE, Sampler, Signal, total

_AIR = ("aisle.cold_temp", "aisle.hot_temp", "aisle.cooling")
_ROOM = ("room.cold_temp", "room.hot_temp", "room.cooling")
_ROW = ("secondary.supply_temp", "secondary.return_temp")
_COOLANT = ("cdu.supply_temp", "cdu.return_temp", "rack.inlet_temp", "rack.outlet_temp")
_STORES = ("primary.volume", "cdus.volume", "racks.thermal_mass")
_METER = ("primary.meter_correction", "primary.meter_delay")
# A step passes no more than this share of what the engine would allow through a pipe.
_MARGIN = 0.625


class HallLoop(SteppedModel):
    title = "the hall's loop"
    pace = 1e5
    needs = dict.fromkeys(
        ("primary.return_temp", *_AIR, *_ROOM, *_ROW),
        "it.power, and its loop's flow and supply_temp",
    )
    stand_ins = ("racks.thermal_mass",)  # for the lag of the CDUs' controllers
    longest_fit, longest_check = 12 * 3600.0, 7 * 86400.0

    @classmethod
    def groups(cls, at: Building) -> Iterable[Sequence[str]]:
        """A branch comes before the mains that it is a branch of."""

        def depth(mains: str) -> int:
            return 1 + depth(at.role(mains, "parent")) if mains else 0

        return [[each] for each in sorted(at.of_kind("primary"), key=depth, reverse=True)]

    @cached_property
    def _racks(self) -> dict[int, dict[str, int]]:
        """Those of each building's cut, with their places."""
        return {}

    def wire(self, at: Building, part: Part) -> None:
        (mains,), load = self.group, self.load(at)
        supply = {flow_in("link"): at.point(mains, "flow")}
        supply[temp_in("link")] = at.point(mains, "supply_temp")
        units = part.cut.add_loads(mains) if load and all(supply.values()) else []
        if not (racks := [each for each in units if at.kind(each) == "rack"]):
            return
        self._racks[at.index] = {each: at.place(each)[1] for each in racks}
        part.given |= {(mains, key): each for key, each in supply.items()}
        loops, inside = [each for each in units if at.kind(each) == "secondary"], set(units)
        for loop in loops:
            _give_coolant(at, part, loop)
        for crah in (each for each in units if at.kind(each) == "crah"):
            if running := at.point(crah, "running"):
                part.given[crah, "enable"] = running
        inputs = [load, *part.given.values()]
        shaping: dict[str, None] = {}
        is_coolant = loops and not self.site.plant
        self.scanned = ("cdus.volume" if is_coolant else "primary.volume",)

        def predicts(keys: Iterable[str], *knobs: str, of: Callable[[str], object] = bool) -> None:
            for kind, _, point in (key.partition(".") for key in keys):
                for unit in (each for each in units if at.kind(each) == kind and of(each)):
                    if self.predicts(part, at.name(unit, point), Output((unit, point), inputs)):
                        shaping.update(dict.fromkeys(knobs))

        # If only one of a rack's two streams of heat comes here, their shares matter.
        split = any(
            (at.role(each, "valve") in inside) != (at.role(each, "aisle") in inside)
            for each in racks
            if at.role(each, "valve")
        )
        gains = [*_METER, "secondary.other_load", *["racks.liquid_fraction"] * split]
        predicts(["primary.return_temp"], *_STORES, *gains)
        predicts(["primary.supply_temp"], "primary.volume")
        # Fans and coils at `auto` grow with the heat to air, so the temperatures do not show it.
        predicts(_AIR[:2], "air.approach", of=lambda aisle: self._is_auto(at, aisle))
        predicts([*_AIR, *_ROOM], "air.approach", "crah.approach", "racks.liquid_fraction")
        # One rack's share of the flow is a guess. A whole site's controllers guess it better.
        imposed = self.logs.series[at.name(mains, "flow")].role == "drive"
        imposed |= any(at.point(loop, "flow") for loop in loops)
        if imposed and not any(
            at.role(n, "protects") == mains for n in at.of_kind("control_valve")
        ):
            wet = lambda unit: at.kind(unit) != "rack" or at.role(unit, "valve") in inside  # noqa: E731
            predicts([*_ROW, *_COOLANT], "cdus.approach", *_STORES, *gains, of=wet)
        for key in shaping:  # the building's meter has the keys of its first loop
            self.shaped_by(at, at.of_kind("primary")[:1] if key in _METER else units, key)
        if shaping:
            self.shares_load(at)
        # The shape of a transient also holds what is left out here, such as a valve's lag or a
        # break in the fans' power. So what lies behind a CDU or a coil needs a sensor there, or
        # else must show in the loop's heat balance.
        seen = {self.logs.places[name].block.key for name in self.inputs}
        coolant, heat = seen & {*_ROW, *_COOLANT}, seen & {*_AIR[1:], *_ROOM[1:]}
        shows = {
            ("cdus.volume",): coolant,
            ("racks.liquid_fraction",): coolant or heat or split,
            SPLIT: coolant or heat or split or len(racks) < len(at.of_kind("rack")),
        }
        self.cannot_show = {key for keys, shown in shows.items() if not shown for key in keys}

    def _is_auto(self, at: Building, aisle: str) -> bool:
        air = self.site.spec.section(at.units[aisle].section)
        unsized = air.lookup("airflow") is None and air.lookup("capacity") is None
        return unsized and not at.role(aisle, "room")

    def longest_step(self) -> float:
        """At the highest flows of the logs."""
        step = self.step
        for part in self.parts:
            flow = next(iter(next(iter(part.given.values())).sources or ()))
            time = self.logs.series[flow].time
            table = Sampler(self.logs, time[:: len(time) // 2000 + 1]).table(part.given.values())
            steady(
                rig := part.rig(self.nameplate), np.nan_to_num(table).max(0, initial=0)[None, None]
            )
            step = min(step, _MARGIN * rig.longest_step())
        return max(step, 1.0)

    def player(self, plant: Plant, part: Part) -> tuple[Rig, Callable[[Array], Array]]:
        """Each member has the racks' loads as its own meter's keys and its split make them."""
        racks, p = self._racks[part.building], plant.primary.p
        members = slice(part.building, None, len(self.site.points.buildings))
        split = plant.racks.p.load_gain, plant.racks.p.load_offset
        keys = p.meter_correction[:, :1], p.meter_delay[:, :1], *split
        meters = np.hstack([each[members] for each in keys])
        meters, which = np.unique(meters, axis=0, return_inverse=True)

        def inputs(time: Array) -> Array:
            table = Sampler(self.logs, time).table(part.given.values())
            loads = (
                self._loads(time, each)[:, part.building, [*racks.values()]] for each in meters
            )
            return np.array([np.hstack((table, each)) for each in loads])[which.ravel()]

        return part.rig(plant, *((each, "load") for each in racks)), inputs

    def _loads(self, time: Array, meter: Array) -> Array:
        """Shaped (time, building, rack). `meter` is its correction and delay, then the split."""
        blocks, (correction, delay), split = self.site.points.blocks, meter[:2], meter[2:]
        powers = {key: np.full((len(time), *blocks[key].units.shape), np.nan) for key in LOADS}
        for name in self.load_points():
            (block, building, unit), log = self.logs.places[name], self.logs.series[name]
            shifted = log.at(time + delay)
            powers[block.key][:, building, unit] = np.where(
                np.isnan(shifted), log.at(time), shifted
            )
        it, racks = powers.values()
        return rack_loads(self.nameplate, it, racks, correction, np.split(split, 2))


def _give_coolant(at: Building, part: Part, loop: str) -> None:
    """A coolant loop's flow, which its running CDUs share. So they do its share of the water."""
    cdus = [each for each in at.of_kind("cdu") if at.role(each, "secondary") == loop]
    flow = at.point(loop, "flow") or total(at.point(each, "flow") for each in cdus)
    racks = (each for each in at.of_kind("rack") if at.role(each, "secondary") == loop)
    flow = flow or Signal.constant(sum(at.key(each, "flow") for each in racks))
    running = {
        each: Signal.of(np.rint, at.point(each, "running"))
        or Signal.of(
            lambda own, rated: 1.0 * (own > 0.05 * rated),
            *(at.point(each, "flow"), Signal.constant(at.key(each, "rated_flow"))),
        )
        or ONE
        for each in cdus
    }
    count = total(running.values())
    flow = Signal.of(lambda flow, count: np.maximum(flow, 0.0) * np.sign(count), flow, count)
    part.given |= {(loop, flow_in("link")): flow, (loop, flow_in("cdus")): flow}
    for cdu, on in running.items():
        share = Signal.of(lambda on, count: on * len(cdus) / np.maximum(count, 1), on, count)
        part.given |= {(cdu, in_use("coolant")): on, (at.role(cdu, "valve"), in_use("link")): share}
