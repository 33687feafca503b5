"""Model files of every released format still open, whole. Never regenerate a released one.

Each folder is a format. Its models were trained on its `log.csv`, which is generated data, and
`lists.csv` has what they recommended when they were saved.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf.core.storage import FORMAT_VERSION

HERE = Path(__file__).parent


def test_the_present_format_has_samples():
    assert list(HERE.glob(f"{FORMAT_VERSION}/*.keras"))


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.keras")), ids=lambda path: path.stem)
def test_a_stored_model_gives_its_lists_and_trains_on(path):
    model = enmf.load(path)
    expected = pd.read_csv(path.with_name("lists.csv")).query("model == @path.stem")
    lists = model.recommend(expected["user"].unique(), k=3)
    assert lists["item"].tolist() == expected["item"].tolist()
    np.testing.assert_allclose(lists["score"], expected["score"], rtol=1e-3)

    if not model.requires:
        model.fit(enmf.Interactions.read(path.with_name("log.csv")), epochs=1, verbose=0)
        assert model.epochs_trained == 21
