"""Which row and which NVLink domain each rack of a building is in."""

from __future__ import annotations

import numpy as np

from plant.base.arrays import Array
from plant.hall.aisle import Aisles
from plant.hall.rack import Racks
from plant.solver.graph import Graph


class Floor:
    """Arrays over racks or rows are shaped (plant, unit)."""

    def __init__(self, graph: Graph) -> None:
        racks = [graph.units[name] for name in graph.of_kind(Racks)]
        self.row = graph.relation(Racks, "aisle", Aisles)
        self.racks, self.rows = len(racks), self.row.count
        self._spares = np.array([rack.values["spare"] for rack in racks], bool)
        domains = [(rack.location.row, rack.values["domain"]) for rack in racks]
        places = {domain: place for place, domain in enumerate(dict.fromkeys(domains))}
        self.domain = np.array([places[each] for each in domains], int)
        """Each rack's, counted from 0."""
        sizes = np.bincount(self.domain)
        firsts = np.cumsum(sizes) - sizes
        self._slot = np.arange(self.racks) - firsts[self.domain]
        self._members = firsts[:, None] + np.minimum(np.arange(sizes.max(initial=1)), sizes[:, None] - 1)

    def __deepcopy__(self, memo: object) -> Floor:
        return self

    def is_spare(self) -> Array:
        """Which racks are warm spares."""
        return self._spares

    def row_total(self, per_rack: Array) -> Array:
        """The sum over each row's racks."""
        return self.row.total(per_rack.reshape(-1, self.racks) if self.racks else per_rack)

    def per_rack(self, per_row: Array) -> Array:
        """Each row's value, given to all its racks."""
        return self.row.spread(per_row)

    def by_domain(self, per_rack: Array) -> Array:
        """A row for each domain of each building. One that is small repeats its last rack."""
        return per_rack[:, self._members].reshape(-1, self._members.shape[1])

    def from_domains(self, by_domain: Array) -> Array:
        """The inverse of `by_domain`. It also takes one column, for all of a domain's racks."""
        whole = np.broadcast_to(by_domain, (len(by_domain), self._members.shape[1]))
        return whole.reshape(-1, *self._members.shape)[:, self.domain, self._slot]
