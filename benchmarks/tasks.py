"""Other people's tasks, learned from random steps with the default settings, over five seeds"""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks import worlds
from benchmarks.common import header, row, timed
from spectral_slam_ros import Agent, LearnSettings, collect, evaluate, learn, plan, read_pomdp
from spectral_slam_ros.sim.pomdp import noisy_pictures, random_experience, true_return

EPISODES = 50


@dataclass(frozen=True)
class Task:
    make: Callable[[], Any]
    steps: int
    hold: int = 1
    counts_wins: bool = False  # the share of episodes that earn anything, in place of the return
    model: str = "auto"

    def measure(self, seed: int) -> tuple[float, float]:
        experience = collect(self.make(), self.steps, seed, self.hold)
        policy, seconds = timed(lambda: plan(learn(experience, LearnSettings(self.model))))
        returns = evaluate(self.make(), Agent(policy), EPISODES, 100 * seed + 10**6)
        return float((returns > 0 if self.counts_wins else returns).mean()), seconds


PENDULUM = Task(worlds.pendulum, 20_000)
TASKS = {
    "MiniGrid Empty-8x8, wins": Task(partial(worlds.minigrid, "Empty-8x8"), 30_000, 1, True),
    "MiniGrid DoorKey-5x5, wins": Task(partial(worlds.minigrid, "DoorKey-5x5"), 30_000, 1, True),
    "Pendulum from the angle": PENDULUM,
    "MountainCar from the position": Task(
        partial(worlds.showing, "MountainCar-v0", [0]), 20_000, 20
    ),
    "POPGym RepeatPreviousEasy": Task(partial(worlds.popgym, "RepeatPreviousEasy"), 50_000),
    "CartPole from positions": Task(partial(worlds.showing, "CartPole-v1", [0, 2]), 20_000),
    "T-maze of ten in pictures, wins": Task(worlds.TMaze, 50_000, 1, True),
    **{
        f"Pendulum, by `{kind}`": replace(PENDULUM, model=kind)
        for kind in ("kalman", "feature", "kernel", "online")
    },
    # A second set, which was fixed before any of it was run.
    **{
        f"MiniGrid {level}, wins": Task(partial(worlds.minigrid, level), 30_000, 1, True)
        for level in ("Empty-Random-6x6", "DoorKey-6x6", "LavaGapS6", "Dynamic-Obstacles-5x5")
    },
    "Acrobot from the angles": Task(partial(worlds.showing, "Acrobot-v1", [0, 1, 2, 3]), 50_000, 5),
    "Pendulum with noise of 0.03": Task(partial(worlds.pendulum, 0.03), 20_000),
    "CliffWalking": Task(partial(gym.make, "CliffWalking-v1", max_episode_steps=200), 50_000),
    "Taxi": Task(partial(gym.make, "Taxi-v4"), 100_000),
    **{
        f"POPGym {name}": Task(partial(worlds.popgym, name), 50_000)
        for name in ("RepeatFirstEasy", "HigherLowerEasy", "CountRecallEasy")
    },
}


def run(options: Namespace) -> None:
    measures = {name: task.measure for name, task in TASKS.items()}
    for name, file, show, episodes in (
        ("Tiger as a spot", "tiger", worlds.spots, 100),
        ("Heaven-Hell in pictures", "heavenhell", partial(noisy_pictures, 11), 400),
    ):
        path = options.data / f"pomdp/{file}.pomdp"
        measures[f"{name}, share of the optimum"] = partial(in_pictures, path, show, episodes)
    header("Task", "Mean", "Worst seed", "Most seconds to learn and plan")
    for name, measure in measures.items():
        if options.only in name:
            scores, seconds = np.array([measure(options.first_seed + k) for k in range(5)]).T
            row(name, scores.mean(), scores.min(), seconds.max())


def in_pictures(path: Path, pictures: Callable, episodes: int, seed: int) -> tuple[float, float]:
    """From episodes of 500 random steps."""
    pomdp, show = read_pomdp(path), pictures(seed)
    experience = random_experience(pomdp, 500, episodes, seed)
    experience = replace(experience, observations=show(experience.observations))
    policy, seconds = timed(lambda: plan(learn(experience)))
    trials = 1000 if pomdp.discount < 0.99 else 50
    earned = true_return(pomdp, policy, trials, seed, show)[0]
    return earned / true_return(pomdp, plan(pomdp), trials, seed)[0], seconds
