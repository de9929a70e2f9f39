"""Models of vector sensors: squared error on fresh data, one step / ten steps ahead"""

import logging
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM
from nfoursid.nfoursid import NFourSID

from benchmarks.common import header, row, timed
from spectral_slam_ros import Experience, LearnSettings, learn, read_log
from spectral_slam_ros.arrays import Array
from spectral_slam_ros.sim.systems import driven_pendulum, linear_system
from spectral_slam_ros.slam.path import Path as Drive

KINDS = ("kalman", "feature", "kernel", "online")
SETTLE = 30  # steps of a fresh run that are not scored

Predict = Callable[[Experience, int], Array]


def run(options: Namespace) -> None:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    seed = options.first_seed
    linear = linear_system(5000, seed)[0]
    fresh, ideal = linear_system(5000, seed + 1)
    systems = {
        "Linear, 4 states": (linear, fresh),
        "Pendulum": (driven_pendulum(5000, seed), driven_pendulum(3000, seed + 1)),
        "Pendulum, x alone": tuple(
            replace(e, observations=e.observations[:, :1])
            for e in (
                driven_pendulum(n, s, 7.0, 4, 1.0) for n, s in ((5000, seed), (3000, seed + 1))
            )
        ),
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


def error(predicted: Array, experience: Experience) -> float:
    return float(((predicted - experience.observations)[SETTLE:] ** 2).mean())


def ranges_of(source: str | Path) -> Experience:
    """A step for each round of the beacons: their latest ranges, after a distance and a turn."""
    log = read_log(source)
    ends = np.arange(4 * len(log.ids), len(log.ranges), len(log.ids))
    steps = np.arange(len(log.ranges))
    latest = [
        np.maximum.accumulate(steps * (log.beacons == beacon))[ends]
        for beacon in range(len(log.ids))
    ]
    drive = Drive.from_odometry(log.odometry_times, log.odometry).at(log.range_times[ends])
    return Experience.of(
        log.ranges[np.array(latest).T[1:]],
        np.column_stack([drive.steps().real, np.diff(drive.yaw)]),
    )


def n4sid(training: Experience) -> Predict:
    """With the order that predicts the training data best, of 2, 4, 6 and 8."""
    means = training.observations.mean(axis=0), training.actions.mean(axis=0)
    table = pd.DataFrame(np.hstack([training.observations - means[0], training.actions - means[1]]))
    width = len(means[0])
    table.columns = names = [str(column) for column in table.columns]
    peer = NFourSID(
        table, output_columns=names[:width], input_columns=names[width:], num_block_rows=12
    )
    peer.subspace_identification()

    def predictor(order: int) -> Predict:
        system, noise = peer.system_identification(rank=order)
        a, b, c, d = system.a, system.b, system.c, system.d
        r, s, q = noise[:width, :width], noise[width:, :width], noise[width:, width:]
        spread = q
        for _ in range(300):
            gain = (a @ spread @ c.T + s) @ np.linalg.pinv(c @ spread @ c.T + r)
            spread = a @ spread @ a.T + q - gain @ (a @ spread @ c.T + s).T

        def predict(test: Experience, horizon: int) -> Array:
            y = test.observations - means[0]
            u = test.actions - means[1]
            states = np.zeros((len(test), order))
            for t in range(len(test) - 1):
                states[t + 1] = a @ states[t] + b @ u[t] + gain @ (y[t] - c @ states[t] - d @ u[t])
            for _ in range(horizon - 1):
                states = np.roll(states @ a.T + u @ b.T, 1, axis=0)
            return states @ c.T + u @ d.T + means[0]

        return predict

    sample = training[:500]
    return min(map(predictor, (2, 4, 6, 8)), key=lambda predict: error(predict(sample, 10), sample))


def hidden_markov(training: Experience) -> Predict:
    """Twenty Gaussian states. It has no inputs."""
    peer = GaussianHMM(20, n_iter=30, random_state=0).fit(training.observations)
    variances = np.array([np.diag(matrix) for matrix in peer.covars_])

    def predict(test: Experience, horizon: int) -> Array:
        logs = (
            -((test.observations[:, None] - peer.means_) ** 2 / variances + np.log(variances)).sum(
                axis=2
            )
            / 2
        )
        beliefs = [peer.startprob_]
        for likelihood in np.exp(logs - logs.max(axis=1, keepdims=True))[:-1]:
            after = (beliefs[-1] + 1e-12) * likelihood
            beliefs.append(after / after.sum() @ peer.transmat_)
        return (
            np.roll(
                beliefs @ np.linalg.matrix_power(peer.transmat_, horizon - 1), horizon - 1, axis=0
            )
            @ peer.means_
        )

    return predict
