"""Robust losses, as functions of a squared, whitened residual."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers

OUTLIER = 3.0  # standard deviations at which a range keeps half its weight
MAD_TO_SIGMA = 1.4826


class Loss(Protocol):
    def cost(self, squared: Numbers) -> Numbers:
        """Twice the negative log likelihood, up to a constant."""

    def weight(self, squared: Numbers) -> Numbers:
        """The cost's derivative: the weight in iteratively reweighted least squares."""


@dataclass(frozen=True)
class Cauchy:
    scale: float  # the squared residual that keeps half its weight

    def cost(self, squared: Numbers) -> Numbers:
        return self.scale * np.log1p(squared / self.scale)

    def weight(self, squared: Numbers) -> Numbers:
        return 1 / (1 + squared / self.scale)


@dataclass(frozen=True)
class PseudoHuber:
    """Convex, so that no error is too gross to be pulled in."""

    scale: float

    def cost(self, squared: Numbers) -> Numbers:
        return 2 * self.scale * (np.sqrt(1 + squared / self.scale) - 1)

    def weight(self, squared: Numbers) -> Numbers:
        return 1 / np.sqrt(1 + squared / self.scale)


@dataclass(frozen=True)
class Arctan:
    """Nearly quadratic for inliers and bounded for outliers: efficient, but a narrow basin."""

    scale: float

    def cost(self, squared: Numbers) -> Numbers:
        return self.scale * np.arctan(squared / self.scale)

    def weight(self, squared: Numbers) -> Numbers:
        return 1 / (1 + (squared / self.scale) ** 2)


@dataclass(frozen=True)
class Blend:
    """Mostly the first loss. A share of the second keeps a slope under the grossest outlier."""

    bounded: Arctan
    tail: Cauchy
    share: Numbers

    def cost(self, squared: Numbers) -> Numbers:
        return (1 - self.share) * self.bounded.cost(squared) + self.share * self.tail.cost(squared)

    def weight(self, squared: Numbers) -> Numbers:
        bounded, tail = self.bounded.weight(squared), self.tail.weight(squared)
        return (1 - self.share) * bounded + self.share * tail


MOTION_LOSS_SCALE = 25.0  # the squared residual at which an increment keeps half its weight
RANGE_LOSS = Arctan(OUTLIER**2)
RANGE_CONSISTENCY = 0.91  # E[w z^2] / E[w] under that loss, for a unit Gaussian z
COARSE_LOSS = Cauchy(4.0)  # for ranges far from the optimum, since its basin is wider


def skewed(residuals: Array, plausible: Numbers) -> Loss:
    """The loss for ranges. A blocked path only ever reads long, so one that reads short costs more.

    That is, unless the screening has found it to be a glitch.
    """
    return Blend(RANGE_LOSS, Cauchy(4 * OUTLIER**2), 0.3 * ((residuals > 0) & plausible))


def robust_deviation(residuals: Array) -> float:
    """A standard deviation from the median absolute residual."""
    if not len(residuals):
        return 0.0
    middle = len(residuals) // 2
    return MAD_TO_SIGMA * float(np.partition(abs(residuals), middle)[middle])
