"""Addresses of equipment and rows that have the user's own names."""

import random
import re
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

import twin
from plant.base.errors import InputError
from scenarios.files.document import Node
from scenarios.files.site import build_site
from twin.wire.addresses import Numbering, addresses_of
from twin.wire.blocks import EQUIPMENT, ROWS, Blocks

NUMBERING = Numbering(100_000, 1000)
AIR, LIQUID = {"model": "storage"}, {"model": "gb200"}


def listed(site):
    """Each point's addresses by its name, once it is clear that no two share one."""
    a = addresses_of(site, NUMBERING)
    assert len(np.unique(a.device.astype(int) << 22 | a.instance)) == a.directory.size
    assert len(np.unique(a.unit << 18 | (a.table == 2) << 17 | a.register)) == a.directory.size
    assert a.register.max() < 65535 and 1 <= a.unit.min() <= a.unit.max() <= 247
    assert a.instance.max() < 2**22 - 1
    assert len({each.name for each in a.devices()}) == len(a.devices())
    names = [name for block in a.directory.blocks.values() for name in block.names()]
    columns = a.device, a.object_type, a.instance, a.unit, a.table, a.register
    return dict(zip(names, np.column_stack(columns).tolist(), strict=True))


def site_of(parts, pins=None, **keys):
    """A plant with these parts, in this order. Each is a kind, a name and a count."""
    loops, equipment, halls = {}, {}, {}
    for kind, name, count in [*parts, ("loop", "chw", 1), ("ups", "UPS", None)]:
        if kind == "loop":
            loops[name] = {}
            ends = {"from": f"{name}.return", "to": f"{name}.a", "feed": "utility"}
            equipment[f"{name}-P#"] = {"kind": "pump", "count": count, **ends}
            ends = {"from": f"{name}.a", "to": f"{name}.supply", "feed": "utility"}
            equipment[f"{name}-CH"] = {"kind": "chiller", "capacity": "1 MW", **ends}
            equipment[f"{name}-BV"] = {"kind": "bypass", "from": ends["to"], "to": f"{name}.return"}
        elif kind == "row":
            rows, racks, hall = count
            row = {"count": rows, "racks": {"count": racks} | (AIR if name < "M" else LIQUID)}
            usual = {"water": "chw", "feed": ["UPS", "utility"], "cooling_feed": "UPS", "rows": {}}
            usual |= (
                {"cdus": {"model": "vertiv_xdu_1350"}}
                if hall == "H1"
                else {"cdus": {"capacity": "150 kW"}}
            )
            halls.setdefault(hall, usual)["rows"][name] = row
        else:
            ends = (
                {"from": "chw.a", "to": "chw.supply", "capacity": "1 MW"}
                if kind == "chiller"
                else {}
            )
            equipment[name] = {"kind": kind, "count": count, "feed": "utility", **ends}
    plant = {"loops": loops, "equipment": equipment, "halls": halls, "addresses": pins or {}}
    return build_site("test", [Node.of({"plant": plant, **keys}, "site.yaml")])


def grown(part, more):
    kind, name, count = part
    if kind == "row":
        return (
            kind,
            name,
            (count[0] and count[0] + more % 2, min(count[1] + 15 * more, 64), count[2]),
        )
    return kind, name, count and count + more


STEMS = st.text("ABCMNXab", min_size=1, max_size=4)
PARTS = st.one_of(
    st.tuples(st.just("loop"), STEMS.map("w{}".format), st.integers(1, 3)),
    st.tuples(
        st.sampled_from(["chiller", "ups", "panel"]), STEMS.map("E{}-#".format), st.integers(1, 9)
    ),
    st.tuples(st.just("switchboard"), STEMS.map("S{}".format), st.none()),
    st.tuples(st.just("chiller"), st.just("chiller##"), st.integers(1, 99)),
    st.tuples(
        st.just("row"),
        st.just("##") | STEMS.map("{}##".format),
        st.tuples(st.integers(1, 2), st.integers(1, 33), st.sampled_from(["H1", "H2"])),
    ),
    st.tuples(st.just("row"), STEMS, st.tuples(st.none(), st.integers(1, 33), st.just("H3"))),
)


@settings(max_examples=20, phases=[Phase.generate])
@given(st.lists(PARTS, min_size=3, max_size=8, unique_by=lambda part: part[1]), st.data())
def test_adding_raising_and_reordering_move_nothing(parts, data):
    keys = data.draw(st.sampled_from([{}, {}, {"buildings": "A, C"}]))
    before = parts[: data.draw(st.integers(1, len(parts) - 1))]
    after = [
        grown(part, data.draw(st.integers(0, 3))) for part in data.draw(st.permutations(parts))
    ]
    try:
        old, new = listed(site_of(before, **keys)), listed(site_of(after, **keys))
    except InputError as error:
        assume("would have the same" not in error.cause)
        raise
    assert len(new) > len(old)
    assert {name: new[name] for name in old} == old


@pytest.mark.parametrize("name", ["row", "pod", "hall"])
def test_an_expanded_site_has_the_addresses_of_the_site_itself(cli, name):
    assert cli("expand", name, "--out", "site.yaml").code == 0
    assert listed(twin.load_site("site.yaml")) == listed(twin.load_site(name))


def test_a_family_is_consecutive_however_it_is_written():
    counted = listed(site_of([("chiller", "CH-#", 3)]))
    assert listed(site_of([("chiller", f"CH-{n}", None) for n in (3, 1, 2)])) == counted
    assert np.diff([counted[f"CH-{n}.running"][5] for n in (1, 2, 3)]).tolist() == [40, 40]


def clashing(space, name):
    """Another stem whose first unit has that name's block."""
    blocks = Blocks(())
    wanted = blocks.block(name, space)
    stems = ("".join(random.Random(n).choices("NOPQRSTUVWXYZ", k=6)) for n in range(10**6))
    return next(stem for stem in stems if blocks.block(f"{stem}01", space) == wanted)


@pytest.mark.parametrize("count", [1, 3])
def test_a_clash_is_refused_with_a_fix_that_moves_only_the_newer(count):
    old = [("row", "A##", (3, 2, "H"))]
    stem = clashing(ROWS, "A01")
    both = [("row", f"{stem}##", (count, 2, "H")), *old]
    with pytest.raises(InputError, match=f"site.yaml.*A01 and {stem}01 would have the same") as e:
        listed(site_of(both))
    name, block = re.search(f'"({stem}.*?): (\\d+)"', e.value.fix).groups()
    assert name == stem + ("01" if count == 1 else "##")
    before, after = listed(site_of(old)), listed(site_of(both, {name: block}))
    assert {name: after[name] for name in before} == before


def test_a_pin_gives_the_addresses_that_the_manual_says():
    parts = [("chiller", "CH-#", 3), ("row", "R##", (2, 33, "H"))]
    found = listed(site_of(parts, {"CH-#": 10, "CH-3": 0, "chw.fill": 1, "R##": 16, "R02-33": 0}))
    # The device, the BACnet instance, the Modbus unit and the register.
    at = {name: [each[n] for n in (0, 2, 3, 5)] for name, each in found.items()}
    assert at["CH-2.running"] == [100, 1_000_330, 167, 440]
    assert at["CH-3.running"] == [100, 1_000_000, 167, 0]
    assert at["chw.fill.pressure"] == [100, 1_000_030, 167, 40]
    assert at["R022.rack.power"] == [2717, 10_200, 3, 4100]
    assert at["R0233.rack.power"] == [2717, 13_300, 2, 0]


@pytest.mark.parametrize(
    ("pins", "words"),
    [
        ({"CH-2": 5, "UPS": 5}, "CH-2 and UPS would have the same"),
        ({"CH-9": 5}, 'addresses.CH-9: "CH-9" is no row'),
        ({"CH-1": 100_000}, "addresses.CH-1: there is no block 100000"),
        ({"R": 1600}, "Give 0 to 1599"),
        ({"CH-1": "-1"}, "addresses.CH-1: .* is not a block"),
        ({"CH-1": [1]}, "addresses.CH-1"),
    ],
)
def test_a_wrong_pin_is_refused_at_its_place(pins, words):
    with pytest.raises(InputError, match="(?s)site.yaml.*" + words):
        listed(site_of([("chiller", "CH-#", 2), ("row", "R", (None, 1, "H"))], pins))


def test_a_block_is_not_given_where_a_later_building_has_numbered_rows():
    parts, pins = [("row", "##", (33, 1, "H")), ("row", "R", (None, 1, "H"))], {"AR": 96}
    assert listed(site_of(parts, pins, buildings="A"))["AR-1.rack.power"][3] == 19
    with pytest.raises(InputError, match="AR and B33 would have the same"):
        listed(site_of(parts, pins, buildings="A, B"))


def test_serve_refuses_a_clash_before_it_writes_a_folder(cli):
    Path("site.yaml").write_text("extends: colo\nplant:\n  addresses: {CH-1: 5, MSB: 5}\n")
    done = cli(
        "serve",
        "site.yaml",
        "--data",
        "plant",
        "--http",
        "off",
        "--bacnet",
        "off",
        "--modbus",
        "off",
    )
    assert done.code == 2 and done.err.startswith("site.yaml") and "CH-1 and MSB" in done.err
    assert not Path("plant").exists()


def test_the_highest_base_leaves_room_for_the_last_row(cli):
    Path("site.yaml").write_text("extends: colo\nplant:\n  addresses: {A: 1599}\n")
    done = cli("points", "site.yaml", "--bacnet-base", 4_190_000)
    assert done.code == 0 and ",4194299," in done.out


def test_rows_that_are_lettered_never_clash():
    blocks = Blocks(())
    for prefix in ("", "R", "DH1-", "A"):
        letters = [prefix + chr(65 + n) for n in range(26)]
        for names in (letters, [f"{stem}{n:02d}" for stem in letters for n in range(1, 41)]):
            assert len({blocks.block(name, ROWS) for name in names}) == len(names)


def test_the_blocks_do_not_overlap_each_other_or_the_first_building():
    for space in (ROWS, EQUIPMENT):
        starts = {space.start(block) for block in range(space.blocks)}
        assert len(starts) == space.blocks
        assert all(unit not in (1, *range(8, 16)) for unit, _ in starts)
    assert not set(ROWS.units) & set(EQUIPMENT.units)


@pytest.mark.long
@pytest.mark.parametrize("rows", [(999, 1), (416, 64)])
def test_the_largest_sites_can_be_addressed(rows):
    boards = [("panel", f"PDU-{letter}#", 999) for letter in "ABCD"]
    parts = [*boards, ("panel", "PDU-E#", 990), ("row", "A###", (*rows, "H"))]
    assert len(listed(site_of(parts, {"UPS": 9222}))) > 50_000  # which PDU-C812 would meet
