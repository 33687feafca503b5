"""A table of models' results, each beside the printed one."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from enmf.evaluation.metrics import higher_is_better
from experiments.runner.cells import NOT_RUN, Cell, Measured, frame_of, model_title, summary
from experiments.runner.documents import Bold, Grid
from experiments.runner.experiment import Experiment, Job
from experiments.runner.options import NothingSelected
from experiments.runner.protocols import Protocol

Printed = Mapping[str, Sequence[float] | float | None]
"""The models of one block, in order, each with the paper's first metrics, or None."""

Column = Callable[[pd.DataFrame], Mapping[str, str]]
"""An extra column: its text by model, from the CSV rows of one block."""

_IN_FULL = "published_schedule"
_LEGEND = (
    "A value is the mean ± standard deviation over the runs, followed by the paper's printed value "
    "in brackets. Bold is the best measured here."
)
_MARKS = (
    " A proposed model is compared with the best baseline that has been run, by a paired t-test "
    "over users: * is better at p < 0.05, ** at p < 0.01, and † is worse at p < 0.05."
)
_TIMES = " Seconds are the median time of training; they are left out for runs that were not timed."


@dataclass(frozen=True, kw_only=True)
class Table(Experiment):
    blocks: Mapping[Protocol, Printed]
    metrics: Sequence[str]
    proposed: Collection[str] = ()
    """The models that are tested against the best of the others; so is a `module:Class`."""
    columns: Mapping[str, Column] = field(default_factory=dict)
    in_full: Mapping[Protocol, Collection[str]] = field(default_factory=dict)
    """The reduced models that also get one run of their published schedule."""
    digits: int = 4

    def produce(self, job: Job) -> None:
        protocols = job.options.protocols(self.blocks)
        declared = [model for printed in self.blocks.values() for model in printed]
        chosen = job.models(declared, protocols[0].task)
        added = [model for model in chosen if model not in declared]
        cells = [
            Cell(protocol, model, self.metrics)
            for protocol in protocols
            for model in (*self.blocks[protocol], *added)
            if model in chosen
        ]
        if not cells:
            raise NothingSelected(f"{self.name} has none of --models on these data sets")
        measured = job.measure(cells)
        long = [
            replace(cell, runs=1, in_full=True)
            for cell in cells
            if job.options.budget != "full" and cell.model in self.in_full.get(cell.protocol, ())
        ]
        in_full = job.measure(long)
        frames, grids = [], []
        for protocol in protocols:
            if block := [one for one in measured if one.cell.protocol == protocol]:
                frame = self._frame(block, self.blocks[protocol])
                frames.append(_beside(frame, [x for x in in_full if x.cell.protocol == protocol]))
                grids.append(self._grid(protocol, block, frames[-1]))
        job.write_table(pd.concat(frames), grids, _LEGEND + _MARKS * bool(self.proposed) + _TIMES)

    def _is_proposed(self, model: str) -> bool:
        return model in self.proposed or ":" in model

    def _frame(self, block: Sequence[Measured], printed: Printed) -> pd.DataFrame:
        baselines = [one.cell.model for one in block if not self._is_proposed(one.cell.model)]
        rows = summary(block, baselines)
        for row in rows:
            values = printed.get(row["model"]) or ()
            values = values if isinstance(values, Sequence) else [values]
            row["paper"] = dict(zip(self.metrics, values, strict=False)).get(
                row["metric"], math.nan
            )
        return frame_of(rows)

    def _grid(self, protocol: Protocol, block: Sequence[Measured], frame: pd.DataFrame) -> Grid:
        extra = {title: column(frame) for title, column in self.columns.items()}
        if _IN_FULL in frame:
            first = frame[frame["metric"] == self.metrics[0]].set_index("model")[_IN_FULL]
            texts = first.dropna().map(f"{{:.{self.digits}f}}".format)
            reduced = dict.fromkeys(self.in_full[protocol], NOT_RUN)
            extra = {"Published schedule": reduced | texts.to_dict()} | extra
        best = {
            metric: values.max() if higher_is_better(metric) else values.min()
            for metric, values in frame.groupby("metric")["value"]
        }
        rows = []
        for one in block:
            model = one.cell.model
            own = frame[frame["model"] == model].to_dict("records")
            rows.append([
                model_title(model),
                *(self._text(row, best[row["metric"]], frame) for row in own),
                *(column.get(model, "") for column in extra.values()),
                str(len(one.runs)),
                number(own[0]["seconds"]),
                one.remark,
            ])  # fmt: skip
        header = ["Model", *map(str.upper, self.metrics), *extra, "Runs", "Seconds", "Note"]
        tested = frame[frame["model"].map(self._is_proposed) & frame["p_value"].notna()]
        rivals = [
            f"{model_title(model)} ({', '.join(metrics.str.upper().unique())})"
            for model, metrics in tested.groupby("reference", sort=False)["metric"]
        ]
        caption = f"Tested against {'; '.join(rivals)}." if rivals else ""
        return Grid(protocol.title, header, rows, caption).filled()

    def _text(self, row: Mapping[str, Any], best: float, frame: pd.DataFrame) -> str:
        value, std, paper = (
            "" if pd.isna(row[name]) else f"{row[name]:.{self.digits}f}"
            for name in ("value", "std", "paper")
        )
        mark = _mark(row, frame) if self._is_proposed(row["model"]) else ""
        text = f"{value or '-'}{mark}{std and f' ± {std}'}{paper and f' ({paper})'}"
        return Bold(text) if row["value"] == best else text


def _beside(frame: pd.DataFrame, in_full: Sequence[Measured]) -> pd.DataFrame:
    """With a column for the results of the published schedules, if the block has any."""
    if not in_full:
        return frame
    values = {one.cell.model: one.runs[0].values for one in in_full if one.runs}
    rows = zip(frame["model"], frame["metric"], strict=True)
    column = [values.get(model, {}).get(metric, math.nan) for model, metric in rows]
    return frame.assign(**{_IN_FULL: column})


def _mark(row: Mapping[str, Any], frame: pd.DataFrame) -> str:
    if not row["p_value"] < 0.05:
        return ""
    rival = frame.set_index(["model", "metric"])["value"][row["reference"], row["metric"]]
    if (row["value"] > rival) != higher_is_better(row["metric"]):
        return "†"
    return "**" if row["p_value"] < 0.01 else "*"


def number(value: float) -> str:
    """Three digits, or a whole number if it has more; nothing for NaN."""
    return "" if pd.isna(value) else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
