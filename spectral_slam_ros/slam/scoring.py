"""Error against the truth."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.geometry import Motion, points, square
from spectral_slam_ros.slam.log import Truth


def compare(times: Array, poses: Array, truth: Truth) -> tuple[Motion, float] | None:
    """The rigid fit of a path on to the truth and its RMSE, or None if they share no time."""
    if len(truth.times) < 2:
        return None
    shared = (times >= truth.times[0] - 1e-3) & (times <= truth.times[-1] + 1e-3)
    if not shared.any():
        return None
    path, true_path = (
        points(poses[shared]),
        np.interp(times[shared], truth.times, points(truth.path)),
    )
    fit = Motion.fit(path, true_path)
    return fit, float(np.sqrt(square(fit(path) - true_path).mean()))


def position_error(times: Array, poses: Array, truth: Truth) -> float:
    """RMSE after one rigid fit with no scale and no mirror, as `evo_ape -a`; NaN without truth."""
    comparison = compare(times, poses, truth)
    return comparison[1] if comparison else float("nan")
