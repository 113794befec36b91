"""The scene as a pyvista object."""

from __future__ import annotations

import numpy as np
import pyvista as pv

from plant.base.arrays import Array
from viz.pictures.paint import Painter
from viz.pictures.solids import Batch, mesh_of, repeated
from viz.pictures.subject import Subject


def blocks_of(painter: Painter, time: float) -> pv.MultiBlock:
    """A block for each batch but those of the envelope. `twin.scene` lists their arrays."""
    subject, painted, (flow, temp) = painter.subject, painter.paint(time), painter.waters(time)
    blocks = pv.MultiBlock()
    for batch in painter.batches:
        if batch.layer == "envelope":
            continue
        mesh, colours = repeated(mesh_of(batch), subject.origins), painted[batch.name]
        east, up, south = mesh.points.T
        block = pv.PolyData.from_regular_faces(np.c_[east, -south, up], mesh.triangles, deep=True)
        names = [n and letter + n for letter in subject.letters for n in batch.equipment.tolist()]
        distinct, numbers = np.unique(names, return_inverse=True)
        block.field_data["equipment_names"] = distinct
        arrays = {"equipment": numbers.reshape(colours.shape[:2]).astype(np.int32)}
        if batch.water.max() >= 0:
            for name, values in (("water_flow", flow), ("water_temp", temp)):
                arrays[name] = np.where(batch.water < 0, np.nan, values[:, batch.water])
        arrays |= _points(subject, batch, time)
        alpha = np.full((*colours.shape[:2], 1), round(255 * batch.opacity), np.uint8)
        arrays["colour"] = np.concatenate([colours, alpha], axis=2)
        for name, values in arrays.items():
            each = block.n_cells // len(names)
            block.cell_data[name] = values.reshape(len(names), *values.shape[2:]).repeat(
                each, axis=0
            )
        block.set_active_scalars("colour")
        blocks.append(block, batch.name)
    blocks.field_data["time"] = [time]
    return blocks


def _points(subject: Subject, batch: Batch, time: float) -> dict[str, Array]:
    """The points of each kind of equipment whose main body is in the batch, as (building, copy)."""
    places = [subject.places.get(name, ("", 0)) for name in batch.equipment.tolist()]
    kinds, units = (np.array(column) for column in zip(*places, strict=True))
    held = {subject.places[name][0] for name, (body, _) in subject.bodies.items() if body is batch}
    arrays = {}
    for key, block in subject.site.points.blocks.items():
        if block.kind in held:
            own = kinds == block.kind
            arrays[key] = np.where(own, subject.at(key, time)[:, units * own], np.nan)
    return arrays
