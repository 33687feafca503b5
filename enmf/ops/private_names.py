"""Every use of a private name of Keras or TensorFlow. A test fails if one goes away."""

from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.eager import context, execute, record


def inside_xla() -> bool:
    """Whether the function that is being traced will be compiled by XLA."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def custom_gradient(function: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    """`tf.custom_gradient`, for a function that is called at once. It is free without a tape."""
    if tf.executing_eagerly() and not record.could_possibly_record():
        return lambda *inputs: function(*inputs)[0]
    return tf.custom_gradient(function)


def untrack(model: keras.Model, part: keras.Layer | keras.Variable) -> None:
    """Drop a layer or a weight from the model's lists, where it would outlive its attribute."""
    model._tracker.untrack(part)


def track(model: keras.Model, part: keras.Layer | keras.Variable) -> None:
    """The opposite of `untrack`."""
    model._tracker.track(part)


def own_attributes(model: keras.Model) -> dict[str, Any]:
    """A model's attributes, less the lists in which TensorFlow tracks its layers."""
    return {name: value for name, value in vars(model).items() if not name.startswith("_self_")}


def read_together(variables: Sequence[tf.Variable]) -> Callable[[], list[tf.Tensor]]:
    """A function that reads variables of one device in one operation, in a few microseconds."""
    handles, count = [variable.handle for variable in variables], len(variables)
    attributes = "N", count, "dtypes", [variable.dtype.as_datatype_enum for variable in variables]
    eager = context.context()
    return lambda: execute.quick_execute(b"_ReadVariablesOp", count, handles, attributes, eager)


def resume_at(model: keras.Model, epoch: int | None) -> None:
    """From `on_train_begin`, make `fit` start at `epoch`. It lasts until it is set to None."""
    model._initial_epoch = epoch


def variable_index(optimizer: keras.Optimizer, variable: tf.Variable) -> int:
    """A variable's place in the list that the optimiser was built with."""
    return optimizer._get_variable_index(variable)


def call_unchecked(
    function: tf.types.experimental.ConcreteFunction, tensors: list[tf.Tensor]
) -> Any:
    """Call a traced function without matching the arguments to its signature, which is slow."""
    return function._call_flat(tensors, function.captured_inputs)
