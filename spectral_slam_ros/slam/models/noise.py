"""The noise of the sensors. Its levels are learned from each log, and saved with its map.

A range's error is white noise plus multipath, which stands for all that depends on the place and
the bearing. Ranges to one beacon share their multipath until the robot has moved or turned enough.
Lumping each row of that covariance on to its diagonal gives the variance that a range is weighed
by. It is exact for the slow errors that bend a map, and errs towards doubt for the fast ones.
"""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from spectral_slam_ros.arrays import Numbers

if TYPE_CHECKING:
    from spectral_slam_ros.slam.data.ranges import Ranges

FINEST_NOISE = 1e-7  # of the typical range: keeps the weights finite on exact data

# Any one of these decorrelates multipath.
CORRELATION_LENGTH = 0.2  # of the range
CORRELATION_ANGLE = 0.5  # rad
CORRELATION_TIME = 60.0  # s


def separation(distance: Numbers, turn: Numbers, duration: Numbers, reading: Numbers) -> Numbers:
    """Between two ranges to one beacon, in correlation lengths."""
    moved = distance / (CORRELATION_LENGTH * reading)
    return moved + abs(turn) / CORRELATION_ANGLE + abs(duration) / CORRELATION_TIME


@dataclass(frozen=True)
class Noise:
    """Standard deviations. Odometry errors are random walks, so they grow with a square root.

    A level of motion is zero until a log has shown it.
    """

    range: float  # m, white
    step_per_metre: float = 0.0  # m / sqrt(m), on each level axis
    step_per_radian: float = 0.0  # m / sqrt(rad): wheels slip in turns
    turn_per_second: float = 0.0  # rad / sqrt(s)
    turn_per_radian: float = 0.0  # rad / sqrt(rad)
    multipath: float = 0.0  # m
    climb_per_metre: float = 0.0  # m / sqrt(m), of the odometry's z
    # Without odometry, the velocity is a random walk.
    acceleration: float = 0.0  # m/s / sqrt(s), on each level axis
    vertical_acceleration: float = 0.0
    angular_acceleration: float = 0.0  # rad/s / sqrt(s)

    @staticmethod
    def first_guess(range_noise: float, length: float, duration: float, jitter: float) -> "Noise":
        """Odometry that drifts by about the range noise over a stretch of this length and time.

        The heading's noise is at least its `jitter`, or a straight drive would seem to turn.
        """
        turn = range_noise / length
        step = range_noise / length**0.5 / 3
        wander = float(max(turn * (3 / duration) ** 0.5, jitter))
        return Noise(range_noise, step, range_noise / 8, wander, turn / 2, climb_per_metre=step)

    def completed(self, other: "Noise", levels: tuple[str, ...]) -> "Noise":
        """With another's values for those of some levels that have not been learned."""
        return replace(
            self, **{name: getattr(self, name) or getattr(other, name) for name in levels}
        )

    def learned(self) -> dict[str, float]:
        return {
            name: float(level) for name, level in vars(self).items() if level or name == "multipath"
        }

    @property
    def total(self) -> float:
        """Of one range."""
        return math.hypot(self.range, self.multipath)

    def variance(self, ranges: "Ranges") -> Numbers:
        """Of each range alone, which says whether it is an outlier."""
        return self.range**2 + self.multipath**2 + ranges.variance

    def lumped_variance(self, ranges: "Ranges") -> Numbers:
        """That each range is weighed by.

        From one spot, multipath cannot be told from the map, so some is always assumed at rest.
        """
        shared = self.multipath**2 + ranges.resting * (self.range / 3) ** 2
        return self.variance(ranges) + shared * (ranges.neighbours - 1)

    def share(self, ranges: "Ranges") -> Numbers:
        """Of an independent measurement that each range counts for."""
        return self.variance(ranges) / self.lumped_variance(ranges)
