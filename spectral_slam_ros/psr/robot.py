"""What a model has to remember of the robot that it was learned on."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.psr.camera import thumbnails
from spectral_slam_ros.psr.settings import RobotSettings

GOAL_REWARD = 1000.0
EARLY = 0.02  # share of a step by which a frame may miss the step's end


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
        """For commands (n, 2).

        Each speed counts in proportion to the largest that an action has.
        """
        scale = np.maximum(abs(self.velocities).max(axis=0), 1e-9)
        return np.argmin((((commands[:, None] - self.velocities) / scale) ** 2).sum(axis=2), axis=1)

    def rewards(self, frames: Array, reported: Array, blocked: Array) -> Array:
        """The reported rewards, plus the goal picture's, less collisions not yet charged."""
        rewards = reported - self.collision_cost * (blocked & (reported >= 0))
        if self.goal is None:
            return rewards
        goal = self.goal.astype(np.float32)
        small = thumbnails(frames, goal.shape)
        squares = in_batches(lambda some: ((some - goal) ** 2).mean(axis=(1, 2, 3)), small)
        return rewards + GOAL_REWARD * (squares <= (255 * self.goal_tolerance) ** 2)
