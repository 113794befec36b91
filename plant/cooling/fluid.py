"""What fills each loop, and the design point for which that loop's equipment is sized."""

from __future__ import annotations

from plant.base import fluids
from plant.base.arrays import Array, Parameters
from plant.base.spec import Spec, key
from plant.base.units import SHARE, TEMPERATURE
from plant.equipment import Equipment
from plant.solver.records import constant


class FluidSpec(Spec):
    """The keys that every loop has."""

    supply_temp: float = key("20 degC", "Its set point.", TEMPERATURE, "2 degC", "70 degC")
    glycol: float = key("0%", "Glycol in the water, by volume.", SHARE, "0%", "60%")
    glycol_type: fluids.Glycol = key("propylene", "Which glycol that is.")


def water_rho_cp(p: Parameters) -> Array:
    """Of a loop with those keys [J/(m³ K)], at about its mean temperature."""
    return fluids.heat_per_volume(p.supply_temp + 8, p.glycol, p.glycol_type)


class Fluids(Equipment):
    """One for each loop. It has no points, and no state."""

    kind = "fluid"
    saved_apart = True
    spec = FluidSpec

    supply_temp, rho_cp, glycol, ethylene = (constant() for _ in range(4))
    design_flow, design_rise = constant(), constant()
    """[m³/s] and [K]."""

    def derive(self, p: Parameters) -> None:
        self.supply_temp, self.rho_cp = p.supply_temp, water_rho_cp(p)
        self.glycol, self.ethylene = p.glycol, p.glycol_type
