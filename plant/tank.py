"""Stratified storage tanks, in parallel with the chillers unless they are put in series.

The tanks carry the difference between the hall's flow and the chillers'. When the hall takes more,
warm return enters at the top and cold water leaves at the bottom; when the chillers give more,
the flow reverses. In `series` the whole supply goes through them from the top, and a bypass carries
that difference.

A tank is a well-mixed zone at each diffuser, each a share m of the volume, with plug flow between
them. After a share x of the volume has been drawn, the outlet has gone this far from cold to warm:

    1 − (1 + u) e^(−u),    u = (x − 1 + 2m) / m

The figure of merit is the share that can be drawn before the outlet has gone 10% of the way. That
is u = 0.532, so m = (1 − figure of merit) / 1.468, whatever the number of parcels or the step.
Water that is warmer than the water above it rises and mixes until the column is stable.

Limits: the figure of merit does not change with flow, although a real diffuser mixes more above
its design flow. Conduction and standing losses, which take hours to matter, are left out. With
every tank shut or none built, a bypass carries the difference.
"""

from __future__ import annotations

from typing import Literal

import numpy as np

from plant.arrays import TINY, Array, Memo, Parameters, choose, limit, mix, some, total
from plant.equipment import Equipment, Point, measurement, status
from plant.log import Log
from plant.plug_flow import PlugFlow
from plant.spec import REQUIRED, Section, Source, key
from plant.units import FLOW, SHARE, TEMPERATURE, VOLUME

SENSORS = 10
HEIGHTS = (np.arange(SENSORS) + 0.5) / SENSORS
_NAMES = [f"temp_{number:02d}" for number in range(1, SENSORS + 1)]
_LOST_PER_MIXED = 2 - 0.5318


class TankSpec(Section):
    """The chilled-water storage."""

    count: int = key(REQUIRED, "Storage tanks.", None, 0, 99, per_unit=False)
    volume: float = key(REQUIRED, "Water in each tank.", VOLUME, "0 m3", "2e5 m3")
    position: Literal["parallel", "series"] = key(
        "parallel", "Beside the chillers, or in the supply after them.", per_unit=False
    )
    figure_of_merit: float = key(
        "90%",
        "The share of a tank that can be drawn before its outlet is 10% of the way to warm.",
        *(SHARE, "50%", "99%"),
        Source("U", "0.85 to 0.95 is usual"),
    )


class Tanks(Equipment):
    kind = "tank"
    section = "tanks"
    failure = "its valves shut"
    points = (
        measurement("charge", SHARE, "Cooling stored between design return and design supply"),
        Point("flow", "measurement", FLOW, "Discharge; negative while charging", -1e9, 1e9),
        status("in_service", "Its valves are open"),
        *(
            measurement(
                name,
                TEMPERATURE,
                f"Water at {height:.0%} of the height",
            )
            for name, height in zip(_NAMES, HEIGHTS, strict=True)
        ),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.mixed = (1 - p.figure_of_merit) / _LOST_PER_MIXED
        p.between = 1 - 2 * p.mixed
        self.in_series = bool(p.position.any())
        self._sharing = Memo(self._share_flow)
        self.flow = self.zeros()

    def settle(self, cold: Array, warm: Array, water: Array, parcels: int = 64) -> None:
        """Start full, between the design supply (`cold`) and return (`warm`) temperatures."""
        p = self.p
        p.warm, p.span, p.water = warm[..., None], (warm - cold)[..., None], water
        p.design_rise = warm - cold
        p.weights = p.volume / (total(p.volume) + TINY)
        # Each sensor's depth below the top zone, in parcels. Those in a mixed zone are far outside.
        depth = (1 - HEIGHTS - p.mixed[..., None]) / p.between[..., None]
        p.depth = np.where(depth < 0, -2, np.where(depth < 1, depth, 3)) * parcels + 2
        p.first_layer = (parcels + 3) * np.arange(p.volume.size).reshape(*p.shape, 1)
        self.top, self.bottom = self.full(cold), self.full(cold)
        # The column runs from the top down, as the water does in a discharge.
        self.column = PlugFlow(self.full(cold), parcels)
        self._measure(*self._profile())

    def start_from(self, sensor_temps: Array) -> None:
        """Take on the profile that the sensors show, shaped (plant, unit, sensor)."""
        _, shares = self._profile()
        heights = 1 - np.cumsum(shares, axis=2) + 0.5 * shares
        temps = np.empty(shares.shape)
        for tank in np.ndindex(self.p.shape):
            read = ~np.isnan(sensor_temps[tank])
            temps[tank] = np.interp(heights[tank], HEIGHTS[read], sensor_temps[tank][read])
        self.top, self.bottom, self.column.temps = temps[..., 0], temps[..., -1], temps[..., 1:-1]
        self._measure(temps, shares)

    @property
    def in_service(self) -> Array:
        return ~self.failed & (self.p.volume > 0)

    def usable_charge(self) -> Array:
        """The charge of all the tanks together, shaped (plant, 1). A shut tank gives none."""
        return total(self.charge * self.p.weights * ~self.failed)

    def _share_flow(self, failed: Array, discharge: Array, dt: Array) -> tuple[Array, ...]:
        """Each tank's share of the flow and its flow; and of one step, the share of its middle
        that is replaced, the share of a mixed zone that is, and the mean share that is not."""
        p = self.p
        open_volume = p.volume * ~failed
        weight = open_volume / (total(open_volume) + TINY)
        flow = discharge * weight
        share = np.abs(flow) * dt / (p.volume + TINY)
        turnover = share / p.mixed + TINY
        replaced = -np.expm1(-turnover)
        return weight, flow, share / p.between, replaced, replaced / turnover

    def balance(
        self, hall_flow: Array, returned: Array, chiller_flow: Array, chilled: Array, dt: Array
    ) -> tuple[Array, Array]:
        """The temperatures of the supply, and of any surplus that goes back to the chillers."""
        discharge = hall_flow - chiller_flow
        if self.in_series:
            blend = mix(chilled, chiller_flow, returned, np.maximum(discharge, 0.0))
            return self.step(hall_flow, blend, blend, dt), chilled
        leaving = self.step(discharge, returned, chilled, dt)
        return mix(chilled, chiller_flow, leaving, np.maximum(discharge, 0.0)), leaving

    def step(self, discharge: Array, warm_temp: Array, cold_temp: Array, dt: Array) -> Array:
        """Pass `discharge` [m³/s], which is negative while charging.

        `warm_temp` enters at the top in a discharge and `cold_temp` at the bottom in a charge.
        Returns the mean temperature of what leaves at the other end.
        """
        weight, self.flow, through, replaced, lingers = self._sharing(self.failed, discharge, dt)
        charging = discharge < 0
        entering = choose(charging, cold_temp, warm_temp)

        first, last = (
            choose(charging, self.bottom, self.top),
            choose(charging, self.top, self.bottom),
        )
        mixed = entering + (first - entering) * lingers
        first = first + (entering - first) * replaced

        self.column.reverse(charging)
        passed = self.column.pass_through(through, mixed)
        self.column.reverse(charging)

        leaving = passed + (last - passed) * lingers
        last = last + (passed - last) * replaced
        self.top, self.bottom = choose(charging, last, first), choose(charging, first, last)
        self._measure(*self._stabilise())
        return entering + total(weight * (leaving - entering))

    def _profile(self) -> tuple[Array, Array]:
        """The temperature and the share of the volume of each layer, from the top down."""
        p, column = self.p, self.column
        temps = np.concatenate((self.top[..., None], column.temps, self.bottom[..., None]), axis=2)
        parcel, shares = p.between / column.parcels, np.empty(temps.shape)
        shares[:] = parcel[..., None]
        shares[..., 0] = shares[..., -1] = p.mixed
        shares[..., 1] = inlet = parcel * column.filled
        shares[..., -2] = parcel - inlet
        return temps, shares

    def _stabilise(self) -> tuple[Array, Array]:
        """Sink a top zone that is too cold, and lift a bottom zone that is too warm."""
        temps, shares = self._profile()
        sinks, rises = self.top < temps[..., 2] - 1e-3, self.bottom > temps[..., -3] + 1e-3
        if some(sinks | rises):
            temps[sinks] = _overturn(temps[sinks], shares[sinks])
            temps[rises] = -_overturn(-temps[rises, ::-1], shares[rises, ::-1])[:, ::-1]
            self.top, self.bottom = temps[..., 0], temps[..., -1]
            self.column.temps = temps[..., 1:-1]
        return temps, shares

    def _measure(self, temps: Array, shares: Array) -> None:
        p = self.p
        cold = limit((p.warm - temps) / p.span, 0.0, 1.0)
        self.charge = np.add.reduce(cold * shares, 2) * (p.volume > 0)
        layer = limit(p.depth - self.column.filled[..., None], 0, temps.shape[2] - 1)
        self.sensor_temps = temps.take(p.first_layer + layer.astype(int))
        vars(self).update(zip(_NAMES, self.sensor_temps.transpose(2, 0, 1), strict=True))

    def stored_heat(self) -> Array:
        temps, shares = self._profile()
        return self.p.water * self.p.volume * (temps * shares).sum(axis=2)


def _overturn(temps: Array, shares: Array) -> Array:
    """Mix the first layer with those after it, for as far as that warms the mixture."""
    mixtures = np.cumsum(temps * shares, axis=1) / np.cumsum(shares, axis=1)
    reach = mixtures.argmax(axis=1)[:, None]
    joined = np.arange(temps.shape[1]) <= reach
    return np.where(joined, np.take_along_axis(mixtures, reach, axis=1), temps)
