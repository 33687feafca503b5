"""Held-out data, matched with what a model knows, and the metrics on it."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.evaluation import metrics
from enmf.interactions import Interactions, Vocabulary
from enmf.interactions.splits import targets
from enmf.kernels.cells import Cells
from enmf.kernels.search import Candidates, TopK
from enmf.support.arrays import Floats, Ints

logger = logging.getLogger("enmf")

Lister = Callable[[Ints, Candidates], TopK]
Predictor = Callable[[Ints, Ints], Floats]

_PLACES_PER_BLOCK = 1 << 22
_NOTES = {
    "repeated_pairs": "%s test pairs are also in the training or excluded data, and were left out",
    "unknown_users": "%s test users have no training data",
    "unknown_items": "%s test items are unknown to the model",
    "users_without_relevant": "%s test users have no test item that counts, and were not ranked",
}


class Evaluation(dict[str, float]):
    """Each metric's value, by name."""

    loss: float
    """1 - NDCG at the largest cut-off or, with a rating metric, the mean squared error."""

    per_user: pd.DataFrame
    """The ranking metrics of each ranked user, indexed by ID."""

    errors: Floats
    """With a rating metric, prediction minus rating for each tested row."""

    error_users: Ints
    """The user's code for each of `errors`."""

    counts: dict[str, int]
    """How many users were ranked, and how many users, items and pairs were unknown or left out."""

    @property
    def logs(self) -> dict[str, float]:
        """The loss and the metrics, as Keras logs them."""
        return {"loss": self.loss, **self}


class HeldOut:
    """Test rows in a model's codes.

    Ranking leaves out users with no training data, and counts an unknown item as a miss. Rating
    metrics use every row, with -1 for an unknown code. Neither tests a pair that lists leave out.
    """

    def __init__(
        self,
        test: Interactions,
        users: Vocabulary,
        items: Vocabulary,
        seen: Cells | None,
        exclude: Interactions | None,
        names: Sequence[str],
        *,
        consumed: Cells | None = None,
        repeats: bool = False,
    ) -> None:
        """Lists leave out `exclude` and the `consumed` pairs, by default all that were `seen`."""
        self._repeats = repeats
        self.seconds: Ints | None = None
        """The times of the pairs that are predicted."""
        self.names, self._user_ids = list(names), users
        self._at_k = {n: metrics.split_name(n) for n in names if n not in metrics.OF_ERRORS}
        shape = len(users), len(items)
        self._excluded = next(
            one for one in (consumed, seen, Cells.empty(shape)) if one is not None
        )
        if exclude is not None:
            exclude = exclude if exclude.consumed is None else exclude.take(exclude.consumed)
            more = Cells.from_pairs(*_recoded(exclude, users, items), shape)
            self._excluded = self._excluded.union(more)

        rows, columns = _recoded(test, users, items)
        if seen is not None:
            rows = np.where((rows >= 0) & (seen.counts[rows] > 0), rows, np.int32(-1))
        novel = self._excluded.find(rows, columns) < 0
        if not len(test):
            raise InputError("the test data has no rows")
        if not novel.any():
            advice = Option("split", words="split the log first")
            problem = "every test pair is also in the training or excluded data: "
            raise InputError(
                problem, advice, ". Repeats count with ", Option("exclude_seen", False)
            )
        self.counts = {
            "repeated_pairs": int(np.count_nonzero(~novel)),
            "unknown_users": len(np.unique(test.user_codes[rows < 0])),
            "unknown_items": len(np.unique(test.item_codes[columns < 0])),
        }
        if len(self._at_k) < len(names):
            if test.ratings is None:
                raise InputError("rmse and mae need test data with a rating column")
            rated = novel if test.rated is None else novel & test.rated
            if not rated.any():
                raise InputError("rmse and mae need test rows with a rating, and all are blank")
            if test.times is not None:
                self.seconds = test.times[rated] // test.ticks_per_second
            self._rated = rows[rated], columns[rated], test.ratings[rated]
        if self._at_k:
            relevant = novel & (rows >= 0) & (True if (wanted := targets(test)) is None else wanted)
            if not relevant.any():
                raise InputError("no test user has both training data and a liked test item")
            self._users, self._relevant_counts = np.unique(rows[relevant], return_counts=True)
            self._relevant = Cells.from_pairs(rows[relevant], columns[relevant], shape)
            tested = len(np.unique(rows[rows >= 0]))
            self.counts |= {
                "users": len(self._users),
                "users_without_relevant": tested - len(self._users),
            }
        for name, note in _NOTES.items():
            if count := self.counts.get(name):
                level = logging.INFO if name == "users_without_relevant" else logging.WARNING
                logger.log(level, note, f"{count:,}")

    def measure(self, rank: Lister, predict: Predictor | None = None) -> Evaluation:
        result = Evaluation.fromkeys(self.names, np.nan)
        assert isinstance(result, Evaluation)
        result.counts = self.counts
        if self._at_k:
            self._measure_lists(rank, result)
        if predict is not None and len(self._at_k) < len(self.names):
            users, items, ratings = self._rated
            result.errors = errors = predict(users, items).astype(float) - ratings
            result.error_users = users
            if np.isnan(errors).any():
                raise InputError("some predictions are NaN")
            result.loss = float(np.mean(errors**2))
            result |= {name: of(errors) for name, of in metrics.OF_ERRORS.items() if name in result}
        return result

    def chance(self, k: int) -> float:
        """The mean NDCG@k of lists that are drawn at random from what a user may be shown."""
        eligible = self._excluded.shape[1] - self._excluded.counts[self._users]
        k = min(k, int(max(eligible.max(), self._relevant_counts.max())))
        gains = np.append(0, np.cumsum(1 / np.log2(np.arange(k) + 2)))
        hit_rates = self._relevant.counts[self._users] / np.maximum(eligible, 1)
        found, ideal = (gains[np.minimum(n, k)] for n in (eligible, self._relevant_counts))
        return float(np.mean(hit_rates * found / ideal))

    def _measure_lists(self, rank: Lister, result: Evaluation) -> None:
        longest = max(k for _, k in self._at_k.values())
        wanted = self._at_k | {"loss": ("ndcg", longest)}
        values = {n: np.empty(len(self._users)) for n, (m, _) in wanted.items() if m != "coverage"}
        listed = {n: np.empty(0, np.int32) for n in wanted if n not in values}
        size = max(1, _PLACES_PER_BLOCK // min(longest, self._excluded.shape[1]))
        for start in range(0, len(self._users), size):
            block = slice(start, start + size)
            lists = rank(
                self._users[block], Candidates(longest, self._excluded, repeats=self._repeats)
            ).items
            owners = np.repeat(self._users[block], lists.shape[1])
            hits = self._relevant.find(owners, lists.ravel()).reshape(lists.shape) >= 0
            for name, (kind, k) in wanted.items():
                if name in listed:
                    listed[name] = pd.unique(np.append(listed[name], lists[:, :k]))
                else:
                    per_user = metrics.PER_USER[kind]
                    values[name][block] = per_user(hits[:, :k], self._relevant_counts[block], k)
        result.loss = 1 - float(values.pop("loss").mean())
        result |= {name: float(per_user.mean()) for name, per_user in values.items()}
        result |= {
            n: metrics.coverage(items, self._excluded.shape[1]) for n, items in listed.items()
        }
        result.per_user = pd.DataFrame(
            values, pd.Index(self._user_ids.column(self._users), name="user")
        )


def _recoded(log: Interactions, users: Vocabulary, items: Vocabulary) -> tuple[Ints, Ints]:
    users.require_match(log.users, "user")
    items.require_match(log.items, "item")
    return users.codes_of(log.users)[log.user_codes], items.codes_of(log.items)[log.item_codes]
