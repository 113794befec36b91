import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant.base.errors import InputError
from scenarios.readers.series import Series, gaps, stuck
from scenarios.readers.tidy import describe
from scenarios.readers.trends import TrendOptions, read_trends

NAN = float("nan")


def log(heading, *cells, separator=",", start=0):
    lines = (f"{60 * (start + i)}{separator}{cell}\n" for i, cell in enumerate(cells))
    return f"time [s]{separator}{heading}\n" + "".join(lines)


def assert_values(series, values):
    np.testing.assert_allclose(series.values, values)


@pytest.mark.parametrize(
    ("text", "values", "said"),
    [
        (log("p", 1, "No Data", "#N/A", 4), [1, NAN, NAN, 4], "1 gap, from 0 s to 3 min"),
        (log("p", 1, "I/O Timeout", "about 3", 4), [1, NAN, NAN, 4], "2 in all, from line 3"),
        (log("p", 1, "inf", 3, 4), [1, NAN, 3, 4], "not numbers"),
        (log("p", "1 {ok}", "2 {stale}", "3 {alarm} @ 8"), [1, NAN, 3], "flagged as bad"),
        (log("p,Status", "1,{ok}", '2,"{down,stale}"', "3,{overridden}"), [1, NAN, 3], "as bad"),
        (log("p,Quality", "1,192", "2,24", "3,216"), [1, NAN, 3], "as bad"),
        (log("p,Status Flags", "1,0000", "2,0100", "3,1000"), [1, NAN, 3], "as bad"),
        (log("p,Quality", "1,Good", "2,Odd", "3,Bad"), [1, 2, NAN], 'as good: "Odd"'),
        (log("p", "900 W", "1.2 kW", "1.3 kW"), [0.9, 1.2, 1.3], "converted to kW"),
        (log("p", "1 kW", "2 kW", "3 gpm"), [1, 2, NAN], "another unit"),
        (log("p", "Off", "RUN", "1", "off"), [0, 1, 1, 0], "RUN is 1"),
        (log("p", "Heat", "Cool", "Off", "Cool"), [1, 0, 2, 0], "kept as words"),
        (log("p [furlongs]", 1, 2), [1, 2], '"furlongs" is not a known unit'),
        (log("p", 20, -9999, 21), [20, -9999, 21], "-9999 is in 1 sample"),
        (log("p", 1, 2) + "60,3\n", [1, 3], "The last was kept"),
        (log("p", 1, 2) + "60,\n", [1, 2], "Repeated rows were dropped: 1"),
        (log("p,q", "1,1", "2,2") + "120,3", [1, 2], "line 4, is cut short"),
        (log("p", *[1500] * 12)[:-3], [*[1500] * 11, NAN], "looks cut short"),
        (log("p", 1, 2) + "Restarted\n120,3\n", [1, 2, 3], "1 in all, from line 4"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_nothing_is_dropped_or_changed_silently(logs, either_way, text, values, said):
    read = logs(text)
    assert_values(read.columns["p"], values)
    assert said in "\n".join(describe(read))


def test_a_chillers_status_does_not_blank_its_neighbours(logs):
    columns = logs(log("kW,Flow,Status", "1,2,Normal", "0,2,Fault")).columns
    assert (columns["kW"].values.tolist(), set(columns["Status"].states)) == (
        [1, 0],
        {"Normal", "Fault"},
    )


def test_flags_belong_to_the_column_before_them(logs):
    columns = logs(log("a,Status,b,Status", "1,Good,2,Bad", "3,Bad,4,Good")).columns
    assert_values(columns["a"], [1, NAN])
    assert_values(columns["b"], [NAN, 4])


def test_the_decimal_mark(logs, either_way):
    text = log("p", "1.234", "987", separator=";")
    with pytest.raises(InputError, match=r"could be 1234 or 1\.234.*\n.*--decimal"):
        logs(text)
    assert_values(logs(text, decimal="comma").columns["p"], [1234, 987])
    assert_values(logs(text, decimal="point").columns["p"], [1.234, 987])


def test_times_that_lost_their_seconds(logs):
    text = "time,p\n" + "".join(f"2025-07-21 12:{i // 2:02},{i}\n" for i in range(40))
    with pytest.raises(InputError, match="--repeats"):
        logs(text)
    assert_values(logs(text, repeats="mean").columns["p"], np.arange(0.5, 40, 2))
    assert_values(logs(text, repeats="first").columns["p"], np.arange(0, 40, 2))


def test_points_logged_at_different_rates_have_no_gaps(logs):
    slow = logs(log("a,b", *(f"{i},{'' if i % 3 else i}" for i in range(13)))).columns["b"]
    assert (slow.step, gaps(slow)) == (180, [])
    assert slow.at(np.array([60.0, 800])).tolist() == pytest.approx([1, NAN], nan_ok=True)


def test_files_that_continue_a_point_are_joined(logs):
    later, earlier = log("t [degC]", 20, 25, 30, start=1), log("t [degF]", 50, 68, 77)
    (series,) = logs(later, earlier).columns.values()
    assert (series.unit, series.time.tolist()) == ("degF", [0, 60, 120, 180])
    assert_values(series, [50, 68, 77, 86])


def test_states_are_joined_by_their_words(logs):
    mode = logs(log("mode", "Heat", "Off"), log("mode", "Cool", "Heat", start=2)).columns["mode"]
    assert mode.values.tolist() == [mode.states[word] for word in ("Heat", "Off", "Cool", "Heat")]


def test_points_that_only_share_a_name_are_kept_apart(logs):
    columns = logs(log("Temp", 1, 2, 3), log("Temp", 7, 8, 9)).columns
    assert {name: s.values[0] for name, s in columns.items()} == {"Temp (log)": 1, "Temp (log2)": 7}


def test_a_stuck_sensor_is_told_from_a_set_point_and_a_coarse_sensor():
    time, noise = 60.0 * np.arange(2000), np.random.default_rng(1).normal(20, 0.3, 2000)
    frozen = noise.round(1)
    frozen[500:560] = 20.05
    assert stuck(Series("", "", time, frozen)) == [(30000, 33540)]
    for healthy in (noise.round(1), noise.round(), 20 + time // 7200, noise * (time < 60000)):
        assert stuck(Series("", "", time, healthy)) == []


def test_a_value_at_rest_or_with_no_noise_is_stuck_only_if_it_jumps_to_catch_up():
    time, noise = 60.0 * np.arange(2000), np.random.default_rng(1).normal(200, 3, 2000)
    wave, middle = np.sin(time / 9000), (time > 30000) & (time < 40000)
    standby, saturated = np.where(middle, 0.2, noise), wave.clip(max=0.9)
    paused = np.sin(np.cumsum(~middle) / 150)
    for healthy in (standby, saturated, paused):
        assert stuck(Series("", "", time, healthy)) == []
    assert stuck(Series("", "", time, np.where(middle, 0.5, wave))) == [(30060, 39960)]


PIECES = [*',,,;\t\n\n\n"#-. ', "0", "1,5", "time", "Value", "Name", "Status", "{ok}", "ON", "kW"]
PIECES += ["2026-08-07", "8/7/2026 ", "12:00", "1e308", "Point Name:", "Date", "1762016400"]


@pytest.fixture(scope="module")
def any_text(tmp_path_factory):
    return tmp_path_factory.mktemp("any") / "log.csv"


@settings(max_examples=200)
@given(
    st.sampled_from(["", "time,p\n", "Date,Time,Value\n", "time,Name,Value\n0,a,1\n"]),
    st.lists(st.sampled_from(PIECES), max_size=25),
)
def test_any_text_gives_valid_series_or_a_message(any_text, start, pieces):
    any_text.write_text(start + "".join(pieces))
    try:
        read = read_trends([any_text], TrendOptions("Europe/Berlin"))
    except InputError:
        return
    assert list(describe(read))
    for series in read.columns.values():
        assert (np.diff(series.time) > 0).all()
        assert len(series.time) == len(series.values)
        assert not np.isinf(series.values).any()
