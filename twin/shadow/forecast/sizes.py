"""How well each of the site's sizes is known, as the standard deviation of its logarithm."""

from __future__ import annotations

import json
import math
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from plant.base import units
from plant.base.errors import InputError
from scenarios.files import library
from scenarios.files.document import Node
from scenarios.files.site import Site


class Size(NamedTuple):
    """A key, what it sets in the plant, and its uncertainty if the site states it and if not."""

    key: str
    dimension: units.Dimension
    words: str
    parameters: tuple[str, ...]
    stated: float
    default: float


# By their names under forecast.uncertainty. The band of a stated tank covers an error of a fifth.
SIZES = {
    "tank_volume": Size("tanks.volume", units.VOLUME, "tank volume", ("tank.volume",), 0.14, 0.3),
    "pipe_volume": Size(
        "primary.volume", units.VOLUME, "pipe volume", ("primary.volume",), 0.15, 0.4
    ),
    "chiller_capacity": Size(
        "chillers.capacity", units.COOLING, "chiller capacity", ("chiller.capacity",), 0.05, 0.1
    ),
    "restart_delay": Size(
        *("chillers.restart_delay", units.TIME, "restart delay"),
        ("chiller.restart_delay", "air_loop.restart_delay", "power.generator_start"),
        *(0.15, 0.3),
    ),
    "ups_runtime": Size(
        *("power.ups.runtime", units.TIME, "UPS runtime"),
        ("ups.runtime", "cooling_ups.runtime"),
        *(0.1, 0.3),
    ),
}
# An outage test passes within 10%, which is two of these. No fit is taken to be under `_LEAST`.
TESTED, _LEAST = 0.05, 0.02


def _is_stated(site: Site, size: Size) -> bool:
    kind, name = size.parameters[0].split(".")
    node = site.given.get(*size.key.split("."))
    overridden = any(each.kind == kind and name in each.values for each in site.overrides)
    return overridden or bool(node and (node.source or not node.is_bundled))


def uncertainties(site: Site, tested: Collection[str] = ()) -> dict[str, float]:
    """By name. `tested` are those that an outage test has borne out."""
    found = {}
    for name, size in SIZES.items():
        given = getattr(site.spec.forecast.uncertainty, name)
        usual = size.stated if _is_stated(site, size) else size.default
        found[name] = min(usual if given is None else given, TESTED if name in tested else 1.0)
    return found


def unmeasured(site: Site, known: Mapping[str, float]) -> tuple[str, ...]:
    """Words for the sizes that nothing has checked."""
    found = []
    for origin, words in (("default", "a default"), ("stated", "stated but not calibrated")):
        listed = [
            f"{size.words} ±{known[name]:.0%}"
            for name, size in SIZES.items()
            if known[name] == getattr(size, origin)
            and getattr(site.spec.forecast.uncertainty, name) is None
        ]
        found += [f"{words}: {', '.join(listed)}"] * bool(listed)
    return tuple(found)


def as_calibrated(site: Site, named: str) -> Site:
    """The site with the uncertainty of each size that a calibration measured at its present value.

    `named` is the name or the path by which the user gave it.
    """
    found = {}
    for layer in library.layers(Node.of(named, ""), "site"):
        for name, size in SIZES.items():
            with suppress(OSError, ValueError, LookupError, TypeError, RecursionError, InputError):
                record = json.loads((layer.folder / "fit.json").read_bytes())
                # Without this list, it is from a release whose ranges were too narrow.
                fit = record["parameters"][size.key] if "rejected" in record else {}
                value = units.parse(f"{fit['value']} {fit['unit']}", size.dimension)
                same = value > 0 and math.isclose(value, site.spec.lookup(size.key), rel_tol=0.01)
                if same and getattr(site.spec.forecast.uncertainty, name) is None:
                    share = min(max(_LEAST, fit["uncertainty"] / fit["value"]), size.default)
                    found[f"forecast.uncertainty.{name}"] = f"{100 * share:.1f}%"
    return site.changed([Node.of(found, "fit.json")])
