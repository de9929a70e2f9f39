"""The Hilbert space embedding of a PSR (chapter 5, and Boots, Gretton and Gordon).

Histories and tests enter through their Gram matrices alone. Factoring those gives each sample
coordinates with the same inner products, in which the kernel SVD of 5.3.3 finds the minimal
state, and kernel Bayes' rule takes the form of `bayes`.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.lapack import dpstrf
from scipy.spatial.distance import cdist

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.progress import Progress
from spectral_slam_ros.psr.bayes import BayesModel
from spectral_slam_ros.psr.experience import Experience
from spectral_slam_ros.psr.feature import FeatureMap, fit_with
from spectral_slam_ros.psr.feature_maps import median_distance, sample
from spectral_slam_ros.psr.settings import LearnSettings
from spectral_slam_ros.psr.windows import KERNEL_WIDTH

MAX_STEPS = 6000  # in a Gram matrix; of more, a sample offers the pivots
MAX_PIVOTS = 1000
PIVOT_TOLERANCE = 1e-4  # the Cholesky factorization stops at this residual diagonal


@dataclass(frozen=True)
class KernelModel(BayesModel):
    kind: ClassVar[str] = "kernel"


def fit(experience: Experience, settings: LearnSettings, progress: Progress) -> KernelModel:
    return fit_with(KernelModel, gram_coordinates, experience, settings, progress)


def gram_coordinates(rows: Array, symbols: bool, rng: np.random.Generator) -> FeatureMap:
    """Nyström features, by pivoted Cholesky of the Gram matrix. Symbols get a delta kernel."""
    rows = sample(rows, MAX_STEPS, rng)
    bandwidth = 1e-3 if symbols else KERNEL_WIDTH * median_distance(rows, rng)

    def gram(one: Array, two: Array) -> Array:
        return np.exp(np.maximum(cdist(one, two, "sqeuclidean") / (-2 * bandwidth**2), -100))

    factor, pivots, rank, _ = dpstrf(
        gram(rows, rows).T, tol=PIVOT_TOLERANCE, lower=1, overwrite_a=1
    )
    rank = min(rank, MAX_PIVOTS)
    landmark_factor = np.tril(factor[:rank, :rank])
    landmarks = rows[pivots[:rank] - 1]
    return lambda batch: solve_triangular(landmark_factor, gram(landmarks, batch), lower=True).T
