"""Points from their distances to known ones, in two dimensions or three, many at once."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import dot
from spectral_slam_ros.linalg import small
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.init.irls import Model, descend
from spectral_slam_ros.slam.models.losses import COARSE_LOSS
from spectral_slam_ros.slam.models.range import slant_range

NLOS_SKEW = 0.1  # the weight of a long reading, when seeking the shortest ones that agree


@dataclass(frozen=True)
class Fixes:
    """For each run of distances, the better point and its mirror image across the known ones."""

    best: Array  # (d, G)
    mirrored: Array  # (d, G)
    cost: Array  # of the better point, in the units of chi-squared
    gap: Array  # how much more the mirror image costs; infinite if both are one point
    variance: Array  # of the better point: the trace of its covariance


def multilaterate(
    runs: Runs, anchors: Array, distances: Array, variance: Array, skew: float = 0.0
) -> Fixes:
    """Fit a point to each run of anchors (d, R), from a seed on either side of them."""
    centre = runs.mean(anchors)
    local = anchors - runs.spread(centre)
    points, residuals, covariance = descend(
        distance_model(local[:, None], distances),
        _seeds(runs, local, distances),
        runs,
        variance,
        widths=(1000.0, 30.0, 10.0, 3.0, 1.0, 1.0),
        reach=runs.mean(distances) / 2,
        skew=skew,
    )
    costs = runs.sum(COARSE_LOSS.cost(residuals**2))
    better, each = np.argmin(costs, axis=0), np.arange(len(runs.keys))
    best, mirrored = points[:, better, each], points[:, 1 - better, each]
    trace = small.diagonal(covariance).sum(axis=0)[better, each]
    apart = best - mirrored
    gap = np.where(dot(apart, apart) < 4 * trace, np.inf, abs(costs[0] - costs[1]))
    return Fixes(best + centre, mirrored + centre, costs[better, each], gap, trace)


def distance_model(anchors: Array, distances: Array) -> Model:
    def linearize(points: Array) -> tuple[Array, Array]:
        sight = points - anchors
        length = slant_range(sight)
        return length - distances, sight / length

    return linearize


def _seeds(runs: Runs, local: Array, distances: Array) -> Array:
    """(d, 2, G): linear least squares along the anchors' line or plane, and Pythagoras across."""
    scatter, axes = np.linalg.eigh(runs.sum(local[:, None] * local).transpose(2, 0, 1))
    lifted = distances**2 - dot(local, local)  # |point|^2 - 2 point . anchor
    along = -np.einsum("gik,ig->kg", axes, runs.sum(local * lifted))[1:]
    along /= np.maximum(2 * scatter.T[1:], 1e-9 * scatter[:, -1] + 1e-150)
    reach, length = np.sqrt(np.maximum(runs.mean(lifted), 0)), np.linalg.norm(along, axis=0)
    along *= np.minimum(1, reach / (length + 1e-150))
    across = axes[..., 0].T * np.sqrt(reach**2 - 0.98 * np.minimum(length, reach) ** 2)
    foot = np.einsum("gik,kg->ig", axes[..., 1:], along)
    return np.stack([foot + across, foot - across], axis=1)
