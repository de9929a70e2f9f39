"""Collect experience in a Gymnasium environment, and evaluate an agent there.

Only the environment's methods are used, so Gymnasium itself is never imported.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import InputError
from spectral_slam_ros.planning.agent import Agent
from spectral_slam_ros.psr.experience import NO_ACTION, Experience


def collect(env: Any, steps: int, seed: int = 0, hold: int = 1) -> Experience:
    """So many steps of random actions, each kept for `hold` steps, and a row for each reset."""
    if min(steps, hold) < 1:
        raise InputError("steps and hold must be at least 1")
    space = env.action_space
    space.seed(seed)
    first = _first_action(space)
    no_action = np.full(np.size(space.sample()), np.nan) if first is None else NO_ACTION
    rows: list[tuple[Any, ...]] = []
    ended, age = True, 0
    for step in range(steps):
        if ended:
            observation, _ = env.reset(seed=None if step else seed)
            rows.append((_array(observation), no_action, 0.0, True, False))
            age = 0
        if age % hold == 0:
            action = space.sample()
        observation, reward, terminated, truncated, _ = env.step(action)
        taken = np.ravel(action) if first is None else int(action) - first
        rows.append((_array(observation), taken, float(reward), False, bool(terminated)))
        ended, age = terminated or truncated, age + 1
    observations, actions, rewards, starts, terminals = map(np.array, zip(*rows, strict=True))
    return Experience.of(observations, actions, rewards, starts, terminals=terminals)


def evaluate(
    env: Any, agent: Agent, episodes: int = 100, seed: int = 0, max_steps: int = 10_000
) -> Array:
    """Each episode's undiscounted return. One that has not ended by `max_steps` is cut."""
    first = _first_action(env.action_space)
    if first is None:
        raise InputError(f"an agent needs a Discrete action space, not {env.action_space}")
    returns = np.zeros(episodes)
    for episode in range(episodes):
        agent.reset(_array(env.reset(seed=seed + episode)[0]))
        for _ in range(max_steps):
            action = agent.act()
            observation, reward, terminated, truncated, _ = env.step(first + action)
            returns[episode] += reward
            if terminated or truncated:
                break
            agent.observe(action, _array(observation), reward)
    return returns


def _first_action(space: Any) -> int | None:
    """The lowest action of a Discrete space; None for any other."""
    return int(space.start) if hasattr(space, "n") and hasattr(space, "start") else None


def _array(observation: Any) -> Array:
    """A copy, since an environment may reuse its buffer. Of a dictionary, `image` if it has one."""
    if isinstance(observation, Mapping):
        observation = observation.get("image", tuple(observation.values()))
    if isinstance(observation, tuple):
        return np.concatenate([_array(part).ravel() for part in observation])
    return np.array(observation)
