"""`compile` and `fit`: Keras' own, on a log instead of arrays."""

from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import numpy as np
import tensorflow as tf

from enmf.core.batches import Batches, Feeder
from enmf.core.optimizers import summed_by_row
from enmf.core.resume import Resume
from enmf.core.settings import setting
from enmf.core.weights import Weighted, copy_into_corners
from enmf.errors import InputError, Option
from enmf.evaluation import metrics as metric_names
from enmf.evaluation.held_out import HeldOut
from enmf.interactions import Interactions, Side
from enmf.ops.dispatch import has_accelerator
from enmf.ops.private_names import resume_at
from enmf.ops.replicas import Replicas
from enmf.ranking.training_set import TrainingSet

_WRITERS = keras.callbacks.ModelCheckpoint, keras.callbacks.TensorBoard, keras.callbacks.CSVLogger


class Trainable(Weighted):
    """The part of a model that learns. A model overrides the first group of methods."""

    epochs: int = setting(1, at_least=0)

    task: ClassVar[str] = "ranking"
    """"ranking" for a model of what users choose, "rating" for one of the ratings they give."""

    requires: ClassVar[tuple[str, ...]] = ()
    """The side information that the model needs, by its names in `Interactions.side`."""

    few_large_steps: ClassVar[bool] = False
    """Whether a step is a few large calls, which a CPU finishes before it could trace them."""

    neural: ClassVar[bool] = False
    """Whether there is a learned layer above the factors."""

    whole_data: ClassVar[bool] = False
    """Whether the loss covers every missing pair."""

    distributable: ClassVar[bool] = False
    """Whether replicas can share a step: its batch is split, or it is made of sparse solves."""

    def check_side(self, side: Side) -> None:
        """Raise unless the side information is enough. Override it if other names will do too."""
        if missing := [name for name in self.requires if name not in side.names]:
            raise InputError(
                f"{type(self).__name__} needs the side information {', '.join(missing)}: use ",
                Option("side", words="Interactions.with_side"),
            )

    def defaults(self) -> dict[str, Any]:
        """The values, derived from `self.data`, of the settings whose default is None."""
        return {}

    def default_optimizer(self) -> keras.Optimizer | None:
        """The optimiser that `fit` uses unless `compile` gave one. None if the step needs none."""
        return None

    def prepare(self) -> None:
        """Compute what the steps need from `self.data`. It runs at the start of each `fit`."""

    def initialize(self) -> None:
        """Set a starting point that depends on the data. It runs once, after `prepare`."""

    def batches(self) -> Batches:
        """One epoch's batches, drawn with `self.rng`. By default one step on all the data."""
        return Batches(1, [()])

    def train_step(self, batch: Any) -> dict[str, tf.Tensor]:
        """Learn from a batch. Returns its share of the epoch's `loss`; shares are added up."""
        with tf.GradientTape() as tape:
            loss = self.batch_loss(batch)
        self.descend(tape, loss)
        return {"loss": loss}

    def batch_loss(self, batch: Any) -> tf.Tensor:
        """What the default `train_step` descends: a sum over the batch, not a mean."""
        raise NotImplementedError("a model defines batch_loss or train_step")

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor, *, repeats: bool = True) -> None:
        """Take an optimiser step. `repeats=False` promises that no row was looked up twice."""
        weights = self.trainable_weights
        gradients = tape.gradient(loss, weights)
        self.optimizer.apply(list(map(summed_by_row, gradients)) if repeats else gradients, weights)

    def compile(
        self,
        optimizer: keras.Optimizer | str | None = None,
        metrics: Sequence[str] | None = None,
        *,
        run_eagerly: bool | None = None,
        jit_compile: bool | str = "auto",
        steps_per_execution: int = 1,
    ) -> None:
        """Optional: replace the model's own optimiser, or its metrics (such as "ndcg@100")."""
        names = metric_names.checked(metrics, self.task)
        if run_eagerly is None:
            run_eagerly = self.few_large_steps and jit_compile is not True and not has_accelerator()
        if optimizer is None and self.compiled:
            optimizer = self.optimizer
        super().compile(
            optimizer,
            run_eagerly=run_eagerly,
            jit_compile=jit_compile,
            steps_per_execution=steps_per_execution,
        )
        self._state.metric_names = names

    @property
    def metrics(self) -> list[keras.Metric]:
        """Empty: the loss is summed over the epoch, and the other metrics need the whole model."""
        return []

    @property
    def metrics_names(self) -> list[str]:
        """What `evaluate` returns, in order."""
        return ["loss", *metric_names.checked(self._state.metric_names, self.task)]

    def fit(
        self,
        x: Any,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        validation_data: Any = None,
        validation_freq: int | list[int] = 1,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: int | str = "auto",
        initial_epoch: int = 0,
        reset: bool = False,
    ) -> keras.callbacks.History:
        """Train on an `Interactions`, a DataFrame or a SciPy sparse matrix.

        `epochs` and `batch_size` default to the model's settings; a model that trains on all the
        data at once ignores `batch_size`. A second call goes on from the first, and adds new users
        and items, if its log holds all the earlier pairs. `reset=True` starts afresh.
        """
        overrides = {"epochs": epochs, "batch_size": batch_size}
        overrides = {k: v for k, v in overrides.items() if v is not None and k in self.declared}
        self.check_settings(overrides)
        replicas = self._checked_replicas()
        callbacks = keras.tree.flatten(callbacks or [])
        for callback in callbacks:
            if isinstance(callback, Resume):
                callback.set_run(callbacks, validation_data)
        monitored = _monitored_metrics(callbacks, self.task)
        callbacks = [one for one in callbacks if replicas.is_chief or not isinstance(one, _WRITERS)]
        ready = x if isinstance(x, TrainingSet) else None  # Another model's, to share its memory.
        log = ready.log if ready else Interactions.coerce(x)
        fresh = reset or self._state.data is None
        run = [type(self).__name__, self.given_settings, overrides, initial_epoch, fresh]
        run += [validation_data is None, validation_freq]
        replicas.require_same("their data or settings", lambda: [run, log.checksum()])
        data = ready or self._training_set(log, fresh)
        validation = None
        if validation_data is not None:
            names = [*self.metrics_names[1:], *monitored]
            validation = self._held_out(data, validation_data, None, list(dict.fromkeys(names)))

        self._state.replicas = replicas
        with replicas.together():
            self._adopt(data, overrides, fresh)
        state, first_epoch = self._state, self._state.epochs_trained - initial_epoch

        def start_epoch(epoch: int) -> Batches:
            state.epochs_trained = first_epoch + epoch + 1
            state.rng = np.random.default_rng([self.seed, state.epochs_trained])
            return self.batches()

        self.train_function: Feeder | None = Feeder(start_epoch, self._weights_changed)
        state.validation, steps = validation, self.batches().steps
        try:
            return super().fit(
                _counter(replicas),
                steps_per_epoch=steps,
                epochs=self.epochs,
                initial_epoch=initial_epoch,
                # Keras then calls `evaluate`, which knows this stand-in.
                validation_data=None if validation is None else _counter(replicas),
                validation_freq=validation_freq,
                callbacks=[self.train_function, *callbacks],
                verbose=verbose,
                shuffle=False,
            )
        finally:
            state.data, state.validation = data.without_log(), None
            self.train_function = None
            resume_at(self, None)

    def _checked_replicas(self) -> Replicas:
        replicas = Replicas(self.distribute_strategy)
        if replicas.count > 1 and not replicas.mirrored:
            raise InputError("use MirroredStrategy or MultiWorkerMirroredStrategy, or no strategy")
        if replicas.mirrored and not self.distributable:
            raise InputError(
                f"{type(self).__name__} trains on one device: ",
                Option("strategy", words="leave out the strategy"),
            )
        return replicas

    def _held_out(self, data: TrainingSet, test: Any, exclude: Any, names: list[str]) -> HeldOut:
        test = Interactions.coerce(test)
        exclude = None if exclude is None else Interactions.coerce(exclude)
        return HeldOut(test, data.users, data.items, data.seen, exclude, names)

    def _training_set(self, log: Interactions, fresh: bool) -> TrainingSet:
        name = type(self).__name__
        if not len(log):
            raise InputError("the training data has no rows")
        if self.task == "rating" and log.ratings is None:
            raise InputError(f"{name} predicts ratings, but the data has no rating column")
        self.check_side(log.side)
        if fresh:
            return TrainingSet.of(log)
        old = self.data
        data = TrainingSet.of(
            log.reindexed(old.users.extended(log.users), old.items.extended(log.items))
        )
        if not data.holds(old):
            raise InputError(
                "this log lacks pairs that the model has already learned, which would leak into "
                "its results: pass the whole grown log, or ",
                Option("reset", True),
                " to start afresh",
            )
        return data

    def _adopt(self, data: TrainingSet, overrides: dict[str, Any], fresh: bool) -> None:
        """Make the settings, the weights and the optimiser fit the data."""
        state = self._state
        moved = not all(self.replicas.owns(weight.value) for weight in self.weights)
        resized = fresh or moved or data.shape != state.shape
        state.data = data
        try:
            defaults = self.defaults()  # Rounding may make them differ between machines.
            self._choose(self.replicas.from_chief(lambda: defaults), overrides)
            if fresh:
                state.epochs_trained = 0
                self._make_weights(data.shape)
            elif resized:
                self._grow(data.shape)
            self._fit_optimizer(resized, fresh)
            self.prepare()
            if fresh:
                self.initialize()
        except BaseException:
            if resized:  # The old weights are gone, and the new ones are not ready.
                state.data = None
            raise
        self._weights_changed()

    def _fit_optimizer(self, resized: bool, fresh: bool) -> None:
        if not self.compiled:
            self.compile()
        optimizer, learned = self.optimizer, None
        if optimizer is None or (fresh and optimizer is self._state.own_optimizer):
            optimizer = self._state.own_optimizer = self.default_optimizer()
        elif (optimizer.built and resized) or not self.replicas.owns(optimizer.variables[0].value):
            if optimizer.built and not fresh:
                learned = [variable.numpy() for variable in optimizer.variables]
            optimizer = type(optimizer).from_config(optimizer.get_config())
        if optimizer is not None and not optimizer.built:
            optimizer.build(self.trainable_weights)
            if learned is not None:
                copy_into_corners(learned, optimizer.variables)
        self.optimizer: Any = optimizer


def _counter(replicas: Replicas) -> Any:
    counter = tf.data.Dataset.range(2**62)
    if replicas.mirrored:  # Or Keras would try to cut it into batches.
        return replicas.strategy.distribute_datasets_from_function(lambda _: counter)
    return counter


def _monitored_metrics(callbacks: Sequence[keras.callbacks.Callback], task: str) -> list[str]:
    """The metrics that callbacks watch. Also tells the callbacks which way is better."""
    names = []
    for callback in callbacks:
        name = str(getattr(callback, "monitor", "")).removeprefix("val_")
        if metric_names.is_metric(name):
            names += metric_names.checked([name], task)
            if getattr(callback, "mode", None) == "auto":
                callback.mode = "max" if metric_names.higher_is_better(name) else "min"
    return names
