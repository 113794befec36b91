import numpy as np
import psychrolib
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from plant.base import moist_air

psychrolib.SetUnitSystem(psychrolib.SI)


@pytest.mark.parametrize("temp", [-60, -5, 0, 0.02, 20, 45, 100])
def test_saturation_pressure_agrees_with_psychrolib(temp):
    assert moist_air.saturation_pressure(temp) == pytest.approx(psychrolib.GetSatVapPres(temp))


@pytest.mark.parametrize("elevation", [-400, 0, 1609, 4000])
def test_standard_pressure_agrees_with_psychrolib(elevation):
    expected = psychrolib.GetStandardAtmPressure(elevation)
    assert moist_air.standard_pressure(elevation) == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.floats(-30, 55), st.floats(0, 40), st.floats(60e3, 108e3))
def test_wet_bulb_agrees_with_psychrolib(dry_bulb, depression, pressure):
    dew_point = dry_bulb - depression
    expected = psychrolib.GetTWetBulbFromTDewPoint(dry_bulb, dew_point, pressure)
    assume(abs(expected) > 1.5)  # near freezing there are two solutions
    humidity = moist_air.humidity_ratio(dew_point, pressure)
    assert humidity == pytest.approx(psychrolib.GetHumRatioFromTDewPoint(dew_point, pressure))
    assert moist_air.wet_bulb(dry_bulb, humidity, pressure) == pytest.approx(expected, abs=0.002)


def test_saturated_and_supersaturated_air_is_at_its_wet_bulb():
    humidity = moist_air.humidity_ratio(np.array([25.0, 28.0]), 101325)
    assert moist_air.wet_bulb(25, humidity, 101325) == pytest.approx([25, 25])
