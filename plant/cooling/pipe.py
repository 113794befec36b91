"""Pipes, in which water moves without mixing.

A grid fixed to a pipe would smear a warm front a little at every step. Here the grid is a column of
equal parcels that travel with the flow, so a front stays one parcel wide whatever the step, and
arrives when the volume ahead of it has passed. The parcel at the start is `filled` of a whole one,
and that at the end is the rest.

Steps are cut so as to pass less than a pipe holds. If a sudden rise of flow passes more, the excess
leaves as the last water did, and the pipe keeps the difference in heat.

Limits: walls hold no heat and lose none, and fronts do not spread along a pipe, so a warm front
arrives sharper than it would.
"""

from __future__ import annotations

from plant.cooling.fill import count
from plant.solver.network import turnover
from typing import Any

import numpy as np

from plant.base.arrays import TINY, Array
from plant.base.kernels import Stage, formula, kernel
from plant.cooling.fill import Fill
from plant.cooling.section import Sections
from plant.solver.network import Links, Steps
from plant.solver.records import Port, Table, constant, state

MOST_PARCELS = 24


class Pipes(Table):
    """Its resistance is that of its link."""

    kind = "pipes"
    ports = {"link": Port(holds=True)}

    temps, filled = state(0.0, MOST_PARCELS + 1), state()
    """Each parcel [°C], from the link's start. A kind's units all use as many as `parcels`."""
    volume, parcels = constant(), constant(MOST_PARCELS)

    def hold(self, volume: Array) -> None:
        """Give each its `volume` [m³], full of the water that is at its link."""
        link = self.related("link")
        self.volume = link.volume = volume
        self.temps = link.entering_temp[..., None]

    def stored_heat(self) -> Array:
        """In each [J], counted from 0 °C."""
        return self.related("link").rho_cp * self.volume * self.mean_temp

    @property
    def mean_temp(self) -> Array:
        """By volume [°C]."""
        temps, parcels = self.views["temps"], self.parcels.max(initial=1)
        ends = self.filled * temps[..., 0] + (1 - self.filled) * temps[..., parcels]
        return (ends + temps[..., 1:parcels].sum(axis=2)) / parcels

    def settle(self, temp: Array) -> None:
        """Fill each with water at one temperature [°C]."""
        self.temps, self.filled = temp[..., None], 0.0
        link = self.related("link")
        link.entering_temp = link.leaving_temp = temp


@formula
def outflow(temps: Array, filled: float, share: float) -> float:
    """The mean temperature of the next `share` of a column to leave it, up to the whole."""
    parcels, last = len(temps) - 1, temps[-1]
    amount, excess = share * parcels, 0.0
    left, index = amount + filled - 1, parcels - 1
    while left > 0 and index >= 0:
        excess += min(left, 1.0) * (temps[index] - last)
        left, index = left - 1, index - 1
    return last + excess / max(amount, TINY)


@formula
def push(temps: Array, filled: float, share: float, temp: float) -> float:
    """Let `share` of a column in at `temp`, and as much out. Returns the new `filled`."""
    parcels = len(temps) - 1
    reach = filled + share * parcels
    topped_up = min(reach, 1.0)
    temps[0] += (temp - temps[0]) * ((topped_up - filled) / (topped_up + 1e-300))
    if not reach > 1:
        return reach
    begun = np.ceil(reach) - 1
    shift = int(min(begun, len(temps)))
    for index in range(parcels, -1, -1):
        temps[index] = temps[index - shift] if index >= shift else temp
    return reach - begun


@formula
def column_mean(temps: Array, filled: float, parcels: int) -> float:
    """The volume-weighted mean temperature of a column."""
    one, other = filled * temps[0], (1 - filled) * temps[parcels]
    for parcel in range(1, parcels):  # two sums, so that an addition need not wait for the last
        one, other = other + temps[parcel], one
    return (one + other) / parcels


@formula
def state_outflow(temps: Array, filled: float, link: Any, step: Any) -> None:
    """State the mean temperature [°C] of what leaves a link's column in this step."""
    way, filled = (-1, 1 - filled) if link.flow < 0 else (1, filled)
    share = turnover(link, step)
    link.leaving_temp = outflow(temps[::way], filled, min(share, 1.0))
    if share > 1 and not step.steady:
        link.leaving_temp += (link.entering_temp - link.leaving_temp) * (1 - 1 / share)


@formula
def take_inflow(temps: Array, filled: float, link: Any, step: Any) -> float:
    """Take in as much as has left. Returns the new `filled`."""
    way, first = (-1, 1 - filled) if link.flow < 0 else (1, filled)
    share, temp = abs(link.flow) * step.dt / link.volume, link.entering_temp
    if step.steady or share > 1:
        if not step.steady:
            temp = column_mean(temps, filled, len(temps) - 1) + share * (temp - link.leaving_temp)
        for parcel in range(len(temps)):
            temps[parcel] = temp
        return 0.0
    first = push(temps[::way], first, share, temp)
    return 1 - first if link.flow < 0 else first


@kernel(Stage.RESTRICT)
def isolate(pipe: Pipes, link: Links, section: Sections) -> None:
    """A pipe within a section is sealed off once that section's valves have shut."""
    link.shut = link.closed = section.position == 0


@kernel(Stage.OUTFLOW)
def let_out(pipe: Pipes, link: Links, step: Steps) -> None:
    """State the mean temperature [°C] of what leaves in this step."""
    state_outflow(pipe.temps[: pipe.parcels + 1], pipe.filled, link, step)


@kernel(Stage.INFLOW)
def take_in(pipe: Pipes, link: Links, step: Steps) -> None:
    """Take in as much as has left."""
    pipe.filled = take_inflow(pipe.temps[: pipe.parcels + 1], pipe.filled, link, step)


@kernel(Stage.SWELL)
def count_water(pipe: Pipes, fill: Fill) -> None:
    """Count its water in its loop's mean temperature."""
    count(fill, pipe.volume, column_mean(pipe.temps, pipe.filled, pipe.parcels))
