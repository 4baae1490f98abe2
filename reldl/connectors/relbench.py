"""A RelBench folder (`manifest.yaml` and `db/<table>.parquet`), taken as its manifest says."""

from datetime import date
from pathlib import Path

from pydantic import BaseModel

from reldl.connectors.folder import Files
from reldl.connectors.source import Listing
from reldl.errors import SourceError
from reldl.schemas.file import read_yaml, validate
from reldl.schemas.schema import Column, ForeignKey, Table

MANIFEST_VERSION = 1


class ManifestTable(BaseModel):
    pkey: str | None = None
    time_col: str | None = None
    fkeys: dict[str, str] | None = None


class Manifest(BaseModel):
    name: str | None = None
    manifest_version: int = MANIFEST_VERSION
    val_timestamp: str | date | None = None
    test_timestamp: str | date | None = None
    tables: dict[str, ManifestTable]


def is_relbench(path: str | Path) -> bool:
    folder = Path(path).expanduser()
    return (folder / "manifest.yaml").is_file() and (folder / "db").is_dir()


def read_manifest(path: str | Path) -> Manifest:
    file = Path(path).expanduser() / "manifest.yaml"
    subject = f"The RelBench manifest {file}"
    manifest = validate(Manifest, read_yaml(file, subject, SourceError), MANIFEST_VERSION, subject, SourceError)
    if manifest.manifest_version > MANIFEST_VERSION:
        raise SourceError(
            f"{subject} has version {manifest.manifest_version}, and this reldl reads up to {MANIFEST_VERSION}. "
            "Upgrade reldl."
        )
    return manifest


class RelBench(Files):
    def __init__(self, folder: Path) -> None:
        self._manifest = read_manifest(folder)
        super().__init__({name: folder / "db" / f"{name}.parquet" for name in self._manifest.tables})

    def describe(self, table: str) -> Listing:
        if not (path := self._paths[table]).exists():
            raise SourceError(f"The RelBench manifest lists the table {table!r}, but there is no {path}.")
        listing, stated = super().describe(table), self._manifest.tables[table]
        dates = [name for name in listing.columns if name in listing.dates or name == stated.time_col]
        declared = Table(
            primary_key=(stated.pkey,) if stated.pkey else (),
            foreign_keys=tuple(
                ForeignKey(columns=(own,), table=parent) for own, parent in (stated.fkeys or {}).items()
            ),
            time_column=stated.time_col,
            columns={name: Column(day_only=False) for name in dates},
        )
        return Listing(listing.columns, declared if stated.time_col else declared.replace(static=True), dates)
