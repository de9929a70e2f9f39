"""Ridge regression and canonical correlation analysis, from second moments."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, eigh, solve_triangular

from spectral_slam_ros.arrays import Array


def moment(left: Array, right: Array) -> Array:
    """The mean outer product of paired rows."""
    return (left.T @ right).astype(float) / len(left)


def second_moments(left: Array, right: Array) -> tuple[Array, Array, Array]:
    """Those that `canonical` takes."""
    return moment(left, left), moment(right, right), moment(left, right)


def outer_rows(left: Array, right: Array) -> Array:
    """The outer product of each pair of rows, flattened."""
    products = left[:, :, None] * right[:, None]
    return products.reshape(len(left), left.shape[1] * right.shape[1])


def ridged(second: Array, ridge: float) -> Array:
    """A second moment, with `ridge` times its mean eigenvalue added to each."""
    return second + (ridge * np.trace(second) / len(second) + 1e-300) * np.eye(len(second))


def regress(inputs: Array, targets: Array, ridge: float) -> Array:
    """The matrix W for which  inputs @ W  is nearest the targets."""
    if not inputs.shape[1]:
        return np.zeros((0, targets.shape[1]))
    return cho_solve(cho_factor(ridged(moment(inputs, inputs), ridge)), moment(inputs, targets))


def canonical(
    left: Array, right: Array, cross: Array, ridge: float, most: int
) -> tuple[Array, Array, Array]:
    """The most correlated directions of two variables, and their correlations."""
    one, two = (cholesky(ridged(second, ridge), lower=True) for second in (left, right))
    white = solve_triangular(one, solve_triangular(two, cross.T, lower=True).T, lower=True)
    size = len(white)
    squares, directions = eigh(white @ white.T, subset_by_index=(max(size - most, 0), size - 1))
    correlations = np.sqrt(np.maximum(squares[::-1], 1e-300))
    directions = directions[:, ::-1]
    partners = white.T @ directions / correlations
    return solve_triangular(one.T, directions), solve_triangular(two.T, partners), correlations
