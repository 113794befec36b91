"""Losses, trips, fuel and power shelves in whole runs, and in their verdicts."""

import numpy as np
import pytest
from pytest import approx

from plant.equipment import Equipment
from tests.cases import OUTAGE, at, decided, logged, run

IT = 8 * 132 + 30


@pytest.fixture
def given(monkeypatch):
    """Gives the site `row` keys that only `plant:` has, in the units inside."""
    keys, configure = {}, Equipment.configure

    def with_keys(self, p, names):
        for key, value in keys.get(self.kind, {}).items():
            setattr(p, key, np.full(p.shape, value))
        configure(self, p, names)

    monkeypatch.setattr(Equipment, "configure", with_keys)
    return keys.update


def test_losses_count_in_the_site_and_its_pue_and_not_in_its_heat(given):
    plain = run(OUTAGE, duration="3 min")
    given(ups={"loss": 0.04}, panel_racks={"loss": 0.02})
    lossy = run(OUTAGE, duration="3 min")
    lost = IT / 0.98 / 0.96 - IT
    for time in (0, 70):
        assert at(lossy, "A.power.power", time) - at(plain, "A.power.power", time) == approx(
            lost, abs=1e-3
        )
    assert at(lossy, "A.power.pue", 0) - at(plain, "A.power.pue", 0) == approx(lost / IT, abs=1e-5)
    errors = [each.outcome.metrics["energy_balance_error_pct"] for each in (plain, lossy)]
    assert errors[1] == approx(errors[0], abs=1e-9)


def test_a_busway_that_is_heading_for_its_trip_is_waited_for_and_fails_the_run(given):
    given(panel_racks={"rating": 1e3 * IT / 1.05})
    outcome = decided(duration="1 min", step="10 s").final
    trip = next(check for check in outcome.broken if check.name == "breakers_tripped")
    assert trip.crossed_s == approx(300 * (1.25**2 - 1) / (1.05**2 - 1), abs=0.01)


@pytest.mark.parametrize(("litres", "runs_out"), [(100, True), (2000, False)])
def test_fuel_is_reported_as_endurance_and_waited_for_if_it_will_run_out(given, litres, runs_out):
    given(generator={"fuel": litres / 1e3, "fuel_use": 0.1 / 3600, "idle_fuel_use": 1.0})
    outcome = decided({"at": "1 min", "do": "utility_outage"}, duration="2 min", step="10 s").final
    assert outcome.metrics["fuel_endurance_s"] == approx(36 * litres)
    empty = [check.crossed_s for check in outcome.broken if check.name == "generators_out_of_fuel"]
    assert empty == approx([90 + 3600] * runs_out)
    assert outcome.passed != runs_out


def test_a_rack_slows_to_what_its_cord_carries(given):
    given(rack={"cord_capacity": 0.8})
    result = run(duration="10 s", record=["A011.rack.*"])
    assert at(result, "A011.rack.power", 5) == approx(0.8 * 132)
    assert at(result, "A011.rack.slowed", 5) == 1
    # The GPUs, which are 65.5% of it, give up all of the 20%.
    assert result.outcome.metrics["lost_gpu_hours"] == approx(8 * 72 * 0.2 / 0.655 * 10 / 3600)


@pytest.mark.parametrize(("capacity", "on_overload"), [(0.8, 1), (0.6, 0)])
def test_a_rack_drops_if_it_is_set_to_or_cannot_slow_enough(given, capacity, on_overload):
    given(rack={"cord_capacity": capacity, "on_overload": on_overload})
    loads = {"do": "load", "value": "50%"}, {"at": "5 s", "do": "load", "value": "100%"}
    result = run(*loads, duration="10 s")
    assert logged(result, "overloaded its power shelves")[0].time == 5
    assert (result.outcome.metrics["racks_unpowered"], result.outcome.first_unpowered_s) == (8, 5)


def test_a_shelfs_loss_heats_the_air_and_not_the_gpus(given):
    plain = run(duration="1 min", record=["A011.rack.*"])
    given(rack={"shelf_loss": 0.04})
    lossy = run(duration="1 min", record=["A011.rack.*"])
    assert at(lossy, "A011.rack.power", 60) == approx(132 / 0.96)
    for point in ("A011.rack.gpu_rise", "A011.rack.outlet_temp"):
        assert at(lossy, point, 60) == approx(at(plain, point, 60), abs=0.01)
    assert lossy.outcome.metrics["energy_balance_error_pct"] < 1e-3
