"""The tracker's bounded memory: the recent log, the path through it, and a map for all before."""

from array import array
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.ranges import Ranges


class Table:
    """Columns of floats that grow a row at a time. The first column is time."""

    def __init__(self, width: int) -> None:
        self.columns = [array("d") for _ in range(width)]

    def __len__(self) -> int:
        return len(self.columns[0])

    @property
    def times(self) -> "array[float]":
        return self.columns[0]

    def append(self, *row: float) -> None:
        for column, value in zip(self.columns, row, strict=True):
            column.append(value)

    def array(self) -> Array:
        """A copy, (width, rows)."""
        return np.array([np.frombuffer(column) for column in self.columns])

    def replace(self, columns: Array) -> None:
        self.columns = [array("d", column.tobytes()) for column in columns]

    def keep(self, start: float) -> None:
        columns = self.array()
        self.replace(columns[:, columns[0] >= start])


class Poses(Table):
    """Time, position and yaw, in time order."""

    def __init__(self, dimension: int = 2) -> None:
        super().__init__(dimension + 2)

    def trajectory(self) -> Trajectory:
        columns = self.array()
        return Trajectory(columns[0], columns[1:-1], columns[-1])

    def assign(self, path: Trajectory) -> None:
        self.replace(np.vstack([path.times, path.positions, path.yaw]))

    def at(self, time: float) -> list[float]:
        """The position and yaw at a time within the table."""
        times = self.times
        after = bisect_left(times, time, 1)
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        return [c[after - 1] + share * (c[after] - c[after - 1]) for c in self.columns[1:]]


class History:
    MOST_RANGES = 16_000
    MOST_POSES = 60_000
    MOST_AT_REST = 5  # ranges to one beacon from one spot; more would only repeat its bias
    TRAIL_PERIOD = 0.5  # seconds

    def __init__(self, prior_map: BeaconMap) -> None:
        self.prior_map = prior_map  # all that is known from before the remembered log
        self.odometry, self.ranges = Poses(), Table(3)
        self.trail = Poses()  # the latest solution's keyframes, then the filter's poses
        self._spots: dict[int, tuple[complex, int]] = {}

    @property
    def full(self) -> bool:
        return len(self.ranges) > self.MOST_RANGES or len(self.odometry) > self.MOST_POSES

    def add_range(self, reading: Ranges) -> bool:
        """Keep a range that the odometry spans, unless it adds nothing. Returns whether it did."""
        here = complex(*self.odometry.at(reading.time)[:2])
        spot, count = self._spots.get(reading.beacon, (here, 0))
        if abs(here - spot) > 2e-4 * reading.range:
            spot, count = here, 0
        self._spots[reading.beacon] = spot, count + 1
        if count < self.MOST_AT_REST:
            self.ranges.append(reading.time, reading.beacon, reading.range)
        return count < self.MOST_AT_REST

    def add_estimate(self, time: float, pose: Array) -> None:
        if not len(self.trail) or time > self.trail.times[-1] + self.TRAIL_PERIOD:
            self.trail.append(time, *pose.tolist())

    def spans(self, time: float) -> bool:
        return len(self.odometry) > 1 and self.odometry.times[0] <= time

    def path(self) -> Trajectory:
        """The remembered odometry, bent through the trail; empty before the first fix."""
        odometry, trail = self.odometry.trajectory(), self.trail.trajectory()
        return odometry[odometry.times >= trail.times[0]].through(trail) if len(trail) else trail

    def log(self, ids: tuple[str, ...], since: float = -np.inf) -> RangeLog:
        odometry, ranges = self.odometry.trajectory(), self.ranges.array()
        odometry = odometry[max(np.searchsorted(odometry.times, since) - 1, 0) :]
        ranges = ranges[:, ranges[0] >= since]
        times, beacons, distances = ranges[:, np.argsort(ranges[0], kind="stable")]
        return RangeLog(odometry.times, odometry.poses, times, beacons.astype(int), distances, ids)

    def since_latest(self, count: int) -> float:
        """The time from which there are about this many ranges."""
        return self.ranges.times[-count] if len(self.ranges) > count else -np.inf

    def forget_before(self, time: float) -> None:
        times = self.odometry.times
        self.odometry.keep(times[max(min(bisect_left(times, time), len(times)) - 2, 0)])
        self.ranges.keep(time)
        self.trail.keep(time)

    def make_room(self, ids: tuple[str, ...], summary: BeaconMap | None) -> None:
        """Forget the oldest three quarters of the log, and let a map of all of it stand in."""
        tables = [table for table in (self.odometry, self.ranges) if len(table)]
        self.forget_before(max(table.times[len(table) * 3 // 4] for table in tables))
        if summary:
            # The quarter that stays is already in the map. Doubling its beacons' variances
            # keeps it from counting twice, and covers the correlations that a map leaves out.
            again = {ids[int(beacon)] for beacon in set(self.ranges.columns[1])}
            beacons = {n: b.widened(2.0) if n in again else b for n, b in summary.beacons.items()}
            self.prior_map = replace(summary, beacons=beacons)
