"""What can happen to a model after its first `fit`. What differs by model is in the contract."""

import multiprocessing
import os
import stat
import subprocess
import sys
import tempfile

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import enmf
from enmf.kernels import threads
from tests.small import DIM, small_log

LOG = small_log()
ROWS = LOG.to_frame()
EARLY = ROWS[ROWS["user"] < "user-5"]


def fitted(name="enmf-ls", log=LOG, optimizer=None, epochs=2):
    model = enmf.create(name, dim=DIM)
    model.compile(optimizer)
    model.fit(log, epochs=epochs, verbose=0)
    return model


def own_scores(model):
    """Straight from the weights."""
    users, items = map(np.asarray, model.factors())
    return np.sum(users[LOG.user_codes] * items[LOG.item_codes], axis=1)


@pytest.mark.parametrize("log", [EARLY, ROWS], ids=["same", "grown"])
@pytest.mark.parametrize("reset", [False, True])
def test_after_ctrl_c_training_goes_on_as_if_nothing_had_happened(log, reset):
    def interrupt(epoch, logs):
        raise KeyboardInterrupt

    model, undisturbed = fitted("enmf-u", EARLY), fitted("enmf-u", EARLY)
    with pytest.raises(KeyboardInterrupt):
        stop = keras.callbacks.LambdaCallback(on_epoch_end=interrupt)
        model.fit(log, epochs=7, callbacks=[stop], reset=reset, verbose=0)
    assert model.settings == undisturbed.settings
    for one in (model, undisturbed):
        one.fit(EARLY, epochs=1, verbose=0)
    assert_frame_equal(model.recommend(), undisturbed.recommend())


def test_ctrl_c_in_a_first_fit_keeps_what_was_learned():
    def interrupt(epoch, logs):
        if epoch == 1:
            raise KeyboardInterrupt

    model = enmf.LeastSquaresENMF(dim=DIM)
    with pytest.raises(KeyboardInterrupt):
        model.fit(LOG, callbacks=keras.callbacks.LambdaCallback(on_epoch_end=interrupt), verbose=0)
    assert_frame_equal(model.recommend(), fitted().recommend())


def test_the_epochs_can_be_set_after_fit():
    model = fitted()
    model.epochs = 3
    assert len(model.fit(LOG, verbose=0).epoch) == 3


def _send_lists(answerer, pipe):
    pipe.send(answerer.recommend(k=3))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_recommends(monkeypatch):
    monkeypatch.setattr(threads, "_WORK_PER_THREAD", 1)  # So that this small log needs the pool.
    model, context = fitted(), multiprocessing.get_context("fork")
    expected = model.recommend(k=3)
    for answerer in (model.ranker(), model):
        ours, theirs = context.Pipe()
        context.Process(target=_send_lists, args=(answerer, theirs), daemon=True).start()
        assert ours.poll(60)
        assert_frame_equal(ours.recv(), expected)


def test_lists_follow_a_moving_average():
    model = enmf.ENMF(dim=DIM)
    model.compile(keras.optimizers.Adam(0.05, use_ema=True))
    train, test = LOG.split_last()
    model.fit(train, epochs=3, validation_data=test, verbose=0)
    assert_allclose(model.predict(ROWS), own_scores(model), atol=1e-6)


@pytest.mark.parametrize("traced", [False, True])
def test_lists_follow_steps_taken_by_hand_and_a_ranker_does_not(traced):
    model, optimizer = fitted("enmf-u"), keras.optimizers.SGD(1.0)
    table = model.p.values
    optimizer.build([table])

    def step():
        optimizer.apply([tf.IndexedSlices(tf.ones([1, DIM]), [0], table.shape)], [table])

    step = tf.function(step, autograph=False) if traced else step
    for _ in range(2):
        ranker, before = model.ranker(), model.predict(ROWS)
        step()
        assert not np.allclose(model.predict(ROWS), before)
        assert_allclose(model.predict(ROWS), own_scores(model), atol=1e-6)
        assert_array_equal(ranker.predict(ROWS), before)


def test_the_ranker_stays_while_the_weights_do():
    model = fitted()
    assert model.ranker() is model.ranker()


@pytest.mark.parametrize("file", ["m.weights.h5", "m.keras"])
def test_weights_for_ids_in_another_order_are_refused(file, tmp_path):
    source, same, other = fitted(log=ROWS, epochs=4), fitted(log=ROWS), fitted(log=ROWS[::-1])
    (source.save if file == "m.keras" else source.save_weights)(tmp_path / file)
    before = other.recommend()
    with pytest.raises(enmf.InputError, match="another order"):
        other.load_weights(tmp_path / file)
    assert_frame_equal(other.recommend(), before)
    same.load_weights(tmp_path / file)
    assert_frame_equal(same.recommend(), source.recommend())


def test_a_model_keeps_its_way_of_reading_a_log(tmp_path):
    rows = ROWS.rename(columns={"rating": "verdict"})
    log = enmf.Interactions.from_frame(rows, rating="verdict", min_rating=4)
    fitted(log=log).save(tmp_path / "m.keras")
    model = enmf.load(tmp_path / "m.keras")
    model.fit(rows, epochs=1, verbose=0)
    assert len(model.data.positives) == np.sum(rows["verdict"] >= 4) < len(rows)


def test_a_frozen_table_stays_frozen_through_a_file_and_a_grown_log(tmp_path):
    model = fitted("enmf-u", EARLY)
    model.q.trainable = False
    users, items = model.p().numpy(), model.q().numpy()
    model.save(tmp_path / "m.keras")
    for one in (model, enmf.load(tmp_path / "m.keras")):
        one.fit(ROWS, epochs=1, verbose=0)
        assert_array_equal(one.q()[: len(items)], items)
        assert not np.allclose(one.p()[: len(users)], users)


def test_least_squares_refuses_a_frozen_table():
    model = fitted()
    model.q.trainable, before = False, model.recommend()
    with pytest.raises(enmf.InputError, match="items cannot stay frozen"):
        model.fit(LOG, verbose=0)
    assert_frame_equal(model.recommend(), before)


def test_adagrad_by_name_learns():
    assert_allclose(
        fitted("enmf-u", optimizer="adagrad").predict(ROWS), fitted("enmf-u").predict(ROWS)
    )
    with pytest.raises(enmf.InputError, match="learning_rate"):
        enmf.ENMF().compile("adadelta")


@pytest.mark.parametrize(
    "callback",
    [keras.callbacks.ReduceLROnPlateau("loss"), keras.callbacks.LearningRateScheduler(float)],
)
def test_least_squares_has_no_learning_rate_to_schedule(callback):
    with pytest.raises(enmf.InputError, match="no learning rate"):
        enmf.LeastSquaresENMF(dim=DIM).fit(LOG, callbacks=[callback], verbose=0)


@pytest.mark.parametrize("policy", ["float64", "float16", "mixed_float16"])
def test_a_global_dtype_policy_changes_nothing(policy):
    keras.config.set_dtype_policy(policy)
    try:
        models = [fitted(name, optimizer="adam", epochs=1) for name in ("enmf-ls", "nnmf")]
        scores = [model.predict(ROWS) for model in models]
        assert keras.config.dtype_policy().name == policy
    finally:
        keras.config.set_dtype_policy("float32")
    assert {weight.dtype for model in models for weight in model.weights} == {"float32"}
    assert type(models[1].optimizer) is keras.optimizers.Adam
    assert_array_equal(scores[0], fitted(epochs=1).predict(ROWS))


def python(script, **environment):
    command, environment = [sys.executable, "-c", script], os.environ | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_another_backend_is_one_line():
    last = python("import enmf; enmf.ENMF()", KERAS_BACKEND="jax").stderr.splitlines()[-1]
    assert "InputError: enmf needs KERAS_BACKEND=tensorflow" in last


def test_steps_with_branches_do_not_hang_on_one_core():
    script = """
import keras, tensorflow as tf, enmf

class Branching(enmf.Recommender):
    def create_weights(self):
        self.table = enmf.Table(2, name="table")

    def train_step(self, batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(self.table([0, 0]))
        self.descend(tape, loss)  # For some rows of a table, Keras' optimisers branch.
        return {"loss": loss}

class Nested(Branching):
    def train_step(self, batch):
        def branch(x):
            return tf.cond(x > 0, lambda: x, lambda: x + 1)

        return {"loss": tf.function(branch)(tf.reduce_sum(self.table()))}

for model in Branching(), Nested():
    model.compile(keras.optimizers.Adagrad(1.0, initial_accumulator_value=0))
    print(round(model.fit(enmf.interactions.demo(), epochs=2, verbose=0).history["loss"][-1]))
"""
    result = python(script, TF_NUM_INTEROP_THREADS="1")
    assert result.stdout.split() == ["-2", "1"], result.stderr


def test_kernels_run_where_no_folder_is_writable():
    script = """
import tempfile
def refuse(*args, **options):
    raise OSError(30, "Read-only file system")
tempfile.TemporaryFile = refuse  # How Numba tries a folder; the tests may run as root.
from enmf.kernels.cells import Cells
print(Cells.diagonal(3).find([2], [2]))
"""
    result = python(script)
    assert result.stdout == "[2]\n", result.stderr


def test_without_temporary_space_a_ranker_loads_and_a_model_names_the_cause(tmp_path, monkeypatch):
    def refuse(*args, **options):
        raise FileNotFoundError(2, "No usable temporary directory found")

    (model := fitted()).save(tmp_path / "m.keras")
    monkeypatch.setattr(tempfile, "mkdtemp", refuse)
    assert_frame_equal(enmf.Ranker.load(tmp_path / "m.keras").recommend(), model.recommend())
    with pytest.raises(enmf.InputError, match=r"m\.keras: No usable temporary directory"):
        enmf.load(tmp_path / "m.keras")


@pytest.mark.skipif(os.name != "posix", reason="needs modes and owners")
def test_saving_and_exporting_keep_the_mode_and_the_owner(tmp_path):
    def write():
        model.save(tmp_path / "m.keras")
        model.export(tmp_path / "vectors", "vectors")

    def access():
        found = {path: path.stat() for path in tmp_path.rglob("*")}
        return {path: (stat.S_IMODE(x.st_mode), x.st_uid, x.st_gid) for path, x in found.items()}

    model = fitted()
    write()
    for path in tmp_path.rglob("*"):
        path.chmod(0o700)
        if os.geteuid() == 0:
            os.chown(path, 1234, 4321)
    before = access()
    write()
    assert access() == before


def test_an_equal_run_that_ends_first_does_not_stop_this_one(tmp_path, monkeypatch):
    save, resume = np.savez, enmf.Resume(tmp_path, interval=0)

    def save_while_the_other_ends(*args, **options):
        resume.discard()
        save(*args, **options)

    monkeypatch.setattr(np, "savez", save_while_the_other_ends)
    model = enmf.LeastSquaresENMF(dim=DIM)
    assert len(model.fit(LOG, epochs=3, callbacks=[resume], verbose=0).epoch) == 3
