import math

import numpy as np
import openpyxl
import pytest

import twin
from plant.base.errors import InputError
from scenarios.readers.trends import TrendOptions, read_trends
from twin.mapping.formula import parse_formula, trend_source
from twin.mapping.mapped import mapped
from twin.mapping.point_map import read_point_map
from twin.mapping.sources import BacnetSource, ModbusSource, TrendSource

NAN = math.nan
EXAMPLE = """\
point,source,unit,role,type,word_order,scale,offset,invalid
A.primary.supply_temp,"bacnet://192.0.2.10:47808/1001/analog-input,3",degF,compare,,,,,
A.it.power,modbus://192.0.2.20:502/1/input/30,kW,drive,int16,,0.1,,-32768
A.chiller01.power,trend:kW_CHH,kW,compare,,,,,
"""
LOG = """\
time [s],supply [°F],return [°F],one [kW],two [kW],small [W],raw,mode,fan,level
0,50,68,10,1,500,100,Cool,ON,1
60,59,68,20,2,500,-9999,Idle,OFF,2
120,68,77,30,,500,300,Cool,ON,1
"""


@pytest.fixture(scope="module")
def site():
    return twin.load_site("row")


@pytest.fixture
def read(tmp_path, site):
    def read(text=None, **cells):
        text = text or ";".join(cells) + "\n" + ";".join(f'"{cell}"' for cell in cells.values())
        (tmp_path / "map.csv").write_text(text, encoding="utf-8")
        return read_point_map(tmp_path / "map.csv", site)

    return read


@pytest.fixture(scope="module")
def trends(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"
    path.write_text(LOG, encoding="utf-8")
    return read_trends([path], TrendOptions())


@pytest.mark.parametrize(
    "text",
    [
        EXAMPLE,
        EXAMPLE.replace('"', ""),
        "\ufeffHall 2 points\n\n" + EXAMPLE.replace("word_order", "Word Order") + ",,,\n# end\n",
        EXAMPLE.replace(",", ";").replace("input;3", "input,3").replace("0.1;", "0,1;"),
        EXAMPLE.replace("degF", "°F").replace("compare", "Compare").replace("analog-input", "AI"),
    ],
    ids=["plain", "unquoted", "titled", "semicolons", "spelled otherwise"],
)
def test_the_example(read, text):
    temp, power, chiller = read(text).rows
    assert temp.source.sources == (BacnetSource("192.0.2.10", 47808, 1001, "analog-input", 3),)
    assert temp.value({temp.source.sources[0]: 68.0}) == pytest.approx(20)
    register = ModbusSource("192.0.2.20", 502, 1, "input", 30)
    assert (power.role, power.type, power.word_order) == ("drive", "int16", "high_first")
    assert power.value({register: np.array([1234, -32768])}) == pytest.approx(
        [123.4, NAN], nan_ok=True
    )
    assert chiller.source.sources == (TrendSource("kW_CHH"),)


def test_a_routed_command_with_limits(read):
    (row,) = read(
        point="A011.valve.flow_setpoint",
        source="bacnet://plant.example/7/analogValue,2?network=2001&mac=0C",
        unit="L/min",
        role="command",
        min="30",
        max="2 L/s",
        poll="2 min",
    ).rows
    (source,) = row.source.sources
    assert (source.port, source.network, source.mac) == (47808, 2001, b"\x0c")
    assert (row.low, row.high, row.poll) == (0.5, 2, 120)


def test_live_states(read):
    source = "bacnet://192.0.2.1/7/multi-state-value,2"
    (row,) = read(point="A.chiller01.running", source=source, states="1=0; 2=1", invert="yes").rows
    values = row.value({row.source.sources[0]: np.array([1, 2, 3])})
    assert values == pytest.approx([1, 0, NAN], nan_ok=True)


def test_the_format_survives_a_spreadsheet_and_a_later_one_is_refused(tmp_path, site, read):
    book = openpyxl.Workbook()
    for row in (["Point", "Source", "Format"], ["A.it.power", "trend:a", 1.0]):
        book.active.append(row)
    book.save(tmp_path / "map.xlsx")
    assert read_point_map(tmp_path / "map.xlsx", site).rows[0].point == "A.it.power"
    with pytest.raises(InputError, match="line 3: this release reads maps of format 1"):
        read("point,source,format\nA.it.power,later://x,\n,trend:b,2\n")


REGISTER, OUTPUT = "modbus://192.0.2.1/1/input/0", "bacnet://192.0.2.1/1/analog-output,1"


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"point": "A.primary.suply_temp"}, 'Did you mean "A.primary.supply_temp"'),
        ({"point": "A.chiller09.power"}, "This site has A.chiller01"),
        ({"point": "A.chiller*.power"}, "a pattern"),
        ({"source": "kW_CHH"}, "not a source"),
        ({"source": "bacnet://192.0.2.999/1/analog-input,1"}, "no valid address"),
        ({"source": "bacnet://ADDRESS/1/analog-input,1"}, "--address"),
        ({"source": "bacnet://192.0.2.1/1/analog-inpt,1"}, 'Did you mean "analog-input"'),
        ({"source": "bacnet://192.0.2.1/4194303/analog-input,1"}, "device number"),
        ({"source": f"{OUTPUT}?network=5"}, "a network and a MAC"),
        ({"source": "modbus://192.0.2.1/1/holding/400001"}, "0 to 65535"),
        ({"source": "modbus://192.0.2.1/1/coil/1", "type": "float32"}, "cannot be of type"),
        ({"source": f"trend:a + {REGISTER}"}, "mixed with a live source"),
        ({"source": "(trend:a + trend:b"}, "not arithmetic"),
        ({"source": "__import__('os').getcwd() + trend:a"}, "not a source or a number"),
        ({"source": "(" * 500 + "trend:a" + ")" * 500}, "not arithmetic"),
        ({"unit": "gpm"}, '"gpm" is a flow, and a power is needed'),
        ({"unit": "kWh"}, "an energy"),
        ({"unit": "zorks"}, "not a unit that is known"),
        ({"role": "driver"}, 'Did you mean "drive"'),
        ({"role": "command", "source": OUTPUT}, "only a command can be written"),
        ({"point": "A.pump01.enable", "role": "command", "source": REGISTER}, "cannot be written"),
        ({"point": "A.pump01.running", "states": "1=0; 2=5"}, "not a state of this point"),
        (
            {"point": "A.chiller01.setpoint", "role": "command", "source": OUTPUT, "max": "70"},
            "outside what A.chiller01.setpoint can be set to",
        ),
        ({"max": "1.500"}, "Write 1500 or 1.5000"),
        ({"source": REGISTER, "invalid": "-3276.8"}, "only whole numbers"),
        ({"invert": "yes"}, "only an on/off state"),
        ({"scale": "0"}, "hide every value"),
        ({"scale": "1,000"}, "thousands or decimals"),
        ({"min": "5", "max": "1"}, "no value lies between"),
        ({"poll": "cov", "source": REGISTER}, "no change-of-value"),
        ({"unti": "kW"}, 'Did you mean "unit"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_wrong_rows(read, cells, message):
    with pytest.raises(InputError, match=message) as caught:
        read(**{"point": "A.it.power", "source": "trend:a"} | cells)
    assert "map.csv" in caught.value.place


def test_a_row_from_a_european_spreadsheet(read):
    (row,) = read("point;source;unit;scale;max\nA.it.power;trend:IT\xa0kW;kW;0,9;2.400,5\n").rows
    assert (row.source.text, row.scale, row.high) == ("trend:IT kW", 0.9, 2400.5)


def test_all_wrong_rows_are_named_at_once(read):
    with pytest.raises(InputError, match=r"(?s)line 3: A\.it\.power is also.*line 4: source"):
        read("point,source\nA.it.power,trend:a\nA.it.power,trend:b\nA.primary.flow,\n")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("trend:a-trend:b - trend:b", 2),
        ("trend:a + trend:b * 2", 10),
        ("(trend:a + trend:b) / 2 - 1", 3),
        ("-0.5 * (trend:b - trend:a)", 2),
        ("trend:a / (trend:b - 2)", NAN),
        ("trend:Plant / CH-1 (kW) + trend:'AHU - 1'", 30),
    ],
)
def test_arithmetic(text, value):
    values = {"a": 6.0, "b": 2.0, "Plant / CH-1 (kW)": 10.0, "AHU - 1": 20.0}
    result = parse_formula(text).evaluate({TrendSource(k): v for k, v in values.items()})
    assert result == pytest.approx(value, nan_ok=True)


@pytest.mark.parametrize("name", ["a", "AHU - 1", "a) b", "'x'", "it's / 2", "a + trend:b", "(a"])
def test_any_column_can_be_named(name):
    assert parse_formula(trend_source(name)).steps == (TrendSource(name),)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ({"point": "A.primary.supply_temp", "source": "trend:Supply [°F]"}, [10, 15, 20]),
        ({"point": "A011.valve.delta_t", "source": "trend:return - trend:supply"}, [10, 5, 5]),
        ({"source": "trend:one + trend:two"}, [11, 22, NAN]),
        ({"source": "trend:one + trend:small / 1000", "unit": "kW"}, [10.5, 20.5, 30.5]),
        ({"source": "trend:raw", "unit": "ton", "invalid": "-9999"}, [351.685, NAN, 1055.056]),
        ({"source": "trend:raw", "scale": "0.1", "offset": "1", "min": "0"}, [11, NAN, 31]),
        ({"point": "A.pump01.running", "source": "trend:fan", "invert": "TRUE"}, [0, 1, 0]),
        (
            {"point": "A.pump01.running", "source": "trend:mode", "states": "cool=1|Idle=0"},
            [1, 0, 1],
        ),
        ({"point": "A.pump01.running", "source": "trend:level", "states": "1=0, 2=1"}, [0, 1, 0]),
    ],
)
def test_logs_as_points(read, trends, cells, values):
    (series,) = mapped(read(**{"point": "A.it.power"} | cells), trends).values()
    assert series.time.tolist() == [0, 60, 120]
    assert series.values == pytest.approx(values, nan_ok=True, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"source": "trend:onee"}, 'Did you mean "one"'),
        ({"source": "trend:supply"}, "is a temperature, and a power is needed"),
        ({"source": "trend:small", "unit": "kW"}, 'the log says that "small" is in W'),
        ({"source": "trend:one + trend:small"}, "in kW and W"),
        ({"point": "A.pump01.running", "source": "trend:mode", "states": "Cool=1"}, '"Idle"'),
    ],
)
def test_maps_that_do_not_fit_the_logs(read, trends, cells, message):
    with pytest.raises(InputError, match=message):
        mapped(read(**{"point": "A.it.power"} | cells), trends)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("modbus://serial/1/input/3", "needs the host serial, and its port"),
        ("modbus://serial/1/input/3?port=socket://plc:1", "needs the host serial, and its port"),
        ("modbus://plc/1/input/3?baud=9600", "needs the host serial, and its port"),
        ("modbus://serial/1/input/3?port=COM3&parity=mark", "is not a parity"),
        ("modbus://plc/1/input/3?framing=ascii", "is not a framing"),
        ("prometheus://metrics:9090", "has no query"),
    ],
)
def test_a_bad_serial_line_or_query_is_explained(tmp_path, source, words):
    (tmp_path / "map.csv").write_text(f"point,source\nA.it.power,{source}\n")
    with pytest.raises(InputError, match=f"line 2: source: .*{words}"):
        read_point_map(tmp_path / "map.csv", None)
