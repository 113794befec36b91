"""Two run folders side by side: what differs in their inputs, and in their results."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from plant.base import units
from plant.base.errors import InputError
from scenarios.case import Scenario, read_scenario
from scenarios.files.document import Node
from scenarios.metrics import METRICS
from scenarios.readers.text import read_bytes
from scenarios.results.files import write_json, write_table
from scenarios.results.stored import StoredRun, read_run
from scenarios.studies.keys import declared

_WORDS_ONLY = ("description", "teaches", "expects")
_MOST_BYTES = 2_000_000_000


class Difference(NamedTuple):
    """One input, as each run has it. None where a run has not."""

    key: str
    a: str | None
    b: str | None


@dataclass(frozen=True)
class Comparison:
    """Each field is a pair: of the first run, A, and the second, B."""

    folders: tuple[Path, Path]
    runs: tuple[StoredRun, StoredRun]
    metrics: tuple[dict[str, float | None], dict[str, float | None]]
    """Those that both runs have."""
    final_metrics: tuple[dict[str, float | None], dict[str, float | None]]
    """With each run's look-ahead."""
    inputs: list[Difference]

    @property
    def names(self) -> tuple[str, str]:
        """The folders' own names, with as much of their paths as tells them apart."""
        a, b = (folder.resolve().parts for folder in self.folders)
        depth = next((n for n in range(1, max(len(a), len(b)) + 1) if a[-n:] != b[-n:]), 1)
        return "/".join(a[-depth:]), "/".join(b[-depth:])

    def margins(self, side: int) -> dict[str, float]:
        """How far a run, with its look-ahead, stayed inside each of its site's limits [K]."""
        run, metrics, found = self.runs[side], self.final_metrics[side], {}
        for name, _ in run.site.spec.limits:
            if (peak := metrics.get(f"peak_{name}_c")) is not None:
                found[name] = float(run.site.limit(name).min()) - peak
        # Where units have limits of their own, the warmest need not have the least margin.
        checks = run.summary.get("checks")
        for check in checks if isinstance(checks, list) else ():
            match check:
                case {"name": str(name), "limit": float(limit), "value": float(value), "result": _}:
                    found |= {name: limit - value} if name in found else {}
        return found

    def write(self, sentence: str, folder: Path) -> None:
        """Write comparison.json, and the metrics in comparison.csv."""
        about: dict[str, Any] = {"answer": sentence, "inputs": [d._asdict() for d in self.inputs]}
        for side, letter in enumerate("ab"):
            about[letter] = {
                "name": self.names[side],
                "outcome": self.runs[side].summary["outcome"],
                "metrics": self.metrics[side],
            }
        write_json(folder / "comparison.json", about)
        pairs = ((name, a, self.metrics[1][name]) for name, a in self.metrics[0].items())
        rows = ([name, a, b, None if a is None or b is None else b - a] for name, a, b in pairs)
        write_table(folder / "comparison.csv", ["metric", "a", "b", "change"], rows)


def compare_runs(a: Path, b: Path) -> Comparison:
    """Read two run folders. None of the code that they name is run."""
    runs = read_run(a), read_run(b)
    (first, final_a), (second, final_b) = _metrics(runs[0], a), _metrics(runs[1], b)
    both = [name for name in METRICS if name in first and name in second]
    inputs = _differences(read_scenario(a / "scenario.yaml"), read_scenario(b / "scenario.yaml"))
    versions = [str(run.summary.get("ridethrough")) for run in runs]
    if versions[0] != versions[1]:
        inputs.append(Difference("ridethrough", *versions))
    metrics = {name: first[name] for name in both}, {name: second[name] for name in both}
    return Comparison((a, b), runs, metrics, (final_a, final_b), inputs)


def _metrics(run: StoredRun, folder: Path) -> list[dict[str, float | None]]:
    """Those of the record, and those with the look-ahead."""
    parts = run.summary, run.summary.get("look_ahead") or run.summary
    found: list[Any] = [isinstance(part, dict) and part.get("metrics") for part in parts]
    if run.summary["verdict"] and all(isinstance(each, dict) for each in found):
        values = (each.get(name) for each in found for name in METRICS)
        if all(v is None or (isinstance(v, int | float) and abs(v) < 1e30) for v in values):
            return found
    fix = f'To write it again: twin run "{folder}" --out NEW'
    raise InputError("its verdict or its metrics are damaged.", fix, str(folder / "summary.json"))


def _differences(a: Scenario, b: Scenario) -> list[Difference]:
    found, given = [], [a.given, b.given]
    for name in ("events", "checks", "jobs"):
        items = [[*map(_line, node.items(name))] if (node := g.get(name)) else [] for g in given]
        if len(items[0]) != len(items[1]):  # by number, one more would seem to change all the rest
            given = [each.without(name) for each in given]
            found += [Difference(name, x, None) for x in _only_in(items[0], items[1])]
            found += [Difference(name, None, x) for x in _only_in(items[1], items[0])]
    first, second = (
        dict(_leaves(scenario.site.given, "")) | dict(_leaves(each, ""))
        for scenario, each in zip((a, b), given, strict=True)
    )
    keyed = [
        Difference(key, first.get(key), second.get(key))
        for key in first | second
        if key not in _WORDS_ONLY and not _same(a, key, first.get(key), second.get(key))
    ]
    # A later override beats an earlier.
    orders = [
        ", ".join(k for k in each if k.startswith("overrides.") and k in first and k in second)
        for each in (first, second)
    ]
    return keyed + [Difference("order of overrides", *orders)] * (orders[0] != orders[1]) + found


def _only_in(items: list[str], others: list[str]) -> list[str]:
    return [x for i, x in enumerate(items) if items[: i + 1].count(x) > others.count(x)]


def _line(node: Node) -> str:
    return ", ".join(f"{key}: {text}" for key, text in _leaves(node, ""))


def _leaves(node: Node, key: str) -> Iterator[tuple[str, str]]:
    if isinstance(node.value, dict):
        for name, child in node.value.items():
            yield from _leaves(child, f"{key}.{name}".removeprefix("."))
    elif isinstance(node.value, list) and any(isinstance(n.value, dict) for n in node.value):
        for number, child in enumerate(node.value, 1):
            yield from _leaves(child, key if key == "overrides" else f"{key}.{number}")
    elif isinstance(node.value, list):
        yield key, ", ".join(map(str, node.plain()))
    elif node.value is not None:
        last = key.rpartition(".")[2]
        file = node.value.rpartition(":")[0] if last == "class" else node.value * (last == "file")
        yield key, f"{node.value} ({_digest(node.holding(file).path())})" if file else node.value


def _digest(path: Path) -> str:
    try:
        return f"sha256 {hashlib.sha256(read_bytes(path, _MOST_BYTES)).hexdigest()[:10]}"
    except InputError:
        return "not in the folder"


def _same(scenario: Scenario, key: str, a: str | None, b: str | None) -> bool:
    """Whether two values of a key are equal, whatever their units."""
    if a == b or a is None or b is None:
        return a == b
    if not (found := declared(scenario, key)) or not found.dimension:
        return a.lower() == b.lower() and a.lower() in ("true", "false")
    if units.is_apparent(a) != units.is_apparent(b):
        return False
    try:
        return math.isclose(units.parse(a, found.dimension), units.parse(b, found.dimension))
    except InputError:
        return False
