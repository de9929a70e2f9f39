"""Range measurements as the estimator takes them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.odometry import interpolation_variances


@dataclass
class Ranges:
    """One measurement with a number in each field, or many with an array in each."""

    time: Numbers
    beacon: Numbers
    range: Numbers
    variance: Numbers  # what interpolating the odometry adds to the radio's own
    plausible: Numbers = True  # whether it passed the screening

    @staticmethod
    def along(odometry: Trajectory, log: RangeLog) -> "Ranges":
        """The ranges of a log that its odometry spans."""
        if len(odometry) < 3:
            raise NotObservable("there is hardly any odometry")
        spanned = (log.range_times >= odometry.times[0]) & (log.range_times <= odometry.times[-1])
        times = log.range_times[spanned]
        variance, plausible = interpolation_variances(odometry, times), np.ones(len(times), bool)
        ranges = Ranges(times, log.beacons[spanned], log.ranges[spanned], variance, plausible)
        # Some drivers repeat a reading until they have a new one. Only the first is on time.
        order, fresh = ranges.beacon_order(), np.ones(len(times), bool)
        fresh[order[1:]] = (np.diff(ranges.range[order]) != 0) | (
            np.diff(ranges.beacon[order]) != 0
        )
        return ranges[fresh]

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
        """At most so many of each beacon's, evenly spread. Needs `beacon_order`."""
        runs = Runs(self.beacon)
        return self[runs.places() % runs.spread(-(-runs.sizes // most)) == 0]
