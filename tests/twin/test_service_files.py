"""The service files in examples/systemd."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer.main

from tests.twin.served import ROOT
from twin.cli import app

FOLDER = ROOT / "examples/systemd"
UNITS = sorted(FOLDER.glob("*.service"))


def parsed(mode, **changed):
    """What `twin` makes of a unit's command line, with its variables filled in."""
    text = (FOLDER / f"ridethrough-{mode}.service").read_text().replace("\\\n", "")
    variables = dict(re.findall(r"^Environment=(\w+)=(.*)", text, re.M)) | changed
    line = re.search(r"^ExecStart=(.*)", text, re.M)[1]
    _, name, *words = shlex.split(re.sub(r"\$\{?(\w+)\}?", lambda m: variables[m[1]], line))
    assert name == mode
    given = typer.main.get_command(app).commands[name].make_context(name, words).params
    (state,) = re.findall(r"^StateDirectory=(.*)", text, re.M)
    assert str(given["data"]).startswith(f"/var/lib/{state}/"), "nowhere else can be written"
    assert given["link"] == f"https://{given['allow_host'][0]}:{given['http']}/"
    return given


def test_their_command_lines_parse_and_control_is_a_dry_run_until_it_is_armed():
    shadow, control = parsed("shadow"), parsed("control")
    assert shadow["http"] != control["http"] and shadow["tls_cert"] and control["tls_cert"]
    assert not control["arm"] and parsed("control", ARM="--arm")["arm"]


def test_each_secret_is_one_that_is_read():
    source = "".join(path.read_text() for path in (ROOT / "twin").rglob("*.py"))
    names = re.findall(r"^#?(\w+)=", (FOLDER / "secrets").read_text(), re.M)
    assert "TWIN_NOTIFY" in names and all(name in source for name in names)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="there is no systemd")
def test_systemd_has_nothing_against_them(tmp_path):
    for unit in UNITS:
        installed = unit.read_text().replace("/opt/ridethrough/bin/twin", sys.executable)
        (tmp_path / unit.name).write_text(installed)
    command = ["systemd-analyze", "verify", *(tmp_path / unit.name for unit in UNITS)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert len(UNITS) == 2 and done.returncode == 0 and "ridethrough" not in done.stderr, (
        done.stderr
    )
