"""What the robot recorded, and apart from it the truth that some recordings carry."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.geometry.rotations import euler
from spectral_slam_ros.geometry.trajectory import interpolate
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.slam.data.vehicle import LeverArms, Vehicle

MAX_BEACONS = 500
MAX_TAGS = 16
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


def usable_odometry(time: Any, *pose: Any) -> Any:
    return (abs(time) < np.inf) & (sum(map(abs, pose)) < MAX_COORDINATE)


def is_quantized(changes: Array) -> bool:
    """Whether a radio rounds so coarsely that equal ranges are natural, from their changes.

    Otherwise an equal range is a stale one, which some drivers repeat until they have a new one.
    """
    steps = abs(changes[changes != 0])
    return len(steps) >= 20 and bool(np.mean(steps < 1.5 * steps.min()) > 0.3)


@dataclass(frozen=True)
class Labels:
    """Many rows that name few things."""

    names: Sequence[str]
    codes: Array  # each row's index into them

    def __len__(self) -> int:
        return len(self.codes)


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
    off_plane: Array | None = None  # (T, 3) the odometry's z, roll and pitch, unless all are zero
    tags: Array | None = None  # (R,) indices into `tag_ids`, if there are several
    tag_ids: tuple[str, ...] = ("",)
    lever_arms: LeverArms = field(default_factory=dict)

    @staticmethod
    def of(
        range_times: ArrayLike,
        beacon_ids: Sequence[Any] | Array | Labels,
        ranges: ArrayLike,
        odometry_times: ArrayLike = (),
        odometry: ArrayLike = (),
        dropped: Mapping[str, int] | None = None,
        tags: Sequence[Any] | Array | Labels | None = None,
        lever_arms: LeverArms | None = None,
    ) -> "RangeLog":
        """Sort raw readings, and drop and count the unusable and repeated ones.

        A row of `odometry` is x, y, yaw or x, y, z, qx, qy, qz, qw. `tags` says which of the
        robot's tags measured each range.
        """
        times, distances = np.asarray(range_times, float), np.asarray(ranges, float)
        stamps, poses = np.asarray(odometry_times, float), np.asarray(odometry, float)
        counts = {len(times), len(distances), len(beacon_ids), len(times if tags is None else tags)}
        if len(counts) > 1 or poses.size not in (3 * len(stamps), 7 * len(stamps)):
            raise InputError(
                "each range needs a time and a beacon, and each pose a time with "
                "x, y, yaw or x, y, z, qx, qy, qz, qw"
            )
        if max(len(times), len(stamps)) > MAX_ROWS:
            raise InputError(f"a log holds at most {MAX_ROWS:,} ranges and as many poses")

        good = np.flatnonzero(usable_range(times, distances))
        ids, beacons = _numbered(beacon_ids, good, "beacons", MAX_BEACONS)
        tag_ids, by = (("",), 0 * good) if tags is None else _numbered(tags, good, "tags", MAX_TAGS)
        table = np.stack([distances[good], by, beacons, times[good]])
        table = table[:, np.lexsort(table)]
        table = np.ascontiguousarray(table[:, np.diff(table, prepend=np.nan).any(axis=0)])

        poses = _with_angles(poses.reshape(len(stamps), -1) if len(stamps) else np.empty((0, 3)))
        finite = np.flatnonzero(usable_odometry(stamps, *poses.T))
        kept = finite[np.unique(stamps[finite], return_index=True)[1]]

        tally = Counter(dropped)
        tally[BAD_RANGE] += len(times) - len(good)
        tally[REPEATED_RANGE] += len(good) - table.shape[1]
        tally[BAD_ODOMETRY] += len(stamps) - len(finite)
        tally[REPEATED_ODOMETRY] += len(finite) - len(kept)
        distances, by, beacons, times = table
        off_plane = poses[kept, 3:]
        return RangeLog(
            stamps[kept],
            poses[kept, :3],
            times,
            beacons.astype(int),
            distances,
            ids,
            dropped=dict(+tally),
            off_plane=off_plane if abs(off_plane).max(initial=0) > 1e-9 else None,
            tags=by.astype(int) if len(tag_ids) > 1 else None,
            tag_ids=tag_ids or ("",),
            lever_arms=dict(lever_arms or {}),
        )

    @property
    def vehicle(self) -> Vehicle:
        climb = 0.0 if self.off_plane is None else float(np.ptp(self.off_plane[:, 0]))
        return Vehicle(bool(len(self.odometry_times)), self.tag_ids, self.lever_arms, climb)

    @property
    def stamps(self) -> Array:
        """At which poses are wanted: the odometry's, or else the ranges'."""
        return self.odometry_times if len(self.odometry_times) else np.unique(self.range_times)

    @property
    def poses(self) -> Array:
        """The odometry's position and yaw: (T, 3) in the plane, and (T, 4) off it."""
        if self.off_plane is None:
            return self.odometry
        return np.insert(self.odometry, 2, self.off_plane[:, 0], axis=1)

    def tilt_at(self, times: Array) -> Array | None:
        """The odometry's roll and pitch (2, T), if it has any."""
        if self.off_plane is None:
            return None
        return interpolate(times, self.odometry_times, np.unwrap(self.off_plane[:, 1:].T))

    def of_tags(self, names: Collection[str]) -> "RangeLog":
        """With the ranges of some tags alone."""
        chosen = [index for index, name in enumerate(self.tag_ids) if name in names]
        if missing := [name for name in names if name not in self.tag_ids]:
            heard = (
                f"only from {', '.join(self.tag_ids)}" if any(self.tag_ids) else "as none names one"
            )
            raise InputError(f"no range is from tag {', '.join(missing)}, {heard}")
        if self.tags is None:
            return self
        own = np.isin(self.tags, chosen)
        heard_ids, beacons = np.unique(self.beacons[own], return_inverse=True)
        return replace(
            self,
            range_times=self.range_times[own],
            beacons=beacons,
            ranges=self.ranges[own],
            ids=tuple(self.ids[index] for index in heard_ids),
            tags=np.searchsorted(chosen, self.tags[own]) if len(chosen) > 1 else None,
            tag_ids=tuple(self.tag_ids[index] for index in chosen),
        )

    def without_odometry(self) -> "RangeLog":
        return replace(self, odometry_times=np.empty(0), odometry=np.empty((0, 3)), off_plane=None)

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
        if (count := len({*known, *self.ids})) > MAX_BEACONS:
            raise InputError(f"the map would hold {count} beacons; the limit is {MAX_BEACONS}")
        if known and not any(name in known for name in self.ids):
            raise InputError(
                f"none of the known beacons ({', '.join(known)}) is in the log "
                f"({', '.join(self.ids)})"
            )


def _numbered(
    names: Sequence[Any] | Array | Labels, rows: Array, what: str, most: int
) -> tuple[tuple[str, ...], Array]:
    """The distinct names in some rows, and each row's index into them."""
    if isinstance(names, Labels):  # this way, few strings are sorted
        used, indices = np.unique(names.codes[rows], return_inverse=True)
        distinct, order = np.unique(np.asarray(names.names, str)[used], return_inverse=True)
        indices = order[indices]
    else:
        distinct, indices = np.unique(np.asarray(names, str)[rows], return_inverse=True)
    if len(distinct) > most:
        raise InputError(f"the log names {len(distinct)} {what}; the limit is {most}")
    return tuple(distinct.tolist()), indices


def _with_angles(poses: Array) -> Array:
    """Rows of x, y and yaw, followed by z, roll and pitch if they came with a quaternion."""
    if poses.shape[1] == 3:
        return poses
    with np.errstate(invalid="ignore", over="ignore"):
        roll, pitch, yaw = map(wrap, euler(*poses.T[3:]))
    return np.column_stack([poses[:, :2], yaw, poses[:, 2], roll, pitch])


@dataclass(frozen=True)
class Truth:
    """Surveyed positions, for scoring and plots. No estimator takes one."""

    times: Array = field(default_factory=lambda: np.empty(0))  # (T,)
    path: Array = field(default_factory=lambda: np.empty((0, 2)))  # (T, 2)
    beacons: Mapping[str, Array] = field(default_factory=dict)  # id: (x, y)
    z: Array | None = None  # (T,), where the truth has it
    yaw: Array | None = None  # likewise
    heights: Mapping[str, float] = field(default_factory=dict)  # of the beacons, likewise

    @staticmethod
    def of(times: Array, path: Array, beacons: Mapping[str, Array], **more: Array) -> "Truth":
        """Sort the path, and drop its gaps."""
        finite = np.flatnonzero(np.isfinite(times + path.sum(axis=1)))
        kept = finite[np.argsort(times[finite], kind="stable")]
        columns = {name: c[kept] for name, c in more.items() if np.isfinite(c[kept]).all()}
        return Truth(times[kept], path[kept], beacons, columns.get("z"), columns.get("yaw"))

    @property
    def positions(self) -> Array:
        """(2, T), or (3, T) with a z."""
        return self.path.T if self.z is None else np.vstack([self.path.T, self.z])

    def at(self, times: Array, dimension: int = 2) -> Array:
        return interpolate(times, self.times, self.positions[:dimension])

    def beacon(self, name: str, dimension: int = 2) -> Array:
        return np.append(self.beacons[name], self.heights.get(name, 0.0))[:dimension]
