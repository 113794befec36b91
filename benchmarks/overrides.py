"""Time a site that has an override for each rack, at two sizes, and a sweep of such a site."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable

from scenarios.case import quiet_scenario, read_scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from scenarios.files.site import Site, read_site
from scenarios.studies.runner import Runner, Trial

# Twelve times the racks may take this many times as long.
LINEAR = 18


def with_overrides(site: Site) -> Site:
    racks = enumerate(site.points.units["rack"].ravel())
    each = {name.partition(".")[0]: {"power": f"{120 + n % 997 / 100:g} kW"} for n, name in racks}
    return site.changed([Node.of({"overrides": each}, "overrides")])


def seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def of_size(racks: int) -> Site:
    letters = list("ABCDEFGHIJKLMNOPQRSTUVWX"[: racks // 320])
    return read_site(Node.of("hall", "site")).changed([Node.of({"buildings": letters}, "set")])


def started(site: Site) -> None:
    Ensemble([quiet_scenario(with_overrides(site)).case()])


def sweep(site: Site) -> None:
    trials = [Trial({"tanks.volume": f"{240 + n} m3", "step": "5 s"}) for n in range(16)]
    with Runner(read_scenario("outage", site), workers=1) as runner:
        runner.run(trials)


def main() -> int:
    started(of_size(320))  # the kernels are loaded once
    small, large = (seconds(lambda n=n: started(of_size(n))) for n in (640, 7680))
    print(f"To read and start: {small:.1f} s at 640 racks, and {large:.1f} s at 7,680")
    print(f"That is {large / small:.1f} times. Target {LINEAR}")
    plain, each = of_size(640), with_overrides(of_size(640))
    ratio = seconds(lambda: sweep(each)) / seconds(lambda: sweep(plain))
    print(f"A sweep of 16 at 640 racks takes {ratio:.1f} times as long as one without overrides")
    return int(large > LINEAR * small)


if __name__ == "__main__":
    sys.exit(main())
