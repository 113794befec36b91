"""Which cases are taken to be alike. That they then are is in test_study.py."""

import itertools
from collections import Counter

import pytest

from plant.base.errors import InputError
from plant.cooling.pump import Pumps
from plant.site_points import ItTotals
from scenarios.events.outage import Outage
from scenarios.studies.contingency.plan import Options, Plan
from tests.cases import OUTAGE, THREE_ROWS, case

SITE = THREE_ROWS | {"layout.rows": 4, "layout.racks_per_row": 3, "sections.count": 2}


def plan(*events, set=None, options=None, **keys):
    return Plan(case(*events, set=SITE | (set or {}), **keys), options or Options())


def classes(plan, kind):
    """Each family of a kind's own failure, as its orbits, as their members."""
    return [
        [" ".join(plan.symmetry.members(kind, [o])).replace(f".{kind}", "") for o in f.orbits]
        for f in plan.singles
        if (f.modes[0].kind, f.modes[0].do) == (kind, "fail")
    ]


def test_parallel_units_are_one_run_and_those_in_an_order_are_not():
    even = plan(OUTAGE)
    assert classes(even, "pump") == [["A01 A02 A03"]]
    assert classes(even, "aisle") == [["A01", "A02", "A03", "A04"]]
    assert classes(even, "cdu") == [[f"A0{r}1 A0{r}2 A0{r}3" for r in range(1, 5)]]


def test_a_chiller_that_stands_by_is_not_like_those_that_run():
    assert classes(plan(set={"chillers.count": 4}), "chiller") == [["A01", "A02", "A03"], ["A04"]]


def test_lead_and_lag_cdus_are_told_apart():
    pod = Plan(case(site="pod", set={"controllers.cdu_failover.standby": 1}), Options())
    assert classes(pod, "cdu") == [["A0101", "A0201"], ["A0102", "A0202"]]


@pytest.mark.parametrize(
    "change",
    [
        {"set": {"overrides": {"A022": {"power": "100 kW"}}}},
        {"set": {"overrides": {"A022.cdu": {"feed": "generator"}}}},
        {"set": {"controllers.power_cap.zones": {"A022": "100 kW"}}},
        {"jobs": [{"name": "one", "racks": "A022"}]},
        {"checks": [{"point": "A022.rack.gpu_temp", "max": "80 degC"}]},
        {"events": {"do": "load", "target": "A022", "value": "50%"}},
        {"events": {"do": "fail", "target": "A022.valve", "at": "9 s"}},
        {"events": {"do": "degrade", "target": "A022.cdu", "by": "9%"}},
        {"events": {"do": "take_out", "target": "A022.coolant_fill"}},
        {"events": {"do": "leak", "target": "A022", "rate": "1 L/min", "at": "9 s"}},
        {"events": {"do": "reset", "target": "A022", "at": "9 s"}},
        {"events": {"do": "sensor_fault", "target": "A022.cdu.supply_temp", "at": "9 s"}},
        {"events": {"do": "write", "target": "A022.rack.power_cap", "value": "50%", "at": "9 s"}},
    ],
    ids=str,
)
def test_whatever_singles_a_rack_out_parts_it_and_its_row_from_the_rest(change):
    keys = dict(change)
    uneven = plan(*[keys.pop("events")] if "events" in keys else (), **keys)
    assert ["A022"] in classes(uneven, "cdu")
    assert ["A021 A023"] in classes(uneven, "cdu")
    assert ["A02"] in classes(uneven, "aisle")


def test_spares_network_cabling_and_domains_part_racks():
    assert ["A043"] in classes(plan(set={"layout.spares": 1}), "cdu")
    assert ["A013", "A023", "A033", "A043"] in classes(plan(set={"network.serves": 2}), "cdu")
    keys = {"layout.racks_per_row": 4, "layout.domain": 2, "overrides": {"A011": {"gpus": 36}}}
    assert {"A012", "A013 A014"} <= {*itertools.chain(*classes(plan(set=keys), "cdu"))}


def test_spares_that_jobs_take_in_turn_are_not_swapped():
    spares = plan(set={"layout.spares": 2}, jobs=[{"name": "all", "racks": "A*"}])
    assert ["A042", "A043"] in classes(spares, "rack")


def test_an_event_on_a_section_parts_its_rows_from_the_others():
    shut = plan({"do": "write", "target": "A.section01.shutoff", "value": "on", "at": "9 s"})
    assert classes(shut, "aisle") == [["A01", "A02"], ["A03", "A04"]]


def test_a_trace_parts_the_racks_that_follow_different_columns(tmp_path):
    (tmp_path / "load.csv").write_text("time,a [kW],b [kW]\n0,5,6\n60,7,8\n")
    file = str(tmp_path / "load.csv")
    traced = plan({"do": "load", "target": "A01[12]", "file": file, "column": "*"})
    assert {"A011", "A012", "A013"} <= {*itertools.chain(*classes(traced, "rack"))}


def test_buildings_are_alike_unless_an_event_picks_one():
    two = {"buildings": ["A", "B"]}
    assert classes(plan(OUTAGE, set=two), "ups") == [["A B"]]
    assert classes(plan(OUTAGE | {"target": "B"}, set=two), "ups") == [["A"], ["B"]]


def test_nothing_is_exactly_alike_with_noise():
    noisy = plan(set={"sensors.temperature_noise": "0.1 K"})
    assert classes(noisy, "pump") == [["A01", "A02", "A03"]]


def test_an_event_that_does_not_say_what_it_touches_leaves_nothing_alike(monkeypatch):
    monkeypatch.setattr(Outage, "marks", property(lambda _: None, lambda *_: None), raising=False)
    assert classes(plan(OUTAGE), "pump") == [["A01"], ["A02"], ["A03"]]


def test_a_kind_joins_by_declaring_a_failure(monkeypatch):
    monkeypatch.setattr(ItTotals, "failure", "melts")
    monkeypatch.setattr(Pumps, "failure", "")
    changed = plan()
    assert classes(changed, "it") == [["A"]]
    assert classes(changed, "pump") == []


def test_the_sensors_are_those_that_running_controllers_read():
    def sensors(**keys):
        found = plan(**keys)
        return {f.modes[0].item(found.units(f, o)[0]) for f in found.singles for o in f.orbits}

    assert "A.primary.dp" in sensors()
    assert not {"A.primary.head", "A.primary.dp_setpoint"} & sensors()
    assert "A.primary.dp" not in sensors(set={"controllers.pump_pressure.enabled": False})


def test_every_pair_is_in_exactly_one_orbit():
    keys = {"layout.spares": 1, "layout.racks_per_row": 4, "layout.domain": 2}
    only = ["*.valve", "*.aisle", "A.chiller??", "A.evap_pump01", "A.pump*", "A.section??"]
    pairs = plan(set=keys, options=Options(pairs=True, only=only))
    symmetry = pairs.symmetry
    place_of = {(kind, name): place for (kind, place), name in symmetry.names.items()}
    singles = [
        (f.modes[0], place_of[f.modes[0].kind, name])
        for f in pairs.singles
        for name in symmetry.members(f.modes[0].kind, f.orbits)
    ]

    def key(*faults):
        ends = Counter((mode, symmetry.orbit_of(place)) for mode, place in faults)
        return frozenset(ends.items()), symmetry.orbit_of(*(place for _, place in faults))[1]

    every = Counter(
        key(a, b)
        for a, b in itertools.combinations(singles, 2)
        if (a[0].kind, a[1]) != (b[0].kind, b[1])
    )
    planned = [
        (key(*zip(f.modes, o.places, strict=True)), o.count) for f in pairs.pairs for o in f.orbits
    ]
    assert len(planned) == len(every) < every.total() / 3
    assert dict(planned) == every
    shared = {f.shares for f in pairs.pairs}
    assert shared == {"building", "section", "row", "domain", "line"}


def test_a_glob_that_matches_nothing_is_refused():
    with pytest.raises(InputError, match=r"--only.*A.chiler01.*matches nothing that can fail"):
        plan(options=Options(only=["A.pump01", "A.chiler01"]))
