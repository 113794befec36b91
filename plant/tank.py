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

from typing import Annotated, Literal

import numpy as np

from plant import plug_flow
from plant.arrays import (
    TINY,
    Array,
    Parameters,
    flush,
    limit,
    mix,
    some,
    total,
)
from plant.compiled import Marks, One, Out, Units, each_plant, formula
from plant.equipment import Equipment, Point, measurement, status
from plant.log import Log
from plant.plug_flow import Parcels, PlugFlow
from plant.spec import REQUIRED, Section, Source, key
from plant.units import FLOW, SHARE, TEMPERATURE, VOLUME

SENSORS = 10
HEIGHTS = (np.arange(SENSORS) + 0.5) / SENSORS
_NAMES = [f"temp_{number:02d}" for number in range(1, SENSORS + 1)]
_LOST_PER_MIXED = 2 - 0.5318
# Water must be this much [K] out of order before it overturns.
_UNSTABLE = 1e-3
_Columns = Annotated[Out, "unit", "parcel"]
_Sensors = Annotated[Out, "sensor"]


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
        self.top, self.bottom = self.full(cold), self.full(cold)
        # The column runs from the top down, as the water does in a discharge.
        self.column = PlugFlow(self.full(cold), parcels)
        self._measure()

    def start_from(self, sensor_temps: Array) -> None:
        """Take on the profile that the sensors show, shaped (plant, unit, sensor)."""
        _, shares = self._profile()
        heights = 1 - np.cumsum(shares, axis=2) + 0.5 * shares
        temps = np.empty(shares.shape)
        for tank in np.ndindex(self.p.shape):
            read = ~np.isnan(sensor_temps[tank])
            temps[tank] = np.interp(heights[tank], HEIGHTS[read], sensor_temps[tank][read])
        self.top, self.bottom, self.column.temps = temps[..., 0], temps[..., -1], temps[..., 1:-1]
        self._measure()

    @property
    def in_service(self) -> Array:
        return ~self.failed & (self.p.volume > 0)

    def usable_charge(self) -> Array:
        """The charge of all the tanks together, shaped (plant, 1). A shut tank gives none."""
        return _usable(self.charge, self.p.weights, self.failed)[:, None]

    def warmest(self) -> Array:
        """The warmest water [°C] in a plant's open tanks, shaped (plant, 1)."""
        temps = np.where(self.in_service[..., None], self._profile()[0], -np.inf)
        return temps.max(axis=(1, 2), initial=-np.inf)[:, None]

    def balance(
        self, hall_flow: Array, returned: Array, chiller_flow: Array, chilled: Array, dt: Array
    ) -> tuple[Array, Array]:
        """The temperatures of the supply, and of any surplus that goes back to the chillers."""
        discharge = hall_flow - chiller_flow
        if self.in_series:
            blend = mix(chilled, chiller_flow, returned, discharge)
            return self.step(hall_flow, blend, blend, dt), chilled
        leaving = self.step(discharge, returned, chilled, dt)
        return mix(chilled, chiller_flow, leaving, discharge), leaving

    def step(self, discharge: Array, warm_temp: Array, cold_temp: Array, dt: Array) -> Array:
        """Pass `discharge` [m³/s], which is negative while charging.

        `warm_temp` enters at the top in a discharge and `cold_temp` at the bottom in a charge.
        Returns the mean temperature of what leaves at the other end.
        """
        p, column = self.p, self.column
        self.top, self.bottom, column.filled, self.flow, sinks, rises, leaving = _pass_through(
            *(self.top, self.bottom, column.temps, column.filled, self.failed),
            *(p.volume, p.mixed, discharge, warm_temp, cold_temp, dt.reshape(-1, 1)),
        )
        if some(sinks) or some(rises):
            self._stabilise(sinks, rises)
        self._measure()
        return leaving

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

    def _stabilise(self, sinks: Array, rises: Array) -> None:
        """Sink a top zone that is too cold, and lift a bottom zone that is too warm."""
        temps, shares = self._profile()
        temps[sinks] = _overturn(temps[sinks], shares[sinks])
        temps[rises] = -_overturn(-temps[rises, ::-1], shares[rises, ::-1])[:, ::-1]
        self.top, self.bottom, self.column.temps = temps[..., 0], temps[..., -1], temps[..., 1:-1]

    def _measure(self) -> None:
        p, column = self.p, self.column
        self.charge, self.sensor_temps = _gauge(
            *(self.top, self.bottom, column.temps, column.filled),
            *(p.volume, p.mixed, p.warm[..., 0], p.design_rise, p.depth),
        )
        vars(self).update(zip(_NAMES, self.sensor_temps.transpose(2, 0, 1).copy(), strict=True))

    def stored_heat(self) -> Array:
        p = self.p
        mean = p.mixed * (self.top + self.bottom) + p.between * self.column.mean()
        return p.water * p.volume * mean


@each_plant
def _pass_through(
    top: Units, bottom: Units, columns: _Columns, filled: Units, shut: Marks,
    volume: Units, mixed: Units, discharge: One, warm_temp: One, cold_temp: One, dt: One,
    /,
    new_top: Units, new_bottom: Units, new_filled: Units, flow: Units,
    sinks: Marks, rises: Marks, leaving: One,
) -> None:  # fmt: skip
    """The open tanks share the flow by volume. It changes `columns` in place."""
    charging, open_volume = discharge[0] < 0, TINY
    entering = leaving[0] = cold_temp[0] if charging else warm_temp[0]
    for tank in range(len(volume)):
        open_volume += 0.0 if shut[tank] else volume[tank]
    for tank in range(len(volume)):
        weight = 0.0 if shut[tank] else volume[tank] / open_volume
        flow[tank] = discharge[0] * weight
        share = abs(flow[tank]) * dt[0] / (volume[tank] + TINY)
        if charging:
            new_bottom[tank], empty, new_top[tank], out = _along(
                bottom[tank], columns[tank, ::-1], 1 - filled[tank], top[tank],
                entering, share, mixed[tank],
            )  # fmt: skip
            new_filled[tank] = 1 - empty
        else:
            new_top[tank], new_filled[tank], new_bottom[tank], out = _along(
                top[tank], columns[tank], filled[tank], bottom[tank], entering, share, mixed[tank]
            )
        leaving[0] += weight * (out - entering)
        sinks[tank] = new_top[tank] < columns[tank, 1] - _UNSTABLE
        rises[tank] = new_bottom[tank] > columns[tank, -2] + _UNSTABLE


@formula
def _along(
    first: float, column: Array, filled: float, last: float,
    entering: float, share: float, mixed: float,
) -> tuple[float, float, float, float]:  # fmt: skip
    """Send `share` of a tank through its first zone, its column and its last zone.

    Returns the new `first`, `filled` and `last`, and the mean temperature of what leaves.
    """
    replaced, lingers = flush(share / mixed)
    inflow = entering + (first - entering) * lingers
    through = share / (1 - 2 * mixed)
    passed = plug_flow.outflow(column, filled, np.minimum(through, 1.0))
    filled = plug_flow.push(column, filled, np.minimum(through, 1.0), inflow)
    if through > 1:
        passed = inflow + (passed - inflow) / through
    leaving = passed + (last - passed) * lingers
    return first + (entering - first) * replaced, filled, last + (passed - last) * replaced, leaving


@each_plant
def _gauge(
    top: float, bottom: float, column: Parcels, filled: float,
    volume: float, mixed: float, warm: float, span: float, depth: _Sensors,
    /,
    charge: Out, temps: _Sensors,
) -> None:  # fmt: skip
    """One tank's charge, and the temperature at each of its sensors."""
    parcels = len(column) - 1
    zones = limit(warm - top, 0.0, span) + limit(warm - bottom, 0.0, span)
    cold = filled * limit(warm - column[0], 0.0, span)
    cold += (1 - filled) * limit(warm - column[-1], 0.0, span)
    for parcel in range(1, parcels):
        cold += limit(warm - column[parcel], 0.0, span)
    charge[0] = (mixed * zones + (1 - 2 * mixed) * cold / parcels) / span * (volume > 0)
    for sensor in range(len(depth)):
        layer = depth[sensor] - filled
        inside = 1 <= layer < parcels + 2
        temps[sensor] = column[int(layer) - 1] if inside else top if layer < 1 else bottom


@each_plant
def _usable(charge: Units, weights: Units, shut: Marks, /, usable: Out) -> None:
    usable[0] = 0.0
    for tank in range(len(charge)):
        usable[0] += 0.0 if shut[tank] else charge[tank] * weights[tank]


def _overturn(temps: Array, shares: Array) -> Array:
    """Mix the first layer with those after it, for as far as that warms the mixture."""
    mixtures = np.cumsum(temps * shares, axis=1) / np.cumsum(shares, axis=1)
    reach = mixtures.argmax(axis=1)[:, None]
    joined = np.arange(temps.shape[1]) <= reach
    return np.where(joined, np.take_along_axis(mixtures, reach, axis=1), temps)
