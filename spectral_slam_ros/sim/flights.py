"""Drones and hand-held tags among radio beacons: their logs, and the truth."""

from dataclasses import dataclass, replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.rotations import quaternion, tilted
from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate, interpolate
from spectral_slam_ros.geometry.vectors import norm, rotated
from spectral_slam_ros.sim.propagation import CORRELATION_LENGTH, WAVES
from spectral_slam_ros.slam.data.log import RangeLog, Truth

RATE = 20.0  # of the truth and the odometry
GRAVITY = 9.81


@dataclass(frozen=True)
class Flight:
    """A family of flights or walks in a hall, in metres, seconds and radians. A seed picks one."""

    duration: float = 120.0
    size: float = 12.0  # side of the square hall
    speed: float = 1.0
    lowest: float = 0.5  # of the path
    highest: float = 3.5
    beacons: int = 8  # on the walls, low and high in turn
    beacon_heights: tuple[float, float] = (0.3, 4.0)
    odometry: bool = False  # six degrees of freedom, as from a visual system
    drift: float = 0.02  # of its position in a metre, and a fifth of that of its yaw in a second
    level_odometry: bool = False  # wheels, which do not notice a ramp
    lever_arms: tuple[tuple[float, float, float], ...] = ((0.0, 0.0, 0.0),)
    arms_given: bool = False
    range_rate: float = 40.0  # of all links together
    range_noise: float = 0.05
    multipath: float = 0.0
    common_offset: float = 0.0
    outliers: float = 0.0  # share of ranges that are 1 to 15 m long


DRONE = Flight(odometry=True)
WALK = Flight(lowest=1.2, highest=1.2, beacon_heights=(2.0, 3.0), beacons=6)
THREE_TAGS = (0.3, 0.0, 0.0), (-0.15, 0.25, 0.0), (-0.15, -0.25, 0.0)
FLIGHTS = {
    "drone": DRONE,
    "drone with multipath": replace(DRONE, multipath=0.08, outliers=0.02, common_offset=0.3),
    "drone with three tags": replace(DRONE, lever_arms=THREE_TAGS, beacons=4),
    "level drone": replace(DRONE, lowest=1.8, highest=2.2),
    "bare drone": Flight(),
    "bare drone with multipath": Flight(multipath=0.08, outliers=0.02),
    "bare drone under a ceiling": Flight(beacon_heights=(4.5, 4.5)),
    "walk": WALK,
    "walk with multipath": replace(WALK, multipath=0.08, outliers=0.02),
    "waving walk": replace(WALK, lowest=0.7, highest=1.9, beacon_heights=(0.3, 2.8)),
    "cart with three tags": replace(WALK, lever_arms=THREE_TAGS, range_rate=90),
    "wheels on ramps": replace(
        DRONE, level_odometry=True, lowest=0.0, highest=1.5, beacon_heights=(2.5, 4.0)
    ),
}


def fly(flight: Flight, seed: int) -> tuple[RangeLog, Truth]:
    rng = np.random.default_rng(seed)
    beacons, times = _beacons(flight, rng), np.arange(round(flight.duration * RATE) + 1) / RATE
    path, tilt = _path(flight, times, rng)

    stamps = np.arange(0.5, flight.duration * flight.range_rate) / flight.range_rate
    tags, heard = np.divmod(np.arange(len(stamps)), flight.beacons)
    tags %= len(flight.lever_arms)
    poses, arms = path.at(stamps), np.array(flight.lever_arms).T[:, tags]
    places = poses.positions + rotated(
        np.array(tilted(arms, *interpolate(stamps, times, tilt))), poses.yaw
    )
    ranges = norm(places - beacons[:, heard]) + _errors(flight, places, heard, rng)

    ids = np.array([f"B{index}" for index in range(flight.beacons)])
    names = np.array([f"T{index}" for index in range(len(flight.lever_arms))])
    log = RangeLog.of(
        stamps,
        ids[heard],
        ranges,
        times,
        _odometry(flight, path, tilt, rng),
        tags=names[tags] if len(names) > 1 else None,
        lever_arms=dict(zip(names.tolist(), flight.lever_arms, strict=True))
        if flight.arms_given
        else None,
    )
    return log if flight.odometry else log.without_odometry(), Truth(
        *(times, path.positions[:2].T, dict(zip(ids.tolist(), beacons[:2].T, strict=True))),
        z=path.positions[2],
        yaw=path.yaw,
        heights=dict(zip(ids.tolist(), beacons[2].tolist(), strict=True)),
    )


def _beacons(flight: Flight, rng: np.random.Generator) -> Array:
    each = np.arange(flight.beacons)
    angles = 2 * np.pi * (each + 0.6 * rng.random(len(each))) / len(each)
    rays = np.array([np.cos(angles), np.sin(angles)])
    heights = np.array(flight.beacon_heights)[each % 2] + rng.normal(0, 0.05, len(each))
    return np.vstack([rays / abs(rays).max(axis=0) * flight.size / 2, heights])


def _path(flight: Flight, times: Array, rng: np.random.Generator) -> tuple[Trajectory, Array]:
    """Each coordinate a sum of sines, as is the yaw. A drone leans into its acceleration."""
    reach = 0.4 * flight.size
    rates = (
        rng.uniform(0.5, 2.2, (4, 3, 1))
        * flight.speed
        / reach
        * np.array([1, 1, 1.3, 1])[:, None, None]
    )
    x, y, z, turn = np.sin(rates * times + rng.uniform(0, 2 * np.pi, rates.shape)).sum(axis=1) / 2.5
    z = flight.lowest + (flight.highest - flight.lowest) * (z - z.min()) / np.ptp(z)
    positions, yaw = np.array([reach * x, reach * y, z]), 3 * turn
    if not flight.odometry or flight.level_odometry:
        return Trajectory(times, positions, yaw), np.zeros((2, len(times)))
    ahead, left, _ = rotated(
        np.gradient(np.gradient(positions, times, axis=1), times, axis=1), -yaw
    )
    return Trajectory(times, positions, yaw), np.array([-left, ahead]) / GRAVITY


def _odometry(flight: Flight, path: Trajectory, tilt: Array, rng: np.random.Generator) -> Array:
    steps, turns = path.steps(), np.diff(path.yaw)
    steps = steps + rng.normal(0, flight.drift, steps.shape) * np.sqrt(norm(steps))
    yaw = accumulate(turns + rng.normal(0, flight.drift / 5 / RATE**0.5, len(turns)))
    x, y, z = accumulate(rotated(steps, yaw[:-1]))
    if flight.level_odometry:
        return np.column_stack([x, y, yaw])
    return np.column_stack([x, y, z, *quaternion(tilt[0], tilt[1], yaw)])


def _errors(flight: Flight, places: Array, heard: Array, rng: np.random.Generator) -> Array:
    errors = flight.common_offset + rng.normal(0, flight.range_noise, len(heard))
    for _ in range(WAVES):  # random Fourier features of a Gaussian field for each beacon
        wave = rng.normal(0, 1 / CORRELATION_LENGTH, (3, flight.beacons))[:, heard]
        phase = (wave * places).sum(axis=0) + rng.uniform(0, 2 * np.pi, flight.beacons)[heard]
        errors += flight.multipath * np.sqrt(2 / WAVES) * np.cos(phase)
    return errors + (rng.random(len(heard)) < flight.outliers) * rng.uniform(1, 15, len(heard))
