"""`twin check` as a reviewer, and the files that `twin init` writes for a site with `plant`."""

import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

import twin
from scenarios.case import quiet_scenario
from scenarios.results.design_point import design_point, diagrams, undisturbed
from scenarios.results.preflight import preflight_warnings


def start(site, changes=()):
    changes = {f"plant.equipment.{key}": value for key, value in dict(changes).items()}
    return undisturbed(quiet_scenario(twin.load_site(site, changes)).case(()))


def test_it_prints_the_loops_the_loads_the_sequences_and_the_drawings(cli):
    shed = {"when": "BUFFER.charge < 40%", "write": {"L*.rack.power_cap": "60%"}}
    Path("s.yaml").write_text(
        json.dumps({"format": 1, "extends": "colo", "sequences": {"shed": shed}})
    )
    out = cli("check", "s.yaml").out
    assert re.search(r"CHWP-1\.\.3: 3 of .* holding 120 kPa across the loads of chw", out)
    assert "when BUFFER.charge < 40%, write 60% to L*.rack.power_cap" in out
    # 3,324 kW of racks, on two UPSs of 3,600 kW.
    assert re.search("UPS-A: .* load 46% at the start, and 92% at worst with UPS-B lost", out)
    assert "return ─ CDU-1..3 ─► supply ─ racks of rows L01..02 ─► return" in out
    assert "└─ racks of every row (also on UPS-B)" in out
    assert "Warning" not in out


def test_a_generators_fuel_lasts_as_its_worst_load_says():
    (text,) = (f.text for f in design_point(start("colo"), "si")["Power"] if "GEN" in f.text)
    share, hours, minutes = map(int, re.search(r"(\d+)% .* (\d+) h (\d+) min", text).groups())
    assert "with one of them out" in text
    litres_an_hour = 0.27 * 3000 * (0.1 + 0.9 * share / 100)
    assert hours + minutes / 60 == pytest.approx(20_000 / litres_an_hour, rel=0.01)


def test_a_wrong_connection_shows_in_the_drawings():
    drawn = diagrams(start("two-loops", {"FW-#.from": "chw.secondary", "FW-4.feed": "MSB-1"}))
    board = drawn["One-line"].index("│  └─ MSB-1 (switchboard)")
    assert drawn["One-line"][board + 1].endswith("CH-1, PCHP-1, DC-A1, DC-B1, FW-4")
    assert sum("FW-4" in line for line in drawn["One-line"]) == 1

    drawn = diagrams(start("colo", {"CH-3.from": "chw.pumped"}))["Loop chw"]
    assert any(line.startswith("pumped ─ CH-3 ─► chilled") for line in drawn)
    assert any("precooled ─ CH-1..2 ─► chilled" in line for line in drawn)


@pytest.mark.parametrize("site", ["row", "pod", "colo", "two-loops", "central"])
def test_every_entry_is_drawn_in_a_few_lines(site):
    ensemble = start(site)
    lines = [line for part in diagrams(ensemble).values() for line in part]
    assert len(lines) < 45
    assert max(map(len, lines)) <= 110
    for entry in ensemble.cases[0].site.points.shape.equipment:
        stem = entry.name.rstrip("#0123456789")
        assert entry.word.startswith("panel_") or any(stem in line for line in lines), entry.name


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("CHWP-#.head", "60 kPa", "the pumps of chw hold only"),
        ("CRAH-#.capacity", "100 kW", "the air from CRAH-1..8 starts at up to"),
        ("MSB.rating", "3000 kW", "MSB is rated 3,000 kW, and carries"),
        ("UPS-A.rating", "2000 kW", "its worst load is 3,324 kW with UPS-B lost"),
    ],
)
def test_it_warns_of_what_is_too_small(key, value, words):
    ensemble = start("colo", {key: value})
    (warning,) = (w for w in preflight_warnings(ensemble, ensemble, "si") if words in w)
    assert f"Raise plant.equipment.{key}" in warning


def test_it_warns_of_a_supply_that_floats_above_its_set_point(cli):
    out = cli("check", "two-loops", "--set", "weather.dry_bulb=31 degC").out
    assert re.search("the supply of warm starts at .* above plant.loops.warm.supply_temp", out)


@pytest.mark.parametrize("name", ["colo", "two-loops", "central"])
def test_init_writes_the_same_site_and_a_schema_that_knows_it(cli, name):
    assert cli("init", "mine", "--site", name).code == 0
    assert (
        twin.load_site("mine/site.yaml").spec.in_effect() == twin.load_site(name).spec.in_effect()
    )
    schema = jsonschema.Draft7Validator(json.loads(Path("mine/site.schema.json").read_text()))
    site = yaml.safe_load(Path("mine/site.yaml").read_text())
    assert [error.message for error in schema.iter_errors(site)] == []
    next(iter(site["plant"]["equipment"].values()))["capacity"] = "1 kW"  # of a pump
    assert not schema.is_valid(site)
