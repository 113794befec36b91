"""A page to write on, in lengths that scale with the picture, and the two themes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from PIL import Image, ImageDraw

from viz.pictures.textures import font

Colour = str | tuple[int, ...]
# Each severity's fill and ink, as in viz/web/theme.css.
_SEVERITIES = {"critical": ("#c9252d", "#ffffff"), "warning": ("#f2b01e", "#231a02")}


class Theme(NamedTuple):
    """The colours of viz/web/theme.css. `ground` dims the floor and the paving."""

    panel: str
    line: str
    text: str
    muted: str
    sky: tuple[str, str]
    ground: float


THEMES = {
    "light": Theme("#fafbfc", "#d0d6dd", "#1b232d", "#586473", ("#f1f3f5", "#dfe5eb"), 1.12),
    "dark": Theme("#1a2027", "#343e4a", "#e3e8ee", "#9aa6b4", ("#161b22", "#0d1014"), 0.36),
}


class Sheet:
    """`scale` is pixels to one of its lengths."""

    def __init__(self, image: Image.Image, scale: float, theme: Theme) -> None:
        self.scale, self.theme, self._draw = scale, theme, ImageDraw.Draw(image)
        self.width, self.height = image.width / scale, image.height / scale

    def length(self, text: str, size: float, bold: bool = False) -> float:
        """How wide a text is."""
        return font(round(size * self.scale), bold).getlength(text) / self.scale

    def text(
        self,
        at: tuple[float, float],
        text: str,
        size: float,
        colour: Colour | None = None,
        *,
        bold: bool = False,
        anchor: str = "lm",
        room: float = 1e4,
    ) -> float:
        """One line, cut short if it has no room. Gives its width."""
        text = "".join(c if c.isprintable() else " " for c in text[:200])
        while len(text) > 1 and self.length(text, size, bold) > room:
            text = text[:-2] + "…"
        face = font(round(size * self.scale), bold)
        place = (at[0] * self.scale, at[1] * self.scale)
        self._draw.text(place, text, colour or self.theme.text, face, anchor)
        return self.length(text, size, bold)

    def box(
        self, edges: Sequence[float], fill: Colour, outline: Colour | None = None, radius: float = 0
    ) -> None:
        """By its left, top, right and bottom."""
        pixels = [round(edge * self.scale) for edge in edges]
        line = max(round(self.scale), 1)
        self._draw.rounded_rectangle(pixels, radius * self.scale, fill, outline, line)

    def line(self, ends: Sequence[float], colour: Colour, width: float) -> None:
        """From one x and y to another."""
        self._draw.line([end * self.scale for end in ends], colour, round(width * self.scale))

    def badge(self, at: tuple[float, float], severity: str, text: str, size: float = 15) -> None:
        """An alarm's mark. Its shape tells the severity to those whom its colour does not."""
        (fill, ink), (x, y) = _SEVERITIES[severity], at
        sides, reach, drop = (8, 1.0, 0.0) if severity == "critical" else (3, 1.3, 0.25)
        circle = (x * self.scale, (y + drop * size) * self.scale, reach * size * self.scale)
        edge = max(round(1.5 * self.scale), 1)
        self._draw.regular_polygon(circle, sides, 0, fill, self.theme.panel, edge)
        self.text((x, y + drop * size), text, size * 1.05, ink, bold=True, anchor="mm")
