"""The files of a run folder, other than its report."""

from __future__ import annotations

import csv
import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from plant.base.log import Entry
from plant.base.wording import as_cell
from scenarios.case import Case
from scenarios.engine.recorder import Recording
from scenarios.files.disk import digest
from scenarios.files.output import FORMAT, tell
from scenarios.files.yaml_text import dump_yaml, read_yaml
from scenarios.resolved import scenario_document, site_document
from scenarios.results import floor_record
from scenarios.results.outcome import Judged
from scenarios.results.run import Run
from scenarios.results.verdict import verdict_of

EVENT_COLUMNS = ("time [s]", "source", "equipment", "count", "action", "reason")
_CELLS_AT_ONCE = 100_000


def header() -> dict[str, Any]:
    """What every stored result begins with."""
    return {"format": FORMAT, "ridethrough": version("ridethrough")}


def write_run(run: Run, folder: Path) -> None:
    """Write everything but the report."""
    write_inputs(run.outcome.case, folder)
    _write_points(run.recording, folder / "points.csv")
    write_table(folder / "events.csv", EVENT_COLUMNS, map(event_row, run.outcome.log))
    if run.floor:
        floor_record.write_record(run.floor, run.outcome.metrics, folder / floor_record.FILE)
    write_json(folder / "summary.json", summary(run) | {"inputs": input_digests(folder)})


def summary(run: Run) -> dict[str, Any]:
    """The contents of summary.json."""
    outcome, verdict = run.outcome, verdict_of(run)
    first, ahead = outcome.final.first_limit, outcome.ahead
    return header() | {
        "scenario": outcome.case.name,
        "site": outcome.case.site.name,
        "passed": outcome.passed,
        "conclusive": outcome.conclusive,
        "outcome": verdict.kind,
        "verdict": verdict.lines(),
        "first_limit": first and first.name,
        "checks": [_check_row(check) for check in outcome.final.checks],
        "steps": [
            {"name": step.name, "passed": step.result == "held", "result": step.result}
            | {"from_s": step.start, "until_s": finite(step.until)}
            for step in outcome.final.steps
        ],
        "metrics": outcome.metrics,
        "look_ahead": ahead and {"ran_s": ahead.end, "metrics": ahead.metrics},
        "jobs": [job._asdict() for job in outcome.jobs],
        "what_if": {
            name: {"passed": other.passed, "ran_s": other.final.end, "metrics": other.final.metrics}
            for name, (other, _) in run.what_ifs.items()
        },
        "user_controllers": list(run.user_controllers),
    }


def _check_row(judged: Judged) -> dict[str, Any]:
    check = judged.check
    return {
        "name": judged.name,
        "passed": judged.passed,
        "value": judged.value,
        "limit": judged.limit,
        "bound": check.word if check else "max" if judged.sign > 0 else "min",
        "unit": judged.dimension.si,
        "worst_point": judged.worst_at or None,
        "first_breach_s": judged.crossed_s,
        "waived": judged.waived,
        "result": judged.result,
        "step": check and (check.step or None),
        "from_s": check.start if check else 0.0,
        "until_s": check and finite(check.until),
        "within_s": check and (check.within or None),
        "for_s": check and (check.allowed or None),
        "longest_excursion_s": judged.longest_s,
    }


def finite(number: float) -> float | None:
    """A number to store, or None for a time that never comes or a margin to no limit."""
    return number if number < np.inf else None


def event_row(entry: Entry) -> tuple[object, ...]:
    """A log entry, under EVENT_COLUMNS. Its units are spelt as in points.csv."""
    action, reason = (text.replace("°", "deg") for text in (entry.action, entry.reason))
    return round(entry.time, 3), entry.source, entry.equipment, entry.units, action, reason


def input_copies(case: Case) -> dict[Path, str]:
    """Each data file that a case names, and the name of its copy in a folder of results."""
    copies: dict[Path, str] = {}

    def copy_of(file: Path) -> str:
        name = f"inputs/{file.name}"
        name = f"inputs/{len(copies)}-{file.name}" if name in copies.values() else name
        return copies.setdefault(file.resolve(), name)

    site_document(case.site, copy_of)
    scenario_document(case, "", copy_of)
    return copies


def input_digests(folder: Path) -> dict[str, str]:
    """A digest of each input in a run folder. Comments and layout do not change a YAML file's."""
    digests = {f"inputs/{path.name}": digest(path) for path in sorted(folder.glob("inputs/*"))}
    for name in ("site.yaml", "scenario.yaml"):
        values = json.dumps(read_yaml(folder / name).plain())
        digests[name] = hashlib.sha256(values.encode()).hexdigest()
    return digests


def write_inputs(case: Case, folder: Path) -> None:
    """Write site.yaml and scenario.yaml, with a copy of each data file that they name."""
    copies = input_copies(case)
    for source, name in copies.items():
        (folder / "inputs").mkdir(exist_ok=True)
        shutil.copyfile(source, folder / name)
        tell(f"The results hold a copy of {source}, as {name}.")

    def copied(file: Path) -> str:
        return copies[file.resolve()]

    note = (
        f"# As resolved by ridethrough {version('ridethrough')}, with every default written out.\n"
    )
    for name, document in (
        ("site.yaml", site_document(case.site, copied)),
        ("scenario.yaml", scenario_document(case, "site.yaml", copied)),
    ):
        (folder / name).write_text(note + dump_yaml(document), encoding="utf-8")


def write_json(path: Path, document: Mapping[str, Any]) -> None:
    """Write a result under its `header`."""
    text = json.dumps(header() | dict(document), indent=2, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV in which a spreadsheet will take no text for a formula."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([map(_cell, row) for row in (columns, *rows)])


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return as_cell(value) if isinstance(value, str) else value


def column_names(recording: Recording) -> list[str]:
    """Each point's heading in points.csv."""
    return [f"{n} [{u}]" if u else n for n, u in zip(recording.names, recording.units, strict=True)]


def _write_points(recording: Recording, path: Path) -> None:
    """Most values repeat, from unit to unit or from row to row, so each is formatted only once."""
    is_time = np.array([unit == "s" for unit in ("s", *recording.units)])
    rows = max(1, _CELLS_AT_ONCE // is_time.size)
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["time [s]", *column_names(recording)]) + "\n")
        for first in range(0, len(recording.time), rows):
            # Rounding clears the residue of order 1e-12 that keeps divisions finite, and any "-0".
            values = recording.values[first : first + rows].round(7) + 0.0
            values = np.column_stack([recording.time[first : first + rows], values])
            cells = np.empty(values.shape, object)
            for columns, form in ((is_time, "%.10g"), (~is_time, "%.6g")):
                distinct, index = np.unique(values[:, columns], return_inverse=True)
                texts = np.array([form % value for value in distinct.tolist()], object)
                cells[:, columns] = texts[index].reshape(len(values), -1)
            file.writelines(",".join(row) + "\n" for row in cells.tolist())
