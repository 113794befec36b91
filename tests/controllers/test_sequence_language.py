import math
import random
import warnings

import numpy as np
import pytest

from controllers.sequences.parser import MAX_DEPTH, MAX_LENGTH, Scope, parse
from controllers.sequences.terms import Frame, stack
from plant.base.errors import InputError
from scenarios.files.document import Node
from scenarios.files.site import read_site
from tests.cases import case

NAN = math.nan
READINGS = {
    "A.tank01.charge": [0.4],
    "A.primary.supply_temp": [20.0],
    "A.primary.return_temp": [NAN],
    "A.primary.flow": [0.01],
    "A.power.utility_ok": [1.0],
    "A.chiller*.running": [1.0, 0.0, NAN],
    "A.chiller*.cooling": [3e5, 1e5, NAN],
    "A.chiller0[!3].cooling": [3e5, 1e5],
    "A.chiller0[12].power": [5e4, 4e4],
}
FRAME = Frame({name: np.array([each]) for name, each in READINGS.items()}, {}, np.array([[90.0]]))
UNKNOWN = "A.primary.return_temp > 30 degC"
MEANINGS = {
    "1 + 2 * 3 - 8 / 4 / 2": 6,
    "-(2 - 5) * -2": -6,
    "A.tank01.charge<40%": 0,
    "A.tank01.charge <= 0.4 AND A.tank01.charge = 40 %": 1,
    "not A.power.utility_ok or on and off": 0,
    "not A.tank01.charge > 50% and A.power.utility_ok == on": 1,
    "A.power.utility_ok != 1": 0,
    "A.primary.supply_temp == 68 degF": 1,
    "A.primary.supply_temp + 9 °F": 25,
    "A.primary.supply_temp - 9 degF == 59 degF": 1,
    "A.primary.supply_temp - 68 degF < 1 K": 1,
    "(A.primary.supply_temp - 59 degF) * 2 %/K": 0.1,
    "A.primary.supply_temp - -4 degF == 40 K": 1,
    "A.primary.flow > 158 gpm and A.primary.flow < 601 L/min": 1,
    "A.primary.flow * 2 min / 1 m3": 1.2,
    "A.primary.flow * 100 kPa == 1 kW": 1,
    "min(elapsed, 2 min, 1e2 s)": 90,
    "clamp(abs(-3 K), 1 K, 2 K)": 2,
    "if(A.power.utility_ok, 1 MW, 100 ton)": 1e6,
    "sum('A.chiller0[!3].cooling')": 4e5,
    "max(A.chiller0[!3].cooling / A.chiller0[12].power)": 6,
    "mean(A.chiller*.cooling) + min(A.chiller*.cooling)": 3e5,
    "sum(A.chiller*.cooling)": NAN,
    "count(A.chiller*.running) + count(bad(A.chiller*.running))": 2,
    "any(A.chiller*.running)": 1,
    "all(A.chiller*.running)": 0,
    "any(A.chiller*.cooling > 1 MW)": NAN,
    "all(A.chiller*.cooling < 1 MW)": NAN,
    f"not {UNKNOWN}": NAN,
    f"{UNKNOWN} and true": NAN,
    f"{UNKNOWN} and false": 0,
    f"{UNKNOWN} or false": NAN,
    f"{UNKNOWN} or bad(A.primary.return_temp)": 1,
    f"if({UNKNOWN}, 1, 2)": NAN,
    "1 / (A.tank01.charge - 40%)": NAN,
}


@pytest.fixture(scope="module")
def scope():
    return Scope(read_site(Node.of("row", "")).points, ["other"])


def value_of(term, frame=FRAME):
    with np.errstate(all="ignore"):
        return stack([term]).evaluate(frame)


@pytest.mark.parametrize("text", MEANINGS)
def test_what_an_expression_means(text, scope):
    (term,) = parse(text, scope).values()
    assert value_of(term).item() == pytest.approx(MEANINGS[text], nan_ok=True)


def test_a_reason_names_the_unit_that_decided(scope):
    text = "any(A.chiller*.cooling < 200 kW) and max(A.chiller*.cooling) > 0 W and elapsed > 1 s"
    (term,) = parse(text, scope).values()
    assert list(stack([term]).witnesses(FRAME, 0)) == [
        "A.chiller02.cooling is 100 kW",
        "max(A.chiller*.cooling) is 300 kW",
        "elapsed is 90 s",
    ]


LOOP = {"measure": "A.primary.dp", "setpoint": "1 bar", "output": "A.pump*.speed_setpoint"}
LOOP |= {"action": "reverse", "gain": "1 %/kPa", "integral_time": "1 min"}
DOUBLING = {"a0": "elapsed"} | {f"a{n + 1}": f"a{n} + a{n}" for n in range(40)}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"when": "A.tank01.charge < 40"}, 'when: "40" has no unit.*\nWrite "40%"'),
        ({"when": "A.tank01.charge < 4 kW"}, '"4 kW" is a power'),
        ({"when": "A.primary.supply_temp > 30"}, "do not agree"),
        ({"when": "A.primary.supply_temp > 30 K"}, '"30 K" is a temperature difference'),
        ({"when": "A.primary.supply_temp * 2 > 30 degC"}, "cannot be scaled"),
        ({"when": "A.primary.supply_temp-2 K > 9 degC"}, "matches no point.*\n.*spaces round"),
        ({"when": "A.primary.supply_temp - 9 degF > 15 degC"}, "which degrees are a difference"),
        ({"when": "5 K - -CH-1.lift > 1 K"}, '"CH-1.lift" matches no point'),
        ({"when": "2 * 1A-2.flow > 1 L/s"}, '"1A-2.flow" matches no point'),
        ({"when": "A.tank01.chrage < 4%"}, 'Did you mean "A.tank01.charge"'),
        ({"when": "A.tank01.charge"}, "a condition is needed"),
        ({"when": "*.rack.inlet_temp > 40 degC"}, r"each of 8 units.\nPut it in any\("),
        ({"when": "any(*.supply_temp > 40 degC)"}, "different kinds"),
        ({"when": "any(*.rack.flow > *.valve.flow)"}, "the same equipment"),
        ({"when": "1% < A.tank01.charge < 4%"}, "cannot be chained"),
        ({"when": "A.it.power > 1,000 kW"}, "the comma"),
        ({"when": "A.it.power > 5 parsnips"}, '"parsnips" is not a unit'),
        ({"when": "(A.power.utility_ok"}, r'"\)" is needed at the end'),
        ({"when": "__import__('os')"}, "is not a point, a function"),
        ({"when": "elapsed > 5 s"}, "no time has elapsed"),
        ({"when": "active(nobody)"}, 'no sequence "nobody"'),
        ({"when": "1 / 0 > 1"}, "no finite value"),
        ({"when": "(" * (MAX_DEPTH + 1) + "on" + ")" * (MAX_DEPTH + 1)}, "nested over 20"),
        ({"when": "on" + " " * MAX_LENGTH + "or on"}, "over 1,000 characters"),
        ({"let": DOUBLING}, "let.a7: this has over 200 terms"),
        ({"untill": "on"}, 'Did you mean "until"'),
        ({"write": {"A011.rack.power": "1 kW"}}, "only a command"),
        ({"write": {"A011.rack.power_cap": "160%"}}, "out of range"),
        ({"write": {"A011.rack.power_cap": "60"}}, 'Write "60%"'),
        ({"write": {"A011.rack.enable": "0.5"}}, "a whole number"),
        ({"write": {"A01*.rack.enable": "on", "A011.rack.enable": "off"}}, "twice"),
        ({"write": {"A.chiller01.setpoint": "A.chiller01.setpoint - 1 K"}}, r"write initial\("),
        ({"release_rate": "1 K/s"}, 'Write it like "1 %/min"'),
        ({"pi": LOOP | {"gain": "1 %/K"}}, 'pi.gain: .*\nWrite it like "5 % / 1 kPa"'),
        ({"pi": LOOP | {"gain": "-1 %/kPa"}}, "not above zero"),
        ({"pi": LOOP | {"integral_time": None}}, "integral action"),
        ({"pi": LOOP | {"action": None}}, "pi: action: this key is missing"),
        ({"pi": LOOP | {"min": "50%", "max": "40%"}}, "pi.max: this is not above"),
        ({"pi": LOOP | {"output": "A.pump01.enable"}}, "is a state"),
    ],
)
def test_a_fault_is_explained(keys, said):
    with pytest.raises(InputError, match=said) as raised:
        case(sequences={"one": {"write": {"A011.rack.power_cap": "50%"}} | keys})
    assert raised.value.place.startswith("test: sequences.one") and raised.value.fix


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"sequences.shde.enabled": False}, "sequences.shde: this sequence does nothing"),
        ({"sequences.throttle.description": "Mine"}, "cannot name a sequence"),
        ({"sequences": {f"s{n}": {} for n in range(101)}}, "over 100"),
    ],
)
def test_a_bad_name_or_too_many_are_refused(settings, said):
    with pytest.raises(InputError, match=said):
        case(set=settings)


def test_an_error_names_the_file_and_the_line(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "extends: row\nsequences:\n  shed:\n    write:\n      A011.rack.enable: on\n"
        "      A*.rack.power_cap: 5 kW\n"
    )
    with pytest.raises(InputError, match=r"mine.yaml, line 6: sequences.shed.write.A\*.rack.power"):
        case(site=tmp_path / "mine.yaml")


def test_damaged_text_is_read_or_refused(scope):
    words = " ".join(MEANINGS).replace("(", " ( ").replace(")", " ) ").split()
    words += ["initial(", "active(other)", *"\"'[]!,.-*%\\{}²٣−\x00", "1e99", "9" * 400, "1/s", ""]
    choices, read = random.Random(18), 0
    for _ in range(5000):
        parts = choices.choice(list(MEANINGS)).split()
        for _ in range(choices.randint(1, 2)):
            start = choices.randrange(len(parts))
            glued = parts[start][: choices.choice((0, 0, 0, 2, 99))] + choices.choice(words)
            parts[start : start + choices.randint(0, 1)] = [glued]
        try:
            with warnings.catch_warnings(action="error"):
                meanings = parse(" ".join(parts), scope)
        except InputError as error:
            assert error.cause and error.fix and len(str(error)) < 1000
            continue
        read += 1
        readings = {name: np.ones((1, len(wire.names))) for name, wire in scope.wires.items()}
        frame = Frame(readings | {"other": np.ones((1, 1))}, readings, FRAME.elapsed)
        for term in meanings.values():
            assert value_of(term, frame).shape == (1, len(term.equipment) or 1)
            with np.errstate(all="ignore"):
                list(stack([term]).witnesses(frame, 0))
    assert read > 100
