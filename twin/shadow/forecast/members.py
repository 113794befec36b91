"""Fork an estimated state into members that span its uncertainty."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from controllers.economizer import Economizer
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
from twin.shadow.forecast.loops import Loops
from twin.shadow.forecast.run_states import CHILLER_PATIENCE
from twin.shadow.forecast.snapshot import Snapshot, built_in, command

# A gap between the model's flow and the meter's that is within this share is the meter's error.
_METER = 0.02
# Left at auto, these would follow each member's chillers, and a real plant's do not.
_AS_BUILT = ("chiller.min_flow", "chiller.water_volume", "evap_pump.flow", "generator.rating")
# What nothing shows is at its worst, or its best, in the members whose draw is past this. So the
# band reaches both ends.
_EXTREME = 1.0


def _for_looking_ahead(site: Site, step: float) -> Site:
    """Without the sensors' noise, which the band stands for, or the watch for leaks."""
    changes = {f"controllers.{name}.enabled": "false" for name in ("leak", "loss_watch")}
    for name, own in site.spec.controllers:
        changes[f"controllers.{name}.scan"] = f"{step * np.ceil(own.scan / step):g} s"
    changes |= {"sensors.temperature_noise": "0 K"}
    changes |= {"sensors.flow_noise": "0%", "sensors.pressure_noise": "0%"}
    return replace(
        site.changed([Node.of(changes, "")]),
        own_controllers=site.own_controllers,
        overrides=site.overrides,
    )


def _cases(
    site: Site, draws: Mapping[str, Array], sizes: Mapping[str, float], step: float
) -> list[Case]:
    """The site with each member's parameters."""
    run = Node.of({"duration": "1 s", "step": f"{step:g} s"}, "")
    case = Scenario("forecast", site, run).case()
    nameplate = Ensemble([case]).table.nameplate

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
        return replace(case, site=replace(case.site, overrides=(*site.overrides, *changes)))

    return [member({k: v[i] for k, v in draws.items()}) for i in range(len(draws["mass"]))]


def tiled(values: Array, members: int) -> Array:
    """One member's array, for that many."""
    return np.concatenate([values] * members) if values.ndim else values


class Members:
    """An ensemble that is built once, and then set to the state from which each what-if starts.

    `draws` have a value for each member, and `sizes` are the uncertainties of the site's. `z` and
    the terms have a row for each plant: member, then building. The built-in controllers scan no
    more often than the `step` [s].
    """

    def __init__(
        self, site: Site, draws: Mapping[str, Array], sizes: Mapping[str, float], step: float
    ) -> None:
        self.step = step
        self.site, self.sizes, self.loops = site, sizes, Loops(site.points)
        self._cases = _cases(_for_looking_ahead(site, step), draws, sizes, step)
        self.count, self.buildings = len(self._cases), len(site.spec.buildings)
        self.z = {name: each.repeat(self.buildings)[:, None] for name, each in draws.items()}
        self._build()
        self._blank = self.ensemble.get_state()
        self._forked: tuple[Snapshot, dict[str, Array], dict[str, Array]] | None = None

    def _build(self) -> None:
        self.ensemble = Ensemble(self._cases)
        self.ensemble.settles = False
        if throttle := built_in(self.ensemble, Throttle):
            throttle.controller.misread_by(uncertainty.THROTTLE_SENSOR * self.z["sensor"])
        self._changeover = built_in(self.ensemble, Economizer)
        self._advantage = self._changeover and self._changeover.controller.p.advantage

    def start(self, snapshot: Snapshot) -> dict[str, Array]:
        """Put each in that state, as moved by its draws. Returns the snapshot's terms for each."""
        if self.site.own_controllers:  # they may remember the last what-if
            self._build()
        ensemble = self.ensemble
        ensemble.loop.retire(np.zeros(self.count, bool), 0.0)
        for runner in ensemble.runners:
            runner.restrict("rack.power_cap", np.full((self.count, 1), not snapshot.uncapped))
        if self._forked and self._forked[0] is snapshot:
            ensemble.set_state(self._forked[1])
        else:
            given = {name: tiled(each, self.count) for name, each in snapshot.state.items()}
            ensemble.set_state(self._blank | given)
            terms = {name: tiled(each, self.count) for name, each in snapshot.terms.items()}
            self._move(terms)
            self._forked = snapshot, ensemble.get_state(), terms
        return dict(self._forked[2])

    def _move(self, terms: dict[str, Array]) -> None:
        ensemble, z, sizes, loops = self.ensemble, self.z, self.sizes, self.loops
        plant, outdoors = ensemble.plant, ensemble.plant.outdoors

        def error(name: str) -> Array:
            return terms[f"uncertainty.{name}"] * z[name]

        # So few members have room for few draws. This shares one whose own effect is slight.
        tilt = terms["uncertainty.shares"] * z["sensor"]
        plant.racks.set_load(terms["load"] * np.maximum(1 + tilt, 0.0))
        _hand_back(ensemble, terms["cap"], terms["own_cap"])
        offset = terms["offset"] - error("flow") * terms["kelvin_per_flow"]
        offset = np.minimum(offset, terms["most_offset"])
        terms["rack_offset"] = loops.of("rack", offset)
        command(
            ensemble, "cdu.supply_setpoint", terms["coolant_setpoints"] + loops.of("cdu", offset)
        )
        for each in (plant.cdus, plant.crahs):
            each.set_condition(health=each.condition().health * np.exp(uncertainty.UA * z["ua"]))
        if self._changeover:  # it goes by the building's water, not the model's
            gap = loops.of("economizer", terms["return_gap"])
            self._changeover.controller.set_advantage(self._advantage + gap)
        plant.primary.shift_temps(*[loops.of("primary", error("loop"))] * 4)
        outdoors.set_measured(dry_bulb=outdoors.dry_bulb + error("weather"))
        outdoors.set_measured(wet_bulb=outdoors.wet_bulb + 0.5 * error("weather"))

        # A tank that is smaller than the model's has been drained further by the same flows.
        smaller = np.expm1(-sizes["tank_volume"] * z["tank_volume"])
        by = error("front") + terms["integrated"] * smaller
        luck = np.clip(z["unseen"] / _EXTREME, -1.0, 1.0)
        # The best estimate counts water that no sensor shows only if the chillers were watched.
        by += terms["unshown"] * np.clip(~terms["counted"] - luck, 0.0, 1.0)
        by -= terms["integrated"] * ~terms["all_seen"] * np.maximum(luck, 0.0)
        # More flow than the model can be made to draw is as bad as that much less cold water.
        faster = np.maximum(terms["flow_gap"] - _METER, 0.0) + error("flow") * ~loops.has("cdu")
        faster = loops.of("tank", terms["held"] * faster / (1 + np.abs(faster)))
        by = (loops.of("tank", by) + faster * plant.tanks.p.stratified) * loops.holds("tank")
        ends = (loops.of("tank", t) for t in (plant.primary.return_temp, terms["setpoint"]))
        tank_profile.slide(plant.tanks, terms["tank_shares"], by, *ends)
        _time_chillers(ensemble, terms, z, sizes["restart_delay"])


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

    # One that stopped while it was called for is as likely to have failed as not.
    broken = (terms["suspect"] & (unseen < -0.5 * _EXTREME)) | (terms["doubted"] & (unseen < 0))
    sound = lucky(terms, z)
    wait = chillers.p.restart_wait * np.clip(1 - unseen / _EXTREME, 0.0, 1.0)
    chillers.reschedule(np.where(sound & ~chillers.running, now + wait, ready_at))
    chillers.set_condition(failed=(chillers.condition().failed | broken) & ~sound)


def _hand_back(ensemble: Ensemble, cap: Array, own_cap: Array) -> None:
    """Give the chillers back to the staging, and the cap that is in force to the throttle."""
    plant, racks, table = ensemble.plant, ensemble.plant.racks, ensemble.table
    staging, enable = built_in(ensemble, Staging), table.points.blocks["chiller.enable"]
    on = plant.chillers.enable > 0
    if staging and staging.is_on:
        on = on | (plant.chillers.ready_time() > ensemble.now)
        needed = np.where(on, ensemble.now, -np.inf)
        staging.set_state(staging.get_state() | {"on": on, "needed_at": needed})
        table.write(enable, 1.0 * on, np.ones(on.shape, bool), Priority.AUTOMATIC, Staging.kind)
    command(ensemble, "chiller.enable", np.full(on.shape, np.nan))

    # The site's own controllers still hold theirs, and may release it.
    rest, block = np.where(cap < own_cap - 0.01, cap, 1.0), table.points.blocks["rack.power_cap"]
    if throttle := built_in(ensemble, Throttle):
        throttle.set_state(throttle.get_state() | {"cap": 100 * rest})
    held = np.where(rest < 1, 100 * rest, np.nan)
    table.write(block, held, racks.full(True), Priority.AUTOMATIC, Throttle.kind)
    racks.assume_capped(cap)
    ensemble.monitor.assume_capped(cap, ensemble.now)
