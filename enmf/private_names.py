"""Every use of a private name of Keras or TensorFlow. A test fails if one goes away."""

import keras
import tensorflow as tf


def inside_xla() -> bool:
    """Whether the function that is being traced will be compiled by XLA."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def untrack(model: keras.Model, part: keras.Layer | keras.Variable) -> None:
    """Drop a layer or a weight from the model's lists, where it would outlive its attribute."""
    model._tracker.untrack(part)


def forget_resumed_epoch(model: keras.Model) -> None:
    """Keras would start every later `fit` at the epoch where `BackupAndRestore` once resumed."""
    model._initial_epoch = None


def variable_index(optimizer: keras.Optimizer, variable: tf.Variable) -> int:
    """A variable's place in the list that the optimiser was built with."""
    return optimizer._get_variable_index(variable)
