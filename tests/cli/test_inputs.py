"""Logs and names as the command reads them, and results that cannot be written whole."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from enmf import InputError
from enmf.cli import inputs, names
from enmf.cli.options import Flags
from enmf.interactions import Vocabulary


@pytest.fixture
def flags_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def flags_of(line, **files):
        for name, text in files.items():
            Path(f"{name}.csv").write_text(text)
        flags = Flags()
        for define in (inputs.define_data, inputs.define_reader, names.define):
            define(flags)
        flags(["", *line.split()])
        return flags

    return flags_of


def test_data_given_twice_is_joined_with_its_kinds_of_event(flags_of):
    flags = flags_of(
        "--data=a.csv --data=b*.csv --event_column=did --event_weights=see=1,buy=9 --consumed=buy",
        a="user,item,did\nana,tea,see\nana,mug,see\n",
        b="user,item,did\nana,tea,buy\n",
        test="user,item\nana,pot\n",
    )
    assert inputs.check_files(flags) == [Path("a.csv"), Path("b.csv")]
    log = inputs.read_data(flags)
    assert log.to_frame().to_numpy().tolist() == [["ana", "mug", 1], ["ana", "tea", 10]]
    assert log.consumed.tolist() == [False, True]
    assert inputs.read_log(flags, "test.csv").values == {}


def test_a_models_reading_is_the_default(flags_of):
    reading = {"user": "who", "item": "what", "min_rating": 4}
    flags = flags_of("", a="what,who,rating\ntea,ana,5\nmug,ana,2\n")
    assert inputs.read_log(flags, "a.csv", reading).liked.tolist() == [True, False]
    assert inputs.read_pairs(flags, "a.csv", reading)["item"].tolist() == ["tea", "mug"]
    assert inputs.read_log(flags_of("--min_rating=2"), "a.csv", reading).liked is None


@pytest.mark.parametrize(
    "text",
    [
        'sku,description\na,lost\na,Tea\na,Tea\nb,\nb,\nb,"Mug, big"\n',
        "sku,price,name\na,1,Tea\nb,2,Mug, big\nc\n",
        "a;Tea\nb;Mug, big\n",
    ],
)
def test_an_item_gets_its_most_frequent_name(flags_of, text):
    found = names.read(flags_of("--item_names=n.csv", n=text), Vocabulary(list("abc")))
    assert found.tolist() == ["Tea", "Mug, big", ""]


@pytest.mark.parametrize(
    "text", ["sku,price\na,4.99\n", "a,4 EUR\nb,$5\n", "sku,g\na,x\nb,x\nc,x\n"]
)
def test_without_a_column_of_names_the_command_asks(flags_of, text):
    with pytest.raises(InputError, match=r"names among .*\(a\).* name_column="):
        names.read(flags_of("--item_names=n.csv", n=text), Vocabulary(list("abc")))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_short_unbuffered_write_is_an_error(tmp_path):
    code = (
        "import resource, sys; from absl import flags; from enmf.cli import startup\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))\n"
        "main = lambda _: sys.stdout.buffer.write(bytes(50_000))\n"
        "startup.finish(startup.run(main, flags.FlagValues(), [], usage=''))"
    )
    with (tmp_path / "out").open("wb") as out:
        environment = os.environ | {"PYTHONUNBUFFERED": "1"}
        done = subprocess.run(
            [sys.executable, "-c", code], stdout=out, stderr=subprocess.PIPE, env=environment
        )
    assert done.returncode == 1 and done.stderr.startswith(b"error: ")
