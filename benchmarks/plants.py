"""Measured plants: RMS error in volts, one step ahead / simulated freely after 50 steps"""

from argparse import Namespace
from functools import partial

import numpy as np

from benchmarks.common import header, row, timed
from spectral_slam_ros import Experience, LearnSettings, learn, read_experience

PLANTS, SETTLE = ("silverbox", "tanks"), 50


def run(options: Namespace) -> None:
    folder = options.data / "sysid"
    data = [
        [read_experience(folder / f"{p}_{part}.csv") for part in ("train", "test")] for p in PLANTS
    ]
    header("Model", *PLANTS, "Seconds on the first")
    for kind in ("auto", "narx", "kalman", "feature", "kernel", "online"):
        seeds = range(options.first_seed, options.first_seed + (5 if kind == "auto" else 1))
        results = [np.max([measure(kind, s, *pair) for s in seeds], axis=0) for pair in data]
        name = "The default, worst of five seeds" if kind == "auto" else f"`{kind}`"
        row(name, *(f"{one:.3g} / {free:.3g}" for one, free, _ in results), results[0][2])
    row("The last reading", *(np.diff(test.observations)[SETTLE:].std() for _, test in data), "")


def measure(kind: str, seed: int, training: Experience, test: Experience) -> list[float]:
    model, seconds = timed(partial(learn, training, LearnSettings(kind, seed=seed)))
    states = model.filter(test)
    guesses = (
        model.predict(test, 1, states)[SETTLE:],
        model.simulate(test.actions[SETTLE:], states[SETTLE]),
    )
    return [*(np.sqrt(((g - test.observations[SETTLE:]) ** 2).mean()) for g in guesses), seconds]
