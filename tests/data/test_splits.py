import numpy as np
import pytest

from data import catalogue, splits
from enmf.errors import InputError
from enmf.interactions import Interactions, generate

LOG = generate(50, 40, 600)


def pairs(log):
    return list(log.to_frame()[["user", "item"]].itertuples(index=False, name=None))


@pytest.mark.parametrize(
    "split, put_back",
    [
        (splits.ranking_split("ml-1m", LOG), True),
        (splits.ranking_split("ciao", LOG), True),
        (splits.ranking_split("ciao", LOG, "time"), False),
        (splits.rating_split(LOG, 0.2), True),
    ],
)
def test_parts_are_disjoint_and_whole(split, put_back):
    train, validation, test = map(pairs, split)
    assert validation and test and sorted(train + validation + test) == sorted(pairs(LOG))
    assert pairs(split.final_train) == (train + validation if put_back else train)
    assert split.final_train.side.names == LOG.side.names


def test_which_item_is_tested():
    frame = LOG.to_frame()
    by_row = splits.ranking_split("ml-1m", LOG).test.to_frame()
    assert by_row.equals(frame.groupby("user").tail(1).reset_index(drop=True))
    by_time = splits.ranking_split("ml-1m", LOG, "time").test
    assert by_time.times.tolist() == frame.groupby("user")["time"].max().tolist()
    first, again, other = (pairs(splits.ranking_split("ciao", LOG, seed=n).test) for n in (0, 0, 1))
    assert first == again != other


def test_rating_shares():
    assert list(map(len, splits.rating_split(LOG, 0.5))) == [270, 30, 300]


def test_splits_that_do_not_exist():
    with pytest.raises(InputError, match="only split='paper'"):
        splits.ranking_split("epinions", Interactions.from_sparse(LOG.to_sparse()), "time")
    with pytest.raises(InputError, match="'paper' or 'time'"):
        splits.ranking_split("ciao", LOG, "latest")


def test_popularity_on_ml_1m_matches_the_printed_row(data_dir):
    split = splits.ranking_split("ml-1m", catalogue.load("ml-1m", data_dir))
    seen = split.final_train.to_sparse().toarray() > 0
    order = np.argsort(-seen.sum(axis=0), kind="stable")
    ranks = np.cumsum(~seen[:, order], axis=1, dtype=np.int16)
    rank = ranks[split.test.user_codes, np.argsort(order)[split.test.item_codes]]
    assert (rank <= 100).mean() == pytest.approx(0.2099, abs=0.0005)


def test_published_splits(data_dir):
    base = Interactions.read(data_dir / "ml-100k/u1.base")
    assert set(pairs(splits.u1_split(data_dir).final_train)) == {
        (int(user), int(item)) for user, item in pairs(base)
    }
    gowalla = splits.gowalla_split(data_dir)
    assert (len(gowalla.final_train), len(gowalla.test)) == (810_128, 217_242)
