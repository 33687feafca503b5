"""Fits that must give the same model alone and under a strategy.

Run as a program, it does them under a strategy, which TensorFlow allows only in a new process:

    python -m tests.distributed.cases devices|workers FOLDER
"""

import json
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import enmf
from enmf import ops
from tests.hybrid.shop import shop
from tests.small import DIM, small_log

LOG = small_log()
TRAIN, TEST = LOG.split_last()
WEIGHTED = TRAIN.to_frame()[["user", "item"]].assign(weight=1.0 + np.arange(len(TRAIN)) % 3)
CASES = {}


def case(function):
    CASES[function.__name__] = function
    return function


def fitted(scope, name, log=TRAIN, **settings):
    with scope():
        model = enmf.create(name, dim=DIM, **{"epochs": 3} | settings)
    model.fit(log, validation_data=TEST, verbose=0)
    return model


@case
def least_squares(scope, folder):
    return fitted(scope, "enmf-ls")


@case
def a_blend_from_the_chief(scope, folder):
    with scope():
        model = enmf.HybridENMF(dim=DIM, epochs=3, holdout="last", dropout=0.5)
    model.fit(shop(200), verbose=0)
    assert "followers" in model.signal_shares
    return model


@case
def exact_solves_with_weights(scope, folder):
    return fitted(scope, "enmf-ls", WEIGHTED, solver_steps=0)


@case
def a_ridge_for_each_row(scope, folder):
    return fitted(scope, "ials")


@case
def a_traced_sweep_without_kernels(scope, folder):
    with scope(), ops.tensorflow_only():
        model = enmf.LeastSquaresENMF(dim=DIM, epochs=3)
        model.compile(run_eagerly=False)
        model.fit(WEIGHTED, verbose=0)
    return model


@case
def fewer_rows_than_replicas(scope, folder):
    with scope():
        model = enmf.LeastSquaresENMF(dim=DIM, epochs=2, dropout=0.5, negative_weight=0.5)
        model.fit(WEIGHTED[WEIGHTED["user"] == "user-0"], verbose=0)
    return model


@case
def no_dropout_and_a_last_batch_of_one(scope, folder):
    return fitted(scope, "enmf-u", dropout=0.0, batch_size=59)


@case
def alternating_with_dropout_and_weights(scope, folder):
    return fitted(scope, "enmf-a", WEIGHTED, dropout=0.3, batch_size=17)


@case
def trust_links(scope, folder):
    return fitted(scope, "enmf-social", batch_size=30)


@case
def moved_there_and_back_with_an_own_optimiser(scope, folder):
    model = enmf.ENMF(dim=DIM, epochs=1, batch_size=30)
    model.compile(keras.optimizers.Adam(0.01))
    model.fit(TRAIN, verbose=0)
    with scope():
        model.fit(TRAIN, verbose=0)
    model.fit(TRAIN, verbose=0)
    return model


class Killed(Exception):
    pass


@case
def resumed_with_callbacks_that_write(scope, folder):
    def fit(kill_at):
        def begin(epoch, logs):
            if epoch == kill_at:
                raise Killed

        callbacks = [
            enmf.Resume(folder / "checkpoints", interval=0),
            keras.callbacks.LambdaCallback(on_epoch_begin=begin),
            keras.callbacks.EarlyStopping("val_ndcg@10", patience=9, restore_best_weights=True),
            keras.callbacks.ModelCheckpoint(folder / "best.keras", save_best_only=True),
            keras.callbacks.TensorBoard(folder / "logs", histogram_freq=1),
            keras.callbacks.CSVLogger(folder / "log.csv"),
        ]
        with scope():
            model = enmf.ENMF(dim=DIM, epochs=5, batch_size=30)
            model.fit(TRAIN, validation_data=TEST, callbacks=callbacks, verbose=0)
        return model

    try:
        fit(kill_at=3)
    except Killed:
        return fit(kill_at=None)


def refusal(scope, name, log):
    try:
        fitted(scope, name, log)
    except enmf.InputError as error:
        return str(error)


def main(kind, folder):
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_visible_devices([cpu])
    if kind == "devices":
        halves = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(cpu, halves)
        strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    else:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
    report = {"replicas": strategy.num_replicas_in_sync}
    (results := folder / "results").mkdir(parents=True)
    for name, fit in CASES.items():
        model = fit(strategy.scope, results)
        if name != "moved_there_and_back_with_an_own_optimiser":  # That one ends alone.
            model.save(results / f"{name}.keras")
        report[name] = [[one.tolist() for one in model.get_weights()], model.history.history]
    with strategy.scope():
        model.export(results / "exported")
    report["other model"] = refusal(strategy.scope, "bpr", TRAIN)
    report["other data"] = refusal(
        strategy.scope, "enmf-ls", LOG if model.replicas.is_chief else TRAIN
    )
    (folder / "report.json").write_text(json.dumps(report))
    model.replicas.from_chief(lambda: None)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
