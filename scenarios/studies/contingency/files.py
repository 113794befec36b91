"""A contingency study's table, its JSON, and a scenario for each row."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scenarios.files.library import FORMAT
from scenarios.files.yaml_text import dump_yaml
from scenarios.results.files import finite, header, write_inputs, write_table
from scenarios.studies.contingency import findings
from scenarios.studies.contingency.effect import Effect
from scenarios.studies.contingency.study import Row, Study

COLUMNS = (
    *("rank", "question", "condition", "item", "fault", "second_item", "second_fault", "shares"),
    *("verdict", "racks_harmed", "extent", "cases", "basis", "stands_for"),
    *("passed", "margin_k", "margin_of_rest_k", "lost_gpu_hours", "first_limit_s"),
    *("min_tank_charge_pct", "duration_s", "failed_checks", "rerun"),
    *("racks_harmed_later", "ran_s"),
)


def row_file(rank: int) -> str:
    """Where in the folder the scenario of the row with that rank is."""
    return f"rows/row-{rank}.yaml"


def rerun(study: Study, folder: Path, rank: int) -> str:
    """The command that runs a row again, from where the study was run."""
    path = (folder / row_file(rank)).as_posix()
    path = f"./{path}" if path.startswith("-") else path
    return f"twin run {shlex.quote(path)}{' --allow-code' * bool(study.plan.case.controllers)}"


def write_study(study: Study, staged: Path, folder: Path) -> None:
    """Write all but the report into `staged`, whose files will end up in `folder`."""
    for condition, _, _ in study.baselines:
        (staged / condition.name).mkdir()
        write_inputs(condition.scenario.case(allow_code=True), staged / condition.name)
    for rank, row in enumerate(study.listed, 1):
        (staged / "rows").mkdir(exist_ok=True)
        (staged / row_file(rank)).write_text(dump_yaml(_scenario(study, row)), encoding="utf-8")
    records = list(_records(study, folder))
    write_table(staged / "contingency.csv", COLUMNS, ([r[c] for c in COLUMNS] for r in records))
    text = json.dumps(_summary(study) | {"rows": records}, indent=1, allow_nan=False)
    (staged / "contingency.json").write_text(text + "\n", encoding="utf-8")


def _scenario(study: Study, row: Row) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "extends": f"../{row.condition.name}/scenario.yaml",
        "description": f"{findings.case_words(study, row)}, {row.condition.words}",
        "events": study.plan.events(row.family, row.orbit, row.condition),
    }


def _numbers(study: Study, effect: Effect) -> dict[str, Any]:
    rest = effect.margin_of_rest
    return {
        "passed": effect.passed,
        "margin_k": finite(round(effect.margin, 4)),
        "margin_of_rest_k": None if rest is None else round(rest, 4),
        "lost_gpu_hours": round(effect.lost_gpu_hours, 4),
        "first_limit_s": effect.first_limit_s,
        "min_tank_charge_pct": round(effect.min_tank_charge_pct, 4),
        "duration_s": study.plan.case.run.duration,
        "ran_s": effect.ran,
        "failed_checks": "; ".join(effect.failed_checks),
    }


def _records(study: Study, folder: Path) -> Iterator[dict[str, Any]]:
    for rank, row in enumerate(study.listed, 1):
        modes, units = row.family.modes, study.plan.units(row.family, row.orbit)
        is_pair = len(modes) > 1
        yield {
            "rank": rank,
            "question": row.family.question,
            "condition": row.condition.name,
            "item": modes[0].item(units[0]),
            "fault": modes[0].words,
            "second_item": modes[1].item(units[1]) if is_pair else None,
            "second_fault": modes[1].words if is_pair else None,
            "shares": row.family.shares or None,
            "verdict": row.found.verdict,
            "racks_harmed": row.found.harmed_in_run,
            "racks_harmed_later": row.found.harm.bit_count() - row.found.harmed_in_run,
            "extent": findings.extent(study, row),
            "cases": row.count,
            "basis": row.basis,
            "stands_for": None if is_pair else findings.from_to(findings.items(study, [row])),
            **_numbers(study, row.found.effect),
            "rerun": rerun(study, folder, rank),
        }


def _summary(study: Study) -> dict[str, Any]:
    case, options = study.plan.case, study.plan.options

    def by_condition(question: str) -> dict[str, list[str] | None]:
        return {
            condition.name: findings.items(study, study.where(question, condition, "fails"))
            if holds
            else None
            for condition, _, holds in study.baselines
        }

    return header() | {
        "scenario": case.name,
        "site": case.site.name,
        "answered": study.answered,
        "answer": findings.answer(study),
        "options": {
            "pairs": options.pairs,
            "sensors": options.sensors,
            "only": list(options.only),
            "exhaustive": options.exhaustive,
        },
        "runs": study.runs,
        "baselines": {
            condition.name: {
                "holds": holds,
                "failures_at_s": condition.at,
                **_numbers(study, effect),
            }
            for condition, effect, holds in study.baselines
        },
        "single_points": by_condition("single"),
        "not_maintainable": by_condition("maintenance"),
    }
