"""Puts three.js into the package when it is built, or installed as editable.

Control rooms have no internet and users have no Node, and three.js is not published for Python.
NiceGUI's wheel carries it as one ES module, so that is a build requirement, and nothing more.
"""

from __future__ import annotations

import hashlib
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCE = "nicegui/elements/scene/dist/index.js"
SHA256 = "fc0188bfd0702f249491f6f5f12085e7e3a5524ef7867ee5cb7b1952dd39a85b"
TARGET = "viz/web/vendor/three.js"
HOLDERS = """three.js r187 and some add-ons, as bundled by NiceGUI. All have the MIT licence.

Copyright 2010-2026 Three.js Authors
Copyright (c) 2010-2012 Tween.js authors; easing equations Copyright (c) 2001 Robert Penner
Copyright (c) 2009-2016 stats.js authors
"""


class ThreeJs(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        nicegui = distribution("nicegui")
        code = Path(str(nicegui.locate_file(SOURCE))).read_bytes()
        if hashlib.sha256(code).hexdigest() != SHA256:
            raise RuntimeError(
                f"NiceGUI {nicegui.version} does not hold the three.js that was tested. "
                "Build with the version that pyproject.toml pins."
            )
        # The notice goes inside the file, so that it travels with a one-file export too.
        licence = nicegui.read_text("licenses/LICENSE")
        notice = f"/*!\n{HOLDERS}{licence[licence.index('Copyright') :]}*/\n"
        target = Path(self.root, TARGET)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(notice.encode() + code.partition(b"//# sourceMappingURL")[0])
        # This keeps the checker of our own scripts out of minified code. It is not shipped.
        target.with_suffix(".d.ts").write_text("export const THREE: any;\n", encoding="utf-8")
        build_data["artifacts"].append(f"/{TARGET}")
