"""Isolate what leaks, in an order that never runs a powered rack dry, and latch.

    tray     one tray's sensor is wet           power that tray off
    rack     the rack's, several trays', or     cap it, power it off, and shut its valve
             an operator's `isolate`
    section  two independent signals, or an     power all its racks off, and only then shut it
             operator's `isolate`

A sensor is believed once it has been read wet for `confirm_time`, and so is a loss or an `isolate`.
Only the time between two wet readings counts, so a shorter blip does nothing at any scan period.
That time fades over a minute of dry readings, so a sensor that keeps flickering adds up.

At most `max_racks` racks in ten minutes are acted on by their own sensors alone. More are a faulty
panel or a flood. They are withheld, with an alarm, until there is a second signal (a recent loss of
fluid, or a floor that did not turn wet at the same moment), or an operator's `isolate`.
What is read from a leak panel's own device is no second signal.

A section's signals are a wet floor that no isolated rack explains, a recent loss of fluid
(`loss_watch.py`), and a leaking rack's valve that has not shut. One alone raises an alarm.

A leaking rack's valve sets off together with the power-off if the rack will be off before the valve
has made a tenth of a stroke. A faster valve waits for the rack to be off, as any does with
`valve_waits`, or where nothing leaks. If that is not confirmed within `power_off_timeout`, the
valve is shut anyway, with an alarm.

Nothing comes back until a `reset`, and then the flow must be seen before the power. A sensor with
no good reading raises an alarm and isolates nothing.

A valve cannot stop what is already behind it. With a CDU in the rack, that is the CDU's whole loop:
all that isolation does for it is to stop its pump and its make-up.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from controllers.base import BuiltIn, ControllerSpec, Scan
from controllers.loss_watch import LATELY
from plant.base.arrays import INSTANT, Array, some, total
from plant.base.spec import key
from plant.base.units import FLOW, NUMBER, POWER, TIME
from plant.cooling.section import around_shut, section_of_rows

# A reading may be lost with its sensor, its controller's power or the network.
UNSEEING = "ALARM: cannot see a leak"
_NORMAL, _POWERING_OFF, _SHUT, _REOPENING = range(4)
# A valve that is open less than this is shut [%].
_SEATED = 0.5
# The share of a stroke that a valve may make while its rack is still on.
_HEAD_START = 0.1
# A sensor's wet time fades in this long [s]. Each wet spell ends with this share of `confirm_time`
# added, since one that is read only once has no length.
_FADES, _PER_SPELL = 60.0, 0.25
# Sensors that turn wet within this long [s] of each other may share a fault.
_SAME_MOMENT = 4.0
# What is confirmed: each input, with the reading from which it is on. A rack's own come first.
_OF_RACK = (("wet", 0.5), *(("trays", n) for n in (1, 2, 3, 4)))
_OTHERS = ("floor", "rack_asked", "asked", "water_lost", "coolant_lost")
_SIGNALS = (*_OF_RACK, *((name, 0.5) for name in _OTHERS))


class _Signals(NamedTuple):
    """An array for each signal. A rack's own sensors are shaped (plant, sensor, rack)."""

    rack: Array
    floor: Array
    rack_asked: Array
    asked: Array
    water_lost: Array
    coolant_lost: Array

    @classmethod
    def split(cls, joined: Array, scan: Scan) -> _Signals:
        sizes = [len(_OF_RACK) * scan.wet.shape[1], *(getattr(scan, n).shape[1] for n in _OTHERS)]
        rack, *others = np.split(joined, np.cumsum(sizes[:-1]), axis=1)
        return cls(rack.reshape(len(rack), len(_OF_RACK), -1), *others)


class LeakSpec(ControllerSpec):
    """Powers off and isolates whatever leaks."""

    tray: bool = key(True, "Power off a tray that leaks.")
    rack: bool = key(True, "Isolate a rack that leaks.")
    section: bool = key(True, "Isolate a section on two independent signals.")
    trays_to_isolate: int = key(2, "Leaking trays that isolate their rack.", None, 1, 4)
    confirm_time: float = key("2 s", "A sensor must be wet for this long.", TIME, "0 s", "1 min")
    max_racks: int = key(
        3, "The most racks in 10 min that it acts on with no second signal.", None, 1, 100_000
    )
    power_off_timeout: float = key("10 s", "Before it shuts a valve anyway.", TIME, "0 s", "1 h")
    valve_timeout: float = key("100 s", "For a valve to shut, or to open.", TIME, "1 s", "1 h")
    valve_waits: bool = key(False, "Even a slow valve waits until its rack is off.")


class Leak(BuiltIn):
    name = "leak"
    spec = LeakSpec
    priority = "safety"
    inputs = {
        "wet": "rack.leak",
        "trays": "rack.tray_leaks",
        "floor": "aisle.leak",
        "asked": "section.isolate",
        "rack_asked": "rack.isolate",
        "powered": "rack.powered",
        "power": "rack.power",
        "position": "valve.position",
        "flow": "rack.flow",
        "set_flow": "valve.flow_setpoint",
        "section_position": "section.position",
        "water_lost": "fill.losing",
        "coolant_lost": "coolant_fill.losing",
        "resets": "rack.resets",
        "section_resets": "section.resets",
    }
    outputs = {
        "cap": "rack.power_cap",
        "enable": "rack.enable",
        "trays_off": "rack.trays_off",
        "valve": "valve.shutoff",
        "cdu": "cdu.enable",
        "section": "section.shutoff",
        "network": "network.enable",
    }
    nameplate = {
        "rated": ("rack.power", POWER),
        "usual_flow": ("rack.flow", FLOW),
        "ring": ("primary.ring", NUMBER),
        "row_cdus": ("cdu.kind", NUMBER),
        "stroke": ("valve.stroke_time", TIME),
        "power_off_time": ("rack.power_off_time", TIME),
    }
    state = {
        **dict.fromkeys(("latched", "section_latched", "busy", "blind", "floor_blind"), False),
        **dict.fromkeys(("wet", "floor", "explained", "unconfirmed", "stuck", "dry"), False),
        **dict.fromkeys(("stage", "since", "trays_off", "resets", "section_resets"), 0.0),
        **dict.fromkeys(("early", "was_wet", "suspect", "floor_confirmed"), False),
        **{"seen_off": False, "seated": False, "doubted_for": 0.0},
        **dict.fromkeys(("told", "section_told", "section_withheld"), False),
        **dict.fromkeys(("wet_for", "wet_from", "spell_from", "counted_for", "withheld_for"), 0.0),
    }
    latched: Array
    section_latched: Array
    stage: Array
    since: Array
    trays_off: Array
    stuck: Array
    early: Array
    was_wet: Array
    wet_for: Array
    wet_from: Array
    spell_from: Array
    counted_for: Array
    """How much longer [s] each rack counts against `max_racks`."""
    withheld_for: Array
    """How much longer [s] each needs a second signal."""
    doubted_for: Array
    """How much longer [s] its floor is no second signal."""
    seen_off: Array
    seated: Array
    """What was last seen of an isolated rack and its valve. A lost reading undoes neither."""
    told: Array
    section_told: Array
    """A person's word to isolate, given at the controller itself. The next scan takes it."""
    on_panel: Mapping[str, Array] = {}
    with_floor: Mapping[str, Array] = {}
    """By input, the units that are read from the same device as a rack's sensor, or a floor's."""

    def step(self, scan: Scan) -> dict[str, Array]:
        watched = (scan.wet, scan.trays, *(getattr(scan, name) for name in _OTHERS))
        signals = np.concatenate(watched, axis=1) != 0
        if not (some(signals) or some(self.busy)):
            return {}
        rows = scan.floor.shape[1]
        section_of = section_of_rows(rows, scan.asked.shape[1])
        per_row = scan.wet.shape[1] // rows
        # A reset that came while nothing was latched must not clear what latches later.
        reset = (scan.resets > self.resets) & self.busy
        section_reset = (scan.section_resets > self.section_resets) & self.busy
        self.resets: Array = np.fmax(self.resets, scan.resets)
        self.section_resets: Array = np.fmax(self.section_resets, scan.section_resets)

        was_early = self.early
        confirmed = self._confirm(scan)
        asked = self._judge_racks(scan, reset, confirmed)
        self._judge_sections(scan, section_reset, section_of, confirmed)
        doomed = self._with_stranded(self.section_latched)[:, section_of]
        section_open = scan.section_position[:, section_of].repeat(per_row, axis=1) > 99
        wanted = self.latched | doomed.repeat(per_row, axis=1)
        self._sequence(scan, wanted, asked, section_open, was_early)

        shut = self.is_shut
        row_off = doomed & shut.reshape(-1, rows, per_row).all(axis=2)
        waiting = _any_in_section(doomed & ~row_off, section_of).any(axis=1, keepdims=True)
        cdus = (
            row_off.repeat(self.row_cdus.shape[1] // rows, axis=1) if self.row_cdus.any() else shut
        )
        # A row's air coil has its section's water, so its network rack waits for that.
        no_water = doomed | ~(scan.section_position[:, section_of] > 99)
        dark = (self.stage >= _SHUT).reshape(-1, rows, per_row).all(axis=2)
        timers = (self.wet_for, self.withheld_for, self.stage, self.trays_off)
        active = np.concatenate((signals, *(each > 0 for each in timers), self.section_latched), 1)
        self.busy: Array = total(active) > 0
        was_shut = scan.section_position < 100
        return {
            "cap": np.where((self.stage == _POWERING_OFF) | shut, 0.0, np.nan),
            "enable": np.where(self.stage > _NORMAL, 0.0, np.nan),
            "trays_off": np.where(self.trays_off > 0, self.trays_off, np.nan),
            "valve": np.where(shut | self.early, 1.0, np.nan),
            "cdu": np.where(cdus, 0.0, np.nan),
            "network": np.where(no_water & dark, 0.0, np.nan),
            "section": np.where(self.section_latched & (~waiting | was_shut), 1.0, np.nan),
        }

    def pending(self, now: float) -> dict[str, Array]:
        reopening = (self.stage == _REOPENING) & ~self.dry
        timing = (self.stage > _NORMAL) & (now - self.since < self.valve_timeout + self.scan)
        confirming = total(self.was_wet & (self.wet_for < self.confirm_time - INSTANT)) > 0
        return {"the leak controller has not finished": reopening | timing | confirming}

    @property
    def is_shut(self) -> Array:
        """The racks that have been powered off, and whose valves have been told to shut."""
        return self.stage == _SHUT

    @property
    def together(self) -> Array:
        """The racks whose valve need not wait for them to be off."""
        slow = self.power_off_time <= _HEAD_START * self.stroke
        return slow & np.logical_not(self.valve_waits)

    def _confirm(self, scan: Scan) -> _Signals:
        """The signals that are on, and have been for long enough."""
        read = [getattr(scan, name) - least for name, least in _SIGNALS]
        gaps = [
            np.broadcast_to(scan._reading_interval(name), getattr(scan, name).shape)
            for name, _ in _SIGNALS
        ]
        margin, gap = np.concatenate(read, axis=1), np.concatenate(gaps, axis=1)
        wet, needed = margin >= 0, self.confirm_time
        gained = np.where(wet, gap, np.minimum(gap, _PER_SPELL * needed))
        faded = needed * scan.dt / _FADES * ~(wet | self.was_wet)
        most = (1 + _PER_SPELL) * needed
        began = np.where(self.was_wet | (self.wet_for > 0), self.wet_from, scan.time)
        self.wet_for = np.clip(self.wet_for + gained * self.was_wet - faded, 0.0, most)
        self.spell_from = np.where(self.was_wet, self.spell_from, scan.time) * wet
        self.was_wet, self.wet_from = wet, began * (wet | (self.wet_for > 0))
        return _Signals.split(self._confirmed, scan)

    @property
    def _confirmed(self) -> Array:
        return self.was_wet & (self.wet_for >= self.confirm_time - INSTANT)

    def _independent(self, name: str, signal: Array) -> Array:
        """Where a signal is on, and no rack's sensor shares its device."""
        return signal & np.logical_not(self.on_panel.get(name, False))

    def _for_section(self, name: str, signal: Array) -> Array:
        """Nor any floor's."""
        return self._independent(name, signal) & np.logical_not(self.with_floor.get(name, False))

    def _seconded(self, scan: Scan, confirmed: _Signals) -> Array:
        """The racks that have a second signal.

        A floor is none if it turned wet with the rack, either at first or in its present spell,
        until it has been dry for ten minutes.
        """

        def per_rack(values: Array) -> Array:
            return values.repeat(scan.wet.shape[1] // values.shape[1], axis=1)

        flooded, water, coolant = (
            per_rack(self._independent(name, getattr(confirmed, name)))
            for name in ("floor", "water_lost", "coolant_lost")
        )
        doubted_for = np.maximum(self.doubted_for - scan.dt, 0.0) * (self.withheld_for > 0)
        doubted = flooded & (doubted_for > 0)
        for since in (self.wet_from, self.spell_from) if some(flooded) else ():
            began = _Signals.split(np.where(self._confirmed, since, np.nan), scan)
            apart = np.abs(np.fmin.reduce(began.rack, axis=1) - per_rack(began.floor))
            doubted = doubted | (apart <= _SAME_MOMENT)
        self.doubted_for = np.where(doubted, LATELY, doubted_for)
        return (flooded & ~doubted) | water | coolant

    def _admit(self, scan: Scan, reset: Array, calls: Array, seconded: Array, word: Array) -> Array:
        """Which racks may be acted on, of those whose sensors `calls` for it."""
        acted = ((self.latched | (self.trays_off > 0)) & (calls | ~reset)) | word
        counted_for = np.maximum(self.counted_for - scan.dt, 0.0) * acted
        waiting = (self.withheld_for > scan.dt) & (calls | ~reset)
        new = calls & ~(acted | seconded | waiting)
        room = self.max_racks - total(counted_for > 0)
        alone = new & (np.cumsum(new, axis=1) <= room)
        admitted = acted | alone | (calls & seconded)

        withheld = calls & ~admitted
        self.counted_for = np.where(alone, LATELY, counted_for)
        left = (self.withheld_for - scan.dt) * (waiting & ~admitted)
        self.withheld_for = np.where(withheld, LATELY, left)
        stirring = _Signals.split(self.was_wet | (self.wet_for > 0), scan).rack.any(axis=1) & ~acted
        many = stirring & ~admitted & (total(stirring) > room) & (self.rack | self.tray)
        suspect = many | (self.withheld_for > 0)
        reason = "too many racks are wet at once: a faulty panel, or a flood"
        scan.log(suspect & ~self.suspect, "ALARM: the leak inputs are suspect", reason, "wet")
        reason = "that needs a second signal, or an operator's word"
        scan.log(withheld & ~waiting, "ALARM: wet, and not isolated", reason, "wet")
        self.suspect: Array = suspect
        return admitted

    def _judge_racks(self, scan: Scan, reset: Array, confirmed: _Signals) -> Array:
        """Returns those that are isolated because an operator asks."""
        self.watch_input(scan, np.isnan(scan.wet + scan.trays), "a leak sensor", UNSEEING, "wet")
        scan.log((scan.wet > 0.5) & ~self.wet, "ALARM: leak", "the sensor in its pan is wet", "wet")
        self.wet: Array = scan.wet > 0.5
        # What is still wet when it is reset needs no confirming.
        again = reset & (self.latched | (self.trays_off > 0))
        wet, trays = confirmed.rack[:, 0] | (again & self.wet), confirmed.rack[:, 1:].sum(axis=1)
        asked = confirmed.rack_asked | (again & (scan.rack_asked > 0.5))
        word, self.told = self.told | self._independent("rack_asked", asked), self.told & False
        trays = np.where(again, np.floor(np.fmax(scan.trays, 0.0)), trays)
        leaks, drips = self.rack & (wet | (trays >= self.trays_to_isolate)), trays * self.tray
        calls = leaks | (drips > 0) | asked
        admitted = self._admit(scan, reset, calls, self._seconded(scan, confirmed), word)
        leaks, asked = leaks & admitted, word | (asked & admitted)
        stays = leaks | asked | ((drips > 0) & admitted & ~self.latched)
        _log_reset(scan, again, stays, "wet")
        trays_off = np.maximum(self.trays_off * ~reset, drips * admitted)
        reason = "the sensor is wet in {n:.0f} of its trays"
        scan.log(trays_off > self.trays_off, "ALARM: powered a tray off", reason, "wet", n=trays)
        self.trays_off = trays_off
        self.early = (self.early & ~reset) | (leaks & self.together)
        self.latched = (self.latched & ~reset) | leaks | asked
        return asked

    def _judge_sections(
        self, scan: Scan, reset: Array, section_of: Array, confirmed: _Signals
    ) -> None:
        floor, blind = confirmed.floor, np.isnan(scan.floor)
        scan.log((scan.floor > 0.5) & ~self.floor, "ALARM: leak", "the floor is wet", "floor")
        scan.log(blind & ~self.floor_blind, UNSEEING, "no good reading of the floor", "floor")
        turned_wet = floor & ~self.floor_confirmed
        self.floor: Array = scan.floor > 0.5
        self.floor_confirmed: Array = floor
        self.floor_blind: Array = blind

        def in_row(racks: Array) -> Array:
            return np.broadcast_to(racks, scan.wet.shape).reshape(*floor.shape, -1).sum(axis=2) > 0

        stuck = in_row(self.stuck & self.latched)
        lost = self._for_section("water_lost", confirmed.water_lost)
        if self.row_cdus.any():
            lost = lost | self._for_section("coolant_lost", confirmed.coolant_lost)
        # A rack explains a floor that got wet before its valve had shut, for as long as the loss
        # that it caused still counts as recent.
        open_still = in_row(self.latched & ~(scan.position < _SEATED))
        lately = in_row(self.latched & (scan.time - self.since < self.valve_timeout + 1.5 * LATELY))
        self.explained: Array = floor & ((turned_wet & open_still) | (self.explained & lately))
        stuck_apart = in_row(self._for_section("position", self.stuck & self.latched))
        agree = (lost & (stuck | (floor & ~self.explained))) | (floor & stuck_apart)
        proven = self.section & _any_in_section(agree, section_of)
        request = confirmed.asked | (reset & self.section_latched & (scan.asked > 0.5))
        asked = self.section_told | self._for_section("asked", request)
        self.section_told = self.section_told & False
        _log_reset(scan, reset & self.section_latched, proven | asked, "section")
        was = self.section_latched
        scan.log(
            proven & ~was,
            "ALARM: isolating the section",
            "two independent signals agree",
            "section",
        )
        scan.log(asked & ~proven & ~was, "isolating the section", "an operator asked", "section")
        self.section_latched = (was & ~reset) | proven | asked
        withheld = request & ~self.section_latched
        reason = "the request comes from a leak panel, so it needs an operator's word"
        scan.log(withheld & ~self.section_withheld, "ALARM: not isolated", reason, "section")
        self.section_withheld: Array = withheld

    def _with_stranded(self, sections: Array) -> Array:
        """On a ring, whatever lies between two shut sections loses its water too."""
        after, before = around_shut(sections)
        return sections | (after & before & (self.ring > 0))

    def _sequence(
        self, scan: Scan, wanted: Array, asked: Array, section_open: Array, was_early: Array
    ) -> None:
        stage, waited = self.stage, scan.time - self.since
        off = (scan.powered == 0) & (scan.power < 0.02 * self.rated)
        flowing = section_open & ((scan.position > _SEATED) | (scan.set_flow == 0))
        flowing &= scan.flow > 0.8 * self.usual_flow
        begins = wanted & ((stage == _NORMAL) | (stage == _REOPENING))
        shuts = wanted & (stage == _POWERING_OFF) & (off | (waited >= self.power_off_timeout))
        reopens = ~wanted & ((stage == _POWERING_OFF) | (stage == _SHUT))
        ends = ~wanted & (stage == _REOPENING) & flowing & (waited >= self.valve_timeout)
        moves = (begins, shuts, reopens, ends)
        self.stage = np.select(moves, (_POWERING_OFF, _SHUT, _REOPENING, _NORMAL), stage)
        self.since = np.where(np.logical_or.reduce(moves), scan.time, self.since)

        shut = self.is_shut
        sets_off = self.early & ~was_early & (stage != _SHUT)
        on = (scan.powered > 0) | (scan.power >= 0.02 * self.rated)
        self.seen_off = shut & (off | (self.seen_off & ~on))
        self.seated = shut & np.where(np.isnan(scan.position), self.seated, scan.position < _SEATED)
        unconfirmed = shut & ~self.seen_off
        stuck = shut & ~shuts & (waited >= self.valve_timeout) & ~self.seated
        dry = (self.stage == _REOPENING) & ~reopens & (waited >= self.valve_timeout)
        for where, action, reason in (
            (begins & self.latched & ~asked, "powering it off", "it leaks"),
            (begins & asked, "powering it off", "an operator asked"),
            (begins & ~self.latched, "powering it off", "its section is to be shut"),
            (sets_off, "shutting its valve", "the rack will be off long before that is shut"),
            (shuts & off & ~self.early, "shutting its valve", "it is off"),
            (
                unconfirmed & ~self.unconfirmed,
                "ALARM: shutting its valve anyway",
                "it is not confirmed off",
            ),
            (stuck & ~self.stuck, "ALARM: its valve has not shut", "its time is up"),
            (reopens, "opening its valve", "its latch is clear"),
            (dry & ~self.dry, "ALARM: keeping it off", "its flow has not come back"),
            (ends, "powering it on", "its water is back"),
        ):
            scan.log(where, action, reason, "wet")
        self.unconfirmed: Array = unconfirmed
        self.stuck = stuck
        self.dry: Array = dry


def _log_reset(scan: Scan, reset: Array, stays: Array, on: str) -> None:
    scan.log(reset & ~stays, "cleared its latch", "it was reset", on)
    scan.log(reset & stays, "kept its latch", "it was reset, but is still wet or asked for", on)


def _any_in_section(rows: Array, section_of: Array) -> Array:
    starts = np.flatnonzero(np.diff(section_of, prepend=-1))
    return np.logical_or.reduceat(rows, starts, axis=1)
