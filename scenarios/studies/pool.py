"""Workers on this machine."""

from __future__ import annotations

import contextlib
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from plant.base.errors import InputError
from scenarios.studies.parcel import Parcel, ReportProgress
from scenarios.studies.trial import TrialResult
from scenarios.worker import Stopped, Worker, report

ATTEMPTS = 3
_TELL_EVERY = 0.25


def workers_died(place: str) -> InputError:
    """The error for a batch that has killed every worker that took it."""
    cause = "one batch of runs has ended every worker that took it, perhaps for want of memory."
    return InputError(cause, "Run the same command with fewer workers: it will go on.", place)


class Pool:
    """Up to `size` processes, each started when it is first needed and replaced if it dies."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._threads = ThreadPoolExecutor(size)
        self._own, self._lock, self._closed = threading.local(), threading.Lock(), False
        self._workers: list[Worker] = []

    def run(
        self, parcels: Sequence[Parcel], report_progress: ReportProgress
    ) -> Iterator[tuple[int, list[TrialResult]]]:
        """Yield each parcel's number and results as it ends, reporting on the trials under way."""
        waiting = {self._threads.submit(self._run, p): i for i, p in enumerate(parcels)}
        while waiting:
            for future in wait(waiting, _TELL_EVERY, FIRST_COMPLETED).done:
                yield waiting.pop(future), future.result()
            report_progress(sum(worker.progress for worker in self._workers))

    def _run(self, parcel: Parcel) -> list[TrialResult]:
        for _ in range(ATTEMPTS):
            with contextlib.suppress(Stopped):
                answer = self._worker().call(_results_or_error, parcel)
                if isinstance(answer, Exception):
                    raise answer
                return answer
        raise workers_died("--workers")

    def _worker(self) -> Worker:
        """The calling thread's worker, started or replaced if need be."""
        with self._lock:
            if self._closed:
                raise RuntimeError("the pool is closed")
            if not hasattr(self._own, "worker") or self._own.worker.process.poll() is not None:
                self._own.worker = Worker()
                self._workers.append(self._own.worker)
            return self._own.worker

    def close(self) -> None:
        """End every worker, whatever it is doing."""
        with self._lock:
            self._closed = True
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)


def _results_or_error(parcel: Parcel) -> list[TrialResult] | Exception:
    told = 0.0

    def report_progress(done: float) -> None:
        nonlocal told
        if time.monotonic() > told + _TELL_EVERY:
            told = time.monotonic()
            report(done)

    try:
        return parcel.run(report_progress)
    except InputError as error:
        return error
    except Exception:
        return RuntimeError(f"in a worker:\n{traceback.format_exc()}")
