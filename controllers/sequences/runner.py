"""Run a sequence in every member: time its conditions, command its points, and say why."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from collections.abc import Sequence as Many
from dataclasses import astuple

import numpy as np

from controllers.runner import Runner, is_due
from controllers.sequences.loop import Search, Tuning
from controllers.sequences.quantities import shown
from controllers.sequences.sequence import LOOP, MEASURE, SETPOINT, UNTIL, WHEN, Sequence
from controllers.sequences.terms import Frame, stack
from plant.base import units
from plant.base.arrays import INSTANT, Array, some
from plant.base.wording import span
from plant.points.point_list import Block
from plant.points.sensors import Sensors
from plant.points.table import Priority

# One step above the controllers, so that it wins while it is active; or one above an operator.
_LEVELS = {"automatic": Priority.AUTOMATIC - 1, "safety": Priority.OPERATOR - 1}
_CLOCK = "clock.time"
# A sequence that undoes its own condition this often has no steady state, and starts inactive.
_MOST_CHANGES = 4
# A loop is still moving if its error has kept one sign for this long [s], and would take its
# output through this share of its range in an hour.
_ONE_SIDED, _MOVING = 120.0, 0.02


class SequenceRunner(Runner):
    """Members' sequences share a `layout`. Its state is `memory`, with a row for each member."""

    controller: Sequence
    takes_over = True

    def __init__(
        self, members: Many[Sequence], sensors: Sensors, peers: Mapping[str, SequenceRunner]
    ) -> None:
        first, rows = members[0], len(members)
        super().__init__(first, first.name, first.period, sensors)
        self.members, self.peers, self.table = members, peers, sensors.table
        self.level, self.enabled = _LEVELS[first.priority], np.ones((rows, 1), bool)
        self.terms = {name: stack([m.terms[name] for m in members]) for name in first.terms}
        self.delay, self.release_delay, self.release_rate = _columns(
            (m.delay, m.release_delay, m.release_rate) for m in members
        )
        leaves = [each for term in self.terms.values() for each in term.walk()]
        self._watched = {each.value for each in leaves if each.operation == "active"}
        self._clocks = [name for name, wire in self.inputs.items() if wire.block.key == _CLOCK]
        self._is_timed = bool(self._clocks) or any(t.operation == "elapsed" for t in leaves)
        self._heeded: dict[str, Array] = {}

        def blank(columns: int = 1) -> Array:
            return np.full((rows, columns), np.nan)

        self.memory = {name: np.zeros((rows, 1), bool) for name in ("active", "blind", "holding")}
        self.memory |= {"active_from": blank(), "timing_from": blank()}
        for name, wire in self.outputs.items():
            self.memory[f"value.{name}"] = blank(len(wire.names))
            self.memory[f"overruled.{name}"] = np.zeros((rows, 1), bool)
        kept = (t for each in leaves if each.operation == "initial" for t in each.walk())
        self._kept = {
            t.value: len(t.equipment) or 1
            for t in kept
            if not t.parts and t.operation in ("point", "active")
        }
        self.memory |= {f"initial.{name}": blank(n) for name, n in self._kept.items()}
        if first.loop:
            self.sign, *tuning = _columns(astuple(m.loop) for m in members if m.loop)
            self.tuning, self._search = Tuning(*tuning), Search(rows)
            self.memory |= {name: blank() for name in ("integral", "error", "one_sided_from")}
        self._changes = np.zeros((rows, 1))
        self._defaults: dict[Block, Array] | None = None
        """While the start is being solved, what its points had before it took them."""

    def restrict(self, key: str, members: Array) -> None:
        self._heeded[key] = members

    def recall(self, name: str) -> Array:
        return self.memory[name]

    def get_state(self) -> dict[str, Array]:
        return {name: values.copy() for name, values in self.memory.items()}

    def set_state(self, state: Mapping[str, Array]) -> None:
        self.memory = {name: state[name].copy() for name in self.memory}

    def _level(self, block: Block) -> int:
        """Among the controllers' caps the lowest holds, and its own is one of them."""
        is_cap = block.point.lowest_wins and self.priority == Priority.AUTOMATIC
        return Priority.AUTOMATIC if is_cap else self.level

    def held(self, key: str) -> Array:
        block = self.table.points.blocks[key]
        return self.table.held(block, self._level(block), self.name)

    def switch(self, on: bool) -> None:
        """Start or stop it in every member. Stopping gives up its points, and resets a latch."""
        self.enabled = np.full(self.enabled.shape, on)
        if not on:
            for name, values in self.memory.items():
                self.memory[name] = np.full_like(values, np.nan if values.dtype == float else 0)
            for name in self.outputs:
                self._write(name)

    @property
    def has_work(self) -> bool:
        """Whether its scans could do anything."""
        return self.is_on

    def scan(self, now: float) -> bool:
        """Read, decide and write, if it is due. Returns whether it wrote anything."""
        if not (is_due(now, self.period) and self.is_on):
            return False
        memory = self.memory
        with np.errstate(all="ignore"):
            frame, before = self._frame(now), memory["active"]
            self._watch_readings(now, frame)
            if self._defaults is not None:
                before = self._begin()
            wish = self._would_change(frame)
            memory["timing_from"] = np.where(wish, np.fmin(memory["timing_from"], now), np.nan)
            if some(wish):
                delay = np.where(memory["active"], self.release_delay, self.delay)
                self._change(now - memory["timing_from"] > delay - INSTANT, now)
            active = memory["active"]
            if active is not before and some(ended := before & ~active):
                self._log_release(now, ended, frame)
            if not some(active | memory["holding"]):
                return False
            frame = self._with_memory(frame, now)
            values = {name: self._value(name, frame, now) for name in self.outputs}
            wrote = some(self._command(values))
            self._keep_initial(frame)
            if active is not before:
                self._log_start(now, active & ~before, frame)
            for name in self.outputs:
                self._watch_output(now, name)
            return wrote

    def _frame(self, now: float, exact: bool = False) -> Frame:
        readings = {}
        for name, wire in self.inputs.items():
            values = self.table.true(wire.block) if exact else self.sensors.read(wire.block, now)
            readings[name] = wire.gather(values) / wire.block.point.dimension.scale
        for name in self._watched:
            peer = self.peers.get(name)  # one that is not enabled has no runner
            readings[name] = peer.memory["active"] * 1.0 if peer else self.enabled * 0.0
        return self._with_memory(Frame(readings, {}, self.delay), now)

    def _with_memory(self, frame: Frame, now: float) -> Frame:
        """Until it is active, no time has elapsed and the initial readings are the present ones."""
        initial = {}
        for name in self._kept:
            kept = self.memory[f"initial.{name}"]
            initial[name] = np.where(np.isnan(kept), frame.readings[name], kept)
        return Frame(frame.readings, initial, np.fmax(now - self.memory["active_from"], 0.0))

    def _would_change(self, frame: Frame) -> Array:
        """Where the condition to start, or if it is active to stop, is known to hold."""
        when, latch = self.terms[WHEN].evaluate(frame), self.controller.latch
        if UNTIL not in self.terms:
            return (
                when == ~self.memory["active"]
                if not latch
                else (when == 1) & ~self.memory["active"]
            )
        until = self.terms[UNTIL].evaluate(frame) == 1
        if latch:
            return np.where(self.memory["active"], until & (when == 0), when == 1)
        return np.where(self.memory["active"], until, (when == 1) & ~until)

    def _change(self, where: Array, now: float) -> None:
        """Start or stop in the marked members."""
        memory = self.memory
        memory["active"] = memory["active"] ^ where
        memory["active_from"] = np.where(
            memory["active"], np.fmin(memory["active_from"], now), np.nan
        )
        for name in memory.keys() & {"timing_from", "integral", "error", "one_sided_from"}:
            memory[name] = np.where(where, np.nan, memory[name])

    def _value(self, name: str, frame: Frame, now: float) -> Array:
        """What an output should be while it is active, or NaN if that cannot be known."""
        if name != LOOP:
            return self.terms[name].evaluate(frame)
        memory, error = self.memory, self._error(frame)
        error = np.where(memory["active"], error, np.nan)
        integral = memory["integral"]
        # It takes over from what is in force: at its start, and after a bad reading or an override.
        follows = np.isnan(integral)
        if not self.outputs[LOOP].block.point.lowest_wins and some(memory[f"overruled.{LOOP}"]):
            follows = follows | self._overruled(LOOP).all(axis=1, keepdims=True)
        if some(follows):
            integral = np.where(follows, self.tuning.integral_for(self._output(), error), integral)
        memory["integral"], output = self.tuning.step(integral, error, self.period)
        kept_sign = error * memory["error"] > 0
        memory["one_sided_from"] = np.where(kept_sign, np.fmin(memory["one_sided_from"], now), now)
        memory["error"] = error
        return output

    def _error(self, frame: Frame) -> Array:
        return self.sign * (
            self.terms[MEASURE].evaluate(frame) - self.terms[SETPOINT].evaluate(frame)
        )

    def _in_force(self, name: str) -> Array:
        wire = self.outputs[name]
        return wire.gather(self.table.raw(wire.block))

    def _output(self) -> Array:
        """The loop's output as it stands: its own where that holds, or else what is in force."""
        own, is_cap = self.memory[f"value.{LOOP}"], self.outputs[LOOP].block.point.lowest_wins
        stands = ~np.isnan(own) if is_cap else ~np.isnan(own) & ~self._overruled(LOOP)
        in_force = self._in_force(LOOP).mean(axis=1, keepdims=True)
        return np.where(stands.any(axis=1, keepdims=True), own[:, :1], in_force)

    def _command(self, values: Mapping[str, Array], ramps: bool = True) -> Array:
        """Write what has changed, and return where. A value that is unknown stays as it was."""
        memory, active = self.memory, self.memory["active"]
        holding, changed = active.copy(), np.zeros(active.shape, bool)
        for name, wanted in values.items():
            point, old = self.outputs[name].block.point, memory[f"value.{name}"]
            scale = point.dimension.scale
            new = np.clip(wanted, point.low / scale, point.high / scale)
            new = np.where(
                np.isnan(new), old, np.rint(new) if point.dimension is units.NUMBER else new
            )
            if not active.all():
                new = np.where(active, new, self._ramped(name, old) if ramps else np.nan)
                holding |= ~np.isnan(new).all(axis=1, keepdims=True)
            differs = (new != old) & ~(np.isnan(new) & np.isnan(old))
            memory[f"value.{name}"] = new
            if some(differs) or self._is_safety_cap(name):
                changed |= differs.any(axis=1, keepdims=True) | (active & ramps)
                self._write(name)
        memory["holding"] = holding
        return changed

    def _keep_initial(self, frame: Frame) -> None:
        for name, values in frame.initial.items():
            self.memory[f"initial.{name}"] = np.where(self.memory["holding"], values, np.nan)

    def _is_safety_cap(self, name: str) -> bool:
        return self.outputs[name].block.point.lowest_wins and self.priority == Priority.SAFETY

    def _write(self, name: str) -> None:
        wire = self.outputs[name]
        values = self.memory[f"value.{name}"]
        if self._is_safety_cap(name):  # it keeps an operator from raising a cap, and raises none
            values = np.minimum(values, self._beneath(name))
        values = np.round(values * wire.block.point.dimension.scale, 10)
        rows = self._heeded.get(wire.block.key, np.ones(self.enabled.shape, bool))
        self.table.write(
            wire.block, *wire.scatter(values, rows), self._level(wire.block), self.name
        )

    def _weaker(self, name: str) -> Iterator[tuple[str, Array]]:
        """Each source that it beats on an output, from the weakest, with its values."""
        wire = self.outputs[name]
        level, scale = self._level(wire.block), wire.block.point.dimension.scale
        for priority, source in self.table.ranking(wire.block):
            if priority > level or (priority == level == self.level and source < self.name):
                yield source, wire.gather(self.table.held(wire.block, priority, source)) / scale

    def _beneath(self, name: str) -> Array:
        """What an output would go back to."""
        is_cap, found = self.outputs[name].block.point.lowest_wins, np.array(np.nan)
        for _, held in self._weaker(name):
            found = np.fmin(found, held) if is_cap else np.where(np.isnan(held), found, held)
        return np.where(np.isnan(found), self._in_force(name), found)

    def _ramped(self, name: str, old: Array) -> Array:
        """A step of the way back, or NaN on arriving."""
        stride = self.release_rate * self.period
        if np.isinf(stride).all() or self.outputs[name].block.point.dimension is units.NUMBER:
            return old * np.nan
        gap = self._beneath(name) - old
        return np.where(np.abs(gap) > stride * (1 + 1e-9), old + np.sign(gap) * stride, np.nan)

    def _overruled(self, name: str) -> Array:
        """The units where another's command holds. A cap that is lower meets its own."""
        wire, own = self.outputs[name], self.memory[f"value.{name}"]
        gap = (self._in_force(name) - own) * wire.block.point.dimension.scale
        differs = (gap if wire.block.point.lowest_wins else np.abs(gap)) > 1e-6
        return differs & self._heeded.get(wire.block.key, True)

    def shape_start(self) -> Array:
        """Move towards its part of the steady start, on true values and with its delays elapsed.

        Call it between solves of the plant, until it returns False for every member: it returns
        where it has moved, shaped (member, 1). A latch holds only if its condition still does.
        """
        memory = self.memory
        if self._defaults is None:
            self._defaults = {w.block: self.table.true(w.block) for w in self.outputs.values()}
            for block, true in self._defaults.items():
                default = self.table.held(block, Priority.DEFAULT, "")
                self._defaults[block] = np.where(np.isnan(default), true, default)
        self.sensors.data.gauge()
        with np.errstate(all="ignore"):
            frame = self._frame(0.0, exact=True)
            changes = self._would_change(frame)
            if self.controller.latch:
                changes = (self.terms[WHEN].evaluate(frame) == 1) != memory["active"]
            changes = changes & self.enabled & (self._changes < _MOST_CHANGES)
            self._changes = self._changes + changes
            self._change(changes, 0.0)
            values = {}
            for name in self.outputs:
                old = memory[f"value.{name}"]
                new = self._seek(frame) if name == LOOP else self.terms[name].evaluate(frame)
                values[name] = np.where(np.abs(new - old) <= 1e-9 * np.abs(old), old, new)
            moved = self._command(values, ramps=False)
            self._keep_initial(frame)
            return changes | moved

    def _seek(self, frame: Frame) -> Array:
        tuning, active, error = self.tuning, self.memory["active"], self._error(frame)
        size, own = np.abs(self.terms[SETPOINT].evaluate(frame)), self.memory[f"value.{LOOP}"]
        output = np.clip(self._output(), tuning.low, tuning.high)
        # It begins once the plant is solved with its output, and has no say under an override.
        free = active & ~np.isnan(own[:, :1]) & ~self._overruled(LOOP).all(axis=1, keepdims=True)
        output = self._search.step(tuning, output, np.where(free, error, np.nan), size)
        self.memory["integral"] = np.where(active, tuning.integral_for(output, error), np.nan)
        return output

    def _begin(self) -> Array:
        """The start takes the commands in force for defaults, but a sequence's are only lent."""
        for name, wire in self.outputs.items():
            held = ~np.isnan(self.held(wire.block.key))
            if self._defaults and some(~np.isnan(self.memory[f"value.{name}"])):
                self.table.write(wire.block, self._defaults[wire.block], held, Priority.DEFAULT, "")
        self._defaults = None
        return np.zeros(self.enabled.shape, bool)

    def pending(self, now: float) -> dict[str, Array]:
        memory, active = self.memory, self.memory["active"]
        with np.errstate(all="ignore"):
            frame = self._frame(now)
            found = {
                "is about to act": self._would_change(frame),
                "is still handing back": memory["holding"] & ~active,
            }
            if self._is_timed:
                found["has more to do as time passes"] = self._changes_with_time(frame, now)
            if LOOP in self.outputs:
                tuning, output = self.tuning, memory[f"value.{LOOP}"][:, :1]
                to = output + 3600 * tuning.integral_gain * memory["error"]
                moves = np.abs(np.clip(to, tuning.low, tuning.high) - output)
                found["is still moving its loop's output"] = (
                    (moves > _MOVING * (tuning.high - tuning.low))
                    & (now - memory["one_sided_from"] >= _ONE_SIDED)
                    & ~memory[f"overruled.{LOOP}"]
                )
        return {f"the sequence {self.name} {words}": where for words, where in found.items()}

    def _changes_with_time(self, frame: Frame, now: float) -> Array:
        """Where time alone would change what it does: a day on, or past any number in it."""
        active, found = self.memory["active"], np.zeros(self.enabled.shape, bool)
        numbers = [
            t.value for e in self.terms.values() for t in e.walk() if t.operation == "number"
        ]
        since = [frame.elapsed, *[now] * bool(self._clocks)]
        waits = [
            86400.0,
            *(n - t + past for n in numbers for t in since for past in (0, self.period)),
        ]
        acts = self._acts(frame)
        for wait in (np.clip(each, 0.0, 86400.0) for each in waits if np.any(each > 0)):
            clocks = {name: frame.readings[name] + wait for name in self._clocks}
            later = Frame(
                {**frame.readings, **clocks}, frame.initial, frame.elapsed + wait * active
            )
            found |= self._would_change(later)
            for then, present in zip(self._acts(later), acts, strict=True):
                found |= active & (np.abs(then - present) > 0).any(axis=1, keepdims=True)
        return found

    def _acts(self, frame: Frame) -> list[Array]:
        """What it writes, and where its loop would take the output in an hour."""
        found = []
        for name, wire in self.outputs.items():
            point = wire.block.point
            if name == LOOP:
                to = self.memory[f"value.{LOOP}"] + 3600 * self.tuning.integral_gain * self._error(
                    frame
                )
                found.append(np.clip(to, self.tuning.low, self.tuning.high))
            else:
                value = self.terms[name].evaluate(frame) * point.dimension.scale
                found.append(np.clip(value, point.low, point.high))
        return found

    def _log(self, now: float, member: int, names: Many[str], action: str, reason: str) -> None:
        where = np.zeros((len(self.enabled), len(names) or 1), bool)
        where[member] = True
        self.sensors.data.log.add(now, where, self.name, names, action, reason, {}, whole_site=True)

    def _because(self, member: int, name: str, frame: Frame, words: str = "") -> str:
        """A term as this member's file has it, and the readings that give it its value."""
        seen = list(dict.fromkeys(self.terms[name].witnesses(frame, member)))
        text = self.members[member].terms[name].text + words
        return f"{text}: {', '.join(seen[:8])}" if seen else text

    def _log_start(self, now: float, where: Array, frame: Frame) -> None:
        for member in np.flatnonzero(where).tolist():
            delay = self.members[member].delay
            reason = self._because(member, WHEN, frame, f" for {span(delay)}" * (delay > 0 < now))
            if not self.outputs:
                self._log(now, member, (), "became active", reason)
            for name, wire in self.outputs.items():
                point, value = wire.block.point, self.memory[f"value.{name}"][member, 0]
                action = f"set {point.name} to {shown(value, point.dimension)}"
                if name == LOOP:
                    action = f"began to modulate {point.name} from {shown(value, point.dimension)}"
                if math.isnan(value):
                    action = f"has no value yet for {point.name}"
                others = [s for s, v in self._weaker(name) if s and not np.isnan(v[member]).all()]
                action += f", over {' and '.join(others)}" * bool(others and not point.lowest_wins)
                self._log(now, member, wire.names, action, reason)

    def _log_release(self, now: float, where: Array, frame: Frame) -> None:
        for member in np.flatnonzero(where).tolist():
            own = self.members[member]
            words = f" for {span(own.release_delay)}" * (own.release_delay > 0)
            name, words = (UNTIL, words) if UNTIL in self.terms else (WHEN, f" is not so{words}")
            reason = self._because(member, name, frame, words)
            verb = "released" if math.isinf(own.release_rate) else "began to release"
            if not self.outputs:
                self._log(now, member, (), "became inactive", reason)
            for wire in self.outputs.values():
                self._log(now, member, wire.names, f"{verb} {wire.block.point.name}", reason)

    def _watch_readings(self, now: float, frame: Frame) -> None:
        """Log when any reading goes bad, and when all are good again."""
        blind = np.zeros(self.enabled.shape, bool)
        for name in self.inputs:
            blind |= np.isnan(frame.readings[name].sum(axis=1, keepdims=True))
        before, self.memory["blind"] = self.memory["blind"], blind
        for member in np.flatnonzero(blind != before).tolist():
            bad = [
                f"{wire.names[unit]}.{wire.block.point.name}"
                for name, wire in self.inputs.items()
                for unit in np.flatnonzero(np.isnan(frame.readings[name][member]))
            ]
            more = f" and {len(set(bad)) - 1} more" * (len(set(bad)) > 1)
            if bad:
                reason = f"no good reading of {bad[0]}{more}"
                self._log(now, member, (), "holding whatever it cannot decide", reason)
            else:
                self._log(now, member, (), "back in control", "every reading is good again")

    def _watch_output(self, now: float, name: str) -> None:
        """Log when another's command holds in place of its own, and when that ends."""
        wire, units_lost = self.outputs[name], self._overruled(name)
        lost, before = units_lost.any(axis=1, keepdims=True), self.memory[f"overruled.{name}"]
        self.memory[f"overruled.{name}"], point = lost, wire.block.point
        for member in np.flatnonzero((lost != before) & self.memory["holding"]).tolist():
            if not lost[member, 0]:
                self._log(
                    now, member, wire.names, f"has {point.name} again", "nothing overrules it"
                )
                continue
            marked = np.flatnonzero(units_lost[member])
            building, unit = divmod(int(wire.columns[marked[0]]), wire.units)
            plant = member * wire.buildings + building
            priority, source, value = self.table.sources(wire.block, plant, unit)[0]
            who = "an operator" if priority == Priority.OPERATOR else source
            reason = f"{who} holds it at {shown(value / point.dimension.scale, point.dimension)}"
            names = [wire.names[each] for each in marked]
            self._log(now, member, names, f"is overruled on {point.name}", reason)


def sequence_runners(members: Many[Many[Sequence]], sensors: Sensors) -> list[SequenceRunner]:
    """A runner for each of the members' sequences, in the order in which they scan."""
    runners: dict[str, SequenceRunner] = {}
    for same in zip(*members, strict=True):
        runners[same[0].name] = SequenceRunner(same, sensors, runners)
    return list(runners.values())


def _columns(rows: Iterable[tuple[float, ...]]) -> Array:
    """Each member's numbers, as one array shaped (member, 1) for each."""
    return np.array(list(rows), float).T[..., None]
