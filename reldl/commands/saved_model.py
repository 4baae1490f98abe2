"""Opens a saved model for a command. It brings its own schema, so the options that choose data are checked against it.

That lets a script give every command the same `--schema`, `--tables` and `--exclude`.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from reldl.errors import ModelError, listed
from reldl.models.model import Model, load_model
from reldl.notes import note
from reldl.schemas.file import read_schema
from reldl.schemas.schema import Schema


def open_model(
    path: Path,
    schema: Path | None,
    tables: str | None,
    exclude: Sequence[str] | None,
    memory: str | None = None,
    reuse: bool = False,
) -> Model:
    model = load_model(path)
    model._loading = (memory, reuse)
    needed = model.schema.tables
    if tables is not None:
        chosen = {name.strip().lower() for name in (tables, *tables.split(","))}
        if missing := [name for name in needed if name.lower() not in chosen]:
            raise ModelError(f"The model needs {listed(missing)}. Add that to --tables, or train again without it.")
    names = [*needed, *(f"{name}.{column}" for name, table in needed.items() for column in table.columns)]
    excluded = {name.lower() for name in exclude or ()}
    if barred := [name for name in names if name.lower() in excluded]:
        raise ModelError(f"The model needs {listed(barred)}. Take that out of --exclude, or train again without it.")
    if schema and (changes := list(_differences(read_schema(schema), model.schema))):
        note(
            f"The model keeps the schema that it was trained with, and {schema} differs in {listed(changes)}. "
            "Train again to use that."
        )
    return model


def _differences(given: Schema, trained: Schema) -> Iterator[str]:
    """The stated settings that are not the model's, among the tables and columns that it reads."""
    if "timezone" in given.model_fields_set and given.timezone != trained.timezone:
        yield "timezone"
    for name, table in given.tables.items():
        if (ours := trained.tables.get(name)) is None:
            continue
        for setting in sorted(table.model_fields_set - {"columns", "foreign_keys"}):
            if getattr(table, setting) != getattr(ours, setting):
                yield f"the {setting} of {name}"
        keys = {(key.columns, key.table) for key in ours.foreign_keys}
        if any((key.columns, key.table) not in keys for key in table.foreign_keys):
            yield f"the foreign_keys of {name}"
        for column, stated in table.columns.items():
            for setting in sorted(stated.model_fields_set) if column in ours.columns else ():
                if getattr(stated, setting) not in (None, getattr(ours.columns[column], setting)):
                    yield f"the {setting} of {name}.{column}"
