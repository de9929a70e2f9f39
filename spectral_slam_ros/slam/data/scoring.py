"""Error against the truth."""

from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.transform import Transform, align, best_alignment
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.data.beacon_map import CONFIDENCE_RADIUS
from spectral_slam_ros.slam.data.log import Truth
from spectral_slam_ros.slam.data.solution import Solution

CHI_SQUARED_95 = {2: CONFIDENCE_RADIUS**2, 3: 7.815}


def compare(times: Array, poses: Array, truth: Truth) -> tuple[Transform, float] | None:
    """The rigid fit of a path on to the truth and its RMSE, or None if they share no time."""
    return compare_positions(times, poses[:, :2].T, truth)


def compare_positions(
    times: Array, path: Array, truth: Truth, either_mirror: bool = False
) -> tuple[Transform, float] | None:
    """The same for positions (d, T), in as many dimensions as the truth has too."""
    if len(truth.times) < 2:
        return None
    shared = (times >= truth.times[0] - 1e-3) & (times <= truth.times[-1] + 1e-3)
    if not shared.any():
        return None
    true_path = truth.at(times[shared], len(path))
    path = path[: len(true_path), shared]
    fit = (best_alignment if either_mirror else align)(path, true_path, upright=False)
    return fit, float(np.sqrt((norm(fit(path) - true_path) ** 2).mean()))


def compare_solution(solution: Solution, truth: Truth) -> tuple[Transform, float] | None:
    """With the better mirror, where the map says that its own is arbitrary."""
    found = solution.map
    either = not found.mirror_known or (found.dimension == 3 and not found.side_known)
    return compare_positions(solution.times, solution.trajectory.positions, truth, either)


def position_error(times: Array, poses: Array, truth: Truth) -> float:
    """RMSE after one rigid fit with no scale and no mirror, as `evo_ape -a`; NaN without truth."""
    comparison = compare(times, poses, truth)
    return comparison[1] if comparison else float("nan")


class Errors(NamedTuple):
    """Of some points, beside the covariances that were claimed for them."""

    offsets: Array  # (N, d)
    covariances: Array  # (N, d, d)

    @property
    def lengths(self) -> Array:
        return norm(self.offsets.T)

    @property
    def covered(self) -> float:
        """The share whose 95% regions hold the truth."""
        precisions = np.linalg.inv(self.covariances + 1e-12 * np.eye(self.offsets.shape[1]))
        squared = np.einsum("ni,nij,nj->n", self.offsets, precisions, self.offsets)
        return float(np.mean(squared < CHI_SQUARED_95[self.offsets.shape[1]]))

    @property
    def confidently_wrong(self) -> Array:
        """Which are off by more than half a metre, and five deviations."""
        deviations = np.sqrt(np.linalg.eigvalsh(self.covariances)[:, -1])
        return self.lengths > np.maximum(0.5, 5 * deviations)


def beacon_errors(solution: Solution, truth: Truth) -> Errors:
    to_map, beacons = _to_map(solution, truth), solution.map.beacons
    size = len(to_map.translation)
    offsets = [b.xyz[:size] - to_map(truth.beacon(name, size)) for name, b in beacons.items()]
    covariances = [beacon.spatial_covariance[:size, :size] for beacon in beacons.values()]
    return Errors(np.array(offsets), np.array(covariances))


def pose_errors(solution: Solution, truth: Truth) -> Errors:
    """Of a tracked path's positions."""
    assert solution.covariances is not None
    to_map = _to_map(solution, truth)
    size, covariances = len(to_map.translation), np.zeros((len(solution.times), 3, 3))
    covariances[:, :2, :2], covariances[:, 2, 2] = (
        solution.covariances[:, :2, :2],
        solution.z_variances,
    )
    true_path = to_map(truth.at(solution.times, size))
    return Errors(solution.positions[:, :size] - true_path.T, covariances[:, :size, :size])


def _to_map(solution: Solution, truth: Truth) -> Transform:
    comparison = compare_solution(solution, truth)
    assert comparison
    return comparison[0].inverse()
