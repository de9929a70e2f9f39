"""Learn from one run of 200,000 random steps, plan, and earn this share of the optimal return"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.common import header, row, timed
from spectral_slam_ros import LearnSettings, learn, plan, read_pomdp
from spectral_slam_ros.sim.pomdp import noisy_pictures, random_experience, true_return


def run(options: Namespace) -> None:
    header("File", "Spectral alone", "Default", "Seconds to learn", "From noisy pictures")
    for name in ("tiger", "cheese", "shuttle", "4x3"):
        path = options.data / f"pomdp/{name}.pomdp"
        row(name, *np.mean([measure(path, options.first_seed + k) for k in range(5)], 0).tolist())


def measure(path: Path, seed: int) -> list[float]:
    pomdp = read_pomdp(path)
    optimum = true_return(pomdp, plan(pomdp.model()), seed=seed)[0]
    experience = random_experience(pomdp, 200_000, seed=seed)
    show = noisy_pictures(pomdp.emissions.shape[2], seed)
    spectral = learn(experience, LearnSettings(polish=False))
    default, seconds = timed(lambda: learn(experience))
    shares = [
        true_return(pomdp, plan(model), seed=seed)[0] / optimum for model in (spectral, default)
    ]
    visual = plan(learn(replace(experience, observations=show(experience.observations))))
    seen = (
        true_return(pomdp, visual, 500, seed, show)[0]
        / true_return(pomdp, plan(pomdp.model()), 500, seed)[0]
    )
    return [*shares, seconds, seen]
