"""How any switch joins two buses, and how the loads follow a switching at once.

With its switches' positions known, any one-line is a forest. Voltage is passed down it from the
sources, and the last step's loads are added up the other way. Whatever moves a load sets
`step.rewired`, and both passes are then repeated at the same instant until nothing more moves. So
a cascade, in which each loss overloads the next source, takes no time.

A `loss` is a share of what a unit takes in: 3% is an efficiency of 97%. Its heat stays outside the
halls. Limits: this is a balance of real power, with no fault current, frequency or voltage drop.
"""

from __future__ import annotations

from typing import Any

from plant.base.kernels import Stage, formula, kernel
from plant.base.spec import key
from plant.base.units import SHARE
from plant.solver.memory import following, run_stages
from plant.solver.network import DEAD, Buses, Steps
from plant.solver.records import Table, constant, state

AT_RATING = 1.005
"""A load within this share of a rating is at the rating: `twin check` rounds what it prints."""
OPERATING_TIME = 0.05
"""From a command to a breaker or a switch until it has moved [s]."""
# A longer cascade goes on after the next step.
_MOST_PASSES = 32


def loss_key(description: str = "The share of its input that it loses.") -> Any:
    """Declare the key `loss`."""
    return key("0%", description, SHARE, "0%", "30%")


class Cords(Table):
    """One of the cords from `supply` buses `onto` the bus of the consumers that have them all.

    The live cords share the load equally.
    """

    kind = "cord"

    live, dropout = state(True), constant()
    """`dropout` is the least voltage at which it takes a share [share of nominal]."""


@formula
def source_of(bus: Any, first_bus: Any) -> Any:
    """The bus that is its source."""
    return following(first_bus, bus.source + 1)[bus.source]


@formula
def pass_power(supply: Any, output: Any, closed: bool, loss: float) -> None:
    """Give the `output` of a switch its supply's source, and if `closed` its voltage."""
    output.source, output.gain = supply.source, supply.gain / (1 - loss)
    output.voltage = supply.voltage if closed else DEAD


@formula
def pass_load(supply: Any, output: Any, closed: bool, factor: float) -> None:
    """Add `factor` times the loads [W] on the `output` of a switch to those on its supply.

    The direct load passes anyway: it is what was drawn in the step, and is 0 once the bus is dead.
    """
    supply.direct_load += output.direct_load * factor
    supply.load += (output.load if closed else output.direct_load) * factor
    supply.charging += output.charging * closed * factor
    supply.ups_input += output.ups_input * closed * factor


@kernel(Stage.DOWNSTREAM)
def energise_cord(cord: Cords, supply: Buses, onto: Buses, step: Steps) -> None:
    """The consumers have the best of their cords' voltages [share of nominal]."""
    onto.voltage, live = max(onto.voltage, supply.voltage), supply.voltage >= cord.dropout
    step.rewired |= live != cord.live
    cord.live = live


@kernel(Stage.LOADS)
def count_cord(cord: Cords, onto: Buses) -> None:
    """Count it among its consumers' cords."""
    onto.cords, onto.live_cords = onto.cords + 1, onto.live_cords + cord.live


@kernel(Stage.UPSTREAM)
def share_load(cord: Cords, supply: Buses, onto: Buses) -> None:
    """Pass its share of the load [W] back."""
    share = cord.live / onto.live_cords if onto.live_cords > 0 else 1 / onto.cords
    pass_load(supply, onto, True, share)


@kernel(Stage.REBALANCE)
def rebalance(step: Steps) -> None:
    """Add the loads up along the new paths, and let the sources answer to them."""
    for _ in range(_MOST_PASSES if step.rewired else 0):
        run_stages(step, Stage.LOADS, Stage.UPSTREAM)
        if not step.rewired:
            break
        step.rewired = False
        run_stages(step, Stage.CALL, Stage.DOWNSTREAM)
