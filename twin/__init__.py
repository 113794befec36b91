"""A digital twin of a liquid-cooled AI datacenter. Only the names in `__all__` are public."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from controllers.base import Controller, Scan
    from plant.base.errors import InputError
    from scenarios.files.site import Site
    from twin.api.result import Result
    from twin.api.running import load_site, run, sweep
    from twin.api.scene import scene
    from twin.api.simulation import Simulation

__all__ = [
    "Controller",
    "InputError",
    "Result",
    "Scan",
    "Simulation",
    "Site",
    "load_site",
    "run",
    "scene",
    "sweep",
]

# Each is imported when first used, so that `twin --help` loads none of them.
_HOMES = {
    "Controller": "controllers.base",
    "InputError": "plant.base.errors",
    "Result": "twin.api.result",
    "Scan": "controllers.base",
    "Simulation": "twin.api.simulation",
    "Site": "scenarios.files.site",
    "load_site": "twin.api.running",
    "run": "twin.api.running",
    "scene": "twin.api.scene",
    "sweep": "twin.api.running",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'twin' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return list(__all__)


importlib.import_module("twin.name_clash").refuse_hidden_packages()
