import functools
import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import enmf
from data import catalogue, splits
from enmf import registry
from enmf.interactions import generate
from enmf.selection.watching import Watch
from experiments import enmf_figure5, enmf_figure9, enmf_table4, enmf_table5, search
from experiments.runner import cache, measuring, one_run, stored, versions, workers
from experiments.runner.cells import Measured
from experiments.runner.documents import Bold, as_latex, as_markdown
from experiments.runner.protocols import Protocol
from experiments.runner.tables import Table
from tests.selection.toy import Toy
from tests.small import DIM, small_log

CIAO = Protocol("ciao", "paper")
TOY = "tests.selection.toy:Toy"


@pytest.fixture
def log(monkeypatch):
    """What the catalogue loads, under any name."""
    log = generate(60, 240, 900, groups=4, side=False)
    monkeypatch.setattr(catalogue, "load", lambda name, folder: log)
    return log


@pytest.fixture
def trained(monkeypatch):
    """The recipe and the data of each run that is not taken from the cache."""
    calls, run_once = [], one_run.run_once

    def spy(recipe, parts, *arguments, **options):
        calls.append((recipe, parts))
        return run_once(recipe, parts, *arguments, **options)

    monkeypatch.setattr(one_run, "run_once", spy)
    return calls


@pytest.fixture
def run(tmp_path, log):
    def run(*flags, experiment=enmf_table4.EXPERIMENT, status=0):
        start = [f"--out_dir={tmp_path}", "--datasets=ciao", "--models=mostpopular"]
        assert experiment.main([*start, *flags]) == status
        frame = pd.read_csv(tmp_path / f"{experiment.name}.csv", dtype={"note": str})
        frame = frame.fillna({"note": ""})
        return frame.groupby("model", sort=False).head(1).set_index("model")

    return run


@pytest.fixture
def store(tmp_path):
    return lambda model, **fields: stored.update(tmp_path / "settings", model, CIAO, **fields)


@pytest.mark.parametrize("split", ["paper", "time"])
def test_a_cell_is_the_test_result_of_the_protocol(run, log, split):
    row = run(f"--split={split}", "--runs=1").loc["mostpopular"]
    train, validation, test = splits.ranking_split("ciao", log, split)
    model = enmf.create("mostpopular")
    model.fit(train.concat(validation) if split == "paper" else train, verbose=0)
    expected = enmf.evaluate(model, test, exclude=validation, metrics=["hr@50"])["hr@50"]
    assert row["value"] == pytest.approx(expected)
    assert (row["paper"], row["note"]) == (0.1047, "1 of 5 runs")


def test_rating_runs_have_their_own_splits(run, log):
    blocks = {Protocol("yelp", "80/20"): {"globalmean": 1.0}}
    table = Table(name="table", title="A table", blocks=blocks, metrics=["mae"])
    row = run("--datasets=yelp", "--models=globalmean", "--runs=2", experiment=table).iloc[0]
    halves = [log.split_random(0.2, seed) for seed in (0, 1)]
    errors = pd.Series([abs(test.ratings - train.ratings.mean()).mean() for train, test in halves])
    assert [row["value"], row["std"]] == pytest.approx([errors.mean(), errors.std()], rel=1e-3)


def test_a_killed_run_keeps_what_it_finished(run, trained, monkeypatch, tmp_path):
    spy = one_run.run_once

    def killed_later(*arguments, **options):
        if len(trained) == 2:
            raise KeyboardInterrupt
        return spy(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(one_run, "run_once", killed_later)
        flags = [f"--out_dir={tmp_path}", "--datasets=ciao", "--models=mostpopular"]
        assert enmf_table4.main(flags) == 130
    shown = run("--cached_only", f"--models=mostpopular,{TOY}")
    assert shown["note"].tolist() == ["2 of 5 runs", "not run"]
    assert run()["runs"].item() == len(trained) == 5


def test_the_cache_follows_settings_data_seed_and_code(run, store, trained, monkeypatch, tmp_path):
    def trains(*flags):
        before = len(trained)
        run(f"--models={TOY}", "--runs=1", *flags)
        return len(trained) > before

    store(TOY, settings={"epochs": 1})
    assert [trains(), trains(), trains("--seed=1"), trains("--rerun")] == [True, False, True, True]
    store(TOY, settings={"epochs": 2})
    assert trains()
    monkeypatch.setattr(catalogue, "load", lambda name, folder: small_log())
    assert trains()
    monkeypatch.setattr(versions, "version_of", lambda model: "edited")
    assert "from earlier code" in run(f"--models={TOY}", "--runs=1", "--any_version")["note"].item()
    assert [trains(), trains()] == [True, False]
    for path in tmp_path.glob("cache/runs/*"):
        path.write_bytes(path.read_bytes()[:100])
    assert trains()


def test_a_version_follows_the_code_that_a_run_uses_and_no_other(monkeypatch):
    def version_after_adding(line, path):
        def edited(file):
            return read(file) + line * file.as_posix().endswith(path)

        read = Path.read_bytes
        with monkeypatch.context() as patch:
            patch.setattr(Path, "read_bytes", edited)
            patch.setattr(versions, "_source", functools.cache(reread(path)))
            return versions.version_of(registry.model_class("bpr"))

    def reread(path):
        return lambda file: (source.__wrapped__ if file.as_posix().endswith(path) else source)(file)

    source, unedited = versions._source, versions.version_of(registry.model_class("bpr"))
    used = "kernels/simd.py", "evaluation/metrics.py", "ranking/defaults.py", "runner/one_run.py"
    assert len({unedited, *(version_after_adding(b"x = 1", path) for path in used)}) == 5
    unused = "cli/train.py", "baselines/ranking/conv_ncf.py", "kernels/subgraphs.py"
    assert {version_after_adding(b"x = 1", path) for path in unused} == {unedited}
    assert version_after_adding(b"# A comment.", "ranking/bpr.py") == unedited


def test_runs_side_by_side_give_the_same_table(run, store, trained, tmp_path):
    store(TOY, settings={"limit": 0.0})
    flags = f"--models=mostpopular,{TOY}", "--runs=2", "--notimes", "--rerun"
    together = run(*flags, "--jobs=2", status=1)
    assert not trained and together.loc[TOY, "note"].startswith("failed: training diverged")
    assert "minutes of processor time" in (tmp_path / "enmf_table4.md").read_text()
    pd.testing.assert_frame_equal(together, run(*flags, status=1))


def test_a_process_that_dies_is_a_clear_error():
    with pytest.raises(enmf.InputError, match="fewer --jobs"):
        list(workers.side_by_side(os._exit, [1], processes=1))


def test_runs_that_measure_speed_stay_alone(run, store, trained):
    store(TOY, settings={"epochs": 2})
    run(f"--models={TOY}", "--runs=2", "--jobs=2", experiment=enmf_table5.EXPERIMENT)
    assert len(trained) == 2


def test_a_time_from_other_cores_is_measured_again(run, store, trained, monkeypatch):
    store(TOY, settings={"epochs": 2})
    counts = []
    for cores, experiment in ("1", enmf_figure5), ("2", enmf_table5), ("2", enmf_table5):
        monkeypatch.setattr(cache, "hardware", functools.partial(str, cores))
        run(f"--models={TOY}", experiment=experiment.EXPERIMENT)
        counts.append(len(trained))
    assert counts == [1, 2, 2]


def test_a_copied_cache_gives_the_same_table_without_training(run, trained, tmp_path):
    flags = "--models=mostpopular,enmf-ls", "--runs=2"
    first = run(*flags)
    shutil.copytree(tmp_path / "cache/runs", tmp_path / "elsewhere/runs")
    pd.testing.assert_frame_equal(run(*flags, f"--cache_dir={tmp_path / 'elsewhere'}"), first)
    assert len(trained) == 4 and 0 <= first.loc["enmf-ls", "p_value"] <= 1


def test_a_failed_cell_is_written_beside_the_others(run, store, tmp_path):
    store(TOY, settings={"limit": 0.0})
    rows = run(f"--models=mostpopular,{TOY}", "--runs=2", status=1)
    assert rows["value"].notna().tolist() == [True, False]
    assert rows.loc[TOY, "note"].startswith("failed: training diverged")
    assert "failed: training diverged" in (tmp_path / "enmf_table4.md").read_text()


def test_a_reduction_is_named_and_the_full_budget_undoes_it(run, store, trained):
    store(TOY, settings={"epochs": 1}, reduction="1 epoch of 2", full={"epochs": 2}, runs=1)
    assert run(f"--models={TOY}")["note"].item() == "1 epoch of 2; 1 of 5 runs"
    assert run(f"--models={TOY}", "--budget=full")["note"].item() == ""
    assert [recipe.settings["epochs"] for recipe, _ in trained] == [1] + [2] * 5
    assert "chosen on the paper split" in run(f"--models={TOY}", "--split=time")["note"].item()


def test_a_published_schedule_runs_once_and_stands_beside_the_reduced_one(
    run, store, trained, tmp_path
):
    store(TOY, settings={"epochs": 1}, reduction="1 epoch of 2", full={"epochs": 2})
    blocks, in_full = {CIAO: {"mostpopular": None, TOY: 0.5}}, {CIAO: [TOY]}
    table = Table(name="table", title="A", blocks=blocks, metrics=["hr@50"], in_full=in_full)
    run(f"--models={TOY}", "--cached_only", experiment=table)
    assert (tmp_path / "table.md").read_text().count("not run") == 2

    rows = run(f"--models=mostpopular,{TOY}", "--runs=2", experiment=table)
    assert [r.settings["epochs"] for r, _ in trained if r.kind is Toy] == [1, 1, 2]
    assert "Published schedule" in (tmp_path / "table.md").read_text()
    whole = run(f"--models={TOY}", "--runs=1", "--budget=full", experiment=table)
    assert rows["published_schedule"].dropna().to_dict() == whole["value"].to_dict()
    assert len(trained) == 5


def test_a_killed_published_schedule_goes_on_from_its_checkpoint(run, store, monkeypatch, tmp_path):
    def killed_at_the_third(watch, epoch, logs=None):
        epochs.append(epoch)
        if epochs == [0, 1, 2]:
            raise KeyboardInterrupt
        record(watch, epoch, logs)

    epochs, record = [], Watch.on_epoch_end
    monkeypatch.setattr(Watch, "on_epoch_end", killed_at_the_third)
    monkeypatch.setattr(one_run, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    store("enmf-ls", settings={"dim": DIM}, full={"epochs": 4})
    flags = "--datasets=ciao", "--models=enmf-ls", "--runs=1", "--budget=full"
    assert enmf_table4.main([f"--out_dir={tmp_path}", *flags]) == 130
    resumed = run(*flags).iloc[0]
    assert epochs == [0, 1, 2, 2, 3] and "not timed" in resumed["note"]
    assert resumed["value"] == run(*flags, "--rerun")["value"].item()


def test_an_untimed_run_never_gives_a_time(run, store, trained):
    store(TOY, settings={"epochs": 9})
    flags, table5 = [f"--models={TOY}", "--runs=1"], enmf_table5.EXPERIMENT
    run(*flags, "--notimes")
    assert run(*flags)["seconds"].isna().all()
    assert run(*flags, "--notimes", experiment=table5)["value"].isna().all()
    assert run(*flags, experiment=table5)["value"].item() > 0
    assert len(trained) == 3


def test_convergence_is_the_first_epoch_near_the_best():
    values = [0.5, 0.98, 0.995, 1.0, 0.9]
    curve = [{"epoch": n, "seconds": 10 + 2 * n, "ndcg@100": v} for n, v in enumerate(values, 1)]
    assert enmf_table5.convergence(Measured(None, [measuring.Run(curve=curve)])) == (2, 3, 16)


def test_a_curve_runs_as_far_as_its_search_and_thins_out(run, store, tmp_path):
    store(TOY, settings={"epochs": 2}, curve={"2": 0.3, "50": 0.2})
    run(f"--models={TOY}", experiment=enmf_figure5.EXPERIMENT)
    epochs = set(pd.read_csv(tmp_path / "enmf_figure5.csv")["epoch"])
    assert {*range(1, 21), 50} <= epochs
    assert 35 < len(epochs) < 45


def test_the_original_loss_borrows_its_twins_epochs(run, store, trained, tmp_path):
    for model in ("enmf-original", "enmf-u"):
        store(model, settings={"dim": DIM, "epochs": 9})
    run("--models=enmf-original,enmf-u", experiment=enmf_table5.EXPERIMENT)
    table = pd.read_csv(tmp_path / "enmf_table5.csv")
    values = table.pivot(index="metric", columns="model", values="value")
    each, epochs, total = values["enmf-original"][list(enmf_table5.QUANTITIES)]
    assert [recipe.settings["epochs"] for recipe, _ in trained] == [4, 9]
    assert epochs == values["enmf-u"]["epochs_to_converge"]
    assert total == pytest.approx(each * epochs, rel=1e-5)
    assert "4 epochs were timed" in table["note"].iloc[0]


def test_a_sweep_never_touches_test_data(run, store, trained, log):
    store("enmf-ls", settings={"dim": DIM, "epochs": 1})
    run("--models=enmf-ls", experiment=enmf_figure9.EXPERIMENT)
    train, validation, _ = splits.ranking_split("ciao", log)
    used = {(parts.train.checksum(), parts.test.checksum()) for _, parts in trained}
    assert used == {(train.checksum(), validation.checksum())}
    assert [recipe.settings["dropout"] for recipe, _ in trained] == [0.9, 0.7, 0.5, 0.3, 0.1, 0]


def test_searched_settings_are_stored_and_then_used(run, store, trained, log, tmp_path):
    path = store(TOY, note="kept")
    flags = [f"--out_dir={tmp_path}", "--datasets=ciao", f"--models={TOY}", "--max_epochs=2"]
    before = len(Toy.fits)
    for trials in (2, 3):
        assert search.main([*flags, f"--trials={trials}", "--space=x=0.1:0.5:log,limit=1|2"]) == 0
    train = splits.ranking_split("ciao", log).train
    assert [len(model.data.seen) for model in Toy.fits[before:]] == [len(train)] * 3
    assert len(pd.read_csv(path.with_name("ciao.paper.csv"))) == 3
    assert run(f"--models={TOY}", "--runs=1")["note"].item() == "kept; 1 of 5 runs"
    assert trained[0][0].settings == json.loads(path.read_text())["paper"]["settings"]
    assert str(tmp_path) not in path.read_text() + (tmp_path / "enmf_table4.md").read_text()


def test_printed_ri_follows_from_the_printed_values(run, tmp_path):
    run("--models=mostpopular,convncf,enmf-a", "--cached_only")
    text = (tmp_path / "enmf_table4.md").read_text()
    assert "(+67.96%)" in text
    assert "(+5.90%)" in text


@pytest.mark.parametrize(("proposed", "mark"), [("enmf-ls", r"\*\*"), ("mostpopular", "†")])
def test_marks_tell_better_from_worse(run, store, tmp_path, monkeypatch, proposed, mark):
    monkeypatch.setattr(catalogue, "load", lambda name, folder: small_log())
    store("enmf-ls", settings={"dim": DIM})
    blocks = {CIAO: dict.fromkeys(["mostpopular", "enmf-ls"])}
    table = Table(name="t", title="T", blocks=blocks, metrics=["ndcg@10"], proposed=[proposed])
    run("--models=mostpopular,enmf-ls", "--runs=1", experiment=table)
    assert re.findall(r"\.\d{4}(†|\\\*\\\*)", (tmp_path / "t.md").read_text()) == [mark]


@given(st.text("ab \n\\`*_[]<>|~&$%#{}^=", min_size=1))
def test_text_never_becomes_markup(text):
    plain = " ".join(text.split())
    assert re.sub(r"\\(.)", r"\1", as_markdown(text)) == plain
    assert not re.search(r"[`*_\[\]<>|~&$\n]", re.sub(r"\\.", "", as_markdown(text)))
    commands = r"\\text[a-z]+\{\}|\\[&%$#_{}]|\{[\[*]\}"
    assert not re.search(r"[\\&%$#_{}~^<>|\[*\n]", re.sub(commands, "", as_latex(text)))
    assert as_latex(Bold(text)) == rf"\textbf{{{as_latex(text)}}}"
