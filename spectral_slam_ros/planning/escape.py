"""Leave a loop that a learned model does not foresee.

States that a model confuses can make a greedy policy go round for ever, each step promising
progress. When the states recur and the promised value does not come, the agent does two things.
It replans, trusting this episode's own transitions over the model's. And it holds the action that
the model expects to lead furthest from those states. It knows nothing of what actions mean.
"""

from collections import deque
from typing import NamedTuple

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.planner import Policy

SPAN = 6  # two successive spans of so many steps are compared
MIN_OVERLAP = 0.7  # of their mean states, in a loop
MAX_GAIN = 0.1  # the share of the promised rise in value that a loop may show
MEMORY = 60  # steps of the episode that replanning uses
PRIOR_VISITS = 0.2  # the model's weight against them
SWEEPS = 40
HOLDS = (4, 6, 8)  # steps, at the first try, the second, and later ones
MIN_DISTANCE = 0.3  # in total variation; an action that leads no further is not held
RISK = 0.25  # a step may lose this share of the value that the loops have cost


class Step(NamedTuple):
    """A row for each agent."""

    actions: Array
    rewards: Array
    beliefs: Array
    values: Array
    promised: Array  # the rise in value that the Bellman equation implies, given the reward


class Escape:
    """For a batch of agents."""

    def __init__(self, policy: Policy, copies: int) -> None:
        self._policy, self._linear = policy, policy.model.linear
        self._steps: deque[Step] = deque(maxlen=MEMORY)
        self._age, self._steps_left, self._held = np.zeros((3, copies), int)
        self._budget = np.zeros(copies)  # the value that one step may lose
        self._tries = np.zeros((copies, self._linear.actions))
        self._corrections: dict[int, Array] = {}  # by agent, to Q (A, d)

    def observe(self, actions: Array, rewards: Array, beliefs: Array) -> None:
        values = self._policy.values(beliefs)
        promised = (1 - self._policy.discount) * values - rewards
        self._steps.append(Step(actions, rewards, beliefs.astype(np.float32), values, promised))
        paid = promised <= 0
        self._budget[paid] = self._tries[paid] = 0
        self._steps_left -= 1
        self._age = np.where((self._steps_left > 0) | paid, 0, self._age + 1)
        for agent in np.flatnonzero(self._age >= 2 * SPAN).tolist():
            if self._is_looping(agent):
                self._escape(agent)

    def override(self, beliefs: Array, actions: Array) -> Array:
        active = self._steps_left > 0
        active[list(self._corrections)] = True
        agents = np.flatnonzero(active & (self._budget > 0))
        if not len(agents):
            return actions
        for agent, q_values in zip(
            agents.tolist(), self._policy.q_values(beliefs[agents]), strict=True
        ):
            allowed = q_values >= q_values.max() - self._budget[agent]
            if self._steps_left[agent] > 0 and allowed[self._held[agent]]:
                actions[agent] = self._held[agent]
            elif agent in self._corrections:
                corrected = q_values + self._corrections[agent] @ beliefs[agent]
                actions[agent] = np.argmax(np.where(allowed, corrected, -np.inf))
        return actions

    def _recent(self, agent: int, field: str, count: int) -> Array:
        return np.array([getattr(step, field)[agent] for step in list(self._steps)[-count:]])

    def _is_looping(self, agent: int) -> bool:
        earlier, later = self._recent(agent, "values", 2 * SPAN).reshape(2, SPAN).mean(axis=1)
        if later - earlier > MAX_GAIN * self._recent(agent, "promised", SPAN).sum():
            return False
        earlier, later = self._recent(agent, "beliefs", 2 * SPAN).reshape(2, SPAN, -1).mean(axis=1)
        return bool(abs(earlier - later).sum() <= 2 * (1 - MIN_OVERLAP) * abs(later).sum())

    def _escape(self, agent: int) -> None:
        self._age[agent] = 0
        self._budget[agent] += RISK * self._recent(agent, "promised", 2 * SPAN).sum()
        beliefs = self._recent(agent, "beliefs", MEMORY)
        # Only a belief that is nearly sure says which state's transitions were wrong.
        if not self._linear.signed and (beliefs[-2 * SPAN :].max(axis=1) > 0.5).mean() > 0.5:
            actions, rewards = (
                self._recent(agent, name, MEMORY)[1:] for name in ("actions", "rewards")
            )
            self._corrections[agent] = self._correction(beliefs, actions, rewards)
        states, every = beliefs[[-1] * self._linear.actions], np.arange(self._linear.actions)
        hold = HOLDS[min(int(self._tries[agent].sum()), len(HOLDS) - 1)]
        for _ in range(hold):
            states = self._linear.advance(states, every)
        distances = abs(states - beliefs[-2 * SPAN :].mean(axis=0)).sum(axis=1) / 2
        scores = np.where(distances > MIN_DISTANCE, distances - self._tries[agent], -np.inf)
        if np.isfinite(scores).any():
            self._held[agent], self._steps_left[agent] = np.argmax(scores), hold
            self._tries[agent, np.argmax(scores)] += 1

    def _correction(self, beliefs: Array, actions: Array, rewards: Array) -> Array:
        """How the fully observed MDP's Q changes, if these steps count in its transitions."""
        linear, discount, q_values = self._linear, self._policy.discount, self._policy.qmdp
        taken = actions == np.arange(linear.actions)[:, None]
        visits = PRIOR_VISITS + taken @ beliefs[:-1]
        for _ in range(SWEEPS):
            values = q_values.max(axis=0)
            modelled = linear.rewards + discount * (linear.mdp @ values).reshape(q_values.shape)
            seen = taken * (rewards + discount * beliefs[1:] @ values) @ beliefs[:-1]
            q_values = (PRIOR_VISITS * modelled + seen) / visits
        return q_values - self._policy.qmdp
