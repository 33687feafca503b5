"""The values of variables at one moment, and what was computed from them.

TensorFlow copies on write: while a tensor that was read from a variable lives, any write to that
variable, by whatever route, goes to other memory. So a snapshot costs no copy, and a variable has
changed only if its address has.
"""

import ctypes
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import keras
import tensorflow as tf

from enmf.ops.private_names import read_together

_inside_capsule = ctypes.PYFUNCTYPE(
    ctypes.POINTER(ctypes.c_size_t), ctypes.py_object, ctypes.c_char_p
)(("PyCapsule_GetPointer", ctypes.pythonapi))


class Snapshot:
    def __init__(self, variables: Sequence[keras.Variable]) -> None:
        self._variables = list(variables)
        local = [_on_one_device(variable.value) for variable in variables]
        self._values = [variable.read_value_no_copy() for variable in local]
        self._addresses = list(map(_address, self._values))
        by_device = itertools.groupby(local, lambda variable: variable.device)
        self._readers = [read_together(list(group)) for _, group in by_device]

    def is_current(self) -> bool:
        """False once a variable was written to, and sometimes after a mere look-up of rows."""
        return self._addresses == [_address(one) for read in self._readers for one in read()]

    def has_same_values(self) -> bool:
        pairs = zip(self._variables, self._values, strict=True)
        return all(tf.reduce_all(variable.value == values) for variable, values in pairs)

    def restore(self) -> None:
        for variable, values in zip(self._variables, self._values, strict=True):
            variable.assign(values)


class Cache:
    """Results that are remembered until one of the weights changes."""

    def __init__(self, weights: Sequence[keras.Variable] = ()) -> None:
        self._weights, self._snapshot = weights, Snapshot([])
        self._results: dict[str, Any] = {}

    def get[Value](self, name: str, compute: Callable[[], Value]) -> Value:
        if not self._snapshot.is_current():
            self._results, self._snapshot = {}, Snapshot([])
        if name not in self._results:
            result = compute()
            self._results[name], self._snapshot = result, Snapshot(self._weights)
        return self._results[name]


def _on_one_device(variable: Any) -> tf.Variable:
    mirrored = isinstance(variable, tf.distribute.DistributedValues)
    return variable.values[0] if mirrored else variable


def _address(tensor: tf.Tensor) -> int:
    """Where the values are, on any device: the first field of their DLPack description."""
    capsule = tf.experimental.dlpack.to_dlpack(tensor)
    return _inside_capsule(capsule, b"dltensor")[0]
