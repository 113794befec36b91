"""What the process of `viz.pictures.render_process` holds.

It is outside that package, and imports pyvista late, so that neither process loads what only
the other needs.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np


class Renderer:
    """A window with no screen, of a width and height in pixels."""

    def __init__(self, size: tuple[int, int]) -> None:
        import pyvista as pv

        if sys.platform != "win32":
            import resource

            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must leave no file behind
        self.plotter = pv.Plotter(off_screen=True, window_size=size, lighting="none")
        self.plotter.disable_anti_aliasing()
        self.plotter.show(auto_close=False)
        if not self.plotter.render_window or not self.plotter.render_window.SupportsOpenGL():
            sys.exit("VTK found no OpenGL 3.2")

    def load(self, layers: list[dict[str, Any]], sky: tuple[str, str]) -> None:
        """Take the layers of a `Stage`, and the sky's colours from the bottom up."""
        self.plotter.set_background(sky[0], top=sky[1])
        self.meshes = [(*_add(self.plotter, layer), layer["light"]) for layer in layers]

    def draw(self, eye: Any, target: Any, angle: float, colours: list[Any]) -> Any:
        """One frame's pixels."""
        for (mesh, actor, light), copies in zip(self.meshes, colours, strict=True):
            points = copies.repeat(mesh.n_points // len(copies), axis=0)
            points[:, :3] = np.minimum(points[:, :3] * light[:, None] + 0.5, 255)
            mesh.point_data["colour"][:] = points
            actor.visibility = bool(copies[:, 3].any())
        self.plotter.camera_position = [eye, target, (0, 1, 0)]
        self.plotter.camera.view_angle = angle
        self.plotter.reset_camera_clipping_range()
        self.plotter.render()
        return self.plotter.screenshot(return_img=True)


def _add(plotter: Any, layer: dict[str, Any]) -> tuple[Any, Any]:
    import pyvista as pv

    mesh = pv.PolyData.from_regular_faces(layer["points"], layer["triangles"], deep=True)
    mesh.point_data["colour"] = np.full((mesh.n_points, 4), 255, np.uint8)
    mesh.active_texture_coordinates = layer["uv"]
    actor = plotter.add_mesh(
        mesh,
        scalars="colour",
        rgba=True,
        opacity=layer["opacity"],
        lighting=False,
        culling="back",
        render=False,
    )
    if layer["texture"] is not None:
        texture = pv.Texture(np.dstack([layer["texture"]] * 3))
        texture.interpolate = texture.mipmap = True
        texture.repeat = False
        texture.SetMaximumAnisotropicFiltering(layer["anisotropy"])
        actor.SetTexture(texture)
    return mesh, actor
