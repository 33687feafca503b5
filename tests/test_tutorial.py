"""The tutorial and the nightly job's page, on a generated export with the tutorial's columns."""

import json
import re
import shlex
from pathlib import Path

import pandas as pd
from fastapi.testclient import TestClient

import enmf
from enmf.cli.main import run
from enmf.interactions import demo
from enmf.serving.server.app import create_app
from tests.small import DIM

DOCS = Path(__file__).parents[1] / "docs"


def follow(page):
    """Run a page's examples in order. Returns the bodies that it sends to a server, by path."""
    text = (DOCS / page).read_text("utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, {})
        for line in code.splitlines() if language == "sh" else ():
            small = [f"--hparams=dim={DIM}"] * (" train " in line and "--model" not in line)
            assert run([*shlex.split(line)[1:], *small]) == 0, line
    return re.findall(r"curl localhost:8000(/\w+) --json '(.*)'", text)


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = demo().to_frame().sort_values("time", ignore_index=True)
    codes, customers = (rows[role].value_counts().index for role in ("item", "user"))
    codes = dict(zip(codes, ["85123A", "71053", "22423", *range(len(codes))], strict=False))
    customers = dict(zip(customers, [17850, 13047, *range(len(customers))], strict=False))
    lines = pd.DataFrame({
        "InvoiceNo": pd.factorize(rows["user"] + (rows["time"] // 10**7).astype(str))[0],
        "StockCode": rows["item"].map(codes),
        "Description": rows["item"].str.upper(),
        "Quantity": [-1 if row % 50 == 0 else 6 for row in rows.index],
        "InvoiceDate": pd.to_datetime(rows["time"], unit="s"),
        "UnitPrice": 2.55,
        "CustomerID": rows["user"].map(customers).astype("Int64").mask(rows.index % 9 == 0),
        "Country": "United Kingdom",
    })  # fmt: skip
    lines[:-20].to_csv("retail.csv", index=False)
    lines[-20:].to_csv("today.csv", index=False)
    Path("launched.csv").write_text("StockCode,Description\nNEW1,JASMINE GREEN TEA\n")

    requests = follow("tutorial.md")
    client = TestClient(create_app("shop.keras"))
    answers = [client.post(path, json=json.loads(body)).json()["items"] for path, body in requests]
    assert [len(answer) for answer in answers] == [5, 10, 3]
    assert all(entry["score"] is not None for entry in answers[2])
    assert "13047" not in enmf.Ranker.load("shop.keras").data.users


def test_the_nightly_jobs_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    past, today = demo().split_last()
    today.to_frame().to_csv("today.csv", index=False)
    model = enmf.LeastSquaresENMF(dim=DIM)
    model.fit(past, verbose=0)
    model.save("shop.keras")
    follow("nightly.md")
    assert set(past.users) - set(enmf.load("shop.keras").data.users) == {"shopper-7"}
