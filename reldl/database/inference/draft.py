"""A schema while the passes fill it in."""

from typing import Any

from reldl.database.store import Store
from reldl.database.values import NUMBER_FORMATS
from reldl.schemas.schema import ColumnType, Known, Schema


class Suggestion(str):
    """A reason for something that was not done, with the settings of its table that would do it."""

    settings: dict[str, Any]


class Draft:
    def __init__(self, store: Store, schema: Schema, given: Schema | None = None) -> None:
        self.store = store
        self.schema = schema
        self.given = given or Schema()
        self.ids: set[tuple[str, str]] = set()
        """Each (table, column) that is no key, but must be no input either: a doubtful link, an unread date."""
        self.unread_times: dict[str, str] = {}
        """For a table, a column of numbers that may be its time column."""
        self.reasons: dict[str, list[str]] = {name: [] for name in schema.tables}
        self.facts: dict[str, tuple[Any, ...]] = {}

    def measure(self, sql: str) -> tuple[Any, ...]:
        """The one row of a query. Several passes ask for the same evidence, so answers are kept."""
        if sql not in self.facts:
            self.facts[sql] = self.store.row(sql)
        return self.facts[sql]

    def is_open(self, table: str, setting: str) -> bool:
        """Whether nothing yet says when the table's rows exist, and `setting` is not ruled out."""
        described = self.schema.tables[table]
        return described.may_hold_future and setting not in described.model_fields_set

    def is_given(self, table: str, setting: str) -> bool:
        return table in self.given.tables and setting in self.given.tables[table].model_fields_set

    def is_used_as_date(self, table: str, column: str) -> bool:
        described = self.schema.tables[table]
        settings = described.columns[column]
        uses = (described.own_time, described.valid_to, *(other.known_at for other in described.columns.values()))
        is_spelled = settings.format and settings.format not in NUMBER_FORMATS
        return column in uses or bool(is_spelled or settings.day_only) or settings.known is Known.WHEN_REACHED

    def dates(self, table: str) -> list[str]:
        return [name for name, column in self.schema.tables[table].columns.items() if column.type is ColumnType.DATE]

    def explain(self, table: str, reason: str) -> None:
        self.reasons[table].append(reason)

    def suggest(self, table: str, reason: str, **settings: Any) -> None:
        suggestion = Suggestion(reason)
        suggestion.settings = settings
        self.explain(table, suggestion)

    def set_table(self, table: str, **settings: Any) -> None:
        self.schema = self.schema.with_table(table, self.schema.tables[table].replace(**settings))

    def set_column(self, table: str, column: str, **settings: Any) -> None:
        columns = self.schema.tables[table].columns
        self.set_table(table, columns={**columns, column: columns[column].replace(**settings)})
