"""The covariance of a fit."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.estimate import similarity_motions
from spectral_slam_ros.slam.batch.gauss_newton import Linearization


def covariance(linear: Linearization) -> Array:
    """Of the last pose, then the leading parameters.

    A map without known beacons has no frame of its own. Its covariance is then what remains
    after the rigid motion that best fits the path, which is also how errors are measured.
    """
    estimate, size = linear.estimate, linear.size
    free, information, _ = linear.reduced(estimate.prior)
    border = np.zeros((size, size))
    border[np.ix_(free, free)] = np.linalg.inv(information)

    xy = estimate.keys.xy
    moves = similarity_motions(xy - xy.mean())
    functionals = np.zeros((6, len(xy), 3))  # the path's best rigid fit, and the last pose
    fit = moves[:3] / np.maximum((abs(moves[:3]) ** 2).sum(axis=1, keepdims=True), 1e-300)
    functionals[:3, :, 0] = fit.real
    functionals[:3, :, 1] = fit.imag
    functionals[3:, -1] = np.eye(3)
    joint = linear.system.covariance(functionals.reshape(6, -1).T, border)
    if len(estimate.anchors):
        return joint[3:, 3:]

    last = np.array([moves[:, -1].real, moves[:, -1].imag, [0, 0, 1, 0]])
    effects = np.vstack([last, estimate.beacon_motions(xy.mean())[:size]])
    projection = np.hstack([-effects[:, :3], np.eye(3 + size)])
    # Heading noise shortens a stretch of odometry. That is of second order, so the linearized
    # problem misses it, but it is alike on every stretch and does not average away.
    shrinkage = estimate.graph.odometry.variances(linear.noise)[:, 2::3].sum(axis=0).mean() / 6
    return projection @ joint @ projection.T + shrinkage**2 * np.outer(effects[:, 3], effects[:, 3])
