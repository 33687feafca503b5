import csv
import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from enmf import InputError
from enmf.cli import tables

IDS = ["0108775015", "007", "NA", "zoë", "=1+1", "+1", "@x", "#N/A", "1" * 21, 'a,"b"\nc']
FRAME = pd.DataFrame({"user": 2**53 + 1, "item": IDS, "score": np.float32(0.1), "rank": 1})
CELLS = st.text(st.sampled_from('",\r\n =é') | st.characters(codec="utf-8"))


@given(
    st.lists(st.tuples(CELLS, st.floats(width=32, allow_nan=False)), max_size=8), st.integers(0, 8)
)
def test_csv_gives_every_cell_back(rows, cut):
    frame = pd.DataFrame(rows, columns=["item", "a,b"]).astype({"item": str, "a,b": np.float32})
    tables.write_csv([frame[:cut], frame[cut:]], stream := io.BytesIO())
    header, *lines = csv.reader(io.StringIO(stream.getvalue().decode(), newline=""))
    assert header == ["item", "a,b"]
    for (item, score), (cell, expected) in zip(lines, rows, strict=True):
        assert item == cell or (item == f"'{cell}" and cell.lstrip()[0] in "=+-@")
        assert np.float32(score) == expected


def test_csv_has_no_cell_that_a_spreadsheet_would_run(caplog):
    run, plain = ["=1+1", "+f(1)", "-2+a|b", "@A!1", "\t=1"], ["+4912", "@ana", "-7", "a=(b)"]
    tables.write_csv(pd.DataFrame({"item": run + plain, "=a": -0.5}), stream := io.BytesIO())
    cells = [*(f"'{one}" for one in run), *plain]
    assert stream.getvalue().decode().splitlines() == ["item,'=a", *(f"{c},-0.5" for c in cells)]
    assert "6 cells" in caplog.text


def test_parquet_has_ids_as_text(tmp_path):
    tables.write([FRAME[:0], FRAME[:3], FRAME[3:]], tmp_path / "t.parquet")
    expected = FRAME.astype({"user": str})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "t.parquet"), expected)


def test_a_sheet_has_ids_as_text_and_no_formula(tmp_path):
    tables.write(FRAME, tmp_path / "t.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "t.xlsx").active.rows
    assert [[cell.value for cell in row] for row in rows] == [
        [str(2**53 + 1), one, 0.1, 1] for one in IDS
    ]
    assert {"".join(cell.data_type for cell in row) for row in rows} == {"ssnn"}


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (pd.DataFrame({"rank": np.zeros(tables.EXCEL_ROWS)}), "1,048,576 rows"),
        (pd.DataFrame({"item": ["bell\a"]}), "cannot hold 'bell"),
        (pd.DataFrame({"item": ["x" * 40_000]}), "cannot hold 'xxx"),
    ],
)
def test_what_a_sheet_would_change_is_refused(frame, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        tables.write(frame, tmp_path / "t.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", tables.SUFFIXES)
def test_a_failure_midway_leaves_the_old_file(suffix, tmp_path):
    def failing():
        yield FRAME
        raise OSError(28, "No space left on device")

    (path := tmp_path / f"t{suffix}").write_text("old")
    with pytest.raises(InputError, match="No space left"):
        tables.write(failing(), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
