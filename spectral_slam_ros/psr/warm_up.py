"""The time-varying Kalman filter of an episode's first steps, found by regression."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import regress
from spectral_slam_ros.psr.experience import Experience

MAX_SAMPLES = 5000
RIDGE = 1e-11


@dataclass(frozen=True)
class WarmUp:
    """Affine maps for each of the first L steps, from z = (1, state, control)."""

    readouts: Array  # (L, len(z), observation)
    updates: Array  # (L, len(z) + observation, state)

    @staticmethod
    def fit(
        states: Array, obs: Array, controls: Array, experience: Experience, length: int
    ) -> "WarmUp | None":
        """Row t of `states` follows step t, and rests on `length` steps. None if those are rare.

        Starting afresh in mid-episode, each update is the one that comes nearest to those states.
        """
        steps = np.flatnonzero(np.minimum(experience.timestep, experience.remaining) >= length - 1)
        steps = steps[:: len(steps) // MAX_SAMPLES + 1]
        if len(steps) < 3 * (states.shape[1] + controls.shape[1] + obs.shape[1]):
            return None
        estimates, readouts, updates = np.zeros((len(steps), states.shape[1])), [], []
        for now in steps + np.arange(length)[:, None]:
            inputs = _inputs(estimates, controls[now])
            readouts.append(regress(inputs, obs[now], RIDGE))
            inputs = np.hstack([inputs, obs[now]])
            updates.append(regress(inputs, states[now], RIDGE))
            estimates = inputs @ updates[-1]
        return WarmUp(np.array(readouts), np.array(updates))

    def pending(self, states: Array, controls: Array) -> Iterator[tuple[int, Array, Array]]:
        """Each step of the warm-up that some states are at, by their last entry; those rows; z."""
        counts = states[:, -1]
        for step in set(counts[counts < len(self.updates)].tolist()):
            rows = counts == step
            yield int(step), rows, _inputs(states[rows, :-1], controls[rows])


def _inputs(states: Array, controls: Array) -> Array:
    return np.hstack([np.ones((len(states), 1)), states, controls])
