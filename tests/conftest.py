import gc
import os
from pathlib import Path

import hypothesis
import pytest

# The tests' programs are tiny: optimising them, or waking threads, costs more than it saves.
os.environ.setdefault(
    "XLA_FLAGS",
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1",
)
for variable in "OPENBLAS_NUM_THREADS", "TF_NUM_INTRAOP_THREADS":
    os.environ.setdefault(variable, "1")

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    # Most examples are seeds, which shrinking cannot simplify, and each may compile a graph.
    phases=[hypothesis.Phase.explicit, hypothesis.Phase.generate],
)
hypothesis.settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # Each full collection would otherwise walk through all of TensorFlow.


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that ENMF_TEST_DATA names; without it the test is skipped."""
    folder = os.environ.get("ENMF_TEST_DATA")
    if not folder:
        pytest.skip("set ENMF_TEST_DATA to a folder with the real data sets")
    return Path(folder).resolve()
