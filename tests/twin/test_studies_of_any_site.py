"""The four studies on sites with `plant`, as a user meets them."""

import csv
import json
from pathlib import Path

import pytest

QUICK = ("--step", "10s", "--set", "duration=10 min", "--set", "events.1.for=2 min")


def table(path):
    with Path(path).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_sweep_varies_the_sites_own_keys(cli):
    vary = {
        "plant.equipment.CRAH-#.count": "3,8",
        "plant.equipment.CT-2.capacity": "2000 kW",
        "plant.halls.DH.racks.power": "4 kW,8 kW",
        "plant.halls.DH.rows.G.racks.2.power": "10 kW",
        "overrides.L011.power": "100 kW",
    }
    flags = [word for key, values in vary.items() for word in ("--vary", f"{key}={values}")]
    cli("sweep", "outage", "--site", "colo", *flags, *QUICK, "--workers", "1", "--out", "s")
    rows = table("s/sweep.csv")
    power = [float(row["peak_it_power_kw"]) for row in rows]
    assert power[1] - power[0] == pytest.approx(144 * 4) == power[3] - power[2]
    assert float(rows[1]["peak_cold_aisle_c"]) > float(rows[3]["peak_cold_aisle_c"]) + 1
    assert "CRAH-#" in Path("s/report.html").read_text(encoding="utf-8")


@pytest.mark.long
def test_a_count_is_sized_in_whole_units(cli):
    vary = "plant.equipment.CRAH-#.count=2..8"
    cli("size", "outage", "--site", "colo", "--vary", vary, *QUICK, "--workers", "1", "--out", "s")
    found = json.loads(Path("s/size.json").read_text(encoding="utf-8"))
    assert (found["direction"], found["passing"] - found["failing"]) == ("smallest", 1)


def answers(cli, site):
    flags = (*QUICK, "--workers", "1")
    cli("contingency", site, "--no-sensors", *flags, "--out", "c")
    cli("risk", site, "--runs", "60", *flags, "--out", "r")
    rows = [{**row, "rerun": ""} for row in table("c/contingency.csv")]
    risk = json.loads(Path("r/risk.json").read_text(encoding="utf-8"))
    return rows, risk["answer"], [row["margin_k"] for row in table("r/risk.csv")]


@pytest.mark.long
@pytest.mark.parametrize("site", ["row", "pod"])
def test_an_expanded_site_gives_the_same_answers(cli, site):
    cli("expand", site, "--out", f"{site}.yaml")
    assert answers(cli, f"./{site}.yaml") == answers(cli, site)
