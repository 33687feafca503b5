"""What a table or figure asks to have measured, and what it gets back."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pandas as pd

from enmf import registry
from experiments.runner.protocols import Protocol

if TYPE_CHECKING:
    from enmf.selection.runs import Run

COLUMNS = [
    *("dataset", "split", "model", "metric", "value", "std", "runs"),
    *("paper", "p_value", "reference", "seconds", "note"),
]
NOT_RUN = "not run"

_TITLES = {
    **{f"enmf-{form}": f"ENMF-{form.upper()}" for form in ("u", "i", "a", "ls")},
    "enmf-original": "ENMF-Original",
    "ials": "iALS",
    "svd++": "SVD++",
    "autosvd++": "AutoSVD++",
    "msda-cf": "mSDA-CF",
    "gc-mc": "GC-MC",
    "srgcnn": "sRGCNN",
    "i-autorec": "I-AutoRec",
    "cf-nade": "CF-NADE",
}


def model_title(model: str) -> str:
    """A model's name as the papers write it."""
    if model not in registry.MODELS:
        return model
    return _TITLES.get(model, registry.MODELS[model].path.partition(":")[2])


@dataclass(frozen=True)
class Cell:
    """A model with its stored settings, on one split of one data set."""

    protocol: Protocol
    model: str
    metrics: Sequence[str]
    settings: Mapping[str, Any] = field(default_factory=dict)
    """These replace stored ones."""
    runs: int = 5
    on: str = "test"
    """Or "validation", for whatever a reader might choose a setting from."""
    curve: bool = False
    """Whether to validate as it trains. It needs `on="validation"`."""
    timed: bool = False
    """Whether time is the point, so that a cached run without a time will not do."""
    in_full: bool = False
    """Whether it is one run of the published schedule, whatever the budget."""

    def __post_init__(self) -> None:
        if self.on not in ("test", "validation") or (self.curve and self.on == "test"):
            raise ValueError("on is 'test' or 'validation', and a curve needs 'validation'")


@dataclass
class Measured:
    cell: Cell
    runs: list[Run] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str = ""

    @property
    def remark(self) -> str:
        """Why there is no value, or else what a reader should know about it."""
        if self.error or not self.runs:
            return f"failed: {self.error}" if self.error else NOT_RUN
        return "; ".join(dict.fromkeys(self.notes))

    @property
    def note(self) -> str:
        """`remark`, with the shortfalls that the other columns show."""
        notes = [self.remark]
        if 0 < len(self.runs) < self.cell.runs:
            notes.append(f"{len(self.runs)} of {self.cell.runs} runs")
        if self.runs and all(pd.isna(run.seconds) for run in self.runs):
            notes.append("not timed")
        return "; ".join(filter(None, notes))

    @property
    def epoch_seconds(self) -> float:
        """The median time of an epoch. The first, which includes tracing, counts only if alone."""
        ends = [pd.Series([row["seconds"] for row in run.curve], dtype=float) for run in self.runs]
        each = [one.diff() if len(one) > 1 else one for one in ends]
        return float(pd.concat([pd.Series(dtype=float), *each]).dropna().median())

    def row(self, metric: str, value: float, **more: Any) -> dict[str, Any]:
        """A row of the CSV."""
        (dataset, split), model = self.cell.protocol, self.cell.model
        where = {"dataset": dataset, "split": split, "model": model, "metric": metric}
        return where | {"value": value, "runs": len(self.runs), "note": self.note} | more


def frame_of(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """The rows with all of `COLUMNS`, and then any others."""
    frame = pd.DataFrame(rows)
    return frame.reindex(columns=[*COLUMNS, *frame.columns.difference(COLUMNS, sort=False)])


def summary(measured: Sequence[Measured], references: Collection[str] = ()) -> list[dict[str, Any]]:
    """A row for each cell and metric, for different models on one protocol.

    Each model is tested against the best of `references`.
    """
    from enmf.selection.comparison import summarize

    by_model = {one.cell.model: one for one in measured}
    runs = {model: one.runs for model, one in by_model.items()}
    table = summarize(runs, measured[0].cell.metrics, references)
    kept = ("std", "p_value", "reference", "seconds")
    return [
        by_model[row["model"]].row(row["metric"], row["mean"], **{name: row[name] for name in kept})
        for row in table.to_dict("records")
    ]
