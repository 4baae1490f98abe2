"""A saved model: one folder with a JSON manifest and the learner's files. No pickle, no connection string."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from reldl.connectors.written import ID_PREFIX
from reldl.errors import ModelError
from reldl.files import replacing
from reldl.schemas.file import validate
from reldl.tasks.target import Target

FORMAT = "reldl-model"
KG_FORMAT = "reldl-kg"
GRAPH_FORMAT = "reldl-graph"
FORMAT_VERSION = 1
MANIFEST = "manifest.json"

_KINDS = {
    FORMAT: ("a model of a prediction task", "reldl"),
    KG_FORMAT: ("a knowledge-graph model", "reldl kg"),
    GRAPH_FORMAT: ("a model of a graph's labels", "reldl graph"),
}
"""What each format holds, and whose commands read it."""


class Description(BaseModel):
    """Everything about a model but what it learned."""

    id: str = ""
    """Empty until `with_id` has worked it out."""
    model: str
    database: dict[str, Any]
    """The schema, as its file would hold it."""
    task: dict[str, Any]
    target: Target
    seed: int
    every: str | None
    labels_until: int
    """When the last label that it learned from was known."""
    constant: float | list[float]
    """The constant baseline's prediction."""
    results: dict[str, Any]
    notes: list[str]


class Contents(BaseModel):
    """What every manifest holds, whatever the kind of model."""

    format: str = FORMAT
    version: int
    written_by: str
    files: dict[str, str]
    """The SHA-256 of each file."""


class Manifest(Contents, Description):
    state: dict[str, Any]


C = TypeVar("C", bound=Contents)


def with_id(description: Description, state: dict[str, Any], files: Mapping[str, bytes]) -> Description:
    """Name a fit by a digest of all that decides its predictions. It is stored, so no later release changes it."""
    decisive = description.model_dump(mode="json", include={"model", "database", "task", "target", "labels_until"})
    content = json.dumps([decisive, state, _digests(files)], sort_keys=True, default=str)
    return description.model_copy(update={"id": ID_PREFIX + hashlib.sha256(content.encode()).hexdigest()[:16]})


def check_destination(path: str | Path) -> None:
    """Saving replaces an earlier model or an empty folder, and nothing else."""
    path = Path(path).expanduser()
    if not path.exists():
        return
    if path.is_dir():
        try:
            content = json.loads((path / MANIFEST).read_bytes())
            ours = {MANIFEST, *content["files"]} if content["format"] in _KINDS else set()
        except (OSError, ValueError, KeyError, TypeError):
            ours = set()
        if all(entry.name in ours or entry.name == ".DS_Store" for entry in path.iterdir()):
            return
    raise ModelError(
        f"{path} holds something other than a reldl model, which saving would delete. Choose another path."
    )


def write_folder(
    path: str | Path, description: Description, state: dict[str, Any], files: Mapping[str, bytes], writer: str
) -> None:
    write_files(path, Manifest, {**dict(description), "state": state}, files, writer)


def write_files(
    path: str | Path, kind: type[Contents], content: Mapping[str, Any], files: Mapping[str, bytes], writer: str
) -> None:
    check_destination(path)
    manifest = kind(**content, version=FORMAT_VERSION, written_by=writer, files=_digests(files))
    with replacing(Path(path).expanduser()) as draft:
        draft.mkdir()
        for name, data in files.items():
            (draft / name).write_bytes(data)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1), encoding="utf-8")


def read_folder(path: str | Path) -> tuple[Description, dict[str, Any], dict[str, bytes]]:
    manifest, files = read_files(path, Manifest)
    return Description(**dict(manifest)), manifest.state, files


def read_files(path: str | Path, kind: type[C]) -> tuple[C, dict[str, bytes]]:
    folder, wanted = Path(path).expanduser(), kind.model_fields["format"].default
    if not folder.is_dir():
        making = "classify ... --save" if wanted == GRAPH_FORMAT else "train ... -o"
        raise ModelError(f"There is no model folder at {folder}. `{_KINDS[wanted][1]} {making} {folder}` makes one.")
    try:
        content = json.loads(_read(folder, MANIFEST))
    except ValueError:
        raise damaged(folder, f"{MANIFEST} is not valid JSON") from None
    if isinstance(content, dict) and (found := str(content.get("format"))) != wanted and found in _KINDS:
        what, command = _KINDS[found]
        if found == GRAPH_FORMAT:
            raise ModelError(f"{folder} holds {what}. Use `{command} predict`, or in Python, reldl.analytics.predict.")
        raise ModelError(
            f"{folder} holds {what}. Use `{command} predict` or `{command} evaluate`, "
            f"or in Python, {command.replace(' ', '.')}.load."
        )
    newer = (
        isinstance(content, dict) and isinstance(content.get("version"), int) and content["version"] > FORMAT_VERSION
    )
    subject = f"The model {folder}" if newer else f"The model {folder} is damaged: {MANIFEST}"
    manifest = validate(kind, content, FORMAT_VERSION, subject, ModelError)
    files = {name: _read(folder, Path(name).name) for name in manifest.files}
    for name, digest in manifest.files.items():
        if hashlib.sha256(files[name]).hexdigest() != digest:
            raise damaged(folder, f"{name} is not as it was saved")
    return manifest, files


def damaged(folder: str | Path, cause: str) -> ModelError:
    return ModelError(f"The model {folder} is damaged: {cause}. Copy the whole folder again, or train again.")


def _digests(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}


def _read(folder: Path, name: str) -> bytes:
    try:
        return (folder / name).read_bytes()
    except OSError as error:
        raise damaged(folder, f"{name} cannot be read ({error.strerror})") from None
