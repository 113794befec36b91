"""The trials behind the findings in docs/accuracy.md. Run with -s to see their figures."""

import asyncio
import contextlib
import time

import numpy as np
import pytest
import yaml

import twin
from plant.base import units
from tests.logged_sites import busy
from tests.twin import hidden_plants
from tests.twin.served import PATIENCE, serve
from tests.twin.shadow.diagnosis import plants, trials
from tests.twin.shadow.diagnosis.buildings import (
    PLANT,
    RACKS,
    miscalibrated,
    record,
    rows_of,
    site_of,
    watch,
)
from tests.twin.shadow.shadowed import write_map
from twin.field.building import QUALITIES, Building
from twin.mapping.point_map import read_point_map

pytestmark = pytest.mark.long
# Ten trials at once: one in each building.
TEN = "ABCDEFGHIJ"
# Seconds between samples. A loss must be seen through the noise of one gauge, so it gets more.
EVERY = {"leak": 30, "loss": 30}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trials")
    trials.calibrate(folder)
    return folder


async def read(rows):
    """A survey of every point, in the unit of the point list."""
    building = Building(rows, rate=1e4)
    polling = asyncio.create_task(building.run())
    while ((found := building.survey()).quality == QUALITIES.index("unread")).any():
        assert not polling.done(), polling.result()
        await asyncio.sleep(0.01)
    polling.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await polling
    return found


async def read_whole(rows):
    """The building is paused, so it is read again if a busy machine has made it seem offline."""
    deadline = time.monotonic() + PATIENCE
    while (silent := (found := await read(rows)).quality == QUALITIES.index("offline")).any():
        assert time.monotonic() < deadline, set(found.why[silent])
    return found.value


def follow(building, rows, minutes, every):
    """Step a building, and read it each time. Returns rows but the clock's, times and values."""
    samples = []

    async def steps():
        for _ in range(minutes * 60 // every):
            building.step(every)
            samples.append(await read_whole(rows))

    asyncio.run(steps())
    columns = {
        row: units.from_shown(column, row.declared.dimension)
        for row, column in zip(rows, np.transpose(samples), strict=True)
    }
    times = columns.pop(next(row for row in rows if row.point == "site.clock.time"))
    values = np.transpose(list(columns.values()))
    assert np.isnan(values).mean() < 0.01
    return list(columns), times, values


def over_the_wire(folder, name, buildings, events, minutes):
    """Step `twin serve`, and read it by BACnet. Returns what `watch` takes."""
    real, fitted = trials.real_site(folder, buildings), trials.fitted_site(folder, buildings)
    every = EVERY.get(name, 60)
    scenario = {"format": 1, "duration": f"{minutes + 1} min", "step": "10 s", "events": events}
    (folder / f"{name}.yaml").write_text(yaml.safe_dump(scenario | {"seed": len(events)}))
    with serve(real, "--scenario", folder / f"{name}.yaml", bacnet=0) as building:
        path = write_map(folder / f"{name}.csv", building, fitted, PLANT + RACKS, poll="1 h")
        rows, times, values = follow(building, read_point_map(path, fitted).rows, minutes, every)
    return fitted, rows, times, values


def report(title, outcomes):
    minutes = [each.minutes for each in outcomes if each.minutes is not None]
    others = [message for each in outcomes for message in each.others]
    took = f"in {min(minutes):.1f} to {max(minutes):.1f} min" if minutes else ""
    print(f"\n{title}: {len(minutes)} of {len(outcomes)} {took}; others: {others}", flush=True)
    return len(minutes), len(others)


@pytest.mark.parametrize("fault", trials.SIZES)
def test_each_fault_is_found_over_the_wire_in_nine_of_ten_places(folder, fault):
    seed, real = 1000 + 10 * list(trials.SIZES).index(fault), site_of(trials.real_site(folder))
    each, events = trials.trials(fault, trials.SIZES[fault], seed, real, TEN)
    _, seen = watch(*over_the_wire(folder, fault, TEN, events, trials.MINUTES))
    found, others = report(fault, [trials.outcome(one, seen) for one in each])
    assert found >= 9
    assert others <= 1


def test_a_healthy_day_over_the_wire_has_no_finding(folder):
    fitted, rows, times, values = over_the_wire(folder, "day", "A", busy(24, seed=2000), 24 * 60)
    assert times[-1] == 86400
    assert watch(fitted, rows, times, values)[1] == []


def test_thirty_healthy_hours_among_ten_buildings_have_no_finding(folder):
    real, fitted = site_of(trials.real_site(folder, TEN)), trials.fitted_site(folder, TEN)
    rows = rows_of(fitted, PLANT + RACKS)
    events = [each for each in busy(3) if each["do"] == "weather"]
    for seed, at in enumerate(TEN, 2001):
        events += [e | {"target": f"{at}*"} for e in busy(3, seed=seed) if e["do"] == "load"]
    times, (values,) = record(real, [events], rows, 180, 60, 2001)
    assert watch(fitted, rows, times, values)[1] == []


# Down to what docs/accuracy.md publishes, and then one step below that.
LADDERS = {
    "drift": (1.5, 1.0),
    "fouling": (0.25, 0.2),
    "weakness": (0.15, 0.1),
    "sticking": (0.02, 0.01),
    "leak": (1.5, 1.0),
    "loss": (2.0, 1.5),
}


@pytest.mark.parametrize("fault", LADDERS)
def test_the_smallest_fault_that_is_found(folder, fault):
    one, real = (site_of(trials.real_site(folder, buildings)) for buildings in ("A", TEN))
    fitted, seed = trials.fitted_site(folder, TEN), 6000 + 10 * list(LADDERS).index(fault)
    rows, ladder = rows_of(fitted, PLANT + RACKS), LADDERS[fault]
    drawn = [trials.trials(fault, size, seed, one, TEN) for size in ladder]
    every = EVERY.get(fault, 60)
    times, records = record(real, [e for _, e in drawn], rows, trials.MINUTES, every, seed)
    counts = []
    for size, (each, _), values in zip(ladder, drawn, records, strict=True):
        _, seen = watch(fitted, rows, times, values)
        counts.append(report(f"{fault} {size}", [trials.outcome(one, seen) for one in each])[0])
    assert min(counts[:-1]) >= 9


def test_a_weak_chiller_with_a_fixed_flow_is_not_blamed_on_another(folder):
    keys = {"controllers.recharge.enabled": False}
    real, fitted = (
        site_of(trials.real_site(folder, TEN, **keys)),
        trials.fitted_site(folder, TEN, **keys),
    )
    each, events = trials.trials("weakness", 0.2, 4000, real, TEN)
    rows = rows_of(fitted, PLANT + RACKS)
    times, (values,) = record(real, [events], rows, trials.MINUTES, 60)
    _, seen = watch(fitted, rows, times, values)
    report("weakness at a fixed flow", [trials.outcome(one, seen) for one in each])
    assert {finding.equipment for _, finding in seen} <= {one.target for one in each}


@pytest.mark.xfail(reason="it gives 6, where several errors at one CDU add up", strict=True)
def test_sensors_anywhere_within_their_limits_are_seldom_blamed(folder):
    real, fitted = site_of(trials.real_site(folder, TEN)), trials.fitted_site(folder, TEN)
    rows, events = rows_of(fitted, PLANT + RACKS), trials.trials("drift", 0, 5000, real, TEN)[1]
    times, (values,) = record(real, [events], rows, trials.MINUTES, 60)
    _, seen = watch(fitted, rows, times, miscalibrated(fitted, rows, values, 5000))
    print(f"\n{len(seen)} findings in {len(rows)} points:", [each.message for _, each in seen])
    assert len(seen) <= len(rows) / 1000


def plant_over_the_wire(folder, name, seed, events, minutes):
    """The rows, times and values of a building that differs from its site file, by Modbus."""
    site, settings = twin.load_site(name), hidden_plants.hidden(name, seed)
    scenario = {"format": 1, "site": name, "duration": f"{minutes + 1} min", "step": "10 s"}
    scenario |= {"seed": seed, "set": settings, "events": events}
    (folder / "building.yaml").write_text(yaml.safe_dump(scenario))
    with serve(name, "--scenario", folder / "building.yaml", modbus=0) as building:
        path = folder / f"{name}-{seed}.csv"  # A map is never written over.
        write_map(path, building, site, plants.MAPS[name], "modbus", "1 h")
        rows = read_point_map(path, site).rows
        assert len(rows) <= 100
        return follow(building, rows, minutes, 60)


def plant_in_one_process(folder, name, seed, events, minutes):
    settings = hidden_plants.hidden(name, seed)
    return hidden_plants.record(name, settings, events, minutes / 60, 60, seed, plants.MAPS[name])


# Maps and sizes were chosen on the seeds that run in one process. The others are only for judging.
FIRST_SEEDS = {plant_in_one_process: 100, plant_over_the_wire: 300}


@pytest.mark.parametrize("log", FIRST_SEEDS)
@pytest.mark.parametrize(
    ("name", "weather"), [*((name, "warm") for name in plants.MAPS), ("colo", "cool")]
)
def test_faults_are_found_in_any_plant(tmp_path, name, weather, log):
    site, others = twin.load_site(name), []
    outcomes = {kind: [] for kind in plants.STARTS[weather]}
    for seed in range(FIRST_SEEDS[log], FIRST_SEEDS[log] + 10):
        faults, *run = plants.trial(name, seed, weather)
        minutes, wrong = plants.judge(faults, watch(site, *log(tmp_path, name, seed, *run))[1])
        print(name, seed, minutes, wrong, flush=True)
        others += wrong
        for kind, each in minutes.items():
            outcomes[kind].append(trials.Outcome(each, []))
    found = {kind: report(f"{name} {kind}", each)[0] for kind, each in outcomes.items()}
    assert sum(count >= 9 for count in found.values()) >= min(5, len(found))
    assert len(others) <= len(found)


def test_an_economizer_that_stops_is_no_finding():
    """It stops at 3 h 9 min, and the windows over that once blamed the return's sensor."""
    log = plant_in_one_process(None, "colo", 400, plants.day("colo", 24, 400), 200)
    assert watch(twin.load_site("colo"), *log)[1] == []


@pytest.mark.parametrize("log", FIRST_SEEDS)
@pytest.mark.parametrize("name", plants.MAPS)
def test_a_healthy_day_has_no_finding_in_any_plant(tmp_path, name, log):
    seed = FIRST_SEEDS[log] + 100
    day = log(tmp_path, name, seed, plants.day(name, 24, seed), 24 * 60)
    assert watch(twin.load_site(name), *day)[1] == []
