"""`twin shadow` from trend logs, its bad input, and the addresses of its own points."""

import csv
from pathlib import Path

import pytest

import twin
from tests.logged_sites import PLANT, simulate, write_logs
from twin.field import folder
from twin.field.mirror import FIELD
from twin.live.directory import Directory
from twin.shadow.black_box import RECORDER
from twin.shadow.points import FINDINGS, FORECAST
from twin.wire.addresses import Addresses, Numbering

LIVE = "point,source\nA.it.power,modbus://127.0.0.1:9/1/input/0"


def table(name):
    with Path("out", f"{name}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_from_logs_it_writes_findings_advice_and_forecasts(cli):
    points = (*PLANT, "*.rack.leak", "*.rack.power", "A01.aisle.cold_temp")
    leak = {"at": "10 min", "do": "leak", "target": "A013", "rate": "2 L/min"}
    flags = write_logs(Path("logs"), simulate("row", {}, [leak], 0.35, points), points)
    lines = Path("logs/log.csv").read_text().splitlines()
    Path("logs/log.csv").write_text("\n".join(lines[:15]))
    Path("logs/more.csv").write_text("\n".join(lines[:1] + lines[15:]))
    more = ("--set", "forecast.horizon=20 min", "--forecast-every", "20 min", "--out", "out")
    done = cli("shadow", "row", *flags, "logs/more.csv", *more, "--timezone", "America/Chicago")
    assert done.code == 0 and "over 21 min of logs" in done.out and "1 finding:" in done.out

    (finding,) = table("findings")
    assert (finding["equipment"], finding["kind"]) == ("A013.rack", "leak")
    assert "2025-07-01T00:10" <= finding["since"] <= finding["found"] <= "2025-07-01T00:11"
    assert finding["found"].endswith("-05:00") and "2025-07-01 00:10" in finding["message"]
    assert "would shut its valve" in {row["action"] for row in table("advice")}
    forecasts = table("forecasts")
    first = {row["what_if"]: row["first_limit_mid [s]"] for row in forecasts[:3]}
    assert len(forecasts) == 8 and first["one_more_chiller_lost"] == "inf"
    events = [
        {"at": "0 s", "do": "fail", "target": "A.chiller*"},
        {"at": "0 s", "do": "utility_outage"},
    ]
    hot = simulate("row", {}, events, 0.35, ["A01.aisle.cold_temp"], every=5)
    reached = hot.time[hot.values[:, hot.names.index("A01.aisle.cold_temp")] > 32][0]
    assert float(first["chillers_never_return"]) == pytest.approx(reached, 0.1)


@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("point,source\nA.it.power,trend:kW", (), "line 2: a log cannot be read live"),
        (LIVE.replace("A.it.power", "site.clock.time"), (), "reads nothing of the building"),
        (LIVE, ("--out", "x"), "--out: this is for a run from logs"),
        (LIVE, ("--trends", "map.csv", "--modbus", 0), "--modbus: this is for a live building"),
        (LIVE, ("--trends", "map.csv", "--out", "."), "findings.csv: it exists"),
        (LIVE, ("--validation", "map.csv"), "map.csv"),
        (LIVE, ("--data", "."), "this folder holds files"),
        (LIVE, ("--data", "pod"), "a site with other equipment"),
    ],
)
def test_bad_input_is_explained(cli, text, flags, words):
    Path("map.csv").write_text(text)
    Path("findings.csv").write_text("mine")
    folder.prepare(Path("pod"), twin.load_site("pod"))
    quiet = () if "--trends" in flags else ("--http", "off")
    done = cli("shadow", "row", "--map", "map.csv", *flags, *quiet)
    assert done.code == 2 and words in done.err and Path("findings.csv").read_text() == "mine"


def test_a_folder_keeps_the_clocks_zero(tmp_path, monkeypatch):
    zero = folder.prepare(tmp_path, twin.load_site("row"))
    monkeypatch.setattr(folder.time, "time", lambda: zero + 1000)
    assert folder.prepare(tmp_path, twin.load_site("row", {"tanks.volume": "9 m3"})) == zero


def test_its_own_points_are_where_they_were():
    """A new point adds its row to addresses.csv. No row of that may ever change or go."""
    directory = Directory(twin.load_site("row").points, (FIELD, FINDINGS, FORECAST, RECORDER))
    addresses, found = Addresses(directory, Numbering(200_000, 2000)), []
    for slot in directory.select(["site.fi*", "site.forecast.*", "site.recorder.*"]).tolist():
        at = addresses.of(slot)
        keys = "bacnet_device", "bacnet_object", "modbus_unit", "modbus_table", "modbus_address"
        found.append([directory.name(slot), *(str(at[key]) for key in keys)])
    with Path(__file__).with_name("addresses.csv").open() as file:
        assert sorted(found) == sorted(csv.reader(file))
