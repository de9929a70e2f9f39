"""Fill in the squared-range matrix from sparse readings (thesis 10.3.4).

Over a short stretch, dead reckoning is right up to a rigid motion, and half a squared range is
linear in the features (1, p, |p|^2 / 2) of Eq. 10.6. One regression for each beacon and window
predicts the ranges between the readings. All ranges here are in `beacon_order`.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.vectors import dot
from spectral_slam_ros.linalg import small
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.models.losses import robust_deviation
from spectral_slam_ros.slam.models.noise import FINEST_NOISE

SHORTEST_WINDOW = 8  # readings of one beacon
ENOUGH_TO_CHOOSE = 20_000  # readings; more would not change the choice of window


class Windows:
    """Back-to-back stretches of the odometry, all of one length."""

    def __init__(self, odometry: Trajectory, length: float, phase: float = 0.0) -> None:
        self.length, self._phase = length, phase
        self.count = int(odometry.travel[-1] / length + phase) + 1
        middles = (np.arange(self.count) + 0.5 - phase) * length
        self.centres = odometry.at(np.interp(middles, odometry.travel, odometry.times))

    def locate(self, travel: Array) -> tuple[Array, Array]:
        """The window that each distance falls in, and how far through it, from 0 to 1."""
        position = travel / self.length + self._phase
        window = position.astype(int)
        return window, position - window


class LocalFits:
    """The regressions of one set of windows."""

    def __init__(
        self, windows: Windows, ranges: Ranges, positions: Array, travel: Array, noise: float
    ) -> None:
        self._windows, self._ranges, self._noise = windows, ranges, noise
        window = windows.locate(travel)[0]
        self._runs = Runs(ranges.beacon * windows.count + window)
        self._features = self._features_at(positions, window)
        self._weights = 1 / ((ranges.range**2 + noise**2) * (noise**2 + ranges.variance))
        self._fit(self._weights)

    def reweight(self) -> None:
        """One step of iteratively reweighted least squares, with Cauchy's weights."""
        scale = 3 * max(robust_deviation(self._residuals), self._noise)
        self._fit(self._weights / (1 + (self._residuals / scale) ** 2))

    def held_out_error(self) -> float:
        """The leave-one-out error of a range, winsorized."""
        features, covariance = self._features, self._runs.spread(self._covariance)
        leverage = np.einsum("ir,ijr,jr->r", features, covariance, features) * self._weights
        errors = self._residuals / np.maximum(1 - leverage, 1e-6)
        scale = 2 * robust_deviation(errors) + FINEST_NOISE * self._noise
        return float(np.sqrt(np.minimum(errors**2, scale**2).mean()))

    def predict(self, beacons: Array, positions: Array, travel: Array) -> tuple[Array, Array]:
        """Half squared ranges (N, T) and their precisions, which fade towards a window's ends."""
        window, share = self._windows.locate(travel)
        keys = beacons[:, None] * self._windows.count + window
        fit = np.minimum(np.searchsorted(self._runs.keys, keys), len(self._runs.keys) - 1)
        features = self._features_at(positions, window)
        covariances = (self._covariance.take(row, axis=2) for row in fit)
        variance = np.array([np.einsum("it,ijt,jt->t", features, c, features) for c in covariances])
        taper = np.minimum(share, 1 - share) * 2 + 1e-3
        precision = (self._runs.keys[fit] == keys) * taper / np.maximum(variance, 1e-300)
        return np.einsum("int,it->nt", self._coefficients[:, fit], features), precision

    def _features_at(self, positions: Array, window: Array) -> Array:
        local = positions - self._windows.centres.positions.take(window, axis=1)
        return np.array([np.ones(len(window)), *local, dot(local, local) / 2])

    def _fit(self, weights: Array) -> None:
        features, runs, ranges = self._features, self._runs, self._ranges.range
        weighted = features * weights
        normal, moments = runs.sum(weighted[:, None] * features), runs.sum(weighted * ranges**2 / 2)
        # A straight stretch makes the regression singular. A prior cures it: the gradient is
        # about one range long, and the curvature is the squared scale, near one.
        diagonal, curvature_precision = small.diagonal(normal), 1 / 0.3**2
        diagonal *= 1 + 1e-12
        diagonal[1:-1] += 1 / runs.mean(ranges**2)
        diagonal[-1] += curvature_precision
        moments[-1] += curvature_precision
        self._covariance = small.inverse(normal)
        self._coefficients = small.solve(normal, moments[:, None])[:, 0]
        fitted = (runs.spread(self._coefficients) * features).sum(axis=0)
        self._residuals = ranges - np.sqrt(np.maximum(2 * fitted, 0))


def choose_window(ranges: Ranges, odometry: Trajectory, noise: float) -> tuple[float, float]:
    """The window length that best predicts held-out readings, and the error of that prediction."""
    if len(ranges) > ENOUGH_TO_CHOOSE:
        ranges = ranges[np.isin(ranges.beacon, _most_heard(ranges))]
    positions, travel = odometry.positions_at(ranges.time), odometry.travel_at(ranges.time)
    gaps, whole = np.diff(travel)[ranges.beacon[1:] == ranges.beacon[:-1]], odometry.travel[-1]
    # Weighting the gaps by their length keeps a long rest from shrinking the window to nothing.
    gaps = np.sort(np.append(gaps, whole / len(ranges)))
    spacing = gaps[np.searchsorted(np.cumsum(gaps), 0.1 * gaps.sum())]

    length = min(SHORTEST_WINDOW * spacing, whole)
    best = 0.0, np.inf
    while length < 2.01 * whole:
        fits = LocalFits(Windows(odometry, length), ranges, positions, travel, noise)
        if (error := fits.held_out_error()) > 1.03 * best[1]:
            break
        best = min(best, (length, error), key=lambda choice: choice[1])
        length *= 2
    return best


def interpolate_ranges(
    ranges: Ranges, odometry: Trajectory, beacons: Array, times: Array, length: float, noise: float
) -> tuple[Array, Array]:
    """Half squared ranges (N, T) to some beacons at some times, and their precisions."""
    heard_at, wanted_at = (
        (odometry.positions_at(stamps), odometry.travel_at(stamps))
        for stamps in (ranges.time, times)
    )
    total, weight = np.zeros((2, len(beacons), len(times)))
    for phase in (0.0, 0.5):
        fits = LocalFits(Windows(odometry, length, phase), ranges, *heard_at, noise)
        fits.reweight()
        values, precision = fits.predict(beacons, *wanted_at)
        total += precision * values
        weight += precision
    return total / np.maximum(weight, 1e-300), weight


def _most_heard(ranges: Ranges) -> Array:
    counts = np.bincount(ranges.beacon)
    order = np.argsort(-counts)
    return order[: np.searchsorted(np.cumsum(counts[order]), ENOUGH_TO_CHOOSE) + 1]
