"""GTSAM as an engineer would set it up: a pose for each odometry stamp, and Huber ranges.

It starts from dead reckoning and multilaterated beacons. Unlike us, it is told the noise levels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from time import perf_counter

import gtsam
import numpy as np
from gtsam.symbol_shorthand import L, X

from spectral_slam_ros import RangeLog
from spectral_slam_ros.arrays import Array


@dataclass(frozen=True)
class Sigmas:
    odometry: tuple[float, float, float]  # of one step
    range: float


class Problem:
    def __init__(self, log: RangeLog, sigmas: Sigmas) -> None:
        self.log = log
        self.poses = [gtsam.Pose2(*pose) for pose in log.odometry]
        times, models = log.odometry_times, gtsam.noiseModel
        self.at = np.searchsorted((times[1:] + times[:-1]) / 2, log.range_times).tolist()
        odometry = models.Diagonal.Sigmas(np.array(sigmas.odometry))
        huber = models.Robust.Create(
            models.mEstimator.Huber.Create(1.345), models.Isotropic.Sigma(1, sigmas.range)
        )
        self.anchor = gtsam.PriorFactorPose2(X(0), self.poses[0], models.Isotropic.Sigma(3, 1e-3))
        self.steps = [
            gtsam.BetweenFactorPose2(X(k), X(k + 1), one.between(two), odometry)
            for k, (one, two) in enumerate(pairwise(self.poses))
        ]
        self.ranges = [
            gtsam.RangeFactor2D(X(k), L(beacon), distance, huber)
            for k, beacon, distance in zip(
                self.at, log.beacons.tolist(), log.ranges.tolist(), strict=True
            )
        ]

    def start(self, poses: int, ranges: int) -> tuple[gtsam.NonlinearFactorGraph, gtsam.Values]:
        """The graph of the first so many poses and ranges, and its first guess."""
        graph = gtsam.NonlinearFactorGraph()
        values = gtsam.Values()
        log = self.log
        for factor in [self.anchor, *self.steps[: poses - 1], *self.ranges[:ranges]]:
            graph.add(factor)
        for k, pose in enumerate(self.poses[:poses]):
            values.insert(X(k), pose)
        for beacon in np.unique(log.beacons[:ranges]).tolist():
            own = np.flatnonzero(log.beacons[:ranges] == beacon)
            xy = log.odometry[np.take(self.at, own), :2]
            terms = np.column_stack([-2 * xy, np.ones(len(xy))])
            lifted = log.ranges[own] ** 2 - (xy**2).sum(axis=1)
            values.insert(L(beacon), np.linalg.lstsq(terms, lifted, rcond=None)[0][:2])
        return graph, values


def batch(log: RangeLog, sigmas: Sigmas) -> Callable[[], tuple[Array, float]]:
    """A run of Levenberg-Marquardt that gives the poses, and the time of `optimize()` alone."""
    graph, values = Problem(log, sigmas).start(len(log.odometry), len(log.ranges))

    def run() -> tuple[Array, float]:
        optimizer = gtsam.LevenbergMarquardtOptimizer(graph, values)
        started = perf_counter()
        result = optimizer.optimize()
        seconds = perf_counter() - started
        return gtsam.utilities.extractPose2(result), seconds

    return run


def incremental(log: RangeLog, sigmas: Sigmas) -> tuple[Array, Array, float]:
    """iSAM2, updated at every range after the first tenth: stamps, poses, and time spent in it."""
    problem, first = Problem(log, sigmas), len(log.ranges) // 10
    known = problem.at[first]
    graph, values = problem.start(known + 1, first + 1)
    isam = gtsam.ISAM2()
    isam.update(graph, gtsam.LevenbergMarquardtOptimizer(graph, values).optimize())
    pose = isam.calculateEstimatePose2(X(known))
    poses = []
    seconds = 0.0
    for k, reading in zip(problem.at[first + 1 :], problem.ranges[first + 1 :], strict=True):
        graph, values = gtsam.NonlinearFactorGraph(), gtsam.Values()
        for step in range(known, k):
            pose = pose.compose(problem.steps[step].measured())
            graph.add(problem.steps[step])
            values.insert(X(step + 1), pose)
        graph.add(reading)
        started = perf_counter()
        isam.update(graph, values)
        pose, known = isam.calculateEstimatePose2(X(k)), k
        seconds += perf_counter() - started
        poses.append((pose.x(), pose.y(), pose.theta()))
    return log.odometry_times[problem.at[first + 1 :]], np.array(poses), seconds
