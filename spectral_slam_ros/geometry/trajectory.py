"""Timed poses, each a position in d dimensions and a yaw."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.transform import Transform
from spectral_slam_ros.geometry.vectors import norm, rotated, within


@dataclass(frozen=True)
class Trajectory:
    times: Array  # (T,)
    positions: Array  # (d, T)
    yaw: Array  # (T,) unwrapped

    @staticmethod
    def of(times: Array, poses: Array) -> "Trajectory":
        """From rows (T, d + 1) of position and yaw."""
        columns = np.array(poses.T, float, order="C")
        return Trajectory(times, columns[:-1], columns[-1])

    @staticmethod
    def joined(parts: Sequence["Trajectory"]) -> "Trajectory":
        """In time order. Where two share a time, the earlier in the list has it."""
        times = np.concatenate([part.times for part in parts])
        poses = np.concatenate([part.poses for part in parts])
        return Trajectory.of(times, poses)[np.unique(times, return_index=True)[1]]

    def __reduce__(self) -> tuple[Any, ...]:
        """Without what has been cached on it."""
        return Trajectory, (self.times, self.positions, self.yaw)

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: Any) -> "Trajectory":
        return Trajectory(self.times[index], self.positions[:, index], self.yaw[index])

    @property
    def poses(self) -> Array:
        return np.column_stack([*self.positions, self.yaw])

    @property
    def xy(self) -> Array:
        """The horizontal positions as complex numbers."""
        return self.positions[0] + 1j * self.positions[1]

    @cached_property
    def travel(self) -> Array:
        """The path's length up to each pose."""
        return accumulate(norm(np.diff(self.positions)))

    def travel_at(self, times: Array) -> Array:
        return np.interp(times, self.times, self.travel)

    def steps(self) -> Array:
        """Each displacement (d, T - 1) in the frame of the pose before it: forward, left, up."""
        return rotated(np.diff(self.positions), -self.yaw[:-1])

    def positions_at(self, times: Array) -> Array:
        return interpolate(times, self.times, self.positions)

    def at(self, times: Array) -> "Trajectory":
        return Trajectory(times, self.positions_at(times), np.interp(times, self.times, self.yaw))

    def spanning(self, times: Array) -> "Trajectory":
        """The least stretch that holds some sorted times."""
        first, last = np.searchsorted(self.times, times[[0, -1]])
        return self[max(first - 1, 0) : last + 1]

    def within(self, dimension: int) -> "Trajectory":
        if dimension == len(self.positions):
            return self
        return Trajectory(self.times, within(self.positions, dimension), self.yaw)

    def scaled(self, factor: float) -> "Trajectory":
        return Trajectory(self.times, self.positions * factor, self.yaw)

    def moved(self, transform: Transform) -> "Trajectory":
        return Trajectory(self.times, transform(self.positions), transform.heading(self.yaw))

    def onto(self, other: "Trajectory") -> Transform:
        """The transform that makes this trajectory pass through another's first pose."""
        own = self.at(other.times[:1])
        return Transform.between(
            own.positions[:, 0], own.yaw[0], other.positions[:, 0], other.yaw[0]
        )

    def integrated(self, steps: Array, turns: Array) -> "Trajectory":
        """Dead reckoning from the same first pose, with other steps and turns."""
        yaw = self.yaw[0] + accumulate(turns)
        positions = self.positions[:, :1] + accumulate(rotated(steps, yaw[:-1]))
        return Trajectory(self.times, positions, yaw)

    def through(self, anchors: "Trajectory") -> "Trajectory":
        """This trajectory, bent to pass through some poses by interpolating their corrections."""
        own_yaw = np.interp(anchors.times, self.times, self.yaw)
        turn = np.interp(self.times, anchors.times, np.unwrap(anchors.yaw - own_yaw))
        bent = accumulate(rotated(np.diff(self.positions), (turn[1:] + turn[:-1]) / 2))
        # The remaining gaps are spread by distance, not time, so that a robot at rest stays put.
        progress = self.travel + 1e-3 * np.linspace(0, self.travel[-1] + 1e-9, len(self))
        gaps = anchors.positions - interpolate(anchors.times, self.times, bent)
        marks = np.interp(anchors.times, self.times, progress)
        return Trajectory(self.times, bent + interpolate(progress, marks, gaps), self.yaw + turn)


def accumulate(steps: Array) -> Array:
    """Running sums along the last axis, from zero: (..., T - 1) to (..., T)."""
    sums = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
    np.cumsum(steps, axis=-1, out=sums[..., 1:])
    return sums


def interpolate(at: Array, knots: Array, rows: Array) -> Array:
    """`np.interp` on each row."""
    return np.array([np.interp(at, knots, row) for row in rows])
