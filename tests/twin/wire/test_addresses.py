"""Addresses never move."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest

import twin
from tests.twin.wire.peers import point_list
from twin.live.directory import Directory
from twin.wire.addresses import Addresses, Numbering
from twin.wire.dsx import CHANNELS, channels

PINNED = Path(__file__).with_name("addresses.csv")
# Between them they have every kind of equipment, and the most of each.
MOST = {
    "buildings": "A, Z",
    "layout.rows": 99,
    "layout.racks_per_row": 32,
    "layout.spares": 0,
    "air.loop": "own",
    "dry_coolers.capacity": "1400 kW",
    **{f"{kind}.count": 99 for kind in ("chillers", "tanks", "pumps", "sections", "towers")},
    "power.generators.count": 99,
}
SITES = [
    ("hall", MOST | {"chillers.kind": "water_cooled"}),
    ("pod", MOST | {"cdus.count": 9}),
    (PINNED.with_name("every_kind.yaml"), {}),
]


@pytest.fixture(scope="module")
def largest():
    directories = (Directory(twin.load_site(*site).points) for site in SITES)
    return [Addresses(each, Numbering(100_000, 1000)) for each in directories]


def ends(largest):
    """The first and the last of each kind of point."""
    found = {}
    for addresses in largest:
        for block in addresses.directory.blocks.values():
            for slot in (block.start, block.start + block.units.size - 1):
                found[addresses.directory.name(slot)] = [*map(str, addresses.of(slot).values())]
    return found


def test_every_kind_of_point_is_where_it_was(largest):
    """A new point adds its rows to addresses.csv. No row of that may ever change or go."""
    pinned = {name: rest for name, *rest in csv.reader(io.StringIO(PINNED.read_text()))}
    found = ends(largest)
    assert {name: found.get(name) for name in pinned} == pinned
    new = [
        ",".join(f'"{c}"' if "," in c else c for c in (name, *rest))
        for name, rest in found.items()
        if name not in pinned
    ]
    assert not new, "Add these to addresses.csv:\n" + "\n".join(new)
    kinds = {block.kind for addresses in largest for block in addresses.directory.blocks.values()}
    assert kinds == set(largest[0].directory.points.kinds)


def test_no_two_points_share_an_address_on_the_largest_site(largest):
    for a in largest:
        is_bit = a.table == 2
        assert len(np.unique(a.device.astype(int) << 22 | a.instance)) == a.directory.size
        assert len(np.unique(a.unit << 18 | is_bit << 17 | a.register)) == a.directory.size
        assert a.register.max() < 65535 and 1 <= a.unit.min() <= a.unit.max() <= 247
        assert not (a.register[~is_bit] % 2).any()


def test_no_standard_kind_is_a_generic_object_on_mqtt(largest):
    found = [set(channels(each.directory)) for each in largest]
    assert found[0] | found[1] <= set(CHANNELS) <= set().union(*found)


def test_an_address_depends_on_the_name_alone():
    row, hall, pod = map(point_list, ("row", "hall", "pod"))
    assert {name: hall[name] for name in row} == row
    assert all(hall[name] == pod[name] for name in hall.keys() & pod.keys())


def test_the_ede_file_lists_the_same_objects(cli):
    assert cli("points", "row", "--ede", "--bacnet-base", "5000", "--out", "ede.csv").code == 0
    lines = [line.split(";") for line in Path("ede.csv").read_text().splitlines()]
    assert {len(line) for line in lines[6:]} == {16}
    types = {"0": "analog-input", "1": "analog-output", "3": "binary-input", "4": "binary-output"}
    objects = {
        line[2]: (str(int(line[1]) + 95_000), f"{types[line[3]]},{line[4]}", line[9] == "Y")
        for line in lines[8:]
        if line[3] != "8"
    }
    assert objects == {
        name: (row["bacnet_device"], row["bacnet_object"], row["kind"] == "command")
        for name, row in point_list().items()
    }
    assert [line[1] for line in lines[8:] if line[3] == "8"] == ["5000", "5100", "5101"]


def test_a_file_that_cannot_be_written_is_named(cli):
    Path("file").touch()
    done = cli("points", "row", "--out", "file/points.csv")
    assert done.code == 2 and done.err.startswith("file: it cannot be written")
