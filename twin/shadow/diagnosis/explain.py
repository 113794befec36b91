"""Find the fewest causes that explain the checks that fail.

Each cause moves the checks in a pattern of its own: its column of slopes. The one whose pattern
fits best is taken, its effect is removed, and so on until no check fails. This is serial
compensation of gross errors, with the checks' errors taken as independent.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from plant.base.arrays import Array
from twin.shadow.diagnosis.causes import THRESHOLD, UNEXPLAINED
from twin.shadow.diagnosis.evidence import Check, Evidence
from twin.shadow.diagnosis.history import known_mean
from twin.shadow.diagnosis.traced import Terms

MOST_CAUSES = 40
# Scores are twice a log likelihood. One within this of the best is over a twentieth as likely.
_RIVAL = 6.0
# Between causes that fit alike: worn equipment first, then a sensor, and the site file last.
_FAULT, _SENSOR, _OTHER, _SHARED, _STANDING, _NO_CAUSE = 1.0, 0.0, -1.0, -3.0, 1.5, -9.0
# Slopes are only roughly right for a large fault: to this share of what they explain.
_ROUGH = 0.15
# A cause that moves no more checks than this is local, and answers for all that they show.
_LOCAL = 8
# A cause is in all units of a kind if no more than this share of them differ.
_EXCEPTIONS = 0.15


class Table:
    """All the checks, one to a row. One that does not hold now has an infinite `sigma`."""

    def __init__(self, seen: Evidence, checks: Sequence[Check]) -> None:
        self.checks, sizes = checks, [check.error.mean.size for check in checks]
        self.starts = np.cumsum([0, *sizes])

        def joined(parts: list[Array]) -> Array:
            return np.concatenate([np.zeros(0), *(part.ravel() for part in parts)])

        def each(values: Array | float, check: Check) -> Array:
            return np.broadcast_to(values, check.error.mean.shape)

        blocks = [check.error.values[:-1].reshape(seen.window, -1) for check in checks]
        series = np.hstack([np.zeros((seen.window, 0)), *blocks])
        series[np.isinf(series)] = np.nan
        error, self.latest = known_mean(series), series[-1]
        scatter = known_mean((series - error) ** 2)
        holds = joined([each(check.holds, check) for check in checks]) > 0
        holds &= np.isnan(series).mean(axis=0) <= 0.3

        rows, causes, slopes = Terms.joined(
            [
                check.error.terms._replace(places=start + check.error.terms.places)
                for check, start in zip(checks, self.starts, strict=False)
            ]
        )
        used = np.isfinite(slopes) & holds[rows]
        shape, least = (len(error), len(seen.causes)), causes.min(initial=0)
        places = rows[used], causes[used] - least
        every = sparse.csr_array((slopes[used], places), (shape[0], shape[1] - least))
        self.slopes, assumed = every[:, -least:], every[:, :-least].power(2).sum(axis=1)
        self.readings = np.nan_to_num(seen.recent[-1, :-1])
        # A shared cause acts through each unit's own. A meter's error is a share of its reading.
        (own,) = np.nonzero(seen.common >= 0)
        scales = np.ones(shape[1])
        scales[: len(self.readings)] = np.where(seen.in_kelvin, 1.0, self.readings)
        sharing = sparse.csr_array((scales[own], (own, seen.common[own])), (shape[1],) * 2)
        self.slopes = self.slopes + self.slopes @ sharing
        self.slopes.eliminate_zeros()
        self.squares = self.slopes.power(2)

        sensors = seen.errors[0] + seen.errors[1] * np.abs(self.readings)
        self.tolerance = np.concatenate((sensors, seen.fault_tolerances()))
        uncertainty = joined([each(check.uncertainty, check) for check in checks])
        self.steady_sigma = np.sqrt(self.squares @ self.tolerance**2 + uncertainty**2 + assumed)
        # A window holds about four independent looks at an error that comes and goes.
        sigma = np.sqrt(self.steady_sigma**2 + scatter / 4)
        holds &= sigma > 0
        self.sigma, self.error = np.where(holds, sigma, np.inf), np.where(holds, error, 0.0)

    def place(self, seen: Evidence, row: int) -> tuple[Check, str]:
        """The check of a row, and the equipment that it is at."""
        index, points = int(np.searchsorted(self.starts, row, "right")) - 1, seen.site.points
        check = self.checks[index]
        at = divmod(row - int(self.starts[index]), check.error.units)
        if check.owners is None:
            return check, str(points.units[check.kind][at])
        return check, points.buildings[at[0]] + np.broadcast_to(
            check.owners, check.error.mean.shape
        )[at]

    def sensors_of(self, row: int) -> Array:
        """The sensors that a row rests on."""
        causes = self.slopes.indices[slice(*self.slopes.indptr[row : row + 2])]
        return causes[causes < len(self.readings)]

    def fit(self, error: Array, sigma: Array) -> tuple[Array, Array]:
        """The size of each cause that alone would best explain `error`, and its uncertainty."""
        weight = sigma**-2.0
        firmness = self.squares.T @ weight + 1e-300
        return self.slopes.T @ (weight * error) / firmness, firmness**-0.5


class Explanation(NamedTuple):
    """A cause by its number, or if none fits, -1 less the row. `rivals` fit about as well."""

    cause: int
    size: float
    row: int
    rivals: tuple[int, ...]


def explain(
    seen: Evidence, table: Table, standing: Collection[int]
) -> tuple[list[Explanation], Array]:
    """The causes, and the errors that they leave."""
    error, sigma, found = table.error.copy(), table.sigma.copy(), list[Explanation]()
    is_unshared = cache(partial(_is_unshared, seen, table))
    while error.size and len(found) < MOST_CAUSES:
        row = int(np.argmax(np.abs(error) / sigma))
        if abs(error[row]) < THRESHOLD * sigma[row]:
            break
        span = slice(*table.slopes.indptr[row : row + 2])
        causes, slopes = table.slopes.indices[span], table.slopes.data[span]
        rough = np.hypot(sigma, _ROUGH * error)
        sizes, sigmas = (each[causes] for each in table.fit(error, rough))
        scores = (sizes / sigmas) ** 2 + _priors(seen, table, causes, sizes, standing)
        scores[list(map(is_unshared, causes.tolist()))] = -np.inf
        # It must account for the check that is worst, and not only for its neighbours.
        scores[sizes * slopes / error[row] < 0.4] = -np.inf
        order = np.argsort(-scores)
        if not (order.size and scores[order[0]] > (error[row] / rough[row]) ** 2 + _NO_CAUSE):
            found.append(Explanation(-1 - row, float(error[row]), row, ()))
            sigma[row] = np.inf
            continue
        best, rivals = order[0], order[1:][scores[order[1:]] > scores[order[0]] - _RIVAL]
        cause = int(causes[best])
        found.append(Explanation(cause, float(sizes[best]), row, tuple(causes[rivals].tolist())))
        effect = table.slopes @ (sizes[best] * (np.arange(len(seen.causes)) == cause))
        moved = np.abs(effect) > sigma
        error, sigma = error - effect, np.hypot(sigma, 2 * _ROUGH * effect)
        sigma[row] = np.inf
        if moved.sum() <= _LOCAL:
            sigma[moved] = np.inf
    return found, error


def _is_unshared(seen: Evidence, table: Table, cause: int) -> bool:
    """Whether it is a shared cause that too many of its units do not show, or show unequally."""
    if not seen.causes[cause].shared:
        return False
    own, rough = seen.common == cause, np.hypot(table.sigma, _ROUGH * table.error)
    alone = table.fit(table.error, rough)[0] * (np.arange(len(own)) == cause)
    sizes, sigmas = table.fit(table.error - table.slopes @ alone, rough)
    return bool((np.abs(sizes) > THRESHOLD * sigmas)[own].mean() > _EXCEPTIONS)


def _priors(
    seen: Evidence, table: Table, causes: Array, sizes: Array, standing: Collection[int]
) -> Array:
    scores, sizes = np.empty(len(causes)), seen.true_sizes(causes, sizes)
    for index, (number, size) in enumerate(zip(causes.tolist(), sizes.tolist(), strict=True)):
        cause = seen.causes[number]
        if fault := cause.fault:
            score = _SHARED if cause.shared else _OTHER if fault.kind == UNEXPLAINED else _FAULT
            backwards = fault.one_way and size < 0 and not cause.shared
            score, usual = -np.inf if backwards else score, fault.usual
        else:
            # A meter that reads nothing may be missing any amount.
            score, usual = _SENSOR, 15 * table.tolerance[number] or abs(size)
        scores[index] = score + _STANDING * (number in standing)
        scores[index] -= 2 * np.log1p((size / (usual + 1e-300)) ** 2)
    return scores
