"""Pull the water in the tanks and pipes, and the air, toward the sensors."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import TINY, Array
from plant.cooling.tank import LAYERS
from twin.shadow.forecast import tank_profile
from twin.shadow.forecast.readings import otherwise
from twin.shadow.forecast.reserve import HOT, WARM
from twin.shadow.forecast.trims import WORST, Trims

# The time constant with which temperatures are pulled, and that in which the pipes flush [s].
_PULL, _FLUSH = 60.0, 300.0
# The share of the water that the model moves through the tanks that may be wrong.
_DRIFT = 0.1
# Uncertainties of the front, as shares of the height: anywhere, at the outlet, and the least.
_ANYWHERE, _AT_OUTLET, _SURE = 0.29, 0.02, 0.005
# Tanks surely drain once they give this share of the hall's flow. A flow meter's error is less.
_DRAINS = 0.2
# How far the front may stray from the model's in a second, as a random walk.
_STRAYS = 0.0045
# The chillers' capacity is learnt over this long and forgotten over this [s], within these shares.
_CAPACITY_TIME, _MENDS, _HEALTH = 900.0, 86400.0, (0.5, 1.25)
# The share of a disturbance's rise in the cold aisles that may be wrong, where none is measured.
_RISE = 0.3
_AISLES = ("aisle.cold_temp", WORST["aisle.cold_temp"])


class Water:
    """Arrays are shaped (building, loop)."""

    def __init__(self, trims: Trims) -> None:
        self.plant, self.read, self.trims = trims.plant, trims.read, trims
        self.loops = loops = self.read.loops
        self._volume = loops.total("tank", self.plant.tanks.p.volume) + TINY
        warm = (self.read["primary.supply_temp"] > trims.supply_setpoint + WARM) & loops.followed
        sensed = self.read.shown(*tank_profile.KEYS)
        self.loop_uncertainty = 1.0 * warm
        """The standard deviation of the pipes' temperatures [K]."""
        self._front_uncertainty = np.where(sensed, _ANYWHERE, _AT_OUTLET)
        self._owed, self._warm_for, self._hot_for = (self.plant.primary.zeros() for _ in range(3))
        self._disturbed_for = np.where(warm, np.inf, 0.0)
        self._calm_aisles = self.plant.aisles.cold_temp
        self._start_warm(warm, sensed)
        for prior, gain in ((1.0, 0.0), (0.01, 1.0), (0.01, 1.0)):
            self._pull_tanks(prior, gain, self.plant.tanks.full(False), warm & False)

    def front_uncertainty(self) -> Array:
        """The standard deviation of the thermocline's place, as a share of the tanks' height."""
        resolution = tank_profile.resolution(self.plant.tanks, self.read)
        return np.fmin(self._front_uncertainty, resolution)

    def unplaced(self) -> Array:
        """Where warm water was in the pipes at the start, and nothing shows how far it had come."""
        return (self.loop_uncertainty > np.exp(-1)) & ~self.read.known(*_AISLES)

    def terms(self) -> dict[str, Array]:
        """What a forecast needs of it."""
        primary, measured = self.plant.primary, self.read.known(*_AISLES)
        transit = np.minimum(primary.supply_volume() / (primary.flow + TINY), 2 * _FLUSH)
        rise = (self.plant.aisles.cold_temp - self._calm_aisles).max(1, keepdims=True, initial=0)
        travelled = (np.minimum(self._disturbed_for, transit) * self.loops.followed).max(
            axis=1, keepdims=True
        )
        return {
            "uncertainty.front": self.front_uncertainty(),
            "uncertainty.loop": self.loop_uncertainty,
            "uncertainty.rise": _RISE * rise * ~measured,
            # How long [s] warm water has been on its way to the racks, unless it is seen there.
            "travelled": travelled * ~(measured & (rise > WARM)),
        }

    def _start_warm(self, warm: Array, sensed: Array) -> None:
        """Where the supply is already warm, so is the water on its way round."""
        plant, primary, read, loops = self.plant, self.plant.primary, self.read, self.loops
        # A tank in series gives water that is a little warm for long after a disturbance.
        warm = warm | (loops.in_series & sensed & read.shown("primary.supply_temp"))
        if not warm.any():
            return
        supply = np.where(warm, read["primary.supply_temp"], primary.supply_temp)
        excess = supply - primary.supply_temp
        back = (read["primary.return_temp"] - primary.return_temp) * warm
        follows = self.trims.air_follows() & loops.holds("aisle")
        aisles = loops.mean("aisle", np.where(follows, self.trims.residual(_AISLES[0]), np.nan))
        # Behind a tank in series the water changes slowly, so the rows' heat balance shows theirs.
        rise = primary.return_temp - primary.supply_temp
        balance = back + rise * (1 - primary.flow / (read["primary.flow"] + TINY))
        balance = np.where(loops.in_series & (read["primary.flow"] > 0), balance, np.nan)
        at_rows = np.minimum(np.maximum(otherwise(aisles, otherwise(balance, excess)), 0.0), excess)
        air = loops.of("aisle", at_rows) * follows
        plant.aisles.shift_temps(air, coil=air)
        back = otherwise(back, at_rows) * warm
        at_rows, back = loops.of("primary", at_rows), loops.of("primary", back)
        near = np.where(loops.followed, excess, at_rows)
        primary.shift_temps(np.stack((near, at_rows), axis=2), back, at_rows, back)
        primary.set_measured(
            supply_temp=primary.supply_temp + near, return_temp=primary.return_temp + back
        )
        self._warm_chillers(excess * ~loops.in_series)
        # Without sensors: the return's water, with the last of the thermocline at the outlet.
        layers, _ = plant.tanks.layers()
        top, outlet, blind = (
            loops.of("tank", each)[..., None]
            for each in (np.maximum(primary.return_temp, supply), supply, warm & ~sensed)
        )
        spent = top + (outlet - top) * np.linspace(0, 1, layers.shape[2]) ** 8
        plant.tanks.set_layers(np.where(blind, spent, layers))

    def _warm_chillers(self, by: Array) -> None:
        each = self.plant.chillers
        each.set_measured(leaving_temp=each.leaving_temp + self.loops.of("chiller", by))

    def pull(self, dt: float, watched: Array) -> None:
        """Take in readings that come `dt` [s] after the last.

        `watched` marks where the chillers' states are seen, so that the model's flows are sure.
        """
        plant, tanks, read, loops = self.plant, self.plant.tanks, self.read, self.loops
        gain = -np.expm1(-dt / _PULL)
        # Water that passes through full or empty tanks makes it surer that they are so.
        moved = np.abs(loops.total("tank", tanks.flow)) * dt / self._volume
        outlet = loops.highest("tank", tanks.layers()[0][..., -1])
        full = loops.total("tank", tanks.charge * tanks.p.weights * tanks.in_service) > 0.97
        at_an_end = full | (outlet > self.trims.supply_setpoint + 3)
        drift = moved * np.where(at_an_end, -1.0, _DRIFT)
        self._front_uncertainty = np.clip(self._front_uncertainty + drift, _SURE, _ANYWHERE)
        self.loop_uncertainty = self.loop_uncertainty * np.exp(-dt / _FLUSH)
        steady = self.trims.steady
        self._disturbed_for = np.where(steady, 0.0, self._disturbed_for + dt)
        calm = loops.of("aisle", steady)
        self._calm_aisles = np.where(calm, plant.aisles.cold_temp, self._calm_aisles)
        held = loops.total("tank", tanks.stored_heat())
        draining = loops.of("tank", self._follow_discharge(dt, watched)) & tanks.in_service
        self._set_aside_frozen(draining)
        self._set_aside_belied(dt, ~watched)
        self._pull_tanks(_STRAYS * np.sqrt(max(dt, 1.0)), gain, draining, ~watched)
        self._trim_chillers(loops.total("tank", tanks.stored_heat()) - held, dt)
        if plant.air_loop.names:
            gap = read["air_loop.supply_temp"] - plant.air_loop.supply_temp
            plant.air_loop.shift_water(gain * gap)
        # While all is steady, what these sensors show is a trim rather than a state.
        if not self.trims.steady.all():
            self._pull_loop(gain * ~self.trims.steady)
            self._pull_outlets(dt)

    def _follow_discharge(self, dt: float, watched: Array) -> Array:
        """Drain the tanks as fast as the measured flows do. Returns where they surely drain."""
        plant, tanks, read, loops = self.plant, self.plant.tanks, self.read, self.loops
        hall = otherwise(read["primary.flow"], plant.primary.flow)
        modelled = loops.total("tank", tanks.flow)
        metered = loops.mean("tank", read["tank.flow"]) * loops.total("tank", tanks.in_service)
        by_chillers = hall - loops.total("chiller", read["chiller.flow"])
        metered = otherwise(metered, np.where(loops.has("chiller"), by_chillers, np.nan))
        parallel = loops.has("tank") & ~loops.in_series
        drains = parallel & (metered > _DRAINS * hall)
        more = np.maximum(otherwise(metered - modelled, 0.0), 0.0) * drains
        self._owed = self._owed + more * dt / self._volume
        # Each slide smears the thermocline a little, so small ones are saved up.
        if (self._owed > _AT_OUTLET).any():
            moves = self._owed, plant.primary.return_temp, self.trims.supply_setpoint
            by, *ends = (loops.of("tank", each) for each in moves)
            tank_profile.slide(tanks, tanks.layers()[1], by * loops.holds("tank"), *ends)
            self._owed = plant.primary.zeros()
        drains |= np.isnan(metered) & watched & (modelled > _DRAINS * hall)
        stopped = loops.has("chiller") & ~loops.any("chiller", plant.chillers.running)
        stopped &= self.trims.other_cooling() == 0
        return np.where(parallel, drains, watched & stopped & (modelled > 0))

    def _trim_chillers(self, added: Array, dt: float) -> None:
        """Heat [J] that the tanks had to be given, with the chillers flat out, is capacity that
        they lack. With nothing to show it, they are slowly taken to be as rated again."""
        each, loops = self.plant.chillers, self.loops
        if "chiller.full_capacity" not in self.read:
            most = loops.total("chiller", each.full_capacity * each.running)
            flat_out = (loops.total("chiller", each.cooling) > 0.95 * most) & (most > 0)
            flat_out &= self.trims.steady | loops.in_series
            lacking = loops.of("chiller", flat_out * added / (most * max(_CAPACITY_TIME, dt) + 1.0))
            health = each.condition().health
            mends = (health - 1) * np.expm1(-dt / _MENDS) * ~loops.of("chiller", flat_out)
            each.set_condition(health=np.clip(health * (1 - lacking) + mends, *_HEALTH))

    def _set_aside_frozen(self, draining: Array) -> None:
        if draining.any():
            sensed = self.read.shown(*tank_profile.KEYS)
            tank_profile.set_aside_frozen(self.plant.tanks, self.read, draining)
            lost = sensed & ~self.read.shown(*tank_profile.KEYS)
            self._front_uncertainty = np.where(lost, _AT_OUTLET, self._front_uncertainty)

    def _set_aside_belied(self, dt: float, unwatched: Array) -> None:
        """Tanks whose points stand still at cold, while the supply stays hot, are not as shown."""
        read, loops, cold = self.read, self.loops, self.trims.supply_setpoint
        hot = unwatched & (read["primary.supply_temp"] > cold + HOT) & ~loops.has("dry_cooler")
        self._hot_for = (self._hot_for + dt) * hot
        for key in filter(read.__contains__, tank_profile.KEYS) if hot.any() else ():
            still = read.unmoved(key)
            says_cold = still < loops.of("tank", cold) + WARM if key in LAYERS else still > 0.5
            read.freeze(key, says_cold & loops.of("tank", self._hot_for > _PULL))

    def _pull_tanks(self, prior: float, gain: float, draining: Array, jumps: Array) -> None:
        warm = otherwise(self.read["primary.return_temp"], self.plant.primary.return_temp)
        of_loops = warm, self.trims.supply_setpoint, jumps
        warm, cold, jumps = (self.loops.of("tank", each) for each in of_loops)
        tank_profile.pull(self.plant.tanks, self.read, warm, cold, prior, gain, draining, jumps)

    def _pull_loop(self, gain: Array) -> None:
        plant, primary, read = self.plant, self.plant.primary, self.read
        supply = gain * otherwise(read["primary.supply_temp"] - primary.supply_temp, 0.0)
        back = gain * otherwise(read["primary.return_temp"] - primary.return_temp, 0.0)
        primary.shift_temps(supply, back)
        self._warm_chillers(supply * ~self.loops.in_series)
        gaps = self.loops.of("aisle", gain) * otherwise(self.trims.residual(_AISLES[0]), 0.0)
        plant.aisles.shift_temps(gaps, steel=gaps)
        of_rooms = read.points.relation("aisle", "room", "room").mean(gaps)
        plant.rooms.shift_temps(of_rooms, of_rooms)

    def _pull_outlets(self, dt: float) -> None:
        """While the tanks alone feed the hall, the supply's sensor is one more of theirs."""
        plant, tanks, supply = self.plant, self.plant.tanks, self.read["primary.supply_temp"]
        loops, layered = self.loops, tanks.p.stratified & self.loops.holds("tank")
        alone = loops.total("tank", tanks.flow * layered) > 0.9 * plant.primary.flow
        alone &= ~np.isnan(supply) & ~self.trims.steady
        # A chiller's pump starts before it does, and for that long sends warm water past them.
        warms = alone & (supply > self.trims.supply_setpoint + WARM)
        self._warm_for = (self._warm_for + dt) * warms
        alone &= ~warms | (self._warm_for > 2 * plant.chillers.p.prestart.max(initial=0) + dt)
        sensed = self.read.shown(*tank_profile.KEYS)
        temps, shares = tanks.layers()
        places = loops.of("tank", np.arange(supply.shape[1])[None])[0]
        for building, tank in np.argwhere(loops.of("tank", alone) & tanks.in_service & layered):
            loop = building, places[tank]
            profile, share, seen = temps[building, tank], shares[building, tank], supply[loop]
            if seen > profile[-1] + WARM and not sensed[loop]:
                # The front has come early: it is at the outlet now.
                warm = max(profile[0], plant.primary.return_temp[loop])
                early = max(share[profile < min(seen, warm - WARM)].sum() - 0.5 * share[-1], 0.0)
                profile[:] = tank_profile.slid(profile, share, early, warm, seen, share)
                self._front_uncertainty[loop] = _AT_OUTLET
            profile[-1] += 0.5 * (seen - profile[-1])
        tanks.set_layers(temps)
