"""Figure 1 of the UserReg paper."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from experiments.runner import plots
from experiments.runner.cells import Cell, frame_of, model_title, summary
from experiments.runner.experiment import Job
from experiments.runner.figures import Sweep
from experiments.runner.protocols import Protocol
from experiments.runner.tables import number

TIMED = ("biasedmf", "svd++", "userreg")


@dataclass(frozen=True, kw_only=True)
class TimesAndSweep(Sweep):
    """Panel a has the training times of `--models`, and panel b always has UserReg's sweep."""

    def produce(self, job: Job) -> None:
        [protocol] = job.options.protocols(self.protocols)
        models = job.models(TIMED, protocol.task)
        measured = job.measure([Cell(protocol, one, self.metrics, timed=True) for one in models])
        times = frame_of([row for one in measured for row in summary([one])])
        sweep = self.rows(job)
        figure, [[left, right]] = plots.new_figure(1, 2)
        _draw_times(left, times)
        plots.draw_lines(right, sweep, "x", TIMED)
        right.set(title="b. UserReg's pull", xlabel=self.x_label, ylabel="Validation RMSE")
        if right.get_lines():
            right.set_xscale("symlog", linthresh=self.values[1], linscale=0.5)
            right.set_xticks(self.values, [f"{value:g}" for value in self.values])
            right.set_xticks([], minor=True)
            right.set_xlim(-self.values[1] / 3, 1.5 * self.values[-1])
        job.write_figure(pd.concat([times.assign(panel="a"), sweep.assign(panel="b")]), figure)

    def cells(self, job: Job, **options: Any) -> list[Cell]:
        [protocol], [model] = self.protocols, self.models
        return [Cell(protocol, model, self.metrics, runs=1, on="validation", **options)]


def _draw_times(axes: Any, times: pd.DataFrame) -> None:
    axes.set(title="a. Training time", ylabel="Seconds")
    names = [f"{model_title(row.model)}\nRMSE {row.value:.3f}" for row in times.itertuples()]
    bars = axes.bar(names, times["seconds"].fillna(0), color=[f"C{n}" for n in range(len(names))])
    axes.bar_label(bars, [number(seconds) or "not timed" for seconds in times["seconds"]])
    axes.margins(y=0.12)


EXPERIMENT = TimesAndSweep(
    name="userreg_figure1",
    title="UserReg, Figure 1: training time, and accuracy against beta",
    description="ML-1M, 90/10 split. Panel a: the median time of a whole fit with the stored "
    "settings, and the mean test RMSE. All three models are solved by alternating least squares, "
    "and this SVD++ takes time linear in the ratings, so the paper's logarithmic axis is not "
    "needed. Panel b: only beta changes, on the validation part of one split; 0 is BiasedMF with "
    "UserReg's penalties.",
    models=["userreg"],
    protocols=[Protocol("ml-1m", "90/10")],
    metrics=["rmse"],
    setting="beta",
    values=[0.0, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0],
    x_label="beta",
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
