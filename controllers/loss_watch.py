"""Find a leak that no sensor sees, from the make-up used and the expansion tank's pressure.

What the tank and the drum hold between them changes only if the loop swells, shrinks or leaks. An
outage swells it by far more than a small leak takes, so a loss counts only beyond what the
temperatures could explain: one and a half times the swell of their recent movement, and `allowance`
more. It is therefore blind to small leaks for about an hour after a disturbance.

It raises an alarm, which latches until the `fill` is reset, and isolates nothing by itself. With a
bad reading it starts its count again.
"""

from __future__ import annotations

import numpy as np

from controllers import storage
from controllers.base import BuiltIn, ControllerSpec, Scan
from plant.base.arrays import Array, limit, total
from plant.base.spec import key
from plant.base.units import DIFFERENCE, NUMBER, TIME, VOLUME
from plant.points.point_list import PointList

# The count starts again when temperatures have moved this far [K], and their movement fades in this
# long [s].
_MOVED, _FADES = 2.0, 900.0
# A loss is recent for this long [s].
LATELY = 600.0
_TEMPS = ("first", "second", "third", "fourth")
_LOOPS = {"water": "fill", "coolant": "coolant_fill"}


class LossWatchSpec(ControllerSpec):
    """Raises an alarm when a loop has lost fluid."""

    scan: float = key("30 s", "Time between its scans.", TIME, "0.1 s", "10 min")
    allowance: float = key(
        "0.5 K", "The least loss that counts, as this much swell.", DIFFERENCE, "0.05 K", "50 K"
    )


class LossWatch(BuiltIn):
    name = "loss_watch"
    spec = LossWatchSpec
    inputs = {
        "supply": "primary.supply_temp",
        "back": "primary.return_temp",
        "flow": "primary.flow",
        "cdu_heat": "cdu.cooling",
        "coil_heat": "aisle.cooling",
        "cdu_supply": "cdu.supply_temp",
        "cdu_back": "cdu.return_temp",
        **storage.INPUTS,
        **{
            f"{loop}_{p}": f"{kind}.{p}"
            for loop, kind in _LOOPS.items()
            for p in ("level", "drum", "resets")
        },
    }
    outputs = {
        **{loop: f"{kind}.loss_alarm" for loop, kind in _LOOPS.items()},
        **{f"{loop}_lately": f"{kind}.losing" for loop, kind in _LOOPS.items()},
    }
    nameplate = {
        "water": ("primary.water", NUMBER),
        "span": ("tank.design_rise", DIFFERENCE),
        **storage.NAMEPLATE,
        **{
            f"{loop}_{n}": (f"{kind}.{n}_volume", VOLUME)
            for loop, kind in _LOOPS.items()
            for n in ("tank", "drum")
        },
        **{f"{loop}_swell": (f"{kind}.warm_swell", NUMBER) for loop, kind in _LOOPS.items()},
    }
    state = {
        **{f"{loop}_{n}": np.nan for loop in _LOOPS for n in ("held", *_TEMPS)},
        **{f"{loop}_{n}": 0.0 for loop in _LOOPS for n in ("moved", "resets", "alarm", "found_at")},
    }

    @classmethod
    def for_site(cls, points: PointList) -> type[BuiltIn] | None:
        return RowLossWatch if points.units["secondary"].size else cls

    def coolant_temps(self, scan: Scan) -> tuple[Array, ...]:
        """The temperatures whose movement can explain a coolant loop's swell."""
        loops = (*scan.coolant_level.shape, -1)
        return tuple(t.reshape(loops).mean(axis=2) for t in (scan.cdu_supply, scan.cdu_back))

    def step(self, scan: Scan) -> dict[str, Array]:
        stored = storage.charge(scan, self.tank_volume) / 100 * self.span
        # The return pipes change long before the sensor at their end does, but the heat shows it.
        heat = total(scan.cdu_heat) + total(scan.coil_heat)
        rise = np.minimum(1e6 * heat / (self.water * np.maximum(scan.flow, 1e-3)), 50.0)
        return {
            **self._watch(scan, "water", (scan.supply, scan.back, stored, rise)),
            **self._watch(scan, "coolant", self.coolant_temps(scan)),
        }

    def _watch(self, scan: Scan, loop: str, temps: tuple[Array, ...]) -> dict[str, Array]:
        def own(name: str) -> Array:
            return getattr(self, f"{loop}_{name}")

        level, drum, resets = (getattr(scan, f"{loop}_{p}") for p in ("level", "drum", "resets"))
        held = (level * own("tank") + drum * own("drum")) / 100
        now = dict(zip(_TEMPS, temps, strict=False))
        drift = np.maximum.reduce([np.abs(temp - own(name)) for name, temp in now.items()])
        # What earlier movement explained stays explained as the memory of it fades.
        faded = own("moved") * -np.expm1(-scan.dt / _FADES)
        lost = own("held") - held
        forgiven = limit(lost, 0.0, 1.5 * own("swell") * faded)
        lost, moved = lost - forgiven, own("moved") - faded
        explained = own("swell") * (self.allowance + 1.5 * (moved + drift))
        found, reset = lost > explained, resets > own("resets")
        alarm = ((own("alarm") > 0) | found) & ~reset
        reason = "{litres:.3g} L has gone that temperature does not explain"
        fresh = alarm & (own("alarm") == 0)
        scan.log(fresh, "ALARM: fluid is being lost", reason, loop, litres=1e3 * lost)

        # A gain is a drum that has been filled.
        again = ~(drift <= _MOVED) | ~(lost > -explained) | found | reset
        updates = {name: np.where(again, value, own(name)) for name, value in now.items()} | {
            "held": np.where(again, held, own("held") - forgiven),
            "moved": moved + np.fmax(drift, 0.0) * again,
            "resets": np.fmax(own("resets"), resets),
            "alarm": 1.0 * alarm,
            "found_at": np.where(found, scan.time, own("found_at")),
        }
        for name, value in updates.items():
            setattr(self, f"{loop}_{name}", value)
        return {loop: alarm, f"{loop}_lately": alarm & (scan.time - own("found_at") < LATELY)}


class RowLossWatch(LossWatch):
    """When the load falls, a row's racks and return header shrink before its CDUs see it."""

    inputs = {**LossWatch.inputs, "outlet": "rack.outlet_temp"}

    def coolant_temps(self, scan: Scan) -> tuple[Array, ...]:
        supply, back = super().coolant_temps(scan)
        outlets = scan.outlet.reshape(*back.shape, -1)
        # One dead sensor must not blind the whole row.
        return supply, back, np.where(np.isnan(outlets), back[..., None], outlets).mean(axis=2)
