"""A policy with its filter: observe, then act."""

from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.escape import Escape
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.psr.experience import NO_ACTION
from spectral_slam_ros.psr.linear import LinearModel

INERTIA = 0.6  # the prediction's share of a belief over coarse cells
UNFORESEEN = 0.1  # the weight of a cell that was not predicted, in multiples of its prior


class AgentBatch:
    """A batch of agents that share a policy. With `escape=False` they are purely greedy."""

    def __init__(self, policy: Policy, copies: int, escape: bool = True) -> None:
        self.policy, model = policy, policy.model
        self.states = np.tile(model.start(), (copies, 1))
        self.beliefs = model.beliefs(self.states)
        self._escape = Escape(policy, copies) if escape and model.is_learned else None

    def observe(self, actions: Array, observations: Array, rewards: Array) -> None:
        model = self.policy.model
        codes = model.encode(observations, rewards)
        actions = model.validate_actions(actions)
        self.states = model.update(self.states, actions, codes)
        before, self.beliefs = self.beliefs, model.beliefs(self.states)
        if model.is_coarse:
            steadied = _steadied(model.linear, before, actions, self.beliefs)
            self.beliefs = np.where(actions[:, None] == NO_ACTION, self.beliefs, steadied)
        if self._escape:
            self._escape.observe(actions, rewards, self.beliefs)

    def act(self, actions: Array | None = None) -> Array:
        """The greedy actions, or else those given, but for agents that are leaving a loop."""
        if actions is None:
            vectors = self.policy.vectors
            actions = vectors.actions[np.argmax(self.beliefs @ vectors.weights.T, axis=1)]
        return self._escape.override(self.beliefs, actions) if self._escape else actions


def _steadied(linear: LinearModel, before: Array, actions: Array, seen: Array) -> Array:
    """Beliefs that follow the model's prediction as well as the latest view.

    Near the border of two cells the view flickers between them, and a greedy policy dithers. So
    the view is weighed by the prediction, as in Bayes' rule, and then averaged with it.
    """
    predicted = linear.advance(before, actions)
    posterior = seen * (predicted / (linear.prior_state + 1e-9) + UNFORESEEN)
    return INERTIA * predicted + (1 - INERTIA) * posterior / posterior.sum(axis=1, keepdims=True)


class Agent:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.action_names = [str(name) for name in getattr(policy.model, "action_names", ())]
        self.reset()

    @property
    def state(self) -> Array:
        return self._agents.states[0]

    def reset(self, observation: Any = None) -> None:
        """Begin an episode, with what the sensors show before the first action if that is known."""
        self._agents = AgentBatch(self.policy, 1)
        if observation is not None:
            self.observe(NO_ACTION, observation)

    def observe(self, action: int | str, observation: Any, reward: float = 0.0) -> None:
        """Take in what followed an action. A POMDP's actions and observations may go by name."""
        if isinstance(action, str):
            if action not in self.action_names:
                raise InputError(f"there is no action {action!r}")
            action = self.action_names.index(action)
        self._agents.observe(
            np.array([action]), np.asarray(observation)[None], np.array([float(reward)])
        )

    def act(self) -> int:
        return int(self._agents.act()[0])

    def value(self) -> float:
        """The expected discounted return from the current state, according to the model."""
        return float(self.policy.values(self._agents.beliefs[0]))
