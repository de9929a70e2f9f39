"""How much less the ranges say than as many independent ones would."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.noise import Noise


def dispersion(estimate: Estimate, noise: Noise, residuals: Array) -> float:
    """The design effect (Kish, 1965): a cluster-robust variance over the independent one.

    Range errors come back when the robot does, so a cluster is one beacon heard from one cell of
    the site. A log likelihood ratio has to be divided by this.
    """
    problem = estimate.problem
    whitened = residuals / np.sqrt(noise.variance(problem.ranges))
    shares = problem.shares(noise)
    sums = problem.cluster_sums(estimate.states, whitened * shares * (abs(whitened) < 2 * OUTLIER))
    return max(float(sums @ sums / shares.sum()), estimate.redundancy(noise))
