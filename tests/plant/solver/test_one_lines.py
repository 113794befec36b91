"""Power through any one-line, against a walk that starts from each consumer."""

from collections import Counter, defaultdict
from types import SimpleNamespace

import numpy as np
import pytest

from plant.base.errors import InputError
from plant.base.kernels import Stage
from plant.electrical.generator import Generators, Switchgear
from plant.electrical.panel import Breakers, PumpPanel
from plant.electrical.power import Power
from plant.electrical.switch import TransferSwitch
from plant.electrical.ups import Ups
from plant.equipment import Equipment
from plant.solver.graph import Graph
from plant.solver.model import Model
from plant.solver.network import DEAD, Buses
from tests.plant.solver.networks import built

DROPOUT, RECHARGE = 0.7, 0.1
NO_BREAK = "closed transition: no break"


class Consumers(Equipment):
    kind = "consumer"


class OneLine:
    """Each unit feeds a bus of its own, which has a consumer. Units are added in a random order."""

    def __init__(self, seed):
        rng = self.rng = np.random.default_rng(seed)
        self.parts, gears, last_ups = {}, [], None

        def add(kind, **roles):
            name = f"{kind.kind}{len(self.parts)}"
            self.parts[name] = SimpleNamespace(kind=kind, **roles)
            return name

        def fed_bus():
            names = [name for name, part in self.parts.items() if part.kind is not Switchgear]
            return str(rng.choice(names[-6:] if rng.random() < 0.7 else names))

        for _ in range(rng.integers(1, 4)):
            add(Power)
        for _ in range(rng.integers(1, 3)):
            gears.append(add(Switchgear))
        for _ in range(rng.integers(6, 25)):
            kind = rng.choice([Breakers, Ups, TransferSwitch])
            if kind is TransferSwitch:
                gear = str(rng.choice(gears)) if rng.random() < 0.7 else None
                add(kind, supply=fed_bus(), standby=gear or fed_bus(), gear=gear)
            elif kind is Ups:
                last_ups = add(kind, supply=fed_bus(), after=last_ups)
            else:
                add(kind, supply=fed_bus())
        self.data = data = built(self._graph())
        self.records = {
            name: record
            for kind, names in data.model.units.items()
            for name, record in zip(names, data.records(kind).view(np.recarray)[0], strict=False)
        }
        self.demand = rng.uniform(10e3, 100e3, len(self.parts))
        data[Consumers].dropout = DROPOUT
        self._set(TransferSwitch, retransfer_delay=1, open_break=0.5)
        self._set(TransferSwitch, transition=rng.integers(0, 2, data[TransferSwitch].shape))
        self._set(Generators, load_steps=2, step_time=1, start_time=1.5, tank=np.inf)
        self._set(PumpPanel, continuous=np.inf)
        self._set(Generators, rating=rng.uniform(50e3, 400e3, data[Generators].shape))
        rating = rng.uniform(100e3, 1000e3, data[Ups].shape)
        self._set(Ups, rating=rating, continuous=rating, energy=rating * 3600, recharge=RECHARGE)
        self._set(Ups, overload=1.5, overload_time=1e6)

    def _graph(self):
        graph = Graph(added=[Ups, TransferSwitch, PumpPanel])
        for name in map(str, self.rng.permutation(list(self.parts))):
            roles = vars(self.parts[name]).copy()
            kind = roles.pop("kind")
            roles |= {role: f"{roles[role]}.bus" for role in {"supply", "standby"} & set(roles)}
            graph.add(kind, name, output=graph.add(Buses, f"{name}.bus"), power="power0", **roles)
            graph.add(Consumers, f"{name}.consumer", bus=f"{name}.bus")
            if kind is Breakers:
                graph.join(name, panel=graph.add(PumpPanel, f"{name}.panel"))
            for number in range(2 * (kind is Switchgear)):
                graph.add(Generators, f"{name}.{number}", gear=name)
        return graph

    def _set(self, kind, **values):
        for name, value in values.items():
            self.data[kind].views["p"][name] = value

    def __getitem__(self, name):
        return self.records[name]

    def named(self, kind):
        return [name for name, part in self.parts.items() if part.kind is kind]

    def upset(self):
        data, rng = self.data, self.rng
        data[Power].utility_ok = rng.random(data[Power].shape) < 0.5
        data[Power].sag = rng.choice([1.0, 0.9, 0.5], data[Power].shape)
        for kind in (PumpPanel, Generators):
            data[kind].failed = rng.random(data[kind].shape) < 0.15
        data[Generators].tripped = False

    def step(self, upset):
        """Returns each source's direct load in that step, by the walk."""
        data = self.data
        data[Consumers].power = self.demand * data[Consumers].fed
        data.step.now, loads = data.step.now + 1, self.direct_loads()
        data.run(Stage.FINISH, Stage.LOADS, Stage.UPSTREAM, dt=1.0)
        if upset:
            self.upset()
        data.run_through(Stage.CALL, Stage.COMMAND)
        return loads

    # The walk. It reads only which way each switch lies, and which sources are on.

    def source(self, name):
        """The utility, switchgear or UPS that a unit's bus is connected to, if any."""
        part = self.parts[name]
        if part.kind is Breakers:
            return None if self[f"{name}.panel"].failed else self.source(part.supply)
        if part.kind is TransferSwitch:
            return self.source(part.standby if self[name].on_generator else part.supply)
        return name

    def on_line(self, gear):
        return [each for each in (self[f"{gear}.0"], self[f"{gear}.1"]) if each.running]

    def voltage(self, name):
        if not (source := self.source(name)):
            return DEAD
        if self.parts[source].kind is Power:
            return self[source].sag if self[source].utility_ok else DEAD
        is_ups = self.parts[source].kind is Ups
        live = self[source].live if is_ups else self.on_line(source)
        if live and is_ups and self[source].bypassed:
            return self.voltage(self.parts[source].supply)
        return 1.0 if live else DEAD

    def direct_loads(self):
        loads = defaultdict(float)
        for name in self.parts:
            loads[self.source(name)] += self[f"{name}.consumer"].power
        return loads

    def asked_of(self, ups):
        """Its own consumers, and all that the UPSs behind it ask for."""
        behind = [name for name in self.named(Ups) if self.source(self.parts[name].supply) == ups]
        return self.direct_loads()[ups] + sum(self.asked_of(u) + self.charger(u) for u in behind)

    def charger(self, ups):
        return RECHARGE * self[ups].p["rating"] * (self[ups].charge < 1)


def check_switches(line, seen):
    for name in line.named(TransferSwitch):
        part = line.parts[name]
        if line.voltage(part.supply) != DEAD:
            assert not line[name].on_generator
        elif line.voltage(part.standby) != DEAD:
            assert line[name].on_generator
    for gear in line.named(Switchgear):
        switches = [part for part in line.parts.values() if getattr(part, "gear", None) == gear]
        called = any(line.voltage(part.supply) == DEAD for part in switches)
        for each in (line[f"{gear}.0"], line[f"{gear}.1"]):
            assert each.running == (called and not each.failed and not each.tripped)
            seen["trip"] += each.tripped


def check_power(line, seen):
    """Each UPS in its turn takes what its source has left. What is given adds up to the load."""
    given, rating = line.direct_loads(), defaultdict(lambda: np.inf)
    for gear in line.named(Switchgear):
        rating[gear] = sum(each.p["rating"] for each in line.on_line(gear))
        assert given[gear] <= rating[gear]
    for name in line.named(Ups):
        ups, supply = line[name], line.parts[name].supply
        source, load = line.source(supply), line.asked_of(name) * line[name].live
        spare = rating[source] - given[source] if line.voltage(supply) != DEAD else 0.0
        taken = min(load + line.charger(name), spare)
        given[source] += taken
        assert (ups.load, ups.drain) == pytest.approx((load, load - taken), abs=1e-3)
        overloaded = load > 1.5 * ups.p["rating"]
        assert ups.live or spare < np.inf
        assert not overloaded or (ups.bypassed and not ups.on_battery)
        seen["overload"] += overloaded
        seen["shortfall"] += 0 < spare < load
        seen["in series"] += taken > 0 and line.parts[source].kind is Ups
    for gear in line.named(Switchgear):
        for each in line.on_line(gear):
            assert each.output == pytest.approx(given[gear] * each.p["rating"] / rating[gear])
    utilities = [line[f"{name}.bus"].drawn for name in line.named(Power)]
    assert utilities == pytest.approx([given[name] for name in line.named(Power)], abs=1e-3)
    supplied = sum(utilities) + line.data[Generators].output.sum() + line.data[Ups].drain.sum()
    used = line.data[Consumers].power.sum()
    assert (supplied, line.data[Power].power.sum()) == pytest.approx((used, used), abs=1e-3)


def trial(seed, seen):
    line = OneLine(seed)
    for _ in range(6):
        for second in range(30):
            ready = {gear: line.on_line(gear) for gear in line.named(Switchgear)}
            loads = line.step(upset=second == 0)
            now = [e.reason for e in line.data.log.entries if e.time == line.data.step.now.item()]
            for gear, generators in ready.items():
                # A closed transition may have just added to that load.
                if any(each.tripped for each in generators) and NO_BREAK not in now:
                    able = sum(each.p["rating"] for each in generators if not each.failed)
                    assert loads[gear] > able
        for name in line.parts:
            assert line[f"{name}.bus"].voltage == line.voltage(name)
            assert line[f"{name}.consumer"].fed == (line.voltage(name) >= DROPOUT)
        check_switches(line, seen)
        check_power(line, seen)


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.long)], ids=["few", "rest"]
)
def test_random_one_lines_agree_with_the_walk_and_conserve_power(seeds):
    seen = Counter()
    for seed in seeds:
        trial(seed, seen)
    assert all(seen[each] for each in ("trip", "overload", "shortfall", "in series")), seen


@pytest.mark.parametrize(
    ("units", "cause"),
    [
        ({"a": "12", "b": "23", "c": "31", "d": "34"}, r"in a circle: (\w) → \w → \w → \1\."),
        ({"a": "13", "b": "23"}, "a and b both feed 3"),
    ],
)
def test_a_one_line_that_is_no_forest_is_refused(units, cause):
    graph = Graph()
    for bus in "1234":
        graph.add(Buses, bus)
    for name, (supply, output) in units.items():
        graph.add(Ups, name, supply=supply, output=output)
    with pytest.raises(InputError, match=cause):
        Model(graph)
