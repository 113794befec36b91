"""No value that the simulated plant reaches in a failure is ruled out as impossible."""

import numpy as np
import pytest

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
