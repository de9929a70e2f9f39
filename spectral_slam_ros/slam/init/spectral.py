"""Spectral starts: paths found with no first guess."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.errors import NotObservable
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.slam.batch.gauss_newton import Fit
from spectral_slam_ros.slam.data.ranges import Readings, jitter, screen
from spectral_slam_ros.slam.init.factorization import Factors, factor_ranges
from spectral_slam_ros.slam.init.interpolation import choose_window, interpolate
from spectral_slam_ros.slam.init.submaps import join
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import Parameters

COLUMNS_PER_WINDOW = 24
WINDOW_FACTORS = (1.0, 2.0, 0.5, 4.0, 8.0, 16.0)


@dataclass(frozen=True)
class Start:
    method: str
    path: Path  # at every odometry stamp, in the wheels' metres unless surveyed
    range_scale: float = 1.0
    beacons: Array | None = None  # (N,) with NaN for those that the start leaves open
    anchored: bool = False  # whether it is already in the frame of the known beacons
    parameters: Parameters | None = None  # an earlier solve's, as is the noise
    noise: Noise | None = None
    has_odometry: bool = True

    @staticmethod
    def resuming(fit: Fit) -> "Start":
        path = fit.estimate.graph.drive.through(fit.estimate.keys)
        return Start("the last fit", path, anchored=True, parameters=fit.estimate.parameters)


class Starts:
    """The starts for one drive, the likeliest first. Each is computed only when asked for."""

    def __init__(
        self, drive: Path, readings: Readings, surveyed: Array, least_noise: float = 0.0
    ) -> None:
        self._drive, self._surveyed = drive, surveyed
        self.readings, rough = screen(readings, drive)
        self.window, error = choose_window(self.readings, drive, max(rough, least_noise))
        self.noise = max(error, least_noise)  # of a range as the local fits predict it
        self.roughness = max(min(rough, error), least_noise)  # of the ranges alone

    @property
    def first_noise(self) -> Noise:
        duration = self.window / self._drive.travel[-1] * np.ptp(self._drive.times)
        return Noise.first_guess(self.noise, self.window, duration, jitter(self._drive))

    def __iter__(self) -> Iterator[Start]:
        with suppress(NotObservable):
            yield self._oriented(*self.factored())
        drive = self._drive
        for factor in WINDOW_FACTORS:
            length = factor * self.window
            if length > 4.1 * drive.travel[-1]:
                continue
            # Local maps are bent by the gyro's bias, so join them once to find it, then again.
            steady = drive.without_bias(join(self.readings, drive, length, self.roughness)[1])
            anchors, _ = join(self.readings, steady, length, self.roughness)
            yield Start("joined windows", steady.through(anchors))
        yield Start("dead reckoning", drive)

    def factored(self) -> tuple[Factors, Path, Array]:
        """The thesis's answer: its factors, and the poses and beacons that they belong to.

        Only beacons that are heard along most of the drive take part.
        """
        drive, readings = self._drive, self.readings
        windows = int(drive.travel[-1] / self.window) + 1
        travel = drive.travel_at(readings.times)
        heard = np.zeros((len(self._surveyed), windows), bool)
        heard[readings.beacons, (travel / self.window).astype(int)] = True
        beacons = np.flatnonzero(heard.sum(axis=1) >= 0.75 * heard.any(axis=0).sum())
        if len(beacons) < 3:
            raise NotObservable("fewer than three beacons are heard all along the way")

        count = min(COLUMNS_PER_WINDOW * windows, len(readings) // len(beacons) + 20)
        marks = np.unique(np.searchsorted(drive.travel, np.linspace(0, drive.travel[-1], count)))
        times = drive.times[marks]
        values, precision = interpolate(
            readings, drive, beacons, times, self.window, self.roughness
        )
        ranges = np.sqrt(np.maximum(2 * values, 0))
        sharp = (precision * (ranges**2 + self.noise**2) * (4 * self.noise) ** 2 > 1).all(axis=0)
        if sharp.mean() < 0.5:
            raise NotObservable("the ranges are too sparse to interpolate")
        columns = drive[marks[sharp]]
        steps = abs(np.diff(columns.xy))
        surveyed = self._surveyed[beacons]
        return (
            factor_ranges(ranges[:, sharp], steps, surveyed, precision[:, sharp]),
            columns,
            beacons,
        )

    def _oriented(self, factors: Factors, columns: Path, beacons: Array) -> Start:
        """Let the odometry settle the mirror and the metre, and turn directions into headings."""
        assert factors.directions is not None
        if factors.width < self.noise and not factors.surveyed:
            raise NotObservable("the beacons or the path lie along one line")
        moves = np.diff(columns.xy)
        gaps = np.diff(self._drive.travel_at(columns.times))
        span = max(round(self.window / 2 / np.median(gaps)), 3)
        moves[gaps > 3 * np.median(gaps)] = 0  # dead reckoning says little across a hole
        found = factors.directions * abs(moves)
        path = factors.path
        places = factors.beacons
        # Seen in the right mirror, the map's directions keep a steady angle to the odometry's.
        same, other = (abs(_twist(d, moves, 3 * span)).sum() for d in (found, found.conj()))
        if other > same and not factors.surveyed:
            found = found.conj()
            path = path.conj()
            places = places.conj()

        lag = min(span, len(path) // 2)
        chords = [abs(xy[lag:] - xy[:-lag]) + 1e-300 for xy in (path, columns.xy)]
        scale = 1.0 if factors.surveyed else float(np.median(chords[0] / chords[1]))
        if not 0.5 < scale * factors.range_scale < 2:
            raise NotObservable("the ranges and the odometry disagree on the metre")
        placed = np.full(len(self._surveyed), np.nan, complex)
        placed[beacons] = places / scale
        poses = with_headings(path / scale, columns, _twist(found, moves, span))
        bent = self._drive.through(poses)
        return Start("factorization", bent, scale * factors.range_scale, placed, factors.surveyed)


def mirrored(keys: Path, drive: Path) -> Path:
    """The mirror image of some poses, with the headings that fit the odometry best."""
    reckoned, xy = drive.at(keys.times), keys.xy.conj()
    return with_headings(xy, reckoned, _twist(np.diff(xy), np.diff(reckoned.xy), 3))


def with_headings(xy: Array, reckoned: Path, twist: Array) -> Path:
    """Positions, with dead reckoning's headings turned by the rotation at each step."""
    middles = (reckoned.times[1:] + reckoned.times[:-1]) / 2
    sure = abs(twist) >= 0.01 * abs(twist).mean()  # a robot at rest shows no direction
    turn = np.interp(reckoned.times, middles[sure], np.unwrap(np.angle(twist[sure])))
    return Path(reckoned.times, xy, reckoned.yaw + turn)


def _twist(found: Array, reckoned: Array, span: int) -> Array:
    """The local rotation from dead reckoning's steps to the map's, as long as its evidence."""
    products = found * reckoned.conj()
    kernel = np.hanning(2 * span + 1)
    return np.convolve(products, kernel)[span:-span]
