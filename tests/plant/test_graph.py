"""A site's graph says where each unit stands, and what it is connected to."""

import twin
from plant.cooling.chiller_pump import ChillerPumps
from plant.hall.cdu import Cdus
from plant.points.point_list import Where
from scenarios.engine.ensemble import Ensemble
from tests.cases import case
from viz.summary import summarise

LARGE = {"buildings": "B, D", "layout.rows": 11, "layout.racks_per_row": 12, "sections.count": 2}


def test_each_unit_has_its_location():
    points = twin.load_site("pod", LARGE | {"cdus.count": 3}).points
    assert points.where("D1112.valve") == Where("D", "D11", "D1112")
    assert points.where("B10.cdu03") == Where("B", "B10")
    assert [points.where(name).label for name in ("D.chiller02", "site.clock")] == ["D", "site"]
    assert points.labels("rack")[1, [0, 12, -1]].tolist() == ["D011", "D021", "D1112"]
    graph = points.graph
    assert [graph.units[name].number for name in graph.of_kind(Cdus, 10)] == [1, 2, 3]
    assert [row.section for row in graph.rows] == [".section01"] * 6 + [".section02"] * 5
    assert graph.by_role(ChillerPumps, "chiller")[".chiller02"] == ".evap_pump02"


def test_sites_of_one_shape_share_a_graph_that_no_run_changes():
    one, other = case(), case(set={"pumps.feed": "generator"})
    graph = one.site.points.graph
    before = {name: dict(unit.roles) for name, unit in graph.units.items()}
    plants = [Ensemble([each]).plant.data.model.graph for each in (one, other)]
    assert other.site.points.graph is graph
    assert {name: unit.roles for name, unit in graph.units.items()} == before
    breakers = [each.feeders()[each.units[".pump01"].roles["bus"]] for each in plants]
    feeds = [each.units[name].roles["supply"] for each, name in zip(plants, breakers, strict=True)]
    assert feeds == [".cooling_ups.bus", ".transfer_switch.bus"]


def test_the_summary_gives_the_feed_that_overrides_have_chosen():
    site = twin.load_site("row", {"overrides": {"A.pump*": {"feed": "generator"}}})
    assert summarise(site)["feeds"]["pump"] == "generator"
