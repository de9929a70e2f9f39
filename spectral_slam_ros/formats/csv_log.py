"""A folder of tables: ranges.csv, and optionally odometry.csv and the truth."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.survey import read_lever_arms, read_survey
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.geometry.planar import heading, points
from spectral_slam_ros.slam.data.log import RangeLog, Truth

LONGEST_GAP = 15.0  # seconds; if rows are typically further apart, their times are not seconds
SPATIAL = ["x", "y", "z", "qx", "qy", "qz", "qw"]


def read_log(folder: Path) -> RangeLog:
    files = _files(folder)
    if "ranges.csv" not in files:
        raise InputError("this folder has neither ranges.csv nor a bag's metadata.yaml")
    ranges = Table(files["ranges.csv"], ["time", "beacon", "range"])
    log = RangeLog.of(
        ranges.seconds("time", LONGEST_GAP),
        ranges.text("beacon"),
        ranges.measures("range"),
        *(_odometry(files["odometry.csv"]) if "odometry.csv" in files else ()),
        tags=ranges.text("tag") if "tag" in ranges.names else None,
        lever_arms=read_lever_arms(files["tags.csv"]) if "tags.csv" in files else None,
    )
    if log.off_plane is None:
        _check_yaw(log.odometry)
    return log


def read_truth(folder: Path) -> Truth:
    files = _files(folder)
    survey = read_survey(files["truth_beacons.csv"]).beacons if "truth_beacons.csv" in files else {}
    beacons = {name: beacon.position for name, beacon in survey.items()}
    truth = Truth(beacons=beacons)
    if "truth_path.csv" in files:
        table = Table(files["truth_path.csv"], ["time", "x", "y"])
        path = np.column_stack([table.measures("x"), table.measures("y")])
        more = {name: table.measures(name) for name in ("z", "yaw") if name in table.names}
        truth = Truth.of(table.seconds("time", np.inf), path, beacons, **more)
    return replace(truth, heights={name: b.z for name, b in survey.items() if b.z is not None})


def _files(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in sorted(folder.iterdir())}


def _odometry(path: Path) -> tuple[Array, Array]:
    table = Table(path, ["time", "x", "y"])
    spatial = set(SPATIAL) <= set(table.names)
    if not spatial and "yaw" not in table.names:
        raise InputError(f"{path}: no column is named yaw, and not all of {', '.join(SPATIAL[2:])}")
    columns = [table.measures(name) for name in (SPATIAL if spatial else ["x", "y", "yaw"])]
    return table.seconds("time", LONGEST_GAP), np.column_stack(columns)


def _check_yaw(poses: Array) -> None:
    """Refuse a yaw that is missing, or follows the course only in degrees or clockwise.

    The solver would take it for a robot that spins as it drives, and get the headings wrong.
    """
    lines, yaw = np.diff(points(poses)) ** 2, poses[1:, 2]  # squared, so that reversing is alike

    def alignment(angles: Array) -> float:
        return float(abs((lines * heading(-2 * angles)).sum()) / (abs(lines).sum() + 1e-300))

    if np.count_nonzero(lines) < 100:  # so few steps may line up by chance
        return
    if not yaw.any() and alignment(yaw) < 0.9:
        raise InputError("the odometry's yaw column is all zero, though the robot's course turns")
    plain = max(alignment(yaw), alignment(0 * yaw))
    if alignment(np.radians(yaw)) > max(0.9, plain + 0.3):
        raise InputError("the odometry's yaw seems to be in degrees; head its column `yaw (deg)`")
    if alignment(-yaw) > max(0.9, plain + 0.3):
        raise InputError(
            "the odometry's yaw turns against its x and y; it must run from x towards y"
        )
