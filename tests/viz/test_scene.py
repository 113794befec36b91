"""The geometry of any site is complete, to scale, connected and walkable."""

import json
import subprocess
import sys
import zipfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage, sparse

from tests.cases import case
from viz.scene import describe

ROOT = Path(__file__).parents[2]
SITES = {
    "row": ("row", {}),
    "pod": ("pod", {}),
    "hall": ("hall", {}),
    "one rack": ("row", {"layout.racks_per_row": 1, "chillers.count": 1, "pumps.count": 1}),
    "bare": ("row", {"tanks.count": 0, "power.generators.count": 0, "air.containment": "rack"}),
    "towers": ("row", {"chillers.kind": "water_cooled", "chillers.count": 9, "layout.rows": 7}),
    "doors": ("pod", {"air.cooler": "rear_door", "layout.rows": 9, "cdus.count": 9}),
    "tank farm": ("row", {"tanks.count": 11, "tanks.volume": "900 m3"}),
    "series": ("pod", {"tanks.position": "series", "tanks.count": 2, "tanks.volume": "1 m3"}),
}
LARGEST = {
    **{"layout.rows": 99, "layout.racks_per_row": 32, "sections.count": 99},
    **{f"{kind}.count": 99 for kind in ("chillers", "pumps", "tanks", "power.generators")},
}
each_site = pytest.mark.parametrize("name", SITES)
# These are sums or signals, and not things.
BODILESS = {"weather", "clock", "grid", "it", "leaks"}


@cache
def built(name):
    base, changes = SITES.get(name, ("hall", LARGEST))
    site = case(site=base, set=changes).site
    return site, json.loads(json.dumps(describe(site), allow_nan=False))


def boxes(scene, wanted):
    """The equipment, and the low and high corners, of each copy in the wanted batches."""
    batches = [batch for batch in scene["parts"] if wanted(batch)]
    centre, size = (np.concatenate([b[key] for b in batches]) for key in ("centre", "size"))
    names = np.array([name for batch in batches for name in batch["equipment"]], object)
    return names, centre - size / 2, centre + size / 2


def touching(low, high, slack):
    return ((low[:, None] < high[None] + slack) & (low[None] < high[:, None] + slack)).all(axis=2)


@pytest.mark.parametrize("name", [*SITES, "largest"])
def test_all_equipment_is_drawn_and_every_point_exists(name):
    site, scene = built(name)
    kinds = {kind: units[0] for kind, units in site.points.units.items() if kind not in BODILESS}
    drawn = {f"A{each}" for batch in scene["parts"] for each in batch["equipment"] if each}
    assert drawn == {each for units in kinds.values() for each in units}
    used = {point for water in scene["waters"] for stream in water for point in stream if point}
    for batch in scene["parts"]:
        columns = [value for value in batch.values() if isinstance(value, list)]
        assert len({len(column) for column in columns}) == 1
        assert np.min(batch["size"]) > 0
        used |= {f"{each}.{batch['running']}" for each in batch["equipment"] if batch["running"]}
    known = {point for block in site.points.blocks.values() for point in block.names()}
    assert {f"A{point}" for point in used} <= known


@each_site
def test_no_two_things_stand_in_the_same_place(name):
    _, scene = built(name)
    names, low, high = boxes(scene, lambda b: b["layer"] != "ground" and "sign" not in b["name"])
    standing = (low[:, 1] < 0.4) & (high[:, 1] > 1.5) & names.astype(bool)
    names, low, high = names[standing], low[standing], high[standing]
    clashes = touching(low, high, -0.005) & (names[:, None] != names[None])
    assert not [(names[a], names[b]) for a, b in np.argwhere(clashes)]


@each_site
def test_every_rack_can_be_reached_from_the_entrance_at_its_front_and_its_back(name):
    _, scene = built(name)
    cell, shoulder, corner = 0.1, 0.25, np.array(scene["plot"]["low"])

    def index(point):
        return np.rint((np.asarray(point) - corner) / cell).astype(int)[::2]

    free = np.ones(index(scene["plot"]["high"]), bool)
    for low, high in zip(*boxes(scene, lambda batch: batch["layer"] != "ground")[1:], strict=True):
        if low[1] < 1.85:
            (west, north), (east, south) = index(low - shoulder), index(high + shoulder)
            free[west : east + 1, north : south + 1] = False
    rooms, _ = ndimage.label(free)
    x, z = scene["entrance"]
    start = rooms[tuple(index([x, 0, z]))]
    assert start == rooms[0, 0] != 0, "the yard is cut off"
    for low, high in zip(*boxes(scene, lambda batch: batch["name"] == "rack")[1:], strict=True):
        z = (low[2] + high[2]) / 2
        assert {rooms[tuple(index([x, 0, z]))] for x in (low[0] - 0.7, high[0] + 0.7)} == {start}


@pytest.mark.parametrize("way", ["supply", "return"])
@each_site
def test_the_pipes_join_every_rack_to_every_chiller_and_tank(name, way):
    site, scene = built(name)
    through = (f"{way}_pipe", f"yard_{way}_pipe", "row_cdu")
    names, low, high = boxes(scene, lambda batch: batch["name"] in through)
    networks, _ = sparse.csgraph.connected_components(touching(low, high, 0.002))
    assert networks == 1
    piped = ["valve", "chiller"] + ["tank"] * (site.spec.tanks.position == "parallel")
    assert {each[1:] for kind in piped for each in site.points.units[kind][0]} <= set(names)


@each_site
def test_supply_and_return_pipes_never_meet(name):
    _, scene = built(name)
    names, low, high = boxes(scene, lambda batch: batch["name"].endswith("_pipe"))
    pipes = [batch for batch in scene["parts"] if batch["name"].endswith("_pipe")]
    supply = np.array(["supply" in batch["name"] for batch in pipes for _ in batch["centre"]])
    clashes = touching(low, high, 0) & supply[:, None] & ~supply[None]
    assert not [(names[a], names[b]) for a, b in np.argwhere(clashes)]


def test_a_tank_holds_its_volume_and_its_sensors_count_upward():
    changes = {"tanks.count": 2, "overrides": {"A.tank02": {"volume": "10000 gal"}}}
    scene = describe(case(set=changes).site)
    (layers,) = (batch for batch in scene["parts"] if batch["name"] == "tank_layer")
    volumes = np.pi / 4 * np.prod(layers["size"], axis=1).reshape(2, 10)
    assert volumes.sum(axis=1) == pytest.approx([12.5, 37.854], rel=0.003)
    upward = np.argsort([y for _, y, _ in layers["centre"][:10]])
    sensors = [scene["waters"][layers["water"][n]] for n in upward]
    assert sensors == [[[None, f".tank01.temp_{n:02d}"]] for n in range(1, 11)]


def test_rows_count_away_from_the_plant_and_racks_away_from_the_corridor():
    _, scene = built("hall")
    names, low, high = boxes(scene, lambda batch: batch["name"] == "rack")
    assert list(names[[0, 50, -1]]) == ["011.rack", "073.rack", "408.rack"]
    centres = ((low + high) / 2).reshape(40, 8, 3)
    assert np.diff(np.abs(centres[..., 2]), axis=1) == pytest.approx(0.6)
    assert (np.diff(centres[:, 0, 0].reshape(10, 4).mean(axis=1)) > 0).all()


def test_spares_and_storage_racks_have_their_roles():
    changes = {"layout.spares": 1, "overrides": {"A012": {"model": "storage"}}}
    assert describe(case(set=changes).site)["roles"] == {"A012": "storage", "A018": "spare"}


def test_the_plots_of_a_campus_do_not_overlap():
    scene = describe(case(set={"buildings": list("ZBCDEFG")}).site)
    assert [building["letter"] for building in scene["buildings"]] == list("ZBCDEFG")
    origins = np.array([building["origin"] for building in scene["buildings"]])
    plots = touching(origins + scene["plot"]["low"], origins + scene["plot"]["high"], 0)
    assert (plots == np.eye(7)).all()


@pytest.mark.long
def test_a_wheel_built_from_a_clean_checkout_carries_three_js_and_its_licence(tmp_path):
    subprocess.run(["git", "clone", "--quiet", ROOT, tmp_path / "clone"], check=True)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", tmp_path / "clone"]
    subprocess.run([*build, "--wheel-dir", tmp_path], check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        code = wheel.read("viz/web/vendor/three.js").decode()
        assert "viz/web/walk/index.js" in wheel.namelist()
    assert "Three.js Authors" in code[:500]
    assert "Permission is hereby granted" in code[:1500]
    assert " as THREE" in code
