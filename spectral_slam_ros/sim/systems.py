"""Small dynamical systems from the thesis's experiments."""

import math

import numpy as np
from scipy.linalg import solve_discrete_are

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.stability import spectral_radius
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


def driven_pendulum(
    steps: int, seed: int, torque: float = 8.0, hold: int = 1, damping: float = 0.5
) -> Experience:
    """Ten steps a second under random, held torques, seen by its bob's noisy x and y."""
    rng = np.random.default_rng(seed)
    angle = 0.0
    rate = 0.0
    angles = np.empty(steps)
    torques = rng.uniform(-torque, torque, steps).repeat(hold)[:steps]
    for step, push in enumerate(torques.tolist()):
        for _ in range(5):
            rate += 0.02 * (push - 9.81 * math.sin(angle) - damping * rate)
            angle += 0.02 * rate
        angles[step] = angle
    bob = np.column_stack([np.sin(angles), -np.cos(angles)])
    return Experience.of(bob + rng.normal(0, 0.05, bob.shape), torques)


def linear_system(steps: int, seed: int, system: int = 0) -> tuple[Experience, Array]:
    """Four states, two inputs and two outputs; also the true Kalman filter's predictions."""
    rng = np.random.default_rng(system)
    dynamics = rng.normal(size=(4, 4))
    inputs = rng.normal(size=(4, 2))
    outputs = rng.normal(size=(2, 4))
    dynamics *= 0.95 / spectral_radius(dynamics)
    spread = solve_discrete_are(dynamics.T, outputs.T, 0.09 * np.eye(4), 0.25 * np.eye(2))
    gain = spread @ outputs.T @ np.linalg.inv(outputs @ spread @ outputs.T + 0.25 * np.eye(2))
    rng = np.random.default_rng([system, seed])
    state = np.zeros(4)
    belief = np.zeros(4)
    actions = rng.normal(size=(steps, 2))
    seen = rng.normal(0, 0.5, (steps, 2))
    predicted = np.empty((steps, 2))
    for step, push in enumerate(actions @ inputs.T):
        state = dynamics @ state + push + rng.normal(0, 0.3, 4)
        belief = dynamics @ belief + push
        seen[step] += outputs @ state
        predicted[step] = outputs @ belief
        belief += gain @ (seen[step] - predicted[step])
    return Experience.of(seen, actions), predicted


def dynamic_texture(frames: int, seed: int) -> Experience:
    """Ripples that swell, as rising steam does. Least squares finds them unstable."""
    rng = np.random.default_rng(seed)
    time, y, x = np.indices((frames, 32, 32))
    waves = (
        np.exp(rng.normal(0.004, 0.006) * time)
        * np.sin(rng.normal(0, 0.5) * x + rng.normal(0, 0.5) * y + rng.uniform(0, 0.6) * time)
        / (1 + k / 4)
        for k in range(30)
    )
    return Experience.of(sum(waves) + rng.normal(0, 0.3, time.shape))


def reduced_rank_values(observations: Array, discount: float) -> Array:
    """The exact value after each step of `reduced_rank_hmm`, if observation 0 pays 1 (9.4.1)."""
    moves = REDUCED_RANK_MOVES / REDUCED_RANK_MOVES.sum(axis=1, keepdims=True)
    pays = np.array([1, 0, 1, 0])
    ahead = moves @ np.linalg.solve(np.eye(4) - discount * moves, pays)
    belief = np.full(4, 0.25)
    values = []
    for seen in observations:
        belief = belief @ moves * (pays != seen)
        belief /= belief.sum()
        values.append(belief @ ahead)
    return np.array(values)
