"""Each page's shell examples, run in order on one of two hosts that reach nothing else.

The other host is the building. The files that an example says are yours are made here.
"""

import os
import re
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.logged_sites import PLANT, busy, simulate, write_logs
from tests.test_docs import PAGES, ROOT, blocks
from tests.twin.served import running, serve, wait_for
from tests.twin.wire.test_network import SERVER, two_hosts
from tests.weather_files import write_epw

pytestmark = pytest.mark.long

# These install or test the project, need a cluster or a pager, or need something to be latched.
NOT_RUN = re.compile(
    r"sudo |python3 |bash |pip |(\w+=1 )?pytest |uv |dask |twin .*--(scheduler|reset)"
    r"|export TWIN_NOTIFY|twin notify"
)
SERVES = re.compile(r"twin (serve|view|control|shadow(?!.*--trends))")
# Added to keep them short, and to have curl fail. The last of two alike flags counts.
BRIEF = {
    "twin size": "--step 10s",
    "twin sweep": "--step 10s",
    "twin risk": "--step 10s --runs 40",
    "twin contingency": "--step 10s --only 'A.*'",
    "twin discover": "--rate 200",
    "twin read": "--rate 200",
    "python examples": "--until 200",
    "curl": "--fail-with-body",
}
# In its namespace we are root, and there is no other user for it to become.
BROKER = "echo 'user root' >broker.conf; PATH=$PATH:/usr/sbin exec mosquitto -c broker.conf -p 1883"


def lines_of(page):
    text = "".join(re.findall(r"```(?:sh|console)\n(.*?)```", page.read_text("utf-8"), re.DOTALL))
    lines = re.sub(r"(?m) +(#.*|&)$", "", text.replace("\\\n", "").replace(" && twin", "\ntwin"))
    return [line for line in lines.splitlines() if not NOT_RUN.match(line)]


def exported(site):
    """The names of a site's usual points, and their log through an outage."""
    logs = simulate(site, {}, busy(0.75, [10]), 0.75, PLANT[:12], every=20)
    with TemporaryDirectory() as folder:
        _, point_map, _, log = write_logs(Path(folder), logs, PLANT[:12])
        rows = [row.split(",") for row in point_map.read_text().splitlines()[1:]]
        headings = [f"{name} [{unit}]" if unit else name for name, _, unit, _ in rows]
        samples = log.read_text().partition("\n")[2]
    return [name for name, *_ in rows], f"{','.join(['Time', *headings])}\n{samples}"


@pytest.fixture(scope="module")
def yours(tmp_path_factory):
    home, (names, log) = tmp_path_factory.mktemp("yours"), exported("row")
    rows = [f"{name},trend:{name}" for name in names]
    site = "format: 1\nextends: row\n"
    files = {
        **dict.fromkeys(("exports/a.csv", "logs/a.csv", "next-month.csv", "outage-test.csv"), log),
        **dict.fromkeys(("site.yaml", "my-site.yaml"), site),
        "logged.csv": "\n".join(["point,source", *rows]),
        "my-assumptions.yaml": blocks("docs/risk.md", "yaml")[0],
        "my-outage.yaml": (ROOT / "scenarios/bundled/scenarios/outage.yaml")
        .read_text()
        .replace("site: hall", "site: row"),
    }
    for name, text in files.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)
    for name in ("my-city.epw", "dallas.epw"):
        write_epw(home / name)
    (home / "examples").symlink_to(ROOT / "examples")
    return home


def prepare(path, cli):
    """What this page takes another to have made."""
    page = path.stem
    if page in ("calibration", "forecast"):
        shutil.copy("logged.csv", "map.csv")
    if page == "README":
        Path("site.yaml").write_text(blocks("README.md", "yaml")[0])
        assert cli("run", "outage", "--step", "10s").code == 0
        Path("exports/a.csv").write_text(exported("hall")[1])
    if page == "control":
        Path("map.csv").write_text(blocks(path, "csv")[0])
    if page == "tutorial":
        for name, text in zip(("site", "leak"), blocks(path, "yaml"), strict=True):
            Path(f"{name}.yaml").write_text(text)
    if page in ("shadow", "serving"):
        assert cli("init", "fitted" if page == "shadow" else "mine", "--site", "row").code == 0
    if name := {"forecast": "live-map.csv", "shadow": "live.csv", "alarms": "live.csv"}.get(page):
        assert cli("points", "row", "--as-map", f"bacnet://{SERVER}", "--out", name).code == 0
    if page == "shadow":
        shutil.copy("logged.csv", "logs.csv")


@pytest.mark.parametrize("page", [p for p in PAGES if lines_of(p)], ids=lambda page: page.stem)
def test_they_run(page, yours, cli, tmp_path):
    shutil.copytree(yours, tmp_path, symlinks=True, dirs_exist_ok=True)
    prepare(page, cli)
    lines = lines_of(page)
    if page.stem == "tutorial":  # test_docs.py runs the rest
        lines = blocks(page, "console")[0].splitlines()
    run_lines(page, lines)


def run_lines(page, lines):
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    with two_hosts() as (building, here), ExitStack() as stack:
        if any(re.search("discover|shadow", line) for line in lines):
            stack.enter_context(serve("row", "--host", "0.0.0.0", bacnet=47808, prefix=building))
        if page.stem == "protocols":
            stack.enter_context(running(*here, "sh", "-c", BROKER))
            lines = ["twin serve hall", *lines]
        servers = {}
        for number, line in enumerate(lines):
            more = " ".join(flags for start, flags in BRIEF.items() if line.startswith(start))
            command = [*here, "bash", "-c", f"exec {line} {more}"]
            if kind := SERVES.match(line):
                servers.pop(kind[1], ExitStack()).close()  # it has the ports
                servers[kind[1]] = own = stack.enter_context(ExitStack())
                said = Path(f"said-{number}")
                out = own.enter_context(said.open("w"))
                server = own.enter_context(running(*command, stdout=out, stderr=out, env=env))
                wait_for(lambda s=said, p=server: "Ctrl-C" in s.read_text() or p.poll() is not None)
                assert server.poll() is None, (line, said.read_text())
                continue
            done = subprocess.run(command, capture_output=True, text=True, env=env, timeout=900)
            # A run that does not ride through exits 1.
            failed = (
                done.returncode == 1 and line.startswith("twin run") and "Report" in done.stdout
            )
            assert done.returncode == 0 or failed, (line, done.stdout, done.stderr)
