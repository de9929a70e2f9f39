"""How well a driver reaches the arena's goal."""

from collections.abc import Callable

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.agent import AgentBatch
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.psr.experience import NO_ACTION
from spectral_slam_ros.sim.arena import NORTH, Arena
from spectral_slam_ros.sim.arena_settings import ArenaSettings

# From the last actions, and the images and rewards that followed, to the next actions.
Driver = Callable[[Arena, Array | None, Array, Array], Array]


def by_policy(policy: Policy, escape: bool = True) -> Driver:
    """An agent for each robot."""
    agents: list[AgentBatch] = []

    def drive(_: Arena, actions: Array | None, images: Array, rewards: Array) -> Array:
        if actions is None:
            agents[:] = [AgentBatch(policy, len(images), escape)]
            actions = np.full(len(images), NO_ACTION)
        agents[0].observe(actions, images, rewards)
        return agents[0].act()

    return drive


def steps_to_goal(
    driver: Driver,
    settings: ArenaSettings | None = None,
    starts: int = 300,
    seed: int = 0,
    limit: int = 100,
    world: type[Arena] = Arena,
    wall: int = NORTH,
) -> Array:
    """The steps from each of some random poses off the goal; infinite if over the limit."""
    arena = world(settings, starts, seed)
    while (there := arena.faces(wall)).any():
        arena.scatter(there)
    steps = np.full(starts, np.inf)
    actions = None
    images = arena.images()
    rewards = np.zeros(starts)
    for step in range(1, limit + 1):
        actions = driver(arena, actions, images, rewards)
        images, rewards, _ = arena.step(actions)
        steps[np.isinf(steps) & arena.faces(wall)] = step
        if np.isfinite(steps).all():
            break
    return steps
