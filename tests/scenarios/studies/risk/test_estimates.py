"""The sampler and the estimator, without the plant, against closed forms."""

from math import comb

import numpy as np
import pytest
from scipy import stats

from scenarios.studies.risk.estimates import Sample
from scenarios.studies.risk.failures import Group
from scenarios.studies.risk.strata import RareEvent, allocate, stratify, stream


def group(name, count, chance, common=0.0, buildings="A"):
    units = [[f"{letter}.{name}{n + 1:02d}" for n in range(count)] for letter in buildings]
    return Group(name, name, np.array(units, object), chance, common)


def at_least(k, n, chance, common):
    shock = chance * common
    alone = (chance - shock) / (1 - shock)
    singly = sum(comb(n, j) * alone**j * (1 - alone) ** (n - j) for j in range(k, n + 1))
    return shock + (1 - shock) * singly


GENERATORS, SWITCH = group("generator", 6, 0.015, 0.02), group("switch", 1, 6e-4)
STRATA = stratify(
    [*GENERATORS.rare_events(), *SWITCH.rare_events(), RareEvent("heat", "hot", 0, 0.02)]
)
CHANCES = np.array([stratum.chance for stratum in STRATA])
# Three generators fail, or the switch does.
DARK = 1 - (1 - at_least(3, 6, 0.015, 0.02)) * (1 - 6e-4)


def draw(runs, seed):
    """A sample, the runs that are dark, and the ranks of the heat and of four other inputs."""
    dealt, random = allocate(STRATA, runs), np.random.default_rng(seed)

    def ranks(name):
        return np.array([STRATA[s].rank(name, seed, index) for index, s in enumerate(dealt)])

    failed = np.array([len(GENERATORS.draw(rank, random)[0]) for rank in ranks("generator")])
    dark = (failed >= 3) | (ranks("switch") < 6e-4)
    return Sample(np.array(dealt), CHANCES), dark, ranks("heat"), random.random((4, runs))


def test_one_in_a_thousand_is_found_exactly_from_a_hundred_runs():
    sample, dark, _, _ = draw(100, seed=1)
    assert 9e-4 < DARK < 1.1e-3
    assert sample.weights.sum() == pytest.approx(1, abs=1e-12)
    assert sample.chance(dark).value == pytest.approx(DARK, rel=1e-9)


def test_the_weights_give_back_the_distribution_of_a_stratified_input():
    sample, _, heat, _ = draw(3000, seed=2)
    assert np.mean(heat < 0.02) > 0.08
    for share in (0.005, 0.02, 0.5):
        error = sample.standard_error(1.0 * (heat < share))
        assert sample.weights @ (heat < share) == pytest.approx(share, abs=4 * error)


def test_a_run_does_not_depend_on_how_many_there_are():
    assert allocate(STRATA, 500)[:80] == allocate(STRATA, 80)
    assert list(draw(60, 3)[2]) == list(draw(90, 3)[2][:60]) != list(draw(60, 4)[2])


@pytest.mark.parametrize("buildings", ["A", "ABC"])
def test_a_common_cause_leaves_each_unit_its_own_chance(buildings):
    pumps, random = group("pump", 3, 0.3, 0.4, buildings), stream("test", 0, 0)
    draws = [pumps.draw(rank, random)[0] for rank in (np.arange(4000) + 0.5) / 4000]
    last = [sum(unit[0] == buildings[-1] for unit in failed) for failed in draws]
    assert np.mean(["A.pump02" in failed for failed in draws]) == pytest.approx(0.3, abs=0.025)
    assert np.mean(np.array(last) == 3) == pytest.approx(at_least(3, 3, 0.3, 0.4), abs=0.02)


@pytest.mark.parametrize("count", [1, 2, 24, 576])
@pytest.mark.parametrize(
    ("chance", "common"), [(1e-7, 0.1), (0.0144, 0.05), (1, 0), (1, 1), (0.5, 1)]
)
def test_the_strata_hold_every_outage_once(count, chance, common):
    strata = stratify([*group("unit", count, chance, common).rare_events(), *SWITCH.rare_events()])
    assert sum(stratum.chance for stratum in strata) == pytest.approx(1, abs=1e-12)
    assert len({stratum.label for stratum in strata}) == len(strata) < 14


@pytest.mark.parametrize("seen", [0, 1, 7, 39, 40])
def test_one_stratum_gives_the_exact_binomial_interval(seen):
    found = Sample(np.zeros(40, int), np.ones(1)).chance(np.arange(40) < seen)
    exact = stats.binomtest(seen, 40).proportion_ci()
    assert found == pytest.approx((seen / 40, exact.low, exact.high))


def test_none_seen_in_several_strata_is_bounded_by_the_worst_that_could_hide():
    sample = Sample(np.repeat([0, 1], [5, 3]), np.array([0.6, 0.4]))
    first = np.linspace(0, 1 - 0.025 ** (1 / 5), 2001)
    second = 1 - (0.025 / (1 - first) ** 5) ** (1 / 3)
    worst = (0.6 * first + 0.4 * second).max()
    assert sample.chance(np.zeros(8, bool)).high == pytest.approx(worst, rel=1e-5)


def test_none_seen_is_an_upper_bound_and_undecided_runs_raise_it():
    sample, never = Sample(np.zeros(400, int), np.ones(1)), np.zeros(400, bool)
    bound = stats.binomtest(0, 400).proportion_ci().high
    assert sample.chance(never) == pytest.approx((0, 0, bound), rel=0.01)
    undecided = sample.chance(never, np.arange(400) < 100)
    assert undecided.value == 0 and undecided.high > 0.25
    assert sample.mean(np.zeros(400), bad=50.0) == pytest.approx((0, 0, 50 * bound), rel=0.01)


def test_what_matters_stands_out_and_what_does_not_is_noise():
    sample, dark, heat, (load, *idle) = draw(1500, seed=5)
    happened = dark | ((load > 0.7) & (heat < 0.75))
    sides = [(each > 0.5, each) for each in (load, 1 - heat, *idle)]
    by_load, by_heat, *others = sample.influences(happened, sides)
    assert by_load.clear and by_load.share == pytest.approx(1 - DARK / 0.225, abs=0.01)
    assert by_heat.clear and by_heat.share == pytest.approx(1 / 3, abs=0.12)
    assert not any(each.clear for each in others)


def test_a_few_runs_in_an_input_s_tail_are_enough_and_two_are_not():
    sample, _, _, (load, *_) = draw(400, seed=6)
    ordinary = load * (sample.strata == 0)
    for events, clear in ((2, False), (7, True)):
        inputs = [(load > 0.5, load)] * 16  # about as many as a study has
        found = sample.influences(ordinary >= np.sort(ordinary)[-events], inputs)[0]
        assert (found.share, found.clear) == (1, clear)


@pytest.mark.long
def test_the_intervals_cover_and_the_estimates_have_no_bias():
    def either(*chances):
        return 1 - np.prod(1 - np.array(chances))

    truths = {
        "rare failures": 0.8 * DARK,
        "and a cause too rare to be met": either(0.8 * DARK, 0.003),
        "and a cause that is just met": either(0.8 * DARK, 0.02),
        "the hottest hours": 0.005,
        "common": either(DARK, 0.3),
        "heavy-tailed loss": DARK * 1000 * np.exp(0.5) + 0.05 * 10,
    }
    found, alarms, seeds = {name: [] for name in truths}, 0, range(1000, 2000)
    for seed in seeds:
        sample, dark, heat, (length, other, *idle) = draw(300, seed)
        rare, common = dark & (length < 0.8), dark | (other < 0.3)
        cases = (rare, rare | (other < 0.003), rare | (other < 0.02), heat < 0.005, common)
        loss = dark * 1000 * np.exp(stats.norm.ppf(length)) + (other < 0.05) * 10
        estimates = [*map(sample.chance, cases), sample.mean(loss, 1000 * np.exp(0.5))]
        for name, estimate in zip(truths, estimates, strict=True):
            found[name].append(estimate)
        sides = [(v > 0.5, v) for each in idle for v in (each, 1 - each)]
        alarms += any(e.clear for case in cases[2:] for e in sample.influences(case, sides))
    for name, truth in truths.items():
        value, low, high = np.array(found[name]).T
        covered, plain = np.mean((low <= truth) & (truth <= high)), truth * (1 - truth) / 300
        print(
            f"{name}: truth {truth:.3g}, covered {covered:.1%}, scatter {value.std() / truth:.0%}, "
            f"plain {np.sqrt(max(plain, 0)) / truth:.0%}, high {np.median(high) / truth:.2g}"
        )
        # Three standard errors of a count of 95% in this many seeds.
        assert covered > 0.95 - 3 * np.sqrt(0.95 * 0.05 / len(seeds))
        assert value.mean() == pytest.approx(truth, abs=4 * value.std() / np.sqrt(len(seeds)))
    print(f"false alarms: {alarms} of {len(seeds)}")
    assert alarms < 0.05 * len(seeds)
