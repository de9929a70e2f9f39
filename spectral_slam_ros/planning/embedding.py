"""A 3-D embedding of a model's state space, for plots and RViz (thesis Figure 8.1)."""

from dataclasses import dataclass
from itertools import islice

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.simulation import rollout
from spectral_slam_ros.psr.feature_maps import Projection, sample
from spectral_slam_ros.psr.model import Predictor

MAX_STATES, DIFFUSION_STEPS = 1000, 8


@dataclass(frozen=True)
class StateEmbedding:
    states: Array  # (n, d) representative beliefs
    project: Projection  # from a state to a 3-D point, scaled to unit deviation

    @staticmethod
    def of(model: Predictor) -> "StateEmbedding":
        linear, rng = model.linear, np.random.default_rng(0)
        if linear.fully_observed:  # each state is placed by where it leads in a few random steps
            states = np.eye(len(linear.initial), dtype=np.float32)[linear.prior_state > 1e-6]
            states, futures = sample(states, MAX_STATES, rng), rng.normal(size=(len(states.T), 40))
            for _ in range(DIFFUSION_STEPS):
                futures = np.mean([t.T @ futures for t in linear.transitions], axis=0)
            principal = Projection.principal(states @ futures, 3, rng)
            project = Projection(np.zeros(1), principal(futures))
        else:
            starts = np.tile(linear.initial, (50, 1))
            steps = rollout(
                linear, lambda s: rng.integers(linear.actions, size=len(s)), starts, rng
            )
            states = np.concatenate([states for states, _ in islice(steps, 30)])
            project = Projection.principal(states, 3, rng)
        axes = np.pad(project.axes, ((0, 0), (0, 3 - project.axes.shape[1])))
        return StateEmbedding(
            states, Projection(project.mean, axes / (project(states).std() + 1e-12))
        )

    @property
    def points(self) -> Array:
        return self.project(self.states)
