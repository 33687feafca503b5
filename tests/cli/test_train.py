import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf.cli import report
from tests.small import DIM

SMALL = f"--hparams=dim={DIM}"
TRAIN = f"train --data=log.csv {SMALL}"


def fitted(name, log, **settings):
    model = enmf.create(name, **settings)
    model.fit(log, verbose=0)
    return model


def assert_reported(row, model, test, **options):
    expected = enmf.evaluate(model, test, **options)
    assert row[list(expected)].to_dict() == pytest.approx(dict(expected), abs=6e-5)


def test_without_flags_it_shows_lists_on_generated_data(cli):
    done = cli("train")
    assert done.report.loc["enmf-hybrid", "ndcg@10"] > 2 * done.report.loc["mostpopular", "ndcg@10"]
    assert "generated" in done.out
    assert done.out.count("->") == 3


def test_it_can_measure_on_the_latest_items_and_saves_a_model_of_everything(cli):
    done, log = (
        cli(f"{TRAIN} --holdout=last --seed=3 --out=new/m.keras"),
        enmf.Interactions.read("log.csv"),
    )
    train, test = log.split_last()
    assert "by time" in done.err
    assert_reported(
        done.report.loc["enmf-hybrid"],
        fitted("enmf-hybrid", train, dim=DIM, seed=3, holdout="last"),
        test,
    )
    assert_reported(done.report.loc["mostpopular"], fitted("mostpopular", train), test)
    expected = fitted("enmf-hybrid", log, dim=DIM, seed=3, holdout="last").recommend()
    pd.testing.assert_frame_equal(enmf.load("new/m.keras").recommend(), expected)


def test_without_times_it_holds_out_at_random_and_says_so(cli):
    assert "random" in cli(f"{TRAIN} --time_column=none").err


def test_it_measures_a_sample_of_many_users(cli, monkeypatch):
    monkeypatch.setattr(report, "MOST_USERS", 25)
    assert "for 25 users" in cli(TRAIN).err


def test_a_rating_model_is_measured_on_errors_and_on_lists(cli):
    table = cli(f"{TRAIN} --model=biasedmf --min_rating=4").report
    assert list(table.index) == ["biasedmf", "biases", "trending", "mostpopular"]
    assert table.loc["biasedmf"].notna().all()
    assert list(table)[::2] == ["rmse", "mae", "hr@10", "ndcg@10"]
    # Low ratings are tested too.
    train, test = enmf.Interactions.read("log.csv").split_last()
    assert_reported(table.loc["biasedmf"], fitted("biasedmf", train, dim=DIM), test)


def test_validation_and_test_files(cli, rows):
    rest, test = enmf.Interactions.from_frame(rows).split_last()
    for name, part in zip(("train", "valid", "test"), (*rest.split_last(), test), strict=True):
        part.to_frame().to_csv(f"{name}.csv", index=False)
    command = f"train --data=train.csv --validation=valid.csv --test=test.csv {SMALL}"
    done = cli(f"{command} --metrics=recall@5 --norefit --out=m.keras")
    model, valid = enmf.load("m.keras"), enmf.Interactions.read("valid.csv")
    assert_reported(
        done.report.loc["enmf-hybrid"], model, test, exclude=valid, metrics=["recall@5"]
    )
    assert cli(f"{command} --out=all.keras").status == 0
    assert len(enmf.load("all.keras").data.seen) == len(rows)


def test_patience_picks_the_epoch_without_the_test_rows(cli):
    done = cli(f"{TRAIN} --patience=2 --epochs=30 --out=m.keras")
    train, valid = enmf.Interactions.read("log.csv").split_last()[0].split_last()
    history = enmf.LeastSquaresENMF(dim=DIM).fit(train, epochs=30, validation_data=valid, verbose=0)
    losses = history.history["val_loss"]
    best = next(n for n in range(30) if losses[n] <= min(losses[: n + 3])) + 1
    assert f"validation data was {best}\n" in done.err
    assert enmf.load("m.keras").epochs_trained == best


def test_an_untrained_model_replaces_a_file_only_by_force(cli):
    untrained, before = f"{TRAIN} --model=enmf-u --epochs=0", Path("ranker.keras").read_bytes()
    assert "learned nothing" in cli(f"{untrained} --out=ranker.keras").error
    assert Path("ranker.keras").read_bytes() == before
    assert "learned nothing" in cli(f"{untrained} --out=new.keras").err
    assert cli(f"{untrained} --out=ranker.keras --force").status == 0
    assert type(enmf.load("ranker.keras")) is type(enmf.load("new.keras")) is enmf.ENMF


def test_one_row_trains_but_replaces_nothing(cli):
    Path("one.csv").write_text("user,item\nana,tea\n")
    assert cli(f"train --data=one.csv {SMALL} --out=one.keras").status == 0
    assert list(enmf.load("one.keras").data.items) == ["tea"]
    assert "--force" in cli(f"train --data=one.csv {SMALL} --out=ranker.keras").error


def test_load_goes_on_and_tests_only_on_what_is_new(cli, rows, ranker):
    new = rows[rows["user"].isin(["user-1", "user-2"])].replace("^user-", "new-", regex=True)
    pd.concat([new, rows]).to_csv("grown.csv", index=False)
    done = cli("train --data=grown.csv --load=ranker.keras --epochs=2 --out=m.keras")
    assert "for 2 users" in done.err
    model = enmf.load("m.keras")
    assert model.epochs_trained == ranker.epochs_trained + 2
    assert len(model.data.seen) == len(rows) + len(new)
    rows[100:].to_csv("shrunk.csv", index=False)
    assert "leave out --load" in cli("train --data=shrunk.csv --load=ranker.keras").error


def test_side_information(cli):
    command = f"{TRAIN} --model=soreg --epochs=1"
    assert "--side=" in cli(command).error
    Path("trust.csv").write_text("user,trustee\nuser-1,user-2\n")
    assert np.isfinite(cli(f"{command} --side=trust=trust.csv").report.loc["soreg", "rmse"])


def test_a_model_of_ones_own(cli, monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    Path("my_models.py").write_text("import enmf\nclass Mine(enmf.LeastSquaresENMF): pass\n")
    assert "my_models:Mine" in cli(f"{TRAIN} --model=my_models:Mine --out=m.keras").report.index
    assert len(cli("recommend --load=m.keras --model=my_models:Mine --users=user-1").table) == 10


def test_tensorboard_gets_curves_histograms_and_settings(cli):
    from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer

    assert cli(f"{TRAIN} --epochs=3 --logdir=logs").out == cli(f"{TRAIN} --epochs=3").out
    events = EventMultiplexer().AddRunsFromDirectory("logs").Reload()
    (run,) = events.PluginRunToTagToContent("hparams")
    tags = {name: set(found["tensors"]) for name, found in events.Runs().items()}
    assert "settings" in tags[run]
    assert "epoch_loss" in tags[f"{run}/train"]
    assert sum(tag.endswith("/histogram") for tag in tags[f"{run}/train"]) == 2
    assert [one.step for one in events.Tensors(f"{run}/validation", "epoch_ndcg@10")] == [0, 1, 2]


def test_tune_never_sees_the_test_rows_and_prints_flags_for_train(cli, monkeypatch):
    seen, tune = [], enmf.tune

    def spy(model, log, *rest, **options):
        seen.append(log)
        return tune(model, log, *rest, **options)

    monkeypatch.setitem(vars(enmf), "tune", spy)
    done = cli(f"tune --data=log.csv {SMALL} --trials=2 --out=trials.csv")
    assert seen[0].checksum() == enmf.Interactions.read("log.csv").split_last()[0].checksum()
    assert len(pd.read_csv("trials.csv")) == 2
    assert f"dim={DIM}" in done.out
    assert "enmf-hybrid" in cli(f"train --data=log.csv {done.out}").report.index


def test_compare(cli):
    command = f"compare --data=log.csv --hparams=enmf-ls:dim={DIM} --runs=2 --out=c.csv"
    done = cli(f"{command} --models=enmf-ls,mostpopular")
    models = {"enmf-ls": enmf.LeastSquaresENMF(dim=DIM), "mostpopular": "mostpopular"}
    expected = enmf.compare(models, enmf.Interactions.read("log.csv"), runs=2)
    np.testing.assert_allclose(pd.read_csv("c.csv")["mean"], expected["mean"])
    assert all(f"{mean:.4f}" in done.out for mean in expected["mean"])
    assert "soreg failed" in cli(f"{command} --models=enmf-ls,soreg").error
