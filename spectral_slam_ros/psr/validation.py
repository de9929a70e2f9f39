"""The one measure by which models of vector sensors are chosen, on held-out steps."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.vector_model import VectorModel

HORIZONS = (1, 10, 50, 200)  # the last of each band
ROLLOUTS = (10**9, 1000, 100, 50)  # at most, in each band
MAX_STEPS, CHUNK, BURN_IN = 3000, 150, 35  # the burn-in outlasts any warm-up


def rollout_errors(
    model: VectorModel, states: Array, experience: Experience, steps: Array, bands: int = 4
) -> Array:
    """The mean squared error in each band of horizons, from the states before some steps.

    A band that the episodes are too short for has the error 1.
    """
    sums, counts = np.zeros((2, bands))
    for band in np.searchsorted(HORIZONS, 1 + np.arange(HORIZONS[bands - 1])).tolist():
        stride = len(steps) // (ROLLOUTS[band] + 1) + 1
        states, steps = states[::stride], steps[::stride]
        obs = model.preprocessor.observations(experience.observations[steps])
        sums[band] += ((model.expect_encoded(states, experience.actions[steps]) - obs) ** 2).sum()
        counts[band] += obs.size
        kept = experience.remaining[steps] > 0
        if not kept.any():
            break
        states = model.advance(states[kept], experience.actions[steps[kept]])
        steps = steps[kept] + 1
    return np.where(counts > 0, sums / np.maximum(counts, 1), 1)


def loss_of(errors: Array) -> float:
    """The mean log error, so that each band counts alike, however small its errors."""
    return float(np.log(errors + 1e-14).mean())


def validation_loss(model: VectorModel, held_out: Experience, bands: int = 2) -> float:
    # A score on symbols is noisier, so it gets more steps.
    limit = 5 * MAX_STEPS if model.preprocessor.alphabet else MAX_STEPS
    held_out = held_out[-limit:].cut(CHUNK)
    burn_in = min(BURN_IN, int(np.median(held_out.timestep)))
    steps = np.flatnonzero(held_out.timestep >= burn_in)
    return loss_of(rollout_errors(model, model.filter(held_out)[steps], held_out, steps, bands))
