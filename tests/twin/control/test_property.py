"""Armed control against another writer, blips, leaks, dropouts and restarts, in a seeded order.

The devices judge each write as it arrives, so that nothing here rests on the machine's speed.
"""

import asyncio
import random
import struct
import time
from collections import Counter, defaultdict
from contextlib import AsyncExitStack
from functools import partial
from math import inf
from time import monotonic

import pytest

import twin
from tests.twin.control.devices import command, controlled, controller, plc, redfish, sensor
from tests.twin.field.devices import until
from tests.twin.served import PATIENCE
from twin.control import writer
from twin.field import poller

SUPPLY, BEAT, MAINS, POWER, VALVE, CAP = 0, 1, 2, 20, 30, 40
RACKS, LIMIT, CONFIRM, SAME_MOMENT = 8, 3, 2.0, 4.0
# The inputs, from address `INPUTS` on. Each kind but the first is on the panel or another device.
INPUTS, FLOOR, LOSING = 100, "A01.aisle.leak", "A.fill.losing"
LEAKS, ASKS = ([f"A01{n + 1}.rack.{name}" for n in range(RACKS)] for name in ("leak", "isolate"))
SECONDS = (ASKS, [FLOOR], [LOSING], ["A.section01.isolate"])
SIGNALS = [name for names in (LEAKS, *SECONDS) for name in names]
# Where each of the first racks has its cap: on BACnet, the object and the other writer's priority.
KINDS = ("modbus", "modbus", "redfish", "same priority", "lower priority", "no priorities")
BACNET = {3: ("ANALOG_OUTPUT", 0, 9), 4: ("ANALOG_OUTPUT", 1, 12), 5: ("ANALOG_VALUE", 0, 16)}
READ, WRITE = (12, 14), 15


class World:
    """A row's devices, with the cap that the other system means each rack to have."""

    def __init__(self, seed, sensors, other, bms, plain, chassis):
        self.rng, self.plc, self.chassis = random.Random(seed), sensors, chassis
        self.devices = {3: bms, 4: bms, 5: plain}
        self.theirs, self.ours = [100.0] * len(KINDS), defaultdict(list)
        self.on_until, self.blipped = dict.fromkeys(SIGNALS, 0.0), set()
        self.panel = {*LEAKS}.union(*(names for names in SECONDS if self.rng.random() < 0.5))
        self.other, self.seconded = other, set()
        other.answer = partial(self._sampled, other, other.answer)
        self.down, self.requests, self.hidden_reads = {}, 0, 0
        self.faults, self.tally = [], Counter()
        self._plc_answer = partial(self._sampled, sensors, sensors.answer)
        sensors.answer = self._modbus
        chassis.meddle = self._redfish
        plain.lose_priorities()
        for device in (bms, plain):
            self._relay(device)

    def rows(self):
        url, (bms, _, plain) = f"{self.plc.url}/1", self.devices.values()
        caps = [f"{url}/holding/{CAP}", f"{url}/holding/{CAP + 1}", self.chassis.url]
        caps += [f"{bms.url}/ao,0", f"{bms.url}/ao,1", f"{plain.url}/av,0"]
        rows = [sensor("A.primary.supply_temp", f"{url}/input/{SUPPLY}")]
        rows.append(command("site.clock.heartbeat", f"{url}/holding/{BEAT}"))
        rows.append(command("A.section01.shutoff", f"{url}/coil/{MAINS}"))
        for address, name in enumerate(SIGNALS, INPUTS):
            device = self.plc if name in self.panel else self.other
            rows.append(sensor(name, f"{device.url}/1/discrete/{address}"))
        for n in range(RACKS):
            rows.append(command(f"A01{n + 1}.rack.enable", f"{url}/coil/{POWER + n}"))
            rows.append(command(f"A01{n + 1}.valve.shutoff", f"{url}/coil/{VALVE + n}"))
        for n, source in enumerate(caps):
            scale = 1 if n in BACNET else 0.01
            rows.append(command(f"A01{n + 1}.rack.power_cap", source, scale=scale, min=10))
        return rows

    def _written(self, rack, value):
        self.tally["cap writes"] += 1
        self.ours[rack].append(value)
        if value > self.theirs[rack] + 1e-3:
            self.faults.append(f"{KINDS[rack]}: wrote {value} over {self.theirs[rack]}")

    def _sampled(self, device, answer, unit, pdu):
        """A blip's last reading is answered late, which makes the blip look longer."""
        now, ends = monotonic(), self.on_until.values()
        device.words |= {address: now < end for address, end in enumerate(ends, INPUTS)}
        if pdu[0] == 2 and any(0 < end - now < 0.1 for end in ends):
            time.sleep(0.2)
        return answer(unit, pdu)

    def _modbus(self, unit, pdu):
        """In a dropout, a request is lost, or is carried out and its answer is lost."""
        self.requests += 1
        function, address = struct.unpack(">BH", pdu[:3])
        words, down = self.plc.words, self.down.get(self.plc)
        answer = self._plc_answer(unit, pdu) if down != "request" else None
        if answer and function == 16 and address >= CAP:
            self._written(address - CAP, words[address] / 100)
        alone = self.isolated - self.seconded
        if not alone <= self.leaking or len(alone) > LIMIT:
            self.faults.append(f"isolated {alone}, with {self.leaking} leaking")
        if words[MAINS] and not self.is_proven:
            self.faults.append("shut the section")
        return bytes((function | 0x80, 11)) if down else answer

    def _redfish(self, asked):
        if asked and self.down.get("redfish") != "request":
            self._written(2, asked["SetPoint"] / 100)
        return self.down.get("redfish")

    def _relay(self, device):
        def asked(apdu):
            self.requests += 1
            if self.down.get(device) == "request":
                return bytes((0x71, apdu[2], 9))
            rack = 5 if device is self.devices[5] else 3 + apdu[8]
            if apdu[3] == WRITE and apdu[12] == 0x44:
                self._written(rack, struct.unpack(">f", apdu[13:17])[0])
            elif apdu[3] == WRITE and rack != 4:  # a null, where the other system writes too
                self._written(rack, 100.0)
            self.hidden_reads += apdu[3] in READ and rack == 4
            return passed_on(apdu)

        def answered(apdu):
            self.requests += 1
            return bytes((0x71, apdu[1], 9)) if self.down.get(device) == "answer" else apdu

        passed_on, device.asked, device.answered = device.asked, asked, answered

    @property
    def leaking(self):
        return {n for n, name in enumerate(LEAKS) if self.on_until[name] == inf}

    @property
    def is_proven(self):
        """Whether two devices say that the mains leak."""
        both = self.on_until[FLOOR] == self.on_until[LOSING] == inf
        return both and self.panel & {FLOOR, LOSING} == {FLOOR}

    @property
    def isolated(self):
        words = self.plc.words
        return {n for n in range(RACKS) if words[VALVE + n] or not words[POWER + n]}

    async def in_force(self, rack):
        if rack in BACNET:
            return await self.devices[rack].get(*BACNET[rack][:2])
        return (self.chassis.limit["SetPoint"] if rack == 2 else self.plc.words[CAP + rack]) / 100

    async def reaches(self, rack, condition):
        async with asyncio.timeout(PATIENCE):
            while not condition(await self.in_force(rack)):
                assert not self.faults
                await asyncio.sleep(0.02)

    async def _between_requests(self):
        """Only an ETag guards the instant between a read's answer and the write that follows."""
        while True:
            before = self.requests
            for _ in range(30):
                await asyncio.sleep(0)
            if before == self.requests and not any(d.unanswered for d in self.devices.values()):
                return
            await asyncio.sleep(0.002)

    async def another_caps(self, rack=None, value=None):
        rack = self.rng.randrange(len(KINDS)) if rack is None else rack
        value = value or self.rng.choice([100.0, *[self.rng.randrange(1500, 9500) / 100] * 4])
        await self._between_requests()
        if value < 100 and any(abs(value - ours) < 2 for ours in self.ours[rack][-2:]):
            return  # no protocol could tell it from ours
        self.tally["their caps"] += 1
        self.theirs[rack] = value
        if rack in BACNET:
            (kind, n, priority), device = BACNET[rack], self.devices[rack]
            was, self.down[device] = self.down.get(device), "request"
            await device.command(kind, n, value, priority)
            self.down[device] = was
        elif rack == 2:
            self.chassis.limit["SetPoint"] = round(100 * value)
        else:
            self.plc.words[CAP + rack] = round(100 * value)

    async def a_hidden_cap_holds_within_a_poll(self):
        self.down.clear()
        self.plc.words[SUPPLY] = 31
        await self.another_caps(4, 100.0)
        await self.reaches(4, lambda cap: cap < 100)
        await asyncio.sleep(0.1)  # for whatever a dropout had cut short
        bms, reads = self.devices[4], []
        await self.another_caps(4, self.rng.randrange(300, 700) / 100)
        self.hidden_reads, passed_on = 0, bms.asked

        def count(apdu):
            reads.extend([self.hidden_reads] * (apdu[3] == WRITE and apdu[8] == 1))
            return passed_on(apdu)

        bms.asked = count
        await self.reaches(4, lambda cap: cap == pytest.approx(self.theirs[4]))
        bms.asked = passed_on
        self.tally["hidden caps"] += 1
        assert max(reads, default=0) <= 2  # the poll, and the read before the write

    async def the_supply_changes(self):
        self.plc.words[SUPPLY] = self.rng.choice([20, 20, 28, 31, 33, 36])

    async def a_device_drops_out_or_returns(self):
        device = self.rng.choice([self.plc, "redfish", self.devices[3], self.devices[5]])
        self.down[device] = (
            None if self.down.get(device) else self.rng.choice(["request", "answer"])
        )
        self.tally["dropouts"] += bool(self.down[device])

    async def inputs_blip(self):
        """Each only once, since a sensor that keeps flickering is meant to add up."""
        off = [name for name in SIGNALS if name not in self.blipped and self.on_until[name] < inf]
        lasts = CONFIRM * self.rng.choice([self.rng.uniform(0.05, 0.95), 0.995])
        for name in off if self.rng.random() < 0.3 else self.rng.sample(off, min(len(off), 2)):
            self.on_until[name] = monotonic() + lasts
            self.blipped.add(name)
            self.tally["blips"] += 1

    async def blips_end(self):
        ends = [end for end in self.on_until.values() if end < inf]
        await asyncio.sleep(max(ends, default=0) + 0.3 - monotonic())

    def _turn_on(self, names):
        self.on_until |= dict.fromkeys(names, inf)

    async def racks_leak(self):
        self._turn_on(self.rng.sample(LEAKS, self.rng.choice([1, 1, 2, 5])))

    async def the_panel_sticks_on(self):
        self._turn_on(self.panel)
        self.tally["stuck panels"] += 1

    async def a_second_signal_comes(self):
        """It frees the racks that wait, unless it is the panel's."""
        if not (waiting := sorted(self.leaking - self.isolated)):
            return
        # A floor that blipped as the racks turned wet is suspect for as long as that is remembered.
        name = self.rng.choice([ASKS[waiting[0]], LOSING, *{FLOOR} - self.blipped])
        await asyncio.sleep((SAME_MOMENT + 1) * (name == FLOOR))
        self._turn_on([name])
        self.tally["from the panel" if name in self.panel else "second signals"] += 1
        if name in self.panel:
            await asyncio.sleep(CONFIRM + 1)
            return
        freed = {waiting[0]} if name in ASKS else {*waiting}
        self.seconded = {*range(RACKS)} if self.is_proven else freed
        await until(lambda: freed <= self.isolated)


@pytest.fixture(scope="module")
def site():
    throttle = {"scan": "0.1 s", "release_rate": "60 %/s", "hold": "0 s"}
    changes = {f"controllers.throttle.{key}": value for key, value in throttle.items()}
    return twin.load_site("row", changes)


# The one that always runs has more leaks than the limit.
SEEDS = [pytest.param(seed, marks=[pytest.mark.long] * (seed != 2)) for seed in range(40)]


@pytest.mark.parametrize("seed", SEEDS)
async def test_it_undoes_no_cap_and_isolates_only_leaks(tmp_path, monkeypatch, site, seed):
    monkeypatch.setattr(poller, "TIMEOUT", PATIENCE)  # a dropout here is an error, and no wait
    monkeypatch.setattr(writer, "_LONGEST_WAIT", 0.3)
    words = {SUPPLY: 20, BEAT: 0, MAINS: 0, CAP: 10_000, CAP + 1: 10_000}
    words |= {at + n: int(at == POWER) for at in (POWER, VALVE) for n in range(RACKS)}
    async with AsyncExitStack() as stack:
        peers = plc(words), plc({}), controller(), controller(8), redfish({"SetPoint": 10_000})
        world = World(seed, *[await stack.enter_async_context(peer) for peer in peers])
        rng, told = world.rng, []
        steps = {
            world.another_caps: 30,
            world.the_supply_changes: 15,
            world.a_device_drops_out_or_returns: 8,
            world.inputs_blip: 6,
            world.racks_leak: 2,
            world.the_panel_sticks_on: 0.4,
        }
        for last in (False, False, True):
            async with controlled(tmp_path, world.rows(), site=site, rate=1000) as loop:
                told.append(loop.told)
                world.blipped = {n for n in world.blipped if world.on_until[n] > monotonic()}
                for step in rng.choices([*steps], [*steps.values()], k=rng.randrange(15, 40)):
                    await step()
                    await asyncio.sleep(rng.uniform(0, 0.12))
                if last or rng.random() < 0.5:
                    await world.blips_end()
                if last:
                    await world.a_hidden_cap_holds_within_a_poll()
                    await settle(world, loop)
                    await world.a_second_signal_comes()
            await world.another_caps()
    assert not world.faults
    done = Counter()
    for entry in (entry for each in told for entry in each):
        done[entry.action] += entry.units
    assert done["powering it off"] >= len(world.isolated)
    assert done["ALARM: wet, and not isolated"] >= len(world.leaking) - LIMIT
    assert done["ALARM: leak"] >= len(world.leaking)
    print({**world.tally, "leaks": len(world.leaking), "isolated": len(world.isolated)})


async def settle(world, loop):
    """With every device back, it protects; and then it leaves each cap as the other system did."""
    words, leaking = world.plc.words, world.leaking
    expected = min(len(leaking), LIMIT)
    await until(lambda: sum(words[VALVE + n] and not words[POWER + n] for n in leaking) == expected)
    waiting = {f"A01{n + 1}.rack" for n in leaking - world.isolated}
    await until(lambda: waiting <= loop.controls.saved()["limited"].keys())
    assert waiting <= loop.troubles["the leak inputs are suspect"].keys()
    for words[SUPPLY], ours in ((36, 30.0), (20, 100.0)):
        for rack, theirs in enumerate(world.theirs):
            lowest = min(10.0 if rack in world.isolated else ours, theirs)
            await world.reaches(rack, pytest.approx(lowest).__eq__)
