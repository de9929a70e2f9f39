"""The frame of a map, as far as the known beacons leave any freedom."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import Transform, align, best_alignment
from spectral_slam_ros.geometry.vectors import norm, within
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.models.range import BEACONS


def map_frame(keyframes: Trajectory, estimate: Estimate, earlier: Guess | None) -> Transform:
    """The transform on to an earlier solution. Without one, the first pose is the odometry's."""
    anchors, path, vehicle = estimate.anchors, keyframes.positions, estimate.prior.vehicle
    dimension = len(path)
    if anchors.shape[1] > 1:
        return Transform.identity(dimension)
    if earlier is None and vehicle.has_odometry:
        onto = keyframes.onto(estimate.problem.odometry[:1])
    elif earlier is None:
        onto = Transform(np.eye(dimension), -path[:, 0])
    else:
        target = earlier.trajectory.within(dimension).positions_at(keyframes.times)
        bare = not (vehicle.has_odometry or anchors.size or earlier.parameters is None)
        onto = _with_beacons(path, target, estimate, earlier) if bare else align(path, target)
        apart = norm(onto(path) - target)
        agreed = apart <= 3 * np.median(apart)  # not a stretch that the solve has just mended
        path, target = path[:, agreed], target[:, agreed]
        onto = _with_beacons(path, target, estimate, earlier) if bare else align(path, target)
    return Transform.between(anchors[:, 0], 0.0, anchors[:, 0], onto.yaw) if anchors.size else onto


def _with_beacons(path: Array, target: Array, estimate: Estimate, earlier: Guess) -> Transform:
    """A bare tag's fit may come out mirrored or tilted, which a short path alone would not show."""
    assert earlier.parameters
    then = earlier.parameters[BEACONS]
    placed = np.flatnonzero(then.any(axis=0) & estimate.problem.heard[: then.shape[1]])
    sample = np.linspace(0, path.shape[1] - 1, 20 * len(placed)).astype(int)
    source = np.hstack([estimate.parameters[BEACONS][:, placed], path[:, sample]])
    goal = np.hstack([within(then[:, placed], len(path)), target[:, sample]])
    level = estimate.prior.vehicle.has_heading  # a body's lever arms say which way is up
    onto = best_alignment(source, goal, upright=level or len(then) < len(path))
    for _ in range(20 * (len(then) < len(path) and not level)):  # they had no z, so any will do
        goal[2, : len(placed)] = onto(source)[2, : len(placed)]
        onto = best_alignment(source, goal, upright=False)
    return onto
