"""Truncated singular value decomposition."""

import numpy as np
from scipy.linalg import eigh, qr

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


class IncrementalSVD:
    """The leading part of the SVD of a growing sum of outer products (Brand; thesis 6.3)."""

    def __init__(self, rows: int, columns: int, rank: int) -> None:
        self.left = np.zeros((rows, 0))
        self.values = np.zeros(0)
        self.right = np.zeros((columns, 0))
        self._rank = rank

    def add(self, one: Array, two: Array) -> Array:
        """Add  one.T @ two.  Returns the matrix that takes old right coordinates to new ones."""
        known = len(self.values)
        (left, left_parts), (right, right_parts) = (
            qr(np.vstack([basis.T, new]).T, mode="economic", overwrite_a=True, check_finite=False)
            for basis, new in ((self.left, one), (self.right, two))
        )
        weights = np.append(self.values, np.ones(len(one)))
        turn_left, values, turn_right = np.linalg.svd(
            (left_parts * weights) @ right_parts.T, full_matrices=False
        )
        kept = slice(self._rank)
        self.left = left @ turn_left[:, kept]
        self.values = values[kept]
        self.right = right @ turn_right[kept].T
        return turn_right[kept] @ right_parts[:, :known]
