"""A folder of three files, train, valid and test, with a head, a relation and a tail on each line."""

import csv
import io
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pyarrow as pa

from reldl.connectors.delimited import file_text
from reldl.errors import SourceError, listed
from reldl.kg.graph import SPLITS, Graph, Triple
from reldl.notes import note

_FILE = re.compile(
    r"(?i)(?:(?P<train>train)|(?P<valid>valid|val|validation|dev)|(?P<test>test))(\.txt|\.[ct]sv)?(\.gz)?"
)
_HEADINGS = (
    re.compile(r"(?i)(head|subject|source)([ _]?(entity|id|name))?"),
    re.compile(r"(?i)(relation|relationship|predicate|rel)([ _]?(type|id|name))?"),
    re.compile(r"(?i)(tail|object|target)([ _]?(entity|id|name))?"),
)
_SAMPLE_LINES = 200


def split_files(folder: Path) -> dict[str, Path]:
    """The file of each split that the folder has."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if match := _FILE.fullmatch(path.name):
            split = next(split for split in SPLITS if match[split])
            if split in found:
                raise SourceError(f"{found[split]} and {path.name} would both be the {split} split. Move one away.")
            found[split] = path
    return found


def read_triples(folder: Path) -> Graph:
    if not folder.is_dir():
        raise SourceError(f"There is no folder at {folder}. Give one that holds train.txt, valid.txt and test.txt.")
    files = split_files(folder)
    if missing := [f"{split}.txt" for split in SPLITS if split not in files]:
        raise SourceError(
            f"The folder {folder} lacks {listed(missing)}. A graph takes three files, train, valid and test, "
            "with a head, a relation and a tail on each line, separated by tabs."
        )
    triples = {split: list(_triples(files[split])) for split in SPLITS}
    graph = Graph.from_names(triples)
    for split, facts in graph.splits.items():
        if not len(facts):
            raise SourceError(f"The {split} split is empty: {files[split]} holds no fact. Move some facts into it.")
        if repeats := len(triples[split]) - len(facts):
            note(f"{files[split].name} repeats {repeats:,} fact(s). Each counts once.")
    _note_lookalikes(graph.entities)
    _note_lookalikes(graph.relations)
    return graph


def _note_lookalikes(names: Sequence[str]) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[unicodedata.normalize("NFKC", name).casefold()].append(name)
    if alike := [" and ".join(map(ascii, group)) for group in spellings.values() if len(group) > 1]:
        note(f"Some names differ only in letter case or Unicode form, and are kept apart: {listed(alike, most=3)}.")


def _triples(path: Path) -> Iterator[Triple]:
    order, header, started = [0, 1, 2], None, False
    for number, cells in _rows(path):
        while len(cells) > 3 and not cells[-1]:
            cells.pop()
        if len(cells) != 3 or not all(cells):
            problem = f"has {len(cells)} field(s)" if len(cells) != 3 else "has an empty field"
            raise SourceError(
                f"Cannot read {path}: line {number:,} {problem}, where a fact is a head, a relation and a tail: "
                f"{listed(repr(cell[:60]) for cell in cells)}. Correct or remove the line, and separate fields by tabs."
            )
        if not started and (named := _header_order(cells)):
            order, header = named, cells
        started = True
        if cells != header:
            yield cells[order[0]], cells[order[1]], cells[order[2]]


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """The lines that hold something, numbered, as trimmed cells."""
    try:
        lines = list(io.StringIO(file_text(path), newline=None))
    except (OSError, pa.ArrowException) as error:
        raise SourceError(f"Cannot read {path}: {error}") from error
    separator = _separator([line for line in lines[: 2 * _SAMPLE_LINES] if line.strip()])
    rows = ((number, cells) for number, line in enumerate(lines, 1) if any(cells := _cells(line, separator)))
    first = list(islice(rows, _SAMPLE_LINES))
    yield from first[_title_rows(first, path.name) :]
    yield from rows


def _separator(lines: list[str]) -> str:
    """The one that splits the most lines in three. Names and titles hold spaces, so those come last."""
    splits = {mark: sum(sum(map(bool, _cells(line, mark))) == 3 for line in lines) for mark in "\t;|,"}
    if 2 * splits["\t"] < len(lines) <= 2 * max(splits.values()):
        return max(splits, key=splits.__getitem__)
    return "\t" if any("\t" in line for line in lines) else max(" ;|,", key=lambda mark: splits.get(mark, 0))


def _title_rows(rows: list[tuple[int, list[str]]], name: str) -> int:
    """Lone cells at the top are a title only if a blank line or a header follows. Else they may be broken facts."""
    count = next((at for at, (_, cells) in enumerate(rows) if any(cells[1:])), 0)
    if not count or (rows[count][0] == rows[count - 1][0] + 1 and _header_order(rows[count][1]) is None):
        return 0
    if not rows[0][1][0].lower().startswith("sep="):
        note(f"Took the text above line {rows[count][0]} of {name} for a title: {rows[0][1][0][:60]!r}.")
    return count


def _header_order(cells: list[str]) -> list[int] | None:
    """Where the head, the relation and the tail are, if the cells are their headings."""
    named = [[at for at, cell in enumerate(cells) if heading.fullmatch(cell)] for heading in _HEADINGS]
    return [places[0] for places in named] if all(named) else None


def _cells(line: str, separator: str) -> list[str]:
    """Quotes count only where they wrap whole cells, as a spreadsheet writes them: `"Weird Al" Yankovic` is a name."""
    cells = line.split(None if separator == " " else separator)
    if '"' in line:
        with suppress(csv.Error):
            cells = next(csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True, strict=True))
    return [cell.strip() for cell in cells]
