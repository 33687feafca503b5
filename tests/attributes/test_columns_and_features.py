import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions import Attributes, Vocabulary
from enmf.interactions.attribute_columns import Labels, Numbers, Vectors
from enmf.interactions.encoder import Encoder

IDS = Vocabulary(list("abcd"))


def table(like=None, ids="abcd", **columns):
    return Attributes.from_frame(pd.DataFrame({"item": list(ids), **columns}), "item", IDS, like)


def cosines(rows):
    features = sparse.hstack(Encoder(rows).blocks).toarray()
    return features @ features.T


@pytest.mark.parametrize(
    "cells, kind",
    [
        ([[0.5, 1], [1, 0], None, [2, 2]], Vectors),
        (list(np.eye(4, dtype="f")), Vectors),
        (["[0.5, 1]", "", "[1e-3  2.]", "[1, 2]"], Vectors),
        ([[1, 2], [3, 4], [1], []], Labels),
        (["[draft] a", "b", "c", "d"], Labels),
        (["1", "2.5", "n/a", ""], Numbers),
        (pd.to_datetime(["2024-01-01", None, "2024-03-01", "1960-01-01"]), Numbers),
    ],
)
def test_a_column_keeps_its_kind_and_values_in_a_file(cells, kind):
    rows = table(a=cells)
    again = Attributes.from_arrays(rows.to_arrays())
    assert isinstance(again.columns["a"], kind) and again.ids == IDS
    assert not any(one.dtype == object for one in rows.to_arrays().values())
    assert_allclose(cosines(again), cosines(rows))


@pytest.mark.parametrize(
    "cells",
    [
        ["Red tea mug", "red TEA pot", "blue wool hat", "blue wool scarf"],
        ["绿茶 杯", "绿茶 壶", "羊毛 帽", "羊毛 衫"],
        ["x|y", "x", "z", "z"],
        [[1.0, 0.1], [0.9, 0.0], [0.0, 1.0], [0.1, 0.8]],
        [1, 1, 9, 9],
    ],
)
def test_like_rows_have_like_features_and_a_new_row_gets_the_same(cells):
    rows = table(a=cells)
    alike = cosines(rows)
    assert min(alike[0, 1], alike[2, 3]) > 0.5 > alike[:2, 2:].max()
    encoder = Encoder(rows)
    [block] = encoder(table(rows, "z", a=cells[2:3]))
    assert_allclose(block.toarray(), encoder.blocks[0][[2]].toarray(), atol=1e-6)


def test_later_rows_add_and_replace_and_other_columns_stay():
    old = table(size=["S", "M", "S", "L"], price=[1, 2, 3, 4])
    new = old.updated(table(old, "de", size=[42, None], colour=["red", "blue"]))
    assert list(new.ids) == list("abcde")
    assert new.names == ("size=S", "size=M", "size=42", "price", "colour=red", "colour=blue")
    assert_allclose(new.columns["price"].values, [1, 2, 3, 4, np.nan])
    assert new.matrix.toarray()[3:, :3].tolist() == [[0, 0, 1], [0, 0, 0]]


@pytest.mark.parametrize(
    "old, new, message",
    [
        ([1, 2, 3, 4], ["cheap"], "must hold numbers"),
        ([[0.5, 1.0]] * 4, [[1.0, 2.0, 3.0]], "must hold vectors of 2"),
        ([[0.5, 1.0], [1.0]] * 2, [], "not a vector of 2"),
        ([[0.5, np.inf]] * 4, [], "finite"),
    ],
)
def test_cells_that_do_not_fit_their_column(old, new, message):
    with pytest.raises(InputError, match=message):
        table(table(a=old), "z", a=new)


@pytest.mark.parametrize("key", ["person", "user"])
def test_values_that_look_like_known_ids_do_not_replace_a_new_id(key):
    known = Vocabulary([30, 40])
    old = Attributes.from_frame(pd.DataFrame({"person": [30, 40], "age": 1}), "user", known)
    rows = pd.DataFrame({"age": [30], key: [99]})
    for frame in rows, rows.set_index(key):
        assert list(Attributes.from_frame(frame, "user", known, old).ids) == [99]
