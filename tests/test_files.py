import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reldl.files import original_text, replacing, write_table
from reldl.notes import collecting
from reldl.tasks.given import read_label_file


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.mark.parametrize("dtype", ["str", object, "category"])
def test_text_that_would_run_as_a_formula(tmp_path, dtype):
    risky = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1", "'=1"]
    harmless = ["007", "-5", "+4915112345678", "a=b", "'tis", "a\r=1", "a;=1"]
    frame = pd.DataFrame({"=id": pd.Series(risky + harmless, dtype=dtype), "prediction": -0.5})
    with collecting() as notes:
        write_table(frame, tmp_path / "out.csv")
    expected = [f"'{text}" for text in risky] + harmless
    assert cells(tmp_path / "out.csv") == [["'=id", "prediction"], *([text, "-0.5"] for text in expected)]
    assert '"a;=1"' in (tmp_path / "out.csv").read_text()
    assert "apostrophe" in notes[0]
    assert read_label_file(tmp_path / "out.csv").column(0).to_pylist() == risky + harmless
    write_table(frame, tmp_path / "out.parquet")
    assert pd.read_parquet(tmp_path / "out.parquet")["=id"].tolist() == risky + harmless


@given(st.lists(st.text("'=+-@ \t\r\n1.a,\"", min_size=1, max_size=4), min_size=1))
def test_every_key_comes_back(tmp_path_factory, keys):
    write_table(pd.DataFrame({"id": keys, "n": 1}), path := tmp_path_factory.getbasetemp() / "keys.csv")
    assert [original_text(row[0]) for row in cells(path)[1:]] == keys


def test_lists_nulls_and_long_numbers(tmp_path):
    ids = pd.array([2**62 + 1, None, 3], "Int64")
    frame = pd.DataFrame({"id": ids, "label": [["=a"], np.array([1, 2]), None]}, index=[5, 5, 9])
    write_table(frame, tmp_path / "out.csv")
    assert cells(tmp_path / "out.csv")[1:] == [[str(2**62 + 1), '["=a"]'], ["", "[1, 2]"], ["3", ""]]


@pytest.mark.parametrize("step", ["rename", "replace"])
def test_ctrl_c_while_a_folder_is_swapped_leaves_one_of_the_two_whole(tmp_path, monkeypatch, step):
    (folder := tmp_path / "model").mkdir()
    (folder / "weights").write_text("old")
    move = getattr(Path, step)

    def interrupted(self, target):
        monkeypatch.undo()
        move(self, target)
        raise KeyboardInterrupt

    def save():
        with replacing(folder) as draft:
            draft.mkdir()
            (draft / "weights").write_text("new")

    monkeypatch.setattr(Path, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        save()
    assert (folder / "weights").read_text() == {"rename": "old", "replace": "new"}[step]
