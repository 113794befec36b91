"""Write the reference pages from the code: python docs/reference/make.py"""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from typer.main import get_command

from controllers.alarms import ALARMS
from controllers.catalogue import PlantControllersSpec
from plant.base.spec import key_of
from plant.cooling.primary import MainsSpec
from plant.cooling.section import SectionSpec
from plant.graph.kinds import KINDS, WORDS
from plant.hall.layout import HallLayout
from plant.hall.rack import ShelvedRackSpec
from plant.hall.row_loop import GallerySpec
from scenarios.case import RunSpec
from scenarios.events.catalogue import EVENTS
from scenarios.files.checks import CheckSpec
from scenarios.files.document import keys_of, subsection
from scenarios.files.jobs import JobSpec
from scenarios.files.plant_section import ROW_SECTIONS
from scenarios.files.sequences import LoopSpec, SequenceSpec
from scenarios.files.site import Site
from scenarios.files.site_spec import SiteSpec
from scenarios.metrics import METRICS
from scenarios.schema import describe, json_schema
from scenarios.studies.risk.assumptions import AssumptionSpec
from twin.api.running import load_site
from twin.cli import app
from twin.control.view import CONTROL
from twin.field.mirror import FIELD
from twin.live.directory import Directory
from twin.shadow.black_box import RECORDER
from twin.shadow.points import FINDINGS, FORECAST
from twin.wire.addresses import Addresses, Numbering

_MADE = "<!-- Written by docs/reference/make.py. Change the code, not this page. -->"


def _plain(text: object) -> str:
    """Text that Markdown leaves as it is."""
    return " ".join(str(text).split()).translate({ord(c): f"\\{c}" for c in "|*<"})


def _table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    heads = list(heads)
    yield from ("", f"| {' | '.join(heads)} |", "|---" * len(heads) + "|")
    yield from (f"| {' | '.join(row)} |" for row in rows)


def _key_rows(model: type[BaseModel], prefix: str = "") -> Iterator[list[str]]:
    for name, field in keys_of(model).items():
        if inner := subsection(field):
            yield from _key_rows(inner, f"{prefix}{name}.")
            continue
        declared, default = key_of(field), field.default
        if isinstance(default, tuple):
            default = f"[{', '.join(default)}]"
        if isinstance(default, dict):
            default = str(default).replace("'", "")
        default = str(default).lower() if isinstance(default, bool) else default
        shown = "required" if field.is_required() else "" if default in (None, "") else default
        source = declared.source if declared else None
        cited = source and source.text != "assumed" and f"{source.grade}: {source.text}"
        yield [f"`{prefix}{name}`", _plain(shown), _plain(describe(field)), _plain(cited or "")]


def _key_table(rows: Iterable[list[str]]) -> Iterator[str]:
    rows = list(rows)
    width = 4 if any(row[3] for row in rows) else 3
    return _table(("Key", "Default", "Meaning", "Source")[:width], (row[:width] for row in rows))


def _part(
    keys: dict[str, Any], model: type[BaseModel] | None, shown: dict[Any, str], title: str = ""
) -> Iterator[str]:
    """The `keys` that the schema gives a part of `plant`. It links to a model already `shown`."""
    rows = list(_key_rows(model)) if model else []
    of_model = keys_of(model) if model else {}
    joins = {name for name, each in keys.items() if "array" in each.get("type", ())}
    own = {name for name in of_model if name in keys} - joins - {"count"}
    if own and (base := next((each for each in model.__mro__ if each in shown), None)):
        but = ", ".join(f"`{name}`" for name in keys_of(base) if name not in keys)
        link = f"[{shown[base]}](#{shown[base].lower().replace(' ', '-')})"
        yield f"\nIt has the keys of {link}{f', but for {but}' * bool(but)}."
        rows = [row for row in rows if row not in list(_key_rows(base))]
    elif own and title:
        shown[model] = title
    rows = [row for row in rows if row[0].strip("`").partition(".")[0] in own]
    more = [
        [f"`{name}`", "", _plain(each["description"]), ""]
        for name, each in keys.items()
        if name not in own and "description" in each
    ]
    if more or rows:
        yield from _key_table([*more, *rows])


def _plant(shown: dict[Any, str]) -> Iterator[str]:
    site = json_schema("site")["properties"]
    plant = site["plant"]["properties"]
    loop, entry, hall = (plant[n]["additionalProperties"] for n in ("loops", "equipment", "halls"))
    loop, hall = loop["properties"], hall["properties"]
    row = hall["rows"]["additionalProperties"]["properties"]
    yield "\n## Plant\n\nThe keys of `plant`, which [Your own plant](../plant.md) explains."
    yield from _part(plant, None, shown)
    yield "\n### Controllers of a plant"
    yield from _part(site["controllers"]["properties"], PlantControllersSpec, shown)
    for title, model in (("A loop", MainsSpec), ("A loop that CDUs drive", GallerySpec)):
        yield f"\n### {title}"
        names = [*keys_of(model), "controllers"]
        yield from _part({n: loop[n] for n in names if n in loop}, model, {})
    yield "\n### A hall\n\nIt also takes [a row](#a-row)'s keys but `count`, as its rows' defaults."
    yield from _part({n: each for n, each in hall.items() if n not in row}, HallLayout, shown)
    yield "\n#### A hall's sections\n\n`name` names them, with `#` for each one's number."
    yield from _part(hall["sections"]["properties"], SectionSpec, shown)
    yield "\n### A row"
    yield from _part(row, None, shown)
    yield "\n#### A row's racks\n\nA count, these keys, or a list of groups that each have them."
    yield from _part(row["racks"]["anyOf"][1]["properties"], ShelvedRackSpec, shown)
    for name, model in ROW_SECTIONS.items():
        yield f"\n#### A row's {name}"
        yield from _part(row[name]["properties"], model, shown)
    for (word, kind), schema in zip(WORDS.items(), entry["allOf"], strict=True):
        yield f"\n### Kind {word}"
        for verb, joins in (("needs", kind.needs), ("may have", kind.may_have)):
            if joins:
                yield f"\nIt {verb} {', '.join(f'`{each}`' for each in joins)}."
        own = {n: each for n, each in schema["then"]["properties"].items() if n != "kind"}
        yield from _part(own, kind.spec, shown, f"Kind {word}")


def keys() -> Iterator[str]:
    yield "# Keys\n"
    yield "[Sites](../sites.md) says how these are written. A source's grade is A for"
    yield "a maker's own figure, B for a specification, and C for the press. A default with no"
    yield "source is assumed. A bundled site may set another value: `twin init` shows those."
    yield "\n## Site"
    sections = {name: f for name, f in keys_of(SiteSpec).items() if subsection(f)}
    yield from _key_table(row for row in _key_rows(SiteSpec) if "." not in row[0])
    for name, field in sections.items():
        yield f"\n### {name}\n\n{field.description}"
        yield from _key_table(_key_rows(subsection(field), f"{name}."))
    yield from _plant({subsection(field): name for name, field in sections.items()})
    for title, model in (
        *(("A sequence", SequenceSpec), ("A PI loop", LoopSpec)),
        *(("Scenario", RunSpec), ("A check", CheckSpec), ("A job", JobSpec)),
    ):
        yield f"\n## {title}"
        yield from _key_table(_key_rows(model))
    yield "\n## Events"
    for word, event in EVENTS.items():
        yield f"\n### {word}\n\n{inspect.getdoc(event)}"
        yield from _key_table(row for row in _key_rows(event) if row[0] != "`do`")
    yield "\n## Metrics"
    rows = ([f"`{name}`", _plain(metric.description)] for name, metric in METRICS.items())
    yield from _table(("Metric", "Meaning"), rows)
    yield "\n## Risk assumptions\n\nHere grade B is second-hand, and U is assumed."
    yield from _key_table(_key_rows(AssumptionSpec))


def points() -> Iterator[str]:
    yield "# Points\n"
    yield "A point is its equipment's name, a dot and its own. `twin points SITE` lists those of"
    yield "one site, with their BACnet and Modbus addresses. Alarms exist only on a live server."
    varied = {"chillers.kind": "water_cooled"}
    sites = [load_site("hall"), load_site("pod"), load_site("row", varied)]
    for kind in KINDS:
        named = [units.item(0) for site in sites if (units := site.points.units[kind.kind]).size]
        yield f"\n## {kind.kind}" + (f"\n\nAs in `{named[0]}`." if named else "")
        rows = [[f"`{p.name}`", p.kind, p.unit, _plain(p.description)] for p in kind.points]
        rows += [
            [f"`alarm_{alarm.name}`", alarm.severity, "", _plain(alarm.message)]
            for alarm in ALARMS
            if alarm.kind == kind.kind
        ]
        yield from _table(("Point", "Kind", "Unit", "Meaning"), rows)
    yield "\n## Beside a real building\n"
    yield "`twin control` adds `site.field` and `site.control`, and `twin shadow` adds all but"
    yield "`site.control`. They are in the site's BACnet device, and in Modbus unit 1."
    yield from _table(("Point", "Kind", "Unit", "BACnet", "Modbus", "Meaning"), _added(sites[-1]))


def _added(site: Site) -> Iterator[list[str]]:
    own = (FIELD, FINDINGS, FORECAST, RECORDER, CONTROL)
    directory = Directory(site.points, own)
    addresses = Addresses(directory, Numbering(0, 1))
    for block in (b for each in own for b in directory.blocks.values() if b.kind == each.kind):
        at, point, alarm = addresses.of(block.start), block.point, directory.alarms.get(block)
        yield [
            *(f"`{directory.name(block.start)}`", alarm.severity if alarm else point.kind),
            *(point.unit, f"{at['bacnet_object']}", f"{at['modbus_table']}/{at['modbus_address']}"),
            _plain(point.description),
        ]


def _flag(parameter: Any) -> list[str]:
    is_option = parameter.opts[0].startswith("-")
    words = [*(parameter.opts if is_option else ()), parameter.metavar or ""]
    default = "required" if parameter.required else parameter.default
    shown = "" if default is None or default is False else default
    name = " ".join(words).strip().replace("|", "\\|")
    return [f"`{name}`", _plain(shown), _plain(parameter.help or "")]


def commands() -> Iterator[str]:
    yield "# Commands\n"
    yield "`twin` exits 0 on success, 1 when a check fails or a study finds no answer, and 2 on bad"
    yield "input. `twin COMMAND --help` prints the same as this page."
    for name, command in sorted(get_command(app).commands.items()):
        paragraphs = inspect.cleandoc(command.help).split("\n\n")
        yield f"\n## twin {name}"
        yield from (f"\n{_plain(each)}" for each in paragraphs)
        if rows := [_flag(each) for each in command.params if not each.hidden]:
            yield from _table(("Takes", "Default", "Meaning"), rows)


def pages() -> dict[Path, str]:
    """The text that each page should have."""
    return {
        Path(__file__).with_name(f"{page.__name__}.md"): "\n".join([_MADE, *page(), ""])
        for page in (keys, points, commands)
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
