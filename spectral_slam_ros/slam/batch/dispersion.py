"""How much less the ranges say than as many independent ones would."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.slam.batch.estimate import Estimate
from spectral_slam_ros.slam.models.losses import OUTLIER
from spectral_slam_ros.slam.models.noise import Noise

CELL = 0.2  # of the typical range


def dispersion(estimate: Estimate, noise: Noise, residuals: Array) -> float:
    """The design effect (Kish, 1965): a cluster-robust variance over the independent one.

    Range errors come back when the robot does, so a cluster is one beacon heard from one cell of
    the site. A log likelihood ratio has to be divided by this.
    """
    problem = estimate.problem
    whitened = residuals / np.sqrt(noise.range**2 + problem.ranges.variance)
    whitened *= abs(whitened) < 2 * OUTLIER
    x, y = np.floor(estimate.states[:2] / (CELL * problem.typical_range))
    cells = np.unique(x + 1j * y, return_inverse=True)[1]
    sums = np.bincount(
        cells[problem.attachments[0]] * len(problem.placed) + problem.ranges.beacon, whitened
    )
    return max(float(sums @ sums) / len(whitened), 1.0)
