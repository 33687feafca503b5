"""An epoch's batches, and the function that feeds them to `train_step`."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.errors import InputError
from enmf.ops.dispatch import has_accelerator
from enmf.ops.private_names import call_unchecked
from enmf.support.arrays import Ints

_ARRAY = (np.ndarray, np.generic)
_IN_TURN = "SINGLE_THREADED_EXECUTOR"
_BYTES_AHEAD, _STEPS_AHEAD = 1 << 22, 32


@dataclass(frozen=True)
class Batches:
    """How many steps an epoch has, and their batches, which are made only when they are needed.

    A batch is any nest of NumPy values. Other leaves, such as text, are constants: the step is
    traced once for each of their values.
    """

    steps: int
    source: Iterable[Any]

    def __add__(self, later: "Batches") -> "Batches":
        return Batches(self.steps + later.steps, itertools.chain(self.source, later.source))


def shuffled(
    count: int, size: int, rng: np.random.Generator, load: Callable[[Ints], Any]
) -> Batches:
    """Batches `load(indices)` that cover `range(count)` once, in a random order."""

    def source() -> Iterator[Any]:
        order = rng.permutation(count).astype(np.int32)
        for start in range(0, count, size):
            yield load(order[start : start + size])

    return Batches(math.ceil(count / size), source())


class Feeder(keras.callbacks.Callback):
    """The `train_function` of one `fit`: it runs the model's step on the model's own batches.

    The dataset that Keras iterates over only counts the steps. Real batches in `tf.data` would
    take longer to set up than a small model takes to train.
    """

    def __init__(self, start_epoch: Callable[[int], Batches]) -> None:
        super().__init__()
        self._start_epoch = start_epoch
        self._traces: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        batches = iter(self._start_epoch(epoch).source)
        self._epoch = epoch
        self._steps = self._eager(batches) if self.model.run_eagerly else self._traced(batches)
        self._totals: dict[str, float] = {}

    def __call__(self, _counter: Any) -> dict[str, float]:
        """Run one execution, and return the sums over the epoch so far."""
        for logs in itertools.islice(self._steps, self.model.steps_per_execution):
            for name, value in logs.items():
                self._totals[name] = self._totals.get(name, 0.0) + float(value)
        if not all(map(math.isfinite, self._totals.values())):
            raise InputError(
                f"training diverged in epoch {self._epoch + 1}: lower the learning rate or raise "
                "the penalties, and start afresh"
            )
        return dict(self._totals)

    def _eager(self, batches: Iterator[Any]) -> Iterator[dict[str, Any]]:
        for batch in batches:
            yield _run_step(self.model, tf.nest.map_structure(_as_tensor, batch))

    def _traced(self, batches: Iterator[Any]) -> Iterator[dict[str, Any]]:
        # On a CPU, handing a step's small operations to other threads takes longer than they do.
        in_turn = not (self.model.jit_compile or has_accelerator() or self.model.replicas.mirrored)
        executor = partial(tf.experimental.function_executor_type, _IN_TURN if in_turn else "")
        while True:
            with executor():
                calls = self._load_ahead(batches)
            if not calls:
                return
            for function, tensors in calls:
                with executor():
                    logs = call_unchecked(function, tensors)
                yield logs

    def _load_ahead(self, batches: Iterator[Any]) -> list[tuple[Any, list[tf.Tensor]]]:
        """Some batches in a row: a step empties the caches, which slows the next loading."""
        calls, size = [], 0
        for batch in batches:
            leaves = tf.nest.flatten(batch)
            arrays = [leaf for leaf in leaves if isinstance(leaf, _ARRAY)]
            key = tuple((x.dtype, x.shape[1:]) if isinstance(x, _ARRAY) else x for x in leaves)
            if key not in self._traces:
                self._traces[key] = _trace(self.model, batch, arrays)
            calls.append((self._traces[key], list(map(tf.constant, arrays))))
            size += sum(array.nbytes for array in arrays)
            if size > _BYTES_AHEAD or len(calls) == _STEPS_AHEAD:
                break
        return calls


def _run_step(model: keras.Model, batch: Any) -> dict[str, Any]:
    return model.replicas.step(model.train_step, batch)


def _trace(model: keras.Model, batch: Any, arrays: list[Any]) -> Callable[..., Any]:
    """`train_step` as a function of a batch's arrays, whatever their lengths."""

    def step(*tensors: tf.Tensor) -> dict[str, Any]:
        given = iter(tensors)
        filled = [
            next(given) if isinstance(leaf, _ARRAY) else leaf for leaf in tf.nest.flatten(batch)
        ]
        return _run_step(model, tf.nest.pack_sequence_as(batch, filled))

    specs = [tf.TensorSpec([None, *one.shape[1:]][: one.ndim], one.dtype) for one in arrays]
    # XLA compiles for one device.
    jit_compile = model.jit_compile and not model.replicas.mirrored
    traced = tf.function(step, autograph=False, jit_compile=jit_compile)
    return traced.get_concrete_function(*specs)


def _as_tensor(leaf: Any) -> Any:
    return tf.convert_to_tensor(leaf) if isinstance(leaf, _ARRAY) else leaf
