import psychrolib
import pytest

from plant.base.errors import InputError
from tests.cases import at, case, run

LOG = """\
Timestamp,Hall Temp (°F),Outside Air Temp (°F),OA Humidity (%RH),Status
21-Jul-25 2:00:00 PM CDT,75,86,60,{ok}
21-Jul-25 2:05:00 PM CDT,75,140,40,{fault}
21-Jul-25 2:10:00 PM CDT,75,104,30,{ok}
21-Jul-25 2:20:00 PM CDT,75,95,30,{ok}
21-Jul-25 9:00:00 PM CDT,75,77,70,{ok}
"""


@pytest.fixture
def weather(tmp_path):
    def keys(text=LOG, **more):
        (tmp_path / "air.csv").write_text(text, encoding="utf-8")
        return {"do": "weather", "at": "0 s", "file": str(tmp_path / "air.csv"), **more}

    return keys


def test_a_run_follows_logged_weather(weather):
    result = run(weather(start="2025-07-21 14:00", timezone="America/Chicago"), duration="5 min")
    assert at(result, "site.weather.dry_bulb", 0) == pytest.approx(30)
    assert at(result, "site.weather.dry_bulb", 300) == pytest.approx(35, abs=0.05)
    psychrolib.SetUnitSystem(psychrolib.SI)
    wet_bulb = psychrolib.GetTWetBulbFromRelHum(30, 0.6, 101325)
    assert at(result, "site.weather.wet_bulb", 0) == pytest.approx(wet_bulb, abs=0.02)


def test_it_starts_at_the_hottest_good_sample(weather):
    window = case(weather()).actions[-1].window
    assert window.dry_bulb[:2].tolist() == pytest.approx([40, 35])
    assert "2025-07-21 19:10 UTC" in window.description


def test_columns_and_units_can_be_given(weather):
    keys = weather("t,a,b\n0,95,77\n60,104,77\n", column="a", moisture_column="b", unit="°F")
    window = case(keys | {"start": "30 s"}).actions[-1].window
    assert (window.dry_bulb[0], window.wet_bulb[0]) == pytest.approx((37.5, 25))
    assert "held after the log ends at 30 s" in window.description


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"start": "1 h"}, "no value from 2025-07-21 19:20 UTC"),
        ({"start": "2024-07-21 14:00"}, "not within"),
        ({"start": "50-year"}, "is a trend log"),
        ({"column": "Hall"}, "no column matches"),
        ({"timezone": "Mars"}, "not a time zone"),
        ({"text": "t,OAT\n0,95\n60,96\n"}, "unit: degF"),
        ({"text": "t,OAT [degC]\n0,95\n60,96\n"}, "line 2: .* not possible outdoors"),
        ({"text": "t,a [degC],b [degC]\n0,1,2\n60,1,2\n"}, "which column"),
    ],
)
def test_bad_weather(weather, keys, message):
    with pytest.raises(InputError, match=message):
        case(weather(**keys))
