"""The kinds of part that a scene is made of, and the list that collects them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

Vector = tuple[float, float, float]
# Streams of point names: a flow, a temperature, and perhaps a rise to add to that.
Water = tuple[tuple[str | None, ...], ...]


class Kind(NamedTuple):
    """What all the copies in a batch share."""

    shape: str
    colour: str
    layer: str
    landmark: bool = False
    running: str | None = None
    opacity: float = 1.0


_SUPPLY, _RETURN, _STEEL = "#5b8fb9", "#b98a6a", "#8a929b"
KINDS = {
    "rack": Kind("box", "#3a4048", "indoor", running="powered"),
    "network": Kind("box", "#3c4654", "indoor", running="powered"),
    "rack_cdu": Kind("box", "#9aa3ad", "indoor", running="running"),
    "row_cdu": Kind("box", "#c9ced4", "indoor", running="running"),
    "rear_door": Kind("box", "#69727c", "indoor", running="running"),
    "fan_wall": Kind("box", "#b9c0c7", "indoor", running="running"),
    "valve": Kind("box", "#59626c", "indoor"),
    "bladder": Kind("cylinder", "#aab1b9", "indoor"),
    "panel": Kind("box", "#aeb5bd", "indoor", running="closed"),
    "frame": Kind("box", "#565e68", "indoor"),
    "glass": Kind("box", "#b8d4e3", "indoor", opacity=0.22),
    "sign": Kind("box", "#1c2229", "indoor"),
    "supply_pipe": Kind("cylinder", _SUPPLY, "indoor"),
    "return_pipe": Kind("cylinder", _RETURN, "indoor"),
    "floor": Kind("box", "#d9dcdf", "ground"),
    "paving": Kind("box", "#b4b8bb", "ground", landmark=True),
    "kerb": Kind("box", "#9ba2a9", "indoor"),
    "wall": Kind("box", "#dfe3e7", "envelope", landmark=True),
    "roof": Kind("box", "#c4c9cf", "envelope", landmark=True),
    "light": Kind("box", "#ffffff", "envelope"),
    "chiller": Kind("box", "#d3d7d9", "outdoor", True, "running"),
    "chiller_barrel": Kind("cylinder", "#7f93a3", "outdoor", True, "running"),
    "dry_cooler": Kind("box", "#c3cacd", "outdoor", True, "running"),
    "tower": Kind("box", "#b5bfc2", "outdoor", True, "running"),
    "tower_fan": Kind("cylinder", "#98a3a8", "outdoor", running="running"),
    "tank_wall": Kind("cylinder", "#dde1e4", "outdoor", True, opacity=0.25),
    "tank_layer": Kind("cylinder", _SUPPLY, "outdoor"),
    "pump": Kind("cylinder", "#61788c", "outdoor", running="running"),
    "vessel": Kind("cylinder", "#aab1b9", "outdoor"),
    "generator": Kind("box", "#c8c6b9", "outdoor", True, "running"),
    "exhaust": Kind("cylinder", "#6d7379", "outdoor"),
    "transformer": Kind("box", "#8e9a94", "outdoor", running="utility_ok"),
    "ups": Kind("box", "#b7bdc4", "outdoor", running="live"),
    "switchgear": Kind("box", "#b7bdc4", "outdoor"),
    "steel": Kind("box", _STEEL, "outdoor"),
    "yard_sign": Kind("box", "#1c2229", "outdoor"),
    "yard_supply_pipe": Kind("cylinder", _SUPPLY, "outdoor"),
    "yard_return_pipe": Kind("cylinder", _RETURN, "outdoor"),
}


class Parts:
    """Collects copies of each kind, in the lists that `viz.scene` describes."""

    def __init__(self) -> None:
        self._copies: dict[str, dict[str, list[Any]]] = {}
        self._waters: dict[Water, int] = {}

    def add(
        self,
        kind: str,
        equipment: str | None,
        centre: Sequence[float],
        size: Sequence[float],
        direction: str = "+z",
        water: Water | None = None,
        text: str | None = None,
    ) -> None:
        """One copy, by its centre."""
        copy: dict[str, Any] = {
            "equipment": equipment,
            "centre": [round(float(v), 3) for v in centre],
            "size": [round(float(v), 3) for v in size],
            "direction": direction,
        }
        if water is not None:
            copy["water"] = self._waters.setdefault(water, len(self._waters))
        if text is not None:
            copy["text"] = text
        for column, value in copy.items():
            self._copies.setdefault(kind, {}).setdefault(column, []).append(value)

    def stand(
        self, kind: str, equipment: str | None, foot: Vector, size: Vector, direction: str = "+z"
    ) -> None:
        """One copy, by the middle of its base."""
        self.add(kind, equipment, (foot[0], foot[1] + size[1] / 2, foot[2]), size, direction)

    def between(
        self, kind: str, equipment: str | None, one: Vector, other: Vector, direction: str = "+z"
    ) -> None:
        """One copy, by opposite corners."""
        pairs = list(zip(one, other, strict=True))
        centre, size = [(a + b) / 2 for a, b in pairs], [abs(a - b) for a, b in pairs]
        self.add(kind, equipment, centre, size, direction)

    def sign(
        self, kind: str, equipment: str | None, text: str, at: Vector, height: float, facing: str
    ) -> None:
        """A plate just wide enough for its text, with its back at `at`."""
        size, centre = [0.0, height, 0.0], list(at)
        axis = "xyz".index(facing[1])
        size[axis], size[2 - axis] = 0.02, height * (0.4 + 0.48 * len(text.format("A")))
        centre[axis] += 0.01 if facing[0] == "+" else -0.01
        self.add(kind, equipment, centre, size, facing, text=text)

    def pipe(
        self, kind: str, equipment: str | None, path: Sequence[Vector], bore: float, water: Water
    ) -> None:
        """Straight runs through the corners of `path`, in the order of the flow."""
        for number, (start, end) in enumerate(pairwise(path), 2):
            axis = max(range(3), key=lambda k: abs(end[k] - start[k]))
            run = end[axis] - start[axis]
            if abs(run) < 1e-3:
                continue
            # Running on past a corner closes the elbow.
            extra = bore / 2 * (number < len(path)) * (1 if run > 0 else -1)
            centre, size = list(start), [bore] * 3
            centre[axis], size[axis] = start[axis] + (run + extra) / 2, abs(run + extra)
            self.add(kind, equipment, centre, size, ("+" if run > 0 else "-") + "xyz"[axis], water)

    def bounds(self) -> tuple[list[float], list[float]]:
        """The lowest and the highest corner of all so far."""
        boxes = [
            box for c in self._copies.values() for box in zip(c["centre"], c["size"], strict=True)
        ]
        return (
            [min(centre[k] - size[k] / 2 for centre, size in boxes) for k in range(3)],
            [max(centre[k] + size[k] / 2 for centre, size in boxes) for k in range(3)],
        )

    def waters(self) -> list[list[list[str | None]]]:
        """Each water's streams."""
        return [[list(stream) for stream in water] for water in self._waters]

    def batches(self) -> list[dict[str, Any]]:
        """A batch for each kind in use."""
        return [
            {"name": name, **kind._asdict(), **self._copies[name]}
            for name, kind in KINDS.items()
            if name in self._copies
        ]
