"""Fill in the squared-range matrix from sparse readings (thesis 10.3.4).

Over a short stretch, dead reckoning is right up to a rigid motion, and half a squared range is
linear in the features (1, x, y, |xy|^2 / 2) of Eq. 10.6. One regression for each beacon and
window predicts the ranges between the readings.
"""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import square
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.linalg.runs import Runs
from spectral_slam_ros.slam.data.ranges import FINEST_NOISE, Readings, deviation

SHORTEST_WINDOW = 8  # readings of one beacon
ENOUGH_TO_CHOOSE = 20_000  # readings; more would not change the choice of window


class Windows:
    """Back-to-back stretches of a drive, all of one length."""

    def __init__(self, drive: Path, length: float, phase: float = 0.0) -> None:
        self.length, self._phase = length, phase
        self.count = int(drive.travel[-1] / length + phase) + 1
        middles = (np.arange(self.count) + 0.5 - phase) * length
        self.centres = drive.at(np.interp(middles, drive.travel, drive.times))

    def locate(self, travel: Array) -> tuple[Array, Array]:
        """The window that each distance falls in, and how far through it, from 0 to 1."""
        position = travel / self.length + self._phase
        window = position.astype(int)
        return window, position - window


class LocalFits:
    """The regressions of one set of windows."""

    def __init__(
        self, windows: Windows, readings: Readings, xy: Array, travel: Array, noise: float
    ) -> None:
        self._windows, self._readings, self._noise = windows, readings, noise
        window = windows.locate(travel)[0]
        self._runs = Runs(readings.beacons * windows.count + window)
        self._features = self._features_at(xy, window)
        self._weights = 1 / ((readings.ranges**2 + noise**2) * (noise**2 + readings.slack))
        self._fit(self._weights)

    def reweight(self) -> None:
        """Fit again with less weight on the readings that the last fit missed."""
        scale = 3 * max(deviation(self._residuals), self._noise)
        self._fit(self._weights / (1 + (self._residuals / scale) ** 2))

    def held_out_error(self) -> float:
        """The noise of predicting a reading that the fit has not seen."""
        features, runs = self._features, self._runs
        covariance = runs.spread(self._covariance.transpose(1, 2, 0))
        leverage = np.einsum("ir,ijr,jr->r", features, covariance, features) * self._weights
        errors = self._residuals / np.maximum(1 - leverage, 1e-6)
        scale = 2 * deviation(errors) + FINEST_NOISE * self._noise
        return float(np.sqrt(np.minimum(errors**2, scale**2).mean()))

    def predict(self, beacons: Array, xy: Array, travel: Array) -> tuple[Array, Array]:
        """Half squared ranges (N, T) and their precisions, which fade towards a window's ends."""
        window, share = self._windows.locate(travel)
        keys = beacons[:, None] * self._windows.count + window
        fit = np.minimum(np.searchsorted(self._runs.keys, keys), len(self._runs.keys) - 1)
        features = self._features_at(xy, window)
        variance = np.array(
            [np.einsum("it,tij,jt->t", features, self._covariance[row], features) for row in fit]
        )
        taper = np.minimum(share, 1 - share) * 2 + 1e-3
        precision = (self._runs.keys[fit] == keys) * taper / np.maximum(variance, 1e-300)
        return np.einsum("nti,it->nt", self._coefficients[fit], features), precision

    def _features_at(self, xy: Array, window: Array) -> Array:
        local = xy - self._windows.centres.xy[window]
        return np.stack([np.ones(len(xy)), local.real, local.imag, square(local) / 2])

    def _fit(self, weights: Array) -> None:
        features, runs, ranges = self._features, self._runs, self._readings.ranges
        weighted = features * weights
        normal = runs.sum(weighted[:, None] * features).transpose(2, 0, 1)
        pull = runs.sum(weighted * (ranges**2 / 2)).T
        # A straight stretch makes the regression singular. What is known beforehand cures it:
        # the slope is about one range long, and the curvature is the squared scale, near one.
        slope, curvature = 1 / runs.mean(ranges**2), 1 / 0.3**2
        diagonal = np.einsum("gii->gi", normal)
        diagonal *= 1 + 1e-12
        diagonal[:, 1:3] += slope[:, None]
        diagonal[:, 3] += curvature
        pull[:, 3] += curvature
        self._covariance = np.linalg.inv(normal)
        self._coefficients = np.linalg.solve(normal, pull[..., None])[..., 0]
        fitted = (runs.spread(self._coefficients.T) * features).sum(axis=0)
        self._residuals = ranges - np.sqrt(np.maximum(2 * fitted, 0))


def choose_window(readings: Readings, drive: Path, noise: float) -> tuple[float, float]:
    """The window length that best predicts held-out readings, and the error of that prediction."""
    if len(readings) > ENOUGH_TO_CHOOSE:
        readings = readings[np.isin(readings.beacons, _most_heard(readings))]
    xy, travel = _positions(readings, drive)
    gaps = np.diff(travel)[readings.beacons[1:] == readings.beacons[:-1]]
    # Weighting the gaps by their length keeps a long rest from shrinking the window to nothing.
    gaps = np.sort(np.append(gaps, drive.travel[-1] / len(readings)))
    spacing = gaps[np.searchsorted(np.cumsum(gaps), 0.1 * gaps.sum())]

    length = min(SHORTEST_WINDOW * spacing, drive.travel[-1])
    best = 0.0, np.inf
    while length < 2.01 * drive.travel[-1]:
        error = LocalFits(Windows(drive, length), readings, xy, travel, noise).held_out_error()
        if error > 1.03 * best[1]:
            break
        best = min(best, (length, error), key=lambda choice: choice[1])
        length *= 2
    return best


def interpolate(
    readings: Readings, drive: Path, beacons: Array, times: Array, length: float, noise: float
) -> tuple[Array, Array]:
    """Half squared ranges (N, T) to some beacons at some times, and their precisions."""
    xy, travel = _positions(readings, drive)
    at = drive.at(times).xy
    at_travel = drive.travel_at(times)
    total, weight = np.zeros((2, len(beacons), len(times)))
    for phase in (0.0, 0.5):
        fits = LocalFits(Windows(drive, length, phase), readings, xy, travel, noise)
        fits.reweight()
        values, precision = fits.predict(beacons, at, at_travel)
        total += precision * values
        weight += precision
    return total / np.maximum(weight, 1e-300), weight


def _positions(readings: Readings, drive: Path) -> tuple[Array, Array]:
    return np.interp(readings.times, drive.times, drive.xy), drive.travel_at(readings.times)


def _most_heard(readings: Readings) -> Array:
    counts = np.bincount(readings.beacons)
    order = np.argsort(-counts)
    return order[: np.searchsorted(np.cumsum(counts[order]), ENOUGH_TO_CHOOSE) + 1]
