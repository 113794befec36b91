"""The utility fails."""

from __future__ import annotations

import fnmatch
from typing import TYPE_CHECKING

import numpy as np

from plant.base.errors import InputError, quoted
from plant.base.spec import key
from scenarios.events.base import Action, Event, Stage
from scenarios.files.document import Node

if TYPE_CHECKING:
    from scenarios.files.site import Site


class UtilityOutage(Event):
    """The utility fails."""

    word = "utility_outage"
    target: str = key("*", 'The buildings that lose it, such as "A" or "[AB]".')

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        pattern, letters = self.target.removesuffix(".power"), site.spec.buildings
        hit = [letter for letter in letters if fnmatch.fnmatchcase(letter, pattern)]
        if not hit:
            fix = f"The buildings are: {', '.join(letters)}."
            raise InputError(f"{quoted(self.target)} matches no building.", fix, "target")
        return Outage(self, hit, letters)


class Outage(Action):
    channel = "utility"

    def __init__(self, event: Event, hit: list[str], letters: tuple[str, ...]) -> None:
        super().__init__(event, f"{hit[0]}.power", len(hit), "utility failed", "utility returned")
        self.buildings = np.isin(letters, hit)
        self.marks = [("power", self.buildings[:, None])]

    def clear(self, stage: Stage) -> None:
        stage.own(stage.plant.power)["utility_ok"] = True

    def hold(self, stage: Stage, now: float) -> None:
        stage.own(stage.plant.power)["utility_ok"][self.buildings] = False

    def end_matters(self, stage: Stage) -> bool:
        """Whether the utility's return matters. A closed transition at full power does not."""
        power, rows = stage.plant.power, stage.rows
        dark = any(not consumer.fed[rows].all() for consumer in stage.plant.consumers)
        return dark or bool(power.p.transition[rows].any())
