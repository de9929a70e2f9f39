"""What a user with a survey would run on a drone or a bare tag. Noise levels are given to both."""

from time import perf_counter
from typing import NamedTuple

import gtsam
import numpy as np
from gtsam import noiseModel
from gtsam.symbol_shorthand import L
from scipy.spatial.transform import Rotation

from benchmarks.gtsam_peer import choose_keyframes, optimize
from spectral_slam_ros import RangeLog
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import interpolate
from spectral_slam_ros.geometry.transform import align
from spectral_slam_ros.linalg.runs import Runs

PERIOD = 0.2  # seconds between two positions
RANGE_NOISE = 0.1
HUBER = noiseModel.Robust.Create(
    noiseModel.mEstimator.Huber.Create(1.345), noiseModel.Isotropic.Sigma(1, RANGE_NOISE)
)


class Track(NamedTuple):
    times: Array
    positions: Array  # (T, 3)
    optimizer_seconds: float = np.nan


def epochs(log: RangeLog) -> tuple[Array, Array]:
    """Times (T,), and each beacon's median range (T, N) around them; NaN if it is not heard."""
    slots = np.round((log.range_times - log.range_times[0]) / PERIOD).astype(int)
    order = np.argsort(keys := slots * len(log.ids) + log.beacons, kind="stable")
    runs, table = Runs(keys[order]), np.full((slots[-1] + 1, len(log.ids)), np.nan)
    table.flat[runs.keys] = runs.median(log.ranges[order])
    return log.range_times[0] + PERIOD * np.arange(len(table)), table


def multilaterate(table: Array, beacons: Array) -> Array:
    """(T, 3) by damped Gauss-Newton from the linear solution. A gap takes the nearest ranges."""
    each = np.arange(len(table))
    ranges = np.array([np.interp(each, each[~np.isnan(r)], r[~np.isnan(r)]) for r in table.T]).T
    local = beacons - beacons.mean(axis=0)
    points = ((local**2).sum(axis=1) - ranges**2) / 2 @ np.linalg.pinv(local, 0.1).T
    points[:, 2] -= 0.1  # off the beacons' plane
    for _ in range(6):
        sights = points[:, None] - local
        lengths = np.linalg.norm(sights, axis=2)
        sights /= lengths[..., None]
        normal = sights.transpose(0, 2, 1) @ sights + 0.1 / lengths.mean() ** 2 * np.eye(3)
        pull = np.einsum("tni,tn->ti", sights, (ranges - lengths).clip(-1, 1))
        points += np.linalg.solve(normal, pull[..., None])[..., 0].clip(-1, 1)
    return points + beacons.mean(axis=0)


def kalman(log: RangeLog, beacons: Array, acceleration: float) -> Track:
    """Multilateration, then a constant-velocity Kalman filter that distrusts a gross outlier."""
    times, table = epochs(log)
    fixes = multilaterate(table, beacons)
    advance = np.kron([[1, PERIOD], [0, 1]], np.eye(3))
    jolt = np.kron([[PERIOD**3 / 3, PERIOD**2 / 2], [PERIOD**2 / 2, PERIOD]], np.diag([1, 1, 0.25]))
    state, covariance, positions = np.append(fixes[0], [0, 0, 0]), np.eye(6), []
    for fix in fixes:
        state, covariance = (
            advance @ state,
            advance @ covariance @ advance.T + acceleration**2 * jolt,
        )
        sights = (fix - beacons) / np.linalg.norm(fix - beacons, axis=1, keepdims=True)
        noise = RANGE_NOISE**2 * np.linalg.inv(sights.T @ sights + 1e-4 * np.eye(3))
        innovation = fix - state[:3]
        surprise = innovation @ np.linalg.solve(covariance[:3, :3] + noise, innovation)
        gain = covariance[:, :3] @ np.linalg.inv(covariance[:3, :3] + noise * max(1, surprise / 11))
        state, covariance = state + gain @ innovation, covariance - gain @ covariance[:3]
        positions.append(state[:3])
    return Track(times, np.array(positions))


def smoother(log: RangeLog, beacons: Array, acceleration: float) -> Track:
    """GTSAM in 3-D from multilateration, on Huber ranges and the odometry or a prior on motion."""
    graph, guess = gtsam.NonlinearFactorGraph(), gtsam.Values()
    for index, place in enumerate(beacons):
        graph.add(gtsam.PriorFactorPoint3(L(index), place, noiseModel.Isotropic.Sigma(3, 1e-3)))
        guess.insert(L(index), place)
    build = _with_odometry if len(log.odometry) else _without_odometry
    times = build(log, beacons, acceleration, graph, guess)
    started = perf_counter()
    result = optimize(graph, guess)
    seconds = perf_counter() - started
    if len(log.odometry):
        return Track(times, gtsam.utilities.extractPose3(result)[:, 9:], seconds)
    return Track(times, gtsam.utilities.extractPoint3(result)[: len(times)], seconds)


def _without_odometry(
    log: RangeLog,
    beacons: Array,
    acceleration: float,
    graph: gtsam.NonlinearFactorGraph,
    guess: gtsam.Values,
) -> Array:
    times, table = epochs(log)
    fixes = multilaterate(table, beacons)
    for key, fix in enumerate(fixes):
        guess.insert(key, fix)
    for key, beacon in np.argwhere(~np.isnan(table)).tolist():
        graph.add(gtsam.RangeFactor3(key, L(beacon), table.item(key, beacon), HUBER))
    bend = noiseModel.Diagonal.Sigmas(acceleration * PERIOD**1.5 * np.array([1, 1, 0.5]))
    one, zeros = np.eye(3), gtsam.Values()
    for key in range(len(times)):
        zeros.insert(key, np.zeros(3))
    for key in range(1, len(times) - 1):
        second_difference = gtsam.JacobianFactor(
            key - 1, one, key, -2 * one, key + 1, one, np.zeros(3), bend
        )
        graph.add(gtsam.LinearContainerFactor(second_difference, zeros))
    return times


def _with_odometry(
    log: RangeLog,
    beacons: Array,
    drift: float,
    graph: gtsam.NonlinearFactorGraph,
    guess: gtsam.Values,
) -> Array:
    """All tags are taken to be at the body's origin, since nobody has given their lever arms."""
    keyframes, stamps = choose_keyframes(log), log.odometry_times
    positions, times = log.poses[:, :3], stamps[keyframes]
    turns = Rotation.from_euler("xyz", np.column_stack([log.off_plane[:, 1:], log.odometry[:, 2]]))
    poses = [
        gtsam.Pose3(gtsam.Rot3(r), p)
        for r, p in zip(turns[keyframes].as_matrix(), positions[keyframes], strict=True)
    ]
    epoch_times, table = epochs(log)
    onto = align(interpolate(epoch_times, stamps, positions.T), multilaterate(table, beacons).T)
    start = gtsam.Pose3(gtsam.Rot3(onto.rotation), onto.translation * [1, 1, 0])
    for key, pose in enumerate(poses):
        guess.insert(key, start.compose(pose))
    for key, duration in enumerate(np.diff(times).tolist()):
        sigmas = drift * duration**0.5 * np.array([0.002, 0.002, 0.01, 0.05, 0.05, 0.05])
        motion = poses[key].between(poses[key + 1])
        graph.add(
            gtsam.BetweenFactorPose3(key, key + 1, motion, noiseModel.Diagonal.Sigmas(sigmas))
        )
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, log.range_times)
    apart = interpolate(log.range_times, stamps, positions.T).T - positions[keyframes][nearest]
    offsets, level = turns[keyframes][nearest].inv().apply(apart), gtsam.Rot3()
    columns = nearest.tolist(), log.beacons.tolist(), log.ranges.tolist(), offsets
    for key, beacon, distance, offset in zip(*columns, strict=True):
        graph.add(
            gtsam.RangeFactorWithTransform3D(
                key, L(beacon), distance, HUBER, gtsam.Pose3(level, offset)
            )
        )
    return times
