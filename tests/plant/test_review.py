"""The mistakes that people make in a plant's piping, and what they are told."""

import re

import pytest
import yaml

import twin
from plant.base.errors import InputError
from scenarios.files import library
from tests.plant.sites import Rig, site

LOOPS = "{chw: {supply_temp: 10 degC}, cw: {supply_temp: 27 degC}}"
SOUND = """
P: {kind: pump, count: 2, from: chw.return, to: chw.a}
CH: {kind: chiller, capacity: 1000 kW, from: chw.a, to: chw.supply, condenser: cw}
LB: {kind: load_bank, power: 800 kW, from: chw.supply, to: chw.return}
CT: {kind: tower, capacity: 1200 kW, from: cw.return, to: cw.a}
CWP: {kind: pump, flow: 50 L/s, head: 160 kPa, speed: 100%, from: cw.a, to: cw.supply}
"""
BACKWARDS = "it seems to be piped backwards"


def changed(changes):
    """Null removes an entry or a key."""
    entries = yaml.safe_load(SOUND)
    for name, keys in yaml.safe_load(f"{{{changes}}}").items():
        merged = entries.pop(name, {}) | (keys or {})
        entries |= {name: {k: v for k, v in merged.items() if v is not None}} if keys else {}
    return entries


def extra(kind, start, end):
    return f"X: {{kind: {kind}, from: chw.{start}, to: chw.{end}}}"


MISTAKES = {
    "P: {from: chw.a, to: chw.return}": [f"equipment.P: {BACKWARDS}, from chw.a to chw.return"],
    "CH: {from: chw.supply, to: chw.a}": [f"equipment.CH: {BACKWARDS}"],
    "CH: {condenser: [cw.return, cw.supply]}": [f"equipment.CH.condenser: {BACKWARDS}"],
    extra("load_bank, power: 9 kW", "return", "supply"): [f"equipment.X: {BACKWARDS}"],
    extra("bypass", "return", "supply"): [f"equipment.X: {BACKWARDS}"],
    extra("chiller, capacity: 9 kW", "supply", "a"): [f"equipment.X: {BACKWARDS}"],
    extra("tank, volume: 9 m3", "supply", "return"): [f"equipment.X: {BACKWARDS}"],
    extra("check_valve", "b", "a") + ", CH: {from: chw.b}": [f"equipment.X: {BACKWARDS}"],
    "X: {kind: economizer, capacity: 9 kW, cold: [chw.a, chw.supply], hot: cw}": ["be mixed up"],
    extra("chiller, capacity: 9 kW", "return", "supply"): ["no pump drives water through X"],
    extra("tank, volume: 9 m3", "return", "supply"): ["X lets the pumps' water past the loads"],
    extra("decoupler", "supply", "return"): ["X lets the pumps' water past the loads"],
    extra("tank, volume: 9 m3, count: 2", "a", "t"): ["nothing leaves chw.t"],
    extra("pipe", "x", "y") + ", Y: {kind: pipe, from: chw.y, to: chw.x}": ["can get to X, Y and"],
    "CH: {to: chw.Suply}": ['It is named only by CH. Did you mean "chw.supply"?'],
    "CH: {to: chw.b}, LB: {from: chw.b}": ["loops.chw: nothing names chw.supply"],
    "P: null, CH: {from: chw.return}": ["loops.chw: nothing drives its water round"],
    "CT: null, CWP: {from: cw.return}": ["loops.cw: nothing takes heat out of it"],
    "X: {kind: source, to: chw.a, flow: 1 L/s}": ["loops.chw: it has no sink"],
    "CH: {to: cw.supply}": ["equipment.CH: the fluids of chw and cw would meet"],
    "CH: {capacity: 5 kg}, CWP: {to: cw.suppy}, P: {from: chw.a, to: chw.return}": [
        *('CH.capacity: "5 kg" is a mass', f"P: {BACKWARDS}", "CWP: nothing leaves cw.suppy"),
    ],
}


@pytest.mark.parametrize("changes", MISTAKES)
def test_each_mistake_is_told_once_and_all_at_once(changes):
    with pytest.raises(InputError) as raised:
        site(LOOPS, changed(changes))
    faults = getattr(raised.value, "errors", [raised.value])
    assert len(faults) == len(MISTAKES[changes]), raised.value
    for words, fault in zip(MISTAKES[changes], faults, strict=True):
        assert words in str(fault)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ("LB: {power: 100 kW, flow: 2 L/s}, CH: {min_flow: 10 L/s}", "CH needs 8 L/s .* gets 2.0"),
        (extra("valve, position: 0%", "a", "b") + ", CH: {from: chw.b}", "CH needs .* gets 0.0"),
        (extra("pipe", "supply", "return"), "LB needs .* a path round it"),
    ],
)
def test_equipment_that_starts_without_its_water_is_named(changes, words):
    assert re.match(words, Rig(LOOPS, changed(changes)).outcome.unsteady[0])


def test_a_slip_in_a_feed_that_rows_share_is_told_once_at_its_line(tmp_path):
    lines = library.bundled("site")["two-loops"].read_text().splitlines()
    at = lines.index("    AI:") + 1
    lines.insert(at, "      cooling_feed: UPS-9")
    text = re.sub(r", cooling_feed: \[.*\]", "", "\n".join(lines))
    (tmp_path / "site.yaml").write_text(text)
    with pytest.raises(InputError, match=f'line {at + 1}: .*"UPS-9" is not part') as raised:
        twin.load_site(tmp_path / "site.yaml")
    assert len(raised.value.errors) == 1


def test_a_decoupler_may_be_written_either_way_round():
    own = "X: {kind: chiller_pump, with: CH, from: chw.return, to: chw.a}"
    after = "P: {from: chw.supply, to: chw.b}, LB: {from: chw.b}"
    for ends in ("from: chw.return, to: chw.supply", "from: chw.supply, to: chw.return"):
        rig = Rig(LOOPS, changed(f"{own}, {after}, D: {{kind: decoupler, {ends}}}")).starts_steady()
        assert rig["chw.flow"] == pytest.approx(rig["LB.flow"])
        assert rig["CH.flow"] > rig["LB.flow"]
