import pytest

from tests.cases import at, run, series
from tests.weather_files import write_epw


def rack_loads(result, time):
    return [round(at(result, f"A01{n}.rack.power", time) / 1.32, 3) for n in range(1, 9)]


def trace(tmp_path, text, **keys):
    (tmp_path / "trace.csv").write_text(text)
    event = {"do": "load", "file": tmp_path / "trace.csv", **keys}
    return run(event, duration="30 s", record=["*.rack.power"])


def test_overlapping_events_each_end_without_undoing_the_other():
    result = run(
        {"at": "5 s", "do": "fail", "target": "A.pump01"},
        {"at": "1 s", "do": "fail", "target": "A.pump*", "for": "9 s"},
        {"at": "20 s", "do": "repair", "target": "A.pump01"},
        {"at": "2 s", "do": "utility_outage", "for": "10 s"},
        {"at": "4 s", "do": "utility_outage", "for": "2 s"},
        {"do": "load", "value": "50%"},
        {"at": "3 s", "do": "load", "target": "A011", "value": "0%", "for": "4 s"},
        {"at": "1 s", "do": "write", "target": "A012.rack.power_cap", "value": "90%"},
        {"at": "2 s", "do": "write", "target": "*.power_cap", "value": "80%", "for": "2 s"},
        {"at": "9 s", "do": "write", "target": "A012.rack.power_cap", "value": "release"},
        {"at": "2 s", "do": "weather", "value": "104 degF", "for": "3 s"},
        duration="25 s",
        record=["*.rack.power*"],
    )
    for name, expected in {
        "A.pump01.running": {3: 0, 15: 0, 20: 1},
        "A.pump02.running": {9: 0, 10: 1},
        "A.power.utility_ok": {8: 0, 12: 1},
        "A011.rack.power": {0: 66, 5: 0, 9: 66},
        "A012.rack.power_cap": {1: 90, 3: 80, 5: 90, 9: 100},
        "site.weather.dry_bulb": {3: 40, 6: 35},
    }.items():
        assert {time: at(result, name, time) for time in expected} == pytest.approx(expected), name


def test_load_leaves_spares_idle():
    result = run(
        {"do": "load", "value": "60%"}, set={"layout.spares": 2}, duration="1 s", record=["*.power"]
    )
    assert rack_loads(result, 1) == [60] * 6 + [15] * 2


def test_columns_are_dealt_in_blocks_and_the_highest_value_is_full_load(tmp_path):
    result = trace(tmp_path, "time,a [kW],b [kW]\n0,200,400\n10,300,500\n", column="?")
    assert rack_loads(result, 0) == [40] * 4 + [80] * 4
    assert rack_loads(result, 5) == [49] * 4 + [89] * 4
    assert rack_loads(result, 30) == [60] * 4 + [100] * 4
    notes = " ".join(result.outcome.case.actions[1].notes)
    assert "100% load is its highest value, 500 kW" in notes
    assert "its last row is held" in notes


@pytest.mark.parametrize(
    ("text", "keys", "first"),
    [
        ("time,load [%]\n0,40\n10,70\n20,50\n", {}, 40),
        ("time,load [%]\n0,40\n10,70\n20,50\n", {"start": "peak"}, 70),
        ("time,load [%]\n0,40\n10,70\n20,50\n", {"start": "15 s"}, 60),
        ("time,load [kW]\n0,40\n10,70\n", {"full": "0.2 MW"}, 20),
        ("time,load\n0,0.4\n10,0.7\n", {"full": 1}, 40),
    ],
)
def test_what_full_load_means_and_where_a_trace_starts(text, keys, first, tmp_path):
    assert rack_loads(trace(tmp_path, text, **keys), 0) == [first] * 8


def test_with_more_columns_than_racks_each_rack_takes_a_mean(tmp_path):
    result = trace(
        tmp_path, "time,a%,b%,c%,d%\n0,10,30,50,90\n9,10,30,50,90\n", column="*", target="A01[12]"
    )
    assert rack_loads(result, 0)[:3] == [20, 70, 100]


def test_weather_follows_a_file_from_a_date(tmp_path):
    changes = {"weather.file": write_epw(tmp_path / "year.epw"), "weather.start": "7 Aug 15:30"}
    air = series(run(set=changes, duration="40 min", step="10 s"), "site.weather.dry_bulb")
    assert (air[0], air.max()) == pytest.approx((39.9, 40.0), abs=0.01)
    assert air.argmax() == pytest.approx(180, abs=1)


@pytest.mark.parametrize(
    ("target", "point", "ratio"),
    [
        ("A.chiller01", "A.chiller01.full_capacity", (0.5, 0.5)),
        ("A011.cdu", "A011.valve.flow", (1.05, 2)),
        ("A011.valve", "A011.valve.dp", (0.9, 0.95)),
        ("A01.aisle", "A01.aisle.cold_temp", (1.1, 1.4)),
        ("A.pump*", "A.pump01.speed", (1.1, 1.42)),
    ],
)
def test_wear_starts_steady_and_ends_with_a_repair(target, point, ratio):
    worn = {"do": "degrade", "target": target, "by": "50%"}
    repair = {"at": "1 min", "do": "repair", "target": target}
    result, new = (
        run(worn, repair, duration="15 min", step="5 s", record=[point]),
        run(duration="1 s", record=[point]),
    )
    assert ratio[0] <= at(result, point, 0) / at(new, point, 0) <= ratio[1]
    assert at(result, point, 55) == pytest.approx(at(result, point, 0), rel=1e-3)
    assert at(result, point, 900) == pytest.approx(at(new, point, 0), rel=0.02)


@pytest.mark.parametrize(("shape", "high", "low"), [("training", 100, 30), ("burn_in", 110, 15)])
def test_load_shapes(shape, high, low):
    event = {"do": "load", "shape": shape, "every": "20 s", "dip": "4 s"}
    result = run(event, duration="35 s", record=["*.rack.power"])
    assert [rack_loads(result, time)[0] for time in (0, 10, 12, 16, 32)] == [
        high,
        high,
        low,
        high,
        low,
    ]
