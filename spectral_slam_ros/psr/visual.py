"""The visual learner: a model to plan in, from pixels, actions and rewards alone."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

from spectral_slam_ros.arrays import Array, batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr import discrete, visual_tpsr
from spectral_slam_ros.psr.camera import thumbnail_shape, thumbnails
from spectral_slam_ros.psr.cells import Cells
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature_maps import Codebook, Projection, sample
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.model import Plannable, RecoveryActions
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.settings import LearnSettings

COMPONENTS = 24
MAX_VIEWS = 600
VIEW_OVERLAP = 10
MAX_SCENES = 40
MIN_SEPARATION = 5.0  # the least distance between scenes, in standard deviations


@dataclass(frozen=True)
class VisualModel(Plannable):
    """A frame is encoded by PCA, then as a mixture of a few codebook entries, called views.

    The dynamics are exactly one of `cells`, `scenes` and `operators`.
    """

    kind: ClassVar[str] = "visual"

    principal: Projection
    codebook: Codebook
    pictures: Array  # (V, H, W, C) each view's mean thumbnail
    cells: Cells | None = None
    scenes: DiscreteModel | None = None  # a discrete PSR, if the frames form a few clear clusters
    operators: LinearModel | None = None  # the thesis's transformed PSR (`visual_tpsr`)
    robot: Robot | None = None  # if it was learned on one

    @property
    def linear(self) -> LinearModel:  # type: ignore[override]
        core = self.cells or self.scenes
        return core.linear if core else self.operators  # type: ignore[return-value]

    @property
    def recovery_actions(self) -> RecoveryActions | None:
        return self.cells.recovery_actions if self.cells else None

    def encode(self, observations: Array, rewards: Array) -> Array:
        """Rows of view indices, their weights, and the reward."""
        small = thumbnails(observations, self.pictures.shape[1:])
        views, weights = self.codebook.weights(self.principal(small.reshape(len(small), -1)))
        return np.column_stack([views, weights, rewards])

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        nearest, rewards = self.codebook.nearest, codes[:, -1]
        views = codes[:, :nearest].astype(int)
        weights = codes[:, nearest:-1]
        if self.cells:
            return self.cells.update(states, actions, views, weights, rewards)
        if self.scenes:
            return self.scenes.update(states, actions, self.scenes.encode(views[:, 0], rewards))
        return self.linear.update(states, actions, views, weights)

    def expect(self, states: Array, actions: Array) -> Array:
        core = self.cells or self.scenes
        probabilities = (core.expect if core else self.linear.probabilities)(states, actions)
        return np.tensordot(
            probabilities.astype(np.float32), self.pictures[: probabilities.shape[1]], 1
        )

    def summary(self) -> str:
        if self.cells:
            count, rank = self.cells.coordinates.shape
            return f"a visual model of rank {rank}, on {count} cells"
        return f"{super().summary()}, over {len(self.pictures)} views"


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> VisualModel:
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
    pixels = small.reshape(len(small), -1)
    principal = Projection.principal(pixels, COMPONENTS, rng)
    frames = principal(pixels)
    scenes = _scenes(frames, rng) if settings.features == "fourier" else None
    codebook = scenes or Codebook.fit(frames, min(MAX_VIEWS, len(frames) // 8), VIEW_OVERLAP, rng)
    views = codebook(frames)
    sums = sum(
        views[part].T @ pixels[part].astype(np.float32) for part in batches(len(pixels), 8192)
    )
    pictures = sums / (np.asarray(views.sum(axis=0)).T + 1e-9)
    pictures = pictures.reshape(-1, *small.shape[1:]).astype(np.float32)
    model = VisualModel(principal, codebook, pictures)

    progress("finding the state space")
    if scenes:
        symbols = replace(experience, observations=views.indices)
        return replace(model, scenes=discrete.fit(symbols, settings, progress))
    if settings.features == "centres":
        return replace(model, operators=visual_tpsr.fit(frames, views, experience, settings, rng))
    return replace(model, cells=Cells.fit(frames, views, experience, settings, rng))


def _scenes(frames: Array, rng: np.random.Generator) -> Codebook | None:
    """A hard codebook if Ward clustering finds a few well-separated clusters, or else None."""
    subset = sample(frames, 1500, rng).astype(float)
    tree = linkage(subset, "ward")
    for count in range(min(MAX_SCENES, len(subset) // 20), 1, -1):
        labels = fcluster(tree, count, "maxclust") - 1
        clusters = [subset[labels == label] for label in range(labels.max() + 1)]
        centres = np.array([cluster.mean(axis=0) for cluster in clusters])
        offsets = (cluster - centre for cluster, centre in zip(clusters, centres, strict=True))
        deviation = max(np.linalg.norm(offset, 2) / np.sqrt(len(offset)) for offset in offsets)
        if len(centres) > 1 and pdist(centres).min() > MIN_SEPARATION * deviation:
            return Codebook(centres.astype(np.float32), 1)
    return None
