"""The manual's examples run, and its links lead somewhere."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

import twin
from scenarios.events.catalogue import EVENTS
from tests.weather_files import write_epw
from twin.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)
    assert found
    return found


def test_the_readme_shows_what_the_first_command_prints(cli):
    done = cli("run", "outage")
    assert (done.code, done.out, done.err) == (0, blocks("README.md", "text")[0], "")
    assert Path("runs/outage/report.html").stat().st_size > 1e6


def test_the_readme_shows_the_drawings_of_its_own_site(cli):
    Path("site.yaml").write_text(blocks("README.md", "yaml")[0])
    done = cli("check", "site.yaml")
    assert (done.code, done.err) == (0, "")
    assert f"\n\n{blocks('README.md', 'text')[1]}\n" in done.out
    assert "Warning" not in done.out


def commands(block):
    """The arguments of each `twin` command, with its comment."""
    lines = re.findall(r"(?m)^twin (.*?)(?: +&$| +&& .*| +> .*| +(#.*))?$", block)
    return [(shlex.split(line), comment) for line, comment in lines]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_shown_is_one_that_twin_takes(page):
    known = get_command(app).commands
    for block in re.findall(r"```(?:sh|console)\n(.*?)```", text(page), re.DOTALL):
        for (name, *arguments), _ in commands(block):
            known[name].make_context(name, arguments)


@pytest.mark.long
def test_the_tutorial(cli):
    """All but its servers, which are in a `console` block."""
    site, leak = blocks("docs/tutorial.md", "yaml")
    Path("site.yaml").write_text(site)
    Path("leak.yaml").write_text(leak)
    for block in blocks("docs/tutorial.md", "sh"):
        for arguments, comment in commands(block):
            done = cli(*arguments)
            assert done.code == ("exits 1" in comment), (arguments, done.out, done.err)
    assert 6000 < json.loads(Path("sized/size.json").read_text())["passing"] < 20000
    assert json.loads(Path("runs/leak/summary.json").read_text())["metrics"]["racks_isolated"] == 1
    fitted = twin.load_site("fitted/site.yaml").spec
    assert fitted.tanks.volume == pytest.approx(12000 * 3.785e-3, rel=0.05)
    assert fitted.chillers.restart_delay == pytest.approx(540, rel=0.03)


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("docs/python.md", "python")), {})
    assert "RIDES THROUGH, but throttles" in capsys.readouterr().out


@pytest.mark.parametrize("page", ["docs/sites.md", "docs/scenarios.md", "docs/leaks.md"])
def test_the_yaml_examples_are_valid(page, cli, tmp_path):
    write_epw(tmp_path / "my-city.epw")
    Path("my-load.csv").write_text("time,power1 [kW],power2 [kW]\n0,5,6\n60,7,8\n")
    for example in blocks(page, "yaml"):
        Path("example.yaml").write_text(example)
        done = cli("check", "example.yaml")
        assert (done.code, done.err) == (0, "")
        assert "Warning" not in done.out


def test_every_event_is_described():
    assert not [name for name in EVENTS if f"`{name}`" not in text("docs/scenarios.md")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", text(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"(?m)^#+ (.*)", text(target)) if anchor else []
        slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
        assert not anchor or anchor in slugs, (path, anchor)
