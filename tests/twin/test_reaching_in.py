"""`twin` keeps out of the plant's state, and both checks catch code that does not."""

import pytest

import twin
from tests.twin.reaching_in import in_source, sources
from twin.calibration.parameters import build

PLANTED = "twin.shadow.forecast.water"


def run_as(module, line):
    exec(line, {"__name__": module, "plant": build([twin.load_site("row")])})


def test_no_module_reaches_in():
    texts = sources()
    assert PLANTED in texts
    assert [each for module, text in texts.items() for each in in_source(module, text)] == []


@pytest.mark.parametrize(
    "line",
    [
        "plant.racks.load = 0.5",
        "each.cold_temp += 1",
        "each.allowed, each.trips = True, 0",
        "plant.racks.p.accepts_cap = False",
        "p.volume[0] = 1.0",
        "setattr(plant.aisles, name, 20.0)",
        "plant.tanks.views['top'][...] = 20.0",
        "plant.data.run(stage)",
        "plant.tanks.related('link').flow",
        "plant.primary.pipes.temps",
        "due = chillers.ready_at",
        "state['plant.chiller.ready_at']",
        "from plant.solver.network import Links",
    ],
)
def test_the_source_check_finds_a_planted_line(line):
    text = sources()[PLANTED]
    found = in_source(PLANTED, f"{text}{line}\n")
    assert {each.split()[0] for each in found} == {f"{PLANTED}:{text.count(chr(10)) + 1}"}


@pytest.mark.parametrize(
    ("module", "line"),
    [
        (PLANTED, "plant.racks.load"),  # a UPS has a point of this name, and a rack has not
        (PLANTED, "getattr(plant.chillers, 'ready_at')"),
        ("twin.live.watchdog", "clock = plant.clock; clock.heartbeat_lost = 1.0"),
        ("twin.calibration.fit", "plant.racks.p.accepts_cap = plant.racks.full(False)"),
    ],
)
def test_the_running_check_refuses_a_planted_line(module, line):
    run_as("scenarios.events.base", line)
    with pytest.raises(AssertionError, match=module):
        run_as(module, line)


def test_points_nameplates_and_methods_pass_both():
    line = "plant.racks.set_load(plant.racks.power / plant.racks.p.power)"
    line += "; plant.chillers.condition().failed"
    assert in_source(PLANTED, line) == []
    run_as(PLANTED, line)
