"""A trained model in forms that need neither this package nor the training data."""

import os
from collections.abc import Mapping
from typing import Any

from enmf.errors import InputError
from enmf.ranking.ranker import Ranker
from enmf.serving import FORMATS, vectors
from enmf.support.folders import replacing_folder


def export(
    ranker: Ranker,
    path: str | os.PathLike[str],
    format: str = "saved_model",
    *,
    k: int = 10,
    item_names: Mapping[Any, str] | None = None,
) -> None:
    """Write the folder `path`. It replaces an earlier export of its format, and nothing else.

    Args:
        format: "saved_model" is for TensorFlow Serving: raw user IDs in, lists without the seen
            items out. "vectors" is two Parquet files, for a nearest-neighbour index by inner
            product. "projector" shows the items in TensorBoard.
        k: The length of the lists of the SavedModel's default signature.
        item_names: Names by item ID, for the vectors and the projector.
    """
    if format not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}")
    if format == "saved_model" and item_names is not None:
        raise InputError("a SavedModel gives IDs; item_names is for the vectors and the projector")
    with replacing_folder(path) as draft:
        if format == "saved_model":
            from enmf.serving import saved_model  # The one format that needs TensorFlow.

            saved_model.write(ranker, draft, k)
        elif format == "vectors":
            vectors.write_tables(ranker, draft, item_names)
        else:
            vectors.write_projector(ranker, draft, item_names)
