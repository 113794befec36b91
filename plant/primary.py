"""The primary loop's pipes: the water that they hold, and the delay that it causes.

Half of `volume` is in the supply and return trunks between the plant and the hall. The other half
is in the mains and headers, where each row has its own path, out and back: that of the last row
is three times as long as that of the first. Every pipe is plug flow (see `plug_flow.py`), so
its delay is its volume over its flow at every moment.

Limits: a row's share of the mains moves with that row's flow, which is exact while the rows'
flows keep their proportions. Pipe walls hold no heat and lose none, and fronts do not spread
along a pipe, so a warm front arrives sharper than it would.
"""

from __future__ import annotations

import numpy as np

from plant import fluids
from plant.arrays import Array, Memo, Parameters, total
from plant.equipment import Equipment, command, measurement
from plant.fill import FillSpec
from plant.log import Log
from plant.plug_flow import PlugFlow
from plant.spec import REQUIRED, Section, key, section
from plant.units import COOLING, FLOW, PRESSURE, SHARE, TEMPERATURE, TIME, VOLUME

# The order of the pipes: these two, then the path to each row, then the path from each.
SUPPLY, RETURN = 0, 1
_PARCELS = 24


class PrimarySpec(Section):
    """The facility water loop. Pressure drops are out and back together, at the design flow."""

    supply_temp: float = key(
        "20 degC", "The chillers' leaving set point.", TEMPERATURE, "2 degC", "50 degC"
    )
    volume: float = key(REQUIRED, "Water in the pipes, without the tanks.", VOLUME, "1 L", "1e5 m3")
    glycol: float = key("0%", "Propylene glycol in the water, by volume.", SHARE, "0%", "60%")
    dp_setpoint: float = key(
        "120 kPa", "What the pumps hold across the last row.", PRESSURE, "5 kPa", "1500 kPa"
    )
    plant_drop: float = key(
        "60 kPa", "Plant piping, strainers and trunks.", PRESSURE, "0 kPa", "1000 kPa"
    )
    main_drop: float = key(
        "60 kPa", "Along the mains to the last row.", PRESSURE, "0 kPa", "1000 kPa"
    )
    ring: bool = key(False, "The mains go on from the last row back to the plant.", per_unit=False)
    header_drop: float = key("15 kPa", "A row's header.", PRESSURE, "0 kPa", "1000 kPa")
    meter_correction: float = key(
        "100%",
        "Multiplies a logged IT power, so that it agrees with the heat in the water. A scenario "
        "reads no meter, and ignores it.",
        *(SHARE, "50%", "200%"),
    )
    meter_delay: float = key(
        "0 s",
        "How late a log shows the IT power. A scenario ignores this too.",
        *(TIME, "-30 min", "30 min"),
    )
    fill: FillSpec = section("Its expansion tank and make-up.")


class Primary(Equipment):
    kind = "primary"
    section = "primary"
    one_per = "plant"
    points = (
        measurement("supply_temp", TEMPERATURE, "Water leaving the plant, after the tanks"),
        measurement("return_temp", TEMPERATURE, "Water coming back to the plant"),
        measurement("flow", FLOW, "Flow to the hall"),
        measurement("dp", PRESSURE, "Pressure across the mains at the last row"),
        command("dp_setpoint", "Pressure to hold there", PRESSURE, 1500),
        measurement("head", PRESSURE, "Pressure across the distribution pumps"),
        measurement(
            "heat",
            COOLING,
            "Flow times the rise from supply to return",
            lambda e: e.flow * e.p.water * (e.return_temp - e.supply_temp),
        ),
    )

    def __init__(self, p: Parameters, names: list[str], log: Log) -> None:
        super().__init__(p, names, log)
        p.water = fluids.heat_per_volume(p.supply_temp + 8, p.glycol)
        p.freezing_point = fluids.freezing_point(p.glycol)
        self.supply_temp = p.supply_temp.copy()
        self._moved = Memo(lambda q, rows, dt: Primary.in_order(q, q, rows, rows) * dt / p.volumes)
        self.dp_setpoint = p.dp_setpoint.copy()
        self.return_temp = self.zeros()
        self.flow = self.zeros()
        self.dp = self.zeros()
        self.head = self.zeros()

    def size(self, rows: int) -> None:
        """Divide the volume among the pipes."""
        length = 1 + 2 * np.linspace(0, 1, rows)
        paths = 0.25 * self.p.volume * length / length.sum()
        trunk = 0.25 * self.p.volume
        self.p.volumes = self.in_order(trunk, trunk, paths, paths)
        self.to_rows, self.from_rows = slice(2, 2 + rows), slice(2 + rows, None)

    @staticmethod
    def in_order(supply: Array, back: Array, to_rows: Array, from_rows: Array) -> Array:
        """One value for each pipe."""
        return np.concatenate((supply, back, to_rows, from_rows), axis=1)

    def settle(self, temps: Array, row_dp: Array) -> None:
        """Fill each pipe with water at one temperature."""
        self.pipes = PlugFlow(temps, _PARCELS)
        self.row_dp = row_dp

    def moved(self, flow: Array, row_flow: Array, dt: Array) -> Array:
        """The share of each pipe that the flows replace in a step."""
        return self._moved(flow, row_flow, dt)

    def warmest(self) -> Array:
        """The warmest water [°C] in each pipe."""
        return self.pipes.temps.max(axis=2)

    def warmest_supply(self) -> Array:
        """For each row, the warmest water [°C] that is on its way to it from the plant."""
        warmest = self.warmest()
        return np.maximum(warmest[:, SUPPLY, None], warmest[:, self.to_rows])

    def arriving(self) -> Array:
        """The water [°C] that is reaching each row."""
        return self.pipes.temps[:, self.to_rows, -1]

    def stored_heat(self) -> Array:
        return self.p.water * total(self.p.volumes * self.pipes.mean())
