"""Heat exchange, shared by the coolant loop in a rack and the air loop in a row.

A "rate" is a stream's heat capacity rate [W/K]: its flow times its heat per volume.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from plant.arrays import Array

# Stands in for a stream that has stopped [W/K].
NO_FLOW = 1e-9
# Film coefficients in plate exchangers and finned coils go as about Re^0.7.
FILM_EXPONENT = 0.7


def film(share: Array) -> Array:
    """One side's resistance to heat at a share of its rated flow, against the rated total.

    The two films have equal resistance at the rated flows, and the wall has none. So UA is the
    rated UA over the sum of the two.
    """
    return 0.5 * (share + NO_FLOW) ** -FILM_EXPONENT


def transfer(ua: Array, rate_a: Array, rate_b: Array) -> Array:
    """Heat passed per kelvin between the inlets of a counterflow exchanger [W/K].

    This is effectiveness times the smaller rate, arranged to hold at equal rates and at no flow.
    """
    a, b = 1 / (rate_a + NO_FLOW), 1 / (rate_b + NO_FLOW)
    x = ua * np.abs(a - b) + NO_FLOW
    return 1 / (np.minimum(a, b) - x / (np.expm1(-x) * ua))


def rated_conductance(heat: Array, hot_end: Array, cold_end: Array) -> Array:
    """The UA [W/K] that passes `heat` [W] with these temperature differences [K] at its ends."""
    x = np.abs(np.log(hot_end / cold_end)) + NO_FLOW
    log_mean = -np.maximum(hot_end, cold_end) * np.expm1(-x) / x
    return heat / log_mean


class Node(NamedTuple):
    """A well-mixed volume's temperature [°C] and heat gain [W]."""

    temp: Array
    gain: Array


class Loop:
    """A loop that runs from a hot node, through an exchanger, to a cold node and back.

        C_h dT_h/dt = q_h − W (T_h − T_c)
        C_c dT_c/dt = q_c + W (T_h − T_c) − E (T_h − T_water) − G (T_c − T_leak)

    The nodes are well mixed, with heat capacities C [J/K]. W is the loop's rate, E is the
    exchanger's (see `transfer`) and G is a leak to something else. Every flux is taken at the
    step's mean temperatures, so the heat that leaves one node is the heat that reaches the next.
    The mean lies halfway through a short step and moves towards the end of a long one, just far
    enough that nothing overshoots.
    """

    def __init__(
        self, hot_mass: Array, cold_mass: Array, rate: Array, dt: Array, leak: Array | float = 0.0
    ) -> None:
        inertia_h, inertia_c = hot_mass / dt, cold_mass / dt
        self.rate, self.leak = rate, leak
        self.weight_h = np.maximum(0.5, 1 - inertia_h / (rate + NO_FLOW))
        self.weight_c = np.maximum(0.5, 1 - inertia_c / (rate + leak + NO_FLOW))
        self.a_c = inertia_c / self.weight_c + rate + leak
        self.a_both = (inertia_h / self.weight_h + rate) * self.a_c

    def step(
        self,
        hot: Node,
        cold: Node,
        exchanger: Array,
        water_temp: Array,
        leak_temp: Array | None = None,
    ) -> tuple[Array, Array, Array, Array]:
        """Returns T_h and T_c at the end of the step, and then their means over it."""
        carried = self.rate * (hot.temp - cold.temp)
        net_h = hot.gain - carried
        net_c = cold.gain + carried - exchanger * (hot.temp - water_temp)
        if leak_temp is not None:
            net_c -= self.leak * (cold.temp - leak_temp)
        passed = self.rate - exchanger
        rise_h = (net_h * self.a_c + self.rate * net_c) / (self.a_both - self.rate * passed)
        rise_c = (net_c + passed * rise_h) / self.a_c
        return (
            hot.temp + rise_h / self.weight_h,
            cold.temp + rise_c / self.weight_c,
            hot.temp + rise_h,
            cold.temp + rise_c,
        )
