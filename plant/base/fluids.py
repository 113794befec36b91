"""Properties of water, of its mixtures with propylene glycol, and of air.

The polynomials are least-squares fits, from 2 to 90 °C and up to 60% glycol by volume, to
IAPWS-95 (water) and to the ASHRAE Handbook's tables (glycol), both as CoolProp gives them
(Bell et al. 2014, doi:10.1021/ie4033999).

A run evaluates them once, at each loop's design temperature, and holds them constant. That
conserves energy exactly; the heat that a cubic metre of water carries per kelvin falls by only
1.2% between 20 and 50 °C.
"""

from __future__ import annotations

import numpy as np
from numpy.polynomial.polynomial import polyval

from plant.base.arrays import Array

# Dry air at 30 °C and sea level: 1.165 kg/m³ × 1006 J/(kg·K).
AIR_HEAT_PER_VOLUME = 1172.0
# The models end here [°C], just short of where an open leak or a drained loop boils.
HOTTEST = 95.0
# Freezing points [°C] against the share of glycol by volume, from Melinder's fit in CoolProp.
_GLYCOL = (0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
_FREEZING = (0.0, -3.0, -7.5, -13.3, -21.4, -33.5, -51.0)


def density(temp: Array | float, glycol: Array | float = 0.0) -> Array:
    """Density [kg/m³] at `temp` [°C], with a share `glycol` by volume."""
    water = (999.999, 4.96463, -75.3831, 42.9644, -14.2418)
    return _fit(temp, glycol, water, (138.56, -124.99, 69.073), (-69.553, 98.546, -90.976))


def specific_heat(temp: Array | float, glycol: Array | float = 0.0) -> Array:
    """Specific heat [J/(kg·K)] at `temp` [°C], with a share `glycol` by volume."""
    water = (4216.63, -282.479, 721.911, -760.075, 323.477)
    return _fit(temp, glycol, water, (-1235.3, 1946.9, -837.8), (-554.66, -1798.4, 1080.4))


def heat_per_volume(temp: Array | float, glycol: Array | float = 0.0) -> Array:
    """Volumetric heat capacity [J/(m³·K)]."""
    return density(temp, glycol) * specific_heat(temp, glycol)


def freezing_point(glycol: Array | float) -> Array:
    """Where ice first forms [°C], with a share `glycol` by volume."""
    return np.asarray(np.interp(glycol, _GLYCOL, _FREEZING))


def _fit(
    temp: Array | float,
    glycol: Array | float,
    water: tuple[float, ...],
    linear: tuple[float, ...],
    square: tuple[float, ...],
) -> Array:
    t = np.clip(temp, 2.0, 90.0) / 100
    return polyval(t, water) + glycol * (polyval(t, linear) + glycol * polyval(t, square))
