"""Call functions in another process: for studies, the shadow's models and the renderer.

`multiprocessing` would run a user's script again unless it had a main guard. loky runs Python
files that it finds in the current folder, and waits for ever if a worker dies while answering.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import IO, Any

_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
# It takes our path before its first import, so no file in the current folder can hide a module.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import _serve; _serve()"
# These two are filled only in a worker.
_held: list[Any] = []
_answers: IO[bytes]


class Stopped(Exception):
    """The worker has died. An exception that a call raises ends it too, with a traceback."""


class Worker:
    """A process that takes one call at a time. Whatever it prints goes to `stderr`, or to ours."""

    def __init__(self, stderr: IO[bytes] | None = None) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-c", _START, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | dict.fromkeys(_ONE_THREAD, "1"),
            start_new_session=True,  # Ctrl-C is for us alone
        )
        self.progress = 0.0
        """What the call under way last gave to `report`."""

    def hold(self, make: Callable[..., Any], *arguments: Any) -> None:
        """Keep `make(*arguments)` over there, as the first argument of every later call."""
        self.call(_hold, make, *arguments)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function(*arguments)` over there. All of them must pickle, and so must the answer."""
        assert self.process.stdin and self.process.stdout
        try:
            pickle.dump((function, arguments), self.process.stdin)
            self.process.stdin.flush()
            while True:
                self.progress, *answer = pickle.load(self.process.stdout)
                if answer:
                    return answer[0]
        except (OSError, EOFError, pickle.UnpicklingError):
            self.close()
            raise Stopped from None

    def close(self) -> None:
        """End it, whatever it is doing. Any thread may."""
        self.process.kill()
        self.process.wait()
        with contextlib.suppress(OSError), self.process:  # closes its pipes
            self.progress = 0.0


def report(progress: float, *answer: object) -> None:
    """In a worker, say how far the call has got."""
    try:
        _answers.write(pickle.dumps((progress, *answer)))
        _answers.flush()
    except OSError:
        os._exit(0)


def _hold(make: Callable[..., Any], *arguments: Any) -> None:
    _held.append(make(*arguments))


def _end_with(parent: int) -> None:
    """An idle worker ends when its input does. This is for one that is busy."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


def _serve() -> None:
    global _answers
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    # It stays open to the last, so that by the time it closes there is an exit code.
    _answers = os.fdopen(os.dup(1), "wb", closefd=False)
    os.dup2(2, 1)  # a user's controller may print, and so may a graphics driver
    sys.stdout = sys.stderr
    while True:
        try:
            function, arguments = pickle.load(sys.stdin.buffer)
        except (EOFError, pickle.UnpicklingError):
            return
        report(0.0, function(*_held, *arguments))
