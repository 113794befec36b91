"""Globs, and the turns that keep a long answer from holding up the clock."""

import asyncio
import fnmatch
from functools import cache

from hypothesis import given, settings
from hypothesis import strategies as st

import twin
from twin.http.turns import Turns
from twin.live.directory import Directory


@cache
def names_of_row():
    directory = Directory(twin.load_site("row").points)
    return directory, [directory.name(slot) for slot in range(directory.size)]


@settings(max_examples=150)
@given(st.data())
def test_a_glob_matches_what_fnmatch_does(data):
    directory, names = names_of_row()
    pattern = data.draw(st.sampled_from(names))
    for _ in range(data.draw(st.integers(0, 4))):
        start, length = data.draw(st.integers(0, len(pattern))), data.draw(st.integers(0, 8))
        wild = data.draw(st.sampled_from(["*", "*", "?", "[.a-z]", "[!0]", "[", "[]", "[].]"]))
        pattern = pattern[:start] + wild + pattern[start + (length if wild == "*" else 1) :]

    def spellings(slot):
        unit, _, point = names[slot].rpartition(".")
        kind = f".{directory.block(slot).kind}"
        return [names[slot]] + [f"{unit}{kind}.{point}"] * (kind in pattern and kind not in unit)

    expected = [slot for slot in range(len(names)) if fnmatch.filter(spellings(slot), pattern)]
    assert directory.select([pattern], required=False).tolist() == expected


def test_the_clock_runs_between_any_two_parts_of_any_answers():
    order = []

    async def clock():
        while True:
            order.append("clock")
            await asyncio.sleep(0)

    async def client(turns):
        return [part async for part in turns.each(order.append("part") or n for n in range(3))]

    async def main():
        turns, ticking = Turns(), asyncio.create_task(clock())
        answers = await asyncio.gather(*(client(turns) for _ in range(60)))
        ticking.cancel()
        return answers

    assert asyncio.run(main()) == [[0, 1, 2]] * 60
    assert order.count("part") == 180
    assert "part part" not in " ".join(order)
