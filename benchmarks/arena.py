"""The camera arena: reaching the goal within 100 steps, over five seeds of 300 starts"""

from argparse import Namespace
from multiprocessing import Pool

import numpy as np

from benchmarks import arena_peers
from benchmarks.common import header, row, timed
from spectral_slam_ros import LearnSettings, learn, plan
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.sim.arena import explored, random_episodes
from spectral_slam_ros.sim.arena_settings import ArenaSettings
from spectral_slam_ros.sim.arena_trials import by_policy, steps_to_goal

LAYOUTS = {
    "The thesis's arena": ArenaSettings(),
    "50 x 36, two boxes": ArenaSettings(50, 36, (14, 18, 6, 6, 35, 14, 8, 5)),
    "Muted colours": ArenaSettings(
        wall_colours=(60, 90, 170, 170, 110, 80, 110, 150, 100, 190, 180, 140),
        other_colours=(120, 100, 130, 70, 60, 50, 200, 210, 220),
    ),
}


def run(options: Namespace) -> None:
    header("Layout", "Driver", "Success", "Steps", "Over the optimum", "Seconds to learn and plan")
    with Pool() as pool:
        for name, layout in LAYOUTS.items():
            results = pool.starmap(measure, [(layout, options.first_seed + k) for k in range(5)], 1)
            best = np.array([result["Value iteration on the true pose"][0] for result in results])
            optimum = best[np.isfinite(best)].mean()
            for driver in results[0]:
                steps, seconds = (
                    np.array([result[driver][k] for result in results]) for k in (0, 1)
                )
                reached = steps[np.isfinite(steps)]
                row(
                    name,
                    driver,
                    f"{reached.size / steps.size:.1%}",
                    reached.mean(),
                    reached.mean() / optimum,
                    seconds.mean(),
                )


def measure(layout: ArenaSettings, seed: int) -> dict[str, tuple[Array, float]]:
    episodes = random_episodes(layout, seed=seed)
    drivers = {
        "Value iteration on the true pose": lambda: arena_peers.true_pose(layout),
        "Ours, from 10,000 episodes": lambda: by_policy(plan(learn(episodes))),
    }
    if layout == ArenaSettings():
        run = explored(layout, seed=seed)
        drivers |= {
            "Random": lambda: arena_peers.at_random,
            "The thesis's recipe": lambda: by_policy(
                plan(learn(episodes, LearnSettings(features="centres")))
            ),
            "Fitted Q on three frames": lambda: arena_peers.fitted_q(episodes),
            **{
                f"Ours, from a run of {n:,}": lambda n=n: by_policy(plan(learn(run[:n])))
                for n in (70_000, 10_000, 2000)
            },
        }
    made = {name: timed(make) for name, make in drivers.items()}
    return {
        name: (steps_to_goal(d, layout, seed=seed + 10_000), seconds)
        for name, (d, seconds) in made.items()
    }
