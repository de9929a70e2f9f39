"""The covariance of a fit."""

from collections.abc import Iterator, Sequence

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.vectors import centred, cross, dot
from spectral_slam_ros.slam.batch.linearization import Linearization
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, RANGE_SCALE


def covariances(linear: Linearization, priors: Sequence[Prior]) -> Iterator[Array]:
    """Of the last keyframe's state, then all the parameters, under each of some priors.

    A prior may free terms that the estimate had fixed. The step that it would then take counts too.
    Where no known beacon holds the frame, it is what remains after the rigid motion that best
    fits the path (an S-transformation), which is also how errors are measured.
    """
    estimate, (on_path, on_border) = linear.estimate, linear.gauge
    (size, count), (gauges, dimension, _) = estimate.states.shape, on_path.shape
    functionals = np.zeros((gauges + size, count, size))  # the path's rigid fit, and the last state
    best_fit = np.linalg.pinv(on_path.reshape(gauges, dimension * count)).T.reshape(on_path.shape)
    functionals[:gauges, :, :dimension] = best_fit.transpose(0, 2, 1)
    functionals[gauges:, -1] = np.eye(size)
    given_border, sensitivity = linear.system.conditional(functionals.reshape(gauges + size, -1).T)

    effects = np.zeros((gauges, size + len(linear.columns)))
    effects[:, :dimension], effects[:, size:] = on_path[..., -1], on_border
    arms = centred(estimate.keyframes.positions)[:2]
    effects[:, dimension] = cross(arms, on_path.transpose(1, 0, 2)).sum(axis=1)
    effects[:, dimension] /= dot(arms, arms).sum() + 1e-300
    projection = np.hstack([-effects.T, np.eye(effects.shape[1])])

    from_band = projection[:, : gauges + size]
    from_border = from_band @ sensitivity + projection[:, gauges + size :]
    shared = from_band @ given_border @ from_band.T
    shrinks = estimate.prior.vehicle.has_odometry and not estimate.anchors.size
    shrinkage = _shrinkage(linear) if shrinks else 0

    rows = np.append(np.arange(size), size + linear.columns)
    for marginal in map(linear.marginal_under, priors):
        border = np.linalg.inv(marginal.information) + np.outer(marginal.step, marginal.step)
        lift = from_border[:, marginal.free]
        result = np.zeros((size + len(estimate.free),) * 2)
        result[np.ix_(rows, rows)] = shared + lift @ border @ lift.T
        yield result + shrinkage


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
    stretch[RANGE_SCALE] = -float(estimate.prior.variance.scalar(RANGE_SCALE) > 0)
    last = np.pad(centred(path)[:, -1], (0, len(estimate.states) - len(path)))
    share = linear.motion_variances[..., len(path)].sum(axis=0).mean() / 6
    effect = share * np.append(last, stretch.values)
    return np.outer(effect, effect)
