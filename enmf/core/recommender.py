"""`Recommender`: the base class of every model."""

import functools
import math
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, Concatenate, Self

import keras
import numpy as np
import tensorflow as tf

from enmf import registry
from enmf.core import optimizers, storage, updating, weights
from enmf.core.batches import Batches
from enmf.core.fitting import Fit
from enmf.core.layers import Table, truncated_normal
from enmf.core.network import Network, defines, derived
from enmf.core.settings import Declaring, Search, Setting, checked, declared_by, setting, signature
from enmf.core.state import State
from enmf.errors import InputError, Option
from enmf.evaluation import metrics as metric_names
from enmf.evaluation.held_out import HeldOut
from enmf.interactions import Side
from enmf.kernels.masks import dropout_masks
from enmf.ops import devices
from enmf.ops.dispatch import has_accelerator
from enmf.ops.replicas import Replicas
from enmf.ranking.ranker import Ranker
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints
from enmf.support.imports import require_tensorflow_backend

FilePath = str | os.PathLike[str]


def _handed_to_ranker[**Arguments, Value](
    call: Callable[Concatenate[Ranker, Arguments], Value],
) -> Callable[Concatenate[Recommender, Arguments], Value]:
    @functools.wraps(call)
    def hand_over(self: Recommender, /, *given: Arguments.args, **named: Arguments.kwargs) -> Value:
        return call(self.ranker(), *given, **named)

    return hand_over


class Recommender(Declaring, keras.Model):
    """A model: it trains, and its `Ranker` answers.

    A subclass declares its settings, and defines `create_weights`, `batch_loss` or `train_step`,
    and `score_pairs` or `score_rows`. They all work on codes: positions in `data.users` and
    `data.items`. For a model whose scores are inner products, see `FactorModel`.
    """

    seed: int = setting(0, at_least=0)
    epochs: int = setting(1, at_least=0)

    task: ClassVar[str] = "ranking"
    """"ranking" for a model of what users choose, "rating" for one of the ratings they give."""

    requires: ClassVar[tuple[str, ...]] = ()
    """The side information that the model needs, by its names in `Interactions.side`."""

    lists_new_items: ClassVar[bool] = False
    """Whether the items that have attributes but no rows get codes too."""

    few_large_steps: ClassVar[bool] = False
    """Whether a step is a few large calls, which a CPU finishes before it could trace them."""

    distributable: ClassVar[bool] = False
    """Whether replicas can share a step: its batch is split, or it is made of sparse solves."""

    update_share: ClassVar[float | None] = None
    """The share of its `epochs` that an `update` takes; None if the model cannot be updated."""

    pairs_per_call: ClassVar[int] = 1 << 16
    """How many pairs `score_pairs` is given at most."""

    start_spread: ClassVar[float] = 0.01
    """The standard deviation of a `random_table`."""

    declared: ClassVar[dict[str, Setting]]
    """The class's settings, by name."""

    # The hooks of training, in the order in which `fit` calls them.

    def check_side(self, side: Side) -> None:
        """Raise unless the side information is enough. Override it if other names will do too."""
        if missing := [name for name in self.requires if name not in side.names]:
            problem = f"{type(self).__name__} needs the side information {', '.join(missing)}"
            raise InputError(f"{problem}: use ", Option("side", words="Interactions.with_side"))

    def side_in_use(self, side: Side) -> Collection[str]:
        """The names of the side information that the model reads; `fit` notes any other."""
        return self.requires

    def defaults(self) -> dict[str, Any]:
        """The values, derived from `self.data`, of the settings whose default is None."""
        return {}

    def create_weights(self) -> None:
        """Make and build all the layers, from the settings, `num_users` and `num_items` alone.

        It also runs on loading, and again when the log has grown; what was learned is then copied
        into the leading rows and columns of the new weights.
        """
        raise NotImplementedError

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

    @derived
    def recount(self) -> None:
        """After `forget`, compute again what is counted from `self.data` and not learned."""

    # The hooks of scoring.

    def make_scorer(self) -> Scorer:
        """The present scores, as a value that later training does not change."""
        return Network(weights.unchanging_copy(self))

    @derived
    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        """The score of each (users[j], items[j])."""
        if defines(self, "score_rows"):
            return Scorer.pairs(Network(self), users, items)
        return self.ranker().unclipped.pairs(users, items)

    @derived
    def score_rows(self, users: Ints) -> tf.Tensor:
        """Every item's score for each user: a (len(users), num_items) block."""
        if defines(self, "score_pairs"):
            return Network(self).rows_from_pairs(users)
        return self.ranker().unclipped.rows(users)

    @derived
    def score_newcomers(self, newcomers: TrainingSet, users: Ints) -> tf.Tensor:
        """`score_rows` for users of `newcomers`, whom the model was not trained on."""
        raise NotImplementedError

    def work_per_pair(self) -> float:
        """About how many multiply-adds one score takes; a ranking of hours is refused."""
        return 1.0

    # What hooks can use.

    @property
    def data(self) -> TrainingSet:
        """What the model was trained on."""
        if (data := self._state.data) is None:
            raise InputError(f"this {type(self).__name__} has not been trained: call fit first")
        return data

    @property
    def num_users(self) -> int:
        return self._state.shape[0]

    @property
    def num_items(self) -> int:
        return self._state.shape[1]

    @property
    def epochs_trained(self) -> int:
        return self._state.epochs_trained

    @property
    def rng(self) -> np.random.Generator:
        """The source of all randomness: it depends on `seed` and the epoch, and on nothing else."""
        return self._state.rng

    @property
    def replicas(self) -> Replicas:
        """Those of the present or the last `fit`."""
        return self._state.replicas

    def fixed_setting(self, name: str) -> Any:
        """The value that the user or the class gave a setting; None if it is left to the data."""
        return Recommender.get_config(self)[name] if name in self.declared else getattr(self, name)

    def random_table(self, *shape: int, name: str) -> Table:
        """A table with the usual start for embeddings."""
        return Table(*shape, name=name, initializer=truncated_normal(self.start_spread, self.rng))

    def dropout_mask(self, rate: float, *shape: int) -> Floats:
        """0 with probability `rate`, and otherwise what keeps the mean at 1."""
        key, count = int(self.rng.integers(2**32)), math.prod(shape)
        return dropout_masks(key, np.zeros(1, np.int32), count, rate).reshape(shape)

    def descend(self, tape: tf.GradientTape, loss: tf.Tensor, *, repeats: bool = True) -> None:
        """Take an optimiser step. `repeats=False` promises that no row was looked up twice."""
        gradients = tape.gradient(loss, learning := self.trainable_weights)
        gradients = list(map(optimizers.summed_by_row, gradients)) if repeats else gradients
        self.optimizer.apply(gradients, learning)

    def cached[Value](self, name: str, compute: Callable[[], Value]) -> Value:
        """`compute()`, remembered until a weight changes."""
        with self._state.lock:
            return self._state.cache.get(name, compute)

    # Settings.

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.declared = declared_by(cls)
        if cls.__init__ is Recommender.__init__:
            cls.__signature__ = signature(cls.declared)
        keras.saving.register_keras_serializable(cls.__module__)(cls)

    def __init__(self, **given: Any) -> None:
        require_tensorflow_backend(keras.backend.backend())
        for_keras = {name: given.pop(name) for name in ("name", "trainable") if name in given}
        if (dtype := given.pop("dtype", None)) not in (None, "float32"):
            raise InputError(f"enmf computes in float32, so dtype cannot be {dtype!r}")
        given = self.check_settings(given)
        super().__init__(**for_keras, dtype="float32")
        self._state = State(given)

    @classmethod
    def check_settings(cls, given: Mapping[str, Any]) -> dict[str, Any]:
        """The settings as plain values, or an error that names the valid choices."""
        return checked(cls.__name__, cls.declared, given)

    @classmethod
    def search_space(cls) -> dict[str, Search]:
        """What `enmf.tune` searches for this model."""
        return {name: one.search for name, one in cls.declared.items() if one.search is not None}

    @property
    def settings(self) -> dict[str, Any]:
        """Every setting's value, with those that the last `fit` derived from the data."""
        return {name: one.value_of(self) for name, one in self.declared.items()}

    @property
    def given_settings(self) -> dict[str, Any]:
        """The settings that were passed to the constructor, or set since."""
        return dict(self._state.given)

    def get_config(self) -> dict[str, Any]:
        """The settings as they were given, so that a copy derives the others from its own data."""
        return {name: one.default for name, one in self.declared.items()} | self._state.given

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        return cls(**config)

    # Training.

    def compile(
        self,
        optimizer: keras.Optimizer | str | None = None,
        metrics: Sequence[str] | None = None,
        *,
        run_eagerly: bool | None = None,
        jit_compile: bool | str = "auto",
        steps_per_execution: int | None = None,
    ) -> None:
        """Optional: replace the model's own optimiser, or its metrics (such as "ndcg@100")."""
        names = metric_names.checked(metrics, self.task)
        if run_eagerly is None:
            run_eagerly = self.few_large_steps and jit_compile is not True and not has_accelerator()
        if optimizer is None and self.compiled:
            optimizer = self.optimizer
        if isinstance(optimizer, keras.optimizers.LossScaleOptimizer):  # All is in float32.
            optimizer = optimizer.inner_optimizer
        super().compile(
            optimizers.named(optimizer) if isinstance(optimizer, str) else optimizer,
            run_eagerly=run_eagerly,
            # Keras would also count a GPU that is hidden.
            jit_compile=jit_compile if jit_compile != "auto" or has_accelerator() else False,
            steps_per_execution=steps_per_execution or 1,
        )
        self._state.steps_per_execution = steps_per_execution
        self._state.metric_names = names
        self._state.forget_results(self)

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
        and items, if its log holds all the earlier pairs. `reset=True` starts afresh. If a second
        call fails or is interrupted, the model is as it was.
        """
        overrides = {"epochs": epochs, "batch_size": batch_size}
        fit = Fit(self, overrides, callbacks, validation_data, validation_freq, initial_epoch)
        return fit.run(x, reset, functools.partial(super().fit, verbose=verbose))

    def update(
        self,
        rows: Any = None,
        *,
        keep: Any = None,
        epochs: int | None = None,
        callbacks: Sequence[keras.callbacks.Callback] | None = None,
        verbose: int | str = 0,
        user_attributes: Any = None,
        item_attributes: Any = None,
        links: Any = None,
    ) -> keras.callbacks.History:
        """Add new rows to those that the model holds, and train for a few epochs.

        Rows that it holds already are skipped. With `keep`, such as "90d", events that are so much
        older than the latest are dropped, and with them any user or item that has none left. The
        last three arguments are those of `Interactions.with_side`, and need no rows. Attributes add
        to the stored ones, or replace those of the same ID and column.
        """
        update = updating.Update(self, epochs, keep, callbacks)
        side = {"user_attributes": user_attributes, "item_attributes": item_attributes}
        log = updating.new_rows(self, rows, side | {"links": links})
        return update.run(log, False, functools.partial(super().fit, verbose=verbose))

    def forget(self, users: Any = None, items: Any = None) -> None:
        """Remove the IDs, histories and vectors of users or items. Unknown ones are counted."""
        updating.forget(self, users, items)

    # Answers.

    def ranker(self) -> Ranker:
        """The model's present answers, as a value. During `fit`, other threads get the last one."""
        state = self._state
        with state.lock:
            if not state.trains_elsewhere:
                return state.cache.get("ranker", self._make_ranker)
            if state.earlier is None:
                raise InputError(f"this {type(self).__name__} is still in its first fit")
            return state.earlier

    def _make_ranker(self) -> Ranker:
        name, state = type(self).__name__, self._state
        with devices.computing(state.on_cpu):
            return Ranker(name, self.data, self.make_scorer(), state.metric_names)

    recommend = _handed_to_ranker(Ranker.recommend)
    recommend_for = _handed_to_ranker(Ranker.recommend_for)
    predict_interval = _handed_to_ranker(Ranker.predict_interval)
    similar_items = _handed_to_ranker(Ranker.similar_items)
    similar_users = _handed_to_ranker(Ranker.similar_users)
    explain = _handed_to_ranker(Ranker.explain)
    rank = _handed_to_ranker(Ranker.rank)
    evaluate_cold_start = _handed_to_ranker(Ranker.evaluate_cold_start)
    measure = _handed_to_ranker(Ranker.measure)

    def predict(
        self,
        pairs: Any,
        verbose: Any = 0,
        *,
        on_unknown: str = "raise",
        user_attributes: Any = None,
    ) -> Floats:
        """`Ranker.predict`."""
        return self.ranker().predict(pairs, on_unknown, user_attributes=user_attributes)

    def call(self, pairs: tuple[Ints, Ints]) -> tf.Tensor:
        return self.score_pairs(*pairs)

    def held_out(
        self, test: Any, exclude: Any = None, metrics: Any = None, exclude_seen: bool = True
    ) -> HeldOut:
        """Test data, prepared once for any number of calls of `measure`."""
        names = metric_names.checked(metrics or self._state.metric_names, self.task)
        return self.data.held_out(test, exclude, names, exclude_seen)

    def evaluate(
        self,
        x: Any,
        *,
        exclude: Any = None,
        metrics: Sequence[str] | None = None,
        exclude_seen: bool = True,
        return_dict: bool = False,
        callbacks: Any = None,
        **keras_options: Any,
    ) -> list[float] | dict[str, float]:
        """`Ranker.evaluate`, with Keras' callbacks."""
        if unknown := keras_options.keys() - {"verbose", "batch_size"}:
            raise InputError(f"evaluate has no option {', '.join(unknown)}")
        ranker, callbacks = self.ranker(), keras.callbacks.CallbackList(callbacks, model=self)
        held_out = ranker.held_out(x, exclude, metrics, exclude_seen)
        callbacks.on_test_begin()
        callbacks.on_test_end(logs := ranker.measure(held_out).logs)
        return logs if return_dict else list(logs.values())

    # Files.

    def save(self, filepath: FilePath, overwrite: bool = True) -> None:
        """Write the model. If that fails, an earlier file at `filepath` stays as it was."""
        if not str(filepath).endswith(".keras"):
            raise InputError(f"a model's file name must end in .keras, not {filepath}")
        storage.write(self, super().save, filepath, overwrite)

    def save_weights(self, filepath: FilePath, overwrite: bool = True) -> None:
        storage.write(self, storage.with_ids(self, super().save_weights), filepath, overwrite)

    def load_weights(self, filepath: FilePath, skip_mismatch: bool = False) -> None:
        """Take the weights of a model that has the same users and items, in the same order."""
        storage.check_ids(self, filepath)
        with weights.restored_on_failure(self):
            super().load_weights(filepath, skip_mismatch)

    def export(self, filepath: FilePath, format: str = "saved_model", **options: Any) -> None:
        """Write the model for use without this package: see `enmf.serving.export.export`."""
        export = functools.partial(registry.named(registry.EXPORT), self.ranker(), filepath, format)
        self.replicas.write_on_chief(filepath, lambda: export(**options))

    get_build_config = storage.build_config
    build_from_config = storage.build_from_config
    get_compile_config = storage.compile_config
    compile_from_config = storage.compile_from_config

    def save_assets(self, folder: str) -> None:
        storage.save_assets(self, self.cached("ranker", self._make_ranker), folder)

    def load_assets(self, folder: str) -> None:
        storage.load_assets(self, folder)
