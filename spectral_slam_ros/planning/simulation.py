"""Run policies in a linear model: to find the states that matter, and to measure a return."""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.backup import AlphaSelector, AlphaVectors, compressed
from spectral_slam_ros.psr.linear import LinearModel

TAIL_WEIGHT = 1e-4  # an episode is cut off once discount^t falls below this


def rollout(
    model: LinearModel, policy: Callable[[Array], Array], states: Array, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """States and the actions taken in them, step after step."""
    while True:
        actions = policy(states)
        yield states, actions
        if model.fully_observed:  # one row of the transitions is all that a step needs
            size = states.shape[1]
            following = draw(model.mdp[actions * size + draw(states, rng)].toarray(), rng)
            states = 1.0 * (following[:, None] == np.arange(size))
        else:
            states = model.update(states, actions, draw(model.probabilities(states, actions), rng))


def draw(probabilities: Array, rng: np.random.Generator) -> Array:
    """An index from each row of probabilities."""
    return np.argmax(np.cumsum(probabilities, axis=1) > rng.random((len(probabilities), 1)), axis=1)


def horizon(discount: float) -> int:
    return int(np.log(TAIL_WEIGHT) / np.log(max(discount, TAIL_WEIGHT))) + 1


def greedy(vectors: AlphaVectors) -> Callable[[Array], Array]:
    selector = AlphaSelector(vectors)
    return lambda states: vectors.actions[selector.best(compressed(states))]


def simulated_return(
    model: LinearModel, vectors: AlphaVectors, seed: int = 0, episodes: int = 0
) -> tuple[float, float]:
    """The mean discounted return from the initial state, and its standard error.

    Each step adds the expected reward and not a sampled one, which lowers the variance.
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
