"""The air-cooled network rack in each row: a constant load that all goes to the hot aisle."""

from __future__ import annotations

from plant.hall.rack import Racks
import numpy as np

from plant.base.arrays import Array, Parameters
from plant.base.kernels import Stage, kernel
from plant.base.spec import Spec, key
from plant.base.units import POWER, TEMPERATURE
from plant.equipment import Feed, Trippable, command, feed_key, measurement, status
from plant.hall.aisle import Aisles
from plant.hall.layout import Layout
from plant.hall.rack import HOT_INTAKE, LOST_POWER, POWERED_OFF
from plant.site_points import ItTotals
from plant.solver.network import Steps, note
from plant.solver.records import state


class NetworkSpec(Spec):
    """The air-cooled network equipment."""

    power: float = key("30 kW", "Network power in each row.", POWER, "0 kW", "2 MW")
    air_shutdown_temp: float = key(
        "55 degC", "The cold-aisle air that shuts it down.", TEMPERATURE, "25 degC", "150 degC"
    )
    serves: int = key(
        32, "Racks of its row that need it. Any others are cabled elsewhere.", None, 0, 32
    )
    feed: Feed = feed_key("ups", "the network racks")


class NetworkRacks(Trippable):
    kind = "network"
    section = "network"
    one_per = "row"
    points = (
        measurement("power", POWER, "Electrical power"),
        status("powered", "The rack is on"),
        command("enable", "Let the rack be on"),
    )
    failure = "loses power"

    spec = NetworkSpec
    enable = state(1.0)

    def derive(self, p: Parameters) -> None:
        self.power = p.power

    def rated_power(self) -> Array:
        return self.p.power

    def serves(self) -> Array:
        """Which racks need the network rack of their own row."""
        racks = self.data[Racks]
        return racks.place_in_row < racks.by("network", NetworkRacks).spread(self.p.serves)

    def reaches(self) -> Array:
        """Which racks have their network."""
        works = self.powered | (self.p.power == 0)
        return ~self.serves() | self.data[Racks].by("network", NetworkRacks).spread(works, True)


@kernel(Stage.DRAW)
def draw(network: NetworkRacks, aisle: Aisles, it: ItTotals) -> None:
    """Draw its power [W], and give it all to the air."""
    network.power = network.p.power if network.powered else 0.0
    aisle.it_heat += network.power
    it.power += network.power


@kernel(Stage.SWITCH)
def switch(network: NetworkRacks, aisle: Aisles, step: Steps) -> None:
    """Trip on hot air, follow its `enable` command, or lose or regain power."""
    if network.powered and aisle.cold_temp >= network.p.air_shutdown_temp:
        network.tripped = True
        note(step, network, HOT_INTAKE, aisle.cold_temp)
    if network.powered and not network.fed:
        note(step, network, LOST_POWER)
    if network.powered and network.enable == 0:
        note(step, network, POWERED_OFF)
    network.powered = network.fed and network.enable > 0 and not (network.failed or network.tripped)
