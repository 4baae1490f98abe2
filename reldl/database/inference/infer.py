"""From what is declared and given to a full schema."""

from reldl.database.inference import foreign_keys, numeric_dates, primary_keys
from reldl.database.inference.column_types import infer_types
from reldl.database.inference.day_only import infer_day_only
from reldl.database.inference.draft import Draft
from reldl.database.inference.other_dates import infer_known
from reldl.database.inference.parts import note_parts
from reldl.database.inference.spellings import infer_spellings
from reldl.database.inference.stated import merge
from reldl.database.inference.time_columns import infer_time_columns
from reldl.database.inference.twin_ids import note_twin_ids
from reldl.database.inference.undated import infer_undated
from reldl.database.store import Store
from reldl.schemas.check import check_key_names, check_schema
from reldl.schemas.schema import Schema


def infer_schema(store: Store, declared: Schema, given: Schema | None = None) -> tuple[Schema, dict[str, list[str]]]:
    """A complete schema for the store's tables, and for each table the reasons for what was inferred.

    What the user has `given` wins over what the source has `declared`, and both win over inference. Each pass
    fills only what is still open, and may rely on the passes before it.
    """
    draft = Draft(store, merge(store, declared, given or Schema()), given)
    is_open = not (given and given.complete)
    seeming_dates = {}
    if is_open and not _is_fully_described(declared):
        _infer_keys(draft)
        seeming_dates = numeric_dates.find_numeric_dates(draft)
    infer_spellings(draft)
    infer_types(draft)
    _check_without_times(draft.schema)
    numeric_dates.infer_formats(draft)
    infer_day_only(draft)
    if is_open:
        infer_time_columns(draft)
        infer_undated(draft)
        numeric_dates.suggest_dates(draft, seeming_dates)
    check_schema(draft.schema)
    infer_known(draft)
    note_parts(draft.schema)
    note_twin_ids(store, draft.schema)
    return draft.schema.replace(complete=True), draft.reasons


def _is_fully_described(declared: Schema) -> bool:
    """A source that states its time columns, as a manifest does, has stated all of its keys too."""
    return any("time_column" in table.model_fields_set for table in declared.tables.values())


def _infer_keys(draft: Draft) -> None:
    check_key_names(draft.schema)
    primary_keys.infer_own_keys(draft)
    doubtful = foreign_keys.infer_foreign_keys(draft)
    primary_keys.infer_other_keys(draft)
    foreign_keys.infer_composite_keys(draft)
    foreign_keys.hide_pointers(draft)
    foreign_keys.suggest_links(draft, doubtful)


def _check_without_times(schema: Schema) -> None:
    """Later passes join by the keys, so check those now. The settings that need an inferred time must wait."""
    tables = {name: table.replace(time_from=(), valid_to=None) for name, table in schema.tables.items()}
    check_schema(schema.replace(tables=tables))
