"""Changing what a trained model has learned from, without training it afresh."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from enmf.core import weights
from enmf.core.fitting import Fit, as_the_trainer, training_set
from enmf.errors import InputError, Option
from enmf.interactions import Interactions, Side, Vocabulary
from enmf.interactions.ledger import Ledger
from enmf.interactions.reading.frames import as_frame, is_frame
from enmf.ranking import format1
from enmf.ranking.lists import as_list
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Mask

logger = logging.getLogger("enmf")


class Update(Fit):
    """A short `fit` on the model's own events and some new ones, with the settings as they are."""

    def __init__(self, model: Any, epochs: int | None, keep: Any, callbacks: Any) -> None:
        if model.update_share is None:
            raise InputError(
                f"{type(model).__name__} cannot be updated, so train it afresh; the hybrid, ENMF "
                "and the rating factor models can"
            )
        _ = model.data
        super().__init__(model, {"epochs": epochs}, callbacks)
        self._keep, self._own_epochs = keep, self._overrides.pop("epochs", None)

    def _ledger_of(self, log: Interactions, fresh: bool) -> Ledger:
        held = ledger_of(self._model)
        idle = not len(log) and self._keep is None
        ledger = held if idle else held.added(log, self._keep)
        self._has_news, self._brought = ledger is not held or bool(log.side.names), log.side
        events = ledger.log if self._keep is None else ledger.log.without_idle_ids()
        return replace(ledger, log=replace(events, side=self._model.data.side.joined(log.side)))

    def _note_unused_side(self, side: Side) -> None:
        super()._note_unused_side(self._brought)

    def _check_growth(self, data: TrainingSet) -> None:
        """A window drops pairs on purpose."""

    def _adopt(self, data: TrainingSet, fresh: bool) -> None:
        old = self._model.data
        kept = data.users.codes_of(old.users) >= 0, data.items.codes_of(old.items) >= 0
        if not (kept[0].all() and kept[1].all()):
            weights.shrink(self._model, kept)
        super()._adopt(data, fresh)

    def _choose_settings(self, fresh: bool) -> None:
        """They stay."""

    def _epochs(self) -> int:
        if self._own_epochs is not None:
            return self._own_epochs
        return math.ceil(self._model.update_share * self._model.epochs) * self._has_news


def new_rows(model: Any, rows: Any, side: Mapping[str, Any]) -> Interactions:
    """The rows, read as the model's own were, and with the side information that comes along."""
    data = model.data
    brings_side = any(table is not None for table in side.values())
    if rows is None and not brings_side:
        raise InputError("there is nothing to add: give rows or attributes")
    if rows is None or (brings_side and is_frame(rows) and not len(as_frame(rows))):
        log = ledger_of(model).log.take([])
    else:
        log = Interactions.coerce(rows, data.reading, (data.users, data.items))
    if not brings_side:
        return log
    # The tables may describe users and items that only the model knows.
    everyone = {"user": data.users.extended(log.users), "item": data.items.extended(log.items)}
    tables = {role: side[f"{role}_attributes"] for role in everyone}
    links = {} if side["links"] is None else side["links"]
    return replace(log, side=log.side.joined(Side.from_frames(everyone, tables, links, data.side)))


def forget(model: Any, users: Any, items: Any) -> None:
    state, old = model._state, model.data
    if users is None and items is None:
        raise InputError("say what to forget, with ", Option("users"), " or ", Option("items"))
    gone = _marks(old.users, users, "user"), _marks(old.items, items, "item")
    side = old.side
    if items is not None and (table := side.item_attributes) is not None:
        # It may describe items that are not in the log.
        listed = np.isin(np.arange(len(table.ids)), table.ids.encode(as_list(items)))
        side = replace(side, item_attributes=table.only(~listed)) if listed.any() else side
    if not (gone[0].any() or gone[1].any()) and side is old.side:
        return
    with as_the_trainer(model), weights.restored_on_failure(model):
        ledger = ledger_of(model).without(*gone)
        if not len(ledger.log):
            raise InputError("that is all that the model has learned from: delete it instead")
        data = training_set(model, replace(ledger.log, side=side))
        weights.shrink(model, (~gone[0], ~gone[1]))
        state.data, state.ledger = data, ledger
        model.recount()
        state.data = data.without_log()
        state.forget_results(model)


def ledger_of(model: Any) -> Ledger:
    return model._state.ledger or format1.ledger(model.data)


def _marks(known: Vocabulary, ids: Any, role: str) -> Mask:
    marks = np.zeros(len(known), bool)
    if ids is not None:
        codes = known.encode(as_list(ids))
        marks[codes[codes >= 0]] = True
        # Not their IDs: those would then be in a log file.
        logger.info("Forgetting %d of the %d %ss that were given", marks.sum(), len(codes), role)
        if unknown := np.count_nonzero(codes < 0):
            logger.warning("%d of those %ss are not in the model", unknown, role)
    return marks
