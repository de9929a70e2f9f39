"""Many tiny least-squares problems at once.

The matrix axes come first and the problems last, so each step of an elimination is one long array
operation. For two to four unknowns, that is several times quicker than NumPy's stacked LAPACK.
"""

from collections.abc import Callable

import numpy as np

from spectral_slam_ros.arrays import Array


def solve(matrices: Array, right: Array) -> Array:
    """Gauss-Jordan for positive definite matrices (n, n, ...) and right-hand sides (n, m, ...)."""
    table = np.concatenate([matrices, right], axis=1)
    for pivot in range(len(table)):
        row = table[pivot] / table[pivot, pivot]
        table -= table[:, pivot, None] * row
        table[pivot] = row
    return table[:, len(table) :]


def inverse(matrices: Array) -> Array:
    identity = np.zeros_like(matrices)
    diagonal(identity)[:] = 1
    return solve(matrices, identity)


def diagonal(matrices: Array) -> Array:
    """A view (n, ...) that can be written to."""
    return np.einsum("ii...->i...", matrices)


def normal_equations(
    jacobian: Array, weights: Array, targets: Array, total: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """J'WJ (n, n, ...) and J'Wy (n, ...) from rows (n, ..., R); `total` sums each problem's.

    A relative ridge keeps a singular problem finite.
    """
    weighted = jacobian * weights
    information = total(weighted[:, None] * jacobian)
    entries = diagonal(information)
    entries += 1e-9 * entries + 1e-13 * entries.sum(axis=0) + 1e-150
    return information, total(weighted * targets)
