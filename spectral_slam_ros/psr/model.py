"""The interface of every learned model. States come in batches, one a row."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from spectral_slam_ros.arrays import Array, batches, in_batches
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.psr.camera import enlarged
from spectral_slam_ros.psr.experience import NO_ACTION, Experience
from spectral_slam_ros.psr.linear import LinearModel


class Predictor(ABC):
    """Filters, predicts, simulates and scores.

    A subclass supplies the one-step methods: `start`, `encode`, `update`, `advance` and `expect`.
    """

    kind: ClassVar[str]
    linear: LinearModel  # what the planner works in, if it `can_plan`

    @property
    @abstractmethod
    def action_count(self) -> int:
        """How many actions there are; 0 if they are continuous."""

    @abstractmethod
    def start(self) -> Array:
        """The state at the start of an episode."""

    @abstractmethod
    def encode(self, observations: Array, rewards: Array) -> Array:
        """Observations as `update` takes them. Raises `InputError` if they are of another form."""

    @abstractmethod
    def update(self, states: Array, actions: Array, codes: Array) -> Array:
        """The states after acting and observing."""

    @abstractmethod
    def advance(self, states: Array, actions: Array) -> Array:
        """The states after acting, with the observation marginalized out."""

    @abstractmethod
    def expect(self, states: Array, actions: Array) -> Array:
        """The mean of the next observation; for symbols, their probabilities."""

    @property
    def can_plan(self) -> bool:
        return True

    @property
    def is_learned(self) -> bool:
        """False for a given POMDP, whose values are true values and not estimates."""
        return True

    @property
    def is_coarse(self) -> bool:
        """Whether the states of `linear` are cells of a continuum, each several steps wide."""
        return False

    def beliefs(self, states: Array) -> Array:
        """The states of `linear` that these stand for."""
        return states

    def with_goal(self, picture: Array, tolerance: float) -> "Predictor":
        """The same dynamics, rewarded for seeing this picture."""
        raise InputError("a picture as the goal takes a visual model, learned by this version")

    def targets(self, experience: Experience) -> Array:
        """The observations in the form that `expect` predicts."""
        return experience.observations

    def filter(self, experience: Experience) -> Array:
        """The state before each step, from its episode's earlier steps: (T, d)."""
        actions = self.validate_actions(experience.actions)
        codes = self.encode(experience.observations, experience.rewards)
        states = np.tile(self.start(), (len(experience), 1))
        steps = np.flatnonzero(experience.episode_starts)
        remaining = experience.remaining
        while len(steps := steps[remaining[steps] > 0]):  # all episodes advance together
            for now in (steps[part] for part in batches(len(steps))):
                states[now + 1] = self.update(states[now], actions[now], codes[now])
            steps = steps + 1
        return states

    def predict(
        self, experience: Experience, horizon: int = 1, states: Array | None = None
    ) -> Array:
        """Row t is observation t, from observations up to t - horizon and actions up to t.

        `states` from `filter` saves computing them again.
        """
        if horizon < 1:
            raise InputError(f"the horizon must be at least 1, not {horizon}")
        states = self.filter(experience) if states is None else states
        actions = self.validate_actions(experience.actions)

        def predicted(steps: Array) -> Array:
            open_loop_steps = np.minimum(experience.timestep[steps], horizon - 1)
            rolled_out = states[steps - open_loop_steps]
            for back in range(open_loop_steps.max(), 0, -1):
                active = open_loop_steps >= back
                rolled_out[active] = self.advance(rolled_out[active], actions[steps[active] - back])
            return self.expect(rolled_out, actions[steps])

        expected = in_batches(predicted, np.arange(len(experience)))
        shape = experience.observations.shape[1:]
        are_thumbnails = expected.ndim == 4 and expected.shape[1:] != shape
        return enlarged(expected, shape) if are_thumbnails else expected

    def simulate(self, actions: Array, state: Array | None = None) -> Array:
        """The observations expected along a sequence of actions, with none seen."""
        states = (self.start() if state is None else state)[None]
        expected = []
        for action in self.validate_actions(np.asarray(actions))[:, None]:
            expected.append(self.expect(states, action)[0])
            states = self.advance(states, action)
        return np.array(expected)

    def score(self, experience: Experience) -> float:
        """How well a sequence fits, higher being better: minus the mean squared one-step error."""
        targets = self.targets(experience)
        return -float(np.mean((self.predict(experience).reshape(targets.shape) - targets) ** 2))

    def summary(self) -> str:
        return f"a model of kind {self.kind}, with a state of {len(self.start())}"

    def self_check(self) -> None:
        """Run each one-step method once, which raises if the model's arrays are inconsistent."""
        states, actions = self.start()[None], self.any_action()
        expected = self.expect(self.advance(states, actions), actions)
        after = self.update(states, actions, self.encode(self.sample(expected), np.zeros(1)))
        if after.shape != states.shape or not np.isfinite(after).all():
            raise ValueError("its filter does not run")
        if self.can_plan:
            shapes = self.linear.rewards.shape, self.linear.reward_range.shape
            if shapes != ((self.action_count, self.beliefs(states).shape[1]), (2,)):
                raise ValueError("its rewards do not fit its operators")
            self.linear.advance(self.beliefs(states), actions)

    def any_action(self) -> Array:
        """A batch of one valid action."""
        return np.zeros(1, int)

    def sample(self, expected: Array) -> Array:
        """Observations that are likely under what `expect` gave."""
        return expected

    def validate_actions(self, actions: Array) -> Array:
        """The actions as the model takes them. Raises `InputError` if it cannot take them."""
        if not self.action_count:
            return actions.reshape(len(actions), -1).astype(float)
        if actions.size != len(actions) or (actions % 1).any():
            raise InputError("the model takes integer choices as actions, not continuous ones")
        if not NO_ACTION <= actions.min() <= actions.max() < self.action_count:
            raise InputError(f"the model knows the actions 0 to {self.action_count - 1} only")
        return actions.ravel().astype(int, copy=False)


class LinearPredictor(Predictor):
    """A model with finitely many operators, whose state is that of `linear`."""

    @property
    def action_count(self) -> int:
        return self.linear.actions

    def start(self) -> Array:
        return self.linear.initial

    def advance(self, states: Array, actions: Array) -> Array:
        return self.linear.advance(states, actions)
