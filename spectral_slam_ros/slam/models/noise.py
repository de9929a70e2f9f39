"""The noise model: its levels, and the losses that make it robust."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array

OUTLIER = 3.0  # standard deviations at which a range keeps half its weight
KEPT_VARIANCE = 0.91  # what `range_weight` leaves of a unit Gaussian's variance
SLIP = 36.0  # chi-squared at which an odometry residual keeps half its weight


def range_weight(squared: Any) -> Any:
    """Weight for a squared, whitened residual: flat at first, then falling fast to nothing."""
    return 1 / (1 + (squared / OUTLIER**2) ** 2)


def range_cost(squared: Any) -> Any:
    """The loss whose slope is `range_weight`."""
    return OUTLIER**2 * np.arctan(squared / OUTLIER**2)


def gentle_weight(squared: Array) -> Array:
    """Cauchy's weight.

    It lets go of outliers more slowly, and so finds its way from further off.
    """
    return 1 / (1 + squared / 4)


def gentle_cost(squared: Array) -> Array:
    return 4 * np.log1p(squared / 4)


@dataclass(frozen=True)
class Noise:
    """Standard deviations. Odometry errors are random walks, so they grow with a square root."""

    range: float  # m
    step_per_metre: float  # m / sqrt(m), on each axis
    step_per_radian: float  # m / sqrt(rad): wheels slip in turns
    turn_per_second: float  # rad / sqrt(s)
    turn_per_radian: float  # rad / sqrt(rad)

    @staticmethod
    def first_guess(range_noise: float, length: float, duration: float, jitter: float) -> "Noise":
        """Odometry that drifts by about the range noise over a stretch of this length and time.

        A straight drive cannot show the heading's `jitter` to be steering, and a guess below it
        would take noise for turns.
        """
        turn = range_noise / length
        step = range_noise / length**0.5 / 3
        wander = max(turn * (3 / duration) ** 0.5, jitter)
        return Noise(range_noise, step, range_noise / 8, wander, turn / 2)

    @property
    def odometry(self) -> Array:
        return np.array(
            [self.step_per_metre, self.step_per_radian, self.turn_per_second, self.turn_per_radian]
        )

    def step_variance(self, distance: Any, turned: Any, duration: Any) -> Any:
        # The small share by time lets a standing robot be nudged, and keeps the variance positive.
        driven = distance + 0.1 * self.range * duration
        return self.step_per_metre**2 * driven + self.step_per_radian**2 * turned

    def turn_variance(self, turned: Any, duration: Any) -> Any:
        return self.turn_per_second**2 * duration + self.turn_per_radian**2 * turned
