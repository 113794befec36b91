"""What the manual shows keeps working, unless the changelog gives the upgrade step."""

import re
import runpy
from pathlib import Path

from typer.main import get_command

from tests.release.surface import listed, surface
from twin.cli import app


def unexplained(then, now, changelog):
    """The lines that are gone, and that the changelog's breaks do not quote whole."""
    breaks = " ".join(re.findall(r"(?s)### Breaks(.*?)(?:\n#{2,3} |$)", changelog))
    quoted = set(re.findall(r"<!-- gone: (.+?) -->", breaks))
    # What was required may become optional.
    gone = (line for line in then - now if line.removesuffix(" required") not in now)
    return sorted(set(gone) - quoted)


def test_nothing_goes_without_an_upgrade_step_and_nothing_is_added_by_accident():
    now, changelog = surface(), Path(__file__).parents[2] / "CHANGELOG.md"
    assert not unexplained(listed(), now, changelog.read_text("utf-8"))
    assert sorted(now - listed()) == [], "If these are meant: python -m tests.release.surface"


def test_a_name_may_go_only_if_the_changelog_has_it_among_the_breaks():
    then = {"site tanks.volume in m3", "site tanks.count required", "metric alarms"}
    now = {"site tanks.count", "metric alarms"}
    breaks = "### Breaks, and how to upgrade\n\n#### Sites\n\n{}\n\n### Added\n\n{}"
    step = "Write `tanks.size`. <!-- gone: site tanks.volume in m3 -->"

    assert unexplained(then, now, breaks.format(step, "")) == []
    for text in (breaks.format("`tanks.volume`", step), ""):
        assert unexplained(then, now, text) == ["site tanks.volume in m3"]


def test_every_commands_help_has_an_example():
    commands = get_command(app).commands.items()
    lacking = [
        name for name, each in commands if not re.search(rf"(?s)xample.*twin {name}\b", each.help)
    ]
    assert not lacking


def test_the_reference_is_what_the_code_says():
    make = runpy.run_path(str(Path(__file__).parents[2] / "docs/reference/make.py"))
    stale = [path.name for path, text in make["pages"]().items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python docs/reference/make.py"
