"""`twin.scene`."""

import sys

import numpy as np
import pandas as pd
import pytest
import pyvista as pv

import twin

LEAK = "site: row\nduration: 4 min\nevents: [{at: 60 s, do: leak, target: A013, rate: 2 L/min}]\n"


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    folder = tmp_path_factory.mktemp("leak")
    (folder / "leak.yaml").write_text(LEAK)
    return twin.run(folder / "leak.yaml", record="*", out=folder / "run"), folder / "run"


def by_name(block, array):
    names = np.array(block.field_data["equipment_names"])[block.cell_data["equipment"]]
    return dict(zip(names.tolist(), block.cell_data[array].tolist(), strict=True))


def test_a_site_is_to_scale_with_z_up_and_at_its_design_point():
    scene = twin.scene(twin.load_site("row", {"tanks.volume": "40 m3", "buildings": ["A", "B"]}))
    assert isinstance(scene, pv.MultiBlock)
    assert scene["tank_layer"].volume == pytest.approx(2 * 40, rel=0.01)
    assert scene["rack"].bounds[4:] == pytest.approx((0, 2.3), abs=1e-3)
    assert scene["chiller"].center[1] > scene["rack"].center[1]  # the chillers are to the north
    power = by_name(scene["rack"], "rack.power")
    assert sorted(power) == [f"{letter}01{n}.rack" for letter in "AB" for n in range(1, 9)]
    assert list(power.values()) == pytest.approx([132] * 16, rel=0.01)


@pytest.mark.parametrize("kept", ["folder", "result"])
def test_a_run_shows_the_values_of_points_csv(leak, kept):
    result, folder = leak
    row = pd.read_csv(folder / "points.csv", index_col=0).loc[120]
    scene = twin.scene(folder if kept == "folder" else result, colour="power", time="2 min")
    assert scene.field_data["time"][0] == 120
    for block, key, unit in (("rack", "rack.power", "kW"), ("chiller", "chiller.flow", "L/s")):
        for name, value in by_name(scene[block], key).items():
            assert value == pytest.approx(row[f"{name}.{key.partition('.')[2]} [{unit}]"], rel=1e-4)
    colours, valves = by_name(scene["rack"], "colour"), by_name(scene["valve"], "colour")
    assert colours["A013.rack"] == [226, 232, 238, 255]
    assert colours["A014.rack"] == pytest.approx([44, 74, 122, 255], abs=2)
    assert [name for name, colour in valves.items() if max(colour[:3]) < 50] == ["A013.valve"]
    flows = by_name(scene["supply_pipe"], "water_flow")
    assert flows["A014.valve"] == pytest.approx(row["A014.valve.flow [L/s]"], rel=1e-4)
    back = row["A.primary.supply_temp [degC]"] + row["A014.valve.delta_t [K]"]
    assert by_name(scene["return_pipe"], "water_temp")["A014.valve"] == pytest.approx(back, 1e-4)


def test_a_simulation_is_shown_as_it_stands_with_each_building_its_own():
    simulation = twin.Simulation(twin.load_site("row", {"buildings": ["A", "B"]}), step=5)
    simulation.inject({"do": "fail", "target": "B.chiller*"})
    simulation.step("5 min")
    scene = twin.scene(simulation)
    layers = scene["tank_layer"].cell_centers()
    names = np.array(scene["tank_layer"].field_data["equipment_names"])[layers["equipment"]]
    for tank in ("A.tank01", "B.tank01"):
        own = names == tank
        upward = layers["water_temp"][own][np.argsort(layers.points[own, 2])]
        assert upward[0] == pytest.approx(simulation.read(f"{tank}.temp_01"))
        assert upward[-1] == pytest.approx(simulation.read(f"{tank}.temp_10"))
    assert simulation.read("B.tank01.temp_10") > simulation.read("A.tank01.temp_10") + 10
    chillers = by_name(scene["chiller"], "colour")
    assert chillers["A.chiller01"][0] < chillers["B.chiller01"][0] - 50


def test_without_a_time_it_is_the_hottest_moment_or_the_most_changed(leak):
    simulation = twin.Simulation("chillers-never-return", "row", step=10, record="*.rack.*")
    simulation.step("25 min")
    result = simulation.result()
    # The inlets rise. The GPUs are capped and only cool, which must not pass for their worst.
    for word, point, within in (("inlet", "rack.inlet_temp", 1e-3), ("gpu", "rack.gpu_temp", 0.1)):
        hottest = twin.scene(result, colour=word)["rack"][point].max()
        assert hottest == pytest.approx(result.points.filter(like=point).max(axis=None), abs=within)
    assert twin.scene(leak[1], colour="flow")["rack"]["rack.flow"].min() < 0.01


def test_an_aisles_point_is_painted_on_its_floor():
    hot = twin.scene("row", colour="aisle.hot_temp")["aisle"]
    cold = twin.scene("row", colour="aisle.cold_temp")["aisle"]
    racks = twin.scene("row")["rack"]
    assert (cold.bounds[1], hot.bounds[0]) == pytest.approx(racks.bounds[:2], abs=1e-3)


def test_what_a_folder_does_not_hold_is_grey_and_not_a_number(tmp_path):
    (tmp_path / "leak.yaml").write_text(LEAK)
    twin.run(tmp_path / "leak.yaml", record="A012.rack.power", out=tmp_path / "run")
    (tmp_path / "run" / "replay.npz").unlink()
    racks = twin.scene(tmp_path / "run", colour="power")["rack"]
    power, colours = by_name(racks, "rack.power"), by_name(racks, "colour")
    assert [name for name in power if not np.isnan(power[name])] == ["A012.rack"]
    assert [name for name in colours if colours[name] != [150, 150, 150, 255]] == ["A012.rack"]


def test_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyvista", None)
    with pytest.raises(twin.InputError, match=r'pip install "\.\[pyvista\]"'):
        twin.scene("row")
