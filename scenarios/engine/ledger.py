"""What faults cost the jobs of one member.

A job is synchronous: it goes as fast as its slowest rack, and stops when any of its NVLink domains
loses a rack or its network. It then loses its work since the last checkpoint, takes a warm spare
for each domain that is down if there is one, and works again `restart` after it has all that it
needs. A run begins half-way between two checkpoints.

A stopped job's racks idle. A spare that it takes draws the load of the rack that it stands for, and
that rack idles once it is back. Limits: the racks of a job that is only slowed go on drawing their
load, which overstates their heat.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from plant.base.arrays import INSTANT, TINY, Array, Stateful
from plant.base.log import Entry, Log
from plant.plant import Plant
from scenarios.files.jobs import Job

_SPARE, _NO_JOB = -1, -2


class Ledger(Stateful):
    """Arrays are over the jobs, but `owner` is over the domains."""

    def __init__(self, jobs: Sequence[Job], plant: Plant, rows: slice, log: Log) -> None:
        self.jobs, self.parts, self.rows, self.log = jobs, (plant,), rows, log
        spare = np.broadcast_to(plant.layout.is_spare(), jobs[0].racks.shape)
        self.owner = np.where(self._by_domain(spare).all(axis=1), _SPARE, _NO_JOB)
        for index, job in enumerate(jobs):
            self.owner[self._by_domain(job.racks)[:, 0]] = index
            self._racks()["priority"][job.racks] = job.spec.priority
        self.saved_at = -0.5 * np.array([job.spec.checkpoint for job in jobs])
        self.stopped, self.ever_stopped = np.zeros((2, len(jobs)), bool)
        self.resume_at = np.full(len(jobs), np.inf)
        self.lost = np.zeros(len(jobs))
        self.undone, self.waited = np.zeros((2, len(jobs)))
        """GPU-seconds: in all, and the parts of that which were work undone and time stopped."""
        self.losing = np.zeros(len(jobs))
        """The GPUs' worth of work that each was losing in the last step."""
        self.stands_for = np.arange(len(self.owner))
        """For each domain, the one whose load it draws."""
        self.seen = np.zeros(jobs[0].racks.shape)

    def _racks(self) -> Array:
        plant = self.parts[0]
        return plant.racks.of_member(self.rows.start // plant.data.buildings)

    def _by_domain(self, per_rack: Array) -> Array:
        return self.parts[0].layout.by_domain(per_rack)

    def observe(self, now: float, dt: float, lost_seconds: Array) -> None:
        """Take in the last `dt` [s]. `lost_seconds` is each rack's shortfall so far."""
        plant, rows = self.parts[0], self.rows
        shortfall, self.seen = lost_seconds[rows] - self.seen, lost_seconds[rows].copy()
        usable = plant.racks.working & (plant.racks.trays_off == 0) & plant.network.reaches()
        up = self._by_domain(usable[rows]).min(axis=1)
        if up.all() and not self.ever_stopped.any() and not shortfall.any():
            self.losing[:] = 0.0
            return
        load = plant.racks.load[rows]
        slowed = self._by_domain(np.minimum(shortfall / (load * dt + TINY), 1.0)).max(axis=1)
        for index, job in enumerate(self.jobs):
            own, gpus = self.owner == index, (plant.racks.p.gpus[rows] * load)[job.racks].sum()
            self.losing[index] = gpus * (1.0 if self.stopped[index] else slowed[own].max())
            self.lost[index] += self.losing[index] * dt
            self.waited[index] += gpus * dt * self.stopped[index]
            if not self.stopped[index] and not up[own].all():
                undone = (now - self.saved_at[index]) % job.spec.checkpoint
                self.lost[index] += gpus * undone
                self.undone[index] += gpus * undone
                self.stopped[index] = self.ever_stopped[index] = True
                self._log(now, job, "stopped", f"it lost a rack, and {undone:.0f} s of work")
            if self.stopped[index]:
                self._recover(now, index, up)
        self._set_loads()

    def _set_loads(self) -> None:
        racks = self._racks()
        in_job = self.owner >= 0
        idle = np.where(in_job, self.stopped[self.owner * in_job], self.owner == _SPARE)
        racks["idle"] = self.parts[0].layout.from_domains(idle[:, None])
        loads = self._by_domain(racks["load"])[self.stands_for]
        racks["load"] = self.parts[0].layout.from_domains(loads)

    def _recover(self, now: float, index: int, up: Array) -> None:
        job = self.jobs[index]
        down, free = (
            np.flatnonzero((self.owner == index) & ~up),
            np.flatnonzero((self.owner == _SPARE) & up),
        )
        if 0 < len(down) <= len(free):
            taken = free[: len(down)]
            self.owner[down], self.owner[taken] = _SPARE, index
            self.stands_for[taken] = self.stands_for[down]
            self._log(now, job, f"took {len(down)} of the spares", "so that it need not wait")
        elif len(down):
            self.resume_at[index] = np.inf
            return
        self.resume_at[index] = min(self.resume_at[index], now + job.spec.restart)
        if self.resume_at[index] <= now + INSTANT:
            self.stopped[index], self.resume_at[index], self.saved_at[index] = False, np.inf, now
            self._log(now, job, "resumed", "from its last checkpoint")

    def _log(self, now: float, job: Job, action: str, reason: str) -> None:
        self.log.entries.append(Entry(self.rows.start, now, "jobs", job.spec.name, action, reason))

    def racks(self, only_stopped: bool = False) -> Array:
        """The racks that were given to jobs, or to those that have stopped at some time."""
        chosen = (
            j.racks
            for j, s in zip(self.jobs, self.ever_stopped, strict=True)
            if s or not only_stopped
        )
        return np.logical_or.reduce([np.zeros(self.seen.shape, bool), *chosen])
