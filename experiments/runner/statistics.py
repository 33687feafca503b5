"""A table of data sets' sizes, counted from the data."""

from collections.abc import Mapping
from dataclasses import dataclass

from experiments.runner.cells import frame_of
from experiments.runner.documents import Grid
from experiments.runner.experiment import Experiment, Job
from experiments.runner.options import NothingSelected
from experiments.runner.protocols import dataset_title

_FORMATS = {"users": ",", "items": ",", "interactions": ",", "density": ".2%"}


@dataclass(frozen=True, kw_only=True)
class Statistics(Experiment):
    printed: Mapping[str, tuple[int, int, int, float]]
    """The paper's users, items, interactions and density, by data set."""

    def produce(self, job: Job) -> None:
        datasets = [name for name in self.printed if name in (job.options.datasets or self.printed)]
        if not datasets:
            raise NothingSelected(f"--datasets selects none of {', '.join(self.printed)}")
        note = "generated data" if job.options.budget == "smoke" else ""
        rows, lines = [], []
        for dataset in datasets:
            log = job.data.log(dataset)
            counted = *log.shape, len(log), len(log) / (log.shape[0] * log.shape[1])
            lines.append([dataset_title(dataset)])
            for metric, value, paper in zip(_FORMATS, counted, self.printed[dataset], strict=True):
                lines[-1].append(f"{value:{_FORMATS[metric]}} ({paper:{_FORMATS[metric]}})")
                where = {"dataset": dataset, "metric": metric}
                rows.append(where | {"value": value, "paper": paper, "note": note})
        grid = Grid("", ["Data set", *map(str.capitalize, _FORMATS)], lines)
        legend = "Counted from the data, with the paper's printed value in brackets."
        job.write_table(frame_of(rows), [grid], legend)
