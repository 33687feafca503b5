"""The ways in which a primitive can be run."""

import pytest
import tensorflow as tf

from enmf import ops


def eager_kernel(function):
    return function


def traced_kernel(function):
    return tf.function(function, autograph=False)


def eager_tensorflow(function):
    return ops.tensorflow_only()(function)


def xla(function):
    return tf.function(function, autograph=False, jit_compile=True)


every_form = pytest.mark.parametrize("form", [eager_kernel, traced_kernel, eager_tensorflow, xla])
