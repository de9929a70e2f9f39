"""Truncated singular value decomposition."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import eigh

from spectral_slam_ros.arrays import Array

LONG = 2000  # entries of a vector
ROUNDING = 1e-10  # of the largest eigenvalue of a Gram matrix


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
        known, kept = len(self.values), slice(self._rank)
        to_left, left_parts = _orthonormal(np.vstack([self.left.T, one]))
        to_right, right_parts = _orthonormal(np.vstack([self.right.T, two]))
        small = (left_parts * np.append(self.values, np.ones(len(one)))) @ right_parts.T
        turn_left, values, turn_right = np.linalg.svd(small, full_matrices=False)
        self.left, self.values = to_left(turn_left[:, kept]), values[kept]
        self.right = to_right(turn_right[kept].T)
        return turn_right[kept] @ right_parts[:, :known]


def _orthonormal(vectors: Array) -> tuple[Callable[[Array], Array], Array]:
    """A basis for some rows, as a map from coordinates to vectors, and the rows' coordinates."""
    if len(vectors) >= vectors.shape[1]:  # they may span everything
        return np.asarray, vectors.T
    if vectors.shape[1] < LONG:
        basis, coordinates = np.linalg.qr(vectors.T)
        return basis.__matmul__, coordinates
    # The Gram matrix is ten times quicker here, and loses only the faintest directions.
    gram = vectors @ vectors.T
    lengths = np.sqrt(gram.diagonal()) + 1e-150
    squares, axes = np.linalg.eigh(gram / lengths / lengths[:, None])
    real = squares > ROUNDING * squares[-1]
    sizes, axes = np.sqrt(squares[real]), axes[:, real]
    mixing = axes / sizes / lengths[:, None]
    return lambda coordinates: vectors.T @ (mixing @ coordinates), (axes * sizes).T * lengths
