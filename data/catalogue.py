"""The papers' data sets."""

from pathlib import Path

from enmf.interactions import Interactions

NAMES = ("ml-100k", "ml-1m", "ciao", "epinions", "filmtrust", "yelp", "gowalla", "ml-latest-small")


def load(name: str, data_dir: str | Path | None = None) -> Interactions:
    from data import loaders

    return getattr(loaders, name.replace("-", "_"))(Path(data_dir or ".") / name)
