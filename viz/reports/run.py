"""report.html: one file that needs no network."""

from __future__ import annotations

from functools import partial
from importlib.metadata import version

from plant.base.wording import System, figure, span
from scenarios.results.assumptions import FOR_LEAKS, assumptions, decisive
from scenarios.results.run import Run
from scenarios.results.verdict import value_of, verdict_of
from viz.reports.floor_plan import plans
from viz.reports.page import report_template
from viz.reports.plots import plots
from viz.reports.timeline import MOST_ROWS, timeline


def render_report(run: Run, system: System = "si") -> str:
    """The whole page."""
    case, keys = run.outcome.case, assumptions(run.outcome.case.site, system)
    by_key = {each.key: each for each in keys}
    in_jobs = sum(job.undone + job.stopped + job.slowed for job in run.outcome.jobs)
    figures = list(plots(run, system)) if run.outcome.end > 0 else []
    overrides = case.site.given.get("overrides")
    # A bundled site's description stops being true as soon as a key is changed.
    bundled = case.site.given.nearest(["description"]).is_bundled
    return report_template("report.html", system, {"span": span, "figure": figure}).render(
        run=run,
        case=case,
        site_description="" if bundled else case.site.spec.description,
        verdict=verdict_of(run, system),
        design=run.design[system],
        outside_jobs=max(round((run.outcome.metrics["lost_gpu_hours"] or 0) - in_jobs, 4), 0),
        value_of=partial(value_of, system=system),
        plots=figures,
        figures=[{"data": plot.data, "layout": plot.layout} for plot in figures],
        plans=plans(run.outcome, system),
        timeline=timeline(run.outcome, system),
        most_rows=MOST_ROWS,
        notes=list(dict.fromkeys(note for action in case.actions for note in action.notes)),
        decisive=[
            by_key[key]
            for key in (FOR_LEAKS if run.outcome.metrics["spilled_l"] else decisive(case.site))
        ],
        keys=keys,
        overrides=_listed(overrides.plain() if overrides else None),
        version=version("ridethrough"),
    )


def _listed(overrides: object) -> list[tuple[str, str]]:
    groups = overrides if isinstance(overrides, list) else [overrides]
    return [
        (pattern, ", ".join(f"{key}: {value}" for key, value in (values or {}).items()))
        for group in groups
        if isinstance(group, dict)
        for pattern, values in group.items()
    ]
