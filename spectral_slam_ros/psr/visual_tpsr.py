"""The thesis's visual learner (8.3.2, 8.3.3): a transformed PSR on kernel features.

It serves as a baseline for `visual`.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.linalg.regression import moment, outer_rows
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.camera import mean_pictures, thumbnails
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import (
    SAMPLE,
    Codebook,
    Projection,
    median_distance,
    sample,
    window,
)
from spectral_slam_ros.psr.linear import LinearModel, extremes, whole_support
from spectral_slam_ros.psr.model import LinearPredictor
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings

CENTRES = 2000
RANK, WINDOW = 5, 3
MOST_WINDOWS = 10_000
BELIEFS = 1000
COMPONENTS, MAX_VIEWS, VIEW_OVERLAP = 24, 600, 10


@dataclass(frozen=True)
class PixelModel(LinearPredictor):
    """A frame is encoded by PCA, then as a mixture of a few codebook entries, called views."""

    kind: ClassVar[str] = "visual"

    principal: Projection
    codebook: Codebook
    pictures: Array  # (V, H, W, C) each view's mean thumbnail

    def encode(self, observations: Array, rewards: Array) -> Array:
        small = thumbnails(observations, self.pictures.shape[1:])
        views, weights = self.codebook.weights(self.principal(small.reshape(len(small), -1)))
        return np.column_stack([views, weights, rewards])

    def unpacked(self, codes: Array) -> tuple[Array, Array, Array]:
        """The views, their weights and the rewards."""
        nearest = self.codebook.nearest
        return codes[:, :nearest].astype(int), codes[:, nearest:-1], codes[:, -1]

    def view_probabilities(self, states: Array, actions: Array) -> Array:
        return self.linear.probabilities(states, actions)

    def expect(self, states: Array, actions: Array) -> Array:
        probabilities = self.view_probabilities(states, actions).astype(np.float32)
        return np.tensordot(probabilities, self.pictures[: probabilities.shape[1]], 1)


@dataclass(frozen=True)
class TransformedModel(PixelModel):
    operators: LinearModel
    robot: Robot | None = None

    @property
    def linear(self) -> LinearModel:  # type: ignore[override]
        return self.operators

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        return self.linear.update(states, actions, *self.unpacked(codes)[:2])


def fit(
    small: Array, experience: Experience, settings: LearnSettings, rng: np.random.Generator
) -> TransformedModel:
    pixels = small.reshape(len(small), -1)
    principal = Projection.principal(pixels, COMPONENTS, rng)
    frames = principal(pixels)
    codebook = Codebook.fit(frames, min(MAX_VIEWS, len(frames) // 8), VIEW_OVERLAP, rng)
    views = codebook(frames)
    operators = _operators(frames, views, experience, settings, rng)
    return TransformedModel(principal, codebook, mean_pictures(small, views), operators)


def _operators(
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
