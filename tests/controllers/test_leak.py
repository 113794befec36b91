import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from plant.cooling.section import section_of_rows
from scenarios.engine.ensemble import Ensemble
from tests.cases import OUTAGE, THREE_ROWS, at, case, first_time, logged, run, series

RECORD = ["*.rack.*", "*.valve.*", "*.cdu*.running"]


def leak(target="A013", time=60, rate=2, **keys):
    return {"at": f"{time} s", "do": "leak", "target": target, "rate": f"{rate} L/min", **keys}


def do(what, target, time, **keys):
    return {"at": f"{time} s", "do": what, "target": target, **keys}


def alarms(result):
    return [entry.action.removeprefix("ALARM: ") for entry in logged(result, "ALARM")]


@pytest.mark.parametrize(
    ("site", "rack", "where"),
    [("hall", "A073", "hose"), ("hall", "A073", "cdu"), ("pod", "A013", "hose")],
)
def test_a_leak_isolates_that_rack_and_no_other(site, rack, where):
    result = run(leak(rack, where=where), site=site, duration="5 min", record=RECORD)
    of, metrics = result.recording.of, result.outcome.metrics
    assert metrics["racks_isolated"] == (of("rack.powered")[-1] == 0).sum() == 1
    assert at(result, f"{rack}.rack.powered", 300) == 0

    sensor, scans, power_off = 0.1 / 2 * 60, 2 * 5, 3
    stroke = 0.9 * at(result, f"{rack}.valve.position", 0)
    shut = first_time(result, series(result, f"{rack}.valve.position") == 0)
    assert shut - 60 <= sensor + scans + power_off + stroke + 1
    off = first_time(result, series(result, f"{rack}.rack.powered") == 0)
    assert off - first_time(result, series(result, f"{rack}.valve.shutoff") == 1) == power_off
    flow = series(result, f"{rack}.rack.flow")
    assert flow[result.recording.time <= off].min() > 0.9 * flow[0]
    assert result.outcome.racks_slowed == 0
    assert metrics["peak_gpu_c"] < 87
    assert metrics["first_throttle_s"] is None
    others = of("valve.flow")[:, of("rack.powered")[-1] == 1]
    assert np.abs(others / others[0] - 1).max() < 0.05
    if site == "hall":
        assert at(result, f"{rack}.cdu.running", 300) == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"controllers.leak.valve_waits": True},
        {"valves.stroke_time": "29 s"},
        {"racks.power_off_time": "9.5 s"},
    ],
)
def test_a_valve_waits_for_its_rack_if_it_is_told_to_or_could_outrun_it(changes):
    result = run(leak(time=0), set=changes, duration="30 s", record=RECORD)
    off = first_time(result, series(result, "A013.rack.powered") == 0)
    assert off <= first_time(result, series(result, "A013.valve.shutoff") == 1)
    assert alarms(result) == ["leak"]


@pytest.mark.parametrize("site", ["row", "pod"])
def test_it_spills_under_a_fifth_of_what_it_would_without(site):
    def spilled(enabled):
        changes = {"controllers.leak.enabled": enabled}
        return run(
            leak(time=0), site=site, set=changes, duration="30 min", step="5 s"
        ).outcome.metrics["spilled_l"]

    assert spilled(True) < spilled(False) / 5


@pytest.mark.parametrize(
    ("site", "scenario"), [("row", {}), ("pod", {}), ("row", {"tanks.volume": "3 m3"})]
)
def test_an_outage_and_its_recovery_raise_no_alarm(site, scenario):
    changes = scenario | {"sensors.temperature_noise": "0.05 K"}
    result = run(OUTAGE, site=site, set=changes, duration="100 min", step="5 s")
    assert alarms(result) == []


@pytest.mark.long
@pytest.mark.parametrize("shape", ["flat", "training", "burn_in"])
def test_nor_on_the_hall_with_a_swinging_load(shape):
    load = {"do": "load", "shape": shape, "value": "100%"}
    assert alarms(run(load, OUTAGE, site="hall", duration="5 h", step="5 s")) == []


def test_tiers_one_tray_then_two():
    events = leak(where="tray", rate=0.1, tray=1), leak(where="tray", rate=0.1, tray=2, time=120)
    result = run(*events, duration="3 min", record=RECORD)
    assert at(result, "A013.rack.power", 110) == pytest.approx(132 * 17 / 18)
    assert at(result, "A013.rack.powered", 180) == 0
    patient = run(
        *events, set={"controllers.leak.trays_to_isolate": 3}, duration="3 min", record=RECORD
    )
    assert at(patient, "A013.rack.power", 180) == pytest.approx(132 * 16 / 18)


def test_it_latches_until_a_reset_and_then_restores_water_before_power():
    events = leak(), do("repair", "A013", 200), do("reset", "A013", 400), do("reset", "A013", 10)
    result = run(*events, duration="10 min", record=RECORD)
    assert at(result, "A013.valve.position", 399) == 0
    powered = series(result, "A013.rack.powered")
    back = first_time(result, (powered == 1) & (result.recording.time > 100))
    assert 500 <= back < 515
    assert at(result, "A013.cdu.running", back - 50) == 1


def test_a_reset_without_a_repair_isolates_it_again():
    result = run(leak(), do("reset", "A013", 200), duration="7 min", record=RECORD)
    assert len(logged(result, "shutting its valve")) == 2
    assert series(result, "A013.rack.powered")[80:].max() == 0


def test_a_rack_that_will_not_power_off_is_shut_anyway_with_an_alarm():
    result = run(leak(), set={"racks.accepts_power_off": False}, duration="2 min")
    assert logged(result, "shutting its valve anyway")[0].time == 65 + 5 + 10  # wet, confirmed


def test_a_dead_sensor_raises_an_alarm_and_isolates_nothing():
    result = run(do("sensor_fault", "*.leak", 10, kind="dead"), duration="1 min")
    assert alarms(result) == ["cannot see a leak"] * 2
    assert result.outcome.metrics["racks_isolated"] == 0


@pytest.mark.parametrize(("where", "loop"), [("hose", "A.fill"), ("manifold", "A013.coolant_fill")])
def test_a_leak_that_no_sensor_sees_is_found_by_its_loss(where, loop):
    result = run(do("sensor_fault", "*.leak", 0, kind="stuck"), leak(where=where), duration="6 min")
    (alarm,) = logged(result, "ALARM")
    assert (alarm.action, alarm.equipment) == ("ALARM: fluid is being lost", loop)
    assert result.outcome.metrics["racks_isolated"] == 0


def test_a_stuck_valve_reaches_the_section_only_on_a_second_signal_or_an_operators_word():
    def isolated(*more, **changes):
        changes |= THREE_ROWS | {"controllers.loss_watch.enabled": False}
        result = run(
            do("fail", "A013.valve", 0), leak(), *more, set=changes, duration="6 min", step="2 s"
        )
        assert "its valve has not shut" in alarms(result)
        return result.outcome.metrics["racks_isolated"], at(result, "A.section01.position", 360)

    assert isolated() == (1, 100)
    assert isolated(**{"leaks.rack_pan": "1 L"}) == (4, 0)
    assert isolated(**{"leaks.rack_pan": "1 L", "controllers.leak.section": False}) == (1, 100)
    assert isolated(do("write", "A.section01.isolate", 200, value="on")) == (4, 0)


def test_a_flood_that_one_rack_explains_does_not_shut_its_section():
    result = run(leak(rate=100), set=THREE_ROWS, duration="5 min")
    assert alarms(result).count("leak") == 2
    assert result.outcome.metrics["racks_isolated"] == 1


def test_but_a_later_header_leak_in_its_row_does():
    result = run(leak(), leak("A01", 150, 30), set=THREE_ROWS, duration="6 min")
    assert result.outcome.metrics["racks_isolated"] == 4


@pytest.mark.parametrize(
    ("site", "fault", "target"),
    [("row", leak(where="manifold"), "A013"), ("pod", leak("A01", rate=60), "A.section01")],
)
def test_racks_whose_loop_has_drained_come_back_with_their_flow(site, fault, target):
    events = fault, do("repair", fault["target"], 600), do("reset", target, 660)
    result = run(
        *events, site=site, set={"racks.boot_time": "1 min"}, duration="20 min", step="5 s"
    )
    assert result.outcome.metrics["racks_isolated"] > 0
    assert result.outcome.metrics["racks_tripped"] == result.outcome.metrics["networks_lost"] == 0
    # A shut section has no water for its air coils, so its network racks go off as well.
    assert bool([e for e in logged(result, "powered off") if "network" in e.equipment]) == (
        "section" in target
    )
    assert at(result, "A.it.power", 1200) == at(result, "A.it.power", 0)


def test_a_rack_whose_flow_does_not_come_back_stays_off_with_an_alarm():
    events = (
        leak(),
        do("repair", "A013", 200),
        do("fail", "A013.cdu", 210),
        do("reset", "A013", 220),
    )
    result = run(*events, duration="7 min", record=RECORD)
    assert at(result, "A013.rack.powered", 420) == 0
    assert "keeping it off" in alarms(result)


@pytest.mark.parametrize(
    "event", [{"at": "60 s", "do": "load", "value": "20%"}, do("fail", "A01.panel_cooling", 60)]
)
def test_a_loop_that_only_cools_raises_no_loss_alarm(event):
    # The row's sensors lose their power with its cooling panel.
    assert set(alarms(run(event, site="hall", duration="70 min", step="5 s"))) <= {
        "cannot see a leak"
    }


def test_an_old_loss_is_no_second_signal():
    events = (
        leak("A.primary", rate=20) | {"for": "1 min"},
        do("sensor_fault", "A01.aisle.leak", 900, value=1),
    )
    result = run(*events, duration="17 min", step="5 s")
    assert alarms(result) == ["fluid is being lost", "leak"]


RACKS = st.sampled_from(["A011", "A012", "A021"])
TIMES = st.integers(0, 200)
EVENTS = st.one_of(
    st.builds(
        leak,
        RACKS,
        TIMES,
        st.sampled_from([0.5, 2, 90]),
        where=st.sampled_from(["hose", "tray", "manifold"]),
    ),
    st.builds(leak, st.just("A01"), TIMES, st.just(60)),
    st.builds(
        do,
        st.sampled_from(["reset", "repair"]),
        st.sampled_from(["A011", "A*", "*.section*"]),
        TIMES,
    ),
    st.builds(
        do,
        st.just("fail"),
        st.sampled_from(["A011.valve", "A012", "*.panel_racks", "A.section01"]),
        TIMES,
    ),
    st.builds(
        do,
        st.just("write"),
        st.sampled_from(["*.rack.enable", "A.section02.isolate"]),
        TIMES,
        value=st.just(1),
    ),
    st.builds(do, st.just("write"), st.just("*.valve.shutoff"), TIMES, value=st.just(0)),
    st.builds(
        do,
        st.just("sensor_fault"),
        st.sampled_from(["*.leak", "*.rack.powered", "*.valve.position", "*"]),
        TIMES,
        kind=st.sampled_from(["dead", "stuck"]),
    ),
    st.builds(lambda time: OUTAGE | {"at": f"{time} s", "for": "40 s"}, TIMES),
)


def stays_safe(site, events, deaf):
    changes = {
        "overrides.A011.accepts_power_off": not deaf,
        "controllers.leak.valve_timeout": "40 s",
    }
    changes |= {"controllers.leak.scan": "2 s"}
    changes |= (THREE_ROWS if site == "row" else {}) | {"racks.feed": "generator"}
    ensemble = Ensemble([case(*events, site=site, set=changes, step="2 s")])
    plant, controller = ensemble.plant, ensemble.runners[0].controller
    latched, resets, begun = 0, 0, np.inf
    for time in range(2, 300, 2):
        ensemble.advance(time)
        # A valve may set off with the power-off, until that is overdue: a ninth of its stroke.
        begun = np.where(plant.valves.shutoff == 1, np.minimum(begun, time), np.inf)
        shut = (time - begun >= 10) | plant.layout.per_rack(
            plant.sections.shutoff[:, section_of_rows(plant.layout.rows, plant.sections.shape[1])]
            == 1
        )
        dry = shut & plant.racks.powered
        assert not (dry & ~controller.recall("unconfirmed")).any()
        assert not dry.any() or any("anyway" in entry.action for entry in ensemble.log.entries)
        assert not (latched & ~controller.recall("latched") & (plant.racks.resets == resets)).any()
        latched, resets = controller.recall("latched"), plant.racks.resets


SEQUENCES = (
    st.sampled_from(["row", "pod"]),
    st.lists(EVENTS, min_size=2, max_size=8),
    st.booleans(),
)


@settings(max_examples=25)
@given(*SEQUENCES)
def test_no_sequence_runs_a_powered_rack_dry_or_clears_a_latch(site, events, deaf):
    stays_safe(site, events, deaf)


@pytest.mark.long
@settings(max_examples=200)
@given(*SEQUENCES)
def test_nor_do_many(site, events, deaf):
    stays_safe(site, events, deaf)


def wet(target, time, seconds=None):
    lasts = {"for": f"{seconds} s"} if seconds else {}
    return do("sensor_fault", target, time, value=1, **lasts)


def latched(*events, scan="1 s", seconds=60, **changes):
    """The racks that are isolated, and the alarms."""
    changes |= {"controllers.leak.scan": scan}
    ensemble = Ensemble([case(*events, set=changes, step=scan)])
    ensemble.advance(seconds)
    off = ensemble.table.true(ensemble.table.points.blocks["rack.enable"])[0] == 0
    said = {e.action.removeprefix("ALARM: ") for e in ensemble.log.entries if e.is_alarm}
    return np.flatnonzero(off).tolist(), said


SUSPECT = "the leak inputs are suspect"


@pytest.mark.parametrize("scan", ["0.25 s", "1 s", "5 s"])
def test_a_blip_isolates_nothing_at_any_scan_and_many_at_once_are_suspect(scan):
    off, said = latched(wet("*.leak", 4.95, 1.95), scan=scan, seconds=15)
    assert (off, said) == ([], {"leak", SUSPECT})
    assert latched(wet("A013.rack.tray_leaks", 4.95, 1.95), scan=scan, seconds=15) == ([], set())
    asks = (
        do("write", each, 4.95, value="on", **{"for": "1.95 s"})
        for each in ("A013.rack.isolate", "A.section01.isolate")
    )
    assert latched(*asks, scan=scan, seconds=10) == ([], set())
    assert latched(wet("A013.rack.leak", 5), scan=scan, seconds=10) == ([2], {"leak"})


@pytest.mark.parametrize(("every", "off"), [(2, [2]), (5, [2]), (30, [])])
def test_a_sensor_that_keeps_flickering_adds_up(every, off):
    flickers = (wet("A013.rack.leak", 1 + n * every, 0.5) for n in range(8))
    assert latched(*flickers, seconds=8 * every)[0] == off


@pytest.mark.parametrize(
    ("second", "isolated"),
    [
        (wet("A01.aisle.leak", 5), 3),  # which the panel's fault explains as well
        (wet("A01.aisle.leak", 700), 8),
        (leak("A.primary", 600, 100), 8),
        (do("write", "A017.rack.isolate", 700, value="on"), 4),
    ],
)
def test_past_three_racks_it_waits_for_a_second_signal_however_long(second, isolated):
    sections = {"controllers.leak.section": False}
    off, said = latched(wet("*.rack.leak", 5), second, scan="5 s", seconds=720, **sections)
    assert len(off) == isolated
    assert {SUSPECT, "wet, and not isolated"} < said


@pytest.mark.parametrize("first", ["*.rack.leak", "A01.aisle.leak"])
def test_a_panel_that_blips_before_it_fails_is_still_one_signal(first):
    assert len(latched(wet(first, 1, 1.2), wet("*.leak", 10), seconds=20)[0]) == 3


def test_leaks_that_are_far_apart_are_not_many_at_once():
    events = wet("A011.rack.leak", 0), wet("A012.rack.leak", 610), wet("A013.rack.leak", 620)
    one = {"controllers.leak.max_racks": 1}
    assert latched(*events, scan="10 s", seconds=650, **one)[0] == [0, 1]
