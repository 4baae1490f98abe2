"""Helpers for all tests."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from typer.testing import CliRunner

from reldl.cli import app
from reldl.database.database import Database
from reldl.database.store import Store
from reldl.schemas.file import read_schema

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"


def public_data(name):
    """The path of a public data set. Skips the test where it is absent."""
    path = PUBLIC_DATA / name
    if not path.exists():
        pytest.skip(f"the public data set {name} is not beside this checkout")
    return path


def database(tables, schema, timezone="UTC"):
    """A database from data frames (or dicts of columns) and every table's full schema, with no inference."""
    store = Store(threads=1)
    for name, data in tables.items():
        is_frame = isinstance(data, pd.DataFrame)
        store.add(name, pa.Table.from_pandas(data, preserve_index=False) if is_frame else pa.table(data))
    return Database(store, read_schema({"timezone": timezone, "complete": True, "tables": schema}))


def micros(text):
    return pd.Timestamp(text).as_unit("ns").value // 1000


def cli(*arguments, exit_code=0):
    """Run a command through the real parser, and check how it exits."""
    result = CliRunner().invoke(app, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


def cli_json(*arguments):
    return json.loads(cli(*arguments, "--json").stdout)


def cli_error(*arguments):
    """The message of a command that must refuse."""
    return cli(*arguments, exit_code=2).stderr
