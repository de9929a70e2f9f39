"""Long streams: the online learner's memory, and filters over 100,000 steps"""

import resource
from argparse import Namespace
from multiprocessing import get_context

import numpy as np

from benchmarks.common import header, row, timed
from spectral_slam_ros import LearnSettings, OnlineLearner, learn
from spectral_slam_ros.sim.systems import driven_pendulum


def run(options: Namespace) -> None:
    header("100,000 features at rank 50: steps", "Peak MB", "Seconds")
    for steps in (1000, 4000):
        with get_context("spawn").Pool(1) as pool:
            row(steps, *pool.apply(stream, (steps, options.first_seed)))
    print()
    header("Model", "Finite", "Squared error, first 10,000 steps", "Last 10,000")
    training = driven_pendulum(3000, options.first_seed)
    fresh = driven_pendulum(100_000, 0)
    for kind in ("kalman", "feature", "kernel", "online"):
        misses = (learn(training, LearnSettings(kind)).predict(fresh) - fresh.observations) ** 2
        row(f"`{kind}`", np.isfinite(misses).all(), misses[:10_000].mean(), misses[-10_000:].mean())


def stream(steps: int, seed: int) -> tuple[int, float]:
    settings = LearnSettings("online", rank=50, feature_count=100_000)
    _, seconds = timed(lambda: OnlineLearner(driven_pendulum(steps, seed), settings).model())
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1000, seconds
