"""A model's weights: made to fit the data, grown with it, copied, and put back after a failure."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from enmf.core.network import defines
from enmf.core.snapshots import Cache, Snapshot
from enmf.errors import InputError
from enmf.ops.private_names import own_attributes, track, untrack
from enmf.support.arrays import Array, Mask


def make(model: Any, shape: tuple[int, int]) -> None:
    """Replace the model's layers by new ones for so many users and items."""
    state = model._state
    for part in _parts(model):
        untrack(model, part)
    state.shape, state.rng = shape, np.random.default_rng([model.seed, *shape])
    with _in_float32():
        model.create_weights()
    if unbuilt := [layer.name for layer in model.layers if not layer.built]:
        raise InputError(f"create_weights must build its layers, but left out {unbuilt}")
    model.built = True
    state.learnable, state.cache = model.trainable_weights, Cache(model.weights)


def grow(model: Any, shape: tuple[int, int]) -> None:
    """`make`, keeping what was learned and what was frozen."""
    learned, places = model.get_weights(), frozen_places(model)
    make(model, shape)
    copy_into_corners(learned, model.weights)
    freeze(model, places)


def shrink(model: Any, kept: tuple[Mask, Mask]) -> None:
    """Keep only the marked users' and items' parts of the weights, and of the optimiser's slots."""
    before, places = model._state.shape, frozen_places(model)
    learned = [variable.numpy() for variable in with_optimizer(model)]
    # Which axes belong to the users or the items shows in a model of other sizes.
    sizes = [size for size in (5, 7, 11, 13) if size not in before][:2]
    trial_shapes = [variable.shape for variable in _remade(model, (sizes[0], sizes[1]))]
    variables = _remade(model, (int(kept[0].sum()), int(kept[1].sum())))
    marks = dict(zip(zip(before, sizes, strict=True), kept, strict=True))
    for values, trial_shape, variable in zip(learned, trial_shapes, variables, strict=True):
        for axis, both in enumerate(zip(values.shape, trial_shape, strict=True)):
            if both in marks:
                values = values.compress(marks[both], axis)
        if values.shape == variable.shape:
            variable.assign(values)
        elif not defines(model, "recount"):
            name = type(model).__name__
            raise InputError(f"{name} mixes them with others in {variable.name}: train it afresh")
    freeze(model, places)


def frozen_places(model: Any) -> list[int]:
    """Which of the learnable weights the user has frozen."""
    trainable = set(map(id, model.trainable_weights))
    return [at for at, weight in enumerate(model._state.learnable) if id(weight) not in trainable]


def freeze(model: Any, places: Sequence[int]) -> None:
    for place in places:
        model._state.learnable[place].trainable = False


def copy_into_corners(old: Sequence[Array], variables: Sequence[keras.Variable]) -> None:
    """Write each old array over the leading rows and columns of a variable that has grown."""
    for values, variable in zip(old, variables, strict=True):
        grown = np.array(variable.numpy())
        corner = tuple(map(slice, np.minimum(grown.shape, values.shape)))
        grown[corner] = values[corner]
        variable.assign(grown)


def unchanging_copy(model: Any) -> Any:
    """A model with the same weights and data, which no training will touch."""
    copy = keras.Model.__new__(type(model))
    keras.Model.__init__(copy, name=model.name, dtype="float32")
    for name, value in own_attributes(model).items():  # Such as what `prepare` computed.
        vars(copy).setdefault(name, value)
    vars(copy)["_state"] = state = replace(model._state, trainer=None, earlier=None)
    make(copy, state.shape)
    for own, original in zip(copy.weights, model.weights, strict=True):
        own.assign(original.value)
    state.cache = Cache()
    return copy


@contextlib.contextmanager
def restored_on_failure(model: Any) -> Iterator[None]:
    """After any exception the model has the layers, values and attributes that it has now."""
    attributes, state, parts = dict(vars(model)), dict(vars(model._state)), _parts(model)
    values = Snapshot(with_optimizer(model))
    try:
        yield
    except BaseException:
        for part in _parts(model):
            untrack(model, part)
        vars(model).clear()
        vars(model).update(attributes)
        vars(model._state).update(state)
        for part in parts:
            track(model, part)
        values.restore()
        raise


def _remade(model: Any, shape: tuple[int, int]) -> list[keras.Variable]:
    make(model, shape)
    if (old := getattr(model, "optimizer", None)) is not None:
        model.optimizer = type(old).from_config(old.get_config())
        model.optimizer.build(model._state.learnable)
        if model._state.own_optimizer is old:
            model._state.own_optimizer = model.optimizer
    return with_optimizer(model)


def with_optimizer(model: keras.Model) -> list[keras.Variable]:
    """The weights, and then the variables of the optimiser."""
    optimizer = getattr(model, "optimizer", None)
    return [*model.weights, *([] if optimizer is None else optimizer.variables)]


def _parts(model: keras.Model) -> list[Any]:
    """The model's layers, and the weights that are not theirs."""
    nested = {id(weight) for layer in model.layers for weight in layer.weights}
    return [*model.layers, *(weight for weight in model.weights if id(weight) not in nested)]


@contextlib.contextmanager
def _in_float32() -> Iterator[None]:
    """The kernels and the defaults need it, whatever policy the user's other models have."""
    if (floats := keras.config.floatx()) != "float32":
        raise InputError(f"enmf computes in float32, but keras.config.floatx() is {floats}")
    policy = keras.config.dtype_policy()  # Keras keeps one for each thread.
    keras.config.set_dtype_policy("float32")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(policy)
