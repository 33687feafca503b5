"""One run of one cell. An edit here, as in a model's code, voids the cached runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from enmf.core.resume import Resume
from enmf.selection.recipe import Recipe
from enmf.selection.runs import Parts, Run, run_once

SECONDS_BETWEEN_CHECKPOINTS = 300
# Each of the first 20, then 5% apart: validating takes longer than most epochs do.
_CURVE_EPOCHS = frozenset(round(1.05**step) for step in range(250))


@dataclass(frozen=True)
class Task:
    recipe: Recipe
    parts: Parts
    metrics: Sequence[str]
    seed: int
    curve: bool
    keeps_users: bool
    """Whether each user's results are kept, to test one model against another."""
    logdir: Path
    checkpoints: Path | None
    """Where a long run keeps its state, to go on from if it is killed."""

    def perform(self) -> Run:
        resume = self.checkpoints and Resume(self.checkpoints, interval=SECONDS_BETWEEN_CHECKPOINTS)
        run = run_once(
            self.recipe,
            self.parts,
            self.metrics,
            self.seed,
            validation=self.parts.test if self.curve else None,
            checks=_CURVE_EPOCHS,
            logdir=self.logdir,
            callbacks=[resume] if resume else [],
        )
        if run.curve and run.curve[0]["epoch"] > 1:  # It was resumed, so its time is only a part.
            run.seconds = math.nan
        kept = [*self.metrics, "ratings"]
        run.per_user = run.per_user.filter(kept) if self.keeps_users else pd.DataFrame()
        return run
