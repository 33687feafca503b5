"""What `train`, `tune` and `compare` hold out, print and refuse."""

import re
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import enmf
from tests.small import DIM

SMALL = f"--hparams=dim={DIM}"
SHOP = f"--data=shop.csv {SMALL}"


def baskets(users, each, *, dated, loyal=False, seed=0):
    """Each basket is four of a topic's six items. Unless users are `loyal`, topics are random."""
    rng, rows = np.random.default_rng(seed), []
    for user in range(users):
        topics = [user % 30] * each if loyal else rng.choice(30, each, replace=False)
        for step, topic in enumerate(topics):
            time = 1_704_067_200 + 86_400 * rng.integers(364) if dated else step
            rows += [(f"u{user}", f"t{topic}-{n}", time) for n in rng.choice(6, 4, replace=False)]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


@pytest.fixture
def shop(cli):
    rows = baskets(150, 3, dated=True, loyal=True)
    rows.to_csv("shop.csv", index=False)
    return rows


@pytest.mark.parametrize(("dated", "words"), [(False, "last basket"), (True, "days from 2024-")])
def test_a_basket_that_cannot_be_foretold_scores_as_chance_does(cli, dated, words):
    baskets(400, 4, dated=dated).to_csv("b.csv", index=False)
    command = "train --data=b.csv --model=itemknn --out=ranker.keras"
    done = cli(command)
    assert "ranker.keras was kept" in done.error and words in done.out
    chance = float(re.search(r"Random lists would have ndcg@10 (\S+)", done.out)[1])
    assert done._replace(status=0).report.loc["itemknn", "ndcg@10"] < 1.5 * chance < 0.1
    assert cli(f"{command} --holdout=last").report.loc["itemknn", "ndcg@10"] > 5 * chance


def test_the_future_changes_neither_the_model_nor_the_search(cli, shop):
    later = shop["time"] >= pd.Timestamp("2024-11-01").timestamp()
    other = baskets(300, 4, dated=True, seed=1).replace("^t1", "unseen", regex=True)
    other = other[other["time"] >= shop["time"][later].min()]
    found = []
    for future in (shop[later], other):
        pd.concat([shop[~later], future]).to_csv("shop.csv", index=False)
        command = f"{SHOP} --test_from=2024-11-01"
        assert cli(f"train {command} --norefit --force --out=m.keras").status == 0
        search = cli(f"tune {command} --trials=2 --max_epochs=2 --out=t.csv").out
        lists = enmf.Ranker.load("m.keras").recommend(k=1000).to_csv()
        found.append((search, pd.read_csv("t.csv")["value"].tolist(), lists))
    assert found[0] == found[1]


def test_periods_and_repeats_equal_a_backtest_by_hand(cli, shop):
    done = cli("train --data=shop.csv --model=itemknn --test_from=2024-09-01 --periods=2")
    log, expected, shares = enmf.Interactions.read("shop.csv"), [], []
    for start, end in (("2024-09-01", "2024-10-31"), ("2024-10-31", "2025-01-01")):
        train, test = log.split_at(start)
        test = test if end > "2025" else test.split_at(end)[0]
        model = enmf.create("itemknn")
        model.fit(train.without_idle_ids(), verbose=0)
        both = [enmf.evaluate(model, test, exclude_seen=one) for one in (True, False)]
        expected.append([one["ndcg@10"] for one in both])
        known = np.isin(test.user_codes, train.user_codes).sum()
        shares.append(both[0].counts["repeated_pairs"] / known)
    printed = [float(row.split()[3]) for row in re.findall("^itemknn.*", done.out, re.MULTILINE)]
    assert printed == pytest.approx(np.mean(expected, axis=0), abs=6e-5)
    assert f"{np.mean(shares):.0%} of the held-out items are repeats" in done.out
    new, everything = done.out.split("All items:")
    assert "trending" in new and "buy-again" not in new
    assert "Lead in ndcg@10 over buy-again" in everything and "--noexclude_seen" in everything


def test_a_log_of_nothing_but_repeats_is_measured_on_them(cli, rows):
    pd.concat([rows.assign(time=1), rows.assign(time=2)]).to_csv("same.csv", index=False)
    done = cli("train --data=same.csv --model=buy-again --logdir=logs --out=ranker.keras")
    assert done.status == 0 and "New items" not in done.out and "100% of" in done.out
    command = "evaluate --load=ranker.keras --test=same.csv"
    assert "--noexclude_seen" in cli(command).error
    assert cli(f"{command} --noexclude_seen").table["value"].tolist() == pytest.approx([1, 1])


def test_a_baseline_that_one_period_does_not_allow_is_left_out(cli):
    rows = baskets(30, 3, dated=False)
    rows.assign(time=1_704_067_200 + 86_400 * rows["time"]).to_csv("days.csv", index=False)
    done = cli("train --data=days.csv --model=itemknn --test_from=2024-01-02 --periods=2")
    assert list(done.report.index) == ["itemknn", "mostpopular"]


def test_a_model_with_a_hold_out_of_its_own_is_given_the_kind(cli, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("holding.py").write_text(
        "import enmf\nkinds = []\nclass M(enmf.registry.model_class('mostpopular')):\n"
        "    holdout: str = enmf.setting('auto')\n"
        "    def prepare(self): kinds.append(self.holdout)\n"
    )
    cli("train --data=log.csv --model=holding:M --out=m.keras")
    cli("tune --data=log.csv --model=holding:M --holdout=last")
    cli("compare --data=log.csv --models=holding:M --holdout=random --runs=1")
    cli("train --data=log.csv --model=holding:M --hparams=holdout=period")
    assert __import__("holding").kinds == ["basket", "basket", "last", "random", "period"]


def test_logdir_changes_no_result_and_no_two_runs_share_a_folder(cli, rows):
    for name, part in zip("ab", enmf.Interactions.from_frame(rows).split_last(), strict=True):
        part.to_frame().to_csv(f"{name}.csv", index=False)
    command = "train --data=a.csv --test=b.csv --model=itemknn"
    assert cli(command).out == cli(f"{command} --logdir=l").out == cli(f"{command} --logdir=l").out
    assert len(list(Path("l").glob("itemknn-*"))) == 2
    for data in "ab":
        cli(f"compare --data={data}.csv --test=log.csv --models=trending --runs=1 --logdir=l")
    assert [len(list(run.glob("events.*"))) > 0 for run in Path("l/trending").iterdir()] == [1, 1]


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(Path(path).read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.texts.append(data.strip())


@pytest.mark.parametrize("command", ["train --model=itemknn", "compare --models=itemknn,trending"])
def test_the_report_has_the_printed_figures_and_keeps_text_as_text(cli, shop, command):
    markup = "<img src=x onerror=f()>é&amp;"
    shop.assign(user=markup + shop["user"]).to_csv("shop.csv", index=False)
    names = pd.DataFrame({"item": shop["item"].unique(), "name": f"</style><script>{markup}"})
    names.to_csv("names.csv", index=False)
    done = cli(f"{command} --data=shop.csv --periods=2 --report=r.html --item_names=names.csv")
    page = Page("r.html")
    assert not {"img", "script", "link"} & page.tags and not {"src", "href"} & page.attributes
    assert names["name"][0] in page.texts and any(x.startswith(f"{markup}u") for x in page.texts)
    value, margin = re.search(r"^itemknn +(\S+) +(?:\+- )?(\S+)", done.out, re.MULTILINE).groups()
    assert page.texts[page.texts.index(value) + 1] == f"± {margin}"
    assert len({text for text in page.texts if re.match("Held out: the .*\\d$", text)}) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--holdout=basket --periods=2", "--periods has no use"),
        ("--test=log.csv --test_from=2024-06-01", "--test_from has no use"),
        ("--test_from=soon", "a date such as"),
        ("--holdout=period --time_column=none", "--time_column"),
        ("--periods=10000", "too few or too close"),
        ("--report=r.txt", "must end in .html"),
        ("--item_names=log.csv", "without --report"),
    ],
)
def test_mistakes(cli, flags, message):
    for command in ("train", "compare"):
        assert message in cli(f"{command} --data=log.csv {flags}").error
