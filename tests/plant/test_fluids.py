import pytest
from CoolProp.CoolProp import PropsSI

from plant.base import fluids


@pytest.mark.parametrize("temp", [5, 20, 37, 60, 85])
@pytest.mark.parametrize(
    ("glycol", "name", "tolerances"),
    [
        (0, "Water", (3e-4, 5e-4)),
        (0.25, "INCOMP::APG[0.25]", (2e-3, 0.012)),
        (0.5, "INCOMP::APG[0.5]", (2e-3, 0.012)),
    ],
)
def test_agrees_with_coolprop(temp, glycol, name, tolerances):
    density, heat = (PropsSI(what, "T", temp + 273.15, "P", 3e5, name) for what in "DC")
    assert fluids.density(temp, glycol) == pytest.approx(density, rel=tolerances[0])
    assert fluids.specific_heat(temp, glycol) == pytest.approx(heat, rel=tolerances[1])


def test_agrees_with_a_data_sheet_for_pg25():
    assert fluids.heat_per_volume(40, 0.25) == pytest.approx(1022.5 * 3920, rel=0.015)


@pytest.mark.parametrize("glycol", [0.0, 0.15, 0.25, 0.35, 0.45, 0.55])
def test_the_freezing_point_agrees_with_coolprop_between_the_points_of_its_table(glycol):
    by_mass = 1036 * glycol / (1036 * glycol + 998.2 * (1 - glycol))
    freezes = PropsSI("T_freeze", "T", 300, "P", 1e5, f"INCOMP::MPG[{by_mass}]") - 273.15
    assert fluids.freezing_point(glycol) == pytest.approx(freezes, abs=1.0)


@pytest.mark.parametrize("temp", [5, 20, 37, 60, 85])
@pytest.mark.parametrize("glycol", [0.15, 0.35, 0.55])
@pytest.mark.parametrize(("ethylene", "name"), [(0, "APG"), (1, "AEG")])
def test_both_glycols_agree_with_coolprop(temp, glycol, ethylene, name):
    ours = fluids.density, fluids.specific_heat, fluids.viscosity, fluids.conductivity
    for what, own, within in zip("DCVL", ours, (2e-3, 0.012, 0.1, 0.02), strict=True):
        theirs = PropsSI(what, "T", temp + 273.15, "P", 3e5, f"INCOMP::{name}[{glycol}]")
        assert own(temp, glycol, ethylene) == pytest.approx(theirs, rel=within), what


@pytest.mark.parametrize("glycol", [0.15, 0.25, 0.35, 0.45, 0.55])
def test_so_does_the_freezing_point_of_ethylene_glycol(glycol):
    freezes = PropsSI("T_freeze", "T", 300, "P", 1e5, f"INCOMP::AEG[{glycol}]") - 273.15
    assert fluids.freezing_point(glycol, 1) == pytest.approx(freezes, abs=1.0)
