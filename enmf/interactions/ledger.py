"""The events that a model has learned from: kept with it, added to, and erased from."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from enmf.errors import InputError, Option
from enmf.interactions import periods
from enmf.interactions.log import Interactions
from enmf.interactions.repeats import merged, stacked
from enmf.interactions.rows import VALUES
from enmf.interactions.side import Side
from enmf.interactions.vocabulary import Vocabulary
from enmf.support.arrays import Array, Mask

logger = logging.getLogger("enmf")

_FACTS = "min_rating", "weight_scale", "ticks_per_second"
_TYPES = {"ratings": np.float32, "times": np.int64, "weights": np.float32, "consumed": bool}
_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Ledger:
    log: Interactions
    receipts: tuple[str, ...] = ()
    """In a log without times, whose rows cannot tell: a digest of each batch that was added."""

    def added(self, rows: Interactions, keep: Any = None) -> Self:
        """With the rows that it lacks, and without events that are more than `keep` old."""
        held, receipts = self.log, self.receipts
        if held.times is None:
            if keep is not None:
                raise InputError("the model holds no times, which ", Option("keep"), " needs")
            rows = replace(rows, times=None, repeats=None, ticks_per_second=1)
            receipts = receipts or (_receipt(held),)
            if (receipt := _receipt(rows)) in receipts:
                logger.warning("These very rows were added before, and are skipped")
                rows = rows.take([])
            else:
                receipts += (receipt,)
        events = stacked(held, rows)
        known = len(held) + (0 if held.repeats is None else len(held.repeats.rows))
        kept = np.ones(len(events), bool)
        if events.times is not None:
            kept[known:] = _novel(events, known)
            if keep is not None:
                kept &= _recent(events, known, keep)
        if np.array_equal(kept, np.arange(len(kept)) < known) and not rows.side.names:
            return self
        log = merged(events if kept.all() else events.take(kept))
        return type(self)(replace(log, side=rows.side), receipts)

    def with_described_items(self, earlier: Vocabulary | None) -> Self:
        """Also with the items that have attributes but no rows. `earlier` ones keep their order."""
        if (table := self.log.side.item_attributes) is None:
            return self
        items = self.log.items.extended(Vocabulary.trusted(table.ids.ids[table.filled]))
        if earlier is not None:
            items = Vocabulary.trusted(earlier.ids[items.codes_of(earlier) >= 0]).extended(items)
        return replace(self, log=self.log.reindexed(self.log.users, items))

    def without_side(self) -> Self:
        return replace(self, log=replace(self.log, side=Side()))

    def without(self, users: Mask, items: Mask) -> Self:
        """Without the marked users and items: their rows, and their IDs."""
        log = self.log
        log = log.take(~(users[log.user_codes] | items[log.item_codes]))
        left = Vocabulary.trusted(log.users.ids[~users]), Vocabulary.trusted(log.items.ids[~items])
        return replace(self, log=log.reindexed(*left))

    def to_arrays(self) -> dict[str, Array]:
        """All but the IDs and the reading, which the model's file holds anyway."""
        events = self.log.events()
        facts = {name: getattr(events, name) for name in _FACTS} | {"receipts": self.receipts}
        columns = {
            "user_codes": events.user_codes,
            "item_codes": events.item_codes,
            **events.values,
        }
        arrays = {name: _narrowed(column) for name, column in columns.items()}
        return arrays | {"facts": np.array(json.dumps(facts))}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, Array], users: Vocabulary, items: Vocabulary, reading: Any
    ) -> Self:
        facts = json.loads(arrays["facts"].item())
        values = {name: arrays[name].astype(_TYPES[name]) for name in VALUES if name in arrays}
        codes = [arrays[name].astype(np.int32) for name in ("user_codes", "item_codes")]
        if len({column.shape for column in [*codes, *values.values()]}) > 1 or not all(
            0 <= one.min() <= one.max() < len(ids)
            for one, ids in zip(codes, (users, items), strict=True)
        ):
            raise ValueError("the events do not match the IDs")
        fields: dict[str, Any] = values | {name: facts[name] for name in _FACTS}
        events = Interactions(users, items, codes[0], codes[1], **fields, choices=reading)
        return cls(merged(events), tuple(facts["receipts"]))


def _receipt(log: Interactions) -> str:
    return replace(log, side=Side()).checksum()


def _novel(events: Interactions, known: int) -> Mask:
    """Which events after the first `known` are not among those. Each held one cancels one."""
    times: Any = events.times
    novel = np.ones(len(events) - known, bool)
    if not len(novel) or not len(near := np.flatnonzero(times[:known] >= times[known:].min())):
        return novel
    rows = np.concatenate([near, np.arange(known, len(events))])
    columns = {"user": events.user_codes, "item": events.item_codes, **events.values}
    frame = pd.DataFrame({name: column[rows] for name, column in columns.items()})
    kinds = frame.groupby(list(columns), sort=False, dropna=False).ngroup().to_numpy()
    held, new = kinds[: len(near)], pd.Series(kinds[len(near) :])
    novel = new.groupby(new).cumcount().to_numpy() >= np.bincount(held, minlength=len(rows))[new]
    if repeated := np.count_nonzero(~novel):
        note = "%s of %s rows are in the model already, and are skipped"
        logger.warning(note, f"{repeated:,}", f"{len(novel):,}")
    return novel


def _recent(events: Interactions, known: int, keep: Any) -> Mask:
    """Which events are within `keep` of the latest. A mistyped year must not empty the window."""
    times: Any = events.times
    past = times <= (time.time() + _DAY) * events.ticks_per_second
    latest = int(times.max(where=past, initial=times.min()) if past.any() else times.max())
    recent = times >= latest - periods.ticks_of(keep, events, "keep")
    if not recent[:known].any():
        raise InputError(
            f"the latest row is from {periods.moment(latest, events)}, so ",
            Option("keep", keep),
            " would drop every row that the model holds: check that date, or train afresh",
        )
    return recent


def _narrowed(column: Array) -> Array:
    if column.dtype.kind != "i" or column.min() < 0:
        return column
    return column.astype(np.min_scalar_type(column.max()))
