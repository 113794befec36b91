"""Boards, ties, switches, cords, losses and fuel, against loads and times worked out by hand."""

from itertools import combinations, permutations

import numpy as np
import pytest
from pytest import approx

from plant.electrical.panel import Switchboards
from tests.plant.one_lines import Line, wired


def unit(kind, feed="", **keys):
    return {"kind": kind, "feed": feed, **keys}


def trains(count, generator=(), board=(), ups=()):
    """Each has a generator, a transfer switch, a switchboard and a UPS."""
    found = {}
    for n in range(1, count + 1):
        found[f"GEN-{n}"] = unit("generator", start_time="10 s", load_steps=1) | dict(generator)
        found[f"ATS-{n}"] = unit("transfer_switch", "utility", standby=f"GEN-{n}")
        found[f"MSB-{n}"] = unit("switchboard", f"ATS-{n}") | dict(board)
        found[f"UPS-{n}"] = unit("ups", f"MSB-{n}", recharge="0%") | dict(ups)
    return found


def two_boards(**tie):
    found = {"A": unit("utility"), "B": unit("utility")}
    found |= {"MSB-A": unit("switchboard", "A"), "MSB-B": unit("switchboard", "B", loss="4%")}
    found["TIE"] = unit("tie", between="MSB-A MSB-B", **tie)
    return Line(found, {"a": ("MSB-A", 300), "b": ("MSB-B", 480)})


DUAL = {"IT": ("UPS-1 UPS-2", 1000)}
SIX_PAIRS = {f"IT{a}{b}": (f"UPS-{a} UPS-{b}", 500) for a, b in combinations("1234", 2)}
FOUR = "UPS-1 UPS-2 UPS-3 UPS-4"


def test_2n_shares_equally_and_moves_to_the_live_cord_at_the_instant_that_the_other_dies():
    line = Line(trains(2), DUAL)
    assert line.kw("UPS-1 UPS-2") == [500, 500]
    assert line.ratings("UPS-1 UPS-2 MSB-1 GEN-1") == [1000] * 4
    line.set("MSB-1", failed=True)
    line.run(600)
    assert line.when("dropped its load") == [(600, "UPS-1")]  # 5 min of 1000 kW, at 500 kW
    assert line.kw("UPS-1 UPS-2 MSB-1 MSB-2") == [0, 1000, 0, 1000]
    assert not line.dark()


@pytest.mark.parametrize("lost", "1234")
def test_four_to_make_three_spreads_a_lost_board_over_the_other_three(lost):
    line = Line(trains(4, ups={"runtime": "15 s"}), SIX_PAIRS)
    assert (line.kw(FOUR), line.ratings(FOUR)) == ([750] * 4, [1000] * 4)
    line.set("power", utility_ok=False)
    line.set(f"MSB-{lost}", failed=True)
    line.run(30)
    expected = [1000 * (n != lost) for n in "1234"]
    assert line.kw(FOUR) == line.kw("GEN-1 GEN-2 GEN-3 GEN-4", "output") == expected
    assert not line.dark()


def test_survivors_that_are_too_small_trip_in_their_time_and_take_the_rest_with_them():
    equipment = trains(4, ups={"runtime": "0.01 s"})
    for n, rating in zip("234", ("800 kW", "1000 kW", "1000 kW"), strict=True):
        equipment[f"MSB-{n}"]["rating"] = rating
    line = Line(equipment, SIX_PAIRS)
    line.set("MSB-1", failed=True)
    line.run(1000, step=7)
    # 125% holds for 5 min. Then the last two have five pairs between them, which is 125% again.
    assert [time for time, _ in line.when("tripped")] == approx([300, 600], abs=0.05)
    assert len(line.dark()) == 6


def test_an_overloaded_survivor_on_battery_drops_at_the_same_instant():
    equipment = trains(2, generator={"start_time": "1 h"}, ups={"rating": "600 kW"})
    equipment["UPS-1"]["runtime"] = "10 s"
    line = Line(equipment, DUAL)
    line.set("power", utility_ok=False)
    line.run(12)
    assert line.when("went to bypass") == [(12, "UPS-2")]
    assert line.dark() == ["IT"]


def test_a_reserve_block_catches_any_one_with_no_break_and_is_sized_for_the_largest():
    equipment = trains(3, ups={"runtime": "10 s"})
    for n in "12":
        equipment[f"STS-{n}"] = unit("transfer_switch", f"UPS-{n}", standby="UPS-3")
    line = Line(equipment, {"IT1": ("STS-1", 800), "IT2": ("STS-2", 600)})
    assert line.ratings("UPS-1 UPS-2 UPS-3 GEN-3") == [800, 600, 800, 800]
    line.set("MSB-2", failed=True)
    line.run(10)
    assert line.when("moved to its standby") == [(10, "STS-2")]
    assert line.kw("UPS-1 UPS-2 UPS-3 MSB-3") == [800, 0, 600, 600]
    assert line.data.step.fed_changed_at.item() < 0
    assert not line["power"].on_generator


def test_a_ups_that_feeds_another_has_its_load_at_the_instant_of_a_switching():
    equipment = trains(1) | {"B": unit("utility"), "UPS-2": unit("ups", "ATS-2", recharge="0%")}
    equipment["ATS-2"] = unit("transfer_switch", "B", standby="UPS-1")
    line = Line(equipment, {"IT": ("UPS-2", 200)})
    line.set("ATS-2", select=2)
    assert line.kw("UPS-1 MSB-1 B") == [200, 200, 0]


def test_a_ups_in_bypass_passes_a_sag_and_a_static_switch_or_another_cord_rides_it():
    equipment = trains(2) | {"STS": unit("transfer_switch", "UPS-1", standby="UPS-2")}
    line = Line(equipment, DUAL | {"one": ("UPS-1", 10), "switched": ("STS", 20)})
    line.set("UPS-1", failed=True)
    line.set("power", sag=0.5)
    assert (line.dark(), line.kw("UPS-2")) == (["one"], [1020])


def test_a_ups_beside_a_raw_cord_is_sized_for_the_gap_before_the_generator():
    line = Line(trains(1), {"IT": ("UPS-1 MSB-1", 1000)})
    assert line.kw("UPS-1") + line.ratings("UPS-1") == [500, 1000]


def test_losses_reach_the_board_the_battery_the_generator_and_the_site():
    equipment = trains(1, board={"loss": "1%"}, ups={"loss": "4%", "rating": "1200 kW"})
    equipment["BUS"] = unit("busway", "UPS-1", loss="2%")
    line = Line(equipment, {"IT": ("BUS", 940.8), "chiller": ("MSB-1", 188)})
    assert line.kw("BUS UPS-1 MSB-1") == approx([940.8, 960, 1188])
    assert line.kw("power", "power") == line.ratings("GEN-1") == approx([1200])
    line.set("power", utility_ok=False)
    line.run(5)
    assert line.kw("UPS-1", "drain") + line.kw("MSB-1") == approx([1000, 0])
    line.run(15)
    assert line["UPS-1"].charge == approx(1 - 10 / 300 * 960 / 1200)
    assert line.kw("GEN-1", "output") == line.kw("power", "power") == approx([1200])


def test_a_generator_that_is_short_gives_the_ups_what_is_left_after_the_losses():
    equipment = trains(1, generator={"rating": "1000 kW"}, board={"loss": "10%"})
    line = Line(equipment, {"IT": ("UPS-1", 800), "chiller": ("MSB-1", 200)})
    line.set("power", utility_ok=False)
    line.run(20)
    assert line.kw("GEN-1", "output") + line.kw("MSB-1") == approx([1000, 900])
    assert line.kw("UPS-1", "drain") == approx([100])


def test_the_cooling_has_first_call_on_the_generator_whatever_the_order():
    equipment = trains(1, generator={"rating": "850 kW"}) | {"UPS-M": unit("ups", "MSB-1")}
    line = Line(equipment, {"IT": ("UPS-1", 800), "pump": ("UPS-M", 100)})
    line.set("power", utility_ok=False)
    line.run(12)
    assert line.kw("UPS-M UPS-1", "drain") == approx([-10, 60])


@pytest.mark.parametrize(("kw", "lasts"), [(1000, None), (1100, 803.571), (2000, 56.25)])
@pytest.mark.parametrize("step", [1, 60])
def test_a_breaker_trips_on_its_curve_at_any_step_and_latches(kw, lasts, step):
    line = Line({"MSB": unit("switchboard", "utility", rating="1 MW")}, {"a": ("MSB", kw)})
    line.run(900, step)
    assert line.when("tripped") == [(lasts, "MSB")] * bool(lasts)
    assert line.dark() == ["a"] * bool(lasts)
    line.data[Switchboards].repair(np.ones((1, 1), bool))
    line.run(1)
    assert not line.dark()


def test_a_tie_closes_after_its_delay_and_opens_when_the_supply_is_back():
    line = two_boards(close_delay="4.5 s")
    assert line.ratings("MSB-A MSB-B") == approx([800, 780])
    line.set("B", failed=True)
    line.run(6)
    assert line.when("closed") == [(4.5, "TIE")]
    assert line.kw("A B MSB-A MSB-B TIE") == approx([800, 0, 800, 480, 500])
    assert not line["power"].utility_ok
    line.set("B", failed=False)
    assert line.kw("A B TIE") == approx([300, 500, 0])
    assert not (line.dark() or line["TIE"].closed)


@pytest.mark.parametrize("fault", ["failed", "tripped"])
@pytest.mark.parametrize("select", [0, 2])
def test_a_tie_never_feeds_a_fault(fault, select):
    line = two_boards(close_delay="1 s")
    line.set("TIE", select=select)
    line.set("MSB-B", **{fault: True})
    line.run(5)
    assert (line.dark(), line["TIE"].closed) == (["b"], False)


def test_a_board_is_moved_to_its_tie_by_hand_with_no_break_and_never_by_itself():
    line = two_boards(close_delay="1 s")
    line.set("TIE", select=2)
    line.set("MSB-A", breaker=0)
    line.run(2)
    assert line.kw("A B") == approx([0, 812.5])
    assert line.data.step.fed_changed_at.item() < 0
    line.set("TIE", select=0)
    line.run(5)
    assert line.dark() == ["a"]


@pytest.mark.parametrize("order", list(permutations(["1 2", "3 2", "3 4"])))
def test_power_crosses_a_chain_of_ties_in_whatever_order_they_are_written(order):
    equipment = {n: unit("switchboard", "utility") for n in "1234"}
    equipment |= {f"T{ends[::2]}": unit("tie", between=ends) for ends in order}
    line = Line(equipment, {f"load{n}": (n, 10 ** int(n)) for n in "1234"})
    line.set("T12 T32 T34", select=2)
    line.set("1 2 3", breaker=0)
    assert line.kw("1 2 3 4 T12 T32 T34") == [10, 110, 1110, 11110, 10, 110, 1110]


def test_a_switch_to_a_second_utility_breaks_the_supply_as_it_moves():
    equipment = {"B": unit("utility")}
    equipment["ATS"] = unit("transfer_switch", "utility", standby="B", open_break="0.3 s")
    line = Line(equipment, {"a": ("ATS", 100)})
    line.set("power", utility_ok=False)
    assert line.dark() == ["a"]
    line.run(2)
    assert (line.data.step.fed_changed_at.item(), line.kw("B")) == (0.3, [100])


def test_a_switch_is_held_on_either_side_by_command():
    line = Line(trains(1), {"a": ("MSB-1", 100)})
    line.set("ATS-1", select=2)
    line.run(400)
    assert line.when("moved to its standby") == [(10, "ATS-1")]
    assert line.kw("GEN-1", "output") == [100]
    line.set("ATS-1", select=1)
    assert line.data.step.fed_changed_at.item() < 0
    line.set("power", utility_ok=False)
    line.run(60)
    assert (line.dark(), line["GEN-1"].running) == (["a"], False)


def test_paralleled_generators_start_in_their_own_times_and_run_out_of_their_own_fuel():
    keys = {"rating": "1 MW", "load_steps": 1, "fuel_use": "360 L/h", "idle_fuel_use": "20%"}
    equipment = {"GEN-1": unit("generator", start_time="10 s", fuel="7 L", **keys)}
    equipment["GEN-2"] = unit("generator", start_time="20 s", fuel="16 L", **keys)
    equipment["GSB"] = unit("switchboard", "GEN-*")
    equipment["ATS"] = unit("transfer_switch", "utility", standby="GSB")
    line = Line(equipment | {"UPS": unit("ups", "ATS", recharge="0%")}, {"IT": ("UPS", 1000)})
    line.set("power", utility_ok=False)
    line.run(50, step=7)
    line.data.gauge()
    # Alone one burns 0.1 L/s, and at half load 0.06 L/s.
    assert (line["GEN-1"].fuel, line["GEN-1"].endurance) == approx((4.2 / 7, 70))
    line.run(200, step=7)
    assert line.when("on line") == [(10, "GEN-1"), (20, "GEN-2")]
    assert line.when("ran out of fuel") == [(120, "GEN-1"), (220, "GEN-2")]
    assert line["UPS"].on_battery


@pytest.mark.parametrize("seed", range(8))
def test_under_random_upsets_the_sources_give_the_loads_and_the_losses(seed):
    rng = np.random.default_rng(seed)
    equipment = trains(3, board={"loss": "2%"}, ups={"loss": "5%", "runtime": "20 s"})
    for n in "123":
        equipment |= {f"U{n}": unit("utility"), f"P{n}": unit("panel", f"UPS-{n}", loss="1%")}
        equipment[f"ATS-{n}"] |= {"feed": f"U{n}", "retransfer_delay": "3 s"}
        equipment[f"GEN-{n}"]["rating"] = f"{rng.uniform(200, 900)} kW"
    for ends in ("MSB-1 MSB-2", "MSB-2 MSB-3", "MSB-3 MSB-1", "P1 P2"):
        equipment[f"T{len(equipment)}"] = unit("tie", between=ends, close_delay="2 s")
    equipment["STS"] = unit("transfer_switch", "P1", standby="P3", retransfer_delay="1 s")
    equipment["UPS-4"] = unit("ups", "STS", loss="3%", recharge="0%")
    feeds = [name for name in equipment if name[0] in "MPS" or name.startswith("UPS")]
    cords = (" ".join(rng.choice(feeds, rng.integers(1, 4), False)) for _ in range(12))
    line = Line(equipment, {f"load{n}": (each, 100) for n, each in enumerate(cords)})
    for _ in range(12):
        for name, keys in equipment.items():
            line[name].failed = rng.random() < (0.5 if keys["kind"] == "utility" else 0.1)
            if keys["kind"] in ("tie", "transfer_switch"):
                line[name].select = rng.choice([0, 0, 1, 2])
        line.set()
        line.run(15.5)
        line.run(0.02, step=0.005)
        given = line.kw("U1 U2 U3") + line.kw("GEN-1 GEN-2 GEN-3", "output")
        given += line.kw(FOUR, "drain")
        assert sum(given) == approx(line["power"].power / 1e3, abs=1e-4)


@pytest.mark.parametrize(
    ("changes", "feeds", "place", "cause"),
    [
        ({"MSB-1": unit("switchboard", "AST-1")}, "UPS-1", "MSB-1.feed", "not part of"),
        ({"UPS-1": unit("ups")}, "UPS-1", "UPS-1", "has no feed"),
        ({"UPS-1": unit("ups", "MSB-*")}, "UPS-1", "UPS-1.feed", "MSB-1 and MSB-2 together"),
        ({"MSB-1": unit("switchboard", "UPS-1")}, "UPS-1", "MSB-1.feed", "circle"),
        (
            {f"B{n}": unit("switchboard", f"B{n - 1}" if n else "utility") for n in range(101)},
            *("B100", "B100.feed", "behind 100 others in series"),
        ),
        ({"G": unit("generator")}, "UPS-1", "G", "nothing calls"),
        ({}, "GEN-1", "IT.feed", "only when a switch calls"),
        ({}, "UPS-1 UPS-1", "IT.feed", "two of its cords"),
        ({"T": unit("tie", between="MSB-1 UPS-2")}, "UPS-1", "T.between", "not a switchboard"),
        ({"T": unit("tie", between="MSB-1")}, "UPS-1", "T.between", "two boards"),
        (
            {"P": unit("panel", "UPS-1"), "T": unit("tie", between="MSB-1 P")},
            *("P", "MSB-1.feed", "MSB-1 tied to P → UPS-1"),
        ),
        (
            {"S": unit("transfer_switch", "utility", standby="GEN-*")},
            *("S", "S.standby", "paralleled with other"),
        ),
    ],
)
def test_wrong_wiring_is_named(changes, feeds, place, cause):
    (error,) = wired(trains(2) | changes, {"IT": (feeds, 1)}).errors
    assert error.place == place
    assert cause in error.cause
