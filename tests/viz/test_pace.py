"""The walkthrough's choice of resolution, on a simulated clock."""

import json
import subprocess
from pathlib import Path

import pytest

PACE = Path(__file__).parents[2] / "viz/web/walk/pace.js"
# Each movement lasts 10 s and is followed by a rest. A frame takes `fixed + full * density²` ms.
MOVE = """
let [next, now, moving, density] = [null, 1, false, 1];
globalThis.requestAnimationFrame = (tick) => (next = tick) && 1;
const work = { advance: () => moving, flows: () => false, draw: (f) => (density = f.density) };
const pace = new Pace(true, false, work);
console.log(JSON.stringify(JSON.parse(process.argv[1]).map(({ fixed, full, stalls }) => {
  const seen = [];
  pace.ask("camera");
  for (const began = now; now < began + 11000; ) {
    moving = now < began + 10000;
    next(now);
    if (moving && seen.at(-1) !== density) seen.push(density);
    now += fixed + full * density ** 2 + (stalls && (now - began) % 2000 < 200 ? 60 : 0);
  }
  return seen;
})));
"""


@pytest.mark.parametrize(
    ("movements", "resolutions"),
    [
        ([(40, 20, True)], [[1]]),
        ([(10, 150, False)], [[1, 0.8, 0.65]]),
        ([(10, 100, False), (45, 20, False)], [[1, 0.8], [1]]),
        ([(10, 400, False), (5, 20, False)], [[1, 0.8, 0.65, 0.5], [0.65, 0.8, 1]]),
    ],
    ids=["stalls", "too slow", "a lighter view", "an easy view"],
)
def test_it_draws_as_finely_as_it_can_move_smoothly(movements, resolutions):
    asked = [dict(zip(("fixed", "full", "stalls"), each, strict=True)) for each in movements]
    command = ["node", "--input-type=module", "-e", PACE.read_text() + MOVE, json.dumps(asked)]
    assert json.loads(subprocess.check_output(command)) == resolutions
