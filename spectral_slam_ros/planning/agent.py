"""A policy with its filter: observe, then act."""

from typing import Any

import numpy as np

from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.planner import Policy


class Agent:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.action_names: list[str] = np.asarray(
            getattr(policy.model, "action_names", [])
        ).tolist()
        self.reset()

    def reset(self) -> None:
        """Begin an episode."""
        self.state = self.policy.model.start()

    def observe(self, action: int | str, observation: Any, reward: float = 0.0) -> None:
        """Take in what followed an action. A POMDP's actions and observations may go by name."""
        if isinstance(action, str):
            if action not in self.action_names:
                raise InputError(f"there is no action {action!r}")
            action = self.action_names.index(action)
        model = self.policy.model
        code = model.encode(np.asarray(observation)[None], np.array([float(reward)]))
        self.state = model.update(self.state[None], model.checked(np.array([action])), code)[0]

    def act(self) -> int:
        vectors = self.policy.vectors
        return int(vectors.actions[np.argmax(vectors.weights @ self.state)])

    def value(self) -> float:
        """The discounted return that the model expects from here."""
        return float(self.policy.values(self.state))
