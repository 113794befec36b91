"""A tree of values as the user gave them, each of which remembers where it came from."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from plant.base.errors import Faults, InputError, quoted, suggest, within
from plant.base.spec import Source

M = TypeVar("M", bound=BaseModel)
_MOST_FAULTS = 20
MISSING = "this key is missing."
# Words of data sheets, with the keys that hold the same fact in other terms.
_OTHER_TERMS = {
    ("efficiency", "loss"): 'Give "loss", which is 100% less the efficiency.',
    ("efficiency", "cop"): 'Give "cop", as a number or in kW/ton.',
}


class SizedFor(NamedTuple):
    """A size as it was written, and the plant that it was written for. See `sizes.py`."""

    text: str
    layout: tuple[int, int]
    """Rows, and racks in each."""
    units: int | None
    """How many units had that size."""
    inherited: bool
    shared_by: int | None = None
    """How many units the site's own files give."""


@dataclass(frozen=True)
class Node:
    """Text, nothing, a list or a section. `folder` is what a file name in it is relative to."""

    value: str | list[Node] | dict[str, Node] | None
    place: str
    folder: Path
    source: Source | None = None
    """Where a catalogue says that the value comes from."""
    sized_for: SizedFor | None = None
    loaded: object = None
    """What was read from the file that it names. A model is given that in place of the name."""

    @property
    def is_bundled(self) -> bool:
        """Whether it comes from a file that ships."""
        return "(bundled)" in self.place

    @classmethod
    def of(cls, value: object, place: str, folder: Path | None = None) -> Node:
        """The tree for Python values. Names of files are relative to the working folder."""
        folder = folder or Path.cwd()
        if isinstance(value, Mapping):
            return cls({str(k): cls.of(v, place, folder) for k, v in value.items()}, place, folder)
        if isinstance(value, list | tuple):
            return cls([cls.of(item, place, folder) for item in value], place, folder)
        if isinstance(value, bool):
            value = str(value).lower()
        return cls(None if value is None else str(value), place, folder)

    def plain(self, loaded: bool = False) -> Any:
        """The tree as plain Python values, without their places, and with what is `loaded`."""
        if loaded and self.loaded is not None:
            return self.loaded
        if isinstance(self.value, dict):
            return {name: node.plain(loaded) for name, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.plain() for node in self.value]
        return self.value

    def holding(self, value: str | list[Node] | dict[str, Node] | None) -> Node:
        """A node with another value, and the same place in the file."""
        return replace(self, value=value)

    def section(self, name: str) -> dict[str, Node]:
        """Its keys. `name` is what to call it if it has none."""
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            found = "a list" if isinstance(self.value, list) else quoted(self.value)
            fix = 'Write each as "key: value", with a space after the colon.'
            raise self.error(name, f"keys and values are needed here, and this is {found}.", fix)
        return self.value

    def items(self, name: str) -> list[Node]:
        """Its items. `name` is what to call it if it is not a list."""
        if self.value is not None and not isinstance(self.value, list):
            raise self.error(name, "a list is needed here.", 'Begin each item with "- ".')
        return self.value or []

    def text(self, name: str) -> str:
        """Its text. `name` is what to call it if it has none."""
        if not isinstance(self.value, str) or not self.value.strip():
            raise self.error(name, "one name is needed here.", f'Write "{name}: name".')
        return self.value.strip()

    def path(self) -> Path:
        """The file that it names."""
        text = str(self.value).strip()
        # A name typed on Windows should work everywhere.
        if "\\" in text and not (self.folder / text).exists():
            text = text.replace("\\", "/")
        return self.folder / (Path.home() / text[2:] if text.startswith("~/") else text)

    @property
    def is_from_file(self) -> bool:
        """Whether a file gave it, which may be someone else's, and not a flag or a program."""
        return ", line " in self.place and not self.place.startswith("--")

    def get(self, *path: str) -> Node | None:
        """The node under a path of keys, if there is one."""
        node: Node | None = self
        for name in path:
            node = node.value.get(name) if node and isinstance(node.value, dict) else None
        return node

    def nearest(self, path: Sequence[str | int]) -> Node:
        """The node under a path of keys, or the last one on the way to it."""
        found = self.get(*map(str, path))
        return found or self.nearest(path[:-1])

    def without(self, *names: str) -> Node:
        """The same section, less some keys."""
        return self.holding({k: v for k, v in self.section("").items() if k not in names})

    def error(self, name: str, cause: str, fix: str) -> InputError:
        """An error at this node, which the user knows as `name`."""
        return InputError(cause, fix, name).at(self.place)

    def locate(self, error: InputError, prefix: str = "") -> InputError:
        """An error whose place begins with a dotted key of this section, at that key's line."""
        if isinstance(error, Faults):
            return Faults([self.locate(each, prefix) for each in error.errors])
        node = self.nearest(error.place.partition(":")[0].split("."))
        return node.error((prefix + error.place).removesuffix(": "), error.cause, error.fix)

    def blamed(self, name: str) -> AbstractContextManager[None]:
        """Give this node's place to any error in the block."""
        return within(self.place, name)


def merge(base: Node, top: Node) -> Node:
    """`top` over `base`: sections are merged key by key, and anything else is replaced.

    Keys that are all numbers, from 1, amend those items of a list.
    """
    if isinstance(base.value, list) and isinstance(top.value, dict):
        items = base.holding({str(n): item for n, item in enumerate(base.value, 1)})
        if top.value and top.value.keys() <= items.section("").keys():
            return base.holding(list(merge(items, top).section("").values()))
    if isinstance(base.value, dict) and top.value is None:
        return base
    if not (isinstance(base.value, dict) and isinstance(top.value, dict)):
        return top
    merged = dict(base.value)
    for name, node in top.value.items():
        merged[name] = merge(merged[name], node) if name in merged else node
    return top.holding(merged)


def nest(path: Sequence[str], node: Node) -> Node:
    """A tree with `node` under a path of keys."""
    for name in reversed(path):
        node = node.holding({name: node})
    return node


def undot(node: Node, name: str = "") -> Node:
    """The same section with "a.b: 1" as "a: {b: 1}", but under keys that hold names."""
    result = node.holding({})
    for dotted, child in node.section(name).items():
        path = [part.strip() for part in dotted.split(".", 12)]
        if path[0] == "overrides" and len(path) > 2:
            path = [path[0], ".".join(path[1:-1]), path[-1]]
        elif path[0] in ("names", "positions") and len(path) > 2:
            path = [path[0], ".".join(path[1:])]
        elif path[0] not in ("overrides", "names", "positions") and isinstance(child.value, dict):
            child = undot(child)
        if (earlier := result.get(*path)) and not isinstance(earlier.value, dict):
            raise child.error(
                dotted, f"this is also set at {earlier.place}.", "Remove one of them."
            )
        result = merge(result, nest(path, child))
    return node.holding(result.value)


def validate(model: type[M], node: Node, name: str = "", joint: str = ": ") -> M:
    """Check a section against its model, and report each fault at its own line.

    `joint` goes between its `name` and its keys.
    """
    node.section(name)
    try:
        return model.model_validate(node.plain(loaded=True) or {})
    except ValidationError as failure:
        faults = sorted(failure.errors(), key=lambda e: e["type"] != "extra_forbidden")
    # A misspelt key is the cause of the missing one that comes with it.
    misspelt = faults[0]["type"] == "extra_forbidden"
    faults = [each for each in faults if not (misspelt and each["type"] == "missing")]
    raise Faults([_fault(model, node, name, joint, each) for each in faults[:_MOST_FAULTS]])


def _fault(model: type[BaseModel], node: Node, name: str, joint: str, fault: Any) -> InputError:
    path = [str(part) for part in fault["loc"]]
    error = fault.get("ctx", {}).get("error")
    if not isinstance(error, InputError):
        error = _explain(model, path, fault["type"], fault["input"])
    if error.place:
        path.append(error.place)
    dotted = ".".join(part if len(part) < 60 else f"{part[:60]}..." for part in path)
    return node.nearest(path).error(
        joint.join(filter(None, (name, dotted))), error.cause, error.fix
    )


def key_fix(name: str, known: Collection[str]) -> str:
    """What to write in place of an unknown key."""
    fixes = (fix for (word, key), fix in _OTHER_TERMS.items() if word == name and key in known)
    return next(fixes, "") or suggest(name, known, "keys")


def keys_of(model: type[BaseModel]) -> dict[str, Any]:
    """A model's fields, under the names that a file uses."""
    return {field.alias or name: field for name, field in model.model_fields.items()}


def subsection(field: Any) -> type[BaseModel] | None:
    """The model of a field that is a section."""
    kind = field.annotation
    return kind if isinstance(kind, type) and issubclass(kind, BaseModel) else None


def dotted_keys(model: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Every key under a model, with its field."""
    for name, field in keys_of(model).items():
        if inner := subsection(field):
            yield from dotted_keys(inner, f"{prefix}{name}.")
        else:
            yield prefix + name, field


def _explain(model: type[BaseModel], path: list[str], kind: str, given: Any) -> InputError:
    owner = model
    for name in path[:-1]:
        owner = subsection(keys_of(owner)[name]) or owner
    if kind == "extra_forbidden":
        fix = key_fix(path[-1], keys_of(owner))
        elsewhere = [name for name, _ in dotted_keys(model) if name.endswith(f".{path[-1]}")]
        if elsewhere and fix.startswith("The keys"):
            fix = f"Did you mean {' or '.join(map(quoted, elsewhere[:3]))}?"
        return InputError("there is no such key.", fix)
    field = keys_of(owner)[path[-1]]
    if kind == "missing":
        start = ' Or start from a bundled site, with "extends: hall".' * (len(path) > 1)
        return InputError(MISSING, f"Add it. {field.description}{start}")
    found = "a list or a section" if isinstance(given, list | dict) else quoted(given or "")
    if inner := subsection(field):
        fix = f"Write {path[-1]}: {{key: value}}. {suggest('', keys_of(inner), 'keys')}"
        return InputError(f"this is a section, and {found} is not.", fix)
    if field.annotation is bool:
        return InputError(f"{found} is neither true nor false.", "Write true or false.")
    return InputError(f"{found} cannot be used here.", f"Give one value. {field.description}")
