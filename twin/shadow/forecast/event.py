"""What is happening to the building now, if anything, and what to do about it."""

from __future__ import annotations

import numpy as np

from plant.base.wording import first_few, span
from twin.shadow.forecast.essentials import covered
from twin.shadow.forecast.power import BOARDS, IDLE, POWER_KEYS, OneLine, is_out, unsupplied
from twin.shadow.forecast.reserve import FULL, HOT, Reserve
from twin.shadow.forecast.result import Event

# Cooling is short below this share of the heat.
_CARRIES = 0.9
# It is also short while the tanks give this share of the hall's flow.
_DRAWN = 0.05
# A recovery has stalled once the tanks have not gained this share in this long [s]. The supply
# has as long to cool after an outage.
_GAIN, _STALLS = 0.02, 600.0
# A chiller that starts sends a slug of hot water for less than this long [s].
_SLUG = 60.0


def _minutes(seconds: float) -> str:
    return span(60 * np.ceil(seconds / 60))


class EventWatch:
    """Arrays are shaped (building, loop). `event` is that of the loop which is worst off."""

    def __init__(self, reserve: Reserve, one_line: OneLine) -> None:
        self.loops, self._one_line = reserve.loops, one_line
        self.reserve, self.plant, self.read = reserve, reserve.plant, reserve.read
        self._mark, self._gained_at = reserve.held(), self.plant.primary.full(-np.inf)
        self._since, self._hot_from = np.inf, self.plant.primary.full(np.inf)
        self._out_at = self.plant.primary.full(-np.inf)
        self.event: Event | None = None

    def follow(self) -> None:
        """Take in the model as it now stands."""
        plant, reserve, trims, now = self.plant, self.reserve, self.reserve.trims, self.read.time
        held, out, loops = reserve.held(), is_out(plant), self.loops
        out = out | np.hstack(list(unsupplied(plant).values())).any(axis=1, keepdims=True)
        offered = loops.total("chiller", plant.chillers.capacity * plant.chillers.running)
        # What an exchanger or a tower could take is not known, so there only the supply tells.
        short = offered + trims.other_cooling() < _CARRIES * trims.heat()
        short &= loops.has("chiller") | loops.has("dry_cooler")
        drawn = reserve.discharge() > _DRAWN * plant.primary.flow
        short |= drawn & (held < FULL) & ~loops.in_series
        hot = self.read["primary.supply_temp"] > trims.supply_setpoint + HOT
        gains = out | short | hot | (held > self._mark + _GAIN)
        self._mark = np.where(gains, held, np.minimum(held, self._mark))
        self._gained_at = np.where(gains, now, self._gained_at)
        unwell = ((held < FULL) & loops.has("tank")) | reserve.warm()
        recovers = unwell & (now - self._gained_at < _STALLS)
        hot_from = np.where(hot, np.minimum(self._hot_from, now), self._hot_from)
        self._hot_from = np.where(reserve.warm(), hot_from, np.inf)
        self._out_at = np.where(out, now, self._out_at)
        stays_warm = (now - self._hot_from >= _SLUG) & (now - self._out_at >= _STALLS)

        kinds = {"outage": out, "cooling_loss": short | stays_warm, "recovery": recovers}
        self.event = None
        for kind, where in kinds.items():
            if (where := where & covered(self.read) & loops.followed).any():
                self._since = min(self._since, now)
                rank = np.where(loops.has("tank"), held, 1.0) - short - hot
                building, loop = np.unravel_index(
                    np.where(where, rank, np.inf).argmin(), held.shape
                )
                at = int(building), int(loop)
                self.event = self._describe(kind, *at, held[at], short[at], hot[at])
                return
        self._since = np.inf

    def _describe(
        self, kind: str, building: int, loop: int, held: float, short: bool, hot: bool
    ) -> Event:
        plant, names, loops = self.plant, self.read.points.units, self.loops
        chillers, now = plant.chillers, plant.clock.time.item(building)
        here = np.arange(len(loops.followed))[None] == loop
        own, failed = loops.of("chiller", here)[0], list[str]()
        for each in (chillers, plant.dry_coolers):
            down = each.condition().failed[building] & loops.of(each.kind, here)[0]
            failed += names[each.kind][building][down].tolist()
        coolers = "chiller" if own.any() else "cooler"
        due = chillers.ready_time()[building, own].min(initial=np.inf if own.any() else now) - now
        dark = not plant.power.bus_live[building, 0]
        message = {
            "outage": "The utility is out",
            "cooling_loss": f"The {coolers}s are not carrying the load",
            "recovery": "The plant is recovering",
        }[kind]
        lost = {k: names[k][building][at[building]].tolist() for k, at in unsupplied(plant).items()}
        boards = [name for k in BOARDS for name in lost.pop(k)]
        dead = first_few(boards or [name for own in lost.values() for name in own], 4)
        if dead:
            words = f"{dead}: no {'power' if boards else 'supply'}"
            message = f"{message}. {words}" if is_out(plant)[building, 0] else words
        no_generator = dark and plant.generators.condition().failed[building].any()
        letters, read = self.read.points.buildings, self.read
        draws = read["it.power"][building, 0] > IDLE * plant.design.it_power[building, 0]
        # Chillers that stop together may have lost a utility that no point shows.
        may_be_out = kind == "cooling_loss" and not read.known(*POWER_KEYS)[building, 0]
        may_be_out &= own.any() and not chillers.running[building].any()
        restart = self._since + chillers.p.restart_wait[building].min(initial=np.inf) - read.time
        restart += plant.generators.p.start_time[building].max(initial=0.0)
        if not (plant.racks.condition().fed[building].any() or draws):
            message += ", and the racks have lost power"
            action = "Restore the power, and the cooling before the racks."
        elif dead and not no_generator:
            dead = dead if boards else f"the supply of {dead}"
            action = f"Restore {dead}, or shut racks down before the UPS is empty."
        elif may_be_out and restart > 0:
            message = "The chillers have stopped, in a trip or an outage"
            action = (
                f"In an outage they restart in about {_minutes(restart)}. Otherwise check and "
                f"restart them. Map {names['power'][building, 0]}.utility_ok to tell which it is."
            )
        elif no_generator:
            some = (self._one_line.needed(plant) & plant.generators.running)[building].any()
            message += ", and a bus is dead" if some else ", and no generator has taken the load"
            action = "Start a generator, or shut racks down in order before the UPS is empty."
        elif short and failed:
            message += f", and {coolers}s have failed" * (kind == "outage")
            action = f"Check and restart {first_few(failed, 4)}."
        elif dark:
            action = "Check that the generators take the load."
        elif short and due > 0:
            action = f"Check that the chillers restart, in about {_minutes(due)}."
        elif short:
            action = f"Check that every {coolers} starts and loads up."
        elif kind == "cooling_loss" or (hot and kind == "recovery"):
            message, action = "The supply is warm", f"Check the {coolers}s and their set point."
        elif kind == "outage":
            action = f"The {coolers}s carry the load. Watch the generators and their fuel."
        else:
            action = "Put off work on the power and the chillers until the tanks are recharged."
        if loops.followed.sum() > 1 and kind != "outage":
            message += f" in {loops.name(building, loop)}"
        elif len(letters) > 1:
            message += f" in {letters[building]}"
        charge = float(held) if loops.has("tank")[loop] else None
        return Event(kind, message, self._since, charge, action)
