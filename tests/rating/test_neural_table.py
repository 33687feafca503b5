"""The entry point of the UserReg paper's Table 2."""

import pandas as pd

from experiments import userreg_table2
from experiments.runner import stored


def test_every_printed_value_stands_once():
    printed = [value for block in userreg_table2.PRINTED.values() for value in block.values()]
    assert sum(value is not None for value in printed) == 9 + 9 + 13 + 8


def test_a_printed_value_stands_beside_the_split_that_it_comes_from(tmp_path):
    flags = ["--budget=smoke", f"--out_dir={tmp_path}", "--datasets=ml-100k", "--runs=1"]
    assert userreg_table2.main([*flags, "--models=grals,msda-cf"]) == 0
    rows = pd.read_csv(tmp_path / "userreg_table2.csv").set_index(["split", "model"])
    assert len(rows) == 4
    assert rows["value"].between(0.1, 4).all()
    assert rows["paper"].dropna().to_dict() == {("80/20", "msda-cf"): 0.904, ("u1", "grals"): 0.945}


def test_msda_cf_is_labelled_as_a_reconstruction(tmp_path):
    for protocol, block in userreg_table2.PRINTED.items():
        if "msda-cf" in block:
            assert "reconstruction" in stored.find(tmp_path, "msda-cf", protocol).note
