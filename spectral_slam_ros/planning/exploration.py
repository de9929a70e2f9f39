"""How a robot wanders to gather experience."""

import numpy as np

from spectral_slam_ros.arrays import Array

HOLD = 1.5  # mean steps for which an action is kept
FORWARD = 1.5  # how much likelier an action that drives is than one that does not
ESCAPE = (4, 12)  # steps of turning after a bump


class Explorer:
    """Random actions, each held for a few steps, with a turn on the spot after a bump.

    Independent random actions jitter on the spot and stick to walls. This covers the floor.
    """

    def __init__(self, velocities: Array, seed: int | None = None) -> None:
        """`velocities` (A, 2) are each action's forward and angular speeds."""
        self._rng = np.random.default_rng(seed)
        ahead, turn = velocities.T
        weights = np.where(ahead > 0, FORWARD, 1.0)
        self._chances = weights / weights.sum()
        escapes = np.flatnonzero((ahead <= 0) & ((turn != 0) | (ahead < 0)))
        self._escapes = escapes if len(escapes) else np.arange(len(ahead))
        self._action, self._left = 0, 0

    def act(self, bumped: bool) -> int:
        if bumped and not (self._left and self._action in self._escapes):
            self._action = int(self._rng.choice(self._escapes))
            self._left = int(self._rng.integers(*ESCAPE))
        elif not self._left:
            self._action = int(self._rng.choice(len(self._chances), p=self._chances))
            self._left = int(self._rng.geometric(1 / HOLD))
        self._left -= 1
        return self._action
