"""PyFactorGraph text files of one robot in the plane."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.files import read_text
from spectral_slam_ros.slam.geometry import heading, points, rows
from spectral_slam_ros.slam.log import MAX_COORDINATE, RangeLog, Truth

# For each kind of row: which fields are names, and how many fields it has.
LAYOUTS = {
    "VERTEX_SE2": (slice(1, 2), 5),
    "VERTEX_XY": (slice(0, 1), 3),
    "EDGE_SE2": (slice(1, 3), 12),
    "EDGE_RANGE": (slice(1, 3), 5),
}
Rows = dict[tuple[str, ...], list[list[float]]]


def read(path: Path) -> tuple[RangeLog, Truth]:
    """The vertices give the poses their stamps. Their positions go to the truth alone."""
    tables = _parse(read_text(path))
    poses = {name: found[0] for (name,), found in tables["VERTEX_SE2"].items()}
    following = {start: (end, found[0][1:4]) for (start, end), found in tables["EDGE_SE2"].items()}
    firsts = poses.keys() - {end for end, _ in following.values()}
    if len(firsts) != 1 or len(tables["EDGE_SE2"]) != len(poses) - 1:
        raise InputError(
            "the odometry edges do not make one chain; it holds several robots, or is truncated"
        )
    chain, steps = list(firsts), []
    while chain[-1] in following and len(chain) < len(poses):
        name, step = following[chain[-1]]
        chain.append(name)
        steps.append(step)
    if set(chain) != poses.keys():
        raise InputError("an odometry edge names a pose that has no vertex")

    vertices = np.array([poses[name] for name in chain])
    moves = np.reshape(steps, (-1, 3))
    if not (abs(moves) < MAX_COORDINATE).all():
        raise InputError("an EDGE_SE2 is not finite, so no later pose is known")
    # Some files stamp every pose 0; their order is then the only clock.
    stamped = (np.diff(vertices[:, 0]) > 0).all()
    times = vertices[:, 0] if stamped else np.arange(len(chain), dtype=float)
    yaw = np.append(0, np.cumsum(moves[:, 2]))
    odometry = rows(np.append(0, np.cumsum(points(moves) * heading(yaw[:-1]))), yaw)

    stamps, readings = dict(zip(chain, times, strict=True)), []
    for ends, found in tables["EDGE_RANGE"].items():
        pose, beacon = ends if ends[0] in stamps else ends[::-1]
        if pose in stamps and beacon not in stamps:
            readings += [(stamps[pose], beacon, values[1]) for values in found]
    if not readings:
        raise InputError("it has no EDGE_RANGE from a pose to a beacon")
    range_times, ids, ranges = zip(*readings, strict=True)
    beacons = {name: np.array(found[0]) for (name,), found in tables["VERTEX_XY"].items()}
    log = RangeLog.of(range_times, ids, ranges, times, odometry)
    return log, Truth.of(times, vertices[:, 1:3], beacons)


def _parse(text: str) -> dict[str, Rows]:
    tables: dict[str, Rows] = {kind: defaultdict(list) for kind in LAYOUTS}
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
            values = [float(field) for field in fields[: where.start] + fields[where.stop :]]
        except ValueError as error:
            raise InputError(f"line {number}: {error}") from None
        tables[kind][tuple(fields[where])].append(values)
    return tables
