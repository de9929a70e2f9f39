"""Writers of the formats that the package only reads, for tests and benchmarks."""

import csv
from pathlib import Path

import numpy as np
from scipy.io import savemat

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, points, rows
from spectral_slam_ros.geometry.rotations import quaternion
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.slam.data.log import RangeLog, Truth


def write_table(path: Path, header: str, *columns: object) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header.split(","), *zip(*columns, strict=True)])


def write_csv_log(folder: Path, log: RangeLog, truth: Truth | None = None) -> Path:
    folder.mkdir(exist_ok=True)
    ids = np.array(log.ids)[log.beacons]
    tags = [] if log.tags is None else [np.array(log.tag_ids)[log.tags]]
    header = "time,beacon,range" + ",tag" * len(tags)
    write_table(folder / "ranges.csv", header, log.range_times, ids, log.ranges, *tags)
    if log.off_plane is not None:
        (x, y, yaw), (z, roll, pitch) = log.odometry.T, log.off_plane.T
        columns = log.odometry_times, x, y, z, *quaternion(roll, pitch, yaw)
        write_table(folder / "odometry.csv", "time,x,y,z,qx,qy,qz,qw", *columns)
    elif len(log.odometry):
        write_table(folder / "odometry.csv", "time,x,y,yaw", log.odometry_times, *log.odometry.T)
    if log.lever_arms:
        arms = np.array([*log.lever_arms.values()])
        write_table(folder / "tags.csv", "tag,x,y,z", log.lever_arms, *arms.T)
    if truth:
        axes = ",x,y,z"[: 2 * len(truth.positions)]
        places = np.array([truth.beacon(name, len(truth.positions)) for name in truth.beacons])
        write_table(folder / "truth_path.csv", "time" + axes, truth.times, *truth.positions)
        write_table(folder / "truth_beacons.csv", "beacon" + axes, truth.beacons, *places.T)
    return folder


def write_plaza(path: Path, log: RangeLog) -> None:
    """The format has only forward motion, and ids that are numbers."""
    times, turns = log.odometry_times, wrap(np.diff(log.odometry[:, 2]))
    steps = np.column_stack([times[1:], abs(np.diff(points(log.odometry))), turns])
    ids = np.array(log.ids).astype(int)[log.beacons]
    ranges = np.column_stack([log.range_times, np.zeros(len(ids)), ids, log.ranges])
    savemat(path, {"DR": steps, "DRp": np.column_stack([times, log.odometry]), "TD": ranges})


def write_pyfg(path: Path, log: RangeLog) -> None:
    """Each range hangs from the first pose that is not before it."""
    times, yaw = log.odometry_times, log.odometry[:, 2]
    edges = rows(np.diff(points(log.odometry)) * heading(-yaw[:-1]), np.diff(yaw)).tolist()
    poses = np.searchsorted(times[:-1], log.range_times).tolist()
    readings = zip(poses, log.beacons.tolist(), log.ranges.tolist(), strict=True)
    lines = [f"VERTEX_SE2 {time} A{k} 0 0 0" for k, time in enumerate(times.tolist())]
    for k, (x, y, turn) in enumerate(edges):
        lines.append(f"EDGE_SE2 0 A{k} A{k + 1} {x} {y} {turn} 1 0 0 1 0 1")
    lines += [f"EDGE_RANGE 0 A{k} {log.ids[b]} {distance} 1" for k, b, distance in readings]
    path.write_text("\n".join(lines), "utf-8")


def write_pomdp(path: Path, moves: Array, sensors: Array, rewards: Array) -> None:
    """From T (A, S, S'), O (A, S', O) and R (A, S), with a discount of 0.95."""
    actions, states, symbols = sensors.shape
    lines = ["discount: 0.95", "values: reward", f"states: {states}", f"actions: {actions}"]
    lines += [f"observations: {symbols}", "start: uniform"]
    for kind, table in (("T", moves), ("O", sensors)):
        lines += [
            f"{kind}: {a} : {i} : {j} {table[a, i, j]:.17f}" for a, i, j in np.argwhere(table)
        ]
    lines += [f"R: {a} : {s} : * : * {rewards[a, s]:.17f}" for a, s in np.argwhere(rewards)]
    path.write_text("\n".join(lines) + "\n")
