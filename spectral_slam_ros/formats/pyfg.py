"""PyFactorGraph text files, in the plane or in space. A pose's letter names its robot."""

import math
import re
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import read_text
from spectral_slam_ros.formats.frames import IDENTITY, composed
from spectral_slam_ros.geometry.planar import heading, points, rows
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.geometry.vectors import norm, spread
from spectral_slam_ros.slam.data.log import MAX_COORDINATE, RangeLog, Truth

# For each kind of row: its role, which fields are names, how many numbers are kept after the
# names, and how many fields it has.
LAYOUTS = {
    "VERTEX_SE2": ("pose", slice(1, 2), 3, 5),
    "VERTEX_SE3:QUAT": ("pose", slice(1, 2), 7, 9),
    "VERTEX_XY": ("beacon", slice(0, 1), 2, 3),
    "VERTEX_XYZ": ("beacon", slice(0, 1), 3, 4),
    "EDGE_SE2": ("motion", slice(1, 3), 3, 12),
    "EDGE_SE3:QUAT": ("motion", slice(1, 3), 7, 31),
    "EDGE_RANGE": ("range", slice(1, 3), 1, 5),
    "EDGE_SE2_XY": ("range", slice(1, 3), 2, 8),  # a beacon's place, of which the length is used
    "EDGE_SE3_XYZ": ("range", slice(1, 3), 3, 12),
}
BETWEEN_ROBOTS = "range is to another robot"


@dataclass
class Rows:
    """All of one role. The numbers are flat, as a list for each row would slow the collector."""

    names: list[tuple[str, ...]] = field(default_factory=list)
    stamps: list[float] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)

    def table(self) -> Array:
        return np.reshape(
            self.numbers, (len(self.names), len(self.numbers) // max(len(self.names), 1))
        )


def read(path: Path, robot: str = "") -> tuple[RangeLog, Truth]:
    """The vertices give the poses their stamps. Their positions go to the truth alone."""
    found = _parse(read_text(path))
    poses, edges, ranges = found["pose"], found["motion"], found["range"]
    chain, pose_rows, edge_rows = _chain(poses, edges, robot)
    vertices, moves = poses.table()[pose_rows], edges.table()[edge_rows]
    if not (abs(moves) < MAX_COORDINATE).all():
        raise InputError("an odometry edge is not finite, so no later pose is known")
    # Some files stamp every pose 0; their order is then the only clock.
    times = np.array(poses.stamps)[pose_rows]
    times = times if (np.diff(times) > 0).all() else np.arange(len(chain), dtype=float)
    dimension = 2 if vertices.shape[1] == 3 else 3
    odometry = _in_plane(moves.reshape(-1, 3)) if dimension == 2 else _in_space(moves, vertices[0])

    stamps, moving = (
        dict(zip(chain, times.tolist(), strict=True)),
        {name for (name,) in poses.names},
    )
    readings, between = [], 0
    for ends, distance in zip(ranges.names, ranges.numbers, strict=True):
        pose, beacon = ends if ends[0] in stamps else ends[::-1]
        if pose in stamps and beacon not in moving:
            readings.append((stamps[pose], beacon, distance))
        between += pose in stamps and beacon in moving
    if not readings:
        raise InputError("it has no range from a pose to a beacon")
    range_times, ids, distances = zip(*readings, strict=True)
    log = RangeLog.of(range_times, ids, distances, times, odometry, {BETWEEN_ROBOTS: between})
    return log, _truth(times, vertices[:, :dimension].T, odometry[:, :dimension].T, found["beacon"])


def _truth(times: Array, path: Array, reckoned: Array, beacons: Rows) -> Truth:
    """Empty where the vertices are only a first guess: dead reckoning, or all alike."""
    if not spread(path) or (len(times) > 3 and _misfit(path, reckoned) < 1e-3 * spread(path)):
        return Truth()
    places = {name: place for (name,), place in zip(beacons.names, beacons.table(), strict=True)}
    more = {"z": path[2]} if len(path) == 3 else {}
    truth = Truth.of(times, path[:2].T, {name: place[:2] for name, place in places.items()}, **more)
    return replace(truth, heights={name: p[2] for name, p in places.items() if len(p) == 3})


def _misfit(path: Array, reckoned: Array) -> float:
    if not np.isfinite(path).all():
        return np.inf
    return float(norm(align(reckoned, path, upright=False)(reckoned) - path).max())


def _in_plane(moves: Array) -> Array:
    yaw = np.append(0, np.cumsum(moves[:, 2]))
    return rows(np.append(0, np.cumsum(points(moves) * heading(yaw[:-1]))), yaw)


def _in_space(moves: Array, first: Array) -> Array:
    """From the first vertex's attitude, since only that says which way is up."""
    poses = [(*IDENTITY[:3], *first[3:] / np.linalg.norm(first[3:]))]
    moves[:, 3:] /= np.linalg.norm(moves[:, 3:], axis=1, keepdims=True)
    for move in moves.tolist():
        poses.append(composed(poses[-1], move))  # type: ignore[arg-type]
    return np.array(poses)


def _chain(poses: Rows, edges: Rows, robot: str) -> tuple[list[str], list[int], list[int]]:
    """One robot's poses in the order that its odometry links them: names, rows, and edges' rows."""
    robots: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for row, (name,) in enumerate(poses.names):
        robots[re.sub(r"\d+$", "", name)][name] = row
    if (robot and robot not in robots) or (not robot and len(robots) != 1):
        held = (
            f"several robots ({', '.join(robots)})" if len(robots) > 1 else f"the robot {[*robots]}"
        )
        raise InputError(f"it holds {held}; set tag to one of them" if robots else "it has no pose")
    row_of = robots[robot or next(iter(robots))]
    # A loop closure skips poses, so each pose keeps its edge to the nearest one after it.
    number = {name: int(re.sub(r"^.*?(\d*)$", r"0\1", name)) for name in row_of}
    own = [
        (start, end, row)
        for row, (start, end) in enumerate(edges.names)
        if {start, end} <= row_of.keys()
    ]
    own.sort(key=lambda edge: (number[edge[1]] > number[edge[0]], -number[edge[1]]))
    following = {start: (end, row) for start, end, row in own}
    chain, edge_rows = [min(row_of, key=number.__getitem__)], []
    while chain[-1] in following and len(chain) < len(row_of):
        name, row = following[chain[-1]]
        chain.append(name)
        edge_rows.append(row)
    if set(chain) != row_of.keys():
        raise InputError(f"no odometry edge leads on from {chain[-1]}; is the file truncated?")
    return chain, [row_of[name] for name in chain], edge_rows


def _parse(text: str) -> defaultdict[str, Rows]:
    found, kinds = defaultdict[str, Rows](Rows), dict[str, str]()
    for number, line in enumerate(text.splitlines(), 1):
        kind, *fields = line.split() or ["#"]
        if kind.startswith("#") or kind.endswith(":PRIOR"):
            continue
        if kind not in LAYOUTS:
            raise InputError(f"line {number}: {kind[:30]!r} is not a row of a pyfg file")
        role, where, kept, width = LAYOUTS[kind]
        if role != "range" and kinds.setdefault(role, kind) != kind:
            raise InputError(f"line {number}: the file mixes 2-D and 3-D rows")
        if len(fields) != width:
            raise InputError(
                f"line {number}: {kind} needs {width} fields, not {len(fields)}; is it truncated?"
            )
        try:
            numbers = [*map(float, fields[where.stop : where.stop + kept])]
            found[role].stamps += map(float, fields[: where.start])
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
        found[role].numbers += [math.hypot(*numbers)] if role == "range" and kept > 1 else numbers
        found[role].names.append(tuple(fields[where]))
    return found
