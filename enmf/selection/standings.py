"""Several models' results on the same periods, with their uncertainty."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from enmf.evaluation.intervals import Estimate
from enmf.evaluation.metrics import OF_ERRORS, higher_is_better
from enmf.selection.runs import Run
from enmf.selection.samples import Person

NEW_ITEMS, ALL_ITEMS, RATINGS = "New items", "All items", "Ratings"


class Lead(NamedTuple):
    """How much better one model is than a rival."""

    rival: str
    metric: str
    gain: Estimate
    """Above 0 if the model is better, also where a lower metric is."""
    ratio: Estimate | None

    @property
    def size(self) -> str:
        times = "" if self.ratio is None else f", or {_with_margin(self.ratio)} times"
        return _with_margin(self.gain, "+.4f", 4) + times

    def __str__(self) -> str:
        return f"Lead in {self.metric} over {self.rival}: {self.size}"


def _with_margin(estimate: Estimate, form: str = ".2f", digits: int = 2) -> str:
    margin = estimate.margin()
    return f"{estimate.value:{form}}" + ("" if math.isnan(margin) else f" +- {margin:.{digits}f}")


@dataclass
class Standings:
    """The runs of each model in each period, for one kind of list or for ratings."""

    title: str
    metrics: list[str]
    periods: dict[str, dict[str, list[Run]]] = field(default_factory=dict)
    people: list[Person] = field(default_factory=list)
    """Examples from the last period."""

    def add(self, period: str, label: str, run: Run) -> None:
        self.periods.setdefault(period, {}).setdefault(label, []).append(run)

    def runs(self, label: str, period: str | None = None) -> list[Run]:
        chosen = self.periods.values() if period is None else [self.periods[period]]
        return [run for by_label in chosen for run in by_label.get(label, [])]

    @property
    def labels(self) -> list[str]:
        """The models that ran in every period, and never failed."""
        first, *later = self.periods.values()
        labels = [label for label in first if all(label in period for period in later)]
        return [label for label in labels if not any(run.error for run in self.runs(label))]

    @property
    def decisive(self) -> str:
        """The metric that leads are given in: NDCG or RMSE, if they were measured."""
        measured = list(self.runs(self.labels[0])[0].values)
        usual = [name for name in measured if name.startswith(("ndcg@", "rmse"))]
        return (usual or measured)[0]

    def estimate(self, label: str, metric: str, period: str | None = None) -> Estimate:
        """In one period, or as the mean of all."""
        return Estimate.average([run.estimate(metric) for run in self.runs(label, period)])

    def best(self, labels: Collection[str], metric: str, period: str | None = None) -> str:
        pick = max if higher_is_better(metric) else min
        return pick(labels, key=lambda label: self.estimate(label, metric, period).value)

    def lead(self, label: str, rivals: Collection[str], period: str | None = None) -> Lead | None:
        """Over the best of those rivals that are here; None if there is none."""
        if not (rivals := [one for one in self.labels if one in rivals and one != label]):
            return None
        metric = self.decisive
        rival = self.best(rivals, metric, period)
        ours, theirs = (self.estimate(one, metric, period) for one in (label, rival))
        if metric in OF_ERRORS:
            return Lead(rival, metric, theirs - ours, None)
        return Lead(
            rival, metric, ours - theirs, ours / theirs if ours.value * theirs.value else None
        )

    def table(self, period: str | None = None) -> pd.DataFrame:
        """A row a model. After each metric, a column `METRIC margin` has its 95% margin."""
        rows: dict[str, dict[str, float]] = {label: {} for label in self.labels}
        for label, row in rows.items():
            for metric in self.metrics:
                estimate = self.estimate(label, metric, period)
                row |= {metric: estimate.value, f"{metric} margin": estimate.margin()}
        return pd.DataFrame.from_dict(rows, orient="index")
