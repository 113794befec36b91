"""The files of a risk folder, other than its report."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from plant.base import units
from scenarios.results.files import finite, write_inputs, write_json, write_table
from scenarios.studies.risk.answer import Risk
from scenarios.studies.risk.estimates import CONFIDENCE, Estimate
from scenarios.studies.risk.runs import OUTCOMES, Run
from scenarios.studies.runner import Runner

MOST_WORST = 8
TABLE, ASSUMPTIONS = "risk.csv", "assumptions.yaml"
# Its own column has what was lost, with what came after the run.
_NOT_REPEATED = ("lost_gpu_hours",)


def folder_of(run: Run) -> str:
    """Where one of the worst runs is written as a scenario."""
    return f"worst/{run.outage.index + 1}"


def write_risk(risk: Risk, runner: Runner, folder: Path, said: dict[str, Any]) -> None:
    """Write all but the report. `said` is what the report says in words, for risk.json."""
    write_inputs(risk.outages.case, folder)
    (folder / ASSUMPTIONS).write_text(risk.outages.assumptions.as_file(), encoding="utf-8")
    for run in risk.worst(MOST_WORST):
        (folder / folder_of(run)).mkdir(parents=True)
        write_inputs(
            runner.case(run.trial.lasting(max(run.result.duration, 1))), folder / folder_of(run)
        )
    rows = [_row(risk, run, w) for run, w in zip(risk.runs, risk.sample.weights, strict=True)]
    write_table(folder / TABLE, list(rows[0]), [list(row.values()) for row in rows])
    write_json(folder / "risk.json", said | summary(risk))


def _row(risk: Risk, run: Run, weight: float) -> dict[str, object]:
    outages, outage, result = risk.outages, run.outage, run.result
    row: dict[str, object] = {
        "run": outage.index + 1,
        "stratum": outages.strata[outage.stratum].label,
        "weight": float(f"{weight:.10g}"),
    }
    for name, spread in outages.spreads.items():
        unit, value = spread.dimension.si, units.to_shown(outage.values[name], spread.dimension)
        row[f"{name} [{unit}]" if unit else name] = float(f"{value:.10g}")
    if outages.climate and outage.hour is not None:
        row["dry_bulb [degC]"] = round(float(outages.climate.dry_bulb[outage.hour]), 2)
        row["wet_bulb [degC]"] = round(float(outages.climate.wet_bulb[outage.hour]), 2)
    row |= {f"failed_{name}": len(failed) for name, failed in outage.failed.items()}
    row["failed"] = " ".join(t for group in outages.groups for t in outages.targets(outage, group))
    row["common_cause"] = " ".join(sorted(outage.common))
    # Empty where it is undecided, so that a spreadsheet's sum cannot take that for a pass.
    row |= {name: name in run.happened or (False if run.settled else None) for name in OUTCOMES}
    row |= {
        "settled": run.settled,
        "unsettled": "; ".join(result.unsettled),
        "ran_s": result.duration,
        "lost_gpu_hours": round(run.lost, 3),
        "lost_in_run_gpu_hours": round(run.lost_in_run, 3),
        "first_limit": result.first_limit,
        "margin_k": finite(round(result.margin, 3)),
    }
    return row | {name: v for name, v in result.final_metrics.items() if name not in _NOT_REPEATED}


def _interval(estimate: Estimate, seen: object = True) -> dict[str, float | None]:
    """An estimate as JSON. What was never observed has an upper bound, and no value."""
    found = {n: each if math.isfinite(each) else None for n, each in estimate._asdict().items()}
    return found | ({} if seen else {"value": None})


def summary(risk: Risk) -> dict[str, Any]:
    """The figures of risk.json."""
    outages, sample = risk.outages, risk.sample
    counts = {name: sample.totals(risk.happened(name)) for name in OUTCOMES}
    lost = sample.totals(risk.losses * sample.weights) * risk.per_year
    return {
        "scenario": outages.case.name,
        "site": outages.case.site.name,
        "runs": len(risk.runs),
        "seed": outages.case.run.seed,
        "confidence": CONFIDENCE,
        "outages_per_year": risk.per_year,
        "weather": outages.climate and outages.climate.name,
        "outcomes": {
            name: {
                "runs": odds.runs,
                "per_outage": _interval(odds.chance, odds.runs),
                "standard_error": odds.standard_error,
                "undecided": odds.undecided,
                "in_a_year": _interval(odds.in_a_year, odds.runs),
                "years_between": _interval(odds.years_between, odds.runs),
            }
            for name, odds in risk.odds.items()
        },
        "years_between_interruptions": _interval(risk.odds["interruption"].years_between),
        "lost_gpu_hours_per_year": _interval(risk.lost_a_year, risk.losses.any())
        | {"simulated": risk.lost_in_runs_a_year},
        "unsteady": risk.unsteady,
        "strata": [
            {"label": stratum.label, "chance": stratum.chance, "runs": int(sample.runs[place])}
            | {name: int(seen[place]) for name, seen in counts.items()}
            | {"lost_gpu_hours_per_year": float(lost[place])}
            for place, stratum in enumerate(outages.strata)
        ],
        "influences": {
            name: [
                {"input": side.input}
                | ({} if side.median is None else {"worse_when": "high" if side.above else "low"})
                | influence._asdict()
                for side, influence in found
            ]
            for name, found in risk.influences.items()
            if risk.odds[name].runs
        },
        "worst": [folder_of(run) for run in risk.worst(MOST_WORST)],
        "held_at_built_size": outages.held,
        "assumptions": [each._asdict() for each in outages.assumptions.listed("si")],
    }
