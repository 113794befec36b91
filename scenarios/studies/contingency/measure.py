"""What a contingency study needs of a finished run, beyond its metrics."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array
from scenarios.results.look_ahead import LookAhead
from scenarios.results.outcome import Judged, Outcome

# The loss of a rack or a row does not excuse a check of these.
_OF_THE_PLANT = {
    *("peak_primary_supply_c", "min_tank_charge_pct", "min_ups_charge_pct", "start_shortfall_kw"),
    *("generator_shortfall_kw", "ups_overloads", "over_target_kw", "power_limits_missed"),
    *("breakers_tripped", "generators_out_of_fuel"),
}


def _margins(outcome: Outcome) -> Array:
    """Each rack's least margin to a limit [K]."""
    margins: Array = np.full(outcome.off.shape, np.inf)
    for limit in outcome.limits:
        # With the same allowance for rounding as the limit's own watch.
        limits = outcome.case.site.limit(limit.name)
        own = limits + 1e-9 * np.abs(limits) - outcome.peaks[limit.name]
        of_rows = limit.name == "cold_aisle"
        margins = np.fmin(margins, outcome.case.site.points.floor.per_rack(own) if of_rows else own)
    return margins


def _harmed(outcome: Outcome) -> Array:
    return outcome.off | outcome.cut_off | (_margins(outcome) < 0)


def _fails_the_plant(outcome: Outcome) -> bool:
    """Whether it broke a check of such a metric, or of equipment that is in no row."""
    points = outcome.case.site.points

    def of_the_plant(judged: Judged) -> bool:
        in_no_row = judged.crossed_unit and not points.where(judged.crossed_unit).row
        subject = judged.check.subject if judged.check else judged.name
        return bool(in_no_row) or subject in _OF_THE_PLANT

    return any(map(of_the_plant, outcome.broken))


def could_spread(outcome: Outcome) -> bool:
    """A run that has lost only some of a building's racks is followed, to see if it loses more."""
    harmed = _harmed(outcome)
    return outcome.held or bool(harmed.any() and not harmed.all(axis=1).any())


LOOK_AHEAD = LookAhead(could_spread)


def measure(outcome: Outcome) -> dict[str, object]:
    """Which racks were lost or too hot, and the margin of the others."""
    final, left = outcome.final, outcome.case.run.duration - outcome.end
    margins = _margins(final)
    rest = margins[~_harmed(final) & (margins < np.inf)]
    return {
        "down": _bits(final.off | final.cut_off),
        "hot": _bits(margins < 0),
        "fails_the_plant": _fails_the_plant(final),
        "harmed_in_run": _bits(_harmed(outcome)),
        "margin_of_rest": float(rest.min()) if rest.size else None,
        # A run that left the models' range goes on losing as it was, so that times are equal.
        "lost": (outcome.metrics["lost_gpu_hours"] or 0.0) + outcome.losing * left / 3600,
    }


def _bits(racks: Array) -> str:
    """In hexadecimal, with the first rack as the lowest bit."""
    return f"{int.from_bytes(np.packbits(racks, bitorder='little').tobytes(), 'little'):x}"
