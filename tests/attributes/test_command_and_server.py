import io

import pandas as pd
import pytest
from fastapi.testclient import TestClient

from enmf.cli.main import run
from enmf.serving.server.app import create_app
from tests.attributes.catalogue import DAY, START, orders, people, products
from tests.small import DIM

RULES = {"where": {"kind": ["tea", "cocoa"], "price": {"max": 30}}, "max_per": {"brand": 1}}
FLAGS = "--where=kind=tea|cocoa --where=price<=30 --max_per=brand=1"
GUEST = {"club": "tea-club", "age": 30}


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        capfd.readouterr()
        assert run(line.split()) == status, capfd.readouterr().err
        return capfd.readouterr()[status != 0]

    return command


def test_the_flags_give_the_models_lists(cli, models, files):
    model, load = models["blend"], f"--load={files['blend']} {FLAGS}"
    pd.DataFrame([{"user": "a", **GUEST}]).to_csv("people.csv", index=False)
    for line, own in [
        ("recommend --users=user-001", model.recommend("user-001", **RULES)),
        (
            "recommend --user_attributes=people.csv",
            model.recommend_for(user_attributes={"a": GUEST}, **RULES),
        ),
        ("similar --items=item-120", model.similar_items("item-120", **RULES)),
    ]:
        found = pd.read_csv(io.StringIO(cli(f"{line} {load}")))
        assert len(own) > 3 and list(found.iloc[:, 1]) == list(own.iloc[:, 1])
    assert "NAME=VALUE" in cli(f"recommend {load} --where=tea", 1)


def test_train_compare_and_evaluate_report_what_had_no_history(cli):
    rows, last = orders(120).drop(columns="rating"), START + 100 * DAY
    late = [(f"user-{n:03}", f"item-{120 + n % 4}", last) for n in range(20)]
    late += [(f"user-{n}", f"item-00{n % 4}", last) for n in range(200, 220)]
    late = pd.DataFrame(late, columns=rows.columns)
    for name, frame in {"all": pd.concat([rows, late]), "late": late}.items():
        frame.to_csv(f"{name}.csv", index=False)
    products().to_csv("items.csv", index=False)
    people().to_csv("users.csv", index=False)
    data = "--data=all.csv --side=item_attributes=items.csv --side=user_attributes=users.csv"
    data += " --test_from=2024-02-15"
    for line in (
        f"train {data} --hparams=dim={DIM} --out=model.keras --norefit",
        f"compare {data} --models=enmf-hybrid,trending --hparams=enmf-hybrid:dim={DIM} --runs=1",
    ):
        shown = [" ".join(one.split()) for one in cli(line).splitlines()]
        assert any(one.startswith("new items enmf-hybrid 20 4 1.0000") for one in shown)
        assert any(one.startswith("new users trending 20 4") for one in shown)
    shown = cli(
        "evaluate --load=model.keras --test=late.csv --user_attributes=users.csv --metrics=hr@3"
    )
    values = pd.read_csv(io.StringIO(shown)).set_index("metric")["value"]
    assert values["hr@3 (new items)"] == 1 and "hr@3 (new users)" in values


def test_the_server_takes_rules_and_attributes(models, files):
    client, model = TestClient(create_app(str(files["blend"]))), models["blend"]
    guest, some = (
        model.recommend_for(user_attributes={"a": GUEST}, **RULES),
        list(products()["sku"]),
    )
    for path, body, own in [
        ("recommend", {"user": "user-001"}, model.recommend("user-001", **RULES)),
        (
            "recommend",
            {"user": "user-001", "user_attributes": GUEST},
            model.recommend("user-001", **RULES),
        ),
        ("recommend", {"user_attributes": GUEST}, guest),
        ("recommend", {"user": "nobody", "user_attributes": GUEST}, guest),
        ("similar", {"item": "item-120"}, model.similar_items("item-120", **RULES)),
        ("rank", {"user": "user-001", "items": some}, model.rank({"user-001": some}, **RULES)),
    ]:
        answer = client.post(f"/{path}", json=body | RULES).raise_for_status().json()
        assert [one["item"] for one in answer["items"]] == list(own.iloc[:, 1])
    for bad in [
        {"where": {"colour": "red"}},
        {"where": {"price": {"min": [1, 2]}}},
        {"where": {"kind": ["tea"] * 5000}},
        {"max_per": {"brand": 0}},
        {"user_attributes": {"age": [1, "x"]}},
        {"user_attributes": {"club": "x" * 20_000}},
    ]:
        assert client.post("/recommend", json={"history": []} | bad).status_code in (400, 422)
