"""A folder of tables: ranges.csv, and optionally odometry.csv and the truth."""

from pathlib import Path

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.survey import read_survey
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.slam.log import RangeLog, Truth


def read_log(folder: Path) -> RangeLog:
    files = _files(folder)
    if "ranges.csv" not in files:
        raise InputError("this folder has neither ranges.csv nor a bag's metadata.yaml")
    ranges = Table(files["ranges.csv"], ["time", "beacon", "range"])
    odometry = _timed(files.get("odometry.csv"), ["x", "y", "yaw"])
    readings = ranges.seconds("time"), ranges.text("beacon"), ranges.measures("range")
    return RangeLog.of(*readings, *odometry)


def read_truth(folder: Path) -> Truth:
    files = _files(folder)
    survey = read_survey(files["truth_beacons.csv"]).beacons if "truth_beacons.csv" in files else {}
    beacons = {name: beacon.position for name, beacon in survey.items()}
    return Truth.of(*_timed(files.get("truth_path.csv"), ["x", "y"]), beacons)


def _files(folder: Path) -> dict[str, Path]:
    return {path.name.lower(): path for path in sorted(folder.iterdir())}


def _timed(path: Path | None, columns: list[str]) -> tuple[Array, Array]:
    if path is None:
        return np.empty(0), np.empty((0, len(columns)))
    table = Table(path, ["time", *columns])
    return table.seconds("time"), np.column_stack([table.measures(name) for name in columns])
