"""Leave a loop that a learned model does not foresee.

States that a model confuses can make a greedy policy go round for ever, each step promising
progress. When the states recur and the promised value does not come, the agent does two things.
It holds the action that the model expects to lead furthest from those states. And where it is sure
of its state, it replans, trusting this episode's own transitions over the model's. It knows nothing
of what actions mean.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.planner import Policy

SPAN = 6  # two successive spans of so many steps are compared
MIN_OVERLAP = 0.7  # of their mean states, in a loop
SAME = 0.3  # the L1 distance within which a belief has recurred
MAX_GAIN = 0.1  # the share of the promised rise in value that a loop may show
MEMORY = 120  # steps of the episode that replanning uses
PRIOR_VISITS = 0.2  # the model's weight against them
MIN_EVIDENCE = 1.0  # the log Bayes factor against the model that replanning takes
SWEEPS = 30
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
        self._replanning = np.zeros(copies, bool)

    def observe(self, actions: Array, rewards: Array, beliefs: Array) -> None:
        values = self._policy.values(beliefs)
        promised = (1 - self._policy.discount) * values - rewards
        self._steps.append(Step(actions, rewards, beliefs.astype(np.float32), values, promised))
        paid = promised <= 0
        self._budget[paid] = self._tries[paid] = self._replanning[paid] = 0
        self._steps_left -= 1
        self._age = np.where((self._steps_left > 0) | paid, 0, self._age + 1)
        for agent in np.flatnonzero(self._age >= 2 * SPAN).tolist():
            if self._is_looping(agent):
                self._escape(agent)

    def override(self, beliefs: Array, actions: Array) -> Array:
        agents = np.flatnonzero(((self._steps_left > 0) | self._replanning) & (self._budget > 0))
        if not len(agents):
            return actions
        for agent, q_values in zip(
            agents.tolist(), self._policy.q_values(beliefs[agents]), strict=True
        ):
            allowed = q_values >= q_values.max() - self._budget[agent]
            if self._steps_left[agent] > 0 and allowed[self._held[agent]]:
                actions[agent] = self._held[agent]
            elif self._replanning[agent]:
                corrected = q_values + self._correction(agent) @ beliefs[agent]
                actions[agent] = np.argmax(np.where(allowed, corrected, -np.inf))
        return actions

    def _recent(self, agent: int, field: str, count: int) -> Array:
        return np.array([getattr(step, field)[agent] for step in list(self._steps)[-count:]])

    def _is_looping(self, agent: int) -> bool:
        earlier, later = self._recent(agent, "values", 2 * SPAN).reshape(2, SPAN).mean(axis=1)
        if later - earlier > MAX_GAIN * self._recent(agent, "promised", SPAN).sum():
            return False
        beliefs = self._recent(agent, "beliefs", MEMORY)
        earlier, later = beliefs[-2 * SPAN :].reshape(2, SPAN, -1).mean(axis=1)
        if abs(earlier - later).sum() <= 2 * (1 - MIN_OVERLAP) * abs(later).sum():
            return True
        # A cycle need not fit the spans. Then each of the latest states has occurred before.
        distances = cdist(beliefs[-SPAN:], beliefs[:-SPAN], "cityblock").min(axis=1)
        return bool(distances.max() <= SAME * abs(later).sum())

    def _evidence(self, agent: int) -> float:
        """The log Bayes factor for the agent's transitions being other than the model's."""
        states = self._recent(agent, "beliefs", MEMORY).argmax(axis=1)
        rows = self._recent(agent, "actions", MEMORY)[1:] * len(self._linear.initial) + states[:-1]
        modelled = np.asarray(self._linear.mdp[rows, states[1:]]).ravel() + 1e-6
        earlier = np.tril(rows[:, None] == rows, -1)
        repeats = (earlier & (states[1:, None] == states[1:])).sum(axis=1)
        adapted = (PRIOR_VISITS * modelled + repeats) / (PRIOR_VISITS + earlier.sum(axis=1))
        return float(np.log(adapted / modelled).sum())

    def _escape(self, agent: int) -> None:
        beliefs = self._recent(agent, "beliefs", 2 * SPAN)
        # Only a belief that is nearly sure says which state's transitions were wrong.
        is_sure = not self._linear.signed and np.median(beliefs.max(axis=1)) > 0.5
        if is_sure and not self._replanning[agent] and self._evidence(agent) < MIN_EVIDENCE:
            return  # the model foresees such loops, as on slippery ground
        self._age[agent], self._replanning[agent] = 0, is_sure
        self._budget[agent] += RISK * self._recent(agent, "promised", 2 * SPAN).sum()
        states, every = beliefs[[-1] * self._linear.actions], np.arange(self._linear.actions)
        hold = HOLDS[min(int(self._tries[agent].sum()), len(HOLDS) - 1)]
        for _ in range(hold):
            states = self._linear.advance(states, every)
        distances = abs(states - beliefs.mean(axis=0)).sum(axis=1) / 2
        scores = np.where(distances > MIN_DISTANCE, distances - self._tries[agent], -np.inf)
        if np.isfinite(scores).any():
            self._held[agent], self._steps_left[agent] = np.argmax(scores), hold
            self._tries[agent, np.argmax(scores)] += 1

    def _correction(self, agent: int) -> Array:
        """How the fully observed MDP's Q changes, if the agent's steps count in its transitions.

        What it has not tried in a state gets a bonus, since the model may be wrong there too.
        """
        beliefs, actions, rewards = (
            self._recent(agent, name, MEMORY) for name in ("beliefs", "actions", "rewards")
        )
        actions, rewards = actions[1:], rewards[1:]
        linear, discount, q_values = self._linear, self._policy.discount, self._policy.qmdp
        taken = actions == np.arange(linear.actions)[:, None]
        visits = PRIOR_VISITS + taken @ beliefs[:-1]
        for _ in range(SWEEPS):
            values = q_values.max(axis=0)
            modelled = linear.rewards + discount * (linear.mdp @ values).reshape(q_values.shape)
            seen = taken * (rewards + discount * beliefs[1:] @ values) @ beliefs[:-1]
            q_values = (PRIOR_VISITS * modelled + seen) / visits
        bonus = self._budget[agent] * (visits < 2 * PRIOR_VISITS)
        return q_values - self._policy.qmdp + bonus
