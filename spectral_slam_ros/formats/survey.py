"""Tables of named points, with x, y and optionally z: surveyed beacons, and lever arms."""

from pathlib import Path

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.slam.data.beacon_map import Beacon, BeaconMap
from spectral_slam_ros.slam.data.log import MAX_BEACONS
from spectral_slam_ros.slam.data.vehicle import LeverArms


def read_survey(path: str | Path) -> BeaconMap:
    """Raises `InputError`."""
    places = _points(path, "beacon").items()
    return BeaconMap({name: Beacon(x, y, None if np.isnan(z) else z) for name, (x, y, z) in places})


def read_lever_arms(path: str | Path) -> LeverArms:
    places = _points(path, "tag").items()
    return {name: (x, y, 0.0 if np.isnan(z) else z) for name, (x, y, z) in places}


def _points(path: str | Path, kind: str) -> dict[str, list[float]]:
    table = Table(Path(path).expanduser(), [kind, "x", "y"], words=[kind])
    if len(table) > MAX_BEACONS:
        raise InputError(f"{path}: it lists {len(table)} {kind}s; the limit is {MAX_BEACONS}")
    for name in table.names:
        if name.startswith(("z (", "z(", "z [", "z[")):  # it is optional, so it would go unnoticed
            raise InputError(f"{path}: the unit of `{name}` must be m, cm or mm")
    heights = table.measures("z") if "z" in table.names else np.full(len(table), np.nan)
    places = np.column_stack([table.measures("x"), table.measures("y"), heights]).tolist()
    points: dict[str, list[float]] = {}
    for row, (name, (x, y, z)) in enumerate(zip(table.text(kind), places, strict=True)):
        if not np.isfinite(x + y) or np.isinf(z):
            raise table.error(row, f"{kind} {name} needs a finite position")
        if name in points:
            raise table.error(row, f"{kind} {name} is listed twice")
        points[name] = [x, y, z]
    return points
