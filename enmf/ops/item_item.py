"""The inverse that EASE needs. Its counts are made on the host, like all work on `Cells`."""

import numpy as np
import tensorflow as tf
from scipy.linalg import lapack

from enmf.errors import InputError
from enmf.kernels.cells import Cells
from enmf.kernels.wide_products import sparse_sparse, sparse_wide
from enmf.ops.dispatch import constant, use_kernels
from enmf.support.arrays import Floats

_TILE = 256


def ridge_inverse(cells: Cells, ridge: float) -> tf.Tensor:
    """`(X'X + ridge * I)^-1` for the 0/1 matrix X."""
    rows, columns = cells.shape
    if not use_kernels():
        # At once, and not as a part of the step: XLA would unroll the factorisation for minutes.
        with tf.init_scope():
            matrix = constant(sparse_sparse(cells.T, cells)) + ridge * tf.eye(columns)
            return tf.linalg.cholesky_solve(tf.linalg.cholesky(matrix), tf.eye(columns))
    if rows >= columns:
        return constant(_inverse(sparse_sparse(cells.T, cells), ridge))
    # Woodbury's identity needs only the smaller inverse: (I - X'(XX' + ridge * I)^-1 X) / ridge.
    inverse = _inverse(sparse_sparse(cells, cells.T), ridge)
    inverse = np.ascontiguousarray(sparse_wide(cells.T, inverse).T)
    inverse = sparse_wide(cells.T, inverse)
    inverse.flat[:: columns + 1] -= 1
    inverse /= -ridge
    return constant(inverse)


def _inverse(matrix: Floats, ridge: float) -> Floats:
    """Overwrite a symmetric matrix with the inverse of itself plus a ridge."""
    matrix.flat[:: len(matrix) + 1] += ridge
    factor, failed = lapack.spotrf(matrix.T, clean=False, overwrite_a=True)
    if failed:
        raise InputError(f"a penalty of {ridge:g} is too small to invert the matrix: raise it")
    matrix = lapack.spotri(factor, overwrite_c=True)[0].T
    for start in range(0, len(matrix), _TILE):  # LAPACK fills only the lower triangle.
        band, rest = slice(start, start + _TILE), slice(start + _TILE, None)
        matrix[band, band] = np.tril(matrix[band, band]) + np.tril(matrix[band, band], -1).T
        matrix[band, rest] = matrix[rest, band].T
    return matrix
