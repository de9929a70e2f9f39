"""The true system behind a POMDP, with its hidden state: for making data and judging policies."""

from collections.abc import Callable

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.agent import AgentBatch
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.planning.simulation import draw, horizon
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.pomdp import Pomdp


class HiddenWorld:
    """Many copies of a POMDP, stepped together."""

    def __init__(self, pomdp: Pomdp, copies: int, seed: int) -> None:
        self._pomdp, self.rng = pomdp, np.random.default_rng(seed)
        self._rewards = [pomdp.reward_table(action) for action in range(len(pomdp.transitions))]
        self._states = draw(np.tile(pomdp.start, (copies, 1)), self.rng)

    def step(self, actions: Array) -> tuple[Array, Array]:
        """Observations and rewards."""
        pomdp, before = self._pomdp, self._states
        self._states = after = draw(pomdp.transitions[actions, before], self.rng)
        observations = draw(pomdp.emissions[actions, after], self.rng)
        rewards = np.zeros(len(actions))
        for action in np.unique(actions):
            own = actions == action
            starts, ends, table = self._rewards[action]
            size = len(pomdp.start)
            rows = np.searchsorted(starts * size + ends, before[own] * size + after[own])
            rewards[own] = table[rows, observations[own]]
        return observations, rewards


def random_experience(pomdp: Pomdp, steps: int, episodes: int = 1, seed: int = 0) -> Experience:
    """Episodes of so many uniformly random steps each."""
    world = HiddenWorld(pomdp, episodes, seed)
    actions = world.rng.integers(len(pomdp.transitions), size=(steps, episodes))
    observations, rewards = np.array([world.step(row) for row in actions]).swapaxes(0, 1)
    starts = np.arange(actions.size) % steps == 0
    return Experience.of(
        observations.T.ravel().astype(int), actions.T.ravel(), rewards.T.ravel(), starts
    )


def true_return(
    pomdp: Pomdp,
    policy: Policy,
    episodes: int = 2000,
    seed: int = 0,
    show: Callable[[Array], Array] = np.asarray,
) -> tuple[float, float]:
    """A policy's mean return, and its standard error.

    `show` turns observations into the agent's.
    """
    world = HiddenWorld(pomdp, episodes, seed)
    agents = AgentBatch(policy, episodes)
    returns = np.zeros(episodes)
    for step in range(horizon(pomdp.discount)):
        actions = agents.act()
        observations, rewards = world.step(actions)
        agents.observe(actions, show(observations), rewards)
        returns += pomdp.discount**step * rewards
    return float(returns.mean()), float(returns.std(ddof=1) / np.sqrt(episodes))


def noisy_pictures(count: int, seed: int, noise: float = 40.0) -> Callable[[Array], Array]:
    """Shows each observation as its own random picture, with fresh noise on every pixel."""
    rng = np.random.default_rng(seed)
    blocks = rng.uniform(60, 195, (count, 4, 4, 3)).astype(np.float32)
    pictures = blocks.repeat(4, axis=1).repeat(4, axis=2)

    def show(observations: Array) -> Array:
        grain = rng.standard_normal((len(observations), *pictures.shape[1:]), np.float32)
        return np.clip(pictures[observations] + noise * grain, 0, 255).astype(np.uint8)

    return show
