"""What an audit reports."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import yaml


class Severity(StrEnum):
    ERROR = "error"
    """The data before the test period proves that a column is from the future. Training leaves it out."""
    WARNING = "warning"
    """Likely a fault, but training changes nothing."""
    INFO = "info"
    """Would leak, but is no input as things stand."""


@dataclass(frozen=True)
class Finding:
    table: str
    column: str | None
    severity: Severity
    reason: str
    fix: str
    """Lines for the schema file. Where the schema cannot help, a comment that says what to change."""

    @property
    def subject(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table

    def to_dict(self) -> dict[str, Any]:
        return {**vars(self), "severity": str(self.severity)}


def table_fix(table: str, **settings: Any) -> str:
    lines = yaml.safe_dump({"tables": {table: settings}}, default_flow_style=None, sort_keys=False, allow_unicode=True)
    return lines.strip()


def overwritten_fix(table: str, *columns: str) -> str:
    return table_fix(table, columns={column: {"known": "overwritten"} for column in columns})
