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
class Arctan:
    """Nearly quadratic for inliers and bounded for outliers: efficient, but a narrow basin."""

    scale: float

    def cost(self, squared: Numbers) -> Numbers:
        return self.scale * np.arctan(squared / self.scale)

    def weight(self, squared: Numbers) -> Numbers:
        return 1 / (1 + (squared / self.scale) ** 2)


RANGE_LOSS = Arctan(OUTLIER**2)
RANGE_CONSISTENCY = 0.91  # E[w z^2] / E[w] under that loss, for a unit Gaussian z
COARSE_LOSS = Cauchy(4.0)  # for ranges far from the optimum, since its basin is wider
MOTION_LOSS = Cauchy(36.0)  # lets go of an increment in which the wheels slipped


def robust_deviation(residuals: Array) -> float:
    """A standard deviation from the median absolute residual."""
    middle = len(residuals) // 2
    return MAD_TO_SIGMA * float(np.partition(abs(residuals), middle)[middle])
