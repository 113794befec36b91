"""How far a prediction is from what was measured, beside what needs no physics."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from plant.base import units
from plant.base.arrays import Array
from plant.base.units import Dimension

MOST_REGRESSORS = 12


@dataclass(frozen=True)
class Comparison:
    """One point through the whole period, in the unit of the point list."""

    name: str
    dimension: Dimension
    model: str
    inputs: tuple[str, ...]
    time: Array
    measured: Array
    modelled: Array
    before: Array
    """With the site as it was given."""
    regression: Array
    """From a straight-line fit on the same inputs; NaN if there is none."""

    @property
    def error_unit(self) -> str:
        """A difference of temperatures is in kelvin."""
        return "K" if self.dimension is units.TEMPERATURE else self.dimension.si

    def score(self, start: float, end: float) -> dict[str, Any] | None:
        """Its errors from `start` to before `end`, if it has any there."""
        within = (self.time >= start) & (self.time < end)
        rows = within & ~np.isnan(self.modelled)
        if not rows.any():
            return None
        found = self._errors(self.modelled, rows) | {"samples": int(rows.sum())}
        found |= {"unit": self.error_unit, "samples_without_inputs": int((within & ~rows).sum())}
        # Without an earlier period, the mean is that of these very samples.
        earlier = self.measured[self.time < start]
        guesses = {"mean": (earlier if earlier.size else self.measured[rows]).mean()}
        guesses |= {"last_value": earlier[-1]} if earlier.size else {}
        naive = {
            kind: self._errors(np.full(len(rows), guess), rows) for kind, guess in guesses.items()
        }
        steps = np.diff(self.measured[rows])
        found["scatter"] = float(np.sqrt(np.mean(steps**2) / 2)) if steps.size else 0.0
        kind = min(naive, key=lambda each: naive[each]["rmse"])
        found["baseline"] = {"kind": kind} | naive[kind]
        for label, values in (("regression", self.regression), ("before", self.before)):
            own = rows & ~np.isnan(values)
            found[label] = self._errors(values, own) if own.any() else None
        return found | {"model": self.model, "inputs": list(self.inputs)}

    def _errors(self, values: Array, rows: Array) -> dict[str, Any]:
        """ASHRAE Guideline 14's sign: a positive bias is a model that reads low."""
        errors, mean = self.measured[rows] - values[rows], abs(self.measured[rows].mean())
        rmse, bias = float(np.sqrt(np.mean(errors**2))), float(errors.mean())
        relative = self.error_unit != "K" and mean > 1e-9 * (rmse + 1e-9)
        return {
            "rmse": rmse,
            "bias": bias,
            "cv_rmse_pct": 100 * rmse / float(mean) if relative else None,
            "nmbe_pct": 100 * bias / float(mean) if relative else None,
        }


def regression(inputs: list[Array], measured: Array, fitted: Array) -> Array:
    """A least-squares plane through the rows marked as `fitted`, at every row."""
    table = np.column_stack([np.ones(len(measured)), *inputs])
    rows = fitted & ~np.isnan(table).any(axis=1)
    if len(inputs) > MOST_REGRESSORS or rows.sum() <= 2 * table.shape[1]:
        return np.full(len(measured), np.nan)
    spread = table[rows].std(axis=0)
    varies = spread > 1e-9 * np.abs(table[rows]).max(axis=0)
    table = (table[:, varies] - table[rows][:, varies].mean(axis=0)) / spread[varies]
    mean = measured[rows].mean()
    return mean + table @ np.linalg.lstsq(table[rows], measured[rows] - mean)[0]
