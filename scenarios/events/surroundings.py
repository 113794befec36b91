"""What a site itself says of the world outside it: its weather, and its boundaries' logs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from plant.base.wording import span
from plant.cooling.boundary import Sinks, Sources
from scenarios.events.base import Event, Stage
from scenarios.events.weather import Outdoors
from scenarios.readers.weather import WeatherWindow

if TYPE_CHECKING:
    from scenarios.files.site import Site

_FIELDS = {"temp": "outside_temp", "flow": "set_flow", "pressure": "pressure"}


class Surroundings(Outdoors):
    """The first action of every case."""

    def __init__(self, site: Site, window: WeatherWindow, duration: float) -> None:
        super().__init__(Event.model_validate({}), window)
        logs = site.plant.logs if site.plant else []
        self.logs = [
            (log, kind, marked)
            for log in logs
            for kind in (Sources, Sinks)
            if any(marked := [u.section == log.section for u in site.points.in_graph(kind.kind)])
        ]
        self.varies |= any(np.ptp(log.values) > 0 for log in logs)
        for log in logs:
            ends = f"{log.path.name} ends at {span(log.time[-1])}, and its last row is held."
            self.notes += (*log.notes, *[ends] * bool(log.time[-1] < duration))

    def hold(self, stage: Stage, now: float) -> None:
        super().hold(stage, now)
        for log, kind, marked in self.logs:
            field = stage.own(stage.plant.data[kind])[_FIELDS[log.key]]
            field[:, marked] = np.interp(now, log.time, log.values)

    def gets_worse(self, now: float, until: float) -> bool:
        """Any change that is still to come in a log may be for the worse."""
        for log, *_ in self.logs:
            ahead = log.values[(log.time > now) & (log.time < until)]
            if np.ptp([*np.interp((now, until), log.time, log.values), *ahead]) > 0:
                return True
        return super().gets_worse(now, until)
