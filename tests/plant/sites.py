"""Sites with `plant`, written as users write them, and run in the engine."""

import numpy as np
import yaml
from CoolProp.CoolProp import PropsSI

import twin
from scenarios.case import build_scenario
from scenarios.engine.ensemble import recorded
from scenarios.files.document import Node
from scenarios.files.site import build_site
from scenarios.results.outcome import outcomes
from tests.cases import every_point

POWER = """
GEN: {kind: generator, rating: 20 MW}
ATS: {kind: transfer_switch, feed: utility, standby: GEN}
UPS: {kind: ups, feed: ATS, rating: 20 MW}
"""


def site(loops, equipment, halls=None, **keys):
    """Each part is YAML, or what that would give. One with halls has a power system."""
    parts = {"loops": loops, "equipment": equipment, "halls": halls, **keys}
    parts = {k: yaml.safe_load(v) if isinstance(v, str) else v for k, v in parts.items() if v}
    plant = {name: parts.pop(name) for name in ("loops", "equipment", "halls") if name in parts}
    if halls:
        plant["equipment"] = yaml.safe_load(POWER) | plant["equipment"]
    return build_site("test", [Node.of({"plant": plant, **parts}, "test")])


class Rig(twin.Simulation):
    """A simulation whose points are read by index, in the units of points.csv."""

    def __init__(self, *parts, events=(), step="1 s", **keys):
        scenario = Node.of({"duration": "3 h", "step": step, "events": events}, "test")
        self._ensemble = recorded(
            [build_scenario("test", [scenario], site(*parts, **keys)).case()], ()
        )
        self._selections = {}

    __getitem__ = twin.Simulation.read

    def trace(self, point, seconds, every=1):
        """Its value at the end of each interval."""
        return np.array([self.step(every) or self[point] for _ in range(round(seconds / every))])

    def recorded(self, point):
        """The times so far, and its value at each."""
        recording = self._ensemble.recorders[0].recording(self.time)
        return recording.time, recording.values[:, recording.names.index(point)]

    def drift(self, seconds=120):
        """The point that moves most in that time, and by how much."""
        ensemble = self._ensemble
        names = [name for block in ensemble.table.points.blocks.values() for name in block.names()]
        before = every_point(ensemble)[0]
        self.step(seconds)
        moved = np.nan_to_num(
            np.abs(every_point(ensemble)[0] - before) / np.maximum(np.abs(before) / 100, 1)
        )
        moved[names.index("site.clock.time")] = 0
        return moved.max(), names[moved.argmax()]

    @property
    def outcome(self):
        return outcomes(self._ensemble)[0]

    @property
    def points(self):
        return self._ensemble.table.points

    def logged(self, source):
        return [
            (e.time, e.equipment, e.action)
            for e in self._ensemble.log.entries
            if e.source == source
        ]

    def starts_steady(self):
        assert not (why := self.outcome.unsteady), why
        assert (drift := self.drift())[0] < 1e-3, drift
        return self

    def conserves_energy(self):
        assert (error := self.outcome.metrics["energy_balance_error_pct"]) < 0.01, error


def line(source, *parts, loop="{}", **keys):
    """Each part in series, from a source to a sink. They are called X1, X2 and so on."""
    rows = [f"X{n}: {{from: w.n{n}, to: w.n{n + 1}, {part}}}" for n, part in enumerate(parts, 1)]
    rows += [f"IN: {{kind: source, to: w.n1, {source}}}"]
    rows += [f"OUT: {{kind: sink, from: w.n{len(parts) + 1}}}"]
    return Rig(f"w: {loop}", "\n".join(rows), **keys)


def properties(fluid="Water", temp=20):
    """Density, viscosity, specific heat and conductivity, from CoolProp."""
    return [PropsSI(what, "T", temp + 273.15, "P", 3e5, fluid) for what in "DVCL"]


def rho_cp(temp=28, fluid="Water"):
    density, _, heat, _ = properties(fluid, temp)
    return density * heat


def counterflow(ua, one, other):
    """Heat for each kelvin between the inlets, by the textbook's effectiveness and NTU."""
    least, ratio = min(one, other), min(min(one, other) / max(one, other), 1 - 1e-7)
    decay = np.exp(-ua / least * (1 - ratio))
    return least * (1 - decay) / (1 - ratio * decay)
