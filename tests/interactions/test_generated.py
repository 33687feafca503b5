import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from enmf.errors import InputError
from enmf.interactions import demo, generate


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.booleans())
def test_exactly_the_distinct_rows_asked_for(users, items, density, text_ids):
    rows = max(int(density * users * items), 1)
    log = generate(users, items, rows, relations=True, text_ids=text_ids)
    assert log.shape == (users, items)
    assert len(log) == log.to_sparse().nnz == rows
    assert set(log.ratings) <= {1, 2, 3, 4, 5}
    assert log.link_matrix("friends").shape == (users, users)


def test_seed_and_options():
    assert generate(seed=1).checksum() == generate(seed=1).checksum() != generate(seed=2).checksum()
    assert not generate(side=False).side.names
    assert generate().side.names == {"user_attributes", "item_attributes", "trust"}
    with pytest.raises(InputError, match="rows"):
        generate(2, 2, 5)


@pytest.mark.parametrize("log", [demo(), generate()], ids=["demo", "generate"])
def test_factors_beat_popularity(log):
    train, test = log.split_last()
    seen = train.to_sparse().toarray() > 0
    basis = np.linalg.svd(seen.astype(float), full_matrices=False)[2][:12]

    def hit_rate(scores):
        top = np.argsort(np.where(seen, np.inf, -scores))[test.user_codes, :10]
        return (top == test.item_codes[:, None]).any(axis=1).mean()

    assert hit_rate(seen @ basis.T @ basis) > 1.5 * hit_rate(seen.sum(axis=0))


def test_side_information_carries_signal():
    log = generate(400, 200, 12_000)
    ratings = log.to_sparse().toarray()
    seen = (ratings > 0).astype(float)
    shared_users, shared_items = seen.T @ seen, seen @ seen.T
    first, second = log.link_matrix("trust").nonzero()
    assert shared_items[first, second].mean() > 1.3 * shared_items.mean()
    means = ratings.sum(axis=1) / seen.sum(axis=1)
    assert np.corrcoef(means[first], means[second])[0, 1] > 0.3
    for features, shared in (
        (log.user_features(), shared_items),
        (log.item_features(), shared_users),
    ):
        groups = features.toarray()[:, :-1]
        alike, others = groups @ groups.T > 0, ~np.eye(len(shared), dtype=bool)
        assert shared[alike & others].mean() > 1.2 * shared[~alike].mean()


def test_demo_has_readable_names():
    log = demo()
    assert "green tea" in log.items and "shopper-17" in log.users
