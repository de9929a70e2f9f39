"""Models of vector sensors: squared error on fresh data, one step / ten steps ahead"""

import logging
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.common import header, row, timed
from benchmarks.model_peers import error, hidden_markov, n4sid
from spectral_slam_ros import Experience, LearnSettings, learn, read_log
from spectral_slam_ros.sim.systems import driven_pendulum, linear_system
from spectral_slam_ros.slam.data.odometry import dead_reckoning

KINDS = ("auto", "narx", "kalman", "feature", "kernel", "online")


def run(options: Namespace) -> None:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    seed = options.first_seed
    linear = linear_system(5000, seed)[0]
    fresh, ideal = linear_system(5000, seed + 1)
    gentle = (driven_pendulum(n, s, 7.0, 4, 1.0) for n, s in ((5000, seed), (3000, seed + 1)))
    systems = {
        "Linear, 4 states": (linear, fresh),
        "Pendulum": (driven_pendulum(5000, seed), driven_pendulum(3000, seed + 1)),
        "Pendulum, x alone": [replace(e, observations=e.observations[:, :1]) for e in gentle],
        "Plaza 2": ranges_of("plaza2").split(),
    }
    if (options.data / "labyrinth").exists():
        systems["Labyrinth"] = ranges_of(options.data / "labyrinth").split()
    learners = {
        f"`{kind}`": lambda e, kind=kind: learn(e, LearnSettings(kind)).predict for kind in KINDS
    }
    header("", *systems, "Seconds on the first")
    for name, learner in (learners | {"nfoursid": n4sid, "hmmlearn": hidden_markov}).items():
        results = [timed(partial(learner, training)) for training, _ in systems.values()]
        errors = [
            " / ".join(f"{error(predict(test, horizon), test):.3g}" for horizon in (1, 10))
            for (predict, _), (_, test) in zip(results, systems.values(), strict=True)
        ]
        row(name, *errors, results[0][1])
    row("The true Kalman filter", f"{error(ideal, fresh):.3g}", *[""] * len(systems))


def ranges_of(source: str | Path) -> Experience:
    """A step for each round of the beacons: their latest ranges, after a distance and a turn."""
    log = read_log(source)
    ends = np.arange(4 * len(log.ids), len(log.ranges), len(log.ids))
    steps = np.arange(len(log.ranges))
    latest = [
        np.maximum.accumulate(steps * (log.beacons == beacon))[ends]
        for beacon in range(len(log.ids))
    ]
    drive = dead_reckoning(log.odometry_times, log.odometry).at(log.range_times[ends])
    return Experience.of(
        log.ranges[np.array(latest).T[1:]],
        np.column_stack([drive.steps()[0], np.diff(drive.yaw)]),
    )
