"""The least-squares problem: keyframes tied by odometry, and to the beacons by ranges.

Only keyframes are unknowns. The odometry between two of them is folded into one edge, and each
range hangs from its nearest keyframe by the odometry in between.
"""

from dataclasses import dataclass

import numpy as np

from spectral_slam_ros.arrays import Array
from spectral_slam_ros.geometry.planar import heading, square
from spectral_slam_ros.geometry.trajectory import Path
from spectral_slam_ros.linalg.bordered import Rows
from spectral_slam_ros.slam.data.ranges import Readings
from spectral_slam_ros.slam.models.noise import Noise
from spectral_slam_ros.slam.models.parameters import (
    FIRST_BEACON,
    GYRO_BIAS,
    RANGE_SCALE,
    TAG_X,
    TAG_Y,
    WHEEL_GAIN,
    Parameters,
)

RANGES_PER_KEYFRAME = 10


def choose_keyframes(drive: Path, readings: Readings) -> Array:
    """Times spread half by the count of ranges and half by distance, so gaps get some too."""
    count = min(max(len(readings) // RANGES_PER_KEYFRAME, 30), len(drive.times))
    heard = np.searchsorted(readings.times, drive.times) / len(readings)
    progress = heard + drive.travel / max(drive.travel[-1], 1e-300)
    picks = np.searchsorted(progress, np.linspace(0, progress[-1], count)[1:-1])
    return drive.times[np.unique(np.concatenate([[0], picks, [len(progress) - 1]]))]


class OdometryEdges:
    """Three residuals an edge: along the way, across it, and in heading.

    Both keyframes predict the middle of the stretch between them. Measured there, the error
    across the way is independent of the heading's, and the gyro bias does not move it.
    """

    def __init__(self, drive: Path, keys: Path) -> None:
        self.durations = np.diff(keys.times)
        self._turns = np.diff(keys.yaw)
        middle = drive.at(keys.times[:-1] + self.durations / 2).xy
        chord = np.diff(keys.xy)
        to_body = heading(-keys.yaw)
        self._from_start = (middle - keys.xy[:-1]) * to_body[:-1]
        self._from_end = (middle - keys.xy[1:]) * to_body[1:]
        self._to_chord = heading(keys.yaw[:-1] - np.angle(chord))
        self._lever = square(chord) / 12  # turns heading variance into variance across the way
        self._distances = np.diff(drive.travel_at(keys.times))
        self._noise: Noise | None = None
        self._first = np.repeat(3 * np.arange(len(chord)), 3)
        self._columns = np.tile([WHEEL_GAIN, WHEEL_GAIN, GYRO_BIAS], len(chord))[None]

    def variances(self, noise: Noise) -> Array:
        """What each of the noise model's odometry terms adds to each residual: (4, 3E)."""
        if noise is not self._noise:  # each step of the refinement asks several times
            self._noise, self._variances = noise, self._variances_at(noise)
        return self._variances

    def _variances_at(self, noise: Noise) -> Array:
        parts = np.zeros((4, len(self.durations), 3))
        parts[0, :, :2] = noise.step_variance(self._distances, 0, self.durations)[:, None]
        parts[1, :, :2] = noise.step_variance(0, abs(self._turns), 0)[:, None]
        parts[2, :, 2] = noise.turn_variance(0, self.durations)
        parts[3, :, 2] = noise.turn_variance(abs(self._turns), 0)
        parts[2:, :, 1] = parts[2:, :, 2] * self._lever
        return parts.reshape(4, -1)

    def evaluate(self, keys: Path, parameters: Parameters) -> tuple[Array, Array]:
        """Residuals (3E,), and their slopes (7, 3E) in the two poses and in one parameter."""
        gain = parameters.values[WHEEL_GAIN]
        facing = heading(keys.yaw)
        start, end = facing[:-1] * self._from_start, facing[1:] * self._from_end
        to_chord = self._to_chord * facing[:-1].conj()
        chord, start, end = (v * to_chord for v in (np.diff(keys.xy) / gain, start, end))
        # In the wheels' own metres; in the map's, shrinking the path would shrink every residual.
        miss, shift = start - end - chord, to_chord / gain
        by_start = shift, 1j * shift, 1j * (start - miss)
        by_end = -shift, -1j * shift, -1j * end
        slopes = np.stack([*by_start, *by_end, chord / gain, miss])  # the residual rides along
        table = np.zeros((8, len(miss), 3))
        table[..., 0], table[..., 1] = slopes.real, slopes.imag
        table[2, :, 2], table[5, :, 2], table[6, :, 2] = -1, 1, self.durations
        bend = parameters.values[GYRO_BIAS] * self.durations
        table[7, :, 2] = np.diff(keys.yaw) + bend - self._turns
        return table[7].ravel(), table[:7].reshape(7, -1)

    def rows(self, residuals: Array, slopes: Array, gains: Array) -> Rows:
        slopes = slopes * gains
        return Rows(self._first, slopes[:6], self._columns, slopes[6:], -residuals * gains)


@dataclass(frozen=True)
class Sights:
    """The geometry of each range at one estimate."""

    arm: Array  # from the keyframe to the tag
    facing: Array  # the keyframe's heading
    away: Array  # from beacon to tag, along the floor
    slant: Array  # true distance
    residuals: Array  # predicted minus read


class RangeEdges:
    def __init__(self, drive: Path, keys: Path, readings: Readings) -> None:
        self.readings = readings
        self._key = np.searchsorted((keys.times[1:] + keys.times[:-1]) / 2, readings.times)
        at, own = drive.at(readings.times), keys[self._key]
        self._offset = (at.xy - own.xy) * heading(-keys.yaw)[self._key]
        self._twist = heading(at.yaw - own.yaw)

    def evaluate(self, keys: Path, parameters: Parameters) -> Sights:
        beacons, values = self.readings.beacons, parameters.values
        facing = heading(keys.yaw)[self._key]
        arm = facing * (values[WHEEL_GAIN] * self._offset + parameters.tag * self._twist)
        away = keys.xy[self._key] + arm - parameters.xy[beacons]
        slant = np.sqrt(square(away) + (parameters.squared_heights + 1e-24)[beacons])
        predicted = values[RANGE_SCALE] * slant + parameters.offsets[beacons]
        return Sights(arm, facing, away, slant, predicted - self.readings.ranges)

    def rows(self, sights: Sights, parameters: Parameters, gains: Array, free: Array) -> Rows:
        """The equations, with a column only for the kinds of parameter that are `free`."""
        beacons, scale = self.readings.beacons, parameters.values[RANGE_SCALE]
        slope = gains * scale / sights.slant
        pull = sights.away * slope
        swing = (pull * sights.arm.conj()).imag
        x = FIRST_BEACON + 2 * beacons
        terms: list[tuple[Array | int, Array]] = [(x, -pull.real), (x + 1, -pull.imag)]
        if free[RANGE_SCALE]:
            terms.append((RANGE_SCALE, sights.slant * gains))
        if free[WHEEL_GAIN]:
            terms.append((WHEEL_GAIN, (pull.conj() * sights.facing * self._offset).real))
        if free[TAG_X]:
            on_body = pull * (sights.facing * self._twist).conj()
            terms += [(TAG_X, on_body.real), (TAG_Y, on_body.imag)]
        if free[parameters.first_height : parameters.first_offset].any():
            terms.append((parameters.first_height + beacons, slope / 2))
        if free[parameters.first_offset :].any():
            terms.append((parameters.first_offset + beacons, gains))
        columns = np.empty((len(terms), len(beacons)), int)
        for row, (column, _) in zip(columns, terms, strict=True):
            row[:] = column
        poses = np.stack([pull.real, pull.imag, swing])
        border = np.stack([t[1] for t in terms])
        return Rows(3 * self._key, poses, columns, border, -sights.residuals * gains)


class Graph:
    """The measurements of some beacons, laid out on one choice of keyframes."""

    def __init__(self, drive: Path, times: Array, readings: Readings, heard: Array) -> None:
        self.drive, self.times, self.heard = drive, times, heard
        self.readings = readings[heard[readings.beacons]]
        self.typical_range = float(self.readings.ranges.mean())
        keys = drive.at(times)
        self.odometry = OdometryEdges(drive, keys)
        self.ranges = RangeEdges(drive, keys, self.readings)
