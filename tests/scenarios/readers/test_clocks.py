import datetime
from zoneinfo import ZoneInfo

import numpy as np
import openpyxl
import pytest

from plant.base.errors import InputError
from scenarios.readers.trends import TrendOptions, read_trends

CHICAGO = "America/Chicago"


def epoch(text):
    return datetime.datetime.fromisoformat(text).timestamp()


def log(*times, heading="time"):
    return f"{heading}\tp\n" + "".join(f"{time}\t{i}\n" for i, time in enumerate(times))


@pytest.mark.parametrize(
    "stamp",
    [
        "2025-07-21T17:30:00Z",
        "2025-07-21 12:30",
        "2025-07-21 23:00:00.000+0530",
        "2025-07-21 12:30:00 -0500 CDT",
        "2025-07-21T12:30:00-05:00 Chicago",
        "2025-07-21 19:30:00 Europe/Berlin",
        "2025-07-21_12-30-00",
        "7/21/2025 12:30:00\u202fPM",
        "7/21/25, 1:30 p.m. EDT",
        "21.07.2025 / 12:30:00",
        "21.7.2025 12.30",
        "21-Jul-25 12:30:00 PM CDT",
        "21 juil. 2025 12:30",
        "21. Juli 2025 19:30 MESZ",
        "Monday, July 21st, 2025 12:30 PM",
        "Mon Jul 21 12:30:00 CDT 2025",
        "Mon, 21 Jul 2025 17:30:00 GMT",
        "12:30:00 21/07/2025",
        "2025年7月21日 12:30",
        "20250721T173000Z",
        "20250721123000",
        "1753119000",
        "1753119000000",
        "1753119000000000000",
    ],
)
def test_spellings_of_one_instant(logs, stamp):
    read = logs(log(stamp), timezone=CHICAGO)
    assert (read.clock, read.columns["p"].time[0]) == ("utc", epoch("2025-07-21T17:30Z"))


def test_a_spreadsheets_days(logs):
    read = logs(log("45859.520833", "45859.524306"), timezone=CHICAGO)
    assert read.columns["p"].time.tolist() == [epoch(f"2025-07-21T17:{m}Z") for m in (30, 35)]


@pytest.mark.parametrize(
    ("times", "options", "first"),
    [
        (["01/02/2025 00:00"], {"day_first": True}, "2025-02-01"),
        (["01/02/2025 00:00"], {"month_first": True}, "2025-01-02"),
        (["25-02-01 00:00"], {"year_first": True}, "2025-02-01"),
        (["01/02/2025 00:00", "13/02/2025 00:00"], {}, "2025-02-01"),
        (["01/02/2025 00:00", "01/02/2025 23:55", "02/02/2025 00:00"], {}, "2025-02-01"),
        (
            ["11/1/2025 0:00", "11/1/2025 23:55", "11/2/2025 0:00"],
            {"day_first": True},
            "2025-11-01",
        ),
        (
            ["1/2/2025 0:00", "1/2/2025 23:55", "1/3/2025 0:00", "1/6/2025 0:00", "1/6/2025 0:05"],
            {},
            "2025-01-02",
        ),
        (["01.04.98 00:00"], {"day_first": True}, "1998-04-01"),
        (["07/21 00:00:00"], {"start": "2023-01-01"}, "2023-07-21"),
        (["0", "60"], {"start": "2025-03-04"}, "2025-03-04"),
    ],
)
def test_which_day_it_is(logs, times, options, first):
    assert logs(log(*times), **options).columns["p"].time[0] == epoch(f"{first}T00:00Z")


@pytest.mark.parametrize(
    ("times", "options", "message"),
    [
        (["01/02/2025 00:00", "01/02/2025 00:05"], {}, "line 2.*\n.*--day-first or --month-first"),
        (["07/21 00:00:00"], {}, "no year.\n.*--log-start"),
        (["2025-11-02 01:55", "2025-11-02 01:00", "2025-11-02 01:05"], {}, "\n.*--timezone"),
        (["2025-11-02 01:00", "2025-11-02 01:00"], {}, "comes twice.*\n.*--timezone"),
        (["2025-03-09 02:30"], {"timezone": CHICAGO}, "skipped.*\n.*--timezone UTC-06:00"),
        (["2025-07-21 12:00 IST"], {}, "known zone.\n.*--timezone"),
        (["2025-07-21 12:00"], {"timezone": "Chicago"}, 'Did you mean "America/Chicago"'),
        (["2025-07-21 12:00"], {"timezone": "CST"}, "whether the clocks change"),
        ([f"2025-07-21 0{h}:00-0{h + 1}:00" for h in range(8)], {}, "If each is a period"),
        (["1.76202E+09"] * 5, {}, "lost its last digits"),
    ],
)
def test_doubt_names_the_flag(logs, times, options, message):
    with pytest.raises(InputError, match=message):
        logs(log(*times), **options)


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("minutes", [10, 60])
@pytest.mark.parametrize(
    ("zone", "start"),
    [
        (CHICAGO, "2025-11-02T04:00Z"),
        (CHICAGO, "2025-03-09T06:00Z"),
        ("Europe/Berlin", "2025-10-25T22:00Z"),
        ("Australia/Sydney", "2025-04-05T13:00Z"),
    ],
)
def test_changes_of_the_clocks(logs, zone, start, minutes, newest_first):
    truth = epoch(start) + np.arange(0, 6 * 3600, 60 * minutes)
    local = [f"{datetime.datetime.fromtimestamp(t, ZoneInfo(zone)):%Y-%m-%d %H:%M}" for t in truth]
    way = -1 if newest_first else 1
    series = logs(log(*local[::way]), timezone=zone).columns["p"]
    assert series.time.tolist() == truth.tolist()
    assert series.values.tolist() == list(range(len(truth)))[::way]


def test_what_a_file_says_of_its_zone_beats_the_flag(logs):
    read = logs(log("2025-07-21 17:30", heading="Zeit (UTC)"), timezone=CHICAGO)
    assert read.columns["p"].time[0] == epoch("2025-07-21T17:30Z")
    read = logs(log("2025-07-22 01:30 CST"), timezone="Asia/Shanghai")
    assert read.columns["p"].time[0] == epoch("2025-07-21T17:30Z")


def test_logs_on_different_clocks(logs):
    with pytest.raises(InputError, match=r"log2\.csv have none.\n.*--timezone"):
        logs(log("2025-07-21 17:30Z"), log("2025-07-21 17:35"))
    with pytest.raises(InputError, match="--log-start"):
        logs(log("2025-07-21 17:30Z"), log("0", "60"))


def test_dates_that_a_spreadsheet_swapped(tmp_path):
    """Opened with US settings, 12/11 became 11 December, and 13/11 stayed text."""
    book = openpyxl.Workbook()
    book.active.append(["Time", "p"])
    for time in (datetime.datetime(2015, 12, 11, 23, 45), "13/11/15 00:00:00", "13/11/15 00:15:00"):
        book.active.append([time, 1])
    book.save(tmp_path / "log.xlsx")
    read = read_trends([tmp_path / "log.xlsx"], TrendOptions())
    assert (read.columns["p"].time - epoch("2015-11-13T00:00Z")).tolist() == [-900, 0, 900]
    assert "swapped" in " ".join(read.notes)
