"""Time the reading of a year of one-minute trends for 100 points, beside pandas.read_csv.

    python benchmarks/trends.py

Each reading is a process of its own, timed by its CPU after its imports. It exits 1 if a target is
missed. The files, about 350 MB each, are written to a temporary folder.
"""

from __future__ import annotations

import platform
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from scenarios.readers.trends import TrendOptions, read_trends

ROWS, POINTS, ROUNDS = 525_600, 100, 3
AGAINST_PANDAS, FOR_TEN_TIMES_THE_ROWS = 3, 12
ZONE = "America/Chicago"


def write(path: Path, rows: int, awkward: bool) -> None:
    """A tidy file, or a report with titles, local US dates, states, "No Data" and a last line."""
    random = np.random.default_rng(1)
    times = pd.date_range("2025-01-01", periods=rows, freq="min", tz=ZONE)
    stamps = (
        times.strftime("%m/%d/%Y %I:%M:%S %p") if awkward else times.map(pd.Timestamp.isoformat)
    )
    words = np.array([f"{value / 100:.2f}" for value in range(10_000)] + ["No Data", "ON", "OFF"])
    with path.open("w", encoding="utf-8", newline="\r\n" if awkward else "\n") as file:
        file.write("Central plant\n\n" * awkward)
        file.write(",".join(["time", *(f"point {i} [degF]" for i in range(POINTS))]) + "\n")
        for first in range(0, rows, 10_000):
            part = stamps[first : first + 10_000]
            codes = random.integers(0, 10_000, (len(part), POINTS))
            if awkward:
                codes[random.random(codes.shape) < 0.001] = 10_000
                codes[:, -10:] = 10_001 + codes[:, -10:] % 2
            lines = zip(part, words[codes].tolist(), strict=True)
            file.writelines(f"{stamp},{','.join(cells)}\n" for stamp, cells in lines)
        file.write("*** End of Report ***\n" * awkward)


def measure(reader: str, path: Path) -> None:
    """Print one reading's CPU time [s], and the memory [MB] that it added at its peak."""
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    if reader == "pandas":
        # It leaves the times as text; told what to skip and what is missing, it is at its fastest.
        titles = 2 * ("awkward" in path.name)
        points = len(pd.read_csv(path, skiprows=titles, na_values=["No Data"]).columns) - 1
    else:
        points = len(read_trends([path], TrendOptions(ZONE)).columns)
    assert points == POINTS
    added = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    print(time.process_time() - start, added / (2**20 if sys.platform == "darwin" else 2**10))


def run(*arguments: object) -> list[float]:
    """Do a job in a new process, so that its peak memory is its own."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return [float(word) for word in subprocess.check_output(command, text=True).split()]


def main() -> int:
    print(f"{platform.machine()}, Python {platform.python_version()}, pandas {pd.__version__}")
    met = True
    for form in ("tidy", "awkward"):
        with tempfile.TemporaryDirectory() as folder:
            year, tenth = Path(folder, f"{form}-year.csv"), Path(folder, f"{form}-tenth.csv")
            run("write", year, ROWS)
            run("write", tenth, ROWS // 10)
            jobs = (("pandas", year), ("twin", year), ("twin", tenth))
            peer, ours, small = np.median([[run(*job) for job in jobs] for _ in range(ROUNDS)], 0)
        ratio, growth = ours[0] / peer[0], ours / small
        print(
            f"{form}: {ours[0]:.1f} s and {ours[1]:,.0f} MB; pandas {peer[0]:.1f} s and "
            f"{peer[1]:,.0f} MB. {ratio:.2f} times pandas (target {AGAINST_PANDAS}). "
            f"Ten times the rows: {growth[0]:.1f} times the time and {growth[1]:.1f} times the "
            f"memory (target {FOR_TEN_TIMES_THE_ROWS})."
        )
        met &= ratio <= AGAINST_PANDAS and max(growth) <= FOR_TEN_TIMES_THE_ROWS
    return 0 if met else 1


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    elif sys.argv[1] == "write":
        write(Path(sys.argv[2]), int(sys.argv[3]), "awkward" in Path(sys.argv[2]).name)
    else:
        measure(sys.argv[1], Path(sys.argv[2]))
