"""Learns a blend: the one that best tells held-out items from the rest of a shortlist."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from enmf.hybrid.blend import Blend, straight_columns
from enmf.hybrid.quiz import Quiz, among
from enmf.hybrid.scorer import Blended
from enmf.hybrid.signals.kinds import Wanted
from enmf.hybrid.softmax import softmax_regression
from enmf.support.arrays import Floats, Ints, Mask

LEAST_EXAMPLES = 25
"""A blend is not learned from fewer shortlists that hold an answer."""

_STRANGERS = 10
_LISTS_FOR_SCALES = 400
_CLOSED = -1e4


class Examples(NamedTuple):
    """Shortlists. Each array is at [list, place]."""

    values: Floats
    """With a last axis for the columns."""
    targets: Floats
    """Above 0 for an answer. A user with four times the answers counts twice as much."""
    open: Mask
    """The places that the blend in question scores,"""
    others: Floats
    """and the scores of the other places."""


def examples(scorer: Blended, quiz: Quiz, lists: Ints, rng: np.random.Generator) -> Examples:
    """From those lists that hold an answer. A quiz with repeats is for the `repeat_blend`."""
    hits = among(quiz.answers, quiz.users, lists)
    useful = hits.any(axis=1)
    users, lists, hits = quiz.users[useful], lists[useful], hits[useful]
    # Items from the whole catalogue keep the curves from rising again beyond the shortlist.
    strangers = rng.integers(quiz.answers.shape[1], size=(len(users), _STRANGERS), dtype=np.int32)
    for known in (quiz.answers, quiz.excluded):
        strangers[among(known, users, strangers)] = -1
    lists, hits = np.hstack([lists, strangers]), np.pad(hits, [(0, 0), (0, _STRANGERS)])
    wanted = Wanted.of(np.arange(len(users) + 1) * lists.shape[1], lists.clip(0).ravel())
    values = scorer.values(users, wanted).reshape(*lists.shape, len(scorer.blend.labels))
    listed = (lists >= 0) & (scorer.data.popularity[lists] > 0)
    open_places = (
        listed & among(scorer.data.consumed_cells, users, lists) if quiz.repeats else listed
    )
    others = np.where(listed, scorer.blend(values) if quiz.repeats else 0, _CLOSED) * ~open_places
    targets = hits / np.sqrt(quiz.answers.counts[users, None])
    return Examples(values, targets.astype(np.float32), open_places, others.astype(np.float32))


def taught(scorer: Blended, shown: Examples, *, repeats: bool) -> Blended | None:
    """The scorer with the blend that fits the examples; None if they are too few."""
    if np.count_nonzero((shown.targets * shown.open).any(axis=1)) < LEAST_EXAMPLES:
        return None
    blend = _fitted(scorer, shown)
    if repeats:
        return replace(scorer, repeat_blend=blend)
    return replace(scorer, blend=replace(blend, offset=0.0))


def shares(blend: Blend, shown: Examples) -> dict[str, float]:
    """How much each signal moves the scores within a shortlist, as shares of 1."""
    open_places = shown.open[:_LISTS_FOR_SCALES, :-_STRANGERS]
    parts = blend.parts(shown.values[:_LISTS_FOR_SCALES, :-_STRANGERS])
    sizes, spreads = open_places.sum(axis=1, keepdims=True).clip(1), {}
    for label in dict.fromkeys(blend.labels):
        part = parts[..., np.equal(blend.labels, label)].sum(axis=2) * open_places
        spreads[label] = float((part - part.sum(axis=1, keepdims=True) / sizes)[open_places].std())
    return {label: one / sum(spreads.values()) for label, one in spreads.items() if one}


def _fitted(scorer: Blended, shown: Examples) -> Blend:
    values, bent = shown.values, ~straight_columns(scorer.signals)
    count, sample = len(bent), slice(_LISTS_FOR_SCALES)
    knees = (np.sort(values[sample], axis=1)[:, -10:].mean(axis=(0, 1)) / 2).clip(1e-6)
    # A `curve` is linear in its slope and its lift. The last feature stands for the offset.
    lifted = values.compress(bent, axis=2)
    lifted /= lifted + knees[bent]
    features = np.concatenate([values, lifted, values[..., :1]], axis=2)
    some = features[sample][shown.open[sample]]
    centres, spreads = some.mean(axis=0), some.std(axis=0)
    scales = np.divide(1, spreads, np.zeros_like(spreads), where=spreads > 1e-6)
    features -= centres
    features *= scales
    features[..., -1] = 1
    features[~shown.open] = 0
    # The penalty pulls towards a score of 0, so that must be the level of the other items.
    others = shown.others[~shown.open & (shown.others > _CLOSED)]
    level = others.mean() if len(others) else np.float32(0)
    found = softmax_regression(features, shown.targets, shown.others - level * ~shown.open)
    weights, lifts = (found * scales)[:-1], np.zeros(count)
    lifts[bent] = weights[count:]
    offset = float(level + found[-1] - weights @ centres[:-1])
    return Blend.of(scorer.blend.labels, [weights[:count], lifts, knees], offset)
