"""What the replay record costs a run, and how large it and the exported page are.

python benchmarks/replay.py [SITE]...
"""

import sys
import tempfile
import time
from pathlib import Path

import twin
from scenarios.results import floor_record
from scenarios.results.stored import read_run
from viz.page import packed_page, replay_resources

spent = []


def timed(function):
    def call(*arguments):
        began = time.process_time()
        result = function(*arguments)
        spent.append(time.process_time() - began)
        return result

    return call


recorder = floor_record.FloorRecorder
recorder.observe, recorder.finish = timed(recorder.observe), timed(recorder.finish)
floor_record.write_record = timed(floor_record.write_record)

for site in sys.argv[1:] or ["row", "hall", "campus"]:
    with tempfile.TemporaryDirectory() as name:
        spent.clear()
        folder, began = Path(name), time.process_time()
        twin.run("outage", twin.load_site(site), out=folder)
        share, run = sum(spent) / (time.process_time() - began), read_run(folder)
        size = (folder / floor_record.FILE).stat().st_size
        print(
            f"{site}: {share:.1%} of the run's CPU time; "
            f"{len(run.record.time)} samples in {size / 1e6:.2f} MB; "
            f"exported page {len(packed_page(replay_resources(run))) / 1e6:.1f} MB"
        )
