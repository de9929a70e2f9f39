"""The tracker's bounded memory: the recent log, the path through it, and a map for all before."""

import math
from array import array
from bisect import bisect_left
from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.rotations import padded
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import Vector
from spectral_slam_ros.slam.data.beacon_map import BeaconMap
from spectral_slam_ros.slam.data.log import RangeLog
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.vehicle import Vehicle
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.online.odometer import Pose


class Table:
    """Floats that grow a row at a time. The first column is time."""

    def __init__(self, width: int) -> None:
        self._width = width
        self.times, self._cells = array("d"), array("d")

    def __len__(self) -> int:
        return len(self.times)

    def append(self, *row: float) -> None:
        self.times.append(row[0])
        self._cells.extend(row)

    def array(self) -> Array:
        """A copy, (width, rows)."""
        return np.frombuffer(self._cells).reshape(-1, self._width).T.copy()

    def replace(self, columns: Array) -> None:
        self.times, self._cells = array("d", columns[0].tobytes()), array("d", columns.T.tobytes())

    def keep(self, start: float) -> None:
        columns = self.array()
        self.replace(columns[:, columns[0] >= start])


class Poses(Table):
    """Time, x, y, z, yaw, roll and pitch, in time order."""

    def __init__(self) -> None:
        super().__init__(7)

    def add(self, pose: Pose) -> None:
        self.append(pose.time, *pose.position, pose.yaw, pose.roll, pose.pitch)

    def trajectory(self) -> Trajectory:
        columns = self.array()
        return Trajectory(columns[0], columns[1:4], columns[4])

    def assign(self, path: Trajectory) -> None:
        level = np.zeros((2, len(path)))
        self.replace(np.vstack([path.times, path.within(3).positions, path.yaw, level]))

    def at(self, time: float) -> list[float]:
        """The pose at a time within the table."""
        times = self.times
        after = bisect_left(times, time, 1)
        share = (time - times[after - 1]) / (times[after] - times[after - 1])
        first, cells = after * self._width, self._cells
        pairs = zip(
            cells[first - self._width + 1 : first],
            cells[first + 1 : first + self._width],
            strict=True,
        )
        return [before + share * (following - before) for before, following in pairs]


class History:
    MOST_RANGES = 16_000
    MOST_POSES = 60_000
    MOST_AT_REST = 5  # ranges of one link from one spot; more would only repeat its bias

    def __init__(self, prior_map: BeaconMap) -> None:
        self.prior_map = prior_map  # all that is known from before the remembered log
        self.odometry, self.ranges = Poses(), Table(4)
        self.trail = Poses()  # the latest solution's keyframes, then the filter's poses
        self._spots: dict[int, tuple[Vector, int]] = {}

    @property
    def full(self) -> bool:
        return len(self.ranges) > self.MOST_RANGES or len(self.odometry) > self.MOST_POSES

    def add_range(self, reading: Ranges) -> bool:
        """Keep a range that the odometry spans, unless it adds nothing. Returns whether it did."""
        here, link = self.odometry.at(reading.time)[:4], reading.link
        here[3] *= 0.1 * (reading.tag > 0)  # turning on the spot moves one tag about another
        spot, count = self._spots.get(link, (here, 0))
        if math.dist(here, spot) > 2e-4 * reading.range:
            spot, count = here, 0
        self._spots[link] = spot, count + 1
        if count < self.MOST_AT_REST:
            self.ranges.append(reading.time, reading.beacon, reading.range, reading.tag)
        return count < self.MOST_AT_REST

    def listen_afresh(self) -> None:
        """The robot may not be where its odometry says it has stayed."""
        self._spots.clear()

    def add_estimate(self, time: float, belief: Belief) -> None:
        period = 0.5 if belief.prior.vehicle.has_odometry else 0.1  # seconds
        if not len(self.trail) or time > self.trail.times[-1] + period:
            *position, yaw = belief.state[: belief.dimension + 1].tolist()
            self.trail.add(Pose(time, padded(position), yaw))

    def spans(self, time: float) -> bool:
        return len(self.odometry) > 1 and self.odometry.times[0] <= time

    def path(self) -> Trajectory:
        """The remembered odometry, bent through the trail; empty before the first fix."""
        odometry, trail = self.odometry.trajectory(), self.trail.trajectory()
        return odometry[odometry.times >= trail.times[0]].through(trail) if len(trail) else trail

    def log(self, ids: tuple[str, ...], vehicle: Vehicle, since: float = -np.inf) -> RangeLog:
        poses, ranges = self.odometry.array(), self.ranges.array()
        poses = poses[:, max(np.searchsorted(poses[0], since) - 1, 0) :]
        ranges = ranges[:, ranges[0] >= since]
        times, beacons, distances, tags = ranges[:, np.argsort(ranges[0], kind="stable")]
        off_plane = poses[[3, 5, 6]].T
        return RangeLog(
            *(poses[0], poses[[1, 2, 4]].T, times, beacons.astype(int), distances, ids),
            off_plane=off_plane if off_plane.any() else None,
            tags=tags.astype(int) if len(vehicle.tags) > 1 else None,
            tag_ids=vehicle.tags,
            lever_arms=vehicle.lever_arms,
        )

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
            again = {ids[int(beacon)] for beacon in np.unique(self.ranges.array()[1])}
            beacons = {n: b.widened(2.0) if n in again else b for n, b in summary.beacons.items()}
            self.prior_map = replace(summary, beacons=beacons)
