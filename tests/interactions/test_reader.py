"""Files as people and programs write them give the clean file's log, or one clear line."""

import bz2
import csv
import gzip
import io
import lzma
import os
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from enmf.errors import InputError
from enmf.interactions import Interactions, read_table
from enmf.interactions.reading import delimited, ids

FUZZ_RUNS = int(os.environ.get("ENMF_FUZZ_RUNS", 80))
HEADER = "user,item,rating,time\n"
BODY = "007,tea,4.5,1704189600\n7,mug,3,1710502200\nzoë,tea,2.5,1706778000\n007,mug,5,1704189660\n"
CLEAN = HEADER + BODY
ROWS = {
    "user": ["007", "7", "zoë", "007"],
    "item": ["tea", "mug", "tea", "mug"],
    "rating": [4.5, 3, 2.5, 5],
    "time": [1704189600, 1710502200, 1706778000, 1704189660],
}


@pytest.fixture
def write(tmp_path):
    def write(content, name="log.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    return lambda content, name="log.csv", **options: rows(write(content, name), **options)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 60)
    monkeypatch.setattr(ids, "WAITING_IDS", 3)


def rows(path, **options):
    return Interactions.read(path, **options).to_frame().to_dict("list")


def as_csv(**columns):
    return pd.DataFrame({**ROWS, **columns}).to_csv(index=False)


@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize("sep", [",", ";", "\t", "|", " ", "::", ", ", " ; ", "   "])
def test_separators(read, sep, header):
    assert read((header + BODY).replace(",", sep)) == ROWS


SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": "\ufeff" + CLEAN,
    "bom without header": "\ufeff" + BODY,
    "no last line end": CLEAN.strip(),
    "header spelling": "Customer ID,movieId,STARS,Time_Stamp\n" + BODY,
    "typed header": "user_id:token,item_id:token,rating:float,timestamp:float\n" + BODY,
    "column order": pd.DataFrame(ROWS).iloc[:, ::-1].to_csv(index=False),
    "frame index": pd.DataFrame(ROWS).to_csv(),
    "extra columns": as_csv(title='two\nlines, "quoted"', user_name="x"),
    "title": "Shop export, all users\n\nMade:,2024-05-01\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n7,", "\n\n  \n,,,\n7,") + ",,,\n\n",
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n "),
    "quotes": pd.DataFrame(ROWS).to_csv(index=False, quoting=csv.QUOTE_ALL),
    "spaces and quotes": CLEAN.replace(",tea,", ', "tea" ,'),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "repeated header": CLEAN.replace("\nzoë", "\n" + HEADER + "zoë"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas without header": BODY.replace(",", ";").replace(".", ","),
    "quoted decimal commas": as_csv(rating=["4,5", "3", "2,5", "5"]),
    "milliseconds": as_csv(time=[time * 1000 for time in ROWS["time"]]),
    "float seconds": as_csv(time=np.array(ROWS["time"], float)),
}


@pytest.mark.parametrize("name", SAME)
def test_same_as_the_clean_file(read, name):
    assert read(SAME[name]) == ROWS


@pytest.mark.parametrize("suffix, module", [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert read(packed, f"log.csv.{suffix}") == ROWS
    with pytest.raises(InputError, match="damaged"):
        read(packed[:-20], f"log.csv.{suffix}")


def test_zip(tmp_path):
    with zipfile.ZipFile(tmp_path / "log.zip", "w") as archive:
        archive.writestr("export/log.csv", CLEAN)
    assert rows(tmp_path / "log.zip") == ROWS


def test_encoding_is_asked_for_and_obeyed(read):
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(InputError, match="encoding="):
            read(CLEAN.encode(encoding))
        assert read(CLEAN.encode(encoding), encoding=encoding) == ROWS
    with pytest.raises(InputError, match="not a known text encoding"):
        read(CLEAN, encoding="utf-9")


def test_parquet_keeps_types(tmp_path, write):
    path = tmp_path / "log.parquet"
    frame = pd.DataFrame(ROWS).astype({"item": "category"})
    frame.assign(time=pd.to_datetime(frame["time"], unit="s", utc=True)).to_parquet(path)
    assert Interactions.read(path).checksum() == Interactions.read(write(CLEAN)).checksum()
    frame.assign(user=[2**53 + 1, 2**53, 3, 4]).to_parquet(path)
    assert rows(path)["user"] == [2**53 + 1, 2**53, 3, 4]
    frame.assign(user=[1, 2, None, 4]).to_parquet(path)
    assert rows(path)["user"] == [1, 2, 4]
    frame.assign(user=[Decimal(f"{n}.000000000") for n in (41, 0, 100, 7)]).to_parquet(path)
    assert rows(path)["user"] == [41, 0, 100, 7]
    frame.assign(rating=[1, 2, np.inf, 4]).to_parquet(path)
    with pytest.raises(InputError, match="row 3, column 'rating'"):
        rows(path)


def test_xlsx(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("log")
    for row in (["Shop export"], [], list(ROWS)):
        sheet.append(row)
    for user, item, rating, time in zip(*ROWS.values(), strict=True):
        sheet.append([user, item, rating, pd.Timestamp(time, unit="s").to_pydatetime()])
    sheet["A4"], sheet["A5"] = 7, 7
    sheet["A4"].number_format = "000"
    book.save(path := tmp_path / "log.xlsx")
    assert rows(path) == ROWS

    book.copy_worksheet(sheet)["C6"] = "good"
    book.save(path)
    with pytest.raises(InputError, match="sheet="):
        rows(path)
    with pytest.raises(InputError, match="line 6, column 'rating'"):
        rows(path, sheet="log Copy")


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%d %H:%M:%S UTC",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%d.%m.%y %H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates(read, form):
    assert read(as_csv(time=pd.to_datetime(ROWS["time"], unit="s").strftime(form))) == ROWS


def test_time_zones_and_unpadded_dates(read):
    times = ["2024-01-02T11:00+01:00", "2024-3-15 11:30", "2024-02-01T09:00Z", "2024-1-2 10:01"]
    assert read(as_csv(time=times)) == ROWS


def test_date_and_time_in_two_columns(read):
    times = pd.to_datetime(ROWS["time"], unit="s")
    assert read(as_csv(date=times.strftime("%d/%m/%Y"), time=times.strftime("%H:%M"))) == ROWS
    assert read(as_csv(date=times.strftime("%Y-%m-%d"))) == ROWS


def test_day_and_month_are_not_guessed(read):
    text = "user,item,date\na,x,01/01/2024\na,y,01/02/2024\n"
    with pytest.raises(InputError, match=r"line 3.*'01/02/2024'.*day_first="):
        read(text)
    assert np.diff(read(text, day_first=True)["time"]) == 31 * 86_400
    assert np.diff(read(text, day_first=False)["time"]) == 86_400
    with pytest.raises(InputError, match="line 5"):
        read(text + "b,x,13/01/2024\nb,y,01/13/2024\n")


def test_a_late_date_settles_the_earlier_ones(read, small_chunks):
    text = "user,item,date\n" + "".join(f"u{n},x,01/02/2024\n" for n in range(30))
    assert read(text + "v,x,13/02/2024\n")["time"][0] == pd.Timestamp("2024-02-01").timestamp()
    assert read(text + "v,x,02/13/2024\n")["time"][0] == pd.Timestamp("2024-01-02").timestamp()


def test_close_and_equal_times_keep_their_order(write):
    text = "user,item,time\na,x,1700000001\na,y,1700000000\nb,x,1700000000\nb,y,1700000000\n"
    assert Interactions.read(write(text)).split_last()[1].to_frame()["item"].tolist() == ["x", "y"]
    text = "user,item,time\na,x,2024-01-01 00:00:00.002\na,y,2024-01-01 00:00:00.001\n"
    assert Interactions.read(write(text)).split_last()[1].to_frame()["item"].tolist() == ["x"]


def test_thousands(read):
    def weights(*cells, sep=";", **options):
        lines = [f"u{n}{sep}x{sep}{cell}\n" for n, cell in enumerate(cells)]
        return read(f"user{sep}item{sep}plays\n" + "".join(lines), **options)["weight"]

    assert weights("1.200,5", "7") == weights("1 200,5", "7") == [1200.5, 7]
    assert weights("1,125", "7") == weights("1.125", "7", sep=",") == [1.125, 7]
    assert weights('"1,200,000"', '"1,200"', sep=",") == [1_200_000, 1200]
    for cell, sep in (("1.200", ";"), ("1.200", "\t"), ('"1,200"', ",")):
        with pytest.raises(InputError, match=r"line 2.*decimal="):
            weights(cell, "7", sep=sep)
    assert weights("1.200", "7", decimal=",") == [1200, 7]


@pytest.mark.parametrize("header", ["user,item,rating\n", ""])
def test_ids_come_back_as_typed(read, header):
    typed = ["NA", "0108775015", "007", "7", "null", "zoë", str(2**53 + 1), str(2**53), "9" * 21]
    typed += ["=1+1", "+7", "@home", "1e3", "#1", '12" pan', '"Weird" Al', "nan"]
    found = read(header + "".join(f"{one},{one},1\n" for one in typed))
    assert found["user"] == found["item"] == typed


@pytest.mark.parametrize(
    "pair, warning",
    [
        (("zoë", "zoe\u0308"), "Unicode form"),
        (("12", "12.0"), "rewritten"),
        (("a", '"b\nc"'), "quote"),
        (("a", "NULL"), "'NULL' may stand for no ID"),
    ],
)
def test_suspect_ids_are_kept_and_pointed_out(read, caplog, pair, warning):
    assert len(read("user,item\n" + "".join(f"{one},x\n" for one in pair))["user"]) == 2
    assert warning in caplog.text


@pytest.mark.parametrize(
    "line, message",
    [
        ("c,x,nan,1,1", "line 5, column 'rating': 'nan'"),
        ("c,x,inf,1,1", "line 5, column 'rating'"),
        ("c,x,1e99,1,1", "line 5, column 'rating'"),
        ("c,x,good,1,1", "line 5, column 'rating': 'good'"),
        ("c,x,1,soon,1", "line 5, column 'time'"),
        ("c,x,1,,1", "line 5, column 'time'"),
        ("c,x,1,1,", "line 5, column 'weight': an empty cell"),
        ("c,x,1,1,1,n,more", "line 5 has 7 fields instead of 6"),
        ('c,"x,1,1,1', "line 5: the quote"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", ",\n"])
def test_bad_cells_name_line_and_column(read, line, message, ending):
    with pytest.raises(InputError, match=message):
        read('user,item,rating,time,weight,note\n\na,x,1,1,1,"two\nlines"\n' + line + ending)


@pytest.mark.parametrize(
    "time", ["May", "5 May 10:30", "10:30", "now", "2024-13-01", "31/02/2024", "01-02-03"]
)
def test_partial_or_impossible_dates_are_refused(read, time):
    with pytest.raises(InputError, match="line 3, column 'date'"):
        read(f"user,item,date\na,x,2024-01-01\nb,x,{time}\n")


def test_line_numbers_run_across_chunks(read, small_chunks):
    with pytest.raises(InputError, match="line 62,"):
        read("user,item,rating\n" + "".join(f"u{n},x,1\n\n" for n in range(30)) + "v,x,?\n")


def test_repeats_are_merged_and_counted(read, caplog):
    found = read("user,item,rating,time,weight\na,x,5,20,1\nb,x,3,5,1\na,x,1,10,2\n")
    assert [found[name] for name in ("rating", "time", "weight")] == [[5, 3], [20, 5], [3, 1]]
    assert "Merged 1 of 3 rows" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "1 10 11 12\n2 10\n",
        "1,10,11,12\n2,10\n",
        "1,10,11,12\n2,10,11,\n",
        "1\t10 11 12\n2\t10\n",
        "1 10 11 12 13\n2 10 11 12 13\n",
        "ana tea mug\nbob pot pan\n",
        'ana,"tea, green",mug\nbob,pot\n',
    ],
)
def test_lists_must_be_asked_for(read, text):
    with pytest.raises(InputError, match='format="lists"'):
        read(text)
    assert len(set(read(text, format="lists")["user"])) == 2


def test_lists(read, caplog):
    expected = {"user": ["1", "1", "3"], "item": ["010", "11", "11"]}
    assert read("1 010 11\n2\n\n3 11\n", format="lists") == expected
    assert "a user but no item: 1" in caplog.text
    assert read("1: 010, 11\n3: 11\n", format="lists") == expected


def test_columns_by_name_and_position(read):
    unknown = "who,what,liking,when\n" + BODY
    with pytest.raises(InputError, match="user= and item="):
        read(unknown)
    assert read(unknown, user="who", item="What", rating="liking", time="when") == ROWS
    assert read(BODY, user=1, item="0", time=False) == {
        "user": ROWS["item"],
        "item": ROWS["user"],
        "rating": ROWS["rating"],
    }
    with pytest.raises(InputError, match="choose one with item="):
        read("user,movie_id,book_id\na,1,2\n")
    with pytest.raises(InputError, match="rating='stars' is not one of the columns"):
        read(CLEAN, rating="stars")


def test_files_without_a_header(read):
    assert list(read("1,2,1700000000\n1,3,1700000009\n")) == ["user", "item", "time"]
    assert read("1,2\n3,\n") == {"user": ["1"], "item": ["2"]}
    assert read("1 2 3,5\n1 3 4,5\n")["rating"] == [3.5, 4.5]
    assert read("ana,tea\nbob,mug\nreader,book\n")["user"] == ["ana", "bob", "reader"]
    assert read("reader,book\nana,tea\n", header=False)["user"] == ["reader", "ana"]
    assert read("who,what\nana,tea\n", header=True, user=0, item=1)["user"] == ["ana"]


@pytest.mark.parametrize(
    "content, name, cause",
    [
        ("", "log.csv", "is empty"),
        ("\n ,,\n", "log.csv", "is empty"),
        (HEADER, "log.csv", "no row of data"),
        (bytes(range(256)), "log.csv", "binary"),
        (bytes(100), "log.csv", "binary"),
        ('[{"user": 1, "item": 2}]\n', "log.json", "JSON"),
        ('{"user": 1, "item": 2}\n\n{"user": 1,', "log.jsonl", "line 3 is not a whole JSON"),
        ('{"user": 1, "item": [2, 3]}\n', "log.jsonl", "an ID must be a number or text"),
        (",ana\n,bob\n", "log.csv", "every row lacks a user"),
        ("ana\nbob\n", "log.csv", "one column"),
        (CLEAN, "log.parquet", "damaged"),
        (CLEAN, "log.xlsx", "damaged"),
        (CLEAN, "log.csv.gz", "damaged"),
    ],
)
def test_unreadable_files_give_one_line(read, content, name, cause):
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as error:
        read(content, name)
    assert "\n" not in str(error.value)


def test_missing_file_and_folder(tmp_path):
    with pytest.raises(InputError, match="No such file"):
        rows(tmp_path / "nothing.csv")
    with pytest.raises(InputError, match="folder"):
        rows(tmp_path)


def test_guests_are_skipped_and_counted(read, caplog):
    guests = ",tea,?,never\n\\N,tea,1,1\n(not set),mug,1,1\nTotal\n"
    assert read(HEADER + guests + BODY) == ROWS
    assert "3 of 8 rows that have no user" in caplog.text
    assert "1 of 8 rows that have no item" in caplog.text
    with pytest.raises(InputError, match="line 6, column 'rating'"):
        read(HEADER + guests + "a,x,?,1\n")


def test_stray_quotes_lose_no_row(read):
    items = ['"Big', "mug", 'pan 12"', "pot"]
    text = "user,item,note\n" + "".join(f"u{n},{item},x\n" for n, item in enumerate(items))
    assert read(text.replace(",", "\t"))["item"] == read(text, quotes=False)["item"] == items
    with pytest.raises(InputError, match=r"line 2: .* 3 lines .*quotes=True.*quotes=False"):
        read(text)
    assert read(text, quotes=True)["user"] == ["u0", "u3"]
    for other in (text.replace(",", ", "), text.replace("x\n", "x,\n")):
        with pytest.raises(InputError, match="look like rows"):
            read(other)
    assert read('user\tnote\titem\na\t"Big\tpan 12"\nb\t"c\n')["item"] == ['pan 12"']
    prose = 'user,item,note\na,x,"Good\nsoft, warm, red"\nb,y,\n'
    assert read(prose)["user"] == ["a", "b"]


def test_backslash_escapes(read):
    text = 'user,item\na,"9\\" tin"\nb,"tin 9\\""\nc,"x\\",y"\nd,"C:\\"\ne,"f"\n'
    assert read(text)["item"] == ['9" tin', 'tin 9"', 'x",y', "C:\\", "f"]


NOON = 1741953600  # 2025-03-14 12:00 UTC


@pytest.mark.parametrize(
    "times, offsets",
    [
        (["2025/03/14 02:00:00 PM GMT+2", "2025-03-14 07:00 UTC-5"], [0, 0]),
        (["14 Mar 2025 17:30 GMT+5:30", "Fri Mar 14 2025 13:00:00 GMT+0100 (CET)"], [0, 0]),
        (["14/03/2025 14:00 GMT+02:00", "14/03/2025 12:00 GMT"], [0, 0]),
        ([20250314, 20250401], [-43_200, 18 * 86_400 - 43_200]),
        ([20250314120000, 202503141201], [0, 60]),
        ([45730.5, 45731], [0, 43_200]),
        ([NOON, (NOON + 1) * 1000, (NOON + 2) * 10**6, (NOON + 3) * 10**9], [0, 1, 2, 3]),
        ([7, 45_730, 20250314], [7 - NOON, 45_730 - NOON, 20250314 - NOON]),
    ],
)
def test_zones_and_dates_written_as_numbers(read, times, offsets):
    text = "user,item,time\n" + "".join(f"a,{n},{time}\n" for n, time in enumerate(times))
    assert [time - NOON for time in read(text)["time"]] == offsets


@pytest.mark.parametrize("time", ["20250231", "2025-03-01 10:00 Etc/GMT+2", "2025-03-01 10:00 EST"])
def test_times_that_would_be_misread_are_refused(read, time):
    first = "20250301" if time.isdigit() else "2025-03-01"
    with pytest.raises(InputError, match=r"time=False"):
        read(f"user,item,date\na,x,{first}\nb,x,{time}\n")


def test_mixed_units_with_a_time_that_fits_none(read):
    with pytest.raises(InputError, match="mix several units"):
        read(f"user,item,time\na,x,{NOON}\nb,x,{NOON}000\nc,x,5\n")


def as_json(**columns):
    return pd.DataFrame({**ROWS, **columns}).to_json(orient="records", lines=True)


def test_json_lines(read):
    assert read(as_json(), "log.jsonl") == read(gzip.compress(as_json().encode()), "log") == ROWS
    nested = as_json(user=[{"id": one, "tags": [1]} for one in ROWS["user"]])
    assert read(nested) == ROWS
    text = '{"user": 123456789012345678901, "item": 2.0}\n{"item": "b"}\n{"item": 2, "user": "a"}'
    assert read(text) == {"user": ["123456789012345678901", "a"], "item": ["2", "2"]}


def test_kinds_of_file_are_known_without_a_suffix(tmp_path):
    frame = pd.DataFrame(ROWS)
    frame.to_parquet(tmp_path / "a")
    frame.to_feather(tmp_path / "b")
    with (tmp_path / "c").open("wb") as stream:
        frame.to_excel(stream, index=False, engine="openpyxl")
    with pa.CompressedOutputStream(str(tmp_path / "d"), "zstd") as stream:
        stream.write(CLEAN.encode())
    assert [rows(tmp_path / name) for name in "abcd"] == [ROWS] * 4


def test_several_files_are_one_log(tmp_path, write):
    frame = pd.DataFrame(ROWS)
    write(frame[:1].to_csv(index=False), "1.csv")
    dated = frame[1:2].assign(time="2024-03-15 11:30", user=7)
    dated.iloc[:, ::-1].to_parquet(tmp_path / "2.parquet")
    write(frame[2:].to_json(orient="records", lines=True), "3.jsonl")
    for name, content in {"4.csv": HEADER, "5.csv": "", "_SUCCESS": "x", ".1.crc": "x"}.items():
        write(content, name)
    assert rows(tmp_path) == rows(tmp_path / "[1-3].*") == ROWS
    assert rows([tmp_path / "1.csv", tmp_path]) == ROWS
    with pytest.raises(InputError, match=r"6\.csv: only some .* rating=False"):
        rows([tmp_path / "1.csv", write("user,item,time\na,x,1\n", "6.csv")])
    with pytest.raises(InputError, match="No such file"):
        rows(tmp_path / "*.tsv")


def test_a_partitioned_folder_has_the_columns_of_its_path(tmp_path):
    frame = pd.DataFrame({"user": [1, 2], "item": 3, "date": ["2025-03-14", "2025-03-15"]})
    frame.to_parquet(tmp_path, partition_cols=["date"])
    assert rows(tmp_path)["time"] == [NOON - 43_200, NOON + 43_200]


def test_a_stray_cell_does_not_widen_a_sheet(tmp_path):
    for header in (True, False):
        pd.DataFrame(ROWS).to_excel(path := tmp_path / "log.xlsx", index=False, header=header)
        book = openpyxl.load_workbook(path)
        book.active["XFD1"] = book.active["XFD3"] = book.active["XFD900"] = "note"
        book.save(path)
        assert rows(path) == ROWS and read_table(path).shape == (4, 4)


def test_limits(read, monkeypatch):
    with pytest.raises(InputError, match="limit of 20,000 columns"):
        read("user,item" + ",x" * 20_000)
    monkeypatch.setattr(delimited, "CHUNK_CHARACTERS", 30)
    monkeypatch.setattr(delimited, "LONGEST_LINE", 100)
    assert read("user,item\na," + "x" * 97 + "\n")["user"] == ["a"]
    with pytest.raises(InputError, match="line 3 is over the limit of 100 characters"):
        read("user,item\na,b\na," + "x" * 99)


def test_lists_that_start_with_a_count(read):
    text = "2 7 8\n0\n2 7 9\n"
    with pytest.raises(InputError, match=r"format='counted'.*user=0"):
        read(text, format="lists")
    assert read(text, format="counted") == {"user": list("0022"), "item": list("7879")}
    assert read(text, format="lists", user=0)["user"] == list("222")
    with pytest.raises(InputError, match="line 4"):
        read(text + "3 7\n", format="counted")


def test_read_table_keeps_text(write):
    frame = read_table(write('movieId;title;note\n007;"Tea; green";NA\n8;=1+1;\n'))
    assert frame.to_dict("list") == {
        "movieId": ["007", "8"],
        "title": ["Tea; green", "=1+1"],
        "note": ["NA", ""],
    }
    assert read_table(write('1::"Up" (2009)::A|B\n2::Go::A|C\n')).to_numpy().tolist() == [
        ["1", '"Up" (2009)', "A|B"],
        ["2", "Go", "A|C"],
    ]
    assert read_table(write("item\ngreen tea\nred mug\n"))["item"].tolist() == [
        "green tea",
        "red mug",
    ]
    assert list(read_table(write("user,item\n")).columns) == ["user", "item"]


TEXT = st.text('ab7,;|"\n :\té', min_size=1, max_size=6).filter(lambda text: text == text.strip())


@given(
    pairs=st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=30, unique=True),
    sep=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk=st.sampled_from([40, 1 << 20]),
    ragged=st.booleans(),
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, pairs, sep, quoting, chunk, ragged):
    text = io.StringIO()
    lines = [("user", "item"), *((*pair, "") if ragged else pair for pair in pairs)]
    csv.writer(text, delimiter=sep, quoting=quoting).writerows(lines)
    path = tmp_path_factory.mktemp("written") / "log.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_CHARACTERS", chunk)
        patch.setattr(ids, "WAITING_IDS", 2)
        found = rows(path, quotes=True if any("\n" in "".join(pair) for pair in pairs) else None)
    assert list(zip(found["user"], found["item"], strict=True)) == pairs


_NUMBER_LIKE = ["07", "+7", "-7", "-0", "00", "0x7", "7e0", "16777216", "4294967303", "\u0667"]


@given(st.lists(st.integers(0, 40).map(str), min_size=20), st.sampled_from(_NUMBER_LIKE), st.data())
def test_ids_that_only_look_like_small_numbers_stay_apart(tmp_path_factory, users, odd, data):
    users.insert(data.draw(st.integers(0, len(users))), odd)
    path = tmp_path_factory.mktemp("numbers") / "log.csv"
    path.write_text("user,item\n" + "".join(f"{u},{n}\n" for n, u in enumerate(users)), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "CHUNK_CHARACTERS", 30)
        log = Interactions.read(path)
    assert list(map(str, log.to_frame()["user"])) == users
    assert list(map(str, log.users)) == list(dict.fromkeys(users))


_PIECES = [*'",;\t \n\\{[-.0e', "\r", "\0", "\ufeff", "\xa0", "::", '""', "\\N", "9" * 25, "user"]


@pytest.mark.parametrize("sep", [",", "\t", "::", " ", "json"])
def test_damaged_text_gives_one_line_or_every_intact_row(write, sep):
    rng = np.random.default_rng(len(sep) + ord(sep[0]))
    frame = pd.DataFrame({"user": [f"u{n}" for n in range(8)], "item": "tea", "rating": 4.5})
    frame["time"] = "2024-03-31T14:05"
    if sep == "json":
        clean = frame.to_json(orient="records", lines=True).splitlines()
    else:
        clean = frame.to_csv(index=False).replace(",", sep).splitlines()
    read_back = 0
    for _ in range(FUZZ_RUNS):
        lines = list(clean)
        for line in rng.integers(1, len(lines), size=rng.integers(1, 4)):
            at = rng.choice([0, rng.integers(len(lines[line])), lines[line].find("tea") % 99, 99])
            lines[line] = lines[line][:at] + _PIECES[rng.integers(len(_PIECES))] + lines[line][at:]
        try:
            users = rows(write("\n".join(lines)))["user"]
        except InputError as error:
            assert "\n" not in str(error)
        else:
            intact = zip(frame["user"], lines[-8:], clean[-8:], strict=True)
            assert {user for user, now, before in intact if now == before} <= set(users), lines
            read_back += 1
    assert read_back > FUZZ_RUNS / 10
