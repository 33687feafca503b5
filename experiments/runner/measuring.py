"""Running cells: from the cache where it has them, with progress, and past any that fail."""

import functools
import itertools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from enmf import hparams
from enmf.errors import InputError
from enmf.selection.comparison import folder_name
from enmf.selection.runs import Parts, Run
from enmf.support.files import replacing
from enmf.support.fingerprint import fingerprint
from enmf.support.progress import Ticker
from experiments.runner import cache, versions
from experiments.runner.cells import Cell, Measured
from experiments.runner.one_run import Task
from experiments.runner.options import Options
from experiments.runner.plans import Plan, parts_of, plan
from experiments.runner.protocols import Data, Protocol
from experiments.runner.workers import side_by_side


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


@dataclass(frozen=True)
class _Order:
    """All that a process needs to make a run and keep it."""

    task: Task
    path: Path
    version: str
    command: str
    timed: bool

    def carry_out(self) -> str:
        """Return why it failed, if it did."""
        started = time.process_time()
        run = self.task.perform()
        if not run.error:
            origin = self.version, self.command, cache.hardware(), time.process_time() - started
            cache.write(self.path, cache.Record(run if self.timed else _untimed(run), *origin))
        return run.error


class Measurer:
    def __init__(self, options: Options, data: Data, command: str) -> None:
        self._options, self._data, self._command = options, data, command
        self._parts = functools.lru_cache(maxsize=2)(self._make_parts)
        self._checksums = functools.cache(self._make_checksums)
        self.records: dict[str, cache.Record] = {}
        """Of all the runs that were used, by key."""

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
                self.records[job.key] = record
        return results

    def _jobs(self, measured: Measured) -> list[_Job]:
        try:
            planned = plan(measured.cell, self._options)
        except InputError as error:
            measured.error = str(error)
            return []
        measured.notes += planned.notes
        version = versions.version_of(planned.recipe.kind)  # Now: the files may change later.
        return [_Job(measured, planned, number, version) for number in range(planned.runs)]

    def _look_up(self, job: _Job) -> None:
        cell, recipe, options = job.measured.cell, job.plan.recipe, self._options
        data, seed = self._checksums(*self._data_of(job)), options.seed + job.number
        job.key = fingerprint(
            recipe.path, dict(recipe.settings), seed, data, cell.metrics, cell.curve
        )
        if options.rerun or not (record := cache.read(self._path(job))):
            return
        # Times are compared with each other, so all must come from the same cores.
        has_time = not math.isnan(record.run.seconds) and record.hardware == cache.hardware()
        needs_time = self._needs_time(job) and not options.cached_only
        is_older = record.version != job.version
        if (options.any_version or not is_older) and (has_time or not needs_time):
            job.record = record
            job.measured.notes += ["from earlier code"] * is_older

    def _needs_time(self, job: _Job) -> bool:
        return job.measured.cell.timed and self._options.times

    def _run_all(self, jobs: Sequence[_Job]) -> None:
        if not jobs:
            return
        with replacing(self._options.cache_dir / "libraries.txt") as draft:
            draft.write_text("\n".join([*versions.libraries(), ""]), encoding="utf-8")
        alone = self._options.jobs == 1 or len(jobs) == 1 or any(map(self._needs_time, jobs))
        # Lazily, so that in one process a cell that has failed is not run again.
        started, ordered = itertools.tee(job for job in jobs if not job.measured.error)
        apply = map if alone else functools.partial(side_by_side, processes=self._options.jobs)
        outcomes = zip(started, apply(_Order.carry_out, map(self._order, ordered)), strict=True)
        ticker = Ticker()
        for done, (job, error) in enumerate(outcomes, 1):
            job.measured.error = job.measured.error or error
            # Read back, so that it is rounded as it will be for a resumed command.
            job.record = None if error else cache.read(self._path(job))
            ticker.report_count(done, len(jobs), job.name)

    def _order(self, job: _Job) -> _Order:
        cell, options = job.measured.cell, self._options
        logdir = options.logdir / cell.protocol.stem / folder_name(cell.model)
        long = cell.on == "test" and (cell.in_full or options.budget == "full")
        task = Task(
            job.plan.recipe,
            self._parts(*self._data_of(job)),
            cell.metrics,
            options.seed + job.number,
            cell.curve,
            keeps_users=cell.on == "test",
            logdir=logdir / folder_name(hparams.format(cell.settings)) / job.key[:8],
            checkpoints=options.cache_dir / "unfinished" / job.version[:8] if long else None,
        )
        return _Order(task, self._path(job), job.version, self._command, options.times)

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
