"""Figures of a metric against a setting, or against the epoch. All use validation data."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from experiments.runner import plots
from experiments.runner.cells import Cell, Measured, frame_of, summary
from experiments.runner.experiment import Experiment, Job
from experiments.runner.protocols import ENMF, ENMF_BY_TIME, Protocol

_LEGEND = "Measured on the validation part, by models that are trained without it."
_SMOKE_POINTS = 2


@dataclass(frozen=True, kw_only=True)
class ModelsByProtocol(Experiment):
    """An experiment with the same models on each protocol, on validation data."""

    models: Sequence[str]
    protocols: Sequence[Protocol] = (*ENMF, *ENMF_BY_TIME)
    metrics: Sequence[str] = ("hr@100", "ndcg@100")

    def cells(self, job: Job, **options: Any) -> list[Cell]:
        protocols = job.options.protocols(self.protocols)
        return [
            Cell(protocol, model, self.metrics, runs=1, on="validation", **options)
            for model in job.models(self.models, protocols[0].task)
            for protocol in protocols
        ]


@dataclass(frozen=True, kw_only=True)
class Sweep(ModelsByProtocol):
    """One setting takes each of `values`; the others stay as stored."""

    setting: str
    values: Sequence[float]
    x_label: str
    to_setting: Callable[[Any], Any] = lambda value: value
    """The setting's value at a point of the axis."""
    log_x: bool = False
    fixed: Mapping[str, Any] = field(default_factory=dict)
    timed: bool = False
    """Whether to show the time of an epoch instead of the metrics."""

    def rows(self, job: Job) -> pd.DataFrame:
        """The CSV's rows, with the place on the axis as `x`."""
        values = self.values[:_SMOKE_POINTS] if job.options.budget == "smoke" else self.values
        points = [
            (x, cell)
            for x in values
            for cell in self.cells(
                job, settings={**self.fixed, self.setting: self.to_setting(x)}, timed=self.timed
            )
        ]
        measured = job.measure([cell for _, cell in points])
        rows = []
        for (x, _), one in zip(points, measured, strict=True):
            own = [one.row("epoch_seconds", one.epoch_seconds)] if self.timed else summary([one])
            rows += [row | {"x": x} for row in own]
        return frame_of(rows)

    def produce(self, job: Job) -> None:
        frame = self.rows(job)
        figure = plots.panels(frame, "x", self.x_label, self.log_x, log_y=self.timed)
        job.write_figure(frame, figure, "" if self.timed else _LEGEND)


@dataclass(frozen=True, kw_only=True)
class Curves(ModelsByProtocol):
    """The metrics against the epoch."""

    def produce(self, job: Job) -> None:
        measured = job.measure(self.cells(job, curve=True))
        frame = frame_of([row for one in measured for row in self._rows(one)])
        figure = plots.panels(frame, "epoch", "Epoch", log_x=True, log_y=False)
        job.write_figure(frame, figure, _LEGEND)

    def _rows(self, measured: Measured) -> list[dict[str, Any]]:
        if not measured.runs:
            return [measured.row(metric, math.nan, epoch=math.nan) for metric in self.metrics]
        return [
            measured.row(metric, point[metric], epoch=epoch, seconds=point["seconds"])
            for metric in self.metrics
            for epoch, point in mean_curve(measured).dropna(subset=metric).iterrows()
        ]


def mean_curve(measured: Measured) -> pd.DataFrame:
    """The loss, seconds and metrics by epoch, as means over the runs."""
    return pd.DataFrame([row for run in measured.runs for row in run.curve]).groupby("epoch").mean()
