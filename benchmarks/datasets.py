"""The splits that the ranking benchmarks run on."""

from pathlib import Path

from data import catalogue, splits
from enmf.interactions import Interactions, generate

REAL = ("ml-1m", "ciao", "epinions", "gowalla", "ml-latest-small")
GENERATED = "generated-20m"
METRIC = "ndcg@100"


def generated_20m() -> Interactions:
    """A log of the shape of MovieLens 20M."""
    return generate(140_000, 27_000, 20_000_000, groups=100, side=False)


def load_split(name: str, data_dir: Path) -> splits.Split:
    """Gowalla's published split; for the others, one test and one validation item a user."""
    if name == "gowalla":
        return splits.gowalla_split(data_dir)
    if name == GENERATED:
        return splits.ranking_split(name, generated_20m())
    return splits.ranking_split(name, catalogue.load(name, data_dir))
