"""Leave a loop that a learned model does not foresee.

States that a model confuses can make a greedy policy go round for ever, each step promising
progress. When the states recur and the promised value does not come, the agent holds the action
that its model expects to lead furthest from those states. It knows nothing of what actions mean.
"""

from collections import deque

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.planner import Policy

SPAN = 6  # two successive spans of so many steps are compared
MIN_OVERLAP = 0.5  # of their mean states
HOLD = 6
RISK = 0.25
MIN_DISTANCE = 0.3
AT_RANDOM = -1


class Escape:
    """For a batch of agents."""

    def __init__(self, policy: Policy, copies: int) -> None:
        self._policy, self._rng = policy, np.random.default_rng(0)
        self._recent: deque[tuple[Array, Array, Array]] = deque(maxlen=2 * SPAN)
        self._age, self._steps_left, self._held = np.zeros((3, copies), int)
        self._budget = np.zeros(copies)  # the value that one held step may lose
        self._tries = np.zeros((copies, policy.model.action_count))

    def observe(self, beliefs: Array, rewards: Array) -> None:
        values = self._policy.values(beliefs)
        # By the Bellman equation, the value should rise by this much in a step with this reward.
        promised = (1 - self._policy.discount) * values - rewards
        self._recent.append((beliefs, values, promised))
        self._steps_left -= 1
        self._age = np.where((self._steps_left > 0) | (promised <= 0), 0, self._age + 1)
        self._budget[promised <= 0] = self._tries[promised <= 0] = 0
        due = np.flatnonzero(self._age >= 2 * SPAN)
        if not len(due):
            return
        states, values, promised = (
            np.array([step[k][due] for step in self._recent]) for k in range(3)
        )
        earlier, later = states[:SPAN].mean(axis=0), states[SPAN:].mean(axis=0)
        stalled = values[SPAN:].sum(axis=0) <= values[:SPAN].sum(axis=0) + GAIN * SPAN * promised[
            SPAN:
        ].sum(axis=0)
        stalled &= abs(earlier - later).sum(axis=1) <= (1 - MIN_OVERLAP) * 2 * abs(later).sum(
            axis=1
        )
        due, visited = due[stalled], (earlier + later)[stalled] / 2
        if len(due):
            # Risk no more than the loop has cost already.
            self._budget[due] += RISK * promised.sum(axis=0)[stalled]
            scores = self._distances(beliefs[due], visited) - self._tries[due]
            allowed = self._affordable(beliefs[due], self._budget[due])
            scores[~allowed] = -np.inf
            self._held[due] = np.argmax(scores, axis=1)
            self._tries[due, self._held[due]] += 1
            self._held[due[scores.max(axis=1) < MIN_DISTANCE]] = AT_RANDOM
            self._steps_left[due], self._age[due] = HOLD, 0

    def override(self, beliefs: Array, actions: Array) -> Array:
        holding = np.flatnonzero(self._steps_left > 0)
        if len(holding):
            allowed = self._affordable(beliefs[holding], self._budget[holding])
            held = self._held[holding]
            at_random = np.argmax(allowed * (1 + self._rng.random(allowed.shape)), axis=1)
            held = np.where(held == AT_RANDOM, at_random, held)
            kept = allowed[np.arange(len(holding)), held]
            actions[holding[kept]] = held[kept]
        return actions

    def _affordable(self, beliefs: Array, budget: Array) -> Array:
        q_values = self._policy.q_values(beliefs)
        return q_values >= (q_values.max(axis=1) - budget)[:, None]

    def _distances(self, beliefs: Array, visited: Array) -> Array:
        """(n, A): the total variation from the visited states, after holding each action."""
        linear = self._policy.model.linear
        states = beliefs.repeat(linear.actions, axis=0)
        for _ in range(HOLD):
            states = linear.advance(states, np.arange(len(states)) % linear.actions)
        states = states.reshape(len(beliefs), linear.actions, -1)
        return abs(states - visited[:, None]).sum(axis=2) / 2


GAIN = 0.1
