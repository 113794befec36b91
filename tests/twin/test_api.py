import inspect
import re
import subprocess
import sys

import pandas as pd
import pytest

import twin
from tests.user_controllers import CapOnCharge


def test_every_public_name_exists():
    assert {"load_site", "run", "Simulation", "Controller"} <= set(twin.__all__)
    assert all(getattr(twin, name).__doc__ for name in twin.__all__)


def public_callables():
    """A `Site` is opaque, and only the package makes a `Result` or a `Scan`."""
    for name in sorted(set(twin.__all__) - {"Site"}):
        public = getattr(twin, name)
        if name not in ("Result", "Scan"):
            yield pytest.param(public, id=name)
        for member in vars(public) if inspect.isclass(public) else ():
            if not member.startswith("_") and callable(method := getattr(public, member)):
                yield pytest.param(method, id=f"{name}.{member}")


@pytest.mark.parametrize("public", list(public_callables()))
def test_every_parameter_is_documented_and_a_quantity_has_its_unit(public):
    section = inspect.getdoc(public).partition("Parameters\n----------\n")[2].split("\n\n")[0]
    documented = {
        name.strip("* "): meaning
        for names, meaning in re.findall(r"(?m)^(\S[^:\n]*).*((?:\n    \S.*)+)", section)
        for name in names.split(",")
    }
    parameters = dict(inspect.signature(public).parameters)
    parameters.pop("self", None)
    assert documented.keys() == parameters.keys()
    for name, parameter in parameters.items():
        if "float" in str(parameter.annotation):
            assert re.search(r"\[.+\]", documented[name]), f"{name} has no unit"


def test_run_gives_frames_and_writes_only_when_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    site = twin.load_site("row", set={"tanks.volume": "20 m3"})
    result = twin.run("outage", site, set={"duration": "2 min"}, record="A011.rack.*")
    assert not list(tmp_path.iterdir())
    assert result.points["A011.rack.power"].loc[120] == 132
    assert result.units["A011.rack.power"] == "kW"
    assert result.checks["passed"].all()
    assert "utility failed" in set(result.events["action"])
    result.save("o")
    saved = pd.read_csv("o/points.csv", index_col=0)
    assert saved.to_numpy() == pytest.approx(result.points.to_numpy(), rel=1e-5, abs=1e-6)


def test_stepping_by_hand_equals_one_run():
    simulation = twin.Simulation("outage", "row")
    for duration in (None, 59, "1 min"):
        simulation.step(duration)
    assert simulation.time == simulation.read("site.clock.time") == 120
    whole = twin.run("outage", "row", set={"duration": "2 min"})
    assert simulation.result().metrics == pytest.approx(whole.metrics, abs=1e-9)


def test_a_write_beats_the_controller_until_it_is_given_up():
    simulation = twin.Simulation("row")
    usual = simulation.read("A011.valve.flow")
    simulation.write("A011.valve.flow_setpoint", 2.0)
    simulation.step(60)
    assert list(simulation.read("A01[12].valve.flow")) == pytest.approx([2.0, usual], rel=1e-3)
    simulation.write("A011.valve.flow_setpoint", None)
    simulation.step("15 min")
    assert simulation.read("A011.valve.flow") == pytest.approx(usual, rel=0.01)
    assert list(simulation.result().events["action"]) == ["set to 2 L/s", "released"]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda s: s.read("A.primary.suply_temp"), "A.primary.supply_temp"),
        (lambda s: s.write("A.primary.flow", 1), "only a command"),
        (lambda s: s.write("A011.rack.power_cap", 150), "out of range"),
        (lambda s: s.step(-1), "negative"),
        (lambda s: s.inject({"at": "1 s", "do": "utility_outage"}), "has passed"),
    ],
)
def test_mistakes_raise_and_change_nothing(mistake, words):
    simulation = twin.Simulation("row")
    simulation.step(5)
    before = simulation.read("*")
    with pytest.raises(twin.InputError, match=words):
        mistake(simulation)
    assert simulation.read("*").equals(before)


def test_a_folder_does_not_run_again_without_the_controller_that_it_had(tmp_path):
    twin.run("outage", "row", set={"duration": "9 s"}, controllers=[CapOnCharge()], out=tmp_path)
    with pytest.raises(twin.InputError, match="CapOnCharge is missing"):
        twin.run(tmp_path)
    assert twin.run(tmp_path, controllers=[CapOnCharge()]).passed


def test_a_users_file_that_hides_one_of_our_packages_is_named(tmp_path):
    (tmp_path / "controllers.py").write_text("")
    (tmp_path / "scenarios").mkdir()  # a folder of data is harmless
    (tmp_path / "study.py").write_text("import twin\ntwin.load_site('row')")

    def study():
        return subprocess.run(
            [sys.executable, tmp_path / "study.py"], capture_output=True, text=True
        )

    assert f'{tmp_path / "controllers.py"} hides the package "controllers"' in study().stderr
    (tmp_path / "controllers.py").unlink()
    assert study().returncode == 0
