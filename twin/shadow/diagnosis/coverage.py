"""Which faults a map can show, so that no findings is not mistaken for all being well."""

from __future__ import annotations

from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.wording import figure, show
from plant.plant import Plant
from twin.shadow.diagnosis import causes
from twin.shadow.diagnosis.causes import FAULTS, THRESHOLD, percent
from twin.shadow.diagnosis.evidence import Evidence
from twin.shadow.diagnosis.explain import Table
from twin.shadow.diagnosis.leaks import WET, Leaks
from twin.shadow.diagnosis.water import Water
from twin.shadow.diagnosis.water.meters import EXCHANGERS, PUMPS, VALVES

FORMAT = 1
# A fault that must be larger than this to show is not seen: a share, and for a sensor in kelvin.
_LARGEST, _LARGEST_KELVIN = 0.6, 5.0
_PERCENTS = np.array([percent(each / 100) for each in range(101)], object)
_NOUNS = {
    causes.DRIFTING: "A drifting or stuck sensor can be seen on {} mapped sensors",
    causes.FOULED: "Fouling can be seen on {} CDUs",
    causes.WEAK: "Lost capacity can be seen on {} chillers",
    causes.VALVE: "Sticking can be seen on {} valves",
    causes.LEAK: "A leak can be seen in {} racks, aisles and loops",
    causes.WORN: "Wear can be seen on {} pumps",
    causes.PLATES: "Fouling can be seen on {} exchangers",
    causes.FINS: "Fouling can be seen on {} CRAHs",
    causes.SCALE: "Fouling can be seen on {} towers and dry coolers",
}


def hold(seen: Evidence, plant: Plant, values: Array) -> Evidence:
    """Open it as if these values had stood for hours."""
    seen.history.hold(values)
    seen.notes = {"spread": seen.notes.get("spread", {})}  # which only saves work
    seen.open(plant, -np.inf, seen.history.window)
    return seen


class Coverage:
    """For each kind of fault, where it is `seen`, with the least that fails a check, and `unseen`.

    Each kind of fault on each piece of equipment has a slot, so that a campus takes little work.
    """

    def __init__(self, seen: Evidence) -> None:
        self._seen, self._losses = seen, Leaks(seen).losses

        def every(*kinds: str) -> list[str]:
            return [
                name for kind in kinds for name in seen.site.points.units[kind].ravel().tolist()
            ]

        loops = [str(name) for losses in self._losses for name in losses.names.ravel()]
        self._names = {
            causes.DRIFTING: [seen.causes[n].point for n in np.flatnonzero(seen.measures).tolist()],
            causes.FOULED: every("cdu"),
            causes.WEAK: every("chiller"),
            causes.VALVE: every(*VALVES, "crah", *EXCHANGERS, "control_valve"),
            causes.LEAK: every(*WET) + loops,
            causes.WORN: every(*PUMPS),
            causes.PLATES: every(*EXCHANGERS),
            causes.FINS: every("crah"),
            causes.SCALE: every("tower", "dry_cooler"),
        }
        places = [(kind, name) for kind, names in self._names.items() for name in names]
        self._slots = {place: slot for slot, place in enumerate(places)}
        self._named = np.array([name for _, name in places], object)
        self._of_cause = np.zeros(0, int)
        self._is_share = np.array([each is units.SHARE for each in seen.dimensions], bool)

    def _place_causes(self) -> None:
        """The checks number their faults as they first run."""
        seen = self._seen
        # A cause that many share, such as the plant's pressure behind its valves, is no unit's.
        places = (
            (each.fault.kind, "" if each.shared else each.equipment)
            if each.fault
            else (causes.DRIFTING, each.point)
            for each in seen.causes
        )
        self._of_cause = np.array([self._slots.get(place, -1) for place in places], int)
        self._in_kelvin = np.array([each.fault is FAULTS["holding"] for each in seen.causes], bool)
        self._in_kelvin[: len(seen.in_kelvin)] = seen.in_kelvin

    def now(self, water: Water, table: Table) -> dict[str, Any]:
        """That of the window that is open: it follows the load, what runs and what can be read."""
        least = np.full(len(self._named), "", object)
        for check in table.checks:
            if (loss := check.least_loss) is not None:
                names, shows = self._seen.site.points.units[check.kind], loss < _LARGEST
                least[self._slots_of(causes.WEAK, names[shows])] = _percents(loss[shows])
        self._note_causes(least, table)
        self._note_leaks(least, water)
        faults, summary, first = {}, [], 0
        for kind, every in self._names.items():
            names, sizes = (each[first : (first + len(every))] for each in (self._named, least))
            shows, first = sizes != "", first + len(every)
            seen = dict(zip(names[shows].tolist(), sizes[shows].tolist(), strict=True))
            faults[kind] = {"seen": seen, "unseen": names[~shows].tolist()}
            if every or kind == causes.DRIFTING:
                summary.append(_NOUNS[kind].format(f"{len(seen):,} of {len(every):,}") + ".")
        return {"format": FORMAT, "summary": summary, "faults": faults}

    def _slots_of(self, kind: str, names: Array) -> list[int]:
        return [self._slots[kind, name] for name in names.tolist()]

    def _note_causes(self, least: Array, table: Table) -> None:
        seen = self._seen
        if len(self._of_cause) != len(seen.causes):
            self._place_causes()
        assured = np.repeat([check.assured for check in table.checks], np.diff(table.starts))
        strength, firmest = table.slopes.tocoo(), np.zeros(len(seen.causes))
        np.maximum.at(
            firmest, strength.col, np.abs(strength.data) * (assured / table.sigma)[strength.row]
        )
        sizes, kelvin = (
            seen.true_sizes(np.arange(len(firmest)), THRESHOLD / firmest),
            self._in_kelvin,
        )
        absolute = seen.in_kelvin | self._is_share
        sizes[: len(absolute)] /= np.where(absolute, 1.0, np.abs(table.readings))
        shows = (sizes < np.where(kelvin, _LARGEST_KELVIN, _LARGEST)) & (self._of_cause >= 0)
        # Of a valve's ways of sticking, that in kelvin is given only if it shows no other.
        steps, which = np.unique(sizes[shows & kelvin].round(2), return_inverse=True)
        words = np.array([show(each, units.DIFFERENCE) for each in steps.tolist()], object)
        least[self._of_cause[shows & kelvin]] = words[which]
        shares = np.flatnonzero(shows & ~kelvin)[::-1]
        least[self._of_cause[shares]] = _percents(sizes[shares])

    def _note_leaks(self, least: Array, water: Water) -> None:
        seen = self._seen
        for kind, keys in WET.items():
            sensed = np.any([seen[key].known for key in keys], axis=0)
            least[self._slots_of(causes.LEAK, seen.site.points.units[kind][sensed])] = (
                "a wet sensor"
            )
        for losses in (each for each in self._losses if each.mapped.any()):
            stock = losses.take_stock(0.0, water)
            litres = (1e3 * THRESHOLD * np.sqrt(2) * stock.uncertainty).reshape(losses.mapped.shape)
            shows = losses.mapped & np.isfinite(litres + stock.held.reshape(litres.shape))
            words = [f"{figure(float(f'{each:.2g}'))} L" for each in litres[shows].tolist()]
            least[self._slots_of(causes.LEAK, losses.names[shows])] = words


def _percents(shares: Array) -> Array:
    return _PERCENTS[np.rint(100 * np.abs(shares)).astype(int).clip(0, 100)]
