"""Finds a RelBench data set: a folder, or a name on the Hugging Face Hub."""

import glob
import re
from pathlib import Path

from reldl.benchmarks.manifest import task_names
from reldl.errors import SourceError, TaskError, suggest

REPOSITORIES = ("stanford-star/relbench-v1", "stanford-star/relbench-v2-extra")
"""Where RelBench hosts its data sets. A task may be in another of these than its database."""


def locate(dataset: str, task: str) -> tuple[Path, Path]:
    """The folder with the database, and the one with the task. A hosted one is downloaded into the hub's cache."""
    if (folder := Path(dataset).expanduser()).exists():
        return folder, folder
    if not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)*", dataset):
        raise SourceError(f"There is no folder {dataset}. Give a RelBench folder, or the name of a hosted data set.")
    parts = dataset.split("/")
    if len(parts) == 1:
        places = [(repository, f"{dataset}/") for repository in REPOSITORIES]
    else:
        places = [("/".join(parts[:2]), "".join(f"{part}/" for part in parts[2:]))]
        places += [(other, places[0][1]) for other in REPOSITORIES if places[0][0] in set(REPOSITORIES) - {other}]

    # The manifests come first, so that a mistyped task costs no download of the database.
    found = {place: _download(dataset, *place, "manifest.yaml", "tasks/*/manifest.yaml") for place in places}
    database = next((place for place, folder in found.items() if (folder / "manifest.yaml").is_file()), None)
    if database is None:
        raise SourceError(f"There is no folder {dataset}, and no data set of that name in {places[0][0]} on the hub.")
    host = next((place for place, folder in found.items() if task in task_names(folder)), None)
    if host is None:
        names = [name for folder in found.values() for name in task_names(folder)]
        raise TaskError(f"{dataset} has no task {task!r}. {suggest(task, names)}")
    return (
        _download(dataset, *database, "manifest.yaml", "db/*"),
        _download(dataset, *host, f"tasks/{glob.escape(task)}/*"),
    )


def _download(dataset: str, repository: str, prefix: str, *patterns: str) -> Path:
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise SourceError(
            f"There is no folder {dataset}. To download a hosted data set of that name: pip install 'reldl[hub]'."
        ) from None
    try:
        wanted = [prefix + pattern for pattern in patterns]
        return Path(snapshot_download(repository, repo_type="dataset", allow_patterns=wanted), prefix)
    except Exception as error:  # its errors and those of its HTTP client have no common base
        raise SourceError(f"There is no folder {dataset}, and downloading from {repository} failed: {error}") from error
