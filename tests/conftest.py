import os
from pathlib import Path

import hypothesis
import pytest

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


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets that ENMF_TEST_DATA names; without it the test is skipped."""
    folder = os.environ.get("ENMF_TEST_DATA")
    if not folder:
        pytest.skip("set ENMF_TEST_DATA to a folder with the real data sets")
    return Path(folder).resolve()
