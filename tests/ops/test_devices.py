"""What differs on a GPU, with the CPU standing in: its forms, its rounding and its memory."""

import contextlib
import logging

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import enmf
from baselines.ranking import expo_mf
from baselines.rating.neural import contractive
from enmf import ops
from enmf.cli.main import run
from enmf.core import batches
from enmf.interactions import generate
from enmf.kernels.masks import dropout_masks
from enmf.ops import block_solvers, devices, dispatch, edges, recipes, search
from tests.forms import xla
from tests.small import DIM, small_log

LOG = small_log()
PAIRS = LOG.to_frame()[["user", "item"]]
seeds = st.integers(0, 2**31)


@pytest.fixture
def gpu():
    with dispatch.assuming(accelerator=True):
        yield


@contextlib.contextmanager
def rounded_to_tf32():
    """Every float32 matrix product keeps ten bits of its factors, whatever the switch says."""

    def rounded(values):
        if (values := tf.convert_to_tensor(values)).dtype != tf.float32:
            return values
        bits = tf.bitwise.bitwise_and(tf.bitcast(values, tf.int32) + (1 << 12), -(1 << 13))
        return values + tf.stop_gradient(tf.bitcast(bits, tf.float32) - values)

    def rounding(product):
        return lambda a, b, *more, **named: product(rounded(a), rounded(b), *more, **named)

    from tensorflow.python.ops import gen_math_ops

    with pytest.MonkeyPatch.context() as patch:
        for name in ("mat_mul", "batch_mat_mul_v2", "batch_mat_mul_v3"):
            patch.setattr(gen_math_ops, name, rounding(getattr(gen_math_ops, name)))
        # A shared function's trace would miss the rounding, or keep it for later tests.
        for module, name in [(expo_mf, "_block"), (contractive, "_with_gradient")]:
            shared = getattr(module, name)
            fresh = tf.function(shared.python_function, shared.input_signature, autograph=False)
            patch.setattr(module, name, fresh)
        assert tf.matmul([[1.0001]], [[1.0]]) == 1 == tf.constant([[[1.0001]]]) @ tf.ones([1, 1, 1])
        yield


@pytest.mark.parametrize("name", enmf.registry.MODELS)
def test_every_model_stays_finite_under_tf32(name, gpu):
    kind = enmf.registry.model_class(name)
    samples = "burn_in" in kind.declared  # These fail where the catalogue is below their rank.
    for items in (20, 60, 200) if samples else (20,):
        model = enmf.create(name, **{"dim": DIM} if "dim" in kind.declared and not samples else {})
        model.compile(run_eagerly=True, jit_compile=False)
        log = generate(30, items, 10 * items, groups=2, relations=True)
        with rounded_to_tf32():
            history = model.fit(log, epochs=4 if samples else 1, verbose=0).history
            assert np.isfinite([*history["loss"], *model.predict(log.to_frame())]).all()


def test_tf32_is_off_while_a_model_computes_and_only_then(gpu):
    is_on, seen = tf.config.experimental.tensor_float_32_execution_enabled, []
    model = enmf.create("biases")
    model.compile(run_eagerly=True, jit_compile=False)
    watch = keras.callbacks.LambdaCallback(
        on_epoch_end=lambda *_: seen.append(model.ranker() and is_on())
    )
    model.fit(LOG, epochs=1, callbacks=[watch], verbose=0)
    assert (seen, is_on()) == ([False], True)


def test_lists_are_exact_under_tf32(gpu, monkeypatch):
    with devices.on_cpu():
        model = enmf.LeastSquaresENMF(dim=DIM)
        model.fit(LOG, verbose=0)
        expected = model.recommend(k=5)
    with rounded_to_tf32():
        assert_frame_equal(model.recommend(k=5), expected, check_exact=True)

    switch, best = [], search._best
    is_on = tf.config.experimental.tensor_float_32_execution_enabled
    monkeypatch.setattr(search, "_FEWEST_SCORES", 0)
    monkeypatch.setattr(search, "_best", lambda *given: switch.append(is_on()) or best(*given))
    assert_frame_equal(model.recommend(k=5), expected, atol=1e-6)
    assert switch == [False]


@given(seeds, st.integers(1, 40), st.sampled_from([0, 0.5, 1]))
def test_both_forms_of_the_search_agree(seed, k, allowed_share):
    rng = np.random.default_rng(seed)
    # Small integers add up exactly, so that both see the same ties.
    users, items = (rng.integers(-2, 3, (n, DIM)).astype(np.float32) for n in (9, 30))
    excluded = ops.Cells.from_pairs(*np.nonzero(rng.random((9, 30)) < rng.random((9, 1))), (9, 30))
    wanted = ops.Candidates(k, excluded, rng.random(30) < allowed_share, rng.integers(9, size=12))
    asked = rng.integers(9, size=12)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_SCORES_PER_BLOCK", 150)
        found = search.search_on_device(users, items, asked, wanted)
    assert_array_equal(found, ops.ItemIndex(items).search(users, asked, wanted))


@given(seeds, st.floats(0, 0.99), st.booleans())
def test_a_recipe_makes_what_the_host_would(seed, rate, weighted):
    rng = np.random.default_rng(seed)
    cells = ops.Cells.from_pairs(
        *np.nonzero(rng.random((9, 90)) < rng.random((9, 1)) - 0.2), (9, 90)
    )
    matrix = recipes.Matrix(cells, rng.random(len(cells) if weighted else 1, np.float32))
    members, key = rng.permutation(9)[: rng.integers(1, 10)].astype(np.int32), rng.integers(2**32)

    def load():
        return matrix.rows(members), recipes.dropout_masks(key, members, DIM, rate)

    with recipes.deferring():
        found, mask = map(recipes.made, load())
    expected, expected_mask = load()
    assert_array_equal(found[:2], expected[:2])
    real = expected.columns >= 0
    assert_array_equal(real * found.values.numpy(), real * expected.values)
    assert_array_equal(mask, expected_mask)


def test_masks_drop_at_their_rate_and_independently():
    first, second = (dropout_masks(key, np.arange(4000), 64, 0.3) for key in (6, 7))
    assert np.mean(first == 0) == pytest.approx(0.3, abs=0.004)
    assert first.mean() == pytest.approx(1, abs=0.005)
    for a, b in ((first, second), (first[1:], first[:-1]), (first[:, 1:], first[:, :-1])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.01
    assert np.abs(np.corrcoef(first.T) - np.eye(64)).max() < 0.08


@pytest.mark.parametrize("name", ["enmf-a", "enmf-social"])
def test_enmf_learns_the_same_from_members_alone_without_waiting(name, monkeypatch):
    on_cpu, on_gpu = (enmf.create(name, dim=DIM, batch_size=20, dropout=0.3) for _ in range(2))
    on_cpu.fit(LOG, epochs=2, verbose=0)
    uploads, waits = [], []
    monkeypatch.setattr(batches, "tensor_of", lambda x: uploads.append(x) or tf.constant(x))
    watch = keras.callbacks.LambdaCallback(on_train_batch_end=lambda *_, **__: waits.append(1))
    with dispatch.assuming(accelerator=True):
        on_gpu.compile(jit_compile=True)
        on_gpu.fit(LOG, epochs=2, callbacks=[watch], verbose=0)
    assert_allclose(on_gpu.predict(PAIRS), on_cpu.predict(PAIRS), atol=1e-4)
    assert max(one.size for one in uploads) == 20
    assert not any(one.dtype == np.int32 for one in uploads)
    assert len(waits) == 2


@pytest.mark.parametrize("name", ["enmf-ls", "userreg", "enmf-u"])
def test_a_step_adds_no_floats_in_place(name):
    model = enmf.create(name, dim=DIM)
    model.fit(LOG, epochs=0, verbose=0)
    with dispatch.assuming(accelerator=True), recipes.deferring():
        step = batches.Step(model, batch := next(iter(model.batches().source)), on_device=True)
        function = tf.function(step.__call__, jit_compile=True, autograph=False)
        program = function.experimental_get_compiler_ir(*step.tensors(batch))(stage="hlo")
    scatters = [line for line in program.splitlines() if " scatter(" in line]
    adding = [line for line in scatters if "= f32" in line and "ResourceScatterUpdate" not in line]
    assert not adding
    assert bool(scatters) == (name == "enmf-u")


@settings(max_examples=5)
@given(seeds, st.sampled_from([0, 1e-12, 1, 1e12]))
def test_scattered_sums_do_not_depend_on_the_order(seed, size):
    rng = np.random.default_rng(seed)
    terms, places = np.float32(size * rng.normal(size=(500, 3))), rng.integers(-1, 4, 500)
    with dispatch.assuming(accelerator=True):
        add = xla(lambda terms, places: edges.scattered_sums(terms, places, 4))
        found, backwards = add(terms, places), add(terms[::-1], places[::-1])
    assert_array_equal(found, backwards)
    assert_allclose(found, [terms[places == at].sum(0, float) for at in range(4)], rtol=1e-6)


def out_of_memory(*_):
    raise tf.errors.ResourceExhaustedError(None, None, "OOM when allocating tensor")


@pytest.mark.parametrize("earlier_epochs", [0, 2])
def test_a_job_too_large_for_the_gpu_trains_on_the_cpu(earlier_epochs, monkeypatch, caplog):
    expected, model = (enmf.LeastSquaresENMF(dim=DIM) for _ in range(2))
    for one in (expected, model) if earlier_epochs else ():
        one.fit(LOG, epochs=earlier_epochs, verbose=0)
    expected.fit(LOG, epochs=2, verbose=0)
    monkeypatch.setattr(block_solvers, "conjugate_gradients", out_of_memory)
    with dispatch.assuming(accelerator=True), caplog.at_level(logging.WARNING, "enmf"):
        model.compile(jit_compile=True)
        model.fit(LOG, epochs=2, verbose=0)
    assert "does not fit on the GPU, so it trains on the CPU" in caplog.text
    assert model.epochs_trained == earlier_epochs + 2
    assert_array_equal(model.predict(PAIRS), expected.predict(PAIRS))


def test_a_job_too_large_for_the_cpu_is_one_line(monkeypatch, capfd):
    monkeypatch.setattr(ops, "improve_rows", out_of_memory)
    assert run(["train", f"--hparams=dim={DIM}"]) == 1
    assert capfd.readouterr().err.splitlines()[-1].startswith("error: out of memory")


def test_a_gpu_that_is_hidden_does_not_turn_xla_on(monkeypatch):
    hidden = [tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")]
    monkeypatch.setattr(tf.config, "list_physical_devices", lambda *_: hidden)
    model = enmf.ENMF()
    with dispatch.assuming(accelerator=False):
        model.compile()
    assert model.jit_compile is False


def test_loss_scaling_is_left_out_as_all_is_in_float32():
    plain, scaled = (enmf.ENMF(dim=DIM) for _ in range(2))
    plain.compile(keras.optimizers.SGD(0.1))
    scaled.compile(keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1)))
    for model in (plain, scaled):
        model.fit(LOG, epochs=2, verbose=0)
    assert_array_equal(scaled.predict(PAIRS), plain.predict(PAIRS))


@pytest.mark.skipif(dispatch.has_accelerator(), reason="it needs a machine without a GPU")
@pytest.mark.parametrize(
    ("flag", "has_driver", "status", "words"),
    [
        ("auto", True, 0, "could not load CUDA"),
        ("gpu", True, 1, "could not load CUDA"),
        ("gpu", False, 1, "sees no GPU"),
        ("cpu", True, 0, "Training on the CPU"),
    ],
)
def test_the_command_names_its_device(flag, has_driver, status, words, monkeypatch, capfd):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(devices.shutil, "which", lambda _: has_driver)
    assert run(["train", "--model=mostpopular", f"--device={flag}"]) == status
    notes = capfd.readouterr().err
    assert words in notes
    assert ("CUDA" in notes) == ("CUDA" in words)
