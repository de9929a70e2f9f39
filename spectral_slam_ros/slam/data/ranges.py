"""Range measurements as the estimator takes them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.log import REPEATED_RANGE, UNSPANNED_RANGE, RangeLog, is_quantized
from spectral_slam_ros.slam.data.odometry import interpolation_variances, moving_durations
from spectral_slam_ros.slam.models.noise import separation


@dataclass
class Ranges:
    """One measurement with a number in each field, or many with an array in each."""

    time: Numbers
    beacon: Numbers
    range: Numbers
    variance: Numbers  # what interpolating the odometry adds to the radio's own
    neighbours: Numbers = 1.0  # how many ranges share its multipath, itself included
    resting: Numbers = False  # whether the robot was parked
    plausible: Numbers = True  # whether it passed the screening

    @staticmethod
    def along(odometry: Trajectory, log: RangeLog, dropped: Counter[str] | None = None) -> "Ranges":
        """The ranges of a log that its odometry spans, less stale ones. It counts the rest."""
        if len(odometry) < 3:
            raise NotObservable("there is hardly any odometry")
        spanned = (log.range_times >= odometry.times[0]) & (log.range_times <= odometry.times[-1])
        times = log.range_times[spanned]
        variance, ones = interpolation_variances(odometry, times), np.ones(len(times))
        resting = moving_durations(odometry)[np.searchsorted(odometry.times[1:], times)] == 0
        ranges = Ranges(
            times, log.beacons[spanned], log.ranges[spanned], variance, ones, resting, ones > 0
        )
        order, fresh = ranges.beacon_order(), np.ones(len(times), bool)
        changes, same = np.diff(ranges.range[order]), np.diff(ranges.beacon[order]) == 0
        if not is_quantized(changes[same]):
            fresh[order[1:]] = (changes != 0) | ~same
        if dropped is not None:
            dropped.update(
                {UNSPANNED_RANGE: int((~spanned).sum()), REPEATED_RANGE: int((~fresh).sum())}
            )
        return ranges[fresh].with_neighbours(odometry)

    def with_neighbours(self, odometry: Trajectory) -> "Ranges":
        """Counts the ranges to the same beacon within one correlation length of each."""
        order = self.beacon_order()
        time, reading = self.time[order], self.range[order]
        travel, yaw = (np.interp(time, odometry.times, v) for v in (odometry.travel, odometry.yaw))
        apart = separation(abs(np.diff(travel)), np.diff(yaw), np.diff(time), reading[1:])
        place = accumulate(np.where(np.diff(self.beacon[order]), 2, np.minimum(apart, 2)))[
            : len(self)
        ]
        neighbours = np.empty(len(self))
        neighbours[order] = np.searchsorted(place, place + 1) - np.searchsorted(place, place - 1)
        return replace(self, neighbours=neighbours)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Any) -> "Ranges":
        return Ranges(*(column[index] for column in vars(self).values()))

    def beacon_order(self) -> Array:
        """The order by beacon, then time. Sixteen bits make the sort a linear one."""
        return np.argsort(self.beacon.astype(np.int16), kind="stable")

    def by_beacon(self) -> "Ranges":
        """The plausible ones, in `beacon_order`."""
        order = self.beacon_order()
        return self[order[self.plausible[order]]]

    def thinned(self, most: int) -> "Ranges":
        """At most so many of each beacon's, fewer where they crowd. Needs `beacon_order`."""
        runs = Runs(self.beacon)
        worth = np.minimum(1 / self.neighbours, runs.spread(runs.mean(1 / self.neighbours)))
        marks = np.cumsum(worth * runs.spread(most / runs.sum(worth)))
        return self[(np.diff(np.floor(marks), prepend=-1) > 0) | runs.spread(runs.sizes <= most)]
