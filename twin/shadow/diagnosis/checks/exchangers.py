"""An exchanger's two sides carry the same heat, and its plates pass what their UA should."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base import heat
from plant.base.arrays import Array
from plant.cooling.exchanger import films
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.traced import trace
from twin.shadow.diagnosis.water import Stream, Water
from twin.shadow.diagnosis.water.meters import EXCHANGERS

# Its water and metal lag by about this long [s].
_LAG = 30.0
_LEAST_RISE = 1.0


def checks(seen: Evidence, water: Water) -> Iterator[Check]:
    """For plate exchangers and economizers."""
    for kind in EXCHANGERS:
        if seen.plant.equipment[kind].names:
            yield from _checks(seen, kind, water.through(kind, "hot"), water.through(kind, "cold"))


def _checks(seen: Evidence, kind: str, hot: Stream, cold: Stream) -> Iterator[Check]:
    p, flowing = seen.plant.equipment[kind].p, hot.flowing & seen.has_run(kind)

    def plates(hot_flow: Array, cold_flow: Array, fouling: Array) -> Array:
        ua = p.ua / (films(p, hot_flow, cold_flow) + fouling)
        return heat.transfer(ua, hot_flow * hot.rho_cp, cold_flow * cold.rho_cp)

    given = hot.heat * -1.0
    # With no meter on the cold side, its rise tells its flow.
    rise = cold.leaving - cold.entering
    cold_flow = cold.flow | trace(np.divide, given, rise * cold.rho_cp).only(rise.low > _LEAST_RISE)
    expected = seen.fouled("plates", kind, plates, hot.flow, cold_flow)
    expected *= hot.entering - cold.entering
    sigma = _LAG * np.abs(seen.rate(given | cold.heat).mean)
    yield Check(kind, "the heat on its two sides", given - cold.heat, flowing, sigma)
    yield Check(kind, "its hot side's heat against its UA", given - expected, flowing, sigma)
    yield Check(kind, "its cold side's heat against its UA", cold.heat - expected, flowing, sigma)
    error = seen[f"{kind}.cooling"] - (given | cold.heat)
    yield Check(kind, "its cooling against its water's heat", error, flowing, sigma)
