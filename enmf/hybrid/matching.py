"""Learns how to score items without a history, by treating some of the others as new.

A fifth of the known items is hidden. Who chose them shows how much each attribute and each part of
the score counts, and their usual scores show on which scale a new item's belongs.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special
from scipy.sparse import linalg

from enmf.hybrid.new_items import Matches, WithNewItems
from enmf.hybrid.signals.kinds import unit
from enmf.hybrid.signals.taste import whitening
from enmf.hybrid.softmax import softmax_regression
from enmf.interactions import Interactions, Vocabulary
from enmf.interactions.encoder import Block, Encoder, unit_rows
from enmf.interactions.holdout import hold_out
from enmf.kernels.cells import Cells
from enmf.kernels.search import tie_order
from enmf.ranking.factors import Factors
from enmf.ranking.scorers import Scorer
from enmf.ranking.training_set import TrainingSet
from enmf.support.arrays import Floats, Ints

_MOST_TEACHERS, _MOST_HIDDEN, _ASKED_USERS = 30_000, 1000, 500
_RIDGE, _RIDGE_STEPS, _RIDGE_TOLERANCE = 0.3, 25, 1e-2
_VOTERS, _SHARPNESS, _LEAST_CANDIDATES, _MOST_COMPARISONS = 100, 4, 3000, 300_000_000
_FIRST_WEIGHTS = np.array([0.55, 0.2], np.float32)  # For parts with a spread of 1.
_LEAST_DEMAND = 0.05


class _Teachers(NamedTuple):
    """Items with a history and attributes, the most popular first."""

    codes: Ints
    features: Block
    directions: Floats

    def part(self, rows: Ints) -> _Teachers:
        return _Teachers(self.codes[rows], self.features[rows], self.directions[rows])


def with_new_items(
    usual: Scorer, data: TrainingSet, log: Interactions, holdout: str, seed: int
) -> Scorer:
    """`usual`, or a scorer that adds the items which have attributes but no rows."""
    if (table := data.item_attributes) is None:
        return usual
    is_new, known = table.filled & ~data.trained_items, table.filled & (data.popularity > 0)
    if not is_new.any() or np.count_nonzero(known) < 2:
        return usual
    # In this order, ties among the new items fall as they do among all.
    new, order = np.empty(np.count_nonzero(is_new), np.int32), tie_order(len(is_new))
    new[tie_order(len(new))] = order[is_new[order]]
    codes = np.flatnonzero(known)[np.argsort(-data.popularity[known], kind="stable")]
    codes, rng = codes[:_MOST_TEACHERS], np.random.default_rng(seed)
    hidden = rng.permutation(len(codes))[: min(max(len(codes) // 5, 1), _MOST_HIDDEN)]
    others = np.setdiff1d(np.arange(len(codes)), hidden)

    factors: Any = usual.vectors()
    from_taste, whitened = whitening(factors.fold_in)
    from_taste, directions = from_taste.astype(np.float32), unit(whitened[codes])
    blocks = Encoder(table.of(Vocabulary.trusted(data.items.ids[np.append(codes, new)]))).blocks
    features = _weighted(blocks, directions, others, hidden)
    teachers = _Teachers(codes, features[: len(codes)], directions)

    def matches_of(some: _Teachers, wanted: Block) -> Matches:
        return Matches(from_taste, _expected(some, wanted), *_votes(some, wanted, len(is_new)))

    trial = matches_of(teachers.part(others), features[hidden])
    demand = _demand(log, holdout, seed, data, len(new))
    weights, level = _lesson(trial, codes[hidden], usual, data, demand, rng)
    matches = replace(matches_of(teachers, features[len(codes) :]), weights=weights, level=level)
    return WithNewItems(data, usual, new, matches)


def _weighted(blocks: list[Block], directions: Floats, shown: Ints, hidden: Ints) -> Block:
    """All blocks side by side, each by how well it alone foretells the hidden items' directions."""
    centred, merits = directions - directions.mean(axis=0), []
    for block in blocks:
        some = block[shown]
        means = some.T @ centred[shown] / (some.multiply(some).sum(axis=0) + 3)[:, None]
        guesses = block[hidden] @ means
        merit = np.vdot(guesses, centred[hidden]) / (np.linalg.norm(guesses) + 1e-30)
        merits.append(max(merit / np.linalg.norm(centred[hidden]).clip(1e-30), 0) + 0.02)
    scaled = [block * merit**0.5 for block, merit in zip(blocks, merits, strict=True)]
    return unit_rows(sparse.hstack(scaled, "csr"))


def _expected(teachers: _Teachers, wanted: Block) -> Floats:
    """The directions of the wanted rows, by a ridge regression on the teachers' features."""
    mean, used = teachers.directions.mean(axis=0), np.unique(teachers.features.indices)
    features = teachers.features[:, used]
    across, shape = features.T.tocsr(), (len(used), len(mean))
    scales = 1 / (across.multiply(across).sum(axis=1)[:, None] + np.float32(_RIDGE))

    def operator(apply: Any) -> linalg.LinearOperator:
        size = (shape[0] * shape[1],) * 2
        return linalg.LinearOperator(
            size, lambda flat: apply(flat.reshape(shape)).ravel(), dtype="f"
        )

    slopes, _ = linalg.cg(
        operator(lambda x: across @ (features @ x) + _RIDGE * x),
        (across @ (teachers.directions - mean)).ravel(),
        rtol=_RIDGE_TOLERANCE,
        maxiter=_RIDGE_STEPS,
        M=operator(lambda x: scales * x),
    )
    expected: Floats = (wanted[:, used] @ slopes.reshape(shape) + mean).astype(np.float32)
    return expected


def _votes(teachers: _Teachers, wanted: Block, items: int) -> tuple[Cells, Floats]:
    """For each wanted row, the teachers that are most like it. Of equals, the popular ones win."""
    count = wanted.shape[0]
    features = teachers.features[: max(_MOST_COMPARISONS // count, _LEAST_CANDIDATES)]
    width = features.shape[0]
    common = np.bincount(features.indices, minlength=features.shape[1]) > width / 20
    dense, rare = features[:, common].toarray().T, features[:, ~common].T.tocsr()
    wanted_common, wanted_rare = wanted[:, common], wanted[:, ~common]
    ties, keep = np.linspace(1e-3, 0, width, dtype=np.float32), min(_VOTERS, width)
    nearest, votes = np.empty((count, keep), int), np.empty((count, keep), np.float32)
    for start in range(0, count, size := max(1, 2**21 // width)):
        rows = slice(start, start + size)
        cosines = wanted_common[rows].toarray() @ dense + (wanted_rare[rows] @ rare).toarray()
        nearest[rows] = np.argpartition(cosines + ties, -keep)[:, -keep:]
        votes[rows] = np.take_along_axis(cosines, nearest[rows], 1).clip(0) ** _SHARPNESS
    votes /= np.sqrt(votes.sum(axis=1, keepdims=True)).clip(1e-9)
    places, ranks = np.nonzero(votes > 1e-9)
    voters, order = Cells.group(teachers.codes[nearest[places, ranks]], places, (items, count))
    return voters, votes[places, ranks][order]


def _demand(log: Interactions, holdout: str, seed: int, data: TrainingSet, count: int) -> float:
    """How often each of `count` new items will be chosen, against the mean of the others.

    Together they get the share that went to new items in the log's held-out part. So a large
    stock of items that never sold does not flood the lists.
    """
    split, known = hold_out(log, holdout, seed=seed), np.count_nonzero(data.trained_items)
    held = split.test.item_codes
    firsts = held[np.bincount(split.train.item_codes, minlength=len(log.items))[held] == 0]
    share = np.clip(len(firsts) / max(len(held), 1), _LEAST_DEMAND, 0.5)
    return float(share * known / max(count, len(np.unique(firsts)), _LEAST_DEMAND * known))


def _lesson(
    trial: Matches,
    hidden: Ints,
    usual: Scorer,
    data: TrainingSet,
    demand: float,
    rng: np.random.Generator,
) -> tuple[tuple[float, float], float]:
    """The weights and the level."""
    places = np.full(len(data.items), -1)
    places[hidden] = np.arange(len(hidden))
    users = rng.permutation(np.unique(data.positives.T.take_rows(hidden).columns))[:_ASKED_USERS]
    rows, users = data.positives.take_rows(users), users.astype(np.int32)
    answers = places[rows.columns] >= 0
    chosen = np.zeros((len(users), len(hidden)), np.float32)
    chosen[rows.rows[answers], places[rows.columns[answers]]] = 1
    # Their own vectors have seen the hidden items, so they are solved for again.
    rest = TrainingSet(Vocabulary(range(len(users))), data.items, rows.where(~answers))
    factors: Any = usual.vectors()
    parts = np.stack(trial.parts(factors.for_newcomers(rest).users, rest.seen), axis=2)
    spreads = parts.std(axis=(0, 1))
    scales = np.divide(1, spreads, np.zeros_like(spreads), where=spreads > 1e-6)
    targets, standard = chosen / np.sqrt(chosen.sum(axis=1, keepdims=True)), parts * scales
    changes = softmax_regression(standard, targets, standard @ _FIRST_WEIGHTS)
    weights = (_FIRST_WEIGHTS + changes).clip(0.01) * scales

    others = chosen == 0 if (chosen == 0).any(axis=1).all() else np.ones(chosen.shape, bool)
    own = np.where(others, parts @ weights, -np.inf)
    theirs = usual.pairs(users.repeat(len(hidden)), np.tile(hidden, len(users))).reshape(own.shape)
    if isinstance(usual, Factors):  # Plain ENMF's scores grow with a chance, and not with its log.
        values, scores, odds = own[others], theirs[others], special.softmax(own, axis=1)[others]
        mean, usual_mean = np.average([values, scores], axis=1, weights=odds)
        slope = odds @ ((values - mean) * scores) / (odds @ (values - mean) ** 2 + 1e-9)
        slope = max(slope, 0.1 * abs(usual_mean), 1e-6)
        share = min(demand, 1) ** 0.5
        weights, level = share * slope * weights, share * (usual_mean - slope * mean)
    else:  # Together, the hidden items are to be as likely as they were.
        totals = special.logsumexp([np.where(others, theirs, -np.inf), own], axis=2)
        level = np.median(totals[0] - totals[1]) + np.log(demand)
    return (float(weights[0]), float(weights[1])), float(level)
