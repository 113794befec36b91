"""Named models of racks, CDUs, valves and chillers, which a site uses as `model: name`.

A model is only a set of keys. It is written out into the layer that names it, so that layer's own
keys beat it, and it beats whatever is extended.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import cache, reduce
from pathlib import Path

from plant.base.errors import quoted, suggest
from plant.base.spec import Source
from plant.graph.build import SHARED_TOWERS
from scenarios.files.document import Node, merge
from scenarios.files.faults import defer
from scenarios.files.library import check_format
from scenarios.files.named_files import read_named_yaml
from scenarios.files.yaml_text import read_yaml

# Each section that can name a model, with the ending of its equipment's names.
SECTIONS = {"racks": "rack", "cdus": "cdu", "valves": "valve", "chillers": "chiller"}
_ABOUT = ("description", "source", "grade", "assumed")


@cache
def bundled_models() -> Node:
    """The catalogue that ships."""
    path = Path(__file__).parents[1] / "bundled" / "catalogue.yaml"
    return read_yaml(path, "catalogue.yaml (bundled)").without("format")


def with_models(layers: Sequence[Node]) -> list[Node]:
    """The layers with each `model` written out. A `catalogue` serves every layer."""
    own = [_read(node) for layer in layers if (node := layer.get("catalogue")) and node.value]
    models = reduce(merge, own, bundled_models())
    return [_expand_layer(layer, models) for layer in layers]


def _read(node: Node) -> Node:
    """A catalogue is a section of the site, or the name of a file that holds one."""
    if isinstance(node.value, str):
        with node.blamed("catalogue"):
            node = read_named_yaml(node, node.path(), "a catalogue", SECTIONS)
        check_format(node)
        node = node.without("format")
    for name, kind in node.section("catalogue").items():
        if name not in SECTIONS:
            raise kind.error(
                "catalogue", f"{quoted(name)} has no models.", suggest(name, SECTIONS, "kinds")
            )
        for model, keys in kind.section(f"catalogue.{name}").items():
            keys.section(f"catalogue.{name}.{model}")
    return node


def _expand_layer(layer: Node, models: Node) -> Node:
    keys = dict(layer.section(""))
    for name in SECTIONS.keys() & keys.keys():
        keys[name] = _expand(keys[name], [name], models)
    if (overrides := keys.get("overrides")) and isinstance(overrides.value, dict):
        keys["overrides"] = overrides.holding(
            {glob: _expand(node, _kinds_of(glob), models) for glob, node in overrides.value.items()}
        )
    if "plant" in keys:
        keys["plant"] = _expand_plant(keys["plant"], models)
    return layer.holding(keys)


def _within(node: Node, name: str, change: Callable[[Node], Node]) -> Node:
    """A section with each part under one of its keys changed. What is misshapen is left alone."""
    parts = node.get(name)
    if not (parts and isinstance(parts.value, dict)):
        return node
    changed = {
        key: change(each) if isinstance(each.value, dict) else each
        for key, each in parts.value.items()
    }
    return node.holding(node.section("") | {name: parts.holding(changed)})


def _expand_plant(plant: Node, models: Node) -> Node:
    """A number of racks also becomes their `count`, so that a later layer can add to it."""

    def in_equipment(entry: Node) -> Node:
        if not entry.get("model"):
            return entry
        word = str(entry.nearest(["kind"]).value)
        kinds = [name for name in ("cdus", "chillers") if word == SECTIONS[name]] or [
            "chillers",
            "cdus",
        ]
        keys = dict(_expand(entry.without("kind"), kinds, models).section(""))
        if str(keys.pop("kind").value if "kind" in keys else "") == "water_cooled" and entry.get(
            "kind"
        ):
            keys.setdefault("condenser", entry.holding(SHARED_TOWERS))
        return entry.holding(
            keys | {n: each for n, each in entry.section("").items() if n == "kind"}
        )

    def racks(node: Node) -> Node:
        if isinstance(node.value, list):
            return node.holding([racks(each) for each in node.value])
        counted = node.holding({"count": node}) if isinstance(node.value, str) else node
        return _expand(counted, ["racks"], models)

    def in_row(row: Node) -> Node:
        keys = dict(row.section(""))
        for name in keys.keys() & {"racks", "cdus", "valves"}:
            keys[name] = (
                racks(keys[name]) if name == "racks" else _expand(keys[name], [name], models)
            )
        return _within(row.holding(keys), "rows", in_row)

    return _within(_within(plant, "equipment", in_equipment), "halls", in_row)


def _kinds_of(pattern: str) -> list[str]:
    return [name for name, word in SECTIONS.items() if word in pattern] or ["racks"]


def _expand(section: Node, kinds: list[str], models: Node) -> Node:
    named = section.get("model")
    if named is None:
        return section
    known = {
        name: keys for kind in kinds for name, keys in models.nearest([kind]).section("").items()
    }
    name = named.text("model")
    name = name if name in known else {each.lower(): each for each in known}.get(name.lower(), name)
    if name not in known:
        cause = f"{quoted(name)} is not in the catalogue."
        defer(named.error(f"{kinds[0]}.model", cause, suggest(name, known, "models")))
        name = get_close_matches(name[:100], known, 1, 0.0)[0]  # to check the rest with
    about = known[name].plain() or {}
    stated = Source(about.get("grade", "U"), f"{name}: {about.get('source', 'assumed')}")
    keys = {
        key: replace(
            node,
            source=Source("U", f"{name}: assumed") if key in about.get("assumed", ()) else stated,
        )
        for key, node in known[name].without(*_ABOUT).section("").items()
    }
    return merge(section.holding(keys), section.without("model"))
