"""Controllers of the user's own, which a site names as `class: path.py:Class`.

Reading a site never runs them. Their code is run only by `load`, and only when it is allowed.
"""

from __future__ import annotations

import re
import sys
import traceback
import types
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from controllers.base import Controller
from controllers.catalogue import ControllersSpec
from plant.base import units
from plant.base.errors import InputError, quoted, suggest
from scenarios.files.document import Node
from scenarios.files.point_values import read_value
from scenarios.readers.text import read_text

_MAX_BYTES = 1_000_000


@dataclass(frozen=True)
class OwnController:
    """One entry under `controllers` that has a `class`."""

    name: str
    path: Path
    class_name: str
    given: Node
    allowed: bool = False
    """The user has already agreed to run it. No file can set this."""

    @property
    def place(self) -> str:
        """Where the site names it."""
        return f"{self.given.nearest(['class']).place}: controllers.{self.name}"

    def identity(self) -> tuple[object, ...]:
        """What the members of an ensemble must agree on."""
        return self.name, self.path, repr(self.given.plain())

    def load(self, allowed: bool) -> Controller:
        """Run its file, and make the controller with its settings."""
        if not (allowed or self.allowed):
            raise InputError(
                f"this would run the Python code in {self.path}.",
                "Read it, and if you trust it add --allow-code (in Python, allow_code=True).",
                self.place,
            )
        # A module of its own under a name that hides nothing, and no change to sys.path.
        module = types.ModuleType(f"ridethrough_user_{self.name}")
        module.__file__ = str(self.path)
        sys.modules[module.__name__] = module  # dataclasses look themselves up there
        with self.blamed():
            exec(compile(read_text(self.path, _MAX_BYTES), self.path, "exec"), vars(module))
        classes = {
            name: found
            for name, found in vars(module).items()
            if isinstance(found, type) and issubclass(found, Controller) and found is not Controller
        }
        if self.class_name not in classes:
            cause = f"{self.path.name} has no subclass of twin.Controller called {self.class_name}."
            fix = suggest(self.class_name, classes, "controllers in it") if classes else "Add one."
            raise InputError(cause, fix, self.place)
        settings = self._settings(classes[self.class_name])
        with self.blamed():
            return classes[self.class_name](**settings)

    def _settings(self, kind: type[Controller]) -> dict[str, object]:
        """Each setting, as the same type as its default."""
        settings: dict[str, object] = {}
        for name, node in self.given.without("class", "enabled").section("").items():
            with node.blamed(f"controllers.{self.name}.{name}"):
                if name not in kind.settings:
                    fix = suggest(name, ["class", "enabled", *kind.settings], "keys")
                    raise InputError(f"{self.class_name} has no such setting.", fix)
                default = kind.settings[name]
                if isinstance(default, bool | int | float):
                    number = read_value(str(node.plain()), units.NUMBER)
                    settings[name] = type(default)(number) if number.is_integer() else number
                else:
                    settings[name] = node.plain()
        return settings

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report an exception in its code at the line of its file."""
        try:
            yield
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(self.path)]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            fix = " ".join(getattr(error, "__notes__", ["Correct the controller."]))
            place = f"{self.path}, line {line}" if line else str(self.path)
            raise InputError(f"{type(error).__name__}: {error}", fix, place) from error


def split_own(site: Node) -> tuple[Node, tuple[OwnController, ...]]:
    """A site without its own controllers, and those of them that are enabled."""
    section = site.get("controllers")
    if section is None or not isinstance(section.value, dict):
        return site, ()
    own = {name: node for name, node in section.value.items() if node.get("class")}
    found = [_read(name, node) for name, node in own.items()]
    rest = site.holding(site.section("") | {"controllers": section.without(*own)})
    return rest, tuple(each for each in found if each)


def _read(name: str, node: Node) -> OwnController | None:
    reference, enabled = node.nearest(["class"]), node.get("enabled")
    with reference.blamed(f"controllers.{name[:60]}"):
        if name in ControllersSpec.model_fields or not re.fullmatch(r"[A-Za-z]\w{0,39}", name):
            fix = "Give it a short name of letters, digits and _, which no built-in controller has."
            raise InputError("this name cannot be used for a controller of your own.", fix)
        file, _, class_name = reference.text("class").rpartition(":")
        if not file or not class_name.strip().isidentifier():
            cause = f"{quoted(reference.value)} is not a file and a class."
            raise InputError(cause, 'Write, for example, "class: my_controller.py:CapOnLowCharge".')
        path = reference.holding(file).path()
        read_text(path, _MAX_BYTES)
        if enabled and not read_value(str(enabled.plain()), units.NUMBER):
            return None
    return OwnController(name, path, class_name.strip(), node)
