"""Run policies in a linear model: to find the states that matter, and to measure a return."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.backup import Chooser, Vectors, thin
from spectral_slam_ros.psr.linear import LinearModel

NEGLIGIBLE = 1e-4  # of the discounted future, at which an episode is cut off


def rollout(
    model: LinearModel, policy: Callable[[Array], Array], states: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """States and the actions taken in them, step after step."""
    while True:
        actions = policy(states)
        yield states, actions
        states = model.update(states, actions, draw(model.probabilities(states, actions), rng))


def draw(chances: Array, rng: np.random.Generator) -> Array:
    """An index from each row of probabilities."""
    return np.argmax(np.cumsum(chances, axis=1) > rng.random((len(chances), 1)), axis=1)


def horizon(discount: float) -> int:
    return int(np.log(NEGLIGIBLE) / np.log(max(discount, NEGLIGIBLE))) + 1


def greedy(vectors: Vectors) -> Callable[[Array], Array]:
    chooser = Chooser(vectors)
    return lambda states: vectors.actions[chooser.best(thin(states))]


def simulated_return(
    model: LinearModel, vectors: Vectors, seed: int = 0, episodes: int = 0
) -> tuple[float, float]:
    """The mean discounted return from the initial state, and its standard error.

    Each step counts the reward that the state expects, which has the same mean and less noise.
    """
    length = horizon(model.discount)
    episodes = episodes or int(np.clip(100_000 // length, 30, 500))
    starts = np.tile(model.initial, (episodes, 1))
    steps = rollout(model, greedy(vectors), starts, np.random.default_rng(seed))
    returns = np.zeros(episodes)
    for step, (states, actions) in enumerate(islice(steps, length)):
        rewards = np.clip((states * model.rewards[actions]).sum(axis=1), *model.reward_range)
        returns += model.discount**step * rewards
    return float(returns.mean()), float(returns.std(ddof=1) / np.sqrt(episodes))
