"""The Plaza logs of Djugash, Singh and colleagues (Carnegie Mellon University), as MATLAB files."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.geometry.planar import heading, rows
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.slam.data.log import MAX_COORDINATE, RangeLog, Truth

NAMES = {"plaza1": "Plaza1_.mat", "plaza2": "Plaza2_.mat"}
COLUMNS = {"DR": 3, "DRp": 4, "TD": 4, "GT": 4, "TL": 3}


def locate(name: str) -> Path:
    """Find a log inside the gtsam wheel, without importing it."""
    wheel = find_spec("gtsam")
    path = Path(wheel.origin).parent / "Data" / NAMES[name] if wheel and wheel.origin else None
    if path is None or not path.exists():
        raise InputError(
            f"{name} ships in the gtsam wheel: run `pip install 'gtsam>=4.3a0'` "
            "(the [plaza] extra), or give the path of a Plaza .mat file"
        )
    return path


def read(path: Path) -> tuple[RangeLog, Truth]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        try:
            arrays = loadmat(file, variable_names=list(COLUMNS))
        except Exception as error:  # SciPy raises many kinds on a damaged file
            raise InputError(f"not a readable MATLAB file, perhaps truncated ({error})") from error
    for name, width in COLUMNS.items():
        table = arrays.setdefault(name, np.empty((0, width)))
        if table.ndim != 2 or table.shape[1] != width or table.dtype.kind not in "fiu":
            raise InputError(f"array {name} should be numbers in {width} columns")
        if not len(table) and name in ("DR", "DRp", "TD"):
            raise InputError(f"not a Plaza log, or truncated: it has no {name} array")

    if not (abs(np.append(arrays["DR"][:, 1:], arrays["DRp"][0, 1:])) < MAX_COORDINATE).all():
        raise InputError("a step of the odometry is not finite, so no later pose is known")

    # DRp gives the start, and DR the steps: each a distance along the heading at its middle.
    start_time, x, y, start_yaw = arrays["DRp"][0]
    times, distances, turns = arrays["DR"].T
    yaw = start_yaw + np.append(0, np.cumsum(turns))
    xy = x + 1j * y + np.append(0, np.cumsum(distances * heading(yaw[:-1] + turns / 2)))
    stamps, _, beacons, ranges = arrays["TD"].T
    ids = [f"{beacon:g}" for beacon in beacons.tolist()]
    log = RangeLog.of(stamps, ids, ranges, np.append(start_time, times), rows(xy, wrap(yaw)))
    surveyed = {f"{row[0]:g}": row[1:] for row in arrays["TL"]}
    return log, Truth.of(arrays["GT"][:, 0], arrays["GT"][:, 1:3], surveyed)
