"""The papers' data sets: their files, their sizes, and where to get them."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from data.download import Download, cache_dir, fetch
from enmf.errors import InputError, Option

if TYPE_CHECKING:
    from enmf.interactions import Interactions

Folder = str | Path | None

_GROUPLENS = "https://files.grouplens.org/datasets/movielens"
_GITHUB = "https://raw.githubusercontent.com"
_YELP = (
    f"{_GITHUB}/librahu/HIN-Datasets-for-Recommendation-and-Network-Embedding/"
    "cc05c484b628b08237f0a876fcebf99d736ccbea/Yelp"
)
_YELP_FILES = {
    "user_business.dat": "d57853e95c3f49f0060f31ee9365ab3fffe1010999c76863c3cd9628b91e994d",
    "user_user.dat": "d360f88f66b7ba9a1fd460b8c414dba1bec6489773283083a614a77925bcaaed",
    "user_compliment.dat": "e7f5c15155bf0843e3bdf9fb4743bb3ebf76826b4108e9e194fd637e0bb05ed6",
    "business_category.dat": "d3c1499e406c0a842b3c08c478ffe7bf26a8758b630e0b056d0f4bcf18c01a5b",
    "business_city.dat": "09c009dfa16709aff52de4831b9cb30f45a16dcfce1db06858d54af6ef5f7d1e",
}


class DataSet(NamedTuple):
    counts: tuple[int, int, int]  # Users, items and interactions, after filtering.
    files: tuple[str, ...]
    downloads: tuple[Download, ...] = ()
    split_files: tuple[str, ...] = ()  # Needed for a published split only.


DATA_SETS = {
    "ml-100k": DataSet(
        (943, 1_682, 100_000),
        ("u.data", "u.user", "u.item", "u.genre"),
        (
            Download(
                "ml-100k.zip",
                f"{_GROUPLENS}/ml-100k.zip",
                "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229",
            ),
        ),
        split_files=("u1.test",),
    ),
    "ml-1m": DataSet(
        (6_040, 3_706, 1_000_209),
        ("ratings.dat", "users.dat", "movies.dat"),
        (
            Download(
                "ml-1m.zip",
                f"{_GROUPLENS}/ml-1m.zip",
                "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20",
            ),
        ),
    ),
    "ciao": DataSet(
        (7_267, 11_211, 147_995),
        ("rating_with_timestamp.mat", "trustnetwork.mat"),
        (
            Download(
                "rating_with_timestamp.mat",
                f"{_GITHUB}/vinhqdang/trust_predict_ciao_epinions/"
                "cda9a716c5478c66f9660cdb39a04a0f0b5de869/code/ciao_rating_with_timestamp.mat",
                "488e9aa5f60e6a52a972795b6402f922fc0d9d273152f4d124a5c5bdefb86a71",
            ),
            Download(
                "trustnetwork.mat",
                f"{_GITHUB}/Wang-Shuo/GraphRec_PyTorch/"
                "5768c61f66b238dc057c09535b00eec687daac2c/datasets/Ciao/trustnetwork.mat",
                "0a8963ed22e6b534ce8d14e478f54ce0af6f5a3440a67ed5a35e62486580ce3a",
            ),
        ),
    ),
    "epinions": DataSet(
        (20_608, 23_585, 454_022),
        ("ratings_data.txt", "trust_data.txt"),
        (
            Download(
                "epinions.zip",
                f"{_GITHUB}/sajmon170/trust-based-recommendation-systems/"
                "62681f003838e9e17c5f685e829b048e40ff4e8e/datasets/epinions.zip",
                "bfb59dc9875db1b32ce1d549a7f73913721a1c39094e3e9a1af893b7f6d0ee09",
            ),
        ),
    ),
    "filmtrust": DataSet(
        (1_508, 2_071, 35_494),
        ("ratings.txt", "trust.txt"),
        (
            Download(
                "filmtrust.zip",
                f"{_GITHUB}/guoguibing/guoguibing.github.io/"
                "ef318698918b3bcb5b299074ce6e18eef564ceff/librec/datasets/filmtrust.zip",
                "de4a55cb4ae26f663d88e9ad1ba1fae2d0d6d7a7499e37dc5245bab470c2d13c",
            ),
        ),
    ),
    "yelp": DataSet(
        (16_239, 14_284, 198_397),
        tuple(_YELP_FILES),
        tuple(Download(name, f"{_YELP}/{name}", sha256) for name, sha256 in _YELP_FILES.items()),
    ),
    "gowalla": DataSet((29_858, 40_981, 1_027_370), ("train.txt", "test.txt")),
    "ml-latest-small": DataSet((610, 9_724, 100_836), ("ratings.csv", "movies.csv")),
}
NAMES = tuple(DATA_SETS)


def load(name: str, data_dir: Folder = None) -> Interactions:
    """A data set as the papers filtered it, with its side information.

    Its files are read from `data_dir/name`; without `data_dir` they are downloaded once.
    """
    from data import loaders

    folder = locate(name, data_dir)
    log: Interactions = getattr(loaders, name.replace("-", "_"))(folder)
    found, expected = (*log.shape, len(log)), DATA_SETS[name].counts
    if found != expected:
        raise InputError(
            f"{folder} is not the published {name}: it gives {found} users, items and "
            f"interactions instead of {expected}"
        )
    return log


def locate(name: str, data_dir: Folder = None) -> Path:
    """The folder that holds a data set's files, after downloading them if need be."""
    if name not in DATA_SETS:
        raise InputError(f"unknown data set {name!r}; choose from {', '.join(NAMES)}")
    _, files, downloads, split_files = DATA_SETS[name]
    if data_dir is None:
        if not downloads:
            raise InputError(f"{name} has no download; put {', '.join(files)} in data_dir/{name}")
        folder = cache_dir() / name
        for download in downloads:
            fetch(download, folder, files + split_files)
    else:
        root = Path(data_dir).expanduser()
        folder = root if (root / files[0]).is_file() and not (root / name).is_dir() else root / name
    if missing := [file for file in files if not (folder / file).is_file()]:
        problem = f"{name} needs {', '.join(missing)} in {folder}"
        if not (downloads and data_dir):
            raise InputError(problem)
        advice = Option("data_dir", words="leave out data_dir")
        raise InputError(f"{problem}; ", advice, " to download it")
    return folder


def checksums(name: str, data_dir: Folder = None) -> dict[str, str]:
    """The SHA-256 of each file that `load` reads, to record beside results."""
    folder = locate(name, data_dir)
    files = DATA_SETS[name].files
    return {file: hashlib.sha256((folder / file).read_bytes()).hexdigest() for file in files}
