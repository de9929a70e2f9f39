"""The measurements of a log, laid out on keyframes.

Only keyframes are unknowns. The odometry between two of them is one increment, and each range
hangs from its nearest keyframe by another.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.odometry import Increment, Preintegration
from spectral_slam_ros.slam.data.ranges import Ranges

RANGES_PER_KEYFRAME = 10
SAMPLE = 200  # ranges a beacon; more would not change which side it is placed on


@dataclass(frozen=True)
class Problem:
    odometry: Trajectory
    times: Array  # of the keyframes
    available: Ranges  # in time order
    placed: Array  # which beacons have a position, so that their ranges take part
    moved: dict[int, float] = field(default_factory=dict)  # beacon: since when it is where it is
    # Ranges that have been explained by a cause of their own: what that leaves of each, and the
    # log Occam factor of those causes.
    set_aside: Array = field(default_factory=lambda: np.empty(0))
    log_occam: float = 0.0

    @staticmethod
    def of(odometry: Trajectory, ranges: Ranges, beacons: int) -> "Problem":
        """Keyframes are spread half by the count of ranges and half by distance, to cover gaps."""
        count = min(max(len(ranges) // RANGES_PER_KEYFRAME, 30), len(odometry))
        heard = np.searchsorted(ranges.time, odometry.times) / len(ranges)
        progress = heard + odometry.travel / max(odometry.travel[-1], 1e-300)
        picks = np.searchsorted(progress, np.linspace(0, progress[-1], count)[1:-1])
        times = odometry.times[np.unique(np.concatenate([[0], picks, [len(progress) - 1]]))]
        return Problem(odometry, times, ranges, np.ones(beacons, bool))

    def placing(self, placed: Array) -> "Problem":
        return self if np.array_equal(placed, self.placed) else replace(self, placed=placed)

    def setting_aside(self, which: Array, residuals: Array, log_occam: float) -> "Problem":
        """Without some of its `ranges`, which another cause explains but for these residuals."""
        kept = np.ones(len(self.available), bool)
        kept[np.flatnonzero(self.placed[self.available.beacon])[which]] = False
        aside, log_occam = np.append(self.set_aside, residuals), self.log_occam + log_occam
        return replace(self, available=self.available[kept], set_aside=aside, log_occam=log_occam)

    @cached_property
    def ranges(self) -> Ranges:
        return self.available[self.placed[self.available.beacon]]

    @cached_property
    def heard(self) -> Array:
        """Which beacons have ranges that take part."""
        return np.bincount(self.ranges.beacon, minlength=len(self.placed)) > 0

    @cached_property
    def typical_range(self) -> float:
        return float(self.ranges.range.mean())

    @cached_property
    def increments(self) -> Increment:
        """From each keyframe to the next."""
        return self._preintegration(self.times, slice(-1), self.times[1:])

    @cached_property
    def attachments(self) -> tuple[Array, Increment]:
        return self.attach(self.ranges)

    @cached_property
    def sample(self) -> tuple[Ranges, Array, Increment]:
        """Some plausible ranges of every beacon, in `beacon_order`, and their attachments."""
        ranges = self.available.by_beacon().thinned(SAMPLE)
        return ranges, *self.attach(ranges)

    @cached_property
    def _preintegration(self) -> Preintegration:
        return Preintegration(self.odometry)

    def attach(self, ranges: Ranges) -> tuple[Array, Increment]:
        """Each range's nearest keyframe, and the increment from there to it."""
        nearest: Any = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, ranges.time)
        return nearest, self._preintegration(self.times, nearest, ranges.time)
