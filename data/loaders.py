"""One loader per data set: from the publisher's own files to an `Interactions`."""

from pathlib import Path

import numpy as np
import pandas as pd

from enmf.interactions import Interactions

_RATED = "user item rating"
_TIMED = "user item rating time"


def ml_100k(folder: Path) -> Interactions:
    users = _text(folder / "u.user", "|", "user age gender occupation")
    genres = _text(folder / "u.genre", "|", "genre")["genre"].to_numpy()
    flags = [f"flag{n}" for n in range(len(genres))]
    films = _text(folder / "u.item", "|", " ".join(["item title released video url", *flags]))
    items = {
        "item": films["item"],
        "genres": ["|".join(genres[row]) for row in films[flags].to_numpy() == "1"],
        "year": _year(films["released"]),
    }
    log = Interactions.from_frame(numbers(folder / "u.data", _TIMED))
    return log.with_side(users.astype({"age": int}), pd.DataFrame(items))


def ml_1m(folder: Path) -> Interactions:
    # Ages and occupations are codes of groups here, so they are categories.
    users = _text(folder / "users.dat", "::", "user gender age occupation")
    films = _text(folder / "movies.dat", "::", "item title genres")
    log = Interactions.from_frame(numbers(folder / "ratings.dat", _TIMED))
    return log.with_side(users.astype({"age": "category", "occupation": "category"}), _films(films))


def ml_latest_small(folder: Path) -> Interactions:
    films = pd.read_csv(folder / "movies.csv").rename(columns={"movieId": "item"})
    return Interactions.from_frame(pd.read_csv(folder / "ratings.csv")).with_side(
        item_attributes=_films(films)
    )


def ciao(folder: Path) -> Interactions:
    from scipy.io import loadmat

    columns = ["user", "item", "category", "rating", "helpfulness", "time"]
    rows = pd.DataFrame(loadmat(folder / "rating_with_timestamp.mat")["rating"], columns=columns)
    # The published counts come from filtering the raw rows, before repeated pairs are merged.
    rows = rows[rows.groupby("item")["item"].transform("size") >= 5]
    trust = loadmat(folder / "trustnetwork.mat")["trustnetwork"].astype(np.int64)
    return Interactions.from_frame(rows[_TIMED.split()]).with_side(
        item_attributes=rows[["item", "category"]]
        .drop_duplicates("item")
        .astype({"category": "category"}),
        links={"trust": pd.DataFrame(trust, columns=["user", "trustee"])},
    )


def epinions(folder: Path) -> Interactions:
    log = Interactions.from_frame(numbers(folder / "ratings_data.txt", _RATED))
    log = log.filter(min_user=5, min_item=5, repeat=False)
    return log.with_side(links={"trust": numbers(folder / "trust_data.txt", "user trustee")})


def filmtrust(folder: Path) -> Interactions:
    log = Interactions.from_frame(numbers(folder / "ratings.txt", _RATED))
    return log.with_side(links={"trust": numbers(folder / "trust.txt", "user trustee")})


def yelp(folder: Path) -> Interactions:
    links = {
        "friends": numbers(folder / "user_user.dat", "user friend"),
        "compliments": numbers(folder / "user_compliment.dat", "user compliment"),
        "category": numbers(folder / "business_category.dat", "item category"),
        "city": numbers(folder / "business_city.dat", "item city"),
    }
    log = Interactions.from_frame(numbers(folder / "user_business.dat", _RATED))
    return log.with_side(links=links)


def numbers(path: Path, names: str) -> pd.DataFrame:
    """The first columns of a file of numbers without a header."""
    import io

    text = io.BytesIO(path.read_bytes().replace(b"::", b" "))
    return pd.read_csv(
        text, sep=r"\s+", header=None, usecols=range(len(names.split())), names=names.split()
    )


def _text(path: Path, sep: str, names: str) -> pd.DataFrame:
    rows = [
        line.split(sep)[: len(names.split())]
        for line in path.read_text("latin-1").split("\n")
        if line
    ]
    return pd.DataFrame(rows, columns=names.split())


def _films(films: pd.DataFrame) -> pd.DataFrame:
    return films[["item", "genres"]].assign(year=_year(films["title"]))


def _year(text: pd.Series) -> pd.Series:
    return text.str.extract(r"[(-](\d{4})\)?\s*$", expand=False).astype(float)
