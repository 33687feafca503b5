"""The version of a model: a digest of all the code that can change the result of its runs."""

import ast
import functools
import importlib.metadata
import inspect
from pathlib import Path
from typing import NamedTuple

import tensorflow as tf

from enmf.support.fingerprint import fingerprint

_ROOT = Path(__file__).parents[2]
_PACKAGES = "enmf", "userreg", "baselines"
_LIBRARIES = "keras", "numba", "numpy", "scikit-learn", "scipy"


class _Source(NamedTuple):
    digest: str
    imports: frozenset[Path]


def version_of(model: type) -> str:
    """It covers the files of the model's classes, whatever they import of ours, and the libraries.

    The data and the settings are not in it: a run's key holds them.
    """
    modules = {inspect.getmodule(base) for base in model.__mro__}
    files = {Path(file) for one in modules if (file := getattr(one, "__file__", None))}
    files.add(Path(__file__).with_name("one_run.py"))
    while more := {imported for file in files for imported in _source(file).imports} - files:
        files |= more
    return fingerprint(sorted(_source(file).digest for file in files), libraries())


def libraries() -> list[str]:
    """As pip writes them. TensorFlow's distribution has several names, so the module is asked."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    versions["tensorflow"] = tf.__version__
    return [f"{name}=={number}" for name, number in versions.items()]


@functools.cache
def _source(path: Path) -> _Source:
    """Comments, docstrings and layout do not count."""
    tree, names = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        match node:
            case ast.Expr(value=ast.Constant() as docstring):
                docstring.value = ""
            case ast.Import():
                names += [alias.name for alias in node.names]
            case ast.ImportFrom(module=str(module), level=0):
                names += [module, *(f"{module}.{alias.name}" for alias in node.names)]
    stems = [_ROOT.joinpath(*x.split(".")) for x in names if x.partition(".")[0] in _PACKAGES]
    files = [file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py")]
    return _Source(fingerprint(ast.unparse(tree)), frozenset(filter(Path.is_file, files)))
