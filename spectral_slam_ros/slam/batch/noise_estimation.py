"""The noise levels that maximize the marginal likelihood (restricted maximum likelihood)."""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.losses import RANGE_CONSISTENCY
from spectral_slam_ros.slam.models.noise import FINEST_NOISE, Noise


def reestimate_noise(linear: Linearization, states: Array, border: Array) -> tuple[Noise, float]:
    """The levels that the residuals after a step suggest, and the chi-squared that they gain.

    The motion's get one Newton step in the log-variances, with the average information as the
    Hessian (Gilmour, Thompson and Cullis, 1995). Each level has one pseudo-residual of its own
    size, so one that the log cannot resolve does not sink to zero.
    """
    noise, problem, motion = linear.noise, linear.estimate.problem, linear.estimate.prior.motion
    rows, variances = linear.motion_rows, linear.motion_variances
    shares = (variances / variances.sum(axis=0)).reshape(len(variances), -1)
    residuals = rows.residuals(states, border)
    leverages = linear.system.leverages(rows, shares)
    score = shares @ residuals**2 + 1 - (shares.sum(axis=1) - leverages)
    curvature = linear.system.unexplained(rows, shares * residuals)
    newton = np.linalg.solve(curvature + np.diag(1 + abs(score) / 4), score)

    own = 1 / (1 + problem.ranges.variance / noise.range**2)  # the radio's share of the variance
    count = own @ linear.range_weights
    fitted = len(states) - leverages.sum() + len(border)  # degrees of freedom that ranges paid for
    squares = own @ linear.range_rows.residuals(states, border) ** 2 + 1
    growth = squares / (RANGE_CONSISTENCY * max(count - fitted, count / 4, 1))
    level = max(noise.range * float(growth) ** 0.5, FINEST_NOISE * problem.typical_range)

    before = np.array([getattr(noise, name) for name in motion.levels])
    levels = np.clip(
        before * np.exp(newton / 2), *motion.level_bounds(level, problem.typical_range)
    )
    gain = 2 * score @ np.log(levels / before) + count * np.log(level / noise.range) ** 2
    changes = dict(zip(motion.levels, levels.tolist(), strict=True))
    return replace(noise, range=level, **changes), float(gain)
