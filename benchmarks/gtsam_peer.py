"""GTSAM on as many keyframes as we use: compounded odometry between them, and Huber ranges.

It starts from dead reckoning and multilaterated beacons. Unlike us, it is told the noise levels.
"""

from dataclasses import dataclass
from time import perf_counter
from typing import NamedTuple

import gtsam
import numpy as np
from gtsam import Pose2, noiseModel
from gtsam.symbol_shorthand import L

from spectral_slam_ros import RangeLog
from spectral_slam_ros.arrays import Array

RANGES_PER_KEYFRAME = 10
MIN_KEYFRAMES = 30


@dataclass(frozen=True)
class Sigmas:
    step: float  # of one odometry step, on each axis
    turn: float  # likewise
    range: float


class Estimate(NamedTuple):
    times: Array
    poses: Array
    optimizer_seconds: float


def batch(log: RangeLog, sigmas: Sigmas) -> Estimate:
    """Levenberg-Marquardt. Each pose blends the dead reckoning from the keyframes either side."""
    problem = Problem(log, sigmas)
    times, keyframes = log.odometry_times, problem.keyframes
    graph, guess = problem.up_to(len(keyframes) - 1)
    started = perf_counter()
    result = optimize(graph, guess)
    seconds = perf_counter() - started

    solved = gtsam.utilities.extractPose2(result)
    place = np.interp(times, times[keyframes], np.arange(len(keyframes)))
    before = np.minimum(place.astype(int), len(keyframes) - 2)
    forward, backward = (
        compose(solved[k], between(log.odometry[keyframes[k]], log.odometry))
        for k in (before, before + 1)
    )
    gap = (place - before)[:, None] * between(forward, backward)
    return Estimate(times, compose(forward, gap), seconds)


def incremental(log: RangeLog, sigmas: Sigmas) -> Estimate:
    """iSAM2, updated at each keyframe after a batch solve of the first tenth.

    Each pose is dead-reckoned from the latest keyframe, as that was estimated on its arrival.
    Every beacon must be heard in the first tenth.
    """
    problem = Problem(log, sigmas)
    keyframes = problem.keyframes
    first = len(keyframes) // 10
    graph, guess = problem.up_to(first)
    params = gtsam.ISAM2Params()
    params.setRelinearizeThreshold(1.0)  # to relinearize a beacon is to redo the whole tree
    isam = gtsam.ISAM2(params)
    started = perf_counter()
    isam.update(graph, optimize(graph, guess))
    latest = [isam.calculateEstimatePose2(first)]
    seconds = perf_counter() - started
    for k in range(first + 1, len(keyframes)):
        graph, guess = gtsam.NonlinearFactorGraph(), gtsam.Values()
        for factor in problem.arriving(k):
            graph.add(factor)
        guess.insert(k, latest[-1].compose(problem.odometry[k].measured()))
        started = perf_counter()
        isam.update(graph, guess)
        latest.append(isam.calculateEstimatePose2(k))
        seconds += perf_counter() - started

    solved = np.array([(pose.x(), pose.y(), pose.theta()) for pose in latest])
    stamps = np.arange(keyframes[first], len(log.odometry))
    last = np.searchsorted(keyframes, stamps, "right") - 1
    since = between(log.odometry[keyframes[last]], log.odometry[stamps])
    return Estimate(log.odometry_times[stamps], compose(solved[last - first], since), seconds)


class Problem:
    """The factors. Keyframe k has the key k, and each range hangs from its nearest keyframe."""

    def __init__(self, log: RangeLog, sigmas: Sigmas) -> None:
        self.log = log
        self.keyframes = choose_keyframes(log)
        self.poses = log.odometry[self.keyframes]
        times = log.odometry_times[self.keyframes]

        motions = between(self.poses[:-1], self.poses[1:]).tolist()
        covariances = compound(log.odometry, self.keyframes, sigmas)
        anchor = noiseModel.Isotropic.Sigma(3, sigmas.step)
        self.odometry = [gtsam.PriorFactorPose2(0, Pose2(*self.poses[0]), anchor)] + [
            gtsam.BetweenFactorPose2(k, k + 1, Pose2(*motion), noiseModel.Gaussian.Covariance(cov))
            for k, (motion, cov) in enumerate(zip(motions, covariances, strict=True))
        ]

        x, y = (np.interp(log.range_times, log.odometry_times, axis) for axis in log.odometry.T[:2])
        self.tags = np.column_stack([x, y, np.zeros(len(x))])
        nearest = np.searchsorted((times[1:] + times[:-1]) / 2, log.range_times)
        offsets = between(self.poses[nearest], self.tags)
        huber = noiseModel.Robust.Create(
            noiseModel.mEstimator.Huber.Create(1.345), noiseModel.Isotropic.Sigma(1, sigmas.range)
        )
        columns = nearest, L(0) + log.beacons, log.ranges, offsets
        self.ranges = [
            gtsam.RangeFactorWithTransform2D(k, beacon, distance, huber, Pose2(*offset))
            for k, beacon, distance, offset in zip(*(c.tolist() for c in columns), strict=True)
        ]
        self.heard = np.searchsorted(log.range_times, times, "right")  # by each keyframe's time

    def arriving(self, k: int) -> list[gtsam.NonlinearFactor]:
        """The factors that are new at keyframe k."""
        return [self.odometry[k], *self.ranges[self.heard[k - 1] : self.heard[k]]]

    def up_to(self, k: int) -> tuple[gtsam.NonlinearFactorGraph, gtsam.Values]:
        """The graph as it stands at keyframe k, and its first guess."""
        graph, guess = gtsam.NonlinearFactorGraph(), gtsam.Values()
        for factor in self.odometry[: k + 1] + self.ranges[: self.heard[k]]:
            graph.add(factor)
        for key, pose in enumerate(self.poses[: k + 1].tolist()):
            guess.insert(key, Pose2(*pose))
        beacons = self.log.beacons[: self.heard[k]]
        for beacon in np.unique(beacons).tolist():
            own = np.flatnonzero(beacons == beacon)
            guess.insert(L(beacon), multilaterate(self.tags[own, :2], self.log.ranges[own]))
        return graph, guess


def optimize(graph: gtsam.NonlinearFactorGraph, guess: gtsam.Values) -> gtsam.Values:
    params = gtsam.LevenbergMarquardtParams()
    params.setOrdering(gtsam.Ordering.NaturalNonlinearFactorGraph(graph))  # the chain, then beacons
    params.setRelativeErrorTol(1e-3)  # the default's further steps gain nothing
    return gtsam.LevenbergMarquardtOptimizer(graph, guess, params).optimize()


def choose_keyframes(log: RangeLog) -> Array:
    """Indices of odometry stamps, spread as ours are: half by range count and half by distance."""
    count = min(max(len(log.ranges) // RANGES_PER_KEYFRAME, MIN_KEYFRAMES), len(log.odometry))
    travel = np.append(0, np.cumsum(np.hypot(*np.diff(log.odometry[:, :2], axis=0).T)))
    heard = np.searchsorted(log.range_times, log.odometry_times)
    progress = heard / len(log.ranges) + travel / travel[-1]
    picks = np.searchsorted(progress, np.linspace(0, progress[-1], count)[1:-1])
    return np.unique([0, *picks, len(progress) - 1])


def compound(odometry: Array, keyframes: Array, sigmas: Sigmas) -> Array:
    """The covariance of each motion between keyframes, in the frame of its end: (K - 1, 3, 3)."""
    ends = np.repeat(keyframes[1:], np.diff(keyframes))
    x, y, _ = between(odometry[ends], odometry[1:]).T
    swing = sigmas.turn * np.column_stack([y, -x, np.ones(len(x))])  # of the end, by a step's turn
    steps = swing[:, :, None] * swing[:, None, :] + np.diag([sigmas.step**2, sigmas.step**2, 0])
    return np.add.reduceat(steps, keyframes[:-1])


def multilaterate(places: Array, ranges: Array) -> Array:
    terms = np.column_stack([-2 * places, np.ones(len(places))])
    return np.linalg.lstsq(terms, ranges**2 - (places**2).sum(axis=1), rcond=None)[0][:2]


def between(a: Array, b: Array) -> Array:
    """`Pose2.between`, on rows of x, y, yaw."""
    x, y, yaw = (b - a).T
    cos, sin = np.cos(a[:, 2]), np.sin(a[:, 2])
    wrapped = (yaw + np.pi) % (2 * np.pi) - np.pi
    return np.column_stack([cos * x + sin * y, cos * y - sin * x, wrapped])


def compose(a: Array, b: Array) -> Array:
    """`Pose2.compose`, likewise."""
    x, y, yaw = b.T
    cos, sin = np.cos(a[:, 2]), np.sin(a[:, 2])
    return a + np.column_stack([cos * x - sin * y, sin * x + cos * y, yaw])
