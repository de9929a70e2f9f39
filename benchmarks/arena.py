"""The camera arena: reaching the goal within 100 steps, over five seeds of 300 starts"""

from argparse import Namespace
from multiprocessing import Pool

import numpy as np

from benchmarks import arena_peers
from benchmarks.common import header, row, timed
from spectral_slam_ros import Experience, LearnSettings, learn, plan
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.planning.planner import Policy
from spectral_slam_ros.sim.arena import explored, random_episodes
from spectral_slam_ros.sim.arena_settings import ArenaSettings
from spectral_slam_ros.sim.arena_trials import Driver, by_policy, steps_to_goal

OPTIMUM = "Value iteration on the true pose"
DEFAULT, THESIS_COST = ArenaSettings(), ArenaSettings(collision_cost=1.0)
LAYOUTS = {
    "Default": DEFAULT,
    "Collisions cost 1": THESIS_COST,
    "50 x 36, two boxes": ArenaSettings(50, 36, (14, 18, 6, 6, 35, 14, 8, 5)),
    "Muted colours": ArenaSettings(
        wall_colours=(60, 90, 170, 170, 110, 80, 110, 150, 100, 190, 180, 140),
        other_colours=(120, 100, 130, 70, 60, 50, 200, 210, 220),
    ),
}


def run(options: Namespace) -> None:
    figures = "Success", "Steps", "Over the optimum", "Seconds to learn and plan"
    header("Layout", "Driver", "Recovery", *figures)
    with Pool() as pool:
        for name, layout in LAYOUTS.items():
            results = pool.starmap(measure, [(layout, options.first_seed + k) for k in range(5)], 1)
            best = np.array([result[OPTIMUM, False][0] for result in results])
            optimum = best[np.isfinite(best)].mean()
            for driver, recovery in results[0]:
                steps, seconds = (
                    np.array([result[driver, recovery][k] for result in results]) for k in (0, 1)
                )
                reached = steps[np.isfinite(steps)]
                row(
                    name,
                    driver,
                    "Yes" if recovery else "No",
                    f"{reached.size / steps.size:.1%}",
                    reached.mean(),
                    reached.mean() / optimum,
                    seconds.mean(),
                )


def measure(layout: ArenaSettings, seed: int) -> dict[tuple[str, bool], tuple[Array, float]]:
    """Steps to the goal and training time, by driver and whether it has the recovery behaviour."""
    results = {}

    def evaluate(name: str, recovery: bool, driver: Driver, seconds: float) -> None:
        results[name, recovery] = steps_to_goal(driver, layout, seed=seed + 10_000), seconds

    def ours(name: str, experience: Experience) -> Policy:
        policy, seconds = timed(lambda: plan(learn(experience)))
        for recovery in (False, True):
            evaluate(name, recovery, by_policy(policy, recovery), seconds)
        return policy

    episodes = random_episodes(layout, seed=seed)
    evaluate(OPTIMUM, False, *timed(lambda: arena_peers.true_pose(layout)))
    model = ours("Ours, from 10,000 episodes", episodes).model
    if layout in (DEFAULT, THESIS_COST):
        q_values, seconds = timed(lambda: arena_peers.fitted_q(episodes))
        for actions in (None, model.recovery_actions):
            driver = arena_peers.by_q_values(q_values, actions)
            evaluate("Fitted Q on three frames", bool(actions), driver, seconds)
        recipe, seconds = timed(lambda: plan(learn(episodes, LearnSettings(features="centres"))))
        evaluate("The thesis's recipe", False, by_policy(recipe), seconds)
    if layout == DEFAULT:
        evaluate("Random", False, arena_peers.at_random, 0.0)
        run = explored(layout, seed=seed)
        for steps in (70_000, 10_000, 2000):
            ours(f"Ours, from a run of {steps:,}", run[:steps])
    return results
