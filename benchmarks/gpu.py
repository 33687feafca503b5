"""A GPU against the CPU kernels: equal results, repeatability, time and memory.

Without a GPU, the same TensorFlow forms are compiled by XLA for the CPU, on a smaller log.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import tensorflow as tf
from scipy import sparse

import enmf
from benchmarks.datasets import generated_20m
from benchmarks.harness import markdown, median_seconds, timed_fit
from enmf.interactions import Interactions, generate
from enmf.kernels.search import Candidates, ItemIndex
from enmf.ops import devices
from enmf.ops.dispatch import has_accelerator
from enmf.ops.search import search_on_device

_MODELS = ("enmf-ls", "enmf-u", "userreg", "userreg-bayes")
_EPOCHS, _PAIRS = 4, 100_000

_METHOD = f"""Each model has its default settings and {_EPOCHS} epochs. An epoch's time is the
median of those after the first; a whole fit includes the set-up and XLA's compilation. The
difference is the root mean square of the differences in {_PAIRS:,} scores, over the scores'
standard deviation. The signs of singular vectors may differ between devices, and a sampler's draws
then differ too. Adagrad's first steps magnify rounding.
A model repeats if a second fit gives the same weights, bit for bit.
"""


def report(data_dir: Path, out_dir: Path) -> str:
    if has_accelerator():
        log, where = generated_20m(), f"The device is {devices.describe()}."
    else:
        log = generate(10_000, 2_000, 1_000_000, groups=100, side=False)
        where = "**No GPU was present.** The device is XLA on the same CPU."
    fits = pd.DataFrame(_fits(name, log) for name in _MODELS)
    lines = [f"{where} The log is generated, and has {len(log):,} rows.\n", markdown(fits)]
    return "\n".join([*lines, _lists(log), _implicit(log), _METHOD])


def _fits(name: str, log: Interactions) -> dict[str, str]:
    pairs = log.take(np.random.default_rng(0).choice(len(log), _PAIRS, replace=False)).to_frame()
    with devices.on_cpu():
        timed_fit(enmf.create(name), log, 2)  # Loads the kernels.
        cpu_fit, cpu_epoch = timed_fit(reference := enmf.create(name), log, _EPOCHS)
        expected = reference.predict(pairs)
    if has_accelerator():
        tf.config.experimental.reset_memory_stats("GPU:0")
    fit, epoch = timed_fit(model := _compiled(name), log, _EPOCHS)
    peak = tf.config.experimental.get_memory_info("GPU:0")["peak"] if has_accelerator() else None
    timed_fit(again := _compiled(name), log, _EPOCHS)
    difference = np.sqrt(np.mean((model.predict(pairs) - expected) ** 2)) / expected.std()
    return {
        "Model": name,
        "Difference": f"{difference:.1e}",
        "Repeats": "yes"
        if all(map(np.array_equal, model.weights, again.weights, strict=True))
        else "no",
        "Epoch, kernels": f"{cpu_epoch:.3g} s",
        "Epoch, device": f"{epoch:.3g} s",
        "Fit, kernels": f"{cpu_fit:.3g} s",
        "Fit, device": f"{fit:.3g} s",
    } | ({} if peak is None else {"Peak on the device": f"{peak / 1e9:.2f} GB"})


def _compiled(name: str) -> Any:
    model = enmf.create(name)
    model.compile(jit_compile=True)
    return model


def _lists(log: Interactions) -> str:
    model = enmf.LeastSquaresENMF()
    model.fit(log, epochs=_EPOCHS, verbose=0)
    (users, items), wanted = model.factor_arrays(), Candidates(10, model.data.seen)
    index, everyone = ItemIndex(items), np.arange(len(users))
    searches = (
        lambda: index.search(users, everyone, wanted),
        lambda: search_on_device(users, items, everyone, wanted),
    )
    with devices.exact_products():
        kernel, device = (median_seconds(search, repeats=3) for search in searches)
        same = np.mean(np.all(searches[0]().items == searches[1]().items, axis=1))
    return (
        f"Everyone's top 10 takes {kernel:.3g} s in the kernel and {device:.3g} s in TensorFlow, "
        f"and {same:.2%} of the lists are the same.\n"
    )


def _implicit(log: Interactions) -> str:
    try:
        from implicit import gpu
        from implicit.gpu.als import AlternatingLeastSquares
    except ImportError:
        gpu = None
    if not (gpu and gpu.HAS_CUDA):
        return "implicit's ALS for CUDA is not installed.\n"
    ones = np.ones(len(log), np.float32)
    matrix = sparse.csr_matrix((ones, (log.user_codes, log.item_codes)), log.shape)

    def fit(sweeps: int) -> float:
        return median_seconds(
            lambda: AlternatingLeastSquares(64, iterations=sweeps).fit(matrix, show_progress=False),
            repeats=3,
        )

    whole = fit(_EPOCHS)
    sweep = (fit(_EPOCHS + 10) - whole) / 10
    return f"implicit's ALS for CUDA takes {whole:.3g} s for a fit, and {sweep:.3g} s a sweep.\n"
