"""Words in a heading that look like a unit of power, and are not."""

import pytest

from scenarios.readers.headings import parse_heading


@pytest.mark.parametrize(
    ("heading", "unit"),
    [
        ("Plant kW/Ton", "kW/ton"),
        ("plant_kw_per_ton", "kW/ton"),
        ("CH-1 (kW/RT)", "kW/ton"),
        ("Pump gpm/ton", ""),
        ("Header MWT", ""),
        ("Heat MWt", "MW"),
        ("CH-1/kW/Total", "kW"),
        ("Flow m3/h", "m3/h"),
        ("Flow us gpm", "gpm"),
        ("Pressure_us", ""),
    ],
)
def test_a_ratio_is_not_its_numerator(heading, unit):
    assert parse_heading(heading).unit == unit
