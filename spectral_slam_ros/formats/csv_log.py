"""A table of ranges alone, or a folder with ranges.csv and optionally other tables."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.range_table import LONGEST_GAP, read_ranges
from spectral_slam_ros.formats.source_settings import SourceSettings
from spectral_slam_ros.formats.survey import read_lever_arms, read_survey
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.geometry.planar import heading, points, rows
from spectral_slam_ros.geometry.trajectory import accumulate
from spectral_slam_ros.slam.data.log import RangeLog, Truth

SPATIAL = ["x", "y", "z", "qx", "qy", "qz", "qw"]
SPEEDS = "speed", "v", "vx", "velocity", "linear", "linear_x"
SIDEWAYS = "vy", "linear_y"
TURN_RATES = "yaw_rate", "omega", "w", "wz", "turn_rate", "angular", "angular_z"


def read_log(path: Path, settings: SourceSettings) -> RangeLog:
    files = _files(path) if path.is_dir() else {"ranges.csv": path}
    if "ranges.csv" not in files:
        raise InputError("this folder has neither ranges.csv nor a bag")
    times, beacons, ranges, tags = read_ranges(files["ranges.csv"], settings)
    stamps, poses = _odometry(files["odometry.csv"]) if "odometry.csv" in files else ((), ())
    arms = read_lever_arms(files["tags.csv"]) if "tags.csv" in files else None
    log = RangeLog.of(times, beacons, ranges, stamps, poses, tags=tags, lever_arms=arms)
    if log.off_plane is None:
        _check_yaw(log.odometry)
    return log.of_tags(settings.own_tags) if settings.tag else log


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
    table = Table(path, ["time"])
    times = table.seconds("time", LONGEST_GAP)
    for columns in (SPATIAL, ["x", "y", "yaw"]):
        if set(columns) <= set(table.names):
            return times, np.column_stack([table.measures(name) for name in columns])
    speed, sideways, rate = (
        next((table.measures(name) for name in names if name in table.names), None)
        for names in (SPEEDS, SIDEWAYS, TURN_RATES)
    )
    if speed is None or rate is None:
        raise InputError(
            f"{path}: the columns are {', '.join(table.headings.values())}; odometry needs "
            f"x, y and yaw, or {', '.join(SPATIAL)}, or speed and yaw_rate"
        )
    return _integrated(times, speed + (0j if sideways is None else 1j * sideways), rate)


def _integrated(times: Array, velocity: Array, rate: Array) -> tuple[Array, Array]:
    """Poses from the body's velocities, by the trapezoidal rule."""
    finite = np.flatnonzero(np.isfinite(times + velocity + rate))
    kept = finite[np.unique(times[finite], return_index=True)[1]]
    steps, turns = (
        np.diff(times[kept]) * (v[kept][1:] + v[kept][:-1]) / 2 for v in (velocity, rate)
    )
    yaw = accumulate(turns)
    xy = np.append(0, np.cumsum(steps * heading(yaw[:-1] + turns / 2)))
    return times[kept], rows(xy, yaw)[: len(kept)]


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
