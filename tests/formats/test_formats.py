"""Model files of every released format still open, whole. Never regenerate a released one.

Each folder is a format. Its models were trained on its `log.csv`, which is generated data, and
`lists.csv` has what they recommended when they were saved.
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf.ranking.model_file import FORMAT_VERSION

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("*/*.keras"))
NETWORKS = "ncf", "nnmf", "semrec"


def test_the_present_format_has_samples():
    assert list(HERE.glob(f"{FORMAT_VERSION}/*.keras"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_its_lists_and_trains_on(path):
    model, ranker = enmf.load(path), enmf.Ranker.load(path)
    expected = pd.read_csv(path.with_name("lists.csv")).query("model == @path.stem")
    for answerer in (model, ranker):
        lists = answerer.recommend(expected["user"].unique(), k=3)
        assert lists["item"].tolist() == expected["item"].tolist()
        np.testing.assert_allclose(lists["score"], expected["score"], rtol=1e-3)
    if path.stem not in (*NETWORKS, "bpr", "trustsvd"):
        guests = {"guest": {"item-1": 5, "item-2": 2, "item-3": 4}}
        found, expected = ranker.recommend_for(guests), model.recommend_for(guests)
        pd.testing.assert_frame_equal(found, expected, rtol=1e-4)

    if not model.requires:
        model.fit(enmf.Interactions.read(path.with_name("log.csv")), epochs=1, verbose=0)
        assert model.epochs_trained == 21


def test_all_but_the_networks_answer_without_tensorflow():
    script = """
import sys
import enmf
from enmf.cli.main import run
for path in sys.argv[1:]:
    assert len(enmf.Ranker.load(path).recommend("user-0", k=3)) == 3
for command in ("recommend --history=item-1", "similar", f"predict --data={log}"):
    assert run([*command.split(), f"--load={model}"]) == 0
assert not {"tensorflow", "keras"} & set(sys.modules)
"""
    names = f"log, model = {str(HERE / '1/log.csv')!r}, {str(HERE / '1/enmf-ls.keras')!r}"
    paths = [str(path) for path in FILES if path.stem not in NETWORKS]
    subprocess.run(
        [sys.executable, "-c", names + script, *paths], check=True, stdout=subprocess.PIPE
    )
