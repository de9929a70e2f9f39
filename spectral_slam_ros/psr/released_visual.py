"""The visual models that version 0.1.0 learned. They still load, predict and plan."""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.discrete_model import DiscreteModel
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.visual_tpsr import PixelModel

LIKELIHOOD_EXPONENT = 0.6  # below 1, since successive frames are not independent evidence
RESET_PROBABILITY = 1e-3  # weight of the prior in each prediction, so the filter can recover


@dataclass(frozen=True)
class Manoeuvres:
    """Only the reward is still used. The rest is kept so that saving loses nothing."""

    turns: Array
    ahead: int
    usual_reward: float


@dataclass(frozen=True)
class Cells:
    linear: LinearModel  # the fully observed MDP on K cells
    views: Array  # (V, K) P(view | cell)
    reward_signs: Array  # (3, K) P(reward below, at or above the usual one | cell)
    manoeuvres: Manoeuvres
    places: Array  # (K, rank) the cells' centres


@dataclass(frozen=True)
class CellModel(PixelModel):
    """A hidden Markov filter over the cells."""

    cells: Cells
    robot: Robot | None = None

    @property
    def linear(self) -> LinearModel:  # type: ignore[override]
        return self.cells.linear

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        cells, (views, weights, rewards) = self.cells, self.unpacked(codes)
        signs = (np.sign(rewards - cells.manoeuvres.usual_reward) + 1).astype(int)
        likelihood = (
            np.einsum("nv,nvk->nk", weights, cells.views[views]) * cells.reward_signs[signs]
        )
        prior = self.advance(states, actions) + RESET_PROBABILITY * self.linear.prior_state
        posterior = likelihood**LIKELIHOOD_EXPONENT * prior
        return posterior / posterior.sum(axis=1, keepdims=True)

    def view_probabilities(self, states: Array, actions: Array) -> Array:
        return self.advance(states, actions) @ self.cells.views.T


@dataclass(frozen=True)
class SceneModel(PixelModel):
    """A discrete PSR over the nearest view."""

    scenes: DiscreteModel
    robot: Robot | None = None

    @property
    def linear(self) -> LinearModel:  # type: ignore[override]
        return self.scenes.linear

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        views, _, rewards = self.unpacked(codes)
        return self.scenes.update(states, actions, self.scenes.encode(views[:, 0], rewards))

    def view_probabilities(self, states: Array, actions: Array) -> Array:
        return self.scenes.expect(states, actions)
