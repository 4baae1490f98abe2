"""A checkpoint on disk: one safetensors file, private to its owner, whole or absent."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from reldl.errors import ModelError, SourceError
from reldl.files import replacing

FORMAT = "reldl-checkpoint"
FORMAT_VERSION = 1


def read_identity(path: Path) -> str | None:
    """What the checkpoint was made from: None if there is none, and empty if another release wrote it."""
    if not path.exists():
        return None
    try:
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
    except (OSError, SafetensorError):
        header = {}
    if header.get("format") != FORMAT:
        raise ModelError(f"{path} is not a reldl checkpoint, and would be lost. Choose another path with --checkpoint.")
    return header["identity"] if header["version"] == str(FORMAT_VERSION) else ""


def write_arrays(path: Path, identity: str, arrays: Mapping[str, np.ndarray]) -> None:
    with replacing(path) as draft:
        try:
            save_file(dict(arrays), draft, {"format": FORMAT, "version": str(FORMAT_VERSION), "identity": identity})
        except SafetensorError as error:
            raise SourceError(f"Cannot write {path}: {error}.") from error
        draft.chmod(0o600)
