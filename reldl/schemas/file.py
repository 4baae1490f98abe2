"""The schema as a YAML file, and the reading of versioned YAML files in general."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from reldl.errors import ReldlError, SchemaError, suggest
from reldl.files import replacing
from reldl.schemas.schema import FORMAT_VERSION, Column, ForeignKey, Schema, Table
from reldl.text import decode

SchemaLike = Schema | Mapping[str, Any] | str | Path
M = TypeVar("M", bound=BaseModel)

_PASTED_SPACES = re.compile(r"^[ \xa0]*(-\xa0|\w+:\xa0)?", re.MULTILINE)
"""Where a web page puts no-break spaces, which YAML would take for part of a name."""

HEADER = """\
# A reldl schema. Edit it and pass it back with --schema.
# With `complete: true`, a table, column or key that you delete here is left out.
"""


def read_schema(given: SchemaLike) -> Schema:
    """A schema from a file or a mapping. It may be partial."""
    if isinstance(given, Schema):
        return given
    subject = "The schema" if isinstance(given, Mapping) else f"The schema file {given}"
    content = given if isinstance(given, Mapping) else read_yaml(given, subject, SchemaError)
    return validate(Schema, content, FORMAT_VERSION, subject, SchemaError)


def write_schema(schema: Schema, path: str | Path) -> None:
    content = schema_to_dict(schema)
    with replacing(path) as draft:
        text = yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)
        draft.write_text(HEADER + text, encoding="utf-8")


def table_line(table: str, settings: Mapping[str, Any]) -> str:
    """Some settings of a table, as one line to go under `tables:`."""
    text = yaml.safe_dump({table: settings}, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**9)
    return text.strip()[1:-1]


def schema_to_dict(schema: Schema) -> dict[str, Any]:
    """Plain data with the defaults left out, and `name: type` for a column with no other setting."""
    tables = {}
    for name, table in schema.tables.items():
        content = table.model_dump(mode="json", exclude_defaults=True)
        columns = content.get("columns", {})
        content["columns"] = {k: v["type"] if set(v) == {"type"} else v for k, v in columns.items()}
        if len(table.time_from) == 1:
            content["time_from"] = table.time_from[0]
        tables[name] = content
    return {**schema.model_dump(mode="json", exclude={"tables"}, exclude_none=True), "tables": tables}


def read_yaml(path: str | Path, subject: str, error: type[ReldlError]) -> Any:
    try:
        text = decode(Path(path).expanduser().read_bytes(), subject)
        return yaml.load(_PASTED_SPACES.sub(lambda found: found[0].replace("\xa0", " "), text), Loader=_Loader)
    except OSError as cause:
        raise error(f"{subject} cannot be read: {cause.strerror}.") from cause
    except yaml.YAMLError as cause:
        problem = str(cause).replace('in "<unicode string>",', "at")
        raise error(f"{subject} is not valid YAML: {problem}") from cause


def validate(model: type[M], content: Any, newest: int, subject: str, error: type[ReldlError]) -> M:
    """Build a model from a file's content, or raise an error that points at the setting at fault."""
    if not isinstance(content, Mapping):
        raise error(f"{subject} must hold settings, written as `name: value`.")
    if isinstance(version := content.get("version"), int) and version > newest:
        raise error(f"{subject} has format version {version}, and this reldl reads up to {newest}. Upgrade reldl.")
    try:
        return model.model_validate(content)
    except ValidationError as cause:
        first = cause.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        if first["type"] == "extra_forbidden":
            nested = (Table, Column, ForeignKey) if len(first["loc"]) > 1 else (model,)
            names = [name for settings in nested for name in settings.model_fields]
            problem = f"unknown setting. {suggest(str(first['loc'][-1]), names)}".rstrip(".")
        place = f", at {'.'.join(map(str, first['loc']))}" if first["loc"] else ""
        raise error(f"{subject}{place}: {problem}{'' if problem.endswith('?') else '.'}") from None


class _Loader(yaml.SafeLoader):
    """Keys are names, so `no:` and `007:` stay text; and a repeated key is an error, not a silent override."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
                key.tag = "tag:yaml.org,2002:str"
        return super().construct_mapping(node, deep)


class _Dumper(yaml.SafeDumper):
    """One line for a list of names, a foreign key or a column."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> yaml.SequenceNode:
        return super().represent_sequence(tag, sequence, all(isinstance(item, str) for item in sequence))

    def represent_mapping(self, tag: str, mapping: Any, flow_style: bool | None = None) -> yaml.MappingNode:
        is_column = "type" in mapping and set(mapping) <= set(Column.model_fields)
        is_key = "table" in mapping and set(mapping) <= set(ForeignKey.model_fields)
        return super().represent_mapping(tag, mapping, is_column or is_key)
