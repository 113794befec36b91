import numpy as np
import pytest
from scipy import stats

from plant.base.errors import InputError
from scenarios.studies.risk.assumptions import read_assumptions
from tests.cases import case
from tests.test_docs import blocks


@pytest.fixture(scope="module")
def site():
    return case().site


@pytest.fixture
def read(tmp_path, site):
    def read(text):
        (tmp_path / "a.yaml").write_text(text, encoding="utf-8")
        return read_assumptions(tmp_path / "a.yaml", site)

    return read


@pytest.mark.parametrize(
    ("text", "peer"),
    [
        ("tanks.volume: {low: 10 m3, high: 20000 L}", stats.uniform(10, 10)),
        ("tanks.volume: {low: 0.8x, likely: 1x, high: 1.6x}", stats.triang(0.25, 10, 10)),
        ("tanks.volume: {low: 10 m3, likely: 10 m3, high: 20 m3}", stats.triang(0, 10, 10)),
        ("tanks.volume: {median: 9 m3, p95: 18 m3}", stats.lognorm(np.log(2) / 1.644854, 0, 9)),
        ("primary.supply_temp: {mean: 68 degF, sd: 1.8 degF}", stats.norm(20, 1)),
        ("chillers.recirculation: {mean: 2 K, sd: 2 K}", stats.truncnorm(-1, 9, 2, 2)),
        ("chillers.lockout_trips: {low: 1, high: 4}", stats.randint(1, 5)),
    ],
)
def test_each_distribution_agrees_with_scipy(read, text, peer):
    (spread,) = (each.spread for each in read(f"uncertain:\n  {text}").uncertain.values())
    shares = [0.001, 0.2, 0.45, 0.8, 0.999]
    assert [spread.at(share) for share in shares] == pytest.approx(peer.ppf(shares), rel=1e-4)


def test_the_default_outage_has_the_mean_of_its_source(site):
    length = read_assumptions(None, site).length
    peer = stats.lognorm(np.log(17.3 / 1.5) / 1.644854, 0, 5400)
    assert peer.mean() == pytest.approx(272 * 60, rel=0.005)
    longer = peer.expect(lb=3600, ub=30 * 86400, conditional=True)
    assert length.mean_above(3600) == pytest.approx(longer, rel=1e-3)


def test_a_site_s_own_outages_can_be_listed(read):
    length = read("outages: {length: [2 h, 10 min, 4 h]}").length
    assert [length.at(share) for share in (0.1, 0.5, 0.9)] == [600, 7200, 14400]
    assert length.mean_above(600) == 10800


def test_the_written_file_reads_back_and_only_edits_lose_their_source(read, site):
    defaults = read_assumptions(None, site)
    assert all(each.grade and each.source for each in defaults.listed("si"))
    assert read(defaults.as_file()).listed("si") == defaults.listed("si")
    edited = read(defaults.as_file().replace("generators: 1.44%", "generators: 0.2%"))
    assert [(e.key, e.value) for e in edited.listed("si") if not e.grade] == [
        ("failures.generators", "0.2%")
    ]
    for text in ("uncertain: {}", 'uncertain: {tanks.volume: ["12,5 m3", 1x]}\nload: "80,5%"'):
        assert read(read(text).as_file()).listed("us") == read(text).listed("us")


def test_the_manual_s_example_is_valid(read):
    (example,) = blocks("docs/risk.md", "yaml")
    assert read(example).spec.failures.transfer_switch == 1e-4


def test_a_default_that_the_overrides_would_mask_is_left_out():
    site = case(set={"overrides": {"*.rack": {"thermal_mass": "99 kJ/K"}}, "tanks.count": 0}).site
    names = set(read_assumptions(None, site).uncertain)
    assert "chillers.capacity" in names
    assert not names & {"racks.thermal_mass", "tanks.figure_of_merit"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing", "holds no keys"),
        ("format: 2", "reads format 1"),
        ("failures: {generator: 1%}", 'Did you mean "generators"'),
        ("failures: {generators: 1.5}", 'write "1.5%"'),
        ("tanks.volume: 3 m3", 'under "uncertain:"'),
        ("outages: {length: 20}", "has no unit"),
        ("outages: {length: {median: 2 h, p95: 1 h}}", "p95 above"),
        ("load: {low: 90%, high: 60%}", "rising order"),
        ("load: {min: 60%, max: 90%}", "no distribution has"),
        ("load: 0.9x", "takes none"),
        ("load: []", "no value"),
        ("load: [[1]]", "holds a list"),
        ("uncertain: {tanks.volum: 1x}", 'Did you mean "tanks.volume"'),
        ("uncertain: {tanks: {volume: 1x}}", "whole key"),
        ("uncertain: {tanks.volume: {low: 1 kW, high: 2 kW}}", "volume.low: .* is a power"),
        ("uncertain: {tanks.volume: {mean: 1x, sd: 0 m3}}", "sd is not above"),
        ("uncertain: {tanks.volume: twox}", "not a multiple"),
        ("uncertain: {chillers.count: [2, 3]}", "what is built"),
        ("uncertain: {primary.supply_temp: 1.1x}", "takes none"),
        ("uncertain: {weather.dry_bulb: 30 degC}", "weather.file"),
    ],
)
def test_bad_input_names_the_line_and_the_fix(read, text, words):
    with pytest.raises(InputError, match=words) as error:
        read(text)
    assert "a.yaml" in error.value.place and error.value.fix
