import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import twin
from scenarios.studies.comparison import Difference, compare_runs
from tests.studies import write_quick
from viz.reports.comparison import metric_rows


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, volume, load, delay in (("big", 4, 100, "60 s"), ("small", 0.5, 101, "1 min")):
        (folder / "load.csv").write_text(f"time,load [%]\n0,{load}\n600,{load}\n")
        changes = {"tanks.volume": f"{volume} m3", "chillers.restart_delay": delay}
        changes["events"] = [{"do": "load", "file": str(folder / "load.csv")}]
        twin.run(write_quick(folder), set=changes | {"duration": "4 min"}, out=folder / name)
    return folder


def edited(runs, name, old, new):
    shutil.copytree(runs / "big", "copy", dirs_exist_ok=True)
    text = Path("copy", name).read_text()
    assert old in text
    Path("copy", name).write_text(text.replace(old, new, 1))
    return Path("copy")


def test_it_gives_both_verdicts_the_inputs_that_differ_and_the_metrics(runs, cli):
    done = cli("compare", runs / "big", runs / "small")
    about = json.loads(Path("runs/big-vs-small/comparison.json").read_text())
    table = pd.read_csv("runs/big-vs-small/comparison.csv", index_col="metric")
    a, b = (json.loads((runs / name / "summary.json").read_text()) for name in ("big", "small"))

    assert done.code == 0
    assert done.out.startswith("A (big) rides through at full power, with ")
    assert f"B: {b['verdict'][0]}" in done.out
    # The delays are the same time, and the two traces have one name.
    assert [each["key"] for each in about["inputs"]] == ["tanks.volume", "events.2.file"]
    assert table["change"]["peak_cold_aisle_c"] == pytest.approx(
        b["metrics"]["peak_cold_aisle_c"] - a["metrics"]["peak_cold_aisle_c"]
    )
    assert "with the same metrics" in cli("compare", runs / "big", runs / "big").out


def test_a_margin_counts_the_look_ahead_and_kva_is_not_kw(tmp_path):
    for name, rating in (("kw", "3000 kW"), ("kva", "3000 kVA")):
        changes = {"duration": "30 s", "power.generators.rating": rating}
        result = twin.run(write_quick(tmp_path), set=changes, out=tmp_path / name)
    longer = twin.run(write_quick(tmp_path), set=changes | {"duration": "30 min"})
    found = compare_runs(tmp_path / "kw", tmp_path / "kva")

    assert [each.key for each in found.inputs] == ["power.generators.rating"]
    assert result.metrics["peak_cold_aisle_c"] < longer.metrics["peak_cold_aisle_c"] - 0.5
    spare = 32 - longer.metrics["peak_cold_aisle_c"]
    assert found.margins(1)["cold_aisle"] == pytest.approx(spare, abs=0.01)


def test_an_added_event_is_one_difference(runs, cli):
    copy = edited(runs, "scenario.yaml", "events:\n", "events:\n- {do: fail, target: A.pump01}\n")
    twin.run(copy, out="again")
    assert compare_runs(runs / "big", Path("again")).inputs == [
        Difference("events", None, "do: fail, target: A.pump01, at: 0 s")
    ]


@pytest.mark.parametrize(("more", "same"), [(4e-6, True), (0.01, False)])
def test_the_solvers_rounding_is_no_difference(runs, more, same):
    comparison = compare_runs(runs / "big", runs / "big")
    comparison.metrics[1]["peak_primary_supply_c"] += more
    assert (metric_rows(comparison, "si", changed=True) == []) == same


def test_what_is_not_a_run_is_refused_and_no_run_is_overwritten(runs, cli):
    damaged = edited(runs, "summary.json", '"racks_tripped": 0', '"racks_tripped": "many"')
    for arguments, words in (
        ((runs / "big", "nowhere"), "there is no such folder"),
        ((runs, runs / "big"), "Name one of the runs in it"),
        ((runs / "big", damaged), "its metrics are damaged"),
        ((runs / "big", runs / "small", "--out", runs / "big"), "is not a comparison folder"),
    ):
        done = cli("compare", *arguments)
        assert done.code == 2
        assert words in done.err
    assert not Path("runs").exists()
