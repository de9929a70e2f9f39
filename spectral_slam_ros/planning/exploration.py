"""The exploration policy that gathers training data."""

import numpy as np

from spectral_slam_ros.arrays import Array

MEAN_REPEAT = 1.5  # mean steps for which an action is kept
FORWARD_WEIGHT = 1.5  # relative probability of an action that drives forward
ESCAPE_STEPS = (4, 12)  # range of the number of steps to turn after a collision


class Explorer:
    """Temporally extended random actions, with a turn on the spot after a collision.

    Independent random actions cover the floor slowly, and leave the robot stuck against walls.
    """

    def __init__(self, velocities: Array, seed: int | None = None) -> None:
        """`velocities` (A, 2) are each action's forward and angular speeds."""
        self._rng = np.random.default_rng(seed)
        linear, angular = velocities.T
        weights = np.where(linear > 0, FORWARD_WEIGHT, 1.0)
        self._probabilities = weights / weights.sum()
        escapes = np.flatnonzero((linear <= 0) & ((angular != 0) | (linear < 0)))
        self._escapes = escapes if len(escapes) else np.arange(len(linear))
        self._action, self._steps_left = 0, 0

    def act(self, bumped: bool) -> int:
        if bumped and not (self._steps_left and self._action in self._escapes):
            self._action = int(self._rng.choice(self._escapes))
            self._steps_left = int(self._rng.integers(*ESCAPE_STEPS))
        elif not self._steps_left:
            self._action = int(self._rng.choice(len(self._probabilities), p=self._probabilities))
            self._steps_left = int(self._rng.geometric(1 / MEAN_REPEAT))
        self._steps_left -= 1
        return self._action
