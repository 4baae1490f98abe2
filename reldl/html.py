"""Builds HTML and SVG in which a user's text stays text: every plain string is escaped, and only `Html` is markup."""

from collections.abc import Iterable, Sequence
from html import escape


class Html(str):
    """Markup. Anything computed from it is a plain string again, and will be escaped."""


def join(*parts: object) -> Html:
    """Lists and generators are flattened, and None is left out."""
    return Html("".join(_markup(part) for part in parts if part is not None))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Write `class_` for `class`, and `aria_label` for `aria-label`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(str(value))}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{join(*children)}</{name}>")


def table(header: Sequence[object], rows: Iterable[Sequence[object]], numbers: Iterable[int] = ()) -> Html:
    """The columns at the positions in `numbers` get the class "number"."""
    kinds = dict.fromkeys(numbers, "number")

    def line(cell: str, values: Sequence[object]) -> Html:
        return tag("tr", (tag(cell, value, class_=kinds.get(i)) for i, value in enumerate(values)))

    return tag("table", tag("thead", line("th", header)), tag("tbody", (line("td", row) for row in rows)))


def cell_output(*parts: object) -> Html:
    """For a notebook, which would otherwise align text to the right and read dollar signs as mathematics."""
    style = "div.reldl table tr>*{text-align:left;vertical-align:top}div.reldl table .number{text-align:right}"
    classes = "reldl tex2jax_ignore mathjax_ignore"
    return tag("div", tag("style", Html(style)), parts, class_=classes, style="overflow-x:auto")


def _markup(part: object) -> str:
    if isinstance(part, Html):
        return part
    return join(*part) if isinstance(part, Iterable) and not isinstance(part, str | bytes) else escape(str(part))
