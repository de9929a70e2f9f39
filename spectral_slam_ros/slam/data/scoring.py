"""Error against the truth."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.transform import Transform, align
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.data.beacon_map import CONFIDENCE_RADIUS
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.data.solution import Solution


def compare(times: Array, poses: Array, truth: Truth) -> tuple[Transform, float] | None:
    """The rigid fit of a path on to the truth and its RMSE, or None if they share no time."""
    if len(truth.times) < 2:
        return None
    shared = (times >= truth.times[0] - 1e-3) & (times <= truth.times[-1] + 1e-3)
    if not shared.any():
        return None
    path, true_path = poses[shared, :2].T, truth.at(times[shared])
    fit = align(path, true_path)
    return fit, float(np.sqrt((norm(fit(path) - true_path) ** 2).mean()))


def position_error(times: Array, poses: Array, truth: Truth) -> float:
    """RMSE after one rigid fit with no scale and no mirror, as `evo_ape -a`; NaN without truth."""
    comparison = compare(times, poses, truth)
    return comparison[1] if comparison else float("nan")


def beacons_covered(solution: Solution, truth: Truth) -> float:
    """The share of the true beacons that lie inside their 95% regions."""
    to_map = _to_map(solution, truth)
    beacons = solution.map.beacons
    errors = np.array([b.position - to_map(truth.beacons[n]) for n, b in beacons.items()])
    return _covered(errors, np.array([beacon.covariance_matrix for beacon in beacons.values()]))


def poses_covered(solution: Solution, truth: Truth) -> float:
    """The same for the positions of a tracked path."""
    assert solution.covariances is not None
    true_path = _to_map(solution, truth)(truth.at(solution.times))
    return _covered(solution.poses[:, :2] - true_path.T, solution.covariances[:, :2, :2])


def _to_map(solution: Solution, truth: Truth) -> Transform:
    comparison = compare(solution.times, solution.poses, truth)
    assert comparison
    return comparison[0].inverse()


def _covered(errors: Array, covariances: Array) -> float:
    squared = np.einsum("ni,nij,nj->n", errors, np.linalg.inv(covariances), errors)
    return float(np.mean(squared < CONFIDENCE_RADIUS**2))
