"""Robust Gauss-Newton on the keyframes and the parameters, estimating the noise as it goes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.batch.noise_estimation import reestimate_noise
from spectral_slam_ros.slam.models.losses import COARSE_LOSS, RANGE_LOSS, Loss, robust_deviation
from spectral_slam_ros.slam.models.noise import FINEST_NOISE, Noise

MAX_STEPS = 40

Result = TypeVar("Result")


@dataclass(frozen=True)
class Fit:
    estimate: Estimate
    noise: Noise
    linear: Linearization  # one small step earlier, which is near enough for the covariance
    _derived: dict[Any, Any] = field(default_factory=dict, init=False)

    def log_evidence(self, noise: Noise) -> float:
        """Laplace's approximation, up to a constant that all fits of one log share at this noise.

        A range to a beacon that has no place counts as an outlier.
        """
        problem = self.estimate.problem
        cost = (
            self.estimate.cost(noise)
            + RANGE_LOSS.cost((problem.set_aside / noise.range) ** 2).sum()
        )
        cost += (len(problem.available) - len(problem.ranges)) * RANGE_LOSS.cost(np.inf)
        return float(self.linear.marginal.log_occam + problem.log_occam - cost / 2)

    def derived(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """`function(self, *arguments)`, computed once."""
        key = function, arguments
        if key not in self._derived:
            self._derived[key] = function(self, *arguments)
        return self._derived[key]


def optimize(start: Estimate, noise: Noise, coarse: bool = False) -> Fit:
    """Descend to the nearest optimum. A `coarse` start first gets a loss with a wider basin."""
    estimate = start
    for _ in range(MAX_STEPS):
        loss = COARSE_LOSS if coarse else RANGE_LOSS
        linear = Linearization(estimate, noise, loss)
        border = linear.marginal.border_step
        states, before = linear.system.band_step(border), estimate.cost(noise, loss)
        estimate, gain = _line_search(linear, states, border, before, loss)
        if coarse:  # graduated non-convexity: the loss narrows as the residuals shrink
            coarse = gain > 0.1 * before
            level = min(robust_deviation(estimate.ranges.residual), noise.range)
            floor = FINEST_NOISE * estimate.problem.typical_range
            noise = replace(noise, range=max(level, noise.range / 3, floor))
            continue
        noise, noise_gain = reestimate_noise(linear, states, border)
        if gain + abs(noise_gain) < 2 + 0.004 * before:
            break
    return Fit(estimate, noise, linear)


def _line_search(
    linear: Linearization, states: Array, border: Array, before: float, loss: Loss
) -> tuple[Estimate, float]:
    for length in (1.0, 0.4, 0.1, 0.02):
        trial = linear.estimate.stepped(length * states, length * linear.all_parameters(border))
        if (after := trial.cost(linear.noise, loss)) < before:
            return trial, before - after
    return linear.estimate, 0.0
