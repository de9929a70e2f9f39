"""A POMDP as its tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.discrete_model import DiscreteModel

Reward = tuple[tuple[Any, ...], Any]  # an index into R[a, s, s', o], and the values there
EVERY = slice(None)


@dataclass(frozen=True)
class Pomdp:
    names: dict[str, list[str]]  # of the states, actions and observations
    transitions: Array  # (A, S, S')
    emissions: Array  # (A, S', O)
    rewards: list[Reward]  # later entries override earlier ones
    start: Array
    discount: float

    def reward_table(self, action: int) -> tuple[Array, Array, Array]:
        """An action's possible transitions s and s', and their rewards (transitions, O)."""
        sources, targets = np.nonzero(self.transitions[action])
        table = np.zeros((len(sources), self.emissions.shape[2]))
        starts = np.searchsorted(sources, np.arange(len(self.start) + 1))
        for (entry_action, first, *rest), values in self.rewards:
            if entry_action not in (action, EVERY):
                continue
            rows = (
                np.arange(len(sources)) if first == EVERY else np.arange(*starts[first : first + 2])
            )
            if rest:
                rows = rows if rest[0] == EVERY else rows[targets[rows] == rest[0]]
                table[(rows, *rest[1:])] = values
            else:
                table[rows] = values[targets[rows]]
        return sources, targets, table

    def model(self) -> DiscreteModel:
        expected = []
        for action, (transition, emission) in enumerate(
            zip(self.transitions, self.emissions, strict=True)
        ):
            sources, targets, table = self.reward_table(action)
            each = transition[sources, targets] * (table * emission[targets]).sum(axis=1)
            expected.append(np.bincount(sources, each, len(self.start)))
        return DiscreteModel.from_pomdp(
            [sparse.csr_matrix(transition) for transition in self.transitions],
            self.emissions,
            np.array(expected),
            self.start,
            self.discount,
            self.names["actions"],
            self.names["observations"],
        )
