"""Time this checkout beside release 0.1.0, in turns. Each figure is of a new process."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

RELEASE = "5fc84d82279c5429ff615e2ec040bc1717707aa9"
ROOT = Path(__file__).parents[1]
PACKAGES = ("plant", "controllers", "scenarios", "viz", "twin")
STEPPING = """
import sys, time
from scenarios.engine.ensemble import Ensemble, recorded
try:
    from scenarios.case import read_scenario, settings_of
except ImportError:  # where the release has them
    from scenarios.files.case import read_scenario, settings_of

def outage(site, members):
    scenario = read_scenario("outage", site)
    if members == 1:
        return recorded([scenario.case(())], ())
    tanks = ({"tanks.volume": f"{200 + 100 * n / members:.3f} m3"} for n in range(members))
    return Ensemble([scenario.case(settings_of(each, "set")) for each in tanks])

outage("row", 1).advance(100)
ensemble = outage(sys.argv[1], int(sys.argv[2]))
clock, cpu = time.perf_counter(), time.process_time()
ensemble.advance(2700)
print(time.perf_counter() - clock, time.process_time() - cpu)
"""


def python(tree: Path, *arguments: str) -> tuple[str, float, float]:
    """What it prints, and its CPU seconds and peak MB."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as printed:
        environment = os.environ | {"PYTHONPATH": str(tree), "OMP_NUM_THREADS": "1"}
        command = [sys.executable, *arguments]
        child = subprocess.Popen(command, cwd=folder, env=environment, stdout=printed)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            raise RuntimeError(f"{arguments[:3]} failed in {tree}")
        printed.seek(0)
        return printed.read(), usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3


def judge(what: str, then: float, now: float, most: float, unit: str = "s") -> bool:
    verdict = "met" if now <= most * then else "MISSED"
    print(f"{what}: {now:.3g} against {then:.3g} {unit}, or {now / then:.2f} times.", end=" ")
    print(f"Target {most:g}: {verdict}", flush=True)
    return verdict == "met"


@contextmanager
def released() -> Iterator[Path]:
    """A folder with the release's tree, to run it from."""
    with tempfile.TemporaryDirectory() as folder:
        tree, archive = Path(folder, "old"), Path(folder, "old.tar")
        subprocess.run(["git", "archive", "-o", archive, RELEASE], cwd=ROOT, check=True)
        shutil.unpack_archive(archive, tree)
        shutil.copytree(ROOT / "viz/web/vendor", tree / "viz/web/vendor")
        yield tree


def main() -> int:
    with released() as old:
        trees = old, new = old, old.with_name("new")
        for name in PACKAGES:
            shutil.copytree(ROOT / name, new / name, ignore=shutil.ignore_patterns("__pycache__"))

        run = ("-m", "twin", "run", "outage")
        runs = (old, *run), (new, *run, "--no-sensitivity")  # the release has no such trials
        met = [judge("The first run", *(python(*each)[1] for each in runs), 2)]
        (_, *then), (_, *now) = (python(*each) for each in runs)
        met.append(judge("twin run outage", then[0], now[0], 0.5))
        met.append(judge("Its memory", then[1], now[1], 1, "MB"))
        for site, members, most in (("row", 1, 1 / 8), ("campus", 1, 1.5), ("hall", 256, 1.5)):
            printed = [python(tree, "-c", STEPPING, site, str(members))[0] for tree in trees]
            clock, cpu = zip(*(map(float, each.split()) for each in printed), strict=True)
            met.append(judge(f"{site}, {members} at once", clock[0], clock[1], most))
            print(f"  CPU time: {cpu[1]:.3g} against {cpu[0]:.3g} s: {cpu[1] / cpu[0]:.2f} times")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
