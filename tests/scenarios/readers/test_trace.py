import datetime
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant.base.errors import InputError
from scenarios.readers.trace import read_trace

FRONTIER = Path(__file__).parents[4] / "shared" / "data" / "frontier" / "cdu-heat.csv"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("trace") / "load.csv"

    def read(text, column=None):
        path.write_text(text, encoding="utf-8")
        return read_trace(path, column)

    return read


def with_times(header, *times):
    return "".join(f"{t}\t{load}\n" for t, load in zip((header, *times), "p123456", strict=False))


@pytest.mark.skipif(not FRONTIER.exists(), reason="the shared data is not beside the checkout")
def test_a_published_file():
    trace = read_trace(FRONTIER, "power*")
    assert trace.values.shape == (5761, 25)
    assert trace.time[[1, -1]].tolist() == [15, 86400]
    assert trace.values.sum(axis=1).max() == pytest.approx(26.6e6, rel=0.002)
    assert (trace.columns[9], trace.unit, trace.notes) == ("power[10]", "", ())


@pytest.mark.parametrize(
    "text",
    [
        "time,power [kW]\n0,1200.5\n60,900\n",
        "time,power_kw\n0,1200.5\n60,900",
        "power (MW),time\n1.2005,0\n0.9,60\n",
        "time;power in kW\n0;1.200,5\n60;900\n",
        "time\tpower/kW\n0\t1\u00a0200,5\n60\t900\n",
        'time,power [kW]\n0,"1,200.5"\n60,900\n',
        '"time","power\n[kW]"\n"0","1200,5"\n"60","900"\n',
        "sep=;\ntime;power [W]\n0;1'200'500\n60;9E5\n",
        "time, power\n0, 1.2005 MW\n60, 900kW\n",
        "time,power\ns,kW\n0,1200.5\n60,900\n",
        "Hall 2, load\nDate,2026-08-07\nRows,2\n\ntime,power [kW]\n0,1200.5\n60,900\n",
        "2026 report,,,\n,,,\n,time,power [kW],\n,0,1200.5,\n,,,\n,60,900,\n,,,\n",
        "time,power [kW],remark\n0,1200.5\n60,900,after the trip\n",
        ",power [kW]\n2026-08-07 16:00,1200.5\n2026-08-07 16:01,900\n",
        "Date,Time,power [kW]\n8/7/2026,4:00 PM,1200.5\n8/7/2026,4:01 PM,900\n",
        "Datum;Uhrzeit;power [kW]\n31.07.2026;23:59;1200,5\n01.08.2026;00:00;900\n",
    ],
)
def test_one_trace_saved_in_many_ways(read, text):
    trace = read(text)
    assert trace.time.tolist() == [0, 60]
    assert trace.values[:, 0] == pytest.approx([1200500, 900000])
    assert (trace.columns, trace.unit, trace.notes) == (("power",), "W", ())


@pytest.mark.parametrize(
    ("heading", "name", "unit", "value"),
    [
        ("load %", "load", "%", 80),
        ("load_pct", "load", "%", 80),
        ("kW", "kW", "W", 80e3),
        ("powerKW", "power", "W", 80e3),
        ("IT kW 15 min", "IT kW 15 min", "W", 80e3),
        ("Power (kW avg)", "Power (kW avg)", "W", 80e3),
        ("power[1]", "power[1]", "", 80),
        ("power[1] [W]", "power[1]", "W", 80),
        ("Hall (C)", "Hall (C)", "", 80),
        ("Row D", "Row D", "", 80),
        ("Row (H)", "Row (H)", "", 80),
        ("power_min", "power_min", "", 80),
        ("17", "17", "", 80),
    ],
)
def test_units_in_headings(read, heading, name, unit, value):
    trace = read(f"time,{heading}\n0,80\n1,80\n")
    assert (trace.columns, trace.unit, trace.values[0, 0]) == ((name,), unit, value)


@pytest.mark.parametrize(
    ("header", "first", "second", "step"),
    [
        ("time [min]", "1", "2.5", 90),
        ("t_ms", "0", "250", 0.25),
        ("hours", "0", "0,5", 1800),
        ("time", "0 s", "2 min", 120),
        ("time", "1762016400", "1762016415", 15),
        ("time", "1762016400000", "1762016400100", 0.1),
        ("time", "20260807160000", "20260807160100", 60),
        ("time [d]", "45962.5", "45962.75", 21600),
        ("time", "23:59:00", "25:00:00.5", 3660.5),
        ("time", "0 days 23:00:00", "1 days 01:00:00", 7200),
        ("time [h:mm]", "0:00", "0:15", 900),
        ("time [mm:ss]", "0:00", "0:15", 15),
        ("time", "11:59 AM", "12:01 PM", 120),
        ("time", "2025-11-02T01:55:00-05:00", "2025-11-02T01:00:00-0600", 300),
        ("time", "2025-11-02T00:00:00Z", "2025-11-02T05:31:00+05:30", 60),
        ("time", "02-Nov-25 1:55:00 AM CDT", "02-Nov-25 1:00:00 AM CST", 300),
        ("time", "2025/11/01 12:00:00.104", "2025/11/01 12:00:01.108", 1.004),
        ("time", "Nov 1, 2025 23:00", "Nov 1, 2025 24:00", 3600),
        ("time", "12/11/2025 9:00", "13/11/2025 9:00", 86400),
        ("time [mm/dd/yyyy]", "01/02/2025", "01/03/2025", 86400),
        ("time [dd/mm/yyyy]", "01/02/2025", "01/03/2025", 28 * 86400),
    ],
)
def test_ways_to_write_the_time(read, header, first, second, step):
    assert read(with_times(header, first, second)).time == pytest.approx([0, step], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "time", "values", "note"),
    [
        ("t,p\n20,3\n10,2\n0,1\n", [0, 10, 20], [1, 2, 3], "newest first"),
        ("t,p\n0,1\n20,3\n10,2\n", [0, 10, 20], [1, 2, 3], "line 4 is one that was out of order"),
        ("t,p\n0,1\n0,1\n10,2\n", [0, 10], [1, 2], "dropped: 1 in all, from line 3"),
        ("t,p\n0,1\n10,N/A\n30,\n40,5\n", [0, 10, 30, 40], [1, 2, 4, 5], "neighbours: 2 in all"),
        ("t,p\n0,\n10,2\n20,NaN\n", [0, 10, 20], [2, 2, 2], "bridged"),
        ("t,p\n0,1\n10,2\nTotal,3\n(2 rows)\n", [0, 10], [1, 2], 'Line 4 ("Total")'),
        ("t,p\n0,1\nt,p\n# restart\n10,2\n", [0, 10], [1, 2], "repeated headers"),
        ("0,1\n10,2\n", [0, 10], [1, 2], "no header"),
        ("step,p\n0,1\n10,2\n", [0, 10], [1, 2], "taken as the time in seconds"),
        ("t,p\n0,100\n10,0", [0, 10], [100, 0], "may be cut short"),
        ("t\tp\n0\t1.250\n10\t1.500\n", [0, 10], [1.25, 1.5], "decimal point"),
        ("t,p\n23:59:50,1\n00:00:00,2\n", [0, 10], [1, 2], "past midnight"),
        ("t,p\n1/2/25 23:59,1\n2/2/25 0:00,2\n", [0, 60], [1, 2], "day first"),
        ("t,p\n1/2/25 23:59,1\n1/3/25 0:00,2\n", [0, 60], [1, 2], "month first"),
    ],
)
def test_repairs_are_noted(read, text, time, values, note):
    trace = read(text)
    assert (trace.time.tolist(), trace.values[:, 0].tolist()) == (time, values)
    assert note in " ".join(trace.notes)


def test_another_column_settles_the_decimal_mark(read):
    assert read("t;p;q\n0;1.234;0,5\n1;987;1\n", "p").values[:, 0].tolist() == [1234, 987]
    assert read("t;p;q\n0;1.234;0.5\n1;987;1\n", "p").values[:, 0].tolist() == [1.234, 987]


WIDE = "time,power[2] [kW],power[1] [W],inlet [°C],use [%]\n0,1,2,30,50\n1,3,4,30,50\n"


def test_choosing_columns(read):
    trace = read(WIDE, "power*")
    assert trace.columns == ("power[2]", "power[1]")
    assert trace.values.tolist() == [[1000, 2], [3000, 4]]
    assert read(WIDE, "power[1]").columns == read(WIDE, "power[1] [W]").columns == ("power[1]",)


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (None, r'power\[2\], power\[1\], inlet, use.*column: "power\*"'),
        ("Power*", r'Did you mean "power\*"'),
        ("usee", 'Did you mean "use"'),
        ("*", '"degC", which is not a unit of load'),
        ("[pu]*", "different units"),
    ],
)
def test_bad_choices(read, column, message):
    with pytest.raises(InputError, match=message):
        read(WIDE, column)


LONG = "t,p\n" + "".join(f"{t},1500\n" for t in range(20))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,p\n0,1\n1,-2\n", 'line 3: "-2" in column "p" is negative'),
        ("t,p\n0,1\n1,inf\n", "line 3: .* not a number"),
        ("t,p\n0,1\n1,about 2\n", "line 3: .* not a number"),
        ("t,p [MW]\n0,1\n1,1e308\n", "line 3: .* too large"),
        ("t,p\n0,1\n0,2\n", "line 3: .* also the time on line 2"),
        ("t,p,q\n0,1,2\n1,1", "line 3: the row is cut short"),
        (LONG[:-3], "line 21: .* looks cut short"),
        (LONG[:-5], "line 21: .* looks cut short"),
        ('t,p\n0,"1"\n1,"2', "line 3: a quotation mark"),
        ("t,p\n0,1,5\n1,2,5\n", "line 2: the row has more cells"),
        ('t,p\n0,"1,234"\n1,987\n', "line 2: .* could be 1234 or 1.234"),
        ("t;p\n0;1.234\n1;987\n", "line 2: .* could be 1234 or 1.234"),
        ("t;p\n0;1,5\n1;2.5\n", "line 3: .* decimal mark"),
        ("t,p\n0,1 kW\n1,2 %\n", "line 3: .* unit of the rest"),
        ("t,p\n0,1 kW\n1,2\n", "line 3: .* unit of the rest"),
        ("t,energy_kWh\n0,1\n1,2\n", "not a unit of load"),
        ("t,p [mW]\n0,1\n1,2\n", "not a unit of load"),
        ("t,p\n01/02/2025,1\n01/03/2025,2\n", "line 2: .* day first or month first"),
        ("t,p\n13/02/2025,1\n02/14/2025,2\n", "line 3: .* like the dates above"),
        ("t,p\n0:00,1\n0:15,2\n", "line 3: .* hours and minutes, or minutes and seconds"),
        ("t,p\n45962.5,1\n45962.51,2\n", "spreadsheet's date"),
        ("t [weeks],p\n0,1\n1,2\n", "unit that is not known"),
        ("t,p\n2026-08-07 16:00Z,1\n2026-08-07 16:01,2\n", "line 3: .* zone"),
        ("t,p\nsoon,1\n1,2\n2,3\n", "line 2: .* not a time"),
        ("t,p\n0,1\n,2\n2,3\n", "line 3: .* not a time"),
        (LONG + "".join(f"{t},\n" for t in range(20, 31)), "line 22: .* for 11 samples"),
        (
            "t,gpu_id,p\n0,a,1\n0.1,b,2\n1,a,1\n1.1,b,2\n",
            r'2 columns of numbers.*\n.*column: "p\*"',
        ),
        ("t,p\n0,1\n", "only one sample"),
        ("t,p\n", "no rows"),
        ("p\n1\n2\n", "no rows"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_files(read, text, message):
    with pytest.raises(InputError, match=message) as caught:
        read(text)
    assert "load.csv" in caught.value.place
    assert caught.value.fix


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.tuples(st.integers(1, 3600), st.integers(0, 10**9)), min_size=2, max_size=8),
    st.datetimes(datetime.datetime(2001, 1, 1), datetime.datetime(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"]),
    st.sampled_from([",.", ".,", " ,"]),
    st.sampled_from(",;\t"),
)
def test_what_is_written_is_read(read, samples, start, dates, marks, separator):
    time = np.cumsum([step for step, _ in samples])
    loads = [cents / 100 for _, cents in samples]
    text = f"time{separator}load\n"
    for seconds, load in zip(time.tolist(), loads, strict=True):
        number = f"{load:,.2f}".translate(str.maketrans(",.", marks))
        text += f'{start + datetime.timedelta(seconds=seconds):{dates}}{separator}"{number}"\n'
    trace = read(text)
    assert trace.time.tolist() == (time - time[0]).tolist()
    assert trace.values[:, 0].tolist() == loads


PIECES = [*',,,;\t\n\n\n"#-.: ', "0", "1", "15", "time", "kW", "1e308", "2026-08-07", "sep=", "NaN"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.sampled_from(["", "t,p\n", "t,p\n0,1\n"]), st.lists(st.sampled_from(PIECES), max_size=20))
def test_any_text_gives_a_valid_trace_or_a_message(read, start, pieces):
    try:
        trace = read(start + "".join(pieces))
    except InputError:
        return
    assert trace.time[0] == 0
    assert (np.diff(trace.time) > 0).all()
    assert (np.isfinite(trace.values) & (trace.values >= 0)).all()


def test_devices_that_take_turns_are_a_column_each(read):
    text = "timestamp, index, power.draw [W], temperature.gpu\n" + "".join(
        f"2025/11/01 12:00:0{second}.{100 + gpu}, {gpu}, {100 * (gpu + 1)} W, 40\n"
        for second in range(3)
        for gpu in range(2)
    )
    trace = read(text, "power*")
    assert trace.columns == ("power.draw (index 0)", "power.draw (index 1)")
    assert trace.values.tolist() == [[100, 200]] * 6


def test_a_trace_through_the_repeated_hour(tmp_path):
    path = tmp_path / "load.csv"
    path.write_text("t,p\n2025-11-02 01:30,1\n2025-11-02 01:00,2\n2025-11-02 02:00,3\n")
    with pytest.raises(InputError, match="timezone: America/Chicago"):
        read_trace(path, None)
    assert read_trace(path, None, "America/Chicago").time.tolist() == [0, 1800, 5400]
