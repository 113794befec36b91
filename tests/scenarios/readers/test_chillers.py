"""Chillers' performance files, as they come and as they go wrong."""

import json
import re
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from plant.base.errors import InputError
from plant.cooling.chiller_keys import rating_of
from scenarios.readers.chillers import read_performance
from tests.chiller_maps import Duty, rig

IDF = (Path(__file__).parents[3] / "examples" / "chillers" / "invented.idf").read_text()
ABSURD = "Curve:Biquadratic, Absurd, 1e9, 0, 0, 0, 0, 0, 5, 15, 20, 45;"
TON = 3.516853
HEAD = "Leaving water (°C),Ambient (°C),Capacity (kW),Power (kW)\n"
# The same four points in each: 10 and 20 °C water, 30 and 40 °C air, and a COP of 4.
TABLES = {
    "plain": HEAD + "10,30,1000,250\n10,40,880,220\n20,30,1200,300\n20,40,1100,275",
    "european": "Selection 4711\n\nLWT [°C];Outdoor air [°C];Cooling capacity [kW];EER\n"
    "10,0;30,0;1.000,0;4,00\n;40,0;880,0;4,00\n20,0;30,0;1.200,0;4,00\n;40,0;1.100,0;4,00",
    "american": "LCHWT,OAT,Capacity,kW/ton,Flow\n°F,°F,tons,,gpm\n"
    + "\n".join(
        f"{water},{air},{kw / TON},{TON / 4},600"
        for water, air, kw in ((50, 86, 1000), (50, 104, 880), (68, 86, 1200), (68, 104, 1100))
    ),
    "catalogue": "LWT (°C),Ambient 30 °C,,Ambient 40 °C,\n"
    ",Cap. (kW),Power (kW),Cap. (kW),Power (kW)\n"
    "10,1000,250,880,220\n20,1200,300,1100,275",
    "merged": "LWT (°C),Entering air (°F),,,\n,86,,104,\n,Cap. (kW),kW,Cap. (kW),kW\n"
    "10,1000,250,880,220\n20,1200,300,1100,275",
    "turned": "Ambient (°C),Leaving water (°C),,,\n,10,,20,\n,Cap. (kW),COP,Cap. (kW),COP\n"
    "30,1000,4,1200,4\n40,880,4,1100,4",
    "footnotes": HEAD + "10,30,1000,250\n10,40,880*,220\n20,30,1200,300\n20,40,1100,275\n"
    "1. Rated to AHRI\n5 K between inlet and outlet",
    "two pages": f"{HEAD}10,30,1000,250\n10,40,880,220\n{HEAD}20,30,1200,300\n20,40,1100,275",
    "split power": "LWT (°C),OAT (°C),Capacity (kW),Compressors (kW),Condenser fans (kW)\n"
    "10,30,1000,230,20\n10,40,880,200,20\n20,30,1200,280,20\n20,40,1100,255,20",
    "wide": "LWT (°C),CAPACITY AT 30 °C (KW),KW AT 30 °C,CAPACITY AT 40 °C (KW),KW AT 40 °C\n"
    "10,1000,250,880,220\n20,1200,300,1100,275",
}


@pytest.fixture
def read(tmp_path):
    def written(text, file="data.csv", name=None):
        (tmp_path / file).write_text(text, encoding="utf-8")
        return read_performance(tmp_path / file, name)

    return written


def at(data, leaving, condenser):
    """Its capacity and its power at full load [kW]."""
    rated = rating_of(data, np.array(condenser), np.array(leaving))
    most = rated.full_capacity
    return most.item() / 1e3, rated.power(most, most).item() / 1e3


@pytest.mark.parametrize("form", TABLES)
def test_each_form_of_a_table_gives_the_same_map(read, form):
    data = read(TABLES[form])
    assert at(data, 10, 40) == pytest.approx((880, 220))
    assert at(data, 15, 35) == pytest.approx((1045, 261.25))
    assert not data.water_cooled


@pytest.mark.parametrize(
    "other",
    [
        *("Fan power (kW)", "Compressor power (kW)", "Pump power (kW)", "Power factor"),
        *("Glycol (%)", "Fan speed (%)", "RH %", "Ambient WB (°C)", "Leaving air (°C)"),
        *("Free cooling capacity (kW)", "Heat recovery capacity (kW)", "Condensing temp (°C)"),
    ],
)
@pytest.mark.parametrize(("power", "value"), [("COP", 4), ("Power incl. fans (kW)", 125)])
def test_a_column_that_only_sounds_like_one_of_ours_is_not_read(read, other, power, value):
    data = read(f"{other},LWT (°C),OAT (°C),Capacity (kW),{power}\n30,7,35,500,{value}")
    assert (at(data, 7, 35), data.notes) == (pytest.approx((500, 125)), ())


def test_cooling_water_is_the_condensers_and_missing_fans_are_told(read):
    head = "Chilled water outlet (°C),Cooling water inlet (°C),Cooling water outlet (°C),"
    data = read(head + "Capacity (kW),Compressor (kW)\n7,30,35,500,90")
    assert (data.water_cooled, list(data.condenser), data.notes) == (True, [30], ())
    data = read(HEAD.replace("Power", "Compressor") + "7,35,500,150", "air.csv")
    assert data.notes == ("its power leaves out the fans",)


def test_a_workbook_is_chosen_from_by_sheet_or_by_model(tmp_path, read):
    book = openpyxl.Workbook()
    for title, size in (("Small", 500), ("Large", 900)):
        sheet = book.create_sheet(title)
        sheet.append(["Leaving water (°C)", "Condenser water in (°C)", "Capacity (kW)", "COP"])
        sheet.append([7, 29, size, 6.25])
    book.save(tmp_path / "data.xlsx")
    data = read_performance(tmp_path / "data.xlsx", "large")
    assert (data.water_cooled, at(data, 7, 29)) == (True, pytest.approx((900, 144)))
    with pytest.raises(InputError, match="2 of its sheets have a table"):
        read_performance(tmp_path / "data.xlsx")
    models = f"Model,{HEAD}X1,7,35,500,160\nX2,7,35,900,290\n,7,40,840,310"
    assert at(read(models, name="x2"), 7, 40) == pytest.approx((840, 310))


def test_a_point_that_is_left_out_is_filled_in_and_a_dash_cannot_be_run(read):
    three = TABLES["plain"].rpartition("\n")[0]
    short, dashed = read(three), read(three + "\n20,40,-,-", "dashed.csv")
    assert 900 < at(short, 20, 40)[0] < 1200 * (1 - 10 * 0.0125)
    assert short.notes == ("1 of its 4 points are filled in from the others",)
    assert at(dashed, 20, 40) == (0, 0)
    assert "no capacity at 1 of its points" in dashed.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEAD + "7,35,#REF!,160", 'line 2: "#REF!" under "capacity (kw)" is not a number'),
        (HEAD + "7,35,,160", "is not a number"),
        (HEAD + "7,35,500,160\n7,35,510,160", "line 3: it has the same temperatures as line 2"),
        (HEAD + "44,95,500,160", "its condenser runs from 95.0 to 95.0 °C"),
        (HEAD + "7,35,160,500", "its COP at full load is about 0.32"),
        (HEAD.replace(" (kW)", "") + "7,35,500,160", '"capacity" states no unit'),
        ("LWT (°C),Capacity (kW),COP\n7,500,3", "no column has the condenser's entering air"),
        ("LWT (°C),OAT (°C),Capacity (kW),EER\n7,35,500,10.2", "could be in either unit"),
        ("LWT (°C),OAT (°C),Capacity (TR),EER\n7,35,150,3.6", "could be in either unit"),
        (HEAD + "7,35,50O,160", 'line 2: "50O" under "capacity (kw)" is not a number'),
        (HEAD + "7,35,5000,160", "line 2: its COP of 31.2 is above a Carnot cycle's"),
        (HEAD + "7,35,500,160\n7,45,630,200", "line 3: it has 26% more capacity than line 2"),
        ("LWT (°C),Condensing (°C),Capacity (kW),COP\n7,45,500,3", "no column has the condenser"),
        ("LWT (°F),Condenser return (°F),Tons,COP\n44,95,500,6", "no column has the condenser"),
        (
            "LWT (°C),Condenser water leaving (°C)\n,35,\n,Capacity (kW),COP\n7,500,6",
            "is not the air or the water that enters the condenser",
        ),
        (
            f"{HEAD}7,35,500,160\n{HEAD.replace('°C', '°F')}44,70,550,120",
            "line 3: these headings are not those of line 1",
        ),
        ("time,power\n0,5", "has no selection table's headings"),
    ],
)
def test_a_faulty_table_gets_its_cause(read, text, cause):
    with pytest.raises(InputError, match=rf"data\.csv.*{re.escape(cause)}"):
        read(text)


@pytest.mark.parametrize(
    ("old", "new", "name", "cause"),
    [
        ("", "", None, "it has 3 chillers"),
        ("", "", "Air scroll", 'no chiller called "Air scroll"'),
        ("600000,", "600 kW,", "Air screw", 'line 3: "Air screw": its Reference Capacity is'),
        ("Cubic, Air part load", "Cubic, Other", "Air screw", '"Air part load" is not in the file'),
        ("Curve:Cubic,", "Table:Lookup,", "Air screw", 'a "Table:Lookup" cannot be used here'),
        ("AirCooled", "EvaporativelyCooled", "Air screw", "cannot be modelled"),
        ("Electric:EIR,", "ConstantCOP,", "Air screw", 'this is a "Chiller:ConstantCOP"'),
        ("0.085, 0.1,", "0.085, 0.001,", "Centrifugal", "its condenser flow is far too small"),
        ("Water EIR, Leaving", "Absurd, Leaving", "Centrifugal", "that no chiller has"),
        ("0, 0.3;", "0", "Variable speed", "the file ends within this curve"),
    ],
)
def test_a_faulty_idf_gets_its_cause(read, old, new, name, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(ABSURD + IDF.replace(old, new), "data.idf", name)


def test_a_curve_that_falls_to_no_power_is_held_at_carnots(read):
    data = read(IDF.replace("load, 0.12, 0.55", "load, -0.3, 0.97"), "data.idf", "Air screw")
    rated = rating_of(data, np.array(46.0), np.array(7.0))
    cooling = 0.3 * rated.full_capacity
    assert cooling / rated.power(cooling, rated.full_capacity) == pytest.approx(280.15 / 39)
    assert "impossibly low" in data.notes[0]


def rs0001():
    """Two flows, two leaving temperatures, two of air, two pressures and two stages."""
    flow, leaving, air, thick, stage = np.indices((2,) * 5).reshape(5, -1)
    cooling = 5e5 * (1 + stage) * (0.9 + 0.1 * flow + 0.2 * leaving - 0.1 * air + 0.05 * thick)
    grid = {
        "evaporator_liquid_volumetric_flow_rate": [0.02, 0.06],
        "evaporator_liquid_leaving_temperature": [280.15, 290.15],
        "condenser_air_entering_drybulb_temperature": [298.15, 318.15],
        "condenser_air_entering_relative_humidity": [0.4],
        "ambient_pressure": [80000, 101325],
        "compressor_sequence_number": [1, 2],
    }
    values = {"net_evaporator_capacity": list(cooling), "input_power": list(cooling / (4 - stage))}
    return {
        "metadata": {"schema": "RS0001", "schema_version": "3.0.0"},
        "performance": {
            "condenser_type": "AIR",
            "cycling_degradation_coefficient": 0.2,
            "performance_map_cooling": {"grid_variables": grid, "lookup_variables": values},
            "performance_map_standby": {"lookup_variables": {"input_power": [2000]}},
        },
    }


def test_a_map_of_several_flows_gives_its_limits_and_is_read_at_the_design_flow(tmp_path):
    (tmp_path / "map.json").write_text(json.dumps(rs0001()))
    keys = {"performance": str(tmp_path / "map.json"), "design_flow": "50 L/s", "min_flow": "auto"}
    plant = rig([Duty(keys, 7, 25, 4.17e6 * 5 * flow) for flow in (0.07, 0.015)])
    assert plant["CH0.capacity"] == pytest.approx(1000 * (0.9 + 0.075 + 0.05))
    share = plant["CH1.cooling"] / 512.5
    cycling = 512.5 / 4 * share / (1 - 0.2 * (1 - share)) + 2 * (1 - share)
    assert plant["CH1.power"] == pytest.approx(cycling, rel=0.002)
    plant.step(40)
    logged = [each[1:] for each in plant.logged("plant")]
    assert logged == [("CH0", "ran above max_flow"), ("CH1", "tripped")]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"RS0001"', '"RS0004"', 'this is ASHRAE 205\'s "RS0004", and a chiller is RS0001'),
        ('"3.0.0"', '"999.2.2"', 'version "999.2.2" of the schema is not supported'),
        ('"AIR"', '"EVAPORATIVE"', 'a condenser of the type "EVAPORATIVE" cannot be modelled'),
        ("[1, 2]", "[1, 2, 3]", "net_evaporator_capacity: it has 32 values, and the grid has 48"),
        ("[280.15, 290.15]", "[290.15, 280.15]", "leaving_temperature: its values do not rise"),
        ("[280.15, 290.15]", "[7, 17]", "its leaving water runs from -266.1 to -256.1 °C"),
        ("[450000.0", "[NaN", 'value 1 is "nan"'),
        ('"ambient_pressure"', '"pressure"', "grid_variables.ambient_pressure: this is missing"),
        ("]}}}}", "]}", "line 1: this is not valid JSON"),
    ],
)
def test_a_faulty_205_file_gets_its_cause(read, old, new, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(json.dumps(rs0001()).replace(old, new), "data.json")


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("10,30,990,250\n20,30,1,200,300", "line 3: the row has more cells than the headings"),
        ("10,30,990,250,1,1,1,1,1,1,1\n" * 4900, "over 5,000 rows or 50,000 cells"),
    ],
    ids=["a bare comma for thousands", "too large"],
)
def test_a_table_that_overflows(read, rows, cause):
    with pytest.raises(InputError, match=cause):
        read(HEAD + rows, "data.csv")


def test_cbor_is_refused_with_a_way_to_convert_it(read):
    with pytest.raises(InputError, match="cbor2"):
        read("x", "data.a205.cbor")
