"""`HybridENMF` on a log that is large enough for a blend."""

import subprocess
import sys
from dataclasses import replace

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import enmf
from enmf.hybrid.signals.kinds import Wanted
from enmf.interactions.holdout import hold_out
from tests.hybrid.shop import DAY, ITEMS, START
from tests.small import DIM, small_log

pytestmark = pytest.mark.xdist_group("hybrid")
USERS = [f"u{user}" for user in range(9)]


def ndcg(model, test, **options):
    return model.evaluate(test, metrics=["ndcg@10"], **options)[1]


def fitted(kind, log, **settings):
    model = kind(dim=DIM, **settings)
    model.fit(log, verbose=0)
    return model


def close(found, expected, tolerance=1e-4):
    assert_allclose(found, expected, rtol=0, atol=tolerance)


@pytest.fixture(scope="module")
def plain(parts):
    return fitted(enmf.LeastSquaresENMF, parts[0])


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    model.save(path := tmp_path_factory.mktemp("hybrid") / "model.keras")
    return path


def test_it_learns_order_and_repeats(model, plain, parts):
    assert ndcg(model, parts[1]) > 2 * ndcg(plain, parts[1])
    with_repeats = (ndcg(one, parts[1], exclude_seen=False) for one in (model, plain))
    assert next(with_repeats) > 2 * next(with_repeats)
    assert max(model.signal_shares, key=model.signal_shares.get) == "followers"
    assert sum(model.signal_shares.values()) == pytest.approx(1)


def test_by_default_it_learns_what_sells_now(events):
    train, _, kind, *_ = hold_out(enmf.Interactions.from_frame(events))
    first = fitted(enmf.HybridENMF, train).recommend(k=1)["item"]
    assert kind == "period"
    earlier, now = (first.isin([f"i{start + n}" for n in range(5)]).mean() for start in (5, 15))
    assert now > max(0.25, 5 * earlier)


def test_with_too_little_data_it_is_plain_enmf():
    log = small_log().take(np.arange(200))
    hybrid, plain = (fitted(kind, log) for kind in (enmf.HybridENMF, enmf.LeastSquaresENMF))
    assert_frame_equal(hybrid.recommend(), plain.recommend())
    assert hybrid.signal_shares == {"taste": 1}


def test_a_given_dropout_stays(parts):
    assert fitted(enmf.HybridENMF, parts[0], dropout=0.99).dropout == 0.99


@pytest.mark.parametrize("exclude_seen", [True, False])
def test_lists_are_the_best_predictions(model, exclude_seen):
    full = model.recommend(USERS, k=ITEMS, exclude_seen=exclude_seen)
    close(full["score"], model.predict(full))
    assert full.groupby("user")["score"].is_monotonic_decreasing.all()
    assert (len(full) < len(USERS) * ITEMS) == exclude_seen
    allowed = [f"i{item}" for item in range(0, ITEMS, 3)]
    for user in USERS[::4]:  # To the last digit, whatever k is and whoever else is asked for.
        own = full[full["user"] == user]
        alone = model.recommend(user, 7, exclude_seen)
        assert_frame_equal(alone, own[:7].reset_index(drop=True), check_exact=True)
        some = model.recommend(user, ITEMS, exclude_seen, items=allowed)
        assert some["item"].tolist() == own["item"][own["item"].isin(allowed)].tolist()


def test_the_layer_gives_the_scores(model):
    scorer, items = model.ranker().scorer, np.arange(ITEMS)
    values = scorer.values(np.array([3]), Wanted.of([0, ITEMS], items))
    own = model.data.seen.find(np.full(ITEMS, 3), items) >= 0
    expected = np.where(own, model.repeat_blend(values), model.blend(values))
    close(model.score_rows(np.array([3]))[0], expected)


def test_an_item_without_history_comes_last(events):
    unsold = pd.DataFrame({"user": ["u0"], "item": "unsold", "time": START + 999 * DAY})
    train, _ = enmf.Interactions.from_frame(pd.concat([events, unsold])).split_at(START + 500 * DAY)
    lists = fitted(enmf.HybridENMF, train, holdout="last").recommend(USERS, k=999)
    assert set(lists.groupby("user")["item"].last()) == {"unsold"}


def test_a_guest_with_a_users_events_gets_their_scores(model, parts):
    rows = parts[0].events().to_frame()
    guests = model.recommend_for(rows[rows["user"].isin(USERS)][::-1], k=20, exclude_seen=False)
    close(guests["score"], model.predict(guests), 0.05)


def test_a_history_is_read_in_order_or_by_its_times(model):
    def first(history):
        return model.recommend_for(history, k=1)["item"].item()

    assert first({"guest": ["i40", "i90"]}) == "i91"
    assert first({"guest": ["i90", "i40"]}) == first({"guest": ["i40", "i90", "i40"]}) == "i41"
    rows = pd.DataFrame({"user": "guest", "item": ["i40", "i90"]})
    assert first(rows) == "i91"
    for times in [2, 1], pd.to_datetime(["2030-01-02 00:00:00.5", "2030-01-01 00:00:00.0"]):
        assert first(rows.assign(time=times)) == "i41"


@pytest.mark.parametrize("which", ["model", "plain"])
def test_recent_items_continue_the_history(request, which, parts):
    model, rows = request.getfixturevalue(which), parts[0].events().to_frame()
    end, own = rows["time"].max(), rows[rows["user"] == "u3"]
    today = pd.DataFrame({"user": "u3", "item": ["i77", own["item"].iloc[0], "i100"], "time": end})
    for seen in True, False:
        expected = model.recommend_for(pd.concat([own, today]), exclude_seen=seen)
        for recent in today["item"].tolist(), {"u3": today["item"]}, today:
            assert_frame_equal(model.recommend("u3", exclude_seen=seen, recent=recent), expected)

    users, recent = ["u4", "new", "u3", "nobody"], {"u3": ["i100"], "new": ["i40"], "u9": ["i1"]}
    expected = [
        model.recommend("u4"),
        model.recommend_for({"new": ["i40"]}),
        model.recommend("u3", recent=["i100"]),
        model.recommend("nobody", on_unknown="popular"),
    ]
    found = model.recommend(users, recent=recent, on_unknown="popular")
    assert_frame_equal(found, pd.concat(expected, ignore_index=True))
    skipped = model.recommend(users, recent=recent, on_unknown="skip")
    assert_frame_equal(skipped, pd.concat(expected[::2], ignore_index=True))
    with pytest.raises(enmf.InputError, match="'new' is not in the training data"):
        model.recommend(users, recent=recent)
    with pytest.raises(enmf.InputError, match="whose"):
        model.recommend(USERS, recent=["i1"])


def test_an_explanation_adds_up_to_the_score(model, parts):
    rows = parts[0].events().to_frame().query("user == 'u2'").sort_values("time")
    last = rows["item"].iloc[-1]
    for item in f"i{int(last[1:]) + 1}", rows["item"].iloc[0]:
        parts = model.explain("u2", item)
        assert parts.columns.tolist() == ["signal", "item", "contribution"]
        close(
            parts["contribution"].sum(), model.predict(pd.DataFrame({"user": ["u2"], "item": item}))
        )
        assert set(parts["item"].dropna()) <= set(rows["item"])
        assert parts.query("signal == 'trend'")["item"].isna().all()
    assert "again" in set(parts["signal"])
    follower = model.explain("u2", f"i{int(last[1:]) + 1}").iloc[0]
    assert follower[["signal", "item"]].tolist() == ["followers", last]


def test_similar_items_are_those_of_its_taste(model, parts):
    plain = fitted(enmf.LeastSquaresENMF, parts[0], dropout=model.dropout)
    assert_frame_equal(model.similar_items(), plain.similar_items())


def test_a_saved_model_answers_alike_and_saves_again(model, saved, tmp_path):
    loaded = enmf.load(saved)
    assert (loaded.settings, loaded.signal_shares) == (model.settings, model.signal_shares)
    loaded.save(tmp_path / "again.keras")
    for other in loaded, enmf.Ranker.load(saved), enmf.Ranker.load(tmp_path / "again.keras"):
        for options in {}, {"exclude_seen": False}, {"recent": {"u1": ["i5"]}}:
            assert_frame_equal(other.recommend(USERS, **options), model.recommend(USERS, **options))


def test_a_ranker_needs_no_tensorflow(saved):
    program = (
        f"import enmf, sys; ranker = enmf.Ranker.load({str(saved)!r});"
        "ranker.recommend('u1', recent=['i2']); ranker.explain('u1', 'i2');"
        "assert not {'tensorflow', 'keras'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_arrays_that_do_not_fit_are_refused(model):
    scorer = model.ranker().scorer
    histories = replace(scorer.histories, items=scorer.histories.items + 1)
    table = next(one for one in scorer.signals if "followers" in one.labels)
    for change in (
        {"histories": histories},
        {"signals": (replace(table, others=table.others - 1), *scorer.signals[1:])},
        {"signals": scorer.signals[:-1]},
    ):
        with pytest.raises(ValueError, match="shape"):
            replace(scorer, **change).check(model.data.shape)


def test_a_second_fit_takes_up_new_signals(events):
    model = fitted(enmf.HybridENMF, events.drop_duplicates(["user", "item"]), holdout="basket")
    assert model.ranker().scorer.repeat_blend is None
    model.fit(events, epochs=1, verbose=0)
    assert "again" in set(model.explain("u0", events["item"][0])["signal"])
    assert model.epochs_trained == 13


def test_the_export_gives_the_same_lists(model, tmp_path):
    model.export(tmp_path / "served")
    served = tf.saved_model.load(str(tmp_path / "served")).signatures
    lists = served["serving_default"](user=tf.constant(USERS))
    close(lists["scores"].numpy().ravel(), model.recommend(USERS)["score"], 1e-3)
    pairs = model.recommend(USERS, k=ITEMS, exclude_seen=False)
    scores = served["predict"](**{x: tf.constant(pairs[x].tolist()) for x in ("user", "item")})
    close(scores["score"], pairs["score"], 1e-3)


def test_tensorboard_gets_each_signals_share(model, parts, tmp_path):
    again = enmf.HybridENMF(**model.given_settings)
    again.fit(parts[0], callbacks=[keras.callbacks.TensorBoard(tmp_path)], verbose=0)
    assert_frame_equal(again.recommend(USERS), model.recommend(USERS))
    [event] = EventAccumulator(str(tmp_path / "train")).Reload().Tensors("signals/followers")
    assert tf.make_ndarray(event.tensor_proto) == pytest.approx(model.signal_shares["followers"])
