"""Wire a plant's one-line, and put each consumer on the bus of its feed."""

from __future__ import annotations

import re
from collections.abc import Sequence

from plant.base.errors import Faults, InputError
from plant.electrical import wiring
from plant.electrical.panel import PANELS
from plant.graph.build import build
from plant.graph.description import Description, Names, each_name, joins_of
from plant.graph.kinds import KINDS, ON_ONE_LINE, WORDS
from plant.solver.graph import Graph

CONSUMERS = tuple(kind for kind in KINDS if kind.spec and "feed" in kind.spec.model_fields)
Feeds = tuple[int, ...]
"""For each unit of `CONSUMERS`, in order, its place among the graph's `feeds`, or -1 for none."""


def wired(description: Description, own: Feeds, every: Sequence[Feeds]) -> Graph:
    """A plant's whole graph. It has the buses that `every` plant of its ensemble needs."""
    graph = build(description)[0].copy()

    def full(names: Names) -> Names:
        kept = wiring.UTILITY, wiring.NO_STANDBY
        return tuple(name if name in kept else description.full(name) for name in names)

    entries = {
        description.full(name): wiring.Entry(
            kind, **{key: full(names) for key, names in joins_of(entry.joins, number).items()}
        )
        for entry in description.equipment
        if issubclass(kind := WORDS[entry.word].kind, ON_ONE_LINE)
        for name, number in each_name(entry.name, entry.count)
        if description.full(name) in graph.units
    }
    one_line = wiring.Wiring(graph, description.full("power"), entries)
    consumers = [name for kind in CONSUMERS for name in graph.of_kind(kind)]
    buses: dict[tuple[object, ...], str | None] = {}
    taken: dict[str, dict[str, str]] = {}
    for feeds in dict.fromkeys((*every, own)):
        for name, feed in zip(consumers, feeds, strict=True):
            unit = graph.units[name]
            if (key := (unit.kind, unit.location.row, feed)) not in buses and feed >= 0:
                cords = full(graph.feeds[feed])
                behind = _panels(graph, name, cords, taken)
                buses[key] = one_line.bus(name, cords, behind, unit.kind.kind == "rack")
            if feeds == own:
                graph.join(name, bus=buses.get(key))
    one_line.finish()
    if errors := {str(each): each for each in (_placed(graph, e) for e in one_line.errors)}:
        raise Faults(list(errors.values()))
    return graph


def faults_of(description: Description) -> list[InputError]:
    """All that is wrong with a plant's piping and its one-line, as its entries join them."""
    graph, faults = build(description)
    feeds = tuple(int(graph.units[n].values["feed"]) for k in CONSUMERS for n in graph.of_kind(k))
    try:
        wired(description, feeds, ())
    except Faults as more:
        return [*faults, *more.errors]
    return faults


def _panels(
    graph: Graph, consumer: str, cords: Names, taken: dict[str, dict[str, str]]
) -> list[str]:
    """The one that each of its cords goes through: its row's or, in no row, the plant's.

    Where there are several, each feed has its own, in the order in which the feeds are met. `taken`
    keeps that, under the name of the first. No two cords share one, as its loss would take both.
    """
    unit = graph.units[consumer]
    kinds = (kind for kind in PANELS if unit.kind.kind in kind.feeds)
    panels = [name for kind in kinds for name in graph.of_kind(kind, unit.location.row)]
    if len(panels) < len(cords):
        return []
    own = taken.setdefault(panels[0], {})
    return [own.setdefault(feed, panels[len(own) % len(panels)]) for feed in cords]


def _placed(graph: Graph, error: InputError) -> InputError:
    """From a unit's name to its key in the site."""
    name, _, key = (
        error.place.rpartition(".") if error.place not in graph.units else (error.place, "", "")
    )
    place = f"{graph.units[name].section}.{key}".rstrip(".")
    cause, fix = (re.sub(r'(^|[ "])\.(?=\w)', r"\1", each) for each in (error.cause, error.fix))
    return InputError(cause, fix, place)
