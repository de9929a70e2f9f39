"""Error against the truth."""

from typing import NamedTuple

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


class Errors(NamedTuple):
    """Of some points in the plane, beside the covariances that were claimed for them."""

    offsets: Array  # (N, 2)
    covariances: Array  # (N, 2, 2)

    @property
    def lengths(self) -> Array:
        return norm(self.offsets.T)

    @property
    def covered(self) -> float:
        """The share whose 95% regions hold the truth."""
        precisions = np.linalg.inv(self.covariances)
        squared = np.einsum("ni,nij,nj->n", self.offsets, precisions, self.offsets)
        return float(np.mean(squared < CONFIDENCE_RADIUS**2))

    @property
    def confidently_wrong(self) -> Array:
        """Which are off by more than half a metre, and five deviations."""
        deviations = np.sqrt(np.linalg.eigvalsh(self.covariances)[:, -1])
        return self.lengths > np.maximum(0.5, 5 * deviations)


def beacon_errors(solution: Solution, truth: Truth) -> Errors:
    to_map, beacons = _to_map(solution, truth), solution.map.beacons
    offsets = np.array([b.position - to_map(truth.beacons[name]) for name, b in beacons.items()])
    return Errors(offsets, np.array([beacon.covariance_matrix for beacon in beacons.values()]))


def pose_errors(solution: Solution, truth: Truth) -> Errors:
    """Of a tracked path's positions."""
    assert solution.covariances is not None
    true_path = _to_map(solution, truth)(truth.at(solution.times))
    return Errors(solution.poses[:, :2] - true_path.T, solution.covariances[:, :2, :2])


def _to_map(solution: Solution, truth: Truth) -> Transform:
    comparison = compare(solution.times, solution.poses, truth)
    assert comparison
    return comparison[0].inverse()
