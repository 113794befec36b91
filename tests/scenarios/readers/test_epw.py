import csv
import io
import re
from pathlib import Path

import numpy as np
import psychrolib
import pytest

from plant.base.errors import InputError
from scenarios.readers.epw import read_epw
from tests.weather_files import DESIGN, write_epw

psychrolib.SetUnitSystem(psychrolib.SI)

DALLAS = Path(__file__).parents[4] / "shared" / "data" / "weather" / "dallas-fort-worth.epw"
PEAK_LINE = 8 + 218 * 24 + 16  # 7 August, hour 16


@pytest.fixture(scope="module")
def year(tmp_path_factory):
    return read_epw(write_epw(tmp_path_factory.mktemp("epw") / "year.epw"))


@pytest.fixture(scope="module")
def text(year):
    return year.path.read_text()


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "edited.epw").write_bytes(text.encode(encoding))
        return read_epw(tmp_path / "edited.epw")

    return read


def edit(text, line, field, value):
    lines = text.split("\n")
    fields = lines[line - 1].split(",")
    fields[field - 1] = value
    lines[line - 1] = ",".join(fields)
    return "\n".join(lines)


@pytest.mark.skipif(not DALLAS.exists(), reason="the shared data folder is not beside the checkout")
def test_a_published_file():
    year = read_epw(DALLAS)
    assert list(year.design.values()) == [38.6, 37.3, 36.1, 41.6, 42.6, 43.6, 44.9]
    window = year.window("hottest", 1800)
    assert window.dry_bulb[0] == 40.0
    assert window.description.startswith("Dallas-Fort.Worth.Intl.AP, ")
    assert year.window("1 Jan 1:00", 3600).dry_bulb.tolist() == [2.8, 2.2]


def test_the_hottest_hour(year):
    window = year.window("hottest", 5400)
    assert window.description == "Testville, 7 August 16:00, the hottest hour in the file"
    assert window.time.tolist() == [0, 3600, 7200]
    assert window.dry_bulb.tolist() == [40.0, 39.8, 39.3]
    expected = psychrolib.GetTWetBulbFromTDewPoint(40, 20, 99000)
    assert window.wet_bulb[0] == pytest.approx(expected, abs=0.002)


def test_a_tie_goes_to_the_hour_that_stays_hot(text, read):
    tied = read(edit(text, 20, 7, "40.0")).window("hottest", 60)
    assert "7 August 16:00" in tied.description
    plateau = read(edit(text, PEAK_LINE - 1, 7, "40.0")).window("hottest", 60)
    assert "7 August 15:00" in plateau.description


@pytest.mark.parametrize(
    "start",
    [
        "08-07 16:00",
        "2026-08-07 16:00",
        "2026-08-07T16:00:00",
        "7 Aug 16:00",
        "August 7 4pm",
        "Friday, August 7th, 2026 at 4:00 p.m.",
    ],
)
def test_ways_to_write_a_start(year, start):
    window = year.window(start, 600)
    assert window.description == "Testville, 7 August 16:00"
    assert (window.time[0], window.dry_bulb[0]) == (0, 40)


def test_a_start_between_records(year):
    window = year.window("7 Aug 16:30", 600)
    assert np.interp(0, window.time, window.dry_bulb) == pytest.approx(39.9)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("07/08", '"8 July" or "7 August"'),
        ("07-08-2026", '"8 July" or "7 August"'),
        ("29 Feb", "no 29 February"),
        ("31 April", "not a date"),
        ("7 Aug 25:00", "not a date"),
        ("7 Aug 16", "not a date"),
        ("2026-08-07T16:00Z", "time zone"),
        ("hotest", '"hottest", "0.4%"'),
        ("", "not a date"),
    ],
)
def test_bad_starts(year, start, message):
    with pytest.raises(InputError, match=message) as caught:
        year.window(start, 600)
    assert caught.value.place == ""
    assert "year.epw" in caught.value.cause


def test_the_year_wraps(year):
    window = year.window("31 Dec 23:00", 7200)
    assert window.dry_bulb.tolist() == year.dry_bulb[[-2, -1, 0]].tolist()
    assert year.window("1 Jan", 60).dry_bulb.tolist() == year.dry_bulb[[-1, 0]].tolist()


def test_a_leap_year(tmp_path):
    year = read_epw(write_epw(tmp_path / "a.epw", leap=True))
    assert "7 August 16:00" in year.window("hottest", 60).description
    assert year.window("29 Feb 1:00", 60).dry_bulb[0] == year.dry_bulb[59 * 24]


def test_a_year_that_starts_in_july(year, text, read):
    lines = text.splitlines()
    july = 8 + 181 * 24
    again = read("\n".join([*lines[:8], *lines[july:], *lines[8:july]]))
    assert np.array_equal(again.dry_bulb, year.dry_bulb)
    assert np.array_equal(again.dew_point, year.dew_point)
    with pytest.raises(InputError, match="ends at hour 24 of 31 December, and a whole year"):
        read("\n".join([*lines[:8], *lines[july:]]))


@pytest.mark.parametrize("missing", ["99.9", "", "0"])
def test_a_missing_dew_point_comes_from_the_humidity(text, read, missing):
    text = re.sub(r"[^,]+(?=,30,99000)", missing, text)
    expected = psychrolib.GetTDewPointFromRelHum(40, 0.3)
    assert read(text).dew_point[PEAK_LINE - 9] == pytest.approx(expected, abs=0.002)


def test_neither_dew_point_nor_humidity(text, read):
    with pytest.raises(InputError, match=r"line 20: the dew point .* missing"):
        read(edit(edit(text, 20, 8, "99.9"), 20, 9, "999"))


def test_a_sub_hourly_year(tmp_path, read):
    path = write_epw(tmp_path / "a.epw", per_hour=2)
    window = read_epw(path).window("7 Aug 15:30", 3600)
    assert window.time.tolist() == [0, 1800, 3600]
    assert window.dry_bulb.tolist() == [39.9, 40.0, 39.9]
    with pytest.raises(InputError, match='line 10: minute "30" is repeated'):
        read(edit(path.read_text(), 10, 5, "30"))


@pytest.mark.parametrize("edition", [2009, 2021, 2025])
def test_design_values_in_each_layout(tmp_path, edition):
    assert read_epw(write_epw(tmp_path / "a.epw", edition=edition)).design == DESIGN


def test_design_values_that_disagree_are_left_out(text, read):
    assert list(read(text.replace(",45.2\n", ",54.2\n")).design) == ["0.4%", "1%", "2%"]
    assert "1%" not in read(text.replace("Cooling,8,10,", "Cooling,8,")).design


def test_a_design_start_holds_the_moisture_of_the_hottest_hour(year):
    window = year.window("50-year", 86400)
    assert window.time.tolist() == [0, 86400]
    assert window.dry_bulb.tolist() == [45.2, 45.2]
    expected = psychrolib.GetTWetBulbFromTDewPoint(45.2, 20, 99000)
    assert window.wet_bulb == pytest.approx([expected] * 2, abs=0.002)


def test_a_design_start_without_a_design_header(tmp_path):
    year = read_epw(write_epw(tmp_path / "a.epw", edition=None))
    assert year.design == {}
    with pytest.raises(InputError, match=r"weather\.dry_bulb"):
        year.window("0.4%", 60)


@pytest.mark.parametrize("missing", ["999999", "", "0"])
def test_a_missing_pressure_comes_from_the_elevation(text, read, missing):
    text = edit(text, 9, 10, missing)
    assert read(text).pressure[:2] == pytest.approx([98945, 99000], abs=1)
    with pytest.raises(InputError, match=r"line 9: .*no usable elevation"):
        read(edit(text, 1, 10, ""))


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        (7, "99.9", "dry bulb .* missing"),
        (7, "104", "from -90 to 60"),
        (7, "nan", "not a number"),
        (7, "", "not a number"),
        (8, "39", "above the dry bulb"),
        (10, "990", "pressure"),
        (4, "{}", "hour 12 of 1 January is missing"),
    ],
)
def test_bad_values(text, read, field, value, message):
    with pytest.raises(InputError, match=rf"edited\.epw, line 20: .*{message}") as caught:
        read(edit(text, 20, field, value))
    assert caught.value.fix


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[:19] + x[20:], "line 20: hour 12 of 1 January is missing"),
        (lambda x: x[:20] + x[19:], "line 21: hour 12 of 1 January is repeated"),
        (lambda x: [*x[:19], x[20], x[19], *x[21:]], "line 20: .* out of order"),
        (lambda x: [*x[:19], x[19][:20], *x[20:]], "line 20: the record is cut short"),
        (lambda x: x[:1000], "line 1000: the file is cut short: it ends at hour 8 of 11 February"),
        (lambda x: x + x[8:], "line 8769: the records go on"),
        (lambda x: x[:8], "no records"),
        (lambda x: x[:5], "no DATA PERIODS"),
        (lambda x: x[8:], "not an EPW"),
    ],
)
def test_bad_lines(text, read, change, message):
    with pytest.raises(InputError, match=message):
        read("\n".join(change(text.splitlines())))


@pytest.mark.parametrize("lost", [2, 4, 5, 30, 88, 101, 115])
def test_a_file_cut_in_its_last_line(text, read, lost):
    with pytest.raises(InputError, match="line 8768: the file is cut short"):
        read(text[:-lost])


@pytest.mark.parametrize(
    ("separator", "decimal", "quoting", "encoding"),
    [
        (",", ".", csv.QUOTE_MINIMAL, "utf-8-sig"),
        (",", ",", csv.QUOTE_ALL, "utf-8"),
        (";", ",", csv.QUOTE_MINIMAL, "cp1252"),
        ("\t", ".", csv.QUOTE_MINIMAL, "utf-16"),
    ],
)
def test_saved_again_by_a_spreadsheet(year, text, read, separator, decimal, quoting, encoding):
    saved = io.StringIO()
    csv.writer(saved, delimiter=separator, quoting=quoting).writerows(
        [field.replace(".", decimal) for field in row] + [""] * (70 - len(row))
        for row in [*csv.reader(text.splitlines()), [], []]
    )
    again = read(saved.getvalue(), encoding)
    assert (again.location, again.design) == ("Testville", DESIGN)
    for name in ("dry_bulb", "dew_point", "pressure"):
        assert np.array_equal(getattr(again, name), getattr(year, name))
