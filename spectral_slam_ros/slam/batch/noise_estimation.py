"""The noise levels that a fit's residuals show."""

from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.losses import RANGE_CONSISTENCY, RANGE_LOSS
from spectral_slam_ros.slam.models.noise import FINEST_NOISE, Noise

SHARED_LEVERAGE = 0.8  # of a residual's leverage, what it shares with its neighbour
EXCESS_PRECISION = (
    20.0  # precision of the log-normal prior on a motion level beyond the worst likely
)
MOST_LEVERAGE = 0.75  # the share of the errors that a fit is ever taken to have hidden


def reestimate_noise(
    linear: Linearization, states: Array, border: Array, stepped: Estimate
) -> tuple[Noise, float]:
    """The levels after a step, and the chi-squared that they gain.

    The motion's get one Newton step on the restricted likelihood in the log-variances, with the
    average information as the Hessian (Gilmour, Thompson and Cullis, 1995). Each level has one
    pseudo-residual of its own size, so one that the log cannot resolve does not sink to zero.
    """
    noise, problem, prior = linear.noise, stepped.problem, stepped.prior
    rows, variances = linear.motion_rows, linear.motion_variances
    shares = (variances / variances.sum(axis=0)).reshape(len(variances), -1)
    residuals = rows.residuals(states, border)
    leverages = linear.system.leverages(rows, shares)
    score = shares @ residuals**2 + 1 - (shares.sum(axis=1) - leverages)
    curvature = linear.system.unexplained(rows, shares * residuals)
    before = np.array([getattr(noise, name) for name in prior.motion.levels])
    # Errors of the ranges would otherwise pass for bad odometry on a short log.
    excess = 2 * np.log(before / prior.motion.worst_levels(problem.odometry, problem.typical_range))
    score -= EXCESS_PRECISION * np.maximum(excess, 0)
    newton = np.linalg.solve(
        curvature + np.diag(1 + abs(score) / 4 + EXCESS_PRECISION * (excess > 0)), score
    )

    better = range_noise(stepped, noise, fitted=len(states) - leverages.sum() + len(border))
    bounds = prior.motion.level_bounds(better.total, problem.typical_range)
    levels = np.clip(before * np.exp(newton / 2), *bounds).tolist()
    better = replace(
        better, **dict(zip(prior.motion.levels, levels, strict=True)) | prior.given_noise
    )

    after = np.array([getattr(better, name) for name in prior.motion.levels])
    ranges = problem.ranges
    growths = np.log(better.lumped_variance(ranges) / noise.lumped_variance(ranges)) / 2
    gain = 2 * score @ np.log(after / before) + growths**2 @ problem.shares(better)
    return better, float(gain)


def range_noise(estimate: Estimate, noise: Noise, fitted: float = 0.0) -> Noise:
    """White noise and multipath, by the method of moments.

    Multipath is the covariance of neighbouring residuals, less two standard errors. Both are
    corrected for the `fitted` degrees of freedom that the ranges have paid for.
    """
    problem, residuals = estimate.problem, estimate.ranges.residual
    own = 1 / (1 + problem.ranges.variance / noise.total**2)  # the radio's share of the variance
    weights = own * RANGE_LOSS.weight(estimate.range_errors(noise))
    count = weights.sum()
    variance = ((weights * own) @ residuals**2 + noise.total**2) / (
        RANGE_CONSISTENCY * max(count, 1)
    )

    first, second = problem.neighbouring_pairs
    pairs = weights[first] * weights[second] * own[first]
    pairs /= problem.ranges.neighbours[first] if problem.lumped else 1
    covariance = pairs @ (residuals[first] * residuals[second]) - 2 * variance * np.sqrt(
        pairs @ pairs
    )
    covariance /= RANGE_CONSISTENCY * pairs.sum() + 1e-300
    leverage = min(fitted / (count + 1e-300), MOST_LEVERAGE)
    # Fitting white noise alone leaves neighbours with a covariance of nearly -leverage times it.
    shared = np.clip(
        covariance + SHARED_LEVERAGE * leverage * (variance - covariance), 0, 0.99 * variance
    )
    white = (variance - shared) / (1 - leverage)
    independent = weights @ (1 / problem.ranges.neighbours)
    hidden = fitted / (independent + 1e-300)
    if not problem.lumped:  # the path takes up its share of the slow errors, however many there are
        hidden = estimate.prior.dimension / problem.beacons_in_reach
    shared /= 1 - min(hidden, MOST_LEVERAGE)
    level = max(float(white) ** 0.5, FINEST_NOISE * problem.typical_range)
    return replace(noise, range=level, multipath=float(shared) ** 0.5)
