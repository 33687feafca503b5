"""`Recommender`: the base class of every model."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import keras
import numpy as np
import pandas as pd
import tensorflow as tf

from enmf import ops
from enmf.core.storage import Storable
from enmf.errors import InputError, Option
from enmf.evaluation import metrics as metric_names
from enmf.evaluation.held_out import Evaluation, HeldOut
from enmf.interactions import Vocabulary, pair_columns
from enmf.ops.replicas import Replicas
from enmf.ranking import lists
from enmf.ranking.newcomers import newcomers_of
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")

_ON_UNKNOWN = ("raise", "popular", "skip")
_MOST_WORK = 2e14  # Multiply-adds: a few hours on a small CPU.


class Recommender(Storable):
    """A model that scores pairs or whole rows itself.

    A subclass declares its settings, and defines `create_weights`, `train_step`, and one of
    `score_pairs` and `score_rows`. They all work on codes: positions in `data.users` and
    `data.items`. For a model whose scores are inner products, see `FactorModel`.
    """

    pairs_per_call: ClassVar[int] = 1 << 16
    """How many pairs `score_pairs` is given at most."""

    def score_pairs(self, users: Ints, items: Ints) -> tf.Tensor:
        """The score of each (users[j], items[j])."""
        distinct, places = np.unique(users, return_inverse=True)
        scores = np.empty(len(users), np.float32)
        size = max(1, (1 << 23) // self.num_items)
        for start in range(0, len(distinct), size):
            here = (places >= start) & (places < start + size)
            rows = np.asarray(self.score_rows(distinct[start : start + size]))
            scores[here] = rows[places[here] - start, items[here]]
        return scores

    def score_rows(self, users: Ints) -> tf.Tensor:
        """Every item's score for each user: a (len(users), num_items) block."""
        if type(self).score_pairs is Recommender.score_pairs:
            raise NotImplementedError("a Recommender defines score_pairs or score_rows")
        items = np.tile(np.arange(self.num_items, dtype=np.int32), len(users))
        return self._score_many(np.repeat(users, self.num_items), items).reshape(len(users), -1)

    def score_newcomers(self, newcomers: TrainingSet, users: Ints) -> tf.Tensor:
        """`score_rows` for users of `newcomers`, whom the model was not trained on."""
        raise InputError(f"{type(self).__name__} can recommend only to users it was trained on")

    def work_per_pair(self) -> float:
        """About how many multiply-adds one score takes; a ranking of hours is refused."""
        return 1.0

    def check_work(self, users: int, items: int) -> None:
        if (work := users * items * self.work_per_pair()) > _MOST_WORK:
            raise InputError(
                f"ranking {items:,} items for {users:,} users takes {type(self).__name__} "
                f"{work:.0e} operations, over the limit of {_MOST_WORK:.0e}: ask for fewer"
            )

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        exclude_seen: bool = True,
        items: Any = None,
        exclude: Any = None,
        on_unknown: str = "raise",
    ) -> pd.DataFrame:
        """The best `k` items for one user, several, or all: a frame of user, item, score, rank.

        `items` is an allow list. `exclude` is a deny list, or a frame of user-item pairs. Both
        apply before the cut; a list is shorter only if fewer items are eligible. A user without
        training data is an error, gets the most `"popular"` items, or is left out (`"skip"`).
        """
        if on_unknown not in _ON_UNKNOWN:
            raise InputError(f"on_unknown must be one of {_ON_UNKNOWN}, not {on_unknown!r}")
        data = self.data
        if users is None:
            codes: Ints = np.flatnonzero(data.trained_users)
        else:
            users = users if type(users) is list else lists.as_list(users)
            codes = data.users.encode(users)
            known = (codes >= 0) & data.trained_users[codes]
            if np.count_nonzero(known) < len(codes):
                if on_unknown == "raise":
                    problem = lists.describe_unknown(users, ~known, "user")
                    raise InputError(
                        f"{problem}; see ",
                        Option("on_unknown", "popular"),
                        " and ",
                        Option("on_unknown", "skip"),
                    )
                if on_unknown == "popular":
                    return self._or_popular(users, k, exclude_seen, items, exclude)
                codes = codes[known]
        seen = data.seen if exclude_seen else ops.Cells.empty(data.shape)
        candidates = lists.candidates(k, data.users, data.items, seen, items, exclude)
        return lists.as_frame(self._listed(codes, candidates), data.users, codes, data.items)

    def recommend_for(
        self,
        histories: Mapping[Any, Any] | Any,
        k: int = 10,
        exclude_seen: bool = True,
        items: Any = None,
        exclude: Any = None,
    ) -> pd.DataFrame:
        """`recommend` for people who were not trained on, from their histories alone.

        `histories` is `{user: [items]}`, `{user: {item: rating}}`, a frame or an `Interactions`.
        Unknown items are skipped and counted; someone with no known item gets the popular ones.
        """
        guests = newcomers_of(histories, self.data, needs_ratings=self.task == "rating")
        seen = guests.seen if exclude_seen else ops.Cells.empty(guests.shape)
        candidates = lists.candidates(k, guests.users, guests.items, seen, items, exclude)
        codes = np.arange(len(guests.users), dtype=np.int32)
        best = self._top_k_for(guests, candidates)
        informative = guests.seen if self.task == "rating" else guests.positives
        self._fill_with_popular(best, codes, informative.counts == 0, candidates)
        return lists.as_frame(self._as_predictions(best), guests.users, codes, guests.items)

    def predict(self, pairs: pd.DataFrame, verbose: Any = 0) -> Floats:
        """The score of each row of a frame with a user and an item column."""
        users, items = pair_columns(pairs.to_frame() if hasattr(pairs, "to_frame") else pairs)
        return self._predict_ids(users, items)

    def call(self, pairs: tuple[Ints, Ints]) -> tf.Tensor:
        return self.score_pairs(*pairs)

    def evaluate(
        self,
        x: Any,
        *,
        exclude: Any = None,
        metrics: Sequence[str] | None = None,
        return_dict: bool = False,
        callbacks: Any = None,
        **keras_options: Any,
    ) -> list[float] | dict[str, float]:
        """The loss and the metrics on held-out data, by ranking the whole catalogue.

        Training items are never ranked, nor are the pairs of `exclude` (say, the validation
        part). The `loss` is 1 - NDCG, or for a rating model the mean squared error.
        """
        held_out, replicas = self._state.validation, self.replicas
        if held_out is None or not isinstance(
            x, tf.data.Dataset | tf.distribute.DistributedDataset
        ):
            replicas = Replicas()  # Only within `fit` do all workers come here.
            if unknown := keras_options.keys() - {"verbose", "batch_size"}:
                raise InputError(f"evaluate has no option {', '.join(unknown)}")
            held_out = self.held_out(x, exclude, metrics)
        if not isinstance(callbacks, keras.callbacks.CallbackList):
            callbacks = keras.callbacks.CallbackList(callbacks, model=self)
        callbacks.on_test_begin()

        def measure() -> dict[str, float]:
            result = self.measure(held_out)
            return {"loss": result.loss, **result}

        # Workers that differed in a last digit might not all stop early.
        logs = replicas.from_chief(measure)
        callbacks.on_test_end(logs)
        return logs if return_dict else list(logs.values())

    def export(self, filepath: Any, format: str = "saved_model", **options: Any) -> None:
        """Write the model for use without this package: see `enmf.serving.export`."""
        from enmf.serving import export

        self.replicas.write_on_chief(filepath, lambda: export(self, filepath, format, **options))

    def held_out(self, test: Any, exclude: Any = None, metrics: Any = None) -> HeldOut:
        """Test data, prepared once for any number of calls of `measure`."""
        names = self.metrics_names[1:] if metrics is None else metrics
        return self._held_out(self.data, test, exclude, metric_names.checked(names, self.task))

    def measure(self, held_out: HeldOut) -> Evaluation:
        """The metrics, with each user's results and the counts of what was left out."""
        return held_out.measure(self._top_k, self._predict_codes)

    def _predict_ids(self, users: pd.Series, items: pd.Series) -> Floats:
        user_codes = lists.known_codes(self.data.users, users, "user")
        return self._predict_codes(user_codes, lists.known_codes(self.data.items, items, "item"))

    def _predict_codes(self, users: Ints, items: Ints) -> Floats:
        return self._score_many(users, items)

    def _as_predictions(self, best: ops.TopK) -> ops.TopK:
        """The lists with their scores as `predict` gives them."""
        return best

    def _score_many(self, users: Ints, items: Ints) -> Floats:
        scores = np.empty(len(users), np.float32)
        for start in range(0, len(users), self.pairs_per_call):
            part = slice(start, start + self.pairs_per_call)
            scores[part] = self.score_pairs(users[part], items[part])
        return scores

    def _listed(self, users: Ints, candidates: ops.Candidates) -> ops.TopK:
        return self._as_predictions(self._top_k(users, candidates))

    def _top_k(self, users: Ints, candidates: ops.Candidates) -> ops.TopK:
        allowed = candidates.allowed
        count = self.num_items if allowed is None else int(allowed.sum())
        self.check_work(len(users), count)
        if allowed is None or type(self).score_rows is not Recommender.score_rows:
            return ops.top_k_in_blocks(self.score_rows, users.astype(np.int32), candidates)

        def score_allowed(block: Ints) -> Floats:
            items = np.flatnonzero(allowed).astype(np.int32)
            scores = np.zeros((len(block), self.num_items), np.float32)
            some = self._score_many(np.repeat(block, count), np.tile(items, len(block)))
            scores[:, items] = some.reshape(len(block), count)
            return scores

        return ops.top_k_in_blocks(score_allowed, users.astype(np.int32), candidates)

    def _top_k_for(self, guests: TrainingSet, candidates: ops.Candidates) -> ops.TopK:
        everyone = np.arange(len(guests.users), dtype=np.int32)
        return ops.top_k_in_blocks(
            lambda rows: self.score_newcomers(guests, rows), everyone, candidates
        )

    def _or_popular(
        self, users: list[Any], k: int, exclude_seen: bool, items: Any, exclude: Any
    ) -> pd.DataFrame:
        data = self.data
        owners = data.users.extended(Vocabulary.factorize(users)[0])
        codes = lists.known_codes(owners, users, "user")
        shape = len(owners), self.num_items
        seen = data.seen.resized(shape) if exclude_seen else ops.Cells.empty(shape)
        candidates = lists.candidates(k, owners, data.items, seen, items, exclude)
        known = data.seen.resized(shape).counts[codes] > 0
        size = len(codes), min(k, self.num_items)
        best = ops.TopK(np.empty(size, np.int32), np.empty(size, np.float32))
        best.items[known], best.scores[known] = self._top_k(codes[known], candidates)
        self._fill_with_popular(best, codes, ~known, candidates)
        return lists.as_frame(self._as_predictions(best), owners, codes, data.items)

    def _fill_with_popular(
        self, best: ops.TopK, codes: Ints, cold: Any, candidates: ops.Candidates
    ) -> None:
        """Give the `cold` places of `best` the most popular items, scored by `_cold_scores`."""
        if cold.any():
            counts = self.data.popularity.astype(np.float32)[:, None]
            index = self.cached("popular", lambda: ops.ItemIndex(counts))
            ones = np.ones((candidates.excluded.shape[0], 1), np.float32)
            popular = index.search(ones, codes[cold], candidates)
            best.items[cold], best.scores[cold] = popular.items, self._cold_scores(popular)

    def _cold_scores(self, popular: ops.TopK) -> Floats:
        """The share of users who chose each item."""
        return popular.scores / np.count_nonzero(self.data.trained_users)
