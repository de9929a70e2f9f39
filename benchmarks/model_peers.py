"""Other learners of vector sensors: subspace identification, and a hidden Markov model."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from hmmlearn.hmm import GaussianHMM
from nfoursid.nfoursid import NFourSID

from spectral_slam_ros import Experience
from spectral_slam_ros.arrays import Array

SETTLE = 30  # steps of a fresh run that are not scored
Predict = Callable[[Experience, int], Array]


def error(predicted: Array, experience: Experience) -> float:
    return float(((predicted - experience.observations)[SETTLE:] ** 2).mean())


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
        squares = (test.observations[:, None] - peer.means_) ** 2 / variances
        logs = -(squares + np.log(variances)).sum(axis=2) / 2
        beliefs = [peer.startprob_]
        for likelihood in np.exp(logs - logs.max(axis=1, keepdims=True))[:-1]:
            after = (beliefs[-1] + 1e-12) * likelihood
            beliefs.append(after / after.sum() @ peer.transmat_)
        ahead = beliefs @ np.linalg.matrix_power(peer.transmat_, horizon - 1)
        return np.roll(ahead, horizon - 1, axis=0) @ peer.means_

    return predict
