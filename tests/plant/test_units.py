import pytest

from plant.base import units
from plant.base.errors import InputError
from plant.base.wording import restate, show, span


@pytest.mark.parametrize(
    ("text", "dimension", "value"),
    [
        ("66000 gal", units.VOLUME, 66000 * 231 * 0.0254**3),
        ("250 m³", units.VOLUME, 250),
        ("1,200,000 L", units.VOLUME, 1200),
        ("2,5 m3", units.VOLUME, 2.5),
        ("1.500,5 m3", units.VOLUME, 1500.5),
        ("1\u202f500,5 m3", units.VOLUME, 1500.5),
        ("1’500.5 m3", units.VOLUME, 1500.5),
        ("1.200.000 L", units.VOLUME, 1200),
        ("1.500 m3", units.VOLUME, 1.5),
        ("–4 ˚F", units.TEMPERATURE, -20),
        ("68 degF", units.TEMPERATURE, 20),
        ("68°F", units.TEMPERATURE, 20),
        ("20 C", units.TEMPERATURE, 20),
        ("293.15 K", units.TEMPERATURE, 20),
        ("9 degF", units.DIFFERENCE, 5),
        ("600 ton", units.COOLING, 600 * 12000 * 1055.056 / 3600),
        ("7200 MBH", units.COOLING, 7.2e6 * 1055.056 / 3600),
        ("2.1MW", units.POWER, 2.1e6),
        ("21 gpm", units.FLOW, 21 * 3.785411784e-3 / 60),
        ("10 m3/h", units.FLOW, 10 / 3600),
        ("5 psi", units.PRESSURE, 34473.79),
        ("1s", units.TIME, 1),
        ("1.5 h", units.TIME, 5400),
        ("30%", units.SHARE, 0.3),
        ("0.3", units.SHARE, 0.3),
        ("1 %/degF", units.SHARE_PER_KELVIN, 0.018),
    ],
)
def test_reads_what_engineers_write(text, dimension, value):
    assert units.parse(text, dimension) == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize(
    ("text", "dimension", "words"),
    [
        ("250 kW", units.VOLUME, '"250 kW" is a power, and a volume is needed'),
        ("250", units.VOLUME, '"250 m3" or "250 gal"'),
        ("10 m", units.TIME, "is a length"),
        ("120 ft", units.PRESSURE, 'write "120 ftH2O"'),
        ("66,000 gal", units.VOLUME, "thousands or decimals"),
        ("1.500.5 m3", units.VOLUME, "not a number"),
        ("1,50.5 m3", units.VOLUME, "not a number"),
        ("nan m3", units.VOLUME, "not a number"),
        ("1e999 m3", units.VOLUME, "too large"),
        ("9 m**9**9**9", units.VOLUME, "not a unit"),
        ("3 rad", units.SHARE, "a share is needed"),
    ],
)
def test_refuses_what_it_cannot_be_sure_of(text, dimension, words):
    with pytest.raises(InputError) as caught:
        units.parse(text, dimension)
    assert words in str(caught.value)


def test_a_sentence_in_us_units_keeps_temperatures_and_differences_apart():
    sentence = "at 35.0 °C with 5.0 K to spare, 1,000 m³ for A073"
    assert restate(sentence, "us") == "at 95.0 °F with 9.0 °F to spare, 264,172 gal for A073"
    assert restate(sentence, "si") == sentence


def test_numbers_as_people_read_them():
    assert [span(s) for s in (0.25, 45, 800, 7500)] == [
        "0.25 s",
        "45 s",
        "13 min 20 s",
        "2 h 5 min",
    ]
    assert show(42.65e6, units.POWER) == "42.6 MW"
    assert show(0.04, units.DIFFERENCE) == "0.04 K"
