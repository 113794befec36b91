"""`plant` in a site file, and `twin expand`, which writes a short site in that form."""

import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import twin
from twin.cli import app

MANUAL = Path(__file__).parents[3] / "docs" / "plant.md"
SITE = re.search(r"```yaml\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.S)[1]
LONG = pytest.mark.long


def written(tmp_path, text):
    (path := tmp_path / "site.yaml").write_text(text, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    "site", ["row", "pod", pytest.param("hall", marks=LONG), pytest.param("campus", marks=LONG)]
)
def test_an_expanded_site_runs_to_the_same_results(site, tmp_path):
    path = tmp_path / "site.yaml"
    assert CliRunner().invoke(app, ["expand", site, "--out", str(path)]).exit_code == 0
    assert "\nplant:" in path.read_text(encoding="utf-8")
    short, long = (twin.run("outage", each, step=5) for each in (site, path))
    known = [{k: v for k, v in r.metrics.items() if v is not None} for r in (long, short)]
    assert known[0] == pytest.approx(known[1], rel=1e-6, abs=1e-6)
    assert long.passed == short.passed
    assert sorted(long.points.columns) == sorted(short.points.columns)
    ours, theirs = (r.points[short.points.columns].to_numpy(float) for r in (long, short))
    np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("site", ["colo", "two-loops", "central"])
def test_a_bundled_plant_starts_steady_and_rides_through(site):
    result = twin.run("outage", site, step=5)
    temps = result.points.filter(regex="_temp$").dropna(axis=1).to_numpy(float)[:10]
    assert temps.size and np.abs(temps - temps[0]).max() < 1e-3
    assert result.passed


def test_the_manuals_site_has_its_own_names_and_load(tmp_path):
    result = twin.run("outage", written(tmp_path, SITE), step=5)
    assert result.points["it.power"].iloc[0] == pytest.approx(12 * 10 + 8 * 132)
    assert result.points["CH-3.leaving_temp"].iloc[0] == pytest.approx(16, abs=0.01)
    assert result.passed


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("kind: tank,", "kind: tnak,", ["plant.equipment.BUFFER", "tank"]),
        ("count: 3, capacity: 700", "count: 3, capcity: 700", ["capcity", "capacity"]),
        ("to: chw.chilled", "to: chw.chiled", ["chw.chiled"]),
        ("feed: ATS}", "feed: AST}", ["AST", "ATS"]),
        ("serves: DH", "serves: HD", ["HD", "DH"]),
        ("count: 12,", "count: 65,", ["rows.A.racks", "64"]),
        ("    GEN:", "    G N:", ["cannot be a name"]),
        ("      feed: UPS-IT\n", "", ["nothing feeds these racks"]),
    ],
)
def test_a_mistake_is_named_with_its_file(old, new, said, tmp_path):
    assert old in SITE
    with pytest.raises(twin.InputError) as caught:
        twin.load_site(written(tmp_path, SITE.replace(old, new)))
    assert [each for each in ["site.yaml", *said] if each not in str(caught.value)] == []


def test_every_mistake_is_listed_at_once(tmp_path):
    text = SITE.replace("30 m3", "30 kW").replace("start_time", "start_tim")
    with pytest.raises(twin.InputError, match=r"(?s)BUFFER\.volume.*start_tim"):
        twin.load_site(written(tmp_path, text))


def test_too_much_equipment_is_refused(tmp_path):
    more = "".join(f"    G{n}-#: {{kind: generator, count: 900}}\n" for n in range(6))
    with pytest.raises(twin.InputError, match="the limit is 5,000"):
        twin.load_site(written(tmp_path, SITE.replace("  halls:", f"{more}  halls:")))
