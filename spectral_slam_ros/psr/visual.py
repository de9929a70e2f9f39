"""The visual learner: a discrete PSR over views, from pixels, actions and rewards alone."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from spectral_slam_ros.arrays import Array, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr import clones, discrete, visual_tpsr
from spectral_slam_ros.psr.alphabet import Alphabet
from spectral_slam_ros.psr.camera import (
    full_scale,
    mean_pictures,
    thumbnail_shape,
    thumbnails,
)
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Codebook
from spectral_slam_ros.psr.linear import LinearModel, extremes
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.robot import GOAL_REWARD, Robot
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.views import Embedding, affordable_views, choose_views, distinct_frames

LIGHTS = 1.1 ** np.arange(-4, 5)  # by which a goal's picture may be brighter than the frames were
STEPS_PER_TRANSITION = 8  # with fewer for each distinct transition, the counts are smoothed
OVERLAP, WINDOW = 18, 3  # views that then share each step, and frames that a view stands for
MIN_SHARE = 1e-6  # smaller shares of a step would only make the operators dense


@dataclass(frozen=True)
class VisualModel(Predictor):
    """The state is that of `psr`, then the embedding's memory of the last frames, if it has one."""

    kind: ClassVar[str] = "visual"

    embedding: Embedding
    codebook: Codebook
    pictures: Array  # (V, H, W, C) each view's mean thumbnail
    radii: Array  # (V,) the RMS difference of a view's frames from its picture
    reach: float  # the RMS difference from the nearest picture that hardly any frame exceeded
    psr: DiscreteModel  # whose observations are the views
    robot: Robot | None = None  # if it was learned on one

    @property
    def linear(self) -> LinearModel:  # type: ignore[override]
        return self.psr.linear

    @property
    def action_count(self) -> int:
        return self.psr.action_count

    @property
    def is_coarse(self) -> bool:
        return self.codebook.nearest > 1 and self.embedding.length > 1

    def start(self) -> Array:
        return np.pad(self.psr.start(), (0, self.embedding.memory_size))

    def beliefs(self, states: Array) -> Array:
        return states[:, : len(self.linear.initial)]

    def encode(self, observations: Array, rewards: Array) -> Array:
        small = thumbnails(observations, self.pictures.shape[1:])
        return np.column_stack([self.embedding.components(small), rewards])

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        beliefs, memory = np.hsplit(states, [len(self.linear.initial)])
        windows = self.embedding.windows(codes[:, :-1], memory)
        views, weights = self.codebook.weights(self.embedding(windows))
        symbols = self.psr.encode(views.ravel(), codes[:, -1].repeat(views.shape[1]))
        beliefs = self.linear.mixed_update(beliefs, actions, symbols.reshape(views.shape), weights)
        return np.hstack([beliefs, windows[:, : memory.shape[1]]])

    def advance(self, states: Array, actions: Array) -> Array:
        beliefs = self.psr.advance(self.beliefs(states), actions)
        return np.pad(beliefs, ((0, 0), (0, self.embedding.memory_size)))

    def expect(self, states: Array, actions: Array) -> Array:
        probabilities = self.psr.expect(self.beliefs(states), actions)
        return np.tensordot(probabilities.astype(np.float32), self.pictures, 1)

    def summary(self) -> str:
        sizes = f"{len(self.linear.initial)} states over {len(self.pictures)} views"
        return f"a visual model of {sizes} ({self.psr.method})"

    def with_goal(self, picture: Array, tolerance: float) -> "VisualModel":
        """The views that look like the picture earn up to GOAL_REWARD. Old costs stay."""
        goal = thumbnails(picture[None], self.pictures.shape[1:])
        limit = tolerance * full_scale(goal)
        # Of each view's picture from the goal's, in each of several lights.
        squares = _mean_squares(LIGHTS[:, None] * goal.ravel(), self.pictures)
        if np.sqrt(squares.min()) > self.reach + limit:
            raise InputError("the model has seen nothing like the goal's picture; explore there")
        squares += self.radii**2
        squares = squares[np.argmin(squares.min(axis=1) + (2 * limit * np.log(LIGHTS)) ** 2)]
        likeness = np.maximum(1 - (squares - squares.min()) / (limit**2 + 1e-20), 0)
        alphabet = self.psr.alphabet
        earned = np.minimum(alphabet.rewards, 0) + GOAL_REWARD * likeness[alphabet.observations]
        rewards = earned @ self.linear.emissions
        if alphabet.ends.any():  # the last state is that after the end
            rewards[:, -1] = 0
        linear = replace(self.linear, rewards=rewards, reward_range=extremes(np.append(earned, 0)))
        robot = self.robot and replace(self.robot, goal=goal[0], goal_tolerance=tolerance)
        return replace(self, psr=replace(self.psr, linear=linear), robot=robot)


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> Predictor:
    if not experience.action_count:
        raise InputError(
            "a visual model needs integer actions; for continuous ones, use --model feature"
        )
    if not experience.timestep.any():
        raise InputError("every episode is one step long")
    rng = np.random.default_rng(settings.seed)
    images = experience.observations
    progress("finding the views")
    small = thumbnails(images, thumbnail_shape(images, settings.image_size))
    if settings.features == "centres":
        return visual_tpsr.fit(small, experience, settings, rng)
    embedding, points = Embedding.fit(small, experience, settings.window or 1, settings.rank, rng)
    codebook = choose_views(small, points, experience, rng).occupied(points)
    views = codebook(points).indices

    progress("finding the state space")
    if _transitions_recur(views, experience):
        symbols = replace(experience, observations=views)
        psr = discrete.fit(symbols, replace(settings, rank=0, window=0), progress)
    else:
        # Too few steps to find hidden states by: the memory is a window, and counts are shared.
        if not settings.window and len(distinct_frames(small)) > len(codebook.centres):
            embedding, points = Embedding.fit(small, experience, WINDOW, settings.rank, rng)
            codebook = Codebook.fit(points, affordable_views(len(points)), 1, rng).occupied(points)
            views = codebook(points).indices
        codebook, symbols = (
            codebook.overlapping(points, OVERLAP),
            replace(experience, observations=views),
        )
        alphabet, one_each = Alphabet.of(symbols), np.ones(len(codebook.centres), int)
        shares = codebook(points)
        shares = shares.multiply(shares > MIN_SHARE)
        linear = clones.counted_model(symbols, alphabet, shares, one_each)
        psr = DiscreteModel.learned(linear, alphabet, "smoothed counts")
    return VisualModel(embedding, codebook, *_pictures(small, views), psr)


def _transitions_recur(views: Array, experience: Experience) -> bool:
    steps = np.flatnonzero(experience.timestep > 0)
    pairs = views[steps - 1].astype(int) * len(views) + views[steps]
    transitions = np.unique(pairs * experience.action_count + experience.actions[steps])
    return STEPS_PER_TRANSITION * len(transitions) <= len(steps)


def _pictures(small: Array, views: Array) -> tuple[Array, Array, float]:
    """A model's `pictures`, `radii` and `reach`."""
    steps = np.arange(len(small))
    pictures = mean_pictures(small, sparse.csr_matrix((np.ones(len(steps)), (steps, views))))
    squares = in_batches(lambda t: ((small[t] - pictures[views[t]]) ** 2).mean((1, 2, 3)), steps)
    nearest = _mean_squares(small[:: len(small) // 2000 + 1], pictures).min(axis=1)
    radii = np.sqrt(np.bincount(views, squares) / np.bincount(views))
    return pictures, radii, float(np.sqrt(np.quantile(nearest, 0.99)))


def _mean_squares(images: Array, pictures: Array) -> Array:
    one, two = (rows.reshape(len(rows), -1) for rows in (images, pictures))
    return cdist(one, two, "sqeuclidean") / one.shape[1]
