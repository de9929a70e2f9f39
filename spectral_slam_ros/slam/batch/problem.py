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
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.data.odometry import Increment, preintegrated
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.motion import MotionModel
from spectral_slam_ros.slam.models.noise import CORRELATION_LENGTH, Noise
from spectral_slam_ros.slam.models.prior import Prior

AT_REST = 0.1  # what a range counts for in spacing the keyframes, if the robot is parked
SAMPLE = 200  # ranges a beacon; more would not change which side it is placed on


@dataclass(frozen=True)
class Problem:
    odometry: Trajectory
    times: Array  # of the keyframes
    available: Ranges  # in time order
    placed: Array  # which beacons have a position, so that their ranges take part
    moved: dict[int, float] = field(default_factory=dict)  # beacon: since when it is where it is
    # Ranges that a cause of their own explains, each replaced by the residual that this leaves,
    # and the log Occam factor of those causes.
    set_aside: tuple[Ranges, ...] = ()
    log_occam: float = 0.0
    # Whether ranges are weighed by their lumped variance. Only odometry can average multipath out
    # of a path. Without it, lumping would merely blur the quick motion that the ranges do show.
    lumped: bool = True

    @staticmethod
    def of(odometry: Trajectory, ranges: Ranges, prior: Prior) -> "Problem":
        worth = np.where(ranges.resting, AT_REST, 1)
        times = prior.motion.keyframe_times(odometry, ranges.time, worth)
        return Problem(
            odometry,
            times,
            ranges,
            np.ones(len(prior.known), bool),
            lumped=prior.vehicle.has_odometry,
        )

    def revisits(self, path: Array) -> float:
        """How often a path (d, K) comes back to hear a beacon from one place."""
        sums = self.cluster_sums(path, 1 / self.ranges.neighbours)
        return max(float(sums @ sums / sums.sum()) - 1, 1.0)

    def cluster_sums(self, path: Array, values: Array) -> Array:
        """Of a value for each range, over those to one beacon from one cell of the site."""
        x, y = np.floor(path[:2] / (2 * CORRELATION_LENGTH * self.typical_range))
        cells = np.unique(x + 1j * y, return_inverse=True)[1]
        return np.bincount(
            cells[self.attachments[0]] * len(self.placed) + self.ranges.beacon, values
        )

    def placing(self, placed: Array) -> "Problem":
        return self if np.array_equal(placed, self.placed) else replace(self, placed=placed)

    def setting_aside(self, which: Array, residuals: Array, log_occam: float) -> "Problem":
        """Without some of its `ranges`, which another cause explains but for these residuals."""
        kept = np.ones(len(self.available), bool)
        kept[np.flatnonzero(self.placed[self.available.beacon])[which]] = False
        aside = *self.set_aside, replace(self.ranges[which], range=residuals)
        log_occam += self.log_occam
        return replace(self, available=self.available[kept], set_aside=aside, log_occam=log_occam)

    @cached_property
    def ranges(self) -> Ranges:
        return self.available[self.placed[self.available.beacon]]

    @cached_property
    def heard(self) -> Array:
        """Which beacons have ranges that take part."""
        return np.bincount(self.ranges.beacon, minlength=len(self.placed)) > 0

    @cached_property
    def beacons_in_reach(self) -> float:
        """How many are heard at a time: the diversity of each run of ranges (Simpson, 1949)."""
        beacon = self.ranges.beacon
        lags = range(1, min(100, len(beacon)))
        return float(1 / (np.mean([np.mean(beacon[lag:] == beacon[:-lag]) for lag in lags]) + 1e-9))

    @cached_property
    def typical_range(self) -> float:
        return float(self.ranges.range.mean())

    @cached_property
    def neighbouring_pairs(self) -> tuple[Array, Array]:
        """Consecutive `ranges` of one link that share their multipath."""
        order, link = self.ranges.link_order(), self.ranges.link
        first, second = order[:-1], order[1:]
        near = (self.ranges.neighbours[first] > 1) & (self.ranges.neighbours[second] > 1)
        near &= link[first] == link[second]
        return first[near], second[near]

    @cached_property
    def increments(self) -> Increment:
        """From each keyframe to the next."""
        return preintegrated(self.odometry)(self.times, slice(-1), self.times[1:])

    @cached_property
    def attachments(self) -> tuple[Array, Increment]:
        return self.attach(self.ranges)

    @cached_property
    def sample(self) -> tuple[Ranges, Array, Increment]:
        """Some plausible ranges of every beacon, in `beacon_order`, and their attachments."""
        ranges = self.available.by_beacon().thinned(SAMPLE)
        return ranges, *self.attach(ranges)

    @memoized
    def shares(self, noise: Noise) -> Array:
        return self.shares_of(self.ranges, noise)

    def shares_of(self, ranges: Ranges, noise: Noise) -> Array:
        return noise.share(ranges) if self.lumped else np.ones(len(ranges))

    @memoized
    def motion_variances(self, motion: MotionModel, noise: Noise) -> Array:
        """(levels, K - 1, n): what each noise level adds along each axis of each increment."""
        terms = motion.variances(self.increments, noise)
        variances = np.zeros((len(terms), len(self.times) - 1, len(terms[0])))
        for level, axes in zip(variances, terms, strict=True):
            for axis, variance in enumerate(axes):
                level[:, axis] = variance
        return variances

    def attach(self, ranges: Ranges) -> tuple[Array, Increment]:
        """Each range's nearest keyframe, and the increment from there to it."""
        nearest: Any = np.searchsorted((self.times[1:] + self.times[:-1]) / 2, ranges.time)
        return nearest, preintegrated(self.odometry)(self.times, nearest, ranges.time)
