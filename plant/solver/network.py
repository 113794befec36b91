"""The records that join equipment together: nodes and links of water, buses, and the clock."""

from __future__ import annotations

import math
import zlib
from typing import Any

from plant.base.arrays import INSTANT, TINY
from plant.base.kernels import Stage, formula, kernel
from plant.solver.records import Table, constant, reference, state, subtotal

DEAD = -math.inf
"""The voltage of a bus with no source, which is below any sag."""
MESSAGES: dict[int, tuple[str, str, str]] = {}
# A step is cut so that no rack or aisle changes by more than this [K], down to the finest [s].
_MOST_CHANGE, FINEST_STEP = 0.25, 0.25
# No step is planned to pass more than this share of what a pipe or a vessel holds.
_MOST_TURNOVER = 0.8
# A step logs a message at most once for each kind, and the log is read when it is a quarter full.
LOG_LENGTH = 128


class Steps(Table):
    """A plant's clock and log. It is the first record in its buffer."""

    kind = "step"
    single = True

    address, calls = constant(0), constant(0)
    """Of its buffer and of its model's calls, in this process."""
    skip = constant(False)
    """A kernel sets this to end a scan that has nothing to do."""
    nodes, links = constant(0), constant(0)
    spans = constant(0, len(Stage) + 1, 2)
    """The first call of each stage, and the call after its last."""
    leaking, fill_time = constant(False), constant()
    """Whether anything leaks, and the time [s] that `Stage.PRESSURISE` must catch up with."""
    stale = constant(True)
    """The state has changed since `Stage.STATUS`."""
    scan_time = constant()
    """Of the controller that is being scanned [s]."""
    commanded = constant(False)
    """Whether a controller has written since the plant last acted on its commands."""
    now, dt = constant(), constant()
    """The start of the step and its length [s]. Between steps, `now` is the present."""
    next_change = subtotal(Stage.CALL, math.inf)
    """When a timer that must not be stepped over next runs out [s]."""
    fed_changed_at = state(-math.inf)
    """When any consumer last lost or regained its power [s]."""
    rewired = constant(False)
    """A load has just moved on the one-line."""
    fastest = subtotal(Stage.ACTUATE, saved=False)
    """The fastest change of a rack or an aisle in this step [K/s]."""
    pace, longest = state(), subtotal(Stage.OUTFLOW, math.inf, saved=False)
    """The longest next step [s] that all things allow, and that the pipes and vessels do."""
    steady = constant(False)
    """The steady state is being sought: whatever holds heat lets it straight through."""
    search, signature, nearly_steady = constant(0), constant(), constant(False)
    """See `steady.py`: what is sought, a sum of all that must settle, and if it nearly has."""
    logged = constant(0)
    log = constant(0.0, LOG_LENGTH, 8)
    """For each entry: its message, kind, time, first unit, count of units, and three values."""


class Nodes(Table):
    """A place where links meet. It holds no water."""

    kind = "node"

    pressure = state()
    """Above its loop's reference node [Pa]."""
    temp = state()
    cut_off = state(False)
    """Closed valves and check valves keep the rest of the loop's water from it."""
    is_reference = constant(False)
    first_out, first_in = reference(), reference()
    """The first link that starts here, and the first that ends here, or -1."""
    inflow, stagnant, waits_for, queued = constant(), constant(False), reference(), reference()
    """`queued` is the node that has this one's place in the order of flow."""


class Links(Table):
    """A path for water between two nodes. Its equipment states its law, in `Stage.ACTUATE`:

        pressure at start − pressure at end = resistance × flow × |flow| − head

    One that `regulates` also takes up whatever pressure holds `set_flow`, from `min_dp` to
    `max_dp`, and outside that range is a fixed orifice. One that is `one_way` has a check valve.
    One that `holds` water states its `leaving_temp` before it knows its `entering_temp`.
    """

    kind = "link"

    flow, dp = state(), state()
    """From start to end [m³/s], and the pressure that is lost that way [Pa]."""
    entering_temp, leaving_temp = state(), state()
    """Means over the step [°C], whichever way it flows."""
    resistance, head = constant(), constant()
    """[Pa/(m³/s)²] and [Pa]."""
    set_flow, min_dp, max_dp = constant(), constant(), constant()
    rho_cp = constant()
    """Its fluid's heat capacity by volume [J/(m³ K)]."""
    volume = constant()
    """What it `holds` [m³]."""
    start, end, next_out, next_in = (reference() for _ in range(4))
    next_in_chain, call, row, partner = (reference() for _ in range(4))
    """The link in series after it; its call and row of `Stage.PASS`; and that row's other link."""
    way = reference()
    """1 forwards, 2 backwards or 0 still, when the order of flow was last found."""
    shut = constant(False)
    """Nothing flows in this step."""
    closed, was_closed = constant(False), state(False)
    """A valve in it is on its seat, and so seals off what is beyond."""
    one_way, regulates, holds, entered = (constant(False) for _ in range(4))


class Buses(Table):
    """A place on the electrical one-line. Powers are in W.

    A utility, switchgear or a UPS makes its output a source. Breakers and transfer switches connect
    other buses to one, and all that is so connected shares what that source has.
    """

    kind = "bus"

    voltage = subtotal(Stage.CALL, DEAD, saved=False)
    """As a share of the nominal, or `DEAD`."""
    load, direct_load, charging = (subtotal(Stage.LOADS, saved=False) for _ in range(3))
    """All the consumers downstream of it; those not behind a UPS; and what UPSs ask to recharge."""
    ups_input = subtotal(Stage.LOADS, saved=False)
    """What the nearest UPSs downstream really take. With the direct load, it is all that flows."""
    cords, live_cords = (subtotal(Stage.LOADS, saved=False) for _ in range(2))
    """Of the consumers on it, if they have more than one."""
    gain = constant(1.0)
    """What its source gives for each watt that is taken here."""
    available, drawn = constant(math.inf), constant()
    """Of a source: what it can give now, and its direct load with what UPSs have taken."""
    source = reference()
    """The bus that is its source, which may be itself."""


@kernel(Stage.TICK)
def tick(step: Steps) -> None:
    """Steps start short after an event, and stay short while a temperature moves fast.

    Trips are looked for between steps, so otherwise a long step would find them late.
    """
    step.now += step.dt
    allowed = max(_MOST_CHANGE / (step.fastest + TINY), FINEST_STEP)
    step.pace = min(step.pace + step.dt, allowed, step.longest)


@kernel(Stage.GAUGE)
def expire_after_step(step: Steps) -> None:
    """See `memory.refresh`."""
    step.stale = True


@kernel(Stage.COMMAND)
def expire_after_switching(step: Steps) -> None:
    """The same."""
    step.stale = True


def message(action: str, reason: str, source: str = "plant") -> int:
    """Declare something that a kernel can log. Both texts are formatted with `note`'s values."""
    code = zlib.crc32(f"{source} {action}: {reason}".encode())
    MESSAGES[code] = source, action, reason
    return code


@formula
def note(step: Any, unit: Any, code: int, a: float = 0.0, b: float = 0.0, c: float = 0.0) -> None:
    """Log a `message` of a unit. Units of a kind that log the same at once share an entry."""
    _note(step, int(code), unit.kind_number, unit.number, (float(a), float(b), float(c)))


@formula
def _note(step: Any, code: int, kind: int, unit: int, values: tuple[float, float, float]) -> None:
    log = step.log
    for row in range(step.logged):
        if log[row, 0] == code and log[row, 1] == kind and log[row, 2] == step.now:
            log[row, 4] += 1
            return
    row = min(step.logged, LOG_LENGTH - 1)
    log[row, 0], log[row, 1], log[row, 2], log[row, 3], log[row, 4] = code, kind, step.now, unit, 1
    log[row, 5], log[row, 6], log[row, 7] = values
    step.logged = row + 1


@formula
def stop_at(step: Any, time: float) -> None:
    """Have a step end at `time` [s], if that is still to come."""
    if step.now + INSTANT < time < step.next_change:
        step.next_change = time


@formula
def warm(link: Any, heat: float) -> None:
    """Give `heat` [W] to the water that passes through a link."""
    link.leaving_temp = link.entering_temp + heat / (abs(link.flow) * link.rho_cp + 1e-6)


@formula
def turnover(link: Any, step: Any) -> float:
    """The share of a link's `volume` that passes in this step. The next is cut to suit."""
    rate = abs(link.flow) / link.volume
    if rate * step.longest > _MOST_TURNOVER:
        step.longest = _MOST_TURNOVER / rate
    return rate * step.dt


@formula
def let_out_mixed(link: Any, temp: float, heat: float, step: Any) -> None:
    """State what leaves a link whose water is mixed, at `temp` [°C], and last gained `heat` [W]."""
    share = turnover(link, step)
    rise = share * (link.entering_temp - temp) + heat * step.dt / (link.volume * link.rho_cp)
    link.leaving_temp = temp if step.steady else temp + rise / (2 + share)


@formula
def take_in_mixed(link: Any, temp: float, heat: float, step: Any) -> float:
    """The temperature [°C] of that water after the step, in which it gains `heat` [W]."""
    capacity_rate = abs(link.flow) * link.rho_cp
    if step.steady:
        return link.entering_temp + heat / capacity_rate if link.flow else temp
    gain = capacity_rate * (link.entering_temp - link.leaving_temp) + heat
    return temp + gain * step.dt / (link.volume * link.rho_cp)
