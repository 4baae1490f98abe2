"""A database's description. docs/schema.md explains each setting to users."""

from enum import StrEnum
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator, model_validator

from reldl.errors import SchemaError, suggest

FORMAT_VERSION = 1
UNDECIDED = "undecided"
"""The `format` of a column whose values can be read in several ways, until the user chooses."""

Names = Annotated[tuple[str, ...], BeforeValidator(lambda v: (v,) if isinstance(v, str) else v or ())]
"""Column names. One may be written without brackets."""


class ColumnType(StrEnum):
    NUMBER = "number"
    CATEGORY = "category"
    TEXT = "text"
    DATE = "date"
    BOOLEAN = "boolean"
    LIST = "list"
    VECTOR = "vector"
    IDENTIFIER = "identifier"


class Known(StrEnum):
    """When a column's value may be seen."""

    IN_ADVANCE = "in_advance"
    """As soon as its row is: a due date, a birth date. The default for all but dates."""
    WHEN_REACHED = "when_reached"
    """A date that is written once, later than its row: null until that time has come."""
    OVERWRITTEN = "overwritten"
    """Never, since today's value is not the one it had at the cutoff."""


class Settings(BaseModel):
    """Immutable, and strict about unknown keys. `model_fields_set` tells stated settings from defaults."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Column(Settings):
    type: ColumnType | None = None
    """None only in a partial schema, where it is left to inference."""
    known: Known | None = None
    known_at: str | None = None
    """A date column of the same table: this column is null until then."""
    day_only: bool | None = None
    """Dated by day alone, so known at the next midnight."""
    format: str | None = None
    """How a date is spelled, if not in ISO 8601; or a number, if not plainly."""

    @model_validator(mode="before")
    @classmethod
    def _from_type_alone(cls, value: Any) -> Any:
        return {"type": value} if isinstance(value, str) else value

    @property
    def undecided(self) -> bool:
        return self.format == UNDECIDED and self.type in (ColumnType.DATE, ColumnType.NUMBER)


class ForeignKey(Settings):
    columns: Names
    table: str
    references: Names = ()
    """The parent's columns. Empty means its primary key."""

    @property
    def name(self) -> str:
        return "+".join(self.columns)


class Table(Settings):
    """At most one of `time_column`, `time_from`, `valid_from` and `static` says when its rows exist."""

    primary_key: Names = ()
    foreign_keys: tuple[ForeignKey, ...] = ()
    time_column: str | None = None
    time_from: Names = ()
    """The columns of a foreign key: each row takes its parent's time."""
    valid_from: str | None = None
    valid_to: str | None = None
    """A row is seen while valid_from <= cutoff < valid_to. Null means still valid."""
    static: bool = False
    """Every row always exists."""
    columns: dict[str, Column] = {}

    @property
    def own_time(self) -> str | None:
        return self.time_column or self.valid_from

    @property
    def dated(self) -> bool:
        return bool(self.own_time or self.time_from)

    @property
    def may_hold_future(self) -> bool:
        """Neither dated nor static, so no input to a task with a horizon."""
        return not self.dated and not self.static

    @property
    def time_parent(self) -> ForeignKey | None:
        return next((key for key in self.foreign_keys if key.columns == self.time_from), None)

    @property
    def key_columns(self) -> set[str]:
        return {*self.primary_key, *(name for key in self.foreign_keys for name in key.columns)}


class Schema(Settings):
    version: int = FORMAT_VERSION
    timezone: str = "UTC"
    date_order: Literal["day_first", "month_first", "year_first"] | None = None
    """How to read text such as 01/02/24, in columns whose own values leave that open."""
    complete: bool = False
    """Whether this lists everything. If so, unlisted tables, columns and keys are left out, not inferred."""
    tables: dict[str, Table] = {}

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone != "UTC" and zone not in available_timezones():
            raise ValueError(f"unknown time zone {zone!r}. {suggest(zone, sorted(available_timezones()))}")
        return zone

    def _repr_html_(self) -> str:
        from reldl.schemas.display import schema_html

        return schema_html(self)

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise SchemaError(f"There is no table {name!r}. {suggest(name, self.tables)}")
        return self.tables[name]

    def referenced(self, key: ForeignKey) -> tuple[str, ...]:
        """The parent's columns that a foreign key points at."""
        return key.references or self.tables[key.table].primary_key

    def children(self, name: str) -> list[tuple[str, ForeignKey]]:
        """Each (table, foreign key) that points at a table, in a fixed order."""
        pairs = [(child, key) for child, table in self.tables.items() for key in table.foreign_keys]
        return sorted((p for p in pairs if p[1].table == name), key=lambda p: (p[0], p[1].columns))

    def with_table(self, name: str, table: Table) -> "Schema":
        return self.replace(tables={**self.tables, name: table})
