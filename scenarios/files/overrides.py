"""A site's `overrides`: values for single units, by glob."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress

import numpy as np

from plant.base.arrays import as_number
from plant.base.spec import AUTO, Spec, key_of
from plant.cooling.piping import Piping
from plant.cooling.pump import Pumps
from plant.graph.plan import Override, Plan
from plant.points.point_list import PointList
from plant.solver.graph import Unit
from scenarios.files.document import Node, key_fix, keys_of, merge, validate
from scenarios.files.performance import replaced_by
from scenarios.files.plant_section import names_in

_SHARED = ("this key cannot differ from one unit to the next.", "Set it in its own section.")


def groups_of(layer: Node) -> list[Node]:
    """Its overrides, as one mapping for each layer that gave some."""
    node = layer.get("overrides")
    if node is None or node.value is None:
        return []
    return node.value if isinstance(node.value, list) else [node]


def read_override(
    pattern: str,
    node: Node,
    place: str,
    plan: Plan,
    points: PointList,
    given: Callable[[str], Node | None],
) -> list[Override]:
    """What one entry does to each section's units. `given` finds the keys that a section has."""
    with node.blamed(place.removesuffix(f": {pattern}")):
        matched = points.select_equipment(pattern)
    parts = {}
    for kind, where in matched.items():
        sections = np.array([unit.section for unit in points.in_graph(kind)])
        for key in dict.fromkeys(sections[where.any(axis=0)].tolist()):
            parts[kind, key] = where & (sections == key)
    specs = {part: plan.section(part[1]) for part in parts}
    takes = {part: _per_unit_keys(type(spec)) for part, spec in specs.items()}
    for name, child in node.section(place).items():
        # A model's `kind` cannot differ from one unit to the next, but it may agree with the rest.
        kinds = {spec.lookup("kind") for spec in specs.values() if "kind" in keys_of(type(spec))}
        if not (name == "kind" and kinds == {child.value}) and not any(
            name in keys for keys in takes.values()
        ):
            if name in _JOINS or any(name in keys_of(type(spec)) for spec in specs.values()):
                raise child.error(f"{place}: {name}", *_SHARED)
            known = [each for keys in takes.values() for each in keys]
            fix = key_fix(name, known) if known else "This equipment has no keys of its own."
            raise child.error(f"{place}: {name}", "there is no such key.", fix)
    found = []
    for (kind, key), where in parts.items():
        own = {n: v for n, v in node.section(place).items() if n in takes[kind, key]}
        for unit in compress(points.in_graph(kind), where.any(axis=0)):
            for name in own.keys() & _unheeded(unit):
                cause = "this would have no effect, as the rest of its entry has no such key."
                raise own[name].error(f"{place}: {name}", cause, "Give this unit its own entry.")
        feed = own.pop("feed", None) if key.startswith("plant.") else None
        values = {"feed": points.graph.feeds.index(names_in(feed, place))} if feed else {}
        own = dict.fromkeys(replaced_by(own), node.holding(AUTO)) | own
        if own:
            common = merge(given(key) or node.holding({}), node.holding(own))
            checked = validate(type(specs[kind, key]), common, place)
            values |= {name: as_number(checked, name) for name in own}
        found += [Override(kind, where, values)] * bool(values)
    return found


_JOINS = "count", "from", "to", "with", "holds", "serves", "condenser", "standby", "between", "feed"


def _unheeded(unit: Unit) -> tuple[str, ...]:
    """The keys that its entry must give, if any unit of it is to be built with them."""
    if unit.kind is Pumps and "holds" in unit.roles and unit.section.startswith("plant."):
        return ("speed",)
    return ("length", "volume") if unit.kind is Piping and "column" not in unit.roles else ()


def _per_unit_keys(model: type[Spec]) -> list[str]:
    declared = {name: key_of(each) for name, each in model.model_fields.items()}
    return [name for name, each in declared.items() if each and each.per_unit]
