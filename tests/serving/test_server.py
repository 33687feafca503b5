"""The HTTP server: in this process, and once as the command with two workers."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import given, settings
from hypothesis import strategies as st

import enmf
from enmf.cli.main import run
from enmf.serving.server import app as server
from enmf.serving.server.messages import MOST_BYTES
from tests.small import DIM, small_log

pytestmark = pytest.mark.xdist_group("server")
LOG = small_log()
USERS, ITEMS = list(LOG.users), list(LOG.items)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    models = {
        "enmf-ls": enmf.create("enmf-ls", dim=DIM),
        "userreg": enmf.create("userreg", dim=DIM),
    }
    for name, model in models.items():
        model.fit(LOG, verbose=0)
        model.save(folder / f"{name}.keras")
    return folder, models


@pytest.fixture(scope="module")
def client(models):
    return TestClient(server.create_app(str(models[0] / "enmf-ls.keras")))


def scored(lists, column="item"):
    return [{"item": i, "score": s} for i, s in zip(lists[column], lists["score"], strict=True)]


def test_the_lists_are_the_models_own(client, models):
    def post(path, **body):
        return client.post(path, json=body).raise_for_status().json()

    model, user, some = models[1]["enmf-ls"], USERS[0], ITEMS[:3]
    filters = {"k": 4, "items": ITEMS[2:30], "exclude": ITEMS[5:9]}
    for body, expected in [
        ({"user": user}, model.recommend(user, **filters)),
        (
            {"user": user, "exclude_seen": False},
            model.recommend(user, exclude_seen=False, **filters),
        ),
        ({"user": 7, "on_unknown": "popular"}, model.recommend(7, on_unknown="popular", **filters)),
        ({"history": some}, model.recommend_for({"guest": some}, **filters)),
        ({"user": user, "history": some}, model.recommend(user, recent=some, **filters)),
    ]:
        assert post("/recommend", **body, **filters) == {"items": scored(expected)}
    lists = [{"user": one, "items": scored(model.recommend(one, **filters))} for one in USERS[:2]]
    assert post("/recommend", users=USERS[:2], **filters) == {"lists": lists}
    similar = model.similar_items(some[0], **filters)
    assert post("/similar", item=some[0], **filters) == {"items": scored(similar, "similar")}
    ranked = [*scored(model.rank({user: some})), {"item": "new", "score": None}]
    assert post("/rank", user=user, items=["new", *some]) == {"items": ranked}


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ('{"user": "stranger"}', 422, "'stranger' is not in the training data"),
        ('{"user": "user-0", "k": 1001}', 422, "k: .* 1000"),
        ('{"user": "user-0", "kk": 1}', 422, "kk: "),
        ('{"users": [%s]}' % ",".join(["1"] * 1001), 422, "users: .* 1000"),  # noqa: UP031
        ('{"history": {"item-1": NaN}}', 422, "history: "),
        ("{}", 422, "give user, users, history or"),
        ("{", 422, "JSON"),
        (" " * MOST_BYTES + "{}", 413, "limit of 1,048,576 bytes"),
    ],
    ids=range(8),
)
def test_a_bad_request_names_its_cause(client, body, status, cause):
    answer = client.post("/recommend", content=body, headers={"content-type": "application/json"})
    assert answer.status_code == status
    assert re.search(cause, answer.json()["detail"])


ids = (
    st.sampled_from([*USERS[:2], *ITEMS[:2], " ", "\ud800", "\0", 2**70])
    | st.integers()
    | st.text()
)
values = ids | st.none() | st.booleans() | st.lists(ids, max_size=3)
values |= st.dictionaries(st.sampled_from(ITEMS) | st.text(), st.floats(), max_size=3)
fields = st.sampled_from(["user", "users", "history", "recent", "item", "items", "exclude", "k"])


@settings(max_examples=150)
@given(
    st.sampled_from(["/recommend", "/similar", "/rank"]),
    st.dictionaries(fields, values, max_size=2),
)
def test_no_request_is_a_server_error(client, path, body):
    content = json.dumps({"on_unknown": "popular"} | body if path == "/recommend" else body)
    answer = client.post(path, content=content, headers={"content-type": "application/json"})
    assert answer.status_code in (200, 422)


def test_a_token_guards_all_but_health_and_the_description(models):
    client = TestClient(server.create_app(str(models[0] / "userreg.keras"), token="s3cret"))
    body, right = {"history": {ITEMS[0]: 5}}, {"Authorization": "Bearer s3cret"}
    for headers in ({}, {"Authorization": "Bearer s3cre"}):
        assert client.post("/recommend", json=body, headers=headers).status_code == 401
    assert [client.get(path).status_code for path in ("/health", "/docs", "/metrics")] == [
        200,
        200,
        401,
    ]
    assert client.post("/recommend", json=body, headers=right).status_code == 200
    counted = client.get("/metrics", headers=right).text
    assert 'enmf_requests_total{path="/recommend",status="401"} 2.0' in counted


def test_another_address_needs_a_token(models, capsys, monkeypatch):
    monkeypatch.delenv("ENMF_TOKEN", raising=False)
    assert run(["serve", f"--load={models[0]}/userreg.keras", "--host=0.0.0.0"]) == 1
    assert "set ENMF_TOKEN or --token_file" in capsys.readouterr().err


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.05)
    raise TimeoutError


def test_a_replaced_file_is_taken_up_and_a_bad_one_is_not(models, tmp_path, monkeypatch):
    def lists():
        return client.post("/recommend", json={"user": USERS[0]}).json()["items"]

    monkeypatch.setattr(server, "SECONDS_BETWEEN_LOOKS", 0.01)
    first, second = models[1].values()
    first.save(path := tmp_path / "m.keras")
    with TestClient(server.create_app(str(path))) as client:
        path.write_bytes(path.read_bytes()[:500])
        wait_for(lambda: client.get("/health").json()["newer_file_failed"])
        assert lists() == scored(first.recommend(USERS[0]))
        second.save(path)
        wait_for(lambda: client.get("/health").json()["model"] == "UserReg")
        assert lists() == scored(second.recommend(USERS[0]))


@pytest.mark.skipif(os.name != "posix", reason="sends a signal")
def test_the_command_serves_from_two_workers_and_logs_no_history(models):
    command = [
        sys.executable,
        "-m",
        "enmf",
        "serve",
        "--load=enmf-ls.keras",
        "--port=0",
        "--workers=2",
    ]
    with subprocess.Popen(command, cwd=models[0], stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]

            def ask(host):
                body, options = (
                    {"history": [ITEMS[0], "a secret"]},
                    {"trust_env": False, "timeout": 120},
                )
                return httpx.post(f"{url}/recommend", json=body, headers={"host": host}, **options)

            with ThreadPoolExecutor(3) as pool:
                answers = list(pool.map(ask, ["localhost"] * 5 + ["shop.example"]))
            assert [answer.status_code for answer in answers] == [200] * 5 + [400]
            counted = httpx.get(f"{url}/metrics", trust_env=False, timeout=120).text
            assert 'path="/recommend",status="200"} 5.0' in counted
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.stderr.read() == ""
    assert process.returncode == 0
