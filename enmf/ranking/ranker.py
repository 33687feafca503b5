"""`Ranker`: what training makes, and what answers."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from numbers import Real
from statistics import NormalDist
from typing import Any, Concatenate

import numpy as np
import pandas as pd

from enmf import registry
from enmf.errors import InputError, Option
from enmf.evaluation import metrics as metric_names
from enmf.evaluation.held_out import Evaluation, HeldOut
from enmf.interactions import Interactions, Vocabulary
from enmf.kernels.cells import Cells
from enmf.kernels.search import TopK
from enmf.ranking import lists, model_file
from enmf.ranking.cold_start import Strangers, by_part
from enmf.ranking.factors import Factors, SameRow
from enmf.ranking.filters import Filters
from enmf.ranking.lists import Lists
from enmf.ranking.lookalikes import Lookalikes, can_use_attributes
from enmf.ranking.newcomers import newcomers_of
from enmf.ranking.pairs import GivenPairs
from enmf.ranking.rating.scorer import Ratings, predictor
from enmf.ranking.recent import by_user, joined
from enmf.ranking.scorers import Scorer, Unsupported
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints, Mask

logger = logging.getLogger("enmf")

_ON_UNKNOWN = ("raise", "popular", "skip")


def _naming_the_model[**Arguments, Result](
    call: Callable[Concatenate[Ranker, Arguments], Result],
) -> Callable[Concatenate[Ranker, Arguments], Result]:
    @wraps(call)
    def named(self: Ranker, /, *given: Arguments.args, **options: Arguments.kwargs) -> Result:
        try:
            return call(self, *given, **options)
        except Unsupported as error:
            raise InputError(f"{self.name} ", error) from None

    return named


@dataclass(frozen=True, eq=False, repr=False)
class Ranker:
    """A trained model's IDs, histories and scorer. It never changes, so threads can share it.

    >>> import enmf
    >>> model = enmf.LeastSquaresENMF(dim=8)
    >>> history = model.fit(enmf.interactions.demo(), verbose=0)
    >>> len(model.ranker().recommend("shopper-1", k=3))
    3
    """

    name: str
    """The model's, for messages."""
    data: TrainingSet
    scorer: Scorer
    metrics: Sequence[str] | None = None
    """What `evaluate` measures unless told otherwise."""

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Ranker:
        """Open a file that `model.save` wrote. Only a network's needs TensorFlow."""
        with model_file.opened(path) as file:
            if (scorer := file.scorer()) is not None:
                return cls(file.class_name, file.data, scorer, file.metrics)
        return registry.named(registry.LOAD)(path, compile=False).ranker()

    @property
    def task(self) -> str:
        return "rating" if isinstance(self.scorer, Ratings) else "ranking"

    @property
    def unclipped(self) -> Scorer:
        """The model's own scorer, without what `Ratings` adds to it."""
        return self.scorer.unclipped if isinstance(self.scorer, Ratings) else self.scorer

    @property
    def data_to_store(self) -> TrainingSet:
        """Without the IDs of users who have no rows, unless the model predicts for them."""
        predicts = isinstance(self.scorer, Ratings) and self.scorer.scores_untrained
        return self.data if predicts else self.data.without_idle_names()

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        exclude_seen: bool = True,
        items: Any = None,
        exclude: Any = None,
        on_unknown: str = "raise",
        recent: Any = None,
        *,
        where: Any = None,
        max_per: Any = None,
    ) -> pd.DataFrame:
        """The best `k` items for one user, several, or all: a frame of user, item, score, rank.

        `items` is an allow list and `exclude` a deny list: IDs, `{user: [items]}` or pairs. Both
        apply before the cut; a list is shorter only if fewer items are eligible. A user without
        training data is an error, gets the most `"popular"` items, or is left out (`"skip"`).
        `recent` is what users have done since training, in any form of `recommend_for`'s
        histories; for one user, a list of items will do, oldest first.

        `where`, as in `{"category": ["tea"], "price": {"max": 20}}`, and `max_per`, as in
        `{"brand": 2}`, are rules on the items' attributes. They apply before the cut too.
        """
        filters = self.filters(k, exclude_seen, items, exclude, where, max_per)
        return self.lists_of(users, filters, on_unknown, recent).frame()

    def filters(
        self, k: int, exclude_seen: bool, items: Any, exclude: Any, where: Any, max_per: Any
    ) -> Filters:
        filters = Filters.of(self.data.items, k, exclude_seen, items, exclude)
        return filters.by_attributes(self.data.item_attributes, where, max_per)

    def lists_of(self, users: Any, filters: Filters, on_unknown: str, recent: Any) -> Lists:
        """`recommend`, before its result is made a frame."""
        if on_unknown not in _ON_UNKNOWN:
            raise InputError(f"on_unknown must be one of {_ON_UNKNOWN}, not {on_unknown!r}")
        data = self.data
        if recent is not None:
            return self._with_recent(users, recent, on_unknown, filters)
        if users is None:
            codes: Ints = np.flatnonzero(data.trained_users)
        else:
            codes = data.users.encode(users := lists.as_list(users))
            known = (codes >= 0) & data.trained_users[codes]
            if np.count_nonzero(known) < len(codes):
                if on_unknown == "raise":
                    raise _unknown_users(users, known)
                if on_unknown == "popular":
                    best = filters.lists(self.scorer, data.users, data.consumed_cells, codes[known])
                    return self._or_popular(users, codes, known, best, filters)
                codes = codes[known]
        best = filters.lists(self.scorer, data.users, data.consumed_cells, codes)
        return Lists(best, data.users, codes, data.items)

    @_naming_the_model
    def recommend_for(
        self,
        histories: Any = None,
        k: int = 10,
        exclude_seen: bool = True,
        items: Any = None,
        exclude: Any = None,
        *,
        where: Any = None,
        max_per: Any = None,
        user_attributes: Any = None,
    ) -> pd.DataFrame:
        """`recommend` for people who were not trained on.

        `histories` is `{user: [items]}`, `{user: {item: rating}}`, a frame or an `Interactions`.
        A list runs from the oldest item to the latest, and a table may have times.
        Unknown items are skipped and counted. Someone with no known item is served from their row
        of `user_attributes`, a frame or `{user: {attribute: value}}`, or else gets the popular
        items. Without `histories`, everyone in `user_attributes` gets a list.
        """
        filters = self.filters(k, exclude_seen, items, exclude, where, max_per)
        people = None if user_attributes is None else self._lookalikes.read(user_attributes)
        if histories is None and people is not None:
            histories = dict.fromkeys(people.ids, ())
        guests = newcomers_of(histories, self.data, needs_ratings=self.task == "rating")
        scorer, codes = self.scorer.for_newcomers(guests), np.arange(len(guests.users))
        known = (guests.seen if self.task == "rating" else guests.positives).counts > 0
        best = filters.lists(scorer, guests.users, guests.consumed_cells, codes[known])
        best = self._with_popular(best, known, guests, codes, filters)
        if people is not None:
            people = people.of(guests.users)
            scorer, described = self._lookalikes.scorer(people), codes[people.filled & ~known]
            found = filters.lists(scorer, guests.users, guests.consumed_cells, described)
            best.items[described], best.scores[described] = found
        return Lists(best, guests.users, codes, guests.items).frame()

    @_naming_the_model
    def predict(
        self, pairs: Any, on_unknown: str = "raise", *, user_attributes: Any = None
    ) -> Floats:
        """The score of each row of a frame with a user and an item column.

        For a ranking model, an unknown user or item is an error or, with `"empty"`, scores NaN. A
        rating model answers from the biases that it knows. A user without a history who is in
        `user_attributes` is scored from those, as in `recommend_for`.
        """
        given = GivenPairs(pairs, self.data)
        if user_attributes is None:
            return given.scores(self.scorer, on_unknown)
        people = self._lookalikes.read(user_attributes)
        people = people.only(people.filled)
        return given.scores_with(
            people.ids, self._lookalikes.scorer(people), self.scorer, on_unknown
        )

    def rank(
        self, candidates: Any, on_unknown: str = "raise", *, where: Any = None, max_per: Any = None
    ) -> pd.DataFrame:
        """The rows of a user-item frame, or `{user: [items]}`, in each user's order.

        They keep their columns, and gain a `score` and a `rank`. Only `where` and `max_per` leave
        any out: seen items stay, and those that score NaN by `on_unknown="empty"` come last.
        """
        pairs = GivenPairs(candidates, self.data)
        return pairs.ranked(pairs.scores(self.scorer, on_unknown), where, max_per)

    @_naming_the_model
    def predict_interval(self, pairs: pd.DataFrame, level: float = 0.9) -> pd.DataFrame:
        """For each pair, a range that holds its rating with probability `level`.

        Returns a frame of prediction, lower and upper, all within the training scale. A rating is
        taken as normal, with the noise's variance plus that of the draws' predictions.
        """
        if not (isinstance(level, Real) and 0 < level < 1):
            raise InputError(f"level must be above 0 and below 1, such as 0.9, not {level!r}")
        if not isinstance(self.scorer, Ratings):
            raise Unsupported("predicts no ratings, and gives no intervals; userreg-bayes does")
        given, spreads = GivenPairs(pairs, self.data), NormalDist().inv_cdf((1 + level) / 2)
        bounds = self.scorer.intervals(*given.for_ratings(), spreads, given.seconds(self.scorer))
        return pd.DataFrame(bounds, getattr(pairs, "index", None))

    def similar_items(
        self,
        query: Any = None,
        k: int = 10,
        items: Any = None,
        exclude: Any = None,
        *,
        where: Any = None,
        max_per: Any = None,
    ) -> pd.DataFrame:
        """The nearest items to one item, several, or all: item, similar, score, rank.

        `items`, `exclude`, `where` and `max_per` filter the neighbours, as in `recommend`.
        """
        items, exclude = _as_pairs(items, "item"), _as_pairs(exclude, "item")
        filters = self.filters(k, True, items, exclude, where, max_per)
        return self._similar("item", self.data.items, self.comparable_items, query, filters)

    def similar_users(
        self, query: Any = None, k: int = 10, users: Any = None, exclude: Any = None
    ) -> pd.DataFrame:
        """`similar_items` for users: a frame of user, similar, score, rank."""
        data = self.data
        filters = Filters.of(
            data.users, k, True, _as_pairs(users, "user"), _as_pairs(exclude, "user")
        )
        return self._similar("user", data.users, data.trained_users, query, filters)

    @_naming_the_model
    def explain(self, user: Any, item: Any) -> pd.DataFrame:
        """How much each item of the user's history adds to `item`'s score: item, contribution.

        The contributions, largest first, add up to the score that `recommend_for` gives for the
        same history. That is near `predict`'s, and equal to it at the objective's minimum. The
        hybrid also names each row's `signal`, and its contributions add up to `predict`'s score.
        """
        data = self.data
        users = lists.known_codes(data.users, user, "user", data.trained_users)
        items = lists.known_codes(data.items, item, "item")
        if len(users) != 1 or len(items) != 1:
            raise InputError("explain takes one user and one item")
        parts = self.scorer.explain(int(users[0]), int(items[0]))
        order = np.argsort(-parts["contribution"], kind="stable")
        parts = {name: column[order] for name, column in parts.items()}
        sources = pd.Series(data.items.column(parts["item"]))
        if (from_none := parts["item"] < 0).any():
            sources = sources.astype(object).mask(from_none, None)
        return pd.DataFrame(parts | {"item": sources})

    def evaluate(
        self,
        test: Any,
        *,
        exclude: Any = None,
        metrics: Sequence[str] | None = None,
        exclude_seen: bool = True,
        return_dict: bool = False,
    ) -> list[float] | dict[str, float]:
        """The loss and the metrics on held-out data, by ranking the whole catalogue.

        The pairs of `exclude` (say, the validation part) are never ranked, nor, with
        `exclude_seen`, a user's training items. The `loss` is 1 - NDCG, or for a rating model the
        mean squared error.
        """
        logs = self.measure(self.held_out(test, exclude, metrics, exclude_seen)).logs
        return logs if return_dict else list(logs.values())

    @_naming_the_model
    def evaluate_cold_start(
        self,
        test: Any,
        *,
        exclude: Any = None,
        metrics: Sequence[str] | None = None,
        user_attributes: Any = None,
    ) -> pd.DataFrame:
        """`evaluate` for the "new items" and "new users", which had no history, and "the rest".

        New items are ranked among themselves. New users are served from `user_attributes`, by
        default those of `test`, if the model has learned from such; else from popularity.
        """
        data, names = self.data, self.metrics if metrics is None else metrics
        way = data.reading, (data.users, data.items)
        log = Interactions.coerce(test, *way)
        exclude = None if exclude is None else Interactions.coerce(exclude, *way)
        table = log.side.user_attributes
        if user_attributes is not None:
            table = self._lookalikes.read(user_attributes)

        def for_strangers(users: Vocabulary) -> Scorer:
            if table is not None and can_use_attributes(data, self.scorer):
                return self._lookalikes.scorer(table.of(users))
            return Strangers(self.scorer, self.popular)

        names = metric_names.checked(names, self.task)
        return by_part(data, self.scorer, for_strangers, log, exclude, names)

    def held_out(
        self, test: Any, exclude: Any = None, metrics: Any = None, exclude_seen: bool = True
    ) -> HeldOut:
        """Test data, prepared once for any number of calls of `measure`."""
        names = metric_names.checked(self.metrics if metrics is None else metrics, self.task)
        return self.data.held_out(test, exclude, names, exclude_seen)

    def measure(self, held_out: HeldOut) -> Evaluation:
        """The metrics, with each user's results and the counts of what was left out."""
        return held_out.measure(self.scorer.top_k, predictor(self.scorer, held_out.seconds))

    @cached_property
    def comparable_items(self) -> Mask:
        """Those that `similar_items` knows: they have a history, or are placed by attributes."""
        marks = self.data.trained_items.copy()
        marks[self.scorer.new_items()] = True
        return marks

    @cached_property
    def popular(self) -> Factors:
        """What orders the items for someone unknown. A model that only counts keeps its counts."""
        counts, scorer = self.data.popularity_now, self.scorer
        ranks = self.task == "ranking"
        if ranks and isinstance(scorer, Factors) and isinstance(scorer.fold_in, SameRow):
            counts = scorer.items[:, 0]
        shares = counts / np.count_nonzero(self.data.trained_users)
        one = np.ones((1, 1), np.float32)
        return Factors(one, shares.astype(np.float32)[:, None], SameRow(one))

    def popular_scores(self, items: Ints) -> Floats:
        """What someone unknown is shown: the share of users who chose an item, or its rating."""
        if isinstance(self.scorer, Ratings):
            return self.data.scale.clip(self.scorer.fallback(np.full_like(items, -1), items))
        return self.popular.items[items, 0]

    def __repr__(self) -> str:
        return "<Ranker of {}: {:,} users, {:,} items>".format(self.name, *self.data.shape)

    @_naming_the_model
    def _with_recent(self, users: Any, given: Any, on_unknown: str, filters: Filters) -> Lists:
        """With `on_unknown="popular"`, someone unknown is served from their recent rows alone."""
        data, users = self.data, None if users is None else lists.as_list(users)
        latest = newcomers_of(by_user(given, users), data, needs_ratings=self.task == "rating")
        users = data.users.ids[data.trained_users].tolist() if users is None else users
        codes, places = data.users.encode(users), latest.users.encode(users)
        known = (codes >= 0) & data.trained_users[codes]
        if on_unknown == "raise" and not known.all():
            raise _unknown_users(users, known)
        active = np.append(latest.seen.counts > 0, False)[places]
        if on_unknown == "skip":
            users = [user for user, kept in zip(users, known, strict=True) if kept]
            codes, places, active, known = codes[known], places[known], active[known], known[known]
        best, idle = TopK.unset(len(codes), min(filters.k, len(data.items))), known & ~active
        found = filters.lists(self.scorer, data.users, data.consumed_cells, codes[idle])
        best.items[idle], best.scores[idle] = found
        if active.any():
            own = data.users.codes_of(latest.users)
            both = joined(data, own, latest, self.task)
            scorer = self.scorer.with_recent(own, latest, both)
            found = filters.lists(scorer, both.users, both.consumed_cells, places[active])
            best.items[active], best.scores[active] = found
        if known.all():
            return Lists(best, data.users, codes, data.items)
        served = known | active
        return self._or_popular(users, codes, served, TopK(*(one[served] for one in best)), filters)

    def _or_popular(
        self, users: list[Any], codes: Ints, known: Mask, best: TopK, filters: Filters
    ) -> Lists:
        """`best` has a list for each of the `known` users, and the others get the popular items."""
        data = self.data
        owners, places = lists.owners_of(users, codes, data.users)
        if (places < 0).any():
            raise InputError("a user's ID is empty")
        strangers = TrainingSet.without_rows(owners, data.items)
        best = self._with_popular(best, known, strangers, places, filters)
        return Lists(best, owners, places, data.items)

    def _with_popular(
        self, own: TopK, known: Mask, people: TrainingSet, codes: Ints, filters: Filters
    ) -> TopK:
        """A list for each of `codes`: `own` for those who are `known`, else the popular items."""
        if known.all():
            return own
        scorer = self.popular.for_newcomers(people)
        popular = filters.lists(scorer, people.users, people.consumed_cells, codes[~known]).items
        best = TopK.unset(len(codes), popular.shape[1])
        best.items[known], best.scores[known] = own
        best.items[~known], best.scores[~known] = popular, self.popular_scores(popular)
        return best

    @_naming_the_model
    def _similar(
        self, role: str, ids: Vocabulary, trained: Mask, query: Any, filters: Filters
    ) -> pd.DataFrame:
        if role not in self._similarities:
            self._similarities[role] = self.scorer.similarity(role), Cells.diagonal(len(ids))
        scorer, selves = self._similarities[role]
        if query is None:
            codes: Ints = np.flatnonzero(trained)
        else:
            codes = lists.known_codes(ids, query, role, trained)
        best = filters.among(trained).lists(scorer, ids, selves, codes)
        return Lists(best, ids, codes, ids).frame((role, "similar", "score", "rank"))

    @cached_property
    def _lookalikes(self) -> Lookalikes:
        return Lookalikes(self.data, self.scorer, self.popular)

    @cached_property
    def _similarities(self) -> dict[str, tuple[Scorer, Cells]]:
        return {}


def _unknown_users(users: list[Any], known: Mask) -> InputError:
    popular, skip = (Option("on_unknown", way) for way in _ON_UNKNOWN[1:])
    problem = lists.describe_unknown(users, ~known, "user")
    return InputError(f"{problem}; see ", popular, " and ", skip)


def _as_pairs(given: Any, role: str) -> Any:
    if not isinstance(given, pd.DataFrame) or given.shape[1] == 1:
        return given
    if not {role, "similar"} <= set(given.columns):
        raise InputError(f"a frame of pairs needs the columns {role} and similar")
    return pd.DataFrame({"user": given[role], "item": given["similar"]})
