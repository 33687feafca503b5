"""Dropout masks in which each entry is a hash of its place, so that any device can make them."""

import numpy as np

from enmf.kernels import threads
from enmf.kernels.compiling import kernel
from enmf.support.arrays import Floats, Ints

SPREAD, ROUNDS = 0x9E3779B1, ((0x85EBCA6B, 13), (0xC2B2AE35, 16))
"""A place is multiplied by the first. The rounds, a factor and a shift each, are MurmurHash3's."""


@kernel
def _fill(key: int, rows: Ints, least: int, scale: float, out: Floats) -> None:
    for place in range(len(rows)):
        first = np.uint32(rows[place] * out.shape[1])
        for f in range(out.shape[1]):
            bits = np.uint32(np.uint32(first + np.uint32(f)) * np.uint32(SPREAD) ^ key)
            bits = np.uint32(bits ^ bits >> np.uint32(16))
            for factor, shift in ROUNDS:
                bits = np.uint32(bits * np.uint32(factor))
                bits = np.uint32(bits ^ bits >> np.uint32(shift))
            out[place, f] = scale if bits >= least else np.float32(0)


def dropout_masks(key: int, rows: Ints, dim: int, rate: float) -> Floats:
    """Some rows of the table of masks that a 32-bit `key` names: 0 at `rate`, with a mean of 1."""
    out, least = threads.aligned_table(len(rows), dim), np.uint32(rate * 2**32)
    _fill(np.uint32(key), threads.readonly(rows, np.int32), least, np.float32(1 / (1 - rate)), out)
    return out
