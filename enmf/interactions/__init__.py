"""Interaction logs: IDs, files, splits, side information and generated data."""

from enmf.interactions.attributes import Attributes
from enmf.interactions.generated import demo, generate
from enmf.interactions.links import Link
from enmf.interactions.log import Interactions
from enmf.interactions.reading.frames import pair_columns, read_table
from enmf.interactions.side import Side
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
    "read_table",
]
