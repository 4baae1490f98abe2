"""What is particular to knowledge-graph recommenders. `tests/ranking` runs the tests that all recommenders pass."""

import numpy as np
import pandas as pd
import pytest
import torch

from reldl.errors import TaskError
from reldl.kg.ranking.recommender import _vectors
from reldl.kg.scoring import SCORERS, scorer_class
from tests.ranking import market


@pytest.mark.parametrize("name", SCORERS)
def test_dot_products_order_items_as_the_scoring_function_does(name):
    torch.manual_seed(0)
    scorer = scorer_class(name)(15, 4, 6).requires_grad_(False)
    for weight in scorer.parameters():
        weight.normal_()
    vectors = _vectors(scorer, [4, 9], "favours")
    scores = scorer(torch.arange(4), torch.ones(4, dtype=torch.long))[:, 4:13].numpy()
    np.testing.assert_array_equal((vectors["entities"][1:] @ vectors["items"][1:].T).argsort(), scores.argsort())


def test_a_newcomer_is_offered_what_its_category_buys():
    frames = market.tables()
    newcomer = pd.DataFrame({"id": [1], "likes": "punk", "joined_at": market.TEST_AT})
    db = market.connect(frames | {"shoppers": pd.concat([frames["shoppers"], newcomer])})
    found = market.fit(frames, "complex").predict(db, market.TEST_AT, [1])["product_id"]
    assert market.GENRES[(found - 500) % 6].tolist() == ["punk"] * 5


def test_with_nothing_to_embed_it_says_so():
    with pytest.raises(TaskError, match="raise `vectors`"):
        market.fit(market.tables(), "complex", config={"vectors": 0})
