"""Odometry messages as motions, carried on across resets and held at rest."""

import math
from collections import deque
from operator import add, sub
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.geometry.vectors import Vector, rotate, wrap
from spectral_slam_ros.slam.data.odometry import (
    NUDGE,
    RECENT_STEPS,
    REST_SPAN,
    Increment,
    interpolation_variance,
    is_reset,
    is_rest,
)
from spectral_slam_ros.slam.models.belief import Belief
from spectral_slam_ros.slam.online.ekf import Motion


class Pose(NamedTuple):
    time: float
    position: list[float]  # x, y and z
    yaw: float
    roll: float = 0.0
    pitch: float = 0.0

    def increment_to(self, other: "Pose", velocity: Vector, rest: bool = False) -> Increment:
        back = math.cos(self.yaw), -math.sin(self.yaw)
        shift = rotate([*map(sub, other.position, self.position)], *back)
        turn, duration = other.yaw - self.yaw, other.time - self.time
        return Increment.step(shift, turn, duration, rotate(velocity, *back), rest)


class Pace:
    """For a tag without odometry, how far it has come: in steps that noise alone does not make."""

    def __init__(self) -> None:
        self._travel = 0.0
        self._spot: list[float] = []

    def travel(self, belief: Belief | None) -> float:
        if belief is None:
            self._travel += 0.01  # it may be moving, so no range is spare
            return self._travel
        here = belief.position[:2].tolist()
        if not self._spot or math.dist(here, self._spot) > 2 * belief.noise.total:
            self._travel, self._spot = self._travel + min(2 * belief.noise.total, NUDGE), here
        return self._travel


class Odometer:
    def __init__(self) -> None:
        self.reported: Pose | None = None  # the latest odometry, as it came
        self.reckoned = Pose(0.0, [], 0.0)  # and carried on across resets
        self.resets = 0
        self.travel = 0.0
        self.resting = False
        self._lowest = self._highest = 0.0  # z
        self._lengths: deque[float] = deque(maxlen=RECENT_STEPS)
        self._durations: deque[float] = deque(maxlen=RECENT_STEPS)
        self._velocity = [0.0] * 3
        self._velocity_change = 0.0  # how much the velocity changed at the last step
        self._recent: deque[Pose] = deque()  # over the last REST_SPAN, with the yaw as it came

    @property
    def period(self) -> float:
        """Of the last step; infinite until there is one."""
        return self._durations[-1] if self._durations else math.inf

    @property
    def climb(self) -> float:
        return self._highest - self._lowest

    def continues(self, pose: Pose) -> bool:
        """Whether a pose is within a few of the recent steps of the last one."""
        assert self.reported
        reach = 3 * max(self._lengths, default=0.0) + 0.01
        turn = abs(wrap(pose.yaw - self.reported.yaw))
        return bool(math.dist(pose.position, self.reported.position) < reach and turn < 0.5)

    def advance(self, now: Pose) -> Motion:
        last, self.reported = self.reported, now
        if last is None:
            self.reckoned = now
            self._lowest = self._highest = now.position[2]
            self._recent.append(now)
            return Motion(now.increment_to(now, self._velocity))
        turned = Pose(now.time, now.position, last.yaw + wrap(now.yaw - last.yaw))
        step = last.increment_to(turned, self._velocity)
        length, duration, unseen = step.distance, step.duration, 0.0
        if length > NUDGE and is_reset(
            length, duration, [*now.position, now.yaw], self._lengths, self._durations
        ):
            step = last.increment_to(last._replace(time=now.time), self._velocity)
            unseen = float(np.median(self._lengths)) ** 2
            self.resets += 1
        self.travel += step.distance
        self._lengths.append(length)
        self._durations.append(duration)

        _, position, yaw, roll, _ = self.reckoned
        shift = rotate(step.displacement, math.cos(yaw), math.sin(yaw))
        position = [*map(add, position, shift)]
        step = self._held(step, Pose(now.time, position, self._recent[-1].yaw + step.turn))
        if shift[2]:
            self._lowest, self._highest = (
                min(self._lowest, position[2]),
                max(self._highest, position[2]),
            )
        roll += wrap(now.roll - roll)  # a frame that is upside down rolls about pi
        self.reckoned = Pose(now.time, position, yaw + step.turn, roll, now.pitch)
        velocity = [part / duration for part in shift]
        change = min(math.dist(velocity, self._velocity), 3 * length / duration)
        # A turn within the step hides a swerve too.
        self._velocity_change = change + step.distance * abs(step.turn) / duration
        self._velocity = velocity
        return Motion(step, unseen)

    def interpolation_variance(self, time: float, sharing: int) -> float:
        """The next step is not known yet, so it is taken to swerve as much as the last did."""
        age, swerve = self.reckoned.time - time, self._velocity_change
        since = max(self._durations[-1] - age, 0)
        return float(interpolation_variance(swerve * since, swerve * age, sharing))

    def _held(self, step: Increment, end: Pose) -> Increment:
        """The step, less the gyro's drift if the robot is at rest."""
        recent = self._recent
        recent.append(end)
        while recent[1].time <= end.time - REST_SPAN:
            recent.popleft()
        rate = (end.yaw - recent[0].yaw) / (end.time - recent[0].time)
        self.resting = is_rest(math.dist(end.position, recent[0].position), rate)
        if not self.resting:
            return step
        turn = step.turn - rate * step.duration
        return Increment.step(step.displacement, turn, step.duration, step.velocity, rest=True)
