"""Heat exchange, shared by the coolant loop in a rack and the air loop in a row.

A "rate" is a stream's heat capacity rate [W/K]: its flow times its heat per volume.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from plant.arrays import Array

# Stands in for a stream that has stopped [W/K].
NO_FLOW = 1e-9
# Film coefficients in plate exchangers and finned coils go as about Re^0.7.
FILM_EXPONENT = 0.7


def conductance(rated_ua: Array, share_a: Array, share_b: Array) -> Array:
    """UA [W/K] when each side has a share of its rated flow.

    The two films have equal resistance at the rated flows, and the wall has none.
    """
    films = (share_a + NO_FLOW) ** -FILM_EXPONENT + (share_b + NO_FLOW) ** -FILM_EXPONENT
    return 2 * rated_ua / films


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


@dataclass(frozen=True)
class Node:
    """A well-mixed volume: its temperature [°C], heat capacity [J/K] and heat gain [W]."""

    temp: Array
    mass: Array
    gain: Array


def circulate(
    hot: Node,
    cold: Node,
    rate: Array,
    exchanger: Array,
    water_temp: Array,
    dt: Array,
    leak: Array | float = 0.0,
    leak_temp: Array | float = 0.0,
) -> tuple[Array, Array, Array, Array]:
    """Step a loop that runs from a hot node, through an exchanger, to a cold node and back.

        C_h dT_h/dt = q_h − W (T_h − T_c)
        C_c dT_c/dt = q_c + W (T_h − T_c) − E (T_h − T_water) − G (T_c − T_leak)

    W is `rate`, E is `exchanger` (see `transfer`) and G is `leak`. Every flux is taken at the
    step's mean temperatures, so the heat that leaves one node is the heat that reaches the next.
    The mean lies halfway through a short step and moves towards the end of a long one, just far
    enough that nothing overshoots.

    Returns T_h and T_c at the end of the step, and then their means over it.
    """
    inertia_h, inertia_c = hot.mass / dt, cold.mass / dt
    outflow_c = rate + leak
    weight_h = np.maximum(0.5, 1 - inertia_h / (rate + NO_FLOW))
    weight_c = np.maximum(0.5, 1 - inertia_c / (outflow_c + NO_FLOW))
    a_h, a_c = inertia_h / weight_h + rate, inertia_c / weight_c + outflow_c
    carried = rate * (hot.temp - cold.temp)
    net_h = hot.gain - carried
    net_c = cold.gain + carried - exchanger * (hot.temp - water_temp)
    net_c = net_c - leak * (cold.temp - leak_temp)
    passed = rate - exchanger
    rise_h = (net_h * a_c + rate * net_c) / (a_h * a_c - rate * passed)
    rise_c = (net_c + passed * rise_h) / a_c
    return (
        hot.temp + rise_h / weight_h,
        cold.temp + rise_c / weight_c,
        hot.temp + rise_h,
        cold.temp + rise_c,
    )
