"""A leak begins, and a person clears what it latched."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.errors import InputError, quoted, within
from plant.base.spec import REQUIRED, key
from plant.base.wording import show
from plant.cooling.section import section_of_rows
from plant.hall.leak import AT_RACKS, TRAYS
from scenarios.events.base import Action, Event, Stage, first_and_count, row_as_aisle, targets
from scenarios.files.document import Node

if TYPE_CHECKING:
    from scenarios.files.site import Site


class Leak(Event):
    """Fluid leaks, until it is repaired or `for` has passed."""

    word = "leak"
    target: str = key(REQUIRED, 'A rack "A073", its CDU, a row "A07", a row CDU, or "A.primary".')
    rate: float = key(
        REQUIRED,
        "The leak's flow at normal operating pressure.",
        units.FLOW,
        "0.001 L/min",
        "5000 L/min",
    )
    where: Literal["auto", "tray", "manifold", "cdu", "hose", "header", "main", "plant"] = key(
        "auto", "In a rack, `hose` by default: just after its valve. In a row, `header`."
    )
    tray: int = key(1, "Tells apart up to four leaking trays in one rack.", None, 1, len(TRAYS))

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        with within("target"):
            matched = site.points.select_equipment(row_as_aisle(site, self.target))
        kind = next((k for k in ("rack", "cdu", "valve", "aisle", "primary") if k in matched), None)
        if kind is None:
            cause = f"{quoted(self.target)} matches nothing that can leak."
            raise InputError(cause, "Name a rack, a CDU, a row or A.primary.", "target")
        mask, names = matched[kind], list(site.points.units[kind][matched[kind]])
        places = {"aisle": ("header", "main"), "primary": ("plant",), "cdu": ("cdu",)}.get(kind)
        places = places or ("hose", "manifold", "cdu", "tray")
        where = places[0] if self.where == "auto" else self.where
        in_row = site.spec.cdus.kind == "row"
        if where not in places or (where == "cdu" and in_row and kind != "cdu"):
            fix = f"It can leak at: {', '.join(places)}. For a header, name the row, as in A07."
            raise InputError(f"{names[0]} has no {where} of its own.", fix, "where")
        words = f"leak of {show(self.rate * 6e4, units.NUMBER)} L/min at its {where}"
        if where == "cdu":
            where = "header" if in_row else "manifold"
            mask = (
                mask.reshape(len(mask), site.spec.layout.rows, -1).max(axis=2) if in_row else mask
            )
        spot = TRAYS[self.tray - 1] if where == "tray" else where
        leaking = Leaking(self, spot, mask, names, words)
        leaking.marks = [(kind, matched[kind])]
        return leaking


class Leaking(Action):
    # With failures, so that a later repair ends it.
    channel = "failure"

    def __init__(self, event: Leak, where: str, mask: Array, names: list[str], words: str) -> None:
        super().__init__(event, *first_and_count(names), words, "leak ended")
        self.where, self.mask, self.rate = where, mask, event.rate

    def clear(self, stage: Stage) -> None:
        stage.own(stage.plant.leaks.spots()[self.where])["rate"][self.mask] = 0.0

    def hold(self, stage: Stage, now: float) -> None:
        stage.own(stage.plant.leaks.spots()[self.where])["rate"][self.mask] = self.rate

    def is_spent(self, stage: Stage) -> bool:
        return not stage.plant.leaks.spots()[self.where].rate[stage.rows][self.mask].any()


def stop_leaks(stage: Stage, repaired: dict[str, Array]) -> None:
    """End the leaks at the racks, CDUs, rows or plants that are repaired."""
    leaks, rows = stage.plant.leaks, stage.plant.layout.rows
    for where, spot in leaks.spots().items():
        kinds = (
            ("rack", "valve")
            if where in AT_RACKS
            else ("primary",)
            if where == "plant"
            else ("aisle",)
        )
        masks = [repaired[kind] for kind in kinds if kind in repaired]
        if "cdu" in repaired and where == ("header" if stage.plant.secondary.names else "manifold"):
            cdus = repaired["cdu"]
            masks.append(
                cdus.reshape(len(cdus), rows, -1).max(axis=2) if where == "header" else cdus
            )
        for mask in masks:
            stage.own(spot)["rate"][mask] = 0.0


class Reset(Event):
    """A person dries the sensors and clears the latches and trips. It repairs nothing."""

    word = "reset"
    target: str = key(
        REQUIRED, 'A rack, a section "A.section02", or any equipment that has tripped.'
    )

    def bind(self, site: Site, given: Node, duration: float) -> Action:
        if self.lasts is not None:
            raise InputError("a reset does not last.", "Remove this.", "for")
        matched, names = targets(site, self.target, lambda kind: True, "be reset", rows=True)
        return ResetAction(self, _with_their_loops(site, matched), names)


def _with_their_loops(site: Site, matched: dict[str, Array]) -> dict[str, Array]:
    """Whoever resets a rack, a row or a pump also tops up its loop, and resets the CDUs on that."""
    units, layout = site.points.units, site.spec.layout
    racks = np.zeros(units["rack"].shape, bool)
    for kind, mask in matched.items():
        if kind == "section":
            mask = mask[:, section_of_rows(layout.rows, mask.shape[1])]
        if kind == "cdu" and site.spec.cdus.kind == "row":
            mask = mask.reshape(len(mask), layout.rows, -1).max(axis=2)
        if kind in ("rack", "cdu", "aisle", "section"):
            racks |= mask.repeat(layout.racks // mask.shape[1], axis=1)
    loops = racks.reshape(*units["coolant_fill"].shape, -1).max(axis=2)
    more = {"coolant_fill": loops, "cdu": loops.repeat(units["cdu"].size // loops.size, axis=1)}
    for kind in matched.keys() & {"section", "pump", "evap_pump", "primary"}:
        more["fill"] = more.get("fill", False) | matched[kind].max(axis=1, keepdims=True)
    return matched | {kind: mask | matched.get(kind, False) for kind, mask in more.items()}


class ResetAction(Action):
    channel = "reset"

    def __init__(self, event: Event, matched: dict[str, Array], names: list[str]) -> None:
        super().__init__(event, *first_and_count(names), "reset", "")
        self.targets, self.marks = matched, list(matched.items())

    def begin(self, stage: Stage) -> None:
        plant, marked = (
            stage.plant,
            {kind: stage.where(mask) for kind, mask in self.targets.items()},
        )
        for kind, where in marked.items():
            plant.equipment[kind].resets = plant.equipment[kind].resets + where
            plant.equipment[kind].repair(where)
        racks = marked.get("rack", plant.racks.full(False))
        rows = marked.get("aisle", plant.aisles.full(False)) | (plant.layout.row_total(racks) > 0)
        if "section" in marked:
            rows |= marked["section"][
                :, section_of_rows(plant.layout.rows, plant.sections.shape[1])
            ]
        plant.leaks.dry(racks, rows)

    def is_spent(self, stage: Stage) -> bool:
        return True
