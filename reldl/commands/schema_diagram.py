"""A schema's summary as a Mermaid entity-relationship diagram."""

import re
from collections.abc import Iterable

from reldl.commands.schema_summary import Summary


def as_mermaid(summary: Summary) -> str:
    tables = summary["tables"]
    ids = _tokens(tables)
    lines = ["erDiagram"]
    for name, table in tables.items():
        lines.append(f'    t_{ids[name]}["{_label(name)}"] {{')
        lines += [f"        {_attribute(table, column, token)}" for column, token in _tokens(table["columns"]).items()]
        lines.append("    }")
    for name, table in tables.items():
        for key in table["foreign_keys"]:
            children = "o|" if set(key["columns"]) == set(table["primary_key"]) else "o{"
            label = _label("+".join(key["columns"]))
            lines.append(f'    t_{ids[key["table"]]} ||--{children} t_{ids[name]} : "{label}"')
    return "\n".join(lines)


def _attribute(table: Summary, column: str, token: str) -> str:
    keys = ["PK"] * (column in table["primary_key"])
    keys += ["FK"] * any(column in key["columns"] for key in table["foreign_keys"])
    remarks = [_label(column)] * (token != column)
    remarks += ["time"] * (column in (table["time_column"], table["valid_from"]))
    remarks += ["time from parent"] * (column in table["time_from"])
    remark = f'"{"; ".join(remarks)}"' if remarks else ""
    return " ".join(filter(None, [table["columns"][column], token, ", ".join(keys), remark]))


def _tokens(names: Iterable[str]) -> dict[str, str]:
    """For each name, a different word that Mermaid accepts and does not take for a keyword."""
    tokens: dict[str, str] = {}
    for name in names:
        token = re.sub(r"^(?=\d|$|(?i:pk|fk|uk)$)", "_", re.sub(r"\W", "_", name, flags=re.ASCII))
        while token in tokens.values():
            token += "_"
        tokens[name] = token
    return tokens


def _label(text: str) -> str:
    """Text that stays text: whatever could end the string or start markup becomes a character code."""
    return re.sub(r"[^\w .+-]", lambda found: f"#{ord(found[0])};", text)
