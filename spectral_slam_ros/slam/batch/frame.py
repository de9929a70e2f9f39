"""The frame of a map, as far as the known beacons leave any freedom."""

from functools import partial

import numpy as np

from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform, align, best_alignment
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.batch.estimate import Estimate


def map_frame(keyframes: Trajectory, reference: Trajectory | None, estimate: Estimate) -> Transform:
    """The transform on to a reference path. Without one, the first position is the origin."""
    anchors, path = estimate.anchors, keyframes.positions
    dimension, wheeled = len(path), estimate.prior.vehicle.has_odometry
    if anchors.shape[1] > 1:
        return Transform.identity(dimension)
    if reference is None:
        onto = Transform(np.eye(dimension), -path[:, 0])
    elif len(reference) == 1:
        onto = keyframes.onto(reference.within(dimension))
    else:
        target = reference.within(dimension).positions_at(keyframes.times)
        # Without odometry a fit may come out mirrored, or a lone tag's tilted. That is undone.
        upright = estimate.prior.vehicle.has_heading or not np.ptp(target[-1])
        fit = align if wheeled or anchors.size else partial(best_alignment, upright=upright)
        apart = norm(fit(path, target)(path) - target)
        agreed = apart <= 3 * np.median(apart)  # not a stretch that the solve has just mended
        onto = fit(path[:, agreed], target[:, agreed])
    return Transform.between(anchors[:, 0], 0.0, anchors[:, 0], onto.yaw) if anchors.size else onto
