"""Running cells: from the cache where it has them, with progress, and past any that fail."""

import functools
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from enmf import hparams
from enmf.errors import InputError
from enmf.selection.comparison import folder_name
from enmf.selection.runs import Parts, Run, run_once
from enmf.support.fingerprint import fingerprint
from enmf.support.progress import Ticker
from experiments.runner import cache
from experiments.runner.cells import Cell, Measured
from experiments.runner.options import Options
from experiments.runner.plans import Plan, parts_of, plan
from experiments.runner.protocols import Data, Protocol

logger = logging.getLogger("enmf")

# Each of the first 20, then 5% apart: validating takes longer than most epochs do.
_CURVE_EPOCHS = frozenset(round(1.05**step) for step in range(250))


@dataclass
class _Job:
    """One run of one cell."""

    measured: Measured
    plan: Plan
    number: int
    version: str
    key: str = ""
    record: cache.Record | None = None

    @property
    def name(self) -> str:
        cell = self.measured.cell
        words = *cell.protocol, cell.model, hparams.format(cell.settings), f"run {self.number + 1}"
        return " ".join(filter(None, words))


class Measurer:
    def __init__(self, options: Options, data: Data, command: str) -> None:
        self._options, self._data, self._command = options, data, command
        self._parts = functools.lru_cache(maxsize=2)(self._make_parts)
        self._checksums = functools.cache(self._make_checksums)
        self.records: list[cache.Record] = []
        """Of all the runs that were used."""

    def measure(self, cells: Sequence[Cell]) -> list[Measured]:
        results = [Measured(cell) for cell in cells]
        jobs = [job for measured in results for job in self._jobs(measured)]
        # Every cell gets its first run before any gets a second, and a split is made only once.
        jobs.sort(key=lambda job: (job.number, job.measured.cell.protocol))
        for job in jobs:
            self._look_up(job)
        if not self._options.cached_only:
            self._run_all([job for job in jobs if job.record is None])
        for job in jobs:
            measured, record = job.measured, job.record
            # Paired tests match runs by their place, so a gap ends the list.
            if record and not measured.error and len(measured.runs) == job.number:
                measured.runs.append(record.run if self._options.times else _untimed(record.run))
                self.records.append(record)
        return results

    def _jobs(self, measured: Measured) -> list[_Job]:
        try:
            planned = plan(measured.cell, self._options)
        except InputError as error:
            measured.error = str(error)
            return []
        measured.notes += planned.notes
        version = cache.version_of(planned.recipe.kind)  # Now: the files may change during a run.
        return [_Job(measured, planned, number, version) for number in range(planned.runs)]

    def _look_up(self, job: _Job) -> None:
        cell, recipe, options = job.measured.cell, job.plan.recipe, self._options
        data, seed = self._checksums(*self._data_of(job)), options.seed + job.number
        job.key = fingerprint(
            recipe.path, dict(recipe.settings), seed, data, cell.metrics, cell.curve
        )
        if options.rerun or not (record := cache.read(self._path(job))):
            return
        needs_time = cell.timed and options.times and not options.cached_only
        if record.version == job.version and not (needs_time and math.isnan(record.run.seconds)):
            job.record = record

    def _run_all(self, jobs: Sequence[_Job]) -> None:
        ticker = Ticker()
        for done, job in enumerate(jobs):
            if not job.measured.error:
                self._run(job)
                ticker.report_count(done + 1, len(jobs), job.name)

    def _run(self, job: _Job) -> None:
        cell, recipe, options = job.measured.cell, job.plan.recipe, self._options
        parts = self._parts(*self._data_of(job))
        logdir = options.logdir / cell.protocol.stem / folder_name(cell.model)
        run = run_once(
            recipe,
            parts,
            cell.metrics,
            options.seed + job.number,
            validation=parts.test if cell.curve else None,
            checks=_CURVE_EPOCHS,
            logdir=logdir / folder_name(hparams.format(cell.settings)) / job.key[:8],
        )
        if run.error:
            job.measured.error = run.error
            return
        if cell.on == "test":
            run.per_user = run.per_user.filter([*cell.metrics, "ratings"])
        else:  # Only tables test one model against another.
            run.per_user = pd.DataFrame()
        origin = job.version, self._command, cache.hardware()
        cache.write(self._path(job), cache.Record(run if options.times else _untimed(run), *origin))
        job.record = cache.read(self._path(job))  # Rounded as it will be for a resumed command.

    def _path(self, job: _Job) -> Path:
        return self._options.cache_dir / "runs" / f"{job.key}.npz"

    def _data_of(self, job: _Job) -> tuple[Protocol, int, str, int | None]:
        cell = job.measured.cell
        seed = cell.protocol.split_seed(self._options.seed, job.number)
        return cell.protocol, seed, cell.on, job.plan.users

    def _make_parts(self, protocol: Protocol, seed: int, on: str, users: int | None) -> Parts:
        return parts_of(self._data.split(protocol, seed), on, users)

    def _make_checksums(self, *data: object) -> list[str]:
        return [part.checksum() for part in self._parts(*data) if part is not None]


def _untimed(run: Run) -> Run:
    return replace(run, seconds=math.nan, curve=[row | {"seconds": math.nan} for row in run.curve])
