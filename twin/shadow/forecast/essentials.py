"""What a forecast cannot do without, and what it assumes where less is mapped."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from plant.base.arrays import Array, total
from plant.base.wording import first_few
from scenarios.files.site import Site
from twin.calibration.drive import LOADS
from twin.shadow.forecast import tank_profile
from twin.shadow.forecast.readings import Readings
from twin.shadow.forecast.reserve import Reserve
from twin.shadow.forecast.run_states import CHILLER_KEYS, POWER_KEYS, utility
from twin.shadow.forecast.trims import MOST_UNMETERED, Trims
from twin.shadow.forecast.uncertainty import outdoor_key

_WATER = ("primary.supply_temp", *tank_profile.KEYS)
# A model whose flow stays this far from the meter's is not one of this building.
_MOST_FLOW_GAP = 0.3
# A thermocline is placed coarsely if to no better than this share of the height.
_COARSE = 0.1


def covered(read: Readings) -> Array:
    """The buildings that the map is about, shaped (building, 1)."""
    return read.mapped(*LOADS, *_WATER)


def lacking(site: Site, read: Readings, started: bool) -> str:
    """Why there can be no forecast from these readings, or nothing if there can.

    Sensors may go with the power, so an estimate that has `started` goes on through an outage.
    """
    wanted = covered(read)
    for building in np.flatnonzero(wanted) if wanted.any() else (0,):
        letter = site.spec.buildings[building]
        if not read.mapped(*LOADS)[building, 0]:
            return f"the map has neither {letter}.it.power nor a rack's power"
        if not read.mapped(*_WATER)[building, 0]:
            return f"the map has neither {letter}.primary.supply_temp nor a point of a tank"
    wanted = wanted & ~((utility(read) == 0) & started)
    for keys in (LOADS, _WATER):
        for building in np.flatnonzero(wanted & read.mapped(*keys) & ~read.known(*keys)):
            return read.complaint(int(building), keys)
    return ""


def backed_by_the_water(read: Readings, distrusted: Collection[str]) -> set[str]:
    """The distrusted IT meters that are kept: each is the only load, and the water corrects it."""
    keys = ("primary.flow", "primary.supply_temp", "primary.return_temp")
    backed = np.logical_and.reduce([read.known(key) for key in keys]) & ~read.known("rack.power")
    letters = np.array(read.points.buildings)[backed[:, 0]]
    letters = [each for each in letters if not any(f"{each}.primary" in n for n in distrusted)]
    return {f"{letter}.{name}" for letter in letters for name in ("it", "it.power")} & {*distrusted}


def _load_is_guessed(read: Readings) -> Array:
    """Racks' loads are too unlike for a few to stand for the rest."""
    few = np.isnan(read["rack.power"]).mean(axis=1, keepdims=True) > 0.5
    return few & read.known("rack.power") & ~read.known("it.power")


def _unshown_in_pipes(read: Readings, unexplained: Array, unplaced: Array) -> str:
    """With no tanks, the pipes hold all the cold water that there is."""
    for building in np.flatnonzero(covered(read) & (unexplained | unplaced)):
        letter = read.points.buildings[building]
        if unplaced[building, 0]:
            return (
                f"the supply of {letter} was warm at the start, and nothing shows how far that "
                f"water has come: map the cold aisles ({letter}NN.aisle.cold_temp)"
            )
        if read.mapped(*CHILLER_KEYS)[building, 0]:
            return read.complaint(int(building), CHILLER_KEYS)
        return (
            f"the supply of {letter} has been warm, and nothing shows which chillers run: map "
            f"their states ({letter}.chillerNN.running)"
        )
    return ""


def unshown_reserve(reserve: Reserve, watched: Array, unplaced: Array) -> str:
    """Why the cold water cannot be counted on, or nothing.

    `watched` is where a chiller is seen, and `unplaced` where the warm water in the pipes is not.
    """
    read, blind = reserve.read, covered(reserve.read) & ~reserve.sensed()
    if not reserve.plant.tanks.names:
        return _unshown_in_pipes(read, ~watched & ~reserve.trims.steady, unplaced)
    for building in np.flatnonzero(blind & (reserve.joined_late | ~watched)):
        letter, keys = read.points.buildings[building], (*tank_profile.KEYS, *CHILLER_KEYS)
        if reserve.joined_late[building, 0]:
            cause = f"the tanks of {letter} were in use before the start"
            if read.mapped(*tank_profile.KEYS)[building, 0]:
                return f"{cause}, and their points are bad or seem to be frozen"
            return f"{cause}, and no point shows them: map {letter}.tank01.charge, or its temp_NN"
        if read.mapped(*keys)[building, 0]:
            return read.complaint(int(building), keys)
        return (
            f"nothing shows how much cold water the tanks of {letter} hold: map a tank's charge or "
            f"temperatures ({letter}.tank01.temp_NN), or the chillers' states "
            f"({letter}.chillerNN.running)"
        )
    return ""


def implausible(read: Readings, trims: Trims) -> str:
    """Why the estimate cannot be trusted, or nothing if it can."""
    share = trims.unmetered / trims.plant.design.heat
    for building in np.flatnonzero(covered(read)):
        letter = read.points.buildings[building]
        if abs(share[building, 0]) > MOST_UNMETERED:
            more = "more" if share[building, 0] > 0 else "less"
            return (
                f"the water of {letter} carries far {more} heat than its IT power explains: check "
                "the units of its flow and power"
            )
        if abs(trims.flow_gap[building, 0]) > _MOST_FLOW_GAP:
            return f"the model cannot match the flow of {letter}: check its unit, or calibrate"
        if _load_is_guessed(read)[building, 0] and not trims.heat_seen[building, 0]:
            return (
                f"the load of {letter} is read at under half of its racks: map {letter}.it.power, "
                "or the water's flow and both its temperatures"
            )
    return ""


def assumed(
    read: Readings, trims: Trims, unshown: Array, counted: Array, seen: Array
) -> tuple[str, ...]:
    """What is taken from the model because nothing measures it, and what is taken as failed.

    `unshown` is the share of the tanks that nothing shows, `counted` where the best estimate counts
    that, and `seen` each chiller's state.
    """
    coarse = tank_profile.resolution(trims.plant.tanks, read) > _COARSE
    unknown = {
        "the utility is on": ~read.known(*POWER_KEYS),
        "chillers that no point shows are sound, unless the water shows otherwise": total(
            np.isnan(seen)
        )
        > 0,
        "the best estimate counts cold water that no point has shown, as the chillers were running "
        "at the start": (unshown > 0) & counted,
        "the band allows for tanks that are emptier than any point has shown": unshown > 0,
        "the tanks hold what the flows imply": ~read.known(*tank_profile.KEYS)
        & bool(trims.plant.tanks.names),
        "the thermocline is where the model has it, as no sensor is near": coarse,
        "the load is as last read": ~read.known(*LOADS),
        "the IT meter sees all the heat": ~trims.heat_seen,
        "the racks without a meter draw as the others do": _load_is_guessed(read),
        "the water's meters read low, as it carries less heat than the IT draws": trims.shortfall()
        > 0,
        "the weather is as last read, or the site file's": ~read.known(outdoor_key(trims.plant)),
        "the UPS holds what the model has left in it": ~trims.plant.power.utility_ok
        & ~read.known("ups.charge", "power.ups_charge"),
    }
    letters, wanted = np.array(read.points.buildings), covered(read)[:, 0]
    found = [
        f"{', '.join(letters[where[:, 0] & wanted])}: {text}"
        for text, where in unknown.items()
        if (where[:, 0] & wanted).any()
    ]
    for kind, each in trims.plant.equipment.items():
        if (failed := each.condition().failed).any():
            names = first_few(read.points.units[kind][failed].tolist(), 4)
            found.append(f"{names}: out of service until seen to run")
    if frozen := read.frozen():
        found.append(f"{first_few(frozen, 4)}: frozen while the tanks drained, and left out")
    if not wanted.all():
        found.append(f"{', '.join(letters[~wanted])}: not mapped, and left out")
    return tuple(found)
