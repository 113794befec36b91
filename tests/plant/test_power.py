import pytest

from tests.cases import OUTAGE, at, logged, run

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
