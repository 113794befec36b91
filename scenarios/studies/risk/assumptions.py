"""The file of risk assumptions: its keys, and the source of each default."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plant.base import units
from plant.base.errors import suggest
from plant.base.spec import ASSUMED, Key, Source, Spec, key, key_of, section
from plant.base.wording import System
from scenarios.files import library
from scenarios.files.document import Node, dotted_keys, keys_of, merge, undot, validate
from scenarios.files.site import Site
from scenarios.files.site_spec import SiteSpec
from scenarios.files.yaml_text import read_yaml
from scenarios.results.assumptions import Assumption
from scenarios.studies.risk.distributions import Distribution, read_distribution, shown_as
from scenarios.studies.risk.uncertain import DEFAULTS, Uncertain, defaults_for, read_uncertain

_INL = Source("B", "Idaho National Laboratory's failures per demand")
_LENGTH = Key(units.TIME, "1 s", "30 d", ASSUMED, False)
_LOAD = Key(units.SHARE, "0%", "150%", ASSUMED, False)


def _share(default: str, description: str, source: Source = ASSUMED) -> Any:
    return key(default, description, units.SHARE, "0%", "100%", source)


class Outages(Spec):
    """The utility's outages."""

    per_year: float = key(
        "1.35",
        "Outages in a year. A utility's own figure leaves out those under 5 minutes.",
        *(units.NUMBER, "0.0001", "1000"),
        Source("B", "SAIFI of US distribution in 2023, with major events (EIA, table 11.1)"),
    )
    length: Any = key(
        {"median": "90 min", "p95": "17.3 h"},
        "How long one lasts.",
        source=Source("U", "an assumed shape, whose mean is that table's CAIDI of 272 min"),
    )


class Failures(Spec):
    """The chance that one unit fails when an outage calls on it."""

    generators: float = _share(
        "1.44%",
        "A generator does not start, or is out for maintenance.",
        Source("B", "defaults of NREL's REopt: 0.94% fail to start, and 0.5% are unavailable"),
    )
    transfer_switch: float = _share("0.13%", "A transfer switch does not move.", _INL)
    ups: float = _share("0.1%", "A UPS, as a whole, does not take the load.")
    cooling_ups: float = _share("0.1%", "The same, for a cooling_ups, of pumps and fans.")
    chillers: float = _share("0.51%", "A chiller does not restart.", _INL)
    pumps: float = _share("0.1%", "A pump stops as the power changes over.")
    power_cap: float = _share("1%", "Power caps fail to apply, on every rack.")


class CommonCause(Spec):
    """The share of a unit's failures that take all of its kind in the building."""

    generators: float = _share(
        "5%", "Generators' common causes, such as bad fuel or the paralleling gear."
    )
    chillers: float = _share("5%", "Chillers' common causes, such as a lost run signal.")
    pumps: float = _share("5%", "Pumps' common causes, such as one wrong setting in every drive.")


class AssumptionSpec(Spec):
    """A file of risk assumptions, but for `uncertain`."""

    outages: Outages = section("The utility's outages.")
    load: Any = key(
        {"low": "60%", "likely": "90%", "high": "100%"},
        "The load of the compute racks during an outage, as a share of their rating.",
    )
    failures: Failures = section("The chance that one unit fails when an outage calls on it.")
    common_cause: CommonCause = section("The share of those that take all of a kind in a building.")
    recovery: float = key(
        "2 h",
        "What is still lost when a run ends stays lost until this long after the utility is back.",
        *(units.TIME, "0 s", "30 d"),
    )
    longest_run: float = key(
        "13 h",
        "A run that has not settled when the scenario ends goes on, up to this time.",
        *(units.TIME, "1 s", "1 d"),
    )


@dataclass(frozen=True)
class Assumptions:
    """A file of assumptions, checked against a site."""

    spec: AssumptionSpec
    length: Distribution
    load: Distribution
    uncertain: dict[str, Uncertain]
    given: Node
    """With `uncertain`, whose keys are still dotted."""

    def _entries(self) -> Iterator[tuple[str, Any, str, Source | None]]:
        """Each key, its text, its meaning, and its source unless the value is the user's."""
        for name, field in dotted_keys(AssumptionSpec):
            node, declared = self.given.get(*name.split(".")), key_of(field)
            text = node.plain() if node else field.default
            source = declared.source if declared and text == field.default else None
            yield name, text, field.description, source
        for name, node in self.given.nearest(["uncertain"]).section("").items():
            source = ASSUMED if node.plain() == DEFAULTS.get(name) else None
            yield f"uncertain.{name}", node.plain(), self.uncertain[name].meaning, source

    def listed(self, system: System) -> list[Assumption]:
        """Every assumption, with where it came from."""
        spread = {"outages.length": self.length, "load": self.load}
        spread |= {f"uncertain.{name}": each.spread for name, each in self.uncertain.items()}
        fields, found = dict(dotted_keys(AssumptionSpec)), []
        for name, _, meaning, source in self._entries():
            if name in spread:
                value = spread[name].words(system)
            else:
                declared = key_of(fields[name])
                dimension = (declared and declared.dimension) or units.NUMBER
                value = shown_as(self.spec.lookup(name), dimension, system)
            grade, origin = (source.grade, source.text) if source else ("", "given")
            found.append(Assumption(name, value, grade, origin, meaning))
        return found

    def as_file(self) -> str:
        """A file with every default written out, and its source beside it."""
        lines = [
            "# Edit a copy, for `twin risk --assume`. Grade B is second-hand, and U assumed.",
            "# length, load and uncertain keys take one value, a list of equally likely values,",
            "# {low, high}, {low, likely, high}, {mean, sd} or {median, p95}.",
            "# Under uncertain, 0.9x is 0.9 times the site's own value.",
            f"format: {library.FORMAT}",
        ]
        opened = ""
        for name, text, meaning, source in self._entries():
            outer, dot, inner = name.partition(".")
            lines += ["", *[f"{outer}:"] * bool(dot)] * (outer != opened)
            opened, indent = outer, "  " * bool(dot)
            comment = meaning + (f" [{source.grade}: {source.text}]" if source else "")
            lines += [f"{indent}# {line}" for line in textwrap.wrap(comment, 95)]
            value = json.dumps(text, ensure_ascii=False).replace(
                '"', "" if _is_plain(text) else '"'
            )
            lines.append(f"{indent}{inner or outer}: {value}")
        return "\n".join(lines + ["", "uncertain: {}"] * (not self.uncertain)) + "\n"


def _is_plain(value: Any) -> bool:
    """Whether it needs no quotes: a comma inside braces would end a value."""
    if isinstance(value, str):
        return "," not in value and value.isprintable()
    return all(map(_is_plain, value.values() if isinstance(value, dict) else value))


def read_assumptions(path: Path | None, site: Site) -> Assumptions:
    """A file over the defaults, or the defaults alone."""
    given = read_yaml(path) if path else Node.of({}, "")
    if path and given.value is None:
        raise given.error("", "the file holds no keys.", "Leave out --assume to use the defaults.")
    return assume(given, site)


def assume(given: Node, site: Site) -> Assumptions:
    """Check a file's keys. Its `uncertain` replaces the default one as a whole."""
    library.check_format(given)
    known = ["format", *keys_of(AssumptionSpec), "uncertain"]
    for name, node in given.section("the file").items():
        if name.partition(".")[0] not in known or name.startswith("uncertain."):
            fix = suggest(name, known, "keys")
            if name.removeprefix("uncertain.").partition(".")[0] in (*keys_of(SiteSpec), "plant"):
                fix = 'To vary a key of the site, put it on a line of its own under "uncertain:".'
            raise node.error(name[:60], "a file of assumptions has no such key.", fix)
    plain = undot(given.without("format", "uncertain"))
    spec = validate(AssumptionSpec, plain)
    length = plain.get("outages", "length") or Node.of(spec.outages.length, "")
    load = plain.get("load") or Node.of(spec.load, "")
    section = given.get("uncertain") or Node.of(defaults_for(site), "")
    uncertain = {n: read_uncertain(n, e, site) for n, e in section.section("uncertain").items()}
    return Assumptions(
        spec,
        read_distribution(length, "outages.length", _LENGTH),
        read_distribution(load, "load", _LOAD),
        uncertain,
        merge(plain, given.holding({"uncertain": section})),
    )
