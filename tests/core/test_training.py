"""`fit` with Keras' stock parts, on grown logs, and with bad input."""

import keras
import numpy as np
import pandas as pd
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import enmf
from tests.small import DIM, small_log

TRAIN, VALID = small_log().split_last()
PAIRS = TRAIN.to_frame()


def fitted(name="enmf-u", log=TRAIN, epochs=3, **settings):
    model = enmf.create(name, **{"dim": DIM, **settings})
    model.fit(log, epochs=epochs, verbose=0)
    return model


@pytest.mark.parametrize(("monitor", "best"), [("val_ndcg@20", max), ("val_loss", min)])
def test_early_stopping_and_checkpoints_keep_the_best_epoch(monitor, best, tmp_path):
    model, path = enmf.ENMF(dim=DIM, dropout=0, learning_rate=0.3), tmp_path / "best.keras"
    callbacks = [
        keras.callbacks.EarlyStopping(monitor, patience=3, restore_best_weights=True),
        keras.callbacks.ModelCheckpoint(path, monitor, save_best_only=True),
    ]
    history = model.fit(TRAIN, epochs=200, validation_data=VALID, callbacks=callbacks, verbose=0)
    curve = history.history[monitor]
    assert len(curve) < 200
    assert curve[-1] != best(curve)
    for one in (model, enmf.load(path)):
        result = one.evaluate(VALID, metrics=["ndcg@10", "ndcg@20"], return_dict=True)
        found = 1 - result["ndcg@10"] if monitor == "val_loss" else result["ndcg@20"]
        assert found == pytest.approx(best(curve))


@pytest.mark.parametrize(
    "optimizer", ["adam", keras.optimizers.SGD(0.02, clipnorm=1, momentum=0.5)]
)
def test_a_users_own_optimiser_is_used_saved_and_reset(optimizer, tmp_path):
    model = enmf.ENMF(dim=DIM, batching="alternating", batch_size=20)
    model.compile(optimizer, metrics=["hr@5", "coverage@5"])
    history = model.fit(TRAIN, epochs=30, validation_data=VALID, validation_freq=30, verbose=0)
    assert set(history.history) == {"loss", "val_loss", "val_hr@5", "val_coverage@5"}
    assert history.history["loss"][-1] < history.history["loss"][0]
    first = model.get_weights()
    model.save(tmp_path / "m.keras")
    loaded = enmf.load(tmp_path / "m.keras")
    assert type(loaded.optimizer) is type(keras.optimizers.get(optimizer))
    assert loaded.optimizer.iterations.numpy() == 30 * 5
    assert loaded.metrics_names == ["loss", "hr@5", "coverage@5"]
    loaded.fit(TRAIN, epochs=30, reset=True, verbose=0)
    assert_allclose(loaded.get_weights()[0], first[0])


def test_tensorboard_gets_the_loss_the_metrics_and_histograms(tmp_path):
    board = keras.callbacks.TensorBoard(tmp_path, histogram_freq=1)
    enmf.ENMF(dim=DIM).fit(TRAIN, epochs=2, validation_data=VALID, callbacks=[board], verbose=0)
    train, validation = (
        EventAccumulator(str(tmp_path / run)).Reload().Tags()["tensors"]
        for run in ("train", "validation")
    )
    assert "epoch_loss" in train
    assert {tag.split("/")[-2] for tag in train if "histogram" in tag} == {"users", "items", "h"}
    assert {"epoch_hr@10", "epoch_ndcg@10"} <= set(validation)


def test_the_progress_bar_shows_the_epochs_loss(capsys):
    history = enmf.ENMF(dim=DIM).fit(TRAIN, epochs=1, validation_data=VALID, verbose=2).history
    assert f"loss: {history['loss'][0]:.4f}" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["enmf-a", "enmf-ls"])
def test_training_in_two_parts_through_a_file_equals_training_at_once(name, tmp_path):
    fitted(name, epochs=2).save(tmp_path / "m.keras")
    resumed = enmf.load(tmp_path / "m.keras")
    resumed.fit(TRAIN, epochs=2, verbose=0)
    assert_allclose(resumed.predict(PAIRS), fitted(name, epochs=4).predict(PAIRS), atol=1e-6)


def test_steps_per_execution_changes_nothing():
    model = enmf.ENMF(dim=DIM, batch_size=9)
    model.compile(steps_per_execution=4)
    model.fit(TRAIN, epochs=3, verbose=0)
    assert_array_equal(model.predict(PAIRS), fitted(batch_size=9).predict(PAIRS))


@pytest.mark.parametrize("name", ["enmf-u", "enmf-ls"])
def test_a_grown_log_keeps_what_was_learned(name):
    early = PAIRS[(PAIRS["user"] < "user-5") & (PAIRS["item"] < "item-7")]
    model = fitted(name, early, epochs=20)
    before, count = model.predict(early), len(model.weights)
    model.fit(PAIRS[::-1], epochs=0, verbose=0)
    assert_array_equal(model.predict(early), before)
    assert len(model.weights) == count
    model.fit(PAIRS, epochs=30, verbose=0)
    new = PAIRS[(PAIRS["user"] >= "user-5") | (PAIRS["item"] >= "item-7")]
    assert model.predict(new).mean() > 0.6 * model.predict(early).mean()


def test_another_split_needs_a_reset():
    model = fitted()
    before, other = model.predict(PAIRS), small_log().split_random(0.3)[0]
    with pytest.raises(enmf.InputError, match="reset=True"):
        model.fit(other)
    assert_array_equal(model.predict(PAIRS), before)
    model.fit(other, epochs=3, reset=True, verbose=0)
    assert_array_equal(model.predict(PAIRS), fitted(log=other).predict(PAIRS))


def test_frames_and_matrices_are_logs_too():
    by_matrix, frame = fitted("enmf-ls", TRAIN.to_sparse()), PAIRS[["user", "item"]]
    codes = pd.DataFrame({"user": TRAIN.user_codes, "item": TRAIN.item_codes})
    assert_array_equal(by_matrix.predict(codes), fitted("enmf-ls").predict(frame))
    assert by_matrix.evaluate(VALID.to_sparse()) == fitted("enmf-ls").evaluate(VALID.to_frame())


def test_derived_settings_are_readable_but_not_fixed():
    model = fitted(dropout=0.2)
    assert model.dropout == 0.2
    assert 0 < model.negative_weight <= 1
    assert model.get_config()["negative_weight"] is None


def test_low_ratings_are_seen_but_not_liked():
    log = TRAIN.with_min_rating(4)
    model, liked_only = fitted("enmf-ls", log), fitted("enmf-ls", log.take(log.liked))
    assert_array_equal(model.predict(PAIRS), liked_only.predict(PAIRS))
    assert model.recommend().merge(PAIRS, on=["user", "item"]).empty


@pytest.mark.parametrize("name", ["enmf-a", "enmf-ls"])
@pytest.mark.parametrize("settings", [{}, {"dropout": 0, "popularity_exponent": 1}])
def test_the_smallest_logs_train(name, settings):
    one = pd.DataFrame({"user": ["a"], "item": ["x"]})
    assert fitted(name, one, **settings).recommend().empty
    untouched = enmf.Interactions.from_frame(pd.DataFrame({"user": "a", "item": list("xy")}))
    model = fitted(name, untouched.take([0]), **settings)
    lists = pd.concat([model.recommend(), model.recommend_for({"guest": ["y"]})])
    assert lists["item"].tolist() == ["y", "x"]
    assert np.isfinite(lists["score"]).all()


def test_a_diverging_run_stops_and_is_not_saved(tmp_path):
    path = tmp_path / "m.keras"
    fitted().save(path)
    good, model = path.read_bytes(), enmf.ENMF(dim=DIM)
    model.compile(keras.optimizers.SGD(1e6))
    with pytest.raises(enmf.InputError, match="lower the learning rate"):
        model.fit(TRAIN, verbose=0)
    for call in (lambda: model.save(path), model.recommend):
        with pytest.raises(enmf.InputError, match="diverged"):
            call()
    assert path.read_bytes() == good


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: enmf.ENMF(dropout=1), "at least 0 and below 1"),
        (lambda: enmf.ENMF(dim=2.5), "whole number"),
        (lambda: enmf.ENMF(dim=True), "whole number"),
        (lambda: enmf.ENMF(negative_weight=float("nan")), "above 0"),
        (lambda: enmf.ENMF(batching="users"), "'user', 'item', 'alternating'"),
        (lambda: enmf.ENMF(drop_out=0.1), "did you mean dropout"),
        (lambda: enmf.create("enmf"), "enmf-ls"),
        (lambda: enmf.create("json:JSONDecoder"), "not a subclass"),
        (lambda: enmf.ENMF().compile(metrics=["auc"]), "ndcg@K"),
        (lambda: enmf.ENMF().fit(TRAIN, batch_size=0), "batch_size"),
        (lambda: enmf.ENMF().fit(TRAIN, validation_data=TRAIN), "split the log"),
        (lambda: enmf.ENMF().fit("clicks.csv"), "Interactions.read"),
        (lambda: enmf.ENMF(dim=10**11).fit(TRAIN), r"needs about [\d,.]+ GB, and this machine"),
        (lambda: enmf.ENMF().recommend(), "call fit first"),
        (lambda: enmf.ENMF().save("m.keras"), "call fit first"),
    ],
)
def test_a_mistake_gets_one_clear_line(call, message):
    with pytest.raises(enmf.InputError, match=message) as error:
        call()
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_row_that_repeats_in_a_batch_takes_one_step(jit_compile):
    class Repeats(enmf.Recommender):
        def create_weights(self):
            self.table = enmf.Table(2, name="table")

        def train_step(self, batch):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(self.table([0, 0, 0]))
            self.descend(tape, loss)
            return {"loss": loss}

    model = Repeats()
    optimizer = keras.optimizers.Adagrad(1.0, initial_accumulator_value=0)
    model.compile(optimizer, jit_compile=jit_compile)
    model.fit(TRAIN, verbose=0)
    assert_allclose(model.get_weights()[0], [-1, 0], rtol=1e-5)
