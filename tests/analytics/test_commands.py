import pandas as pd
import pytest

from reldl import connect
from reldl.connectors.written import is_graph_output
from tests.support import cli, cli_error, cli_json


@pytest.fixture
def folder(tmp_path):
    """Two molecules, a triangle and a pair, with no schema file."""
    source = tmp_path / "source"
    source.mkdir()
    (source / "molecules.csv").write_text("molecule_id,name\n7,ring\n8,pair\n")
    (source / "atoms.csv").write_text("atom_id,molecule_id,element\n11,7,C\n12,7,C\n13,7,O\n14,8,C\n15,8,N\n")
    (source / "bonds.csv").write_text("source_atom_id,target_atom_id\n11,12\n12,13\n13,11\n14,15\n")
    return source


def test_features_of_nodes_pairs_and_graphs(folder, tmp_path):
    def values(*arguments):
        return cli_json("graph", "features", folder, "--edges", "bonds", *arguments)["values"]

    assert values("--only", "degree")[2:4] == [{"atom_id": 13, "degree": 2}, {"atom_id": 14, "degree": 1}]
    (tmp_path / "pairs.csv").write_text("a;b\n11;13\n")
    assert values("--pairs", tmp_path / "pairs.csv", "--only", "common-neighbours") == [
        {"a": 11, "b": 13, "common_neighbors": 1}
    ]
    assert [row["common_neighbors"] for row in values("--pairs", "bonds")] == [1, 1, 1, 0]
    assert [(row["molecule_id"], row["triangles"]) for row in values("--graphs", "molecules")] == [(7, 1), (8, 0)]
    assert values("--kernel", "wl", "--node-label", "element", "--rounds", 0)[1] == {
        "first_molecule_id": 7,
        "second_molecule_id": 8,
        "similarity": pytest.approx(2 / 10**0.5),
    }


def test_embed_writes_a_table(folder, tmp_path):
    cli("graph", "embed", folder, "--edges", "bonds", "--dim", 2, "-o", tmp_path / "out.parquet")
    table = pd.read_parquet(tmp_path / "out.parquet")
    assert list(table.columns) == ["atom_id", "embedding_0", "embedding_1"]
    assert table["atom_id"].tolist() == [11, 12, 13, 14, 15]


def test_an_empty_edge_table(folder):
    (folder / "bonds.csv").write_text("source_atom_id,target_atom_id\n")
    assert "bonds is empty" in cli_error("graph", "features", folder, "--edges", "bonds")


def test_mistakes_are_named(folder):
    assert "Did you mean 'bonds'" in cli_error("graph", "features", folder, "--edges", "bond")
    assert "--p does not apply" in cli_error("graph", "embed", folder, "--edges", "bonds", "--method", "wl", "--p", 2)
    assert "part of the source" in cli_error(
        "graph", "features", folder, "--edges", "bonds", "-o", folder / "bonds.csv"
    )


def test_results_in_the_source_folder_are_no_input(folder):
    features = ("graph", "features", folder, "--edges", "bonds")
    cli(*features, "--only", "degree,pagerank", "-o", folder / "nodes.csv")
    cli(*features, "--pairs", "bonds", "--only", "jaccard", "-o", folder / "nodes.csv")
    assert "look like your own data" in cli_error(*features, "--only", "degree", "-o", folder / "degrees.csv")
    assert list(connect(folder).schema.tables) == ["atoms", "bonds", "molecules"]
    assert list(connect(folder, tables="nodes").schema.tables) == ["nodes"]


@pytest.mark.parametrize(
    ("columns", "is_ours"),
    [
        ("id prediction p_a p_b", True),
        ("table user_id film_id embedding_0 embedding_1", True),
        ("id degree in_degree out_degree community orbit_0 closed_walks_2", True),
        ("id nodes edges paths_3 triangles paths_4", True),
        ("source_id target_id rank score", True),
        ("first_id second_id similarity", True),
        ("id name degree", False),
        ("id prediction made_at", False),
        ("id title embedding_0 embedding_1 topic", False),
        ("player_id game_id rank score", False),
    ],
)
def test_results_are_known_by_their_columns(columns, is_ours):
    assert is_graph_output(columns.split()) is is_ours
