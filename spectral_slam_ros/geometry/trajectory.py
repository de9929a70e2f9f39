"""A path through the plane: dead reckoning, or an estimate bent from it."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import Motion, heading, points, wrap

RECENT_STEPS = 100
NUDGE = 0.2  # metres; no shorter step is a reset


def is_reset(
    length: float,
    duration: float,
    xy: complex,
    yaw: float,
    lengths: Collection[float],
    durations: Collection[float],
) -> bool:
    """Whether an odometry step to this pose is a reset or a glitch, given the steps before it."""
    if length <= NUDGE or not len(lengths):
        return False
    # The third longest, so that a glitch and its return do not hide the next one.
    long = sorted(lengths)[-min(3, len(lengths))]
    if abs(xy) <= long + 1e-6 and abs(yaw) < 0.5 and length > NUDGE + 2 * long:
        return bool(duration < 2 * max(durations) or length > 5 * duration)
    speed = sum(lengths) / sum(durations)
    return bool(length > NUDGE + 3 * long + (5 + 3 * speed) * duration)


@dataclass(frozen=True)
class Path:
    times: Array  # (T,)
    xy: Array  # (T,) complex
    yaw: Array  # (T,) unwrapped

    @staticmethod
    def from_odometry(times: Array, poses: Array) -> "Path":
        """Dead reckoning, carried on across odometry resets as if the robot had paused."""
        reported = Path(times, points(poses), poses[:, 2])
        steps, turns = reported.steps(), wrap(np.diff(reported.yaw))
        lengths = abs(steps)
        durations = np.diff(times)
        smooth = np.ones(len(steps), bool)
        # Only a step that stands out from one of the three before it needs a closer look.
        shortest = np.minimum.reduce([np.roll(lengths, back) for back in (1, 2, 3)])
        for k in np.flatnonzero(lengths > NUDGE + 2 * shortest).tolist():
            recent, after = slice(max(k - RECENT_STEPS, 0), k), reported[k + 1]
            before = lengths[recent].tolist(), durations[recent].tolist()
            smooth[k] = not is_reset(
                lengths[k], durations[k], after.xy.item(), after.yaw.item(), *before
            )
        return reported._integrated(steps * smooth, turns * smooth)

    @staticmethod
    def joined(paths: Sequence["Path"]) -> "Path":
        """Paths that follow each other, as one. Where two share a time, the earlier has it."""
        times, xy, yaw = (np.concatenate(v) for v in zip(*map(astuple, paths), strict=True))
        return Path(times, xy, yaw)[np.unique(times, return_index=True)[1]]

    def __getitem__(self, index: Any) -> "Path":
        return Path(self.times[index], self.xy[index], self.yaw[index])

    @cached_property
    def travel(self) -> Array:
        """Distance driven up to each pose."""
        return np.append(0, np.cumsum(abs(np.diff(self.xy))))

    def travel_at(self, times: Array) -> Array:
        return np.interp(times, self.times, self.travel)

    def steps(self) -> Array:
        """Each displacement as the robot saw it: forward + i left."""
        return np.diff(self.xy) * heading(-self.yaw[:-1])

    def at(self, times: Array) -> "Path":
        xy, yaw = (np.interp(times, self.times, values) for values in (self.xy, self.yaw))
        return Path(times, xy, yaw)

    def spanning(self, times: Array) -> "Path":
        """The least stretch that holds some sorted times."""
        first, last = np.searchsorted(self.times, times[[0, -1]])
        return self[max(first - 1, 0) : last + 1]

    def moved(self, motion: Motion) -> "Path":
        return replace(self, xy=motion(self.xy), yaw=self.yaw + motion.turn)

    def onto(self, other: "Path") -> Motion:
        """The motion that makes this path pass through another's first pose."""
        own = self.at(other.times[:1])
        return Motion.between(own.xy[0], own.yaw[0], other.xy[0], other.yaw[0])

    def without_bias(self, gyro_bias: float) -> "Path":
        turns = np.diff(self.yaw) - gyro_bias * np.diff(self.times)
        return self._integrated(self.steps(), turns)

    def drift_from(self, poses: "Path") -> float:
        """The gyro bias that takes some poses' headings to this path's."""
        first, last = self.at(poses.times[[0, -1]]).yaw - poses.yaw[[0, -1]]
        return float((last - first) / np.ptp(poses.times))

    def through(self, anchors: "Path") -> "Path":
        """This path, bent to pass through some poses: their corrections are blended in time."""
        own = self.at(anchors.times)
        twist = np.interp(self.times, anchors.times, np.unwrap(anchors.yaw - own.yaw))
        steps = np.diff(self.xy) * heading((twist[1:] + twist[:-1]) / 2)
        bent = np.append(0, np.cumsum(steps))
        # What the turn leaves unexplained is shared out by distance, so a robot at rest stays put.
        progress = self.travel + 1e-3 * np.linspace(0, self.travel[-1] + 1e-9, len(self.times))
        gaps = anchors.xy - np.interp(anchors.times, self.times, bent)
        marks = np.interp(anchors.times, self.times, progress)
        return Path(self.times, bent + np.interp(progress, marks, gaps), self.yaw + twist)

    def _integrated(self, steps: Array, turns: Array) -> "Path":
        yaw = self.yaw[0] + np.append(0, np.cumsum(turns))
        xy = self.xy[0] + np.append(0, np.cumsum(steps * heading(yaw[:-1])))
        return Path(self.times, xy, yaw)
