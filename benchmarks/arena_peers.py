"""Other ways to drive in the arena."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from spectral_slam_ros import Experience
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.regression import moment, ridged
from spectral_slam_ros.planning.agent import AgentBatch
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.psr.experience import NO_ACTION
from spectral_slam_ros.psr.feature_maps import Fourier, Projection, window
from spectral_slam_ros.sim.arena import ACTIONS, TURN_NOISE, Arena, is_goal
from spectral_slam_ros.sim.arena_settings import RADIUS, ArenaSettings
from spectral_slam_ros.sim.arena_trials import Driver

HEADINGS = 72
FRAMES = 3  # that fitted Q stacks


def at_random(arena: Arena, *_: object) -> Array:
    return arena.rng.integers(len(ACTIONS), size=len(arena.xy))


def true_pose(settings: ArenaSettings) -> Driver:
    """Value iteration for the fewest steps, on true poses a unit and five degrees apart."""
    arena, cell = Arena(settings), 2 * np.pi / HEADINGS
    shape = int(settings.width) + 1, int(settings.depth) + 1, HEADINGS
    x, y, k = np.indices(shape).reshape(3, -1)
    xy = np.clip(x, RADIUS, settings.width - RADIUS) + 1j * np.clip(
        y, RADIUS, settings.depth - RADIUS
    )
    yaw = k * cell
    free = arena.is_free(xy)
    goal = is_goal(arena.surfaces(xy, yaw))

    def interpolation(at: Array, heading: Array) -> sparse.csr_matrix:
        """Interpolation weights over the free grid poses."""
        position = np.stack([at.real, at.imag, heading / cell])[..., None]
        corners = np.floor(position).astype(int) + np.indices((2, 2, 2)).reshape(3, 1, 8)
        index = np.ravel_multi_index(tuple(corners), shape, mode=("clip", "clip", "wrap"))
        weights = (1 - abs(position - corners)).prod(axis=0) * free[index] + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        return sparse.csr_matrix(
            (weights.ravel(), index.ravel(), np.arange(len(at) + 1) * 8), (len(at), len(xy))
        )

    def outcomes(at: Array, heading: Array) -> list[sparse.csr_matrix]:
        """For each action, over three Gauss-Hermite points of the turn's noise."""
        result = []
        for distance, turn in ACTIONS:
            total = 0
            for share, noise in ((1 / 6, -(3**0.5)), (2 / 3, 0), (1 / 6, 3**0.5)):
                transformed = heading + turn + noise * TURN_NOISE
                total += share * interpolation(
                    arena.driven(at, distance * np.exp(1j * transformed))[0], transformed
                )
            result.append(total)
        return result

    moves, steps = outcomes(xy, yaw), np.zeros(len(xy))
    for _ in range(80):
        steps = np.where(goal, 0, 1 + np.min([move @ steps for move in moves], axis=0))
    return lambda robots, *_: np.argmin(
        [m @ steps for m in outcomes(robots.xy, robots.yaw)], axis=0
    )


def fitted_q(experience: Experience) -> Callable[[Array], Array]:
    """Fitted Q-iteration, linear in random Fourier features of the last few frames.

    The result maps frame stacks (n, FRAMES, H, W, 3), oldest first, to action values (n, A).
    """
    rng = np.random.default_rng(0)
    pixels = experience.observations.reshape(len(experience), -1)
    principal = Projection.principal(pixels, 24, rng)
    past = window(principal(pixels), experience, range(1 - FRAMES, 1))
    fourier = Fourier.fit(past, 400, rng)
    features = fourier(past)
    steps = np.flatnonzero(experience.timestep > 0)
    parts = [steps[experience.actions[steps] == action] for action in range(len(ACTIONS))]
    solvers = [
        np.linalg.solve(ridged(moment(x, x), 1e-3), x.T / len(x)).astype(np.float32)
        for x in (features[p - 1] for p in parts)
    ]
    weights = np.zeros((features.shape[1], len(ACTIONS)), np.float32)
    rewards = experience.rewards.astype(np.float32)
    for _ in range(60):
        targets = rewards + 0.95 * np.clip((features @ weights).max(axis=1), -2000, 20_000)
        weights = np.column_stack(
            [solver @ targets[part] for solver, part in zip(solvers, parts, strict=True)]
        )

    def q_values(stacks: Array) -> Array:
        components = [principal(stacks[:, k].reshape(len(stacks), -1)) for k in range(FRAMES)]
        return fourier(np.hstack(components)) @ weights

    return q_values


def by_q_values(q_values: Callable[[Array], Array], escaping: Policy | None = None) -> Driver:
    """Greedy in Q. With `escaping`, that policy's agent rides along, and overrides it in a loop."""
    stack: list[Array] = []
    agents: list[AgentBatch] = []

    def drive(_: Arena, actions: Array | None, images: Array, rewards: Array) -> Array:
        stack[:] = [images] * FRAMES if actions is None else [*stack[1:], images]
        greedy = np.argmax(q_values(np.stack(stack, axis=1)), axis=1)
        if not escaping:
            return greedy
        if actions is None:
            agents[:], actions = (
                [AgentBatch(escaping, len(images))],
                np.full(len(images), NO_ACTION),
            )
        agents[0].observe(actions, images, rewards)
        return agents[0].act(greedy)

    return drive
