"""Update docs/accuracy.md from the measured data: python benchmarks/measured.py [DATA_FOLDER]

Each figure comes from `twin calibrate` or `twin backtest`, run here as a user would. It replaces
what the page has between `<!-- NAME -->` and `<!-- end -->`.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from viz.reports import fit_wording as wording

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "accuracy.md"
EXAMPLES = ROOT / "examples" / "calibration"
MONTHS = {"2023-12": "December 2023", "2024-03": "March 2024", "2024-08": "August 2024"}
LAYERS = {"top": "temp_10", "middle": "temp_06", "bottom": "temp_01"}
Record = dict[str, Any]


def study(command: str, site: Path, point_map: str, logs: list[Path], out: Path) -> Record:
    """Run `twin calibrate` or `twin backtest`, and read what it wrote."""
    flags = [site, "--map", EXAMPLES / point_map, "--trends", *logs, "--out", out]
    subprocess.run([sys.executable, "-m", "twin", command, *flags], check=True, stdout=sys.stderr)
    return json.loads(
        (out / ("fit.json" if command == "calibrate" else "backtest.json")).read_text()
    )


def table(rows: list[list[str]]) -> str:
    """Markdown, with the headings in the first row."""
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def errors(scores: dict[str, Record], first: str) -> str:
    """A row for each, with a temperature's mean error in place of an NMBE."""
    rows = [wording.score_row(label, score, "si") for label, score in scores.items()]
    for row, score in zip(rows, scores.values(), strict=True):
        if score["unit"] != "K":
            row[2:4] = f"{score['cv_rmse_pct']:.2f}%", f"{score['nmbe_pct']:+.2f}%"
    columns = [first, *wording.SCORE_COLUMNS[1:]]
    columns[3] = "Mean error" if all(s["unit"] == "K" for s in scores.values()) else columns[3]
    return table(wording.filled(tuple(columns), rows))


def parameters(fit: Record) -> str:
    """What was fitted and what was not, as sentences."""
    parts: dict[str, list[str]] = {"Fitted": [], "Kept": []}
    for name, each in fit["parameters"].items():
        _, given, value, ends = wording.parameter_row(name, each, "si")
        kept = each["status"] == "kept"
        parts["Kept" if kept else "Fitted"].append(f"`{name}` {given if kept else value} ({ends})")
    sentences = {label: "; ".join(keys) for label, keys in parts.items()}
    sentences["Left alone"] = ", ".join(f"`{name}`" for name in fit["undetermined"])
    return " ".join(f"{label}: {keys}." for label, keys in sentences.items() if keys)


def figures(data: Path, work: Path) -> dict[str, str]:
    """The text for each of the page's markers."""

    def calibrate(site: str, point_map: str, *logs: str, out: str = "") -> Record:
        files = [data / each for each in logs]
        return study("calibrate", EXAMPLES / site, point_map, files, work / (out or point_map))

    logs = "frontier/plant.csv", "frontier/cdu-heat.csv"
    frontier = calibrate("frontier.yaml", "frontier-map.csv", *logs)
    names = {"Supply": "A01.cdu01.supply_temp", "Return": "A01.secondary.return_temp"}
    scores = errors({k: frontier["holdout"][v] for k, v in names.items()}, "Temperature")
    found = {"frontier": f"{scores}\n\n{parameters(frontier)}"}

    power, files = "A.chiller01.power", {month: f"chiller-plant/{month}.csv" for month in MONTHS}
    months = {m: calibrate("chiller.yaml", "chiller-map.csv", files[m], out=m) for m in MONTHS}
    march = work / "2024-03" / "site.yaml"
    others = {
        month: study("backtest", march, "chiller-map.csv", [data / files[month]], work / "backtest")
        for month in MONTHS
        if month != "2024-03"
    }
    scores = errors({MONTHS[m]: fit["holdout"][power] for m, fit in months.items()}, "Month")
    fits = "\n".join(f"- {MONTHS[m]}. {parameters(fit)}" for m, fit in months.items())
    found |= {
        "chiller": f"{scores}\n\n{fits}",
        "march": errors({MONTHS[m]: r["compared"][power] for m, r in others.items()}, "Month"),
    }

    exchanger = calibrate(
        "exchanger.yaml", "exchanger-map.csv", "exchanger/solarmed-2023-11-06.csv"
    )
    hot, cold = (exchanger["holdout"][f"A011.{n}"] for n in ("cdu.supply_temp", "valve.delta_t"))
    scores = errors({"Hot side": hot, "Cold side, above its inlet": cold}, "Outlet")
    found |= {
        "exchanger": f"{scores}\n\n{parameters(exchanger)}",
        "standing": f"{hot['samples_without_inputs']:,}",
    }

    tanks = {
        name: calibrate("tank.yaml", f"tank-{name.lower()}-map.csv", "tank/solarmed-2023-05-05.csv")
        for name in ("Hot", "Cold")
    }
    layers = {
        f"{name} tank, {layer}": fit["holdout"][f"A.tank01.{point}"]
        for name, fit in tanks.items()
        for layer, point in LAYERS.items()
    }
    fits = "\n".join(f"- {name} tank. {parameters(fit)}" for name, fit in tanks.items())
    return found | {"tanks": f"{errors(layers, 'Layer')}\n\n{fits}"}


def filled(text: str, found: dict[str, str]) -> str:
    """The page, with each table and its fitted parameters between their markers."""
    for name, figure in found.items():
        marked = rf"(?s)(<!-- {name} -->\s*).*?(\s*<!-- end -->)"
        before, opening, closing, after = re.split(marked, text)
        text = before + opening + figure + closing + after
    return text


def page(data: Path) -> str:
    """The whole of docs/accuracy.md, with today's figures."""
    with tempfile.TemporaryDirectory() as work:
        return filled(PAGE.read_text(encoding="utf-8"), figures(data, Path(work)))


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT.parent / "shared" / "data"
    PAGE.write_text(page(folder), encoding="utf-8")
