"""Robust Gauss-Newton on many small, independent problems at once."""

from collections.abc import Callable, Iterable

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.linalg import small
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.models.losses import COARSE_LOSS

Model = Callable[[Array], tuple[Array, Array]]  # unknowns (n, ..., R) to residuals and Jacobian


def descend(
    model: Model,
    start: Array,
    runs: Runs,
    variance: Array,
    widths: Iterable[float],
    reach: Numbers,
    skew: float = 0.0,
) -> tuple[Array, Array, Array]:
    """Fit unknowns (n, ..., G) to the residuals of each of G runs.

    Each step widens the loss by the next of `widths`, and is no longer than `reach`. While
    it is wide, a `skew` weighs the negative residuals. Returns the unknowns,
    their whitened residuals (..., R) and their covariances (n, n, ..., G).
    """
    unknowns = start
    for width in widths:
        residuals, jacobian = model(runs.spread(unknowns))
        weights = COARSE_LOSS.weight(residuals**2 / (width * variance)) / variance
        if skew and width > 1:
            weights = weights * np.where(residuals < 0, skew, 1)
        information, gradient = small.normal_equations(jacobian, weights, residuals, runs.sum)
        step = small.solve(information, gradient[:, None])[:, 0]
        unknowns = unknowns - step / np.maximum(1, np.sqrt((step**2).sum(axis=0)) / reach)
    return unknowns, model(runs.spread(unknowns))[0] / np.sqrt(variance), small.inverse(information)
