"""Connect a controller's named inputs and outputs to points."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array
from plant.base.errors import InputError, quoted
from plant.points.point_list import Block, PointList


class Wire:
    """The points of one block that a glob selects, as the columns of a controller's array.

    The table has a row for each building of each member. So does a controller that runs
    `per_building`; any other has a row for each member, with the buildings side by side.
    """

    def __init__(self, pattern: str, points: PointList, per_building: bool) -> None:
        self.block, mask = _select(pattern, points)
        self.buildings = 1 if per_building else len(points.buildings)
        self.units = mask.shape[1]
        if per_building and (mask != mask[0]).any():
            raise InputError(
                f"{quoted(pattern)} does not match the same points in every building.",
                f"Begin it with *, or write {quoted(self.block.key)}.",
            )
        # A point of the whole site is one column, however many buildings see it.
        rows = 1 if per_building else len(self.block.units)
        self.columns = np.flatnonzero(mask[:rows])
        self.whole = len(self.columns) == self.buildings * self.units
        names = self.block.units[:rows].ravel()[self.columns]
        letter = len(points.buildings[0]) if per_building else 0
        self.names = [name[letter:] for name in names]

    def __deepcopy__(self, memo: object) -> Wire:
        return self

    def gather(self, values: Array) -> Array:
        """From the table's shape to the controller's."""
        if self.whole and self.buildings == 1:
            return values
        values = values.reshape(len(values) // self.buildings, self.buildings * self.units)
        return values if self.whole else values[:, self.columns]

    def scatter(self, values: Array, rows: Array) -> tuple[Array, Array]:
        """From the controller's shape to the table's: the values, and a mask of what to write."""
        if self.whole and self.buildings == 1:
            return values, rows
        shape = (len(rows), self.buildings * self.units)
        spread, where = np.zeros(shape), np.zeros(shape, bool)
        columns = slice(None) if self.whole else self.columns
        spread[:, columns], where[:, columns] = values, rows
        table_shape = (len(rows) * self.buildings, self.units)
        return spread.reshape(table_shape), where.reshape(table_shape)


def _select(pattern: str, points: PointList) -> tuple[Block, Array]:
    if block := points.blocks.get(pattern):
        return block, np.ones((len(points.buildings), block.units.shape[1]), bool)
    selection = points.select(pattern)
    if len(selection) > 1:
        kinds = ", ".join(block.key for block in list(selection)[:4])
        raise InputError(
            f"{quoted(pattern)} matches more than one kind of point: {kinds}.",
            "Give each kind a name of its own.",
        )
    return next(iter(selection.items()))
