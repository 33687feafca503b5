"""One loader per data set: from the publisher's own files to an `Interactions`."""

import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from enmf.errors import InputError
from enmf.interactions import Interactions, Vocabulary, read_table


def ml_100k(folder: Path) -> Interactions:
    users = _table(folder / "u.user", "|", "user age gender occupation")
    genres = _table(folder / "u.genre", "|", "genre")["genre"].to_numpy()
    flags = [f"flag{n}" for n in range(len(genres))]
    films = _table(folder / "u.item", "|", " ".join(["item title released video url", *flags]))
    films["genres"] = ["|".join(genres[row]) for row in films[flags].to_numpy() == "1"]
    return read_log(folder / "u.data").with_side(users, _genres_and_year(films, "released"))


def ml_1m(folder: Path) -> Interactions:
    users = _table(folder / "users.dat", "::", "user gender age occupation")
    films = _table(folder / "movies.dat", "::", "item title genres")
    # Here ages and occupations are the numbers of groups, not quantities.
    users = users.astype({"age": "category", "occupation": "category"})
    return read_log(folder / "ratings.dat").with_side(users, _genres_and_year(films, "title"))


def ml_latest_small(folder: Path) -> Interactions:
    films = read_table(folder / "movies.csv").rename(columns={"movieId": "item"})
    log = read_log(folder / "ratings.csv")
    return log.with_side(item_attributes=_genres_and_year(films, "title"))


def ciao(folder: Path) -> Interactions:
    path = folder / "rating_with_timestamp.mat"
    rows = _matlab(path, "rating", "user item category rating helpfulness time")
    # The published counts come from filtering the raw rows, before repeated pairs are merged.
    rows = rows[rows.groupby("item")["item"].transform("size") >= 5]
    # The paper counts every rating as a positive, and a few are 0.
    return Interactions.from_frame(rows, min_rating=0).with_side(
        item_attributes=rows[["item", "category"]].astype({"category": "category"}),
        links={"trust": _matlab(folder / "trustnetwork.mat", "trustnetwork", "user trustee")},
    )


def epinions(folder: Path) -> Interactions:
    log = read_log(folder / "ratings_data.txt").filter(min_user=5, min_item=5, repeat=False)
    return log.with_side(links={"trust": _table(folder / "trust_data.txt", " ", "user trustee")})


def filmtrust(folder: Path) -> Interactions:
    trust = _table(folder / "trust.txt", " ", "user trustee")
    return read_log(folder / "ratings.txt").with_side(links={"trust": trust})


def yelp(folder: Path) -> Interactions:
    links = {
        "friends": _table(folder / "user_user.dat", "\t", "user friend"),
        "compliments": _table(folder / "user_compliment.dat", "\t", "user compliment"),
        "category": _table(folder / "business_category.dat", "\t", "item category"),
        "city": _table(folder / "business_city.dat", "\t", "item city"),
    }
    return read_log(folder / "user_business.dat").with_side(links=links)


def gowalla(folder: Path) -> Interactions:
    train, test = (read_log(folder / name, format="lists") for name in ("train.txt", "test.txt"))
    return train.concat(test)


def read_log(path: Path, **options: Any) -> Interactions:
    """A file's log, with the integer IDs that all these data sets have."""
    log = Interactions.read(path, **options)
    try:
        users, items = (ids.ids.astype(np.int64) for ids in (log.users, log.items))
    except ValueError, OverflowError:
        raise InputError(f"{path} is not the publisher's file: its IDs are not numbers") from None
    return replace(log, users=Vocabulary(users), items=Vocabulary(items))


def _table(path: Path, sep: str, names: str) -> pd.DataFrame:
    return _named(read_table(path, "latin-1", sep=sep, header=False), names, path)


def _matlab(path: Path, key: str, names: str) -> pd.DataFrame:
    from scipy.io.matlab import MatReadError, loadmat

    try:
        return _named(pd.DataFrame(loadmat(path)[key].astype(np.int64)), names, path)
    except MatReadError, OSError, ValueError, LookupError, zlib.error:
        raise InputError(f"{path} is damaged, or has no matrix {key!r} of {names}") from None


def _named(frame: pd.DataFrame, names: str, path: Path) -> pd.DataFrame:
    """The first columns of a frame, under the given names."""
    columns = names.split()
    if frame.shape[1] < len(columns):
        raise InputError(f"{path} is not the publisher's file: it has too few columns")
    return frame.iloc[:, : len(columns)].set_axis(columns, axis="columns")


def _genres_and_year(films: pd.DataFrame, dated: str) -> pd.DataFrame:
    year = films[dated].str.extract(r"[(-](\d{4})\)?$", expand=False).astype(float)
    return films[["item", "genres"]].assign(year=year)
