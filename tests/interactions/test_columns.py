"""Which column is which: found by name, position and values, or asked."""

import io
import logging

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from enmf.errors import InputError
from enmf.interactions import Interactions, Vocabulary, pair_columns


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (path := tmp_path / "log.csv").write_text(text)
        return Interactions.read(path, **options).to_frame().to_dict("list")

    return read


@pytest.mark.parametrize(
    "header",
    [
        "household_id,ProductKey,review_rating,InvoiceDate,Quantity",
        "ga_user_id,parent_asin,starRating,order_purchase_timestamp,qty_ordered",
        "customer_unique_id,dim_product_key,label,Datum,num_plays",
        "events.user_id,Stock Code,rating_value,clicked_at,click_count",
    ],
)
def test_names_with_a_prefix_or_a_suffix(read, header):
    decoys = "user_session_id,product_category_id,avg_rating,birth_date,ship_date,watch_time"
    text = f"{decoys},{header}\n9,9,9,1990-01-01,1990-01-01,9,ana,tea,4,2025-03-14,2\n"
    expected = {"user": "ana", "item": "tea", "rating": 4, "time": 1741910400, "weight": 2}
    if "Datum" in header:
        text = text.replace("ship_date", "release")
    assert read(text) == {name: [value] for name, value in expected.items()}


def test_a_loose_name_needs_values_that_fit(read, caplog):
    caplog.set_level(logging.INFO, "enmf")
    found = read("user,item,label,age_rating,prep_time,user_created_at\na,x,EMI,PG,35,2020-01-01\n")
    assert read("user,item,value\na,x,19.99\n") == found
    assert list(found) == ["user", "item"]
    assert "user=user (a), item=item (x); not used: label, age_rating" in caplog.text


def test_a_typed_time_column_is_used_under_any_name():
    frame = pd.DataFrame({"user": [1], "item": [2], "wann": pd.to_datetime(["2025-03-14"])})
    assert Interactions.from_frame(frame).times.tolist() == [1741910400]


@pytest.mark.parametrize("names", ["Item No,Product ID", "item,sku", "Item No,Product Name"])
def test_two_columns_that_could_be_the_item_are_a_question(read, names):
    text = f"user,{names}\na,1,tea\na,2,mug\nb,1,pot\n"
    with pytest.raises(InputError, match=r"(?=.*\(1\)).*\(tea\).* could be the item; .* item="):
        read(text)
    assert read(text, item=2)["item"] == ["tea", "mug", "pot"]


@pytest.mark.parametrize(
    "text",
    [
        "user,order_item_id,product_id\na,1,tea\na,2,mug\nb,1,tea\n",
        "user,item_name,product_id\na,x,tea\na,x,mug\nb,x,tea\n",
        "user,book_id,isbn\na,tea,1\na,mug,2\nb,tea,1\n",
    ],
)
def test_no_question_where_the_item_is_plain(read, text):
    assert read(text)["item"] == ["tea", "mug", "tea"]


@pytest.mark.parametrize(
    "text, doubt",
    [
        ("1,2025-02-03 09:00,70\n1,2025-02-04 09:00,71\n", "times"),
        ("1738573200,1,7\n1738573201,1,8\n", "times"),
        ("5,31,701\n2,31,702\n9,32,701\n", "row numbers"),
        ("31,4.5,701\n31,3,702\n", "ratings"),
        ("1,0,0\n0,1,0\n0,0,1\n", "matrix"),
        ("1,0,0,1,1\n0,1,0,1,0\n", "more than four"),
    ],
)
def test_without_a_header_odd_columns_are_a_question(read, text, doubt):
    first = text.split(",")[0]
    frame = pd.read_csv(io.StringIO(text), header=None)
    for call in (lambda: read(text), lambda: Interactions.from_frame(frame)):
        with pytest.raises(InputError, match=rf"{doubt}.* 0 \({first}\).*user=0"):
            call()
    assert read(text, user=0, item=2, time=False)["user"][0] == first


def test_in_an_unusual_order_only_a_time_is_found_without_being_named(read):
    expected = {"user": ["31"], "item": ["701"]}
    assert read("0,31,701,5\n", user=1, item=2) == expected
    assert read("31,1738573200,701,5\n", user=0, item=2) == expected | {"time": [1738573200]}


def test_a_header_of_column_numbers(read):
    text = pd.DataFrame([[7, 8, 5], [7, 9, 4]]).to_csv(index=False)
    with pytest.raises(InputError, match="header=True or header=False"):
        read(text)
    assert read(text, header=True) == {"user": ["7", "7"], "item": ["8", "9"], "rating": [5, 4]}
    assert read(text, header=False)["user"] == ["0", "7", "7"]
    with pytest.raises(InputError, match="user= and item="):
        read(pd.DataFrame([[7, 8], [7, 9]]).to_csv())


def test_any_arrow_stream_is_a_frame():
    items = pa.array(["tea", "mug", None], pa.string_view())
    table = pa.table({"user": pa.array(["a", "b", "b"]).dictionary_encode(), "item": items})
    expected = {"user": ["a", "b"], "item": ["tea", "mug"]}
    for data in (table, table.to_reader(1)):
        assert Interactions.coerce(data).to_frame().to_dict("list") == expected
    assert [column.tolist() for column in pair_columns(table[:2])] == list(expected.values())
    log = Interactions.coerce(table).with_side(item_attributes=pa.table({"id": ["tea"], "x": [1]}))
    assert log.item_features().toarray().tolist() == [[1], [0]]


def test_a_frame_of_mixed_types_and_guests():
    frame = pd.DataFrame({"user": [41.0, np.nan, 7, 7], "item": ["a", "b", 2.0, None]})
    assert Interactions.from_frame(frame).to_frame().to_numpy().tolist() == [[41, "a"], [7, "2"]]


def test_ids_that_lost_their_zeros_are_refused():
    known = Vocabulary(["007", "008", "100"])
    for given in ([7, 8], ["7", "8", "100"], ["100.0"]):
        with pytest.raises(InputError, match="item ID matches"):
            known.require_match(Vocabulary(given), "item")
    for given in (["7", "008"], ["new"]):
        known.require_match(Vocabulary(given), "item")
