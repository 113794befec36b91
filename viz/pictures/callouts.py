"""What is written over a picture: the names of buildings and rows, and the alarms."""

from __future__ import annotations

import numpy as np

from plant.arrays import Array
from viz.pictures.camera import Camera
from viz.pictures.caption import FOOT, HEAD, MARGIN
from viz.pictures.sheet import Sheet
from viz.pictures.solids import facing
from viz.pictures.subject import Subject

_MOST_LISTED, _LINE = 5, 38.0
# From an aisle, only what stands beside it can be seen [m].
_BESIDE_AISLE = 3.2


class Callouts:
    """For one frame. `camera` is in the pixels of the sheet's image."""

    def __init__(
        self, sheet: Sheet, subject: Subject, buildings: list[int], camera: Camera, indoors: bool
    ) -> None:
        self._sheet, self._subject, self._camera, self._indoors = sheet, subject, camera, indoors
        self._origins = {subject.letters[n]: subject.origins[n] for n in buildings}
        self._taken: list[tuple[float, float, float]] = []

    def draw(self, time: float) -> None:
        """Each alarm's number in the list is on its equipment too."""
        alarms = [
            (severity, message, here)
            for severity, message, names in self._subject.alarms(time)
            if (here := [n for n in names if n[0] in self._origins or n.startswith("site.")])
        ]
        for number, (severity, _, names) in enumerate(alarms[:_MOST_LISTED], 1):
            self._mark(str(number), severity, names)
        if not self._indoors:
            self._names()
        self._list(alarms)

    def _place(self, point: Array) -> tuple[float, float] | None:
        """Where a point is on the sheet, if it is in the picture."""
        sheet = self._sheet
        x, y = self._camera.project(point[None])[0] / sheet.scale + [0, HEAD]
        hidden = self._indoors and abs(point[0] - self._camera.eye[0]) > _BESIDE_AISLE
        inside = 20 < x < sheet.width - 20 and HEAD + 14 < y < sheet.height - FOOT - 14
        return (x, y) if inside and not hidden else None

    def _claim(self, x: float, y: float, half_width: float) -> bool:
        """Take a place for a label, unless another is in the way."""
        if any(abs(x - a) < half_width + half and abs(y - b) < 30 for a, b, half in self._taken):
            return False
        self._taken.append((x, y, half_width))
        return True

    def _mark(self, number: str, severity: str, names: list[str]) -> None:
        """Many of one alarm get one mark in each building, so as not to hide what is marked."""
        sheet, marked = self._sheet, set()
        for name in names:
            if name[1:] not in self._subject.bodies or (len(names) > 8 and name[0] in marked):
                continue
            batch, copy = self._subject.bodies[name[1:]]
            # From an aisle, a cabinet's top cannot be seen.
            side = facing(batch.direction[copy]) if self._indoors else np.array([0, 1, 0])
            spot = batch.centre[copy] + batch.size[copy] * side / 2 + self._origins[name[0]]
            if at := self._place(spot):
                x, y = at[0], max(at[1] - 44, HEAD + 24)
                # Several alarms on one piece of equipment stand side by side.
                x += next((step for step in range(0, 180, 36) if self._claim(x + step, y, 17)), 0)
                sheet.line((*at, x, y), sheet.theme.text, 1.5)
                sheet.badge((x, y), severity, number)
                marked.add(name[0])

    def _names(self) -> None:
        description, sheet = self._subject.description, self._sheet
        if len(self._origins) > 1:
            (west, _, _), (_, _, south) = description["plot"]["low"], description["plot"]["high"]
            corner = np.array([west + 10, 0, south - 6])
            names = [(letter, origin + corner) for letter, origin in self._origins.items()]
        else:
            ((letter, origin),) = self._origins.items()
            names = []
            for row in description["rows"]:
                x, end = (
                    (min(row["cold"] + row["hot"]) + max(row["cold"] + row["hot"])) / 2,
                    row["z"],
                )
                beyond = end[1] + np.sign(end[1]) * 0.9
                names.append((letter + row["label"], origin + np.array([x, 2.3, beyond])))
            # Where rows are too close to name them all, their names would only hide them.
            if 2.4 * self._camera.focal_length / self._camera.distance / sheet.scale < 44:
                return
        for text, point in names:
            half = sheet.length(text, 14, True) / 2 + 6
            if (at := self._place(point)) and self._claim(*at, half):
                edges = (at[0] - half, at[1] - 11, at[0] + half, at[1] + 11)
                sheet.box(edges, sheet.theme.panel, sheet.theme.line, 5)
                sheet.text(at, text, 14, bold=True, anchor="mm")

    def _list(self, alarms: list[tuple[str, str, list[str]]]) -> None:
        if not alarms:
            return
        sheet, listed = self._sheet, alarms[:_MOST_LISTED]
        whats = [
            names[0] + (f" and {len(names) - 1:,} more" if len(names) > 1 else "")
            for *_, names in listed
        ]
        left, top, more = MARGIN, HEAD + 22, len(alarms) - len(listed)
        indent = left + 72 + max(sheet.length(what, 17, True) for what in whats)
        right = indent + max(sheet.length(message, 17) for _, message, _ in listed) + 20
        bottom = top + 12 + _LINE * (len(listed) + 0.8 * bool(more))
        sheet.box((left, top, right, bottom), sheet.theme.panel, sheet.theme.line, 8)
        for line, ((severity, message, _), what) in enumerate(zip(listed, whats, strict=True)):
            y = top + 6 + _LINE * (line + 0.5)
            sheet.badge((left + 28, y), severity, str(line + 1))
            sheet.text((left + 56, y), what, 17, bold=True)
            sheet.text((indent, y), message, 17)
        if more:
            sheet.text((left + 56, bottom - 22), f"and {more} more", 16, sheet.theme.muted)
