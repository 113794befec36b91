"""The controllers of a site with `plant`: bypass, economizer, lead and lag, and each loop's."""

import pytest

from tests.plant.sites import Rig, rho_cp

CHW = "chw: {supply_temp: 10 degC}"
VARIABLE_PRIMARY = """
P: {kind: pump, count: 2, head: 300 kPa, from: chw.return, to: chw.a}
CH: {kind: chiller, capacity: 1000 kW, min_flow: 12 L/s, from: chw.a, to: chw.supply}
BY: {kind: bypass, from: chw.supply, to: chw.return}
LB: {kind: load_bank, power: 100 kW, flow: 3 L/s, from: chw.supply, to: chw.return}
V: {kind: valve, flow: 20 L/s, stroke_time: 2 min, position: %s, from: chw.supply, to: chw.b}
BIG: {kind: load_bank, power: 700 kW, flow: 20 L/s, from: chw.b, to: chw.return}
"""


def actions(rig, source):
    return [entry[1:] for entry in rig.logged(source)]


def test_a_bypass_starts_where_it_holds_the_chillers_flow():
    rig = Rig(CHW, VARIABLE_PRIMARY % "0%").starts_steady()
    assert (rig["CH.flow"], rig["BY.flow"]) == pytest.approx((13.8, 10.8), rel=1e-4)
    rig.write("V.position_setpoint", "100%")
    rig.step(400)
    assert (rig["CH.flow"], rig["BY.flow"]) == pytest.approx((23, 0))
    assert actions(rig, "bypass") == [("BY", "shut")]


@pytest.mark.parametrize(("enabled", "running"), [(True, 1), (False, 0)])
def test_a_bypass_keeps_a_chiller_from_tripping_when_the_load_goes(enabled, running):
    rig = Rig(CHW, VARIABLE_PRIMARY % "100%", controllers={"bypass": {"enabled": enabled}})
    rig.starts_steady().write("V.position_setpoint", "0%")
    assert rig.trace("CH.running", 400, 5).min() == running
    assert rig["CH.flow"] == pytest.approx(13.8 if enabled else 3, rel=1e-3)
    rig.conserves_energy()


def test_a_bypass_stays_where_it_is_without_a_reading():
    rig = Rig(CHW, VARIABLE_PRIMARY % "0%", events=[dead("CH.flow")])
    before = rig["BY.position"]
    rig.step(200)
    assert rig["BY.position"] == pytest.approx(before, abs=1e-3) and actions(rig, "bypass")


def test_a_bypass_does_not_open_for_a_stopped_chiller_whose_status_is_lost():
    spare = "CH2: {kind: chiller, capacity: 1000 kW, from: chw.a, to: chw.supply}\n"
    rig = Rig(CHW, VARIABLE_PRIMARY % "100%" + spare, events=[dead("CH2.running")])
    rig.write("CH2.enable", 0)
    rig.step(600)
    assert (rig["CH.flow"], rig["BY.flow"]) == pytest.approx((23, 0), abs=1e-3)


ECONOMIZED = """
P: {kind: pump, count: 2, from: chw.return, to: chw.a}
WSE: {kind: economizer, hot: [chw.a, chw.b], cold: cw, capacity: 800 kW, hot_flow: 20 L/s}
CH: {kind: chiller, capacity: 1000 kW, from: chw.b, to: chw.supply, condenser: cw}
LB: {kind: load_bank, power: 800 kW, from: chw.supply, to: chw.return}
CT: {kind: tower, capacity: 1500 kW, volume: 5 m3, from: cw.return, to: cw.a}
CWP: {kind: pump, flow: 70 L/s, head: 160 kPa, speed: 100%, from: cw.a, to: cw.supply}
"""


def economized(wet_bulb, **keys):
    loops = "{chw: {supply_temp: 14 degC}, cw: {supply_temp: 27 degC}}"
    weather = {"dry_bulb": "30 degC", "wet_bulb": f"{wet_bulb} degC"}
    return Rig(loops, ECONOMIZED, weather=weather, **keys).starts_steady()


@pytest.mark.parametrize(("wet_bulb", "least", "most"), [(22, 0, 0), (13, 0.2, 0.8), (2, 1, 1)])
def test_an_economizer_starts_with_what_the_weather_lets_it_carry(wet_bulb, least, most):
    rig = economized(wet_bulb)
    heat = 800 + rig["P-*.power"].sum()
    assert rig["WSE.cooling"] + rig["CH.cooling"] == pytest.approx(heat)
    assert least - 1e-3 <= rig["WSE.cooling"] / heat <= most + 1e-3
    assert rig["chw.supply_temp"] == pytest.approx(14, abs=1e-3)
    rig.conserves_energy()


def test_an_economizer_changes_over_after_its_delay_and_not_within_its_hysteresis():
    def air(at, wet_bulb):
        return {"at": at, "do": "weather", "dry_bulb": "30 degC", "wet_bulb": f"{wet_bulb} degC"}

    rig = economized(22, events=[air("200 s", 15), air("1500 s", 17), air("2500 s", 19)])
    assert 24 < rig["WSE.entering_temp"] < 24.4
    supply = rig.trace("chw.supply_temp", 3600, 10)
    (on, *first), (off, *second) = rig.logged("economizer")
    assert (first, second) == (["WSE", "enabled"], ["WSE", "disabled"])
    assert 500 <= on <= 560 and 2800 <= off <= 2860
    assert supply == pytest.approx(14, abs=0.5)
    assert rig["CT.leaving_temp"] == pytest.approx(27, abs=0.1)
    rig.conserves_energy()


STAGED = """
P-#: {kind: pump, count: 3, flow: 15 L/s, head: 300 kPa, from: chw.return, to: chw.a}
CH: {kind: chiller, capacity: 1000 kW, min_flow: 1 L/s, from: chw.a, to: chw.supply}
LB: {kind: load_bank, power: 300 kW, flow: 8 L/s, from: chw.supply, to: chw.return}
V: {kind: valve, position: %s, flow: 12 L/s, from: chw.supply, to: chw.b}
BIG: {kind: load_bank, power: 400 kW, flow: 12 L/s, from: chw.b, to: chw.return}
"""
LEAD_LAG = "chw: {supply_temp: 10 degC, controllers: {lead_lag: {enabled: true}}}"


@pytest.mark.parametrize(("first", "then"), [("0%", "100%"), ("100%", "0%")])
def test_lead_and_lag_run_as_many_pumps_as_the_flow_needs(first, then):
    running = {"0%": [1, 0, 0], "100%": [1, 1, 0]}
    rig = Rig(LEAD_LAG, STAGED % first).starts_steady()
    assert list(rig["P-*.running"]) == running[first]
    rig.write("V.position_setpoint", then)
    rig.step(900)
    assert list(rig["P-*.running"]) == running[then]
    assert rig["chw.dp"] == pytest.approx(120, abs=0.1) and len(rig.logged("lead_lag")) == 1


def test_a_standby_pump_takes_over_and_hands_back():
    fails = {"at": "130 s", "for": "300 s", "do": "fail", "target": "P-1"}
    rig = Rig(LEAD_LAG, STAGED % "0%", events=[fails])
    rig.step(130)
    flow = rig.trace("LB.flow", 900)
    assert actions(rig, "lead_lag") == [
        *(("P-1", "failed over from it"), ("P-2", "started it"), ("P-2", "stopped it"))
    ]
    assert (flow[:300] < 7.9).sum() < 25
    assert flow[300:].min() > 7.9
    assert list(rig["P-*.running"]) == [1, 0, 0]


def two_halls(settings="{}", **keys):
    """Each on a loop of its own, and a third on the first with its air on the second."""
    equipment = "\n".join(
        f"""P{n}: {{kind: pump, count: 2, from: {n}.return, to: {n}.a, feed: UPS}}
CH{n}: {{kind: chiller, capacity: 900 kW, from: {n}.a, to: {n}.supply, feed: UPS}}"""
        for n in "xy"
    )
    common = "feed: UPS, cooling_feed: UPS, racks: {count: 2, model: gb200}"
    halls = f"""
    X: {{{common}, water: x, rows: {{A: {{}}}}}}
    Y: {{{common}, water: y, rows: {{B: {{}}}}}}
    Z: {{{common}, water: x, air: {{water: y}}, rows: {{C: {{}}}}}}"""
    loops = f"""
    x: {{supply_temp: 20 degC, volume: 3 m3}}
    y: {{supply_temp: 16 degC, volume: 3 m3, controllers: {settings}}}"""
    return Rig(loops, equipment, halls, **keys).starts_steady()


def caps(rig):
    return [rig[f"{row}-1.rack.power_cap"] for row in "ABC"]


def test_each_loop_has_its_own_throttle_and_a_rack_on_both_takes_the_lower():
    rig = two_halls("{throttle: {start: 18 degC, full: 28 degC, floor: 50%}}")
    rig.write("CHy.setpoint", "21 degC")
    rig.step(900)
    assert caps(rig) == pytest.approx([100, 85, 85], abs=0.1)
    rig.write("CHx.setpoint", "29 degC")
    rig.step(900)
    of_x = 100 - 70 * (29 - 26) / 10
    assert caps(rig) == pytest.approx([of_x, 85, of_x], abs=0.1)
    rig.write("CH?.setpoint", None)
    rig.step(2400)
    assert caps(rig) == [100] * 3


def test_a_controller_can_be_off_on_one_loop_alone():
    rig = two_halls("{throttle: {enabled: false}, pump_pressure: {enabled: false}}")
    rig.write("?.dp_setpoint", "140 kPa")
    rig.step(100)
    assert (rig["x.dp"], rig["y.dp"]) == pytest.approx((140, 120), abs=0.1)
    rig.write("CH?.setpoint", "27 degC")
    rig.step(900)
    assert caps(rig)[1] == 100 > caps(rig)[0] == caps(rig)[2]


def test_a_sequences_loop_on_a_three_way_valve_starts_steady_and_follows_the_load():
    blend = {"measure": "w.supply_temp", "setpoint": "15 degC", "output": "V.position_setpoint"}
    blend |= {"action": "direct", "gain": "1 %/K", "integral_time": "10 s"}
    rig = Rig(
        "w: {supply_temp: 15 degC}",
        """
        P: {kind: pump, count: 2, from: w.return, to: w.a, flow: 12 L/s, head: 400 kPa}
        CH: {kind: chiller, capacity: 600 kW, setpoint: 7 degC, min_flow: 0 L/s,
             from: w.a, to: w.cold}
        V: {kind: three_way_valve, from: [w.cold, w.a], to: w.supply, pressure_drop: 40 kPa}
        LB: {kind: load_bank, power: 400 kW, flow: 10 L/s, from: w.supply, to: w.return}
        """,
        sequences={"blend": {"pi": blend}},
    ).starts_steady()
    for load in (1, 0.5):
        rig.write("LB.load", f"{load:.0%}")
        rig.step(1500)
        rise = (400e3 * load + 1e3 * rig["P-*.power"].sum()) / (0.01 * rho_cp(23))
        found = rig["w.supply_temp"], rig["CH.flow"]
        assert found == pytest.approx((15, 10 * rise / (rise + 8)), abs=0.02)
    rig.conserves_energy()


def dead(point):
    return {"at": "130 s", "do": "sensor_fault", "target": point, "kind": "dead"}


def test_an_economizer_stays_as_it_is_without_a_reading():
    rig = economized(2, events=[dead("site.weather.wet_bulb")])
    rig.step(900)
    assert rig["WSE.running"] == 1 and rig["CH.cooling"] < 1
    assert len(actions(rig, "economizer")) == 1


@pytest.mark.parametrize(("point", "running"), [("chw.flow", 3), ("P-1.running", 2)])
def test_lead_and_lag_start_more_pumps_without_a_reading(point, running):
    rig = Rig(LEAD_LAG, STAGED % "0%", events=[dead(point)])
    assert rig.trace("LB.flow", 400, 5) == pytest.approx(8)
    assert rig["P-*.running"].sum() == running
