"""Workers on a Dask cluster. They need the same release of ridethrough, and not our disk."""

from __future__ import annotations

import logging
import pickle
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any

from plant.base.errors import InputError, quoted
from scenarios.studies.parcel import Parcel, ReportProgress, contents_of, other_release, release
from scenarios.studies.pool import workers_died
from scenarios.studies.trial import TrialResult

_PLACE = "--scheduler"
_FIND_ADDRESS = 'Give the one that "dask scheduler" printed, such as tcp://192.0.2.5:8786.'
_ABSENT = "missing or too old"
_TIMEOUT = 30.0
"""For the scheduler to answer, and for its first worker [s]."""


class Cluster:
    """A client of a Dask cluster. Dask itself retries the batches of a worker that dies."""

    def __init__(self, address: str) -> None:
        if not address.strip():  # Dask would start a cluster of its own
            raise InputError("there is no address.", _FIND_ADDRESS, _PLACE)
        try:
            import distributed
        except ImportError:
            fix = 'Install the extra, as in a checkout: pip install ".[dask]"'
            raise InputError("this needs Dask, which is not installed.", fix, _PLACE) from None
        self._dask: Any = distributed
        self._files: dict[str, Any] = {}
        try:
            self._client = self._dask.Client(address, timeout=_TIMEOUT / 3, set_as_default=False)
        except (OSError, ValueError, RuntimeError):
            cause = f"no Dask scheduler answers at {quoted(address)}."
            raise InputError(cause, _FIND_ADDRESS, _PLACE) from None
        try:
            self._check_workers(address)
        except BaseException:
            self.close()
            raise

    def _check_workers(self, address: str) -> None:
        try:
            self._client.wait_for_workers(1, _TIMEOUT)
        except TimeoutError:
            fix = f"Start some, with: dask worker {address} --nworkers auto --nthreads 1"
            raise InputError("the cluster has no workers.", fix, _PLACE) from None

        # Nested, so that it travels whole to a worker that cannot import us.
        def theirs() -> str:
            try:
                from scenarios.studies.parcel import release
            except ImportError:
                return _ABSENT
            return release()

        for found in self._client.run(theirs, on_error="ignore").values():
            if found != release():
                raise other_release(found, release())

    @property
    def size(self) -> int:
        """How many batches it can run at once, just now."""
        return max(sum(self._client.nthreads().values()), 1)

    def run(
        self, parcels: Sequence[Parcel], report_progress: ReportProgress
    ) -> Iterator[tuple[int, list[TrialResult]]]:
        """Each parcel's number and results, as it ends."""
        queue = enumerate(parcels)
        waiting: dict[Any, int] = {}
        try:
            while True:
                # A few ahead, so that neither the scheduler nor we hold a whole study.
                for number, parcel in islice(queue, max(3 * self.size - len(waiting), 0)):
                    waiting[self._submit(parcel)] = number
                if not waiting:
                    return
                for future in self._ended(list(waiting)):
                    yield waiting.pop(future), future.result()
                report_progress(0.0)
        except ImportError:  # on a worker that joined late
            raise other_release(_ABSENT, release()) from None
        except self._dask.KilledWorker:
            raise workers_died(_PLACE) from None
        except (OSError, CancelledError, self._dask.client.ClosedClientError):
            fix = "Run the same command when it is back, or without --scheduler: it will go on."
            raise InputError("the scheduler has stopped answering.", fix, _PLACE) from None

    def _ended(self, futures: list[Any]) -> list[Any]:
        deadline = time.monotonic() + _TIMEOUT
        while not (ended := [future for future in futures if future.done()]):
            if time.monotonic() > deadline:
                if not self._client.nthreads():
                    print("Waiting: the cluster has no workers left.", file=sys.stderr)
                break
            time.sleep(0.05)
        return ended

    def _submit(self, parcel: Parcel) -> Any:
        for path, digest in parcel.digests.items():
            if digest not in self._files:
                # As a task, which the scheduler can give again; scattered data dies with a worker.
                self._files[digest] = self._client.submit(bytes, contents_of(path, digest))
        contents = {digest: self._files[digest] for digest in parcel.digests.values()}

        # Nested, and given bytes, so that the scheduler itself need not have ridethrough.
        def trials(pickled: bytes, contents: dict[str, bytes]) -> object:
            return pickle.loads(pickled).run(None, contents)

        return self._client.submit(trials, pickle.dumps(parcel), contents, pure=False)

    def close(self) -> None:
        """Leave the cluster, which drops whatever has not begun."""
        log = logging.getLogger("distributed.client")
        was, log.disabled = log.disabled, True  # it would print a traceback for a lost scheduler
        try:
            self._client.close()
        finally:
            log.disabled = was
