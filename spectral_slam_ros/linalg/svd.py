"""Truncated singular value decomposition."""

import numpy as np

from spectral_slam_ros.arrays import Array


def factor(matrix: Array, rank: int) -> tuple[Array, Array]:
    """The best factors (M, rank) and (rank, N) of a matrix; the left one is orthonormal."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    return left[:, :rank], values[:rank, None] * right[:rank]
