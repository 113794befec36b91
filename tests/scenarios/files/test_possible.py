"""No value that the simulated plant reaches in a failure is ruled out as impossible."""

import numpy as np
import pytest

import twin
from scenarios.case import read_scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.files import library
from scenarios.files.possible import on_any_site, on_site
from tests.cases import case


def ruled_out(one):
    ensemble, narrowed = Ensemble([one]), on_site(one.site)
    bounds = {
        block: np.array([narrowed.get(name, on_any_site(block.point)) for name in block.names()]).T
        for block in one.site.points.blocks.values()
        if block.units.size
    }
    found = set()
    for time in np.arange(0, one.run.duration, 10.0):
        ensemble.advance(time)
        if np.isfinite(ensemble.monitor.outside_from).any():
            break
        for block, (low, high) in bounds.items():
            true = ensemble.table.true(block)[: len(block.units)].ravel()
            found |= {block.key} if ((true < low) | (true > high)).any() else set()
    return found


@pytest.mark.parametrize("site", ["row", pytest.param("pod", marks=pytest.mark.long)])
def test_not_as_a_plant_without_chillers_cooks(site):
    events = {"at": "0 s", "do": "fail", "target": "A.chiller*"}
    settings = {"controllers.throttle.enabled": "false"}
    assert not ruled_out(case(events, site=site, duration="25 min", set=settings, step="5 s"))


@pytest.mark.long
@pytest.mark.parametrize("name", library.bundled("scenario"))
def test_nor_in_any_bundled_scenario(name):
    assert not ruled_out(read_scenario(name).case())


@pytest.mark.parametrize("site", ["colo", "two-loops", "central"])
def test_nor_in_an_outage_of_a_plant_of_ones_own_in_which_the_chillers_never_return(site):
    events = {"at": "0 s", "do": "fail", "target": "*.chiller*"}, {"do": "utility_outage"}
    assert not ruled_out(case(*events, site=site, duration="25 min", step="10 s"))


def test_garbage_is_ruled_out_on_a_plant_of_ones_own():
    bounds = on_site(twin.load_site("colo"))
    assert bounds["L011.rack.power"][1] < 6553.5 and bounds["chw.flow"][1] < 6553.5
    assert bounds["CH-1.power"][0] > -100 and bounds["chw.supply_temp"][0] == -10
