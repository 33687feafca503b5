"""One call of `fit`: everything that happens before and after Keras' own loop."""

import contextlib
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from enmf.core import callbacks as own_callbacks
from enmf.core import weights
from enmf.core.batches import Batches, Feeder, steps_between_waits
from enmf.core.resume import Resume
from enmf.core.settings import PER_FIT
from enmf.core.snapshots import Cache
from enmf.errors import InputError, Option
from enmf.interactions import Interactions, Side
from enmf.interactions.ledger import Ledger
from enmf.ops import devices
from enmf.ops.dispatch import has_accelerator, release_residents
from enmf.ops.private_names import resume_at
from enmf.ops.replicas import Replicas
from enmf.ranking.training_set import TrainingSet

logger = logging.getLogger("enmf")

_WRITERS = keras.callbacks.ModelCheckpoint, keras.callbacks.TensorBoard, keras.callbacks.CSVLogger
_NEED_A_RATE = keras.callbacks.ReduceLROnPlateau, keras.callbacks.LearningRateScheduler


class Fit:
    def __init__(
        self,
        model: Any,
        overrides: Mapping[str, Any],
        callbacks: Any,
        validation_data: Any = None,
        validation_freq: int | list[int] = 1,
        initial_epoch: int = 0,
    ) -> None:
        self._model, self._state, self._name = model, model._state, type(model).__name__
        overrides = {k: v for k, v in overrides.items() if v is not None and k in model.declared}
        self._overrides = model.check_settings(overrides)
        self._callbacks = keras.tree.flatten(callbacks or [])
        self._validation_data, self._validation_freq = validation_data, validation_freq
        self._initial_epoch, self._replicas = initial_epoch, self._checked_replicas()
        if not model.trainable:
            raise InputError(f"this {self._name} is frozen: set trainable to True to fit it")

    def run(self, x: Any, reset: bool, keras_fit: Callable[..., Any]) -> Any:
        """Train, on the CPU if the GPU's memory runs out."""
        model, state = self._model, self._state
        fresh = reset or state.data is None
        try:
            with devices.computing(state.on_cpu), self._running(x, fresh) as arguments:
                return keras_fit(**arguments)
        except MemoryError as error:
            on_device = isinstance(error.__cause__, tf.errors.OpError) and has_accelerator()
            if not on_device or state.on_cpu or self._replicas.mirrored:
                raise
        finally:
            release_residents()
        logger.warning("%s does not fit on the GPU, so it trains on the CPU", self._name)
        state.on_cpu = True
        with devices.on_cpu():
            model.compile(metrics=state.metric_names, steps_per_execution=state.steps_per_execution)
        return self.run(x, fresh, keras_fit)

    @contextlib.contextmanager
    def _running(self, x: Any, fresh: bool) -> Iterator[dict[str, Any]]:
        """Make the model fit the data, and yield the arguments of Keras' `fit`."""
        model, state, replicas = self._model, self._state, self._replicas
        with as_the_trainer(model):
            ledger, data = self._ledger_and_data(x, fresh)
            callbacks = self._all_callbacks(data)
            undo = contextlib.nullcontext if state.data is None else weights.restored_on_failure
            with undo(model):
                state.replicas, state.ledger = replicas, ledger.without_side()
                with replicas.together():
                    self._adopt(data, fresh)
                if x is not data:
                    self._note_unused_side(data.log.side)
                if frozen := [state.learnable[at] for at in weights.frozen_places(model)]:
                    callbacks.insert(0, own_callbacks.KeepFrozen(frozen))
                self._first_epoch = state.epochs_trained - self._initial_epoch
                model.train_function, steps = Feeder(self._start_epoch), model.batches().steps
                model.steps_per_execution = state.steps_per_execution or steps_between_waits(steps)
                try:
                    yield {
                        "x": _counter(replicas),
                        "steps_per_epoch": steps,
                        "epochs": self._epochs(),
                        "initial_epoch": self._initial_epoch,
                        "callbacks": [model.train_function, *callbacks],
                        "shuffle": False,
                    }
                finally:
                    state.data = data.without_log()
                    state.forget_results(model)
                    model.train_function = None
                    resume_at(model, None)

    def _epochs(self) -> int:
        return self._model.epochs

    def _start_epoch(self, epoch: int) -> Batches:
        self._state.epochs_trained = count = self._first_epoch + epoch + 1
        self._state.rng = np.random.default_rng([self._model.seed, count])
        self._state.forget_results(self._model)
        return self._model.batches()

    def _checked_replicas(self) -> Replicas:
        replicas = Replicas(self._model.distribute_strategy)
        if replicas.count > 1 and not replicas.mirrored:
            raise InputError("use MirroredStrategy or MultiWorkerMirroredStrategy, or no strategy")
        if replicas.mirrored and not self._model.distributable:
            advice = Option("strategy", words="leave out the strategy")
            raise InputError(f"{self._name} trains on one device: ", advice)
        return replicas

    def _all_callbacks(self, data: TrainingSet) -> list[keras.callbacks.Callback]:
        callbacks, model = self._callbacks, self._model
        for callback in callbacks:
            if isinstance(callback, Resume):
                callback.set_run(callbacks, self._validation_data)
        monitored = own_callbacks.monitored_metrics(callbacks, model.task)
        callbacks = [x for x in callbacks if self._replicas.is_chief or not isinstance(x, _WRITERS)]
        if self._validation_data is None:
            return callbacks
        names = list(dict.fromkeys([*model.metrics_names[1:], *monitored]))
        held_out = data.held_out(self._validation_data, None, names)
        return [own_callbacks.Validation(held_out, self._validation_freq, callbacks), *callbacks]

    def _ledger_and_data(self, x: Any, fresh: bool) -> tuple[Ledger, TrainingSet]:
        model, old = self._model, self._state.data
        ready = x if isinstance(x, TrainingSet) else None  # Another model's, to share its memory.
        ids = None if fresh else (old.users, old.items)
        log = ready.log if ready else Interactions.coerce(x, old and old.reading, ids)
        run = [self._name, model.given_settings, self._overrides, self._initial_epoch, fresh]
        run += [self._validation_data is None, self._validation_freq]
        self._replicas.require_same("their data or settings", lambda: [run, log.checksum()])
        if ready:
            return Ledger(log), ready
        ledger = self._ledger_of(log, fresh)
        model.check_side(ledger.log.side)
        if model.lists_new_items:
            ledger = ledger.with_described_items(None if fresh else old.items)
        data = training_set(model, ledger.log)
        if not fresh:
            self._check_growth(data)
        return ledger, data

    def _ledger_of(self, log: Interactions, fresh: bool) -> Ledger:
        if fresh:
            return Ledger(log)
        old = self._model.data
        return Ledger(log.reindexed(old.users.extended(log.users), old.items.extended(log.items)))

    def _check_growth(self, data: TrainingSet) -> None:
        if not data.holds(self._model.data):
            raise InputError(
                "this log lacks pairs that the model has already learned, which would leak into "
                "its results: pass the whole grown log, or ",
                Option("reset", True),
                " to start afresh; `update` takes new rows alone, and `forget` removes IDs",
            )

    def _adopt(self, data: TrainingSet, fresh: bool) -> None:
        """Make the settings, the weights and the optimiser fit the data."""
        model, state = self._model, self._state
        before = model.settings
        state.data, state.cache = data, Cache()
        try:
            self._choose_settings(fresh)
            changed = {name for name, value in model.settings.items() if value != before[name]}
            remade = self._fit_weights(data.shape, fresh, changed)
            self._fit_optimizer(remade, fresh, changed)
            model.prepare()
            if fresh:
                model.initialize()
        except BaseException:
            state.data = None
            raise
        state.forget_results(model)

    def _choose_settings(self, fresh: bool) -> None:
        """Derive those that were left open, and apply this call's own."""
        model, state = self._model, self._state
        state.chosen = {} if fresh else dict(state.chosen)
        own = model.defaults()
        derived = self._replicas.from_chief(lambda: own)  # Machines may round differently.
        left_open = [name for name in model.declared if model.fixed_setting(name) is None]
        chosen = {name: derived[name] for name in left_open if name in derived}
        state.chosen = model.check_settings(chosen) | self._overrides

    def _fit_weights(self, shape: tuple[int, int], fresh: bool, changed: set[str]) -> bool:
        """Returns whether they are new variables."""
        model = self._model
        if fresh:
            self._state.epochs_trained = 0
            weights.make(model, shape)
            return True
        moved = not all(self._replicas.owns(weight.value) for weight in model.weights)
        sizes = [name for name in changed - PER_FIT if model.declared[name].kind is int]
        if remade := bool(moved or sizes or shape != self._state.shape):
            weights.grow(model, shape)
        return remade

    def _fit_optimizer(self, remade: bool, fresh: bool, changed: set[str]) -> None:
        model, state = self._model, self._state
        if not model.compiled:
            model.compile()
        optimizer, learned = model.optimizer, None
        own = optimizer is None or optimizer is state.own_optimizer
        if optimizer is None or (fresh and own):
            optimizer = model.default_optimizer()
        elif (optimizer.built and remade) or not self._replicas.owns(optimizer.variables[0].value):
            if optimizer.built and not fresh:
                learned = [variable.numpy() for variable in optimizer.variables]
            optimizer = type(optimizer).from_config(optimizer.get_config())
        if optimizer is not None and not optimizer.built:
            optimizer.build(state.learnable)
            if learned is not None:
                weights.copy_into_corners(learned, optimizer.variables)
        if optimizer is None:
            if schedulers := [one for one in self._callbacks if isinstance(one, _NEED_A_RATE)]:
                callback = type(schedulers[0]).__name__
                raise InputError(f"{self._name} has no learning rate for {callback} to change")
        elif own and not fresh and "learning_rate" in changed:
            optimizer.learning_rate = model.learning_rate
        model.optimizer, state.own_optimizer = optimizer, optimizer if own else None

    def _note_unused_side(self, side: Side) -> None:
        if unused := sorted(set(side.names) - set(self._model.side_in_use(side))):
            kept = "; item attributes only filter its lists" * ("item_attributes" in unused)
            note = "%s does not use the side information %s%s"
            logger.warning(note, self._name, ", ".join(unused), kept)


def training_set(model: Any, log: Interactions) -> TrainingSet:
    """The log in the form that the model learns from, if there is anything in it to learn."""
    name, rating = type(model).__name__, model.task == "rating"
    if not len(log):
        raise InputError("the training data has no rows")
    if rating and log.ratings is None:
        raise InputError(f"{name} predicts ratings, but the data has no rating column")
    if rating and log.rated is not None and not log.rated.any():
        raise InputError(f"{name} predicts ratings, but every rating is blank")
    if not rating and log.liked is not None and not log.liked.any():
        raise InputError("no row of the training data is a like, so there is nothing to learn")
    of_users = "user_attributes" in model.side_in_use(log.side)
    data = TrainingSet.of(log, model.task)
    if rating:  # It will be needed, and brings the transpose, which the trend would make apart.
        _ = data.seen.transposing_order
    return data.with_trend().with_attributes(of_users=of_users)


@contextlib.contextmanager
def as_the_trainer(model: Any) -> Iterator[None]:
    """Meanwhile, other threads are answered by the model as it is now."""
    state = model._state
    with state.lock:
        if state.trainer is not None:
            raise InputError(f"this {type(model).__name__} is being trained by another call")
        with contextlib.suppress(InputError):  # It is untrained, or has diverged.
            state.earlier = model.ranker()
        state.trainer = threading.get_ident()
    try:
        yield
    finally:
        with state.lock:
            state.trainer = state.earlier = None


def _counter(replicas: Replicas) -> Any:
    counter = tf.data.Dataset.range(2**62)
    if replicas.mirrored:  # Or Keras would try to cut it into batches.
        return replicas.strategy.distribute_datasets_from_function(lambda _: counter)
    return counter
