from pathlib import Path

import pytest

import twin
from tests.cases import OUTAGE, at, decided, logged, run

NO_GENERATORS = {"do": "fail", "target": "A.generator*"}
BRIEF = OUTAGE | {"for": "2 min"}


def test_the_battery_bridges_to_the_generators():
    result = run(OUTAGE, set={"power.generators.load_steps": 1}, duration="2 min")
    assert [at(result, "A.power.bus_live", t) for t in (59, 60, 89, 90)] == [1, 0, 0, 1]
    assert result.outcome.metrics["min_ups_charge_pct"] == pytest.approx(100 * (1 - 30 / 300))
    assert result.outcome.metrics["racks_unpowered"] == 0


@pytest.mark.parametrize("step", ["1 s", "5 s"])
def test_racks_lose_power_when_the_battery_has_given_its_energy(step):
    half = {"do": "load", "value": "50%"}
    result = run(NO_GENERATORS, half, OUTAGE, duration="12 min", step=step)
    lasts = 300 * (8 * 132 + 30) / (4 * 132 + 30)
    assert result.outcome.first_unpowered_s == pytest.approx(60 + lasts, abs=0.01)
    assert result.outcome.metrics["racks_unpowered"] == 8
    assert not result.outcome.passed


def test_generators_that_are_too_small_leave_the_battery_to_drain():
    result = run(OUTAGE, set={"power.generators.rating": "300 kW"}, duration="13 min", step="5 s")
    assert 360 < result.outcome.first_unpowered_s < 780


def test_generators_trip_when_the_chillers_overload_them():
    changes = {"power.generators.rating": "50 kW", "chillers.restart_delay": "10 s"}
    result = run(OUTAGE, set=changes, duration="5 min")
    assert logged(result, "tripped")[0].equipment == "A.generator01"
    assert at(result, "A.power.bus_live", 300) == 0


@pytest.mark.parametrize(("transition", "stops"), [("closed", [60]), ("open", [60, 240])])
def test_only_an_open_transition_stops_the_chillers_again(transition, stops):
    changes = {"power.transition": transition, "power.retransfer_delay": "1 min"}
    result = run(BRIEF, set=changes | {"chillers.restart_delay": "10 s"}, duration="5 min")
    assert [entry.time for entry in logged(result, "stopped")] == stops
    assert at(result, "A.power.generators_running", 241) == 0


def test_a_stuck_transfer_switch_keeps_the_bus_dead_until_the_utility_returns():
    result = run({"do": "fail", "target": "A.transfer_switch"}, BRIEF, duration="4 min")
    assert [at(result, "A.power.bus_live", time) for time in (170, 180)] == [0, 1]


def test_a_failed_ups_drops_its_load_with_the_utility():
    result = run({"do": "fail", "target": "A.cooling_ups"}, BRIEF, duration="80 s")
    assert at(result, "A.primary.flow", 59) > 0 == at(result, "A.primary.flow", 70)


def test_a_sag_stops_only_what_is_sensitive_and_has_no_ups():
    changes = {"overrides.A.chiller01.dropout_voltage": "60%", "chillers.restarts": "by_hand"}
    events = (
        {"at": "10 s", "do": "voltage_sag", "to": "80%"},
        {"at": "12 min", "do": "reset", "target": "A.chiller02"},
    )
    result = run(*events, set=changes, duration="13 min", step="5 s")
    running = result.recording.of("chiller.running")
    assert (running[140].tolist(), running[-1].tolist()) == ([1, 0, 0], [1, 1, 0])
    assert (
        result.outcome.metrics["racks_unpowered"]
        == result.outcome.metrics["min_ups_charge_pct"] - 100
        == 0
    )


@pytest.mark.parametrize(
    ("panel", "point"),
    [
        ("A01.panel_racks", "A.it.power"),
        ("A01.panel_cooling", "A011.rack.flow"),
        ("A.panel_chillers", "A.chiller01.cooling"),
        ("A.panel_pumps", "A.primary.flow"),
    ],
)
def test_a_panel_takes_the_power_from_what_it_feeds(panel, point):
    result = run({"at": "5 s", "do": "fail", "target": panel}, duration="15 s", record=[point])
    assert at(result, point, 4) > 0 == at(result, point, 15)


@pytest.mark.parametrize(
    ("key", "given", "watts"),
    [
        ("power.generators.rating", "2000 kVA", 1600e3),
        ("power.generators.rating", "2 mva", 1600e3),
        ("power.generators.rating", "2000 kW", 2000e3),
        ("power.ups.rating", "1500kva", 1350e3),
        ("controllers.power_cap.site", "2 MVA", 1800e3),
        ("racks.power", "140 kVA", 140e3),
    ],
)
def test_kva_has_a_power_factor_wherever_it_is_a_capacity(key, given, watts):
    assert twin.load_site("row", {key: given}).spec.lookup(key) == pytest.approx(watts)


def test_the_power_factor_can_be_set_reaches_overrides_and_is_stated(cli):
    Path("s.yaml").write_text(
        "extends: row\npower: {generators: {rating: 3000 kVA, power_factor: 0.9}}\n"
        "overrides: {A.generator02: {rating: 1000 kVA}}"
    )
    assert twin.load_site("s.yaml").overrides[0].values == {"rating": pytest.approx(900e3)}
    stated = "2 of 900 kW to 2,700 kW (1,000 to 3,000 kVA at a power factor of 0.9)"
    assert stated in cli("check", "s.yaml").out


@pytest.mark.parametrize(("load", "lasts"), [(1.1, 2388), (1.25, 600), (1.45, 95), (1.5, 0)])
def test_a_ups_carries_an_overload_for_its_time_and_then_has_no_battery(load, lasts):
    more = {"at": "20 s", "do": "load", "value": load}
    later = OUTAGE | {"at": f"{lasts + 60} s"}
    changes = {"racks.power": "50 kW", "network.power": "0 kW", "power.ups.rating": "400 kW"}
    changes["power.ups.overload"] = "148%"
    result = run(more, later, set=changes, duration=f"{lasts + 70} s", step="10 s")
    assert logged(result, "went to bypass")[0].time == pytest.approx(20 + lasts, abs=11)
    assert result.outcome.first_unpowered_s == lasts + 60
    assert result.outcome.metrics["ups_overloads"] == 1


def test_a_short_overload_passes_and_a_ups_at_auto_is_never_what_fails():
    surge = {"at": "20 s", "do": "load", "value": "115%", "for": "2 min"}
    assert decided(surge, set={"power.ups.rating": "1086 kW"}, step="10 s").passed
    assert decided({"do": "load", "value": "105%"}, step="10 s").passed


@pytest.mark.parametrize("rating", ["50 kW", "650 kW"])
def test_generators_that_cannot_carry_the_load_fail_though_the_utility_returns_in_time(rating):
    changes = {"power.generators.rating": rating, "chillers.restart_delay": "10 s"}
    changes |= {"power.ups.runtime": "1 h", "power.retransfer_delay": "10 s"}
    outcome = run(OUTAGE | {"for": "4 min"}, set=changes, duration="6 min", step="5 s").outcome
    assert [check.name for check in outcome.broken] == ["generator_shortfall_kw"]
