"""Robust Gauss-Newton on the keyframes and the parameters, estimating the noise as it goes."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.batch.noise_estimation import range_noise, reestimate_noise
from spectral_slam_ros.slam.models.losses import RANGE_LOSS, robust_deviation
from spectral_slam_ros.slam.models.noise import FINEST_NOISE, Noise

MAX_STEPS = 40


@dataclass(frozen=True)
class Fit:
    estimate: Estimate
    noise: Noise
    linear: Linearization  # one small step earlier, which is near enough for the covariance

    def log_evidence(self, noise: Noise) -> float:
        """Laplace's approximation, up to a constant that all fits of one log share at this noise.

        A range to a beacon that has no place counts as an outlier.
        """
        problem, cost = self.estimate.problem, self.estimate.cost(noise)
        unplaced = problem.available[~problem.placed[problem.available.beacon]]
        cost += RANGE_LOSS.cost(np.inf) * problem.shares_of(unplaced, noise).sum()
        for aside in problem.set_aside:
            cost += RANGE_LOSS.cost(aside.range**2 / noise.variance(aside)) @ problem.shares_of(
                aside, noise
            )
        return float(self.linear.marginal.log_occam + problem.log_occam - cost / 2)


def optimize(start: Estimate, noise: Noise, coarse: bool = False) -> Fit:
    """Descend to the nearest optimum. A `coarse` start first gets a loss with a wider basin."""
    estimate, noise = start, replace(noise, **start.prior.given_noise)
    if coarse:
        noise = replace(noise, range=noise.total, multipath=0.0)
    for _ in range(MAX_STEPS):
        linear = Linearization(estimate, noise, coarse)
        border = linear.marginal.border_step
        states, before = linear.system.band_step(border), estimate.cost(noise, coarse)
        estimate, gain = _line_search(linear, states, border, before, coarse)
        if coarse:  # graduated non-convexity: the loss narrows as the residuals shrink
            coarse = gain > 0.1 * before
            level = min(robust_deviation(estimate.ranges.residual), noise.range)
            floor = FINEST_NOISE * estimate.problem.typical_range
            noise = replace(noise, range=max(level, noise.range / 3, floor))
            noise = noise if coarse else range_noise(estimate, noise)
            continue
        noise, noise_gain = reestimate_noise(linear, states, border, estimate)
        if gain + abs(noise_gain) < 2 + 0.008 * before:
            break
    return Fit(estimate, noise, linear)


def _line_search(
    linear: Linearization, states: Array, border: Array, before: float, coarse: bool
) -> tuple[Estimate, float]:
    for length in (1.0, 0.4, 0.1, 0.02):
        trial = linear.estimate.stepped(length * states, length * linear.all_parameters(border))
        if (after := trial.cost(linear.noise, coarse)) < before:
            return trial, before - after
    return linear.estimate, 0.0
