"""What is committed installs without a compiler, Node or GL, and works outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.twin.served import Server
from tests.viz.browser import browser, visit  # noqa: F401
from tests.viz.walker import Walker

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.long


def wheel(folder):
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "clone"], check=True)
    build = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", folder / "clone"]
    subprocess.run([*build, "--wheel-dir", folder], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_the_outage_and_shows_the_walkthrough(source, tmp_path, visit):  # noqa: F811
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    programs = tmp_path / "env" / "bin"
    # With no pins, as a user gets it. Every dependency must come as a wheel.
    install = [programs / "pip", "install", "--quiet", "--only-binary", ":all:"]
    subprocess.run([*install, "--no-binary", "ridethrough", source(tmp_path)], check=True)

    (empty := tmp_path / "empty").mkdir()
    bare = {"PATH": str(programs), "HOME": str(empty), "LANG": os.environ.get("LANG", "C.UTF-8")}
    where = {"cwd": empty, "env": bare, "text": True, "stdout": subprocess.PIPE}
    done = subprocess.run([programs / "twin", "run", "outage"], check=True, **where)
    assert done.stdout.startswith("RIDES THROUGH AT FULL POWER")

    serve = [programs / "twin", "serve", "colo", "--http", "0", "--bacnet", "0", "--modbus", "0"]
    with (
        (tmp_path / "errors").open("w") as errors,
        subprocess.Popen(serve, stderr=errors, **where) as process,
    ):
        try:
            walker = Walker(visit(Server(process, errors).url + "/walk?at=D-3", 900, 600))
            assert int(walker.state("draw-calls")) > 5
            walker.page.screenshot(path=tmp_path / "walk.png")
            walker.page.close()
        finally:
            process.terminate()
