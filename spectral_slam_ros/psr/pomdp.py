"""A POMDP as its tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.psr.discrete_model import DiscreteModel

Reward = tuple[tuple[Any, ...], Any]  # where in (A, S, S', O), and what
EVERY = slice(None)


@dataclass(frozen=True)
class Pomdp:
    names: dict[str, list[str]]  # of the states, actions and observations
    transitions: Array  # (A, S, S')
    sensors: Array  # (A, S', O)
    rewards: list[Reward]  # later ones overrule
    start: Array
    discount: float

    def reward_table(self, action: int) -> tuple[Array, Array, Array]:
        """An action's possible transitions s and s', and their rewards (transitions, O)."""
        before, after = np.nonzero(self.transitions[action])
        table = np.zeros((len(before), self.sensors.shape[2]))
        starts = np.searchsorted(before, np.arange(len(self.start) + 1))
        for (own, first, *rest), values in self.rewards:
            if own not in (action, EVERY):
                continue
            rows = (
                np.arange(len(before)) if first == EVERY else np.arange(*starts[first : first + 2])
            )
            if rest:
                rows = rows if rest[0] == EVERY else rows[after[rows] == rest[0]]
                table[(rows, *rest[1:])] = values
            else:
                table[rows] = values[after[rows]]
        return before, after, table

    def model(self) -> DiscreteModel:
        expected = []
        for action, (moves, sensor) in enumerate(zip(self.transitions, self.sensors, strict=True)):
            before, after, table = self.reward_table(action)
            each = moves[before, after] * (table * sensor[after]).sum(axis=1)
            expected.append(np.bincount(before, each, len(self.start)))
        return DiscreteModel.from_pomdp(
            [sparse.csr_matrix(moves) for moves in self.transitions],
            self.sensors,
            np.array(expected),
            self.start,
            self.discount,
            self.names["actions"],
            self.names["observations"],
        )
