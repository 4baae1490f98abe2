import gzip

import pytest

from reldl import kg
from reldl.errors import SourceError
from reldl.notes import collecting

FACTS = [("00260881", "is_a", "NA"), ("1.0", "is_a", "Zoë"), ("null", "near", "1")]
PLAIN = "".join("\t".join(fact) + "\n" for fact in FACTS)


def read(folder, content, name="train.txt"):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for split in ("valid", "test"):
        (folder / f"{split}.txt").write_text("1\tnear\tNA\n")
    graph = kg.read(folder)
    return [(graph.entities[h], graph.relations[r], graph.entities[t]) for h, r, t in graph.train]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.txt", PLAIN),
        ("train.txt.gz", gzip.compress(PLAIN.replace("\n", "\r\n").encode(), mtime=0)),
        ("Train.TSV", PLAIN.encode("utf-8-sig")),
        ("train.txt", PLAIN.encode("utf-16")),
        ("train.txt", PLAIN.replace("\n", "\t\r\t\t\r")),
        ("train.txt", PLAIN.replace("\t", "  ")),
        ("train.txt", "Facts of 2024\n\n" + PLAIN),
        ("train.csv", "sep=;\nHead;Relation;Tail\n" + PLAIN.replace("\t", ";")),
        ("train.csv", "subject,object,predicate\n" + "".join(f'"{h}","{t}","{r}"\n' for h, r, t in FACTS)),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(tmp_path, name, content):
    assert read(tmp_path, content, name) == FACTS


def test_names_keep_their_spaces_commas_and_quotes(tmp_path):
    facts = [('"Weird Al" Yankovic', "born in", "Downey, California, US")]
    assert read(tmp_path, "\t".join(facts[0])) == facts


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "\na\tb\n", "train.txt: line 5 has 2 field"),
        ("a\tb\n" + PLAIN, "line 1 has 2 field"),
        ("a is_a b\n" + PLAIN, "line 1 has 1 field"),
        (PLAIN + "a\tb\tc\t1\n", "line 4 has 4 field"),
        (PLAIN + "a\t\tc\n", "line 4 has an empty field"),
        ("\n", "The train split is empty"),
        ("", "The train split is empty"),
    ],
)
def test_bad_files_are_refused_by_line(tmp_path, content, message):
    with pytest.raises(SourceError, match=message):
        read(tmp_path, content)


def test_lookalike_names_stay_apart_with_a_note(tmp_path):
    with collecting() as notes:
        assert read(tmp_path, "Plant\tis_a\tplant\n") == [("Plant", "is_a", "plant")]
    assert "'Plant' and 'plant'" in notes[0]
