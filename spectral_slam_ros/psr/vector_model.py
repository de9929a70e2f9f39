"""What the models of vector sensors share: their first steps, and how they are planned in."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.anchors import Anchors
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.linear import LinearModel
from spectral_slam_ros.psr.model import Predictor
from spectral_slam_ros.psr.preprocessing import Preprocessor
from spectral_slam_ros.psr.robot import Robot
from spectral_slam_ros.psr.warm_up import WarmUp

MAX_STATE = 1e9  # an unstable model's entries stop here, and do not overflow

Model = TypeVar("Model", bound="VectorModel")


@dataclass(frozen=True)
class VectorModel(Predictor):
    """A model of the vectors that a `Preprocessor` gives.

    A subclass supplies its steady-state filter: `mean_state`, `filtered`, `drifted` and `mean`.
    That filter assumes a long history, so an episode's first steps go through `warm_up`
    instead. The state then has one more entry, which counts them.
    """

    preprocessor: Preprocessor
    warm_up: WarmUp | None = field(default=None, kw_only=True)
    anchors: Anchors | None = field(default=None, kw_only=True)  # given choices and rewards
    robot: Robot | None = field(default=None, kw_only=True)

    @abstractmethod
    def mean_state(self) -> Array: ...

    @abstractmethod
    def filtered(self, states: Array, controls: Array, codes: Array) -> Array: ...

    @abstractmethod
    def drifted(self, states: Array, controls: Array) -> Array: ...

    @abstractmethod
    def mean(self, states: Array, controls: Array) -> Array:
        """Of the next observation, as the preprocessor encodes it."""

    @property
    def action_count(self) -> int:
        return self.preprocessor.action_count

    @property
    def can_plan(self) -> bool:
        return self.anchors is not None

    @property
    def linear(self) -> LinearModel:  # type: ignore[override]
        if self.anchors:
            return self.anchors.linear
        if self.action_count < 2:
            raise InputError("planning takes a finite set of actions, learned as integer choices")
        raise InputError("the model has never seen a reward, so there is nothing to plan for")

    def with_anchors(self: Model, experience: Experience, seed: int) -> Model:
        """Ready to plan in, if the experience has choices of action and rewards."""
        obs = self.preprocessor.observations(experience.observations)
        return replace(self, anchors=Anchors.fit(self, experience, obs, seed))

    def beliefs(self, states: Array) -> Array:
        assert self.anchors
        return self.anchors.weights(states)

    def start(self) -> Array:
        return self.mean_state() if self.warm_up is None else np.append(self.mean_state(), 0)

    def encode(self, observations: Array, rewards: Array) -> Array:
        return self.preprocessor.observations(observations)

    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        controls, own = self.preprocessor.actions(actions), self._own(states)
        obs = codes[:, : len(self.preprocessor.decoder)]
        return self._next(states, controls, self.filtered(own, controls, codes), obs)

    def advance(self, states: Array, actions: Array) -> Array:
        controls = self.preprocessor.actions(actions)
        after = np.clip(self.drifted(self._own(states), controls), -MAX_STATE, MAX_STATE)
        return self._next(states, controls, after, None)

    def _next(self, states: Array, controls: Array, after: Array, obs: Array | None) -> Array:
        """`after`, but from the warm-up where that still applies."""
        if not self.warm_up:
            return after
        for step, rows, inputs in self.warm_up.pending(states, controls):
            seen = inputs @ self.warm_up.readouts[step] if obs is None else obs[rows]
            after[rows] = np.hstack([inputs, seen]) @ self.warm_up.updates[step]
        return np.column_stack([after, np.minimum(states[:, -1] + 1, len(self.warm_up.updates))])

    def expect(self, states: Array, actions: Array) -> Array:
        return self.preprocessor.decode(self.expect_encoded(states, actions))

    def expect_encoded(self, states: Array, actions: Array) -> Array:
        controls = self.preprocessor.actions(actions)
        expected = self.mean(self._own(states), controls)
        if self.warm_up:
            for step, rows, inputs in self.warm_up.pending(states, controls):
                expected[rows] = inputs @ self.warm_up.readouts[step]
        return expected

    def filter(self, experience: Experience) -> Array:
        self.preprocessor.require_order(experience.columns)
        return super().filter(experience)

    def targets(self, experience: Experience) -> Array:
        alphabet = self.preprocessor.alphabet
        return alphabet.indicators(experience.observations) if alphabet else experience.observations

    def any_action(self) -> Array:
        return (
            super().any_action() if self.action_count else self.preprocessor.action_scale.mean[None]
        )

    def sample(self, expected: Array) -> Array:
        return np.argmax(expected, axis=1) if self.preprocessor.alphabet else expected

    def _own(self, states: Array) -> Array:
        return states if self.warm_up is None else states[:, :-1]
