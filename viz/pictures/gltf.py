"""glTF 2.0, as one .glb or one .gltf file. It uses no extension, so that every viewer opens it."""

from __future__ import annotations

import base64
import json
import struct
from pathlib import Path
from typing import Any

from plant.base.arrays import Array
from viz.pictures.assembly import FORMAT, Assembly, Thing
from viz.pictures.solids import Batch, linear, mesh_of

# The specification's numbers for the types of component, and for what a buffer view holds.
_TYPES = {"<u2": 5123, "<u4": 5125, "<f4": 5126}
_VERTICES, _INDICES = 34962, 34963


class _Buffer:
    """The binary data, and the views and accessors that describe it."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.views: list[dict[str, Any]] = []
        self.accessors: list[dict[str, Any]] = []

    def add(self, values: Array, dtype: str) -> int:
        """Store rows of three floats, or a flat list of indices. Gives the accessor's number."""
        values, vectors = values.astype(dtype), values.ndim == 2
        view = {"buffer": 0, "byteOffset": len(self.data), "byteLength": values.nbytes}
        accessor: dict[str, Any] = {
            "bufferView": len(self.views),
            "componentType": _TYPES[dtype],
            "count": len(values),
            "type": "VEC3" if vectors else "SCALAR",
        }
        if vectors:
            accessor |= {"min": values.min(axis=0).tolist(), "max": values.max(axis=0).tolist()}
        self.views.append(view | {"target": _VERTICES if vectors else _INDICES})
        self.accessors.append(accessor)
        self.data += _padded(values.tobytes(), b"\0")
        return len(self.accessors) - 1


def write_gltf(assembly: Assembly, out: Path) -> None:
    """The suffix chooses between the binary form and JSON with its data inside."""
    buffer, nodes = _Buffer(), list[dict[str, Any]]()
    looks = {part.name: part for model in assembly.models for part in model}
    meshes = [
        {
            "name": model[0].name,
            "primitives": [
                _primitive(part, list(looks).index(part.name), buffer) for part in model
            ],
        }
        for model in assembly.models
    ]
    _add_node(assembly.root, nodes)
    about = {"format": FORMAT, "units": assembly.units}
    stored: dict[str, Any] = {"byteLength": len(buffer.data)}
    document = {
        "asset": {"version": "2.0", "generator": assembly.generator, "extras": about},
        "scene": 0,
        "scenes": [{"name": assembly.root.name, "nodes": [0]}],
        "nodes": nodes,
        "meshes": meshes,
        "materials": [_material(part) for part in looks.values()],
        "accessors": buffer.accessors,
        "bufferViews": buffer.views,
        "buffers": [stored],
    }
    if out.suffix == ".gltf":
        encoded = base64.b64encode(buffer.data).decode()
        stored["uri"] = f"data:application/octet-stream;base64,{encoded}"
    content = json.dumps(document, separators=(",", ":")).encode()
    if out.suffix == ".glb":
        chunks = _chunk(b"JSON", _padded(content, b" ")) + _chunk(b"BIN\0", bytes(buffer.data))
        content = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
    out.write_bytes(content)


def _add_node(thing: Thing, nodes: list[dict[str, Any]]) -> int:
    number, extras = len(nodes), dict[str, Any](kind=thing.kind)
    node: dict[str, Any] = {"name": thing.name, "extras": extras}
    nodes.append(node)
    if any(thing.place):
        node["translation"] = thing.place
    if thing.model is not None:
        node["mesh"] = thing.model
    if thing.points:
        extras["points"] = thing.points
    if thing.children:
        node["children"] = [_add_node(child, nodes) for child in thing.children]
    return number


def _primitive(part: Batch, material: int, buffer: _Buffer) -> dict[str, Any]:
    mesh = mesh_of(part)
    return {
        "attributes": {
            "POSITION": buffer.add(mesh.points, "<f4"),
            "NORMAL": buffer.add(mesh.normals, "<f4"),
        },
        "indices": buffer.add(mesh.triangles.ravel(), "<u2" if len(mesh.points) < 65535 else "<u4"),
        "material": material,
    }


def _material(part: Batch) -> dict[str, Any]:
    return {
        "name": part.name,
        "alphaMode": "BLEND" if part.opacity < 1 else "OPAQUE",
        "pbrMetallicRoughness": {
            "baseColorFactor": [*linear(part.colour), part.opacity],
            "metallicFactor": 0,
            "roughnessFactor": 0.7,
        },
    }


def _padded(content: bytes, filler: bytes) -> bytes:
    return content + filler * (-len(content) % 4)


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack("<I4s", len(content), kind) + content
