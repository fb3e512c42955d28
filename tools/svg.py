"""The plain plots on pages, written as SVG. Importing Matplotlib alone takes longer than drawing them all."""

import math
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

LETTER, LINE = 7, 15  # pixels
INK, FAINT = "#1c2733", "#e3e8ee"


def picture(width: float, height: float, parts: Iterable[str]) -> str:
    size = f'width="{width:.0f}" height="{height:.0f}" viewBox="0 0 {width:.0f} {height:.0f}"'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-size="12">{"".join(parts)}</svg>'


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = INK) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def round_numbers(low: float, high: float) -> list[float]:
    """Three to seven of them in that range."""
    power = 10.0 ** math.floor(math.log10((high - low) / 6))
    step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) < 7)
    return [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


class Panel(NamedTuple):
    """A box in pixels, and the values at its edges."""

    left: float
    top: float
    width: float
    height: float
    across: tuple[float, float]
    up: tuple[float, float]

    def axes(self, marks: Mapping[Any, Sequence[str]], *, numbered: bool = True) -> str:
        """`marks` gives the lines of text under the panel, by their place."""
        parts = []
        for level in round_numbers(*self.up):
            parts.append(self.line(self.across, [level] * 2, FAINT))
            parts.append(text(self.left - 6, self._y(level) + 4, f"{level:.10g}", "end") * numbered)
        return "".join(parts) + self.baseline(marks)

    def baseline(self, marks: Mapping[Any, Sequence[str]]) -> str:
        return self.line(self.across, [self.up[0]] * 2, INK) + "".join(
            text(self._x(place), self.top + self.height + LINE * number, line)
            for place, lines in marks.items()
            for number, line in enumerate(lines, 1)
        )

    def line(self, x: ArrayLike, y: ArrayLike, colour: str, width: float = 1, opacity: float = 1) -> str:
        stroke = f'stroke="{colour}" stroke-width="{width:.1f}" opacity="{opacity:.2f}"'
        return f'<path d="M{" ".join(self._points(x, y))}" fill="none" {stroke}/>'

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, size: float, opacity: float = 1) -> str:
        marks = "".join(f'<path d="M{point}h0" opacity="{opacity}"/>' for point in self._points(x, y))
        return f'<g stroke="{colour}" stroke-width="{size}" stroke-linecap="round">{marks}</g>'

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, colour: str, opacity: float = 0.15) -> str:
        outline = " ".join(self._points(x, low) + self._points(x, high)[::-1])
        return f'<path d="M{outline}z" fill="{colour}" opacity="{opacity}"/>'

    def _x(self, x: float) -> float:
        return self.left + self.width * (x - self.across[0]) / (self.across[1] - self.across[0])

    def _y(self, y: float) -> float:
        return self.top + self.height * (self.up[1] - y) / (self.up[1] - self.up[0])

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        return [f"{self._x(a):.1f},{self._y(b):.1f}" for a, b in np.column_stack([x, y]).tolist()]
