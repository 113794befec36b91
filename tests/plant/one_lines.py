"""A one-line with steady loads on it and nothing else, written as a site file writes one."""

import numpy as np

from plant.base.arrays import Parameters
from plant.base.kernels import Stage
from plant.base.log import Log
from plant.electrical import wiring
from plant.electrical.generator import Generators
from plant.electrical.power import Power
from plant.electrical.sizing import connect_one_line, size_one_line
from plant.electrical.switch import TransferSwitch
from plant.electrical.ups import Ups
from plant.equipment import Equipment
from plant.solver.data import Data
from plant.solver.graph import Graph
from plant.solver.model import Model

KINDS = {kind.kind: kind for kind in (*wiring.KINDS, Generators, TransferSwitch, Ups, Power)}


class Loads(Equipment):
    kind = "load"


def wired(equipment, loads):
    """`equipment` has each unit's kind and keys, and `loads` each one's feeds and power [kW]."""
    graph, entries = Graph(), {}
    graph.add(Power, "power")
    for name, keys in equipment.items():
        named = (keys.get(key, "").split() for key in ("feed", "standby", "between"))
        entries[name] = wiring.Entry(KINDS[keys["kind"]], *named)
        graph.add(entries[name].kind, name)
    made = wiring.Wiring(graph, "power", entries)
    for name, (feeds, _) in loads.items():
        graph.add(Loads, name, bus=made.bus(name, feeds.split(), it=name.startswith("IT")))
    made.finish()
    return made


class Line:
    def __init__(self, equipment, loads):
        made = wired(equipment, loads)
        assert not made.errors
        self.data = data = Data([Model(made.graph, list(KINDS.values()))], 1, Log([""]))
        for kind in KINDS.values():
            names = data.model.units[kind]
            given = [equipment.get(name, {}) for name in names]
            own = kind.spec.model_fields.keys() - {"feed", "standby", "between"}
            specs = [kind.spec(**{k: v for k, v in each.items() if k in own}) for each in given]
            p = Parameters(specs or [kind.spec()], 1, 1)
            for key in p.types(kind.spec):
                setattr(p, key, getattr(p, key).T[:, : len(names)])
            p.shape = (1, len(names))
            data[kind].configure(p, names)
        self.loads, self.now = data[Loads], 0.0
        self.loads.power = self.demand = 1e3 * np.array([[kw for _, kw in loads.values()]])
        self.loads.dropout = 0.7
        connect_one_line(data)
        size_one_line(data, {self.loads: self.demand})
        data[Power].meter()
        self.set()

    def __getitem__(self, name):
        model = self.data.model
        return self.data.records(model.graph.units[name].kind).view(np.recarray)[
            0, model.place[name]
        ]

    def set(self, names="", **fields):
        """Change units as an event does."""
        for name in names.split():
            for field, value in fields.items():
                self[name][field] = value
        self.data.step.now = self.now
        self.data.run_through(Stage.CALL, Stage.COMMAND)

    def run(self, seconds, step=1.0):
        end, data = self.now + seconds, self.data
        while self.now < end - 1e-9:
            dt = min(end, self.now + step, data.step.next_change.item()) - self.now
            self.loads.power = drawn = self.demand * self.loads.fed
            data.run(Stage.FINISH, Stage.LOADS, Stage.UPSTREAM, dt=dt)
            self.now += dt
            self.set()
            assert abs(self["power"].power - self["power"].power_loss - drawn.sum()) < 1e-6

    def kw(self, names, field="load"):
        return [round(self[name][field] / 1e3, 6) for name in names.split()]

    def ratings(self, names):
        return [round(self[name].p["rating"] / 1e3, 6) for name in names.split()]

    def when(self, action):
        """The time and the first unit of each such entry in the log."""
        return [
            (round(e.time, 3), e.equipment) for e in self.data.log.entries if e.action == action
        ]

    def dark(self):
        return [name for name in self.data.model.units[Loads] if not self[name].fed]
