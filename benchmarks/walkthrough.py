"""What the walkthrough costs under software GL, and what ten consoles cost the server.

It needs the `test` extra and Chromium. From the checkout, on an otherwise idle machine:

    python -m benchmarks.walkthrough

It takes about six minutes, and exits 1 if a target is missed.
"""

from __future__ import annotations

import contextlib
import os
import platform
import re
import statistics
import sys
import time
from typing import NamedTuple

import psutil
from playwright.sync_api import Browser, Page, Route, sync_playwright

from benchmarks.release import released
from tests.twin.served import Server, serve
from tests.viz.browser import launch

WINDOW = {"width": 1440, "height": 900}
FIRST_FRAME, MEGABYTES, DRAW_CALLS, FRAME_RATE, CAMPUS_RATIO = 3.0, 2.0, 50, 10.0, 2.0
LOADS, WARM_UP, TIMED, CONSOLES, WATCHED = 3, 2.0, 5.0, 10, 60.0
# Each view, and the key that is held in it.
VIEWS = {
    "as it opens": ("", "ArrowLeft"),
    "one building": ("at=A", "ArrowLeft"),
    "walking the corridor": ("at=A&mode=walk", "w"),
    "turning in an aisle": ("at=A077", "ArrowLeft"),
}
# Reading a pixel back waits for all the drawing that has been asked for.
FRAMES_DONE = """() => {
  const gl = document.querySelector(".walk-view").getContext("webgl2");
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
  return { ...document.querySelector(".walk").dataset, now: performance.now() };
}"""
ON_FIRST_FRAME = f"""
new MutationObserver((_, observer) => {{
  observer.disconnect();
  window.firstFrame = ({FRAMES_DONE})().now;
}}).observe(document, {{ subtree: true, attributeFilter: ["data-frames"] }});
"""
BYTES = """() => ["transferSize", "decodedBodySize"].map((size) =>
  performance.getEntries().reduce((sum, entry) => sum + (entry[size] ?? 0), 0))"""


class Motion(NamedTuple):
    rate: float
    cpu_ms: float
    draw_calls: int
    triangles: int
    density: float


def browser_cpu() -> float:
    seconds = 0.0
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:2]) if "chrom" in process.name() else 0
    return seconds


def new_page(browser: Browser) -> Page:
    page = browser.new_page(viewport=WINDOW)
    page.set_default_timeout(180_000)
    return page


def load(browser: Browser, server: Server) -> tuple[float, float, float]:
    """With an empty cache: seconds to the first frame, and megabytes as sent and as unpacked."""
    with new_page(browser) as page:
        page.add_init_script(ON_FIRST_FRAME)
        page.goto(f"{server.url}/walk")
        page.wait_for_selector(".walk[data-frames]")
        seconds = page.evaluate("() => window.firstFrame") / 1e3
        sent, unpacked = page.evaluate(BYTES)
    return seconds, sent / 1e6, unpacked / 1e6


def _one_resolution(route: Route) -> None:
    script = route.fetch()
    route.fulfill(response=script, body=re.sub(r"STEPS = \[.*\]", "STEPS = [1]", script.text()))


def motion(browser: Browser, server: Server, query: str, key: str, pinned: bool = False) -> Motion:
    """If `pinned`, the page may not lower its resolution, so that frames' costs can be compared."""
    with new_page(browser) as page:
        if pinned:
            page.route("**/walk/pace.js", _one_resolution)
        page.goto(f"{server.url}/walk?{query}")
        page.wait_for_selector(".walk[data-settled=true]")
        page.keyboard.down(key)
        page.wait_for_timeout(WARM_UP * 1e3)
        start, cpu = page.evaluate(FRAMES_DONE), browser_cpu()
        page.wait_for_timeout(TIMED * 1e3)
        end, cpu = page.evaluate(FRAMES_DONE), browser_cpu() - cpu
    frames = int(end["frames"]) - int(start["frames"])
    counts = (max(int(s.get(key, 0)) for s in (start, end)) for key in ("drawCalls", "triangles"))
    density = min(float(state["density"]) for state in (start, end))
    assert density == 1 or not pinned, "the resolution was not pinned"
    rate = 1e3 * frames / (end["now"] - start["now"])
    return Motion(rate, 1e3 * cpu / frames, next(counts), next(counts), density)


def consoles(browser: Browser, server: Server) -> tuple[int, float]:
    """Missed ticks and the server's share of a core, through an outage. Half are walkthroughs."""
    before = server.get("/api/clock")["missed_ticks"]
    pages = [new_page(browser) for _ in range(CONSOLES)]
    for number, page in enumerate(pages):
        page.goto(server.url + ("/walk" if number % 2 else "/"))
        page.wait_for_selector(".walk[data-settled=true]" if number % 2 else ".figure")
    process = psutil.Process(server.process.pid)
    process.cpu_percent()
    server.inject(do="utility_outage")
    time.sleep(WATCHED)
    share, missed = process.cpu_percent(), server.get("/api/clock")["missed_ticks"] - before
    for page in pages:
        assert "The utility has failed" in page.inner_text(".banner"), "a console was not listening"
        page.close()
    return missed, share


def main() -> int:
    print(f"{platform.machine()}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    moves: dict[str, dict[str, Motion]] = {}
    costs: dict[str, list[list[float]]] = {}
    with sync_playwright() as playwright, launch(playwright) as browser, released() as tree:
        print(f"Chromium {browser.version}, SwiftShader, {WINDOW['width']} × {WINDOW['height']}")
        for site in ("hall", "campus"):
            with serve(site, speed=1) as server:
                loads = [load(browser, server) for _ in range(LOADS)]
                seconds = statistics.median(each[0] for each in loads)
                _, sent, unpacked = loads[-1]
                print(
                    f"\n{site}: first frame in {seconds:.2f} s (the first of {LOADS} loads, "
                    f"{loads[0][0]:.2f} s), from {sent:.2f} MB ({unpacked:.2f} MB unpacked)"
                )
                moves[site] = {name: motion(browser, server, *how) for name, how in VIEWS.items()}
                for name, each in moves[site].items():
                    print(
                        f"  {name:22}{each.rate:5.1f} frames/s {each.cpu_ms:5.0f} ms of CPU each "
                        f"{each.draw_calls:3} draw calls {each.triangles:6} triangles, "
                        f"at {each.density:.0%} of the resolution"
                    )
                with serve(site, speed=1, prefix=("env", "-C", tree)) as old:
                    costs[site] = [
                        [motion(browser, each, *how, pinned=True).cpu_ms for each in (server, old)]
                        for how in VIEWS.values()
                    ]
                listed = ", ".join(f"{now:.0f} against {then:.0f}" for now, then in costs[site])
                print(f"  ms of CPU a frame at full resolution, against release 0.1.0: {listed}")
                if site == "hall":
                    first, size = seconds, unpacked
                    missed, share = consoles(browser, server)
                    print(f"  {CONSOLES} consoles: {missed} missed ticks, {share:.0f}% of a core")
    ratio = max(c[0] / h[0] for h, c in zip(costs["hall"], costs["campus"], strict=True))
    since = max(sum(c[0] for c in own) / sum(c[1] for c in own) for own in costs.values())
    slowest = min(each.rate for own in moves.values() for each in own.values())
    calls = max(each.draw_calls for each in moves["hall"].values())
    targets = {
        f"first frame within {FIRST_FRAME:g} s: {first:.2f}": first <= FIRST_FRAME,
        f"under {MEGABYTES:g} MB: {size:.2f}": size < MEGABYTES,
        f"under {DRAW_CALLS} draw calls: {calls}": calls < DRAW_CALLS,
        f"{FRAME_RATE:g} frames a second: {slowest:.1f}": slowest >= FRAME_RATE,
        f"campus at most {CAMPUS_RATIO:g} times hall: {ratio:.2f}": ratio <= CAMPUS_RATIO,
        f"no dearer than release 0.1.0: {since:.2f}": since <= 1,
        f"no missed tick: {missed}": missed == 0,
    }
    print(
        "", *(f"{'met   ' if met else 'MISSED'} {what}" for what, met in targets.items()), sep="\n"
    )
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
