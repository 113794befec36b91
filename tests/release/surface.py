"""Everything that a user's program or file can name, one thing a line.

To add what is new to the list: python -m tests.release.surface
"""

import importlib
import inspect
import re
from pathlib import Path

from fastapi import APIRouter, FastAPI
from typer.main import get_command

import twin
from controllers.alarms import ALARMS
from plant.base.spec import choices_of, key_of
from plant.graph.kinds import KINDS
from scenarios.case import RunSpec
from scenarios.events.catalogue import EVENTS
from scenarios.files import library
from scenarios.files.catalogue import SECTIONS, bundled_models
from scenarios.files.checks import CheckSpec
from scenarios.files.document import keys_of, subsection
from scenarios.files.jobs import JobSpec
from scenarios.files.site_spec import SiteSpec
from scenarios.metrics import METRICS
from scenarios.schema import json_schema
from scenarios.studies.risk.assumptions import AssumptionSpec
from twin.cli import app
from twin.http.console import add_console
from twin.mapping.point_map import COLUMNS
from twin.mapping.row import _ROLES, _TYPES, _WORD_ORDERS
from twin.wire import point_list
from twin.wire.dsx import CHANNELS

LIST = Path(__file__).with_name("surface.txt")


def _arguments(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.name not in ("self", "cls"):
            how = "keyword" if each.kind == each.KEYWORD_ONLY else f"at {place}"
            if each.kind == each.VAR_KEYWORD:
                yield f"python {name}(**)"
            else:
                required = " required" * (each.default is each.empty)
                yield f"python {name}({each.name}) {how}{required}"


def python():
    for name in twin.__all__:
        yield f"python twin.{name}"
        thing = getattr(twin, name)
        if not inspect.isclass(thing):
            yield from _arguments(f"twin.{name}", thing)
        elif thing is twin.InputError:
            yield from (f"python twin.{name}.{member}" for member in vars(thing("")))
        elif thing is not twin.Site:  # which is only passed along
            members = {*vars(thing), *inspect.get_annotations(thing)}
            if thing is twin.Scan:
                members |= vars(thing(0, 0, None, None)).keys()
            if thing is twin.Simulation:
                yield from _arguments(f"twin.{name}", thing)
            for member in members:
                if not member.startswith("_"):
                    yield f"python twin.{name}.{member}"
                    method = getattr(thing, member, None)
                    if inspect.isfunction(method) or inspect.ismethod(method):
                        yield from _arguments(f"twin.{name}.{member}", method)


def command_line():
    for name, command in get_command(app).commands.items():
        yield f"command {name}"
        flags = [each for each in command.params if each.opts[0].startswith("-")]
        for place, each in enumerate(each for each in command.params if each not in flags):
            yield f"command {name} {each.metavar} at {place}" + " required" * each.required
        for each in flags:
            yield from (f"command {name} {f}" + " required" * each.required for f in each.opts)
            if each.default not in (None, False):
                yield f"command {name} {each.opts[0]} is {each.default}"
    for text in _sources():
        yield from (f"variable {name}" for name in re.findall(r"TWIN_[A-Z_]+", text))


def _sources():
    return (path.read_text("utf-8") for path in Path(twin.__file__).parent.rglob("*.py"))


def _keys(title, model, prefix=""):
    for name, field in keys_of(model).items():
        if inner := subsection(field):
            yield from _keys(title, inner, f"{prefix}{name}.")
            continue
        if (title, name) in (("event repair", "for"), ("event reset", "for")):
            continue  # they refuse it
        dimension = (declared := key_of(field)) and declared.dimension
        unit = f" in {dimension.si}" if dimension and dimension.si else ""
        yield f"{title} {prefix}{name}{unit}" + " required" * field.is_required()
        yield from (f"{title} {prefix}{name} = {choice}" for choice in choices_of(field))


def files():
    models = {"site": SiteSpec, "scenario": RunSpec, "check": CheckSpec, "job": JobSpec}
    models["assume"] = AssumptionSpec
    yield "assume uncertain"
    for kind in ("site", "scenario"):
        schema = json_schema(kind)["properties"]
        yield from (f"{kind} has {name}" for name in schema if name not in keys_of(models[kind]))
    yield from (f"site has {name}.model" for name in SECTIONS)
    for title, model in (models | {f"event {word}": each for word, each in EVENTS.items()}).items():
        yield from _keys(title, model)
    yield from (f"map {column}" for column in COLUMNS)
    for column, words in {"role": _ROLES, "type": _TYPES, "word_order": _WORD_ORDERS}.items():
        yield from (f"map {column} = {word}" for word in words)
    yield from (f"point list {column}" for column in point_list._COLUMNS)
    yield from (f"metric {name}" for name in METRICS)
    for kind in ("site", "scenario"):
        yield from (f"bundled {kind} {name}" for name in library.bundled(kind))
    for kind, names in bundled_models().plain().items():
        yield from (f"bundled {kind} {name}" for name in names)


def points():
    """Their addresses are pinned in tests/twin/wire/addresses.csv."""
    for kind in KINDS:
        for point in kind.points:
            yield f"point {kind.kind}.{point.name} {point.kind} {point.unit}".strip()
    yield from (f"point {alarm.kind}.alarm_{alarm.name}" for alarm in ALARMS)
    for each in CHANNELS:
        yield f"topic {each.object_type}/{each.point_type} of {each.key}"


def _routers():
    for path in sorted(Path(twin.__file__).parent.rglob("*.py")):
        if "= APIRouter(" in path.read_text(encoding="utf-8"):
            parts = path.relative_to(Path(twin.__file__).parents[1]).with_suffix("").parts
            members = vars(importlib.import_module(".".join(parts))).values()
            yield from (each for each in members if isinstance(each, APIRouter))


def routes():
    """Those under /console and /static are the page's own. The samples hold the answers."""
    for router in _routers():
        yield from (f"route WEBSOCKET {r.path}" for r in router.routes if not hasattr(r, "methods"))
        (app := FastAPI()).include_router(router)
        described = app.openapi()
        for route, methods in described["paths"].items():
            for method, about in methods.items():
                yield (name := f"route {method.upper()} {route}")
                for each in about.get("parameters", ()):
                    if each["in"] == "query":
                        yield f"{name} takes {each['name']}" + " required" * each["required"]
                for model in re.findall(r"schemas/(\w+)", str(about.get("requestBody"))):
                    fields = described["components"]["schemas"][model].get("properties", ())
                    yield from (f"{name} takes {field}" for field in fields)
    add_console(pages := FastAPI(openapi_url=None), twin.load_site("row"))
    yield from (f"route GET {each.path}" for each in pages.routes if "{" not in each.path)


def surface():
    return {line for part in (python, command_line, files, points, routes) for line in part()}


def listed():
    return set(LIST.read_text(encoding="utf-8").splitlines()) if LIST.exists() else set()


if __name__ == "__main__":
    LIST.write_text("".join(f"{line}\n" for line in sorted(listed() | surface())), encoding="utf-8")
