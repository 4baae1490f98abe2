"""Small SVG charts. Colours and type come from the style sheet, by class."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from reldl.html import Html, join, tag
from reldl.report.words import number

WIDTH, HEIGHT = 380, 250
LEFT, RIGHT, TOP, BOTTOM = 54, 18, 10, 42
MAX_POINTS = 300


@dataclass(frozen=True)
class Series:
    name: str
    x: ArrayLike
    y: ArrayLike
    style: str = "c0"
    """A colour from c0, the model's, to c5; or "guide"."""
    marks: Literal["line", "points", "both", "bars"] = "line"


@dataclass(frozen=True)
class Axis:
    title: str
    ticks: Sequence[tuple[float, str]]
    low: float
    high: float

    @classmethod
    def over(cls, title: str, values: ArrayLike, say: Callable[[float], str] | None = None) -> "Axis":
        """Round ticks that span the values."""
        finite = np.asarray(values, dtype=float)[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0.0, 1.0)
        rough = ((high - low) or abs(high) or 1) / 5
        step = next(s for m in (1, 2, 2.5, 5, 10) if (s := m * 10 ** np.floor(np.log10(rough))) >= rough * 0.999)
        first = np.floor(low / step + 1e-9)
        ticks = np.arange(first, max(np.ceil(high / step - 1e-9), first + 1) + 1) * step
        return cls(title, [(tick, (say or _short)(tick)) for tick in ticks], ticks[0], ticks[-1])

    @classmethod
    def shares(cls, title: str, most: float = 1.0) -> "Axis":
        return cls.over(title, [0, most], lambda share: f"{share * 100:.3g}%")

    @classmethod
    def steps(cls, title: str, names: Sequence[str], most: int = 4) -> "Axis":
        """For values 0, 1, 2 and so on, of which a few are named."""
        return cls(title, list(enumerate(names))[:: -(-len(names) // most)], -0.5, len(names) - 0.5)

    def place(self, values: ArrayLike) -> np.ndarray:
        """From 0 to 1."""
        return ((np.asarray(values, dtype=float) - self.low) / (self.high - self.low)).clip(0, 1)


def figure(title: str, finding: str, *content: object) -> Html:
    return tag("figure", tag("figcaption", tag("h3", title), tag("p", finding)), content)


def plot(title: str, finding: str, x: Axis, y: Axis, series: Sequence[Series]) -> Html:
    def across(values: ArrayLike) -> np.ndarray:
        return (LEFT + x.place(values) * (WIDTH - LEFT - RIGHT)).round(1)

    def down(values: ArrayLike) -> np.ndarray:
        return (HEIGHT - BOTTOM - y.place(values) * (HEIGHT - TOP - BOTTOM)).round(1)

    parts, floor = [], HEIGHT - BOTTOM
    for value, text in y.ticks:
        parts.append(tag("line", x1=LEFT, x2=WIDTH - RIGHT, y1=down(value), y2=down(value), class_="rule"))
        parts.append(tag("text", text, x=LEFT - 7, y=down(value) + 4, text_anchor="end"))
    parts += [tag("text", text, x=across(value), y=floor + 17, text_anchor="middle") for value, text in x.ticks]
    parts.append(tag("text", x.title, x=(LEFT + WIDTH - RIGHT) / 2, y=HEIGHT - 5, text_anchor="middle"))
    parts.append(tag("text", y.title, transform=f"translate(11 {(TOP + floor) / 2}) rotate(-90)", text_anchor="middle"))
    for one in reversed(series):
        defined = np.isfinite(one.x) & np.isfinite(one.y)
        xs, ys = across(one.x)[defined], down(one.y)[defined]
        kept = np.unique(np.linspace(0, len(xs) - 1, min(len(xs), MAX_POINTS)).round().astype(int))
        points, marks = list(zip(xs[kept], ys[kept], strict=True)), []
        if one.marks in ("line", "both"):
            marks.append(tag("polyline", points=" ".join(f"{a},{b}" for a, b in points)))
        if one.marks in ("points", "both"):
            marks += [tag("circle", cx=a, cy=b, r=3) for a, b in points]
        if one.marks == "bars":
            half = round(0.44 * (WIDTH - LEFT - RIGHT) / max(len(xs), 1) * np.ptp(x.place(one.x)), 1) or 8
            marks += [
                tag("rect", x=f"{a - half:.1f}", y=b, width=2 * half, height=f"{floor - b:.1f}") for a, b in points
            ]
        parts.append(tag("g", marks, class_=f"series {one.style}"))
    drawing = tag("svg", parts, viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=f"{title}. {finding}")
    named = [tag("li", one.name, class_=one.style) for one in series if one.name]
    return figure(title, finding, drawing, tag("ul", named, class_="legend") if len(named) > 1 else None)


def ranges(rows: Sequence[tuple[str, float, float, float]]) -> Html:
    """For each name, a value and its interval, on one scale. The first row stands out."""
    axis, lines = Axis.over("", [value for row in rows for value in row[1:]]), []
    for position, (name, value, low, high) in enumerate(rows):
        at, start, end = (f"{2 + 96 * place:.1f}%" for place in np.nan_to_num(axis.place([value, low, high])))
        marks = [tag("line", x1="0", x2="100%", y1=9, y2=9, class_="rule")]
        if np.isfinite(value):
            marks += [tag("line", x1=start, x2=end, y1=9, y2=9, class_="range"), tag("circle", cx=at, cy=9, r=5)]
        text = join(tag("b", number(value)), f" {number(low)} to {number(high)}")
        lines.append(_row(name, marks, text, "guide" if position else "c0"))
    return tag("div", lines, class_="rows")


def bars(rows: Sequence[tuple[str, float]], say: Callable[[float], str]) -> Html:
    longest = max((value for _, value in rows), default=0) or 1
    drawn = [
        _row(name, tag("rect", y=3, height=12, rx=2, width=f"{max(value, 0) / longest:.1%}"), say(value), "c0")
        for name, value in rows
    ]
    return tag("div", drawn, class_="rows bars")


def spans(rows: Sequence[tuple[str, int, int, str]], first: str, last: str) -> Html:
    """For each name, a period and a remark, on one line of time between two dates."""
    low, high, lines = min(row[1] for row in rows), max(row[2] for row in rows), []
    for position, (name, start, end, remark) in enumerate(rows):
        left, width = (start - low) / (high - low or 1), max((end - start) / (high - low or 1), 0.004)
        bar = tag("rect", x=f"{min(left, 1 - width):.2%}", width=f"{width:.2%}", y=2, height=14, rx=2)
        rule = tag("line", x1="0", x2="100%", y1=9, y2=9, class_="rule")
        lines.append(_row(name, [rule, bar], remark, ("guide", "c1", "c0", "c2")[position]))
    ends = [tag("text", first, x=0, y=13), tag("text", last, x="100%", y=13, text_anchor="end")]
    return tag("div", lines, _row("", ends, "", "ends"), class_="rows")


def _row(name: str, marks: object, text: object, style: str) -> Html:
    drawing = tag("svg", marks, class_="series", height=18, aria_hidden="true")
    return tag("div", tag("span", name), drawing, tag("span", text, class_="value"), class_=style)


def _short(value: float) -> str:
    size, letter = next((pair for pair in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if abs(value) >= pair[0]), (1, ""))
    return f"{value / size + 0:.4g}{letter}"
