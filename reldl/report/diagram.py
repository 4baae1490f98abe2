"""The tables that a model reads and their foreign keys, as SVG: one layout for wide screens and one for narrow."""

from collections import Counter

from reldl.graph.graph import TemporalGraph
from reldl.html import Html, join, tag
from reldl.report.words import counted

BOX_WIDTH, BOX_HEIGHT, GAP_ACROSS, GAP_DOWN = 210, 62, 64, 16
ARC = 56
"""Room on the left for links between tables in one column."""


def schema_diagram(graph: TemporalGraph, entity: str) -> Html:
    distances, queue = {entity: 0}, [entity]
    for name in queue:
        for step in graph.steps(name):
            if step.end not in distances:
                distances[step.end] = distances[name] + 1
                queue.append(step.end)
    heights, taken, wide = Counter(distances.values()), Counter[int](), {}
    for name, distance in distances.items():
        wide[name] = (distance, taken[distance] + (max(heights.values()) - heights[distance]) / 2)
        taken[distance] += 1
    narrow = {name: (0, float(position)) for position, name in enumerate(distances)}
    return join(_drawing(graph, entity, wide, "wide"), _drawing(graph, entity, narrow, "narrow"))


def _drawing(graph: TemporalGraph, entity: str, cells: dict[str, tuple[int, float]], style: str) -> Html:
    margin = ARC if style == "narrow" else 2
    at = {
        name: (margin + across * (BOX_WIDTH + GAP_ACROSS), 2 + down * (BOX_HEIGHT + GAP_DOWN))
        for name, (across, down) in cells.items()
    }
    links = []
    for step in (step for name in at for step in graph.steps(name) if not step.down):
        (x1, y1), (x2, y2) = at[step.child], at[step.parent]
        y1, y2 = y1 + BOX_HEIGHT / 2 - 9 * (x1 == x2), y2 + BOX_HEIGHT / 2 + 9 * (x1 == x2)
        if x1 == x2:
            bend = -min(22 + abs(y1 - y2) / 6, ARC * 1.2)
            if x1 < ARC:
                x1, x2, bend = x1 + BOX_WIDTH, x2 + BOX_WIDTH, -bend
            path = f"M{x1} {y1}C{x1 + bend:.0f} {y1} {x2 + bend:.0f} {y2} {x2} {y2}"
        else:
            x1, x2 = (x1 + BOX_WIDTH, x2) if x1 < x2 else (x1, x2 + BOX_WIDTH)
            path = f"M{x1} {y1}C{(x1 + x2) / 2} {y1} {(x1 + x2) / 2} {y2} {x2} {y2}"
        title = tag("title", f"{step.child}.{'+'.join(step.columns)} refers to {step.parent}")
        links.append(tag("g", title, tag("path", d=path), tag("circle", cx=x2, cy=y2, r=4), class_="link"))
    boxes = [_box(graph, name, x, y, name == entity) for name, (x, y) in at.items()]
    width = max(x for x, _ in at.values()) + BOX_WIDTH + (GAP_ACROSS // 2 if len(at) == 1 else 2)
    height = max(y for _, y in at.values()) + BOX_HEIGHT + 2
    return tag(
        "svg",
        boxes,
        links,
        viewBox=f"0 0 {width} {height}",
        style=f"max-width:{width}px",
        class_=f"schema {style}",
        role="img",
        aria_label=f"The tables {', '.join(at)}, and how they link",
    )


def _box(graph: TemporalGraph, name: str, x: float, y: float, is_entity: bool) -> Html:
    table = graph.db.schema.tables[name]
    dating = table.own_time or (table.time_parent and table.time_parent.table)
    size = f"{counted(graph.db.size(name), 'row')}, {counted(len(graph.columns(name)), 'input')}"
    return tag(
        "g",
        tag("title", name),
        tag("rect", width=BOX_WIDTH, height=BOX_HEIGHT, rx=8),
        tag("text", _cut(name, 22), x=12, y=21, class_="name"),
        tag("text", size, x=12, y=38),
        tag("text", _cut(f"time: {dating}" if dating else "no dates", 30), x=12, y=53),
        transform=f"translate({x} {y})",
        class_="box entity" if is_entity else "box",
    )


def _cut(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
