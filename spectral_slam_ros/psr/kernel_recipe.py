"""The visual learner as the thesis gives it (8.3.2 and 8.3.3), for comparison."""

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.regression import moment
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.features import KernelCentres, sample, window
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.settings import LearnSettings

CENTRES = 2000
RANK, WINDOW = 5, 3
MOST_WINDOWS = 10_000
BELIEFS = 1000


def fit(
    frames: Array,
    views: sparse.csr_matrix,
    experience: Experience,
    settings: LearnSettings,
    rng: np.random.Generator,
) -> LinearModel:
    """Eq. 4.2: one operator for each action and view, in the leading directions of P_TH."""
    length = settings.window or WINDOW
    steps = sample(
        np.flatnonzero((experience.age >= length) & (experience.remaining >= length)),
        MOST_WINDOWS,
        rng,
    )
    if len(steps) < 20:
        raise InputError(f"the thesis's features need episodes of {2 * length + 1} steps")
    pasts, futures = (
        window(frames, experience, span) for span in (range(-length, 0), range(length))
    )
    indicative, characteristic = (
        KernelCentres.fit(rows[steps], CENTRES, rng) for rows in (pasts, futures)
    )
    history = indicative(pasts[steps])
    joint = moment(characteristic(futures[steps]), history)
    left, values = leading_directions(joint, settings.rank or RANK)

    duals = history @ (joint.T @ left / values**2)  # each history through the pseudo-inverse
    following = characteristic(futures[steps + 1]) @ left
    normaliser = duals.mean(axis=0)
    states = history @ (joint.T @ left / history.mean(axis=0)[:, None])
    states /= (states @ normaliser)[:, None]
    operators, rewards = [], []
    for action in range(experience.choices):
        own = experience.actions[steps] == action
        products = (following[own, :, None] * duals[own, None]).reshape(own.sum(), len(values) ** 2)
        operators.append(views[steps[own]].T @ products / max(own.sum(), 1))
        rewards.append(np.linalg.lstsq(states[own], experience.rewards[steps[own]], rcond=None)[0])
    size, mean = len(values), states.mean(axis=0)
    support = np.tile(np.arange(size), (views.shape[1], 1))
    span = np.array([experience.rewards.min(), experience.rewards.max()])
    return LinearModel(
        mean,
        normaliser,
        np.reshape(operators, (-1, size)),
        support,
        np.array(rewards),
        span,
        0.8,
        mean,
        sample(states, BELIEFS, rng),
    )
