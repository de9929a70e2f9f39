"""PyFactorGraph text files of one robot in the plane."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import read_text
from spectral_slam_ros.geometry.planar import heading, points, rows
from spectral_slam_ros.slam.data.log import MAX_COORDINATE, RangeLog, Truth

# For each kind of row: which fields are names, and how many fields it has.
LAYOUTS = {
    "VERTEX_SE2": (slice(1, 2), 5),
    "VERTEX_XY": (slice(0, 1), 3),
    "EDGE_SE2": (slice(1, 3), 12),
    "EDGE_RANGE": (slice(1, 3), 5),
}


@dataclass
class Rows:
    """All of one kind. The numbers are flat, as a list for each row would slow the collector."""

    names: list[tuple[str, ...]] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)

    def table(self, width: int) -> Array:
        return np.reshape(self.numbers, (-1, width))


def read(path: Path) -> tuple[RangeLog, Truth]:
    """The vertices give the poses their stamps. Their positions go to the truth alone."""
    poses, beacons, edges, ranges = _parse(read_text(path))
    chain, pose_rows, edge_rows = _chain(poses, edges)
    vertices, moves = poses.table(4)[pose_rows], edges.table(10)[edge_rows, 1:4]
    if not (abs(moves) < MAX_COORDINATE).all():
        raise InputError("an EDGE_SE2 is not finite, so no later pose is known")
    # Some files stamp every pose 0; their order is then the only clock.
    stamped = (np.diff(vertices[:, 0]) > 0).all()
    times = vertices[:, 0] if stamped else np.arange(len(chain), dtype=float)
    yaw = np.append(0, np.cumsum(moves[:, 2]))
    odometry = rows(np.append(0, np.cumsum(points(moves) * heading(yaw[:-1]))), yaw)

    stamps, readings = dict(zip(chain, times.tolist(), strict=True)), []
    for ends, distance in zip(ranges.names, ranges.table(3)[:, 1].tolist(), strict=True):
        pose, beacon = ends if ends[0] in stamps else ends[::-1]
        if pose in stamps and beacon not in stamps:
            readings.append((stamps[pose], beacon, distance))
    if not readings:
        raise InputError("it has no EDGE_RANGE from a pose to a beacon")
    range_times, ids, distances = zip(*readings, strict=True)
    log = RangeLog.of(range_times, ids, distances, times, odometry)
    places = {name: xy for (name,), xy in zip(beacons.names, beacons.table(2), strict=True)}
    return log, Truth.of(times, vertices[:, 1:3], places)


def _chain(poses: Rows, edges: Rows) -> tuple[list[str], list[int], list[int]]:
    """The poses in the order that the odometry links them: names, their rows, and the edges'."""
    row_of = {name: row for row, (name,) in enumerate(poses.names)}
    following = {start: (end, row) for row, (start, end) in enumerate(edges.names)}
    firsts = row_of.keys() - {end for end, _ in following.values()}
    if len(firsts) != 1 or len(set(edges.names)) != len(row_of) - 1:
        raise InputError(
            "the odometry edges do not make one chain; it holds several robots, or is truncated"
        )
    chain, edge_rows = list(firsts), []
    while chain[-1] in following and len(chain) < len(row_of):
        name, row = following[chain[-1]]
        chain.append(name)
        edge_rows.append(row)
    if set(chain) != row_of.keys():
        raise InputError("an odometry edge names a pose that has no vertex")
    return chain, [row_of[name] for name in chain], edge_rows


def _parse(text: str) -> list[Rows]:
    """In the order of `LAYOUTS`."""
    found = {kind: Rows() for kind in LAYOUTS}
    for number, line in enumerate(text.splitlines(), 1):
        kind, *fields = line.split() or ["#"]
        if kind.startswith("#") or kind.endswith(":PRIOR"):
            continue
        if kind not in LAYOUTS:
            raise InputError(f"line {number}: {kind[:30]!r} is not a row of a 2-D pyfg file")
        where, width = LAYOUTS[kind]
        if len(fields) != width:
            raise InputError(
                f"line {number}: {kind} needs {width} fields, not {len(fields)}; is it truncated?"
            )
        try:
            found[kind].numbers += map(float, fields[: where.start] + fields[where.stop :])
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
        found[kind].names.append(tuple(fields[where]))
    return list(found.values())
