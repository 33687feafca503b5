"""Chooses between a primitive's two forms, and calls a kernel from TensorFlow."""

import contextlib
import contextvars
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from enmf.kernels.simd import WIDEST
from enmf.kernels.threads import aligned_table
from enmf.ops.private_names import inside_xla
from enmf.support.arrays import Array

_LARGE = 1 << 16  # Floats that take longer to copy than to hand over.
_HUGE = 1 << 20  # Floats from which NumPy asks for huge pages.

_kernels_allowed = contextvars.ContextVar("kernels_allowed", default=True)
_assumed = contextvars.ContextVar[bool | None]("assumed", default=None)
_resident: dict[int, tf.Tensor] = {}


@contextlib.contextmanager
def tensorflow_only() -> Iterator[None]:
    """Use the TensorFlow forms, as a graph must that is to run without this package."""
    token = _kernels_allowed.set(False)
    try:
        yield
    finally:
        _kernels_allowed.reset(token)


@contextlib.contextmanager
def assuming(accelerator: bool) -> Iterator[None]:
    """Choose the forms as with, or without, an accelerator, whatever this machine has."""
    token = _assumed.set(accelerator)
    try:
        yield
    finally:
        _assumed.reset(token)


def has_accelerator() -> bool:
    if (assumed := _assumed.get()) is not None:
        return assumed
    return any(device.device_type != "CPU" for device in tf.config.get_visible_devices())


def use_kernels(*tables: tf.Tensor) -> bool:
    """Whether the Numba form can serve a call on these tables, here."""
    return (
        _kernels_allowed.get()
        and all(t.dtype == "float32" and 0 < (t.shape[-1] or 0) <= WIDEST for t in tables)
        and not has_accelerator()
        and not inside_xla()
    )


def call_kernel(
    function: Callable[..., Sequence[Any]], inputs: Sequence[Any], shapes: Sequence[Any]
) -> list[tf.Tensor]:
    """Call a NumPy function on tensors; it returns float32 arrays of the given shapes."""
    if tf.executing_eagerly():
        # Unlike an eager `numpy_function`, this does not copy the inputs.
        return list(map(_adopted, function(*map(np.asarray, inputs))))
    inputs = [_capture(value) for value in inputs]
    outputs = tf.numpy_function(function, inputs, [tf.float32] * len(shapes), stateful=False)
    for output, shape in zip(outputs, shapes, strict=True):
        output.set_shape(shape)
    return outputs


def constant(values: Array) -> tf.Tensor:
    """An array as a tensor that a traced function refers to, and does not copy into its graph."""
    if values.dtype == np.int32 and has_accelerator() and inside_xla():  # See `resident`.
        return tf.cast(constant(values.astype(np.int64)), tf.int32)
    with tf.init_scope():
        return tensor_of(values)


def tensor_of(values: Any) -> tf.Tensor:
    """A copy of an array. For a large one, TensorFlow's own spends its time on page faults."""
    large = isinstance(values, np.ndarray) and values.size >= _HUGE and values.itemsize == 4
    if not large or has_accelerator():
        return tf.convert_to_tensor(values)
    copy = aligned_table(1, values.size).view(values.dtype).reshape(values.shape)
    copy[:] = values
    return _shared_with(copy)


def resident(values: Array) -> tf.Tensor:
    """An array that never changes, copied to the device once for all the steps that read it.

    Indices become int64: TensorFlow keeps int32 on the host, and would upload it at every step.
    """
    if (tensor := _resident.get(id(values))) is None:
        kind = np.int64 if values.dtype.kind == "i" else np.float32
        tensor = _resident[id(values)] = constant(values.astype(kind))
        weakref.finalize(values, _resident.pop, id(values), None)
    return tensor


def release_residents() -> None:
    """Give the device's memory back, once the steps that hold the tensors are gone."""
    _resident.clear()


def floats(values: Any) -> tf.Tensor:
    """A number, an array or a tensor as a float32 tensor with at least one axis."""
    if isinstance(values, int | float | np.generic | np.ndarray):
        return constant(np.atleast_1d(np.asarray(values, np.float32)))
    tensor = tf.cast(tf.convert_to_tensor(values), tf.float32)
    return tensor if tensor.shape.rank else tensor[None]


def pick(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """`values[places]`, where one value stands for that value everywhere, by broadcasting."""
    if values.shape[0] == 1:
        return values
    return tf.gather(values, tf.minimum(places, tf.shape(values, places.dtype)[0] - 1))


def part_of(values: Any, span: slice) -> Any:
    """`values[span]`, where one value stands for that value everywhere."""
    return values if np.shape(values)[:1] in ((), (1,)) else values[span]


def _adopted(result: Any) -> tf.Tensor:
    """A kernel's result as a tensor. A large table keeps its memory, which has huge pages."""
    if np.size(result) >= _LARGE and result.ctypes.data % 64 == 0:  # TensorFlow needs that start.
        return _shared_with(np.asarray(result, np.float32))
    return tf.convert_to_tensor(result, tf.float32)


def _shared_with(values: Array) -> tf.Tensor:
    return tf.experimental.dlpack.from_dlpack(values.__dlpack__())


def _capture(value: Any) -> tf.Tensor:
    return constant(value) if isinstance(value, np.ndarray) else value
