"""Fails if Keras or TensorFlow drops a private name that the library relies on."""

import keras
import tensorflow as tf

from enmf.ops import private_names


def test_xla_is_noticed_while_tracing():
    for jit_compile in (False, True):
        traced = tf.function(
            lambda: tf.constant(private_names.inside_xla()), jit_compile=jit_compile
        )
        assert bool(traced()) is jit_compile


def test_a_layer_can_be_untracked():
    model = keras.Model()
    model.part = keras.layers.Dense(1)
    private_names.untrack(model, model.part)
    assert model.layers == []
    private_names.track(model, model.part)
    assert model.layers == [model.part]


def test_tensorflows_lists_of_layers_are_no_attributes_of_a_model():
    model, other = keras.Model(), keras.Model()
    model.part = keras.layers.Dense(1)
    for name, value in private_names.own_attributes(model).items():
        vars(other).setdefault(name, value)
    other.part = keras.layers.Dense(2)
    assert model.layers == [model.part]


def test_variables_are_read_together():
    read = private_names.read_together([tf.Variable(2.0), tf.Variable([3], dtype=tf.int64)])
    assert [one.numpy().tolist() for one in read()] == [2.0, [3]]


def test_fit_starts_at_the_resumed_epoch():
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse", run_eagerly=True)
    private_names.resume_at(model, 2)
    assert model.fit(tf.ones([1, 1]), tf.ones([1, 1]), epochs=3, verbose=0).epoch == [2]


def test_an_optimiser_numbers_its_variables():
    variables, optimizer = [tf.Variable(0.0), tf.Variable(0.0)], keras.optimizers.SGD()
    optimizer.build(variables)
    assert private_names.variable_index(optimizer, variables[1]) == 1


def test_a_traced_function_can_be_called_unchecked():
    captured = tf.Variable(2.0)
    traced = tf.function(lambda x: {"y": captured * x}).get_concrete_function(tf.TensorSpec([]))
    assert private_names.call_unchecked(traced, [tf.constant(3.0)])["y"] == 6


def test_a_custom_gradient_counts_under_a_tape_and_is_skipped_without_one():
    def doubled(x):
        return 2 * x, lambda up: 7 * up

    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = private_names.custom_gradient(doubled)(x)
    assert tape.gradient(y, x) == 7
    assert private_names.custom_gradient(doubled)(x) == y == 2
