"""The logs with attributes, and the parts of them that the `attributes` suites hide."""

from pathlib import Path

import numpy as np
import pandas as pd

from enmf.interactions import Interactions, read_table

NAMES = "Beauty", "Online Retail", "ml-latest-small"
DAYS = {"Beauty": 90, "Sports": 90, "Online Retail": 14}


def described(name: str, data_dir: Path) -> tuple[Interactions, pd.DataFrame]:
    """A log, and a table of its items with the IDs in the first column."""
    if name == "ml-latest-small":
        log = Interactions.read(data_dir / name / "ratings.csv", rating=False)
        table = read_table(data_dir / name / "movies.csv")
    elif name == "Online Retail":
        log = Interactions.read(path := data_dir / "online-retail/online_retail.csv.gz")
        table = read_table(path).dropna(subset="CustomerID").query("CustomerID != ''")
        table = table[["StockCode", "Description"]].drop_duplicates("StockCode")
    else:
        folder = data_dir / f"amazon-{name.lower()}"
        log = Interactions.read(folder / "interactions.csv.gz")
        table = read_table(folder / "items.csv.gz")
    return log, table[log.items.encode(table.iloc[:, 0]) >= 0].reset_index(drop=True)


def without_a_fifth(
    log: Interactions, role: str, first: int = 0
) -> tuple[Interactions, Interactions]:
    """(The rest, the rows of every fifth user or item), by order of first appearance."""
    hidden = getattr(log, f"{role}_codes") % 5 == first
    return log.take(~hidden).without_idle_ids(), log.take(hidden)


def hidden_items(
    name: str, data_dir: Path, *, validation: bool = False
) -> tuple[Interactions, Interactions, pd.DataFrame]:
    """The validation part hides a fifth of what the test leaves, and never sees the test's."""
    log, table = described(name, data_dir)
    train, test = without_a_fifth(log, "item")
    if validation:
        table = table[train.items.encode(table.iloc[:, 0]) >= 0]
        train, test = without_a_fifth(train, "item")
    return train, test, table


def shuffled(table: pd.DataFrame) -> pd.DataFrame:
    ids = np.random.default_rng(0).permutation(table.iloc[:, 0])
    return table.assign(**{table.columns[0]: ids})
