"""The thesis's visual learner (8.3.2, 8.3.3): a transformed PSR on kernel features.

It serves as a baseline for `cells`.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.regression import moment, outer_rows
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import SAMPLE, Projection, median_distance, sample, window
from spectral_slam_ros.psr.linear import LinearModel, extremes, whole_support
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
    complete = (experience.timestep >= length) & (experience.remaining >= length)
    steps = sample(np.flatnonzero(complete), MOST_WINDOWS, rng)
    if len(steps) < 20:
        raise InputError(f"the thesis's features need episodes of {2 * length + 1} steps")
    pasts = window(frames, experience, range(-length, 0))
    futures = window(frames, experience, range(length))
    indicative = KernelCentres.fit(pasts[steps], CENTRES, rng)
    characteristic = KernelCentres.fit(futures[steps], CENTRES, rng)
    history = indicative(pasts[steps])
    joint = moment(characteristic(futures[steps]), history)
    left, values = leading_directions(joint, settings.rank or RANK)

    duals = history @ (joint.T @ left / values**2)  # history features times pinv(U^T P_TH)
    next_tests = characteristic(futures[steps + 1]) @ left
    normaliser = duals.mean(axis=0)
    states = history @ (joint.T @ left / history.mean(axis=0)[:, None])
    states /= (states @ normaliser)[:, None]
    operators, rewards = [], []
    for action in range(experience.action_count):
        taken = experience.actions[steps] == action
        products = outer_rows(next_tests[taken], duals[taken])
        operators.append(views[steps[taken]].T @ products / max(taken.sum(), 1))
        rewards.append(
            np.linalg.lstsq(states[taken], experience.rewards[steps[taken]], rcond=None)[0]
        )
    size, mean = len(values), states.mean(axis=0)
    return LinearModel(
        initial=mean,
        normaliser=normaliser,
        operators=np.reshape(operators, (-1, size)),
        support=whole_support(views.shape[1], size),
        rewards=np.array(rewards),
        reward_range=extremes(experience.rewards),
        prior_state=mean,
        discount=0.8,
        belief_points=sample(states, BELIEFS, rng),
    )


@dataclass(frozen=True)
class KernelCentres:
    """Thesis 8.3.2: Gaussian kernels on sample rows, whitened, and scaled to sum to one."""

    whiten: Projection
    centres: Array

    @staticmethod
    def fit(
        rows: Array, count: int, rng: np.random.Generator, width: float = 0.4
    ) -> "KernelCentres":
        principal = Projection.principal(rows, 12, rng)
        axes = principal.axes / (principal(sample(rows, SAMPLE, rng)).std(axis=0) + 1e-12)
        centres = (sample(rows, count, rng) - principal.mean) @ axes
        bandwidth = np.float32(width * median_distance(centres, rng))
        return KernelCentres(Projection(principal.mean, axes / bandwidth), centres / bandwidth)

    def __call__(self, rows: Array) -> Array:
        logs = self.whiten(rows) @ self.centres.T - (self.centres**2).sum(axis=1) / 2
        kernels = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -30))
        return kernels / kernels.sum(axis=1, keepdims=True)
