"""Initial guesses for a log without odometry (thesis 10.3.1).

Each finds some beacons from the matrix of ranges alone, and multilaterates the rest from there.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Trajectory
from spectral_slam_ros.geometry.transform import best_alignment
from spectral_slam_ros.geometry.vectors import is_flat, principal_axes, within
from spectral_slam_ros.slam.data.ranges import Ranges
from spectral_slam_ros.slam.data.screening import screen
from spectral_slam_ros.slam.init import upgrade
from spectral_slam_ros.slam.init.attitude import levelling, oriented
from spectral_slam_ros.slam.init.factorization import factorize
from spectral_slam_ros.slam.init.guess import Guess
from spectral_slam_ros.slam.init.range_matrix import grown, range_matrix
from spectral_slam_ros.slam.models.noise import FINEST_NOISE, Noise
from spectral_slam_ros.slam.models.prior import Prior
from spectral_slam_ros.slam.models.range import BEACONS, distances

MOST_COLUMNS = 400  # that are factored
ADVICE = "without odometry it takes three beacons, not in line, and a drive that covers an area"
TOO_NARROW = f"the ranges show a standing tag or a straight drive; {ADVICE}"


class RangesAlone:
    """Yields the guesses for one log, as `Initializer` does for one with odometry."""

    def __init__(self, pace: Trajectory, ranges: Ranges, prior: Prior) -> None:
        self._pace, self._prior = pace, prior
        self._times = prior.motion.keyframe_times(pace, ranges.time, ranges.neighbours)
        screened, rough = screen(ranges, pace.scaled(2))  # the pace is only typical
        self._fill(ranges)
        # Ranges far apart in time are rough however exact they are. Then their rank shows that.
        if (beyond := self._beyond_rank()) < rough / 10:
            self.roughness = self.noise = max(beyond, FINEST_NOISE * float(ranges.range.mean()))
        else:
            self._fill(screened)
            self.roughness = self.noise = rough

    @property
    def first_noise(self) -> Noise:
        """A tag that changes its velocity by about its speed in a second."""
        speed = max(self._pace.travel[-1] / np.ptp(self._times), self.roughness)
        return Noise(
            self.noise, acceleration=speed, vertical_acceleration=speed / 2, angular_acceleration=1
        )

    def __iter__(self) -> Iterator[Guess]:
        prior, dimension = self._prior, self._prior.dimension
        surveyed = prior.positions[:, prior.firm.all(axis=0)]
        # A line of beacons leaves the plane a mirror image, but space a whole circle.
        if surveyed.shape[1] >= dimension and (dimension == 2 or not _in_line(surveyed)):
            for guess in self._guess("multilateration", prior.positions, anchored=True):
                yield guess
                if prior.firm.all():  # there is no map left to guess
                    return
        rows, block = self._block()
        if len(rows) <= dimension or block.shape[1] < 3 * dimension:
            raise NotObservable(f"too few beacons are heard together; {ADVICE}")
        if upgrade.centred_factors(block**2 / 2, 2)[1][-1].std() < 2 * self.noise * block.mean():
            raise NotObservable(TOO_NARROW)
        for method, found in self._maps(block):
            beacons = np.full(prior.positions.shape, np.nan)
            beacons[:, rows] = within(found, dimension)
            yield from self._guess(method, beacons, anchored=False)

    def _fill(self, ranges: Ranges) -> None:
        self.ranges, plausible = ranges, ranges.by_beacon()
        self._distances = replace(plausible, range=distances(self._prior.mean, plausible))
        self._matrix = range_matrix(self._distances, len(self._prior.known), self._times)

    def _beyond_rank(self) -> float:
        """The error of a range that the singular values beyond rank d + 2 show (Eq. 10.4)."""
        block, rank = self._block()[1], self._prior.dimension + 2
        if min(block.shape) <= rank:
            return np.inf
        rest = np.linalg.svd(block**2 / 2, compute_uv=False)[rank:]
        return float(np.sqrt((rest**2).mean() / block.shape[1]) / block.mean())

    def _maps(self, block: Array) -> Iterator[tuple[str, Array]]:
        dimension = self._prior.dimension
        with suppress(NotObservable):
            yield (
                "factorization",
                factorize(block, np.full((dimension, len(block)), np.nan)).beacons,
            )
        yield "distance bounds", upgrade.from_distance_bounds(block, dimension)
        if dimension == 3:  # beacons in one plane give the matrix no third dimension
            with suppress(NotObservable):
                yield "factorization", factorize(block, np.full((2, len(block)), np.nan)).beacons

    def _block(self) -> tuple[Array, Array]:
        """A large full submatrix: its beacons, and its entries, spread evenly along the way."""
        heard, travel = ~np.isnan(self._matrix), self._pace.travel_at(self._times)
        lengths = np.gradient(travel) + 1e-9
        rows, shared, sizes = list[int](), np.ones(len(travel), bool), list[float]()
        for _ in range(len(heard)):  # each time, the beacon that costs the least of the way
            kept = heard @ (lengths * shared)
            kept[rows] = -1
            rows.append(int(np.argmax(kept)))
            shared = shared & heard[rows[-1]]
            sizes.append(kept[rows[-1]] * max(len(rows) - self._prior.dimension, 0))
        rows = rows[: int(np.argmax(sizes)) + 1]
        columns = np.flatnonzero(heard[rows].all(axis=0))
        if len(columns) > MOST_COLUMNS:
            along = np.cumsum(lengths[columns])
            columns = columns[np.searchsorted(along, np.linspace(0, along[-1], MOST_COLUMNS))]
        return np.array(rows), self._matrix[rows][:, np.unique(columns)]

    def _guess(self, method: str, beacons: Array, anchored: bool) -> Iterator[Guess]:
        prior, times = self._prior, self._times
        blur = max(self.noise, 1e-3 * float(np.nanmean(self._matrix)))  # no start is any nearer
        if not (found := grown(self._matrix, times, beacons, blur)):
            return
        path, beacons = found
        if not anchored:
            path, beacons = self._in_frame(path, beacons)
        parameters = prior.mean.copy()
        np.copyto(parameters[BEACONS], beacons, where=~np.isnan(beacons))
        poses = Trajectory(times, path, 0 * times)
        if prior.vehicle.has_heading:
            poses, parameters = oriented(poses, parameters, self._distances, prior)
            beacons = parameters[BEACONS] + 0 * beacons
        yield Guess(method, poses, beacons=beacons, anchored=True, parameters=parameters)

    def _in_frame(self, path: Array, beacons: Array) -> tuple[Array, Array]:
        """Level, and on any known beacons."""
        prior, placed = self._prior, ~np.isnan(beacons[0])
        onto = levelling(path, beacons[:, placed])
        path, beacons = onto(path), onto(beacons)
        if (common := prior.known & placed).any():
            upright = common.sum() < 3 or not prior.firm[:, common].all()
            onto = best_alignment(beacons[:, common], prior.mean[BEACONS][:, common], upright)
            path, beacons = onto(path), onto(beacons)
        return path, beacons


def _in_line(points: Array) -> bool:
    return is_flat((principal_axes(points)[1].T @ points)[1:])
