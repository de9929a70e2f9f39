"""Robust Gauss-Newton on the keyframe graph, estimating the noise levels as it goes."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.bordered import BorderedSystem
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.data.ranges import FINEST_NOISE, deviation
from spectral_slam_ros.slam.models.noise import (
    KEPT_VARIANCE,
    SLIP,
    Noise,
    gentle_weight,
    range_weight,
)
from spectral_slam_ros.slam.models.parameters import Prior

MAX_STEPS = 40


class Linearization:
    """The Gauss-Newton system at an estimate."""

    def __init__(self, estimate: Estimate, noise: Noise, gentle: bool = False) -> None:
        self.estimate, self.noise = estimate, noise
        graph, free = estimate.graph, estimate.free
        errors, slips = estimate.squared_errors(noise)
        self._weights = (gentle_weight if gentle else range_weight)(errors)
        gains = np.sqrt(self._weights / (noise.range**2 + graph.readings.slack))
        self._ranges = graph.ranges.rows(estimate.sights, estimate.parameters, gains, free)
        self._terms = graph.odometry.variances(noise)
        gains = 1 / np.sqrt(self._terms.sum(axis=0) * (1 + slips / SLIP))
        self._odometry = graph.odometry.rows(*estimate.steps, gains)
        self.size = estimate.parameters.leading(free)
        self.system = BorderedSystem(
            [self._odometry, self._ranges], 3 * len(graph.times), self.size
        )

    def reduced(self, prior: Prior) -> tuple[Array, Array, Array]:
        """The parameters that a prior leaves free, and their information matrix and gradient."""
        estimate, size = self.estimate, self.size
        variance, values = prior.variance.values[:size], estimate.parameters.values[:size]
        free = estimate.free[:size] & (variance > 0)
        precision = 1 / variance[free]
        pull = precision * (prior.mean.values[:size] - values)[free]
        gradient = self.system.gradient[free] + pull
        # The faint extra term keeps a beacon finite when all of its ranges have lost their weight.
        precision += (precision == 0) / estimate.graph.typical_range**2
        return free, self._gauged[free][:, free] + np.diag(precision), gradient

    def step(self) -> tuple[Array, Array]:
        """The change of the poses, and of the leading parameters."""
        free, information, gradient = self.reduced(self.estimate.prior)
        border = np.zeros(self.size)
        border[free] = self.bounded_solve(free, information, gradient)
        return self.system.band_step(border), border

    def bounded_solve(self, free: Array, information: Array, gradient: Array) -> Array:
        """The step of the free parameters. A squared height stops at zero."""
        parameters = self.estimate.parameters
        floor = np.full(len(parameters.values), -np.inf)
        floor[parameters.first_height : parameters.first_offset] = -parameters.squared_heights
        floor = floor[: self.size][free]
        stopped = np.zeros(len(gradient), bool)
        step = np.linalg.solve(information, gradient)
        while (step < floor).any():
            stopped |= step < floor
            step[stopped], rest = floor[stopped], ~stopped
            pull = gradient[rest] - information[rest][:, stopped] @ step[stopped]
            step[rest] = np.linalg.solve(information[rest][:, rest], pull)
        return step

    def better_noise(self, poses: Array, border: Array) -> tuple[Noise, float]:
        """The noise levels that a step's residuals suggest, and the chi-squared that they gain.

        This is one Newton step on the marginal likelihood in the log-variances (average
        information REML). One added unit of residual keeps a term that the log cannot resolve
        from sinking to zero, so a short log errs towards doubt.
        """
        graph, odometry = self.estimate.graph, self._odometry
        shares = self._terms / self._terms.sum(axis=0)
        misses = odometry.misses(poses, border)
        leverages = np.array([self.system.leverage(odometry, share) for share in shares])
        slope = shares @ misses**2 + 1 - (shares.sum(axis=1) - leverages)
        curvature = self.system.unexplained(odometry, shares * misses)
        newton = np.linalg.solve(curvature + np.diag(1 + abs(slope) / 4), slope)
        levels = self.noise.odometry * np.exp(newton / 2)

        own = 1 / (1 + graph.readings.slack / self.noise.range**2)
        count = own @ self._weights
        spent = len(poses) - leverages.sum() + self.estimate.free.sum()
        squares = own @ self._ranges.misses(poses, border) ** 2 + 1
        growth = squares / (KEPT_VARIANCE * max(count - spent, count / 4, 1))
        level = max(self.noise.range * np.sqrt(growth), FINEST_NOISE * graph.typical_range)

        # The bounds keep the ratio of the weights within what double precision can factor.
        units = np.array([np.sqrt(graph.typical_range), graph.typical_range, 1, 1])
        levels = np.clip(levels, 1e-3 * level / graph.typical_range * units, 0.5 * units)
        gain = slope @ np.log(levels / self.noise.odometry) * 2
        gain += count * np.log(level / self.noise.range) ** 2
        return Noise(float(level), *levels.tolist()), float(gain)

    @cached_property
    def _gauged(self) -> Array:
        """The information, stiffened against the rigid motions that no known beacon resists."""
        estimate, information = self.estimate, self.system.information
        anchors = estimate.anchors
        pivot = (anchors if len(anchors) else estimate.parameters.xy[estimate.heard]).mean()
        motions = estimate.beacon_motions(pivot)[: self.size, min(2 * len(anchors), 3) : 3]
        motions /= np.maximum(np.linalg.norm(motions, axis=0), 1e-300)
        return information + motions @ motions.T * self._weights.mean() / self.noise.range**2


@dataclass(frozen=True)
class Fit:
    estimate: Estimate
    noise: Noise
    linear: Linearization  # one small step earlier, which is near enough for the covariance


def refine(estimate: Estimate, noise: Noise, gentle: bool = False, settle: bool = True) -> Fit:
    """Descend to the nearest optimum.

    `gentle` starts with a loss that has a wider basin. `settle` also estimates the noise.
    """
    for _ in range(MAX_STEPS):
        linear = Linearization(estimate, noise, gentle)
        step, before = linear.step(), estimate.cost(noise, gentle)
        estimate, gain = _line_search(linear, step, before, gentle)
        if gentle:
            gentle = gain > 0.1 * before
            if settle:
                floor = FINEST_NOISE * estimate.graph.typical_range
                level = min(deviation(estimate.sights.residuals), noise.range)
                noise = replace(noise, range=max(level, noise.range / 3, floor))
            continue
        if settle:
            noise, promise = linear.better_noise(*step)
            gain += abs(promise)
        if gain < (2 + 0.004 * before if settle else 0.5):
            break
    return Fit(estimate, noise, linear)


def _line_search(
    linear: Linearization, step: tuple[Array, Array], before: float, gentle: bool
) -> tuple[Estimate, float]:
    for length in (1.0, 0.4, 0.1, 0.02):
        trial = linear.estimate.stepped(length * step[0], length * step[1])
        if (after := trial.cost(linear.noise, gentle)) < before:
            return trial, before - after
    return linear.estimate, 0.0
