"""A way out for a robot that is stuck.

A camera does not see the corner that the robot's side has caught on. The model then promises
progress that never comes, and a greedy agent rocks to and fro for ever. So after repeated
bumps, or long without progress, the agent turns until it can drive, drives clear, and only
then goes back to its policy.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.model import Manoeuvres

TURN_STEPS, DRIVE_STEPS = 3, 5
PATIENCE = 25  # steps without a new best value
FADING, SORE = 0.8, 1.3  # two bumps within about five steps start a detour


class Detours:
    """For many agents at once."""

    def __init__(self, manoeuvres: Manoeuvres, copies: int) -> None:
        self._manoeuvres = manoeuvres
        self._rng = np.random.default_rng(0)
        self._best = np.full(copies, -np.inf)
        self._bumps = np.zeros(copies)
        self._stalled, self._turn, self._left = np.zeros((3, copies), int)

    def observe(self, values: Array, rewards: Array) -> None:
        usual = self._manoeuvres.usual_reward
        under_way = self._left > 0
        bumped = rewards < usual
        onward = (values > self._best + 0.02 * abs(values)) | (rewards > usual) | under_way
        self._best = np.where(onward, values, self._best)
        self._stalled = np.where(onward, 0, self._stalled + 1)
        self._bumps = (self._bumps * FADING + bumped) * ~under_way

        stalled = self._stalled >= PATIENCE
        begins = stalled | (self._bumps > SORE)
        self._turn[begins] = self._rng.choice(self._manoeuvres.turns, begins.sum())
        length = DRIVE_STEPS + TURN_STEPS * (1 + stalled)
        self._left = np.where(begins | (bumped & under_way), length, self._left - 1)
        self._left[rewards > usual] = 0

    def overrule(self, actions: Array) -> Array:
        detour = np.where(self._left > DRIVE_STEPS, self._turn, self._manoeuvres.ahead)
        return np.where(self._left > 0, detour, actions)
