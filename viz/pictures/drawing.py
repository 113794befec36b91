"""The program that render_process starts. It answers pickles on stdin until that closes."""

from __future__ import annotations

import os
import pickle
import sys
from contextlib import suppress
from typing import Any

import numpy as np
import pyvista as pv


def main() -> None:
    """It is sent the size, then the layers, and then each frame."""
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must leave no file behind
    # Whatever a driver prints must not get among the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def answer(value: object) -> None:
        pickle.dump(value, answers)
        answers.flush()

    plotter = pv.Plotter(
        off_screen=True, window_size=pickle.load(sys.stdin.buffer), lighting="none"
    )
    plotter.disable_anti_aliasing()
    plotter.show(auto_close=False)
    if not plotter.render_window or not plotter.render_window.SupportsOpenGL():
        sys.exit("VTK found no OpenGL 3.2")
    answer(None)

    layers, sky = pickle.load(sys.stdin.buffer)
    plotter.set_background(sky[0], top=sky[1])
    meshes = [_add(plotter, layer) for layer in layers]
    answer(None)

    while True:
        eye, target, angle, colours = pickle.load(sys.stdin.buffer)
        for (mesh, actor), layer, copies in zip(meshes, layers, colours, strict=True):
            points = copies.repeat(mesh.n_points // len(copies), axis=0)
            points[:, :3] = np.minimum(points[:, :3] * layer["light"][:, None] + 0.5, 255)
            mesh.point_data["colour"][:] = points
            actor.visibility = bool(copies[:, 3].any())
        plotter.camera_position = [eye, target, (0, 1, 0)]
        plotter.camera.view_angle = angle
        plotter.reset_camera_clipping_range()
        plotter.render()
        answer(plotter.screenshot(return_img=True))


def _add(plotter: Any, layer: dict[str, Any]) -> tuple[pv.PolyData, Any]:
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


if __name__ == "__main__":
    with suppress(EOFError):
        main()
