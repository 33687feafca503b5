"""Which rows `enmf train` learns from, validates on and tests on."""

import logging
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from enmf.cli import inputs
from enmf.cli.options import Flags
from enmf.interactions import Interactions, holdout

logger = logging.getLogger("enmf")


class Parts(NamedTuple):
    everything: Interactions
    train: Interactions
    validation: Interactions | None
    test: Interactions
    """Empty if nothing can be held out."""


def split(flags: Flags, log: Interactions, task: str, learned: Any = None) -> Parts:
    """The parts. No pair that a loaded model has `learned` is held out."""
    files = {
        name: inputs.read_log(flags, path, log.min_rating)
        for name, path in flags.values_of(*flags.given("validation", "test")).items()
    }
    everything, train, validation = log, log, files.get("validation")
    for part in files.values() if flags.out and flags.refit else ():
        everything = everything.concat(part)
    if "test" in files:
        test = files["test"]
    elif validation is not None and not flags.patience:
        test, validation = validation, None
        logger.info("Test data: --validation, which chooses nothing without --patience")
    else:
        train, test = hold_out(log, task, flags.seed, "Test data", learned)
    # Curves may follow an automatic test part, since they choose nothing; a test file stays unseen.
    if validation is None and (flags.patience or (flags.logdir and "test" in files)):
        train, validation = hold_out(train, task, flags.seed, "Validation data", learned)
    return Parts(everything, train, validation or None, test)


def hold_out(
    log: Interactions, task: str, seed: int, purpose: str, learned: Any = None
) -> tuple[Interactions, Interactions]:
    # Holding out only liked rows would test a rating model on high ratings alone.
    source = log.with_min_rating(None) if task == "rating" else log
    rest, held, _, how, _ = holdout.hold_out(source, "last", seed=seed)
    if learned is not None:
        held = held.take(~_known(held, learned))
        rest = source.take(~_among(source, held))
        how += ", where it is new to the model"
    if len(held):
        logger.info("%s: %s", purpose, how)
    return replace(rest, min_rating=log.min_rating), replace(held, min_rating=log.min_rating)


def _known(log: Interactions, learned: Any) -> Any:
    users, items = learned.users.codes_of(log.users), learned.items.codes_of(log.items)
    return learned.seen.find(users[log.user_codes], items[log.item_codes]) >= 0


def _among(log: Interactions, held: Interactions) -> Any:
    """Which rows of `log` are in `held`, which has at most one for each user."""
    held_item = np.full(len(log.users), -1, np.int32)
    held_item[held.user_codes] = held.item_codes
    return held_item[log.user_codes] == log.item_codes
