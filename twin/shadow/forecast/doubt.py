"""The stated uncertainties from which a forecast's band comes. Each is a standard deviation.

They are assumptions about an ordinary building. Those of the site's main sizes are in `sizes.py`.
"""

from __future__ import annotations

from functools import cache

import numpy as np
from scipy.special import ndtri

from plant.base.arrays import Array
from plant.plant import Plant
from twin.shadow.forecast.readings import Readings
from twin.shadow.forecast.sizes import SIZES
from twin.shadow.forecast.trims import WORST, Trims

MASS, MASSES = 0.30, ("aisle.thermal_mass_per_rack", "rack.thermal_mass")
FIGURE_OF_MERIT = 0.03
CDU_UA = 0.10
# The sensor that the throttle reads [K].
THROTTLE_SENSOR = 0.2
# What the model leaves out, such as mixing along the pipes, as a share of each time.
MODEL = 0.02
DRAWS = (*SIZES, "mass", "merit", "ua", "sensor", "model")
DRAWS += ("flow", "heat", "front", "loop", "weather", "unseen", "limits")
MEMBERS = 20

# With and without a measurement: the flow, the heat, and each point that has a limit [K].
_FLOW, _HEAT = (0.02, 0.08), (0.015, 0.06)
_LIMITS = {
    "aisle.cold_temp": (0.3, 1.0),
    "rack.inlet_temp": (0.3, 1.0),
    "rack.gpu_temp": (1.0, 3.0),
}
_WEATHER = (1.0, 5.0)
# Dry coolers feel a wider range of the weather than chillers do.
_DRY_WEATHER = (1.0, 10.0)
# One reading of the flow or the heat is off by this much more, which averages out over this [s].
_FIRST_READING, _AVERAGES_OUT = 0.02, 200.0


def outdoor_key(plant: Plant) -> str:
    """The weather that its chillers feel."""
    return "weather.wet_bulb" if plant.towers.names else "weather.dry_bulb"


def of_state(read: Readings, trims: Trims) -> dict[str, Array]:
    """Those that depend on what is measured, each shaped (building, 1)."""
    young = _FIRST_READING * np.exp(-trims.age / _AVERAGES_OUT)
    # A flow that was worked out from the IT power is as doubtful as that power's heat.
    flow = np.where(trims.heat_seen | read.known("primary.flow"), _FLOW[0], _HEAT[1])
    flow = np.where(trims.flow_seen, np.hypot(flow, young), _FLOW[1])
    # Heat cannot vanish, so a meter is wrong, and it may be the flow's.
    flow = np.hypot(flow, trims.shortfall())
    limits = {k: np.where(read.known(k, WORST[k]), *sizes) for k, sizes in _LIMITS.items()}
    weather = _DRY_WEATHER if trims.plant.dry_coolers.names else _WEATHER
    return {
        "doubt.flow": np.hypot(flow, trims.flow_gap),
        "doubt.heat": np.where(trims.heat_seen, np.hypot(_HEAT[0], young), _HEAT[1]),
        # Heat that was worked out from the flow shares its error.
        "doubt.heat_by_flow": flow * trims.heat_seen,
        "doubt.weather": np.where(read.known(outdoor_key(trims.plant)), *weather),
        **{f"doubt.{key}": size for key, size in limits.items()},
    }


@cache
def draws(seed: int) -> dict[str, Array]:
    """A standard normal value of each draw for each member, after a zero for the best estimate.

    So few random members would show correlations that are not there. These are a Latin hypercube
    made exactly uncorrelated, so any sum of draws has the mean and variance that it should.
    """
    random = np.random.default_rng(seed)
    scores = ndtri((np.arange(MEMBERS) + 0.5) / MEMBERS)
    sample = np.column_stack([random.permutation(scores) for _ in DRAWS])
    left, _, right = np.linalg.svd(sample, full_matrices=False)
    nearest = np.sqrt(MEMBERS) * left @ right
    return {name: np.concatenate(([0.0], nearest[:, i])) for i, name in enumerate(DRAWS)}
