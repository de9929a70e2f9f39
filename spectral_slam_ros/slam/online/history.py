"""The tracker's bounded memory of what it has been told."""

from array import array
from bisect import bisect_left

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import rows
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.data.log import RangeLog


class Table:
    """Columns of floats that grow a row at a time. The first column is time."""

    def __init__(self, width: int) -> None:
        self.columns = [array("d") for _ in range(width)]

    def __len__(self) -> int:
        return len(self.columns[0])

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
    """Time, x, y and yaw, in time order."""

    def __init__(self) -> None:
        super().__init__(4)

    def path(self) -> Path:
        times, x, y, yaw = self.array()
        return Path(times, x + 1j * y, yaw)

    def assign(self, path: Path) -> None:
        self.replace(np.array([path.times, path.xy.real, path.xy.imag, path.yaw]))

    def at(self, time: float) -> tuple[complex, float]:
        """The pose at a time within the table."""
        times, x, y, yaw = self.columns
        after = bisect_left(times, time, 1)
        before = after - 1
        share = (time - times[before]) / (times[after] - times[before])
        start = complex(x[before], y[before])
        xy = start + share * (complex(x[after], y[after]) - start)
        return xy, yaw[before] + share * (yaw[after] - yaw[before])


class History:
    MOST_RANGES = 16_000
    MOST_POSES = 60_000
    MOST_AT_REST = 5  # ranges to one beacon from one spot; more would only repeat its bias

    def __init__(self) -> None:
        self.odometry, self.ranges = Poses(), Table(3)
        self._spots: dict[int, tuple[complex, int]] = {}

    @property
    def full(self) -> bool:
        return len(self.ranges) > self.MOST_RANGES or len(self.odometry) > self.MOST_POSES

    def add_range(self, time: float, beacon: int, distance: float, xy: complex) -> bool:
        """Keep a range taken at `xy`, unless it adds nothing. Returns whether it was kept."""
        spot, count = self._spots.get(beacon, (xy, 0))
        if abs(xy - spot) > 2e-4 * distance:
            spot, count = xy, 0
        self._spots[beacon] = spot, count + 1
        if count < self.MOST_AT_REST:
            self.ranges.append(time, beacon, distance)
        return count < self.MOST_AT_REST

    def forget_before(self, time: float) -> None:
        times = self.odometry.columns[0]
        start = times[max(min(bisect_left(times, time), len(times)) - 2, 0)]
        self.odometry.keep(start)
        self.ranges.keep(time)

    def quantile(self, share: float) -> float:
        """The time before which this share of the poses lies, and at least of the ranges too."""
        tables = [table for table in (self.odometry, self.ranges) if len(table)]
        return max(table.columns[0][int(share * len(table))] for table in tables)

    def since_latest(self, count: int) -> float:
        """The time from which there are about this many ranges."""
        return self.ranges.columns[0][-count] if len(self.ranges) > count else -np.inf

    def log(self, ids: tuple[str, ...], since: float = -np.inf) -> RangeLog:
        drive, ranges = self.odometry.path(), self.ranges.array()
        drive = drive[max(np.searchsorted(drive.times, since) - 1, 0) :]
        ranges = ranges[:, ranges[0] >= since]
        times, beacons, distances = ranges[:, np.argsort(ranges[0], kind="stable")]
        return RangeLog(
            drive.times, rows(drive.xy, drive.yaw), times, beacons.astype(int), distances, ids
        )
