import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enmf
from enmf.cli import blocks

RECOMMEND = "recommend --load=ranker.keras"


def assert_same(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-5)


def test_everyones_lists_come_in_blocks(cli, ranker, monkeypatch):
    sizes, recommend = [], enmf.Ranker.recommend

    def counted(model, users, **options):
        sizes.append(len(users))
        return recommend(model, users, **options)

    expected = ranker.recommend(k=3)
    monkeypatch.setattr(blocks, "ROWS", 50)
    monkeypatch.setattr(enmf.Ranker, "recommend", counted)
    assert_same(cli(f"{RECOMMEND} --k=3").table, expected)
    assert sizes == [16, 16, 16, 12]


def test_all_filters_apply_together(cli, ranker):
    users, allowed = ["user-2", "user-1"], [f"item-{n}" for n in range(20)]
    Path("allow.txt").write_text("\n".join(allowed))
    pairs = ranker.recommend(users, k=2, items=allowed[2:], exclude_seen=False)
    pairs[["user", "item"]].to_csv("pairs.csv", index=False)
    done = cli(
        f"{RECOMMEND} --users=user-2,user-1 --items_file=allow.txt --exclude=item-0,item-1,gone "
        "--exclude_pairs=pairs.csv --noexclude_seen"
    )
    options = {"items": allowed[2:], "exclude": pairs, "exclude_seen": False}
    assert_same(done.table, ranker.recommend(users, **options))
    assert "'gone'" in done.err


@pytest.mark.parametrize(
    "text",
    [
        "green tea\nmug, large\n007\n",
        '\ufeffProduct ID\r\ngreen tea\r\n"mug, large"\r\n\r\n007\r\n',
        "stock;sku\n0;green tea\n0;mug, large\n0;007\n",
    ],
)
def test_files_of_ids(cli, text):
    items = ["green tea", "mug, large", "007"]
    model = enmf.create("mostpopular")
    model.fit(pd.DataFrame({"user": ["ana"] * 4 + ["bob"], "item": [*items, "7", "x"]}), verbose=0)
    model.save("m.keras")
    Path("ids.csv").write_bytes(text.encode())
    listed = cli("recommend --load=m.keras --users=bob --items_file=ids.csv").table
    assert sorted(listed["item"]) == sorted(items)


def test_unknown_users(cli, ranker, monkeypatch):
    monkeypatch.setattr(blocks, "ROWS", 1)
    users, command = ["user-1", "zoe"], f"{RECOMMEND} --users=user-1,zoe"
    done = cli(command)
    assert "'zoe'" in done.error
    assert done.out == ""
    for choice in ("popular", "skip"):
        done = cli(f"{command} --on_unknown={choice}")
        assert_same(done.table, ranker.recommend(users, on_unknown=choice))
        assert "1 of 2 users" in done.err
    assert cli(f"{RECOMMEND} --users=zoe --on_unknown=skip").out == "user,item,score,rank\n"


def test_recent_items(cli, ranker):
    expected = ranker.recommend("user-1", recent=["item-1", "item-2"])
    assert_same(cli(f"{RECOMMEND} --users=user-1 --recent=item-1,item-2").table, expected)
    assert "one user" in cli(f"{RECOMMEND} --recent=item-1").error


def test_new_people(cli, ranker, rater, monkeypatch):
    monkeypatch.setattr(blocks, "ROWS", 1)
    expected = ranker.recommend_for({"guest": ["item-1", "item-2"]})
    assert_same(cli(f"{RECOMMEND} --history=item-1,item-2").table, expected)
    Path("new.csv").write_text("user,item,rating\nzoe,item-1,5\nzoe,item-2,1\nyan,item-3,4\n")
    for name, model in (("ranker", ranker), ("rater", rater)):
        done = cli(f"recommend --load={name}.keras --histories=new.csv")
        assert_same(done.table, model.recommend_for(pd.read_csv("new.csv")))
    assert "--histories" in cli("recommend --load=rater.keras --history=item-1").error


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("item-1::Tea, green::x\nitem-2::=Mug::y\n", ""),
        ('id,title\nitem-1,"Tea, green"\nitem-2,=Mug\n', ""),
        ("price;Product Name;SKU\n1;Tea, green;item-1\n2;=Mug;item-2\n", ""),
        ("item;name;short\nitem-1;a;Tea, green\nitem-2;b;=Mug\n", "--name_column=short"),
    ],
)
def test_item_names(cli, text, flag):
    Path("names.csv").write_text(text)
    done = cli(
        f"similar --load=ranker.keras --items=item-1 --among=item-2,item-3 {flag}",
        "--item_names=names.csv",
    )
    table = done.table.set_index("similar")
    assert table["similar_name"].to_dict() == {"item-2": "'=Mug", "item-3": ""}
    assert set(table["item_name"]) == {"Tea, green"}
    assert "38 of 40 items have no name" in done.err


def test_similar(cli, ranker):
    assert_same(cli("similar --load=ranker.keras --k=2").table, ranker.similar_items(k=2))
    expected = ranker.similar_users("user-1", exclude=["user-2"])
    assert_same(cli("similar --load=ranker.keras --users=user-1 --exclude=user-2").table, expected)


def test_predict_keeps_every_row_in_order(cli, ranker, rater):
    pairs = pd.DataFrame({"user": ["user-2", "zoe", "user-2"], "item": ["item-1"] * 3})
    pairs.set_axis(["who", "what"], axis=1).to_csv("pairs.csv", index=False, sep=";")
    flags = "--data=pairs.csv --user_column=who --item_column=what"
    assert_same(
        cli(f"predict --load=rater.keras {flags}").table, pairs.assign(score=rater.predict(pairs))
    )
    assert "'zoe'" in cli(f"predict --load=ranker.keras {flags}").error
    assert cli(f"predict --load=ranker.keras {flags} --on_unknown=empty --out=p.parquet").out == ""
    (score,) = ranker.predict(pairs[:1])
    np.testing.assert_array_equal(pd.read_parquet("p.parquet")["score"], [score, np.nan, score])


def test_predict_gives_intervals(cli, rows):
    model = enmf.create("userreg-bayes", dim=7, history_dim=8, attributes=False, epochs=4)
    model.fit(rows, verbose=0)
    model.save("m.keras")
    found = cli("predict --load=m.keras --data=log.csv --interval=0.8").table
    expected = model.predict_interval(rows, 0.8)
    np.testing.assert_allclose(found[["score", "lower", "upper"]], expected, rtol=1e-5)


def test_evaluate(cli, ranker):
    test = ranker.recommend(k=8).query("rank == 3 or rank == 8")[["user", "item"]]
    test.to_csv("test.csv", index=False)
    command = "evaluate --load=ranker.keras --test=test.csv --metrics=recall@5,mrr@5"
    assert dict(cli(command).table.values) == pytest.approx({"recall@5": 1 / 2, "mrr@5": 1 / 3})
    assert cli(f"{command} --per_user").table["recall@5"].tolist() == [0.5] * ranker.num_users
    assert "--norefit" in cli("evaluate --load=ranker.keras --data=log.csv").error


def test_a_tilde_is_the_home_folder(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    cli(f"{RECOMMEND} --k=1 --out=~/lists.csv")
    assert len(pd.read_csv("home/lists.csv")) == 60


def test_export(cli):
    Path("names.csv").write_text("item,name\nitem-1,Tea\n")
    cli("export --load=ranker.keras --format=vectors --item_names=names.csv --out=v")
    names = pd.read_parquet("v/item_vectors.parquet").set_index("item")["item_name"]
    assert names["item-1"] == "Tea"


def test_models(cli):
    assert [line.split()[0] for line in cli("models").out.splitlines()[1:]] == list(
        enmf.registry.MODELS
    )
    described = cli("models enmf-a").out
    assert all(name in described for name in enmf.ENMF.declared)
    assert "alternating" in next(line for line in described.split("\n") if line[:8] == "batching")


def test_long_work_shows_its_progress_on_standard_error(cli, monkeypatch):
    monkeypatch.setattr("enmf.support.progress.SECONDS_BETWEEN_LINES", 0)
    monkeypatch.setattr("enmf.interactions.reading.delimited.CHUNK_CHARACTERS", 5000)
    monkeypatch.setattr("enmf.cli.blocks.ROWS", 200)
    trained = cli("train --data=log.csv --hparams=dim=8").err
    assert re.search(r"^Read [1-9]\d+ rows$", trained, re.MULTILINE)
    assert "Epoch 12 of 12: loss" in trained
    listed = cli("recommend --load=ranker.keras")
    assert "Done 40 of 60, about " in listed.err
    assert len(listed.table) == 600
