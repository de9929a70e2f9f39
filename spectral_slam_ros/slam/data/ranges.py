"""Range measurements as the estimator takes them."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.log import (
    MAX_TAGS,
    REPEATED_RANGE,
    UNSPANNED_RANGE,
    RangeLog,
    is_quantized,
)
from spectral_slam_ros.slam.data.odometry import interpolation_variances, moving_durations
from spectral_slam_ros.slam.models.noise import separation

BURST = 0.1  # seconds within which a link's ranges say little more than their median
FEWEST_IN_BURST = 3
ENOUGH_NEIGHBOURS, FEWEST_KEPT, FEWEST_KEPT_OF_LINK = 4, 1500, 60


@dataclass
class Ranges:
    """One measurement with a number in each field, or many with an array in each that varies.

    A link is one tag's ranges to one beacon.
    """

    time: Numbers
    beacon: Numbers
    range: Numbers
    variance: Numbers  # what interpolating the odometry adds to the radio's own
    neighbours: Numbers = 1.0  # how many ranges share its multipath, itself included
    resting: Numbers = False  # whether the robot was parked
    plausible: Numbers = True  # whether it passed the screening
    tag: Numbers = 0
    roll: Numbers = None  # of the body, as is the pitch, if the odometry gives them
    pitch: Numbers = None

    @staticmethod
    def of(log: RangeLog, dropped: Counter[str] | None = None) -> "Ranges":
        """A log's ranges less the stale ones, which it counts, and with each burst as one."""
        ones, tags = np.ones(len(log.ranges)), 0 if log.tags is None else log.tags
        ranges = Ranges(
            log.range_times, log.beacons, log.ranges, 0 * ones, ones, ones < 0, ones > 0
        )
        ranges = replace(ranges, tag=tags)
        order, fresh = ranges.link_order(), ones > 0
        changes, same = np.diff(ranges.range[order]), np.diff(ranges.link[order]) == 0
        if not is_quantized(changes[same]):
            fresh[order[1:]] = (changes != 0) | ~same
        if dropped is not None:
            dropped[REPEATED_RANGE] += int((~fresh).sum())
        return ranges._merged(order[fresh[order]])

    @staticmethod
    def along(odometry: Trajectory, log: RangeLog, dropped: Counter[str] | None = None) -> "Ranges":
        """Those that the odometry spans, with what it says of each. It counts the rest."""
        if len(odometry) < 3:
            raise NotObservable("there is hardly any odometry")
        ranges = Ranges.of(log, dropped)
        spanned = (ranges.time >= odometry.times[0]) & (ranges.time <= odometry.times[-1])
        if dropped is not None:
            dropped[UNSPANNED_RANGE] += int((~spanned).sum())
        ranges = ranges[spanned]
        ranges.variance = interpolation_variances(odometry, ranges.time)
        if (tilt := log.tilt_at(ranges.time)) is not None:
            ranges.roll, ranges.pitch = tilt
        return ranges.with_neighbours(odometry)

    def _merged(self, order: Array) -> "Ranges":
        """Those in a `link_order`, back in time order, with the median in place of each burst."""
        time, kept = self.time[order], np.zeros(len(self), bool)
        kept[order] = True
        if not len(order):
            return self[kept]
        slots = np.floor((time - self.time[0]) / BURST)
        runs = Runs(self.link[order] * (slots.max() + 1) + slots)
        if not (bursts := runs.sizes >= FEWEST_IN_BURST).any():
            return self[kept]
        merged = replace(self, time=self.time.copy(), range=self.range.copy())
        first = order[runs.starts[bursts]]
        merged.time[first] = runs.mean(time - time[0])[bursts] + time[0]
        merged.range[first] = runs.median(self.range[order])[bursts]
        kept[order[runs.spread(bursts)]], kept[first] = False, True
        merged.time = merged.time.clip(self.time[0], self.time[-1])
        return merged[np.flatnonzero(kept)[np.argsort(merged.time[kept], kind="stable")]]

    def with_neighbours(self, odometry: Trajectory) -> "Ranges":
        """Marks those at rest, and counts each one's neighbours within a correlation length."""
        order = self.link_order()
        time, reading = self.time[order], self.range[order]
        travel, yaw = (np.interp(time, odometry.times, v) for v in (odometry.travel, odometry.yaw))
        apart = separation(abs(np.diff(travel)), np.diff(yaw), np.diff(time), reading[1:])
        place = accumulate(np.where(np.diff(self.link[order]), 2, np.minimum(apart, 2)))[
            : len(self)
        ]
        neighbours = np.empty(len(self))
        neighbours[order] = np.searchsorted(place, place + 1) - np.searchsorted(place, place - 1)
        resting = moving_durations(odometry)[np.searchsorted(odometry.times[1:], self.time)] == 0
        return replace(self, neighbours=neighbours, resting=resting)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, index: Any) -> "Ranges":
        return Ranges(*(c[index] if isinstance(c, np.ndarray) else c for c in vars(self).values()))

    @property
    def link(self) -> Numbers:
        return self.beacon * MAX_TAGS + self.tag

    def link_order(self) -> Array:
        """The order by beacon, then tag, then time."""
        return np.argsort(self.link.astype(np.int16), kind="stable")

    def beacon_order(self) -> Array:
        """The order by beacon, then time. Sixteen bits make the sort a linear one."""
        return np.argsort(self.beacon.astype(np.int16), kind="stable")

    def by_beacon(self) -> "Ranges":
        """The plausible ones, in `beacon_order`."""
        order = self.beacon_order()
        return self[order[self.plausible[order]]]

    def representatives(self, spacing: float = np.inf) -> Array:
        """For each, the index of a range of its link that can stand for it in a first search.

        That leaves a few for each correlation length, and one for each `spacing` in time.
        """
        order = self.link_order()
        runs = Runs(self.link[order])
        worth = np.maximum(ENOUGH_NEIGHBOURS / self.neighbours[order], FEWEST_KEPT / len(self))
        worth = np.maximum(worth, runs.spread(FEWEST_KEPT_OF_LINK / runs.sizes))
        worth = np.maximum(worth, abs(np.diff(self.time[order], prepend=0)) / spacing)
        kept = np.diff(np.floor(np.cumsum(np.minimum(worth, 1))), prepend=-1) > 0
        kept[runs.starts] = True
        found = np.empty(len(self), int)
        found[order] = order[kept][np.cumsum(kept) - 1]
        return found

    def thinned(self, most: int) -> "Ranges":
        """At most so many of each beacon's, fewer where they crowd. Needs `beacon_order`."""
        runs = Runs(self.beacon)
        worth = np.minimum(1 / self.neighbours, runs.spread(runs.mean(1 / self.neighbours)))
        marks = np.cumsum(worth * runs.spread(most / runs.sum(worth)))
        return self[(np.diff(np.floor(marks), prepend=-1) > 0) | runs.spread(runs.sizes <= most)]
