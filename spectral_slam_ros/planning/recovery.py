"""A scripted recovery behaviour, which overrides the policy when the robot is stuck.

The camera cannot see a corner that the robot's side has caught on, so the model keeps predicting
progress and the greedy policy oscillates. After repeated collisions, or PATIENCE steps with no
gain in value, the agent turns on the spot, drives forward, and then resumes its policy. A
collision during the recovery restarts it, and a reward above the baseline ends it.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.model import RecoveryActions

TURN_STEPS, DRIVE_STEPS = 3, 5
PATIENCE = 25  # steps without a new best value
# The decayed count of collisions passes the threshold at two within about five steps.
COLLISION_DECAY, COLLISION_THRESHOLD = 0.8, 1.3


class RecoveryBehaviour:
    """The recovery state of a batch of agents."""

    def __init__(self, recovery_actions: RecoveryActions, copies: int) -> None:
        self._recovery_actions = recovery_actions
        self._rng = np.random.default_rng(0)
        self._best_value = np.full(copies, -np.inf)
        self._collision_count = np.zeros(copies)
        self._stalled_steps, self._turn, self._steps_left = np.zeros((3, copies), int)

    def observe(self, values: Array, rewards: Array) -> None:
        """Update from each agent's latest value estimate and reward."""
        baseline = self._recovery_actions.baseline_reward
        active = self._steps_left > 0
        collided = rewards < baseline
        progressed = (
            (values > self._best_value + 0.02 * abs(values)) | (rewards > baseline) | active
        )
        self._best_value = np.where(progressed, values, self._best_value)
        self._stalled_steps = np.where(progressed, 0, self._stalled_steps + 1)
        self._collision_count = (self._collision_count * COLLISION_DECAY + collided) * ~active

        stalled = self._stalled_steps >= PATIENCE
        triggered = stalled | (self._collision_count > COLLISION_THRESHOLD)
        self._turn[triggered] = self._rng.choice(self._recovery_actions.turns, triggered.sum())
        length = DRIVE_STEPS + TURN_STEPS * (1 + stalled)
        self._steps_left = np.where(triggered | (collided & active), length, self._steps_left - 1)
        self._steps_left[rewards > baseline] = 0

    def override(self, actions: Array) -> Array:
        scripted = np.where(
            self._steps_left > DRIVE_STEPS, self._turn, self._recovery_actions.forward_action
        )
        return np.where(self._steps_left > 0, scripted, actions)
