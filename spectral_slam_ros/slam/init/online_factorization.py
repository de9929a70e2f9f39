"""Online spectral SLAM (thesis 10.3.4): the factorization, a few columns at a time."""

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.linalg.svd import IncrementalSVD
from spectral_slam_ros.slam.init.factorization import Factors, factor_ranges

RANK, SPARE = 4, 4  # the spare directions keep early truncations from losing what matters later


class OnlineFactorization:
    """Keeps eight numbers for each time step, however many beacons there are."""

    def __init__(self, beacons: int) -> None:
        self._svd = IncrementalSVD(beacons, beacons, RANK + SPARE)
        self._states = np.zeros((0, 0))

    def add(self, ranges: Array) -> None:
        """Ranges to every beacon: (N,) for one time step, or (N, T)."""
        columns = np.reshape(ranges, (len(self._svd.left), -1)).T ** 2 / 2
        turn = self._svd.add(columns, columns)
        self._states = np.vstack([self._states @ turn.T, columns @ self._svd.right])

    def factors(self, surveyed: Array | None = None) -> Factors:
        """As `factor_ranges` would give them."""
        half_squares = self._svd.right[:, :RANK] @ self._states[:, :RANK].T
        return factor_ranges(np.sqrt(2 * np.maximum(half_squares, 0)), surveyed=surveyed)
