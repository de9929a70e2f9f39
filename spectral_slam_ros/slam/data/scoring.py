"""Error against the truth."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import Motion, points, rows, square
from spectral_slam_ros.slam.data.beacon_map import CONFIDENCE_RADIUS
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.data.solution import Solution


def compare(times: Array, poses: Array, truth: Truth) -> tuple[Motion, float] | None:
    """The rigid fit of a path on to the truth and its RMSE, or None if they share no time."""
    if len(truth.times) < 2:
        return None
    shared = (times >= truth.times[0] - 1e-3) & (times <= truth.times[-1] + 1e-3)
    if not shared.any():
        return None
    path = points(poses[shared])
    true_path = np.interp(times[shared], truth.times, points(truth.path))
    fit = Motion.fit(path, true_path)
    return fit, float(np.sqrt(square(fit(path) - true_path).mean()))


def position_error(times: Array, poses: Array, truth: Truth) -> float:
    """RMSE after one rigid fit with no scale and no mirror, as `evo_ape -a`; NaN without truth."""
    comparison = compare(times, poses, truth)
    return comparison[1] if comparison else float("nan")


def beacons_covered(solution: Solution, truth: Truth) -> float:
    """The share of the true beacons that lie inside their 95% regions."""
    to_map = _to_map(solution, truth)
    beacons = solution.map.beacons
    errors = np.array([b.xy - to_map(complex(*truth.beacons[name])) for name, b in beacons.items()])
    return _covered(errors, np.array([beacon.covariance_matrix for beacon in beacons.values()]))


def poses_covered(solution: Solution, truth: Truth) -> float:
    """The same for the positions of a tracked path."""
    assert solution.covariances is not None
    true_path = _to_map(solution, truth)(np.interp(solution.times, truth.times, points(truth.path)))
    return _covered(points(solution.poses) - true_path, solution.covariances[:, :2, :2])


def _to_map(solution: Solution, truth: Truth) -> Motion:
    comparison = compare(solution.times, solution.poses, truth)
    assert comparison
    return comparison[0].inverse()


def _covered(errors: Array, covariances: Array) -> float:
    squared = np.einsum("ni,nij,nj->n", rows(errors), np.linalg.inv(covariances), rows(errors))
    return float(np.mean(squared < CONFIDENCE_RADIUS**2))
