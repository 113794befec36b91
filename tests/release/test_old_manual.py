"""The examples in the manual of release 0.1.0, read from git and run on today's code.

The names that it shows are in surface.txt, and the fields of its files and answers in the samples.
"""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.main import get_command

import twin
from scenarios.studies.risk.assumptions import read_assumptions
from tests.release.surface import listed
from tests.test_docs import PAGES, ROOT, blocks, commands, text
from tests.test_manual import lines_of, prepare, run_lines, yours  # noqa: F401
from twin.cli import app

RELEASE = "5fc84d8"
STUDY = re.compile("twin (size|sweep|risk) ")


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True).stdout


FILES = git("ls-tree", "-r", "--name-only", RELEASE).decode().splitlines()
OLD_PAGES = [name for name in FILES if re.fullmatch(r"(README|CONTRIBUTING|docs/.*)\.md", name)]
pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not FILES, reason=f"this checkout's history lacks {RELEASE}, release 0.1.0"),
]


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old")
    subprocess.run(["tar", "-x", "-C", folder], input=git("archive", RELEASE), check=True)
    return folder


@pytest.fixture
def home(yours, cli, tmp_path):  # noqa: F811
    shutil.copytree(yours, tmp_path, symlinks=True, dirs_exist_ok=True)


def shown(page, languages):
    return re.findall(rf"```(?:{languages})\n(.*?)```", text(page), re.DOTALL)


def test_its_names_are_still_listed_and_its_commands_are_still_taken(old):
    assert set(text(old / "tests/release/surface.txt").splitlines()) <= listed()
    known = get_command(app).commands
    for block in (each for page in OLD_PAGES for each in shown(old / page, "sh|console|ini")):
        for (name, *arguments), _ in commands(re.sub(r"ExecStart=\S*/", "", block)):
            known[name].make_context(name, arguments)


def examples(page):
    return {*lines_of(page), *shown(page, "yaml|csv")}


@pytest.mark.parametrize("name", OLD_PAGES, ids=lambda name: Path(name).stem)
def test_its_shell_examples_run(name, old, request, cli):
    """A page is run whole, unless today's manual has every example on it and so runs them."""
    page, today = old / name, set().union(*map(examples, PAGES))
    if not (lines := lines_of(page)) or examples(page) <= today:
        pytest.skip("it has no shell example that today's manual lacks")
    # These are slow, and no other line needs what they write.
    lines = [each for each in lines if not (each in today and STUDY.match(each))]
    request.getfixturevalue("home")
    prepare(page, cli)
    # The changelog's upgrade step: arming needs a building that answers.
    run_lines(page, ["twin serve hall"] * (page.stem == "control") + lines)


def test_its_python_runs(old, cli, capsys):
    assert cli("run", "rack-leak", "--step", "10s").code == 0
    exec("\n".join(blocks(old / "docs/python.md", "python")), {})
    assert "RIDES THROUGH, but throttles" in capsys.readouterr().out
    exec(blocks(old / "docs/pictures.md", "python")[0], {})
    assert "A073.rack" in capsys.readouterr().out
    assert Path("mine.png").exists() and Path("leak.vtm").exists()


def test_its_sites_scenarios_assumptions_and_maps_are_valid(old, home, cli):
    Path("my-load.csv").write_text("time,power1 [kW],power2 [kW]\n0,5,6\n60,7,8\n")
    Path("site.yaml").write_text(blocks(old / "docs/tutorial.md", "yaml")[0])
    shutil.copy(old / "examples/own-controller/ration.py", ".")
    for page in OLD_PAGES:
        for example in shown(old / page, "yaml|csv"):
            file, flags = Path("example.yaml"), ("--allow-code",)
            if example.startswith("point,"):
                file, flags = Path("example.csv"), ("--site", "hall")
            file.write_text("extends: hall\n" * (page == "docs/python.md") + example)
            if page == "docs/risk.md":
                assert read_assumptions(file, twin.load_site("hall"))
                continue
            done = cli("check", file, *flags)
            assert (done.code, done.err) == (0, ""), example
            assert "Warning" not in done.out, example


def test_an_example_file_is_as_it_was_or_the_changelog_says_what_to_change_in_a_copy():
    """Today's tests run today's."""
    changed = git("diff", "--name-only", "--diff-filter=a", RELEASE, "--", "examples").decode()
    assert not [name for name in changed.split() if f"({name})" not in text("CHANGELOG.md")]
