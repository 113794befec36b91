import asyncio
import inspect

import pytest

from twin.field import poller


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """Failures take tenths of a second, not seconds."""
    for name, seconds in {"TIMEOUT": 0.5, "_FIRST_WAIT": 0.1, "_LONGEST_WAIT": 0.4}.items():
        monkeypatch.setattr(poller, name, seconds)
    monkeypatch.setattr(poller, "_SLOWEST", 0.1)


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run a test that is a coroutine."""
    if not inspect.iscoroutinefunction(test := pyfuncitem.obj):
        return None
    asyncio.run(
        test(**{name: pyfuncitem.funcargs[name] for name in inspect.signature(test).parameters})
    )
    return True
