"""A result's `to_dict()` as text, or as HTML with a picture of the history. Both show the same blocks."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from reldl.html import Html, table, tag

Data = Mapping[str, Any]

VALUES_SHOWN, LINES_SHOWN, LONGEST = 4, 12, 40
UP, DOWN, GREY = "#c2410c", "#1d4ed8", "#8b939e"
WIDTH, MARGIN, LANE, TEXT_WIDTH = 640, 130, 34, 60


class _Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]


class _Picture(NamedTuple):
    data: Data


def text(data: Data) -> str:
    lines: list[str] = []
    for block in _blocks(data):
        if isinstance(block, _Picture):
            block = _Table(["History", "to the cutoff"], [[name, _strip(marks)] for name, marks in _lanes(data)])
        if isinstance(block, _Table):
            widths = [max(map(len, column)) for column in zip(block.header, *block.rows, strict=True)]
            block = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [block.header, *block.rows])
        lines.append(block)
    return "\n\n".join(lines)


def html(data: Data) -> Html:
    def markup(block: str | _Table | _Picture) -> Html:
        if isinstance(block, _Table):
            return tag("div", table(*block), style="overflow-x:auto;margin:.6em 0")
        return _svg(data) if isinstance(block, _Picture) else tag("p", block)

    return tag("div", map(markup, _blocks(data)), class_="reldl-explanation")


def brief(value: Any) -> str:
    """A value on one short line."""
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 10_000 else f"{value:.4g}" if abs(value) < 100 else f"{value:.6g}"
    line = "".join(c if c.isprintable() else " " for c in ("null" if value is None else str(value)))
    return line if len(line) <= LONGEST else line[: LONGEST - 3] + "..."


def _pairs(values: Data, most: int | None = None) -> str:
    return ", ".join(f"{name} = {brief(value)}" for name, value in list(values.items())[:most])


def _blocks(data: Data) -> Iterator[str | _Table | _Picture]:
    if data["kind"] == "importance":
        yield f"Importance over {data['entities']:,} entities at {data['cutoff']}, by {' and '.join(data['methods'])}."
        for group in ("tables", "columns", "relations"):
            rows = [[line["name"], f"{line['share']:.1%}", f"{line['importance']:.3g}"] for line in data[group]]
            yield _Table([group[:-1].capitalize(), "share", "mean effect"], rows[:LINES_SHOWN])
        return
    subject = f"{data['table']} with {_pairs(data['entity'])}, at {data['cutoff']}"
    if data["kind"] == "what_if":
        yield f"{subject}. What if: {'; '.join(data['changes'])}."
        names = dict.fromkeys([*data["before"], *data["after"]])
        yield _Table(
            ["", "before", "after"], [[n, *(brief(data[s].get(n)) for s in ("before", "after"))] for n in names]
        )
        yield data["caveat"] + ("" if data["exact"] else " The second prediction is an estimate.")
        return
    about = f", for {_pairs(data['item'])}" if data["item"] else ""
    yield f"{subject}{about}: the {data['meaning']} is {data['prediction']:.4g}."
    yield from _rows(data)
    if data["columns"]:
        lines = [
            [column_name(c["table"], c["column"]), f"{c['effect']:+.3g}", reason(c["feature"], c["value"])]
            for c in data["columns"][: LINES_SHOWN // 2]
        ]
        yield _Table(["Column", "effect", "mostly through"], lines)
    yield f"Found by {' and '.join(data['methods'])}. These are the model's reasons, which need not be causes."


def _rows(data: Data) -> Iterator[str | _Table | _Picture]:
    lines = [
        [
            str(place),
            row["ref"],
            row["time"] or "",
            f"{row['weight']:.0%} ({row['why']})" if row["effect"] is None else f"{row['effect']:+.3g}",
            _pairs(row["values"], VALUES_SHOWN),
        ]
        for place, row in enumerate(data["rows"], 1)
    ]
    header = ["", "Row", "time", "evidence" if data["item"] else "effect", "values"]
    yield _Table(header, lines) if lines else "No single past row stands out."
    if data["history"]:
        yield _Picture(data)
    if found := data["fidelity"]:
        only, without, chance = (
            "unranked" if found[name] is None else f"{found[name]:.4g}"
            for name in ("only_these_rows", "without_these_rows", "random_change")
        )
        yield (
            f"Scored again{'' if found['exact'] else ', as an estimate'}: {only} with only these rows, and {without} "
            f"without them. Removing as many at random moves it by {chance}."
        )


def column_name(table: str, column: str | None) -> str:
    return f"{table}.{column}" if column else f"{table} (count and timing)"


def reason(feature: str, value: Any) -> str:
    return feature if value is None else f"{feature} = {brief(value)}"


def _lanes(data: Data) -> Iterator[tuple[str, list[tuple[float, int]]]]:
    """For each table, where its rows fall from 0 to 1, each with its place on the list or 0."""
    marks = {name: [(time, 0) for time in times] for name, times in data["history"].items()}
    for place, row in reversed(list(enumerate(data["rows"], 1))):
        if row["time"]:
            marks.setdefault(row["table"], []).append((row["time"], place))
    start, end = datetime.fromisoformat(_first(data)), datetime.fromisoformat(data["cutoff"])
    for name, found in marks.items():
        shares = [(datetime.fromisoformat(time) - start) / (end - start) if end > start else 1 for time, _ in found]
        yield name, list(zip(np.clip(shares, 0, 1).tolist(), (place for _, place in found), strict=True))


def _first(data: Data) -> str:
    return min(*(min(times) for times in data["history"].values()), *(r["time"] or "z" for r in data["rows"]), "z")


def _strip(marks: list[tuple[float, int]]) -> str:
    cells = [" "] * TEXT_WIDTH
    for share, place in marks:
        cells[round(share * (TEXT_WIDTH - 1))] = "*" if place > 9 else str(place or ".")
    return f"|{''.join(cells)}|"


def _svg(data: Data) -> Html:
    shapes, right, y = [], WIDTH - 20, 0
    for lane, (name, marks) in enumerate(_lanes(data)):
        y = 20 + lane * LANE
        shapes.append(tag("text", brief(name)[:18], x=0, y=y + 4))
        shapes.append(tag("line", x1=MARGIN, x2=right, y1=y, y2=y, stroke=GREY, opacity=0.4))
        for share, place in marks:
            x = round(MARGIN + share * (right - MARGIN), 1)
            if not place:
                shapes.append(tag("circle", cx=x, cy=y, r=3, fill=GREY, opacity=0.7))
                continue
            row, lift = data["rows"][place - 1], y + (place % 2 * 2 - 1) * -6
            fill = DOWN if (row["effect"] or 0) < 0 else UP
            shapes.append(tag("circle", tag("title", row["ref"]), cx=x, cy=lift, r=8, fill=fill, stroke="white"))
            shapes.append(tag("text", place, x=x, y=lift + 4, fill="white", text_anchor="middle", font_size=11))
    shapes.append(tag("text", _first(data)[:10], x=MARGIN, y=y + 30))
    shapes.append(tag("text", f"cutoff, {data['cutoff'][:10]}", x=right, y=y + 30, text_anchor="end"))
    label = "The history up to the cutoff. Numbered rows raised the prediction if orange, and lowered it if blue."
    style = f"width:100%;max-width:{WIDTH}px;font:12px sans-serif"
    view = f"0 0 {WIDTH} {y + 38}"
    return tag("svg", tag("title", label), shapes, viewBox=view, role="img", fill="currentColor", style=style)
