import logging

import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import enmf
from enmf import InputError, hparams
from enmf.selection.watching import spaced_epochs
from tests.selection.toy import Toy, toy_split
from tests.small import DIM, small_log


def tune(model=Toy, data=None, **options):
    return enmf.tune(model, *(data or toy_split()), **{"metric": "ndcg@200", **options})


def test_it_starts_at_the_defaults_and_finds_the_known_best():
    result = tune(trials=16)
    assert result.trials.loc[0, "x"] == 0.6
    assert result.settings["x"] == pytest.approx(0.3, abs=0.05)
    assert result.settings["epochs"] == 4
    assert result.value == result.trials["value"].max() == result.curve[4]
    assert "pruned" in set(result.trials["state"])


def test_a_trial_past_its_best_stops_unless_epochs_are_fixed():
    tune(trials=1)
    assert Toy.fits[-1].epochs_trained < 24
    assert tune(Toy(epochs=24), trials=1).settings["epochs"] == 24
    assert Toy.fits[-1].epochs_trained == 24
    assert tune(trials=1, max_epochs=3).settings["epochs"] == 3


def test_a_given_setting_stays_fixed_even_at_its_default():
    result = tune(Toy(x=0.6), trials=3, space={"limit": [0.7, 0.8]})
    assert {model.x for model in Toy.fits[-3:]} == {0.6}
    assert set(result.trials["limit"][1:]) <= {0.7, 0.8}


def test_diverged_trials_do_not_end_the_search_even_if_the_first_is_one():
    result = tune(Toy(limit=0.5), trials=8)
    assert result.trials.loc[0, "state"] == "failed"
    assert "diverged" in result.trials.loc[0, "note"]
    assert len(result.trials) == 8
    assert result.settings["x"] <= 0.5
    with pytest.raises(InputError, match=r"every trial .* diverged"):
        tune(Toy(limit=-1), trials=2)


@pytest.mark.parametrize(("name", "metric"), [("enmf-a", "ndcg@10"), ("biasedmf", "rmse")])
def test_the_result_trains_a_model_of_the_reported_value(name, metric):
    train, validation = small_log().split_last()
    result = enmf.tune(name, train, validation, trials=2, settings={"dim": DIM}, max_epochs=4)
    model = enmf.create(name, **hparams.parse(result.hparams))
    model.fit(train, verbose=0)
    assert result.metric == metric
    assert model.evaluate(validation, return_dict=True)[metric] == pytest.approx(result.value)


def test_its_own_validation_part_is_not_trained_on():
    log = small_log()
    enmf.tune(Toy, log, trials=1, max_epochs=1)
    assert len(Toy.fits[-1].data.seen) == len(log) - len(log.users)


def test_on_its_own_validation_part_only_a_clear_gain_replaces_the_defaults():
    noise = enmf.tune("enmf-ls", small_log(), settings={"dim": DIM}, trials=6)
    assert noise.value < noise.trials["value"].max()
    usual = enmf.LeastSquaresENMF(dim=DIM).get_config()
    assert enmf.create("enmf-ls", **hparams.parse(noise.hparams)).get_config() == usual
    train, test = (part.to_frame().assign(time=n) for n, part in enumerate(toy_split()))
    catalogue = pd.DataFrame({"user": 99, "item": range(200), "time": 0})
    clear = tune(Toy(x=0.3), data=[pd.concat([catalogue, train, test])], trials=1)
    assert clear.settings["epochs"] < 24 and clear.value == clear.trials["value"].max()


def test_a_killed_search_resumes_as_if_nothing_had_happened(tmp_path):
    def kill(row):
        if row["trial"] == 2:
            raise KeyboardInterrupt

    path = tmp_path / "what? 100%.db"
    with pytest.raises(KeyboardInterrupt):
        tune(trials=7, storage=path, on_trial=kill)
    before = len(Toy.fits)
    resumed = tune(trials=7, storage=path)
    assert len(Toy.fits) == before + 4
    assert [file.name for file in tmp_path.iterdir()] == [path.name]
    whole = tune(trials=7)
    pd.testing.assert_frame_equal(*(r.trials.drop(columns="seconds") for r in (resumed, whole)))
    assert resumed.curve == whole.curve

    for changed, options in {
        "training data": {"data": toy_split(shift=1)},
        "metric": {"metric": "hr@10"},
        "fixed settings": {"settings": {"limit": 0.9}},
        "model": {"model": "mostpopular"},
    }.items():
        with pytest.raises(InputError, match=f"differs in its {changed}"):
            tune(storage=path, **options)


def test_another_file_is_not_taken_for_storage(tmp_path):
    (path := tmp_path / "clicks.csv").write_text("user,item\n" * 50)
    with pytest.raises(InputError, match="cannot keep a search"):
        tune(storage=path)
    assert path.read_text() == "user,item\n" * 50


def test_it_logs_for_tensorboard_and_is_otherwise_silent(tmp_path, caplog):
    verbosity = optuna.logging.get_verbosity()
    logging.getLogger("optuna").addHandler(caplog.handler)
    try:
        tune(trials=2, logdir=tmp_path)
    finally:
        logging.getLogger("optuna").removeHandler(caplog.handler)
    assert not caplog.records
    assert optuna.logging.get_verbosity() == verbosity
    tags = EventAccumulator(str(tmp_path / "trial-001")).Reload().Tags()["tensors"]
    assert {"loss", "validation/ndcg@200", "best/ndcg@200", "_hparams_/session_start_info"} <= set(
        tags
    )


def test_a_timeout_leaves_at_least_the_first_trial():
    assert len(tune(trials=50, timeout=1e-9).trials) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trials": 0}, "trials must be"),
        ({"trials": None}, "trials must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"metric": "rmse"}, "no metric"),
        ({"settings": {"limt": 1}}, "did you mean limit"),
        ({"space": {"y": [1]}}, "no setting y"),
        ({"space": {"x": enmf.Range(0, 2)}}, "cannot search x"),
        ({"space": {"x": []}}, "cannot search x"),
        ({"space": {"x": [0.1]}, "settings": {"x": 0.2}}, "both fixed and searched"),
        ({"settings": {"epochs": 2}, "max_epochs": 3}, "max_epochs has no use"),
        ({"model": 3}, "expected a model"),
        ({"model": "biasedmf", "metric": None}, "^BiasedMF predicts ratings"),
    ],
)
def test_mistakes_are_refused_before_any_training(options, message):
    before = len(Toy.fits)
    with pytest.raises(InputError, match=message):
        tune(**options)
    assert len(Toy.fits) == before


@given(st.integers(1, 2000), st.integers(1, 30))
def test_checks_are_few_and_include_the_last_epoch(epochs, count):
    due = spaced_epochs(epochs, count)
    assert len(due) <= count
    assert 1 <= min(due) <= max(due) == epochs
