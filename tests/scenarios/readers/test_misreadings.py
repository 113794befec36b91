"""Logs that invite a plausible wrong reading: each gives the right one, or a message."""

import datetime

import numpy as np
import pytest

from plant.base.errors import InputError

pytestmark = pytest.mark.usefixtures("either_way")
CHICAGO = "America/Chicago"


def log(heading, *cells):
    return f"Time,{heading}\n" + "".join(
        f"2024-07-14 12:{i:02},{cell}\n" for i, cell in enumerate(cells)
    )


def times(read):
    (series,) = read.columns.values()
    return [f"{datetime.datetime.fromtimestamp(t, datetime.UTC):%d %H:%M}" for t in series.time]


def values(read):
    return {
        name: [None if np.isnan(v) else v for v in s.values] for name, s in read.columns.items()
    }


@pytest.mark.parametrize("name", ["T (F)", "Ts (C)", "T101", "T_1", "T (supply)"])
@pytest.mark.parametrize("text", [log("{}", 44, 45), "t,{}\n0,44\n60,45\n"])
def test_a_temperature_is_not_a_clock(logs, name, text):
    (series,) = logs(text.format(name)).columns.values()
    assert (series.values.tolist(), series.step) == ([44, 45], 60)


@pytest.mark.parametrize("second", [1, 1000])
def test_unix_times_that_a_spreadsheet_rounded_are_refused(logs, second):
    rows = (f"{(1762020000 + 600 * i) * second:.5E},5\n" for i in range(60))
    with pytest.raises(InputError, match="lost its last digits"):
        logs("time,p\n" + "".join(rows))


def test_no_column_vanishes_without_a_note(logs):
    rows = (f"{i},{60 * i},2024-01-20,fine,Good,5,stray" for i in range(4))
    read = logs(log("Record,Elapsed,Serviced,Comment,Quality,p", *rows))
    assert list(read.columns) == ["p"]
    for name in ("Record", "Elapsed", "Serviced", "Comment", "Quality", "stray"):
        assert f'"{name}"' in " ".join(read.notes)


@pytest.mark.parametrize(
    ("heading", "form", "am", "pm"),
    [
        ("Date,Time,AM/PM", "7/14/2024,{0},{1}", "AM", "PM"),
        ("Time,", "7/14/2024 {0},{1}", "a.m.", "p.m."),
        ("Time", "2024/07/14 {1} {0}:00", "上午", "下午"),
        ("Time", "2024年7月14日 {1}{0}", "午前", "午後"),
        ("Time", "2024. 7. 14. {1} {0}", "오전", "오후"),
        ("Time", "2024/07/14 {0} {1}", "上午", "下午"),
        ("Date,Time", "2024/07/14,{1} {0}", "午前", "午後"),
    ],
)
def test_morning_and_afternoon(logs, heading, form, am, pm):
    stamps = [("12:15", am), ("11:00", am), ("12:15", pm), ("01:00", pm)]
    read = logs(f"{heading},p\n" + "".join(f"{form.format(*each)},1\n" for each in stamps))
    assert times(read) == ["14 00:15", "14 11:00", "14 12:15", "14 13:00"]


@pytest.mark.parametrize("form", ["μμ {}", "{} μμ", "{} nachm", "{}P", "{} IST", "晚上 {}"])
@pytest.mark.parametrize(("heading", "gap"), [("Time", " "), ("Date,Time", ",")])
def test_an_unexplained_word_in_a_time_is_refused(logs, form, heading, gap):
    rows = "".join(f"2024/07/14{gap}{form.format(f'01:0{i}')},{i}\n" for i in range(5))
    with pytest.raises(InputError, match="time"):
        logs(f"{heading},p\n{rows}", timezone=CHICAGO)


def hourly(heading, hours):
    return f"Date,{heading},p\n" + "".join(f"7/14/2024,{hour},5\n" for hour in hours)


@pytest.mark.parametrize("heading", ["Hour Ending", "HE", "hour_end"])
def test_hour_ending(logs, heading):
    assert times(logs(hourly(heading, range(1, 25))))[::23] == ["14 01:00", "15 00:00"]


@pytest.mark.parametrize(
    "text",
    [
        hourly("Hour Ending", range(1, 26)),
        hourly("Hour", [f"HE{hour}" for hour in range(1, 25)]),
        hourly("Interval", range(1, 9)),
        hourly("Godzina", range(1, 25)),
        "Date," + ",".join(f"HE{hour}" for hour in range(1, 25)) + "\n7/14/2024" + ",5" * 24 + "\n",
    ],
    ids=["25 hours", "words", "intervals", "foreign", "across"],
)
def test_hours_do_not_become_points(logs, text):
    with pytest.raises(InputError, match=r"as the hour|no time of day"):
        logs(text)


@pytest.mark.parametrize("above", ["Timestamp {},p\n", "Time zone: {}\n\nTime,p\n"])
@pytest.mark.parametrize(
    ("label", "given", "utc"),
    [
        ("(UTC-05:00) Eastern Time (US & Canada)", "America/New_York", "16:00"),
        ("(UTC-05:00) Eastern Time (US & Canada)", "UTC-05:00", "17:00"),
        ("(UTC-06:00) Central Time (US & Canada)", None, "17:00"),
        ("(UTC-06:00) Central America", "America/Guatemala", "18:00"),
        ("(UTC-07:00) Arizona", "America/Denver", "19:00"),
        ("(GMT+01:00) Berlin", CHICAGO, "10:00"),
        ("(UTC) London", None, "11:00"),
        ("(UTC) Coordinated Universal Time", CHICAGO, "12:00"),
        ("GMT-06:00", CHICAGO, "18:00"),
    ],
)
def test_a_zones_label(logs, above, label, given, utc):
    read = logs(above.format(label) + "2024-07-14 12:00,1\n2024-07-14 12:05,1\n", timezone=given)
    assert times(read)[0] == f"14 {utc}"


def test_a_label_of_an_unknown_place_is_refused(logs):
    with pytest.raises(InputError, match=r"clocks change in summer.\n.*--timezone"):
        logs("Time zone: (UTC+01:00) Mitteleuropa\n" + log("p", 1, 2), timezone=CHICAGO)


@pytest.mark.parametrize("rest", ["", "\n2024-07-14 13:00,3\n"])
def test_dated_rows_of_a_summary(logs, rest):
    summary = "\nAverage\n2024-07-14 12:01,1.5\nDaily total:\n2024-07-14 12:02,99\n"
    read = logs(log("p", 1, 2) + summary + rest)
    assert values(read) == {"p": [1, 2, 3] if rest else [1, 2]}
    assert '"Average"' in " ".join(read.notes)


def test_a_summary_with_no_clear_end_is_refused(logs):
    with pytest.raises(InputError, match=r"line 4.*samples or a summary"):
        logs(log("p", *range(20)).replace("2024-07-14 12:02", "Total\n2024-07-14 12:02"))


@pytest.mark.parametrize(
    "cells",
    [
        ("1 -N-", "0 *F*", "1 *A*"),
        ("ON -N- NONE", "OFF *F* NONE", "ON -N- NONE"),
        ("1 kW OK", "0 kW (Fault)", "1 kW"),
        ("1", "0?", "1"),
    ],
)
def test_flags_behind_a_value(logs, cells):
    read = logs(log("p", *cells))
    assert values(read) == {"p": [1, None, 1]}
    assert read.columns["p"].unit in ("", "kW")


@pytest.mark.parametrize("good", ["OK", "Normal"])
def test_an_unfamiliar_flag_leaves_the_others_in_force(logs, good):
    read = logs(log("p,Status", f"1,{good}", "2,Offline", "3,Odd", "4,Not OK", "5,Held", "6,Odd"))
    assert values(read) == {"p": [1, None, 3, None, 5, 6]}
    assert '"Odd"' in " ".join(read.columns["p"].notes)


def test_a_running_state_is_not_a_flag(logs):
    assert list(logs(log("p,Status", "1,Running", "0,Fault")).columns) == ["p", "Status"]


def test_a_historian_with_a_column_for_each_type(logs):
    rows = "".join(
        f"temp,{1720958400000 + 60000 * i},44.{i},,{code}\nrun,{1720958400000 + 60000 * i},,1,192\n"
        for i, code in enumerate((192, 0, 500))
    )
    read = logs("tagpath,t_stamp,floatvalue,intvalue,dataintegrity\n" + rows)
    assert values(read) == {"temp": [44, None, None], "run": [1, 1, 1]}
    np.testing.assert_array_equal(read.columns["run"].time - 1720958400, [0, 60, 120])


def polled(heading, per_second, start=1762020000):
    """Three GPUs, one below another, with four samples each."""
    rows = (f"{g},{(start + s) * per_second},{100 * s + g}\n" for g in range(3) for s in range(4))
    return f"Gpu_Id,{heading},Watts\n" + "".join(rows)


@pytest.mark.parametrize("start", [1762020000, 0])
@pytest.mark.parametrize(
    ("heading", "per_second"),
    [
        ("TimestampUsec", 10**6),
        ("TIMEMSEC", 1000),
        ("time [µs]", 10**6),
        ("ts_ns", 10**9),
        ("timeMillis", 1000),
    ],
)
def test_a_devices_number_is_not_the_time(logs, heading, per_second, start):
    read = logs(polled(heading, per_second, start))
    assert values(read) == {f"Watts (Gpu_Id {g})": [g, 100 + g, 200 + g, 300 + g] for g in range(3)}
    assert all(s.time.tolist() == [*range(start, start + 4)] for s in read.columns.values())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (polled("Czas", 1), 'line 2: "0" in column "Gpu_Id" is the number of a device'),
        (polled("Czas", 0).replace("Gpu_Id", "Slot"), "line 5: .* is also the time on line 2"),
        (log("p", 1) + "2024-07-14 25:00,2\n2024-07-14 26:00,3\n", "line 3: .* not a time"),
        (
            "Time,p\n" + "".join(f"2024-07-14 12:0{i},1\n,2\n,3\n,4\n" for i in range(4)),
            "line 3: .* not a time",
        ),
        (log("p", 1, 2, 3) + ",4\n" * 20, "line 5: .* not a time"),
    ],
    ids=range(5),
)
def test_a_reading_that_drops_most_rows_is_refused(logs, text, message):
    with pytest.raises(InputError, match=message):
        logs(text)


@pytest.mark.parametrize(
    "stamp", ["2025-06-01T10:00:0{}", "[2025-06-01 10:00:0{}]", "Jun  1 10:00:0{}"]
)
@pytest.mark.parametrize(
    ("header", "row"),
    [
        (["#Entity   POWER    TMPTR", "ID        W        C"], "GPU {}     {:.3f}  60"),
        (["index, power.draw [W], temperature.gpu"], "{}, {:.2f} W, 60"),
    ],
    ids=["dcgmi", "nvidia-smi"],
)
def test_a_tools_output_with_the_time_before_each_line(logs, stamp, header, row):
    lines = (
        f"{stamp.format(s)} {line}\n"
        for s in range(4)
        for line in (*header * (s % 2 == 0), *(row.format(g, 600.5 + 10 * g + s) for g in (0, 1)))
    )
    read = logs("".join(lines), timezone="UTC", start="2025-01-01")
    powers = [each for each in read.columns.values() if each.unit == "W"]
    assert [each.values.tolist() for each in powers] == [
        [600.5 + 10 * g + s for s in range(4)] for g in (0, 1)
    ]
    assert all(each.time.tolist() == [*range(1748772000, 1748772004)] for each in powers)


def test_a_dash_is_a_minus(logs):
    assert values(logs(log("p", "–3.5", "−2", "1"))) == {"p": [-3.5, -2, 1]}
