"""Read YAML into a tree of text with line numbers, and write plain values back.

Every scalar stays text, and the key that holds it decides what it means. So YAML's own guesses
("no" is false, "07" is octal, "16:00" is 960) never apply, and no tag can build an object.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

import yaml

from plant.base.errors import InputError, quoted
from scenarios.files.document import Node
from scenarios.files.faults import defer
from scenarios.readers.text import read_text

MAX_BYTES = 1_000_000
# Counted with every alias written out, which is what stops a small file from becoming huge.
MAX_VALUES = 100_000
MAX_DEPTH = 20

_LOOKALIKES = str.maketrans({"\u00a0": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_CURLY_QUOTES = re.compile("[“„](.*)[”“]|‘(.*)’")


def read_yaml(path: Path, shown: str = "") -> Node:
    """The contents of a file, which messages will call `shown`."""
    return parse_yaml(read_text(path, MAX_BYTES), shown or str(path), path.parent)


def parse_yaml(text: str, name: str, folder: Path) -> Node:
    """The tree of some YAML text."""
    text = "\n".join(line.rstrip(" \t") for line in text.translate(_LOOKALIKES).split("\n"))
    # A tab is legal after a colon or before a comment, but PyYAML takes only spaces.
    text = re.sub(r"(?<=\S) *\t[ \t]*", " ", text)
    try:
        return _Builder(text, name, folder).document()
    except yaml.YAMLError as error:
        raise _syntax_error(error, text, name) from None


def dump_yaml(value: Any, compact: bool = False) -> str:
    """Plain values as YAML, in their own order. If `compact`, the innermost go on one line."""
    style: dict[str, Any] = {"default_flow_style": None if compact else False, "width": 100}
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, **style)
    return str(text)


class _Dumper(yaml.SafeDumper):
    """Writes text that looks like a number or a truth value without quotes, as a person would."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        for tag, pattern in (("int", r"0|[1-9]\d*"), ("bool", "true|false")):
            if re.fullmatch(pattern, data):
                return self.represent_scalar(f"tag:yaml.org,2002:{tag}", data)
        return super().represent_str(data)


_Dumper.add_representer(str, _Dumper.represent_str)


class _Builder:
    """Builds the tree from the parser's events, counting as it goes."""

    def __init__(self, text: str, name: str, folder: Path) -> None:
        self.events = yaml.parse(text, yaml.SafeLoader)
        self.name, self.folder = name, folder
        self.anchors: dict[str, tuple[Node, int]] = {}
        self.count = 0

    def document(self) -> Node:
        found = []
        for event in self.events:
            if isinstance(event, yaml.NodeEvent):
                found.append(self._node(event, 0))
        found = [node for node in found if node.value is not None]
        if len(found) > 1:
            raise found[1].error("", "a second document starts here.", 'Remove the "---" above it.')
        return found[0] if found else Node(None, self.name, self.folder)

    def _node(self, event: Any, depth: int) -> Node:
        node = Node(None, f"{self.name}, line {event.start_mark.line + 1}", self.folder)
        first, self.count = self.count, self.count + 1
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                cause = f'"*{event.anchor}" refers to an anchor that is not defined above it.'
                raise node.error("", cause, 'A glob that begins with * needs quotes: "*.rack".')
            aliased, size = self.anchors[str(event.anchor)]
            self.count += size
            node = node.holding(aliased.value)
        if self.count > MAX_VALUES or depth > MAX_DEPTH:
            cause = f"the file holds over {MAX_VALUES:,} values or {MAX_DEPTH} levels"
            raise node.error("", f"{cause}, with its aliases written out.", "Make it simpler.")
        if isinstance(event, yaml.AliasEvent):
            return node
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise node.error("", f"the tag {quoted(event.tag)} is not allowed.", "Remove it.")
        if isinstance(event, yaml.ScalarEvent):
            node = node.holding(_scalar(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            node = node.holding(self._children(depth))
        else:
            node = node.holding(_section(self._children(depth)))
        if event.anchor:
            self.anchors[event.anchor] = node, self.count - first
        return node

    def _children(self, depth: int) -> list[Node]:
        children = []
        while not isinstance(event := next(self.events), yaml.CollectionEndEvent):
            children.append(self._node(event, depth + 1))
        return children


def _scalar(event: yaml.ScalarEvent) -> str | None:
    if event.style:
        return event.value
    if curly := _CURLY_QUOTES.fullmatch(event.value):
        return curly[1] or curly[2]
    return None if event.value in ("", "~", "null", "Null", "NULL") else event.value


def _section(children: list[Node]) -> dict[str, Node]:
    section: dict[str, Node] = {}
    inherited: dict[str, Node] = {}
    for name, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(name.value, str):
            raise name.error("", "a key is missing, or is not a word.", 'Write "key: value".')
        if name.value == "<<":
            for source in node.value if isinstance(node.value, list) else [node]:
                inherited = source.section("<<") | inherited
        elif name.value in section:
            first = section[name.value].place.rpartition(", ")[2]
            cause = f"{quoted(name.value)} is given twice: here and at {first}."
            raise name.error("", cause, "Keep one, or join the two into one section.")
        elif node.value is None and re.match(r"\d", name.value):
            cause = f"{quoted(name.value)} stands alone: inside braces, a comma ends a value."
            defer(name.error("", cause, "Write numbers without commas, as in 66000 or 2.5."))
            last = next(reversed(section), "")
            if last and isinstance(start := section[last].value, str):  # so that it is told once
                joint = "" if re.match(r"\d{3}\b", name.value) else "."
                section[last] = section[last].holding(start + joint + name.value)
        elif node.value is None and re.match(r"[\w.]+[:=]", name.value):
            cause = f"{quoted(name.value)} is not a key with its value."
            raise name.error("", cause, 'Write "key: value", with a space after the colon.')
        else:
            section[name.value] = Node(node.value, name.place, node.folder)
    return inherited | section


def _syntax_error(error: yaml.YAMLError, text: str, name: str) -> InputError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        cause = "there is a control character here."
        return InputError(cause, "Retype the line.", f"{name}, line {line}")
    problem, mark = f"{error.context or ''} {error.problem}", error.problem_mark
    fix = "Check the indentation, the space after each colon, and that quotes and braces close."
    if "'\\t'" in problem:
        fix = "Indent with spaces, not tabs."
    elif "alias" in problem:
        fix = 'A glob that begins with * needs quotes: "*.rack".'
    elif "escape" in problem:
        fix = "Write a path with / or in single quotes."
    elif error.context_mark and re.search("flow|quoted|simple key", error.context or ""):
        mark = error.context_mark
    cause = f"this is not valid YAML ({error.problem})."
    return InputError(cause, fix, f"{name}, line {mark.line + 1}")
