"""Fork an estimated state into members that span its uncertainty."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from controllers.staging import Staging
from controllers.throttle import Throttle
from plant.base.arrays import Array
from plant.graph.plan import Override
from plant.points.table import Priority
from scenarios.case import Case, Scenario
from scenarios.engine.ensemble import Ensemble
from scenarios.files.document import Node
from scenarios.files.site import Site
from twin.shadow.forecast import tank_profile, uncertainty
from twin.shadow.forecast.run_states import CHILLER_PATIENCE
from twin.shadow.forecast.snapshot import STEP, command

# Left at auto, these would follow each member's chillers, and a real plant's do not.
_AS_BUILT = ("chiller.min_flow", "chiller.water_volume", "evap_pump.flow", "generator.rating")
# What nothing shows is at its worst, or its best, in the members whose draw is past this. So the
# band reaches both ends.
_EXTREME = 1.0


def cases(site: Site, draws: Mapping[str, Array], sizes: Mapping[str, float]) -> list[Case]:
    """The site as it is, and then with each member's parameters."""
    run = Node.of({"duration": "1 s", "step": f"{STEP:g} s"}, "")
    case = Scenario("forecast", site, run).case()
    nameplate = Ensemble([case]).table.nameplate
    # The band stands for the sensors' noise.
    quiet = {f"{family}_noise": 0.0 for family in ("temperature", "flow", "pressure")}
    sensors, controllers = site.spec.sensors.model_copy(update=quiet), site.spec.controllers

    def member(z: Mapping[str, float]) -> Case:
        values = {key: nameplate(key) for key in _AS_BUILT}
        mass = np.exp(uncertainty.MASS * z["mass"])
        values |= {key: nameplate(key) * mass for key in uncertainty.MASSES}
        for name, size in uncertainty.SIZES.items():
            values |= {k: nameplate(k) * np.exp(sizes[name] * z[name]) for k in size.parameters}
        merit = nameplate("tank.figure_of_merit") + uncertainty.FIGURE_OF_MERIT * z["merit"]
        values["tank.figure_of_merit"] = np.clip(merit, 0.5, 0.99)
        changes = [
            Override(
                key.split(".")[0], np.ones(each.shape, bool), {key.split(".")[1]: each.ravel()}
            )
            for key, each in values.items()
        ]
        throttle, error = controllers.throttle, uncertainty.THROTTLE_SENSOR * z["sensor"]
        start, full = site.short.throttle_band
        shifted = {"start": start + error, "full": full + error}
        own = controllers.model_copy(update={"throttle": throttle.model_copy(update=shifted)})
        spec = site.spec.model_copy(update={"controllers": own, "sensors": sensors})
        return replace(case, site=replace(site, spec=spec, overrides=(*site.overrides, *changes)))

    return [member({k: v[i] for k, v in draws.items()}) for i in range(uncertainty.MEMBERS + 1)]


def tiled(values: Array, members: int) -> Array:
    """One member's array, for that many."""
    return np.concatenate([values] * members) if values.ndim else values


def fork(
    state: Mapping[str, Array],
    members: Sequence[Case],
    terms: dict[str, Array],
    z: Mapping[str, Array],
    sizes: Mapping[str, float],
) -> Ensemble:
    """The members in one state, each moved by its draws. `terms` and `z` have a row a plant."""
    ensemble = Ensemble(members)
    given = {name: tiled(each, len(members)) for name, each in state.items()}
    ensemble.set_state(ensemble.get_state() | given)
    plant, outdoors = ensemble.plant, ensemble.plant.outdoors
    _hand_back(ensemble, terms["cap"], terms["own_cap"])

    def error(name: str) -> Array:
        return terms[f"uncertainty.{name}"] * z[name]

    offset = terms["offset"] - error("flow") * terms["kelvin_per_flow"]
    terms["offset"] = np.minimum(offset, terms["most_offset"])
    command(ensemble, "cdu.supply_setpoint", terms["coolant_setpoints"] + terms["offset"])
    health = plant.cdus.condition().health * np.exp(uncertainty.CDU_UA * z["ua"])
    plant.cdus.set_condition(health=health)
    plant.primary.shift_temps(*[error("loop")] * 4)
    outdoors.set_measured(dry_bulb=outdoors.dry_bulb + error("weather"))
    outdoors.set_measured(wet_bulb=outdoors.wet_bulb + 0.5 * error("weather"))

    # A tank that is smaller than the model's has been drained further by the same flows.
    by = error("front") + terms["integrated"] * np.expm1(-sizes["tank_volume"] * z["tank_volume"])
    luck = np.clip(z["unseen"] / _EXTREME, -1.0, 1.0)
    # The best estimate counts water that no sensor shows only if the chillers have been watched.
    by += terms["unshown"] * np.clip(~terms["counted"] - luck, 0.0, 1.0)
    by -= terms["integrated"] * ~terms["all_seen"] * np.maximum(luck, 0.0)
    ends = plant.primary.return_temp, plant.chillers.setpoint
    tank_profile.slide(plant.tanks, terms["tank_shares"], by, *ends)
    _time_chillers(ensemble, terms, z, sizes["restart_delay"])
    return ensemble


def lucky(terms: Mapping[str, Array], z: Mapping[str, Array]) -> Array:
    """The suspect chillers that a member takes to be sound, and at worst restarting."""
    return terms["suspect"] & (z["unseen"] > 0.5 * _EXTREME)


def _time_chillers(
    ensemble: Ensemble, terms: Mapping[str, Array], z: Mapping[str, Array], restart: float
) -> None:
    """Decide when, if ever, each member's stopped chillers come back."""
    chillers, now, unseen = ensemble.plant.chillers, ensemble.now, z["unseen"]
    # Chillers that are waiting now. The best estimate, whose draw is 0, has the whole wait to come.
    sooner = terms["waited"] * ndtr(unseen) * (unseen != 0)
    later = chillers.p.restart_delay * -np.expm1(-restart * z["restart_delay"])
    due = chillers.ready_time()
    soonest = np.minimum(due, now + chillers.p.prestart)
    ready_at = np.maximum(due + later - sooner, soonest)
    # Those that are overdue are likely to be as late again, and may be far later.
    overdue = ~chillers.running & (due > now - CHILLER_PATIENCE)
    late = now + np.abs(later) + terms["overdue"] * np.exp(-2 * unseen)
    ready_at = np.where(due > now, ready_at, np.where(overdue, late, -np.inf))

    sound, broken = lucky(terms, z), terms["suspect"] & (unseen < -0.5 * _EXTREME)
    wait = chillers.p.restart_wait * np.clip(1 - unseen / _EXTREME, 0.0, 1.0)
    chillers.reschedule(np.where(sound & ~chillers.running, now + wait, ready_at))
    chillers.set_condition(failed=(chillers.condition().failed | broken) & ~sound)


def _hand_back(ensemble: Ensemble, cap: Array, own_cap: Array) -> None:
    """Give the chillers back to the staging, and the cap that is in force to the throttle."""
    plant, racks, table = ensemble.plant, ensemble.plant.racks, ensemble.table
    runners = {runner.name: runner for runner in ensemble.runners}
    staging, enable = runners[Staging.kind], table.points.blocks["chiller.enable"]
    on = plant.chillers.enable > 0
    if staging.is_on:
        on = on | (plant.chillers.ready_time() > ensemble.now)
        needed = np.where(on, ensemble.now, -np.inf)
        staging.set_state(staging.get_state() | {"on": on, "needed_at": needed})
        table.write(enable, 1.0 * on, np.ones(on.shape, bool), Priority.AUTOMATIC, Staging.kind)
    command(ensemble, "chiller.enable", np.full(on.shape, np.nan))

    throttle, block = runners[Throttle.kind], table.points.blocks["rack.power_cap"]
    # The site's own controllers still hold theirs, and may release it.
    rest = np.where(cap < own_cap - 0.01, cap, 1.0)
    throttle.set_state(throttle.get_state() | {"cap": 100 * rest})
    held = np.where(rest < 1, 100 * rest, np.nan)
    table.write(block, held, racks.full(True), Priority.AUTOMATIC, Throttle.kind)
    racks.assume_capped(cap)
    ensemble.monitor.assume_capped(cap, ensemble.now)
