"""The command in processes of its own, run from a built wheel outside the checkout."""

import configparser
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = ["enmf", "userreg", "baselines", "data", "experiments"]
pytestmark = pytest.mark.xdist_group("packaging")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked."""
    source, site = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("site")
    for name in PACKAGES:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(site)
    return site


@pytest.fixture
def python(site, tmp_path):
    """Starts Python with the wheel and its dependencies; -S keeps an editable install out."""
    paths = [str(site), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]
    environment = {name: one for name, one in os.environ.items() if not name.startswith("TF_")}
    environment["PYTHONPATH"] = os.pathsep.join(paths)

    def start(*arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        command = [sys.executable, "-S", *arguments]
        return subprocess.Popen(command, cwd=tmp_path, env=environment, text=True, **pipes)

    return start


def test_the_wheel_has_every_module_the_stored_settings_and_the_command(site):
    def files(root):
        found = (file for name in PACKAGES for file in (root / name).rglob("*"))
        return {file.relative_to(root) for file in found if file.suffix in (".py", ".json")}

    assert files(site) == files(ROOT)
    assert not any((site / name / "__init__.py").exists() for name in PACKAGES[2:])
    points = configparser.ConfigParser()
    points.read(next(site.glob("*.dist-info/entry_points.txt")))
    assert points["console_scripts"]["enmf"] == "enmf.cli.main:main"


def test_train_and_recommend_beside_the_users_own_data_module(python, tmp_path):
    (tmp_path / "data.py").write_text("raise SystemExit('the wrong data')")
    out, err = (train := python("-m", "enmf", "train", "--out=m.keras")).communicate()
    assert train.returncode == 0, err
    assert out.startswith("model ")
    assert not any(word in err.lower() for word in ("tensorflow", "cuda", "absl", "warning"))

    # More than a pipe holds, for a reader that leaves early.
    with python("-m", "enmf", "recommend", "--load=m.keras", "--k=100") as recommend:
        assert recommend.stdout.readline() == "user,item,score,rank\n"
        recommend.stdout.close()
        assert recommend.stderr.read() == ""
    assert recommend.returncode == 141


def test_help_and_mistakes_are_answered_without_tensorflow(python):
    script = """
import sys
import enmf
from enmf.cli.main import COMMANDS, run
assert [run([command, "--help"]) for command in COMMANDS] == [0] * len(COMMANDS)
assert run(["models"]) == run(["--version"]) == 0
for flag in ("--k=1", "--data=missing.csv", "--model=none", "--out=m.h5", "--hparams=dim"):
    assert run(["train", flag])
assert not {"tensorflow", "keras", "numba", "optuna", "matplotlib", "sklearn"} & set(sys.modules)
"""
    _, err = (process := python("-c", script)).communicate()
    assert process.returncode == 0, err


@pytest.mark.parametrize(
    ("name", "line"), [("experiments", "reproduce --help"), ("data", "train --data=ml-1m")]
)
def test_a_hidden_package_is_one_line(python, tmp_path, name, line):
    (tmp_path / f"{name}.py").touch()
    _, err = (process := python("-m", "enmf", *line.split())).communicate()
    assert process.returncode == 1
    (message,) = err.splitlines()
    assert f"{name}.py hides" in message
