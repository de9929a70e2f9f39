"""Small dynamical systems from the thesis's experiments."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.experience import Experience

# Thesis 6.5.1, after Siddiqi et al.: four states, two observations, and transitions of rank 3.
REDUCED_RANK_MOVES = np.array(
    [
        [0.7829, 0.1036, 0.0399, 0.0736],
        [0.1036, 0.4237, 0.4262, 0.0465],
        [0.0399, 0.4262, 0.4380, 0.0959],
        [0.0736, 0.0465, 0.0959, 0.7840],
    ]
)


def markov_chain(moves: Array, steps: int, seed: int) -> Array:
    """States of a chain whose row i holds the chances of what follows state i."""
    rng = np.random.default_rng(seed)
    totals = np.cumsum(moves / moves.sum(axis=1, keepdims=True), axis=1)
    following = np.argmax(totals > rng.random((steps, 1, 1)), axis=2).tolist()
    states = [int(rng.integers(len(moves)))]
    for options in following[1:]:
        states.append(options[states[-1]])
    return np.array(states)


def reduced_rank_hmm(steps: int, seed: int) -> Experience:
    return Experience.of(markov_chain(REDUCED_RANK_MOVES, steps, seed) % 2)
