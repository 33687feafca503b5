"""Table 5 of the ENMF paper."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from experiments.runner.cells import Cell, Measured, frame_of, model_title
from experiments.runner.documents import Grid
from experiments.runner.experiment import Job
from experiments.runner.figures import ModelsByProtocol, mean_curve
from experiments.runner.protocols import Protocol
from experiments.runner.tables import number

QUANTITIES = {
    "epoch_seconds": "Seconds an epoch",
    "epochs_to_converge": "Epochs to converge",
    "total_seconds": "Total seconds",
}
DATASETS = ("ciao", "epinions", "ml-1m")
MINUTE, HOUR = 60, 3600
PRINTED: dict[str, list[tuple[float, ...]]] = {
    "gmf": [(23, 300, 115 * MINUTE), (216, 500, 30 * HOUR), (56, 500, 7 * HOUR)],
    "ncf": [(34, 300, 170 * MINUTE), (305, 500, 42 * HOUR), (91, 500, 12 * HOUR)],
    "convncf": [(88, 300, 440 * MINUTE), (510, 500, 70 * HOUR), (246, 500, 34 * HOUR)],
    "enmf-original": [(16, 300, 80 * MINUTE), (65, 200, 216 * MINUTE), (28, 300, 140 * MINUTE)],
    "enmf-u": [(2.6, 300, 13 * MINUTE), (8, 200, 27 * MINUTE), (6.7, 300, 34 * MINUTE)],
    "enmf-i": [(5.5, 300, 28 * MINUTE), (21, 200, 70 * MINUTE), (5.8, 300, 29 * MINUTE)],
    "enmf-a": [(8, 150, 20 * MINUTE), (32, 100, 53 * MINUTE), (11, 50, 9 * MINUTE)],
}


def convergence(measured: Measured) -> tuple[float, float, float]:
    """An epoch's time, the first epoch within 1% of the best NDCG@100, and the time until then."""
    if not measured.runs:
        return math.nan, math.nan, math.nan
    curve = mean_curve(measured)
    epoch = (curve["ndcg@100"] >= 0.99 * curve["ndcg@100"].max()).idxmax()
    return measured.epoch_seconds, epoch, curve["seconds"][epoch]


def measure(job: Job, cells: list[Cell]) -> Iterator[tuple[Measured, tuple[float, float, float]]]:
    """ENMF-Original takes ENMF-U's very steps, so by default it runs only to time an epoch."""
    brief = [one for one in cells if one.model == "enmf-original" and job.options.budget != "full"]
    wanted = [
        replace(one, settings={"epochs": 4}, curve=False) if one in brief else one for one in cells
    ]
    twins = [replace(one, model="enmf-u") for one in brief]
    results = job.measure(wanted + [twin for twin in twins if twin not in cells])
    for one in results[: len(cells)]:
        if one.cell.curve:
            yield one, convergence(one)
            continue
        twin = twins[[cell.protocol for cell in brief].index(one.cell.protocol)]
        epochs = convergence(next(other for other in results if other.cell == twin))[1]
        one.notes.append("4 epochs were timed; the total is that rate for ENMF-U's epochs")
        yield one, (one.epoch_seconds, epochs, one.epoch_seconds * epochs)


@dataclass(frozen=True, kw_only=True)
class Runtimes(ModelsByProtocol):
    def produce(self, job: Job) -> None:
        rows = []
        lines: dict[Protocol, list[list[str]]] = {}
        for one, values in measure(job, self.cells(job, curve=True, timed=True)):
            protocol, model = one.cell.protocol, one.cell.model
            printed = PRINTED.get(model, [(math.nan,) * 3] * 3)[DATASETS.index(protocol.dataset)]
            texts = []
            for name, value, paper in zip(QUANTITIES, values, printed, strict=True):
                rows.append(one.row(name, value, paper=paper))
                texts.append((number(value) or "-") + (number(paper) and f" ({number(paper)})"))
            lines.setdefault(protocol, []).append([model_title(model), *texts, one.note])
        header = ["Model", *QUANTITIES.values(), "Note"]
        grids = [Grid(protocol.title, header, block).filled() for protocol, block in lines.items()]
        job.write_table(frame_of(rows), grids)


EXPERIMENT = Runtimes(
    name="enmf_table5",
    title="ENMF, Table 5: training time",
    description="A model has converged at the first epoch within 1% of its best validation "
    "NDCG@100, which after epoch 20 is measured at epochs 5% apart. The total is the time until "
    "then, with start-up and without validation. In brackets are the paper's values, from "
    "an 8-core Xeon with a GTX TITAN X.",
    models=[*PRINTED, "enmf-ls"],
)
main = EXPERIMENT.main

if __name__ == "__main__":
    EXPERIMENT.exit()
