"""A scripted robot in a hall with eight beacons, for the situations of a working day."""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spectral_slam_ros import BeaconMap, RangeLog, solve
from spectral_slam_ros.geometry.vectors import wrap
from spectral_slam_ros.slam.data.beacon_map import Beacon

PERIOD = 0.1  # seconds
RANGES_PER_STEP = 2
BEACONS = {
    f"B{k}": place
    for k, place in enumerate(
        [0, 14 - 1j, 30 + 0.5j, 31 + 11j, 29 + 20j, 16 + 21j, -1 + 19j, -1 + 9j]
    )
}


class Step(NamedTuple):
    stamp: float
    odometry: tuple[float, float, float]
    ranges: list[tuple[float, str, float, str]]  # stamp, beacon, range, tag
    xy: complex  # the truth, as is the yaw
    yaw: float


@dataclass
class Robot:
    """Each action yields its steps. The fields may be changed between actions."""

    seed: int = 0
    xy: complex = 10 + 8j
    yaw: float = 0.7
    tags: dict[str, complex] = field(default_factory=lambda: {"": 0j})
    wheel_scale: float = 1.0
    gyro_bias: float = 0.002
    range_delay: float = 0.0
    stamp: float = 1000.0
    blocked: dict[str, float] = field(default_factory=dict)  # how much too long each reads

    def __post_init__(self) -> None:
        self._rng = np.random.default_rng(self.seed)
        self._count = 0
        self._past = [(self.xy, self.yaw)] * 10
        self.reboot()

    def reboot(self) -> None:
        self._odometry, self._odometry_yaw = 0j, 0.0

    def drive(self, seconds: float, speed: float = 1.0) -> Iterator[Step]:
        """From one random place to the next."""
        goal = self.xy
        for _ in range(round(seconds / PERIOD)):
            if abs(goal - self.xy) < 1.5:
                goal = complex(self._rng.uniform(4, 26), self._rng.uniform(4, 16))
            bearing = wrap(cmath.phase(goal - self.xy) - self.yaw)
            yield self._step(
                speed * PERIOD, float(np.clip(bearing, -speed * PERIOD, speed * PERIOD))
            )

    def park(self, seconds: float) -> Iterator[Step]:
        return (self._step(0.0, 0.0) for _ in range(round(seconds / PERIOD)))

    def turn(self, seconds: float, rate: float = 0.5) -> Iterator[Step]:
        return (self._step(0.0, rate * PERIOD) for _ in range(round(seconds / PERIOD)))

    def spin_wheels(self, seconds: float, speed: float = 0.5) -> Iterator[Step]:
        return (self._step(0.0, 0.0, speed * PERIOD) for _ in range(round(seconds / PERIOD)))

    def shove(self, sideways: float) -> Iterator[Step]:
        for _ in range(5):
            self.xy += cmath.rect(sideways / 5, self.yaw + math.pi / 2)
            yield self._step(0.0, 0.0)

    def _step(self, forward: float, turn: float, slip: float = 0.0) -> Step:
        noise = self._rng.normal(size=3 + RANGES_PER_STEP).tolist()
        self.xy += cmath.rect(forward, self.yaw + turn / 2)
        self.yaw, self.stamp = self.yaw + turn, self.stamp + PERIOD
        felt = turn + self.gyro_bias * PERIOD + 0.001 * noise[2]
        rolled = forward * self.wheel_scale + slip + 0.006 * forward**0.5 * complex(*noise[:2])
        self._odometry += rolled * cmath.rect(1, self._odometry_yaw + felt / 2)
        self._odometry_yaw += felt
        self._past = [*self._past[1:], (self.xy, self.yaw)]
        xy, yaw = self._past[-1 - round(self.range_delay / PERIOD)]
        ranges, beacons, tags = [], [*BEACONS.items()], [*self.tags.items()]
        for error in noise[3:]:
            self._count += 1
            name, place = beacons[self._count % len(beacons)]
            tag, arm = tags[self._count // len(beacons) % len(tags)]
            distance = abs(xy + arm * cmath.rect(1, yaw) - place) + 0.05 * error
            ranges.append((self.stamp, name, distance + self.blocked.get(name, 0.0), tag))
        odometry = self._odometry.real, self._odometry.imag, wrap(self._odometry_yaw)
        return Step(self.stamp, odometry, ranges, self.xy, self.yaw)


def log_of(steps: list[Step]) -> RangeLog:
    times, ids, ranges, tags = zip(*(each for step in steps for each in step.ranges), strict=True)
    odometry = [step.stamp for step in steps], [step.odometry for step in steps]
    return RangeLog.of(times, ids, ranges, *odometry, tags=tags)


def site_map(robot: Robot | None = None) -> BeaconMap:
    """As a robot maps it in five minutes. Two beacons put it in the truth's frame."""
    survey = {name: Beacon(BEACONS[name].real, BEACONS[name].imag) for name in ("B0", "B4")}
    return solve(log_of([*(robot or Robot(seed=99)).drive(300)]), known=BeaconMap(survey)).map
