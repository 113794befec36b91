"""The description's boxes and cylinders as triangles, in its own axes: x east, y up, z south."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from plant.base.arrays import Array

DIRECTIONS = ("+x", "-x", "+y", "-y", "+z", "-z")
# A box's texture is these four panels, side by side.
PANELS = ("front", "back", "side", "top")
_COLUMNS = ("equipment", "centre", "size", "direction", "water", "text")


@dataclass(frozen=True)
class Batch:
    """A batch of `viz.scene`, with its lists as arrays. No equipment is "", and no water is -1."""

    name: str
    shape: str
    colour: tuple[int, ...]
    opacity: float
    layer: str
    running: str | None
    equipment: Array
    centre: Array
    size: Array
    direction: Array
    """Indices into DIRECTIONS."""
    water: Array
    text: Array

    def __len__(self) -> int:
        return len(self.centre)

    def only(self, copies: Array | list[int]) -> Batch:
        """These copies of it."""
        return replace(self, **{column: getattr(self, column)[copies] for column in _COLUMNS})


class Mesh(NamedTuple):
    """Each copy has as many points and triangles as every other, and they follow in its order."""

    points: Array
    normals: Array
    uv: Array
    triangles: Array


def batches_of(description: dict[str, Any]) -> list[Batch]:
    """The batches of one building."""
    return [
        Batch(
            part["name"],
            part["shape"],
            tuple(bytes.fromhex(part["colour"][1:])),
            part["opacity"],
            part["layer"],
            part["running"],
            np.array([name or "" for name in part["equipment"]]),
            np.array(part["centre"], float),
            np.array(part["size"], float),
            np.array([DIRECTIONS.index(each) for each in part["direction"]]),
            np.array(part.get("water") or [-1] * len(part["centre"])),
            np.array(part.get("text") or [""] * len(part["centre"])),
        )
        for part in description["parts"]
    ]


def on_floor(
    name: str, shape: str, equipment: list[str], middles: Array, sizes: Array, depth: float
) -> Batch:
    """Flat patches, by their middles and sizes in x and z."""
    each = np.ones(len(equipment), int)
    centre, size = np.insert(middles, 1, depth / 2, axis=1), np.insert(sizes, 1, depth, axis=1)
    columns = np.array(equipment), centre, size, each * DIRECTIONS.index("+y"), -each
    return Batch(name, shape, (0, 0, 0), 1.0, "floor", None, *columns, np.full(len(each), ""))


def main_bodies(batches: list[Batch]) -> dict[str, tuple[Batch, int]]:
    """Each piece of equipment's first copy, which the description calls its main body."""
    found: dict[str, tuple[Batch, int]] = {}
    for batch in batches:
        for copy, name in enumerate(batch.equipment.tolist()):
            if name:
                found.setdefault(name, (batch, copy))
    return found


def mesh_of(batch: Batch) -> Mesh:
    """All of a batch's copies, with their faces wound anticlockwise as seen from outside."""
    if batch.shape == "box":
        unit = _box()
    else:
        diameter = np.median(batch.size, axis=1).max()
        unit = _cylinder(12 if diameter < 0.5 else 20 if diameter < 1.5 else 48)
    turns, size = _turns()[batch.direction], batch.size[:, None]
    points = unit.points @ turns * size + batch.centre[:, None]
    normals = unit.normals @ turns / np.maximum(size, 1e-6)
    normals /= np.linalg.norm(normals, axis=2, keepdims=True)
    starts = np.arange(len(batch))[:, None, None] * len(unit.points)
    return Mesh(
        points.reshape(-1, 3).astype(np.float32),
        normals.reshape(-1, 3).astype(np.float32),
        np.tile(unit.uv, (len(batch), 1)).astype(np.float32),
        (unit.triangles + starts).reshape(-1, 3),
    )


def repeated(mesh: Mesh, origins: Array) -> Mesh:
    """The mesh at each of these places."""
    starts = np.arange(len(origins))[:, None, None] * len(mesh.points)
    return Mesh(
        (mesh.points + origins[:, None]).reshape(-1, 3).astype(np.float32),
        np.tile(mesh.normals, (len(origins), 1)),
        np.tile(mesh.uv, (len(origins), 1)),
        (mesh.triangles + starts).reshape(-1, 3),
    )


def linear(colour: tuple[int, ...]) -> list[float]:
    """An sRGB colour as glTF and USD take it (IEC 61966-2-1)."""
    shares = [each / 255 for each in colour]
    return [round(s / 12.92 if s < 0.04045 else ((s + 0.055) / 1.055) ** 2.4, 5) for s in shares]


def facing(direction: int) -> Array:
    """The unit vector of a direction."""
    return np.eye(3)[direction // 2] * (-1) ** (direction % 2)


@cache
def _turns() -> Array:
    """For each direction, where a shape's own right, up and front go."""
    turns = []
    for front in map(facing, range(len(DIRECTIONS))):
        up = np.array([0, 0, -1] if front[1] else [0, 1, 0])
        turns.append([np.cross(up, front), up, front])
    return np.array(turns)


@cache
def _box() -> Mesh:
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    points, normals, uv = [], [], []
    for (right, up, out), panel in zip(
        _turns(), ("side", "side", "top", "top", "front", "back"), strict=True
    ):
        points.append((corners - 0.5) @ [right, up] + out / 2)
        normals.append([out] * 4)
        uv.append((corners + np.array([PANELS.index(panel), 0])) / [len(PANELS), 1])
    triangles = np.array([[0, 1, 2], [0, 2, 3]]) + 4 * np.arange(6)[:, None, None]
    return Mesh(np.vstack(points), np.vstack(normals), np.vstack(uv), triangles.reshape(-1, 3))


@cache
def _cylinder(sides: int) -> Mesh:
    """Four rings: two for the wall, and two for the ends, whose normals differ."""
    angle = np.arange(sides) * 2 * np.pi / sides
    ring, axis = np.c_[np.cos(angle), np.sin(angle), np.zeros(sides)], np.array([0, 0, 1.0])
    points = np.vstack([ring - axis, ring + axis] * 2) / 2
    normals = np.vstack([ring, ring, [-axis] * sides, [axis] * sides])
    here, fan = np.arange(sides), np.arange(1, sides - 1)
    after = (here + 1) % sides
    triangles = [
        np.c_[here, after, after + sides],
        np.c_[here, after + sides, here + sides],
        np.c_[0 * fan, fan + 1, fan] + 2 * sides,
        np.c_[0 * fan, fan, fan + 1] + 3 * sides,
    ]
    return Mesh(points, normals, np.zeros((len(points), 2)), np.vstack(triangles))
