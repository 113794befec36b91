"""The items under `jobs`: which racks work together, and what it costs them to stop."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, within
from plant.base.spec import REQUIRED, Spec, key
from scenarios.files.document import Node, validate
from scenarios.files.site import Site


class JobSpec(Spec):
    """One item under `jobs`."""

    name: str = key(REQUIRED, "Its name in reports.")
    racks: str = key(REQUIRED, 'A glob of racks\' labels, such as "A0[1-4]*".')
    priority: int = key(
        50, "A power limit caps the lowest first. Racks without a job are 0.", None, 0, 100
    )
    checkpoint: float = key("30 min", "Time between checkpoints.", units.TIME, "1 s", "7 d")
    restart: float = key(
        "10 min",
        "The time from having all its racks back to running again.",
        units.TIME,
        "0 s",
        "7 d",
    )


@dataclass(frozen=True, eq=False)
class Job:
    """A job with its racks, as a (building, rack) mask."""

    spec: JobSpec
    racks: Array


def read_jobs(items: Sequence[Node], site: Site) -> tuple[Job, ...]:
    """Read a scenario's jobs. A rack is in at most one, and each takes whole NVLink domains."""
    jobs: list[Job] = []
    for number, item in enumerate(items, 1):
        spec = validate(JobSpec, item, f"job {number}")
        try:
            with within("racks"):
                jobs.append(Job(spec, _racks(spec.racks, site, jobs)))
        except InputError as error:
            raise item.locate(error, f"job {number}: ") from None
    return tuple(jobs)


def _racks(pattern: str, site: Site, earlier: Sequence[Job]) -> Array:
    floor, names = site.points.floor, site.points.units["rack"]
    racks = site.points.select_compute_racks(pattern)
    for job in earlier:
        if (shared := racks & job.racks).any():
            cause = f"{names[shared][0]} is already in the job {quoted(job.spec.name)}."
            raise InputError(cause, "Give each rack to one job.")
    domains = floor.by_domain(racks)
    if (split := domains.any(axis=1) & ~domains.all(axis=1)).any():
        members = list(dict.fromkeys(floor.by_domain(names)[np.argmax(split)]))
        cause = f"this splits the NVLink domain of {members[0]}."
        raise InputError(
            cause, f"Take whole groups of {len(members)} racks, with no spare in them."
        )
    return racks
