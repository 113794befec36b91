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
from plant.arrays import Array
from plant.spec import key
from plant.units import DIFFERENCE, NUMBER, TIME, VOLUME

# The count starts again when temperatures have moved this far [K], and their movement fades in this
# long [s].
_MOVED, _FADES = 2.0, 900.0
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
        "cdu_supply": "cdu.supply_temp",
        "cdu_back": "cdu.return_temp",
        **storage.INPUTS,
        **{
            f"{loop}_{p}": f"{kind}.{p}"
            for loop, kind in _LOOPS.items()
            for p in ("level", "drum", "resets")
        },
    }
    outputs = {loop: f"{kind}.loss_alarm" for loop, kind in _LOOPS.items()}
    nameplate = {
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
        **{f"{loop}_{n}": np.nan for loop in _LOOPS for n in ("held", "first", "second", "third")},
        **{f"{loop}_{n}": 0.0 for loop in _LOOPS for n in ("moved", "resets", "alarm")},
    }

    def step(self, scan: Scan) -> dict[str, Array]:
        stored = storage.charge(scan, self.tank_volume) / 100 * self.span
        loops = (*scan.coolant_level.shape, -1)
        supply, back = (t.reshape(loops).mean(axis=2) for t in (scan.cdu_supply, scan.cdu_back))
        return {
            "water": self._watch(scan, "water", (scan.supply, scan.back, stored)),
            "coolant": self._watch(scan, "coolant", (supply, back, back)),
        }

    def _watch(self, scan: Scan, loop: str, temps: tuple[Array, Array, Array]) -> Array:
        def own(name: str) -> Array:
            return getattr(self, f"{loop}_{name}")

        level, drum, resets = (getattr(scan, f"{loop}_{p}") for p in ("level", "drum", "resets"))
        held = (level * own("tank") + drum * own("drum")) / 100
        now = dict(zip(("first", "second", "third"), temps, strict=True))
        drift = np.maximum.reduce([np.abs(temp - own(name)) for name, temp in now.items()])
        moved = np.fmax(own("moved") * np.exp(-scan.dt / _FADES), drift)
        lost = own("held") - held
        explained = own("swell") * (self.allowance + 1.5 * moved)
        reset = resets > own("resets")
        alarm = ((own("alarm") > 0) | (lost > explained)) & ~reset
        reason = "{litres:.3g} L has gone that temperature does not explain"
        scan.log(
            alarm & (own("alarm") == 0),
            "ALARM: fluid is being lost",
            reason,
            loop,
            litres=1e3 * lost,
        )

        # A gain is a drum that has been filled.
        again = ~(drift <= _MOVED) | ~(lost > -explained) | reset
        updates = {
            name: np.where(again, value, own(name))
            for name, value in (now | {"held": held}).items()
        }
        updates |= {"moved": moved, "resets": np.fmax(own("resets"), resets), "alarm": 1.0 * alarm}
        for name, value in updates.items():
            setattr(self, f"{loop}_{name}", value)
        return 1.0 * alarm
