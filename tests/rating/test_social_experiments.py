"""What the UserReg paper's Tables 1 and 3 and Figure 1 write, on generated data."""

import pandas as pd

from experiments import userreg_figure1, userreg_table1, userreg_table3
from experiments.runner import stored
from experiments.runner.protocols import Protocol


def smoke(module, folder, *flags):
    assert module.main(["--budget=smoke", f"--out_dir={folder}", *flags]) == 0
    return pd.read_csv(folder / f"{module.EXPERIMENT.name}.csv")


def test_table_1_counts_the_data(tmp_path):
    yelp = smoke(userreg_table1, tmp_path).set_index(["dataset", "metric"]).loc["yelp"]
    assert yelp.loc["interactions", ["value", "paper"]].tolist() == [1600, 198_379]


def test_table_3_has_each_model_under_its_own_data_set(tmp_path):
    frame = smoke(userreg_table3, tmp_path, "--models=soreg,hetemf,biases", "--runs=1")
    assert frame[["dataset", "model", "paper"]].dropna().to_numpy().tolist() == [
        ["filmtrust", "soreg", 0.838],
        ["yelp", "hetemf", 1.28],
    ]
    assert len(frame) == 4
    assert (frame[["value", "seconds"]] > 0).all(axis=None)


def test_the_reconstructions_are_labelled(tmp_path):
    for model in ("hetemf", "dsr"):
        assert "reconstruction" in stored.find(tmp_path, model, Protocol("yelp", "80/20")).note


def test_figure_1_has_both_panels(tmp_path):
    times, sweep = (rows for _, rows in smoke(userreg_figure1, tmp_path).groupby("panel"))
    assert times["model"].tolist() == ["biasedmf", "svd++", "userreg"]
    assert (times["seconds"] > 0).all()
    assert sweep["x"].tolist() == [0, 0.3]
    assert sweep["value"].is_unique
    assert (tmp_path / "userreg_figure1.png").stat().st_size > 10_000
