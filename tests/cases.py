"""Short ways to build and run a case."""

from pathlib import Path

import numpy as np
import pytest

from scenarios.case import build_scenario, settings_of
from scenarios.engine.ensemble import recorded
from scenarios.files.document import Node
from scenarios.results.run import run_so_far
from scenarios.studies.batches import run_cases

SHARED = Path(__file__).parents[2] / "shared" / "data"
OUTAGE = {"at": "60 s", "do": "utility_outage", "for": "20 min"}
LOSE_CHILLERS = {"at": "60 s", "do": "fail", "target": "A.chiller*"}
# Three rows, so that near and far differ, on three times the plant of `row`.
THREE_ROWS = {
    "layout.rows": 3,
    "layout.racks_per_row": 4,
    "primary.volume": "9 m3",
    "chillers.capacity": "900 kW",
    "tanks.volume": "19 m3",
    "pumps.count": 3,
}


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"{name} is outside data, which is kept in ../shared/data and is absent")
    return SHARED / name


def case(*events, site="row", duration="10 min", set=None, **keys):
    scenario = Node.of({"duration": duration, "events": events, **keys}, "test")
    return build_scenario("test", [scenario], site).case(settings_of(set, "set"))


def finish(one, controllers=()):
    ensemble = recorded([one], controllers)
    ensemble.advance(one.run.duration)
    return run_so_far(ensemble)


def run(*events, controllers=(), **keys):
    return finish(case(*events, **keys), controllers)


def decided(*events, **keys):
    """The outcome with its look-ahead, as `twin run` has it, but with no record or what-if."""
    return run_cases([case(*events, **keys)])[0]


def series(result, name):
    return result.recording.values[:, result.recording.names.index(name)]


def at(result, name, time):
    return float(np.interp(time, result.recording.time, series(result, name)))


def first_time(result, happened):
    assert happened.any(), "it never happened"
    return result.recording.time[happened.argmax()]


def logged(result, action, source=None):
    return [e for e in result.outcome.log if action in e.action and source in (None, e.source)]


def every_point(ensemble):
    """Every point's true value, shaped (member, point)."""
    table, members = ensemble.table, len(ensemble.cases)
    parts = []
    for block in table.points.blocks.values():
        values = table.true(block).reshape(members, ensemble.buildings, block.units.shape[1])
        parts.append(values[:, : len(block.units)].reshape(members, -1))
    return np.concatenate(parts, axis=1)
