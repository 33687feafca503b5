"""One trial of a search: train with some settings, and find their best epoch."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import optuna
import tensorflow as tf
from tensorboard.plugins.hparams import api as board

from enmf.core.recommender import Recommender
from enmf.errors import InputError
from enmf.evaluation.held_out import HeldOut
from enmf.interactions import Interactions
from enmf.selection.recipe import Recipe
from enmf.selection.runs import describe_failure
from enmf.selection.watching import Watch, new_folder

_PRUNE_FROM = 1 / 4  # Of the epochs: before that, a slow start looks like a bad setting.


@dataclass
class Outcome:
    settings: dict[str, Any]
    state: str = "complete"  # Or "pruned" or "failed".
    value: float | None = None
    seconds: float = 0.0
    note: str = ""
    curve: dict[int, float] = field(default_factory=dict)


@dataclass
class Trials:
    """What all the trials of a search share."""

    recipe: Recipe
    train: Interactions
    validation: Interactions
    metric: str
    searched: list[str]
    max_epochs: int | None
    checks: int
    logdir: Path | None
    exclude_seen: bool = True
    _held_out: HeldOut | None = None

    @property
    def picks_epoch(self) -> bool:
        return "epochs" not in self.recipe.settings and "epochs" not in self.searched

    def run(self, number: int, proposed: Mapping[str, Any], trial: optuna.Trial | None) -> Outcome:
        """Train and validate. `trial` is None for the defaults, which are never pruned."""
        outcome, start = Outcome(dict(proposed)), time.perf_counter()

        def should_stop(watch: Watch) -> bool:
            epoch, value = watch.values(self.metric).popitem()
            if trial is not None:
                trial.report(value, epoch)
                if _PRUNE_FROM <= epoch / watch.epochs < 1 and trial.should_prune():
                    outcome.state = "pruned"
            return outcome.state == "pruned" or watch.past_best(self.metric)

        folder = self.logdir and new_folder(self.logdir / f"trial-{number:03}")
        watch = Watch(self._prepared, self.checks if self.picks_epoch else 1, folder, should_stop)
        try:
            model = self.recipe.make(**proposed)
            epochs = self.max_epochs if self.picks_epoch else None
            model.fit(self.train, epochs=epochs, callbacks=[watch], verbose=0)
            if not watch.curve:
                raise InputError("a search needs at least one epoch")
        except Exception as error:
            if trial is None and not watch.started:
                raise  # The data or the fixed settings are at fault, and would be in every trial.
            outcome.state, outcome.note = "failed", describe_failure(error)
        else:
            epoch, outcome.value = watch.best(self.metric)
            outcome.settings = {name: getattr(model, name) for name in self.searched}
            outcome.settings["epochs"], outcome.curve = epoch, watch.values(self.metric)
            if folder:
                self._log(folder, outcome)
        outcome.seconds = time.perf_counter() - start
        return outcome

    def _prepared(self, model: Recommender) -> HeldOut:
        if self._held_out is None:
            self._held_out = model.held_out(
                self.validation, metrics=[self.metric], exclude_seen=self.exclude_seen
            )
        return self._held_out

    def _log(self, folder: Path, outcome: Outcome) -> None:
        writer = tf.summary.create_file_writer(str(folder))
        with writer.as_default(step=outcome.settings["epochs"]):
            board.hparams({k: v for k, v in outcome.settings.items() if v is not None}, folder.name)
            tf.summary.scalar(f"best/{self.metric}", outcome.value)
        writer.close()
