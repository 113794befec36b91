from pathlib import Path

import pytest

import twin
from scenarios.files.catalogue import bundled_models
from scenarios.results.assumptions import assumptions
from tests.cases import at, run

MODELS = [(kind, name) for kind, models in bundled_models().plain().items() for name in models]


@pytest.mark.parametrize(("kind", "name"), MODELS)
def test_every_model_runs_and_replaces_any_other_of_its_kind(kind, name):
    keys = {
        n: set(m) - {"source", "grade", "assumed"}
        for n, m in bundled_models().plain()[kind].items()
    }
    assert all(each == keys[name] for each in keys.values())
    assert (
        run(set={f"{kind}.model": name}, duration="5 s").outcome.metrics["energy_balance_error_pct"]
        < 0.01
    )


@pytest.mark.parametrize(
    ("inlet", "flow", "psi"), [(25, 59, 2.3), (30, 71, 3.2), (40, 119, 8.5), (45, 177, 18.4)]
)
def test_the_gb300_reproduces_the_rows_of_lenovos_table_that_did_not_set_it(inlet, flow, psi):
    changes = {"racks.model": "gb300", "cdus.supply_temp": f"{inlet} degC", "cdus.glycol": "0%"}
    result = run(
        set=changes | {"primary.supply_temp": "10 degC"}, duration="1 s", record=["A011.rack.*"]
    )
    assert 60 * at(result, "A011.rack.flow", 0) == pytest.approx(flow, rel=0.05)
    assert at(result, "A011.rack.dp", 0) / 6.89476 == pytest.approx(psi, rel=0.05)


def test_one_hall_mixes_bundled_models_and_the_users_own(cli):
    Path("models.yaml").write_text(
        "format: 1\nracks:\n  ours: {power: 90 kW, source: our data sheet, grade: A}"
    )
    Path("site.yaml").write_text(
        "extends: row\ncatalogue: models.yaml\nracks: {model: ours}\n"
        "overrides:\n  A011: {model: gb300}\n"
        "  A012: {model: storage, power: 12 kW}\n  A.chiller01: {model: high_temperature}"
    )
    assert list(twin.Simulation("site.yaml").read("A01[1-3].rack.power")) == [135, 12, 90]
    listed = {each.key: each for each in assumptions(twin.load_site("site.yaml"), "si")}
    assert listed["racks.power"][2:4] == ("A", "ours: our data sheet")
    assert (
        cli("run", "outage", "--site", "site.yaml", "--set", "duration=5 s", "--out", "o").code == 0
    )
    Path("models.yaml").unlink()
    assert list(twin.Simulation("o").read("A01[1-3].rack.power")) == [135, 12, 90]
    assert 'Did you mean "gb300"?' in cli("check", "row", "--set", "racks.model=gb3000").err
