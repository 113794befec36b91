"""What the site file gets wrong about the building today, learnt while its supply is steady.

- Heat that the IT meter does not see: the water's flow times its rise, less the model's.
- The hall's flow, which decides how fast the tanks drain. The model's CDUs are made to draw the
  measured flow by moving their set point, since that has the same hold on it at any load.
- How clean the CRAHs' coils are, by the water that they take, and the towers' and dry coolers', by
  the water that they give.
- The chillers' set point, if the supply stands near the site's but not at it.
- How far each point that has a limit stands above the model's.
"""

from __future__ import annotations

import numpy as np

from plant.base.arrays import TINY, Array, total
from plant.cooling.tank import LAYERS
from plant.plant import Plant
from scenarios.engine.ensemble import Ensemble
from scenarios.engine.monitor import LIMITS
from twin.shadow.forecast.power import is_out
from twin.shadow.forecast.readings import Readings, median_known, otherwise
from twin.shadow.forecast.snapshot import command

# The point that shows the worst of each kind that has a limit.
WORST = {
    "aisle.cold_temp": "it.max_cold_temp",
    "rack.inlet_temp": "it.max_inlet_temp",
    "rack.gpu_temp": "it.max_gpu_temp",
}
# The longest and the shortest time [s] over which readings are averaged.
_MEMORY, _QUICK = 600.0, 100.0
# About how long the model takes to show a change of heat, and of the CDUs' set point [s].
_HEAT_LAG, _FLOW_LAG = 45.0, 120.0
# The supply is steady while it is this close to its set point [K]. The hall forgets a larger
# departure with this time constant [s].
_STEADY, _FORGETS = 1.0, 150.0
# A supply that is warmer than the site's by more than this is a disturbance, not a set point [K].
_MOST_RESET = 3.0
# No water is colder than the chillers make it by more than a sensor's error [K].
_SENSOR = 0.5
_MOST_OFFSET = 5.0
# A CDU this much warmer than another of its row has stopped, unless it is seen to run [K].
_STAGNANT = 3.0
# Unmetered heat beyond this share of the design's is a fault in the map or the site.
MOST_UNMETERED = 0.3
# Three standard deviations of sound meters of the flow and the heat.
_METERS_AGREE = 0.075
# A coil's health is kept within these, and changes by about this share for a share more water.
_COILS, _PER_FLOW = (0.5, 1.5), 0.5
# The health of what rejects heat changes by a factor of e in so many kelvin-seconds of warm water.
_WEARS = 7200.0


class Trims:
    """Arrays are shaped (building, loop), but for `bias`, which has every unit."""

    def __init__(self, ensemble: Ensemble, read: Readings) -> None:
        self.ensemble, self.read, self.plant = ensemble, read, ensemble.plant
        zeros, self.loops = self.plant.primary.zeros, read.loops
        self.supply_setpoint = self.plant.primary.p.supply_temp.copy()
        self.unmetered, self.offset = zeros(), zeros()
        self._unmetered_shown, self._offset_shown = zeros(), zeros()
        self.flow_gap = zeros()
        """The share by which the model's flow still falls short of the measured."""
        self.bias = {key: np.zeros(read[key].shape) for key in LIMITS.values()}
        self.age, self.gain = zeros(), zeros()
        """How long [s] it has learnt for, and the share of a gap that the last readings closed."""
        self._air_reset, self.return_gap = self.plant.crahs.zeros(), zeros()
        """The last is how much warmer [K] the model's return stands than the measured."""
        self.quick_gain = 0.0
        """That share for what is averaged over the shortest time, steady or not."""
        self.heat_seen, self.flow_seen = zeros() > 0, zeros() > 0
        self.steady, self._upset = zeros() == 0, zeros()
        warmest = self.of_racks(self.plant.cdus.p.supply_temp)
        room = -self.loops.highest("rack", warmest - ensemble.cases[0].site.limit("rack_inlet"))
        self._most_offset = np.clip(0.5 * room, 0.0, _MOST_OFFSET)
        # A mixed tank in series warms by the heat, at any flow. To match a meter that reads low
        # would only give the CDUs' water to the coils, and so put their limit off.
        layered = self.loops.any("tank", self.plant.tanks.p.stratified > 0)
        self._buffered = self.loops.in_series & ~layered
        self._most_offset = self._most_offset * ~self._buffered
        design = self.plant.design
        self.share = np.minimum(design.heat / (design.it_power + TINY), 1.0) * self.loops.followed
        """Of the IT power, what each loop carries."""

    def find_setpoint(self, gain: Array | float, at_once: bool = False) -> None:
        """Follow the chillers' set point, or the supply while they should be holding it."""
        plant, read, loops, was = self.plant, self.read, self.loops, self.supply_setpoint
        supply, usual = read["primary.supply_temp"], plant.primary.p.supply_temp
        # A tank in series is slow to show what the chillers give it.
        leaving = np.where(plant.chillers.running, read["chiller.leaving_temp"], np.nan)
        given = usual + loops.mean("chiller", leaving - plant.chillers.p.setpoint)
        # Where the two differ at the start, the plant is on its way back from a disturbance.
        recovers = loops.in_series & (np.abs(given - supply) > _SENSOR) & at_once
        supply = np.where(loops.in_series, np.fmin(given, supply), supply)
        holds = ~is_out(plant) & loops.any("chiller", plant.chillers.running) & ~recovers
        holds &= supply - usual < _MOST_RESET
        holds &= loops.in_series | (
            loops.total("tank", plant.tanks.flow) <= 0.01 * plant.primary.flow
        )
        # One wild reading moves it little.
        gap = supply - was if at_once else np.maximum(supply - was, -_MOST_RESET)
        seen = was + gain * np.where(holds, gap, 0.0)
        # A passing slug of warm water is not taken for the set point while colder water is seen.
        coldest = np.fmin(supply, loops.mean("tank", read[LAYERS[0]]))
        least = np.fmin(usual, supply) if at_once else np.minimum(usual, seen)
        seen = np.where(coldest < seen - _SENSOR, np.fmax(coldest, least), seen)
        own = plant.chillers.p.setpoint
        seen = otherwise(usual + loops.mean("chiller", read["chiller.setpoint"] - own), seen)
        self.supply_setpoint = loops.of("primary", seen)
        setpoints = own + loops.of("chiller", seen - usual)
        command(self.ensemble, "chiller.setpoint", otherwise(read["chiller.setpoint"], setpoints))

    def learn(self, dt: float, repeated: bool = False) -> None:
        """Take in readings that come `dt` [s] after the last, or the same ones once more."""
        primary, read, loops = self.plant.primary, self.read, self.loops
        self.find_setpoint(0.0 if repeated else -np.expm1(-dt / _MEMORY))
        supply = otherwise(read["primary.supply_temp"], primary.supply_temp)
        off = np.maximum(supply, primary.supply_temp) - self.supply_setpoint
        self._upset = np.maximum(off, self._upset * np.exp(-dt / _FORGETS))
        steady = (self._upset < _STEADY) & (primary.flow > 0.05 * self.plant.design.flow)
        self.steady = loops.of("primary", steady)
        # That of a running mean, which becomes a filter once it is `_MEMORY` long.
        self.gain = -np.expm1(-dt / np.clip(self.age, _QUICK, _MEMORY)) * self.steady
        self.quick_gain = float(-np.expm1(-dt / _QUICK))
        self.age += dt * self.steady * (not repeated)

        gain, rise = self.gain * loops.followed, read["primary.return_temp"] - supply
        rise = np.where(np.isnan(read["primary.supply_temp"]), np.nan, rise)
        heat = otherwise(read["primary.flow"] * rise * primary.p.rho_cp, read["primary.heat"])
        own = primary.flow * primary.p.rho_cp * (primary.return_temp - primary.supply_temp)
        self._learn_heat(heat - own, gain, dt)
        # Without a flow meter, the same heat in a smaller rise means more flow.
        flow = otherwise(heat, own) / (np.maximum(rise, 0.5) * primary.p.rho_cp)
        flow = otherwise(read["primary.flow"], flow)
        self._learn_flow(flow, gain, dt)
        gap = primary.return_temp - read["primary.return_temp"]
        self.return_gap += gain * otherwise(gap - self.return_gap, 0.0)
        self._learn_coils(flow)
        self._learn_coolers(supply, dt * (not repeated))
        for key, bias in self.bias.items():
            bias += self._of(key, self.gain) * otherwise(self.residual(key), 0.0)

    def _of(self, key: str, values: Array) -> Array:
        return self.loops.of(key.partition(".")[0], values)

    def _learn_heat(self, missing: Array, gain: Array, dt: float) -> None:
        """The model's water shows a trim late, so `missing` is counted from what it shows."""
        self.heat_seen |= self.steady & ~np.isnan(missing)
        wanted = otherwise(self._unmetered_shown + missing, self.unmetered)
        most = 1.5 * MOST_UNMETERED * self.plant.design.heat
        self.unmetered = np.clip(self.unmetered + gain * (wanted - self.unmetered), -most, most)
        behind = self.added() - self._unmetered_shown
        # It is given to the whole return trunk, which may take many minutes to flush.
        primary = self.plant.primary
        lag = 0.5 * primary.return_volume() / (primary.flow + TINY)
        self._unmetered_shown -= behind * np.expm1(-dt / np.maximum(lag, _HEAT_LAG))

    def _learn_flow(self, flow: Array, gain: Array, dt: float) -> None:
        self.flow_seen |= self.steady & ~np.isnan(flow)
        gap = np.clip(flow / (self.plant.primary.flow + TINY) - 1, -0.5, 0.5)
        self.flow_gap += gain * otherwise(gap - self.flow_gap, 0.0)
        wanted = otherwise(self._offset_shown - gap * self._kelvin_per_flow(), self.offset)
        # An open bypass sets the flow, whatever the CDUs take.
        bypasses = self.read.points.relation("control_valve", "protects", "primary")
        has_hold = bypasses.total(self.plant.control_valves.position) < 0.01
        offset = self.offset + gain * (wanted - self.offset) * has_hold * self.loops.has("cdu")
        self.offset = np.clip(offset, -_MOST_OFFSET, self._most_offset)
        self._offset_shown -= (self.offset - self._offset_shown) * np.expm1(-dt / _FLOW_LAG)
        setpoints = self.coolant_setpoints() + self.loops.of("cdu", self.offset)
        command(self.ensemble, "cdu.supply_setpoint", setpoints)

    def _learn_coils(self, flow: Array) -> None:
        """A CRAH that takes more water than the model's has a poorer coil."""
        read, each, relation = self.read, self.plant.crahs, self.read.points.relation
        if not each.names:
            return
        # No air is colder than its set point, so that must have been lowered.
        gain, usual = self.loops.of("crah", self.gain), each.p.supply_temp
        below = read["crah.supply_temp"] - (usual + self._air_reset)
        self._air_reset = np.minimum(self._air_reset + gain * otherwise(below, 0.0), 0.0)
        lowered = np.where(self._air_reset < -_SENSOR, usual + self._air_reset, np.nan)
        command(
            self.ensemble, "crah.supply_setpoint", otherwise(read["crah.supply_setpoint"], lowered)
        )
        water = otherwise(read["crah.coil_flow"], read["crah.valve_position"] * each.p.water_flow)
        works = each.running & (each.coil_flow > 0.05 * each.p.water_flow)
        ratio = np.where(works & (water > 0), water / (each.coil_flow + TINY), np.nan)
        mains, mean = relation("crah", "mains", "primary"), np.nan_to_num(ratio)
        count = mains.total(~np.isnan(ratio))
        rest = mains.total(mean) / np.where(count > 0, count, np.nan)
        # Mains that serve no CDU show all their CRAHs together.
        alone = relation("cdu", "mains", "primary").total(np.ones((1, 1))) == 0
        alone &= relation("primary", "parent", "primary").total(np.ones((1, 1))) == 0
        metered = np.where(alone, flow / (self.plant.primary.flow + TINY), np.nan)
        ratio = otherwise(ratio, mains.spread(otherwise(rest, metered), np.nan))
        gap = np.clip(otherwise(ratio - 1, 0.0), -0.5, 0.5) * works
        change = np.exp(-_PER_FLOW * gap * gain)
        each.set_condition(health=np.clip(each.condition().health * change, *_COILS))

    def _learn_coolers(self, supply: Array, dt: float) -> None:
        """Towers and dry coolers whose water stays warmer than the model's are weaker than it."""
        loops, gap = self.loops, supply - self.plant.primary.supply_temp
        gap = np.clip(gap - np.clip(gap, 0.0, _SENSOR), -_MOST_RESET, _MOST_RESET)
        change = np.exp(-gap * dt / _WEARS * ~loops.has("chiller") * ~is_out(self.plant))
        for each in (self.plant.towers, self.plant.dry_coolers):
            health = each.condition().health * loops.of(each.kind, change)
            each.set_condition(health=np.clip(health, _COILS[0], 1.0))

    def added(self) -> Array:
        """The heat [W] that the model's water is given. Heat cannot vanish, and behind a tank in
        series no flow makes up for it, so there the meter that shows more is always believed."""
        return np.where(self.loops.in_series, np.maximum(self.unmetered, 0.0), self.unmetered)

    def heat(self) -> Array:
        """What must be taken from each loop's water to hold it steady [W]."""
        return np.maximum(self.plant.it.power * self.share + self.added(), 0.0)

    def other_cooling(self) -> Array:
        """What each loop has besides its chillers [W]: dry coolers, economizers and the like."""
        found = self.loops.total("dry_cooler", self.plant.dry_coolers.capacity)
        for kind in ("economizer", "exchanger", "tower"):
            found = found + self.loops.total(kind, self.plant.equipment[kind].cooling)
        return found

    def shortfall(self) -> Array:
        """The share of the IT power that the water lacks, where sound meters cannot explain it."""
        scale = np.maximum(self.plant.it.power, 0.25 * self.plant.design.scale)
        share = -total(self.unmetered) / scale
        return np.where(share > _METERS_AGREE, share, 0.0)

    def forget(self) -> None:
        """Drop what a sensor that is now suspect may have taught, and learn again quickly."""
        zeros, read = self.plant.primary.zeros, self.read
        self._air_reset = self._air_reset * ~np.isnan(read["crah.supply_temp"])
        blind = ~read.shown("primary.supply_temp")
        self.supply_setpoint = np.where(
            blind, self.plant.primary.p.supply_temp, self.supply_setpoint
        )
        self.heat_seen &= ~blind & read.shown("primary.return_temp", "primary.heat")
        self.flow_seen &= self.heat_seen | read.shown("primary.flow")
        self.unmetered, self.offset = self.unmetered * self.heat_seen, self.offset * self.flow_seen
        self.age, self.flow_gap, self.return_gap = zeros(), self.flow_gap * self.flow_seen, zeros()
        for key, bias in self.bias.items():
            kept, bias[:] = bias.copy(), 0.0
            gaps = self.residual(key)
            bias += np.where(
                self._of(key, self.steady) | np.isnan(gaps), otherwise(gaps, 0.0), kept
            )

    def terms(self) -> dict[str, Array]:
        """What a forecast needs of it."""
        lasting = {key: bias.copy() for key, bias in self.bias.items()}
        # What is held colder than the site says will not be once the valves are wide open.
        colder = np.minimum(lasting["rack.inlet_temp"], 0.0)
        held_air = np.minimum(lasting["aisle.cold_temp"], 0.0) * ~self.air_follows()
        terms = {}
        for key, bias in lasting.items():
            fades = colder if key.startswith("rack") else held_air
            terms[f"bias.{key}"] = bias - fades
            passing = otherwise(self.residual(key), 0.0) * ~self._of(key, self.steady)
            terms[f"passing.{key}"] = passing + fades
        # Heat cannot vanish. Of the two meters that disagree, the one that shows more is believed.
        lacks = self.shortfall()
        return terms | {
            "unmetered": self.added() * (lacks == 0),
            "offset": self.offset - lacks * self._kelvin_per_flow() * ~self._buffered,
            "share": self.share,
            "return_gap": self.return_gap,
            "setpoint": self.supply_setpoint,
            "flow_gap": self.flow_gap + lacks * ~self.loops.has("cdu"),
            "rack_setpoints": self.of_racks(self.coolant_setpoints()),
            "most_offset": self._most_offset,
            "coolant_setpoints": self.coolant_setpoints(),
            "kelvin_per_flow": self._kelvin_per_flow(),
        }

    def air_follows(self) -> Array:
        """The aisles whose air follows their water, as no valve holds it at a set point."""
        return np.isnan(self.plant.aisles.p.supply_temp) & self.read.points.can_fail("aisle")

    def coolant_setpoints(self) -> Array:
        """The building's own, without the offset."""
        return otherwise(self.read["cdu.supply_setpoint"], self.plant.cdus.p.supply_temp)

    def of_racks(self, of_cdus: Array) -> Array:
        """For each rack, its CDU's value or the highest of its coolant loop's, or else NaN."""
        relation = self.read.points.relation
        shared = relation("cdu", "secondary", "secondary").highest(otherwise(of_cdus, -np.inf))
        shared = np.where(shared > -np.inf, shared, np.nan)
        shared = relation("rack", "secondary", "secondary").spread(shared, np.nan)
        return relation("rack", "cdu", "cdu").spread(of_cdus, shared)

    def _kelvin_per_flow(self) -> Array:
        """About how far the CDUs' set point must fall [K] to double the hall's flow."""
        plant, loops, relation = self.plant, self.loops, self.read.points.relation
        flows = relation("cdu", "valve", "valve").spread(plant.valves.flow)
        flows = flows + relation("cdu", "valve", "water_valve").spread(plant.water_valves.flow)
        flow = loops.total("cdu", flows)
        drive = loops.total("cdu", flows * plant.cdus.return_temp) / (flow + TINY)
        drive = np.maximum(drive - self.supply_setpoint, 2.0)
        return drive / np.maximum(flow / (plant.primary.flow + TINY), 0.2) * loops.has("cdu")

    def true(self, key: str) -> Array:
        """A kind of point that has a limit, without the trim that sets the flow."""
        setpoints = self.of_racks(self.coolant_setpoints())
        return without_offset(self.plant, key, setpoints, self.loops.of("rack", self.offset))

    def residual(self, key: str) -> Array:
        """Measured less modelled, after the bias. Units without a sensor go with the rest."""
        shown = self.true(key)
        modelled = shown + self.bias[key]
        seen = self.read[key]
        if key == "rack.inlet_temp":
            seen = otherwise(seen, self._coolant_supply())
        elif key == "aisle.cold_temp":
            rooms = self.read.points.relation("aisle", "room", "room")
            # Rows that share a room have one temperature in the model, so its warmest counts.
            warmest = rooms.highest(otherwise(seen, -np.inf))
            warmest = np.where(warmest > -np.inf, warmest, self.read["room.cold_temp"])
            seen = otherwise(seen, rooms.spread(warmest, np.nan))
        gaps = seen - modelled
        # The rest have the median's bias, so that one hot rack does not speak for them.
        gaps = otherwise(gaps, median_known(gaps + self.bias[key]) - self.bias[key])
        worst = self.read[WORST[key]] - np.fmax.reduce(
            modelled + otherwise(gaps, 0.0), 1, keepdims=True
        )
        return np.where(np.isnan(seen) & ~np.isnan(worst), otherwise(gaps, 0.0) + worst, gaps)

    def _coolant_supply(self) -> Array:
        """For each rack, what its CDU supplies, or the warmest of its row's that run."""
        plant, read = self.plant, self.read
        loops = read.points.relation("cdu", "secondary", "secondary")
        temps, running = read["cdu.supply_temp"], read["cdu.running"]
        temps = np.where(loops.has & ~(plant.cdus.running & (running != 0)), np.nan, temps)
        coldest = -loops.spread(loops.highest(otherwise(-temps, -np.inf)), -np.inf)
        temps = np.where((temps - coldest > _STAGNANT) & (running != 1), np.nan, temps)
        shared = read.points.relation("rack", "secondary", "secondary")
        return otherwise(self.of_racks(temps), shared.spread(read["secondary.supply_temp"], np.nan))


def without_offset(
    plant: Plant, key: str, setpoints: Array, offset: Array, rows: Array | slice = slice(None)
) -> Array:
    """A kind of point that has a limit, as it would be without the offset on each rack's CDU.

    The other arrays are of these `rows` of the plants.
    """
    if key == "aisle.cold_temp":
        return plant.aisles.cold_temp[rows]
    values = inlet = plant.racks.inlet_temp[rows]
    if key == "rack.gpu_temp":
        values = plant.racks.hottest_gpu()[rows]
    # The offset is gone from a rack whose valve can no longer hold it.
    above = inlet - setpoints
    held = otherwise(np.where(offset > 0, 2 * offset - above, above), 0.0)
    return values - np.clip(held, np.minimum(offset, 0), np.maximum(offset, 0))
