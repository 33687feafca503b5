"""Interaction logs: IDs, files, splits, side information and generated data."""

from enmf.interactions.columns import pair_columns
from enmf.interactions.generated import demo, generate
from enmf.interactions.log import Interactions
from enmf.interactions.side import Attributes, Link, Side
from enmf.interactions.vocabulary import Vocabulary

__all__ = [
    "Attributes",
    "Interactions",
    "Link",
    "Side",
    "Vocabulary",
    "demo",
    "generate",
    "pair_columns",
]
