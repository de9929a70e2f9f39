"""Surveyed beacons: a table of beacon, x, y and optionally z."""

from pathlib import Path

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.formats.table import Table
from spectral_slam_ros.slam.data.beacon_map import Beacon, BeaconMap


def read_survey(path: str | Path) -> BeaconMap:
    """Raises `InputError`."""
    table = Table(Path(path).expanduser(), ["beacon", "x", "y"])
    for name in table.names:
        if name.startswith(("z (", "z(", "z [", "z[")):  # it is optional, so it would go unnoticed
            raise InputError(f"{path}: the unit of `{name}` must be m, cm or mm")
    heights = table.measures("z") if "z" in table.names else np.full(len(table), np.nan)
    places = np.column_stack([table.measures("x"), table.measures("y"), heights]).tolist()
    beacons: dict[str, Beacon] = {}
    for row, (name, (x, y, z)) in enumerate(zip(table.text("beacon"), places, strict=True)):
        if not np.isfinite(x + y) or np.isinf(z):
            raise table.error(row, f"beacon {name} needs a finite position")
        if name in beacons:
            raise table.error(row, f"beacon {name} is listed twice")
        beacons[name] = Beacon(x, y, None if np.isnan(z) else z)
    return BeaconMap(beacons)
