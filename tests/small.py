"""The small generated log that the models' tests share."""

from enmf.interactions import generate

DIM = 8
"""Kernels are compiled once for each width, so tests keep to a few."""


def small_log(seed=0):
    """60 users and 40 items, with ratings, times and every kind of side information."""
    return generate(60, 40, 700, seed, groups=4, relations=True, text_ids=True)
