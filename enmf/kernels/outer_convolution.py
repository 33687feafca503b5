"""ConvNCF's layers and their gradients, a pair at a time so that its image stays in the cache."""

from typing import Any, NamedTuple

import numpy as np

from enmf.kernels.compiling import helper, kernel
from enmf.kernels.dense import four_rows_times, next_four, strip_columns
from enmf.kernels.simd import dot, load, store, where_positive
from enmf.support.arrays import Floats, Ints


class Network(NamedTuple):
    """The inputs, or the gradients with respect to them."""

    p: Floats
    q: Floats
    matrices: Floats  # All layers' kernels, one below the other: 4 rows, then 4 for each channel.
    biases: Floats


class Layout(NamedTuple):
    """All layers' pixels are the rows of one table, in Z order: a patch is a run of four."""

    tops: Ints  # For each pixel of the first layer, the first row of its patch,
    lefts: Ints  # and the first column.
    starts: Ints  # Where each layer's pixels start, and the last layer's one pixel ends.


@helper
def _patch(network: Network, layout: Layout, pair: int, pixel: int) -> tuple[Any, ...]:
    """The four entries of the outer product under a pixel of the first layer."""
    i, j, one = np.uintp(layout.tops[pixel]), np.uintp(layout.lefts[pixel]), np.uintp(1)
    upper, lower = network.p[pair, i], network.p[pair, i + one]
    left, right = network.q[pair, j], network.q[pair, j + one]
    return upper * left, upper * right, lower * left, lower * right


@helper
def _first_kernel(width: Any, matrices: Floats) -> tuple[Any, ...]:
    upper = load(width, matrices, 0, 0), load(width, matrices, 1, 0)
    return upper[0], upper[1], load(width, matrices, 2, 0), load(width, matrices, 3, 0)


@helper
def _forward(
    width: Any, strip: Any, network: Network, layout: Layout, pair: int, pixels: Floats
) -> None:
    starts, patches = layout.starts, pixels.reshape(-1, 4 * pixels.shape[1])
    (a, b, c, d), bias = _first_kernel(width, network.matrices), load(width, network.biases, 0, 0)
    for n in range(len(layout.tops)):
        x = _patch(network, layout, pair, n)
        pixel = bias + x[0] * a + x[1] * b + x[2] * c + x[3] * d
        store(pixels, n, 0, where_positive(pixel, pixel))
    for layer in range(1, len(network.biases)):
        first, last = starts[layer - 1] // 4, starts[layer] // 4
        top = 4 + (layer - 1) * patches.shape[1]
        for column in range(0, pixels.shape[1], strip_columns(pixels.shape[1])):
            offset = load(strip, network.biases, layer, column)
            for n in range(0, last - first, 4):
                rows = next_four(first + n, last)
                sums = four_rows_times(strip, patches, rows, network.matrices, top, column)
                for k in range(4):
                    part = sums[k] + offset
                    store(pixels, starts[layer] + n + k, column, where_positive(part, part))


@helper
def _add(width: Any, table: Floats, row: int, vector: Any) -> None:
    store(table, row, 0, load(width, table, row, 0) + vector)


@kernel
def features(
    width: Any, strip: Any, network: Network, layout: Layout, out: Floats, first: int, last: int
) -> None:
    pixels = np.empty((layout.starts[-1] + 3, out.shape[1]), np.float32)
    for pair in range(first, last):
        _forward(width, strip, network, layout, pair, pixels)
        store(out, pair, 0, load(width, pixels, layout.starts[-2], 0))


@kernel
def add_gradients(
    width: Any,
    strip: Any,
    network: Network,
    layout: Layout,
    up: Floats,
    into: Network,
    first: int,
    last: int,
) -> None:
    """Back-propagate `up`, the gradient with respect to each pair's features."""
    starts, channels = layout.starts, up.shape[1]
    pixels = np.empty((starts[-1] + 3, channels), np.float32)
    slopes = np.empty_like(pixels)
    patches, patch_slopes = pixels.reshape(-1, 4 * channels), slopes.reshape(-1, 4 * channels)
    transposed = np.ascontiguousarray(network.matrices.T)
    for pair in range(first, last):
        _forward(width, strip, network, layout, pair, pixels)
        store(slopes, starts[-2], 0, load(width, up, pair, 0))
        for layer in range(len(network.biases) - 1, -1, -1):
            total = load(width, into.biases, layer, 0)
            for n in range(starts[layer], starts[layer + 1]):
                slope = where_positive(load(width, pixels, n, 0), load(width, slopes, n, 0))
                store(slopes, n, 0, slope)
                total += slope
            store(into.biases, layer, 0, total)
            if layer == 0:
                break
            below, top = starts[layer - 1] // 4, 4 + (layer - 1) * 4 * channels
            inputs = patches[below : starts[layer] // 4].T
            for f in range(0, 4 * channels, 4):
                sums = four_rows_times(
                    width, inputs, (f, f + 1, f + 2, f + 3), slopes, starts[layer], 0
                )
                for k in range(4):
                    _add(width, into.matrices, top + f + k, sums[k])
            for n in range(starts[layer], starts[layer + 1], 4):
                rows = next_four(n, starts[layer + 1])
                for column in range(0, 4 * channels, channels):
                    sums = four_rows_times(width, slopes, rows, transposed, 0, top + column)
                    for k in range(4):
                        store(patch_slopes, below + rows[k] - starts[layer], column, sums[k])
        _first_layer_gradients(width, network, layout, pair, slopes, into)


@helper
def _first_layer_gradients(
    width: Any, network: Network, layout: Layout, pair: int, slopes: Floats, into: Network
) -> None:
    a, b, c, d = _first_kernel(width, network.matrices)
    by_a, by_b, by_c, by_d = _first_kernel(width, into.matrices)
    p, q, by_p, by_q = network.p[pair], network.q[pair], into.p[pair], into.q[pair]
    for n in range(len(layout.tops)):
        slope, x = load(width, slopes, n, 0), _patch(network, layout, pair, n)
        by_a, by_b = by_a + x[0] * slope, by_b + x[1] * slope
        by_c, by_d = by_c + x[2] * slope, by_d + x[3] * slope
        i, j, one = np.uintp(layout.tops[n]), np.uintp(layout.lefts[n]), np.uintp(1)
        by_x = dot(slope, a), dot(slope, b), dot(slope, c), dot(slope, d)
        by_p[i] += by_x[0] * q[j] + by_x[1] * q[j + one]
        by_p[i + one] += by_x[2] * q[j] + by_x[3] * q[j + one]
        by_q[j] += by_x[0] * p[i] + by_x[2] * p[i + one]
        by_q[j + one] += by_x[1] * p[i] + by_x[3] * p[i + one]
    for row, total in enumerate((by_a, by_b, by_c, by_d)):
        store(into.matrices, row, 0, total)
