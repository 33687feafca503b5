"""A softmax regression over lists, by Newton's method."""

import numpy as np

from enmf.support.arrays import Floats

PENALTY = 10.0
_LISTS_FOR_CURVATURE = 300


def softmax_regression(features: Floats, targets: Floats, others: Floats) -> Floats:
    """The weights under which `softmax(features @ weights + others)` best foretells the targets.

    The arrays are at [list, place]. The features should have a spread near 1, for the penalty.
    """
    count, masses = features.shape[2], targets.sum(axis=1, keepdims=True)
    flat, stride = features.reshape(-1, count), -(-len(features) // _LISTS_FOR_CURVATURE)

    def loss_and_chances(weights: Floats) -> tuple[float, Floats]:
        scores = (flat @ weights).reshape(others.shape) + others
        scores -= scores.max(axis=1, keepdims=True)
        odds = np.exp(scores.clip(-30))
        totals = odds.sum(axis=1, keepdims=True)
        loss = np.sum(targets * (np.log(totals) - scores), dtype=float)
        return loss + PENALTY / 2 * weights @ weights, odds / totals

    weights = np.zeros(count, np.float32)
    loss, chances = loss_and_chances(weights)
    for _ in range(30):
        gradient = (masses * chances - targets).ravel() @ flat
        some, odds = features[::stride], chances[::stride]
        spread = (some - odds[:, None] @ some) * np.sqrt(masses[::stride] * odds)[..., None]
        spread = spread.reshape(-1, count)
        hessian = stride * (spread.T @ spread) + PENALTY * np.eye(count)
        step = np.linalg.solve(hessian, gradient + PENALTY * weights).astype(np.float32)
        before = loss
        for _ in range(10):
            loss, chances = loss_and_chances(weights - step)
            if loss <= before:
                break
            step /= 2
        weights -= step
        if before - loss < 2e-4 * masses.sum():
            break
    return weights
