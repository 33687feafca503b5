"""The sparse primitives that models are written on.

Each has a TensorFlow form, which runs on a GPU and under XLA, and a Numba kernel for the CPU.
The primitive chooses; a model never asks.
"""

from enmf.kernels.cells import Cells, padded_size
from enmf.kernels.row_problems import RowProblems
from enmf.kernels.search import Candidates, ItemIndex, TopK, top_k_in_blocks
from enmf.ops.dispatch import constant, tensorflow_only
from enmf.ops.gram import gram, weighted_error
from enmf.ops.least_squares import Solution, improve_rows, solve_rows
from enmf.ops.products import cell_scores, sparse_dense
from enmf.ops.top_k import top_k

__all__ = [
    "Candidates",
    "Cells",
    "ItemIndex",
    "RowProblems",
    "Solution",
    "TopK",
    "cell_scores",
    "constant",
    "gram",
    "improve_rows",
    "padded_size",
    "solve_rows",
    "sparse_dense",
    "tensorflow_only",
    "top_k",
    "top_k_in_blocks",
    "weighted_error",
]
