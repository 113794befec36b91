"""Drafting a map: what is guessed, and what is left alone."""

import csv
from fnmatch import fnmatch
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import twin
from scenarios.readers.series import Series
from twin.mapping.draft import draft
from twin.mapping.evidence import Candidate
from twin.mapping.point_map import site_points
from twin.mapping.targets import Targets
from twin.mapping.wanted import missing
from twin.mapping.words import split

load = cache(twin.load_site)


def logged(name, *values, unit=""):
    log = Series(name, unit, np.arange(float(len(values))), np.array(values, float))
    return Candidate(name, name, unit, log=log)


def drafted(site, *sources):
    """The first point of each source, or ""."""
    given = [each if isinstance(each, Candidate) else logged(each) for each in sources]
    rows = draft(given, load(site))
    return list({row["source"]: row.get("point", "") for row in rows[::-1]}.values())[::-1]


@pytest.mark.parametrize(
    ("name", "unit", "point"),
    [
        ("CUP.PRI.SUPPLY.TEMP", "", "A.primary.supply_temp"),
        ("CentralPlant/PriFlow", "gpm", "A.primary.flow"),
        ("CHWR", "degF", "A.primary.return_temp"),
        ("CH-2 CHWS Temp", "degF", "A.chiller02.leaving_temp"),
        ("Chiller 1 Condenser Entering", "degC", "A.chiller01.condenser_temp"),
        ("Outside Air Temperature", "degF", "site.weather.dry_bulb"),
        ("IT Load", "MW", "A.it.power"),
        ("Rack A013 supply temp", "degC", "A013.rack.inlet_temp"),
        ("CH-1 Evap Flow", "gpm", "A.chiller01.flow"),
        ("UPS Output Total", "kW", "A.it.power"),
        ("ATS-1 Normal Source Avail", "", "A.power.utility_ok"),
        ("Utility OK", "", "A.power.utility_ok"),
        ("TES Top Temp", "degF", "A.tank01.temp_10"),
        ("Tank 1 Bottom Temp", "degF", "A.tank01.temp_01"),
        ("SCHWST", "degF", "A.primary.supply_temp"),
        ("", "gpm", None),
        ("CHW Mains Supply Temp", "degF", "A.primary.supply_temp"),
        ("Mech UPS Output", "kW", "A.cooling_ups.load"),
        ("Utility Not Available", "", None),
        ("Lower Level Sump", "gpm", None),
        ("Utility Meter", "kW", None),
        ("ATS-1 Emergency Source Avail", "", None),
        ("Primary supply temperature setpoint", "degF", None),
        ("Condenser Water Flow", "gpm", None),
        ("Chiller 9 kW", "kW", None),
        ("Chiller 1 load", "%", None),
        ("Chiller 1 kW/Ton", "kW/ton", None),
        ("AHU-3 Supply Air Temp", "degF", None),
    ],
)
@pytest.mark.parametrize("description", ["", "Sensor 12"])
def test_guesses(name, unit, point, description):
    source = f"bacnet://192.0.2.1/1/{'analog' if unit or 'TEMP' in name else 'binary'}-input,1"
    (row,) = draft([Candidate(source, name, unit, description)], load("row"))
    assert row.get("point") == point


def test_many_makers_names(monkeypatch):
    targets = Targets(load("colo").points)  # made once, for speed
    monkeypatch.setattr("twin.mapping.guess.Targets", lambda _: targets)
    lines = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").splitlines()
    wrong = {}
    for line in lines[1:]:
        name, unit, point = map(str.strip, line.split("|"))
        (got,) = drafted("colo", Candidate(name, name, unit))
        if not fnmatch(got.removeprefix("site."), point):
            wrong[name] = got
    assert not wrong


@pytest.mark.parametrize("style", ["{}{}{}", "{}_{}_{}", "{}{}-{}"])
def test_abbreviations_mean_the_same_however_they_are_joined(style):
    """So a new word in the vocabulary cannot take another's letters."""
    fluids = {"CHW": "chilled", "CHWtr": "chilled", "CW": "cw", "CDW": "condenser"}
    fluids |= {"Cond": "condenser", "Evap": "chiller evaporator"}
    sides = {"S": "supply", "Sup": "supply", "R": "return", "Rtn": "return", "Ret": "return"}
    sides |= {"Lvg": "leaving", "Out": "leaving", "Ent": "entering", "In": "entering"}
    ends = {"T": "temp", "Temp": "temp", "Flow": "flow", "TSP": "temp setpoint"}
    wanted = {"ECHWT": "entering chilled temp", "LCWT": "leaving cw temp"}
    for fluid, side, end in product(fluids, sides, ends):
        wanted[style.format(fluid, side, end)] = f"{fluids[fluid]} {sides[side]} {ends[end]}"
    for name, tags in wanted.items():
        for spelt in (name, name.upper(), name.lower()):
            got = {tag for word in split(spelt, {}) for tag in word.tags} - {"filler"}
            assert got == set(tags.split()), spelt


@pytest.mark.parametrize("site", ["row", "colo", "two-loops", "central"])
def test_a_sites_own_names_are_never_taken_for_another_point(site):
    """As an integrator would respell them."""
    names = [name for name in site_points(load(site)) if ".rack." not in name][:900]
    spelt = {"BMS/" + name.replace(".", " ").replace("_", " ").title(): name for name in names}
    got = dict(zip(spelt.values(), drafted(site, *spelt), strict=True))
    assert {name: point for name, point in got.items() if point not in ("", name)} == {}
    chillers = [name for name in names if name.endswith(".condenser_temp")]
    flows = [name.replace("condenser_temp", "flow") for name in chillers]
    assert flows and [got[name] for name in flows] == flows


@pytest.mark.parametrize(
    ("numbers", "chillers"),
    [
        ("1 3", "1 3"),
        ("0 1", "1 2"),
        ("A B C", "1 2 3"),
        ("103 101 102", "3 1 2"),
        ("5 6", ""),
        ("L1-01 L1-03", "1 3"),
        ("L1-01 L2-02", ""),
        ("2 3 4", "2 3"),
    ],
)
def test_units_that_are_numbered_otherwise(numbers, chillers):
    got = drafted("colo", *(f"Chiller {each} kW" for each in numbers.split()))
    assert list(filter(None, got)) == [f"CH-{each}.power" for each in chillers.split()]


def test_towers_in_the_short_form():
    site = str(Path(__file__).parents[3] / "examples/calibration/chiller.yaml")
    got = drafted(site, "CH-1 ECWT", "CT-1 Fan kW", "Percent_CDS", "Precent_CDS")
    assert got == ["A.chiller01.condenser_temp", "A.tower01.power", "", ""]


def test_a_number_says_nothing_where_two_families_share_it():
    names = ("Chiller 1 kW", "Chiller 3 kW", "ACH3_KW", "wch_01_kw")
    assert drafted("central", *names) == ["", "", "ACH-3.power", "WCH-1.power"]


@pytest.mark.parametrize("spelling", ["TES Tank Temp {}", "TES_T{:02}", "Tank 1 TT-{}"])
@pytest.mark.parametrize("from_the_top", [False, True])
def test_numbered_tank_sensors_have_the_warm_end_at_the_top(spelling, from_the_top):
    order = slice(None, None, -1 if from_the_top else 1)
    temps, layers = (44, 44, 45, 52, 56)[order], (1, 3, 5, 8, 10)[order]
    sensors = [logged(spelling.format(n), temp) for n, temp in enumerate(temps, 1)]
    assert drafted("central", *sensors) == [f"TES.temp_{layer:02}" for layer in layers]


def test_the_values_decide_what_the_name_leaves_open():
    assert drafted("colo", logged("CWS Temp", 44, 45)) == ["chw.supply_temp"]
    assert drafted("colo", logged("CWS Temp", 80, 85)) == ["cw.supply_temp"]
    assert drafted("colo", logged("Supply Temp", 160, 180)) == [""]
    assert draft([logged("CHWS Temp", 280, 281)], load("colo"))[0]["unit"] == "K"
    assert drafted("colo", logged("CH2", 0, 1)) == ["CH-2.running"]
    assert drafted("colo", logged("CH2", 0, 310)) == [""]


def test_the_rest_of_the_list_decides_too():
    assert drafted("colo", logged("CWS Temp", 50, 52), "CHW Flow") == ["cw.supply_temp", "chw.flow"]
    assert drafted("colo", "XY7.Supply Temp") == [""]
    assert drafted("colo", "XY7.Supply Temp", "XY7.CH1.kW") == ["chw.supply_temp", "CH-1.power"]
    assert drafted("colo", "FC1.CHWRT", "FC2.CHWRT") == ["", ""]
    assert drafted("colo", "CH1_CW_FLOW", "CH1_COND_FLOW") == ["CH-1.flow", ""]
    assert drafted("colo", "CH1_CW_FLOW", "COND_PUMP1_KW") == ["", "CWP-1.power"]
    assert drafted("colo", "Total kW") == [""]
    assert drafted("colo", "Total kW", "IT kW") == ["power.power", "it.power"]
    assert drafted("colo", "Pri Pump 1 kW", "Sec Pump 1 kW") == ["", "CHWP-1.power"]
    names = [f"Cooling/Chiller {number}/kW" for number in (1, 2, 3)]
    assert drafted("colo", *names) == ["CH-1.power", "CH-2.power", "CH-3.power"]


def test_a_title_that_most_names_have_means_nothing():
    names = ("CH-1/kW", "CHWS Temp", "OAT")
    points = ["CH-1.power", "chw.supply_temp", "site.weather.dry_bulb"]
    titles = ("Boiler House/{}", "Chiller_{}", "Cold Store.{}", "Tower B {}", "P2_{}", "T3_{}")
    for title in (*titles, "CHW Plant.{}", "Process Cooling/{}"):
        assert drafted("colo", *map(title.format, names)) == points, title
    assert drafted("colo", "T_CHWS", "T_CH1_CHW", "T_OA")[1] == "CH-1.leaving_temp"
    assert drafted("colo", "CW/CT-1/kW", "CW/Pump 1/kW", "CW/Flow")[1:] == [
        "CWP-1.power",
        "cw.flow",
    ]
    for part in ("Pump_CH{}_kW", "Cond_CH{}_Outlet_Temp", "Alarm_CH{}"):
        got = drafted("colo", *(logged(part.format(number), 0, 1) for number in (1, 2, 3)))
        assert not any(point.startswith("CH-") for point in got), part
    same = [Candidate(f"trend:{number}", "Temp", "") for number in range(3)]
    assert drafted("colo", *same, "CH-1 Evap Flow") == ["", "", "", "CH-1.flow"]
    assert drafted("colo", "AHU1/CHWS Temp", "AHU1/CHWR Temp", "AHU1/CHW Flow") == [""] * 3


def test_an_ending_that_all_names_have_means_nothing():
    names = ("CH-1 kW", "CHWR Temp", "CHW Flow")
    points = ["CH-1.power", "chw.return_temp", "chw.flow"]
    for ending in ("/out", "_2", " Ext", "#Status"):
        assert drafted("colo", *(name + ending for name in names)) == points, ending
    assert not any(drafted("colo", *(f"{name} Alarm" for name in names)))


@pytest.mark.parametrize(
    ("name", "beside", "point"),
    [
        ("Total Load", "CH-1 Status", "chw.heat"),
        ("Cooling kW", "CH-1 kW", "chw.heat"),
        ("CH-2 Load", "CH-2 kW", "CH-2.cooling"),
        ("Air Temp", "CH-1 kW", "site.weather.dry_bulb"),
        ("Outlet Water Temp", "CHW Flow", "chw.supply_temp"),
        ("Supply Temp SP", "CH-1 kW", "CH-1.setpoint"),
        ("Cool Pump 2 kW", "Chilled Pump 2 kW", "CWP-2.power"),
        ("CH-1 CW Return Temp", "CH-1 CW Outlet Temp", "CH-1.condenser_temp"),
    ],
)
def test_what_a_name_leaves_unsaid_is_what_the_list_is_about(name, beside, point):
    source = logged(name, unit="kW" * name.endswith("Load"))
    assert drafted("colo", source, beside)[0] == point
    assert drafted("colo", source, "UPS-A Output")[0] == ""


def test_a_description_does_not_outweigh_a_name_of_something_else():
    for name, description in (("CH1_Energy", "Chiller 1 power"), ("CHW_Delta_T", "CHW temp")):
        assert drafted("colo", Candidate(name, name, "", description)) == [""]


@pytest.mark.parametrize(
    ("bare", "read", "point"),
    [
        ("CHWP-1 Run", "CHWP-1 Sts", "CHWP-1.running"),
        ("CHWP-1 Spd", "CHWP-1 Spd Fbk", "CHWP-1.speed"),
        ("CHWP-1 Spd", "CHWP-1 Output Freq", "CHWP-1.speed"),
    ],
)
def test_what_may_be_the_command_loses_to_what_says_that_it_is_the_feedback(bare, read, point):
    assert drafted("colo", bare, read) == ["", point]


def test_a_plain_pump_is_of_the_bank_that_the_list_has_no_other_word_for():
    plain = "Chilled Water Pump 1 kW"
    assert drafted("row", plain) == [""]
    assert drafted("row", plain, "Process Pump 1 kW") == ["A.evap_pump01.power", "A.pump01.power"]
    assert drafted("row", plain, "Pri Pump 1 kW") == ["A.pump01.power", "A.evap_pump01.power"]


def test_letters_are_not_joined_across_a_separator():
    assert [word.text for word in split("CHWS-PT", {})] == ["chw", "s", "pt"]


def test_a_usual_meaning_loses_to_a_plain_name():
    assert drafted("colo", "T_out", "OAT") == ["", "site.weather.dry_bulb"]
    assert drafted("colo", "T_out", "T_in") == ["", ""]


def test_an_unknown_word_is_told_of_and_loses_to_a_name_without_it():
    (row,) = draft([logged("CH-1 Xyz kW")], load("colo"))
    assert row["point"] == "CH-1.power" and '"xyz" is not understood' in row["guess"]
    assert drafted("colo", "CH-1 Xyz kW", "CH-1 kW") == ["", "CH-1.power"]
    assert drafted("colo", "CH-1 Xyz kW", "CH-1 Zyx kW") == ["", ""]


def test_a_word_that_goes_with_many_kinds_of_point_means_nothing():
    others = ("CH-2 kW", "CH-3 kW", "OAT", "CHWST")
    assert drafted("colo", "CH-1 YK Status", "CH-1 kW", "CH-1 Tons", *others)[0] == ""
    assert drafted("colo", "CH-1 YK Status", "CH-1 YK kW", "CH-1 YK Tons", *others)[0]


def test_a_speed_in_hertz_or_a_mass_flow_keeps_its_unit_and_asks_for_a_scale():
    hertz = logged("CHWP-1 VFD", unit="Hz")
    (row,) = draft([hertz], load("colo"))
    assert (row["point"], row["unit"]) == ("CHWP-1.speed", "Hz") and "scale" in row["guess"]
    (row,) = draft([logged("CHW Flow", unit="kg/s")], load("colo"))
    assert (row["point"], row["unit"]) == ("chw.flow", "kg/s") and "scale" in row["guess"]
    assert drafted("colo", hertz, logged("CHWP-1 Speed", unit="%")) == ["", "CHWP-1.speed"]


@pytest.mark.parametrize(
    ("name", "count", "misfit", "point"),
    [("XR-{} Evap Flow", 2, 4, "CH-{}.flow"), ("AHU-{} SAT", 8, 7, "CRAH-{}.supply_temp")],
)
def test_machines_are_known_by_what_is_said_of_them_if_their_count_fits(name, count, misfit, point):
    def numbered(text, last):
        return [text.format(number) for number in range(1, last + 1)]

    assert drafted("colo", *numbered(name, count)) == numbered(point, count)
    assert not any(drafted("colo", *numbered(name, misfit)))


def test_a_sites_own_loops_and_numbers_in_parts(tmp_path):
    text = (Path(twin.__file__).parents[1] / "scenarios/bundled/sites/colo.yaml").read_text(
        encoding="utf-8"
    )
    site = tmp_path / "site.yaml"
    site.write_text(text.replace("chw", "erw").replace("CRAH-#", "CRAH-Z2-#"), encoding="utf-8")
    got = drafted(str(site), "erwst", "Z2 CRAC 3 SAT", "Z1 CRAC 4 SAT")
    assert got == ["erw.supply_temp", "CRAH-Z2-3.supply_temp", ""]


def test_a_part_is_not_taken_for_the_whole():
    assert drafted("colo", "Hall1 IT Load", "Hall2 IT Load") == ["", ""]
    assert drafted("colo", "CH-1 kW 1", "CH-1 kW 2") == ["", ""]
    assert drafted("colo", "CH-1 Comp 1 kW", "CH-1 Comp 2 kW") == ["", ""]


def test_a_plants_terse_names():
    names = "CH3.CHST", "CH3.CHRT", "CH3.CWST", "CH-3.S", "CHS1.WT", "CHR1.WT"
    of_chiller = "leaving_temp", "entering_temp", "condenser_temp", "running"
    wanted = [*(f"CH-3.{each}" for each in of_chiller), "chw.supply_temp", "chw.return_temp"]
    assert drafted("colo", *names) == wanted


def test_a_chillers_own_panel():
    units = {"CH2.CHST": "degC", "Starter Input Power": "kW", "LCW Setpoint": "degC"}
    wanted = ["A.chiller02.leaving_temp", "A.chiller02.power", "A.chiller01.setpoint"]
    assert drafted("row", *(logged(name, unit=unit) for name, unit in units.items())) == wanted


def test_a_short_name_that_fills_most_of_a_list():
    assert drafted("colo", "CH-1 Evap Leaving Temp", *["IT kW"] * 30)[0] == "CH-1.leaving_temp"


def test_what_the_forecast_lacks_comes_in_order():
    def lacking(*mapped):
        return [each.points for each in missing(load("colo").points, mapped)]

    assert lacking()[:3] == [["it.power"], ["chw.supply_temp"], ["BUFFER.temp_05"]]
    rest = lacking("it.power", "chw.supply_temp", "BUFFER.temp_09", "CH-2.power")
    assert rest[0] == ["CH-1.running", "CH-3.running"]


@pytest.mark.parametrize(
    ("text", "sources"),
    [
        ("| Name |\n|:--|\n| CHWS Temp |\n| CH-1 kW |\n", ["trend:CHWS Temp", "trend:CH-1 kW"]),
        ("Name\nCHWS Temp\nCH-1 kW\n", ["trend:CHWS Temp", "trend:CH-1 kW"]),
        (
            "Index,Name,Type\n1,CHWS Temp,Float\n2,CH-1 kW,Float\n",
            ["trend:CHWS Temp", "trend:CH-1 kW"],
        ),
        (
            "Points\n\nTag;Description;Units\nTT101;CHW supply;°F\nJT7;Chiller 1 power;kW\n",
            ["trend:TT101", "trend:JT7"],
        ),
        (
            "Point Name,Units,BACnet Object Type,Index,Device ID\n"
            "CHWS Temp,degreesFahrenheit,analogInput,1,7\nCH-1 kW,kilowatts,AV,2,7\n",
            ["bacnet://ADDRESS/7/analog-input,1", "bacnet://ADDRESS/7/analog-value,2"],
        ),
    ],
)
def test_a_point_list_in_plain_csv(cli, text, sources):
    Path("list.csv").write_text(text, encoding="utf-8")
    done = cli("map", "colo", "list.csv")
    assert done.code == 0 and done.out.splitlines()[1].startswith("  it.power: ")
    with Path("map.csv").open(encoding="utf-8") as lines:
        rows = [(row["point"], row["source"]) for row in csv.DictReader(lines)]
    assert rows == list(zip(["chw.supply_temp", "CH-1.power"], sources, strict=True))


def test_a_log_with_a_column_of_names_is_not_a_list(cli):
    rows = "".join(f"2026-01-01 00:0{minute},CHWS Temp,44\n" for minute in range(3))
    Path("log.csv").write_text("Time,Point Name,Value\n" + rows)
    assert cli("map", "colo", "log.csv").code == 0
    assert "chw.supply_temp,trend:CHWS Temp,degF" in Path("map.csv").read_text()


def test_numbered_units_of_an_unknown_kind_are_not_taken_for_their_loop():
    names = [f"XYZ-{number} CHW{side} Temp" for number in (1, 2, 3) for side in "SR"]
    assert drafted("row", *names) == [""] * 6
