"""The covariance of a fit."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import centred, cross, dot
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.range import BEACONS


def covariance(linear: Linearization) -> Array:
    """Of the last keyframe's state, then all the parameters.

    Where no known beacon holds the frame, it is what remains after the rigid motion that best
    fits the path (an S-transformation), which is also how errors are measured.
    """
    estimate, (on_path, on_border) = linear.estimate, linear.gauge
    (size, count), (gauges, dimension, _) = estimate.states.shape, on_path.shape
    functionals = np.zeros((gauges + size, count, size))  # the path's rigid fit, and the last state
    best_fit = np.linalg.pinv(on_path.reshape(gauges, dimension * count)).T.reshape(on_path.shape)
    functionals[:gauges, :, :dimension] = best_fit.transpose(0, 2, 1)
    functionals[gauges:, -1] = np.eye(size)
    border = np.linalg.inv(linear.marginal.information)
    joint = linear.system.covariance(functionals.reshape(gauges + size, -1).T, border)

    effects = np.zeros((gauges, size + len(border)))
    effects[:, :dimension], effects[:, size:] = on_path[..., -1], on_border
    arms = centred(estimate.keyframes.positions)[:2]
    effects[:, dimension] = cross(arms, on_path.transpose(1, 0, 2)).sum(axis=1)
    effects[:, dimension] /= dot(arms, arms).sum() + 1e-300
    projection = np.hstack([-effects.T, np.eye(effects.shape[1])])

    rows = np.append(np.arange(size), size + linear.columns)
    result = np.zeros((size + len(estimate.free),) * 2)
    result[np.ix_(rows, rows)] = projection @ joint @ projection.T
    return result if estimate.anchors.size else result + _shrinkage(linear)


def _shrinkage(linear: Linearization) -> Array:
    """Heading noise shortens a stretch of odometry, and with it the map.

    That is of second order, so the linearized problem misses it. But it is alike on every
    stretch, and does not average away.
    """
    estimate = linear.estimate
    path, stretch = estimate.keyframes.positions, estimate.parameters.copy()
    stretch.values[:] = 0
    arms = estimate.parameters[BEACONS] - path.mean(axis=1, keepdims=True)
    stretch[BEACONS] = arms * estimate.problem.heard
    last = np.pad(centred(path)[:, -1], (0, len(estimate.states) - len(path)))
    share = linear.motion_variances[..., len(path)].sum(axis=0).mean() / 6
    effect = share * np.append(last, stretch.values)
    return np.outer(effect, effect)
