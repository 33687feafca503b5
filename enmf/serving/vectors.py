"""A factor model's vectors with their IDs: as tables, and for TensorBoard's projector."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from enmf.errors import InputError
from enmf.interactions import Vocabulary
from enmf.ranking.factors import Factors
from enmf.ranking.ranker import Ranker

logger = logging.getLogger("enmf")

_PROJECTOR_CONFIG = """embeddings {
  tensor_name: "items"
  tensor_path: "item_vectors.tsv"
  metadata_path: "item_labels.tsv"
}
"""


def write_tables(ranker: Ranker, folder: Path, item_names: Mapping[Any, str] | None) -> None:
    """A user's vector times an item's is their score. IDs without training data are left out."""
    data = ranker.data
    user_vectors, item_vectors = (factors := _factors(ranker)).balanced()
    if factors is not ranker.unclipped:
        logger.warning("The vectors' products are only a part of %s's scores", ranker.name)
    for role, ids, vectors, trained in (
        ("user", data.users, user_vectors, data.trained_users),
        ("item", data.items, item_vectors, data.trained_items),
    ):
        columns = {role: pa.array(ids.ids).cast(pa.string())}
        if role == "item" and item_names is not None:
            columns["item_name"] = pa.array(_names(ids, item_names))
        values = vectors.astype(np.float32).ravel()
        columns["vector"] = pa.FixedSizeListArray.from_arrays(values, vectors.shape[1])
        parquet.write_table(pa.table(columns).filter(trained), folder / f"{role}_vectors.parquet")


def write_projector(ranker: Ranker, folder: Path, item_names: Mapping[Any, str] | None) -> None:
    trained, items = ranker.data.trained_items, ranker.data.items
    vectors = _factors(ranker).embeddings()[1][trained]
    if vectors.shape[1] < 2:
        raise InputError(f"{ranker.name} has fewer than two factors to draw")
    np.savetxt(folder / "item_vectors.tsv", vectors, "%.6g", "\t")
    ids, names = items.ids[trained], np.array(_names(items, item_names or {}), object)[trained]
    rows = [("label", "item"), *zip(np.where(names == "", ids, names), ids, strict=True)]
    # The format has no escapes, so tabs and line breaks in a label become spaces.
    lines = ("\t".join(" ".join(str(cell).split()) for cell in row) + "\n" for row in rows)
    (folder / "item_labels.tsv").write_text("".join(lines), encoding="utf-8")
    (folder / "projector_config.pbtxt").write_text(_PROJECTOR_CONFIG)


def _factors(ranker: Ranker) -> Factors:
    if not isinstance(factors := ranker.unclipped.vectors(), Factors):
        raise InputError(f"{ranker.name} has no user and item vectors; enmf-ls has")
    return factors


def _names(items: Vocabulary, item_names: Mapping[Any, str]) -> list[str]:
    given = dict(item_names)
    by_code = dict(zip(items.encode(list(given)).tolist(), given.values(), strict=True))
    return [str(by_code.get(code, "")) for code in range(len(items))]
