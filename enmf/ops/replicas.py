"""The devices and processes that train one model together, through `tf.distribute`.

Every replica holds all the data and all the weights, and does its share of the rows.
"""

import contextlib
import contextvars
import json
import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from enmf.errors import InputError, Option
from enmf.kernels.threads import balanced_parts
from enmf.ops.dispatch import has_accelerator
from enmf.support.arrays import Ints
from enmf.support.fingerprint import fingerprint

logger = logging.getLogger("enmf")

_MIRRORED = tf.distribute.MirroredStrategy, tf.distribute.MultiWorkerMirroredStrategy
_WORDS_PER_MESSAGE = 1 << 23

_sharing: contextvars.ContextVar[Replicas | None] = contextvars.ContextVar("sharing", default=None)


class Shares(NamedTuple):
    """One step's batches for the replicas of this process."""

    batches: tuple[Any, ...]


def sharing() -> Replicas | None:
    """The replicas among which a primitive should split its rows, if it is called by all."""
    return _sharing.get()


class Replicas:
    """The replicas of a strategy. Without one, each method does what one device would.

    All workers must call the methods that communicate, and in the same order.
    """

    def __init__(self, strategy: Any = None) -> None:
        self.mirrored = isinstance(strategy, _MIRRORED)
        self.strategy = strategy
        self.count: int = 1 if strategy is None else strategy.num_replicas_in_sync
        self._local: Sequence[int] = [0]
        if self.mirrored:
            self._local = self.strategy.experimental_local_results(self._each(lambda place: place))
        self._joins: dict[tf.DType, Callable[..., tf.Tensor]] = {}

    @property
    def is_chief(self) -> bool:
        """Whether this is the one process that writes results."""
        return self._local[0] == 0

    @property
    def has_other_workers(self) -> bool:
        return self.mirrored and len(self._local) < self.count

    def scope(self) -> contextlib.AbstractContextManager[Any]:
        return self.strategy.scope() if self.mirrored else contextlib.nullcontext()

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """New weights are mirrored here, and the sparse primitives split their rows."""
        with self.scope(), _shared_by(self if self.count > 1 else None):
            yield

    def owns(self, variable: tf.Variable) -> bool:
        """Whether the variable lives where these replicas need it."""
        if self.mirrored:
            return self.strategy.extended.variable_created_in_scope(variable)
        if isinstance(variable, tf.distribute.DistributedValues):
            return False
        return has_accelerator() or tf.DeviceSpec.from_string(variable.device).device_type == "CPU"

    def split(self, load: Callable[[Ints], Any]) -> Callable[[Ints], Any]:
        """A loader that gives each replica a share of the members of a batch."""

        def load_shares(members: Ints) -> Shares:
            # Other workers' shares are loaded too, so that all draw the same random numbers.
            shares = [load(share) for share in np.array_split(members, self.count)]
            return Shares(tuple(shares[place] for place in self._local))

        return load_shares if self.mirrored else load

    def step(self, train_step: Callable[[Any], dict[str, Any]], batch: Any) -> dict[str, Any]:
        """Run a step. On `Shares` the optimiser adds up the gradients, and this the logs."""
        if not self.mirrored:
            return train_step(batch)
        with self.together():
            if not isinstance(batch, Shares):
                return train_step(batch)
            context = contextvars.copy_context()  # Each replica has a thread of its own.
            context.run(_sharing.set, None)

            def run_share(place: int) -> dict[str, Any]:
                return context.copy().run(train_step, batch.batches[place - self._local[0]])

            logs = self.strategy.run(run_share, [self._each(lambda place: place)])
            return {name: self.strategy.reduce("SUM", one, None) for name, one in logs.items()}

    def by_rows(
        self, indptr: Ints, cells_per_row: float, compute: Callable[[slice], Sequence[tf.Tensor]]
    ) -> list[tf.Tensor]:
        """Each result of `compute` on all the replicas' ranges of rows, joined along the rows.

        The ranges take equal time if a row itself costs as much as `cells_per_row` cells.
        """
        bounds, results = balanced_parts(indptr, cells_per_row, self.count), []
        for place, device in zip(self._local, self.strategy.extended.worker_devices, strict=True):
            with tf.device(device), _shared_by(None):
                results.append(compute(slice(bounds[place], bounds[place + 1])))
        return [self._gather(parts) for parts in zip(*results, strict=True)]

    def write_on_chief(self, path: object, write: Callable[[], None]) -> None:
        """Call `write` on the chief alone. It needs nothing from the other workers."""
        if not self.is_chief:
            logger.warning("This worker leaves it to the chief to write %s", path)
        elif self.mirrored:
            # Saving makes variables, which in the strategy's scope would wait for all workers.
            with ThreadPoolExecutor(1) as outside_the_scope:
                outside_the_scope.submit(write).result()
        else:
            write()

    def require_same(self, what: str, describe: Callable[[], Any]) -> None:
        """Raise on every worker unless `describe()`, which JSON can hold, is the same on all."""
        if self.has_other_workers:
            digest = np.frombuffer(fingerprint(describe()).encode(), np.int64)[None]
            if np.any(self._gather([digest] * len(self._local)).numpy() != digest):
                raise InputError(f"the workers differ in {what}: each needs the same")

    def from_chief[Value](self, compute: Callable[[], Value]) -> Value:
        """`compute()` as run on the chief alone: a value that JSON can hold, or an `InputError`."""
        if not self.has_other_workers:
            return compute()

        def outcome() -> bytes:
            try:
                return json.dumps({"value": compute()}, default=float).encode()
            except InputError as error:
                return json.dumps({"error": error.args}, default=vars).encode()

        received = json.loads(self.bytes_from_chief(outcome))
        if "error" in received:
            raise InputError(*(x if isinstance(x, str) else Option(**x) for x in received["error"]))
        return received["value"]

    def bytes_from_chief(self, compute: Callable[[], bytes]) -> bytes:
        """`compute()` as run on the chief alone."""
        if not self.has_other_workers:
            return compute()

        def send(words: Any) -> Any:
            parts = [words if place == 0 else words[:0] for place in self._local]
            return self._gather(parts).numpy()

        content = compute() if self.is_chief else b""
        # Collective operations carry numbers, and not bytes.
        words = np.frombuffer(content + bytes(-len(content) % 8), np.int64)
        [size] = send(np.array([len(content)], np.int64))
        starts = range(0, -(-size // 8), _WORDS_PER_MESSAGE)
        return b"".join(send(words[at : at + _WORDS_PER_MESSAGE]) for at in starts)[:size]

    def _each(self, value_of: Callable[[int], Any]) -> Any:
        return self.strategy.experimental_distribute_values_from_function(
            lambda context: value_of(context.replica_id_in_sync_group)
        )

    def _gather(self, parts: Sequence[Any]) -> tf.Tensor:
        """This process's parts, joined with the other workers' in the order of the replicas."""
        if not self.has_other_workers:
            return tf.concat(list(parts), 0)

        flat = [tf.reshape(part, [-1]) for part in parts]
        # An eager `strategy.gather` would trace anew each time. But within a trace, two calls of
        # one nested function would share a collective's key, and mix their data.
        join = self._traced_join if tf.executing_eagerly() else self._join
        return tf.reshape(join(*flat), [-1, *parts[0].shape[1:]])

    def _join(self, *parts: tf.Tensor) -> tf.Tensor:
        return self.strategy.gather(self._each(lambda place: parts[place - self._local[0]]), 0)

    def _traced_join(self, *parts: tf.Tensor) -> tf.Tensor:
        if (dtype := parts[0].dtype) not in self._joins:
            vectors = [tf.TensorSpec([None], dtype)] * len(parts)
            self._joins[dtype] = tf.function(self._join, vectors, autograph=False)
        return self._joins[dtype](*parts)


@contextlib.contextmanager
def _shared_by(replicas: Replicas | None) -> Iterator[None]:
    token = _sharing.set(replicas)
    try:
        yield
    finally:
        _sharing.reset(token)
