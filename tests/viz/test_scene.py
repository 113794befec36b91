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

import twin
from plant.solver.network import Links
from tests.cases import case
from tests.plant import sites
from twin.api.scene import subject_of
from viz.pictures.paint import Painter
from viz.pictures.scales import scale_for
from viz.scene import describe

ROOT = Path(__file__).parents[2]
POSITIONS = {
    **{"AI": "0 m, 0 m", "ENT": "45 m, 10 m", "BOX": "300 ft, -40 m"},
    **{"CT-*": "-20 m, 60 m", "TES": "50 m, -30 m", "UPS-?": "0 m, -30 m"},
}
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
    "ring": ("hall", {"layout.rows": 8, "primary.ring": True, "layout.racks_per_row": 2}),
    **{name: (name, {}) for name in ("colo", "two-loops", "central")},
    "every kind": (str(ROOT / "tests/twin/wire/every_kind.yaml"), {}),
    "placed": ("central", {f"positions.{key}": at for key, at in POSITIONS.items()}),
    "lettered": ("colo", {"buildings": "K,L"}),
}
LARGEST = {
    **{"layout.rows": 99, "layout.racks_per_row": 32, "sections.count": 99},
    **{f"{kind}.count": 99 for kind in ("chillers", "pumps", "tanks", "power.generators")},
}
each_site = pytest.mark.parametrize("name", SITES)
# These are sums or signals, and not things.
BODILESS = {"weather", "clock", "grid", "it", "leaks"}
PIPES = ("supply_pipe", "return_pipe", "supply_main", "return_main")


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


@pytest.mark.parametrize("name", [*SITES, pytest.param("largest", marks=pytest.mark.long)])
def test_all_equipment_is_drawn_and_every_point_exists(name):
    site, scene = built(name)
    letter, units = site.spec.buildings[0], site.points.units
    bodiless = BODILESS | ({"power"} if units["utility"].size else set())
    drawn = {letter + each for batch in scene["parts"] for each in batch["equipment"] if each}
    assert drawn == {each for kind in units.keys() - bodiless for each in units[kind][0]}
    assert {letter + each for own in scene["feeds"].values() for each in own} <= drawn
    values = [value for water in scene["waters"] for value in water[:2]] + [*scene["live"].values()]
    values += [value for _, *terms in scene["formulas"] for term in terms for value in term]
    used = {value for value in values if isinstance(value, str)}
    for batch in scene["parts"]:
        columns = [value for value in batch.values() if isinstance(value, list)]
        assert len({len(column) for column in columns}) == 1
        assert np.min(batch["size"]) > 0
        used |= {f"{each}.{batch['running']}" for each in batch["equipment"] if batch["running"]}
    known = {point for block in site.points.blocks.values() for point in block.names()}
    assert not {letter + point for point in used} - known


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
        for x in (low[0] - 0.7, high[0] + 0.7):
            assert start in {rooms[tuple(index([x, 0, z]))] for z in (low[2], high[2])}


def runs_of_pipe(scene):
    """For each set of pipes that touch: their equipment, and each loop and side that is in it."""
    names, low, high = boxes(scene, lambda batch: batch["name"] in PIPES)
    labels = [
        (scene["waters"][water][2], batch["name"].partition("_")[0])
        for batch in scene["parts"]
        if batch["name"] in PIPES
        for water in batch["water"]
    ]
    count, run = sparse.csgraph.connected_components(touching(low, high, 0.002))
    members = [np.flatnonzero(run == number) for number in range(count)]
    return [(set(names[each]), {labels[n] for n in each}) for each in members]


@each_site
def test_pipes_join_the_machines_that_the_site_file_joins_and_no_others(name):
    site, scene = built(name)
    graph, letter = site.points.graph, site.spec.buildings[0]
    plain = {"primary", "secondary", "valve", "water_valve", "section"}
    machines = {
        each.removeprefix(letter)
        for kind in site.points.units.keys() - plain
        for each in site.points.units[kind][0]
        if not site.points.where(each).row
    }
    nodes = {node: n for n, node in enumerate(graph.units)}
    joined, ends = sparse.lil_matrix((len(nodes), len(nodes))), []
    for link in graph.ports:
        owner, roles = link.rpartition(".")[0], graph.units[link].roles
        start, end = nodes[roles["start"]], nodes[roles["end"]]
        unit = graph.units[owner]
        if owner in machines:
            ends += [
                (owner, nodes[n]) for n in (roles["start"], roles["end"]) if ":outside" not in n
            ]
        elif unit.kind.kind not in ("rack", "cdu", "aisle", "bypass"):
            joined[start, end] = 1
    net = sparse.csgraph.connected_components(joined, directed=False)[1]
    piped = {frozenset(o for o, node in ends if net[node] == net[own]) for _, own in ends}
    runs = runs_of_pipe(scene)
    # A pipe straight from one machine into the next belongs to the first.
    found = {frozenset(owners & machines) for owners, _ in runs}
    assert {each for each in found if each and each not in piped and len(each) > 1} == set()
    assert {each for each in piped - found if len(each) > 2} == set()
    assert [labels for _, labels in runs if len(labels) > 1] == []
    for valve in (each.removeprefix(letter) for each in site.points.units["valve"][0]):
        feeding = [owners for owners, _ in runs if valve in owners]
        assert len(feeding) == 2
        assert all(len(owners) > 1 for owners in feeding)


@each_site
def test_no_pipe_goes_through_other_equipment(name):
    _, scene = built(name)
    owners, low, high = boxes(scene, lambda batch: batch["name"] in PIPES)
    solid = ("rack", "chiller", "dry_cooler", "tower", "tank_wall", "generator", "crah", "ups")
    names, bottom, top = boxes(scene, lambda batch: batch["name"] in solid)
    # A nozzle goes 0.05 m into its machine.
    inside = ((low[:, None] < top - 0.06) & (bottom + 0.06 < high[:, None])).all(axis=2)
    assert not {(owners[a], names[b]) for a, b in np.argwhere(inside) if owners[a] != names[b]}


@pytest.mark.parametrize("name", ["pod", "towers", "series", "colo", "two-loops", "central"])
def test_each_machines_pipes_show_the_flow_and_temperatures_that_the_solver_has(name):
    """Most of these are no points, and are worked out from those that are."""
    site, scene = built(name)
    simulation = twin.Simulation(site)
    simulation.step(1)
    painter = Painter(subject := subject_of(simulation), scale_for("power", subject))
    (flows,), (temps,) = (each[:1] for each in painter.waters(0))
    graph, links = site.points.graph, simulation._ensemble.plant.data[Links]
    solved = {}
    for place, link in enumerate(graph.of_kind(Links)):
        unit, ends = link.rpartition(".")[0], (links.entering_temp, links.leaving_temp)
        for owner in {unit, graph.units[unit].roles.get("valve", unit)}:
            waters = [(1e3 * links.flow.item(0, place), temp.item(0, place)) for temp in ends]
            solved.setdefault(owner, []).extend(waters)
    compared, wrong = 0, set()
    for batch in (batch for batch in scene["parts"] if batch["name"].endswith("_pipe")):
        for owner, water in zip(batch["equipment"], batch["water"], strict=True):
            flow, temp = flows[water], temps[water]
            if graph.units.get(owner) and graph.units[owner].kind.kind in ("secondary", "primary"):
                continue
            if owner in solved and not np.isnan(temp) and not abs(flow) < 0.01:
                compared += 1
                near = (
                    abs(temp - t) < 0.3 and not abs(abs(flow) - abs(f)) > 0.01 * abs(f)
                    for f, t in solved[owner]
                )
                wrong |= set() if any(near) else {(owner, round(flow, 1), round(temp, 1))}
    assert compared > 40
    assert not wrong, {name: solved[name] for name, *_ in sorted(wrong)[:3]}
    unknown = {
        owner
        for batch in scene["parts"]
        for owner, water in zip(batch["equipment"], batch.get("water", ()), strict=False)
        if np.isnan(temps[water]) or (np.isnan(flows[water]) and batch["name"].endswith("_pipe"))
    }
    assert not unknown


def test_power_is_traced_from_a_rack_to_its_sources():
    feeds = built("central")[1]["feeds"]
    assert feeds["A011.rack"] == ["A01.panel_racks", "A01.panel_racks_b"]
    assert feeds["A01.panel_racks_b"] == ["UPS-B"]
    assert feeds["UPS-B"] == feeds["ACH-1"] == ["MSB-B"]
    assert feeds["MSB-B"] == ["ATS-B", "TIE"]
    assert feeds["ATS-B"] == ["UTIL-B", *(f"GEN-B{n}" for n in range(1, 6))]
    assert feeds["ATS-M"] == feeds["TIE"] == ["MSB-A", "MSB-B"]


def test_a_rig_with_no_racks_and_no_power_is_drawn():
    equipment = """
    IN: {kind: source, to: w.a, flow: 1 L/s, temp: 12 degC}
    RUN: {kind: pipe, from: w.a, to: w.b, length: 39 m, diameter: 50 mm}
    OUT: {kind: sink, from: w.b}
    """
    scene = describe(sites.site("w: {}", equipment))
    assert {"IN", "RUN", "OUT"} <= {name for batch in scene["parts"] for name in batch["equipment"]}
    assert (scene["rows"], scene["feeds"]) == ([], {})


def test_positions_put_each_south_west_corner_where_the_site_says():
    _, scene = built("placed")
    corners = {room["name"]: (room["low"][0], -room["high"][2]) for room in scene["rooms"]}
    # A room's walls are 0.3 m thick.
    assert corners["AI"] == pytest.approx((0.3, 0.3))
    assert corners["ENT"] == pytest.approx((45.3, 10.3))
    # A container and a tower have their pipes' way beside them.
    assert corners["BOX"] == pytest.approx((91.44 + 3.5, -40 + 3.5), abs=3.5)
    _, low, high = boxes(scene, lambda batch: batch["name"] == "tower")
    assert (low[:, 0].min(), -high[:, 2].max()) == pytest.approx((-20 + 3.5, 60 + 3.5), abs=3.5)


@pytest.mark.parametrize(
    ("positions", "words"),
    [
        ("{ENTT: [0 m, 0 m]}", r"positions: ENTT.*not a hall, or equipment.*Did you mean.*ENT"),
        ("{ENT: [0 m]}", "two lengths are needed"),
        ("{ENT: [5, 5]}", "unit"),
        ("{ENT: [5 km, 0 m]}", "1,?000 m"),
        ("{CT-*: [0 m, 0 m], CT-1: [50 m, 0 m]}", "CT-1 already has a position"),
        ("{AI: [0 m, 0 m], ENT: [9 m, 9 m]}", "positions: ENT.*overlaps AI, which takes up 0.0 to"),
    ],
)
def test_a_bad_position_is_refused_at_its_line(positions, words, tmp_path):
    (tmp_path / "mine.yaml").write_text(f"extends: central\npositions: {positions}\n")
    with pytest.raises(twin.InputError, match=f"(?s)mine.yaml.*2.*{words}"):
        describe(twin.load_site(tmp_path / "mine.yaml"))


def test_a_tank_holds_its_volume_and_its_sensors_count_upward():
    changes = {"tanks.count": 2, "overrides": {"A.tank02": {"volume": "10000 gal"}}}
    scene = describe(case(set=changes).site)
    (layers,) = (batch for batch in scene["parts"] if batch["name"] == "tank_layer")
    volumes = np.pi / 4 * np.prod(layers["size"], axis=1).reshape(2, 10)
    assert volumes.sum(axis=1) == pytest.approx([12.5, 37.854], rel=0.003)
    upward = np.argsort([y for _, y, _ in layers["centre"][:10]])
    sensors = [scene["waters"][layers["water"][n]] for n in upward]
    assert sensors == [[None, f".tank01.temp_{n:02d}", "primary"] for n in range(1, 11)]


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
