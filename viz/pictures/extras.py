"""Say what to install when a picture needs one of the package's extras."""

from __future__ import annotations

from importlib.util import find_spec

from plant.base.errors import InputError


def require(extra: str, purpose: str, *modules: str, otherwise: str = "") -> None:
    """Refuse to go on without these modules. They are looked for, and not imported."""
    if missing := [name for name in modules if find_spec(name) is None]:
        cause = f'{purpose} needs the "{extra}" extra, and {missing[0]} is not installed.'
        fix = f'In the folder that you installed ridethrough from, run: pip install ".[{extra}]"'
        raise InputError(cause, f"{fix}\n{otherwise}".strip())
