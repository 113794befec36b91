"""The primary loop: streams that mix or divide, tanks' layers, and the hall against the model."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from plant.base.arrays import Array
from plant.cooling.tank import LAYERS
from twin.shadow.diagnosis.causes import FAULTS
from twin.shadow.diagnosis.checks.streams import STANDING, mixed, transit
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.history import known_mean
from twin.shadow.diagnosis.traced import Traced, next_known, trace

# Two of a tank's sensors this close [K] have the same water between them.
_ALIKE = 0.5
# The hall's air and steel take about this long to forget a change [s].
_SETTLES = 900.0


def checks(seen: Evidence) -> Iterator[Check]:
    """For each plant, tank and aisle."""
    yield from _flows(seen)
    yield from _headers(seen)
    yield from _layers(seen)
    yield from _meters(seen)
    if seen.has("primary.supply_temp"):
        yield from _hall(seen)


def _flows(seen: Evidence) -> Iterator[Check]:
    plant, flow = seen.plant, seen["primary.flow"]
    if not seen.has("primary.flow"):
        return
    hall, sigma = plant.distribution, 0.005 * plant.pumps.p.flow.sum(axis=1, keepdims=True)
    if seen.has(f"{hall.valves.kind}.flow"):
        taken = seen[f"{hall.valves.kind}.flow"].total()
        if hall.coils_on_it:
            taken += seen.assumed("aisle.coil_flow", seen.constant(hall.coil_flow())).total()
        pressed = ~(seen["primary.dp"].low < 0.8 * plant.primary.p.dp_setpoint)
        error = flow - taken * seen.factor("bypass", "primary")
        yield Check("primary", "its flow against the valves'", error, pressed, sigma)
    if seen.has("pump.flow"):
        error = flow - seen["pump.flow"].total()
        yield Check("primary", "its flow against the pumps'", error, True, sigma)
    if seen.has("tank.flow", "chiller.flow") and not plant.tanks.in_series:
        error = flow - seen["chiller.flow"].total() - seen["tank.flow"].total()
        open_ = (seen["tank.in_service"].low < 1).mean(axis=1, keepdims=True) < 1
        yield Check("primary", "its flow against the chillers' and tanks'", error, open_, sigma)


def _headers(seen: Evidence) -> Iterator[Check]:
    """The supply mixes the chillers' water with the tanks', and so does the return."""
    plant, p = seen.plant, seen.plant.chillers.p
    flow, hall_flow = seen["chiller.flow"], seen["primary.flow"]
    supply, back = seen["primary.supply_temp"], seen["primary.return_temp"]
    key = "dry_cooler.entering_temp" if plant.dry_coolers.names else "chiller.entering_temp"
    running = seen["chiller.running"].low > 0.999
    passing = np.where(flow.known, flow.low > STANDING * p.design_flow, running)
    if seen.has(key):
        entering = seen[key]
        neighbour = next_known(passing & entering.known)
        error, holds = entering - entering.of(neighbour), neighbour != np.arange(p.shape[1])
        yield Check(
            key.partition(".")[0], "its entering water against the next", error, holds & passing
        )
    if not seen.has("chiller.flow", "primary.flow"):
        return
    chilled = flow.total()
    holds = np.minimum(chilled.low, hall_flow.low) > STANDING * p.design_flow[:, :1]
    cold = seen.constant(plant.primary.p.supply_temp)
    span = np.nan_to_num(np.abs(back.mean - cold.mean), nan=15.0)

    def tank_end(end: str, inner: str) -> tuple[Traced, Array]:
        """What leaves that end of the tanks, and its uncertainty. Unsensed, it may be anything."""
        none = np.full((seen.window + 1, seen.buildings, 1), np.nan)
        outer, next_in = (
            known_mean(seen[key].values, 2)[..., None] if plant.tanks.names else none
            for key in (end, inner)
        )
        sigma = np.nan_to_num(np.abs(outer - next_in)[-1], nan=2.0) + 0.2
        temp, shut = Traced.exact(outer), (seen["tank.in_service"].low < 1).any(1, keepdims=True)
        guess = cold + seen.constant(0.5 * span)
        return temp | guess, np.where(temp.known & ~shut, sigma, 0.5 * span)

    def blend(main: Array, main_flow: Array, all_flow: Array, other: Array) -> Array:
        return main + (other - main) * np.maximum(1 - main_flow / all_flow, 0.0)

    # The tanks' flow is a small difference of two large ones, which their meters barely resolve.
    deficit = 1 - chilled.mean / hall_flow.mean
    if seen.has("primary.supply_temp", "chiller.leaving_temp") and not plant.tanks.in_series:
        bottom, sigma = tank_end(LAYERS[0], LAYERS[1])
        leaving = mixed(flow, seen["chiller.leaving_temp"])
        expected = trace(blend, leaving, chilled, hall_flow, bottom)
        sigma = sigma * np.maximum(deficit + 0.02, 0.0)
        yield Check("primary", "its supply against the chillers'", supply - expected, holds, sigma)
    if seen.has("primary.return_temp", key):
        top, sigma = tank_end(LAYERS[-1], LAYERS[-2])
        if plant.tanks.in_series:
            top, sigma = cold, 0.25 * span
        error = mixed(flow, seen[key]) - trace(blend, back, hall_flow, chilled, top)
        sigma = np.hypot(sigma * np.maximum(0.02 - deficit, 0.0), 0.01 * span)
        yield Check("primary", "its return against the chillers'", error, holds, sigma)


def _layers(seen: Evidence) -> Iterator[Check]:
    """Warm water floats, so a layer lies between its neighbours. None is below the set point."""
    if not seen.plant.tanks.names:
        return
    floor = np.fmin.reduce(seen["chiller.setpoint"].mean, axis=1, keepdims=True)
    floor = seen.plant.tanks.full(
        np.where(np.isnan(floor), seen.plant.primary.p.supply_temp, floor)
    )
    layers = [key for key in LAYERS if seen.has(key)]
    means = [floor, *(seen[key].mean for key in layers)]
    for index, key in enumerate(layers if len(layers) > 2 else ()):
        below, temp = means[index], seen[key]
        top = index == len(layers) - 1
        other = means[index - 1] if top else means[index + 2]
        holds = np.abs(other - below) < _ALIKE
        if top:  # It may be warmer than the rest, but not colder.
            holds &= temp.mean < below + _ALIKE
        error = temp - seen.constant(0.5 * (below + other))
        yield Check("tank", f"its {key[5:]} against the layers beside it", error, holds, 0.2)


def _meters(seen: Evidence) -> Iterator[Check]:
    """The IT meter has the racks behind it, with the network and some losses."""
    if seen.has("it.power", "rack.power"):
        network = seen.plant.network.p.power.sum(axis=1, keepdims=True)
        racks = seen["rack.power"].total()
        error = seen["it.power"] - racks - seen.constant(network)
        sigma = np.hypot(network, FAULTS["unmetered"].tolerance * racks.mean)
        yield Check("it", "its power against its racks'", error, True, sigma)


def _metered(seen: Evidence) -> Traced:
    """1, resting on the IT meter wherever the model's load does."""
    meter, one = seen["it.power"], seen.constant(np.ones((seen.buildings, 1)))
    drives = seen.followed("it.power") & ~seen.followed("rack.power").all(axis=1, keepdims=True)
    return Traced(one.values, meter.causes, meter.slopes / meter.mean[..., None]).where(
        drives & (meter.mean > 0), one
    )


def _hall(seen: Evidence) -> Iterator[Check]:
    """These rest on the model, and so wait until it and the building have both settled."""
    plant, rows, way = seen.plant, seen.plant.layout.rows, transit(seen)

    def unrest(key: str, seconds: Array | float) -> Array:
        return seen.movement(key, seconds) + seen.movement(key, seconds, modelled=True)

    ready, load = seen.load_known() & (seen.model_age() > _SETTLES), _metered(seen)
    stale = unrest("primary.supply_temp", np.minimum(way + _SETTLES, 2000.0))
    supply, model_supply = seen["primary.supply_temp"], seen.modelled("primary.supply_temp")
    if seen.has("primary.flow", "primary.return_temp"):
        flow = seen["primary.flow"]
        rise = seen.modelled("primary.return_temp") - model_supply
        heat = seen.modelled("primary.flow") * rise * load * seen.factor("unmetered", "primary")
        error = flow * (seen["primary.return_temp"] - supply) - heat
        sigma = stale.max(axis=1, keepdims=True) + 0.5 * unrest("primary.return_temp", 300.0)
        yield Check("primary", "its heat against the load", error, ready, sigma * flow.mean)
    if not seen.has("aisle.cold_temp"):
        return
    # A row whose racks have no meters may have any share of the load.
    unmetered = 1 - plant.layout.row_total(1.0 * seen.followed("rack.power")) / (
        plant.layout.racks / plant.layout.rows
    )
    ready = ready & ~(seen["aisle.running"].low < 1)
    cold, model_cold = seen["aisle.cold_temp"], seen.modelled("aisle.cold_temp")
    settling = seen.movement("aisle.cold_temp", 300.0, modelled=True)
    if plant.distribution.coils_on_it:
        approach = (model_cold - model_supply.over(rows)) * seen.factor("coil", "aisle")
        approach *= load.over(rows)
        sigma = np.hypot(stale + 0.3 * settling, 0.3 * unmetered * approach.mean)
        error = cold - supply.over(rows) - approach
        yield Check("aisle", "its cold air against the water", error, ready, sigma)
    if seen.has("aisle.hot_temp"):
        rise = (seen.modelled("aisle.hot_temp") - model_cold) * seen.factor("airflow", "aisle")
        rise *= load.over(rows)
        sigma = np.hypot(0.3 * (stale + settling), 0.3 * unmetered * rise.mean)
        error = seen["aisle.hot_temp"] - cold - rise
        yield Check("aisle", "its air's rise against the load", error, ready, sigma)
