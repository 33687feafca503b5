"""`fit` on two logical devices, and on two workers, against one process."""

import contextlib
import json

import pytest
from numpy.testing import assert_allclose, assert_array_equal

import enmf
from tests.distributed.cases import CASES
from tests.distributed.processes import finished

pytestmark = pytest.mark.xdist_group("strategies")


def run(folder, kind, count):
    folders = [folder / str(place) for place in range(count)]
    finished(*(["-m", "tests.distributed.cases", kind, one] for one in folders))
    return [(json.loads((one / "report.json").read_text()), one / "results") for one in folders]


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    return run(tmp_path_factory.mktemp("devices"), "devices", 1)


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    return run(tmp_path_factory.mktemp("workers"), "workers", 2)


@pytest.mark.parametrize("name", CASES)
def test_every_replica_reaches_the_result_of_one_process(devices, workers, name, tmp_path):
    alone = CASES[name](contextlib.nullcontext, tmp_path)
    for report, _ in devices + workers:
        assert report["replicas"] == 2
        weights, history = report[name]
        for found, expected in zip(weights, alone.get_weights(), strict=True):
            assert_allclose(found, expected, atol=2e-3 * abs(expected).max())
        assert history.keys() == alone.history.history.keys()
        assert_allclose(history["loss"], alone.history.history["loss"], rtol=1e-4)


def test_the_workers_agree_exactly(workers):
    assert workers[0][0] == workers[1][0]


def test_workers_resume_from_the_chiefs_checkpoint(workers):
    for report, _ in workers:
        assert len(report["resumed_with_callbacks_that_write"][1]["loss"]) == 5 - 3


def test_only_the_chief_writes(workers):
    chief, other = ({path.name for path in folder.iterdir()} for _, folder in workers)
    assert {"best.keras", "logs", "log.csv", "exported", "least_squares.keras"} <= chief
    assert other == set()


@pytest.mark.parametrize("name", ["least_squares", "trust_links"])
def test_a_saved_model_opens_without_a_strategy(devices, workers, name):
    for report, folder in (devices[0], workers[0]):
        model = enmf.load(folder / f"{name}.keras")
        assert_array_equal(model.get_weights()[0], report[name][0][0])
        assert len(model.recommend("user-0", k=3)) == 3


def test_what_cannot_be_shared_is_refused_by_all(devices, workers):
    assert all("BPR trains on one device" in one["other model"] for one, _ in devices + workers)
    assert all("differ in their data" in one["other data"] for one, _ in workers)
