"""What the robot recorded, and apart from it the truth that some recordings carry."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.geometry.trajectory import interpolate

MAX_BEACONS = 500
MAX_ROWS = 20_000_000
MAX_RANGE = 1e6  # metres; anything longer is a driver's code for "no reading"
MAX_COORDINATE = 1e9

BAD_RANGE = "range is not a positive, finite number"
BAD_ODOMETRY = "odometry is not finite"
REPEATED_RANGE = "repeated range"
UNSPANNED_RANGE = "range is outside the odometry's time span"
REPEATED_ODOMETRY = "late or repeated odometry"


def usable_range(time: Any, distance: Any) -> Any:
    """Whether a reading, or each of an array of them, can be a distance. NaN fails."""
    return (abs(time) < np.inf) & (distance > 0) & (distance < MAX_RANGE)


def usable_odometry(time: Any, x: Any, y: Any, yaw: Any) -> Any:
    return (abs(time) < np.inf) & (abs(x) + abs(y) + abs(yaw) < MAX_COORDINATE)


def is_quantized(changes: Array) -> bool:
    """Whether a radio rounds so coarsely that equal ranges are natural, from their changes.

    Otherwise an equal range is a stale one, which some drivers repeat until they have a new one.
    """
    steps = abs(changes[changes != 0])
    return len(steps) >= 20 and bool(np.mean(steps < 1.5 * steps.min()) > 0.3)


@dataclass(frozen=True)
class RangeLog:
    """Odometry and ranges in time order, in seconds, metres and radians. Build it with `of`."""

    odometry_times: Array  # (T,) strictly increasing; empty if there is no odometry
    odometry: Array  # (T, 3) cumulative x, y, yaw
    range_times: Array  # (R,)
    beacons: Array  # (R,) indices into `ids`
    ranges: Array  # (R,)
    ids: tuple[str, ...]
    dropped: Mapping[str, int] = field(default_factory=dict)  # how many readings, by cause

    @staticmethod
    def of(
        range_times: ArrayLike,
        beacon_ids: Sequence[Any] | Array,
        ranges: ArrayLike,
        odometry_times: ArrayLike = (),
        odometry: ArrayLike = (),
        dropped: Mapping[str, int] | None = None,
    ) -> "RangeLog":
        """Sort raw readings, and drop and count the unusable and repeated ones."""
        times = np.asarray(range_times, float)
        distances = np.asarray(ranges, float)
        stamps = np.asarray(odometry_times, float)
        poses = np.asarray(odometry, float)
        if not len(times) == len(distances) == len(beacon_ids) or poses.size != 3 * len(stamps):
            raise InputError("each range needs a time and a beacon, each pose a time, x, y, yaw")
        if max(len(times), len(stamps)) > MAX_ROWS:
            raise InputError(f"a log holds at most {MAX_ROWS:,} ranges and as many poses")
        poses = poses.reshape(-1, 3)

        good = np.flatnonzero(usable_range(times, distances))
        ids, beacons = np.unique(np.asarray(beacon_ids, str)[good], return_inverse=True)
        if len(ids) > MAX_BEACONS:
            raise InputError(f"the log names {len(ids)} beacons; the limit is {MAX_BEACONS}")
        table = np.stack([distances[good], beacons, times[good]])
        table = table[:, np.lexsort(table)]
        table = table[:, np.diff(table, prepend=np.nan).any(axis=0)]

        finite = np.flatnonzero(usable_odometry(stamps, *poses.T))
        kept = finite[np.unique(stamps[finite], return_index=True)[1]]

        counts = Counter(dropped)
        counts[BAD_RANGE] += len(times) - len(good)
        counts[REPEATED_RANGE] += len(good) - table.shape[1]
        counts[BAD_ODOMETRY] += len(stamps) - len(finite)
        counts[REPEATED_ODOMETRY] += len(finite) - len(kept)
        distances, beacons, times = np.ascontiguousarray(table)
        names = tuple(ids.tolist())
        heard = times, beacons.astype(int), distances
        return RangeLog(stamps[kept], poses[kept], *heard, names, dict(+counts))

    def shifted(self, seconds: float) -> "RangeLog":
        return replace(
            self,
            odometry_times=self.odometry_times + seconds,
            range_times=self.range_times + seconds,
        )

    def require_shared_clock(self) -> None:
        ranges, odometry = self.range_times, self.odometry_times
        if len(ranges) and len(odometry) and (ranges[0] > odometry[-1] or ranges[-1] < odometry[0]):
            raise InputError(
                f"the ranges ({ranges[0]:.1f} to {ranges[-1]:.1f} s) and the odometry "
                f"({odometry[0]:.1f} to {odometry[-1]:.1f} s) seem to be on different clocks; "
                "for a bag, set range_time to arrival"
            )

    def require_any_of(self, known: Collection[str]) -> None:
        if known and not any(name in known for name in self.ids):
            raise InputError(
                f"none of the known beacons ({', '.join(known)}) is in the log "
                f"({', '.join(self.ids)})"
            )


@dataclass(frozen=True)
class Truth:
    """Surveyed positions, for scoring and plots. No estimator takes one."""

    times: Array = field(default_factory=lambda: np.empty(0))  # (T,)
    path: Array = field(default_factory=lambda: np.empty((0, 2)))  # (T, 2)
    beacons: Mapping[str, Array] = field(default_factory=dict)  # id: (x, y)
    z: Array | None = None  # (T,), where the truth has it
    yaw: Array | None = None  # likewise

    @staticmethod
    def of(times: Array, path: Array, beacons: Mapping[str, Array], **more: Array) -> "Truth":
        """Sort the path, and drop its gaps."""
        finite = np.flatnonzero(np.isfinite(times + path.sum(axis=1)))
        kept = finite[np.argsort(times[finite], kind="stable")]
        columns = {name: c[kept] for name, c in more.items() if np.isfinite(c[kept]).all()}
        return Truth(times[kept], path[kept], beacons, **columns)

    def at(self, times: Array) -> Array:
        """The true positions (2, T)."""
        return interpolate(times, self.times, self.path.T)
