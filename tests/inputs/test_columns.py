import math

import numpy as np
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

from reldl.database.clock import DAY
from reldl.inputs.ages import encode_ages, encode_ranks
from reldl.inputs.columns import CategoryEncoder, DateEncoder, NumberEncoder, TextEncoder, VectorEncoder


def floats(*values):
    return pa.array(values, pa.float64())


def test_a_number_is_its_rank_its_size_and_a_flag():
    seen = np.arange(65.0) ** 2
    encoder = NumberEncoder.fit(floats(*seen, None))

    def formula(value, rank):
        return [(rank - 0.5) * 12**0.5, min(math.asinh((value - seen.mean()) / seen.std()), 5), 0.5]

    expected = [formula(0, 0), formula(256, 0.25), formula(2.5, 1.5 / 64), formula(1e30, 1), [0, 0, 0]]
    assert_allclose(encoder.dense(floats(0, 256, 2.5, 1e30, None)), expected, atol=1e-6)


def test_equal_numbers_share_their_middle_rank_and_an_outlier_moves_nothing():
    encoder = NumberEncoder.fit(floats(*[0] * 1000, *[1] * 1000, 1e12))
    assert_allclose(encoder.dense(floats(0, 1))[:, :2], [[-0.87, -0.88], [0.87, 0.88]], atol=0.05)


def test_a_constant_is_an_input_only_if_it_is_sometimes_missing():
    assert NumberEncoder.fit(floats(3, 3)) is None
    assert NumberEncoder.fit(floats(3, None)).dense(floats(3, None)).tolist() == [[0, 0, 0.5], [0, 0, 0]]


def test_a_date_is_three_cycles_and_its_distances():
    encoder = DateEncoder.fit(floats(0, 8 * DAY, None), until=10 * DAY)
    angles = 2 * np.pi * 3.25 / np.array([1, 7, 365.2425])
    assert_allclose(
        encoder.dense(floats(3.25 * DAY, None)), [[*np.sin(angles) / 2, *np.cos(angles) / 2], [0] * 6], atol=1e-6
    )

    seen = np.arcsinh([10, 2])
    before, after = np.arcsinh((np.arcsinh([15, -5]) - seen.mean()) / seen.std())
    found = encoder.distances(np.array([5, 25, np.nan]) * DAY, np.full(3, 20 * DAY), np.array([1, np.nan, 1]) * DAY)
    assert_allclose(found, [[before, math.asinh(4) / 3, 0.5], [after, 0, -0.5], [0, 0, 0]], atol=1e-6)


def test_a_vector_is_centred_scaled_cut_and_padded():
    encoder = VectorEncoder.fit(pa.array([[1.0, 10], None, [5, 14]]))
    values = pa.array([[5.0, 10], None, [7], [], [3, 14, 99], [None, 16], [math.inf, 1e9]])
    assert encoder.dense(values).tolist() == [[1, -1], [0, 0], [2, 0], [0, 0], [0, 1], [0, 2], [0, 8]]


def test_rare_and_unseen_categories_share_a_token_and_a_null_has_none():
    encoder = CategoryEncoder.fit(pa.array([*"bbbaaaccccrr", None, None, None]))
    assert encoder.vocabulary == ["c", "a", "b"]
    bags = encoder.bag(pa.array(["a", "r", "new", None, "c"])).toarray()
    assert bags.tolist() == [[0, 0, 1, 0], [1, 0, 0, 0], [1, 0, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]]


def test_a_list_is_a_bag_of_length_one():
    encoder = CategoryEncoder.fit(pa.array([["a", "b"]] * 3 + [None]))
    bags = encoder.bag(pa.array([["a", "b", "a"], None, [], [None], ["new"]])).toarray()
    assert_allclose(bags, [[0, 0.5**0.5, 0.5**0.5], [0, 0, 0], [0, 0, 0], [0, 0, 0], [1, 0, 0]], atol=1e-6)


def test_texts_are_as_alike_as_their_frequent_words_and_pairs():
    encoder = TextEncoder.fit(pa.array(["red wine", "white wine"] * 3 + ["rare", None]))
    assert encoder.width == 5
    bags = encoder.bag(pa.array(["red wine", "RED, wine!", "white wine", "wine red", "rare new", "", None])).toarray()
    assert_allclose(bags @ bags[0], [1, 1, 1 / 3, 2 / 6**0.5, 0, 0, 0], atol=1e-6)
    assert not bags[4:].any()


def test_text_without_spaces_is_read_by_character():
    assert TextEncoder.fit(pa.array(["東京都"] * 3)).width == 3 + 2


@pytest.mark.parametrize("count", [0, 3])
def test_nulls_alone_give_no_encoder(count):
    assert NumberEncoder.fit(pa.nulls(count, pa.float64())) is None
    assert DateEncoder.fit(pa.nulls(count, pa.float64()), 0) is None
    assert VectorEncoder.fit(pa.nulls(count, pa.list_(pa.float64()))) is None
    assert CategoryEncoder.fit(pa.nulls(count, pa.string())) is None
    assert TextEncoder.fit(pa.nulls(count, pa.string())) is None


def test_ages_and_ranks():
    expected = [
        [math.log(age + 0.03) / 2, *(2 * math.exp(-age * rate) for rate in (4, 1, 1 / 4, 1 / 16))] for age in (0, 2)
    ]
    assert_allclose(encode_ages(np.array([14, 0]) * DAY, np.full(2, 14 * DAY), 7 * DAY), expected, atol=1e-6)
    assert_allclose(encode_ranks(np.array([0, 3])), [[-2, 2], [math.log(4) - 2, 0.5]], atol=1e-6)
