"""Feature maps that the learners share."""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans2

from spectral_slam_ros.arrays import BATCH, Array, batches, in_batches
from spectral_slam_ros.linalg.svd import leading_directions
from spectral_slam_ros.psr.experience import Experience

SAMPLE = 6000  # rows that are enough for a bandwidth or for principal axes
REACH = 20.0  # how far overlapping centres reach, as a variance, in quantization errors


def sample(rows: Array, limit: int, rng: np.random.Generator) -> Array:
    return (
        rows if len(rows) <= limit else rows[np.sort(rng.choice(len(rows), limit, replace=False))]
    )


def spread_out(rows: Array, limit: int, rng: np.random.Generator) -> Array:
    """Indices of the seeds of k-means++, which also cover rare rows if those are far off."""
    rows = rows.astype(np.float32)
    norms, columns = (rows**2).sum(axis=1), np.ascontiguousarray(rows.T)
    seeds, squares = [], np.full(len(rows), 4 * norms.max() + 1e-20)
    for uniform in rng.random(min(limit, len(rows))):
        totals = np.cumsum(squares, dtype=float)
        seeds.append(np.searchsorted(totals, uniform * totals[-1]))
        latest = norms + norms[seeds[-1]] - 2 * (rows[seeds[-1]] @ columns)
        squares = np.minimum(squares, latest * (latest > 1e-6 * norms))
    return np.unique(seeds)


def median_distance(rows: Array, rng: np.random.Generator) -> float:
    """The median heuristic for a kernel's bandwidth, over random pairs of distinct rows."""
    one, two = rng.integers(len(rows), size=(2, 2000))
    distances = np.linalg.norm(rows[one] - rows[two], axis=1)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def window(values: Array, experience: Experience, offsets: range) -> Array:
    """Row t concatenates values[t + k] for k in `offsets`, clamped to t's episode."""
    steps = np.arange(len(experience))
    return np.hstack(
        [values[steps + np.clip(k, -experience.timestep, experience.remaining)] for k in offsets]
    )


def decayed_history(values: Array, experience: Experience, length: int, decay: float) -> Array:
    """Row t concatenates decay^k values[t - k] for k from 0 to length - 1."""
    earlier = (window(values, experience, range(-k, 1 - k)) * decay**k for k in range(length))
    return np.hstack([values[:, :0], *earlier])  # a history may be empty


@dataclass(frozen=True)
class Projection:
    """The affine map  (rows - mean) @ axes."""

    mean: Array
    axes: Array

    @staticmethod
    def principal(
        rows: Array, limit: int, rng: np.random.Generator, samples: int = SAMPLE
    ) -> "Projection":
        """PCA, keeping up to `limit` components whose singular values are above the noise floor."""
        subset = sample(rows, samples, rng).astype(np.float32)
        mean = subset.mean(axis=0)
        axes, values = leading_directions((subset - mean).T, 2 * limit)
        if not len(values):
            return Projection(mean, np.zeros((len(mean), 1), np.float32))
        significant = (values > 1.15 * values[-1]).sum() if len(values) > limit else len(values)
        return Projection(mean, axes[:, : np.clip(significant, 1, limit)].astype(np.float32))

    def __call__(self, rows: Array) -> Array:
        if len(rows) <= BATCH:
            return (rows - self.mean) @ self.axes
        return in_batches(lambda subset: (subset - self.mean) @ self.axes, rows)


@dataclass(frozen=True)
class Fourier:
    """Random Fourier features, whose inner products approach a Gaussian kernel (thesis 6.4)."""

    frequencies: Array

    @staticmethod
    def fit(rows: Array, count: int, rng: np.random.Generator, width: float = 1.0) -> "Fourier":
        """The bandwidth is `width` times the median distance between the rows."""
        deviation = 1 / (width * median_distance(rows, rng))
        frequencies = rng.normal(0, deviation, (rows.shape[1], (count + 1) // 2))
        return Fourier(frequencies.astype(np.float32))

    def __call__(self, rows: Array) -> Array:
        phases = rows.astype(np.float32) @ self.frequencies
        half = self.frequencies.shape[1]
        features = np.empty((len(rows), 2 * half), np.float32)
        np.cos(phases, out=features[:, :half])
        np.sin(phases, out=features[:, half:])
        features /= np.sqrt(half)
        return features


@dataclass(frozen=True)
class Codebook:
    """Soft vector quantization: Gaussian weights on the k nearest centres, zero at the k-th."""

    centres: Array
    nearest: int
    variance: float | None = None  # of a fixed Gaussian that also multiplies the weights

    @staticmethod
    def fit(
        rows: Array, count: int, nearest: int, rng: np.random.Generator, spread: bool = False
    ) -> "Codebook":
        """k-means on the distinct rows, so that a repeated row takes only one centre.

        The centres follow the rows' density or, with `spread`, also seek out rare and distant ones.
        """
        subset = sample(rows, 40 * count, rng).astype(np.float32)
        subset = subset[np.unique(subset @ rng.random(subset.shape[1]), return_index=True)[1]]
        seeds = subset[spread_out(subset, count, rng)] if spread else sample(subset, count, rng)
        centres = Codebook.refined(subset, seeds).centres
        return Codebook(centres, min(nearest, len(centres)))

    @staticmethod
    def refined(rows: Array, centres: Array) -> "Codebook":
        """A few steps of Lloyd's algorithm."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "One of the clusters is empty")
            return Codebook(kmeans2(rows, centres, iter=4, minit="matrix")[0], 1)

    def occupied(self, rows: Array) -> "Codebook":
        """Without the centres that are nearest to none of the rows."""
        return Codebook(self.centres[np.unique(self.weights(rows)[0][:, 0])], 1)

    def overlapping(self, rows: Array, nearest: int) -> "Codebook":
        """Rows are shared among centres, but not far beyond the error of quantizing these ones."""
        error = ((rows - self.centres[self.weights(rows)[0][:, 0]]) ** 2).sum(axis=1).mean()
        return Codebook(self.centres, min(nearest, len(self.centres)), REACH * float(error) + 1e-4)

    def weights(self, rows: Array) -> tuple[Array, Array]:
        """Indices of the nearest centres (n, nearest), sorted by distance, and their weights."""
        parts = [self._weights(rows[part].astype(np.float32)) for part in batches(len(rows), 1024)]
        index, weights = map(np.concatenate, zip(*parts, strict=True))
        return index, weights

    def __call__(self, rows: Array) -> sparse.csr_matrix:
        index, weights = self.weights(rows)
        starts = np.arange(len(rows) + 1) * self.nearest
        return sparse.csr_matrix(
            (weights.ravel(), index.ravel(), starts), (len(rows), len(self.centres))
        )

    def _weights(self, rows: Array) -> tuple[Array, Array]:
        squares = rows @ self._minus_twice_centres + self._squared_norms
        if self.nearest == 1:
            return np.argmin(squares, axis=1)[:, None], np.ones((len(rows), 1), np.float32)
        index = np.argpartition(squares, self.nearest - 1, axis=1)[:, : self.nearest]
        order = np.argsort(np.take_along_axis(squares, index, axis=1), axis=1)
        index = np.take_along_axis(index, order, axis=1)
        squares = np.take_along_axis(squares, index, axis=1)
        excess = squares - squares[:, :1]
        weights = np.exp(-2 * excess / (excess[:, -1:] + 1e-20)) - np.exp(-2) + 1e-6
        if self.variance:
            weights *= np.exp(-np.minimum(excess / self.variance, 30))
        return index, weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def _minus_twice_centres(self) -> Array:
        return -2 * self.centres.T

    @cached_property
    def _squared_norms(self) -> Array:
        return (self.centres**2).sum(axis=1)
