"""The camera arena: reaching the goal within 100 steps, over five seeds of 300 starts"""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from benchmarks import arena_peers
from benchmarks.common import header, row, timed
from benchmarks.worlds import DimGallery, Gallery, TollArena
from spectral_slam_ros import Experience, LearnSettings, learn, plan
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.sim.arena import EAST, WEST, Arena, explored, random_episodes
from spectral_slam_ros.sim.arena_settings import ArenaSettings
from spectral_slam_ros.sim.arena_trials import Driver, by_policy, steps_to_goal

DEFAULT = ArenaSettings()
MUTED = ArenaSettings(
    wall_colours=(60, 90, 170, 170, 110, 80, 110, 150, 100, 190, 180, 140),
    other_colours=(120, 100, 130, 70, 60, 50, 200, 210, 220),
)
# The layout, the world that is learned in, and the one that is driven in.
CASES = {
    "Default": (DEFAULT, Arena, Arena),
    "With step costs": (DEFAULT, TollArena, TollArena),
    "Photographs, at 20% less light": (DEFAULT, Gallery, DimGallery),
    "Collisions cost 1": (ArenaSettings(collision_cost=1.0), Arena, Arena),
    "50 x 36, two boxes": (ArenaSettings(50, 36, (14, 18, 6, 6, 35, 14, 8, 5)), Arena, Arena),
    "Muted colours": (MUTED, Arena, Arena),
}
OPTIMUM = "Value iteration on the true pose"
true_pose = cache(arena_peers.true_pose)
Result = tuple[str, bool, Array, float]  # the driver, whether it escapes, its steps and seconds


def run(options: Namespace) -> None:
    figures = "Success", "Steps", "Over the optimum", "Seconds to learn and plan"
    header("Layout", "Driver", "Escape", *figures)
    for name in (name for name in CASES if options.only in name):
        results = defaultdict(list)
        for seed in range(options.first_seed, options.first_seed + 5):
            for driver, escape, *found in measure(name, seed):
                results[driver, escape].append(found)
        best = np.array([steps for steps, _ in results[OPTIMUM, False]])
        optimum = best[np.isfinite(best)].mean()
        for (driver, escape), found in results.items():
            steps, seconds = map(np.array, zip(*found, strict=True))
            reached = steps[np.isfinite(steps)]
            ratio = "" if "wall" in driver else reached.mean() / optimum
            success = f"{reached.size / steps.size:.1%}"
            row(
                name,
                driver,
                "Yes" if escape else "No",
                success,
                reached.mean(),
                ratio,
                seconds.mean(),
            )


def measure(name: str, seed: int) -> Iterator[Result]:
    layout, learned_in, driven_in = CASES[name]
    trial = partial(steps_to_goal, settings=layout, seed=seed + 10_000, world=driven_in)

    def both(driver: str, policy: Policy, seconds: float) -> Iterator[Result]:
        for escape in (False, True):
            yield driver, escape, trial(by_policy(policy, escape)), seconds

    def ours(experience: Experience) -> tuple[Policy, float]:
        return timed(lambda: plan(learn(experience)))

    episodes = random_episodes(layout, seed=seed, world=learned_in)
    yield OPTIMUM, False, trial(true_pose(layout)), 0.0
    policy, seconds = ours(episodes)
    yield from both("Ours, from 10,000 episodes", policy, seconds)
    if layout == DEFAULT and learned_in != TollArena:
        q_values, seconds = timed(lambda: arena_peers.fitted_q(episodes))
        for helper in (None, policy):
            driver: Driver = arena_peers.by_q_values(q_values, helper)
            yield "Fitted Q on three frames", bool(helper), trial(driver), seconds
    if name != "Default":
        return
    for side, wall in (("east", EAST), ("west", WEST)):
        picture = np.tile(Arena().palette[wall], (16, 16, 1))
        replanned, seconds = timed(partial(plan, policy.model, goal=picture))
        yield (
            f"Ours, to the {side} wall's picture",
            True,
            trial(by_policy(replanned), wall=wall),
            seconds,
        )
    recipe, seconds = timed(lambda: plan(learn(episodes, LearnSettings(features="centres"))))
    yield "The thesis's recipe", True, trial(by_policy(recipe)), seconds
    yield "Random", False, trial(arena_peers.at_random), 0.0
    yield from both("Ours, from a run of 10,000", *ours(explored(layout, 10_000, seed)))
