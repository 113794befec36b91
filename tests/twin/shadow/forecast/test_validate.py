"""`twin validate`, on the logs of an outage of a building that differs a little from its site."""

import json
from pathlib import Path

import numpy as np
import pytest

import twin
from plant.base import units
from plant.base.errors import InputError
from tests.twin.shadow.forecast.buildings import Nearby, scenario_file
from twin.shadow.forecast import Forecaster
from twin.shadow.forecast.validation import RECOVERY

SITE = "format: 1\nextends: row\ntanks: {{volume: {}}}\n"
HIDDEN = {"tanks.volume": "6.2 m3", "cdus.pump_power": "4 kW", "sensors.temperature_noise": "0.1 K"}
POINTS = (
    *("A.it.power", "A.it.lowest_cap", "A.power.utility_ok", "A.primary.flow", "A.primary.*_temp"),
    *("A.chiller*.running", "A.tank01.temp_*", "A01.aisle.cold_temp"),
)
CUT = 125


FILES = ("--map", "map.csv", "--trends", "test.csv", "--out", "v.json")


def log_of(building, seconds):
    """The header, and a row every 10 s."""
    points = [place.block.point for place in building.places.values()]
    rows = []
    while building.time < seconds:
        time, values = building.read()
        shown = [units.to_shown(v, p.dimension) for v, p in zip(values, points, strict=True)]
        rows.append([time, *np.round(shown, 3)])
        building.step(10)
    names = [
        f"{n} [{p.unit}]" if p.unit else n for n, p in zip(building.places, points, strict=True)
    ]
    return ["time [s]", *names], np.array(rows)


def write_logs(header, rows, without=()):
    np.savetxt("test.csv", rows, "%g", ",", header=",".join(header), comments="")
    names = [name.split()[0] for name in header[1:] if not name.split()[0].endswith(without)]
    Path("map.csv").write_text("point,source\n" + "".join(f"{n},trend:{n}\n" for n in names))


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    outage = {"at": f"{CUT} s", "do": "utility_outage", "for": "20 min"}
    scenario = scenario_file(tmp_path_factory.mktemp("test"), "row", HIDDEN, [outage])
    return log_of(Nearby(scenario, POINTS), 850)


@pytest.fixture
def validate(cli, logged):
    def run(*flags, volume="6 m3", start=0, end=850, every=1, without=()):
        header, rows = logged
        write_logs(header, rows[(rows[:, 0] >= start) & (rows[:, 0] <= end)][::every], without)
        Path("site.yaml").write_text(SITE.format(volume))
        return cli("validate", "site.yaml", *FILES, *flags)

    return run


def label(**changes):
    forecaster = Forecaster(twin.load_site("site.yaml", set=changes), Path("v.json"))
    found = forecaster.unknown(0, "why").as_json()
    return found["validated"], found["validation"]


def test_a_passing_record_validates_this_site_and_no_other(validate):
    done = validate()
    assert (done.code, done.err) == (0, "")
    record = json.loads(Path("v.json").read_text())
    assert (record["format"], record["passed"], record["buildings"]) == (1, True, ["A"])
    timed = [check["name"] for check in record["checks"] if "logged_s" in check]
    assert timed == ["first throttle", "first limit", "the chillers' restart"]
    assert label()[0] is True
    assert label(**{"tanks.volume": "6000 L", "forecast.target": "5 min"})[0] is True
    for change in ({"tanks.volume": "7 m3"}, {"overrides": {"A.chiller01": {"derate": "2 %/K"}}}):
        assert label(**change) == (
            False,
            "not validated: v.json is of another site, or this one has changed",
        )


@pytest.mark.parametrize("alone", [pytest.param(False, marks=pytest.mark.long), True])
def test_a_rack_that_is_off_is_not_taken_for_a_throttle(cli, logged, alone):
    header, rows = logged
    cap = rows[:, header.index("A.it.lowest_cap [%]")]
    names = [f"A01{rack}.rack.applied_cap [%]" for rack in (1, 2, 3)]
    others = ("lowest_cap", "A011.rack.applied_cap", "A012.rack.applied_cap") * alone
    write_logs(header + names, np.column_stack([rows, cap, cap, 0 * cap]), others)
    Path("site.yaml").write_text(SITE.format("6 m3"))
    done = cli("validate", "site.yaml", *FILES)
    timed = "supply at the throttle's start" if alone else "first throttle"
    assert done.code == 0 and f"ok    {timed}" in done.out, done


@pytest.mark.parametrize(
    ("restart", "code"), [pytest.param("7 min", 0, marks=pytest.mark.long), ("4 min", 1)]
)
def test_it_is_judged_on_the_recovery_too(cli, restart, code):
    """The throttle comes on time whatever the restart, and only three points are logged."""
    small = {"tanks.volume": "3 m3", "chillers.restart_delay": "7 min"}
    outage = {"at": f"{CUT} s", "do": "utility_outage"}
    points = ("A.it.power", "A.primary.supply_temp", "A.power.utility_ok")
    building = Nearby(scenario_file(Path(), "row", small, [outage]), points)
    write_logs(*log_of(building, 1100))
    Path("site.yaml").write_text(SITE.format("3 m3") + f"chillers: {{restart_delay: {restart}}}")
    done = cli("validate", "site.yaml", *FILES)
    assert done.code == code and "ok    supply at the throttle's start" in done.out
    assert f"{'FAIL' if code else 'ok  '}  A.primary.supply_temp" in done.out
    assert "Not tested: the limits." in done.out
    assert code or label()[1].endswith("; not tested: the limits")


@pytest.mark.long
def test_tanks_that_never_ran_out_and_were_not_logged_are_not_tested(cli):
    """The supply moves by 3 K as the chillers' pumps restart, whatever the tank holds."""
    outage = {"at": f"{CUT} s", "do": "utility_outage"}
    points = ("A.it.power", "A.primary.supply_temp", "A.power.utility_ok")
    write_logs(*log_of(Nearby(scenario_file(Path(), "row", {}, [outage]), points), 1500))
    Path("site.yaml").write_text(SITE.format("18 m3"))  # it is 12.5
    done = cli("validate", "site.yaml", *FILES)
    assert done.code == 0 and "Not tested: the tanks' volume" in done.out
    assert Forecaster(twin.load_site("site.yaml"), Path("v.json")).sizes["tank_volume"] == 0.14


def test_a_site_that_overstates_its_tank_fails(validate):
    done = validate(volume="7.5 m3", without=("lowest_cap",))
    assert done.code == 1
    assert "FAIL  supply at the throttle's start" in done.out
    assert label()[0] is False
    assert "the forecast disagreed" in label()[1]


@pytest.mark.parametrize(("volume", "code"), [("6 m3", 0), ("8 m3", 1)])
def test_a_test_that_reaches_nothing_is_judged_on_the_tanks_course(validate, volume, code):
    done = validate(volume=volume, end=CUT + 310)
    assert done.code == code
    assert f"{'FAIL' if code else 'ok  '}  A tanks' mean temperature" in done.out
    if not code:
        assert label()[1].endswith(f"not tested: the throttle, the limits, {RECOVERY}")
        sizes = Forecaster(twin.load_site("site.yaml"), Path("v.json")).sizes
        assert (sizes["tank_volume"], sizes["restart_delay"]) == (0.05, 0.3)


@pytest.mark.parametrize(
    ("logs", "says"),
    [
        ({"end": CUT - 10}, "no outage"),
        ({"start": CUT + 10}, "no outage"),
        ({"without": ("utility_ok",)}, "whether the utility was on"),
        ({"without": ("it.power",)}, "neither A.it.power"),
        ({"end": CUT + 60}, "too soon"),
        ({"every": 12}, "cannot time an outage"),
    ],
)
def test_logs_that_can_show_nothing_are_refused(validate, logs, says):
    done = validate(**logs)
    assert done.code == 2
    assert says in done.err
    assert not Path("v.json").exists()


@pytest.mark.parametrize("text", ["{", "[]", "7", '{"kind": "outage_test"}', "[" * 100_000])
def test_what_is_not_a_record_is_refused(tmp_path, text):
    (path := tmp_path / "v.json").write_text(text)
    with pytest.raises(InputError, match="not the record of an outage test"):
        Forecaster(twin.load_site("row"), path)


def test_another_file_is_not_overwritten(validate):
    Path("v.json").write_text("mine")
    assert (validate().code, Path("v.json").read_text()) == (2, "mine")


@pytest.mark.parametrize(("split", "code"), [("12:10:00", 2), ("12:01:00", 1)])
def test_the_outage_that_the_site_was_fitted_to_validates_nothing(validate, split, code):
    period = {"start": "2026-08-04T12:00:00", "split": f"2026-08-04T{split}"}
    Path("fit.json").write_text(json.dumps({"period": period}))
    dated = "--log-start", "2026-08-04 12:00", "--timezone", "America/Phoenix"
    done = validate(*dated, volume="8 m3", end=CUT + 310)  # if it is judged at all, it fails
    assert (done.code, "was fitted to this outage" in done.err) == (code, code == 2)
    assert Path("v.json").exists() == (code == 1)
