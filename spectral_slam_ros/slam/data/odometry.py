"""Odometry for the estimator: free of resets, held at rest, and preintegrated."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array, Numbers
from spectral_slam_ros.geometry.trajectory import Trajectory, accumulate
from spectral_slam_ros.geometry.vectors import Vector, cos_sin, norm, rotate, wrap
from spectral_slam_ros.memo import memoized
from spectral_slam_ros.slam.models.losses import robust_deviation

RECENT_STEPS = 100
REST_SPAN = 2.0  # seconds
VELOCITY_SPAN = 0.3  # seconds; about as long as ranges are late
NUDGE = 0.2  # metres; no shorter step is a reset


class Increment(NamedTuple):
    """The odometry from one time to another, which may be earlier. One, or an array of them."""

    displacement: Vector  # forward, left and up, as seen from the first pose
    turn: Numbers
    duration: Numbers
    moving: Numbers  # the part of the duration that was not spent at rest
    distance: Numbers  # along the path, and never negative
    # Means over the way, weighted by distance. They say how a calibration bends the displacement.
    mean_duration: Numbers
    mean_turn: Numbers
    mean_turn_rate: Numbers
    velocity: Vector  # shortly before its end, in the same frame

    @staticmethod
    def step(
        displacement: Vector, turn: float, duration: float, velocity: Vector, rest: bool = False
    ) -> "Increment":
        """One that is too short to have any inner structure."""
        moving = 0.0 if rest else duration
        means = moving / 2, turn / 2, turn / duration if duration else 0.0
        return Increment(
            displacement, turn, duration, moving, math.hypot(*displacement), *means, velocity
        )

    def shortened(self, seconds: float) -> "Increment":
        """To first order."""
        displacement = [
            x - seconds * v for x, v in zip(self.displacement, self.velocity, strict=True)
        ]
        return Increment(displacement, self.turn, self.duration - seconds, *self[3:])


class Preintegration:
    """Running integrals of the odometry, from which any increment follows by a subtraction."""

    def __init__(self, odometry: Trajectory) -> None:
        self._odometry, yaw, lengths = odometry, odometry.yaw, np.diff(odometry.travel)
        clock, durations = accumulate(moving_durations(odometry)), np.diff(odometry.times)
        steps = (clock[1:] + clock[:-1]) / 2, (yaw[1:] + yaw[:-1]) / 2, np.diff(yaw) / durations
        moments = accumulate(lengths * np.array(steps))
        self._table = np.vstack([clock, yaw, odometry.travel, moments, odometry.positions])

    def __call__(self, knots: Array, first: Numbers, ends: Array) -> Increment:
        """The increments from `knots[first]` to the times `ends`."""
        start, end = self._at(knots)[:, first], self._at(ends)
        moving, turn, travel, *_ = change = end - start
        means = change[3:6] / np.where(travel, travel, 1)
        means[:2] = (means[:2] - start[:2]) * (abs(travel) > 1e-9)
        velocity = (end[6:] - self._odometry.positions_at(ends - VELOCITY_SPAN)) / VELOCITY_SPAN
        back = cos_sin(-start[1])
        shift, velocity = rotate(change[6:], *back), rotate(velocity, *back)
        duration, (mean_duration, mean_turn, mean_rate) = ends - knots[first], means
        return Increment(
            shift,
            turn,
            duration,
            moving,
            abs(travel),
            mean_duration,
            mean_turn,
            mean_rate,
            velocity,
        )

    def _at(self, times: Array) -> Array:
        stamps = self._odometry.times
        step = np.searchsorted(stamps[1:-1], times)
        before, after = self._table.take(step, axis=1), self._table.take(step + 1, axis=1)
        return before + (times - stamps[step]) / (stamps[step + 1] - stamps[step]) * (
            after - before
        )


preintegrated = memoized(Preintegration)


def dead_reckoning(times: Array, poses: Array) -> Trajectory:
    """Reported poses (T, d + 1), carried on across resets as if the robot had paused."""
    reported = Trajectory.of(times, poses)
    steps, turns, durations = reported.steps(), wrap(np.diff(reported.yaw)), np.diff(times)
    lengths = norm(steps)
    smooth = np.ones(len(lengths), bool)
    # Only a step that stands out from one of the three before it needs a closer look.
    shortest = np.minimum.reduce([np.roll(lengths, back) for back in (1, 2, 3)])
    for k in np.flatnonzero(lengths > NUDGE + 2 * shortest).tolist():
        recent = slice(max(k - RECENT_STEPS, 0), k)
        before = lengths[recent].tolist(), durations[recent].tolist()
        smooth[k] = not is_reset(lengths[k], durations[k], poses[k + 1], *before)
    # Judging by the reported positions only postpones a rest that a reset falls in.
    rest, drift = _rests(Trajectory(times, reported.positions, accumulate(turns * smooth)))
    return reported.integrated(steps * smooth, turns * smooth - rest * drift * durations)


def is_rest(distance: Numbers, turn_rate: Numbers) -> Numbers:
    """Whether the odometry of the last `REST_SPAN` is a parked robot's, whose gyro may drift.

    Then that mean rate is taken off each turn, which holds the heading without losing the start of
    a real turn (a zero angular rate update).
    """
    return (distance < 0.005) & (abs(turn_rate) < 0.04)


@memoized
def moving_durations(odometry: Trajectory) -> Array:
    """Of each step; zero at rest."""
    return np.diff(odometry.times) * ~_rests(odometry)[0]


def _rests(odometry: Trajectory) -> tuple[Array, Array]:
    """Which steps end at rest, and the mean turn rate up to each."""
    times = odometry.times
    earlier = np.interp(times[1:] - REST_SPAN, times, np.arange(len(times))).astype(int)
    rates = (odometry.yaw[1:] - odometry.yaw[earlier]) / (times[1:] - times[earlier])
    return is_rest(
        norm(odometry.positions[:, 1:] - odometry.positions.take(earlier, axis=1)), rates
    ), rates


def is_reset(
    length: float,
    duration: float,
    pose: Vector,
    lengths: Collection[float],
    durations: Collection[float],
) -> bool:
    """Whether an odometry step to this pose is a reset or a glitch, given the steps before it."""
    if length <= NUDGE or not len(lengths):
        return False
    # The third longest, so that a glitch and its return do not hide the next one.
    long = sorted(lengths)[-min(3, len(lengths))]
    if norm(pose[:-1]) <= long + 1e-6 and abs(pose[-1]) < 0.5 and length > NUDGE + 2 * long:
        return bool(duration < 2 * max(durations) or length > 5 * duration)
    speed = sum(lengths) / sum(durations)
    return bool(length > NUDGE + 3 * long + (5 + 3 * speed) * duration)


@memoized
def heading_jitter(odometry: Trajectory) -> float:
    """The heading's noise, in rad / sqrt(s), if none of its roughness is steering."""
    durations = np.diff(odometry.times)
    changes = np.diff(np.diff(odometry.yaw) / durations) * np.sqrt(durations[1:] / 2)
    return robust_deviation(changes[moving_durations(odometry)[1:] > 0])


def interpolation_variance(from_start: Numbers, from_end: Numbers, sharing: Numbers) -> Numbers:
    """Of a position interpolated within an odometry step.

    The robot may have kept to the previous step's velocity, or already to the next one's. The
    arguments say how far from the straight line either would put it. That is negligible at
    10 Hz; with slow odometry it leaves the weight to the ranges near a stamp. The error is
    common to all the ranges `sharing` the step, so it must not average away.
    """
    return (from_start * from_end / (from_start + from_end + 1e-300)) ** 2 * sharing / 10


def interpolation_variances(odometry: Trajectory, times: Array) -> Array:
    """The same for each of some sorted times."""
    stamps, steps = odometry.times, np.diff(odometry.positions)
    step = np.searchsorted(stamps[1:], times)
    changes = norm(np.diff(steps / np.diff(stamps)))
    changes = np.concatenate([changes[:1], changes, changes[-1:]])
    # Bursts of stamps make velocities absurd. The steps' lengths still bound the error.
    bound = np.convolve(np.diff(odometry.travel), np.ones(3))[1:-1][step]
    from_start = np.minimum(changes[step] * (times - stamps[step]), bound)
    from_end = np.minimum(changes[step + 1] * (stamps[step + 1] - times), bound)
    return interpolation_variance(from_start, from_end, np.bincount(step)[step])
