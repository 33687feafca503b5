import functools
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import tensorflow as tf

import enmf
from enmf.errors import InputError
from enmf.serving.saved_model import Served
from tests.small import DIM, small_log

ODD_IDS = ["0108775015", "007", "7", "NA", "zoë", "=1+1", str(2**53 + 1), "a,b\tc"]
SETTINGS = {
    "enmf-ls": {"dim": DIM},
    "enmf-a": {"dim": DIM, "epochs": 2},
    "mostpopular": {},  # Many ties.
    "itemknn": {"neighbours": 5},  # Sparse, with ties at 0.
    "ease": {},
    "biasedmf": {"dim": DIM},
}


@functools.cache
def trained(name):
    """With odd IDs, and a user and an item that are in the log but not in its training part."""
    rows = small_log().to_frame()
    for role in ("user", "item"):
        rows[role] = rows[role].replace({f"{role}-{n}": odd for n, odd in enumerate(ODD_IDS)})
    log = enmf.Interactions.from_frame(rows, min_rating=2)
    model = enmf.create(name, **SETTINGS[name])
    model.fit(log.take((rows["user"] != "user-20") & (rows["item"] != "item-20")), verbose=0)
    return model


def as_rows(users, items, scores):
    lists = zip(users, items, scores, strict=True)
    rows = [(u, i, s) for u, *row in lists for i, s in zip(*row, strict=True) if i]
    return pd.DataFrame(rows, columns=["user", "item", "score"])


def assert_same_lists(found, expected):
    assert found[["user", "item"]].values.tolist() == expected[["user", "item"]].values.tolist()
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-5)


@pytest.mark.parametrize("name", SETTINGS)
def test_the_graph_gives_the_models_own_lists_and_scores(name):
    model = trained(name)
    served, users = Served(model.ranker(), 10), [*model.data.users, "stranger"]
    for k in (3, 1000):
        answer = served.recommend(users, k)
        items = np.vectorize(bytes.decode)(answer["items"].numpy())
        expected = model.recommend(users, k, on_unknown="popular")
        assert_same_lists(as_rows(users, items, answer["scores"].numpy()), expected)
    assert {u for u, known in zip(users, answer["known"], strict=True) if not known} == {
        "user-20",
        "stranger",
    }

    strangers = ["stranger"] if model.task == "rating" else []
    ids = [*model.data.users, *strangers], [*model.data.items, *strangers]
    pairs = pd.MultiIndex.from_product(ids, names=["user", "item"]).to_frame(index=False)
    answer = served.predict(pairs["user"].tolist(), pairs["item"].tolist())
    expected = model.predict(pairs)
    if model.task == "ranking":  # An export does not hold the ID of a user without rows.
        expected[pairs["user"] == "user-20"] = 0
    np.testing.assert_allclose(answer["score"], expected, atol=1e-5)
    assert not served.predict(["stranger"], ["007"])["known"][0]


WITHOUT_THE_PACKAGE = """
import json, sys
sys.modules.update(dict.fromkeys(["enmf", "baselines", "userreg", "numba"]))
import tensorflow as tf

answers, users = {}, json.loads(sys.argv[1])
for folder in sys.argv[2:]:
    # By graph and session, as TensorFlow Serving loads it.
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], folder)
        default = graph.signature_def["serving_default"]
        wanted = [default.outputs[name].name for name in ("items", "scores")]
        items, scores = session.run(wanted, {default.inputs["user"].name: users})
    eager = tf.saved_model.load(folder).signatures["predict"]
    score = eager(user=tf.constant(users[:1]), item=tf.constant(["007"]))["score"].numpy().item()
    answers[folder] = [[one.decode() for one in row] for row in items], scores.tolist(), score
print(json.dumps(answers))
"""


def test_a_process_without_this_package_gives_the_same_lists(tmp_path):
    names, users = ["enmf-ls", "itemknn", "biasedmf"], [*ODD_IDS, "stranger"]
    for name in names:
        trained(name).export(tmp_path / name, k=5)
    command = [sys.executable, "-c", WITHOUT_THE_PACKAGE, json.dumps(users), *names]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for name in names:
        model, (items, scores, score) = trained(name), json.loads(done.stdout)[name]
        expected = model.recommend(users, 5, on_unknown="popular")
        assert_same_lists(as_rows(users, items, scores), expected)
        pair = pd.DataFrame({"user": users[:1], "item": ["007"]})
        assert score == pytest.approx(model.predict(pair)[0], abs=1e-5)


def test_integer_ids_are_served_as_their_text():
    model = enmf.create("mostpopular")
    model.fit(pd.DataFrame({"user": [1, 1, 2], "item": [2**53 + 1, 5, 5]}), verbose=0)
    served = Served(model.ranker(), 2)
    items = served.serve(["2"])["items"].numpy()
    assert items.tolist() == [[str(2**53 + 1).encode(), b""]]


@pytest.mark.parametrize("name", ["enmf-ls", "biasedmf"])
def test_inner_products_of_the_vectors_are_the_scores(name, tmp_path):
    model = trained(name)
    model.export(tmp_path / "v", "vectors", item_names={"007": "Bond", "gone": "?"})
    users, items = (pd.read_parquet(tmp_path / f"v/{r}_vectors.parquet") for r in ("user", "item"))
    assert set(users["user"]) == set(model.data.users) - {"user-20"}
    assert items.loc[items["item_name"] != "", "item"].tolist() == ["007"]
    products = (np.stack(users["vector"]) @ np.stack(items["vector"]).T).ravel()
    products = model.scale.clip(products) if model.task == "rating" else products
    pairs = users[["user"]].merge(items[["item"]], how="cross")
    np.testing.assert_allclose(products, model.predict(pairs), atol=1e-4)


def test_the_projector_has_one_label_for_each_vector(tmp_path):
    from google.protobuf import text_format
    from tensorboard.plugins.projector import ProjectorConfig

    model = trained("enmf-ls")
    model.export(tmp_path, "projector", item_names={"007": "James\nBond"})
    config = text_format.Parse((tmp_path / "projector_config.pbtxt").read_text(), ProjectorConfig())
    vectors = np.loadtxt(tmp_path / config.embeddings[0].tensor_path)
    labels = (tmp_path / config.embeddings[0].metadata_path).read_text("utf-8").splitlines()[1:]
    assert len(labels) == len(vectors) == model.num_items - 1
    expected = model.embeddings()[1][model.data.items.encode("007")[0]]
    np.testing.assert_allclose(vectors[labels.index("James Bond\t007")], expected, rtol=1e-4)


def test_k_can_be_given_for_each_user():
    served = Served(trained("enmf-ls").ranker(), 10)
    whole, by_row = (
        served.recommend(["007", "7"], k)["items"].numpy().tolist() for k in (3, [1, 3])
    )
    assert by_row == [[whole[0][0], b"", b""], whole[1]]


def test_an_export_replaces_an_earlier_one_but_no_other_files(tmp_path):
    model = trained("enmf-ls")
    model.export(tmp_path / "v", "vectors")
    trained("biasedmf").export(tmp_path / "v", "vectors")
    (tmp_path / "v/notes.txt").write_text("mine")
    before = {file: file.read_bytes() for file in (tmp_path / "v").iterdir()}
    with pytest.raises(InputError, match=r"other files, such as notes\.txt"):
        model.export(tmp_path / "v", "vectors")
    with pytest.raises(InputError, match="is a file"):
        model.export(tmp_path / "v/notes.txt")
    assert {file: file.read_bytes() for file in (tmp_path / "v").iterdir()} == before
    assert [entry.name for entry in tmp_path.iterdir()] == ["v"]


def test_what_cannot_be_exported_is_refused(tmp_path):
    class Doubled(enmf.LeastSquaresENMF):
        def score_pairs(self, users, items):
            return 2 * tf.convert_to_tensor(super().score_pairs(users, items))

    doubled, network = Doubled(dim=DIM), enmf.create("nnmf", dim=DIM, epochs=1)
    for model in (doubled, network):
        model.fit(small_log(), verbose=0)
    for model, format, message in [
        (doubled, "saved_model", "its own way of scoring"),
        (network, "saved_model", "NNMF cannot be exported"),
        (trained("ease"), "vectors", "no user and item vectors"),
        (trained("mostpopular"), "projector", "fewer than two factors"),
        (trained("ease"), "onnx", "format must be one of"),
        (enmf.ENMF(), "saved_model", "has not been trained"),
    ]:
        with pytest.raises(InputError, match=message):
            model.export(tmp_path / "out", format)
    assert not list(tmp_path.iterdir())
