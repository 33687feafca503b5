"""A data set with one way of splitting it."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from data import catalogue, splits

if TYPE_CHECKING:
    from enmf.interactions import Interactions

RANKING_SPLITS = ("paper", "time")
RATING_SPLITS = ("90/10", "80/20", "50/50", "u1")

_TITLES = {"ml-100k": "ML-100K", "ml-1m": "ML-1M", "filmtrust": "FilmTrust"}


class Protocol(NamedTuple):
    dataset: str
    split: str

    @property
    def task(self) -> str:
        return "ranking" if self.split in RANKING_SPLITS else "rating"

    @property
    def title(self) -> str:
        return f"{dataset_title(self.dataset)}, {self.split} split"

    @property
    def stem(self) -> str:
        """Its name in a file's name."""
        return f"{self.dataset}.{self.split.replace('/', '-')}"

    def split_seed(self, seed: int, run: int) -> int:
        """ENMF's runs differ in the model's seed alone; UserReg's also in the split."""
        return seed if self.task == "ranking" else seed + run


ENMF = tuple(Protocol(dataset, "paper") for dataset in ("ciao", "epinions", "ml-1m"))
ENMF_BY_TIME = (Protocol("ciao", "time"), Protocol("ml-1m", "time"))
USERREG = (
    *(Protocol("ml-100k", split) for split in ("90/10", "80/20", "u1")),
    *(Protocol("ml-1m", split) for split in ("90/10", "50/50")),
    *(Protocol(dataset, "80/20") for dataset in ("filmtrust", "yelp")),
)


def dataset_title(dataset: str) -> str:
    return _TITLES.get(dataset, dataset.capitalize())


class Data:
    """Loads each data set once, and splits it. With `generated`, tiny logs stand in for all."""

    def __init__(self, folder: Path | None, generated: bool) -> None:
        self._folder, self._generated = folder, generated
        self._logs: dict[str, Interactions] = {}

    def log(self, dataset: str) -> Interactions:
        if dataset not in self._logs:
            self._logs[dataset] = self._load(dataset)
        return self._logs[dataset]

    def split(self, protocol: Protocol, seed: int) -> splits.Split:
        dataset, split = protocol
        if protocol.task == "ranking":
            return splits.ranking_split(dataset, self.log(dataset), split, seed)
        if split == "u1" and not self._generated:
            return splits.u1_split(self._folder, seed)
        percent = 20 if split == "u1" else int(split.partition("/")[2])
        return splits.rating_split(self.log(dataset), percent / 100, seed)

    def _load(self, dataset: str) -> Interactions:
        if not self._generated:
            return catalogue.load(dataset, self._folder)
        from enmf.interactions import generate

        # More items than the largest cut-off, so that not every list holds a hit.
        return generate(80, 240, 1600, catalogue.NAMES.index(dataset), groups=4, relations=True)
