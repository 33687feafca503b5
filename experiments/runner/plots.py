"""Drawing a figure's CSV rows. No window opens, and Matplotlib's settings are left alone."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from experiments.runner.cells import model_title
from experiments.runner.protocols import Protocol

_MARKERS = "osD^v<>Ph*"
_MOST_MARKERS = 12
_LABELS = {"epoch_seconds": "Seconds an epoch"}


def new_figure(rows: int, columns: int) -> tuple[Any, Any]:
    """A figure, and its axes as a (rows, columns) array."""
    from matplotlib.figure import Figure

    figure = Figure((max(4.2 * columns, 6), 3 * rows + 0.5), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def panels(frame: pd.DataFrame, x: str, x_label: str, log_x: bool, log_y: bool) -> Any:
    """A column for each data set, a row for each metric, and a line for each model."""
    protocols = list(frame.groupby(["dataset", "split"], sort=False))
    metrics, models = frame["metric"].unique(), list(frame["model"].unique())
    figure, grid = new_figure(len(metrics), len(protocols))
    for column, (protocol, rows) in zip(grid.T, protocols, strict=True):
        column[0].set_title(Protocol(*protocol).title)
        column[-1].set_xlabel(x_label)
        for axes, metric in zip(column, metrics, strict=True):
            axes.set_ylabel(_LABELS.get(metric, metric.upper()))
            draw_lines(axes, rows[rows["metric"] == metric], x, models, log_x, log_y)
    lines = {line.get_label(): line for axes in grid.flat for line in axes.get_lines()}
    if lines:
        names = [name.removeprefix(" ") for name in lines]
        figure.legend(lines.values(), names, loc="outside upper center", ncols=6, frameon=False)
    return figure


def draw_lines(
    axes: Any,
    rows: pd.DataFrame,
    x: str,
    models: Sequence[str],
    log_x: bool = False,
    log_y: bool = False,
) -> None:
    """`value` against the column `x`. A model's colour and marker follow its place in `models`."""
    rows = rows.dropna(subset="value")
    if rows.empty:
        axes.text(0.5, 0.5, "No result: see the notes", ha="center", transform=axes.transAxes)
        axes.set(xticks=[], yticks=[])
        return
    ticks = sorted(rows[x].unique())
    for model, line in rows.groupby("model", sort=False):
        place = models.index(model)
        marker = _MARKERS[place % len(_MARKERS)] if len(line) <= _MOST_MARKERS else ""
        style = {"color": f"C{place}", "marker": marker}
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        axes.plot(line[x], line["value"], label=f" {model_title(model)}", markersize=4, **style)
    axes.set(xscale="log" if log_x else "linear", yscale="log" if log_y else "linear")
    if len(ticks) <= _MOST_MARKERS:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set_xticks([], minor=True)
    axes.grid(alpha=0.3)
