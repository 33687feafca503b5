"""`enmf.evaluate`: the library's full-ranking protocol, for any model or scoring function."""

from collections.abc import Sequence
from typing import Any

from enmf.evaluation.held_out import Evaluation, HeldOut
from enmf.evaluation.metrics import checked
from enmf.interactions import Interactions
from enmf.kernels.cells import Cells
from enmf.kernels.search import Candidates, TopK, top_k_in_blocks
from enmf.support.arrays import Ints


def evaluate(
    scorer: Any,
    test: Any,
    *,
    train: Any = None,
    exclude: Any = None,
    metrics: Sequence[str] | None = None,
    exclude_seen: bool = True,
) -> Evaluation:
    """The metrics of a trained model, or of a function, as a dict with `per_user` and `counts`.

    The function takes an array of user IDs, and returns one row of scores for each, with a column
    for each of `train.items` (without `train`, `test.items`; the parts of a split have the same).
    The pairs of `exclude` are not ranked, nor, with `exclude_seen`, those that were consumed in
    `train`. A model knows its own training data.
    """
    if hasattr(scorer, "held_out"):
        return scorer.measure(scorer.held_out(test, exclude, metrics, exclude_seen))
    known = Interactions.coerce(test if train is None else train)
    test = known if train is None else known.alike(test)
    seen = None if train is None else _cells(known)
    consumed = None
    if not exclude_seen:
        consumed = Cells.empty(known.shape)
    elif train is not None and known.consumed is not None:
        consumed = _cells(known.take(known.consumed))
    exclude = None if exclude is None else known.alike(exclude)
    names = checked(metrics, "ranking")
    held_out = HeldOut(test, known.users, known.items, seen, exclude, names, consumed=consumed)

    def rank(users: Ints, candidates: Candidates) -> TopK:
        return top_k_in_blocks(lambda block: scorer(known.users.decode(block)), users, candidates)

    return held_out.measure(rank)


def _cells(log: Interactions) -> Cells:
    return Cells.group(log.user_codes, log.item_codes, log.shape)[0]
