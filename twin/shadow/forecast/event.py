"""What is happening to the building now, if anything, and what to do about it."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array, total
from plant.base.wording import first_few, span
from twin.shadow.forecast.essentials import covered
from twin.shadow.forecast.reserve import FULL, HOT, Reserve
from twin.shadow.forecast.result import Event
from twin.shadow.forecast.run_states import POWER_KEYS

# Cooling is short below this share of the heat.
_CARRIES = 0.9
# It is also short while the tanks give this share of the hall's flow.
_DRAWN = 0.05
# A recovery has stalled once the tanks have not gained this share in this long [s]. The supply
# has as long to cool after an outage.
_GAIN, _STALLS = 0.02, 600.0
# A chiller that starts sends a slug of hot water for less than this long [s].
_SLUG = 60.0
# Racks that draw less than this share of their design power are off.
_IDLE = 0.05


def _minutes(seconds: float) -> str:
    return span(60 * np.ceil(seconds / 60))


class EventWatch:
    """Arrays are shaped (building, 1). `event` is that of the building which is worst off."""

    def __init__(self, reserve: Reserve) -> None:
        self.reserve, self.plant, self.read = reserve, reserve.plant, reserve.read
        self._mark, self._gained_at = reserve.held(), self.plant.primary.full(-np.inf)
        self._since, self._hot_from = np.inf, self.plant.primary.full(np.inf)
        self._out_at = self.plant.primary.full(-np.inf)
        self.event: Event | None = None

    def follow(self) -> None:
        """Take in the model as it now stands."""
        plant, reserve, trims, now = self.plant, self.reserve, self.reserve.trims, self.read.time
        held, out = reserve.held(), ~plant.power.utility_ok
        offered = total(plant.chillers.capacity * plant.chillers.running)
        offered = offered + total(plant.dry_coolers.capacity)
        short = offered < _CARRIES * trims.heat()
        drawn = total(plant.tanks.flow) > _DRAWN * plant.primary.flow
        short |= drawn & (held < FULL) & (not plant.tanks.in_series)
        hot = self.read["primary.supply_temp"] > trims.supply_setpoint + HOT
        gains = out | short | hot | (held > self._mark + _GAIN)
        self._mark = np.where(gains, held, np.minimum(held, self._mark))
        self._gained_at = np.where(gains, now, self._gained_at)
        unwell = ((held < FULL) & bool(plant.tanks.names)) | reserve.warm()
        recovers = unwell & (now - self._gained_at < _STALLS)
        hot_from = np.where(hot, np.minimum(self._hot_from, now), self._hot_from)
        self._hot_from = np.where(reserve.warm(), hot_from, np.inf)
        self._out_at = np.where(out, now, self._out_at)
        stays_warm = (now - self._hot_from >= _SLUG) & (now - self._out_at >= _STALLS)

        kinds = {"outage": out, "cooling_loss": short | stays_warm, "recovery": recovers}
        self.event = None
        for kind, where in kinds.items():
            if (where := (where & covered(self.read))[:, 0]).any():
                self._since = min(self._since, now)
                building = int(np.where(where, held[:, 0], np.inf).argmin())
                self.event = self._describe(
                    kind, building, held, short[building, 0], hot[building, 0]
                )
                return
        self._since = np.inf

    def _describe(self, kind: str, building: int, held: Array, short: bool, hot: bool) -> Event:
        plant, names = self.plant, self.read.points.units
        chillers, now = plant.chillers, plant.clock.time.item(building)
        failed = names["chiller"][building][chillers.condition().failed[building]].tolist()
        due = chillers.ready_time()[building].min() - now
        dark = not plant.power.bus_live[building, 0]
        message = {
            "outage": "The utility is out",
            "cooling_loss": "The chillers are not carrying the load",
            "recovery": "The plant is recovering",
        }[kind]
        letters, read = self.read.points.buildings, self.read
        draws = read["it.power"][building, 0] > _IDLE * plant.primary.p.design_it_power[building, 0]
        # Chillers that stop together may have lost a utility that no point shows.
        may_be_out = kind == "cooling_loss" and not read.known(*POWER_KEYS)[building, 0]
        may_be_out &= not chillers.running[building].any()
        restart = self._since + chillers.p.restart_wait[building].min() - read.time
        restart += plant.power.p.generator_start[building, 0]
        if not (plant.racks.condition().fed[building].any() or draws):
            message += ", and the racks have lost power"
            action = "Restore the power, and the cooling before the racks."
        elif may_be_out and restart > 0:
            message = "The chillers have stopped, in a trip or an outage"
            action = (
                f"In an outage they restart in about {_minutes(restart)}. Otherwise check and "
                f"restart them. Map {letters[building]}.power.utility_ok to tell which it is."
            )
        elif dark and plant.generators.condition().failed[building].any():
            message += ", and no generator has taken the load"
            action = "Start a generator, or shut racks down in order before the UPS is empty."
        elif short and failed:
            message += ", and chillers have failed" * (kind == "outage")
            action = f"Check and restart {first_few(failed, 4)}."
        elif dark:
            action = "Check that the generators take the load."
        elif short and due > 0:
            action = f"Check that the chillers restart, in about {_minutes(due)}."
        elif short:
            action = "Check that every chiller starts and loads up."
        elif kind == "cooling_loss" or (hot and kind == "recovery"):
            message, action = "The supply is warm", "Check the chillers and their set point."
        elif kind == "outage":
            action = "The chillers carry the load. Watch the generators and their fuel."
        else:
            action = "Put off work on the power and the chillers until the tanks are recharged."
        message += f" in {letters[building]}" * (len(letters) > 1)
        charge = float(held[building, 0]) if plant.tanks.names else None
        return Event(kind, message, self._since, charge, action)
