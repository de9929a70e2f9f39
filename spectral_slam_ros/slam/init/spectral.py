"""Initial guesses for a log with odometry: the factorization first, then submap alignment."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.planar import points
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import best_alignment
from spectral_slam_ros.geometry.vectors import norm
from spectral_slam_ros.slam.data.odometry import heading_jitter
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.screening import screen
from spectral_slam_ros.slam.init.factorization import Factors, factorize
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.headings import local_rotations, reflected, with_headings
from spectral_slam_ros.slam.init.interpolation import choose_window, interpolate_ranges
from spectral_slam_ros.slam.init.submaps import align_submaps
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.odometry import debiased

COLUMNS_PER_WINDOW = 24
SUBMAP_LENGTHS = (1.0, 2.0, 0.5, 4.0, 8.0, 16.0)  # in windows


class Initializer:
    """Yields the guesses for one log, the likeliest first. Each is computed only when asked for.

    Its local regressions need no map, so their error is also a yardstick for any fit.
    """

    def __init__(self, odometry: Trajectory, ranges: Ranges, surveyed: Array) -> None:
        self._odometry, self._surveyed = odometry.within(len(surveyed)), surveyed
        odometry = self._odometry
        self.ranges, rough = screen(ranges, odometry)
        # Tags differ by more than their noise, so the regressions keep to the one most heard.
        tags = np.broadcast_to(ranges.tag, len(ranges))
        self._plausible = self.ranges[tags == np.bincount(tags).argmax()].by_beacon()
        self.window, self.noise = choose_window(self._plausible, odometry, rough)
        self.roughness = min(rough, self.noise)

    @property
    def first_noise(self) -> Noise:
        odometry = self._odometry
        duration = self.window / odometry.travel[-1] * np.ptp(odometry.times)
        return Noise.first_guess(self.noise, self.window, duration, heading_jitter(odometry))

    def __iter__(self) -> Iterator[Guess]:
        with suppress(NotObservable):
            yield self._oriented(*self.factored())
        odometry, ranges = self._odometry, self._plausible
        for length in self.window * np.array(SUBMAP_LENGTHS):
            if length < 4.1 * odometry.travel[-1]:
                # Submaps are bent by the gyro's bias, so align them once to find it, then again.
                steady = debiased(
                    odometry, align_submaps(ranges, odometry, length, self.roughness)[1]
                )
                anchors, _ = align_submaps(ranges, steady, length, self.roughness)
                yield Guess("submap alignment", steady.through(anchors))
        yield Guess("dead reckoning", odometry)

    def factored(self) -> tuple[Factors, Trajectory, Array]:
        """The thesis's answer: its factors, and the poses and beacons that they belong to.

        Only beacons that are heard along most of the way take part.
        """
        odometry, ranges = self._odometry, self._plausible
        travel = odometry.travel
        windows = int(travel[-1] / self.window) + 1
        heard = np.zeros((self._surveyed.shape[1], windows), bool)
        heard[ranges.beacon, (odometry.travel_at(ranges.time) / self.window).astype(int)] = True
        beacons = np.flatnonzero(heard.sum(axis=1) >= 0.75 * heard.any(axis=0).sum())
        if len(beacons) <= len(self._surveyed):
            raise NotObservable("too few beacons are heard all along the way")

        count = min(COLUMNS_PER_WINDOW * windows, len(ranges) // len(beacons) + 20)
        marks = np.unique(np.searchsorted(travel, np.linspace(0, travel[-1], count)))
        half_squares, precision = interpolate_ranges(
            ranges, odometry, beacons, odometry.times[marks], self.window, self.roughness
        )
        matrix = np.sqrt(np.maximum(2 * half_squares, 0))
        sharp = (precision * (matrix**2 + self.noise**2) * (4 * self.noise) ** 2 > 1).all(axis=0)
        if sharp.mean() < 0.5:
            raise NotObservable("the ranges are too sparse to interpolate")
        columns, surveyed = odometry[marks[sharp]], self._surveyed[:, beacons]
        steps = norm(np.diff(columns.positions))
        return factorize(matrix[:, sharp], surveyed, steps, precision[:, sharp]), columns, beacons

    def _oriented(self, factors: Factors, columns: Trajectory, beacons: Array) -> Guess:
        """Let the odometry settle the mirror and the metre, and turn directions into headings."""
        assert factors.directions is not None
        if factors.width < self.noise and not factors.surveyed:
            raise NotObservable("the beacons or the path lie along one line")
        reckoned = np.diff(columns.xy)
        gaps = np.diff(self._odometry.travel_at(columns.times))
        span = max(round(self.window / 2 / np.median(gaps)), 3)
        reckoned[gaps > 3 * np.median(gaps)] = 0  # dead reckoning says little across a hole
        path, places, directions = factors.path, factors.beacons, factors.directions
        if len(path) == 3 and not factors.surveyed:  # only the odometry knows which way is up
            onto = best_alignment(path, columns.positions, upright=False)
            path, places, directions = onto(path), onto(places), onto.rotation @ directions
        found = points(directions.T) * abs(reckoned)
        # Unreflected, the map's directions keep a steady angle to the odometry's.
        same, other = (
            abs(local_rotations(d, reckoned, 3 * span)).sum() for d in (found, found.conj())
        )
        if other > same and not factors.surveyed:
            found, path, places = found.conj(), reflected(path), reflected(places)

        lag = min(span, len(columns) // 2)
        chords = [norm(p[:, lag:] - p[:, :-lag]) + 1e-300 for p in (path, columns.positions)]
        scale = 1.0 if factors.surveyed else float(np.median(chords[0] / chords[1]))
        if not 0.5 < scale * factors.range_scale < 2:
            raise NotObservable("the ranges and the odometry disagree on the metre")
        placed = np.full(self._surveyed.shape, np.nan)
        placed[:, beacons] = places / scale
        poses = with_headings(path / scale, columns, local_rotations(found, reckoned, span))
        bent = self._odometry.through(poses)
        return Guess("factorization", bent, scale * factors.range_scale, placed, factors.surveyed)
