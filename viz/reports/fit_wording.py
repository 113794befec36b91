"""The parameters and the errors of a fit, as rows of text for a terminal or a page."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from plant.base import units
from plant.base.wording import System, aligned, count, figure
from scenarios.studies.sensitivity.ranges import in_short_form

Score = Mapping[str, Any]
_US = {
    "K": units.DIFFERENCE,
    "L/s": units.FLOW,
    "kPa": units.PRESSURE,
    "m3": units.VOLUME,
    "%/K": units.SHARE_PER_KELVIN,
}
_RIVALS = {
    "before": "on the hold-out, against {} with the site as it was given. Did the plant or a "
    "sensor change during the logs? If so, fit to the later part alone.",
    "before, in the fit": "in the fit, against {} with the site as it was given.",
    "baseline": "in the fit, against {} for a constant. Is the site of the building's size and "
    "arrangement, and the map right?",
}
_SYMBOLS = {"m3": "m³", "delta_degF": "°F", "%/degF": "%/°F"}


def amount(value: float, unit: str, system: System = "si", digits: int = 0, name: str = "") -> str:
    """A parameter or an error, with its unit. Its `name` tells heat from power."""
    is_heat = unit == "kW" and name.endswith((".capacity", ".cooling", ".heat"))
    if system == "us" and (of := units.COOLING if is_heat else _US.get(unit)):
        value, unit = units.convert(value, of, unit, of.us), of.us
    text = figure(value)
    if digits:
        text = f"{float(f'{value:.{digits}g}'):,.10g}"
    return f"{text}{'' if unit in ('%', '') else ' '}{_SYMBOLS.get(unit, unit)}"


def percent(value: float | None, sign: str = "") -> str:
    """A percentage as text, or nothing where one would mislead."""
    return "" if value is None else f"{round(value, 1) + 0.0:{sign}.1f}%"


def parameter_row(name: str, found: Mapping[str, Any], system: System) -> list[str]:
    """Its name, its value before and after, and its 95% range."""

    def shown(value: float) -> str:
        return amount(value, found["unit"], system, 4, name)

    if found["status"] == "at_least":
        return [name, shown(found["original"]), shown(found["value"]), "or more"]
    low, high = found["interval_95"]
    value = "kept" if found["status"] == "kept" else shown(found["value"])
    return [name, shown(found["original"]), value, f"{shown(low)} to {shown(high)}"]


def changed_first(parameters: Mapping[str, Any]) -> list[tuple[str, Any]]:
    """The names and the entries of fit.json's `parameters`."""
    return sorted(parameters.items(), key=lambda item: item[1]["status"] == "kept")


SCORE_COLUMNS = ("Point", "RMSE", "CV(RMSE)", "NMBE", "Before", "Naive", "Regression", "Samples")


def score_row(name: str, score: Score, system: System) -> list[str]:
    """Under SCORE_COLUMNS. A temperature has its bias in place of an NMBE."""

    def rmse(of: Score | None) -> str:
        return amount(of["rmse"], score["unit"], system, name=name) if of else ""

    bias = amount(round(score["bias"], 2), score["unit"], system)
    return [
        name,
        rmse(score),
        percent(score["cv_rmse_pct"]),
        percent(score["nmbe_pct"], "+") or f"{'+' * (score['bias'] >= 0.005)}{bias}",
        *map(rmse, (score["before"], score["baseline"], score["regression"])),
        f"{score['samples']:,}",
    ]


def kind_of(name: str) -> str:
    """ "A073.rack.gpu_temp" is a "rack.gpu_temp", and "CH-2.power" a "CH-.power"."""
    return ".".join(part.rstrip("0123456789") for part in name.split(".")[-2:])


def by_kind(scores: Mapping[str, Score]) -> dict[str, list[str]]:
    """The names of each kind of point, the worst first."""
    kinds: dict[str, list[str]] = {}
    for name in scores:
        kinds.setdefault(kind_of(name), []).append(name)
    return {k: sorted(names, key=lambda n: -scores[n]["rmse"]) for k, names in kinds.items()}


def score_rows(scores: Mapping[str, Score], system: System) -> list[list[str]]:
    """A row for each point, or where a kind has many, for its worst and its median one."""
    rows = []
    for names in by_kind(scores).values():
        labels = dict(zip(names, names, strict=True))
        if len(names) > 3:
            middle = names[len(names) // 2]
            labels = {names[0]: f"{names[0]} (worst of {len(names)})", middle: f"{middle} (median)"}
        rows += [score_row(label, scores[name], system) for name, label in labels.items()]
    return rows


def filled(columns: tuple[str, ...], rows: list[list[str]]) -> list[list[str]]:
    """The headings and the rows, without the columns that are empty."""
    table = np.array([columns, *rows], object)
    return table[:, (table[1:] != "").any(axis=0)].tolist()


def headline(record: Mapping[str, Any]) -> str:
    """What was done, in a line."""
    if "compared" in record:
        return (
            f"Compared {count(len(record['compared']), 'point')} with the logs. Nothing was fitted."
        )
    kept = sum(each["status"] == "kept" for each in record["parameters"].values())
    parts = [f"Changed {count(len(record['parameters']) - kept, 'key')}."]
    parts += [f"Kept {count(kept, 'key')} that the logs agree with."] * bool(kept)
    if rejected := record["rejected"]:
        parts.append(f"Rejected the fit of {count(len(rejected), 'key')}.")
    return " ".join(parts)


def rejections(record: Mapping[str, Any], system: System) -> list[str]:
    """For each fit that was rejected: its keys, what beat it, and what to look into."""
    keys: dict[str, list[str]] = {}
    for name, each in record.get("rejected", {}).items():
        lost = each["lost"]
        own, other = (
            amount(lost[key], lost["unit"], system, name=lost["point"])
            for key in ("rmse", "rival_rmse")
        )
        rival = lost["rival"]
        rival += ", in the fit" * (rival == "before" and not record["holdout"])
        why = f"{lost['point']} has an RMSE of {own} {_RIVALS[rival].format(other)}"
        keys.setdefault(why, []).append(name)
    return [f"Not written: {', '.join(names)}. With that fit, {why}" for why, names in keys.items()]


def summary(record: Mapping[str, Any], system: System) -> list[str]:
    """The lines that the command prints."""
    lines = [headline(record), *rejections(record, system)]
    if parameters := record.get("parameters"):
        rows = [parameter_row(name, each, system) for name, each in changed_first(parameters)]
        lines += ["", *aligned([["Parameter", "Was", "Is", "95% range"], *rows])]
    if record.get("undetermined"):
        lines += ["", f"The logs do not determine: {', '.join(record['undetermined'])}."]
    telling = {key.rpartition(".")[2] for key in in_short_form()}
    if unseen := [
        key
        for key in record.get("not_seen", ())
        if key in in_short_form() or (key.startswith("plant.") and key.split(".")[-1] in telling)
    ]:
        lines += ["", f"Nothing in these logs shows: {', '.join(unseen)}."]
    for key, title in (
        ("holdout", "On the hold-out"),
        ("compared", "Errors"),
        ("fit", "In the fit"),
    ):
        if record.get(key):
            lines += [
                "",
                f"{title}:",
                *aligned(filled(SCORE_COLUMNS, score_rows(record[key], system))),
            ]
            break
    skipped = [f"Not compared: {name}. {why}" for name, why in record["not_compared"].items()]
    if len(skipped) > 5:
        skipped[4:] = [f"Nor are {len(skipped) - 4} more points, which the report lists."]
    remarks = [*skipped, *(f"Warning: {text}" for text in record["warnings"])]
    return [*lines, "", *remarks]
