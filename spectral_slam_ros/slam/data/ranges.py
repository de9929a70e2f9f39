"""Ranges set against the odometry, and a first screening that needs no map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.log import RangeLog

MAD_TO_SIGMA = 1.4826
FINEST_NOISE = 1e-7  # of the typical range: keeps the weights finite on exact data


def deviation(residuals: Array) -> float:
    """A standard deviation that outliers do not inflate."""
    middle = len(residuals) // 2
    return MAD_TO_SIGMA * float(np.partition(abs(residuals), middle)[middle])


def jitter(drive: Path) -> float:
    """The heading's noise, in rad / sqrt(s), if none of its roughness is steering."""
    durations = np.diff(drive.times)
    return deviation(np.diff(np.diff(drive.yaw) / durations) * np.sqrt(durations[1:] / 2))


def slack(from_start: Any, from_end: Any, sharing: Any) -> Any:
    """Variance of a position interpolated within an odometry step.

    The robot may have kept to the previous step's velocity, or already to the next one's. The
    arguments say how far from the straight line either would put it. That is negligible at
    10 Hz; with slow odometry it leaves the weight to the ranges near a stamp. The error is
    common to all the ranges `sharing` the step, so it must not average away.
    """
    return (from_start * from_end / (from_start + from_end + 1e-300)) ** 2 * sharing / 4


@dataclass(frozen=True)
class Readings:
    times: Array
    beacons: Array
    ranges: Array
    slack: Array  # variance that the sparseness of the odometry adds

    @staticmethod
    def along(drive: Path, log: RangeLog) -> "Readings":
        """The ranges of a log that its odometry spans."""
        if len(drive.times) < 3:
            raise NotObservable("there is hardly any odometry")
        spanned = (log.range_times >= drive.times[0]) & (log.range_times <= drive.times[-1])
        times = log.range_times[spanned]
        durations = np.diff(drive.times)
        step = np.searchsorted(drive.times[1:], times)
        velocity = np.diff(drive.xy) / durations
        changes = abs(np.diff(velocity, prepend=velocity[0], append=velocity[-1]))
        changes[0], changes[-1] = changes[1], changes[-2]
        from_start = changes[step] * (times - drive.times[step])
        from_end = changes[step + 1] * (drive.times[step + 1] - times)
        # Bursts of stamps make velocities absurd. The steps' lengths still bound the error.
        bound = np.convolve(abs(np.diff(drive.xy)), np.ones(3))[1:-1][step]
        from_start, from_end = np.minimum(from_start, bound), np.minimum(from_end, bound)
        variance = slack(from_start, from_end, np.bincount(step)[step])
        readings = Readings(times, log.beacons[spanned], log.ranges[spanned], variance)
        # Some drivers repeat a reading until they have a new one. Only the first is on time.
        order, fresh = readings.beacon_order(), np.ones(len(times), bool)
        changed = np.diff(readings.ranges[order]) != 0
        fresh[order[1:]] = changed | (np.diff(readings.beacons[order]) != 0)
        return readings[fresh]

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: Any) -> "Readings":
        return Readings(
            self.times[index], self.beacons[index], self.ranges[index], self.slack[index]
        )

    def beacon_order(self) -> Array:
        """The order by beacon, then time. Sixteen bits make the sort a linear one."""
        return np.argsort(self.beacons.astype(np.int16), kind="stable")

    def thinned(self, most: int) -> "Readings":
        """At most so many of each beacon's readings, evenly spread. Needs `beacon_order`."""
        runs = Runs(self.beacons)
        return self[runs.places() % runs.spread(-(-runs.sizes // most)) == 0]


def screen(readings: Readings, drive: Path) -> tuple[Readings, float]:
    """The plausible readings in `beacon_order`, and a rough range noise.

    A range cannot change by more than the robot has driven. A reading that breaks this rule
    against most of its neighbours is set aside; the refinement sees it again.
    """
    everything = plausible = readings[readings.beacon_order()]
    travel = drive.travel_at(everything.times)
    for _ in range(2):  # the first pass's noise is inflated by the outliers
        noise = _roughness(plausible)
        votes = np.zeros(len(everything))
        for lag in (1, 2, 3):
            change = abs(everything.ranges[lag:] - everything.ranges[:-lag])
            possible = change < 1.2 * (travel[lag:] - travel[:-lag]) + 4 * noise
            same = everything.beacons[lag:] == everything.beacons[:-lag]
            vote = np.where(possible, 1, -1.5) * same / lag
            votes[lag:] += vote
            votes[:-lag] += vote
        plausible = everything[votes > min(-1, np.median(votes) - 1e-9)]
    return plausible, _roughness(plausible)


def _roughness(readings: Readings) -> float:
    """Noise, from how far each reading lies off the line through its two neighbours."""
    times, ranges = readings.times, readings.ranges
    share = (times[1:-1] - times[:-2]) / np.maximum(times[2:] - times[:-2], 1e-9)
    off = ranges[1:-1] - (1 - share) * ranges[:-2] - share * ranges[2:]
    off /= np.sqrt(1 + share**2 + (1 - share) ** 2)
    off = off[readings.beacons[2:] == readings.beacons[:-2]]
    if len(off) < 8:  # too few to tell
        return 0.02 * float(ranges.mean())
    return max(deviation(off), FINEST_NOISE * float(ranges.mean()))
