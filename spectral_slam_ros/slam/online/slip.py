"""Wheel slip and shoves: times at which the odometry's translation is not to be trusted.

A likelihood ratio test watches for outliers that set in on several beacons at once, and that one
shift of the robot explains. The filter then gets the process noise that lets the ranges alone
carry the position. That leaves the heading as it was. Trust returns once the two agree again.
"""

import math
from collections import defaultdict
from operator import add

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import cos_sin, rotate
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.models.evidence import MARGIN
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.online.ekf import Innovation, Motion

# The chance of an outlier after a slip, and the least without. Only a long one may be NLOS.
AFTER_SLIP, LONG, SHORT = 0.6, 0.05, 0.002
FRESH = 1.5  # seconds for which a beacon's latest innovation counts
REVIEW = 1.0  # seconds between two comparisons with the odometry
FURTHEST = 0.12  # of the range; a larger jump may be a kidnapping, which changes the heading too


class SlipDetector:
    def __init__(self) -> None:
        self.since: float | None = None  # when the present slip began
        self.kidnapped = False  # whether it began with a jump that leaves the heading in doubt
        self.alarm = 0.0  # how far off the latest ranges put the robot, if that may be a slip
        self._latest: dict[int, tuple[float, float, Innovation]] = {}  # with time and log ratio
        self._rates: defaultdict[tuple[int, bool], float] = defaultdict(float)  # of outliers
        self._glitches = 0.0  # the rate, for each sign, of outliers that follow an inlier
        self._typical_range = self._unseen = 0.0
        self._reckoned: list[float] = []  # where the odometry has led since the last review
        self._driven = self._elapsed = 0.0

    def add(self, reading: Ranges, innovation: Innovation, lost_since: float | None) -> None:
        time, beacon = reading.time, reading.beacon
        outlier, long = innovation.squared > OUTLIER**2, innovation.value > 0
        # A beacon that has been blocked or wrong for a while says nothing new.
        chance = max(min(self._rates[beacon, long], 0.5), self._glitches, LONG if long else SHORT)
        ratio = AFTER_SLIP / chance if outlier else 1 - AFTER_SLIP
        if beacon in self._latest and self._latest[beacon][1] < 0:
            self._glitches += (outlier / 2 - self._glitches) / 200
        self._latest[beacon] = time, math.log(ratio), innovation
        self._rates[beacon, long] += (outlier - self._rates[beacon, long]) / 100
        self._typical_range += (reading.range - self._typical_range) / 10
        if innovation.blocked and lost_since is None:
            del self._latest[beacon]
            return
        if not outlier and not self.alarm:
            return
        fresh = [latest for latest in self._latest.values() if latest[0] > time - FRESH]
        onset = min((when for when, ratio, _ in fresh if ratio > 0), default=time)
        since_onset = [latest for latest in fresh if latest[0] >= onset]
        _, ratios, innovations = zip(*since_onset, strict=True)
        if sum(ratios) < MARGIN and lost_since is None:
            self.alarm = 0.0
            return
        values = np.array([innovation.value for innovation in innovations])
        sights = np.array([innovation.sight for innovation in innovations])
        self.alarm, jump = float(np.median(abs(values))), abs(values).max()
        far = self.alarm > FURTHEST * self._typical_range
        # Beacons that are blocked on one side look like a shift, until the far side is heard.
        tested = values.min() < -jump / 2 or len(since_onset) == len(fresh)
        lost, shifted = lost_since is not None, tested and _is_a_shift(values, sights)
        if (shifted and (lost or not far)) or (lost and far and _surround(sights)):
            self.since, self._unseen = self.since or lost_since or time, 4 * jump**2
            self.kidnapped |= lost and far
            self._reckoned = []
            self._latest.clear()

    def distrusted(self, motion: Motion, belief: Belief) -> Motion:
        """A motion during a slip, with the variance of what the odometry has got wrong."""
        step, position = motion.increment, belief.position.tolist()
        if not belief.prior.vehicle.has_odometry:  # it was jerked, and there is nothing to review
            self.since, self.kidnapped, self.alarm = None, False, 0.0
            return Motion(step, self._unseen)
        tolerance = OUTLIER * belief.noise.total
        tested = not self.kidnapped or self._driven >= 10 * tolerance  # the heading, by driving
        if self._reckoned and self._elapsed >= REVIEW and tested:
            if math.dist(position, self._reckoned) < 0.3 * self._driven + tolerance:
                self.since, self.kidnapped = None, False
                return motion
            self._reckoned = []
        if not self._reckoned:
            self._reckoned, self._driven, self._elapsed = position, 0.0, 0.0
        shift = rotate(step.displacement, *cos_sin(belief.yaw))
        self._reckoned = [*map(add, self._reckoned, shift)]
        self._driven, self._elapsed = self._driven + step.distance, self._elapsed + step.duration
        unseen, self._unseen = self._unseen + step.distance**2 / step.duration * REVIEW / 2, 0.0
        return Motion(step, motion.unseen + unseen)


def _is_a_shift(values: Array, sights: Array) -> bool:
    """Whether one shift of the robot explains some innovations, but for one blocked beacon."""
    for _ in range(2):
        if not _surround(sights):
            break
        left = values - sights @ np.linalg.lstsq(sights, values, rcond=None)[0]
        if left @ left < 0.15 * values @ values:
            return True
        values, sights = (np.delete(array, np.argmax(left), axis=0) for array in (values, sights))
        if len(values) < len(sights.T) + 2:
            break
    return False


def _surround(sights: Array) -> bool:
    """Whether lines of sight (N, d) fix a position, with one to spare."""
    return len(sights) > len(sights.T) and np.linalg.svd(sights, compute_uv=False)[-1] > 0.5
