"""What a forecast cannot do without, and what it assumes where less is mapped."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from plant.base.arrays import Array, total
from plant.base.wording import first_few
from twin.calibration.drive import LOADS
from twin.shadow.forecast import tank_profile
from twin.shadow.forecast.power import POWER_KEYS, is_out, unsupplied
from twin.shadow.forecast.readings import Readings
from twin.shadow.forecast.reserve import Reserve
from twin.shadow.forecast.run_states import CHILLER_KEYS
from twin.shadow.forecast.trims import MOST_UNMETERED, Trims
from twin.shadow.forecast.uncertainty import knows_weather

_WATER = ("primary.supply_temp", *tank_profile.KEYS)
# A model whose flow stays this far from the meter's is not one of this building.
_MOST_FLOW_GAP = 0.3
# A thermocline is placed coarsely if to no better than this share of the height.
_COARSE = 0.1


def covered(read: Readings) -> Array:
    """The buildings that the map is about, shaped (building, 1)."""
    return read.mapped(*LOADS, *_WATER)


def _followed(read: Readings, where: Array) -> list[tuple[int, int]]:
    """The marked loops that the forecast is about, each with its building."""
    return [
        (b, loop) for b, loop in np.argwhere(where & covered(read) & read.loops.followed).tolist()
    ]


def lacking(read: Readings, riding: Array | bool) -> str:
    """Why there can be no forecast from these readings, or nothing if there can.

    Sensors may go with the power, so an estimate goes on where it is `riding` through an outage.
    """
    wanted, loops, names = covered(read), read.loops, read.points.units
    if not loops.needed.any():
        return "the site has no loop of water that cools racks"
    for building in np.flatnonzero(wanted) if wanted.any() else (0,):
        if not read.mapped(*LOADS)[building, 0]:
            return f"the map has neither {names['it'][building, 0]}.power nor a rack's power"
        for mains in names["primary"][building, loops.needed & ~read.mapped_on(*_WATER)[building]]:
            return f"the map has neither {mains}.supply_temp nor a point of a tank"
    wanted = wanted & ~np.asarray(riding)
    for building in np.flatnonzero(wanted & ~read.known(*LOADS)):
        return read.complaint(int(building), LOADS)
    for building, loop in _followed(read, wanted & loops.needed & ~read.shown(*_WATER)):
        return read.complaint(building, _WATER, loop)
    return ""


def backed_by_the_water(read: Readings, distrusted: Collection[str]) -> set[str]:
    """The distrusted IT meters that are kept: each is the only load, and the water corrects it."""
    keys, names = ("primary.flow", "primary.supply_temp", "primary.return_temp"), read.points.units
    sound = np.logical_and.reduce([read.shown(key) for key in keys])
    sound &= ~np.isin(names["primary"], [*distrusted, *(n.rpartition(".")[0] for n in distrusted)])
    backed = sound[:, read.loops.followed].all(axis=1) & ~read.known("rack.power")[:, 0]
    return {name for it in names["it"][backed, 0] for name in (it, f"{it}.power")} & {*distrusted}


def _load_is_guessed(read: Readings) -> Array:
    """Racks' loads are too unlike for a few to stand for the rest."""
    few = np.isnan(read["rack.power"]).mean(axis=1, keepdims=True) > 0.5
    return few & read.known("rack.power") & ~read.known("it.power")


def _unshown_in_pipes(read: Readings, unexplained: Array, unplaced: Array) -> str:
    """With no tanks, the pipes hold all the cold water that there is."""
    loops = read.loops
    for at in _followed(read, (unexplained | unplaced) & ~loops.has("tank")):
        if unplaced[at]:
            return (
                f"the supply of {loops.name(*at)} was warm at the start, and nothing shows how far "
                f"that water has come: map the cold aisles ({loops.first('aisle', *at)}.cold_temp)"
            )
        if read.mapped_on(*CHILLER_KEYS)[at]:
            return read.complaint(at[0], CHILLER_KEYS, at[1])
        return (
            f"the supply of {loops.name(*at)} has been warm, and nothing shows which chillers run: "
            f"map their states ({loops.first('chiller', *at)}.running)"
        )
    return ""


def unshown_reserve(reserve: Reserve, watched: Array, unplaced: Array) -> str:
    """Why the cold water cannot be counted on, or nothing.

    `watched` is where a chiller is seen, and `unplaced` where the warm water in the pipes is not.
    """
    read, loops, keys = reserve.read, reserve.loops, (*tank_profile.KEYS, *CHILLER_KEYS)
    blind = loops.has("tank") & ~reserve.sensed()
    for at in _followed(read, blind & (reserve.joined_late | ~watched)):
        name, tank = loops.name(*at), loops.first("tank", *at)
        if reserve.joined_late[at]:
            cause = f"the tanks of {name} were in use before the start"
            if read.mapped_on(*tank_profile.KEYS)[at]:
                return f"{cause}, and their points are bad or seem to be frozen"
            return f"{cause}, and no point shows them: map {tank}.charge, or its temp_NN"
        if read.mapped_on(*keys)[at]:
            return read.complaint(at[0], keys, at[1])
        states = f", or the chillers' states ({loops.first('chiller', *at)}.running)"
        return (
            f"nothing shows how much cold water the tanks of {name} hold: map a tank's charge or "
            f"temperatures ({tank}.temp_NN){states * bool(loops.has('chiller')[at[1]])}"
        )
    unexplained = ~watched & ~reserve.trims.steady & loops.has("chiller")
    return _unshown_in_pipes(read, unexplained, unplaced)


def implausible(read: Readings, trims: Trims) -> str:
    """Why the estimate cannot be trusted, or nothing if it can."""
    share = trims.unmetered / (trims.plant.design.heat + 1.0)
    for at in _followed(read, np.ones(share.shape, bool)):
        name = read.loops.name(*at)
        if abs(share[at]) > MOST_UNMETERED:
            return (
                f"the water of {name} carries far {'more' if share[at] > 0 else 'less'} heat than "
                "its IT power explains: check the units of its flow and power"
            )
        if abs(trims.flow_gap[at]) > _MOST_FLOW_GAP:
            return f"the model cannot match the flow of {name}: check its unit, or calibrate"
        if _load_is_guessed(read)[at[0], 0] and not trims.heat_seen[at]:
            return (
                f"the load of {name} is read at under half of its racks: map "
                f"{read.points.units['it'][at[0], 0]}.power, or the water's flow and both its "
                "temperatures"
            )
    return ""


def of_spares(read: Readings, unproven: Array, doubted: Array) -> tuple[str, ...]:
    """What is assumed of the chillers that are off."""
    texts = (
        (unproven & ~doubted, "off, and counted on as a spare, as no point shows it available"),
        (doubted, "stopped while it was called for, so the band allows that it has failed"),
    )
    names = read.points.units["chiller"]
    return tuple(f"{first_few(names[at].tolist(), 4)}: {text}" for at, text in texts if at.any())


def assumed(
    read: Readings, trims: Trims, unshown: Array, counted: Array, seen: Array, unshared: Array
) -> tuple[str, ...]:
    """What is taken from the model because nothing measures it, and what is taken as failed.

    `unshown` is the share of the tanks that nothing shows, `counted` where the best estimate counts
    that, `seen` each chiller's state, and `unshared` where no meter shows how the load is shared.
    """
    coarse = tank_profile.resolution(trims.plant.tanks, read) > _COARSE
    is_cut = total(np.hstack(list(unsupplied(trims.plant).values()))) > 0
    unknown = {
        "the utility is on": ~read.known(*POWER_KEYS),
        "chillers that no point shows are sound, unless the water shows otherwise": total(
            np.isnan(seen)
        )
        > 0,
        "the best estimate counts cold water that no point has shown, as the chillers were running "
        "at the start": (unshown > 0) & counted,
        "the band allows for tanks that are emptier than any point has shown": unshown > 0,
        "the tanks hold what the flows imply": ~read.shown(*tank_profile.KEYS)
        & read.loops.has("tank"),
        "the thermocline is where the model has it, as no sensor is near": coarse,
        "the load is as last read": ~read.known(*LOADS),
        "racks with and without GPUs are equally busy, as no meter tells them apart": unshared,
        "each service that no point shows is out, as one is": is_out(trims.plant)
        & np.isnan(read["utility.present"]).any(axis=1, keepdims=True)
        & ~read.known("utility.present", "transfer_switch.on_generator"),
        "the IT meter sees all the heat": ~trims.heat_seen,
        "the racks without a meter draw as the others do": _load_is_guessed(read),
        "the water's meters read low, as it carries less heat than the IT draws": trims.shortfall()
        > 0,
        "the weather is as last read, or the site file's": ~knows_weather(read, trims.plant),
        "the UPS holds what the model has left in it": (is_out(trims.plant) | is_cut)
        & ~read.known("ups.charge", "power.ups_charge"),
        "a UPS that is on battery gets nothing from its supply": is_cut,
    }
    letters, wanted = np.array(read.points.buildings), covered(read)[:, 0]
    found, loops = [], read.loops
    for text, where in unknown.items():
        if where.shape[1] > 1:
            names = [loops.name(*at) for at in _followed(read, where)]
        else:
            names = letters[where[:, 0] & wanted].tolist()
        found += [f"{', '.join(names)}: {text}".removeprefix(": ")] * bool(names)
    for kind, each in trims.plant.equipment.items():
        if (failed := each.condition().failed).any() and kind != "utility":
            listed = first_few(read.points.units[kind][failed].tolist(), 4)
            found.append(f"{listed}: out of service until seen to run")
    if frozen := read.frozen():
        found.append(f"{first_few(frozen, 4)}: frozen while the tanks drained, and left out")
    if not wanted.all():
        found.append(f"{', '.join(letters[~wanted])}: not mapped, and left out")
    return tuple(found)
