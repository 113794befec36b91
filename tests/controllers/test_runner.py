import operator

import numpy as np
import pytest

import twin
from scenarios.studies.batches import run_cases
from tests.cases import LOSE_CHILLERS, at, case, logged, run
from tests.user_controllers import CapOnCharge, PlainCapOnCharge


def controller(step=lambda self, scan: None, **declared):
    return type("Mine", (twin.Controller,), {"step": step, **declared})()


def test_a_users_controller_acts_on_its_own_points_and_is_logged():
    mine = CapOnCharge(below=90)
    result = run(LOSE_CHILLERS, controllers=[mine], duration="3 min", record=["*.power_cap"])
    first = result.outcome.metrics["first_throttle_s"]
    assert at(result, "A.tank01.charge", first) < 90 < at(result, "A.tank01.charge", first - 2)
    assert at(result, "A014.rack.power_cap", 180) == pytest.approx(90 - 0.1 * (182 - first))
    assert at(result, "A015.rack.power_cap", 180) == 100
    (entry,) = logged(result, "set power_cap to 89.8 %", "CapOnCharge")
    assert (entry.equipment, entry.units, entry.reason[:12]) == ("A011.rack", 4, "charge at 89")
    assert "latched" not in vars(mine)


def test_one_written_for_plain_numbers_gives_the_same_in_an_ensemble():
    cases = [
        case(LOSE_CHILLERS, duration="3 min", set={"tanks.volume": f"{v} m3"}) for v in (6, 12, 99)
    ]
    arrays, plain = (run_cases(cases, [kind()]) for kind in (CapOnCharge, PlainCapOnCharge))
    assert [outcome.metrics for outcome in plain] == [outcome.metrics for outcome in arrays]
    assert len({outcome.metrics["first_throttle_s"] for outcome in plain}) == 3


def test_it_sees_the_whole_site_or_one_building_at_a_time():
    shapes = {}

    def step(self, scan):
        shapes[self.per_building] = scan.inlet.shape, scan.air.shape

    inputs = {"inlet": "*.rack.inlet_temp", "air": "site.weather.dry_bulb"}
    both = [controller(step, inputs=inputs, per_building=each) for each in (False, True)]
    run(controllers=both, set={"buildings": ["A", "B"]}, duration="1 s")
    assert shapes == {False: ((1, 16), (1, 1)), True: ((2, 8), (2, 1))}


def test_a_safety_controller_beats_the_operator():
    def step(self, scan):
        return {"shut": 1}

    guard = controller(step, outputs={"shut": "A011.valve.shutoff"}, priority="safety")
    keep_open = {"do": "write", "target": "*.valve.shutoff", "value": "off"}
    result = run(keep_open, controllers=[guard], duration="50 s", record=["*.valve.flow"])
    assert at(result, "A011.valve.flow", 50) == 0


@pytest.mark.parametrize(
    ("step", "hint"),
    [
        (lambda self, scan: {} if scan.inlet > 30 else None, "plain = True"),
        (lambda self, scan: float(scan.inlet), "plain = True"),
        (lambda self, scan: round(scan.inlet), "plain = True"),
        (lambda self, scan: operator.iadd(self.total, scan.inlet), "not x += y"),
    ],
    ids=["if", "float", "round", "+="],
)
def test_one_that_takes_arrays_for_floats_is_told_what_to_change(step, hint):
    mine = controller(step, inputs={"inlet": "*.rack.inlet_temp"}, state={"total": 0.0})
    with pytest.raises((ValueError, TypeError)) as caught:
        run(controllers=[mine], duration="1 s")
    assert hint in caught.value.__notes__[0]


def remembers(self, scan):
    self.history = [scan.time]


@pytest.mark.parametrize(
    ("mine", "words"),
    [
        (controller(remembers), "not in its declared state"),
        (controller(inputs={"t": "A.primary.suply_temp"}), "A.primary.supply_temp"),
        (controller(inputs={"t": "A011.*"}), "more than one kind"),
        (controller(outputs={"t": "A.primary.flow"}), "only a command can be written"),
        (
            controller(lambda self, scan: {"cop": 1}, outputs={"cap": "rack.power_cap"}),
            'mean "cap"',
        ),
        (
            controller(lambda s, scan: {"cap": np.ones(3)}, outputs={"cap": "rack.power_cap"}),
            "(1, 8)",
        ),
        (controller(outputs={"s": "pump.speed_setpoint"}), "pump_pressure.enabled to false"),
        (controller(period=0), "out of range"),
        (controller(state={"seen": []}), "does not start as a number"),
        (CapOnCharge, "is not a controller"),
    ],
)
def test_mistakes_are_named(mine, words):
    with pytest.raises(twin.InputError) as caught:
        run(controllers=[mine], duration="1 s")
    assert words in str(caught.value)
