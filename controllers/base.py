"""What a controller is: declared points, settings and state, and one `step`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from plant.base.errors import InputError, quoted, suggest
from plant.base.spec import Spec, key
from plant.base.units import TIME
from plant.points.point_list import PointList


class Scan:
    """What a controller sees at one scan: each input as an attribute, and the time.

    Values are sensed, in the units of the point list: °C, K, kW, L/s, kPa, % and s. One that is
    bad or stale is NaN.
    """

    def __init__(
        self, time: float, dt: float, read: Callable[[str], Any], log: Callable[..., None]
    ) -> None:
        self.time = time
        """Seconds from the start of the run."""
        self.dt = dt
        """Seconds from one scan to the next."""
        self._read, self._log = read, log

    def __getattr__(self, name: str) -> Any:
        """An input is read when it is first looked at."""
        if name.startswith("_"):
            raise AttributeError(name)
        value = vars(self)[name] = self._read(name)
        return value

    def log(self, where: Any, action: str, reason: str, on: str = "", **values: Any) -> None:
        """Record an action and its reason.

        Parameters
        ----------
        where : bool or array of bool
            The members, or the units, for which to record it.
        action, reason : str
            What was done, and why. Both are formatted with `values`.
        on : str, optional
            If `where` marks units, the input or output that they are the units of.
        **values
            Numbers or arrays for the texts, as in ``"at {charge:.0f}%"``.
        """
        self._log(where, action, reason, on, values)


class Controller:
    """Measured points in, commands out.

    A subclass declares what it reads, writes and remembers, and defines `step`::

        class CapOnWarmReturn(Controller):
            inputs = {"back": "A.primary.return_temp"}
            outputs = {"cap": "A*.rack.power_cap"}
            settings = {"limit": 40.0}
            state = {"latched": False}

            def step(self, scan):
                self.latched = self.latched | (scan.back > self.limit)
                return {"cap": numpy.where(self.latched, 60, numpy.nan)}

    Inputs and state are arrays shaped (member, unit). All memory must be in `state`, so that a
    run can be forked and saved; setting any other attribute is an error.

    Parameters
    ----------
    **settings
        Values in place of the defaults in `settings`, in whichever units `step` takes them.
    """

    inputs: ClassVar[Mapping[str, str]] = {}
    """A name for each glob that it reads. "rack.flow" is short for that point of every rack."""
    outputs: ClassVar[Mapping[str, str]] = {}
    """A name for each glob that it commands."""
    settings: ClassVar[Mapping[str, Any]] = {}
    """Attributes with their defaults, which the constructor's keywords replace."""
    state: ClassVar[Mapping[str, float | bool]] = {}
    """Attributes that it remembers, with their first values."""
    period: ClassVar[float] = 5.0
    """Seconds between scans."""
    priority: ClassVar[str] = "automatic"
    """"safety", which beats an operator, or "automatic", which does not."""
    per_building: ClassVar[bool] = False
    """Run one copy in each building. The first axis is then over members and their buildings."""
    plain: ClassVar[bool] = False
    """Step one member at a time, on floats (lists, where a glob matches several points)."""

    def __init__(self, **settings: Any) -> None:
        for name in settings.keys() - self.settings.keys():
            raise InputError(
                f"{type(self).__name__} has no setting {quoted(name)}.",
                suggest(name, self.settings, "settings"),
            )
        vars(self).update(self.settings, **settings)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} declares no setting or state {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.state:
            raise InputError(
                f"{type(self).__name__} sets self.{name}, which is not in its declared state, so "
                "a fork or a saved run would lose it.",
                f'Declare it, as in state = {{"{name}": 0.0}}, or in settings if it is constant.',
            )
        vars(self)[name] = value

    def step(self, scan: Scan) -> Mapping[str, Any] | None:
        """Compute the commands of one scan.

        Parameters
        ----------
        scan : Scan
            The time, and each of `inputs` as an attribute.

        Returns
        -------
        dict or None
            A value for each of `outputs` to command, in the point's unit. NaN or None releases it.
        """
        raise NotImplementedError


class ControllerSpec(Spec):
    """The keys that every built-in controller has."""

    enabled: bool = key(True, "Whether it runs. If not, its commands stay as they started.")
    scan: float = key("5 s", "Time between its scans.", TIME, "0.1 s", "1 min")

    def layout(self) -> object:
        """What the members of an ensemble must agree on."""
        return self.scan

    def check(self, points: PointList) -> None:
        """Refuse settings that do not fit the site."""
