import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from enmf.errors import InputError
from enmf.interactions import Interactions, Vocabulary

LOG = Interactions.from_frame(pd.DataFrame({"user": [1, 2, 3, 1], "item": list("xyzy")}))


def item_features(frame):
    log = LOG.with_side(item_attributes=frame)
    matrix = log.item_features()
    assert matrix.format == "csr" and matrix.dtype == np.float32
    return dict(zip(log.side.item_attributes.names, matrix.toarray().T.tolist(), strict=True))


@pytest.mark.parametrize(
    "column, expected",
    [
        ([2000, 1990, 2010], {"a": [0, 0.5, 0]}),
        (["2000", "1990", "2010"], {"a": [0, 0.5, 0]}),
        ([3, None, 1], {"a": [0.5, 1, 0]}),
        (["3", "", "1"], {"a": [0.5, 1, 0]}),
        ([True, False, False], {"a": [0, 1, 0]}),
        (pd.to_datetime(["2024-01-02", "2024-01-03", "2024-01-01"]), {"a": [1, 0.5, 0]}),
        (["p", "q", None], {"a=p": [0, 1, 0], "a=q": [1, 0, 0]}),
        (["p|q", "q | q", ""], {"a=p": [0, 1, 0], "a=q": [1, 1, 0]}),
        ([["p", "q"], ["q"], []], {"a=p": [0, 1, 0], "a=q": [1, 1, 0]}),
        (["01", "2", "2"], {"a=01": [0, 1, 0], "a=2": [1, 0, 0]}),
        (pd.Categorical([1, 2, 2]), {"a=1": [0, 1, 0], "a=2": [1, 0, 0]}),
    ],
)
def test_features_follow_the_log_not_the_table(column, expected):
    # The log's items are x, y, z; z has no attributes and w is not in the log.
    assert item_features(pd.DataFrame({"item": list("yxw"), "a": column})) == expected


def test_the_id_column_is_found():
    frame = pd.DataFrame({"size": [0, 1, 2], "key": list("zyx")})
    forms = [frame.rename(columns={"key": name}) for name in ("movieId", "id")]
    forms += [
        frame.set_index("key"),
        frame.set_index("key").rename_axis(None),
        frame[["key", "size"]],
    ]
    for form in forms:
        assert item_features(form) == {"size": [1, 0.5, 0]}


def test_row_numbers_are_ids_for_a_matrix():
    log = Interactions.from_sparse(sparse.eye_array(3))
    features = log.with_side(pd.DataFrame({"age": [20, 40, 30]})).user_features()
    assert features.toarray().ravel().tolist() == [0, 1, 0.5]


def test_several_rows_for_an_id_are_several_labels():
    frame = pd.DataFrame({"item": list("xxy"), "shop_id": [5, 6, 5]})
    assert item_features(frame) == {"shop_id=5": [1, 1, 0], "shop_id=6": [1, 0, 0]}


def test_titles_are_left_out_with_a_warning(caplog):
    ids = ["x", *map(str, range(99))]
    frame = pd.DataFrame({"item": ids, "title": [f"The {one}" for one in ids], "kind": "k"})
    assert list(item_features(frame)) == ["kind=k"]
    assert "'title'" in caplog.text


@pytest.mark.parametrize(
    "name, columns, ends",
    [
        ("trust", [0, 1], ("user", "user")),
        ("trust", ["source", "target"], ("user", "user")),
        ("knows", ["user_id", "friend_id"], ("user", "user")),
        ("knows", ["user1", "user2"], ("user", "user")),
        ("compliments", ["user", "compliment"], ("user", "category")),
        ("compliments", [0, 1], ("user", "category")),
        ("place", ["business_id", "city"], ("item", "category")),
        ("place", ["city", "item"], ("item", "category")),
        ("made", ["track", "artist"], ("item", "category")),
        ("sequel", ["item", "next_item"], ("item", "item")),
    ],
)
def test_what_a_link_joins(name, columns, ends):
    log = Interactions.from_sparse(sparse.eye_array(3))
    link = log.with_side(links={name: pd.DataFrame([(1, 2)], columns=columns)}).side.links[name]
    assert (link.source, link.target) == ends


def test_link_matrices():
    trust = pd.DataFrame({"user": list("33119"), "trustee": list("11291")})
    city = pd.DataFrame({"item": list("zxz"), "city": list("pqp"), "weight": [1, 2, 3]})
    log = LOG.with_side(links={"trust": trust}).with_side(links={"city": city})
    assert log.side.names == {"trust", "city"}
    assert log.link_matrix("trust").toarray().tolist() == [[0, 1, 0], [0, 0, 0], [1, 0, 0]]
    assert log.link_matrix("city").toarray().tolist() == [[0, 2], [0, 0], [3, 0]]


def test_side_information_survives():
    log = LOG.with_side(
        pd.DataFrame({"user": [1, 2, 3], "age": [0, 1, 2]}),
        links={"trust": pd.DataFrame([(1, 3)])},
    )
    for part in (*log.split_last("row"), log.take([0]), LOG.concat(log)):
        assert part.user_features().toarray().ravel().tolist() == [0, 0.5, 1]
    moved = log.reindexed(Vocabulary([3, 9, 2, 1]), log.items)
    assert moved.user_features().toarray().ravel().tolist() == [1, 0, 0.5, 0]
    assert [at.tolist() for at in moved.link_matrix("trust").nonzero()] == [[3], [0]]


@pytest.mark.parametrize(
    "side, message",
    [
        ({"user_attributes": pd.DataFrame({"user": [8], "a": [1]})}, "none of the IDs"),
        ({"user_attributes": pd.DataFrame({"a": [8, 9]})}, "no ID column"),
        ({"user_attributes": pd.DataFrame({"user": [1]})}, "no attribute"),
        ({"user_attributes": pd.DataFrame({"user": [1, 1], "a": [1, 2]})}, "differs"),
        ({"user_attributes": "users.csv"}, "must be a DataFrame"),
        ({"links": {"other": pd.DataFrame([(1, 2)])}}, "do not say what is linked"),
        ({"links": {"trust": pd.DataFrame([(1, 9)])}}, "trust: none of its user IDs"),
        ({"links": {"trust": pd.DataFrame([(1, 2, -1)])}}, "negative"),
    ],
)
def test_bad_tables(side, message):
    with pytest.raises(InputError, match=message):
        LOG.with_side(**side)


def test_asking_for_what_is_missing():
    with pytest.raises(InputError, match="with_side"):
        LOG.link_matrix("trust")
