"""A site that names its chillers' data: its layers, its verdict, and wherever the site goes."""

import shutil
from pathlib import Path

import pytest

import twin
from scenarios.studies.parcel import Parcel

EXAMPLES = Path(__file__).parents[3] / "examples" / "chillers"
TABLE = (EXAMPLES / "selection.csv").read_bytes()
WATER = {"file": "mine/invented.idf", "name": "Centrifugal"}
# From selection.csv, with 20 °C water and 38 °C air.
CAPACITY = (571.5 * 2 + 654.5 * 5) / 7


@pytest.fixture(autouse=True)
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(EXAMPLES, "mine")
    Path("short.yaml").write_text("format: 1\nduration: 20 s\n")


def capacity(site, name="A.chiller01", **keys):
    return twin.Simulation(twin.load_site(site, set=keys)).read(f"{name}.full_capacity")


def test_a_map_replaces_the_rating_that_a_site_inherits_but_not_one_given_with_it():
    assert capacity("mine/site.yaml") == pytest.approx(CAPACITY)
    assert capacity("mine/site.yaml", **{"chillers.capacity": "900 kW"}) == pytest.approx(
        1.5 * CAPACITY
    )


def test_the_kind_follows_the_map_unless_it_is_given():
    assert twin.load_site("row", set={"chillers.performance": WATER}).spec.chillers.kind == (
        "water_cooled"
    )
    with pytest.raises(twin.InputError, match='"Centrifugal" is water-cooled, and this chiller is'):
        twin.load_site("row", set={"chillers": {"performance": WATER, "kind": "air_cooled"}})


def test_one_chiller_can_have_a_map_of_its_own():
    own = {"overrides": {"A.chiller02": {"performance": "mine/selection.csv"}}}
    assert capacity("row", "A.chiller02", **own) == pytest.approx(CAPACITY)
    assert capacity("row", **own) == capacity("row")


def test_a_later_cop_replaces_a_carnot_fraction_and_both_at_once_are_refused():
    Path("fitted.yaml").write_text("format: 1\nextends: row\nchillers: {carnot_fraction: 30%}")

    def power(site, **keys):
        return twin.Simulation(twin.load_site(site, set=keys)).read("A.chiller01.power")

    wanted = power("row", **{"chillers.cop": 5})
    assert power("fitted.yaml", **{"chillers.cop": 5}) == wanted < 0.6 * power("fitted.yaml")
    assert power("fitted.yaml", overrides={"A.chiller*": {"cop": 5}}) == wanted
    with pytest.raises(twin.InputError, match="both give its efficiency"):
        power("row", chillers={"cop": 5, "carnot_fraction": "30%"})


@pytest.mark.parametrize("water", ["7degC", "20degC"])
def test_an_eer_in_place_of_a_cop_is_refused(cli, water):
    done = cli("check", "row", "--set", "chillers.cop=9.6", "--set", f"primary.supply_temp={water}")
    assert "chillers.cop: no chiller has a COP of 9.6" in done.err


def test_the_verdict_says_when_a_chiller_runs_beyond_its_map(cli):
    run = "run", "short.yaml", "--site", "mine/site.yaml"
    assert "Chiller data" not in cli(*run).out
    said = cli(*run, "--set", "weather.dry_bulb=44degC", "--set", "chillers.capacity=900kW").out
    assert "from the start: its condenser is at 47.0 °C, and the map ends at 45.0" in said
    assert "selection.csv: it is scaled by 1.5, from 600 kW" in said


def test_the_airs_own_chiller_takes_its_capacity_from_a_map():
    own = {"air.loop": "own", "air_loop.supply_temp": "20 degC"}
    site = twin.load_site("row", set=own | {"air_loop.performance": "mine/selection.csv"})
    assert twin.Simulation(site).read("A.air_loop.capacity") == pytest.approx(CAPACITY)


@pytest.mark.parametrize(
    "keys",
    [
        "air: {loop: own}\nair_loop: {performance: mine/selection.csv, capacity: 900 kW}",
        "overrides: {A.chiller02: {performance: mine/selection.csv, capacity: 900 kW}}",
        "chillers: {performance: mine/selection.csv}\noverrides: {A.chiller02: {capacity: 900 kW}}",
    ],
)
def test_the_verdict_tells_of_any_map_that_is_scaled(keys):
    Path("site.yaml").write_text(f"format: 1\nextends: row\n{keys}")
    said = " ".join(twin.run("short.yaml", "site.yaml").summary["verdict"])
    assert "selection.csv: it is scaled by 1.5, from 600 kW" in said


def test_a_run_folder_holds_a_copy_of_the_map(cli):
    assert cli("run", "short.yaml", "--site", "mine/site.yaml", "--out", "run").code == 0
    shutil.rmtree("mine")
    assert capacity("run/site.yaml") == pytest.approx(CAPACITY)


def test_a_saved_simulation_goes_on_only_with_the_same_map():
    first = twin.Simulation("outage", "mine/site.yaml")
    first.step(100)
    first.save("saved.npz")
    second = twin.Simulation.resume("saved.npz").fork()
    for each in (first, second):
        each.step(800)
    assert second.read("A.chiller01.power") == first.read("A.chiller01.power") > 50
    Path("mine/selection.csv").write_bytes(TABLE.replace(b"600", b"601"))
    with pytest.raises(twin.InputError, match=r"selection\.csv has changed"):
        twin.Simulation.resume("saved.npz")


@pytest.mark.parametrize("data", ["mine/selection.csv", WATER])
def test_an_expanded_site_names_the_same_map(cli, data):
    Path("site.yaml").write_text(f"format: 1\nextends: row\nchillers: {{performance: {data}}}")
    Path("elsewhere").mkdir()
    assert cli("expand", "site.yaml", "--out", "elsewhere/graph.yaml").code == 0
    assert capacity("elsewhere/graph.yaml") == pytest.approx(capacity("site.yaml"))


def test_a_study_varies_the_map_on_a_worker_that_has_not_our_disk(monkeypatch):
    """The cases are members of one ensemble, each with its own map."""
    run = Parcel.run

    def elsewhere(parcel, report_progress=None, *_, **__):
        contents = {digest: path.read_bytes() for path, digest in parcel.digests.items()}
        shutil.rmtree("mine")
        return run(parcel, report_progress, contents)

    monkeypatch.setattr(Parcel, "run", elsewhere)
    Path("mine/other.csv").write_bytes(TABLE.replace(b"560", b"490"))
    vary = {"chillers.performance": ["mine/selection.csv", "mine/other.csv"]}
    table = twin.sweep("short.yaml", vary, "row", set={"chillers.count": 1}, workers=1)
    first, second = table["start_shortfall_kw"]
    assert second - first == pytest.approx(70 * 0.3 * 5 / 7, rel=0.01)
