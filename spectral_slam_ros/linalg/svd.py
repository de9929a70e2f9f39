"""Truncated singular value decomposition."""

import numpy as np
from scipy.linalg import eigh

from spectral_slam_ros.arrays import Array


def factor(matrix: Array, rank: int) -> tuple[Array, Array]:
    """The best factors (M, rank) and (rank, N) of a matrix; the left one is orthonormal."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank], values[:rank, None] * right[:rank]


def leading_directions(matrix: Array, most: int) -> tuple[Array, Array]:
    """The leading left singular vectors and their values, without those that are only rounding.

    It goes through the Gram matrix, which is much quicker and loses only the faintest directions.
    """
    size = len(matrix)
    squares, vectors = eigh(matrix @ matrix.T, subset_by_index=(max(size - most, 0), size - 1))
    kept = np.flatnonzero(squares > 500 * np.finfo(squares.dtype).eps * squares[-1])[::-1]
    return vectors[:, kept], np.sqrt(squares[kept])
