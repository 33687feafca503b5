"""The scorer of `HybridENMF`: every item's score is the blend of its signals."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from enmf.hybrid.blend import Blend, first_blend
from enmf.hybrid.histories import Histories
from enmf.hybrid.signals import Counted
from enmf.hybrid.signals.again import AGAIN
from enmf.hybrid.signals.kinds import (
    OfItems,
    OfPairs,
    OfVectors,
    People,
    Signal,
    Wanted,
    labels_of,
    padded,
    scratch_for,
)
from enmf.hybrid.signals.taste import TASTE_SIGNALS, taste
from enmf.kernels import signals as kernels
from enmf.kernels import threads
from enmf.kernels.dense import STRIP
from enmf.kernels.search import Candidates, TopK, tie_ranks
from enmf.kernels.simd import Width
from enmf.ranking.factors import Factors
from enmf.ranking.scorers import Scorer, require_shapes
from enmf.ranking.training_set import TrainingSet
from enmf.ranking.whole_data import WholeDataFoldIn
from enmf.support.arrays import Floats, Ints

_SCORES_PER_BLOCK, _USERS_PER_BLOCK = 1 << 20, (16, 256)
_WIDTHS = Width(kernels.PANEL), Width(STRIP)


class _Plan(NamedTuple):
    """The signals by their form, each with its curves, for scoring all items at once."""

    base: Floats
    """What the `OfItems` signals give each item, and -inf up to a whole panel."""
    tables: list[tuple[OfPairs, Floats]]
    angles: list[tuple[OfVectors, Floats, Ints]]
    """With their curves, and their vectors in panels."""


@dataclass(frozen=True, eq=False)
class Blended(Scorer):
    data: TrainingSet
    taste: Factors
    histories: Histories
    signals: tuple[Signal, ...]
    blend: Blend
    repeat_blend: Blend | None = None
    """For the items that `exclude_seen` leaves out, if the log showed how they come back."""

    @classmethod
    def of(
        cls, data: TrainingSet, factors: Factors, counted: Counted, blends: Sequence[Blend] = ()
    ) -> Blended:
        """From ENMF's factors and the other signals. Without blends, it gets a first guess."""
        assert isinstance(factors.fold_in, WholeDataFoldIn)
        signals = *taste(factors.fold_in, counted.histories.clock), *counted.signals
        blends = [one.aligned(labels_of(signals)) for one in blends] or [first_blend(signals)]
        return cls(data, factors, counted.histories, signals, *blends)

    @property
    def blends(self) -> list[Blend]:
        return [one for one in (self.blend, self.repeat_blend) if one is not None]

    @property
    def counted(self) -> Counted:
        return Counted(self.histories, self.signals[TASTE_SIGNALS:])

    def people(self, users: Ints) -> People:
        return People(self.histories.events(users), self.taste.users[users])

    def values(self, users: Ints, wanted: Wanted) -> Floats:
        """A row of the signals' columns for each of the users' wanted items."""
        values = np.empty((len(wanted.items), len(self.blend.labels)), np.float32)

        def fill(block: slice, people: People) -> None:
            some, span = wanted.of_people(block)
            values[span] = self._values(people, some)

        self._in_blocks(users, fill)
        return values

    def pairs(self, users: Ints, items: Ints) -> Floats:
        order = np.argsort(users, kind="stable")
        distinct, starts = np.unique(users[order], return_index=True)
        wanted = Wanted.of(np.append(starts, len(users)), items[order])
        scores = np.empty(len(users), np.float32)

        def fill(block: slice, people: People) -> None:
            some, span = wanted.of_people(block)
            values = self._values(people, some)
            found = self.blend(values)
            if self.repeat_blend is not None:
                own = self.data.consumed_cells.find(users[order[span]], some.items) >= 0
                found[own] = self.repeat_blend(values[own])
            scores[order[span]] = found

        self._in_blocks(distinct, fill)
        return scores

    def rows(self, users: Ints) -> Floats:
        return self._rows(users, self.people(users), self._plan.base, True)[:, : self._count]

    def top_k(self, users: Ints, candidates: Candidates) -> TopK:
        base, excluded = self._plan.base, candidates.excluded
        if candidates.allowed is not None:
            base = base.copy()
            base[: self._count][~candidates.allowed] = -np.inf
        lists = TopK.unset(len(users), min(candidates.k, self._count))
        rows = threads.readonly(candidates.rows_of(users), np.int32)

        def fill(block: slice, people: People) -> None:
            kernels.best_of_padded_rows(
                _WIDTHS[0],
                self._rows(users[block], people, base, candidates.repeats),
                (excluded.indptr, excluded.columns, rows[block]),
                tie_ranks(self._count),
                lists.items[block],
                lists.scores[block],
            )

        self._in_blocks(users, fill)
        return lists

    def for_newcomers(self, newcomers: TrainingSet) -> Blended:
        return self._for(newcomers, Histories.of(newcomers.log, self.histories.clock))

    def with_recent(self, users: Ints, recent: TrainingSet, both: TrainingSet) -> Blended:
        latest = Histories.of(recent.log, self.histories.clock)
        return self._for(both, latest.after(self.histories, users))

    def vectors(self) -> Factors:
        """ENMF's, whose products are the taste alone."""
        return self.taste

    def similarity(self, role: str) -> Scorer:
        return self.taste.similarity(role)

    def explain(self, user: int, item: int) -> dict[str, Any]:
        """A row for each signal and history item; the item is -1 for what comes from none."""
        person, pair = self.people(np.array([user])), (np.array([user]), np.array([item]))
        own = self.data.consumed_cells.find(*pair)[0] >= 0
        blend = self.blends[-1] if own else self.blend
        [values] = self._values(person, Wanted.of(np.arange(2), pair[1]))
        # A curve bends the sum, so each event gets its share of the sum.
        gains = np.divide(blend.parts(values), values, np.zeros_like(values), where=values != 0)
        rows = [(AGAIN, np.array([-1]), np.array([blend.offset]))]
        for signal, columns in self.spans:
            by_event = signal.by_event(person, item)
            for place, label in enumerate(signal.labels):
                value = values[columns][place]
                if isinstance(signal, OfVectors) and place == 0:
                    sources, shares = self._taste_by_item(user, item, value)
                elif by_event is None:
                    sources, shares = np.array([-1]), np.array([value])
                else:
                    sources, shares = person.events.items, by_event[:, place]
                rows.append((label, sources, shares * gains[columns][place]))
        return _added_up(rows)

    def check(self, shape: tuple[int, int]) -> None:
        self.taste.check(shape)
        Counted(self.histories, self.signals).check(shape)
        for blend in self.blends:
            require_shapes((blend.curves, (3, len(labels_of(self.signals)))))

    @cached_property
    def spans(self) -> list[tuple[Signal, slice]]:
        """Each signal, and the place of its columns among all."""
        ends = itertools.accumulate((signal.columns for signal in self.signals), initial=0)
        places = itertools.starmap(slice, itertools.pairwise(ends))
        return list(zip(self.signals, places, strict=True))

    @property
    def _count(self) -> int:
        return len(self.taste.items)

    @cached_property
    def _plan(self) -> _Plan:
        plan = _Plan(np.zeros(self._count + -self._count % kernels.PANEL, np.float32), [], [])
        plan.base[self._count :] = -np.inf
        for signal, columns in self.spans:
            curves = self.blend.curves[:, columns]
            if isinstance(signal, OfItems):
                plan.base[: self._count] += signal.blended(curves)
            elif isinstance(signal, OfPairs):
                plan.tables.append((signal, padded(curves, 1)))
            elif isinstance(signal, OfVectors):
                whole = np.pad(signal.bits, [(0, len(plan.base) - self._count), (0, 0)])
                panels = whole.reshape(-1, kernels.PANEL, whole.shape[1]).swapaxes(1, 2)
                plan.angles.append((signal, curves, panels.reshape(-1, kernels.PANEL)))
        return plan

    def _for(self, people: TrainingSet, histories: Histories) -> Blended:
        scorer = replace(
            self, data=people, taste=self.taste.for_newcomers(people), histories=histories
        )
        vars(scorer)["_plan"] = self._plan
        return scorer

    def _taste_by_item(self, user: int, item: int, value: float) -> tuple[Ints, Floats]:
        """ENMF's own explanation on the scale of `value`, and what its sweeps left unsolved."""
        parts, score = (
            self.taste.explain(user, item),
            self.taste.users[user] @ self.taste.items[item],
        )
        shares = parts["contribution"] * (value / score if score else 0)
        return np.append(parts["item"], -1), np.append(shares, value - shares.sum())

    def _values(self, people: People, wanted: Wanted) -> Floats:
        return np.hstack([signal.values(people, wanted) for signal in self.signals])

    def _rows(self, users: Ints, people: People, base: Floats, repeats: bool) -> Floats:
        """Every score, by a faster way than `_values`. Items whose `base` is -inf keep that."""
        scores = np.empty((len(people.tastes), len(base)), np.float32)
        scores[:], scratch = base, scratch_for(self._count)
        for table, curves in self._plan.tables:
            table.add_to(scores, people.events, curves, scratch)
        for signal, curves, panels in self._plan.angles:
            kernels.add_products(*_WIDTHS, signal.blended(people, curves), panels, scores)
        if repeats and self.repeat_blend is not None:
            own = self.data.consumed_cells.take_rows(users)
            found = self.repeat_blend(self._values(people, Wanted.of(own.indptr, own.columns)))
            scores[own.rows, own.columns] = np.where(base[own.columns] > -np.inf, found, -np.inf)
        return scores

    def _in_blocks(self, users: Ints, work: Callable[[slice, People], None]) -> None:
        fewest, most = _USERS_PER_BLOCK
        size = min(max(_SCORES_PER_BLOCK // self._count // 4 * 4, fewest), most)

        def run(first: int, last: int) -> None:
            for start in range(first, last, size):
                block = slice(start, min(start + size, last))
                work(block, self.people(users[block]))

        threads.run(run, threads.even_ranges(len(users), 200_000))


def _added_up(rows: Sequence[tuple[str, Ints, Floats]]) -> dict[str, Any]:
    """One row for each signal and item that adds anything."""
    labels, items, parts = zip(*rows, strict=True)
    index = [np.repeat(labels, list(map(len, items))).astype(object), np.concatenate(items)]
    sums = pd.Series(np.concatenate(parts, dtype=np.float32), index).groupby(level=[0, 1]).sum()
    sums = sums[sums != 0]
    signals, sources = (sums.index.get_level_values(level).to_numpy() for level in range(2))
    return {"signal": signals, "item": sources, "contribution": sums.to_numpy()}
