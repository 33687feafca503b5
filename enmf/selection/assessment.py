"""A trained model beside the baselines that a shop already has, and whether to trust it."""

import logging
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from enmf import registry
from enmf.errors import InputError
from enmf.evaluation.held_out import HeldOut
from enmf.evaluation.metrics import DEFAULTS, OF_ERRORS, split_name
from enmf.interactions import Interactions, Side
from enmf.selection import cold_start, samples
from enmf.selection.baselines import BASELINES, COMMON_REPEATS, list_baselines, share_of_repeats
from enmf.selection.runs import Parts, Run
from enmf.selection.splits import some_users
from enmf.selection.standings import ALL_ITEMS, NEW_ITEMS, RATINGS, Standings

logger = logging.getLogger("enmf")

_MOST_RANKING_WORK = 2e10  # Multiply-adds, for a model that scores pair by pair: some seconds.

# A model is clearly worse at this level of confidence, so that few good nightly models are refused.
_CLEARLY, _USERS_FOR_WORSE = 0.99, 10
# It has learned nothing if it may be at chance and is below this multiple of it.
_NEAR_CHANCE, _USERS_FOR_CHANCE = 1.5, 50


class Assessment:
    """Collects the measures of one model, which is trained anew for each period.

    Args:
        exclude_seen: Whether the lists that matter are those of new items.
        users: The most that are tested in a period.
        with_samples: Also keep what a report shows of the lists.
    """

    def __init__(
        self,
        name: str,
        metrics: Sequence[str],
        *,
        exclude_seen: bool = True,
        users: int | None = None,
        seed: int = 0,
        with_samples: bool = False,
    ) -> None:
        self.name, self._exclude_seen, self._users, self._seed = name, exclude_seen, users, seed
        self._with_samples = with_samples
        self._of_errors = [one for one in metrics if one in OF_ERRORS] or list(DEFAULTS["rating"])
        self._of_lists = [one for one in metrics if one not in OF_ERRORS] or [*DEFAULTS["ranking"]]
        self.standings: dict[str, Standings] = {}
        self._repeats: list[float] = []
        self._chances: dict[str, list[float]] = {}
        self._blank = False
        self._cold_start: dict[str, list[pd.DataFrame | None]] = {}

    @property
    def cold_start(self) -> pd.DataFrame:
        """New items and new users apart from the rest, if the log has attributes."""
        return cold_start.table(self._cold_start)

    @property
    def repeats(self) -> float:
        """The share of the held-out pairs that the user had before."""
        return statistics.fmean(self._repeats)

    def add(self, model: Any, parts: Parts, period: str) -> None:
        """Measure a model of `parts.train`, and the baselines, on `parts.test`."""
        parts = parts._replace(test=some_users(parts.test, self._users, self._seed))
        self._repeats.append(share_of_repeats(parts.train, parts.test))
        self._blank = _is_blank(model)
        if model.task == "ranking":
            self._add_lists(model, parts, period)
            return
        baseline = "globalmean" if self.name == "biases" else "biases"
        names = list(dict.fromkeys([*self._of_errors, "rmse"]))
        held_out = model.held_out(parts.test, parts.exclude, names)
        self._measure(RATINGS, model, [baseline], held_out, parts, period)
        users = int(_MOST_RANKING_WORK / (model.num_items * model.work_per_pair()))
        try:
            if users < 1:
                raise InputError("this model takes too long to rank all items")
            test = some_users(parts.test, users, self._seed)
            self._add_lists(model, parts._replace(test=test), period)
        except InputError as error:
            logger.warning("No ranking metrics: %s", error)

    def doubt(self) -> str:
        """Why the model should not replace a saved one; empty if there is no reason."""
        titles = (RATINGS, NEW_ITEMS, ALL_ITEMS) if self._exclude_seen else (RATINGS, ALL_ITEMS)
        standings = next(self.standings[title] for title in titles if title in self.standings)
        lead = standings.lead(self.name, BASELINES)
        enough = lead is not None and lead.gain.users >= _USERS_FOR_WORSE
        if lead and enough and lead.gain.value + lead.gain.margin(_CLEARLY) < 0:
            return f"{self.name} clearly loses to {lead.rival} on this data"
        if self._blank:
            return f"{self.name} has learned nothing"
        if standings.title == RATINGS:
            return ""
        found = standings.estimate(self.name, standings.decisive)
        if not found.value:
            return f"{self.name} has learned nothing: its lists hold none of the held-out items"
        chance = self.chance(standings.title)
        near = found.value < min(_NEAR_CHANCE * chance, chance + found.margin(_CLEARLY))
        # Where chance is high, the catalogue is hardly longer than a list.
        if near and found.users >= _USERS_FOR_CHANCE and chance < 0.5:
            return f"{self.name} has learned nothing: it is no better than random lists"
        return ""

    def chance(self, title: str) -> float:
        """The decisive metric of random lists."""
        return statistics.fmean(self._chances[title])

    def _add_lists(self, model: Any, parts: Parts, period: str) -> None:
        ndcg = next((name for name in self._of_lists if name.startswith("ndcg@")), "ndcg@10")
        names = list(dict.fromkeys([*self._of_lists, ndcg]))
        kinds = [NEW_ITEMS] if self._repeats[-1] < 1 else []
        # The first period decides, so that a table's figures are means of the same periods.
        if not (kinds and self._exclude_seen) or self._repeats[0] >= COMMON_REPEATS:
            kinds.append(ALL_ITEMS)
        for title in kinds:
            new = title == NEW_ITEMS
            some = parts if new else parts._replace(exclude=None)
            held_out = model.held_out(some.test, some.exclude, names, exclude_seen=new)
            self._chances.setdefault(title, []).append(held_out.chance(split_name(ndcg)[1]))
            baselines = list_baselines(parts.train, exclude_seen=new)
            self._measure(title, model, baselines, held_out, some, period)

    def _measure(
        self,
        title: str,
        model: Any,
        baselines: list[str],
        held_out: HeldOut,
        parts: Parts,
        period: str,
    ) -> None:
        shown = self._of_errors if title == RATINGS else self._of_lists
        standings = self.standings.setdefault(title, Standings(title, shown))
        if sampled := self._with_samples and title != RATINGS:
            standings.people = samples.people(parts.train, parts.test)
        for label in dict.fromkeys([self.name, *baselines]):
            one = model if label == self.name else _baseline(label, model, parts.train)
            run = Run.of(one, one.measure(held_out), parts.test)
            if sampled:
                options = {"exclude_seen": title == NEW_ITEMS, "exclude": parts.exclude}
                run.lists = samples.lists_of(one, parts.test, standings.people, **options)
            standings.add(period, label, run)
            if title == (RATINGS if model.task == "rating" else NEW_ITEMS):
                self._cold_start.setdefault(label, []).append(parts.cold_start(one, shown))
        if title != RATINGS and (title == NEW_ITEMS or NEW_ITEMS not in self.standings):
            logger.info("Ranked all items for %s users", f"{held_out.counts['users']:,}")


def _baseline(name: str, model: Any, log: Interactions) -> Any:
    """Trained on the model's own cells, which saves their memory and gives both the same codes."""
    baseline, data = registry.create(name), model.data
    log = log.reindexed(data.users, data.items) if name == "buy-again" else log
    baseline.fit(replace(data, log=log, side=Side()), verbose=0)
    return baseline


def _is_blank(model: Any) -> bool:
    """Whether a model was never trained, or scores everything 0."""
    if model.task == "rating" or not model.epochs_trained:
        return not model.epochs_trained
    data = model.data
    users = data.users.decode(np.flatnonzero(data.trained_users)[:100])
    return not model.recommend(users, exclude_seen=False)["score"].any()
