"""An epoch's batches, and the function that feeds them to `train_step`."""

import contextlib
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
from enmf.ops import recipes
from enmf.ops.dispatch import has_accelerator, tensor_of
from enmf.ops.private_names import call_unchecked
from enmf.support.arrays import Ints

_ARRAY = (np.ndarray, np.generic)
_IN_TURN = "SINGLE_THREADED_EXECUTOR"
_AHEAD_OF_A_CPU, _AHEAD_OF_A_GPU = (32, 1 << 22), (256, 1 << 28)  # Steps and bytes.
_CONTROL_FLOW = {f"{kind}{op}" for kind in ("", "Stateless") for op in ("If", "Case", "While")}
_END = object()

type _Call = tuple[Any, bool, list[Any]]
"""A traced step, whether it has branches or loops, and its arguments."""


@dataclass(frozen=True)
class Batches:
    """How many steps an epoch has, and their batches, which are made only when they are needed.

    A batch is any nest of NumPy values. Other leaves, such as text, are constants: the step is
    traced once for each of their values.
    """

    steps: int
    source: Iterable[Any]

    def __add__(self, later: Batches) -> Batches:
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
        self._traces: dict[tuple[Any, ...], tuple[Step, Any, bool]] = {}

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        batches = iter(self._start_epoch(epoch).source)
        self._epoch = epoch
        self._steps = self._eager(batches) if self.model.run_eagerly else self._traced(batches)
        self._totals: dict[str, float] = {}

    def __call__(self, _counter: Any) -> dict[str, float]:
        """Run one execution, and return the sums over the epoch so far."""
        # All its steps are started before any result is read, which waits for the device.
        for logs in list(itertools.islice(self._steps, self.model.steps_per_execution)):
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
            step = Step(self.model, batch)
            yield step(*step.tensors(batch))

    def _traced(self, batches: Iterator[Any]) -> Iterator[dict[str, Any]]:
        # XLA compiles for one device.
        compiled = self.model.jit_compile and not self.model.replicas.mirrored
        # On a CPU, handing a step's small operations to other threads takes longer than they do.
        in_turn = not (compiled or has_accelerator() or self.model.replicas.mirrored)
        executor = partial(tf.experimental.function_executor_type, _IN_TURN if in_turn else "")
        while True:
            with executor():
                calls = self._load_ahead(batches, compiled)
            if not calls:
                return
            for function, branches, tensors in calls:
                # In turn, a branch waits for a free thread, which one core never has.
                with contextlib.nullcontext() if branches else executor():
                    logs = call_unchecked(function, tensors)
                yield logs

    def _load_ahead(self, batches: Iterator[Any], compiled: bool) -> list[_Call]:
        """Some batches in a row: a step empties a CPU's caches, and an upload waits for a GPU."""
        calls: list[_Call] = []
        size, on_device = 0, compiled and has_accelerator()
        most_steps, most_bytes = _AHEAD_OF_A_GPU if on_device else _AHEAD_OF_A_CPU
        while len(calls) < most_steps and size <= most_bytes:
            with recipes.deferring(on_device):
                if (batch := next(batches, _END)) is _END:
                    break
            if (kind := kind_of(batch)) not in self._traces:
                step = Step(self.model, batch, on_device)
                function = step.traced(compiled)
                self._traces[kind] = step, function, not compiled and _has_branches(function)
            step, function, branches = self._traces[kind]
            calls.append((function, branches, step.tensors(batch)))
            size += sum(array.nbytes for array in _arrays(batch))
        return calls


class Step:
    """`train_step` as a function of the arrays of batches that are like the given one."""

    def __init__(self, model: keras.Model, batch: Any, on_device: bool = False) -> None:
        self._model, self._batch, self._on_device = model, batch, on_device

    def __call__(self, *tensors: tf.Tensor) -> dict[str, Any]:
        given = iter(tensors)

        def filled(leaf: Any) -> Any:
            if not isinstance(leaf, _ARRAY):
                return leaf
            return tf.bitcast(next(given), tf.int32) if self._disguises(leaf) else next(given)

        batch = recipes.made(tf.nest.map_structure(filled, self._batch))
        return self._model.replicas.step(self._model.train_step, batch)

    def tensors(self, batch: Any) -> list[tf.Tensor]:
        return [tensor_of(x.view(np.uint32) if self._disguises(x) else x) for x in _arrays(batch)]

    def traced(self, compiled: bool) -> Any:
        """The function for arrays of any lengths."""
        shapes = ([None, *one.shape[1:]][: one.ndim] for one in _arrays(self._batch))
        specs = map(
            tf.TensorSpec, shapes, [one.dtype for one in self.tensors(self._batch)], strict=True
        )
        function = tf.function(self.__call__, autograph=False, jit_compile=compiled)
        return function.get_concrete_function(*specs)

    def _disguises(self, array: Any) -> bool:
        """TensorFlow keeps int32 on the host until a step needs it, and uploads uint32 at once."""
        return self._on_device and array.dtype == np.int32 and array.ndim > 0


def kind_of(batch: Any) -> tuple[Any, ...]:
    """What is the same for all batches that one trace can serve."""
    leaves = tf.nest.flatten(batch)
    return tuple((x.dtype, x.shape[1:]) if isinstance(x, _ARRAY) else x for x in leaves)


def steps_between_waits(steps: int) -> int:
    """The steps of an execution, unless the user has chosen: on a GPU, up to a whole epoch."""
    executions = math.ceil(steps / _AHEAD_OF_A_GPU[0])
    return math.ceil(steps / executions) if steps and has_accelerator() else 1


def _has_branches(function: Any) -> bool:
    graph = function.graph.as_graph_def()
    nodes = itertools.chain(graph.node, *(inner.node_def for inner in graph.library.function))
    return any(node.op in _CONTROL_FLOW for node in nodes)


def _arrays(batch: Any) -> list[Any]:
    return [leaf for leaf in tf.nest.flatten(batch) if isinstance(leaf, _ARRAY)]
