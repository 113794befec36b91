"""Any valid site, under any events, gives finite results that conserve heat and water."""

import numpy as np
import pytest
from hypothesis import Phase, example, given, reject, settings
from hypothesis import strategies as st

from plant.base.errors import InputError
from scenarios.results.files import summary
from tests.cases import run

FEEDS = st.sampled_from(["utility", "generator", "ups", "cooling_ups"])


def amounts(low, high, unit):
    return st.one_of(st.sampled_from([low, high]), st.floats(low, high)).map(
        f"{{:.4g}} {unit}".format
    )


SITES = st.fixed_dictionaries(
    {},
    optional={
        "buildings": st.just(["A", "B"]),
        "layout.rows": st.integers(1, 4),
        "layout.racks_per_row": st.integers(1, 5),
        "cdus.model": st.just("coolit_2000"),
        "cdus.count": st.integers(1, 3),
        "primary.ring": st.just(True),
        "tanks.position": st.just("series"),
        "chillers.kind": st.just("water_cooled"),
        "dry_coolers.capacity": amounts(1, 2000, "kW"),
        "air.loop": st.just("own"),
        "air.cooler": st.just("rear_door"),
        "sections.stroke_time": st.just("7 s"),
        "racks.power": amounts(5, 400, "kW"),
        "racks.liquid_fraction": amounts(0, 100, "%"),
        "racks.thermal_mass": amounts(1, 1000, "kJ/K"),
        "racks.cap_delay": amounts(0, 7, "s"),
        "network.power": amounts(0, 60, "kW"),
        "cdus.supply_temp": amounts(10, 60, "degC"),
        "cdus.volume": amounts(0.5, 200, "L"),
        "cdus.pump_power": amounts(0, 3, "kW"),
        "cdus.pressure_drop": amounts(0, 900, "kPa"),
        "valves.max_flow": amounts(10, 600, "L/min"),
        "valves.max_dp": amounts(40, 400, "kPa"),
        "valves.fail_position": st.sampled_from(["open", "shut", "last"]),
        "air.coil_lag": amounts(0, 60, "s"),
        "air.volume_per_rack": amounts(0.5, 50, "m3"),
        "primary.supply_temp": amounts(4, 45, "degC"),
        "primary.volume": amounts(0.5, 50, "m3"),
        "primary.glycol": amounts(0, 60, "%"),
        "primary.dp_setpoint": amounts(5, 600, "kPa"),
        "primary.main_drop": amounts(0, 900, "kPa"),
        "primary.header_drop": amounts(0, 300, "kPa"),
        "pumps.count": st.integers(1, 4),
        "pumps.head": amounts(10, 1500, "kPa"),
        "tanks.count": st.integers(0, 3),
        "tanks.volume": st.sampled_from(["0 m3", "1 L", "0.3 m3", "40 m3"]),
        "tanks.figure_of_merit": amounts(50, 99, "%"),
        "chillers.count": st.integers(1, 4),
        "chillers.capacity": amounts(20, 3000, "kW"),
        "chillers.restart_delay": amounts(0, 60, "s"),
        "chiller_pumps.runs": st.just("when_enabled"),
        "power.generators.count": st.integers(0, 2),
        "power.generator_start": amounts(0, 40, "s"),
        "power.ups.runtime": amounts(0, 60, "s"),
        "power.cooling_ups.runtime": amounts(0, 60, "s"),
        "power.retransfer_delay": amounts(0, 30, "s"),
        "power.transition": st.just("open"),
        "weather.dry_bulb": amounts(-30, 55, "degC"),
        "sensors.temperature_noise": amounts(0, 2, "K"),
        **{
            f"{kind}.feed": FEEDS
            for kind in ("pumps", "cdus", "valves", "air", "chillers", "racks")
        },
    },
)
TARGETS = [
    "*.*",
    "A011",
    "*.pump01",
    "*.pump*",
    "*.chiller*",
    "*.evap*",
    "*.cdu*",
    "*.aisle",
    "*ups",
    "*.valve",
]
WRITES = [
    ("*.valve.shutoff", "1"),
    ("A011.valve.flow_setpoint", "0 L/s"),
    ("*.pump01.speed_setpoint", "37%"),
    ("*.pump*.enable", "off"),
    ("*.evap_pump*.flow_setpoint", "500 L/s"),
    ("*.chiller*.setpoint", "45 degC"),
    ("A.section01.shutoff", "1"),
    ("*.power_cap", "0%"),
]
WHAT = st.one_of(
    st.sampled_from(
        [
            {"do": "utility_outage"},
            {"do": "voltage_sag"},
            {"do": "demand_response", "by": "30%", "within": "0 s"},
        ]
    ),
    st.just({"do": "degrade", "target": "*.*", "by": "90%"}),
    st.builds(
        lambda target, rate: {"do": "leak", "target": target, "rate": rate},
        st.sampled_from(["A011", "A01", "A.primary", "*.cdu*"]),
        amounts(0.1, 5000, "L/min"),
    ),
    st.sampled_from(TARGETS).map(lambda target: {"do": "fail", "target": target}),
    amounts(0, 150, "%").map(lambda value: {"do": "load", "value": value}),
    amounts(-40, 60, "degC").map(lambda value: {"do": "weather", "dry_bulb": value}),
    st.sampled_from(WRITES).map(lambda w: {"do": "write", "target": w[0], "value": w[1]}),
    st.sampled_from(["stuck", "dead"]).map(
        lambda k: {"do": "sensor_fault", "target": "*", "kind": k}
    ),
)
WHEN = st.fixed_dictionaries({"at": amounts(0, 100, "s")}, optional={"for": amounts(0.01, 90, "s")})
EVENTS = st.lists(
    st.one_of(
        st.builds(dict.__or__, WHAT, WHEN),
        amounts(0, 150, "s").map(lambda at: {"at": at, "do": "repair", "target": "*.*"}),
    ),
    max_size=5,
)
STEPS = st.sampled_from(["1 s", "3 s", "10 s"])


def holds(site, events, step):
    try:
        result = run(*events, set=site, duration="150 s", step=step, record=["*"])
    except InputError as error:
        assert error.place.endswith(("volume", ": air", "set: weather.dry_bulb")), error
        reject()
    of = result.recording.of
    assert np.isfinite(result.recording.values).all()
    assert result.outcome.metrics["energy_balance_error_pct"] < 0.1
    assert summary(result)["verdict"]

    flow = of("primary.flow").sum(axis=1)
    branches = of("water_valve.flow" if of("water_valve.flow").size else "valve.flow").sum(axis=1)
    branches += of("aisle.coil_flow").sum(axis=1) * ("air.loop" not in site)
    assert branches == pytest.approx(flow, abs=1e-6)
    assert of("pump.flow").sum(axis=1) == pytest.approx(flow, abs=1e-2)
    if of("tank.in_service").size and of("tank.in_service").all() and "tanks.position" not in site:
        sources = of("chiller.flow").sum(axis=1) + of("tank.flow").sum(axis=1)
        assert sources == pytest.approx(flow, abs=1e-5)
    # Nothing makes cold but the chillers.
    coldest = min(of("chiller.setpoint").min(), 18 if "air.loop" in site else 99)
    for key in ("primary.supply_temp", "primary.return_temp", "aisle.cold_temp", "tank.temp_01"):
        assert (of(key) > min(coldest, of(key)[0].min(initial=99)) - 2).all(), key


@settings(max_examples=12)
@given(SITES, EVENTS, STEPS)
@example({}, [{"do": "load", "value": "0%"}], "1 s")
@example({"network.power": "0 kW", "cdus.pump_power": "0 kW"}, [{"do": "load", "value": 0}], "3 s")
@example({}, [{"do": "fail", "target": "*.pump*"}], "10 s")
@example({}, [{"do": "fail", "target": "*.*"}], "1 s")
def test_a_few(site, events, step):
    holds(site, events, step)


@pytest.mark.long
@settings(max_examples=400, phases=[Phase.generate])
@given(SITES, EVENTS, STEPS)
def test_many(site, events, step):
    holds(site, events, step)
