"""What every registered model promises."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from keras.callbacks import LambdaCallback
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import enmf
from enmf import registry
from enmf.interactions import Side
from tests.small import DIM, small_log

TRAIN, TEST = small_log().split_random(0.15)
PAIRS = TRAIN.to_frame()[["user", "item"]]
USERS = PAIRS["user"].unique()[:4].tolist()


def create(name, **settings):
    if "dim" in registry.model_class(name).declared:
        settings["dim"] = DIM
    return enmf.create(name, **settings)


def trained(name, log=TRAIN):
    model = create(name, seed=1)
    model.fit(log, epochs=2, verbose=0)
    return model


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in registry.MODELS],
)
def name(request):
    return request.param


@pytest.fixture(scope="module")
def model(name):
    return trained(name)


@pytest.fixture(scope="module")
def saved(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.keras"
    model.save(path)
    return path


def test_it_is_what_the_registry_says(name, model):
    assert model.task == registry.MODELS[name].task
    hooks = ("train_step", "batch_loss")
    assert any(getattr(type(model), one) is not getattr(enmf.Recommender, one) for one in hooks)
    assert np.isfinite(model.history.history["loss"]).all()
    assert len(model.history.epoch) == 2
    assert None not in model.settings.values()


def test_the_same_seed_gives_the_same_model(name, model):
    assert_allclose(trained(name).predict(PAIRS), model.predict(PAIRS), rtol=1e-5, atol=1e-7)


def test_recommendations_are_the_best_unseen_predictions(model):
    lists = model.recommend(USERS, k=5)
    assert lists.columns.tolist() == ["user", "item", "score", "rank"]
    assert lists["rank"].tolist() == [1, 2, 3, 4, 5] * len(USERS)
    assert lists.merge(PAIRS).empty
    assert_allclose(lists["score"], model.predict(lists), rtol=1e-3, atol=1e-5)
    unseen = sorted(set(PAIRS["item"]) - set(PAIRS["item"][PAIRS["user"] == USERS[0]]))
    scores = model.predict(pd.DataFrame({"user": USERS[0], "item": unseen}))
    assert np.sum(scores > lists["score"][4] + 1e-4) <= 4


def test_filters_apply_before_the_cut(model):
    full = model.recommend(USERS[0], k=1000)
    assert len(full) == len(TRAIN.items) - np.sum(PAIRS["user"] == USERS[0])
    denied = model.recommend(USERS[0], k=4, exclude=full["item"][:2])
    assert_allclose(denied["score"], full["score"][2:6], rtol=1e-4, atol=1e-6)
    assert not set(denied["item"]) & set(full["item"][:2])
    assert_frame_equal(model.recommend(USERS[0], k=4, exclude=full[:2]), denied)
    allowed = model.recommend(USERS[0], k=10, items=full["item"][-3:])
    assert set(allowed["item"]) == set(full["item"][-3:])


def test_evaluate_scores_the_recommended_lists(model):
    result = model.evaluate(TEST, metrics=["hr@5"], return_dict=True)
    tested = TEST.to_frame()[["user", "item"]]
    tested = tested[tested["user"].isin(PAIRS["user"])]
    hit = model.recommend(k=5).merge(tested)["user"].nunique()
    assert result["hr@5"] == pytest.approx(hit / tested["user"].nunique())


def test_a_saved_model_is_the_same_and_trains_on(model, saved):
    loaded = enmf.load(saved)
    assert type(loaded) is type(model)
    assert loaded.settings == model.settings
    assert_frame_equal(loaded.recommend(USERS), model.recommend(USERS))
    assert loaded.evaluate(TEST) == pytest.approx(model.evaluate(TEST))

    columns = ["user", "item", "rating", "time"]
    new = pd.DataFrame([("new user", "new item", 4, 0), ("new user", PAIRS["item"][0], 2, 0)])
    grown = TRAIN.concat(new.set_axis(columns, axis=1))
    ranker, before, meanwhile = loaded.ranker(), loaded.recommend(USERS), []

    def interrupt(logs):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        loaded.fit(grown, callbacks=[LambdaCallback(on_train_begin=interrupt)], verbose=0)
    assert_frame_equal(loaded.recommend(USERS), before)

    def ask_from_another_thread(epoch, logs):
        with ThreadPoolExecutor(1) as pool:
            meanwhile.append(pool.submit(loaded.recommend, USERS).result())

    options = {"callbacks": [LambdaCallback(on_epoch_end=ask_from_another_thread)], "verbose": 0}
    history = loaded.fit(grown, epochs=1, validation_data=TEST, **options).history
    assert np.isfinite([history["loss"], history["val_loss"]]).all()
    assert len(loaded.recommend("new user", k=3)) == 3
    assert_frame_equal(meanwhile[0], before)
    assert_frame_equal(ranker.recommend(USERS), before)


def test_a_saved_ranker_gives_every_answer_of_the_model(model, saved):
    ranker, rated = enmf.Ranker.load(saved), dict(zip(PAIRS["item"], [5, 1, 4], strict=False))
    for call, *arguments in [
        ("recommend", ["stranger", *USERS], 5, True, None, None, "popular"),
        ("recommend_for", {"guest": rated, "passer-by": {}}),
        ("similar_items", PAIRS["item"][0]),
        ("explain", *PAIRS.iloc[0]),
        ("predict_interval", PAIRS[:9]),
    ]:
        try:
            expected = getattr(model, call)(*arguments)
        except enmf.InputError as error:
            with pytest.raises(enmf.InputError, match=re.escape(str(error))):
                getattr(ranker, call)(*arguments)
        else:
            assert_frame_equal(getattr(ranker, call)(*arguments), expected)


def test_it_forgets_a_user_and_an_item_and_is_updated_if_it_can_be(name, model, saved, tmp_path):
    loaded, (user, item) = enmf.load(saved), PAIRS.iloc[0]
    if name == "semrec":
        with pytest.raises(enmf.InputError, match="train it afresh"):
            loaded.forget(users=user)
        return
    loaded.forget(users=user, items=item)
    loaded.save(tmp_path / "m.keras")
    ranker, rest = (
        enmf.Ranker.load(tmp_path / "m.keras"),
        PAIRS.query("user != @user and item != @item"),
    )
    assert (user in ranker.data.users, item in ranker.data.items) == (False, False)
    assert len(ranker.data.seen) == len(rest)
    # Rows that had slipped would leave nothing of the scores. Counts may change them a little.
    before, after = model.predict(rest), ranker.predict(rest)
    assert np.ptp(before) == 0 or np.corrcoef(before, after)[0, 1] > 0.8

    if model.update_share is not None:
        loaded.update(TRAIN.take(TRAIN.user_codes == TRAIN.user_codes[0]), epochs=0)
        assert len(loaded.recommend(user, k=3)) == 3


def test_a_trained_model_refuses_new_settings_and_a_frozen_one_refuses_fit(name, model):
    with pytest.raises(enmf.InputError, match="once the model is trained"):
        setattr(model, "dim" if "dim" in model.declared else "seed", 200)
    with pytest.raises(enmf.InputError, match="frozen"):
        create(name, trainable=False).fit(TRAIN, verbose=0)


def test_results_follow_the_weights(model, saved, tmp_path):
    loaded = enmf.load(saved)
    before = loaded.recommend(USERS)
    loaded.save_weights(tmp_path / "m.weights.h5")
    loaded.set_weights([np.flip(weight) // 2 for weight in loaded.get_weights()])
    assert not loaded.recommend(USERS).equals(before)
    loaded.load_weights(tmp_path / "m.weights.h5")
    assert_frame_equal(loaded.recommend(USERS), before)


def test_a_user_who_has_seen_everything_and_a_lone_interaction_train(name):
    lone = trained(name, TRAIN.take([0]))
    assert np.isfinite(lone.recommend(k=3)["score"]).all()

    everything = pd.DataFrame({"user": USERS[0], "item": TRAIN.items.ids, "rating": 3, "time": 0})
    lists = trained(name, TRAIN.concat(everything)).recommend(USERS[:2])
    assert set(lists["user"]) == {USERS[1]}


def test_threads_get_the_same_lists(model, saved):
    loaded = enmf.load(saved)
    with ThreadPoolExecutor(4) as pool:
        for user, lists in zip(USERS, pool.map(loaded.recommend, USERS), strict=True):
            assert_frame_equal(lists, model.recommend(user))


def test_the_config_rebuilds_the_model(model):
    config = model.get_config()
    assert set(config) == set(inspect.signature(type(model)).parameters)
    assert type(model).from_config(config).get_config() == config
    with pytest.raises(enmf.InputError, match="did you mean seed"):
        type(model)(sead=1)
    if "dim" in config:
        with pytest.raises(enmf.InputError):
            type(model)(dim=2**32).fit(TRAIN, verbose=0)


def test_side_information_is_asked_for_and_used(name, model):
    if not model.side_in_use(TRAIN.side):
        pytest.skip("uses no side information")
    if name == "enmf-hybrid":
        pytest.skip("this log is too small for a blend; see tests/attributes")
    if model.requires:
        with pytest.raises(enmf.InputError, match=model.requires[0]):
            trained(name, replace(TRAIN, side=Side()))
    other = trained(name, replace(TRAIN, side=small_log(seed=1).side))
    scores = model.predict(PAIRS)
    # Rounding alone moves scores by about a millionth of their spread.
    assert np.std(other.predict(PAIRS) - scores) > 1e-4 * np.std(scores)
