import uuid

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from enmf.errors import InputError
from enmf.interactions import Vocabulary

TEXTS = st.lists(st.text(min_size=1).filter(str.strip), unique=True)
INTEGERS = st.lists(st.integers(-(2**63), 2**63 - 1), unique=True)


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize("container", [list, tuple, iter, pd.Series, pd.Index])
def test_an_id_is_its_text(container, copies):
    asked = [42, "42", 42.0, np.int8(42), "007", 7, "7", "+7", None, 4.5, "tea"] * copies
    from_text = Vocabulary(["007", "42"]).encode(container(asked))
    assert from_text.tolist() == [1, 1, 1, 1, 0, -1, -1, -1, -1, -1, -1] * copies
    from_integers = Vocabulary([7, 42]).encode(container(asked))
    assert from_integers.tolist() == [1, 1, 1, 1, -1, 0, 0, -1, -1, -1, -1] * copies
    assert from_text.dtype == from_integers.dtype == np.int32


@pytest.mark.parametrize("copies", [1, 50])
@pytest.mark.parametrize("dtype", ["int64", "uint8", "float32", "Int64", "category", "str", object])
def test_columns_of_any_type(dtype, copies):
    column = pd.Series([5, 3, 9] * copies).astype(dtype)
    assert Vocabulary([3, 5]).encode(column).tolist() == [1, 0, -1] * copies
    assert Vocabulary(["3", "5"]).encode(column.to_numpy()).tolist() == [1, 0, -1] * copies
    assert list(Vocabulary.factorize(column)[0]) == (
        ["5", "3", "9"] if dtype == "str" else [5, 3, 9]
    )


def test_a_single_id_is_not_its_characters():
    names = Vocabulary(["a", "ab", "3"])
    assert names.encode("ab").tolist() == [1]
    assert names.encode(3).tolist() == [2]
    assert 3 in names and "b" not in names


def test_unusual_ids():
    key = uuid.UUID(int=5)
    assert Vocabulary([key]).encode([str(key), key]).tolist() == [0, 0]
    assert list(Vocabulary([10**21, 1])) == [str(10**21), "1"]
    assert list(Vocabulary(["a\0b", "a\0c"])) == ["a\0b", "a\0c"]
    assert list(Vocabulary(np.array([2**64 - 1], np.uint64))) == [str(2**64 - 1)]
    assert Vocabulary([2**53, 2**53 + 1]).encode([str(2**53 + 1)]).tolist() == [1]


@pytest.mark.parametrize("ids", [[1, "1"], ["a", ""], [1, None], [2.0**53], [[1], [2]]])
def test_bad_ids(ids):
    with pytest.raises(InputError):
        Vocabulary(ids)


@given(TEXTS | INTEGERS)
def test_round_trips(ids):
    vocabulary = Vocabulary(ids)
    codes = vocabulary.encode(ids)
    assert codes.tolist() == list(range(len(ids)))
    assert vocabulary.decode(codes).tolist() == list(vocabulary.column(codes)) == ids
    arrays = vocabulary.to_arrays()
    assert all(array.dtype != object for array in arrays.values())
    assert list(Vocabulary.from_arrays(arrays)) == ids


@pytest.mark.parametrize("copies", [1, 100])
def test_columns_have_the_dtype_that_pandas_would_infer(copies):
    for ids in (["a", "b"], [4, 5]):
        column = Vocabulary(ids).column(np.array([1, 0] * copies))
        pd.testing.assert_series_equal(pd.Series(column), pd.Series(ids[::-1] * copies))


def test_extended_and_equal():
    numbers = Vocabulary([3, 1])
    assert numbers.extended(numbers) is numbers.extended(Vocabulary(["1"])) is numbers
    assert list(numbers.extended(Vocabulary([2, 1]))) == [3, 1, 2]
    assert list(numbers.extended(Vocabulary(["01", "1"]))) == ["3", "1", "01"]
    assert numbers == Vocabulary(["3", "1"]) != Vocabulary([1, 3])
    with pytest.raises(ValueError, match="read-only"):
        numbers.ids[0] = 9
