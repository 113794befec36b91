import numpy as np
import pytest

from plant.base.errors import InputError
from plant.points.table import Priority
from scenarios.engine.ensemble import Ensemble
from tests.cases import case, every_point

CONTRACT = {
    "site.weather": "dry_bulb wet_bulb",
    "site.clock": "time",
    "A.primary": "supply_temp return_temp flow dp",
    "A.it": "power",
    "A.power": "utility_ok",
    "A.chiller01": "running enable cooling power flow entering_temp leaving_temp condenser_temp",
    "A.tank01": "charge temp_01",
    "A.pump01": "speed running",
    "A07.aisle": "hot_temp cold_temp humidity airflow noise",
    "A073.cdu": "supply_temp return_temp flow",
    "A073.rack": "power power_cap powered inlet_temp outlet_temp flow gpu_temp leak",
    "A073.valve": "flow flow_setpoint position dp delta_t shutoff",
}


def names(points, pattern):
    return [name for block, mask in points.select(pattern).items() for name in block.names(mask)]


def test_the_promised_names_exist_once_each_in_the_promised_units():
    ensemble = Ensemble([case(site="hall", set={"buildings": ["A", "C"]})])
    points = ensemble.table.points
    everything = names(points, "*")
    promised = {f"{unit}.{p}" for unit, listed in CONTRACT.items() for p in listed.split()}
    assert promised <= set(everything)
    assert len(everything) == len(set(everything)) == every_point(ensemble).shape[1]
    allowed = {"degC", "K", "kW", "L/s", "kPa", "%", "s", ""}
    assert {block.point.unit for block in points.blocks.values()} <= allowed


def test_globs_are_case_sensitive_and_cross_dots():
    points = case(set={"layout.racks_per_row": 12}).site.points
    assert names(points, "A0112*inlet_temp") == ["A0112.rack.inlet_temp"]
    assert len(names(points, "A011*.rack.flow")) == 4
    with pytest.raises(ValueError, match="matches no point"):
        points.select("a011.rack.flow")


def test_no_kinds_name_begins_with_anothers_so_that_globs_mean_what_they_say():
    """Only a short site names its units after their kinds, and it has none from `utility` on."""
    kinds = list(case().site.points.kinds)
    kinds = kinds[: kinds.index("utility")]
    assert len(kinds) > 30
    assert [(a, b) for a in kinds for b in kinds if a != b and b.startswith(a)] == []


def test_safety_beats_operator_beats_automatic_and_each_can_let_go():
    table = Ensemble([case()]).table
    cap, everywhere = table.points.blocks["rack.power_cap"], np.ones((1, 8), bool)
    for priority, source, value, expected in [
        (Priority.AUTOMATIC, "a", 60, 60),
        (Priority.AUTOMATIC, "b", 70, 60),
        (Priority.OPERATOR, "c", 90, 90),
        (Priority.SAFETY, "d", 20, 20),
        (Priority.SAFETY, "d", np.nan, 90),
        (Priority.OPERATOR, "c", np.nan, 60),
        (Priority.AUTOMATIC, "a", np.nan, 70),
        (Priority.AUTOMATIC, "b", 250, 100),
        (16, "e", 40, 40),  # a controller's cap never raises another's
        (Priority.AUTOMATIC, "b", 30, 30),
        (Priority.AUTOMATIC, "b", 80, 40),
        (14, "f", 50, 50),
        (Priority.OPERATOR, "c", 90, 90),
    ]:
        table.write(cap, value, everywhere, priority, source)
        assert table.sources(cap, 0, 0)[0][2] == expected
        assert table.true(cap) == pytest.approx(np.full((1, 8), expected))


@pytest.mark.parametrize("select", ["select", "select_equipment", "select_racks"])
def test_a_glob_that_is_too_long_is_refused(select):
    points = case().site.points
    assert len(getattr(points, select)("A011".ljust(200, "*")))
    with pytest.raises(InputError, match="too long for a glob"):
        getattr(points, select)("A011".ljust(201, "*"))


def test_a_name_selects_what_a_glob_of_that_name_alone_does():
    points = case(set={"buildings": "A,B"}).site.points
    for name in ("B013", "B013.valve", "A.chiller02", "B01.aisle", "site.weather"):
        exact, glob = map(points.select_equipment, (name, f"{name[:-1]}[{name[-1]}]"))
        assert {k: m.tolist() for k, m in exact.items()} == {k: m.tolist() for k, m in glob.items()}
