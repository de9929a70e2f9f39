"""The step period, actions and reward function of the robot that a model was learned on."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.psr.camera import full_scale, thumbnails
from spectral_slam_ros.psr.settings import RobotSettings

GOAL_REWARD = 1000.0
STAMP_TOLERANCE = 0.02  # in steps: a stamp this near a step boundary counts as on it


@dataclass(frozen=True)
class Robot:
    step_period: float
    velocities: Array  # (A, 2) forward and angular
    collision_cost: float
    goal_tolerance: float
    goal: Array | None = None  # a thumbnail

    @staticmethod
    def of(settings: RobotSettings, goal: Array | None = None) -> "Robot":
        velocities = np.reshape(settings.velocities, (-1, 2))
        return Robot(
            settings.step_period, velocities, settings.collision_cost, settings.goal_tolerance, goal
        )

    def nearest_actions(self, commands: Array) -> Array:
        """The nearest action to each command (n, 2), with each axis scaled by its maximum."""
        scale = np.maximum(abs(self.velocities).max(axis=0), 1e-9)
        return np.argmin((((commands[:, None] - self.velocities) / scale) ** 2).sum(axis=2), axis=1)

    def rewards(self, frames: Array, reported: Array, blocked: Array) -> Array:
        """The reported rewards, plus GOAL_REWARD for frames that match the goal image.

        A blocked step pays `collision_cost`. A cost that was reported for it counts towards that.
        """
        due = np.maximum(self.collision_cost + np.minimum(reported, 0), 0)
        return reported - due * blocked + GOAL_REWARD * self.at_goal(frames)

    def at_goal(self, frames: Array) -> Array:
        """Which frames match the goal image."""
        if self.goal is None:
            return np.zeros(len(frames), bool)
        goal = self.goal.astype(np.float32)
        small = thumbnails(frames, goal.shape)
        squares = in_batches(lambda batch: ((batch - goal) ** 2).mean(axis=(1, 2, 3)), small)
        return squares <= (full_scale(self.goal) * self.goal_tolerance) ** 2
