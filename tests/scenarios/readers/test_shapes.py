"""The same two points, laid out in the ways that exports have."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from plant.base.errors import InputError
from scenarios.readers.trends import TrendOptions, read_trends
from tests.cases import shared

START = datetime.datetime(2025, 7, 21, 12, tzinfo=datetime.UTC)
TIMES = [START + datetime.timedelta(minutes=5 * i) for i in range(4)]
TEMP, FLOW = [68.5, 69.0, 70.25, 68.0], [1200.0, 1250.0, 990.0, 1100.0]


def rows(*forms):
    """Each form filled in for each sample: t is its time, a and b its values, i its number."""
    samples = enumerate(zip(TIMES, TEMP, FLOW, strict=True))
    return "".join(
        form.format(t=t, iso=f"{t:%Y-%m-%d %H:%M:%S}", a=a, b=b, i=i + 1) + "\n"
        for i, (t, a, b) in samples
        for form in forms
    )


WIDE = rows("{iso},{a},{b}")
NAMES, UNITS = ("Temp", "Flow"), ("degF", "gpm")
SHAPES = {
    "units in headings": ("Time,Temp (°F),Flow [gal/min]\n" + WIDE, NAMES, UNITS),
    "full-width units": ("Time,Temp \uff08°F\uff09,Flow【gpm】\n" + WIDE, NAMES, UNITS),
    "units in cells": ("Time,Temp,Flow\n" + rows("{iso},{a} deg F,{b}GPM"), NAMES, UNITS),
    "names over units": (",Temp,Flow\nTime,°F,gpm\n" + WIDE, NAMES, UNITS),
    "unnamed time": ("Plant\n,Temp,Flow\n,°F,gpm\n" + WIDE, NAMES, UNITS),
    "foreign time": ("Czas,Temp,Flow\n" + WIDE, NAMES, ("", "")),
    "no header": (WIDE, ("column 2", "column 3"), ("", "")),
    "data logger": (
        '"TOA5","Plant","CR1000","5021"\n"TIMESTAMP","RECORD","Temp","Flow"\n'
        '"TS","RN","Deg F","gpm"\n"","","Avg","Avg"\n' + rows('"{iso}",{i},{a},{b}'),
        NAMES,
        UNITS,
    ),
    "numbered rows": (
        'Plot Title: 1\n"#","Date Time, GMT+00:00","Temp, °F","Flow, gpm"\n'
        + rows("{i},{t:%m/%d/%y %I:%M:%S %p},{a},{b}"),
        NAMES,
        UNITS,
    ),
    "particulars above": (
        "Gateway,Serial,Interval\nG1,1234,5\n\n,,,Topic 1,Topic 2\n,,,1617,1621\n\n"
        "Error,UTC Offset (Minutes),Local Time Stamp,Temp (degF),Flow (gpm)\n"
        + rows("0,-300,{t:%Y-%m-%d} 07:{t:%M},{a},{b}"),
        NAMES,
        UNITS,
    ),
    "period above": (
        "Start Time,End Time\n2025-07-21 12:00,2025-07-21 13:00\n\nTime,Temp,Flow\n" + WIDE,
        NAMES,
        ("", ""),
    ),
    "legend": (
        '"Key      Name:Suffix      Trend Definitions Used"\n"Point_1:","Temp","","5 minutes"\n'
        '"Point_2:","Flow","","COV"\n"Date Range:","7/21/2025 00:00:00 - 7/21/2025 23:59:59"\n""\n'
        '"<>Date","Time","Point_1","Point_2"\n'
        + rows('"{t:%m/%d/%Y}","{t:%H:%M:%S}","{a}","{b}"')
        + ' " ***** End of Report *****"',
        NAMES,
        ("", ""),
    ),
    "one below another": (
        '"Point Name:","Temp"\n"Trend Every:","5 Minutes"\n\n'
        + rows("{t:%m/%d/%Y},{t:%H:%M:%S},{a}, -N-   NONE")
        + ' ******\n"Point Name:","Idle"\nNo data in range specified.\n'
        + '"Point Name:","Flow"\n"Trend Every:","5 Minutes"\n\n'
        + rows("{t:%m/%d/%Y},{t:%H:%M:%S},{b}, -N-   NONE"),
        NAMES,
        ("", ""),
    ),
    "titled blocks": (
        "Temp\nTime,Value (°F)\n"
        + rows("{iso},{a}")
        + "\nFlow\nTime,Value (gpm)\n"
        + rows("{iso},{b}"),
        NAMES,
        UNITS,
    ),
    "page breaks": (
        "Plant report\nTime,Temp,Flow\n"
        + WIDE.replace("2025-07-21 12:10", "Page 2\nTime,Temp,Flow\n2025-07-21 12:10"),
        NAMES,
        ("", ""),
    ),
    "a time for each": (
        "Temp,,Flow,\nTime,Value,Time,Value\n" + rows("{iso},{a},{iso},{b}"),
        NAMES,
        ("", ""),
    ),
    "a named time for each": (
        "Temp Time,Temp,Flow Time,Flow\n" + rows("{iso},{a},{iso},{b}"),
        NAMES,
        ("", ""),
    ),
    "grouped headings": (
        "Time,CH1,,CH2\n,Temp,Flow,Temp\n" + rows("{iso},{a},{b},1"),
        ("CH1 Temp", "CH1 Flow"),
        ("", ""),
    ),
    "groups above": (
        ",CH1,,CH2,\nTime,Temp,Flow,Temp,Flow\n" + rows("{iso},{a},{b},1,2"),
        ("CH1 Temp", "CH1 Flow"),
        ("", ""),
    ),
    "one unit under each name": (
        ",CH1,CH2\nTime,kW,kW\n" + WIDE,
        ("CH1 kW", "CH2 kW"),
        ("kW",) * 2,
    ),
    "flags for each": (
        "Time,Temp,Temp Status,Flow,Flow Status\n" + rows("{iso},{a},{{ok}},{b},Good"),
        NAMES,
        ("", ""),
    ),
    "long, with paths": (
        "Date / Time,Name Path Reference,Object Name,Object Value\n"
        + rows("{iso},NAE:N2.AI1,Temp,{a} deg F", "{iso},NAE:N2.AI2,Flow,{b} gpm"),
        NAMES,
        UNITS,
    ),
    "long, name first": (
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
        + rows(
            '"Temp";"{t:%d.%m.%Y %H:%M:%S}";{a};1;4585{i}',
            '"Flow";"{t:%d.%m.%Y %H:%M:%S}";{b};1;4585{i}',
        ),
        NAMES,
        ("", ""),
    ),
    "long, point by point": (
        "entity_id,state,last_changed\n"
        + rows("Temp,{a},{t:%Y-%m-%dT%H:%M:%S}.000Z")
        + rows("Flow,{b},{t:%Y-%m-%dT%H:%M:%S}.000Z"),
        NAMES,
        ("", ""),
    ),
    "long, annotated": (
        "#datatype,string,long,dateTime,dateTime,double,string\n"
        ",result,table,_start,_time,_value,_field\n"
        + rows(",_result,0,2025-07-21T00:00:00Z,{iso}Z,{a},Temp")
        + rows(",_result,1,2025-07-21T00:00:00Z,{iso}Z,{b},Flow"),
        NAMES,
        ("", ""),
    ),
    "long, by two keys": (
        "ts,Equipment,Point,Value,Unit,Quality\n"
        + rows("{iso},CH1,Temp,{a},°F,192", "{iso},CH1,Flow,{b},gpm,192", "{iso},CH2,Temp,1,°F,0"),
        ("CH1 Temp", "CH1 Flow"),
        UNITS,
    ),
    "long, unnamed key": (
        "Time,Chiller,Temp,Flow\n" + rows("{iso},1,{a},{b}", "{iso},2,1,2"),
        ("Temp (Chiller 1)", "Flow (Chiller 1)"),
        ("", ""),
    ),
    "devices in turn": (
        "timestamp, name, uuid, index, Temp, Flow [gpm]\n"
        + rows(
            "{t:%Y/%m/%d %H:%M:%S}.000, NVIDIA B200, GPU-aa11, 0, {a}, {b} gpm",
            "{t:%Y/%m/%d %H:%M:%S}.004, NVIDIA B200, GPU-bb22, 1, [N/A], 2 gpm",
        ),
        ("Temp (index 0)", "Flow (index 0)"),
        ("", "gpm"),
    ),
    "unnamed devices in turn": (
        "timestamp, name, Temp, Flow\n"
        + rows("{iso}.000, NVIDIA B200, {a}, {b}", "{iso}.004, NVIDIA B200, 1, 2"),
        ("Temp (device 0)", "Flow (device 0)"),
        ("", ""),
    ),
    "long, polled in turn": (
        "Time,Where,Temp,Flow\n" + rows("{iso}.000,North,{a},{b}", "{iso}.030,South,1,2"),
        ("Temp (North)", "Flow (North)"),
        ("", ""),
    ),
    "lined up": (
        "#Date       Time        gpu   Temp   Flow\n#YYYYMMDD   HH:MM:SS    Idx      F    gpm\n"
        + rows(" {t:%Y%m%d}   {t:%H:%M:%S}      0   {a}   {b}"),
        NAMES,
        UNITS,
    ),
    "date in parts": (
        "Year,Month,Day,Hour,Minute,Temp,Flow\n" + rows("2025,7,21,12,{t.minute},{a},{b}"),
        NAMES,
        ("", ""),
    ),
    "date only where it changes": (
        "Date,Time,Temp,Flow\n2025-07-21" + rows(",{t:%H:%M},{a},{b}"),
        NAMES,
        ("", ""),
    ),
    "time across": (
        "Point,Unit," + ",".join(f"{t:%Y-%m-%d %H:%M}" for t in TIMES) + "\n"
        f"Temp,°F,{','.join(map(str, TEMP))}\nFlow,gpm,{','.join(map(str, FLOW))}\n",
        NAMES,
        UNITS,
    ),
    "a row for each day": (
        "Date,Channel,Units,12:00,12:05,12:10,12:15\n"
        f"7/21/2025,Temp,degF,{','.join(map(str, TEMP))}\n"
        f"7/21/2025,Flow,gpm,{','.join(map(str, FLOW))}\n",
        NAMES,
        UNITS,
    ),
    "each line one cell": ('"Time,Temp,Flow"\n' + rows('"{iso},{a},{b}"'), NAMES, ("", "")),
    "summaries": (
        "Time,Temp,Flow\nMinimum,68,990\n" + WIDE + "\nAverage,69,1135\n4 rows returned\n",
        NAMES,
        ("", ""),
    ),
    "grouped thousands": (
        "Zeit;Temp;Flow\n"
        + rows("{t:%d.%m.%Y %H:%M};{a}!;{b:,.0f}")
        .replace(",", "'")
        .replace("'", ".")
        .replace(".5!", ",5")
        .replace(".0!", "")
        .replace(".25!", ",25"),
        NAMES,
        ("", ""),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_shapes(logs, either_way, shape):
    text, names, units = SHAPES[shape]
    columns = logs(text, timezone="UTC").columns
    assert set(names) <= set(columns)
    for name, unit, values in zip(names, units, (TEMP, FLOW), strict=True):
        assert columns[name].time.tolist() == [time.timestamp() for time in TIMES]
        assert (columns[name].values.tolist(), columns[name].unit) == (values, unit)


@pytest.mark.parametrize(
    "shape", ["data logger", "one below another", "flags for each", "long, name first"]
)
def test_counters_and_flags_are_not_points(logs, shape):
    assert tuple(logs(SHAPES[shape][0]).columns) == NAMES


@pytest.mark.parametrize(
    ("title", "name"),
    [
        ("", "log"),
        ("history:Plant/Supply\n\n", "Plant/Supply"),
        ("Monthly report\nCampus / Plant / Supply\nFrom: 1 July\n", "Campus / Plant / Supply"),
    ],
)
def test_a_lone_value_is_named_by_its_title_or_its_file(logs, title, name):
    assert list(logs(title + "Timestamp,Value\n" + rows("{iso},{a}")).columns) == [name]


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Exported for the chiller study"])
    for name, values in (("Temp", TEMP), ("Speed", [0.5, 0.125, 1, 0])):
        sheet = book.create_sheet(name)
        sheet.append([None, "Date", "Time", "Value"])
        for time, value in zip(TIMES, values, strict=True):
            sheet.append([None, time.date(), time.time(), value])
            sheet.cell(sheet.max_row, 4).number_format = "0%" if name == "Speed" else "0"
    book.save(tmp_path / "log.xlsx")
    read = read_trends([tmp_path / "log.xlsx"], TrendOptions("UTC"))
    speed, temp = read.columns["Speed"], read.columns["Temp"]
    assert (speed.values.tolist(), speed.unit) == ([50, 12.5, 100, 0], "%")
    assert temp.values.tolist() == TEMP
    assert temp.time.tolist() == [time.timestamp() for time in TIMES]
    assert "holds no log" in read.notes[0]
    (tmp_path / "cut.xlsx").write_bytes((tmp_path / "log.xlsx").read_bytes()[:-300])
    with pytest.raises(InputError, match=r"cut\.xlsx: the workbook is damaged"):
        read_trends([tmp_path / "cut.xlsx"], TrendOptions())


EXPORTS = {
    "clean.csv": "temp flow running",
    "siemens.csv": "temp flow running",
    "long.csv": "temp flow running",
    "european.csv": "temp flow running",
    "titled.xlsx": "temp flow running",
    "niagara-supply-temp.csv": "temp",
    "niagara-flow.csv": "flow",
    "webctrl-supply-temp.csv": "temp",
}


@pytest.fixture(scope="module")
def clean():
    frame = pd.read_csv(
        shared("exports/clean.csv"), names=["t", "temp", "flow", "running"], header=0
    )
    frame["running"] = (frame["running"] == "ON") * 1.0
    return frame.set_index(pd.to_datetime(frame["t"], utc=True).map(pd.Timestamp.timestamp))


@pytest.mark.parametrize("name", EXPORTS)
def test_the_sample_exports(clean, either_way, name):
    read = read_trends([shared(f"exports/{name}")], TrendOptions("America/Chicago"))
    for series, point in zip(read.columns.values(), EXPORTS[name].split(), strict=True):
        truth, known, rounding = clean[point].dropna(), ~np.isnan(series.values), 0
        if series.unit == "degC":
            truth, rounding = (truth - 32) / 1.8, 0.0051
        elif series.unit == "m3/h":
            truth, rounding = truth * 0.22712470704, 0.051
        assert series.time[known].tolist() == truth.index.tolist()
        assert series.values[known] == pytest.approx(truth.to_numpy(), abs=rounding)
        assert not series.on_change


def test_the_sample_logged_on_change(clean):
    (series,) = read_trends(
        [shared("exports/epoch-supply-temp.csv")], TrendOptions()
    ).columns.values()
    assert series.values.tolist() == clean["temp"][series.time].tolist()
    assert np.abs(series.at(clean.index.to_numpy()) - clean["temp"]).max() < 0.2
