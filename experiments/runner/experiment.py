"""The base of every table and figure: its flags, its measuring and its files."""

import functools
import logging
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd

from enmf import registry
from enmf.cli import startup
from enmf.errors import InputError
from enmf.support.files import replacing
from experiments.runner.cells import Cell, Measured, model_title
from experiments.runner.documents import Grid, Page
from experiments.runner.options import NothingSelected, Options, experiment_flags
from experiments.runner.protocols import Data

if TYPE_CHECKING:
    from experiments.runner.cache import Record
    from experiments.runner.measuring import Measurer

logger = logging.getLogger("enmf")

_GENERATED = "A smoke test: tiny generated data stands in for every data set named here."


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """A subclass defines `produce`."""

    name: str
    """Of its module, and of its files."""
    title: str
    description: str = ""

    def produce(self, job: Job) -> None:
        raise NotImplementedError

    def run(self, options: Options) -> Mapping[str, float]:
        """Write the files, and return the processor seconds of each run in them, by its key."""
        job = Job(self, options)
        self.produce(job)
        if job.failures:
            count, first = len(job.failures), job.failures[0]
            raise InputError(f"{self.name} is written, but {count} of its cells failed; {first}")
        return {key: record.processor_seconds for key, record in job.records.items()}

    def main(self, argv: Sequence[str]) -> int:
        """Run with flags (without the program's name), and return the exit status."""
        usage = f"{self.title}\n\npython -m experiments.{self.name} [flags]"
        return startup.run(
            lambda values: self.run(Options.of(values)), experiment_flags(), argv, usage=usage
        )

    def exit(self) -> NoReturn:
        startup.finish(self.main(sys.argv[1:]))


class Job:
    """One execution of an experiment."""

    def __init__(self, experiment: Experiment, options: Options) -> None:
        self._experiment, self.options = experiment, options
        self.data = Data(options.data_dir, generated=options.budget == "smoke")
        self.failures: list[str] = []
        self._command = f"python -m experiments.{experiment.name} {options.arguments}".strip()
        self._measurer: Measurer | None = None

    @property
    def records(self) -> Mapping[str, Record]:
        return self._measurer.records if self._measurer else {}

    def models(self, declared: Iterable[str], task: str) -> list[str]:
        """The declared models, or else those of `--models` that are for the task."""
        if not self.options.models:
            return list(dict.fromkeys(declared))
        chosen = [model for model in self.options.models if task_of(model) == task]
        if not chosen:
            raise NothingSelected(f"{self._experiment.name} needs a {task} model in --models")
        if others := [model for model in self.options.models if model not in chosen]:
            logger.warning("Leaving out what is not a %s model: %s", task, ", ".join(others))
        return chosen

    def measure(self, cells: Sequence[Cell]) -> list[Measured]:
        """Each cell's runs, from the cache or by training."""
        from experiments.runner.measuring import Measurer  # Imports TensorFlow.

        self._measurer = self._measurer or Measurer(self.options, self.data, self._command)
        results = self._measurer.measure(cells)
        self.failures += [
            f"{model_title(one.cell.model)} on {one.cell.protocol.title}: {one.error}"
            for one in results
            if one.error
        ]
        return results

    def write_table(self, frame: pd.DataFrame, grids: Sequence[Grid], legend: str = "") -> None:
        """NAME.csv, NAME.md and NAME.tex. The Markdown also goes to standard output."""
        page = self._page(legend, grids=grids)
        self._write({"csv": csv_of(frame), "md": page.markdown(), "tex": page.latex()})
        print(page.markdown())

    def write_figure(self, frame: pd.DataFrame, figure: Any, legend: str = "") -> None:
        """NAME.png from a Matplotlib figure, NAME.csv, and NAME.md with the cells' notes."""
        name = self._experiment.name
        if self.options.budget == "smoke":
            figure.supxlabel(_GENERATED)
        with replacing(self.options.out_dir / f"{name}.png") as draft:
            figure.savefig(draft, dpi=110)
        noted = frame[frame["note"] != ""].groupby(["note", "dataset"], sort=False)["model"]
        rows = [
            (dataset, ", ".join(map(model_title, models.unique())), note)
            for (note, dataset), models in noted
        ]
        grids = [Grid("Notes", ("Data", "Models", "Note"), rows)] if rows else []
        page = self._page(legend, grids=grids, image=f"{name}.png")
        self._write({"csv": csv_of(frame), "md": page.markdown()})
        print(self.options.out_dir / f"{name}.png")

    def _page(self, legend: str, **content: Any) -> Page:
        records = self.records.values()
        warning = _GENERATED if self.options.budget == "smoke" else ""
        return Page(
            self._experiment.title,
            [text for text in (warning, self._experiment.description, legend) if text],
            commands=list(dict.fromkeys([*(one.command for one in records), self._command])),
            hardware=sorted({record.hardware for record in records}),
            processor_seconds=sum(record.processor_seconds for record in records),
            **content,
        )

    def _write(self, texts: dict[str, str]) -> None:
        stem = self.options.out_dir / self._experiment.name
        for suffix, text in texts.items():
            with replacing(f"{stem}.{suffix}") as draft:
                draft.write_text(text, encoding="utf-8")
        logger.info("Wrote %s.*", stem)


@functools.cache
def task_of(model: str) -> str:
    known = registry.MODELS.get(model)
    return known.task if known else registry.model_class(model).task


def csv_of(frame: pd.DataFrame) -> str:
    return frame.to_csv(index=False, float_format="%.7g", lineterminator="\n")
